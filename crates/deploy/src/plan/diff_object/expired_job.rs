//! Tells a Job that ran and was removed by its TTL from one that is missing.

use plimsoll_core::object::Object;

use crate::cluster::Preview;
use crate::plan::fingerprint::fingerprint;
use crate::plan::{Action, Change, ReleasePlan, Task};
use crate::release::{ExpiringJob, InventoryEntry, JobOutcome};

/// What takes the place of `planned`, if that is about a Job which has had its run.
pub fn replace(cluster: &Preview, plan: &ReleasePlan, planned: &Change) -> Option<Change> {
    let id = Some(&planned.id).filter(|id| id.is("batch", "Job"))?;
    let entry = match &planned.task {
        // The TTL deletes in the foreground, so the Job lingers until its Pods are gone.
        Task::Record(entry) if planned.terminating && entry.job?.outcome == JobOutcome::Completed => entry.clone(),
        Task::Write(write) if planned.action == Action::Create => {
            entry_of_earlier_run(cluster, plan, &Object { node: write.payload.unpack() })?
        }
        _ => return None,
    };
    tracing::debug!("{id}: skipped, since it has run and its TTL has removed it");
    Some(Change { task: Task::Record(entry), expired: true, ..Change::new(Action::Unchanged, id.clone()) })
}

/// `None` if the Job, which is not there, must run.
fn entry_of_earlier_run(cluster: &Preview, plan: &ReleasePlan, payload: &Object) -> Option<InventoryEntry> {
    let id = payload.id();
    let recorded = plan.record.inventory.get(&id)?;
    let is_same = recorded.fingerprint.as_ref()?.manifest == fingerprint(payload, payload).manifest;
    let lost_its_namespace = plan.schedule.namespace_is_missing(id.namespace.as_deref());
    if !is_same || lost_its_namespace || plan.options.consent.may_recreate(&id) {
        return None;
    }
    let mut job = recorded.job.or_else(|| ExpiringJob::of(payload))?;
    job.outcome = job.outcome_once_gone(cluster, recorded)?;
    let has_run = match job.outcome {
        JobOutcome::Completed => true,
        JobOutcome::Unknown => payload.node["spec"]["suspend"].as_bool() != Some(true),
        JobOutcome::Failed | JobOutcome::Overdue => false,
    };
    has_run.then(|| InventoryEntry { job: Some(job), ..recorded.clone() })
}
