//! Ctrl-C and SIGTERM, inside and outside the part of a run that holds the lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use plimsoll_test_support::http::Request;
use plimsoll_test_support::{Fault, Output, Proxy, Sandbox, eventually};

/// From the first request that `hangs` picks, none is answered. Each signal is sent once one more request hangs.
fn apply_and_signal(hangs: fn(&Request) -> bool, signals: &[&str]) -> Output {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}\n");
    let hanging = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&hanging);
    let proxy = Proxy::start(&sandbox, move |request| {
        let is_renewal = request.method == "PUT" && request.path.contains("/leases/");
        (!is_renewal && (counter.load(Ordering::SeqCst) > 0 || hangs(request))).then(|| {
            counter.fetch_add(1, Ordering::SeqCst);
            Fault::Hang
        })
    });
    let mut run = proxy.plimsoll("apply app app.yaml").spawn();
    for (sent, signal) in signals.iter().enumerate() {
        eventually("a request hangs", || hanging.load(Ordering::SeqCst) > sent);
        run.signal(signal);
    }
    run.wait()
}

#[test]
fn before_the_lock_a_signal_ends_the_process() {
    assert_eq!(apply_and_signal(|_| true, &["TERM"]).status, None);
}

/// The first signal only cancels, or the run would send no further request to record its failure.
#[test]
fn under_the_lock_a_second_signal_ends_the_process() {
    let is_the_write = |request: &Request| request.is_write() && request.path.contains("/configmaps/");
    apply_and_signal(is_the_write, &["TERM", "INT"]).exits(2).never_says("error[interrupted]");
}
