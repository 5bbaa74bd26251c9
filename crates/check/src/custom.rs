//! Takes a custom resource through the server's steps: prune, default, validate, run the rules.

use std::collections::BTreeSet;
use std::iter::successors;

use plimsoll_core::diagnostic::{Code, Diagnostic, Path};
use plimsoll_core::object::{KubeVersion, Naming, Object};
use plimsoll_core::yaml::Node;

use super::builtin::{as_warning, missing_name};
use super::catalog::Catalog;
use super::{CheckContext, MOST_UNKNOWN, apply, rules};
use crate::schema;
use crate::schema::{
    Conversion, Crd, CrdVersion, Fault, Problem, QuoteValues, Scale, Schema, Scope, embedded, metadata,
};

pub fn check(
    object: &Object,
    old: Option<&Object>,
    crd: &Crd,
    version: &CrdVersion,
    catalog: &Catalog,
    context: &CheckContext,
) -> Vec<Diagnostic> {
    let (schema, server) = (&*version.schema, catalog.version());
    let old = old.map(|old| as_read(old, crd, version));
    let (node, pruned) = as_stored(object, old.as_ref(), crd, version, context.namespace);

    if node.size().0 > schema::MAX_VALUES {
        let message = format!("the object has more than {} values, counting defaults", schema::MAX_VALUES);
        return vec![Diagnostic::error(Code::Limit, message)];
    }

    let (mut found, mut meant) = (Vec::new(), Vec::new());
    for unknown in pruned.iter().take(MOST_UNKNOWN).map(|path| schema.explain_unknown(&object.node, path)) {
        found.push(unknown.diagnostic);
        meant.extend(unknown.meant);
    }
    found.extend(missing_name(object, &meant));
    found.extend(embedded::check_metadata(&node, &Path::root(), Naming::Subdomain));

    let faults = schema.validate(&node, old.as_ref(), server);
    for fault in &faults {
        let is_missing = matches!(fault.problem, Problem::Required);
        if is_missing && meant.iter().any(|meant| meant.starts_with(&fault.path)) {
            continue;
        }
        let diagnostic = fault.describe(&node, QuoteValues::Public);
        found.push(if diagnostic.code == Code::Required && catalog.is_mutated(object.api_version(), &crd.plural) {
            as_warning(diagnostic).note("a mutating webhook among these objects may fill it in")
        } else {
            diagnostic
        });
    }
    found.extend(check_beyond_schema(schema, &node, old.as_ref(), server));
    found.extend(version.scale.iter().flat_map(|scale| scale_faults(scale, &node, &faults)));

    // The server skips all rules after a wrong type or a missing field. We still run those that can be evaluated.
    let unreadable =
        faults.iter().filter(|fault| matches!(fault.problem, Problem::Type | Problem::Required | Problem::Format));
    let mut broken: Vec<_> = unreadable.map(|fault| fault.path.clone()).chain(meant).collect();
    found.extend(schema::rules::validate(schema, &node, old.as_ref(), server, &broken));
    broken.extend(found.iter().filter(|found| found.is_error()).filter_map(|found| found.field.clone()));
    found.extend(apply::check(schema, &object.node, context.writer, &broken));
    found.extend(rules::check(object, &node, context.rules, &broken));
    found.extend(lost_in_storage(object, node, crd, version));
    found
}

fn lost_in_storage(object: &Object, mut node: Node, crd: &Crd, version: &CrdVersion) -> Vec<Diagnostic> {
    let Some(storage) = crd.storage_version().filter(|_| !version.storage) else { return Vec::new() };
    let lost = crd.read_back(version, &mut node).into_iter().filter(|path| object.node.at(path).is_some());
    lost.map(|path| {
        Diagnostic::warning(Code::NotStored, format!("{path} is accepted and then dropped"))
            .note(format!("objects are stored as {}, which has no such field, and nothing converts it", storage.name))
            .field(path)
    })
    .collect()
}

