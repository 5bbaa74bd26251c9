//! Keeps the release's record around the steps of a run: a revision is begun before them and finished after them.

use std::time::Duration;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::object::Stage;

use super::wait::Wait;
use super::{Event, Executor, ReleaseReport, undo};
use crate::cluster::Cluster;
use crate::plan::{NewRevision, Operation, ReleasePlan, Task};
use crate::release::{Attempt, Begun, Inventory, JobOutcome, Record, RevisionManifests};

/// How long a run that has already failed spends on recording that.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);

/// `None` if no write was begun. A plan that writes nothing adds no revision, but may have something to wait for.
pub(super) fn run(executor: &Executor<'_>, diagnostics: &mut Diagnostics) -> Option<ReleaseReport> {
    let mut report = attempt(executor, wait_mode, diagnostics)?;
    // An approved plan that no longer holds is refused. Undoing that would only undo whatever has changed since.
    let is_refused = report.done.is_empty() && diagnostics.iter().any(|error| error.code == Code::PlanOutdated);
    let is_due = executor.plan.options.atomic && diagnostics.has_errors() && !is_refused;
    if let Some(number) = report.revision.filter(|_| is_due) {
        report.undo = Some(undo::run(executor, &report, number, diagnostics));
    }
    Some(report)
}

/// [`run`] without the undo. `wait_mode` is given the number of the new revision.
pub(super) fn attempt(
    executor: &Executor<'_>,
    wait_mode: fn(&ReleasePlan, Option<u32>) -> Wait,
    diagnostics: &mut Diagnostics,
) -> Option<ReleaseReport> {
    let Executor { cluster, plan, .. } = *executor;
    let (mut record, writes) = (plan.record.clone(), plan.writes_anything());
    plan.change_set.write_ahead(&mut record.inventory);
    let joins_a_project = record.join(plan.options.project.as_ref());
    let begun = if writes { diagnostics.accept(begin(cluster, plan, &mut record))? } else { None };
    let revision = begun.as_ref().map(|begun| begun.number);

    let wait = wait_mode(plan, revision);
    if wait == Wait::CheckOnce {
        record.keep_waiting();
    }
    let sweep = || begun.iter().for_each(|begun| begun.sweep(cluster));
    let ((), report) = cluster.both(sweep, || executor.run(wait, &mut record.inventory, diagnostics));
    if writes {
        finish(executor, &mut record, diagnostics);
    } else if failed_jobs(&record.inventory) > failed_jobs(&plan.record.inventory) && !plan.options.dry_run {
        // Once its TTL has removed the Job, only the record can tell that it failed. Another run's write wins.
        record.save(cluster).ok();
    } else if joins_a_project && !plan.options.dry_run {
        // It takes no revision and runs no hook. If another run's write wins, the next run tries again.
        record.save(cluster).ok();
    }
    writes.then_some(ReleaseReport { revision, ..report })
}

/// A delete begins no revision.
fn begin(cluster: &Cluster, plan: &ReleasePlan, record: &mut Record) -> Result<Option<Begun>> {
    let Some(NewRevision { action, package, rendered_as, details }) = &plan.revision else {
        return record.begin_delete(cluster).map(|()| None);
    };
    record.limit_history(plan.options.history_max);
    plan.helm.iter().try_for_each(|helm| helm.import(cluster, record))?;
    let (details, description) = (details.as_ref(), plan.options.description.as_deref());
    let objects = &Vec::from_iter(plan.objects.iter().chain(&plan.hooks));
    let manifests = RevisionManifests {
        objects,
        order: &plan.order,
        readiness: &plan.readiness,
        ignore: &plan.ignore,
        secrets: &plan.secrets,
        details,
    };
    let attempt = Attempt { action: *action, package, rendered_as: *rendered_as, waits: waits(plan), description };
    record.begin(cluster, attempt, manifests).map(Some)
}

fn waits(plan: &ReleasePlan) -> bool {
    plan.options.wait || plan.options.atomic
}

fn wait_mode(plan: &ReleasePlan, revision: Option<u32>) -> Wait {
    let awaited = plan.record.unfinished_wait();
    let is_retry = revision == awaited || plan.changes().all(|it| !matches!(it.task, Task::Write(_)));
    match waits(plan) {
        true => Wait::UntilReady,
        false if awaited.is_some() && is_retry => Wait::CheckOnce,
        false => Wait::No,
    }
}

fn finish(executor: &Executor<'_>, record: &mut Record, diagnostics: &mut Diagnostics) {
    let Executor { cluster, plan, on_event, .. } = *executor;
    let is_delete = plan.operation == Operation::Delete;
    if !diagnostics.has_errors() {
        let retired = plan.helm.as_ref().map(|helm| helm.retire(cluster)).transpose();
        if let Some(Some(line)) = diagnostics.accept(retired) {
            on_event(Event::Note(&line));
        }
        if let Some(entry) = record.inventory.iter().find(|entry| is_delete && entry.stage != Stage::Crds) {
            let message = "it could not be deleted, so the release's record stays";
            diagnostics.push(Diagnostic::error(Code::NotPruned, message).object(&entry.id));
        }
    }
    let finished = match diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
        // What stopped the run may well stop this too, and the next run does not depend on it.
        Some(failure) => {
            let cluster = cluster.for_cleanup(CLEANUP_TIMEOUT.min(cluster.timeout()));
            record.finish(&cluster, Some(&plan.hidden.hide_in(failure))).or(Ok(()))
        }
        None if is_delete => record.erase(cluster),
        None => record.finish(cluster, None),
    };
    diagnostics.accept(finished);
}

fn failed_jobs(inventory: &Inventory) -> usize {
    inventory.iter().filter(|entry| entry.job.is_some_and(|job| job.outcome == JobOutcome::Failed)).count()
}
