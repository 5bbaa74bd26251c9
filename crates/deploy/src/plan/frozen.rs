//! Lists with a repeated item in a Job or a Pod that another tool made. These kinds cannot be changed, not even to a
//! list that means the same, so the list is left out of the apply for as long as the manifest has it as it is stored.

use plimsoll_check::schema::Schema;
use plimsoll_core::diagnostic::{Path, PathStep};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{Node, Value};

/// Those that `manifest` has as they are stored.
pub fn lists_as_written(live: &Object, manifest: &Object, schema: Option<&Schema>) -> Vec<Path> {
    let mut paths = lists_with_repeats(live, schema);
    paths.retain(|path| manifest.node.at(path).zip(live.node.at(path)).is_some_and(|(a, b)| is_stored_as(a, b)));
    paths
}

/// Gives `merged` each list as it is stored, or if the manifest has changed it, as it is sent. Nobody owns its items,
/// so a merge would keep those that the manifest drops.
pub fn settle(live: &Object, manifest: &Object, payload: &Object, schema: Option<&Schema>, merged: &mut Object) {
    let unchanged = lists_as_written(live, manifest, schema);
    // In a Pod, a list that differs may be the work of a webhook.
    let paths = if live.is("", "Pod") { unchanged.clone() } else { lists_with_repeats(live, schema) };
    for path in paths {
        let source = if unchanged.contains(&path) { live } else { payload };
        merged.node.remove_at(&path);
        let parent = path.parent().and_then(|parent| merged.node.at_mut(&parent));
        if let (Some(parent), Some(PathStep::Key(key)), Some(list)) =
            (parent, path.steps().last(), source.node.at(&path))
        {
            *parent.slot(key) = list.clone();
        }
    }
}

fn lists_with_repeats(live: &Object, schema: Option<&Schema>) -> Vec<Path> {
    let mut paths = Vec::new();
    if let Some(schema) = schema.filter(|_| live.is("batch", "Job") || live.is("", "Pod")) {
        schema.walk(&live.node, &mut |path, list, node| {
            if path.steps().first() == Some(&"spec".into()) && !list.repeats(node.items()).is_empty() {
                paths.push(path.clone());
            }
        });
    }
    paths
}

/// Whether `stored` is `written` with defaults.
fn is_stored_as(written: &Node, stored: &Node) -> bool {
    match &written.value {
        Value::List(items) => {
            items.len() == stored.items().len() && items.iter().zip(stored.items()).all(|(a, b)| is_stored_as(a, b))
        }
        Value::Map(map) => map.iter().all(|(key, value)| is_stored_as(value, &stored[key.as_str()])),
        _ => written == stored || (stored.is_null() && written.as_str() == Some("")) || written.is_null(),
    }
}
