//! What a package says in CEL about a kind: when an object is acceptable, and when it is ready.

use plimsoll_cel::Program;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Severity, Span, Text};
use plimsoll_core::yaml::{Fields, Node};
use serde::{Deserialize, Serialize};

/// A requirement of a webhook or a controller that the CRD does not state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    pub group: Text,
    pub kind: Text,
    pub rule: Condition,
    pub message: Text,
    pub field_path: Option<Path>,
    pub severity: Severity,
    #[serde(skip)]
    pub span: Option<Span>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Readiness {
    pub group: Text,
    pub kind: Text,
    pub ready: Condition,
    pub failed: Option<Condition>,
    #[serde(skip)]
    pub span: Option<Span>,
}

/// An expression in which `self` is the whole object.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Text", try_from = "Text")]
pub struct Condition {
    pub text: Text,
    pub program: Program,
}

impl Condition {
    fn compile(text: Text, node: &Node) -> Result<Self> {
        let program = Program::dynamic(&text).map_err(|error| error.diagnostic(node))?;
        Ok(Self { text, program })
    }
}

impl From<Condition> for Text {
    fn from(condition: Condition) -> Self {
        condition.text
    }
}

impl TryFrom<Text> for Condition {
    type Error = Diagnostic;

    fn try_from(text: Text) -> Result<Self> {
        Self::compile(text, &Node::NULL)
    }
}

impl Rule {
    pub fn parse(node: &Node, diagnostics: &mut Diagnostics) -> Result<Self> {
        let known = ["group", "kind", "rule", "message", "fieldPath", "severity"];
        let fields = Fields::of(node, Code::PackageYaml, "a rule", &known, diagnostics)?;
        let severity = match fields.optional_text("severity")?.as_deref() {
            None | Some("error") => Severity::Error,
            Some("warning") => Severity::Warning,
            Some(_) => return Err(fields.invalid("severity", "must be error or warning")),
        };
        Ok(Self {
            group: group(&fields)?,
            kind: fields.text("kind")?,
            rule: Condition::compile(fields.text("rule")?, &node["rule"])?,
            message: fields.text("message")?,
            field_path: fields.optional_text("fieldPath")?.map(|path| Path::parse(&path)),
            severity,
            span: node["rule"].span.clone(),
        })
    }
}

impl Readiness {
    pub fn parse(node: &Node, diagnostics: &mut Diagnostics) -> Result<Self> {
        let fields = Fields::of(
            node,
            Code::PackageYaml,
            "a readiness rule",
            &["group", "kind", "ready", "failed"],
            diagnostics,
        )?;
        Ok(Self {
            group: group(&fields)?,
            kind: fields.text("kind")?,
            ready: Condition::compile(fields.text("ready")?, &node["ready"])?,
            failed: fields
                .optional_text("failed")?
                .map(|text| Condition::compile(text, &node["failed"]))
                .transpose()?,
            span: node["kind"].span.clone(),
        })
    }

    /// What [`Readiness::parse`] reads back.
    pub fn to_node(&self) -> Node {
        let failed = self.failed.as_ref().map(|failed| ("failed", &failed.text));
        let texts = [("group", &self.group), ("kind", &self.kind), ("ready", &self.ready.text)];
        Node::map(texts.into_iter().chain(failed).map(|(key, text)| (key, text.clone())))
    }
}

/// An `apiVersion` here would match nothing, and the rule would never run.
pub(super) fn group(fields: &Fields<'_>) -> Result<Text> {
    match fields.text("group").map_err(|error| error.help("the core group is \"\""))? {
        group if group.contains('/') || group == "v1" => Err(fields.invalid("group", "is written without a version")),
        group => Ok(group),
    }
}
