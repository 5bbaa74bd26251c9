//! Values that an earlier default left in a stored object. Nobody owns them, so no apply removes them.

use std::collections::HashSet;

use plimsoll_check::schema::{ListType, Schema};
use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep, Result};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{Map, Node};

use super::fields::FieldSet;

/// Each candidate may cost a dry-run.
const MAX_CANDIDATES: usize = 64;

/// The leftovers that stand in the way of an apply.
#[derive(Clone, Debug)]
pub struct Leftovers {
    /// Where they are in the live object.
    pub paths: Vec<Path>,
    /// The object as it will be stored, without them.
    pub stored: Object,
}

struct Candidate {
    in_live: Path,
    in_merged: Path,
}

/// Finds the fewest leftovers without which `accepts` takes `merged`, the refused result of applying `manifest`.
pub fn find(
    live: &Object,
    manifest: &Object,
    merged: &Object,
    accepts: &mut dyn FnMut(&Object) -> Result<bool>,
) -> Result<Option<Leftovers>> {
    let mut candidates = candidates(live, manifest, merged);
    candidates.truncate(MAX_CANDIDATES);
    let removal = |chosen: &[&Candidate]| {
        let mut stored = merged.clone();
        chosen.iter().for_each(|candidate| drop(stored.node.remove_at(&candidate.in_merged)));
        Leftovers { paths: chosen.iter().map(|candidate| candidate.in_live.clone()).collect(), stored }
    };
    for candidate in &candidates {
        let one = removal(&[candidate]);
        if accepts(&one.stored)? {
            return Ok(Some(one));
        }
    }
    let mut chosen: Vec<_> = candidates.iter().collect();
    if chosen.len() < 2 || !accepts(&removal(&chosen).stored)? {
        return Ok(None);
    }
    // From the end, so that a whole map is spared before any of its parts.
    for index in (0..chosen.len()).rev() {
        let spared = chosen.remove(index);
        if chosen.is_empty() || !accepts(&removal(&chosen).stored)? {
            chosen.insert(index, spared);
        }
    }
    Ok(Some(removal(&chosen)))
}

/// Warns of each leftover in `stored`, the result of applying `manifest`, that `schema` would not default again.
pub fn kept(live: &Object, manifest: &Object, stored: &Object, schema: &Schema) -> Vec<Diagnostic> {
    let mut warned: Vec<(Path, Diagnostic)> = Vec::new();
    for Candidate { in_merged: path, .. } in candidates(live, manifest, stored) {
        let mut fresh = stored.node.clone();
        let value = fresh.remove_at(&path);
        schema.apply_defaults(&mut fresh);
        let default = fresh.at(&path);
        if default == value.as_ref() || warned.iter().any(|(inside, _)| inside.starts_with(&path)) {
            continue;
        }
        let now = default
            .map_or("the CRD has no default for it".into(), |default| format!("the CRD's default is now {default}"));
        let warning =
            Diagnostic::warning(Code::LeftoverDefault, format!("{path} keeps a value that no manifest set; {now}"))
                .note("an earlier default left it there, or a mutating webhook")
                .help("set the field to choose its value; if you then take it out again, it is removed");
        warned.push((path.clone(), manifest.blame(path, warning)));
    }
    warned.into_iter().map(|(_, warning)| warning).collect()
}

/// The server records no owner for an empty list that merges, so no apply removes one. Takes those that `manifest`
/// lacks out of `merged`, with each map that then has nothing but defaults.
pub fn drop_empty_lists(live: &Object, manifest: &Object, merged: &mut Object, schema: Option<&Schema>) {
    let mut emptied = HashSet::new();
    for Candidate { in_merged: path, .. } in candidates(live, manifest, merged) {
        let Some((value, parent)) = merged.node.at(&path).zip(path.parent()) else { continue };
        let own_schema = schema.and_then(|schema| schema.at(&path));
        let goes = match value.as_list() {
            Some(items) => items.is_empty() && own_schema.is_none_or(|it| it.list_type != ListType::Atomic),
            None => emptied.contains(&path) && has_only_defaults(value, own_schema),
        };
        let required = schema.and_then(|schema| schema.at(&parent)).map(|it| &it.required[..]).unwrap_or_default();
        if goes && !required.iter().any(|key| path.steps().last() == Some(&key.into())) {
            merged.node.remove_at(&path);
            emptied.insert(parent);
        }
    }
}

/// Takes out of `merged` the values that seem to be nobody's and that the server's own apply would remove.
pub fn drop_as_the_server_does(live: &Object, manifest: &Object, merged: &mut Object, applied: &Object) {
    for Candidate { in_merged: path, .. } in candidates(live, manifest, merged) {
        if applied.node.at(&path).is_none() {
            merged.node.remove_at(&path);
        }
    }
}

fn has_only_defaults(map: &Node, schema: Option<&Schema>) -> bool {
    let mut defaults = Node::from(Map::new());
    schema.into_iter().for_each(|schema| schema.apply_defaults(&mut defaults));
    map.fields().all(|(key, value)| defaults.get(key) == Some(value))
}

