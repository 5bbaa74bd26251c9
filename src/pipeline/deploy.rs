//! `diff`, `apply`, `rollback` and `delete`: plan, ask, lock, record, execute.

mod intent;
mod masking;
mod situation;

use std::time::Duration;

pub use intent::{Desired, Render};
use intent::{Goal, Intent, Proposal};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity};
use plimsoll_core::object::{Secrets, Stage};
use plimsoll_deploy::apply::{Event, Executor, Report, Wait};
use plimsoll_deploy::cluster::{CancelToken, Cluster};
use plimsoll_deploy::plan;
use plimsoll_deploy::plan::{Action, Change, Operation, Plan, Task};
use plimsoll_deploy::release::{Attempt, Inventory, JobOutcome, Lock, ReleaseId, RevisionManifests};
pub use situation::Situation;

/// How long a run that has already failed spends on recording that.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub cluster: &'a Cluster,
    pub release: &'a str,
    pub namespace: &'a str,
}

#[derive(Clone, Debug, Default)]
pub struct DeployOptions {
    pub plan: plan::PlanOptions,
    pub wait: bool,
    /// Warnings stop the run before it writes.
    pub strict: bool,
}

pub trait Observer: Sync {
    /// Whether to go ahead with a plan that writes something. It is asked again if another run has come between.
    fn confirm(&self, plan: &Plan, diagnostics: &Diagnostics) -> bool;

    /// Whether [`Observer::confirm`] waits for a person, which may take any time.
    fn asks(&self) -> bool;

    /// Whether the run must not write at all, not even to the record.
    fn is_dry_run(&self) -> bool;

    /// What must not be shown from now on. It comes ahead of the plan.
    fn hide(&self, secrets: &Secrets);

    fn event(&self, event: Event<'_>);

    /// While the run holds the lock, an interrupt should cancel this token, so that the run can release the lock.
    fn cancel_on_interrupt(&self, token: Option<CancelToken>);
}

/// A run has failed if its diagnostics hold an error. The plan then holds as much as could be worked out.
#[derive(Default)]
pub struct DeployResult {
    pub plan: Plan,
    pub diagnostics: Diagnostics,
    /// `None` if the plan was not started on.
    pub report: Option<Report>,
    /// The revision that the run added; `None` if it added none.
    pub revision: Option<u32>,
    pub declined: bool,
    /// What must not be shown of the plan and the diagnostics.
    pub secrets: Secrets,
}

/// What `apply` would do. It writes nothing, and takes no lock.
pub fn diff(target: &Target<'_>, options: &DeployOptions, render: Render<'_>) -> DeployResult {
    let mut outcome = DeployResult::default();
    if let Some(release) = outcome.diagnostics.accept(ReleaseId::new(target.namespace, target.release)) {
        let context =
            plan::PlanContext { cluster: target.cluster, release: &release, options: &options.plan, on_wait: None };
        let mut proposal = Intent::Apply(render).propose(context, &mut outcome.diagnostics);
        close_planning(target.cluster, options, &mut outcome.diagnostics);
        outcome.secrets = proposal.as_mut().map(|proposal| proposal.secrets(context)).unwrap_or_default();
        outcome.plan = proposal.map(|proposal| proposal.plan).unwrap_or_default();
    }
    outcome
}

pub fn apply(
    target: &Target<'_>,
    options: &DeployOptions,
    render: Render<'_>,
    observer: &dyn Observer,
) -> DeployResult {
    run(target, options, Intent::Apply(render), observer)
}

/// Applies the manifests of an earlier revision. CRDs stay as they are, since objects may need their newer fields.
pub fn rollback(
    target: &Target<'_>,
    revision: Option<u32>,
    options: &DeployOptions,
    observer: &dyn Observer,
) -> DeployResult {
    let options = DeployOptions { plan: plan::PlanOptions { skip_crds: true, ..options.plan.clone() }, ..*options };
    run(target, &options, Intent::Rollback(revision), observer)
}

pub fn delete(target: &Target<'_>, options: &DeployOptions, observer: &dyn Observer) -> DeployResult {
    run(target, options, Intent::Delete, observer)
}

fn run(target: &Target<'_>, options: &DeployOptions, intent: Intent<'_>, observer: &dyn Observer) -> DeployResult {
    let mut outcome = DeployResult::default();
    if let Some(release) = outcome.diagnostics.accept(ReleaseId::new(target.namespace, target.release)) {
        let on_wait = |what: &str| observer.event(Event::Waiting(what));
        let context = plan::PlanContext {
            cluster: target.cluster,
            release: &release,
            options: &options.plan,
            on_wait: Some(&on_wait),
        };
        Run { context, options, observer, intent, outcome: &mut outcome }.run();
        outcome.diagnostics.extend(target.cluster.take_warnings());
    }
    outcome
}

fn close_planning(cluster: &Cluster, options: &DeployOptions, diagnostics: &mut Diagnostics) {
    diagnostics.extend(cluster.take_warnings());
    if options.strict {
        diagnostics.iter_mut().for_each(|diagnostic| diagnostic.severity = Severity::Error);
    }
}

fn count_failed_jobs(inventory: &Inventory) -> usize {
    inventory.iter().filter(|entry| entry.job.is_some_and(|job| job.outcome == JobOutcome::Failed)).count()
}

struct Run<'a, 'r> {
    context: plan::PlanContext<'a>,
    options: &'a DeployOptions,
    observer: &'a dyn Observer,
    intent: Intent<'r>,
    outcome: &'a mut DeployResult,
}

impl<'a> Run<'a, '_> {
    fn run(mut self) {
        let Some(proposal) = self.propose() else { return };
        let last = match proposal.writes_anything() {
            true => {
                self.observer.cancel_on_interrupt(Some(self.context.cluster.cancel_token()));
                let last = self.lock_and_execute(proposal);
                self.observer.cancel_on_interrupt(None);
                last
            }
            false => Some(self.execute(proposal)),
        };
        if let Some(last) = last {
            self.outcome.plan = last.plan;
        }
    }

