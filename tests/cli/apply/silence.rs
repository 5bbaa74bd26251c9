//! Servers that never answer.

use std::net::TcpStream;
use std::time::Duration;

use plimsoll_test_support::{Fault, Proxy, Sandbox};

use super::config_map;

#[test]
fn a_server_that_falls_silent_at_any_point_is_named_at_the_timeout() {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", config_map("a", ""));
    let times_out = |server: String| {
        let run = sandbox.plimsoll("apply app app.yaml --timeout 300ms");
        run.env("KUBECONFIG", sandbox.kubeconfig_for(&server, "admin"))
            .exits(2)
            .stderr_has("[timeout]")
            .stderr_has(&format!("{server} did not answer"));
    };

    // The system accepts connections for a listener until its queue is full, and from then on ignores them.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let (_context, socket) = (runtime.enter(), tokio::net::TcpSocket::new_v4().unwrap());
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(1).unwrap();
    let address = listener.local_addr().unwrap();
    times_out(format!("https://{address}"));
    let _queue =
        Vec::from_iter((0..16).map_while(|_| TcpStream::connect_timeout(&address, Duration::from_millis(200)).ok()));
    times_out(format!("https://{address}"));

    for fault in [Fault::Hang, Fault::Stall] {
        let proxy = Proxy::start(&sandbox, move |_| Some(fault));
        times_out(proxy.url());
    }
}
