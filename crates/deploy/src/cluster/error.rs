//! Why a request failed, and what kind of failure that is.

use std::fmt;
use std::time::Duration;

use plimsoll_core::diagnostic::{Code, Diagnostic};
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;

use super::Cancellation;

/// How much of an answer that is not a `Status`, such as a proxy's error page, is worth repeating.
const QUOTED_CHARS: usize = 300;

#[derive(Clone, Debug)]
pub enum Error {
    /// The server answered with an error.
    Refused(Box<Status>),
    /// The connection failed, or what came back was not from an API server.
    Unreachable {
        server: String,
        reason: String,
    },
    /// The server did not answer in time.
    NoAnswer {
        server: String,
        after: Duration,
    },
    /// The server answers, but what we waited for did not happen in time.
    TimedOut {
        after: Duration,
    },
    /// The answer has more than `limit` bytes.
    TooLarge {
        server: String,
        limit: usize,
    },
    Cancelled(Cancellation),
}

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub code: u16,
    pub reason: String,
    pub message: String,
    pub causes: Vec<Cause>,
    /// The `Status` object as it came; null if the answer was not one.
    pub body: Node,
}

#[derive(Clone, Debug, Default)]
pub struct Cause {
    pub reason: String,
    pub field: String,
    pub message: String,
}

impl Status {
    /// For a precondition that we check ourselves.
    pub fn conflict(message: &str) -> Self {
        Self { code: 409, message: message.into(), ..Self::default() }
    }

    pub(super) fn from_body(code: u16, body: &[u8]) -> Self {
        match yaml::from_json(body) {
            Ok(node) if node["kind"].as_str() == Some("Status") => Self { code, ..Self::from_node(&node) },
            _ => {
                let text: String = String::from_utf8_lossy(body).trim().chars().take(QUOTED_CHARS).collect();
                Self { code, message: format!("HTTP {code} {text}").trim_end().into(), ..Self::default() }
            }
        }
    }

    fn from_node(status: &Node) -> Self {
        let text = |node: &Node, key| node[key].as_str().unwrap_or_default().to_owned();
        let causes = status["details"]["causes"].items().iter().map(|cause| Cause {
            reason: text(cause, "reason"),
            field: text(cause, "field"),
            message: text(cause, "message"),
        });
        Self {
            code: status["code"].as_i64().and_then(|code| code.try_into().ok()).unwrap_or_default(),
            reason: text(status, "reason"),
            message: text(status, "message"),
            causes: causes.collect(),
            body: status.clone(),
        }
    }

    /// Server-side apply reports an unknown field or a wrong type as HTTP 500.
    pub fn is_schema_mismatch(&self) -> bool {
        let phrases = ["failed to create typed patch object", "strict decoding error"];
        phrases.iter().any(|phrase| self.message.contains(phrase)) || self.finds_the_stored_object_unfit()
    }

    /// As after a CRD has changed the type of a stored field.
    pub fn finds_the_stored_object_unfit(&self) -> bool {
        self.message.contains("failed to create typed live object") || self.finds_an_entry_of_another_version()
    }

    /// The object has a field that the version of one of its `managedFields` entries lacks.
    pub fn finds_an_entry_of_another_version(&self) -> bool {
        self.message.contains("field not declared in schema") && !self.message.contains("failed to create typed")
    }

    /// Whether an admission webhook or policy denied the request.
    pub fn is_denial(&self) -> bool {
        self.message.contains("denied the request") || self.message.contains("denied request")
    }

    /// The name of an admission webhook that the server could not call. A denial is not this.
    pub fn unreachable_webhook(&self) -> Option<&str> {
        let (_, rest) = self.message.split_once("failed calling webhook \"").filter(|_| self.code >= 500)?;
        rest.split('"').next()
    }

    pub fn is_conversion_failure(&self) -> bool {
        self.code >= 500 && self.message.contains("conversion webhook for")
    }

    /// Whether the same request may well succeed in a moment.
    pub(super) fn is_transient(&self) -> bool {
        let is_rejection = self.is_schema_mismatch() || self.is_denial();
        let is_webhook_down = self.unreachable_webhook().is_some() || self.is_conversion_failure();
        matches!(self.code, 500 | 502..=504) && !is_rejection && !is_webhook_down
    }
}

