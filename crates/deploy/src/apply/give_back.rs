//! Returns an object that a failed run adopted, or moved from another release, to whoever had it before.

use plimsoll_core::object::Object;
use serde_json::json;

use super::hand_back::{MANAGED_BY, give_fields};
use crate::cluster::{self, Cluster, Patch};
use crate::plan::{Change, PackedNode, ReleasePlan, Task};
use crate::release::{self, helm};

/// Whether the change takes an object from outside the release. Those of Helm's release of the same name are its own.
pub(super) fn takes_an_object(plan: &ReleasePlan, change: &Change) -> bool {
    let is_taken = matches!(&change.task, Task::Write(write) if write.adopts || write.moves_from.is_some());
    is_taken && !plan.record.inventory.get(&change.id).is_some_and(|entry| entry.from_helm)
}

/// Puts back the marks that say whose the object is. Without our annotation, no run of this release deletes it.
pub(super) fn give_back(cluster: &Cluster, plan: &ReleasePlan, change: &Change) -> cluster::Result<()> {
    let Task::Write(write) = &change.task else { return Ok(()) };
    let api = cluster.api(&write.resource, change.id.namespace.as_deref());
    let is_ours = |live: &Object| live.annotation(release::ANNOTATION) == Some(plan.release.to_string().as_str());
    let Some(live) = api.get(&change.id.name)?.filter(is_ours) else { return Ok(()) };

    let before = Object { node: change.before.as_ref().map(PackedNode::unpack).unwrap_or_default() };
    let owner = before.annotation(release::ANNOTATION);
    let mut metadata = json!({"uid": live.metadata()["uid"], "annotations": {release::ANNOTATION: owner}});
    let helms = helm::owner(&before).filter(|_| owner.is_none());
    if let Some(helms) = &helms {
        metadata["annotations"][helm::NAME_ANNOTATION] = json!(helms.name);
        metadata["annotations"][helm::NAMESPACE_ANNOTATION] = json!(helms.namespace);
        metadata["labels"] = json!({MANAGED_BY: "Helm"});
    }
    let given = api.patch(live.name(), &Patch::Merge(json!({"metadata": metadata}).into()))?;
    if helms.is_some() { give_fields(cluster, api, given) } else { Ok(()) }
}
