//! A proxy in front of the real API server that fails the requests a test picks.

use std::io::{self, BufReader, Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use serde_json::json;

pub use super::http::Request;
use super::http::{Server, Tls, respond};
use super::{ControlPlane, Run, Sandbox};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Drops the connection; the server never sees the request.
    Reset,
    /// Answers with this status, such as 429 or 500; the server never sees the request.
    Status(u16),
    /// The server carries the request out, and then the connection drops.
    LostReply,
    /// Never answers; the server never sees the request.
    Hang,
    /// Sends the head of an answer and the start of its body, and then nothing.
    Stall,
    /// Answers with a body that never ends.
    Flood,
}

pub struct Proxy<'a> {
    sandbox: &'a Sandbox,
    server: Server,
    scheme: &'static str,
}

impl<'a> Proxy<'a> {
    /// `decide` sees each request first, on its connection's thread, and may block or act on the cluster.
    pub fn start(sandbox: &'a Sandbox, decide: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static) -> Self {
        let (plane, user) = (Arc::downgrade(&sandbox.plane), sandbox.namespace.clone());
        let server = Server::start(move |stream| serve(&plane, &user, &decide, stream));
        Self { sandbox, server, scheme: "http" }
    }

    /// One that fails nothing, and stands in for a server with another certificate.
    pub fn with_tls(sandbox: &'a Sandbox, tls: Tls) -> Self {
        let (plane, user) = (Arc::downgrade(&sandbox.plane), sandbox.namespace.clone());
        let server = Server::start(move |stream| serve(&plane, &user, |_| None, tls.accept(stream)));
        Self { sandbox, server, scheme: "https" }
    }

    /// Like [`Sandbox::plimsoll`], but through the proxy.
    pub fn plimsoll(&self, line: &str) -> Run {
        self.sandbox.plimsoll(line).env("KUBECONFIG", self.kubeconfig())
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.sandbox.kubeconfig_for(&self.url(), &self.sandbox.namespace)
    }

    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme, self.server.address)
    }
}

fn serve(
    plane: &Weak<ControlPlane>,
    user: &str,
    decide: impl Fn(&Request) -> Option<Fault>,
    stream: impl Read + Write,
) {
    let mut stream = BufReader::new(stream);
    while let Some(request) = Request::read(&mut stream) {
        let Some(plane) = plane.upgrade() else { return };
        if answer(&plane, user, decide(&request), request, stream.get_mut()).is_err() {
            return;
        }
    }
}

/// An error closes the connection.
fn answer(
    plane: &ControlPlane,
    user: &str,
    fault: Option<Fault>,
    request: Request,
    client: &mut (impl Read + Write),
) -> io::Result<()> {
    let dropped = Err(io::ErrorKind::ConnectionAborted.into());
    match fault {
        None => relay(forward(plane, user, request)?, client),
        Some(Fault::Reset) => dropped,
        Some(Fault::LostReply) => forward(plane, user, request).and(dropped),
        Some(Fault::Hang) => io::copy(client, &mut io::sink()).and(dropped),
        Some(fault @ (Fault::Stall | Fault::Flood)) => {
            client.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n{\"items\": [")?;
            if fault == Fault::Flood {
                std::iter::repeat("{},".repeat(20_000)).try_for_each(|more| client.write_all(more.as_bytes()))?;
            }
            io::copy(client, &mut io::sink()).and(dropped)
        }
        Some(Fault::Status(code)) => {
            let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": "injected fault"});
            respond(client, code, &status.to_string())
        }
    }
}

fn forward(plane: &ControlPlane, user: &str, request: Request) -> io::Result<reqwest::blocking::Response> {
    let mut upstream = plane.client.request(request.method.parse().unwrap(), plane.server.clone() + &request.path);
    if !request.headers.iter().any(|(name, _)| name == "authorization") {
        upstream = upstream.bearer_auth(user);
    }
    for (name, value) in request.headers.iter().filter(|(name, _)| name != "host" && name != "accept-encoding") {
        upstream = upstream.header(name, value);
    }
    upstream.body(request.body).send().map_err(io::Error::other)
}

/// Passes the reply on as it arrives, so that watches work.
fn relay(mut reply: reqwest::blocking::Response, client: &mut impl Write) -> io::Result<()> {
    let mut head = format!("HTTP/1.1 {}\r\nTransfer-Encoding: chunked\r\n", reply.status());
    for (name, value) in reply.headers() {
        if name != "content-length" && name != "transfer-encoding" {
            head += &format!("{name}: {}\r\n", String::from_utf8_lossy(value.as_bytes()));
        }
    }
    client.write_all((head + "\r\n").as_bytes())?;
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = reply.read(&mut buffer)?;
        client.write_all(&[format!("{length:x}\r\n").as_bytes(), &buffer[..length], b"\r\n"].concat())?;
        if length == 0 {
            return Ok(());
        }
    }
}
