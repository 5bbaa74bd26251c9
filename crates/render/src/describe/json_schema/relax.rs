//! A package's own values schema, which is about the merged values, loosened to fit one layer of them.
//!
//! Only keywords that a part of valid values also satisfies are kept. `required`, `not` and `if` are not among them.

use std::collections::BTreeSet;

use plimsoll_core::yaml::{Node, scalar};
use serde_json::{Value, json};

use super::{Authored, Keywords, Writer, add_part, to_json, typed, with_null};
use crate::values::ValuesDialect;

const COPIED: [&str; 9] =
    ["title", "description", "deprecated", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];
/// Go reads these in a pattern, and JavaScript does not, or not alike.
const NOT_PORTABLE: [&str; 9] = ["(?i", "(?s", "(?m", "(?P", "[:", "\\p", "\\A", "\\z", "\\Q"];
/// Past this many definitions a reference allows anything, which bounds the recursion.
const MAX_REFERENCES: usize = 10_000;

impl Writer {
    pub(super) fn relaxed(&mut self, authored: Authored<'_>) -> Value {
        stacker::maybe_grow(1 << 18, 1 << 22, || self.keywords(authored, &BTreeSet::new()).into())
    }

    /// Without the properties that are `left_out`, which the caller writes.
    pub(super) fn keywords(&mut self, (file, schema): Authored<'_>, left_out: &BTreeSet<&str>) -> Keywords {
        // Before draft 2019, what stands beside a reference does not count.
        if let Some(reference) = schema["$ref"].as_str() {
            let mut keywords =
                Keywords::from_iter(schema.get("description").map(|it| ("description".into(), to_json(it))));
            let name = reference.rsplit('/').next().unwrap_or_default();
            if let Some(target) = file.follow(reference) {
                add_part(&mut keywords, self.reference(name, (file, target)));
            }
            return keywords;
        }
        let mut types =
            Vec::from_iter(schema["type"].items().iter().chain(schema.get("type")).filter_map(Node::as_str));
        // A Jinja package takes an unquoted number for the text that its schema asks for.
        let keeps_text = self.dialect == ValuesDialect::Native;
        if keeps_text && types.contains(&"string") {
            types = Vec::from_iter(BTreeSet::from_iter(types.into_iter().chain(["number", "boolean"])));
        }
        let is_text = types.is_empty() || types.contains(&"string");
        let mut keywords = typed(types);
        keywords.extend(COPIED.into_iter().filter_map(|keyword| Some((keyword.into(), to_json(schema.get(keyword)?)))));
        if let Some(pattern) = schema["pattern"].as_str().filter(|pattern| is_text && is_portable(pattern)) {
            keywords.insert("pattern".into(), pattern.into());
        }
        let listed = Vec::from_iter(schema["enum"].items().iter().chain(schema.get("const")));
        if !listed.is_empty() && listed.iter().all(|value| value.as_map().is_none()) {
            let unquoted =
                listed.iter().filter(|_| keeps_text).filter_map(|it| scalar::typed(it.as_str()?).map(Node::from));
            let values = listed.iter().map(|value| to_json(value)).chain(unquoted.map(|value| to_json(&value)));
            keywords.insert("enum".into(), with_null(values).into());
        }
        self.add_children((file, schema), left_out, &mut keywords);
        for keyword in ["allOf", "anyOf", "oneOf"] {
            let parts = Vec::from_iter(schema[keyword].items().iter().map(|part| self.relaxed((file, part))));
            match keyword {
                _ if parts.iter().all(|part| *part == json!({})) => {}
                "allOf" => parts.into_iter().for_each(|part| add_part(&mut keywords, part)),
                _ => add_part(&mut keywords, json!({"anyOf": parts})),
            }
        }
        keywords
    }

    fn add_children(&mut self, (file, schema): Authored<'_>, left_out: &BTreeSet<&str>, keywords: &mut Keywords) {
        let has_patterns = schema["patternProperties"].fields().all(|(pattern, _)| is_portable(pattern));
        for keyword in ["properties", "patternProperties"].into_iter().filter(|it| has_patterns || *it == "properties")
        {
            let children =
                schema[keyword].fields().filter(|(key, _)| keyword != "properties" || !left_out.contains(key.as_str()));
            let children =
                Keywords::from_iter(children.map(|(key, child)| (key.to_string(), self.relaxed((file, child)))));
            keywords.extend((!children.is_empty()).then(|| (keyword.into(), children.into())));
        }
        for (keyword, applies) in
            [("additionalProperties", has_patterns), ("items", schema.get("prefixItems").is_none())]
        {
            match &schema[keyword] {
                child if applies && child.as_bool() == Some(false) => {
                    drop(keywords.insert(keyword.into(), false.into()))
                }
                child if applies && child.as_map().is_some() => {
                    drop(keywords.insert(keyword.into(), self.relaxed((file, child))))
                }
                _ => {}
            }
        }
    }

    /// The name is taken first, since a schema may refer to itself.
    fn reference(&mut self, name: &str, target: Authored<'_>) -> Value {
        let address = std::ptr::from_ref(target.1).addr();
        if !self.references.contains_key(&address) && self.references.len() < MAX_REFERENCES {
            let (name, reference) = self.reserve(name);
            self.references.insert(address, reference);
            let definition = self.relaxed(target);
            self.definitions.insert(name, definition);
        }
        self.references.get(&address).cloned().unwrap_or(json!({}))
    }
}

fn is_portable(pattern: &str) -> bool {
    !NOT_PORTABLE.iter().any(|syntax| pattern.contains(syntax)) && regex::Regex::new(pattern).is_ok()
}
