//! Source positions, and the one type for errors and warnings.

mod advice;
mod code;
mod fix;
mod path;
mod source;
mod suggest;

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Deref, DerefMut};

pub use advice::{Advice, Correction, Rewrite};
pub use code::{Area, Code};
pub use fix::{Fix, TextEdit, edit_saved_file};
pub use path::{Path, PathStep};
use serde::{Deserialize, Serialize};
pub use source::{Source, SourceKind, Span};
pub use suggest::{did_you_mean, is_slip, nearest, suggest};

const MAX_DIAGNOSTICS: usize = 100_000;

/// A string that is cheap to clone, and that needs no allocation when it is short.
pub type Text = smol_str::SmolStr;

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// True, but nothing that this user can mend. `--strict` ignores it.
    Note,
    Warning,
    Error,
}

/// An error, a warning or a note. It is boxed so that a `Result` stays small; read its fields through [`Details`].
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub severity: Severity,
    /// Stable across releases, unlike the message.
    pub code: Code,
    /// What is wrong. It is printed after the object's name, so it does not repeat that.
    pub message: String,
    pub span: Option<Span>,
    /// A few words beside the span: what was expected there.
    pub label: Option<String>,
    /// Other places that explain the problem, each with its label.
    pub related: Vec<(Span, String)>,
    pub notes: Vec<String>,
    /// How to fix it.
    pub help: Option<String>,
    /// What was meant, from which [`Diagnostic::fixes`] makes edits.
    pub corrections: Vec<Correction>,
    pub object: Option<Subject>,
    pub field: Option<Path>,
    /// A second field, if a change to either would mend the fault.
    pub other_field: Option<Path>,
    /// The project's release that it is about.
    pub release: Option<Text>,
    /// The span covers a secret, so its line is not shown.
    pub sensitive: bool,
}

/// The object that a diagnostic is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    pub api_version: Text,
    pub kind: Text,
    pub namespace: Option<Text>,
    pub name: Text,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            _ if self.name.is_empty() => f.write_str(&self.kind),
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

impl Diagnostic {
    pub fn new(severity: Severity, code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            severity,
            code,
            message: message.into(),
            span: None,
            label: None,
            related: Vec::new(),
            notes: Vec::new(),
            help: None,
            corrections: Vec::new(),
            object: None,
            field: None,
            other_field: None,
            release: None,
            sensitive: false,
        }))
    }

    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    /// A failed file operation; `action` is a verb such as "read".
    pub fn io(action: &str, path: &std::path::Path, error: &std::io::Error) -> Self {
        let reason = error.to_string();
        let reason = reason.split(" (os error").next().unwrap_or_default().to_lowercase();
        Self::error(Code::Io, format!("cannot {action} {}: {reason}", path.display()))
    }

    /// Points at `span`; `None` leaves the position as it is.
    pub fn at<'a>(mut self, span: impl Into<Option<&'a Span>>) -> Self {
        if let Some(span) = span.into() {
            self.span = Some(span.clone());
        }
        self
    }

    /// Points at `span`, unless it has a position already.
    pub fn or_at<'a>(self, span: impl Into<Option<&'a Span>>) -> Self {
        if self.span.is_some() { self } else { self.at(span) }
    }

    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }

    pub fn related<'a>(mut self, span: impl Into<Option<&'a Span>>, label: impl Into<String>) -> Self {
        self.related.extend(span.into().map(|span| (span.clone(), label.into())));
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        self.maybe_help(Some(help.into()))
    }

    pub fn maybe_help(mut self, help: Option<String>) -> Self {
        self.help = help.or(self.help.take());
        self
    }

    pub fn object(mut self, object: impl Into<Subject>) -> Self {
        self.object = Some(object.into());
        self
    }

    pub fn field(mut self, field: Path) -> Self {
        self.field = Some(field);
        self
    }

    pub fn sensitive(mut self) -> Self {
        self.sensitive = true;
        self
    }

    /// Whether something was cut short, by a limit of ours or by the server's on the cost of rules.
    pub fn is_limit(&self) -> bool {
        matches!(self.code, Code::Limit | Code::RuleCost)
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn is_warning(&self) -> bool {
        self.severity == Severity::Warning
    }

    /// Whether `--allow` with these codes hides it. No flag hides an error.
    pub fn is_allowed_by(&self, allowed: &[Code]) -> bool {
        !self.is_error() && allowed.contains(&self.code)
    }
}

impl Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

/// The headline: the object, if any, and the message.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.object {
            Some(object) => write!(f, "{object}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Diagnostic {}

/// Everything that a run has to report, in the order found.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn has_errors(&self) -> bool {
        self.iter().any(Diagnostic::is_error)
    }

    /// Past [`MAX_DIAGNOSTICS`], one error stands for all the rest: a small file can hold millions of mistakes.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        match self.len().cmp(&MAX_DIAGNOSTICS) {
            Ordering::Less => self.0.push(diagnostic),
            Ordering::Equal => {
                let message = format!("there are more than {MAX_DIAGNOSTICS} problems; the rest are not listed");
                self.0.push(Diagnostic::error(Code::Limit, message));
            }
            Ordering::Greater => {}
        }
    }

    pub fn extend(&mut self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        diagnostics.into_iter().for_each(|diagnostic| self.push(diagnostic));
    }

    /// For `--strict`: each warning becomes an error, unless its code is allowed.
    pub fn fail_on_warnings(&mut self, allowed: &[Code]) {
        for warning in self.iter_mut().filter(|found| found.is_warning() && !found.is_allowed_by(allowed)) {
            warning.severity = Severity::Error;
            warning.notes.push("--strict makes this warning an error".into());
        }
    }

    /// Names the release in each diagnostic that names none.
    pub fn set_release(&mut self, release: &str) {
        for diagnostic in self.iter_mut() {
            diagnostic.release.get_or_insert_with(|| release.into());
        }
    }

    /// Takes the value, or records the error so that the caller can go on.
    pub fn accept<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.push(error)).ok()
    }
}

impl Deref for Diagnostics {
    type Target = Vec<Diagnostic>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Diagnostics {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(diagnostics: I) -> Self {
        Self(Vec::from_iter(diagnostics))
    }
}

/// `1 object`, `2 objects`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}
