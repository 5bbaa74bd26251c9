//! Moves the failure of a chart's template to the value that the user gave in the wrong shape.
//!
//! A mismatch is a map where the default is not a map, or the reverse. It is blamed for a failure if the failure goes
//! away when the value is given the default's shape.

use std::ops::Range;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Span};
use plimsoll_core::yaml::{Node, Value};
use plimsoll_gotemplate::is_true;
use plimsoll_render::package::chart::{Chart, Declared};

use crate::pipeline::rerender::Rerender;

const MAX_MISMATCHES: usize = 16;

struct Mismatch<'a> {
    path: Path,
    given: &'a Node,
    default: &'a Node,
}

/// What tells one failure from another, across renders.
#[derive(PartialEq)]
struct Failure {
    place: Option<(String, Range<usize>)>,
    message: String,
}

impl Failure {
    fn of(error: &Diagnostic) -> Self {
        let place = error.span.as_ref().map(Span::written).map(|span| (span.source().name().to_owned(), span.range()));
        Self { place, message: error.message.clone() }
    }

    fn all(found: &Diagnostics) -> Vec<Self> {
        found.iter().filter(|found| found.is_error()).map(Self::of).collect()
    }
}

pub fn blame(chart: &Chart, user: &Node, rerender: &Rerender<'_>, diagnostics: &mut Diagnostics) -> Option<()> {
    let is_failure = |found: &Diagnostic| matches!(found.code, Code::Template | Code::YamlSyntax);
    if !diagnostics.iter().any(is_failure) {
        return None;
    }
    let mut mismatches = Vec::new();
    find(user, &Declared::of(chart), &Path::root(), &mut mismatches);
    mismatches.truncate(MAX_MISMATCHES);
    let failures_with = |kept: Option<&Path>| {
        let mut values = user.clone();
        for mismatch in mismatches.iter().filter(|mismatch| Some(&mismatch.path) != kept) {
            mismatch.repair(&mut values);
        }
        rerender.run(&values).map(|(_, found)| Failure::all(&found))
    };
    mismatches.first()?;
    let (original, remaining) = (Failure::all(diagnostics), failures_with(None)?);
    // A template stops at its first failure, so a new one may only be hiding the old.
    let is_clean = remaining.iter().all(|failure| original.contains(failure));
    for mismatch in &mismatches {
        let (own, span) = (failures_with(Some(&mismatch.path))?, user.locate(&mismatch.path)?);
        let mut is_first = true;
        diagnostics.retain_mut(|error| {
            let is_sure = is_clean || (error.code == Code::Template && is_true(mismatch.default));
            if !is_failure(error) || !is_sure {
                return true;
            }
            let failure = Failure::of(error);
            if !own.contains(&failure) || remaining.contains(&failure) {
                return true;
            }
            mismatch.point_at_value(error, span);
            // One value that breaks several templates is one mistake.
            std::mem::take(&mut is_first)
        });
    }
    Some(())
}

fn find<'a>(user: &'a Node, declared: &Declared<'a>, path: &Path, mismatches: &mut Vec<Mismatch<'a>>) {
    for (key, given) in user.fields().filter(|(_, given)| !given.is_null()) {
        let Some(declared) = declared.get(key) else { continue };
        match declared.value() {
            Some(default) if default.as_map().is_some() != given.as_map().is_some() => {
                mismatches.push(Mismatch { path: path.join(key), given, default });
            }
            _ => find(given, &declared, &path.join(key), mismatches),
        }
    }
}

impl Mismatch<'_> {
    /// An empty default would turn off the part of the template that fails, which proves nothing.
    fn repair(&self, values: &mut Node) -> Option<()> {
        *values.at_mut(&self.path)? = match &self.default.value {
            _ if is_true(self.default) => self.default.clone(),
            Value::Map(_) => Node::map([("a", "a")]),
            Value::List(_) => vec![self.given.clone()].into(),
            Value::String(_) => "a".into(),
            Value::Bool(_) => true.into(),
            _ => 1_i64.into(),
        };
        Some(())
    }

    fn point_at_value(&self, error: &mut Diagnostic, span: &Span) {
        let (given, wanted) = (type_name(self.given), type_name(self.default));
        let reason =
            std::mem::replace(&mut error.message, format!("{} is {given}, where the chart has {wanted}", self.path));
        if let Some(template) = error.span.replace(span.clone()) {
            error.related.insert(0, (template.written(), reason));
        }
        error.label = Some(format!("expected {wanted}"));
        let lacks_a_space = self
            .given
            .as_str()
            .is_some_and(|text| text.split_once(':').is_some_and(|(key, _)| self.default.get(key).is_some()));
        error.help = Some(match &self.default.value {
            _ if lacks_a_space => "put a space after the colon".into(),
            Value::List(_) => "start each item with `- `".into(),
            _ => "`plimsoll values PACKAGE` shows the defaults".into(),
        });
    }
}

fn type_name(node: &Node) -> &'static str {
    match node.value {
        Value::Map(_) => "a map",
        Value::List(_) => "a list",
        Value::String(_) => "text",
        Value::Bool(_) => "a boolean",
        _ => "a number",
    }
}
