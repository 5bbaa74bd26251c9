//! Works out what the user meant to write in place of a refused value.

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep, SourceKind, suggest};
use plimsoll_core::object::{KubeVersion, Quantity};
use plimsoll_core::yaml::{Node, Value, scalar};

use super::fault::QuoteValues;
use super::parse::integer;
use super::{Schema, SchemaType};

/// A longer value is left out, never cut short: a part of a secret would escape masking.
const LONGEST_QUOTED: usize = 60;

/// A value that a message may quote, unless it is secret.
#[derive(Clone, Copy)]
pub struct PrintableValue<'n> {
    pub node: &'n Node,
    hidden: bool,
}

impl<'n> PrintableValue<'n> {
    pub fn new(node: &'n Node, schema: &Schema, values: QuoteValues) -> Self {
        let is_password = schema.format.as_deref() == Some("password");
        Self { node, hidden: values == QuoteValues::Secret || is_password || comes_from(node, SourceKind::Decrypted) }
    }

    /// A scalar as it was typed.
    fn text(self) -> Option<String> {
        if self.hidden || self.node.is_container() {
            return None;
        }
        let text = self.node.as_str().or(self.node.as_typed()).map_or_else(|| self.node.to_string(), str::to_owned);
        (text.len() <= LONGEST_QUOTED).then_some(text)
    }

    pub fn quoted(self) -> Option<String> {
        self.text().map(|text| if self.node.as_str().is_some() { self.node.to_string() } else { text })
    }
}

fn comes_from(node: &Node, kind: SourceKind) -> bool {
    node.span().is_some_and(|span| span.source().kind() == kind)
}

pub(super) fn type_of(node: &Node) -> &'static str {
    match node.value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Int(_) => "an integer",
        Value::Float(_) => "a number",
        Value::String(_) => "a string",
        Value::List(_) => "a list",
        Value::Map(_) => "a map",
    }
}

pub(super) fn for_type(schema: &Schema, value: PrintableValue) -> Option<String> {
    let wants_text = schema.ty == Some(SchemaType::String) || schema.int_or_string;
    Some(match (&value.node.value, schema.ty) {
        (Value::Null, _) => "give it a value, or remove it".into(),
        (Value::Bool(_) | Value::Int(_) | Value::Float(_), _) if wants_text => match value.text() {
            _ if comes_from(value.node, SourceKind::Flag) => "use --set-string, which keeps the value a string".into(),
            Some(typed) => format!("quote it: \"{}\"", same_but_for_case(schema, &typed).unwrap_or(&typed)),
            None => "put the value in quotes".into(),
        },
        (Value::String(text), Some(SchemaType::Boolean | SchemaType::Integer | SchemaType::Number)) => {
            let unquoted = Node::from(scalar::typed(text)?);
            let is_octal = text.len() > 1 && text.starts_with('0') && unquoted.as_i64().is_some();
            (schema.admits_type_of(&unquoted) && !is_octal).then_some(())?;
            value.text().map_or("remove the quotes".into(), |text| format!("remove the quotes: {text}"))
        }
        (Value::Map(_), Some(SchemaType::Array)) => "start each item with `- `".into(),
        (_, Some(SchemaType::Array)) => format!("make it a list: [{}]", value.quoted().as_deref().unwrap_or("…")),
        (Value::List(_), Some(SchemaType::Object)) => "write `key: value` lines, with no `- ` before them".into(),
        (Value::String(_), Some(SchemaType::Object)) if schema.properties.contains_key("name") => {
            format!("write {{name: {}}}", value.quoted().as_deref().unwrap_or("…"))
        }
        (Value::List(_) | Value::Map(_), _) if wants_text => "to pass YAML or JSON as text, start it with `|`".into(),
        _ => return None,
    })
}

fn same_but_for_case<'s>(schema: &'s Schema, text: &str) -> Option<&'s str> {
    schema.allowed.iter().filter_map(Node::as_str).find(|allowed| allowed.eq_ignore_ascii_case(text))
}

pub(super) fn for_enum(schema: &Schema, value: PrintableValue) -> Option<String> {
    let text = value.text()?;
    if let Some(allowed) = same_but_for_case(schema, &text) {
        let needs_quotes = scalar::typed(allowed).is_some();
        return Some(if needs_quotes {
            format!("write \"{allowed}\"")
        } else {
            format!("write `{allowed}`: letter case counts")
        });
    }
    suggest(&text, schema.allowed.iter().filter_map(Node::as_str)).map(|allowed| format!("did you mean `{allowed}`?"))
}

