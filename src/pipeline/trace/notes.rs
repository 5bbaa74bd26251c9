//! Turns a warning into a note if it is a chart's own doing, which no value of the user's can mend.

use plimsoll_core::diagnostic::{Code, Diagnostic, Severity, SourceKind, Span};

pub fn mark(diagnostics: &mut [Diagnostic], has_user_values: bool) {
    for warning in diagnostics.iter_mut().filter(|found| found.is_warning() && is_charts_own(found, has_user_values)) {
        warning.severity = Severity::Note;
    }
}

/// What can keep a release from working, such as `hook-dependency`, stays a warning whoever caused it.
fn is_charts_own(warning: &Diagnostic, has_user_values: bool) -> bool {
    let is_about_crd = warning.object.as_ref().is_some_and(|object| object.kind == "CustomResourceDefinition");
    let mut spans = warning.span.iter().chain(warning.related.iter().map(|(span, _)| span));
    match warning.code {
        Code::ValuesSchema => true,
        Code::DuplicateObject | Code::InvalidCrd | Code::InvalidRule | Code::UnknownField | Code::UnknownFormat => {
            is_about_crd
        }
        Code::DeprecatedApi | Code::DuplicateKey | Code::NullField => !has_user_values || spans.all(is_template_text),
        _ => false,
    }
}

/// Whether a template has these very characters, and did not print them from a value.
pub fn is_template_text(span: &Span) -> bool {
    span.source().kind() == SourceKind::Generated && span.written().text() == span.text()
}
