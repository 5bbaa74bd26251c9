//! A plan for programs. It leaves nothing out.

use plimsoll_core::yaml::Node;
use plimsoll_deploy::plan::Change;
use serde_json::{Value, json};

use super::object::{body, comparison};
use super::{Disclosure, ReleaseChanges};

pub fn changes(releases: &[ReleaseChanges<'_>], disclosure: Disclosure<'_>) -> Vec<Value> {
    let mut entries = Vec::new();
    for release in releases {
        let changes = release.changes.iter().flat_map(|plan| plan.changes());
        entries.extend(changes.map(|change| entry(release.name, change, disclosure)));
    }
    entries
}

pub fn kept(releases: &[ReleaseChanges<'_>], disclosure: Disclosure<'_>) -> Vec<Value> {
    let mut entries = Vec::new();
    for release in releases {
        for kept in release.changes.iter().flat_map(|plan| &plan.kept) {
            entries.push(json!({"release": release.name, "object": disclosure.id(&kept.id), "reason": kept.reason}));
        }
    }
    entries
}

fn entry(release: &str, change: &Change, disclosure: Disclosure<'_>) -> Value {
    let object = disclosure.id(&change.id);
    let mut entry =
        json!({"release": release, "action": change.action, "object": object, "predicted": change.predicted});
    if !change.is_write() {
        return entry;
    }
    entry["diff"] = body(change, disclosure).iter().map(|line| format!("{line}\n")).collect::<String>().into();
    if !change.also_deleted.is_empty() {
        entry["alsoDeleted"] = change.also_deleted.iter().map(|id| json!(disclosure.id(id))).collect();
    }
    if let Some(comparison) = comparison(change) {
        let mut changes = Node::from(json!(comparison));
        changes.walk_mut(&mut |node| {
            if let Some(text) = node.as_str() {
                *node = disclosure.line(&change.id, text).into();
            }
        });
        entry["crdChanges"] = json!(changes);
    }
    entry
}
