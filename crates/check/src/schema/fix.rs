//! Works out what the user meant to write in place of a refused value.

use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Path, Rewrite, SourceKind};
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

pub(super) fn for_type(schema: &Schema, value: PrintableValue) -> Option<Advice> {
    let (node, wants_text) = (value.node, schema.ty == Some(SchemaType::String) || schema.int_or_string);
    let as_list = || Rewrite::value(node, vec![node.clone()]);
    Some(match (&node.value, schema.ty) {
        (Value::Null, _) => "give it a value, or remove it".into(),
        (Value::Bool(_) | Value::Int(_) | Value::Float(_), _) if wants_text => match value.text() {
            _ if comes_from(node, SourceKind::Flag) => "use --set-string, which keeps the value a string".into(),
            Some(typed) => {
                let meant = same_but_for_case(schema, &typed).unwrap_or(&typed);
                // A port such as `80.5` is no better as a name.
                Advice::new(
                    format!("quote it: \"{meant}\""),
                    [Rewrite::value(node, meant).sure_if(!schema.int_or_string)],
                )
            }
            // In base64 the text would stand for something else.
            None => Advice::new("put the value in quotes", [Rewrite::quote(node).sure_if(schema.format.is_none())]),
        },
        (Value::String(text), Some(SchemaType::Boolean | SchemaType::Integer | SchemaType::Number)) => {
            let unquoted = Node::from(scalar::typed(text)?);
            let is_octal = text.len() > 1 && text.starts_with('0') && unquoted.as_i64().is_some();
            (schema.admits_type_of(&unquoted) && !is_octal).then_some(())?;
            let help = value.text().map_or("remove the quotes".into(), |text| format!("remove the quotes: {text}"));
            Advice::new(help, [Rewrite::value(node, unquoted).sure()])
        }
        (Value::Map(map), Some(SchemaType::Array)) => {
            let is_field = |key| schema.items.as_ref().is_some_and(|item| item.properties.contains_key(key));
            let is_item = !map.is_empty() && map.keys().all(is_field);
            Advice::new("start each item with `- `", is_item.then(|| as_list().sure()))
        }
        (_, Some(SchemaType::Array)) => {
            let is_one_word = node.as_str().is_some_and(|text| !text.is_empty() && !text.contains([' ', ',', '\n']));
            let is_item = schema.items.as_ref().is_some_and(|item| item.admits_type_of(node));
            let help = format!("make it a list: [{}]", value.quoted().as_deref().unwrap_or("…"));
            Advice::new(help, [as_list().sure_if(is_one_word && is_item)])
        }
        (Value::List(_), Some(SchemaType::Object)) => "write `key: value` lines, with no `- ` before them".into(),
        (Value::String(_), Some(SchemaType::Object)) if schema.properties.contains_key("name") => {
            let named = Rewrite::value(node, Node::map([("name", node.clone())]));
            let help = format!("write {{name: {}}}", value.quoted().as_deref().unwrap_or("…"));
            Advice::new(help, [named.sure_if(schema.properties.len() == 1)])
        }
        (Value::List(_) | Value::Map(_), _) if wants_text => "to pass YAML or JSON as text, start it with `|`".into(),
        _ => return None,
    })
}

fn same_but_for_case<'s>(schema: &'s Schema, text: &str) -> Option<&'s str> {
    schema.allowed.iter().filter_map(Node::as_str).find(|allowed| allowed.eq_ignore_ascii_case(text))
}

pub(super) fn for_enum(schema: &Schema, value: PrintableValue) -> Option<Advice> {
    let (text, allowed) = (value.text()?, schema.allowed.iter().filter_map(Node::as_str));
    let rewrite = |meant: &str| Rewrite::value(value.node, meant);
    let Some(meant) = same_but_for_case(schema, &text) else { return Advice::spelling_as(&text, allowed, rewrite) };
    let help = match scalar::typed(meant) {
        Some(_) => format!("write \"{meant}\""),
        None => format!("write `{meant}`: letter case counts"),
    };
    Some(Advice::new(help, allowed.filter(|it| it.eq_ignore_ascii_case(&text)).map(|it| rewrite(it).sure())))
}

pub(super) fn for_pattern(schema: &Schema, value: PrintableValue) -> Option<Advice> {
    let (pattern, text) = (schema.compiled_pattern()?, value.text()?);
    let candidates = [text.trim().to_owned(), text.to_lowercase(), text.to_uppercase(), format!("{text}%")];
    let meant = candidates.into_iter().chain(quantity_meant(&text)).find(|candidate| pattern.is_match(candidate))?;
    // Case can change a unit: `5M` is not `5m`.
    Some(Advice::new(format!("write `{meant}`"), [Rewrite::value(value.node, &*meant).sure_if(meant == text.trim())]))
}

pub(super) fn for_quantity(schema: &Schema, value: PrintableValue) -> Option<Advice> {
    let text = value.text().filter(|_| schema.format.as_deref() == Some("quantity"))?;
    let meant = quantity_meant(&text)?;
    // Without the `i`, the decimal unit is possible too.
    let correction = Rewrite::value(value.node, &*meant).sure_if(text.contains(['i', 'I']));
    Some(Advice::new(format!("write `{meant}`"), [correction]))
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
    let units = ["s", "m", "h"].map(|unit| Rewrite::value(value.node, format!("{number}{unit}")).guess());
    let number = value.text().unwrap_or_else(|| "5".into());
    Some(
        Diagnostic::error(code, format!("{path} needs a unit"))
            .label("expected a duration such as 300s")
            .help(format!("add a unit: write {number}s, {number}m or {number}h"))
            .correct(units.into_iter().filter(|_| value.text().is_some())),
    )
}

impl Schema {
    /// The warning for a `value`, at `path` in `root`, that the server stores but that a Go controller cannot read.
    pub fn unreadable(&self, path: &Path, root: &Node, value: &Node, server: KubeVersion) -> Option<Diagnostic> {
        let warning = match &value.value {
            Value::String(text) if text.starts_with(|c: char| c.is_ascii_digit()) && text != "0" => {
                bare_number(value).filter(|_| is_documented_as_duration(self))?;
                let unitless = missing_unit(self, path, PrintableValue::new(value, self, QuoteValues::Public))?;
                Diagnostic::warning(Code::MissingUnit, &unitless.message)
                    .maybe_help(unitless.help.clone())
                    .correct(unitless.corrections.clone())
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
    let Some(key) = path.last_key() else { return false };
    let key = key.to_lowercase();
    schema.description.as_ref().is_some_and(|description| !description.to_lowercase().contains("seconds"))
        && ["timeout", "interval", "duration"].iter().any(|word| key.ends_with(word))
}
