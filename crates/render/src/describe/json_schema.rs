//! Writes an outline as a JSON Schema for one values file.
//!
//! Such a file is only a layer, so nothing is required and every key may be null. A rule refuses a value only where
//! the checks are sure to. Elsewhere it is one alternative beside "anything", which editors still complete from.

mod fields;
mod relax;

use std::collections::{BTreeSet, HashMap};

use plimsoll_check::schema::Schema;
use plimsoll_core::diagnostic::Text;
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::Sketch;
use serde_json::{Map, Value, json};

use super::{Entry, Field, KeyOutline};
use crate::values::{ValuesDialect, ValuesSchema};

/// In values. A larger default is of no use in a tooltip.
const LARGEST_DEFAULT: usize = 20;
const LONGEST_DEFAULT_TEXT: usize = 500;
/// Editors read YAML 1.2, in which these are text.
const OLD_BOOLEANS: &str = "^([yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF)$";

type Keywords = Map<String, Value>;

/// A schema in the package's `values.schema.json`.
type Authored<'a> = (&'a ValuesSchema, &'a Node);

impl KeyOutline {
    /// In draft 7, which editors know best.
    pub fn json_schema(&self, title: &str) -> Value {
        let mut writer = Writer {
            dialect: self.dialect,
            definitions: Keywords::new(),
            references: HashMap::new(),
            by_text: HashMap::new(),
        };
        let mut schema = Keywords::new();
        schema.insert("$schema".into(), "http://json-schema.org/draft-07/schema#".into());
        schema.extend(writer.entry(&[&self.top], None));
        schema.insert("title".into(), title.into());
        schema.insert("$defs".into(), writer.definitions.into());
        schema.into()
    }
}

struct Writer {
    dialect: ValuesDialect,
    definitions: Keywords,
    /// By the address of what has been written.
    references: HashMap<usize, Value>,
    /// CRDs repeat the types that they embed.
    by_text: HashMap<String, Value>,
}

