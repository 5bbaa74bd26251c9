//! Removes duplicate list items without changing what the list means. A plain create accepts them, but server-side
//! apply does not.

mod env_vars;

use std::collections::{BTreeSet, HashMap};

use plimsoll_core::diagnostic::{Path, PathStep};
use plimsoll_core::object::{Object, is_built_in_group};
use plimsoll_core::yaml::Node;

use crate::schema::Schema;

/// Removes the duplicate items from the lists of a built-in kind, wherever that keeps their meaning.
pub fn remove_duplicate_items(schema: &Schema, object: &mut Object) {
    if !is_built_in_group(object.group()) {
        return;
    }
    let mut lists = Vec::new();
    schema.walk(&object.node, &mut |path, list, node| {
        if !list.repeats(node.items()).is_empty() {
            lists.extend(deduplicated(path, list, node.items()).ok().map(|items| (path.clone(), items)));
        }
    });
    for (path, items) in lists {
        object.node.at_mut(&path).and_then(Node::as_list_mut).into_iter().for_each(|list| list.clone_from(&items));
    }
}

/// The list at `path` with each item once. If that is impossible, the error gives the reason, unless it is obvious.
pub(super) fn deduplicated(path: &Path, list: &Schema, items: &[Node]) -> Result<Vec<Node>, Option<&'static str>> {
    let Some(PathStep::Key(name)) = path.steps().last() else { return Err(None) };
    match name.as_str() {
        "env" => env_vars::deduplicated(items).ok_or(Some(
            "the later entry is optional, so which of them counts is known only when the container starts",
        )),
        // No client may repeat a port of a Service, a volume or a container.
        "ports" if list.key_of(&Node::NULL).all(|(key, _)| key != "containerPort") => Err(None),
        "ports" | "imagePullSecrets" | "hostAliases" | "secrets" | "finalizers" => {
            merged(list, items).ok_or(Some("they differ, so they cannot be sent as one"))
        }
        _ => Err(None),
    }
}

/// Each repeat becomes part of the first of its kind, unless it contradicts that one.
fn merged(list: &Schema, items: &[Node]) -> Option<Vec<Node>> {
    let firsts: HashMap<_, _> = list.repeats(items).into_iter().collect();
    let mut merged = items.to_vec();
    for index in BTreeSet::from_iter(firsts.keys()) {
        for (key, value) in items[*index].fields() {
            let own = merged[firsts[index]].slot(key);
            if let Some(names) = own.as_list_mut() {
                names.extend(value.items().iter().cloned());
            } else if own.is_null() || *own == *value {
                *own = value.clone();
            } else {
                return None;
            }
        }
    }
    Some(merged.into_iter().enumerate().filter(|(index, _)| !firsts.contains_key(index)).map(|(_, it)| it).collect())
}
