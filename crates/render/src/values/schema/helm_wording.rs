//! A schema's verdict in Helm's words, which the test suites of charts expect to find.

use std::fmt::{Display, Write};

use boon::{ErrorKind, ValidationError};
use plimsoll_core::yaml::Node;

use super::ValuesSchema;

impl ValuesSchema {
    /// A line for each fault. Unlike our own messages, these quote the values.
    pub(crate) fn faults_as_helm_words_them(&self, values: &Node) -> String {
        let (json, mut text) = (serde_json::to_value(values).unwrap_or_default(), String::new());
        if let Err(error) = self.compiled.validate(&json, self.index) {
            error.causes.iter().for_each(|cause| describe(cause, 0, &mut text));
        }
        text
    }
}

fn describe(error: &ValidationError<'_, '_>, depth: usize, text: &mut String) {
    if let (ErrorKind::Reference { .. }, [cause]) = (&error.kind, &error.causes[..]) {
        return describe(cause, depth, text);
    }
    _ = writeln!(text, "{}- at '{}': {}", "  ".repeat(depth), error.instance_location, fault(&error.kind));
    error.causes.iter().for_each(|cause| describe(cause, depth + 1, text));
}

fn fault(kind: &ErrorKind<'_, '_>) -> String {
    let bound = |keyword: &str, got: &dyn Display, want: &dyn Display| {
        format!("{keyword}: got {}, want {want}", got.to_string().trim_end_matches(".0"))
    };
    match kind {
        ErrorKind::Type { got, want } => {
            format!("got {got}, want {}", Vec::from_iter(want.iter().map(|it| it.to_string())).join(" or "))
        }
        ErrorKind::Required { want } if want.len() == 1 => format!("missing property {}", quoted(want)),
        ErrorKind::Required { want } => format!("missing properties {}", quoted(want)),
        ErrorKind::AdditionalProperties { got } => format!("additional properties {} not allowed", quoted(got)),
        ErrorKind::Minimum { got, want } => bound("minimum", got, want),
        ErrorKind::Maximum { got, want } => bound("maximum", got, want),
        ErrorKind::ExclusiveMinimum { got, want } => bound("exclusiveMinimum", got, want),
        ErrorKind::ExclusiveMaximum { got, want } => bound("exclusiveMaximum", got, want),
        ErrorKind::MultipleOf { got, want } => bound("multipleOf", got, want),
        ErrorKind::MinLength { got, want } => bound("minLength", got, want),
        ErrorKind::MaxLength { got, want } => bound("maxLength", got, want),
        ErrorKind::MinItems { got, want } => bound("minItems", got, want),
        ErrorKind::MaxItems { got, want } => bound("maxItems", got, want),
        ErrorKind::MinProperties { got, want } => bound("minProperties", got, want),
        ErrorKind::MaxProperties { got, want } => bound("maxProperties", got, want),
        ErrorKind::Not => "'not' failed".into(),
        ErrorKind::AllOf => "'allOf' failed".into(),
        ErrorKind::AnyOf => "'anyOf' failed".into(),
        ErrorKind::OneOf(None) => "'oneOf' failed, none matched".into(),
        ErrorKind::OneOf(Some((first, second))) => format!("'oneOf' failed, subschemas {first}, {second} matched"),
        other => other.to_string(),
    }
}

fn quoted(names: &[impl Display]) -> String {
    Vec::from_iter(names.iter().map(|name| format!("'{name}'"))).join(", ")
}
