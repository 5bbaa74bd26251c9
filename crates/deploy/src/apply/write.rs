//! Writes one object, with whatever must go before its apply.

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::object::{Object, ObjectId, Secrets};

use super::{Event, Executor, Failure, OnDrift};
use crate::cluster::{self, Api, Preconditions, Resource, Status};
use crate::plan::{
    Action, Change, Handover, ONLY_IF_NEW, Overwrite, PackedNode, Precondition, SecondDiff, Task, Write, content,
    diff_again, masking,
};
use crate::release::InventoryEntry;

/// How often an object that changes under a write is diffed again.
const RETRIES: usize = 4;

/// How a write makes sure that it meets the object that was diffed.
#[derive(Clone, Copy, PartialEq)]
enum Guard {
    /// Nobody has touched it.
    Version,
    /// It is the same object. A busy controller would never let a version stand.
    Identity,
}

impl Executor<'_> {
    /// Makes the write that was `shown`, or `second`, if the object has already been diffed again.
    ///
    /// An object that has changed since its diff is diffed again, since it may be someone else's by now.
    pub(super) fn write(&self, shown: &Change, second: Option<&Change>) -> Result<InventoryEntry, Failure> {
        let (mut revised, mut retries) = (None::<Change>, 0..RETRIES);
        loop {
            let guard = if revised.is_none() { Guard::Version } else { Guard::Identity };
            let change = revised.as_ref().or(second).unwrap_or(shown);
            let Task::Write(write) = &change.task else {
                return change.task.entry().cloned().ok_or_else(Failure::new);
            };
            let payload = Object { node: write.payload.unpack() };
            let error = match self.attempt(change, write, &payload, guard).map_err(|error| vec![error])? {
                Ok(stored) => {
                    let failed = |error: cluster::Error| vec![error.during("replace an old default").object(&payload)];
                    let stored = self.with_new_defaults(write, &payload, stored).map_err(failed)?;
                    return Ok(self.plan.entry_after(&payload, &stored));
                }
                Err(error) => error,
            };
            let is_stale = error.is_conflict()
                || error.to_string().contains("resourceVersion")
                || error.status().is_some_and(Status::finds_an_entry_of_another_version);
            if !is_stale || retries.next().is_none() {
                return Err(self.plan.explain(write, error));
            }
            tracing::debug!("{}: diffing it again, since it has changed after it was read", shown.id);
            let diffs = diff_again(self.cluster, self.plan, &self.retry, &[shown], |_| true);
            let diff = diffs.map_err(|error| vec![error])?.pop().flatten();
            revised = diff.map(|diff| self.accept(diff)).transpose()?;
        }
    }

    /// The change of a second diff, if it may be written in place of the one that was shown.
    pub(super) fn accept(&self, SecondDiff { diff, drift }: SecondDiff) -> Result<Change, Failure> {
        let mut change = diff.into_result()?;
        let Some(reason) = drift else { return Ok(change) };
        let mut secrets = Secrets::default();
        masking::add_live_secrets(self.cluster, self.plan, [&mut change], &mut secrets);
        (self.on_event)(Event::Drift { change: &change, reason, secrets: &secrets });
        if self.drift == OnDrift::Continue {
            return Ok(change);
        }
        let error = Diagnostic::error(Code::PlanOutdated, "the write would now differ from the diff that was approved");
        Err(vec![
            error.object(&change.id).note(reason).help("run the command again, to see the new diff and approve it"),
        ])
    }

    /// The inner error is the server's answer to a write; the outer one is of a wait.
    fn attempt(
        &self,
        change: &Change,
        write: &Write,
        payload: &Object,
        guard: Guard,
    ) -> Result<cluster::Result<Object>> {
        let api = self.cluster.api(&write.resource, payload.namespace());
        let mut precondition = write.precondition.as_ref();
        if let Some(old) = precondition.take_if(|_| change.action == Action::Recreate) {
            let api = self.prepare_replacement(api, &old.uid, payload)?;
            let preconditions = Preconditions { uid: Some(&old.uid), resource_version: None };
            match self.retry.request(payload, || api.delete(payload.name(), preconditions)) {
                Ok(Some(_)) => self.waiting(|waiter| waiter.until_gone(&[(payload.id(), old.uid.clone())]))?,
                Ok(None) => {}
                Err(error) => return Ok(Err(error)),
            }
        }

        let version = match (precondition, guard) {
            (Some(precondition), Guard::Version) if write.overwrite.is_none() => Some(&*precondition.resource_version),
            (None, Guard::Version) => Some(ONLY_IF_NEW),
            _ => None,
        };
        // A version alone would not do: the server ignores it if the object is gone, and creates a new one.
        let required = Preconditions { uid: precondition.map(|it| &*it.uid), resource_version: version };
        if let Some(Overwrite { operations, handover }) = &write.overwrite {
            let diffed = change.before.as_ref().map(PackedNode::unpack).unwrap_or_default();
            let is_as_diffed = |live: &Object| {
                precondition.is_some_and(|it| it.uid == Precondition::of(live).uid) && content(live) == diffed
            };
            let if_as_diffed = |live: &Object| is_as_diffed(live).then(|| operations.unpack().items().to_vec());
            match self.overwrite(api, payload, *handover, if_as_diffed) {
                Ok(true) => {}
                Ok(false) => return Ok(Err(Status::conflict("somebody keeps changing it").into())),
                Err(error) => return Ok(Err(error)),
            }
        }
        Ok(self.apply(api, write, payload, required))
    }

    fn apply(
        &self,
        api: Api<'_>,
        write: &Write,
        payload: &Object,
        required: Preconditions<'_>,
    ) -> cluster::Result<Object> {
        let mut guarded = payload.clone();
        write.replicas.iter().for_each(|replicas| replicas.set_in(&mut guarded));
        for (key, value) in [("uid", required.uid), ("resourceVersion", required.resource_version)] {
            if let Some(value) = value {
                *guarded.node.slot("metadata").slot(key) = value.into();
            }
        }
        self.retry.request(payload, || if write.force { api.force() } else { api }.apply(&guarded))
    }

    /// Reads back what was stored. Of several API servers, the one that took the write may not have seen the new CRD.
    fn with_new_defaults(&self, write: &Write, payload: &Object, mut stored: Object) -> cluster::Result<Object> {
        let api = self.cluster.api(&write.resource, payload.namespace());
        let mut backoff = self.cluster.backoff();
        while write.outdated.first_in(&stored).is_some() {
            self.overwrite(api, payload, Handover::default(), |live| write.outdated.corrections(live))?;
            let uid = Precondition::of(&stored).uid;
            stored = self.apply(api, write, payload, Preconditions { uid: Some(&uid), resource_version: None })?;
            match write.outdated.first_in(&stored) {
                None => {}
                Some(_) if self.retry.may_still_lag() => backoff.pause()?,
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
        match self.cluster.api(&Resource::namespaces(), None).create(&Object::named(id)) {
            Err(error) if !error.is_conflict() => Err(error.during("create it").object(id)),
            _ => Ok(()),
        }
    }
}
