//! Carries out a plan: takes the locks, and for each release begins a revision, runs the steps and records the result.

mod crd;
mod detach;
mod executor;
mod hooks;
mod overwrite;
pub mod ready;
mod remove;
mod report;
mod revision;
mod upcoming;
mod wait;
mod write;

use std::cell::Cell;
use std::collections::BTreeMap;

use executor::{Effect, Executor, Progress};
use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
pub use report::{Event, OnEvent, ReleaseReport, Report};

use crate::cluster::Cluster;
use crate::plan::{Plan, ReleasePlan, Retry};
use crate::release::{Lock, ReleaseId};

/// Why a change failed: at least one error.
type Failure = Vec<Diagnostic>;

/// What to do when a write would differ from the one that the plan showed. Either way there is an [`Event::Drift`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDrift {
    /// For a plan that somebody has approved.
    Stop,
    Continue,
}

/// The locks that a run has taken. They are held until this is dropped, so that a caller whose plan was
/// [overtaken](Report::is_overtaken) can make the next one without being overtaken again.
#[derive(Default)]
pub struct Locks(BTreeMap<ReleaseId, Lock>);

/// Applies the releases in turn, and stops after the first that fails.
pub fn apply(plan: &Plan, cluster: &Cluster, drift: OnDrift, locks: &mut Locks, on_event: OnEvent<'_>) -> Report {
    let mut report = Report::default();
    if report.diagnostics.accept(plan.check_applies_to(cluster.server())).is_none() {
        return report;
    }
    let on_wait = |what: &str| on_event(Event::Waiting(what));
    let releases = plan.releases.iter().filter(|plan| !(plan.options.dry_run && plan.writes_anything()));
    let executors = Vec::from_iter(releases.map(|plan| {
        let retry = Retry::new(cluster, &plan.schedule, Some(&on_wait));
        Executor { cluster, plan, retry, drift, on_event }
    }));

    // In the order of their names, so that two runs cannot each wait for the other.
    let mut writing = Vec::from_iter(executors.iter().filter(|executor| executor.plan.writes_anything()));
    writing.sort_by_key(|executor| &executor.plan.release);
    for executor in writing {
        executor.create_own_namespace(&mut report.diagnostics);
        if !report.diagnostics.has_errors() {
            let is_current = locks.take(cluster, executor.plan, on_event);
            if report.diagnostics.accept(is_current) == Some(false) {
                report.is_overtaken = true;
                report.diagnostics.push(overtaken(&executor.plan.release));
            }
        }
        if report.diagnostics.has_errors() {
            return report;
        }
    }

    for executor in &executors {
        report.releases.extend(revision::run(executor, &mut report.diagnostics));
        if report.diagnostics.has_errors() {
            break;
        }
    }
    report
}

impl Locks {
    /// Returns whether `plan` still holds: it was made under the lock, or no other run has come between.
    fn take(&mut self, cluster: &Cluster, plan: &ReleasePlan, on_event: OnEvent<'_>) -> Result<bool> {
        if self.0.contains_key(&plan.release) {
            return Ok(true);
        }
        let has_waited = Cell::new(false);
        let lock = Lock::acquire(cluster, &plan.release, &|holder| {
            has_waited.set(true);
            on_event(Event::Waiting(&format!("the lock, held by {holder}")));
        })?;
        self.0.insert(plan.release.clone(), lock);
        Ok(!has_waited.get() && plan.record.is_current(cluster)?)
    }
}

fn overtaken(release: &ReleaseId) -> Diagnostic {
    let message = format!("another run has worked on release {release} since the plan was made");
    Diagnostic::error(Code::PlanOutdated, message).help("make a new plan")
}
