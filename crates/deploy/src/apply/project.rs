//! Applies the releases of a plan: each once its predecessors are done, and several at a time.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::OnceLock;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics};

use super::locks::Locked;
use super::{Event, Executor, Locks, OnDrift, OnReleaseEvent, ReleaseOutcome, ReleaseState, Report, revision};
use crate::cluster::Cluster;
use crate::plan::cascade::OwnerReads;
use crate::plan::{Operation, Plan, ReleasePlan, Retry};
use crate::release::{Record, ReleaseId};

/// A release that fails stops those that come after it, and all deletes. The others go on.
pub fn apply(
    plan: &Plan,
    cluster: &Cluster,
    drift: OnDrift,
    locks: &mut Locks,
    on_event: OnReleaseEvent<'_>,
) -> Report {
    let mut report = Report::default();
    if report.diagnostics.accept(plan.check_applies_to(cluster.server())).is_none() {
        return report;
    }
    let namespaces = plan.releases.iter().filter(|plan| writes(plan)).map(|plan| plan.release.namespace.as_str());
    let (namespaces, owners) = (HashSet::from_iter(namespaces), OwnerReads::default());
    let handles = Vec::from_iter(plan.releases.iter().map(|plan| {
        let on_wait = move |what: &str| on_event(&plan.release, Event::Waiting(what));
        let on_event = move |event: Event<'_>| on_event(&plan.release, event);
        (plan, cluster.for_release(&plan.release, plan.options.timeout), on_event, on_wait)
    }));
    let executors = Vec::from_iter(handles.iter().map(|(plan, cluster, on_event, on_wait)| {
        let retry = Retry::new(cluster, &plan.schedule, Some(on_wait));
        Executor {
            cluster,
            plan,
            retry,
            drift,
            on_event,
            release_namespaces: &namespaces,
            ahead: OnceLock::new(),
            owners: owners.clone(),
        }
    }));
    let mut run = ProjectRun {
        cluster,
        locks,
        positions: plan.releases.iter().enumerate().map(|(at, plan)| (&plan.release, at)).collect(),
        outcomes: executors.iter().map(|_| OnceLock::new()).collect(),
        executors: &executors,
        unconfirmed: None,
    };

    match run.take_locks() {
        Locked::Current => {}
        Locked::Outdated(release) => return outdated_plan(release),
        Locked::AlmostSurelyCurrent(release) => run.unconfirmed = Some(release),
    }
    run.run_ahead();
    run.run_releases(|plan| plan.operation != Operation::Delete);
    run.run_releases(|plan| plan.operation == Operation::Delete);
    if let Some(release) = run.outdated_at_its_start() {
        // The manifests were stored first. If the other run was a delete, no later one may come to remove them.
        Record::load(cluster, release).inspect(|record| record.sweep(cluster)).ok();
        return outdated_plan(release);
    }
    report.releases = run.hand_over();
    if !report.has_failed() && report.releases.iter().any(|outcome| outcome.state == ReleaseState::Skipped) {
        report.diagnostics.extend(cluster.ensure_not_cancelled().err().map(Diagnostic::from));
    }
    report
}

fn outdated_plan(release: &ReleaseId) -> Report {
    let message = format!("another run has worked on release {release} since the plan was made");
    let error = Diagnostic::error(Code::PlanOutdated, message).help("make a new plan");
    Report { diagnostics: Diagnostics::from_iter([error]), is_plan_outdated: true, ..Report::default() }
}

fn writes(plan: &ReleasePlan) -> bool {
    !plan.options.dry_run && plan.writes_anything()
}

/// Releases are named by their position in the plan.
struct ProjectRun<'r, 'a> {
    cluster: &'r Cluster,
    locks: &'r Locks,
    executors: &'r [Executor<'a>],
    positions: HashMap<&'r ReleaseId, usize>,
    outcomes: Vec<OnceLock<ReleaseOutcome>>,
    /// The release whose record is only [almost surely current](Locked::AlmostSurelyCurrent).
    unconfirmed: Option<&'a ReleaseId>,
}

impl<'r, 'a> ProjectRun<'r, 'a> {
    fn writing(&self) -> Vec<&'r Executor<'a>> {
        self.executors.iter().filter(|executor| writes(executor.plan)).collect()
    }

