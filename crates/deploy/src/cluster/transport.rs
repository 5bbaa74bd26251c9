//! Sends one request: the deadline, the retries and the server's warnings.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, WARNING};
use http::{HeaderMap, Method, Response};
use http_body_util::BodyExt;
use plimsoll_core::diagnostic::{Code, Diagnostic, Subject, Text};
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;
use plimsoll_source::net::root_cause;
use tracing::debug;

use super::client::Body;
use super::credentials::Credential;
use super::{Error, Preview, Result, Status, locked};

pub(super) const JSON: &str = "application/json";
/// A page of a list, whose objects are parsed one at a time.
pub(super) const MAX_PAGE_BYTES: usize = 128 << 20;
/// What is parsed at once. The server takes no object over 3 MiB, and a tree is many times the size of its text.
pub(super) const MAX_OBJECT_BYTES: usize = 8 << 20;

/// How long to retry a server that has never answered: the address is probably wrong.
const RETRY_FIRST_CONTACT: Duration = Duration::from_millis(200);
/// How long to retry a connection that used to work: the server may be restarting.
const RETRY_CONNECTION: Duration = Duration::from_secs(30);
const RETRY_SERVER_ERROR: Duration = Duration::from_secs(3);
/// How long a cancelled run waits for a write that is in flight, so that the report can say whether it happened.
const WRITE_GRACE: Duration = Duration::from_secs(3);

/// Drives the connections on one background thread.
pub(super) struct Runtime(tokio::runtime::Runtime);

impl Runtime {
    pub(super) fn start() -> Result<Self, Diagnostic> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        runtime
            .map(Self)
            .map_err(|error| Diagnostic::error(Code::Io, format!("cannot start a network thread: {error}")))
    }

    pub(super) fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.0.block_on(future)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SideEffect {
    /// A read or a dry-run.
    None,
    /// Sending it twice does no harm.
    Idempotent,
    /// A create with a generated name.
    NotIdempotent,
}

#[derive(Debug)]
pub(super) struct Request {
    pub method: Method,
    pub url: String,
    pub accept: &'static str,
    /// The content type and the content.
    pub body: Option<(&'static str, String)>,
    pub effect: SideEffect,
    /// What the server's warnings are about; without one they are dropped.
    pub subject: Option<Subject>,
}

impl Request {
    pub(super) fn get(url: String) -> Self {
        Self { method: Method::GET, url, accept: JSON, body: None, effect: SideEffect::None, subject: None }
    }

    fn to_http(&self, server: &str) -> http::Result<http::Request<String>> {
        let request = http::Request::builder()
            .method(&self.method)
            .uri(format!("{server}{}", self.url))
            .header(ACCEPT, self.accept);
        match &self.body {
            Some((kind, content)) => request.header(CONTENT_TYPE, *kind).body(content.clone()),
            None => request.body(String::new()),
        }
    }
}

/// For the log. A list's `continue` token and field selector are left out, since they hold the names of objects.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = ["continue=", "fieldSelector="].iter().filter_map(|key| Some(self.url.find(key)? + key.len())).min();
        write!(f, "{} {}", self.method, &self.url[..end.unwrap_or(self.url.len())])
    }
}

/// The server's own message is left out, since it may quote the object.
fn retry_reason(error: &Error) -> String {
    match error.status() {
        Some(status) if status.code == 401 => "the credentials were refused and have been renewed".into(),
        Some(status) => format!("the server answered {}", status.code),
        None => error.to_string(),
    }
}

#[derive(Default)]
pub(super) struct Warnings {
    /// A warning about a kind, such as a deprecation, comes with each of its objects. A release is told once.
    seen: HashSet<(Text, String)>,
    /// By release.
    pending: BTreeMap<Text, Vec<Diagnostic>>,
}

impl Warnings {
    fn collect(&mut self, headers: &HeaderMap, release: &Text, subject: &Subject) {
        for header in headers.get_all(WARNING) {
            let text = warning_text(&String::from_utf8_lossy(header.as_bytes()));
            if self.seen.insert((release.clone(), text.clone())) {
                let warning = Diagnostic::warning(Code::ServerWarning, text).object(subject.clone());
                self.pending.entry(release.clone()).or_default().push(warning);
            }
        }
    }