/// The stored values that outlast the apply although neither the manifest nor another manager sets them.
/// The parts of a map come before the map.
fn candidates(live: &Object, manifest: &Object, merged: &Object) -> Vec<Candidate> {
    let mut search = Search { at: Candidate { in_live: Path::root(), in_merged: Path::root() }, found: Vec::new() };
    // With no record of owners, anything could be somebody's.
    if !live.managed_fields().is_empty() {
        let (ours, others) = (FieldSet::ours(live), FieldSet::others(live));
        search.descend(Sides {
            live: &live.node,
            merged: &merged.node,
            manifest: Some(&manifest.node),
            ours: Some(&ours),
            others: Some(&others),
        });
    }
    search.found
}

/// One place in the object, as each party has it.
#[derive(Clone, Copy)]
struct Sides<'a> {
    live: &'a Node,
    merged: &'a Node,
    manifest: Option<&'a Node>,
    ours: Option<&'a FieldSet>,
    others: Option<&'a FieldSet>,
}

struct Search {
    at: Candidate,
    found: Vec<Candidate>,
}

impl Search {
    fn descend(&mut self, sides: Sides) {
        let is_root = self.at.in_live.is_root();
        let is_content = |key: &str| !is_root || !matches!(key, "apiVersion" | "kind" | "metadata" | "status");
        for (key, _) in sides.live.fields().filter(|(key, _)| is_content(key)) {
            self.enter(sides, key.into(), key.into(), sides.manifest.and_then(|manifest| manifest.get(key)));
        }
        // Only the items of a keyed list have parts that can be owned.
        for (element, _) in
            sides.ours.filter(|_| sides.live.as_list().is_some()).into_iter().flat_map(FieldSet::children)
        {
            let written = sides.manifest.and_then(|manifest| element.find_in(manifest));
            if let (Some(in_live), Some(in_merged), Some(_)) =
                (element.step_in(sides.live), element.step_in(sides.merged), written)
            {
                self.enter(sides, in_live, in_merged, written);
            }
        }
    }

    fn enter(&mut self, sides: Sides, in_live: PathStep, in_merged: PathStep, manifest: Option<&Node>) {
        let Some((live, merged)) = sides.live.step(&in_live).zip(sides.merged.step(&in_merged)) else { return };
        let ours = sides.ours.and_then(|ours| ours.child(sides.live, &in_live));
        let others = sides.others.and_then(|others| others.child(sides.live, &in_live));
        if others.is_some_and(FieldSet::is_leaf) {
            return;
        }
        self.at.in_live.push(in_live);
        self.at.in_merged.push(in_merged);
        self.descend(Sides { live, merged, manifest, ours, others });
        if manifest.is_none() && others.is_none() && live == merged {
            self.found.push(Candidate { in_live: self.at.in_live.clone(), in_merged: self.at.in_merged.clone() });
        }
        self.at.in_live.pop();
        self.at.in_merged.pop();
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;
    use crate::plan::merge::merge;

    fn live() -> Object {
        let node = parse(
            "metadata:
               managedFields:
                 - {manager: plimsoll, operation: Apply, fieldsV1: {f:spec: {f:ours: {}}}}
                 - {manager: other, operation: Update, fieldsV1: {f:spec: {f:theirs: {}}}}
             \nspec: {ours: 1, theirs: 1, a: 1, b: 1, nested: {c: 1, d: 1}}",
        );
        Object { node }
    }

    fn removed(forbidden: &[&str]) -> Option<Vec<String>> {
        let (live, manifest) = (live(), Object { node: parse("spec: {ours: 2}") });
        let mut accepts =
            |object: &Object| Ok(forbidden.iter().all(|path| object.node["spec"].at(&Path::parse(path)).is_none()));
        let removal = find(&live, &manifest, &merge(&live, &manifest, None), &mut accepts).unwrap()?;
        Some(removal.paths.iter().map(Path::to_string).collect())
    }

    #[test]
    fn no_more_is_removed_than_stands_in_the_way() {
        assert_eq!(removed(&["nested.c"]).unwrap(), ["spec.nested.c"]);
        assert_eq!(removed(&["nested"]).unwrap(), ["spec.nested"]);
        assert_eq!(removed(&["a", "nested.d"]).unwrap(), ["spec.a", "spec.nested.d"]);
    }

    #[test]
    fn what_somebody_set_is_never_removed() {
        assert_eq!(removed(&["theirs"]), None);
        assert_eq!(removed(&["ours", "a"]), None);
    }

    #[test]
    fn only_a_value_that_is_no_longer_the_default_is_worth_a_warning() {
        let schema = "properties: {spec: {properties: {a: {default: 1}, b: {default: 2}, nested: {properties: {c: {default: 1}}}}}}";
        let (live, manifest) = (live(), Object { node: parse("spec: {ours: 1}") });
        let warnings = kept(&live, &manifest, &live, &Schema::parse_root(&parse(schema)));
        assert_eq!(
            warnings.iter().map(|warning| warning.field.as_ref().unwrap().to_string()).collect::<Vec<_>>(),
            ["spec.b", "spec.nested.d"]
        );
    }
}
