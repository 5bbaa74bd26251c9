//! Works out what the cluster removes along with a delete, a recreate or a scale-down, and what must be kept.

mod owners;
mod reads;
mod shared;
mod stateful_set;

use std::collections::HashSet;

pub use owners::{Cascade, ObjectRef, is_crd};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, count};
use plimsoll_core::object::{Object, ObjectId, is_built_in_group};
pub use reads::OwnerReads;
pub use stateful_set::StatefulSet;

use super::{Action, Change, ChangeSet, Kept, PackedNode, Precondition, Task};
use crate::cluster::{self, Preview, Resource};

/// The most claims named in a warning. The plan names all.
const MOST_NAMED: usize = 5;

pub fn claims() -> Resource {
    Resource::namespaced("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
}

fn volumes() -> Resource {
    Resource::cluster_scoped("v1", "PersistentVolume", "persistentvolumes")
}

/// Whether a controller may give the object claims at any moment.
pub fn may_own_claims(id: &ObjectId) -> bool {
    id.is("apps", "StatefulSet") || owners::is_crd(id) || !is_built_in_group(id.group())
}

impl Change {
    /// The live object that the change deletes.
    pub fn deleted_object(&self) -> Option<ObjectRef> {
        let uid = match (self.action, &self.task, &self.crd) {
            (Action::Delete, Task::Delete(removal), _) => removal.precondition.uid.clone(),
            (Action::Delete, _, Some(crd)) => Precondition::of(&crd.served).uid,
            (Action::Recreate, Task::Write(write), _) => write.precondition.as_ref()?.uid.clone(),
            _ => return None,
        };
        Some(ObjectRef { id: self.id.clone(), uid })
    }

    fn sides(&self) -> [Object; 2] {
        [&self.before, &self.after]
            .map(|side| Object { node: side.as_ref().map(PackedNode::unpack).unwrap_or_default() })
    }

    /// Whether it replaces a StatefulSet with one that takes over its running Pods.
    fn orphans_pods(&self) -> bool {
        self.action == Action::Recreate && {
            let [before, after] = self.sides();
            StatefulSet::of(&before).is_some_and(|set| set.hands_pods_to(&after))
        }
    }
}

/// Adds to `change_set` what goes with its changes, and what is kept from going. `manifests` are those that it applies.
pub(super) fn add_side_effects(
    cluster: &Preview,
    reads: &OwnerReads,
    manifests: &[Object],
    change_set: &mut ChangeSet,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    follow_owners(cluster, reads, change_set, diagnostics)?;
    follow_crds(change_set, diagnostics);
    for change in change_set.changes_mut() {
        let Task::Write(write) = &change.task else { continue };
        let manifest = &manifests[write.index];
        if change.id.is("apps", "StatefulSet") {
            diagnostics.extend(scale_down(cluster, manifest, change)?);
        } else if change.id.is("", "PersistentVolumeClaim") && change.action == Action::Recreate {
            let warning = Diagnostic::warning(Code::ClaimsDeleted, "recreating it gives up its volume, with the data");
            let help = "to keep the data, give the new claim another name instead";
            diagnostics.push(manifest.blame(Path::parse("metadata.name"), warning.help(help)));
        }
    }
    follow_claims(cluster, change_set)
}

fn follow_owners(
    cluster: &Preview,
    reads: &OwnerReads,
    change_set: &mut ChangeSet,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let deleted: Vec<_> = change_set.changes().filter_map(Change::deleted_object).collect();
    if deleted.is_empty() {
        return Ok(());
    }
    let cascade = Cascade::of(cluster, reads, &deleted, &change_set.members())
        .map_err(|error| error.during("see what the deleted objects own"))?;
    let staying = Vec::from_iter(cascade.dependents.iter().filter(|it| it.reason_to_stay.is_some()));
    let refusals = cluster.try_each(&staying, |dependent| {
        match dependent.detach(cluster, cluster.api(&dependent.resource, dependent.id.namespace.as_deref()).dry_run()) {
            Err(error) if error.ends_the_run() => Err(error),
            answer => Ok(answer.err().filter(|error| !error.is_webhook_down())),
        }
    })?;
    let listed: HashSet<_> = change_set.kept.iter().map(|kept| kept.id.clone()).collect();
    for (dependent, refusal) in staying.into_iter().zip(refusals) {
        let (id, owner) = (&dependent.id, &deleted[dependent.root].id);
        let action = format!("keep it from being deleted with {owner}");
        diagnostics.extend(refusal.map(|error| error.during(&action).object(id)));
        let reason = dependent.reason_to_stay.filter(|_| !listed.contains(id));
        change_set.kept.extend(reason.map(|reason| Kept {
            id: id.clone(),
            reason: reason.into(),
            has_a_warning: false,
        }));
    }

    let mut changes = Vec::from_iter(change_set.changes_mut().filter(|change| change.deleted_object().is_some()));
    let orphans: Vec<_> = changes.iter().map(|change| change.orphans_pods()).collect();
    for dependent in &cascade.dependents {
        let change = &mut changes[dependent.root];
        if let Task::Delete(removal) = &mut change.task {
            removal.has_dependents = true;
        }
        if dependent.reason_to_stay.is_none() && !orphans[dependent.root] {
            change.also_deleted.push(dependent.id.clone());
        }
    }
    let unlisted = Vec::from_iter(cascade.unlisted.iter().map(|kind| kind.as_str())).join(", ");
    for (change, orphans) in changes.into_iter().zip(orphans) {
        if orphans {
            let [before, after] = change.sides();
            change.notes.push("its Pods keep running, and its volume claims stay as they are".into());
            if StatefulSet::of(&before).is_some_and(|set| set.pods_are_unfit_for(&after)) {
                change.notes.push("a Pod gets its new volumes or service name only once you delete it".into());
            }
        } else if !unlisted.is_empty() && may_own_claims(&change.id) {
            change.notes.push(format!("more may go with it, since these kinds cannot be listed: {unlisted}"));
            let [before, _] = change.sides();
            diagnostics.extend(
                StatefulSet::of(&before).filter(|_| !cascade.knows_the_claims()).and_then(StatefulSet::hidden_claims),
            );
        }
    }
    Ok(())
}

/// Nothing can keep an object whose CRD is deleted.
fn follow_crds(change_set: &mut ChangeSet, diagnostics: &mut Diagnostics) {
    let mut kept = std::mem::take(&mut change_set.kept);
    for change in change_set.changes_mut().filter(|change| change.action == Action::Delete) {
        let Some(resource) = change.crd.as_ref().map(|crd| super::crd::reachable(&crd.served)) else { continue };
        for Kept { id, reason, .. } in kept.extract_if(.., |kept| kept.id.is(resource.group(), &resource.kind)) {
            let warning = Diagnostic::warning(Code::DataLoss, format!("it is deleted with its CRD, although {reason}"));
            diagnostics.push(warning.object(&id));
            change.also_deleted.push(id);
        }
    }
    change_set.kept = kept;
}

/// With `whenScaled: Delete`, the controller deletes the claims of the Pods that it no longer wants.
fn scale_down(cluster: &Preview, manifest: &Object, change: &mut Change) -> Result<Option<Diagnostic>> {
    let [before, after] = change.sides();
    let Some((old, new)) = StatefulSet::of(&before).zip(StatefulSet::of(&after)) else { return Ok(None) };
    let (had, has) = (old.ordinals(), new.ordinals());
    let shrinks = !had.is_empty() && (had.start < has.start || had.end > has.end);
    if !shrinks || !new.deletes_claims("whenScaled") || !old.hands_pods_to(&after) {
        return Ok(None);
    }
    let what = match new.claims(cluster).map_err(|error| error.during("list its claims").object(&change.id))? {
        Some(mut claims) => {
            claims.retain(|claim| had.contains(&claim.ordinal) && !has.contains(&claim.ordinal));
            if claims.is_empty() {
                return Ok(None);
            }
            change.also_deleted.extend(claims.iter().map(|claim| claim.id.clone()));
            let names = claims.iter().take(MOST_NAMED).map(|claim| claim.id.name.as_str());
            let names = Vec::from_iter(names.chain((claims.len() > MOST_NAMED).then_some("...")));
            format!("{} ({})", count(claims.len(), "volume claim"), names.join(", "))
        }
        None => "the volume claims of the Pods that go".into(),
    };
    let warning = Diagnostic::warning(Code::ClaimsDeleted, format!("scaling it down deletes {what}"))
        .help("to keep them, set spec.persistentVolumeClaimRetentionPolicy.whenScaled to Retain");
    let field = if had.start == has.start { "spec.replicas" } else { "spec.ordinals.start" };
    Ok(Some(manifest.blame(Path::parse(field), warning)))
}

/// A volume whose reclaim policy is `Delete` goes with its claim.
fn follow_claims(cluster: &Preview, change_set: &mut ChangeSet) -> Result<()> {
    let mut deleted = HashSet::new();
    for change in change_set.changes_mut().filter(|change| change.is_write()) {
        let itself = (change.action == Action::Recreate).then_some(&change.id);
        let going = itself.into_iter().chain(&change.also_deleted);
        let going = Vec::from_iter(going.filter(|id| id.is("", "PersistentVolumeClaim")));
        if going.is_empty() {
            continue;
        }
        let reclaimed = cluster.try_each(&going, |claim| match reclaimed_volume(cluster, claim) {
            // Volumes are cluster-wide, so a tenant may not read them.
            Err(error) if error.is_forbidden() => Ok(None),
            answer => answer.map_err(|error| error.during("read its volume").object(*claim)),
        })?;
        change.also_deleted.extend(reclaimed.into_iter().flatten());
        deleted.extend(change.also_deleted.iter().cloned());
    }
    change_set.kept.retain(|kept| !deleted.contains(&kept.id));
    Ok(())
}

fn reclaimed_volume(cluster: &Preview, claim: &ObjectId) -> cluster::Result<Option<ObjectId>> {
    let claim = cluster.api(&claims(), claim.namespace.as_deref()).get(&claim.name)?;
    let name = claim.as_ref().and_then(|claim| claim.node["spec"]["volumeName"].as_str());
    let Some(name) = name.filter(|name| !name.is_empty()) else { return Ok(None) };
    let is_reclaimed =
        |volume: &Object| volume.node["spec"]["persistentVolumeReclaimPolicy"].as_str() == Some("Delete");
    Ok(cluster.api(&volumes(), None).get(name)?.filter(is_reclaimed).map(|volume| volume.id()))
}