    pub(super) fn take(&mut self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.pending).into_values().flatten().collect()
    }

    pub(super) fn take_of(&mut self, release: &str) -> Vec<Diagnostic> {
        self.pending.remove(release).unwrap_or_default()
    }
}

/// The text of `299 - "some \"quoted\" text"`.
fn warning_text(header: &str) -> String {
    let Some((_, quoted)) = header.split_once('"') else { return header.into() };
    let mut chars = quoted.chars();
    std::iter::from_fn(|| match chars.next()? {
        '"' => None,
        '\\' => chars.next(),
        other => Some(other),
    })
    .collect()
}

/// A credential that cannot be renewed ends the run, as a refused one does.
fn renewal_failed(error: Diagnostic) -> Error {
    Status { code: 401, message: error.message.clone(), ..Status::default() }.into()
}

/// How long the server, or a proxy before it, asks us to wait: a number of seconds, or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    })
}

impl Preview {
    /// GETs a path that is not an object's, such as `/openapi/v3`.
    pub fn get_json(&self, path: &str) -> Result<Node> {
        self.fetch_json(&Request::get(path.into()))
    }

    pub(super) fn fetch_json(&self, request: &Request) -> Result<Node> {
        self.parse(&self.send_with_retries(request, async |body| self.read(body, MAX_OBJECT_BYTES).await)?)
    }

    pub(super) fn parse(&self, json: &[u8]) -> Result<Node> {
        if json.len() > MAX_OBJECT_BYTES {
            return Err(self.too_large(MAX_OBJECT_BYTES));
        }
        yaml::from_json(json).map_err(|error| self.malformed(&error))
    }

    /// The whole body of a successful answer. The download stops once it is past `limit` bytes.
    pub(super) fn fetch(&self, request: &Request, limit: usize) -> Result<Vec<u8>> {
        self.send_with_retries(request, async |body| self.read(body, limit).await)
    }

