//! What can be wrong with an expression: before it runs, on an older server, and as it runs.

use std::fmt;
use std::ops::Range;

use plimsoll_core::diagnostic::{Code, Diagnostic, Span};
use plimsoll_core::object::KubeVersion;
use plimsoll_core::yaml::Node;

use super::cost_tracker::{COST_LIMIT, OBJECT_COST_LIMIT};

/// An expression does not compile.
#[derive(Clone, Debug)]
pub struct CompileError {
    pub kind: ErrorKind,
    pub message: String,
    /// The bytes of the expression at fault.
    pub range: Range<usize>,
    pub help: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Syntax,
    Limit,
    /// A server newer than those that we know may have it.
    UnknownFunction,
    Type,
}

impl CompileError {
    pub fn syntax(range: Range<usize>, message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Syntax, message: message.into(), range, help: None }
    }

    pub fn typing(range: &Range<usize>, message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Type, ..Self::syntax(range.clone(), message) }
    }

    pub fn limit(range: Range<usize>, message: String) -> Self {
        Self { kind: ErrorKind::Limit, ..Self::syntax(range, message) }.help("split it into several rules".to_owned())
    }

    pub fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// Reports the error inside `expression`, the scalar that was compiled.
    pub fn diagnostic(&self, expression: &Node) -> Diagnostic {
        let code = match self.kind {
            ErrorKind::Syntax => Code::CelSyntax,
            ErrorKind::Limit => Code::Limit,
            ErrorKind::UnknownFunction | ErrorKind::Type => Code::CelType,
        };
        Diagnostic::error(code, &self.message)
            .at(locate(expression, &self.range).as_ref())
            .maybe_help(self.help.clone())
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for CompileError {}

/// Something that a new CRD may use only from some version on.
#[derive(Clone, Debug)]
pub struct RequiredFeature {
    pub server: KubeVersion,
    pub feature: String,
    pub range: Range<usize>,
    /// How to say the same to an older server.
    pub fix: Option<String>,
}

impl RequiredFeature {
    pub fn new(minor: u32, feature: impl Into<String>, range: Range<usize>) -> Self {
        Self { server: KubeVersion::minor(minor), feature: feature.into(), range, fix: None }
    }

    /// Where the feature is used in `expression`, the scalar that was compiled.
    pub fn span(&self, expression: &Node) -> Option<Span> {
        locate(expression, &self.range)
    }
}

/// Quoting and folding shift offsets, so the first word of the range is found by counting its occurrences.
fn locate(expression: &Node, range: &Range<usize>) -> Option<Span> {
    let span = expression.span()?;
    let within = || {
        let text = expression.as_str()?;
        let fragment = text.get(range.clone())?;
        let word = fragment.split_whitespace().next()?;
        if text.matches(word).count() != span.text().matches(word).count() {
            return None;
        }
        let (at, _) = span.text().match_indices(word).nth(text[..range.start].matches(word).count())?;
        let length = if span.text()[at..].starts_with(fragment) { fragment.len() } else { word.len() };
        let start = span.range().start + at;
        Some(span.source().span(start..start + length))
    };
    within().or_else(|| Some(span.clone()))
}

/// An evaluation gives no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// `&&`, `||`, `all` and `exists` ignore this if the other operands decide the result.
    Error(String),
    NoSuchKey(String),
    /// The server's limit on one evaluation.
    CostLimit,
    /// The server's limit on all evaluations for one object.
    ObjectCostLimit,
    /// Our limit on time and memory that the server's cost does not count.
    WorkLimit,
}

impl Failure {
    pub fn new(message: impl fmt::Display) -> Self {
        Self::Error(message.to_string())
    }

    pub fn is_limit(&self) -> bool {
        matches!(self, Self::CostLimit | Self::ObjectCostLimit | Self::WorkLimit)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Error(message) => f.write_str(message),
            Self::NoSuchKey(key) => write!(f, "no such key: {key}"),
            Self::CostLimit => write!(f, "its cost exceeds the limit of {}", COST_LIMIT),
            Self::ObjectCostLimit => write!(f, "the object's rules cost more than {OBJECT_COST_LIMIT} in all"),
            Self::WorkLimit => f.write_str("the object's rules build, compare or search too much data"),
        }
    }
}

impl std::error::Error for Failure {}
