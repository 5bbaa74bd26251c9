//! Server-side apply, done locally where the server cannot be asked or would get it wrong.

use std::collections::{HashMap, HashSet};

use plimsoll_check::schema::{ListType, Schema};
use plimsoll_core::diagnostic::{Path, PathStep, Text};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{Node, Value};

use super::fields::{FieldSet, Manager, PathElement};

/// A field that an apply would change and that another manager owns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub manager: String,
    pub field: Path,
}

/// What a forced apply of `manifest` makes of `live`, before defaults: fields that only we own and that the
/// manifest no longer sets are gone. Values from the manifest keep their positions.
pub fn merge(live: &Object, manifest: &Object, schema: Option<&Schema>) -> Object {
    merge_as(live, manifest, schema, &FieldSet::ours(live), &FieldSet::others(live))
}

/// What `manifest` would be if `live` were replaced by it: nobody's fields stay, but defaults do.
pub fn replace(live: &Object, manifest: &Object, schema: Option<&Schema>) -> Object {
    merge_as(live, manifest, schema, &owned(live), &FieldSet::default())
}

fn merge_as(live: &Object, manifest: &Object, schema: Option<&Schema>, ours: &FieldSet, others: &FieldSet) -> Object {
    let owned = owned(live);
    let shape = Shape { schema, owned: Some(&owned), place: Place::Root };
    let mut node = live.node.clone();
    withdraw(&mut node, &manifest.node, ours, Some(others), shape);
    overlay(&mut node, &manifest.node, shape);
    Object { node }
}

/// Whether the server would get [`merge`] wrong. It makes a map or list null when it removes its last part. And it
/// does not see an empty list, so it removes a map in which it sees nothing else, with all that nobody owns in it.
pub fn server_merges_wrongly(live: &Object, manifest: &Object, schema: Option<&Schema>) -> bool {
    let owned = owned(live);
    let shape = Shape { schema, owned: Some(&owned), place: Place::Root };
    withdraw(&mut live.node.clone(), &manifest.node, &FieldSet::ours(live), Some(&FieldSet::others(live)), shape)
}

/// The fields of other managers that `manifest` would give another value.
pub fn conflicts(live: &Object, manifest: &Object, schema: Option<&Schema>) -> Vec<Conflict> {
    let mut merged = merge(live, manifest, schema).node;
    if let Some(schema) = schema {
        schema.apply_defaults(&mut merged);
    }
    let owned = owned(live);
    let shape = Shape { schema, owned: Some(&owned), place: Place::Root };
    let mut conflicts = Vec::new();
    for manager in Manager::all(live).iter().filter(|manager| !manager.is_ours()) {
        let mut report = |field: Path| conflicts.push(Conflict { manager: manager.name().into(), field });
        changed(&manager.fields, &live.node, &merged, &manifest.node, shape, &Path::root(), &mut report);
    }
    conflicts
}

fn owned(live: &Object) -> FieldSet {
    let mut owned = FieldSet::ours(live);
    owned.union(&FieldSet::others(live));
    owned
}

/// A CRD's schema says nothing of `metadata`, whose lists the server merges all the same.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    Metadata,
    Finalizers,
    OwnerReferences,
    Elsewhere,
}

/// What says how a value merges: its schema, or without one, the way its owners' sets name its parts.
#[derive(Clone, Copy)]
struct Shape<'a> {
    schema: Option<&'a Schema>,
    owned: Option<&'a FieldSet>,
    place: Place,
}

