//! Checks a value by the keywords of its schema, with the server's quirks and its ratcheting.

use std::cell::Cell;
use std::cmp::Ordering;
use std::sync::Arc;

use plimsoll_core::diagnostic::Path;
use plimsoll_core::go::pattern;
use plimsoll_core::go::pattern::Pattern;
use plimsoll_core::object::KubeVersion;
use plimsoll_core::object::format::Format;
use plimsoll_core::yaml::{Node, Value};

use super::fault::{Fault, Measure, Problem};
use super::lists::OldItems;
use super::parse::integer;
use super::{Additional, Bound, Schema, SchemaType};

/// From this version on, an update may keep an invalid value that it does not change.
pub const RATCHETING_SINCE: KubeVersion = KubeVersion::minor(30);

/// What compiling and matching the patterns of one object may take.
const PATTERN_STEPS: usize = 30_000_000;

impl Schema {
    /// The faults of a normalized value. `old` is the stored value that it replaces.
    pub fn validate(&self, node: &Node, old: Option<&Node>, version: KubeVersion) -> Vec<Fault<'_>> {
        let old = old.filter(|_| version >= RATCHETING_SINCE).map(|node| Old { node, schema: self });
        Validator { version, ..Validator::default() }.run(self, node, old)
    }

    /// The faults of a `default` in a CRD. The server checks it without `x-kubernetes-int-or-string`.
    pub(super) fn validate_default(&self, node: &Node, version: KubeVersion) -> Vec<Fault<'_>> {
        Validator { version, is_default: true, ..Validator::default() }.run(self, node, None)
    }

    pub fn admits_type_of(&self, node: &Node) -> bool {
        match (self.ty, &node.value) {
            _ if self.int_or_string => node.as_str().is_some() || integer(node).is_some(),
            (Some(SchemaType::Integer), _) => integer(node).is_some(),
            (None, _)
            | (Some(SchemaType::Number), Value::Int(_) | Value::Float(_))
            | (Some(SchemaType::Boolean), Value::Bool(_))
            | (Some(SchemaType::String), Value::String(_))
            | (Some(SchemaType::Array), Value::List(_))
            | (Some(SchemaType::Object), Value::Map(_)) => true,
            _ => false,
        }
    }

    pub(super) fn compiled_pattern(&self) -> Option<Arc<Pattern>> {
        pattern::compile(self.pattern.as_ref()?).ok()
    }
}

/// A stored value, with the schema that gives its structure: inside `anyOf` and the like, that is not the one
/// being applied.
#[derive(Clone, Copy)]
struct Old<'o> {
    node: &'o Node,
    schema: &'o Schema,
}

#[derive(Default)]
struct Validator<'a> {
    version: KubeVersion,
    is_default: bool,
    path: Path,
    faults: Vec<Fault<'a>>,
    pattern_steps: Cell<usize>,
    /// Kept apart, since `anyOf` and ratcheting drop faults.
    over_limit: Option<Fault<'a>>,
}

