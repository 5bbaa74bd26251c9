//! One change, written out in full.

use plimsoll_check::schema::{self, ChangeKind, Comparison, CrdChange, Risk};
use plimsoll_core::object::{MASK, Object, ObjectId};
use plimsoll_core::yaml::Node;
use plimsoll_deploy::plan::{Change, PackedNode};

use super::{Disclosure, mask, unified};

/// kubectl keeps a copy of the whole object here, a Secret's values included.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// How many objects of one kind are named among those that go with a change.
const MOST_NAMED: usize = 5;

pub fn heading(change: &Change, disclosure: Disclosure<'_>) -> String {
    format!("{} {}{}", change.action, disclosure.id(&change.id), if change.predicted { " (predicted)" } else { "" })
}

/// The lines under a change's heading. Each starts with a sign, which gives its colour.
pub fn body(change: &Change, disclosure: Disclosure<'_>) -> Vec<String> {
    let mut lines = remarks(change, &change.notes, disclosure);
    if let Some(comparison) = comparison(change) {
        lines.extend(comparison.changes.iter().map(|it| disclosure.line(&change.id, &crd_line(it))));
        lines.extend(crd_steps(change, disclosure));
        return lines;
    }
    let [before, after] = masked(unpack([&change.before, &change.after]), change, disclosure);
    lines.extend(unified::lines(&before, &after));
    lines
}

/// A side that is missing becomes null.
pub fn unpack(sides: [&Option<PackedNode>; 2]) -> [Node; 2] {
    sides.map(|side| side.as_ref().map(PackedNode::unpack).unwrap_or_default())
}

/// The two sides as they may be shown.
pub fn masked([mut before, mut after]: [Node; 2], change: &Change, disclosure: Disclosure<'_>) -> [Node; 2] {
    for side in [&mut before, &mut after] {
        let copy = side.get_mut("metadata").and_then(|metadata| metadata.get_mut("annotations")?.get_mut(LAST_APPLIED));
        copy.into_iter().for_each(|copy| *copy = MASK.into());
    }
    match disclosure {
        Disclosure::Mask(secrets) => mask::hide(&mut before, &mut after, secrets, &change.masked),
        Disclosure::Show => [&mut before, &mut after].into_iter().for_each(mask::decode),
    }
    [before, after]
}

/// What the two sides do not show: `notes`, and the objects that go with the change.
pub fn remarks(change: &Change, notes: &[String], disclosure: Disclosure<'_>) -> Vec<String> {
    let lines = notes.iter().map(|note| format!("# {note}")).chain(also_deleted(change, disclosure));
    lines.map(|line| disclosure.line(&change.id, &line)).collect()
}

pub fn crd_steps(change: &Change, disclosure: Disclosure<'_>) -> Vec<String> {
    let steps = change.crd.iter().flat_map(|crd| crd.notable_steps());
    steps.map(|step| disclosure.line(&change.id, &format!("! {step}"))).collect()
}

/// A line for each object that goes with a change. Of a kind that holds no data, only the first few are named.
fn also_deleted(change: &Change, disclosure: Disclosure<'_>) -> Vec<String> {
    let mut kinds = Vec::from_iter(change.also_deleted.chunk_by(|a, b| a.kind == b.kind));
    let holds_data = |ids: &[ObjectId]| ids.iter().any(|id| id.kind.starts_with("PersistentVolume"));
    kinds.sort_by_key(|ids| !holds_data(ids));
    let mut lines = Vec::new();
    for ids in kinds {
        let (named, rest) = ids.split_at(if holds_data(ids) { ids.len() } else { ids.len().min(MOST_NAMED) });
        lines.extend(named.iter().map(|id| format!("! also deletes {}", disclosure.id(id))));
        lines.extend(rest.first().map(|id| format!("! also deletes {} more of the kind {}", rest.len(), id.kind)));
    }
    lines
}

/// For a CRD, what changes field by field.
pub fn comparison(change: &Change) -> Option<Comparison> {
    if let Some(crd) = &change.crd {
        return Some(crd.comparison.clone());
    }
    if !change.id.is("apiextensions.k8s.io", "CustomResourceDefinition") {
        return None;
    }
    let [before, after] = unpack([&change.before, &change.after]).map(|node| Object { node });
    Some(schema::compare(&before, &after))
}

pub fn crd_line(change: &CrdChange) -> String {
    let sign = match change.effect {
        ChangeKind::Added => '+',
        ChangeKind::Removed => '-',
        ChangeKind::Changed => '~',
    };
    match risk_name(change.risk) {
        Some(risk) => format!("{sign} {change} [{risk}]"),
        None => format!("{sign} {change}"),
    }
}

pub fn risk_name(risk: Risk) -> Option<&'static str> {
    match risk {
        Risk::Safe => None,
        Risk::Behaviour => Some("changes behaviour"),
        Risk::Invalidates => Some("can invalidate objects"),
        Risk::Loses => Some("can lose data"),
    }
}