/// A stored object as the server sees it during an update. It gets the defaults of the storage version only.
fn as_read(stored: &Object, crd: &Crd, version: &CrdVersion) -> Node {
    let mut node = stored.node.clone();
    *node.slot("apiVersion") = format!("{}/{}", crd.group, version.name).into();
    let storage = crd.storage_version().filter(|_| crd.conversion == Conversion::None);
    storage.unwrap_or(version).schema.apply_defaults(&mut node);
    version.schema.prune(&mut node);
    version.schema.drop_nulls(&mut node);
    node
}

/// The object as the server would validate and store it, and the unknown fields that it would lose.
pub fn as_stored(
    object: &Object,
    old: Option<&Node>,
    crd: &Crd,
    version: &CrdVersion,
    namespace: Option<&str>,
) -> (Node, Vec<Path>) {
    let mut node = object.node.clone();
    let pruned = version.schema.normalize(&mut node);
    if version.status_subresource {
        match old.and_then(|old| old.get("status")) {
            Some(status) => *node.slot("status") = status.clone(),
            None => _ = node.remove("status"),
        }
    }
    if let Some(fields) = node.get_mut("metadata").and_then(Node::as_map_mut) {
        match (crd.scope, namespace) {
            (Scope::Cluster, _) => _ = fields.remove("namespace"),
            (Scope::Namespaced, Some(namespace)) if !fields.contains_key("namespace") => {
                fields.insert("namespace", namespace)
            }
            _ => {}
        }
        if let Some(prefix) = fields.get("generateName").and_then(Node::as_str).filter(|_| !fields.contains_key("name"))
        {
            fields.insert("name", metadata::generated_name(prefix));
        }
    }
    (node, pruned)
}

/// Repeated items, embedded resources, and values that the server stores but a controller cannot read.
fn check_beyond_schema(schema: &Schema, node: &Node, old: Option<&Node>, server: KubeVersion) -> Vec<Diagnostic> {
    // A stored object that repeats an item anywhere is not checked for that again.
    let mut repeats_are_allowed = false;
    if let Some(old) = old {
        schema.walk(old, &mut |_, list, node| repeats_are_allowed |= !list.repeats(node.items()).is_empty());
    }
    let mut found = Vec::new();
    schema.walk(node, &mut |path, level, value| {
        if level.is_resource && !path.is_root() {
            found.extend(embedded::check(node, path));
        }
        for (index, earlier) in level.repeats(value.items()).into_iter().filter(|_| !repeats_are_allowed) {
            let fault = Fault { path: path.join(index), schema: level, problem: Problem::Repeats(earlier) };
            found.push(fault.describe(node, QuoteValues::Public));
        }
        found.extend(level.unreadable(path, node, value, server));
    });
    found
}

fn scale_faults(scale: &Scale, node: &Node, reported: &[Fault]) -> Vec<Diagnostic> {
    type Requirement = (fn(&Node) -> bool, &'static str);
    const COUNT: Requirement = (
        |value| value.as_i64().is_some_and(|count| (0..=i32::MAX.into()).contains(&count)),
        "an integer from 0 to 2147483647",
    );
    const SELECTOR: Requirement = (|value| value.as_str().is_some(), "a string");
    const PARENT: Requirement = (|value| value.is_null() || value.as_map().is_some(), "a map");

    let mut requirements = vec![(scale.spec_replicas.clone(), COUNT), (scale.status_replicas.clone(), COUNT)];
    requirements.extend(scale.label_selector.clone().map(|path| (path, SELECTOR)));
    let parents = requirements.iter().flat_map(|(path, _)| successors(path.parent(), Path::parent));
    requirements.extend(parents.collect::<BTreeSet<_>>().into_iter().map(|parent| (parent, PARENT)));
    requirements.retain(|(path, (fits, _))| {
        node.at(path).is_some_and(|value| !fits(value)) && !reported.iter().any(|fault| fault.path == *path)
    });
    let refuse = |(path, (_, expected))| {
        Diagnostic::error(Code::Scale, format!("{path} must be {expected}, for the scale subresource")).field(path)
    };
    requirements.into_iter().map(refuse).collect()
}