impl Error {
    pub fn status(&self) -> Option<&Status> {
        if let Self::Refused(status) = self { Some(status) } else { None }
    }

    fn has_code(&self, code: u16) -> bool {
        self.status().is_some_and(|status| status.code == code)
    }

    pub fn is_not_found(&self) -> bool {
        self.has_code(404)
    }

    pub fn is_forbidden(&self) -> bool {
        self.has_code(403)
    }

    /// A stale `resourceVersion`, a failed precondition, a name that is taken, or another manager's field.
    pub fn is_conflict(&self) -> bool {
        self.has_code(409)
    }

    /// The server could not call an admission or conversion webhook.
    pub fn is_webhook_down(&self) -> bool {
        self.status().is_some_and(|status| status.unreachable_webhook().is_some() || status.is_conversion_failure())
    }

    /// Whether other requests would fail too, so that there is no point in sending them.
    pub fn ends_the_run(&self) -> bool {
        !matches!(self, Self::TooLarge { .. }) && self.status().is_none_or(|status| status.code == 401)
    }

    /// As a diagnostic that says what could not be done: `action` is a phrase such as "list Secrets".
    pub fn during(self, action: &str) -> Diagnostic {
        let mut diagnostic = Diagnostic::from(self.clone());
        if !matches!(self, Self::Cancelled(_)) {
            diagnostic.message = format!("cannot {action}: {}", diagnostic.message);
        }
        diagnostic
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self::Refused(Box::new(status))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(status) => f.write_str(&status.message),
            Self::Unreachable { server, reason } => write!(f, "the connection to {server} failed: {reason}"),
            Self::NoAnswer { server, after } => write!(f, "{server} did not answer within {after:?}"),
            Self::TimedOut { after } => write!(f, "gave up after {after:?}"),
            Self::TooLarge { server, limit } => write!(f, "an answer of {server} is larger than {} MiB", limit >> 20),
            Self::Cancelled(Cancellation::Interrupted) => f.write_str("interrupted"),
            Self::Cancelled(Cancellation::LockLost) => f.write_str("this run lost the release's lock, and stopped"),
        }
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        let (code, help) = match &error {
            Error::Refused(status) if status.code == 401 => {
                (Code::Unauthorized, Some("the server does not accept the kubeconfig's credentials; log in again"))
            }
            Error::Refused(status) if status.code == 403 => (Code::Forbidden, None),
            Error::Refused(_) => (Code::ServerRefused, None),
            Error::Unreachable { .. } => (Code::Unreachable, Some("check --context and KUBECONFIG, and the network")),
            Error::NoAnswer { .. } => (Code::Timeout, Some("check the network and the server, or raise --timeout")),
            Error::TimedOut { .. } => (Code::Timeout, Some("raise --timeout, or run the command again")),
            Error::TooLarge { .. } => (Code::Limit, None),
            Error::Cancelled(Cancellation::Interrupted) => (Code::Interrupted, Some("run the command again to finish")),
            Error::Cancelled(Cancellation::LockLost) => (Code::LockLost, Some("run the command again to finish")),
        };
        Self::error(code, error.to_string()).maybe_help(help.map(String::from))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn internal(message: &str) -> Status {
        Status { code: 500, message: message.into(), ..Status::default() }
    }

    #[test]
    fn a_rejection_sent_as_http_500_is_not_retried() {
        assert!(internal("etcdserver: leader changed").is_transient());
        assert!(!internal("failed to create typed patch object: .spec.x: field not declared").is_transient());
        assert!(!internal("admission webhook \"a.io\" denied the request: no").is_transient());
    }

    #[test]
    fn names_the_webhook_that_is_down() {
        let status = internal("Internal error occurred: failed calling webhook \"a.io\": connection refused");
        assert_eq!(status.unreachable_webhook(), Some("a.io"));
    }

    #[test]
    fn an_error_page_is_quoted_briefly() {
        let status = Status::from_body(502, "é".repeat(10_000).as_bytes());
        assert_eq!(status.message.chars().count(), "HTTP 502 ".len() + QUOTED_CHARS);
    }
}
