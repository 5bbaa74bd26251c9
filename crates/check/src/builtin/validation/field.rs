//! A place in the object that is being validated: how to get to it, read it, and report on it.

use std::cell::RefCell;
use std::fmt::Display;

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep, Text};
use plimsoll_core::object::Quantity;
use plimsoll_core::yaml::Node;

use crate::builtin::{as_warning, defaults};
use crate::schema::{PrintableValue, QuoteValues, Schema};

/// The most findings for one object.
const MOST_FINDINGS: usize = 200;

pub const CLUSTER_DECIDES: &str = "the server refuses this unless one of its feature gates or flags allows it";

/// What the rules share while they check one object.
pub struct Validation<'a> {
    pub root: &'a Node,
    /// The minor version of the target server.
    pub minor: u32,
    /// Nobody has stated the target, so it may be newer.
    pub is_version_assumed: bool,
    pub values: QuoteValues,
    /// Fields that are unknown, misspelt or of the wrong type. They have been reported already.
    pub unreadable: &'a [Path],
    /// Each field that was visited, after the index of its parent. Paths are built only for findings.
    pub steps: RefCell<Vec<(Option<usize>, PathStep)>>,
    /// The parts of the object that the server may not refuse, with the reason.
    pub doubted: RefCell<Vec<(Path, &'static str)>>,
    pub found: RefCell<Vec<Diagnostic>>,
}

/// A field, which may be absent. So may its parent.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub node: &'a Node,
    step: Option<usize>,
    /// Why a broken rule here is only a warning.
    doubt: Option<&'static str>,
    validation: &'a Validation<'a>,
}

impl<'a> Field<'a> {
    pub fn root(validation: &'a Validation<'a>) -> Self {
        Self { node: validation.root, step: None, doubt: None, validation }
    }

    /// The whole object.
    pub fn object(self) -> Self {
        Self { doubt: self.doubt, ..Self::root(self.validation) }
    }

    fn child(self, step: PathStep, node: &'a Node) -> Self {
        let mut steps = self.validation.steps.borrow_mut();
        steps.push((self.step, step));
        Self { node, step: Some(steps.len() - 1), ..self }
    }

    /// The field below this one, as in `at("resources.limits")`.
    pub fn at(self, path: &str) -> Self {
        path.split('.').fold(self, Self::key)
    }

