//! The connections to the server: TCP, a proxy if there is one, TLS, and the headers that say who is asking.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use http::header::{self, AUTHORIZATION, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, Response, Uri};
use hyper::body::Incoming;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::legacy::{self, Builder};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use percent_encoding::percent_decode_str;
use plimsoll_core::diagnostic::Result;
use plimsoll_source::net::tls::{ClientIdentity, Trust};
use rustls::pki_types::ServerName;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Layer, Service, ServiceExt};
use tower_http::decompression::{DecompressionBody, DecompressionLayer};
use url::{Position, Url};

use super::config::Endpoint;
use super::credentials::{Credential, basic};
use super::kubeconfig::invalid;
use super::locked;
use super::spares::SpareConnections;

pub(super) const USER_AGENT: &str = concat!("plimsoll/", env!("CARGO_PKG_VERSION"));
/// Keeps a quiet watch alive through a load balancer.
const KEEPALIVE: Duration = Duration::from_secs(30);
const SOCKS_PORT: u16 = 1080;

pub(super) type Body = Pin<Box<DecompressionBody<Incoming>>>;
type Pool = BoxCloneSyncService<Request<String>, Response<Incoming>, legacy::Error>;

pub(super) struct Client {
    endpoint: Endpoint,
    /// The server's URL, without a login or a final slash.
    base: String,
    server_name: Option<ServerName<'static>>,
    proxy: Option<Uri>,
    /// A connection keeps the certificate that it was opened with, so a new one takes a new pool.
    pool: Mutex<Option<(Option<ClientIdentity>, Pool)>>,
    expected_connections: Arc<AtomicUsize>,
}

impl Client {
    pub(super) fn new(endpoint: Endpoint) -> Result<Self> {
        let name = endpoint.server_name.clone().map(ServerName::try_from).transpose();
        let proxy = endpoint.proxy.as_ref().map(|proxy| {
            let port = proxy.port_or_known_default().unwrap_or(SOCKS_PORT);
            format!("{}://{}:{port}", proxy.scheme(), proxy.host_str().unwrap_or_default()).parse()
        });
        let server = &endpoint.server;
        let address = server[Position::BeforeHost..Position::AfterPath].trim_end_matches('/');
        Ok(Self {
            base: format!("{}://{address}", server.scheme()),
            server_name: name.map_err(|_| invalid("`tls-server-name` is neither a host's name nor an address"))?,
            proxy: proxy.transpose().map_err(|_| invalid("the proxy's host is neither a name nor an address"))?,
            pool: Mutex::default(),
            expected_connections: Arc::default(),
            endpoint,
        })
    }

    pub(super) fn server(&self) -> &str {
        &self.base
    }

    /// Without its login.
    pub(super) fn proxy(&self) -> Option<&Uri> {
        self.proxy.as_ref()
    }

    pub(super) fn expect_connections(&self, count: usize) {
        self.expected_connections.store(count, Ordering::Relaxed);
    }

    pub(super) async fn send(
        &self,
        mut request: Request<String>,
        credential: &Credential,
    ) -> Result<Response<Body>, BoxError> {
        let Endpoint { server, proxy, impersonation, compression, .. } = &self.endpoint;
        let headers = request.headers_mut();
        headers.insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        headers.extend(impersonation.clone());
        headers.extend(credential.authorization.clone().or_else(|| basic_login(server)).map(|it| (AUTHORIZATION, it)));
        let forwarder = proxy.as_ref().filter(|_| self.is_forwarded());
        headers.extend(forwarder.and_then(basic_login).map(|login| (PROXY_AUTHORIZATION, login)));
        let service = DecompressionLayer::new().gzip(*compression).layer(self.pool(credential.identity.as_ref()));
        Ok(service.oneshot(request).await?.map(Box::pin))
    }

    /// Whether a proxy is handed each request, as is usual for plain HTTP, and not asked for a tunnel.
    fn is_forwarded(&self) -> bool {
        let Endpoint { server, proxy, .. } = &self.endpoint;
        server.scheme() == "http" && proxy.as_ref().is_some_and(|proxy| proxy.scheme().starts_with("http"))
    }

    fn pool(&self, identity: Option<&ClientIdentity>) -> Pool {
        let mut current = locked(&self.pool);
        current.take_if(|(opened_with, _)| opened_with.as_ref() != identity);
        current.get_or_insert_with(|| (identity.cloned(), self.new_pool(identity))).1.clone()
    }

    fn new_pool(&self, identity: Option<&ClientIdentity>) -> Pool {
        let (tls, name) = (self.endpoint.trust.clone().client_config(identity), self.server_name.clone());
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        // Nagle's algorithm stalls each connection for 40 ms.
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        let Some((address, proxy)) = self.proxy.clone().zip(self.endpoint.proxy.as_ref()) else {
            return self.pool_over(with_tls(tcp, tls, name));
        };
        if proxy.scheme().starts_with("socks") {
            let mut socks = SocksV5::new(address, tcp);
            if let Some((user, password)) = login(proxy) {
                socks = socks.with_auth(user, password);
            }
            return self.pool_over(with_tls(socks, tls, name));
        }
        // The proxy's own certificate may come from a public authority, or from the cluster's.
        let proxy_trust = Trust { system: true, ..self.endpoint.trust.clone() };
        let to_proxy = with_tls(tcp, proxy_trust.client_config(identity), None);
        if self.is_forwarded() {
            return self.pool_over(to_proxy.map_request(move |_: Uri| address.clone()).map_response(Forwarding));
        }
        let tunnel = basic_login(proxy).into_iter().fold(Tunnel::new(address, to_proxy), Tunnel::with_auth);
        self.pool_over(with_tls(tunnel, tls, name))
    }

    fn pool_over<C>(&self, connector: C) -> Pool
    where
        C: Service<Uri, Future: Send> + Clone + Send + Sync + 'static,
        C::Response: Read + Write + Connection + Unpin + Send + 'static,
        C::Error: Into<BoxError> + Send + 'static,
    {
        let spares = Arc::new(SpareConnections::new(connector, Arc::clone(&self.expected_connections)));
        let connector = tower::service_fn(move |server: Uri| Box::pin(Arc::clone(&spares).connect(server)));
        Pool::new(Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build::<_, String>(connector))
    }
}

/// Adds TLS for `https` addresses. `name` is what the certificate must name, in place of the address.
fn with_tls<C>(connector: C, tls: rustls::ClientConfig, name: Option<ServerName<'static>>) -> HttpsConnector<C> {
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = name {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    https.enable_http1().wrap_connector(connector)
}

/// The user and the password in `scheme://user:password@host`.
fn login(url: &Url) -> Option<(String, String)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let is_given = !url.username().is_empty() || url.password().is_some();
    is_given.then(|| (decoded(url.username()), decoded(url.password().unwrap_or_default())))
}

fn basic_login(url: &Url) -> Option<HeaderValue> {
    login(url).and_then(|(user, password)| basic(&user, &password))
}

/// A connection on which hyper writes each request's whole URL.
struct Forwarding<T>(T);

impl<T: Connection> Connection for Forwarding<T> {
    fn connected(&self) -> Connected {
        self.0.connected().proxy(true)
    }
}

impl<T: Read + Unpin> Read for Forwarding<T> {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context<'_>, into: ReadBufCursor<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(task, into)
    }
}

impl<T: Write + Unpin> Write for Forwarding<T> {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(task, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(task)
    }
}
