//! Downloads that are bounded in size and time, with errors that never show a password.

use std::error::Error;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml;
use reqwest::blocking::{Client, Request, RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, LOCATION, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Method, Proxy, StatusCode, Url};
use rustls::{AlertDescription as Alert, CertificateError};
use secrecy::ExposeSecret;
use tracing::debug;

use super::SourceOptions;
use super::credentials::Login;
use crate::Disk;
use crate::net::tls::{Authorities, ClientIdentity, Trust};
use crate::net::{proxy, root_cause};

pub const MAX_DOWNLOAD_BYTES: usize = 100 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The pauses between the attempts at a busy server, about as Helm makes them.
const PAUSES_MS: [u64; 5] = [250, 500, 1000, 2000, 3000];
/// A longer `Retry-After` is a quota, which nobody wants to sit through.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;
const MAX_REFUSAL_BYTES: usize = 4 << 10;

/// The code of an error after which the cache may answer instead.
pub const UNREACHABLE: Code = Code::UnreachableSource;

pub struct Http {
    pub client: Client,
    timeout: Duration,
}

impl Http {
    pub fn new(options: &SourceOptions) -> Result<Self> {
        let timeout = options.timeout();
        let identity =
            options.cert_file.as_deref().map(|file| identity(file, options.key_file.as_deref())).transpose()?;
        let authorities = options.ca_file.as_deref().map(authorities).transpose()?;
        let trust = Trust { authorities, system: true, insecure: options.insecure_skip_tls_verify };
        let client = Client::builder()
            .user_agent(concat!("plimsoll/", env!("CARGO_PKG_VERSION")))
            .timeout(timeout)
            .connect_timeout(CONNECT_TIMEOUT)
            .proxy(Proxy::custom(proxy::from_environment))
            // The client would send the credentials again when another host redirects to itself.
            .redirect(Policy::none())
            .tls_backend_preconfigured(trust.client_config(identity.as_ref()))
            .build();
        let failed = |error| Diagnostic::error(Code::Download, format!("cannot set up HTTPS: {}", cause(&error)));
        Ok(Self { client: client.map_err(failed)?, timeout })
    }

    /// `login` replaces one that is written in the address.
    pub fn request(&self, url: &Url, login: Option<&Login>) -> RequestBuilder {
        let mut url = url.clone();
        let Some(login) = login else { return self.client.get(url) };
        url.set_username("").and_then(|()| url.set_password(None)).ok();
        self.client.get(url).basic_auth(&login.username, Some(login.password.expose_secret()))
    }

    pub fn get(&self, url: &Url, login: Option<&Login>) -> Result<Vec<u8>> {
        self.body(self.send(self.request(url, login), url)?, url, MAX_DOWNLOAD_BYTES)
    }

    /// Asks again while the server says that it is busy.
    pub fn send(&self, request: RequestBuilder, url: &Url) -> Result<Response> {
        let started = Instant::now();
        for usual in PAUSES_MS.map(Duration::from_millis) {
            let Some(attempt) = request.try_clone() else { break };
            let response = self.send_once(attempt, url)?;
            let pause = retry_after(&response).unwrap_or(usual);
            if !is_busy(response.status()) || started.elapsed() + pause >= self.timeout {
                return Ok(response);
            }
            debug!("download {}: retrying in {pause:?}, since the server is busy", shown(url));
            std::thread::sleep(pause);
        }
        self.send_once(request, url)
    }

    fn send_once(&self, request: RequestBuilder, url: &Url) -> Result<Response> {
        let (started, mut request) = (Instant::now(), request.build().map_err(|error| not_reached(&error, url))?);
        for _ in 0..=MAX_REDIRECTS {
            let again = request.try_clone();
            let response = self.client.execute(request).map_err(|error| {
                debug!("download {}: no answer in {:.1?}", shown(url), started.elapsed());
                not_reached(&error, url)
            })?;
            let Some(next) = again.and_then(|again| redirected(again, &response)) else {
                debug!("download {}: {} in {:.1?}", shown(url), response.status(), started.elapsed());
                return Ok(response);
            };
            request = next;
        }
        Err(Diagnostic::error(UNREACHABLE, format!("cannot reach {}: too many redirects", shown(url))))
    }

    /// The body of a successful response.
    pub fn body(&self, response: Response, url: &Url, max_bytes: usize) -> Result<Vec<u8>> {
        let (status, url) = (response.status(), shown(url));
        let answered = |code| Diagnostic::error(code, format!("{url} answered {status}"));
        let refusal = match status {
            _ if status.is_success() => return self.read(response, &url, max_bytes),
            StatusCode::NOT_FOUND => answered(Code::PackageNotFound),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                answered(Code::Login).help("check the name, or give --username and --password")
            }
            _ => answered(if is_busy(status) { UNREACHABLE } else { Code::Download }),
        };
        // A registry says why, such as that a quota is used up.
        let body = yaml::from_json(&self.read(response, &url, MAX_REFUSAL_BYTES).unwrap_or_default());
        let body = body.unwrap_or_default();
        let reasons = body["errors"].items().iter().filter_map(|error| error["message"].as_str());
        Err(reasons.map(|reason| format!("it says: {}", one_line(reason))).fold(refusal, Diagnostic::note))
    }

    fn read(&self, mut response: Response, url: &str, max_bytes: usize) -> Result<Vec<u8>> {
        let too_large = || Diagnostic::error(Code::Limit, format!("{url} is larger than {} MiB", max_bytes >> 20));
        let broke_off =
            |reason: &str| Diagnostic::error(Code::Download, format!("the download of {url} broke off: {reason}"));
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
                0 => {
                    debug!("download {url}: read {} bytes in {:.1?}", body.len(), started.elapsed());
                    return Ok(body);
                }
                length if body.len() + length > max_bytes => return Err(too_large()),
                length => body.extend(&chunk[..length]),
            }
        }
    }
}