impl Writer {
    /// `entries` all speak of one place: by its name, or as any key of its map.
    fn entry<'a>(&mut self, entries: &[&'a Entry], mut authored: Option<Authored<'a>>) -> Keywords {
        let mut parts = Vec::new();
        for (schema, is_checked) in entries.iter().filter_map(|entry| entry.schema.as_ref()) {
            let own = (&**schema, schema.document());
            match (is_checked, authored) {
                (true, None) => authored = Some(own),
                (true, Some(_)) => parts.push(self.relaxed(own)),
                (false, _) => parts.push(json!({"anyOf": [self.relaxed(own), {}]})),
            }
        }
        let children = |key: &str| Vec::from_iter(entries.iter().filter_map(|entry| entry.children.get(key)));
        let (any, first) = (children(Sketch::ANY), entries.first());
        let keys = entries.iter().flat_map(|entry| entry.children.keys()).map(Text::as_str);
        let keys = BTreeSet::from_iter(keys.filter(|key| *key != Sketch::ANY));
        let mut keywords = authored.map(|authored| self.keywords(authored, &keys)).unwrap_or_default();
        for key in &keys {
            let of_key = authored.and_then(|(file, schema)| {
                let others = schema.get("additionalProperties").filter(|it| it.as_map().is_some());
                let others = others.filter(|_| schema.get("patternProperties").is_none());
                Some((file, schema["properties"].get(key).or(others)?)).filter(|_| schema.get("$ref").is_none())
            });
            let property = self.entry(&[children(key), any.clone()].concat(), of_key);
            keywords.entry("properties").or_insert_with(|| json!({}))[*key] = property.into();
        }
        let default = first.and_then(|entry| entry.default.as_ref());
        let each = if any.is_empty() { Keywords::new() } else { self.entry(&any, None) };
        let is_list = default.is_some_and(|default| default.as_list().is_some());
        let is_map = !keys.is_empty() || default.is_some_and(|default| default.as_map().is_some());
        for (keyword, applies) in [("items", !is_map), ("additionalProperties", !is_list)] {
            match keywords.get(keyword) {
                _ if !applies || each.is_empty() => {}
                None | Some(Value::Bool(true)) => drop(keywords.insert(keyword.into(), each.clone().into())),
                Some(_) => parts.push(json!({keyword: each})),
            }
        }
        let fields = Vec::from_iter(entries.iter().flat_map(|entry| &entry.fields));
        parts.extend(self.landings(&fields));
        parts.into_iter().for_each(|part| add_part(&mut keywords, part));

        let own = keywords.get("description").and_then(Value::as_str).map(String::from);
        let field = fields.first().map(|it| format!("{}: {}", it.landing, it.description().unwrap_or_default()));
        let field = field.map(|text| first_paragraph(text.trim_end_matches([':', ' '])).to_owned());
        let texts = Vec::from_iter(own.or_else(|| first?.comment.clone()).into_iter().chain(field));
        if !texts.is_empty() {
            keywords.insert("description".into(), texts.join("\n\n").into());
        }
        let is_short = |it: &&Node| it.size().0 <= LARGEST_DEFAULT && it.size().1 <= LONGEST_DEFAULT_TEXT;
        keywords.extend(default.filter(|it| !it.is_null()).filter(is_short).map(|it| ("default".into(), to_json(it))));
        keywords
    }

    /// The first field's rules if the value is sure to land there, and otherwise those of all as suggestions.
    fn landings(&mut self, fields: &[&Field]) -> Option<Value> {
        let mut alternatives = Vec::new();
        for field in fields {
            let Some(schema) = field.schema().filter(|it| field.is_data || !it.allowed.is_empty()) else { continue };
            let rules =
                if field.is_data { self.field(schema, &field.landing.field) } else { json!({"enum": allowed(schema)}) };
            if field.is_certain {
                // A template leaves an empty value out, whatever its type.
                let empty = json!({"maxLength": 0, "maxItems": 0, "maxProperties": 0, "minimum": 0, "maximum": 0, "not": {"const": true}});
                return Some(json!({"anyOf": [rules, self.define("empty", empty)]}));
            }
            if !alternatives.contains(&rules) {
                alternatives.push(rules);
            }
        }
        (!alternatives.is_empty())
            .then(|| json!({"anyOf": Vec::from_iter(alternatives.into_iter().chain([json!({})]))}))
    }

    /// A reference to `schema`, which is written once.
    fn define(&mut self, name: &str, schema: Value) -> Value {
        let text = schema.to_string();
        if let Some(reference) = self.by_text.get(&text) {
            return reference.clone();
        }
        let (name, reference) = self.reserve(name);
        self.definitions.insert(name, schema);
        self.by_text.insert(text, reference.clone());
        reference
    }

    /// A free name among the definitions, and a reference to it.
    fn reserve(&mut self, wanted: &str) -> (String, Value) {
        let mut name = wanted.replace(|c: char| !c.is_ascii_alphanumeric(), "");
        if name.is_empty() || self.definitions.contains_key(&name) {
            name = format!("{name}-{}", self.definitions.len());
        }
        self.definitions.insert(name.clone(), json!({}));
        let reference = json!({"$ref": format!("#/$defs/{name}")});
        (name, reference)
    }
}

/// Makes `keywords` demand `part` too.
fn add_part(keywords: &mut Keywords, part: Value) {
    match part {
        Value::Object(part) if part.keys().all(|key| key == "anyOf" && !keywords.contains_key(key)) => {
            keywords.extend(part)
        }
        part => keywords
            .entry("allOf")
            .or_insert_with(|| json!([]))
            .as_array_mut()
            .into_iter()
            .for_each(|all| all.push(part.clone())),
    }
}

/// `type`, with null.
fn typed(mut types: Vec<&str>) -> Keywords {
    let mut keywords = Keywords::new();
    if types.contains(&"boolean") && !types.contains(&"string") {
        types.push("string");
        keywords.insert("pattern".into(), OLD_BOOLEANS.into());
    }
    if !types.is_empty() {
        types.retain(|name| *name != "null");
        keywords.insert("type".into(), types.into_iter().chain(["null"]).collect());
    }
    keywords
}

/// To a built-in kind, an empty text is an absent one.
fn allowed(schema: &Schema) -> Vec<Value> {
    let empty = Some(Node::from("")).filter(|empty| !schema.allowed.contains(empty));
    with_null(schema.allowed.iter().chain(&empty).map(to_json))
}

fn with_null(values: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut seen = BTreeSet::new();
    values.chain([Value::Null]).filter(|value| seen.insert(value.to_string())).collect()
}

fn to_json(node: &Node) -> Value {
    let mut node = node.clone();
    node.restore_integers();
    serde_json::to_value(node).unwrap_or_default()
}

fn first_paragraph(text: &str) -> &str {
    text.trim().split("\n\n").next().unwrap_or_default()
}