impl<'a> Validator<'a> {
    fn run(mut self, schema: &'a Schema, node: &Node, old: Option<Old>) -> Vec<Fault<'a>> {
        self.ratcheted(schema, node, old);
        plimsoll_core::budget::add_steps(self.pattern_steps.get().min(PATTERN_STEPS) as u64);
        self.faults.extend(self.over_limit);
        self.faults
    }

    fn report(&mut self, schema: &'a Schema, problem: Problem<'a>) {
        self.faults.push(Fault { path: self.path.clone(), schema, problem });
    }

    fn ratcheted(&mut self, schema: &'a Schema, node: &Node, old: Option<Old>) {
        let before = self.faults.len();
        self.value(schema, node, old);
        if self.faults.len() > before && old.is_some_and(|old| old.schema.is_unchanged(node, old.node)) {
            self.faults.truncate(before);
        }
    }

    fn value(&mut self, schema: &'a Schema, node: &Node, old: Option<Old>) {
        let format = schema.format.as_deref().and_then(Format::named).filter(|format| format.is_enforced(self.version));
        let plain = (self.is_default && schema.int_or_string).then(|| Schema {
            ty: schema.ty,
            nullable: schema.nullable,
            ..Schema::default()
        });
        if !has_type(plain.as_ref().unwrap_or(schema), node, format.is_some()) {
            return self.report(schema, Problem::Type);
        }
        match &node.value {
            Value::Null | Value::Bool(_) => {}
            Value::Int(_) | Value::Float(_) => self.number(schema, node),
            Value::String(text) => self.string(schema, text, format),
            Value::List(items) => self.list(schema, items, old),
            Value::Map(_) => self.map(schema, node, old),
        }
        if !schema.allowed.is_empty() && !schema.allowed.iter().any(|allowed| is_enum_value(node, allowed)) {
            self.report(schema, Problem::Enum);
        }
        if !node.is_null() {
            self.alternatives(schema, node, old);
        }
    }

    fn number(&mut self, schema: &'a Schema, node: &Node) {
        for (bound, beyond) in [(schema.minimum, Ordering::Less), (schema.maximum, Ordering::Greater)] {
            let Some(Bound { value, exclusive }) = bound else { continue };
            // Against an integer, the server truncates the bound.
            let order = match integer(node) {
                Some(whole) => Some(whole.cmp(&(value as i64))).filter(|_| value.abs() < i64::MAX as f64),
                None => node.as_f64().and_then(|number| number.partial_cmp(&value)),
            };
            if order == Some(beyond) || (exclusive && order == Some(Ordering::Equal)) {
                self.report(schema, Problem::Range);
            }
        }
        if schema.multiple_of.is_some_and(|factor| !is_multiple(node, factor)) {
            self.report(schema, Problem::Multiple);
        }
    }

    fn string(&mut self, schema: &'a Schema, text: &str, format: Option<&Format>) {
        if schema.min_length.or(schema.max_length).is_some() {
            self.size(schema, Measure::Characters, text.chars().count());
        }
        if self.misses_pattern(schema, text) {
            self.report(schema, Problem::Pattern);
        } else if format.is_some_and(|format| !(format.accepts)(text)) {
            self.report(schema, Problem::Format);
        }
    }

    /// A pattern that does not compile is ignored here; `lint` reports it.
    fn misses_pattern(&mut self, schema: &'a Schema, text: &str) -> bool {
        let Some(source) = schema.pattern.as_ref().filter(|_| self.over_limit.is_none()) else { return false };
        let charge = |steps: usize| {
            self.pattern_steps.set(self.pattern_steps.get().saturating_add(steps));
            if self.pattern_steps.get() > PATTERN_STEPS { Err(()) } else { Ok(()) }
        };
        let matches =
            pattern::searcher(source, charge).and_then(|found| found.map_or(Ok(true), |found| found.is_match(text)));
        if matches.is_err() {
            self.over_limit = Some(Fault { path: self.path.clone(), schema, problem: Problem::PatternTooCostly });
        }
        matches == Ok(false)
    }

    fn size(&mut self, schema: &'a Schema, measure: Measure, size: usize) {
        let (least, most) = measure.limits(schema);
        if least.is_some_and(|least| (size as i64) < least) || most.is_some_and(|most| size as i64 > most) {
            self.report(schema, Problem::Size(measure, size));
        }
    }

    fn list(&mut self, schema: &'a Schema, items: &[Node], old: Option<Old>) {
        self.size(schema, Measure::Items, items.len());
        let Some(item_schema) = &schema.items else { return };
        let old_items = old.map(|old| (OldItems::new(old.schema, old.node), old.schema));
        for (index, item) in items.iter().enumerate() {
            let old = old_items
                .as_ref()
                .and_then(|(old_items, list)| Some(Old { node: old_items.of(item)?, schema: list.items.as_ref()? }));
            self.path.push(index);
            self.ratcheted(item_schema, item, old);
            self.path.pop();
        }
    }

    fn map(&mut self, schema: &'a Schema, node: &Node, old: Option<Old>) {
        self.size(schema, Measure::Keys, node.fields().count());
        for name in schema.required.iter().filter(|name| node.get(name).is_none()) {
            self.faults.push(Fault { path: self.path.join(name), schema, problem: Problem::Required });
        }
        for (key, child) in node.fields() {
            let old = old.and_then(|old| Some(Old { node: old.node.get(key)?, schema: old.schema.field(key)? }));
            self.path.push(key);
            match schema.field(key) {
                Some(field) => self.ratcheted(field, child, old),
                None if matches!(schema.additional, Additional::Forbidden) => self.report(schema, Problem::Unknown),
                None => {}
            }
            self.path.pop();
        }
    }

    fn alternatives(&mut self, schema: &'a Schema, node: &Node, old: Option<Old>) {
        for branch in &schema.all_of {
            self.value(branch, node, old);
        }
        for (branches, exactly_one) in [(&schema.any_of, false), (&schema.one_of, true)] {
            let failures: Vec<_> = branches.iter().filter_map(|branch| self.first_fault(branch, node, old)).collect();
            match branches.len() - failures.len() {
                0 if !branches.is_empty() => self.report(schema, Problem::NoAlternative(failures)),
                2.. if exactly_one => self.report(schema, Problem::SeveralAlternatives),
                _ => {}
            }
        }
        if schema.not.as_ref().is_some_and(|not| self.first_fault(not, node, old).is_none()) {
            self.report(schema, Problem::Excluded);
        }
    }

    fn first_fault(&mut self, branch: &'a Schema, node: &Node, old: Option<Old>) -> Option<Fault<'a>> {
        let before = self.faults.len();
        self.value(branch, node, old);
        self.faults.drain(before..).next()
    }
}

fn has_type(schema: &Schema, node: &Node, has_format: bool) -> bool {
    let numeric = schema.int_or_string || matches!(schema.ty, Some(SchemaType::Integer | SchemaType::Number));
    match node.value {
        Value::Null => schema.nullable || (schema.ty.is_none() && !schema.int_or_string),
        Value::Float(number) if numeric && is_nearly_whole(number) => true,
        // With a format, the server takes any string or list without looking at the type, and little else.
        Value::String(_) | Value::List(_) if has_format && !numeric => true,
        _ if has_format && schema.ty.is_none() && !schema.int_or_string => false,
        _ => schema.admits_type_of(node),
    }
}

/// The server converts a value to the type of each allowed one, which drops a fraction. Null is never allowed.
fn is_enum_value(node: &Node, allowed: &Node) -> bool {
    match (&node.value, integer(allowed)) {
        (Value::Null, _) => false,
        (Value::Float(number), Some(whole)) => *number as i64 == whole,
        _ => node == allowed,
    }
}

fn is_multiple(node: &Node, factor: f64) -> bool {
    if let Some(whole) = integer(node) {
        return factor >= 1.0 && whole % (factor as i64) == 0;
    }
    let number = node.as_f64().unwrap_or_default();
    let quotient = if factor < 1.0 { 1.0 / factor * number } else { number / factor };
    factor > 0.0 && is_nearly_whole(quotient)
}

/// The server forgives a rounding error, but only one that lies above a positive whole number.
fn is_nearly_whole(number: f64) -> bool {
    number.abs() < 2f64.powi(53) && (number.fract() == 0.0 || (number > 1.0 && number.fract() / (2.0 * number) < 1e-9))
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    const SCHEMA: &str = "properties:
      size: {type: integer, maximum: 5}
      plain: {type: array, items: {type: string, maxLength: 1}}
      keyed:
        type: array
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [name]
        items: {type: object, properties: {name: {type: string}, size: {type: integer, maximum: 5}}}";

    fn faults(new: &str, old: &str, minor: u32) -> Vec<String> {
        let schema = Schema::parse(&parse(SCHEMA));
        let faults = schema.validate(&parse(new), Some(&parse(old)), KubeVersion::minor(minor));
        faults.iter().map(|fault| fault.path.to_string()).collect()
    }

    #[test]
    fn an_unchanged_fault_is_kept_only_by_newer_servers() {
        assert!(faults("{size: 9, plain: [a]}", "{size: 9}", 30).is_empty());
        assert_eq!(faults("{size: 9, plain: [a]}", "{size: 9}", 29), ["size"]);
        assert_eq!(faults("{size: 8}", "{size: 9}", 34), ["size"]);
    }

    #[test]
    fn only_the_items_of_a_map_list_are_followed() {
        let old = "{plain: [long], keyed: [{name: a, size: 9}]}";
        assert_eq!(faults("{plain: [long, b], keyed: [{name: b}, {name: a, size: 9}]}", old, 34), ["plain[0]"]);
    }
}
