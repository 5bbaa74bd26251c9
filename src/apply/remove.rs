//! Deletes what has left the release, and only while it is still the release's.

use std::sync::{Mutex, PoisonError};

use super::{Effect, Event, Executor, Failure, Progress};
use crate::cluster::{self, Preconditions};
use crate::diagnostic::{Result, Text};
use crate::object::{Object, Stage};
use crate::plan::crd::Phase;
use crate::plan::{Change, Removal, Seen, Task, reason_to_keep};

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
        let lingering = Mutex::new(Vec::new());
        self.concurrently(
            changes,
            |change| change,
            progress,
            |change| {
                let Task::Delete(removal) = &change.task else {
                    return self.run_crd(change, Phase::Prune).map(|()| Effect::Removed);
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

    fn remove(&self, Removal { entry, seen }: &Removal) -> cluster::Result<Fate> {
        // An earlier step may have removed the version by which the plan found it.
        let Some(resource) = self.cluster().resource_at_any_version(&entry.id)? else { return Ok(Fate::Gone) };
        let api = self.cluster().api(&resource, entry.id.namespace.as_deref()).metadata_only();
        let stand_in = Object::named(&entry.id);
        let (mut seen, mut patience) = (seen.clone(), self.cluster().patience());
        loop {
            // The annotation was checked at this version.
            let preconditions = Preconditions { uid: Some(&seen.uid), resource_version: Some(&seen.resource_version) };
            match self.planner.until_possible(&stand_in, || api.delete(&entry.id.name, preconditions)) {
                Err(error) if error.is_conflict() => patience.pause()?,
                answer => return Ok(answer?.map_or(Fate::Gone, |_| Fate::Lingers(seen.uid))),
            }
            let Some(live) = api.get(&entry.id.name)? else { return Ok(Fate::Gone) };
            if let Some(reason) = reason_to_keep(entry, &live, self.planner.context.release) {
                (self.on_event)(Event::Note(&format!("{} stays after all, because {reason}", entry.id)));
                return Ok(Fate::Spared);
            }
            seen = Seen::of(&live);
        }
    }
}