/// The request that a redirect asks for. Once one has left the first server, none carries credentials.
fn redirected(mut request: Request, response: &Response) -> Option<Request> {
    let keeps_method = match response.status().as_u16() {
        307 | 308 => true,
        301..=303 => request.method() == Method::HEAD,
        _ => return None,
    };
    let url = request.url().join(std::str::from_utf8(response.headers().get(LOCATION)?.as_bytes()).ok()?).ok()?;
    if url.origin() != request.url().origin() {
        request.headers_mut().remove(AUTHORIZATION);
    }
    if !keeps_method {
        *request.method_mut() = Method::GET;
        *request.body_mut() = None;
        request.headers_mut().remove(CONTENT_TYPE);
        request.headers_mut().remove(CONTENT_LENGTH);
    }
    *request.url_mut() = url;
    Some(request)
}

fn is_busy(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds)).filter(|pause| !pause.is_zero() && *pause <= LONGEST_RETRY_AFTER)
}

fn not_reached(error: &reqwest::Error, url: &Url) -> Diagnostic {
    let reason = if error.is_timeout() { "it did not answer in time".into() } else { cause(error) };
    let failed = |code| Diagnostic::error(code, format!("cannot reach {}: {reason}", shown(url)));
    match tls_error(error) {
        Some(tls) => failed(Code::Download).maybe_help(tls_help(tls).map(String::from)),
        None if error.is_timeout() && !error.is_connect() => {
            failed(UNREACHABLE).help("check the address and HTTPS_PROXY, or raise --timeout")
        }
        None => failed(UNREACHABLE).help("check the address, the network, and HTTPS_PROXY"),
    }
}

fn tls_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    // An `io::Error` does not give the error that it wraps as its source.
    let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
    error.downcast_ref().or_else(|| tls_error(wrapped.map(|inner| inner as &dyn Error).or(error.source())?))
}

fn tls_help(error: &rustls::Error) -> Option<&'static str> {
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};
    Some(match error {
        InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
            "name its certificate authority with --ca-file"
        }
        InvalidCertificate(_) => "the server needs another certificate; --insecure-skip-tls-verify accepts any",
        // TLS 1.2 has no alert of its own for a certificate that is missing.
        AlertReceived(
            Alert::CertificateRequired | Alert::BadCertificate | Alert::UnknownCA | Alert::HandshakeFailure,
        ) => "if it wants a client certificate, give one that it trusts with --cert-file and --key-file",
        InvalidMessage(_) => "if the server has no TLS, write http://, or add --plain-http for oci://",
        _ => return None,
    })
}

fn authorities(path: &Path) -> Result<Authorities> {
    Authorities::from_pem(&Disk.read(path)?)
        .ok_or_else(|| Diagnostic::error(Code::Download, format!("{} holds no PEM certificate", path.display())))
}

/// The key may be in the certificate's file.
fn identity(path: &Path, key: Option<&Path>) -> Result<ClientIdentity> {
    let (certificate, key) = (Disk.read(path)?, key.map(|path| Disk.read(path)).transpose()?);
    ClientIdentity::from_pem(&certificate, key.as_ref().unwrap_or(&certificate)).map_err(|reason| {
        Diagnostic::error(Code::Download, format!("cannot use {} as a client certificate: {reason}", path.display()))
            .help("give --cert-file a PEM certificate, and --key-file its unencrypted PEM key")
    })
}

pub fn parse_url(text: &str) -> Result<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Diagnostic::error(Code::InvalidReference, format!("`{}` is not a web address", shown(text)))
            .help("write it as https://host/path")
    })
}

/// A query may hold a token.
pub fn shown(address: impl AsRef<str>) -> String {
    without_login(address.as_ref()).split(['?', '#']).next().unwrap_or_default().to_owned()
}

/// What another program said, made fit for a message.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").chars().take(1000).collect()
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

fn cause(error: &dyn Error) -> String {
    without_login(&root_cause(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_shown_without_secrets() {
        assert_eq!(shown(parse_url("https://me:p%40ss@host/a@b?token=t").unwrap()), "https://host/a@b");
        assert_eq!(without_login("fatal: 'https://t@host/r' and ssh://git@h"), "fatal: 'https://host/r' and ssh://h");
    }
}