    /// One key, which may have dots in it.
    pub fn key(self, key: &str) -> Self {
        let node: &'a Node = self.node;
        self.child(key.into(), &node[key])
    }

    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        self.node.items().iter().enumerate().map(move |(index, item)| self.child(index.into(), item))
    }

    /// The field `key` of each item.
    pub fn column(self, key: &'static str) -> impl Iterator<Item = Self> + Clone {
        self.items().map(move |item| item.at(key))
    }

    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> + Clone {
        self.node.fields().map(move |(key, node): (&'a Text, _)| (key.as_str(), self.child(key.into(), node)))
    }

    pub fn each<T>(self, mut rule: impl FnMut(Self) -> T) -> Self {
        self.items().for_each(|item| _ = rule(item));
        self
    }

    pub fn if_set<T>(self, rule: impl FnOnce(Self) -> T) -> Self {
        if self.is_set() {
            rule(self);
        }
        self
    }

    pub fn is_set(self) -> bool {
        !self.node.is_null()
    }

    pub fn is(self, text: &str) -> bool {
        self.node.as_str() == Some(text)
    }

    pub fn is_any(self, texts: &[&str]) -> bool {
        self.node.as_str().is_some_and(|text| texts.contains(&text))
    }

    pub fn is_true(self) -> bool {
        self.node.as_bool() == Some(true)
    }

    pub fn is_false(self) -> bool {
        self.node.as_bool() == Some(false)
    }

    /// Empty unless it is a string.
    pub fn text(self) -> &'a str {
        self.node.as_str().unwrap_or_default()
    }

    pub fn integer(self) -> Option<i64> {
        self.node.as_i64().or_else(|| Some(self.node.as_f64().filter(|number| number.fract() == 0.0)? as i64))
    }

    pub fn quantity(self) -> Option<Quantity> {
        defaults::quantity(self.node)
    }

    pub fn count(self) -> usize {
        self.node.items().len()
    }

    pub fn path(self) -> Path {
        let steps = self.validation.steps.borrow();
        let upwards = std::iter::successors(self.step, |at| steps[*at].0);
        Vec::from_iter(upwards.map(|at| steps[at].1.clone())).into_iter().rev().collect()
    }

    /// The last step of the path, or the last two for an item.
    pub fn name(self) -> String {
        let path = self.path();
        let from = path.steps().iter().rposition(|step| matches!(step, PathStep::Key(_))).unwrap_or_default();
        Path::from_iter(path.steps()[from..].iter().cloned()).to_string()
    }

    /// The value, unless it is long or may be a secret.
    pub fn quoted(self) -> Option<String> {
        let value = PrintableValue::new(self.node, &Schema::default(), self.validation.values);
        value.quoted().filter(|_| self.is_set())
    }

    /// The value as a part of a sentence.
    pub fn shown(self) -> String {
        self.quoted().map_or_else(|| "this value".into(), |text| text.trim_matches('"').to_owned())
    }

    pub fn values(self) -> QuoteValues {
        self.validation.values
    }

    /// Whether a rule about other fields can rely on this one.
    pub fn is_readable(self) -> bool {
        let unreadable = self.validation.unreadable;
        unreadable.is_empty() || {
            let own = self.path();
            !unreadable.iter().any(|path| path.starts_with(&own) || own.starts_with(path))
        }
    }

    /// Whether the target server is of this minor version or a later one.
    pub fn since(self, minor: u32) -> bool {
        self.validation.minor >= minor
    }

    /// Makes every finding at or below this field a warning, for this reason.
    pub fn doubted(self, reason: &'static str) -> Self {
        if self.is_set() {
            self.validation.doubted.borrow_mut().push((self.path(), reason));
        }
        Self { doubt: Some(reason), ..self }
    }

    /// For a field that the server drops until the version that turns its feature gate on.
    pub fn gated_until(self, minor: u32) -> Self {
        const REASON: &str = "the server refuses this if the field's feature gate is on, and otherwise drops the field";
        if self.since(minor) { self } else { self.doubted(REASON) }
    }

    /// For a rule that a feature gate can lift from this version on. A target that is not stated may be that new.
    pub fn relaxed_since(self, minor: u32) -> Self {
        let may_be_lifted = self.since(minor) || self.validation.is_version_assumed;
        if may_be_lifted { self.doubted(CLUSTER_DECIDES) } else { self }
    }

    /// For a rule that older servers lack.
    pub fn checked_since(self, minor: u32) -> Self {
        if self.since(minor) {
            self
        } else {
            self.doubted("this version of Kubernetes takes it, but later ones refuse it")
        }
    }

    pub fn report(self, diagnostic: Diagnostic) {
        let mut found = self.validation.found.borrow_mut();
        if found.len() < MOST_FINDINGS {
            let path = diagnostic.field.clone().unwrap_or_else(|| self.path());
            let span = diagnostic.span.clone().or_else(|| self.validation.root.locate(&path).cloned());
            let diagnostic = diagnostic.at(span.as_ref()).field(path);
            found.push(match self.doubt {
                Some(reason) => as_warning(diagnostic).note(reason),
                None => diagnostic,
            });
        }
    }

    /// An error that starts with the field's path.
    pub fn error(self, code: Code, complaint: impl Display) -> Diagnostic {
        Diagnostic::error(code, format!("{} {complaint}", self.path()))
    }

    /// The same, with the value beside it.
    pub fn invalid(self, code: Code, complaint: impl Display) -> Diagnostic {
        self.quoted().into_iter().fold(self.error(code, complaint), |error, text| error.label(format!("found {text}")))
    }

    pub fn refuse(self, code: Code, complaint: impl Display, help: impl Into<String>) {
        self.report(self.invalid(code, complaint).help(help));
    }

    /// Reports a fault that a change to either field would mend.
    pub fn report_with(self, other: Self, diagnostic: Diagnostic) {
        let span = self.validation.root.locate(&other.path()).filter(|_| other.node.span().is_some());
        let span = span.filter(|_| self.validation.values == QuoteValues::Public);
        let mut diagnostic = diagnostic.related(span, format!("`{}` is set here", other.name()));
        diagnostic.other_field = Some(other.path());
        self.report(diagnostic);
    }
}
