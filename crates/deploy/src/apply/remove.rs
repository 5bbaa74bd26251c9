//! Deletes what has left the release, and only while it is still the release's.

use std::sync::{Mutex, PoisonError};

use plimsoll_core::diagnostic::{Result, Text};
use plimsoll_core::object::{Object, ObjectId, Stage};

use super::{Effect, Event, Executor, Failure, Progress, crd};
use crate::cluster::{self, Api, Preconditions, Resource};
use crate::plan::cascade::{ObjectRef, StatefulSet, may_own_claims};
use crate::plan::crd::{CrdPhase, protection};
use crate::plan::{Action, Change, Precondition, Removal, Task, reason_to_keep};
use crate::release::InventoryEntry;

/// How often a delete insists on the very version that was checked. An object whose status a controller rewrites all
/// the time never has that version for long enough, and is then checked once more and deleted by its UID.
const TRIES_BY_VERSION: usize = 2;

enum Deletion {
    Gone,
    /// The object with this UID waits for its finalizers.
    Lingers(Text),
    Kept,
}

impl Executor<'_> {
    pub(super) fn run_removals(
        &self,
        changes: &[&Change],
        stage: Stage,
        progress: &mut Progress<'_>,
    ) -> Result<(), Failure> {
        self.prepare_removals(changes).map_err(|error| vec![error])?;
        if stage == Stage::Crds {
            self.save_crds_to_delete(progress)?;
        }
        let lingering = Mutex::new(Vec::new());
        self.concurrently(
            changes,
            |change| change,
            progress,
            |change| {
                let Task::Delete(removal) = &change.task else {
                    return self.remove_crd(change);
                };
                match self.remove(removal).map_err(|error| vec![error.during("delete it").object(&change.id)])? {
                    Deletion::Lingers(uid) if stage == Stage::CustomResources => {
                        lingering.lock().unwrap_or_else(PoisonError::into_inner).push((change.id.clone(), uid));
                        Ok(Effect::None)
                    }
                    Deletion::Gone | Deletion::Lingers(_) => Ok(Effect::Removed),
                    Deletion::Kept => Ok(Effect::Kept),
                }
            },
        )?;

        // Their operator goes next, and without it their finalizers would never finish.
        let lingering = lingering.into_inner().unwrap_or_else(PoisonError::into_inner);
        self.waiting(|waiter| waiter.until_gone(&lingering)).map_err(|error| vec![error])?;
        lingering.iter().for_each(|(id, _)| drop(progress.inventory.remove(id)));
        Ok(())
    }

    /// The CRD may have been marked keep, or handed to a controller, since the plan was made.
    fn remove_crd(&self, change: &Change) -> Result<Effect, Failure> {
        let live = self.cluster.api(&Resource::crds(), None).get(&change.id.name);
        let live = live.map_err(|error| vec![error.during("read it").object(&change.id)])?;
        if let Some(reason) = live.as_ref().and_then(protection) {
            self.announce_kept(&change.id, reason);
            return Ok(Effect::Kept);
        }
        self.run_crd(change, CrdPhase::Prune).map(|()| Effect::Removed)
    }

    fn announce_kept(&self, id: &ObjectId, reason: &str) {
        tracing::debug!("{id}: skipped and kept, since {reason}");
        (self.on_event)(Event::Note(&format!("{id} stays after all, because {reason}")));
    }

    /// A run calls this before its first write, since hooks and prunes delete objects long before their CRD goes, and
    /// again before the CRDs go, for the objects that have come or changed since.
    pub(super) fn save_crds_to_delete(&self, progress: &mut Progress<'_>) -> Result<(), Failure> {
        for change in self.plan.changes().filter(|change| change.action == Action::Delete && change.crd.is_some()) {
            let saved = crd::save_if_changed(self.cluster, &change.id.name, &mut progress.saved);
            for saved in saved.map_err(|error| vec![error.object(&change.id)])? {
                (self.on_event)(Event::Note(&format!("{}: {saved}", change.id)));
            }
        }
        Ok(())
    }

    fn prepare_removals(&self, changes: &[&Change]) -> Result<()> {
        let has_dependents = |change: &Change| matches!(&change.task, Task::Delete(removal) if removal.has_dependents);
        let owners = changes.iter().filter(|change| has_dependents(change) || may_own_claims(&change.id));
        let (owners, deleted): (Vec<&Change>, Vec<_>) =
            owners.filter_map(|it| Some((*it, it.deleted_object()?))).unzip();
        let still_goes = |position: usize| -> cluster::Result<bool> {
            let Task::Delete(removal) = &owners[position].task else { return Ok(true) };
            let entry = &removal.entry;
            let Some(resource) = self.cluster.resource_at_any_version(&entry.id)? else { return Ok(false) };
            let live = self.cluster.api(&resource, entry.id.namespace.as_deref()).get(&entry.id.name)?;
            Ok(live.is_some_and(|live| self.reason_to_keep(entry, &live).is_none()))
        };
        self.detach_dependents(&deleted, still_goes).map(drop)
    }

    fn reason_to_keep(&self, entry: &InventoryEntry, live: &Object) -> Option<&'static str> {
        reason_to_keep(entry, live, &self.plan.release)
    }

    /// Prepares the delete of an object that `next` is to replace, and returns the request that makes it. The Pods of
    /// a StatefulSet are left running for a successor that will adopt them.
    pub(super) fn prepare_replacement<'r>(&self, api: Api<'r>, uid: &Text, next: &Object) -> Result<Api<'r>> {
        let live = api.get(next.name()).map_err(|error| error.during("read it").object(next))?;
        let Some(live) = live.filter(|live| Precondition::of(live).uid == *uid) else { return Ok(api) };
        let cascade = self.detach_dependents(&[ObjectRef { id: live.id(), uid: uid.clone() }], |_| Ok(true))?;
        // Orphaning waits for the garbage collector, which is needless for a set that owns nothing.
        let may_have_pods = !cascade.dependents.is_empty() || !cascade.unlisted.is_empty();
        let orphans = may_have_pods && StatefulSet::of(&live).is_some_and(|set| set.hands_pods_to(next));
        Ok(if orphans { api.orphaning() } else { api })
    }

    fn remove(&self, Removal { entry, precondition, .. }: &Removal) -> cluster::Result<Deletion> {
        // An earlier step may have removed the version by which the plan found it.
        let Some(resource) = self.cluster.resource_at_any_version(&entry.id)? else { return Ok(Deletion::Gone) };
        let api = self.cluster.api(&resource, entry.id.namespace.as_deref());
        let named = Object::named(&entry.id);
        let (mut precondition, mut backoff) = (precondition.clone(), self.cluster.backoff());
        let mut tries = 0..TRIES_BY_VERSION;
        loop {
            // The annotations were checked at this version.
            let resource_version = tries.next().map(|_| precondition.resource_version.as_str());
            let preconditions = Preconditions { uid: Some(&precondition.uid), resource_version };
            match self.retry.request(&named, || api.metadata_only().delete(&entry.id.name, preconditions)) {
                Err(error) if error.is_conflict() => backoff.pause()?,
                answer => return Ok(answer?.map_or(Deletion::Gone, |_| Deletion::Lingers(precondition.uid))),
            }
            let Some(live) = api.get(&entry.id.name)? else { return Ok(Deletion::Gone) };
            if let Some(reason) = self.reason_to_keep(entry, &live) {
                self.announce_kept(&entry.id, reason);
                return Ok(Deletion::Kept);
            }
            precondition = Precondition::of(&live);
        }
    }
}