    fn take_locks(&self) -> Locked<'a> {
        let writing = self.writing();
        let created = self
            .cluster
            .try_each(&writing, |it| it.create_release_namespaces().map_err(|errors| (&it.plan.release, errors)));
        let locked = created
            .and_then(|_| self.locks.take(self.cluster, writing).map_err(|(release, error)| (release, vec![error])));
        locked.unwrap_or_else(|(release, errors)| {
            self.fail_early(release, errors.into_iter().collect());
            Locked::Current
        })
    }

    /// The unconfirmed release, if it could not begin although the run still has its lock.
    fn outdated_at_its_start(&self) -> Option<&'a ReleaseId> {
        let release = self.unconfirmed?;
        let outcome = self.outcomes[self.positions[release]].get().filter(|outcome| outcome.report.is_none())?;
        let has_changed = outcome.diagnostics.iter().any(|error| error.code == Code::LockLost);
        (has_changed && self.cluster.ensure_not_cancelled().is_ok()).then_some(release)
    }

    fn run_ahead(&self) {
        if self.first_failure().is_some() {
            return;
        }
        self.executors.iter().for_each(|executor| (executor.on_event)(Event::State(ReleaseState::Waiting)));
        let ahead = Vec::from_iter(self.writing().into_iter().filter(|executor| executor.plan.goes_ahead));
        self.cluster.each(&ahead, |executor| {
            let mut diagnostics = Diagnostics::new();
            executor.run_ahead(&mut diagnostics);
            if !diagnostics.has_errors() {
                return ControlFlow::Continue(());
            }
            self.fail_early(&executor.plan.release, diagnostics);
            ControlFlow::Break(())
        });
    }

    fn fail_early(&self, release: &ReleaseId, diagnostics: Diagnostics) {
        let at = self.positions[release];
        self.end(at, ReleaseOutcome { diagnostics, ..self.outcome(at, ReleaseState::Failed) });
    }

    /// None of the releases starts if anything has failed before this call.
    fn run_releases(&self, is_due: impl Fn(&ReleasePlan) -> bool + Sync) {
        // Only earlier releases count, so that not even a damaged plan can make two wait for each other.
        let after = Vec::from_iter(self.executors.iter().enumerate().map(|(at, executor)| {
            let after = executor.plan.after.iter().filter_map(|release| self.positions.get(release).copied());
            Vec::from_iter(after.filter(|earlier| *earlier < at))
        }));
        let failed_before = self.first_failure();
        self.cluster.each_after(&after, |at| {
            if is_due(self.executors[at].plan) && self.outcomes[at].get().is_none() {
                let failed = || after[at].iter().find_map(|earlier| self.outcomes[*earlier].get()?.failure());
                self.end(at, self.run_release(at, failed_before.or_else(failed)));
            }
        });
    }

    fn run_release(&self, at: usize, stopped_by: Option<&ReleaseId>) -> ReleaseOutcome {
        let executor = &self.executors[at];
        if stopped_by.is_some() || self.cluster.ensure_not_cancelled().is_err() {
            return ReleaseOutcome { stopped_by: stopped_by.cloned(), ..self.outcome(at, ReleaseState::Skipped) };
        }
        (executor.on_event)(Event::State(ReleaseState::Running));
        let mut outcome = self.outcome(at, ReleaseState::Done);
        if !(executor.plan.options.dry_run && executor.plan.writes_anything()) {
            outcome.report = revision::run(executor, &mut outcome.diagnostics).or(outcome.report.take());
        }
        outcome.diagnostics.extend(self.cluster.take_warnings_of(&outcome.release));
        if outcome.diagnostics.has_errors() {
            outcome.state = ReleaseState::Failed;
        } else if !executor.hands_anything_over() {
            self.locks.give_back(&executor.plan.release);
        }
        outcome
    }

    /// Lets each release that is done give up the objects that another has taken.
    fn hand_over(self) -> Vec<ReleaseOutcome> {
        let mut outcomes = Vec::from_iter(self.outcomes.into_iter().filter_map(OnceLock::into_inner));
        let is_done = |release: &ReleaseId| {
            self.positions
                .get(release)
                .and_then(|at| outcomes.get(*at))
                .is_some_and(|it| it.state == ReleaseState::Done)
        };
        let giving = self.executors.iter().enumerate();
        let giving = giving.filter(|(_, it)| it.hands_anything_over() && writes(it.plan) && is_done(&it.plan.release));
        let giving = Vec::from_iter(giving);
        let results = self.cluster.each(&giving, |(_, executor)| ControlFlow::Continue(executor.hand_over(is_done)));
        for ((at, executor), result) in giving.into_iter().zip(results) {
            if outcomes[at].diagnostics.accept(result).is_none() {
                outcomes[at].state = ReleaseState::Failed;
                (executor.on_event)(Event::State(ReleaseState::Failed));
            }
        }
        outcomes
    }

    /// With what was written ahead of the release, if anything.
    fn outcome(&self, at: usize, state: ReleaseState) -> ReleaseOutcome {
        let Executor { plan, ahead, .. } = &self.executors[at];
        let report = ahead.get().map(|ahead| ahead.report.clone());
        let report = report.filter(|report| !report.done.is_empty() || !report.failed.is_empty());
        ReleaseOutcome {
            release: plan.release.clone(),
            state,
            stopped_by: None,
            diagnostics: Diagnostics::new(),
            report,
        }
    }

    fn end(&self, at: usize, outcome: ReleaseOutcome) {
        let state = self.outcomes[at].get_or_init(|| outcome).state;
        // Nothing has failed if the caller is going to plan again.
        if self.outdated_at_its_start().is_none() {
            (self.executors[at].on_event)(Event::State(state));
        }
    }

    fn first_failure(&self) -> Option<&ReleaseId> {
        self.outcomes.iter().find_map(|outcome| outcome.get()?.failure())
    }
}
