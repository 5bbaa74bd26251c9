//! `--kind`, which takes a kind as kubectl does.

use std::collections::BTreeSet;

use plimsoll_core::diagnostic::{count, suggest};
use plimsoll_core::object::ObjectId;

use super::ReleaseChanges;

const SHORT_NAMES: [(&str, &str); 15] = [
    ("cj", "cronjob"),
    ("cm", "configmap"),
    ("crd", "customresourcedefinition"),
    ("crds", "customresourcedefinition"),
    ("deploy", "deployment"),
    ("ds", "daemonset"),
    ("hpa", "horizontalpodautoscaler"),
    ("ing", "ingress"),
    ("netpol", "networkpolicy"),
    ("ns", "namespace"),
    ("pdb", "poddisruptionbudget"),
    ("pvc", "persistentvolumeclaim"),
    ("sa", "serviceaccount"),
    ("sts", "statefulset"),
    ("svc", "service"),
];

pub fn is_wanted(kinds: &[String], id: &ObjectId) -> bool {
    kinds.is_empty() || kinds.iter().any(|typed| names(typed, id))
}

fn names(typed: &str, id: &ObjectId) -> bool {
    let (typed, kind) = (typed.to_lowercase(), id.kind.to_lowercase());
    let (name, group) = typed.split_once('.').unwrap_or((&typed, id.group()));
    let is_kind = matches!(name.strip_prefix(&kind), Some("" | "s" | "es"))
        || name.strip_suffix("ies").is_some_and(|stem| kind.strip_suffix('y') == Some(stem))
        || SHORT_NAMES.contains(&(name, &kind));
    is_kind && group == id.group()
}

/// Says what the filter has hidden, so that a misspelt kind does not pass for no change.
pub fn notices(kinds: &[String], releases: &[ReleaseChanges<'_>]) -> Vec<String> {
    let changes = || releases.iter().filter_map(|release| release.changes).flat_map(|plan| plan.changes());
    let mut lines = Vec::new();
    for typed in kinds.iter().filter(|typed| !changes().any(|change| names(typed, &change.id))) {
        let known = BTreeSet::from_iter(changes().map(|change| change.id.kind.as_str()));
        let end = suggest(typed, known).map_or(".".into(), |kind| format!("; did you mean {kind}?"));
        lines.push(format!("No object is of the kind {typed}{end}"));
    }
    let hidden = changes().filter(|change| change.is_write() && !is_wanted(kinds, &change.id)).count();
    lines.extend((hidden > 0).then(|| format!("--kind hides {}.", count(hidden, "change"))));
    lines
}
