//! Accepts values without compiling their schema, which takes longer than rendering most charts does.
//!
//! It knows the keywords that charts commonly use. It never refuses anything: where it finds a fault or is not sure,
//! the validator decides, and writes the diagnostics.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use boon::Draft;
use plimsoll_core::diagnostic::Source;
use plimsoll_core::yaml::{self, Node, Value};
use regex::bytes::{Regex, RegexBuilder};
use url::Url;

use super::{MOST_READ_QUICKLY, cost};

/// Both are below the limits of the validator. References that lead in a circle end at the second.
const MAX_STEPS: usize = 100_000;
const MAX_DEPTH: usize = 100;
const MAX_PATTERN_BYTES: usize = 256 << 10;

const TYPES: [&str; 7] = ["string", "object", "boolean", "array", "integer", "number", "null"];

/// True only if the validator would have nothing to say, either of the schema or of the values.
pub fn accepts(schema: &Source, values: &Node) -> bool {
    let text = Some(schema.text()).filter(|text| text.len() <= MOST_READ_QUICKLY);
    let Some(document) = text.and_then(|text| yaml::from_json(text.as_bytes()).ok()) else { return false };
    let is_draft_7 = match document["$schema"].as_str().map_or(Some(Draft::V2020_12), Draft::from_url) {
        Some(Draft::V7) => true,
        Some(Draft::V2019_09 | Draft::V2020_12) => false,
        _ => return false,
    };
    let (targets, patterns) = Default::default();
    let mut check = QuickCheck { document: &document, is_draft_7, targets, patterns, steps: 0, depth: 0 };
    cost::bound_compiling(&document).is_ok()
        && check.is_plain(&document)
        && check.apply(&document, values) == Some(true)
}

struct QuickCheck<'a> {
    document: &'a Node,
    /// There, `format` is checked and `$ref` overrides the keywords beside it.
    is_draft_7: bool,
    /// The schema that each `$ref` leads to.
    targets: HashMap<&'a str, &'a Node>,
    patterns: HashMap<&'a str, Regex>,
    steps: usize,
    depth: usize,
}

