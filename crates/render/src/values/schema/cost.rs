//! Bounds the work that a schema will take before it starts, since the validator cannot be stopped.

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::go::pattern;
use plimsoll_core::yaml::Node;

use super::ValuesSchema;

const MAX_SCHEMA_MAPS: usize = 50_000;
const MAX_SCHEMA_VALUES: usize = 500_000;
const MAX_PATTERN_BYTES: usize = 128 << 20;
const MAX_STEPS: usize = 200_000;
const STEPS_PER_VALUE: usize = 50;
const MAX_DEPTH: usize = 1000;

/// Compiling takes time with the square of the number of subschemas, and builds every pattern.
pub fn bound_compiling(document: &Node) -> Result<()> {
    let (mut maps, mut values, mut pattern_bytes) = (0, 0, 0);
    document.walk(&mut |_, node| {
        maps += usize::from(node.as_map().is_some());
        values += 1;
        let patterns = node["patternProperties"].fields().map(|(key, _)| key.as_str()).chain(node["pattern"].as_str());
        pattern_bytes += patterns.filter_map(|source| pattern::compiled_bytes(source).ok()).sum::<usize>();
    });
    let excess = if maps > MAX_SCHEMA_MAPS || values > MAX_SCHEMA_VALUES {
        format!("{MAX_SCHEMA_MAPS} maps or {MAX_SCHEMA_VALUES} values")
    } else if pattern_bytes > MAX_PATTERN_BYTES {
        format!("{} MiB of patterns, once they are compiled", MAX_PATTERN_BYTES >> 20)
    } else {
        return Ok(());
    };
    let error = Diagnostic::error(Code::Limit, format!("the values schema holds more than {excess}"));
    Err(error.at(document.span()).help("share what repeats through `$ref`"))
}

/// Estimates the work of validating, which references can double at each level. It follows every branch that the
/// validator might.
pub fn bound_validating(schema: &ValuesSchema, values: &Node) -> Result<()> {
    let steps = MAX_STEPS + STEPS_PER_VALUE * values.size().0;
    WorkEstimate { schema, steps, open: Vec::new() }.apply(schema.document(), values)
}

struct WorkEstimate<'a> {
    schema: &'a ValuesSchema,
    steps: usize,
    /// Each subschema that is being applied, with its value.
    open: Vec<(&'a Node, &'a Node)>,
}

impl<'a> WorkEstimate<'a> {
    fn apply(&mut self, schema: &'a Node, value: &'a Node) -> Result<()> {
        if self.steps == 0 || self.open.len() > MAX_DEPTH {
            let error =
                Diagnostic::error(Code::Limit, "the values schema's references multiply or nest too far to follow");
            let place = schema.span().or(self.schema.document().span());
            return Err(error.at(place).help("simplify them, or skip the schema with --no-check"));
        }
        self.steps -= 1;
        // The validator reports a cycle by itself.
        let mut on_this_value = self.open.iter().rev().take_while(|(_, open)| std::ptr::eq(*open, value));
        if on_this_value.any(|(open, _)| std::ptr::eq(*open, schema)) {
            return Ok(());
        }
        self.open.push((schema, value));
        for (keyword, argument) in schema.fields() {
            self.keyword(keyword, argument, value)?;
        }
        self.open.pop();
        Ok(())
    }

    fn keyword(&mut self, keyword: &str, argument: &'a Node, value: &'a Node) -> Result<()> {
        let mut fields = value.fields();
        match keyword {
            "$ref" | "$dynamicRef" | "$recursiveRef" => {
                let target = argument.as_str().and_then(|reference| self.schema.follow(reference));
                target.map_or(Ok(()), |target| self.apply(target, value))
            }
            "not" | "if" | "then" | "else" => self.apply(argument, value),
            "allOf" | "anyOf" | "oneOf" => argument.items().iter().try_for_each(|branch| self.apply(branch, value)),
            "dependencies" | "dependentSchemas" => {
                fields.filter_map(|(key, _)| argument.get(key)).try_for_each(|branch| self.apply(branch, value))
            }
            "properties" => {
                fields.try_for_each(|(key, field)| argument.get(key).map_or(Ok(()), |own| self.apply(own, field)))
            }
            "patternProperties" => fields.try_for_each(|(key, field)| {
                self.schema.matching(argument, key).try_for_each(|own| self.apply(own, field))
            }),
            "additionalProperties" | "unevaluatedProperties" => {
                let declared = self.open.last().map(|(schema, _)| &schema["properties"]);
                let mut others = fields.filter(|(key, _)| declared.and_then(|declared| declared.get(key)).is_none());
                others.try_for_each(|(_, field)| self.apply(argument, field))
            }
            "propertyNames" => fields.try_for_each(|_| self.apply(argument, &Node::NULL)),
            "items" | "prefixItems" if argument.as_list().is_some() => {
                argument.items().iter().zip(value.items()).try_for_each(|(own, item)| self.apply(own, item))
            }
            "items" | "additionalItems" | "unevaluatedItems" | "contains" => {
                value.items().iter().try_for_each(|item| self.apply(argument, item))
            }
            _ => Ok(()),
        }
    }
}
