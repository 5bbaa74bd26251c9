//! Deletes what has left the release, and only while it is still the release's.

use std::sync::{Mutex, PoisonError};

use plimsoll_core::diagnostic::{Result, Text};
use plimsoll_core::object::{Object, Stage};

use super::{Effect, Event, Executor, Failure, Progress, crd};
use crate::cluster::{self, Api, Preconditions};
use crate::plan::cascade::{Doomed, StatefulSet, may_own_claims};
use crate::plan::crd::CrdPhase;
use crate::plan::{Action, Change, Precondition, Removal, Task, reason_to_keep};
use crate::release::InventoryEntry;

/// How often a delete insists on the very version that was checked. An object whose status a controller rewrites all
/// the time never has that version for long enough, and is then checked once more and deleted by its UID.
const TRIES_BY_VERSION: usize = 2;

enum Fate {
    Gone,
    /// The object with this UID waits for its finalizers.
    Lingers(Text),
    Spared,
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
            self.save_doomed_crds(progress)?;
        }
        let lingering = Mutex::new(Vec::new());
        self.concurrently(
            changes,
            |change| change,
            progress,
            |change| {
                let Task::Delete(removal) = &change.task else {
                    return self.run_crd(change, CrdPhase::Prune).map(|()| Effect::Removed);
                };
                match self.remove(removal).map_err(|error| vec![error.during("delete it").object(&change.id)])? {
                    Fate::Lingers(uid) if stage == Stage::CustomResources => {
                        lingering.lock().unwrap_or_else(PoisonError::into_inner).push((change.id.clone(), uid));
                        Ok(Effect::None)
                    }
                    Fate::Gone | Fate::Lingers(_) => Ok(Effect::Removed),
                    Fate::Spared => Ok(Effect::Spared),
                }
            },
        )?;

        // Their operator goes next, and without it their finalizers would never finish.
        let lingering = lingering.into_inner().unwrap_or_else(PoisonError::into_inner);
        self.waiting(|waiter| waiter.until_gone(&lingering)).map_err(|error| vec![error])?;
        lingering.iter().for_each(|(id, _)| drop(progress.inventory.remove(id)));
        Ok(())
    }

    /// A run calls this before its first write, since hooks and prunes delete objects long before their CRD goes, and
    /// again before the CRDs go, for the objects that have come or changed since.
    pub(super) fn save_doomed_crds(&self, progress: &mut Progress<'_>) -> Result<(), Failure> {
        for change in self.plan.changes().filter(|change| change.action == Action::Delete && change.crd.is_some()) {
            let saved = crd::save_news(self.cluster(), &change.id.name, &mut progress.saved);
            for saved in saved.map_err(|error| vec![error.object(&change.id)])? {
                (self.on_event)(Event::Note(&format!("{}: {saved}", change.id)));
            }
        }
        Ok(())
    }

    fn prepare_removals(&self, changes: &[&Change]) -> Result<()> {
        let has_dependents = |change: &Change| matches!(&change.task, Task::Delete(removal) if removal.has_dependents);
        let owners = changes.iter().filter(|change| has_dependents(change) || may_own_claims(&change.id));
        let (owners, doomed): (Vec<&Change>, Vec<_>) = owners.filter_map(|it| Some((*it, it.doomed()?))).unzip();
        let still_goes = |position: usize| -> cluster::Result<bool> {
            let Task::Delete(removal) = &owners[position].task else { return Ok(true) };
            let entry = &removal.entry;
            let Some(resource) = self.cluster().resource_at_any_version(&entry.id)? else { return Ok(false) };
            let live = self.cluster().api(&resource, entry.id.namespace.as_deref()).get(&entry.id.name)?;
            Ok(live.is_some_and(|live| self.reason_to_spare(entry, &live).is_none()))
        };
        self.detach_dependents(&doomed, still_goes).map(drop)
    }

    fn reason_to_spare(&self, entry: &InventoryEntry, live: &Object) -> Option<&'static str> {
        reason_to_keep(entry, live, self.planner.context.release)
    }

    /// Prepares the delete of an object that `next` is to replace, and returns the request that makes it. The Pods of
    /// a StatefulSet are left running for a successor that will adopt them.
    pub(super) fn prepare_replacement<'r>(&self, api: Api<'r>, uid: &Text, next: &Object) -> Result<Api<'r>> {
        let live = api.get(next.name()).map_err(|error| error.during("read it").object(next))?;
        let Some(live) = live.filter(|live| Precondition::of(live).uid == *uid) else { return Ok(api) };
        let cascade = self.detach_dependents(&[Doomed { id: live.id(), uid: uid.clone() }], |_| Ok(true))?;
        // Orphaning waits for the garbage collector, which is needless for a set that owns nothing.
        let may_have_pods = !cascade.dependents.is_empty() || !cascade.unlisted.is_empty();
        let orphans = may_have_pods && StatefulSet::of(&live).is_some_and(|set| set.hands_pods_to(next));
        Ok(if orphans { api.orphaning() } else { api })
    }

    fn remove(&self, Removal { entry, seen, .. }: &Removal) -> cluster::Result<Fate> {
        // An earlier step may have removed the version by which the plan found it.
        let Some(resource) = self.cluster().resource_at_any_version(&entry.id)? else { return Ok(Fate::Gone) };
        let api = self.cluster().api(&resource, entry.id.namespace.as_deref());
        let stand_in = Object::named(&entry.id);
        let (mut seen, mut patience) = (seen.clone(), self.cluster().backoff());
        let mut tries = 0..TRIES_BY_VERSION;
        loop {
            // The annotations were checked at this version.
            let resource_version = tries.next().map(|_| seen.resource_version.as_str());
            let preconditions = Preconditions { uid: Some(&seen.uid), resource_version };
            match self.planner.until_possible(&stand_in, || api.metadata_only().delete(&entry.id.name, preconditions)) {
                Err(error) if error.is_conflict() => patience.pause()?,
                answer => return Ok(answer?.map_or(Fate::Gone, |_| Fate::Lingers(seen.uid))),
            }
            let Some(live) = api.get(&entry.id.name)? else { return Ok(Fate::Gone) };
            if let Some(reason) = self.reason_to_spare(entry, &live) {
                (self.on_event)(Event::Note(&format!("{} stays after all, because {reason}", entry.id)));
                return Ok(Fate::Spared);
            }
            seen = Precondition::of(&live);
        }
    }
}