pub(super) fn for_pattern(schema: &Schema, value: PrintableValue) -> Option<String> {
    let (pattern, text) = (schema.compiled_pattern()?, value.text()?);
    let candidates = [text.trim().to_owned(), text.to_lowercase(), text.to_uppercase(), format!("{text}%")];
    let candidates = candidates.into_iter().chain(quantity_meant(&text));
    candidates.into_iter().find(|candidate| pattern.is_match(candidate)).map(|candidate| format!("write `{candidate}`"))
}

pub(super) fn for_quantity(schema: &Schema, value: PrintableValue) -> Option<String> {
    let text = value.text().filter(|_| schema.format.as_deref() == Some("quantity"))?;
    quantity_meant(&text).map(|quantity| format!("write `{quantity}`"))
}

/// `2GB`, `2 gi` and `2GiB` all mean `2Gi` to the people who write them.
fn quantity_meant(text: &str) -> Option<String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let unit = unit.to_uppercase();
    let prefix = unit.strip_suffix('B').unwrap_or(&unit).trim_end_matches('I');
    let meant = format!("{}{prefix}i", number.trim());
    meant.parse::<Quantity>().is_ok().then_some(meant)
}

/// The error for a bare number where a duration is expected.
pub(super) fn missing_unit(schema: &Schema, path: &Path, value: PrintableValue) -> Option<Diagnostic> {
    let number = bare_number(value.node)?;
    let takes_units = |pattern: &std::sync::Arc<plimsoll_core::go::pattern::Pattern>| {
        ["s", "m"].iter().all(|unit| pattern.is_match(&format!("{number}{unit}"))) && !pattern.is_match("3x")
    };
    let code = match schema.compiled_pattern() {
        _ if schema.ty != Some(SchemaType::String) && !schema.int_or_string => return None,
        Some(pattern) if takes_units(&pattern) => Code::Pattern,
        None if schema.format.as_deref() == Some("duration") => Code::Format,
        None if is_documented_as_duration(schema) || has_duration_name(schema, path) => Code::Type,
        _ => return None,
    };
    let number = value.text().unwrap_or_else(|| "5".into());
    Some(
        Diagnostic::error(code, format!("{path} needs a unit"))
            .label("expected a duration such as 300s")
            .help(format!("add a unit: write {number}s, {number}m or {number}h")),
    )
}

impl Schema {
    /// The warning for a `value`, at `path` in `root`, that the server stores but that a Go controller cannot read.
    pub fn unreadable(&self, path: &Path, root: &Node, value: &Node, server: KubeVersion) -> Option<Diagnostic> {
        let warning = match &value.value {
            Value::String(text) if text.starts_with(|c: char| c.is_ascii_digit()) && text != "0" => {
                bare_number(value).filter(|_| is_documented_as_duration(self))?;
                let unitless = missing_unit(self, path, PrintableValue::new(value, self, QuoteValues::Public))?;
                Diagnostic::warning(Code::MissingUnit, &unitless.message).maybe_help(unitless.help.clone())
            }
            Value::Int(number) if self.format.as_deref() == Some("int32") && i32::try_from(*number).is_err() => {
                Diagnostic::warning(Code::Bounds, format!("{path} should fit in 32 bits"))
            }
            _ => return None,
        };
        let note = "the server would store it, but a controller that cannot read it may list no object of this kind";
        self.validate(value, None, server)
            .is_empty()
            .then(|| warning.note(note).at(root.locate(path)).field(path.clone()))
    }
}

fn bare_number(node: &Node) -> Option<String> {
    match &node.value {
        Value::String(text) => {
            let is_number =
                text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') && text.parse::<f64>().is_ok();
            is_number.then(|| text.to_string())
        }
        Value::Int(_) | Value::Float(_) => {
            Some(integer(node).map_or_else(|| node.to_string(), |whole| whole.to_string()))
        }
        _ => None,
    }
}

fn is_documented_as_duration(schema: &Schema) -> bool {
    let description = schema.description.as_deref().unwrap_or_default().to_lowercase();
    let has_unit = |text: &str| text != "0" && plimsoll_core::go::duration::parse(text).is_ok();
    let phrases = ["duration string", "go duration", "time.duration", "parseduration", "unit suffix"];
    schema.ty == Some(SchemaType::String)
        && !schema.int_or_string
        && (phrases.iter().any(|phrase| description.contains(phrase))
            || (description.contains("duration")
                && schema.default.as_ref().and_then(Node::as_str).is_some_and(has_unit)))
}

/// Only a declared field's name says anything: a ConfigMap's key `timeout` may well hold seconds.
fn has_duration_name(schema: &Schema, path: &Path) -> bool {
    let Some(PathStep::Key(key)) = path.steps().last() else { return false };
    let key = key.to_lowercase();
    schema.description.as_ref().is_some_and(|description| !description.to_lowercase().contains("seconds"))
        && ["timeout", "interval", "duration"].iter().any(|word| key.ends_with(word))
}