impl Shape<'_> {
    fn child(self, live: &Node, step: &PathStep) -> Self {
        let place = match (self.place, step) {
            (Place::Root, PathStep::Key(key)) if key == "metadata" => Place::Metadata,
            (Place::Metadata, PathStep::Key(key)) if key == "finalizers" => Place::Finalizers,
            (Place::Metadata, PathStep::Key(key)) if key == "ownerReferences" => Place::OwnerReferences,
            _ => Place::Elsewhere,
        };
        let owned = self.owned.and_then(|owned| owned.child(live, step));
        Self { schema: self.schema.and_then(|schema| schema.step(step)), owned, place }
    }

    fn list_type(self) -> ListType {
        match (self.place, self.schema, self.owned.and_then(|owned| owned.children().next())) {
            (Place::Finalizers, ..) => ListType::Set,
            (Place::OwnerReferences, ..) => ListType::Map(vec!["uid".into()]),
            (_, Some(schema), _) => schema.list_type.clone(),
            (_, None, Some((PathElement::Keyed(key), _))) => {
                ListType::Map(key.fields().map(|(k, _)| k.clone()).collect())
            }
            (_, None, Some((PathElement::Value(_), _))) => ListType::Set,
            _ => ListType::Atomic,
        }
    }

    /// Whether the parts of `old` and `new` are merged one by one, rather than `new` replacing `old`.
    fn merges(self, old: &Node, new: &Node) -> bool {
        match (&old.value, &new.value) {
            (Value::Map(_), Value::Map(_)) => !self.schema.is_some_and(|schema| schema.atomic_map),
            (Value::List(_), Value::List(_)) => self.list_type() != ListType::Atomic,
            _ => false,
        }
    }

    /// Whether the server sees a value where `written` is applied over `live`.
    fn is_seen(self, live: &Node, written: &Node) -> bool {
        match &written.value {
            Value::List(items) => !items.is_empty() || self.list_type() == ListType::Atomic,
            Value::Map(_) if written.fields().next().is_none() => !holds_an_empty_list(live),
            Value::Map(_) => self.has_a_seen_part(live, written),
            _ => !written.is_null(),
        }
    }

    fn has_a_seen_part(self, live: &Node, written: &Node) -> bool {
        let is_seen = |(key, child): (&Text, &Node)| self.child(written, &key.into()).is_seen(&live[key], child);
        !written.items().is_empty() || written.fields().any(is_seen)
    }

    /// What identifies each item of a list that merges.
    fn identities(self, list: &Node) -> Vec<String> {
        let list_type = self.list_type();
        let default = |key: &str| self.schema?.items.as_ref()?.properties.get(key)?.default.as_ref();
        let identify = |item: &Node| match &list_type {
            ListType::Map(keys) => {
                let value = |key: &Text| item.get(key).or_else(|| default(key)).cloned().unwrap_or_default();
                Node::from(keys.iter().map(value).collect::<Vec<_>>()).to_string()
            }
            _ => item.to_string(),
        };
        list.items().iter().map(identify).collect()
    }

    /// Each part of `live`, with the part of `manifest` that stands for it.
    fn pairs<'m>(self, live: &Node, manifest: &'m Node) -> Vec<(PathStep, Option<&'m Node>)> {
        let wanted: HashMap<_, _> = self.identities(manifest).into_iter().zip(manifest.items()).collect();
        let items = self.identities(live).into_iter().map(|identity| wanted.get(&identity).copied()).enumerate();
        let fields = live.fields().map(|(key, _)| (PathStep::from(key), manifest.get(key)));
        items.map(|(index, item)| (PathStep::Index(index), item)).chain(fields).collect()
    }
}

fn holds_an_empty_list(node: &Node) -> bool {
    node.as_list() == Some(&[]) || node.fields().any(|(_, child)| holds_an_empty_list(child))
}

