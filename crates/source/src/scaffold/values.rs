//! A commented `values.yaml` and a `values.schema.json` from a CRD's schema.

use plimsoll_check::schema::{Schema, SchemaType};
use plimsoll_core::yaml::{Map, Node, to_yaml};
use serde_json::json;

use super::unmet_rules::{UnmetRules, is_required};

const COMMENT_WIDTH: usize = 110;

/// A top-level field of the object, which is also a top-level value.
pub struct TopLevelField<'a> {
    pub name: &'a str,
    pub schema: &'a Schema,
}

pub fn commented(kind: &str, root: &Schema, fields: &[TopLevelField<'_>]) -> String {
    let unmet_rules = UnmetRules::default().within(root);
    let mut lines = vec![
        "# yaml-language-server: $schema=values.schema.json".into(),
        format!("# One {}. Fill in each value marked REQUIRED; values.schema.json lists every field.", one_line(kind)),
    ];
    lines.extend(rules(root));
    let name = root.properties.get("metadata").and_then(|metadata| metadata.properties.get("name"));
    let name = name.filter(|name| name.pattern.is_some() || !name.allowed.is_empty());
    let hint = match name {
        Some(name) => format!("REQUIRED: {}", expectation(name)),
        None if unmet_rules.mention("metadata.name") => "REQUIRED by a rule above".into(),
        None => "the release's name, if unset".into(),
    };
    lines.push(format!("\nmetadata:\n  name: # {hint}\n  labels:\n  annotations:"));
    for TopLevelField { name, schema } in fields {
        lines.push(String::new());
        if *name == "spec" && schema.ty == Some(SchemaType::Object) {
            lines.extend(rules(schema));
            lines.push("spec:".into());
            lines.extend(indented(properties(schema, &unmet_rules)));
        } else if is_required(root, name) {
            lines.extend(required(name, schema, "REQUIRED", &unmet_rules));
        } else {
            lines.extend(description(schema));
            lines.push(format!("{}: # {}", key(name), expectation(schema)));
        }
    }
    lines.join("\n") + "\n"
}

/// The fields of an object that must be filled in, then the others as comments.
fn properties(schema: &Schema, outer: &UnmetRules<'_>) -> Vec<String> {
    let unmet_rules = outer.within(schema);
    let (mut needed, mut optional) = (Vec::new(), Vec::new());
    for (name, field) in &schema.properties {
        if is_required(schema, name) {
            needed.push(required(name, field, "REQUIRED", &unmet_rules));
        } else if field.default.is_none() && unmet_rules.mention(name) {
            needed.push(required(name, field, "REQUIRED as far as a rule above says", &unmet_rules));
        } else {
            let placeholder = || format!("<{}>", expectation(field));
            let example = field.default.as_ref().map_or_else(placeholder, |default| one_line(&default.to_string()));
            optional.push(description(field).into_iter().chain([format!("# {}: {example}", key(name))]).collect());
        }
    }
    needed.append(&mut optional);
    needed.join(&String::new())
}

fn required(name: &str, schema: &Schema, mark: &str, unmet_rules: &UnmetRules<'_>) -> Vec<String> {
    // What is only one of a rule's alternatives must stay absent until it is chosen.
    let is_opened = |inner: &Schema| mark == "REQUIRED" && inner.properties.keys().any(|name| is_required(inner, name));
    let mut lines: Vec<String> = description(schema).into_iter().chain(rules(schema)).collect();
    match schema.items.as_deref() {
        Some(item) if is_opened(item) => {
            lines.extend(rules(item).into_iter().chain([format!("{}:", key(name)), "  -".into()]));
            lines.extend(indented(indented(properties(item, &unmet_rules.within(schema))).collect()));
        }
        _ if is_opened(schema) => {
            lines.push(format!("{}:", key(name)));
            lines.extend(indented(properties(schema, unmet_rules)));
        }
        _ => lines.push(format!("{}: # {mark}: {}", key(name), expectation(schema))),
    }
    lines
}

fn expectation(schema: &Schema) -> String {
    let text = match (schema.ty, schema.items.as_deref()) {
        _ if !schema.allowed.is_empty() => schema.allowed.iter().map(Node::to_string).collect::<Vec<_>>().join(" | "),
        _ if schema.int_or_string => "integer or string".into(),
        (_, Some(item)) => format!("list of {}", expectation(item)),
        (Some(SchemaType::Object), _) => "map".into(),
        (Some(ty), _) => match (&schema.format, &schema.pattern) {
            (_, Some(pattern)) if pattern.len() < 60 => format!("{ty} matching {pattern}"),
            (Some(format), _) if ty == SchemaType::String => format!("{format} string"),
            _ => ty.to_string(),
        },
        (None, _) => "any value".into(),
    };
    one_line(&text)
}

/// The first sentence, which is what fits in a values file.
fn description(schema: &Schema) -> Vec<String> {
    let text = one_line(schema.description.as_deref().unwrap_or_default());
    comment(text.split_inclusive(". ").next().unwrap_or_default())
}

fn rules(schema: &Schema) -> Vec<String> {
    let on_create = schema.rules.iter().filter(|rule| !rule.text("rule").contains("oldSelf"));
    on_create
        .flat_map(|rule| {
            comment(&format!("Rule: {}", one_line(rule.node["message"].as_str().unwrap_or(rule.text("rule")))))
        })
        .collect()
}

fn comment(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < COMMENT_WIDTH) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(format!("# {word}")),
        }
    }
    lines
}

/// Text from a CRD must not be able to end a comment.
fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

pub fn key(name: &str) -> String {
    to_yaml(&name.into()).trim_end().to_owned()
}

fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| if line.is_empty() { line } else { format!("  {line}") })
}

/// A JSON Schema for editors. It leaves `required`, patterns and rules to the check against the CRD, since one
/// values file is only a part of the values.
pub fn json_schema(fields: &[TopLevelField<'_>]) -> String {
    let text_map = json!({"type": ["object", "null"], "additionalProperties": {"type": "string"}});
    let metadata = json!({"type": "object", "properties": {"name": {"type": ["string", "null"]}, "labels": text_map, "annotations": text_map}});
    let mut schema = Node::from(json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {"metadata": metadata},
    }));
    for field in fields {
        *schema.slot("properties").slot(field.name) = convert(field.schema);
    }
    serde_json::to_string_pretty(&schema).unwrap_or_default() + "\n"
}

fn convert(schema: &Schema) -> Node {
    let mut out = Map::new();
    let types =
        if schema.int_or_string { vec![SchemaType::Integer, SchemaType::String] } else { Vec::from_iter(schema.ty) };
    if !types.is_empty() {
        // Null is how a values file unsets a value.
        out.insert("type", types.iter().map(|ty| ty.name()).chain(["null"]).map(Node::from).collect::<Vec<_>>());
    }
    let properties = schema.properties.iter().map(|(name, field)| (name.clone(), convert(field)));
    let keywords = [
        ("description", schema.description.clone().map(Node::from)),
        ("default", schema.default.clone()),
        // As `enum`, these would pre-empt the CRD's check, which suggests a fix.
        ("examples", (!schema.allowed.is_empty()).then(|| schema.allowed.clone().into())),
        ("items", schema.items.as_deref().map(convert)),
        ("properties", (!schema.properties.is_empty()).then(|| Node::map(properties))),
        ("additionalProperties", schema.values().map(convert)),
    ];
    for (keyword, value) in keywords {
        value.into_iter().for_each(|value| out.insert(keyword, value));
    }
    out.into()
}
