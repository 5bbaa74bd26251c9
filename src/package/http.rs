//! Downloads that are bounded in size and time, with errors that never show a password.

use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, ClientBuilder, RequestBuilder, Response};
use reqwest::{Certificate, Identity, StatusCode, Url};
use secrecy::ExposeSecret;

use super::Options;
use super::credentials::Login;
use crate::diagnostic::{Diagnostic, Result, Source};

pub const MAX_DOWNLOAD_BYTES: usize = 100 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// The code of an error after which the cache may answer instead.
pub const UNREACHABLE: &str = "unreachable-source";

pub struct Http {
    pub client: Client,
    timeout: Duration,
}

impl Http {
    pub fn new(options: &Options) -> Result<Self> {
        let timeout = options.timeout();
        let identity =
            options.cert_file.as_deref().map(|file| identity(file, options.key_file.as_deref())).transpose()?;
        let builder = || {
            let builder = Client::builder()
                .user_agent(concat!("plimsoll/", env!("CARGO_PKG_VERSION")))
                .timeout(timeout)
                .connect_timeout(CONNECT_TIMEOUT)
                .tls_danger_accept_invalid_certs(options.insecure_skip_tls_verify);
            identity.iter().cloned().fold(builder, ClientBuilder::identity)
        };
        let authorities = options.ca_file.as_deref().map(authorities).transpose()?.unwrap_or_default();
        let client = builder().tls_certs_merge(authorities.clone()).build();
        // A bare container has no certificates of its own, and needs none for HTTP or with --ca-file.
        let client = client.or_else(|_| builder().tls_certs_only(authorities).build());
        let failed = |error| Diagnostic::error("download", format!("cannot set up HTTPS: {}", cause(&error)));
        Ok(Self { client: client.map_err(failed)?, timeout })
    }

    pub fn request(&self, url: &Url, login: Option<&Login>) -> RequestBuilder {
        let request = self.client.get(url.clone());
        match login {
            Some(login) => request.basic_auth(&login.username, Some(login.password.expose_secret())),
            None => request,
        }
    }

    pub fn get(&self, url: &Url, login: Option<&Login>) -> Result<Vec<u8>> {
        self.body(self.send(self.request(url, login), url)?, url, MAX_DOWNLOAD_BYTES)
    }

    pub fn send(&self, request: RequestBuilder, url: &Url) -> Result<Response> {
        request.send().map_err(|error| {
            let reason = if error.is_timeout() { "it did not answer in time".into() } else { cause(&error) };
            let (code, help) = if error.is_timeout() && !error.is_connect() {
                (UNREACHABLE, "check the address and HTTPS_PROXY, or raise --timeout")
            } else if reason.contains("CertificateRequired") {
                ("download", "give a client certificate with --cert-file and --key-file")
            } else if reason.contains("certificate") {
                ("download", "name its certificate authority with --ca-file")
            } else if reason.contains("corrupt message") {
                ("download", "if the server has no TLS, write http://, or add --plain-http for oci://")
            } else {
                (UNREACHABLE, "check the address, the network, and HTTPS_PROXY")
            };
            Diagnostic::error(code, format!("cannot reach {}: {reason}", shown(url))).help(help)
        })
    }

    /// The body of a successful response.
    pub fn body(&self, mut response: Response, url: &Url, max_bytes: usize) -> Result<Vec<u8>> {
        let (status, url) = (response.status(), shown(url));
        let answered = |code| Diagnostic::error(code, format!("{url} answered {status}"));
        match status {
            _ if status.is_success() => {}
            StatusCode::NOT_FOUND => return Err(answered("package-not-found")),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                return Err(answered("login").help("check the name, or give --username and --password"));
            }
            _ => return Err(answered(if status.is_server_error() { UNREACHABLE } else { "download" })),
        }
        let too_large = || Diagnostic::error("limit", format!("{url} is larger than {} MiB", max_bytes >> 20));
        let broke_off =
            |reason: &str| Diagnostic::error("download", format!("the download of {url} broke off: {reason}"));
        if response.content_length().is_some_and(|length| length > max_bytes as u64) {
            return Err(too_large());
        }
        let (started, mut body, mut chunk) = (Instant::now(), Vec::new(), vec![0; 64 << 10]);
        loop {
            let read = response.read(&mut chunk);
            if started.elapsed() >= self.timeout {
                return Err(broke_off("it took longer than --timeout"));
            }
            match read.map_err(|error| broke_off(&cause(&error)))? {
                0 => return Ok(body),
                length if body.len() + length > max_bytes => return Err(too_large()),
                length => body.extend(&chunk[..length]),
            }
        }
    }
}

fn authorities(path: &Path) -> Result<Vec<Certificate>> {
    Certificate::from_pem_bundle(&Source::read_bytes(path)?)
        .ok()
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| Diagnostic::error("download", format!("{} holds no PEM certificate", path.display())))
}

/// The key may be in the certificate's file.
fn identity(certificate: &Path, key: Option<&Path>) -> Result<Identity> {
    let parts = [certificate].into_iter().chain(key).map(Source::read_bytes).collect::<Result<Vec<_>>>()?;
    Identity::from_pem(&parts.join(&b'\n')).map_err(|_| {
        Diagnostic::error("download", format!("cannot use {} as a client certificate", certificate.display()))
            .help("give --cert-file a PEM certificate, and --key-file its unencrypted PEM key")
    })
}

pub fn parse_url(text: &str) -> Result<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Diagnostic::error("invalid-reference", format!("`{}` is not a web address", without_login(text)))
            .help("write it as https://host/path")
    })
}

/// A query may hold a token.
pub fn shown(url: &Url) -> String {
    without_login(url.as_str().split(['?', '#']).next().unwrap_or_default())
}

/// Drops `user:password@` from every address in a text.
pub fn without_login(text: &str) -> String {
    let strip = |rest: &'_ str| {
        let authority = rest.split(['/', ' ', '\n']).next().unwrap_or_default();
        authority.rfind('@').map_or(0, |at| at + 1)
    };
    let parts = text.split("://").enumerate().map(|(index, part)| if index == 0 { part } else { &part[strip(part)..] });
    parts.collect::<Vec<_>>().join("://")
}

/// The innermost error says what happened, and does not repeat the address.
fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    let reason = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string();
    without_login(reason.split(" (os error").next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_shown_without_secrets() {
        assert_eq!(shown(&parse_url("https://me:p%40ss@host/a@b?token=t").unwrap()), "https://host/a@b");
        assert_eq!(without_login("fatal: 'https://t@host/r' and ssh://git@h"), "fatal: 'https://host/r' and ssh://h");
    }
}
