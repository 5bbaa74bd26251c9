//! `diff`, `apply`, `rollback` and `delete`: build, plan, ask, apply. A single release is a project of one.

mod discovery;
mod planning;
mod request;
mod unlisted;

use planning::Planner;
use plimsoll_core::budget;
use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::object::Secrets;
use plimsoll_deploy::apply::{Event, ReleaseOutcome};
use plimsoll_deploy::cluster::CancelToken;
use plimsoll_deploy::plan::saved::{Assumption, PlanOrigin, SavedPlan};
use plimsoll_deploy::release::ReleaseId;
use plimsoll_deploy::{Cluster, Locks, OnDrift, Plan, Report};
pub use request::{DeployCommand, DeployRequest, release_ids};
pub use unlisted::{Unlisted, unlisted_releases};

use crate::log;

pub trait Observer: Sync {
    /// Whether to go ahead with a plan that writes something. It is asked again if another run has come between.
    fn confirm(&self, planned: &DeployResult) -> bool;

    /// Whether [`Observer::confirm`] asks a person, who then approves only the writes that were shown.
    fn asks(&self) -> bool;

    /// Comes before any event of the apply. The result says which releases there are, and what must not be shown.
    fn planned(&self, planned: &DeployResult);

    fn event(&self, release: &ReleaseId, event: Event<'_>);

    /// While the run holds the locks, an interrupt should cancel this token, so that the run can release them.
    fn cancel_on_interrupt(&self, token: Option<CancelToken>);
}

/// A run has failed if its diagnostics hold an error. `plan` then holds as much as could be worked out.
pub struct DeployResult {
    pub plan: Plan,
    /// It also lists the releases that could not be planned.
    pub origin: PlanOrigin,
    /// What the templates read from the cluster.
    pub lookups: Vec<Assumption>,
    pub diagnostics: Diagnostics,
    /// What must not be shown of the changes and the diagnostics.
    pub secrets: Secrets,
    /// Empty if the plan was not applied.
    pub outcomes: Vec<ReleaseOutcome>,
    pub declined: bool,
}

/// What `apply` would do. It writes nothing, and takes no lock.
pub fn diff(request: &DeployRequest<'_>) -> DeployResult {
    Planner::new(request).plan(None)
}

pub fn deploy(request: &DeployRequest<'_>, observer: &dyn Observer) -> DeployResult {
    let (mut planner, mut locks) = (Planner::new(request), Locks::default());
    let drift = if observer.asks() { OnDrift::Stop } else { OnDrift::Continue };
    // The first plan is made without the locks. If another run comes between, a second is made under them.
    let mut result = loop {
        let mut result = planner.plan(Some(&|release, what| observer.event(release, Event::Waiting(what))));
        // The budget must not stop a run that has begun to write.
        let applied = budget::exempt(|| result.apply(request.cluster, drift, &mut locks, observer));
        let Some(report) = applied else { break result };
        if !report.is_plan_outdated {
            budget::exempt(|| result.record(report, |release, diagnostics| planner.blame(release, diagnostics)));
            break result;
        }
    };
    drop(locks);
    result.finish(request.cluster, observer);
    result
}

/// Applies exactly what was saved, or nothing if the cluster is no longer as the plan found it.
pub fn deploy_saved(cluster: &Cluster, mut saved: SavedPlan, observer: &dyn Observer) -> DeployResult {
    let (mut secrets, mut diagnostics) = (Secrets::default(), Diagnostics::new());
    saved.plan.releases.iter().for_each(|release| secrets.extend(&release.hidden));
    log::hide(&secrets);
    let verified = saved.verify(cluster, &mut diagnostics);
    diagnostics.accept(verified);

    let mut result = DeployResult { diagnostics, secrets, ..DeployResult::new(saved.plan, saved.origin) };
    let mut locks = Locks::default();
    if let Some(report) = budget::exempt(|| result.apply(cluster, OnDrift::Stop, &mut locks, observer)) {
        let origin = result.origin.clone();
        result.record(report, |release, diagnostics| {
            origin.project.iter().for_each(|_| diagnostics.set_release(&origin.key_of(release)));
        });
    }
    drop(locks);
    result.finish(cluster, observer);
    result
}

impl DeployResult {
    fn new(plan: Plan, origin: PlanOrigin) -> Self {
        let (lookups, diagnostics, secrets, outcomes) = Default::default();
        Self { plan, origin, lookups, diagnostics, secrets, outcomes, declined: false }
    }

    /// `None` if the plan has errors, or is declined.
    fn apply(
        &mut self,
        cluster: &Cluster,
        drift: OnDrift,
        locks: &mut Locks,
        observer: &dyn Observer,
    ) -> Option<Report> {
        observer.planned(self);
        if self.diagnostics.has_errors() {
            return None;
        }
        if self.plan.writes_anything() {
            self.declined = !observer.confirm(self);
            if self.declined {
                return None;
            }
            observer.cancel_on_interrupt(Some(cluster.cancel_token()));
        }
        Some(plimsoll_deploy::apply(&self.plan, cluster, drift, locks, &|release, event| {
            observer.event(release, event)
        }))
    }

    /// `blame` says whose the diagnostics of a release are, and which line caused them.
    fn record(&mut self, report: Report, blame: impl Fn(&ReleaseId, &mut Diagnostics)) {
        self.diagnostics.extend(report.diagnostics);
        for mut outcome in report.releases {
            let mut diagnostics = std::mem::take(&mut outcome.diagnostics);
            blame(&outcome.release, &mut diagnostics);
            self.diagnostics.extend(diagnostics);
            self.outcomes.push(outcome);
        }
    }

    fn finish(&mut self, cluster: &Cluster, observer: &dyn Observer) {
        observer.cancel_on_interrupt(None);
        self.diagnostics.extend(cluster.take_warnings());
    }
}
