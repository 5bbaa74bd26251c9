//! Writes one object, with whatever must go before its apply.

use plimsoll_core::diagnostic::Result;
use plimsoll_core::object::{Object, ObjectId};

use super::{Event, Executor, Failure};
use crate::cluster::{self, Api, Preconditions, Resource, Status};
use crate::plan::{Action, Change, Handover, ONLY_IF_NEW, Overwrite, PackedNode, Precondition, Task, Write, content};
use crate::release::InventoryEntry;

/// How often an object that changes under a write is judged again.
const SECOND_CHANCES: usize = 4;

/// How a write makes sure that it meets the object that was judged.
#[derive(Clone, Copy, PartialEq)]
enum Guard {
    /// Nobody has touched it.
    Version,
    /// It is the same object. A busy controller would never let a version stand.
    Identity,
}

impl Executor<'_> {
    /// If the object has changed since it was judged, it is judged again: it may be someone else's by now.
    pub(super) fn write(&self, planned: &Change) -> Result<InventoryEntry, Failure> {
        let (mut revised, mut chances) = (None::<Change>, 0..SECOND_CHANCES);
        loop {
            let guard = if revised.is_none() { Guard::Version } else { Guard::Identity };
            let change = revised.as_ref().unwrap_or(planned);
            let Task::Write(write) = &change.task else {
                return change.task.entry().cloned().ok_or_else(Failure::new);
            };
            let payload = Object { node: write.payload.unpack() };
            let error = match self.attempt(change, write, &payload, guard).map_err(|error| vec![error])? {
                Ok(stored) => {
                    let failed = |error: cluster::Error| vec![error.during("replace an old default").object(&payload)];
                    let stored = self.with_new_defaults(write, &payload, stored).map_err(failed)?;
                    return Ok(self.planner.entry_after(&payload, &stored));
                }
                Err(error) => error,
            };
            let is_stale = error.is_conflict()
                || error.to_string().contains("resourceVersion")
                || error.status().is_some_and(Status::finds_an_entry_of_another_version);
            if !is_stale || chances.next().is_none() {
                return Err(self.planner.explain(write, error));
            }
            let verdicts = self.planner.judge_again(&[change], |_| true).map_err(|error| vec![error])?;
            revised = verdicts.into_iter().flatten().next().map(|verdict| verdict.into_result()).transpose()?;
        }
    }

    /// The inner error is the server's answer to a write; the outer one is of a wait.
    fn attempt(
        &self,
        change: &Change,
        write: &Write,
        payload: &Object,
        guard: Guard,
    ) -> Result<cluster::Result<Object>> {
        let api = self.cluster().api(&write.resource, payload.namespace());
        let mut seen = write.seen.as_ref();
        if let Some(old) = seen.take_if(|_| change.action == Action::Recreate) {
            let api = self.prepare_replacement(api, &old.uid, payload)?;
            let preconditions = Preconditions { uid: Some(&old.uid), resource_version: None };
            match self.planner.until_possible(payload, || api.delete(payload.name(), preconditions)) {
                Ok(Some(_)) => self.waiting(|waiter| waiter.until_gone(&[(payload.id(), old.uid.clone())]))?,
                Ok(None) => {}
                Err(error) => return Ok(Err(error)),
            }
        }

        let precondition = match (seen, guard) {
            (Some(seen), Guard::Version) if write.overwrite.is_none() => {
                Some(("resourceVersion", &*seen.resource_version))
            }
            (Some(seen), _) => Some(("uid", &*seen.uid)),
            (None, Guard::Version) => Some(("resourceVersion", ONLY_IF_NEW)),
            (None, Guard::Identity) => None,
        };
        if let Some(Overwrite { operations, handover }) = &write.overwrite {
            let judged = change.before.as_ref().map(PackedNode::unpack).unwrap_or_default();
            let is_as_judged =
                |live: &Object| seen.is_some_and(|it| it.uid == Precondition::of(live).uid) && content(live) == judged;
            let if_as_judged = |live: &Object| is_as_judged(live).then(|| operations.unpack().items().to_vec());
            match self.overwrite(api, payload, *handover, if_as_judged) {
                Ok(true) => {}
                Ok(false) => return Ok(Err(Status::conflict("somebody keeps changing it").into())),
                Err(error) => return Ok(Err(error)),
            }
        }
        Ok(self.apply(api, write, payload, precondition))
    }

    /// `precondition` is a key of the metadata, and the value that it must have.
    fn apply(
        &self,
        api: Api<'_>,
        write: &Write,
        payload: &Object,
        precondition: Option<(&str, &str)>,
    ) -> cluster::Result<Object> {
        let mut guarded = payload.clone();
        write.replicas.iter().for_each(|replicas| replicas.set_in(&mut guarded));
        if let Some((key, value)) = precondition {
            *guarded.node.slot("metadata").slot(key) = value.into();
        }
        self.planner.until_possible(payload, || if write.force { api.force() } else { api }.apply(&guarded))
    }

    /// Reads back what was stored. Of several API servers, the one that took the write may not have seen the new CRD.
    fn with_new_defaults(&self, write: &Write, payload: &Object, mut stored: Object) -> cluster::Result<Object> {
        let api = self.cluster().api(&write.resource, payload.namespace());
        let mut patience = self.cluster().backoff();
        while write.outdated.first_in(&stored).is_some() {
            self.overwrite(api, payload, Handover::default(), |live| write.outdated.corrections(live))?;
            stored = self.apply(api, write, payload, Some(("uid", &Precondition::of(&stored).uid)))?;
            match write.outdated.first_in(&stored) {
                None => {}
                Some(_) if self.planner.may_still_lag() => patience.pause()?,
                Some(field) => {
                    let cause = "a mutating webhook sets it, or an API server still uses that CRD";
                    let note = format!("{}: {field} has the default of the earlier CRD; {cause}", stored.id());
                    (self.on_event)(Event::Note(&note));
                    break;
                }
            }
        }
        Ok(stored)
    }

    pub(super) fn create_namespace(&self, id: &ObjectId) -> Result<()> {
        match self.cluster().api(&Resource::namespaces(), None).create(&Object::named(id)) {
            Err(error) if !error.is_conflict() => Err(error.during("create it").object(id)),
            _ => Ok(()),
        }
    }
}