/// Removes from `live` what we owned and `manifest` no longer sets, unless someone else owns it too.
/// Returns whether that [`server_merges_wrongly`].
fn withdraw(live: &mut Node, manifest: &Node, ours: &FieldSet, others: Option<&FieldSet>, shape: Shape<'_>) -> bool {
    let mut is_wrong = false;
    // From the end, so that a removal moves no item that is still to come.
    for (step, wanted) in shape.pairs(live, manifest).into_iter().rev() {
        let Some(ours) = ours.child(live, &step) else { continue };
        let others = others.and_then(|others| others.child(live, &step));
        // To own a part of a declared field is to own the field. An item, or an entry of a map, goes with all its parts.
        let is_declared =
            matches!(&step, PathStep::Key(key) if shape.schema.is_none_or(|it| it.properties.contains_key(key)));
        let is_shared = others.is_some_and(|others| is_declared || others.is_member() || !ours.is_member());
        let (inner, path) = (shape.child(live, &step), Path::from_iter([step]));
        if wanted.is_none() && !is_shared && inner.place != Place::Metadata {
            live.remove_at(&path);
            is_wrong |= !shape.has_a_seen_part(live, manifest);
        } else if let Some(child) = live.at_mut(&path) {
            // An item that stays for another owner keeps the fields that identify it.
            let keys = if let ListType::Map(keys) = shape.list_type() { keys } else { Vec::new() };
            let remnant = Node::map(keys.into_iter().map(|key| (key, Node::default())));
            is_wrong |= wanted.is_some_and(|wanted| wanted.is_container() && !inner.is_seen(child, wanted));
            is_wrong |= withdraw(child, wanted.unwrap_or(&remnant), ours, others, inner);
        }
    }
    is_wrong
}

fn overlay(live: &mut Node, manifest: &Node, shape: Shape<'_>) {
    if !shape.merges(live, manifest) {
        *live = manifest.clone();
    } else if let Some(fields) = manifest.as_map() {
        for entry in fields.entries() {
            let inner = shape.child(live, &PathStep::from(&entry.key));
            let mut merged = std::mem::take(live.slot(&entry.key));
            overlay(&mut merged, &entry.node, inner);
            let entry = plimsoll_core::yaml::MapEntry {
                key: entry.key.clone(),
                key_span: entry.key_span.clone(),
                node: merged,
            };
            live.as_map_mut().map(|map| map.insert_entry(entry));
        }
    } else {
        *live = overlay_items(live, manifest, shape).into();
    }
    live.span.clone_from(&manifest.span);
}

/// The manifest's items come in its order, and each of the others stays behind the item that it followed.
fn overlay_items(live: &Node, manifest: &Node, shape: Shape<'_>) -> Vec<Node> {
    let positions: HashMap<_, _> = shape.identities(manifest).into_iter().zip(0..).collect();
    let mut merged: Vec<Vec<Node>> = manifest.items().iter().map(|item| vec![item.clone()]).collect();
    let (mut leading, mut last_shared) = (Vec::new(), None::<usize>);
    let mut seen = HashSet::new();
    for (index, (identity, item)) in shape.identities(live).iter().zip(live.items()).enumerate() {
        let mut item = item.clone();
        if let Some(&position) = positions.get(identity) {
            // Nobody owns the parts of an item that is stored twice, so it is replaced.
            if !seen.insert(position) {
                item = Node::default();
            }
            overlay(&mut item, &manifest.items()[position], shape.child(live, &PathStep::Index(index)));
            merged[position][0] = item;
            last_shared = Some(position);
        } else {
            last_shared.map_or(&mut leading, |position| &mut merged[position]).push(item);
        }
    }
    leading.into_iter().chain(merged.into_iter().flatten()).collect()
}

