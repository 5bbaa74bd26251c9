//! Plans what becomes of the objects that leave a release.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::object::{Object, ObjectId, Stage, is_built_in_group};

use super::claim_dependencies::ClaimDependencies;
use super::deferral::{Position, Schedule};
use super::peers::Peers;
use super::snapshot::Snapshot;
use super::task::{Precondition, Removal, Task};
use super::{Action, Change, Kept, OnWait, Operation, Phase, ReleasePlan, Retry, Step};
use crate::cluster::{Preconditions, Preview, Resource};
use crate::release;
use crate::release::{InventoryEntry, ReleaseId};

/// An entry of the inventory with no manifest, and where to find its object; `None` if the kind is gone.
pub(super) type RemovedEntry = (InventoryEntry, Option<Resource>);

/// Why `live` must not be deleted although its entry has no manifest.
pub fn reason_to_keep(entry: &InventoryEntry, live: &Object, release: &ReleaseId) -> Option<&'static str> {
    if entry.owns(release, live) {
        return live.reason_to_survive();
    }
    Some(match live.annotation(release::ANNOTATION) {
        Some(owner) if owner != release.to_string() => "it now belongs to another release",
        _ => "it is no longer the object that the release made",
    })
}

/// A group that cannot be discovered is unknown, not absent: its objects stay in the inventory.
pub(super) fn removed_entries(
    cluster: &Preview,
    plan: &ReleasePlan,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<RemovedEntry>> {
    let staying: HashSet<_> = plan.objects.iter().map(Object::id).collect();
    let entries =
        plan.record.inventory.iter().filter(|entry| entry.stage != Stage::Crds && !staying.contains(&entry.id));
    let mut removed: Vec<RemovedEntry> = Vec::new();
    for entry in entries.filter(|_| !plan.options.no_prune) {
        let same_kind =
            |(last, _): &&RemovedEntry| last.id.api_version == entry.id.api_version && last.id.kind == entry.id.kind;
        let known = removed.last().filter(same_kind).map(|(_, resource)| Ok(resource.clone()));
        match known.unwrap_or_else(|| cluster.resource_at_any_version(&entry.id)) {
            Ok(resource) => removed.push((entry.clone(), resource)),
            Err(error) if error.ends_the_run() => return Err(error.into()),
            Err(error) => diagnostics.push(not_pruned(&entry.id, &error.to_string())),
        }
    }
    Ok(removed)
}

/// Custom resources go first, while their operator can still finish their finalizers. The rest go in reverse.
pub(super) fn plan_deletes(
    cluster: &Preview,
    on_wait: OnWait<'_>,
    plan: &mut ReleasePlan,
    peers: &Peers,
    removed: Vec<RemovedEntry>,
    snapshot: &Snapshot,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let recorded_uid = |change: &Change| change.task.entry()?.uid.clone();
    let staying: HashSet<_> = plan.changes().filter_map(recorded_uid).collect();
    let mut needs = ClaimDependencies::new(cluster, plan, &removed, snapshot);
    if plan.operation == Operation::Delete {
        needs.warn_of_values_in_record(plan, diagnostics)?;
    }
    let mut deleted = Vec::new();
    for (entry, resource) in removed {
        if snapshot.is_unreadable(&entry.id) {
            diagnostics.push(not_pruned(&entry.id, "its conversion webhook does not answer"));
            continue;
        }
        // One object may be served by two groups, and the release may have moved from one to the other.
        let live = snapshot.get(&entry.id).filter(|live| !staying.contains(&Precondition::of(live).uid));
        if live.as_ref().is_some_and(|live| entry.owns(&plan.release, live)) && peers.plan_move(plan, &entry.id) {
            continue;
        }
        let mut reason = live.as_ref().map(|live| reason_to_keep(&entry, live, &plan.release));
        if let Some(live) = &live {
            diagnostics.extend(live.misspelt_keep());
            if reason == Some(None) {
                reason = Some(needs.reason_to_keep(live)?);
            }
        }
        match (reason, resource) {
            (Some(None), Some(resource)) => deleted.push((entry, resource)),
            (reason, _) => {
                match reason.flatten() {
                    Some(reason) => tracing::debug!("{}: skipped and kept, since {reason}", entry.id),
                    None => tracing::debug!("{}: skipped, since there is nothing left to delete", entry.id),
                }
                plan.change_set.kept.extend(reason.flatten().map(|reason| Kept {
                    id: entry.id.clone(),
                    reason: reason.into(),
                    has_a_warning: false,
                }));
                plan.change_set.forgotten.push(entry.id);
            }
        }
    }

    plan.schedule.writes.extend(deleted.iter().map(|(entry, _)| (entry.id.clone(), position(entry))));
    let retry = Retry::new(cluster, &plan.schedule, on_wait);
    let diffs = cluster.try_each(&deleted, |(entry, resource)| {
        let live = snapshot.get(&entry.id).unwrap_or_else(|| Object::named(&entry.id));
        diff_removal(cluster, &plan.schedule, &retry, entry, resource, &live)
    })?;

    let mut steps: BTreeMap<_, Vec<Change>> = BTreeMap::new();
    for ((entry, _), (change, refusal)) in deleted.iter().zip(diffs) {
        diagnostics.extend(refusal);
        let is_custom = !is_built_in_group(entry.id.group());
        let stage = if is_custom { Stage::CustomResources } else { entry.stage };
        steps.entry(Reverse((is_custom, entry.wave, stage))).or_default().push(change);
    }
    for (Reverse((_, _, stage)), changes) in steps {
        plan.change_set.steps.push(Step { phase: Phase::Prune(stage), changes });
    }
    Ok(())
}

fn diff_removal(
    cluster: &Preview,
    schedule: &Schedule,
    retry: &Retry<'_>,
    entry: &InventoryEntry,
    resource: &Resource,
    live: &Object,
) -> Result<(Change, Option<Diagnostic>)> {
    let task = Task::Delete(Box::new(Removal {
        entry: entry.clone(),
        precondition: Precondition::of(live),
        has_dependents: false,
    }));
    let change = Change::new(Action::Delete, entry.id.clone()).between(Some(live), None);
    let change = Change { task, masked: entry.masked.clone(), ..change };

    let api = cluster.api(resource, live.namespace()).dry_run();
    let delete = || api.delete(live.name(), Preconditions::default());
    let answer = match delete() {
        Err(error) if schedule.will_lift(&error, live, resource, position(entry)) => {
            tracing::debug!("{}: predicted, since an earlier step will lift the server's refusal", entry.id);
            return Ok((Change { predicted: true, ..change }, None));
        }
        Err(error) if error.is_webhook_down() => retry.request(live, delete),
        answer => answer,
    };
    match answer {
        Ok(_) => Ok((change, None)),
        Err(error) if error.ends_the_run() || error.is_webhook_down() => Err(error.during("delete it").object(live)),
        Err(error) => {
            let help = "it stays in the inventory; put it back in the release, or pass --no-prune";
            Ok((change, Some(error.during("delete it").object(live).help(help))))
        }
    }
}

/// Prunes follow every write. Among them it only matters what is deleted after the release's webhooks have gone.
fn position(entry: &InventoryEntry) -> Position {
    let outlives_webhooks = entry.stage < Stage::Webhooks && is_built_in_group(entry.id.group());
    (Some(i32::MAX), if outlives_webhooks { Stage::CustomResources } else { Stage::Webhooks })
}

fn not_pruned(id: &ObjectId, reason: &str) -> Diagnostic {
    Diagnostic::warning(Code::NotPruned, format!("it has left the release, but cannot be read: {reason}"))
        .object(id)
        .help("it stays in the inventory, and a later run prunes it")
}