    /// Sends `request` until `finish` has dealt with a successful answer's body, or a retry would not help.
    pub(super) fn send_with_retries<T>(&self, request: &Request, finish: impl AsyncFn(Body) -> Result<T>) -> Result<T> {
        // It is kept through the retries, so that a server which asks us to slow down gets no other request instead.
        let _slot = self.slots.as_ref().map(|slots| self.shared.runtime.block_on(slots.acquire()));
        self.ensure_not_cancelled()?;
        let credentials = &self.shared.credentials;
        let mut credential = credentials.current().map_err(renewal_failed)?;
        let mut backoff = self.backoff();
        let grace = if request.effect == SideEffect::None { Duration::ZERO } else { WRITE_GRACE };
        // Time that the server asked for does not count against the windows for other failures.
        let (mut has_renewed, mut has_retried, mut asked_until) = (false, false, Duration::ZERO);
        loop {
            let (started, mut http_status, mut asked_wait) = (Instant::now(), None, None);
            let attempt = async {
                let (head, body) = self.send(request, &credential).await?.into_parts();
                http_status = Some(head.status);
                if head.status.is_success() {
                    return finish(body).await;
                }
                asked_wait = retry_after(&head.headers);
                Err(Status::from_body(head.status.as_u16(), &self.read(body, MAX_OBJECT_BYTES).await?).into())
            };
            let no_answer = || Error::NoAnswer { server: self.server().into(), after: self.timeout };
            let result = self.run_within(backoff.remaining(), grace, attempt).unwrap_or_else(|| Err(no_answer()));
            match http_status {
                Some(status) => debug!("{request}: {status} in {:.1?}", started.elapsed()),
                None => debug!("{request}: no answer in {:.1?}", started.elapsed()),
            }
            let error = match result {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            if error.status().is_some_and(|status| status.code == 401) {
                // A plugin may have the user log in, which is no part of the request's time.
                if has_renewed || !credentials.replace(&credential).map_err(renewal_failed)? {
                    return Err(error);
                }
                (has_renewed, asked_until, backoff) = (true, Duration::ZERO, self.backoff());
            } else {
                let window = self.retry_window(&error, request.effect, asked_wait.is_some());
                let wait = asked_wait.unwrap_or_default();
                // A distant or busy server can use up the window with the first attempt.
                let is_over =
                    window.is_zero() || has_retried && backoff.elapsed().saturating_sub(asked_until) >= window;
                if is_over || wait >= backoff.remaining() {
                    return Err(error);
                }
                has_retried = true;
                self.sleep(wait)?;
                asked_until = asked_wait.map_or(asked_until, |_| backoff.elapsed());
                if backoff.pause().is_err() || backoff.remaining().is_zero() {
                    return self.ensure_not_cancelled().and(Err(error));
                }
            }
            self.ensure_not_cancelled()?;
            debug!("{request}: retrying, since {}", retry_reason(&error));
            credential = credentials.current().map_err(renewal_failed)?;
        }
    }

    /// Runs `work` for at most `limit` (else `None`), and for at most `grace` after a cancellation.
    pub(super) fn run_within<T>(
        &self,
        limit: Duration,
        grace: Duration,
        work: impl Future<Output = Result<T>>,
    ) -> Option<Result<T>> {
        let cancelled = async {
            let error = self.cancel_token.cancelled().await;
            tokio::time::sleep(grace).await;
            error
        };
        self.shared.runtime.block_on(async {
            tokio::select! {
                biased;
                result = tokio::time::timeout(limit, work) => result.ok(),
                error = cancelled => Some(Err(error)),
            }
        })
    }

    /// For how long such a failure is retried.
    fn retry_window(&self, error: &Error, effect: SideEffect, has_retry_after: bool) -> Duration {
        match error {
            // The server did not execute these.
            Error::Refused(status) if status.code == 429 || status.code == 503 && has_retry_after => self.timeout,
            _ if effect == SideEffect::NotIdempotent => Duration::ZERO,
            Error::Refused(status) if status.is_transient() && has_retry_after => self.timeout,
            Error::Refused(status) if status.is_transient() => RETRY_SERVER_ERROR,
            Error::Unreachable { .. } if self.shared.has_answered.load(Ordering::Relaxed) => RETRY_CONNECTION,
            Error::Unreachable { .. } => RETRY_FIRST_CONTACT,
            _ => Duration::ZERO,
        }
    }

    async fn send(&self, request: &Request, credential: &Credential) -> Result<Response<Body>> {
        let http_request = request.to_http(self.server()).map_err(|error| Status {
            code: 400,
            message: format!("cannot request {}: {error}", request.url),
            ..Status::default()
        })?;
        let response =
            self.shared.client.send(http_request, credential).await.map_err(|error| self.unreachable(&*error))?;
        self.shared.has_answered.store(true, Ordering::Relaxed);
        if let Some(subject) = request.subject.as_ref().filter(|_| response.headers().contains_key(WARNING)) {
            locked(&self.shared.warnings).collect(response.headers(), &self.release, subject);
        }
        Ok(response)
    }

    async fn read(&self, mut body: Body, limit: usize) -> Result<Vec<u8>> {
        let (mut pieces, mut length) = (Vec::new(), 0);
        while let Some(frame) = body.frame().await {
            let piece = frame.map_err(|error| self.unreachable(&*error))?.into_data().unwrap_or_default();
            length += piece.len();
            if length > limit {
                return Err(self.too_large(limit));
            }
            pieces.push(piece);
        }
        Ok(pieces.concat())
    }

    fn too_large(&self, limit: usize) -> Error {
        Error::TooLarge { server: self.server().into(), limit }
    }

    fn unreachable(&self, error: &dyn std::error::Error) -> Error {
        let proxy = self.shared.client.proxy().and_then(http::Uri::authority);
        let route = proxy.map(|proxy| format!(" (through the proxy {proxy})")).unwrap_or_default();
        Error::Unreachable { server: self.server().into(), reason: root_cause(error) + &route }
    }

    pub(super) fn malformed(&self, error: &serde_json::Error) -> Error {
        let reason = format!("its answer is not an API server's ({error})");
        Error::Unreachable { server: self.server().into(), reason }
    }
}

#[cfg(test)]
mod tests {
    use super::warning_text;

    #[test]
    fn a_warning_is_unquoted() {
        assert_eq!(warning_text(r#"299 - "unknown field \"a\\b\"" "date""#), r#"unknown field "a\b""#);
        assert_eq!(warning_text("plain"), "plain");
    }
}
