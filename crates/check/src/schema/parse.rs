//! Reads an `openAPIV3Schema`. A malformed keyword reads as absent: reporting it is the lint's job.

use std::collections::HashMap;
use std::sync::Arc;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::yaml::{Node, Value, scalar};

use super::rules::ValidationRule;
use super::{Additional, Bound, ListType, Schema, SchemaType};

impl Schema {
    /// The schema of a whole object.
    pub fn parse_root(node: &Node) -> Self {
        Self { is_resource: true, ..Self::parse(node) }
    }

    pub fn parse(node: &Node) -> Self {
        SchemaReader::default().read(node)
    }
}

/// A large CRD repeats Kubernetes' own types many times over. Equal fields are read once and shared.
#[derive(Default)]
struct SchemaReader<'a> {
    by_description: HashMap<&'a str, (&'a Node, Arc<Schema>)>,
    /// How many keywords were read that keep their position. A field with one below it is not shared.
    positioned: usize,
    /// CEL tells two types of object apart by their addresses, so nothing that a rule can see is shared.
    is_below_a_rule: bool,
}

impl<'a> SchemaReader<'a> {
    fn shared(&mut self, node: &'a Node) -> Arc<Schema> {
        let key = node["description"].as_str().or(node["type"].as_str()).unwrap_or_default();
        if !self.is_below_a_rule
            && let Some((_, schema)) = self.by_description.get(key).filter(|(earlier, _)| *earlier == node)
        {
            return Arc::clone(schema);
        }
        let positioned = self.positioned;
        let schema = Arc::new(self.read(node));
        if self.positioned == positioned {
            self.by_description.insert(key, (node, Arc::clone(&schema)));
        }
        schema
    }

    fn each(&mut self, list: &'a Node) -> Vec<Schema> {
        list.items().iter().map(|item| self.read(item)).collect()
    }

    fn read(&mut self, node: &'a Node) -> Schema {
        let (mut schema, was_below_a_rule) = (Schema::default(), self.is_below_a_rule);
        self.is_below_a_rule |= node.get("x-kubernetes-validations").is_some();
        let bound = |value: &Node, exclusive: &str| {
            value.as_f64().map(|value| Bound { value, exclusive: is_true(&node[exclusive]) })
        };
        for (keyword, value) in node.fields() {
            self.positioned += usize::from(matches!(keyword.as_str(), "default" | "enum" | "x-kubernetes-validations"));
            match keyword.as_str() {
                "type" => schema.ty = value.as_str().and_then(SchemaType::parse),
                "description" => schema.description = text(value),
                "format" => schema.format = text(value),
                "nullable" => schema.nullable = is_true(value),
                "default" => schema.default = (!value.is_null()).then(|| value.clone()),
                "enum" => schema.allowed = value.items().to_vec(),
                "minimum" => schema.minimum = bound(value, "exclusiveMinimum"),
                "maximum" => schema.maximum = bound(value, "exclusiveMaximum"),
                "multipleOf" => schema.multiple_of = value.as_f64(),
                "minLength" => schema.min_length = integer(value),
                "maxLength" => schema.max_length = integer(value),
                "pattern" => schema.pattern = text(value),
                "items" => schema.items = value.as_map().map(|_| self.shared(value)),
                "minItems" => schema.min_items = integer(value),
                "maxItems" => schema.max_items = integer(value),
                "properties" => {
                    schema.properties =
                        value.fields().map(|(name, property)| (name.clone(), self.shared(property))).collect()
                }
                "additionalProperties" => {
                    schema.additional = match value.value {
                        Value::Bool(true) => Additional::Allowed,
                        Value::Bool(false) => Additional::Forbidden,
                        Value::Map(_) => Additional::Schema(self.shared(value)),
                        _ => Additional::Unset,
                    }
                }
                "required" => schema.required = texts(value),
                "minProperties" => schema.min_properties = integer(value),
                "maxProperties" => schema.max_properties = integer(value),
                "allOf" => schema.all_of = self.each(value),
                "anyOf" => schema.any_of = self.each(value),
                "oneOf" => schema.one_of = self.each(value),
                "not" => schema.not = value.as_map().map(|_| Box::new(self.read(value))),
                "x-kubernetes-preserve-unknown-fields" => schema.preserve_unknown_fields = is_true(value),
                "x-kubernetes-embedded-resource" => schema.is_resource = is_true(value),
                "x-kubernetes-int-or-string" => schema.int_or_string = is_true(value),
                "x-kubernetes-map-type" => schema.atomic_map = value.as_str() == Some("atomic"),
                "x-kubernetes-list-type" => {
                    schema.list_type = match value.as_str() {
                        Some("set") => ListType::Set,
                        Some("map") => ListType::Map(texts(&node["x-kubernetes-list-map-keys"])),
                        _ => ListType::Atomic,
                    }
                }
                "x-kubernetes-validations" => schema.rules = value.items().iter().map(ValidationRule::parse).collect(),
                _ => {}
            }
        }
        self.is_below_a_rule = was_below_a_rule;
        schema
    }
}

pub(super) fn is_true(node: &Node) -> bool {
    node.as_bool() == Some(true)
}

/// To the server, an empty string is an absent one.
pub(super) fn text(node: &Node) -> Option<Text> {
    match &node.value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        _ => None,
    }
}

fn texts(node: &Node) -> Vec<Text> {
    node.items().iter().filter_map(Node::as_str).map(Text::from).collect()
}

/// `3.0` counts, since it is sent as `3`.
pub(super) fn integer(node: &Node) -> Option<i64> {
    node.as_i64().or_else(|| scalar::whole(node.as_f64()?))
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    #[test]
    fn only_equal_fields_without_positions_are_shared() {
        let is_shared = |a: &str, b: &str| {
            let schema = Schema::parse(&parse(&format!("properties: {{a: {a}, b: {b}}}")));
            Arc::ptr_eq(&schema.properties["a"], &schema.properties["b"])
        };
        let list = |item: &str| format!("{{description: Ports, type: array, items: {{type: integer, {item}}}}}");
        assert!(is_shared(&list("minimum: 1"), &list("minimum: 1")));
        assert!(!is_shared(&list("minimum: 1"), &list("minimum: 2")));
        assert!(!is_shared(&list("default: 1"), &list("default: 1")));
    }
}
