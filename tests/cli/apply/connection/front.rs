//! A server before the real one that may rewrite a request, or answer it itself. It cannot carry a watch.

use std::io::{BufReader, Read, Write};
use std::sync::{Arc, Mutex};

use plimsoll_test_support::Sandbox;
use plimsoll_test_support::http::{Request, Server, Tls};

pub struct Answer {
    pub status: u16,
    /// Each ends in CRLF.
    pub headers: String,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: "Content-Type: application/json\r\n".into(), body: body.to_string().into() }
    }
}

pub struct Front {
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
    _server: Server,
}

impl Front {
    /// A request without credentials is passed on as `admin`.
    pub fn start(
        sandbox: &Sandbox,
        tls: Option<Tls>,
        decide: impl Fn(&mut Request) -> Option<Answer> + Send + Sync + 'static,
    ) -> Self {
        let (client, upstream) = (sandbox.plane.client.clone(), sandbox.plane.server.clone());
        let (scheme, seen) = (if tls.is_some() { "https" } else { "http" }, Arc::<Mutex<Vec<Request>>>::default());
        let log = seen.clone();
        let answer = move |mut request: Request| {
            log.lock().unwrap().push(request.clone());
            decide(&mut request).unwrap_or_else(|| forward(&client, &upstream, request))
        };
        let server = Server::start(move |stream| match &tls {
            Some(tls) => serve(tls.accept(stream), &answer),
            None => serve(stream, &answer),
        });
        Self { url: format!("{scheme}://{}", server.address), seen, _server: server }
    }

    /// The requests since the last call, as they arrived.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

pub fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

pub fn remove_header(request: &mut Request, name: &str) {
    request.headers.retain(|(key, _)| key != name);
}

fn serve(stream: impl Read + Write, answer: impl Fn(Request) -> Answer) {
    let mut stream = BufReader::new(stream);
    while let Some(request) = Request::read(&mut stream) {
        let Answer { status, headers, body } = answer(request);
        let head = format!("HTTP/1.1 {status} \r\n{headers}Content-Length: {}\r\n\r\n", body.len());
        let client = stream.get_mut();
        client.write_all(&[head.as_bytes(), &body].concat()).and_then(|()| client.flush()).ok();
    }
}

fn forward(client: &reqwest::blocking::Client, upstream: &str, request: Request) -> Answer {
    let mut outgoing = client.request(request.method.parse().unwrap(), format!("{upstream}{}", request.path));
    if header(&request, "authorization").is_none() {
        outgoing = outgoing.bearer_auth("admin");
    }
    for (name, value) in request.headers.iter().filter(|(name, _)| name != "host") {
        outgoing = outgoing.header(name, value);
    }
    let reply = outgoing.body(request.body).send().unwrap();
    let kept = reply.headers().iter().filter(|(name, _)| *name == "content-type" || *name == "content-encoding");
    let headers = kept.map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap())).collect();
    Answer { status: reply.status().as_u16(), headers, body: reply.bytes().unwrap().into() }
}
