//! What a schema does to one stored object.

use plimsoll_check::schema::{Fault, Problem, QuoteValues, Schema, SchemaType, rules};
use plimsoll_core::diagnostic::{Diagnostic, Path};
use plimsoll_core::object::KubeVersion;
use plimsoll_core::yaml::{Node, Value, scalar};

/// What survives in the `metadata` of an embedded resource.
const METADATA: [&str; 15] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    /// Hidden from readers at once, and erased by the next write.
    Pruned,
    /// Typed clients can no longer list the kind, and no apply can reach the object.
    Mistyped,
}

/// The values of `stored` that `schema` would not keep as they are. Nothing below such a value is listed.
pub fn losses(stored: &Node, schema: &Schema) -> Vec<(Path, Loss)> {
    let mut read = stored.clone();
    schema.normalize(&mut read);
    let mut found = Vec::new();
    visit(stored, Some(&read), Some(schema), &mut Path::root(), &mut found);
    found
}

/// Why `stored` is invalid under `schema`. Its values are not ours to show.
pub fn faults(stored: &Node, schema: &Schema, server: KubeVersion) -> Vec<Diagnostic> {
    let mut node = stored.clone();
    schema.normalize(&mut node);
    let mut faults = schema.validate(&node, None, server);
    schema.walk(&node, &mut |path, list, items| {
        let repeat =
            |(index, earlier)| Fault { path: path.join(index), schema: list, problem: Problem::Repeats(earlier) };
        faults.extend(list.repeats(items.items()).into_iter().map(repeat));
    });
    let broken: Vec<_> = faults.iter().map(|fault| fault.path.clone()).collect();
    let rules = rules::validate(schema, &node, None, server, &broken).into_iter().filter(Diagnostic::is_error);
    faults.iter().map(|fault| fault.describe(&node, QuoteValues::Secret)).chain(rules).collect()
}

fn visit(stored: &Node, read: Option<&Node>, schema: Option<&Schema>, path: &mut Path, found: &mut Vec<(Path, Loss)>) {
    let Some(read) = read.filter(|read| read.is_null() == stored.is_null()) else {
        return found.push((path.clone(), Loss::Pruned));
    };
    if schema.is_some_and(|schema| !has_type(stored, schema)) {
        return found.push((path.clone(), Loss::Mistyped));
    }
    for (index, item) in stored.items().iter().enumerate() {
        path.push(index);
        visit(item, read.items().get(index), schema.and_then(|schema| schema.items.as_deref()), path, found);
        path.pop();
    }
    for (key, child) in stored.fields() {
        let is_embedded = !path.is_root();
        path.push(key);
        if !schema.is_some_and(|schema| schema.is_object_field(key)) {
            visit(child, read.get(key), schema.and_then(|schema| schema.field(key)), path, found);
        } else if is_embedded {
            let unknown = child.fields().filter(|(key, _)| !METADATA.contains(&key.as_str()));
            found.extend(unknown.map(|(key, _)| (path.join(key), Loss::Pruned)));
        }
        path.pop();
    }
}

fn has_type(node: &Node, schema: &Schema) -> bool {
    let is_integer = || matches!(node.value, Value::Int(_)) || node.as_f64().and_then(scalar::whole).is_some();
    match schema.ty {
        _ if node.is_null() => schema.nullable || (schema.ty.is_none() && !schema.int_or_string),
        _ if schema.int_or_string => is_integer() || node.as_str().is_some(),
        Some(SchemaType::Integer) => is_integer(),
        Some(SchemaType::Number) => node.as_f64().is_some(),
        Some(other) => node.type_name() == other.name(),
        None => true,
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    #[test]
    fn finds_what_is_pruned_or_mistyped() {
        let schema = parse(
            "properties: {a: {type: integer}, b: {type: string, default: x}, c: {type: array, items: {type: object}},
              d: {type: object, x-kubernetes-embedded-resource: true}, e: {type: number}}",
        );
        let stored = parse(
            "{metadata: {x: 1}, a: '1', b: null, c: [{k: {deep: 1}}], d: {metadata: {name: n, x: 1}}, e: 1, f: {}}",
        );
        let found = losses(&stored, &Schema::parse_root(&schema));
        assert_eq!(
            found.iter().map(|(path, loss)| format!("{path} {loss:?}")).collect::<Vec<_>>(),
            ["a Mistyped", "b Pruned", "c[0].k Pruned", "d.metadata.x Pruned", "f Pruned"]
        );
    }
}
