//! What the server does to an object before it validates it: prune, drop nulls, fill in defaults.

use plimsoll_core::diagnostic::Path;
use plimsoll_core::yaml::{Node, Value};

use super::builtin::object_meta;
use super::{Additional, Schema, metadata};

/// More values than a stored object can hold. Defaults inside defaults could otherwise multiply without end.
pub const MAX_VALUES: usize = 1_000_000;

impl Schema {
    /// Makes `node` what the server would store or serve, and returns the unknown fields that it lost.
    pub fn normalize(&self, node: &mut Node) -> Vec<Path> {
        // A whole number is sent without its fraction, so the server reads an integer.
        node.restore_integers();
        let pruned = self.prune(node);
        self.drop_nulls(node);
        self.apply_defaults(node);
        pruned
    }

    /// Removes the fields that the schema does not know, and returns where they were.
    pub fn prune(&self, node: &mut Node) -> Vec<Path> {
        let mut pruned = Vec::new();
        prune(Some(self), Unknown::Pruned, node, &mut Path::root(), &mut pruned);
        pruned
    }

    /// Removes each null that stands for "unset": one under a key that is not nullable.
    pub fn drop_nulls(&self, node: &mut Node) {
        match &mut node.value {
            Value::Map(map) => map.retain(|key, child| {
                if self.is_resource && key == "metadata" {
                    metadata::drop_empty_fields(child);
                }
                let Some(schema) = self.field(key) else { return true };
                schema.drop_nulls(child);
                // A default of a map's values needs the key to stay.
                let refilled = schema.default.is_some() && !self.properties.contains_key(key);
                !child.is_null() || schema.nullable || refilled
            }),
            Value::List(items) => {
                if let Some(schema) = &self.items {
                    items.iter_mut().for_each(|item| schema.drop_nulls(item));
                }
            }
            _ => {}
        }
    }

    /// Fills in absent fields and nulls that are not nullable, from the top down, until [`MAX_VALUES`] have been
    /// added. A default has no position.
    pub fn apply_defaults(&self, node: &mut Node) {
        self.fill(node, &mut 0);
    }

    fn fill(&self, node: &mut Node, added: &mut usize) {
        if *added > MAX_VALUES {
            return;
        }
        if let Some(default) = self.default.as_ref().filter(|_| node.is_null() && !self.nullable) {
            node.value = without_spans(default, added).value;
        }
        match &mut node.value {
            Value::Map(map) => {
                for (name, property) in &self.properties {
                    if let Some(default) = property.default.as_ref().filter(|_| !map.contains_key(name)) {
                        map.insert(name, without_spans(default, added));
                    }
                }
                for (key, child) in map.iter_mut() {
                    if let Some(schema) = self.field(key) {
                        schema.fill(child, added);
                    }
                }
            }
            Value::List(items) => {
                if let Some(schema) = &self.items {
                    items.iter_mut().for_each(|item| schema.fill(item, added));
                }
            }
            _ => {}
        }
    }
}

/// A copy without positions, so that a fault in it is reported in the user's object and not in the CRD.
fn without_spans(node: &Node, copied: &mut usize) -> Node {
    *copied += 1;
    match &node.value {
        Value::List(items) => items.iter().map(|item| without_spans(item, copied)).collect::<Vec<_>>().into(),
        Value::Map(map) => Node::map(map.iter().map(|(key, child)| (key.clone(), without_spans(child, copied)))),
        scalar => scalar.clone().into(),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Unknown {
    Pruned,
    Kept,
}

/// A list that keeps unknown fields passes that on to its items; a map does not pass it on to its properties.
fn prune(schema: Option<&Schema>, inherited: Unknown, node: &mut Node, path: &mut Path, pruned: &mut Vec<Path>) {
    let unknown = if schema.is_some_and(|schema| schema.preserve_unknown_fields) { Unknown::Kept } else { inherited };
    match &mut node.value {
        Value::Map(map) => map.retain(|key, child| {
            let known = schema.filter(|schema| {
                schema.properties.contains_key(key) || !matches!(schema.additional, Additional::Unset)
            });
            let is_object_field = schema.is_some_and(|schema| schema.is_object_field(key));
            match known {
                _ if is_object_field && key == "metadata" => {
                    path.push(key);
                    prune(Some(object_meta()), Unknown::Pruned, child, path, pruned);
                    path.pop();
                }
                _ if is_object_field => {}
                Some(schema) if child.is_container() => {
                    path.push(key);
                    prune(schema.field(key), Unknown::Pruned, child, path, pruned);
                    path.pop();
                }
                None if unknown == Unknown::Pruned => {
                    pruned.push(path.join(key));
                    return false;
                }
                _ => {}
            }
            true
        }),
        Value::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                path.push(index);
                prune(schema.and_then(|schema| schema.items.as_deref()), unknown, item, path, pruned);
                path.pop();
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    fn normalized(schema: &str, object: &str) -> (Node, Vec<String>) {
        let mut node = parse(object);
        let pruned = Schema::parse_root(&parse(schema)).normalize(&mut node);
        (node, pruned.iter().map(Path::to_string).collect())
    }

    #[test]
    fn pruning_resumes_inside_a_declared_property() {
        let schema = "properties: {spec: {x-kubernetes-preserve-unknown-fields: true, properties: {known: {}}}}";
        let (node, pruned) = normalized(schema, "{kind: A, extra: 1, spec: {free: {a: 1}, known: {b: 2}}}");
        assert_eq!(node, parse("{kind: A, spec: {free: {a: 1}, known: {}}}"));
        assert_eq!(pruned, ["extra", "spec.known.b"]);
    }

    #[test]
    fn a_null_is_dropped_defaulted_or_kept() {
        let schema = "properties: {a: {}, b: {default: 1}, c: {default: 1, nullable: true},
            d: {additionalProperties: {default: 2}}, e: {default: {}, properties: {f: {default: 3}}}}";
        let (node, _) = normalized(schema, "{a: null, b: null, c: null, d: {k: null}}");
        assert_eq!(node, parse("{b: 1, c: null, d: {k: 2}, e: {f: 3}}"));
    }
}