/// Reports each field of `set` whose value differs between `live` and `merged`, at its path in `manifest`.
fn changed(
    set: &FieldSet,
    live: &Node,
    merged: &Node,
    manifest: &Node,
    shape: Shape<'_>,
    path: &Path,
    report: &mut impl FnMut(Path),
) {
    let in_manifest: HashMap<_, _> = shape.identities(manifest).into_iter().zip(0..).collect();
    let identities = shape.identities(live);
    for (element, subset) in set.children() {
        let Some(step) = element.step_in(live) else { continue };
        let own_step = match &step {
            PathStep::Index(index) => {
                identities.get(*index).and_then(|id| in_manifest.get(id)).copied().map(PathStep::Index)
            }
            key => Some(key.clone()),
        };
        let Some(own_step) = own_step else { continue };
        let (Some(old), Some(new), Some(written)) =
            (live.step(&step), element.find_in(merged), manifest.step(&own_step))
        else {
            continue;
        };
        let inner = shape.child(live, &step);
        if inner.merges(old, new) {
            changed(subset, old, new, written, inner, &path.join(own_step), report);
        } else if old != new {
            report(path.join(own_step));
        }
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    const SCHEMA: &str = "properties: {spec: {properties: {
        selector: {x-kubernetes-map-type: atomic},
        ports: {x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [port, protocol],
                items: {properties: {protocol: {default: TCP}}}}}}}";

    fn live(spec: &str, ours: &str, theirs: &str) -> Object {
        let entry =
            |manager, fields| format!("{{manager: {manager}, operation: Apply, fieldsV1: {{'f:spec': {fields}}}}}");
        let (ours, theirs) = (entry("plimsoll", ours), entry("other", theirs));
        Object { node: parse(&format!("{{metadata: {{managedFields: [{ours}, {theirs}]}}, spec: {spec}}}")) }
    }

    fn manifest(spec: &str) -> Object {
        Object { node: parse(&format!("{{spec: {spec}}}")) }
    }

    fn schema() -> Schema {
        Schema::parse_root(&parse(SCHEMA))
    }

    #[test]
    fn a_field_goes_only_if_it_was_ours_alone() {
        let live = live(
            "{kept: 1, dropped: {a: 1, default: 2}, shared: 3, theirs: 4, unowned: 5}",
            "{'f:kept': {}, 'f:dropped': {'f:a': {}}, 'f:shared': {}}",
            "{'f:shared': {}, 'f:theirs': {}}",
        );
        let merged = merge(&live, &manifest("{kept: 9}"), None);
        assert_eq!(merged.node["spec"], parse("{kept: 9, shared: 3, theirs: 4, unowned: 5}"));
        assert_eq!(replace(&live, &manifest("{kept: 9}"), None).node["spec"], parse("{kept: 9, unowned: 5}"));
    }

    #[test]
    fn items_merge_by_their_keys_and_atomic_values_are_replaced() {
        let item = |port| format!(r#"'k:{{"port":{port},"protocol":"TCP"}}': {{.: {{}}, 'f:port': {{}}}}"#);
        let live = live(
            "{selector: {a: 1}, ports: [{port: 1, protocol: TCP, x: 1}, {port: 2, protocol: TCP}, {port: 3, protocol: TCP}]}",
            &format!("{{'f:selector': {{}}, 'f:ports': {{{}, {}}}}}", item(1), item(3)),
            &format!("{{'f:ports': {{{}}}}}", item(2)),
        );
        let merged = merge(&live, &manifest("{selector: {b: 2}, ports: [{port: 4}, {port: 1}]}"), Some(&schema()));
        let expected =
            "{selector: {b: 2}, ports: [{port: 4}, {port: 1, protocol: TCP, x: 1}, {port: 2, protocol: TCP}]}";
        assert_eq!(merged.node["spec"], parse(expected));
    }

    #[test]
    fn only_a_changed_value_conflicts() {
        let live = live(
            "{same: 1, replicas: 8, map: {}, ports: [{port: 1, protocol: TCP, name: a}]}",
            "{}",
            r#"{'f:same': {}, 'f:replicas': {}, 'f:map': {}, 'f:ports': {'k:{"port":1,"protocol":"TCP"}': {'f:name': {}}}}"#,
        );
        let manifest = manifest("{same: 1, replicas: 2, map: {new: 1}, ports: [{port: 0}, {port: 1, name: b}]}");
        let found = conflicts(&live, &manifest, Some(&schema()));
        let fields: Vec<_> = found.iter().map(|conflict| format!("{} {}", conflict.manager, conflict.field)).collect();
        assert_eq!(fields, ["other spec.ports[1].name", "other spec.replicas"]);
    }
}
