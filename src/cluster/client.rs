//! Assembles the HTTP client. The library's own leaves Nagle's algorithm on, which stalls each connection for 40 ms.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::middleware::AuthLayer;
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use percent_encoding::percent_decode_str;
use rustls::pki_types::ServerName;
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use super::tls;

pub(super) fn build(mut config: Config) -> Result<Client, BoxError> {
    let authorization = config.auth_layer()?;
    // A plugin that has given a token would be run again for a certificate, and each run may ask the user to log in.
    config.auth_info.exec.take_if(|_| authorization.is_some());
    let tls = tls::settings(&mut config)?;
    let name = config.tls_server_name.clone().map(ServerName::try_from).transpose()?;

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(proxy) = config.proxy_url.clone() else { return over(secured(tcp, tls, name), authorization, config) };
    let login = proxy_login(&proxy);
    match proxy.scheme_str() {
        Some("socks5" | "socks5h") => {
            let mut socks = SocksV5::new(proxy, tcp);
            if let Some((user, password)) = login {
                socks = socks.with_auth(user, password);
            }
            over(secured(socks, tls, name), authorization, config)
        }
        Some("http" | "https") => {
            let mut tunnel = Tunnel::new(proxy, secured(tcp, tls.clone(), None));
            if let Some((user, password)) = login {
                let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
                tunnel = tunnel.with_auth(HeaderValue::try_from(format!("Basic {encoded}"))?);
            }
            over(secured(tunnel, tls, name), authorization, config)
        }
        _ => Err("a proxy's URL starts with http://, https:// or socks5://".into()),
    }
}

/// Adds TLS for `https` addresses. `name` is what the certificate must name, in place of the address.
fn secured<C>(connector: C, tls: rustls::ClientConfig, name: Option<ServerName<'static>>) -> HttpsConnector<C> {
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = name {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    https.enable_http1().wrap_connector(connector)
}

fn over(
    connector: impl Connect + Clone + Send + Sync + 'static,
    authorization: Option<AuthLayer>,
    config: Config,
) -> Result<Client, BoxError> {
    let mut pool = hyper_util::client::legacy::Builder::new(TokioExecutor::new());
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(authorization)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool.pool_timer(TokioTimer::new()).build::<_, Body>(connector));
    Ok(Client::new(service, config.default_namespace))
}

/// The user and the password in `scheme://user:password@host`.
fn proxy_login(proxy: &Uri) -> Option<(String, String)> {
    let (login, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decoded(user), decoded(password)))
}