    /// A plan that passes every check. Any other is left in the outcome, to be shown.
    fn plan(&mut self) -> Option<Proposal<'a>> {
        let diagnostics = &mut self.outcome.diagnostics;
        diagnostics.clear();
        let proposal = self.intent.propose(self.context, diagnostics);
        close_planning(self.context.cluster, self.options, diagnostics);
        let mut proposal = proposal?;
        self.outcome.secrets = proposal.secrets(self.context);
        self.observer.hide(&self.outcome.secrets);
        if diagnostics.has_errors() {
            self.outcome.plan = proposal.plan;
            return None;
        }
        Some(proposal)
    }

    /// A plan that may go ahead. Any other is left in the outcome, to be shown.
    fn propose(&mut self) -> Option<Proposal<'a>> {
        let proposal = self.plan()?;
        if proposal.writes_anything() && !self.observer.confirm(&proposal.plan, &self.outcome.diagnostics) {
            (self.outcome.declined, self.outcome.plan) = (true, proposal.plan);
            return None;
        }
        Some(proposal)
    }

    /// Objects may have been stored while the question waited, and no precondition guards them from a CRD's change.
    fn refresh(&mut self, proposal: Proposal<'a>) -> Option<Proposal<'a>> {
        let alters_crd =
            |change: &Change| change.crd.is_some() && matches!(change.action, Action::Update | Action::Delete);
        if !self.observer.asks() || !proposal.plan.changes().any(alters_crd) {
            return Some(proposal);
        }
        drop(proposal);
        self.plan()
    }

    /// The first plan was made without the lock, so it holds only if no other run has come between.
    fn lock_and_execute(&mut self, proposal: Proposal<'a>) -> Option<Proposal<'a>> {
        let plan::PlanContext { cluster, release, .. } = self.context;
        let on_event = |event: Event<'_>| self.observer.event(event);
        Executor {
            planner: &proposal.planner,
            plan: &proposal.plan,
            wait: Wait::No,
            readiness: &[],
            on_event: &on_event,
        }
        .create_own_namespace(&mut self.outcome.diagnostics);
        if self.outcome.diagnostics.has_errors() {
            return Some(proposal);
        }
        let has_waited = std::cell::Cell::new(false);
        let lock = Lock::acquire(cluster, release, &|holder| {
            has_waited.set(true);
            on_event(Event::Waiting(&format!("the lock, held by {holder}")));
        });
        let locked = lock.and_then(|lock| Ok((lock, !has_waited.get() && proposal.goal.record.is_current(cluster)?)));
        match self.outcome.diagnostics.accept(locked) {
            None => Some(proposal),
            Some((_lock, true)) => self.refresh(proposal).map(|proposal| self.execute(proposal)),
            Some((_lock, false)) => {
                drop(proposal);
                let proposal = self.propose()?;
                self.refresh(proposal).map(|proposal| self.execute(proposal))
            }
        }
    }

    /// A plan that writes nothing adds no revision, and may still have something to wait for.
    fn execute(&mut self, mut proposal: Proposal<'a>) -> Proposal<'a> {
        let writes = proposal.writes_anything();
        let failed_jobs = count_failed_jobs(&proposal.goal.record.inventory);
        let awaited = proposal.goal.record.unfinished_wait();
        if writes && let Err(error) = self.begin(&mut proposal) {
            self.outcome.diagnostics.push(error);
            return proposal;
        }
        let Proposal { planner, plan, goal: Goal { record, readiness, .. } } = &mut proposal;
        let is_retry = self.outcome.revision == awaited || plan.changes().all(|it| !matches!(it.task, Task::Write(_)));
        let wait = match self.options.wait {
            true => Wait::UntilReady,
            false if awaited.is_some() && is_retry => Wait::CheckOnce,
            false => Wait::No,
        };
        if wait == Wait::CheckOnce {
            record.keep_waiting();
        }
        if !writes {
            plan.write_ahead(&mut record.inventory);
        }
        let on_event = |event: Event<'_>| self.observer.event(event);
        let executor = Executor { planner, plan, wait, readiness, on_event: &on_event };
        let report = executor.run(&mut record.inventory, &mut self.outcome.diagnostics);
        if writes {
            self.outcome.report = Some(report);
            self.finish(&mut proposal.goal);
        } else if count_failed_jobs(&record.inventory) > failed_jobs && !self.observer.is_dry_run() {
            // Once its TTL has removed the Job, only the record can tell that it failed. Another run's write wins.
            record.save(self.context.cluster).ok();
        }
        proposal
    }

    fn begin(&mut self, proposal: &mut Proposal<'_>) -> Result<()> {
        let Proposal { planner, plan, goal: Goal { record, readiness, package, action, rendered_as, .. } } = proposal;
        let Some(action) = *action else { return record.begin_delete(self.context.cluster) };
        plan.write_ahead(&mut record.inventory);
        let objects = &Vec::from_iter(planner.objects.iter().chain(&planner.hooks));
        let manifests = RevisionManifests { objects, order: &planner.order, readiness, secrets: &planner.secrets };
        let attempt = Attempt { action, package, rendered_as: *rendered_as, waits: self.options.wait };
        self.outcome.revision = Some(record.begin(self.context.cluster, attempt, manifests)?);
        Ok(())
    }

    fn finish(&mut self, Goal { record, helm, operation, .. }: &mut Goal) {
        let (cluster, diagnostics) = (self.context.cluster, &mut self.outcome.diagnostics);
        if !diagnostics.has_errors() {
            let retired = helm.as_ref().map(|helm| helm.retire(cluster)).transpose();
            if let Some(Some(line)) = diagnostics.accept(retired) {
                self.observer.event(Event::Note(&line));
            }
            let mut remaining = record.inventory.iter().filter(|entry| entry.stage != Stage::Crds);
            if let Some(entry) = remaining.next().filter(|_| *operation == Operation::Delete) {
                let message = "it could not be deleted, so the release's record stays";
                diagnostics.push(Diagnostic::error(Code::NotPruned, message).object(&entry.id));
            }
        }
        let finished = match diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
            // What stopped the run may well stop this too, and the next run does not depend on it.
            Some(failure) => record
                .finish(
                    &cluster.for_cleanup(CLEANUP_TIMEOUT.min(cluster.timeout())),
                    Some(&self.outcome.secrets.hide_in(failure)),
                )
                .or(Ok(())),
            None if *operation == Operation::Delete => record.erase(cluster),
            None => record.finish(cluster, None),
        };
        diagnostics.accept(finished);
    }
}
