//! An admission or conversion webhook on loopback, for the real API server to call.

use std::io::BufReader;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::http::{Request, Server, Tls, respond};

type Handler = Box<dyn Fn(&Value) -> Value + Send + Sync>;

/// It drops every connection until [`Webhook::serve`] is called, as an operator that is still starting would.
pub struct Webhook {
    /// For `clientConfig.caBundle`.
    pub ca_bundle: String,
    server: Server,
    handler: Arc<OnceLock<Handler>>,
    dropped: Arc<AtomicUsize>,
}

impl Webhook {
    pub fn new() -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let tls = Tls::new(&identity.cert, &identity.signing_key);

        let (handler, dropped) = (Arc::<OnceLock<Handler>>::default(), Arc::<AtomicUsize>::default());
        let shared = (handler.clone(), dropped.clone());
        let server = Server::start(move |stream| {
            let Some(handler) = shared.0.get() else {
                shared.1.fetch_add(1, Ordering::SeqCst);
                return;
            };
            let mut stream = BufReader::new(tls.accept(stream));
            while let Some(request) = Request::read(&mut stream) {
                let review: Value = serde_json::from_slice(&request.body).unwrap();
                let mut response = handler(&review["request"]);
                response["uid"] = review["request"]["uid"].clone();
                let reply = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response});
                respond(stream.get_mut(), 200, &reply.to_string()).ok();
            }
        });
        Self { ca_bundle: BASE64_STANDARD.encode(identity.cert.pem()), server, handler, dropped }
    }

    /// `handler` turns a review's `request` into its `response`, such as `{"allowed": true}`.
    pub fn serve(&self, handler: impl Fn(&Value) -> Value + Send + Sync + 'static) {
        assert!(self.handler.set(Box::new(handler)).is_ok(), "the webhook is already serving");
    }

    /// For `clientConfig.url`.
    pub fn url(&self) -> String {
        format!("https://{}/", self.server.address)
    }

    /// How many calls came too early.
    pub fn dropped(&self) -> usize {
        self.dropped.load(Ordering::SeqCst)
    }
}