impl<'a> QuickCheck<'a> {
    fn step<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        (self.steps, self.depth) = (self.steps + 1, self.depth + 1);
        let result = if self.steps <= MAX_STEPS && self.depth <= MAX_DEPTH { work(self) } else { None };
        self.depth -= 1;
        result
    }

    /// Whether a schema is well formed, and has no keyword that [`Self::apply`] would get wrong.
    fn is_plain(&mut self, schema: &'a Node) -> bool {
        let Some(keywords) = schema.as_map() else { return schema.as_bool().is_some() };
        let is_root = std::ptr::eq(schema, self.document);
        let all = |check: &mut Self| keywords.iter().all(|(name, value)| check.is_plain_keyword(name, value, is_root));
        self.step(|check| Some(all(check))) == Some(true)
    }

    fn is_plain_keyword(&mut self, keyword: &str, argument: &'a Node, is_root: bool) -> bool {
        let (text, items) = (argument.as_str(), argument.items());
        let is_type = |name: &Node| name.as_str().is_some_and(|name| TYPES.contains(&name));
        match keyword {
            "type" => is_type(argument) || (!items.is_empty() && items.iter().all(is_type) && are_distinct(items)),
            "description" | "title" | "format" | "$comment" => text.is_some(),
            "properties" | "definitions" | "$defs" => {
                argument.as_map().is_some_and(|schemas| schemas.values().all(|schema| self.is_plain(schema)))
            }
            "additionalProperties" | "items" | "not" | "if" | "then" | "else" => self.is_plain(argument),
            "allOf" | "anyOf" | "oneOf" => !items.is_empty() && items.iter().all(|schema| self.is_plain(schema)),
            "required" => {
                argument.as_list().is_some() && items.iter().all(|key| key.as_str().is_some()) && are_distinct(items)
            }
            "enum" => !items.is_empty() && are_distinct(items) && is_only_data(argument),
            "examples" => argument.as_list().is_some() && is_only_data(argument),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => argument.as_f64().is_some(),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
                argument.as_i64().is_some_and(|count| count >= 0)
            }
            "deprecated" | "readOnly" | "writeOnly" => argument.as_bool().is_some(),
            "pattern" => text.and_then(|pattern| self.learn_pattern(pattern)).is_some(),
            "$ref" => text.and_then(|reference| self.learn_target(reference)).is_some(),
            "$schema" => is_root && text.is_some(),
            "$id" => is_root && text.is_some_and(is_plain_id),
            "additionalItems" | "prefixItems" | "uniqueItems" | "contains" | "minContains" | "maxContains" => false,
            "patternProperties" | "propertyNames" | "multipleOf" => false,
            _ if ["$", "content", "dependen", "unevaluated"].iter().any(|start| keyword.starts_with(start)) => false,
            _ => is_only_data(argument),
        }
    }

    fn learn_target(&mut self, reference: &'a str) -> Option<()> {
        let pointer = reference.strip_prefix("#/").filter(|pointer| needs_no_escapes(pointer))?;
        let target = pointer.split('/').try_fold(self.document, Node::get)?;
        (self.targets.insert(reference, target).is_some() || self.is_plain(target)).then_some(())
    }

    /// On ASCII, JavaScript's classes are those of `regex`, so the pattern needs no translation.
    fn learn_pattern(&mut self, pattern: &'a str) -> Option<()> {
        if !self.patterns.contains_key(pattern) {
            let is_common =
                pattern.is_ascii() && !pattern.contains(r"\a") && !pattern.replace("(?:", "").contains("(?");
            let build = || RegexBuilder::new(pattern).unicode(false).size_limit(MAX_PATTERN_BYTES).build().ok();
            self.patterns.insert(pattern, is_common.then(build)??);
        }
        Some(())
    }

    /// Whether the value fits. Every branch is followed, so that a schema which multiplies runs out of steps.
    fn apply(&mut self, schema: &'a Node, value: &Node) -> Option<bool> {
        self.step(|check| match schema.get("$ref").filter(|_| check.is_draft_7) {
            Some(reference) => check.keyword(schema, "$ref", reference, value),
            None => schema.fields().try_fold(schema.as_bool() != Some(false), |fits, (keyword, argument)| {
                Some(fits & check.keyword(schema, keyword, argument, value)?)
            }),
        })
    }

    /// How many of the values fit their schemas, and how many do not.
    fn count<'v>(&mut self, mut pairs: impl Iterator<Item = (&'a Node, &'v Node)>) -> Option<(usize, usize)> {
        pairs.try_fold((0, 0), |(fitting, others), (schema, value)| {
            Some(if self.apply(schema, value)? { (fitting + 1, others) } else { (fitting, others + 1) })
        })
    }

    fn keyword(&mut self, schema: &'a Node, keyword: &str, argument: &'a Node, value: &Node) -> Option<bool> {
        let branches = argument.items().iter().map(|branch| (branch, value));
        let fits = |size: Option<f64>, compare: fn(&f64, &f64) -> bool| {
            size.zip(argument.as_f64()).is_none_or(|(size, bound)| compare(&size, &bound))
        };
        let length = || value.as_str().map(|text| text.chars().count() as f64);
        let items = || value.as_list().map(|items| items.len() as f64);
        let keys = || value.as_map().map(|map| map.len() as f64);
        Some(match keyword {
            "type" => argument.items().iter().chain([argument]).any(|name| has_type(value, name)),
            "properties" => self.count(value.fields().filter_map(|(key, it)| Some((argument.get(key)?, it))))?.1 == 0,
            "additionalProperties" => {
                let others = value.fields().filter(|(key, _)| schema["properties"].get(key).is_none());
                self.count(others.map(|(_, field)| (argument, field)))?.1 == 0
            }
            "items" => self.count(value.items().iter().map(|item| (argument, item)))?.1 == 0,
            "required" => {
                let mut keys = argument.items().iter().filter_map(Node::as_str);
                value.as_map().is_none_or(|map| keys.all(|key| map.contains_key(key)))
            }
            "$ref" => self.apply(self.targets.get(argument.as_str()?).copied()?, value)?,
            "allOf" => self.count(branches)?.1 == 0,
            "anyOf" => self.count(branches)?.0 > 0,
            "oneOf" => self.count(branches)?.0 == 1,
            "not" => !self.apply(argument, value)?,
            "if" => {
                let [then, otherwise] = ["then", "else"].map(|branch| self.apply(&schema[branch], value));
                if self.apply(argument, value)? { otherwise.and(then)? } else { then.and(otherwise)? }
            }
            "enum" => argument.items().contains(value),
            "const" => argument == value,
            "minimum" => fits(value.as_f64(), f64::ge),
            "maximum" => fits(value.as_f64(), f64::le),
            "exclusiveMinimum" => fits(value.as_f64(), f64::gt),
            "exclusiveMaximum" => fits(value.as_f64(), f64::lt),
            "minLength" => fits(length(), f64::ge),
            "maxLength" => fits(length(), f64::le),
            "minItems" => fits(items(), f64::ge),
            "maxItems" => fits(items(), f64::le),
            "minProperties" => fits(keys(), f64::ge),
            "maxProperties" => fits(keys(), f64::le),
            "pattern" => match value.as_str() {
                Some(text) if !text.is_ascii() => return None,
                Some(text) => self.patterns.get(argument.as_str()?)?.is_match(text.as_bytes()),
                None => true,
            },
            "format" if self.is_draft_7 && value.as_str().is_some() => return None,
            _ => true,
        })
    }
}

fn has_type(value: &Node, name: &Node) -> bool {
    match (name.as_str(), value.as_f64()) {
        (Some("integer"), Some(number)) => number.fract() == 0.0,
        (Some("number"), number) => number.is_some(),
        (name, _) => name == Some(value.type_name()),
    }
}

fn are_distinct(items: &[Node]) -> bool {
    /// What is not text is compared pair by pair.
    const MOST_COMPARED: usize = 32;
    let (mut texts, mut others) = (HashSet::new(), Vec::new());
    items.iter().all(|item| match item.as_str() {
        Some(text) => texts.insert(text),
        None if others.len() == MOST_COMPARED || others.contains(&item) => false,
        None => {
            others.push(item);
            true
        }
    })
}

/// Remote references and drafts are looked for all over a schema, even in its defaults.
fn is_only_data(node: &Node) -> bool {
    match &node.value {
        Value::List(items) => items.iter().all(is_only_data),
        Value::Map(map) => map.iter().all(|(key, child)| match key.as_str() {
            "$ref" => child.as_str().is_some_and(|reference| reference.starts_with('#')),
            key => !key.starts_with('$') && is_only_data(child),
        }),
        _ => true,
    }
}

fn is_plain_id(id: &str) -> bool {
    let address = id.strip_prefix("https://").or(id.strip_prefix("http://"));
    address.is_some_and(|address| needs_no_escapes(address) && !address.to_lowercase().contains("json-schema.org"))
        && Url::parse(id).is_ok()
}

fn needs_no_escapes(path: &str) -> bool {
    path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"$-./_".contains(&byte))
}
