//! What a run waits for between its steps, and when.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use plimsoll_core::diagnostic::{Code, Diagnostic, Subject, Text};
use plimsoll_core::object::{Object, ObjectId, Stage};

use super::ready::{self, JobWatch, ReadinessCheck, Verdict};
use super::upcoming::LaterSteps;
use super::{Event, Executor, Failure, Progress};
use crate::plan::{Change, Phase, Refusal, Step, Task};
use crate::release::{Inventory, JobOutcome};

/// A wait counts as stalled after a fifth of the timeout, and no sooner than this.
const STALLED_AFTER: Duration = Duration::from_secs(10);
/// An object of this age has had its chance of a status, however far our clock is from the cluster's.
const OLD: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    No,
    /// `--wait`.
    UntilReady,
    /// The run finishes a revision that was begun with `--wait`. What that wrote must be ready by now.
    CheckOnce,
}

/// What the waits of one run share.
pub(super) struct Waits<'a> {
    mode: Wait,
    check: ReadinessCheck<'a>,
    pub jobs: JobWatch<'a>,
    /// Objects that are awaited later than their own step.
    deferred: Vec<ObjectId>,
    terminating: HashSet<&'a ObjectId>,
    /// Jobs that have run, and that their TTL has removed.
    expired: HashSet<&'a ObjectId>,
    /// The run has had to wait, so what was true when it was planned may no longer be.
    has_waited: bool,
}

impl<'a> Executor<'a> {
    pub(super) fn prepare_waits(&self, mode: Wait) -> Waits<'a> {
        let stage = |wanted: Stage| {
            let is_wanted = move |step: &&Step| matches!(step.phase, Phase::Apply { stage, .. } if stage == wanted);
            self.plan.change_set.steps.iter().filter(is_wanted).flat_map(|step| &step.changes)
        };
        let runs_something = stage(Stage::Workloads).any(|change| change.id.group() == "apps");
        let operated = stage(Stage::CustomResources).filter(|_| runs_something).map(|it| Text::from(it.id.group()));
        let waits = Waits {
            mode,
            check: ReadinessCheck::new(self.cluster, &self.plan.readiness, operated.collect()),
            jobs: JobWatch::new(self.cluster),
            deferred: Vec::new(),
            terminating: self.applied().filter(|change| change.terminating).map(|change| &change.id).collect(),
            expired: self.applied().filter(|change| change.expired).map(|change| &change.id).collect(),
            has_waited: false,
        };
        let may_vanish = |change: &&Change| {
            let is_running =
                change.task.entry().and_then(|it| it.job).is_some_and(|it| it.outcome == JobOutcome::Unknown);
            change.id.is("batch", "Job") && !change.expired && (change.is_write() || is_running)
        };
        for job in stage(Stage::Workloads).filter(|_| mode == Wait::UntilReady).filter(may_vanish) {
            waits.jobs.start(job.id.namespace.as_deref().unwrap_or_default());
        }
        waits
    }

    /// Configuration is often ready only once a workload runs, and another operator's resource may need one.
    pub(super) fn await_step(&self, index: usize, progress: &mut Progress<'_>) -> Result<(), Failure> {
        let Some(Step { phase: Phase::Apply { stage, .. }, changes }) = self.plan.change_set.steps.get(index) else {
            return Ok(());
        };
        let (ids, deferred) = (changes.iter().map(|change| change.id.clone()), &mut progress.waits.deferred);
        match stage {
            _ if progress.waits.mode != Wait::UntilReady => {}
            Stage::Crds => {}
            Stage::Configuration => deferred.extend(ids),
            // An API service is available only once its workload is ready.
            Stage::Webhooks if deferred.iter().any(|id| id.group() == "apps") => deferred.extend(ids),
            _ => {
                let held_up = self.await_ready_before(index + 1, &Vec::from_iter(ids), progress)?;
                progress.waits.deferred.extend(held_up);
            }
        }
        Ok(())
    }

    /// Waits for what was put off, before the step `next`. A claim binds only once a Pod uses it, so claims come last.
    pub(super) fn await_deferred(&self, next: usize, progress: &mut Progress<'_>) -> Result<(), Failure> {
        let (claims, others): (Vec<_>, Vec<_>) =
            progress.waits.deferred.drain(..).partition(|id| id.is("", "PersistentVolumeClaim"));
        let mut later = self.await_ready_before(next, &others, progress)?;
        let is_applying =
            self.plan.change_set.steps.get(next).is_some_and(|step| matches!(step.phase, Phase::Apply { .. }));
        if is_applying || !later.is_empty() {
            later.extend(claims);
        } else {
            self.await_ready(&claims, progress)?;
        }
        progress.waits.deferred = later;
        self.await_deletions(next, progress)
    }

    /// `delete --wait` ends only when the objects are gone. One that lingers stays in the inventory for the next run.
    fn await_deletions(&self, next: usize, progress: &mut Progress<'_>) -> Result<(), Failure> {
        let is_pruning = self.plan.change_set.steps.get(next).is_some_and(|step| matches!(step.phase, Phase::Prune(_)));
        if progress.waits.mode != Wait::UntilReady || is_pruning || self.applied().next().is_some() {
            return Ok(());
        }
        let done: HashSet<_> = progress.report.done.iter().map(|(_, id)| id).collect();
        let removals = Vec::from_iter(self.plan.changes().filter_map(|change| match &change.task {
            Task::Delete(removal) if done.contains(&change.id) => Some(removal),
            _ => None,
        }));
        let objects = Vec::from_iter(removals.iter().map(|it| (it.entry.id.clone(), it.precondition.uid.clone())));
        self.waiting(|waiter| waiter.until_gone(&objects)).map_err(|error| {
            removals.iter().for_each(|removal| progress.inventory.insert(removal.entry.clone()));
            vec![error]
        })
    }

    pub(super) fn await_ready(&self, ids: &[ObjectId], progress: &mut Progress<'_>) -> Result<(), Failure> {
        self.await_ready_unless(ids, progress, |_, _| false).map(drop)
    }

    /// Returns the objects that cannot be ready until the step `next`, or a later one, has run.
    fn await_ready_before(
        &self,
        next: usize,
        ids: &[ObjectId],
        progress: &mut Progress<'_>,
    ) -> Result<Vec<ObjectId>, Failure> {
        let upcoming = LaterSteps::new(&self.plan.change_set.steps, next);
        self.await_ready_unless(ids, progress, |live, is_stalled| upcoming.holds_up(self.cluster, live, is_stalled))
    }

    /// Returns the objects that `can_wait` let off. It is asked at first sight, and again once the wait has stalled.
    pub(super) fn await_ready_unless(
        &self,
        ids: &[ObjectId],
        progress: &mut Progress<'_>,
        can_wait: impl Fn(&Object, bool) -> bool + Sync,
    ) -> Result<Vec<ObjectId>, Failure> {
        let (waits, inventory) = (&progress.waits, &*progress.inventory);
        let ids: Vec<_> = ids.iter().filter(|id| self.needs_a_look(id, waits, inventory)).collect();
        let stall = STALLED_AFTER.max(self.cluster.timeout() / 5);
        let (asked, let_off) = (Mutex::new(HashSet::new()), Mutex::new(Vec::new()));
        let check = |id: &ObjectId, live: Option<&Object>, waited: Duration| {
            waits.jobs.keep_up();
            let is_old = live.is_some_and(|live| ready::age(live) > OLD);
            let verdict = waits.verdict(id, live, if is_old { OLD } else { waited }, inventory);
            let is_stalled = waited > stall;
            match (&verdict, live) {
                (Verdict::Idle(reason), _) => (self.on_event)(Event::Note(&format!("{id} counts as ready: {reason}"))),
                (Verdict::Waiting(_), Some(live)) => {
                    let is_new = asked.lock().unwrap_or_else(PoisonError::into_inner).insert((id.clone(), is_stalled));
                    if is_new && can_wait(live, is_stalled) {
                        let_off.lock().unwrap_or_else(PoisonError::into_inner).push(id.clone());
                        return Verdict::Ready;
                    }
                }
                _ => {}
            }
            verdict
        };
        let result = self.waiting(|waiter| waiter.until("ready", ids.clone(), check));
        progress.waits.has_waited |= !asked.into_inner().unwrap_or_else(PoisonError::into_inner).is_empty();
        progress.record_jobs(&ids);
        result.map_err(|error| vec![progress.advise_rerun(error, &ids)])?;
        let mut let_off = let_off.into_inner().unwrap_or_else(PoisonError::into_inner);
        let_off.sort();
        Ok(let_off)
    }

    /// An object may have been deleted while the run waited for others, whether or not its kind has a readiness.
    pub(super) fn check_nothing_is_terminating(&self, progress: &mut Progress<'_>) -> Result<(), Failure> {
        if progress.waits.mode != Wait::UntilReady || !std::mem::take(&mut progress.waits.has_waited) {
            return Ok(());
        }
        let lasting = self.applied().map(|change| &change.id).filter(|id| !id.is("batch", "Job"));
        let check = |_: &ObjectId, live: Option<&Object>, _| {
            live.and_then(ready::failed_if_terminating).unwrap_or(Verdict::Ready)
        };
        self.waiting(|waiter| waiter.until("ready", lasting.collect(), check)).map_err(|error| vec![error])
    }

    /// See [`Wait::CheckOnce`].
    pub(super) fn check_once(&self, progress: &mut Progress<'_>) -> Result<(), Failure> {
        if progress.waits.mode != Wait::CheckOnce {
            return Ok(());
        }
        let (waits, inventory) = (&progress.waits, &*progress.inventory);
        let unchanged = self.applied().filter(|change| !change.is_write()).map(|change| &change.id);
        let ids: Vec<_> = unchanged.filter(|id| self.needs_a_look(id, waits, inventory)).collect();
        let verdicts = ready::each_live(self.cluster, &ids, |id, read| match read {
            Ok(live) => waits.verdict(id, live, live.map(ready::age).unwrap_or_default(), inventory),
            Err(error) => Verdict::Waiting(error.to_string()),
        });
        progress.record_jobs(&ids);
        for (id, verdict) in ids.into_iter().zip(verdicts.map_err(|error| vec![error.into()])?) {
            if let Verdict::Waiting(reason) | Verdict::Failed(reason) = verdict {
                let error = Diagnostic::error(Code::NotReady, format!("it is still not ready: {reason}"))
                    .note("this revision was begun with --wait, so it is deployed only once its objects are ready")
                    .help("pass --wait to wait for it, or apply a fix, or roll back");
                return Err(vec![progress.advise_rerun(error.object(id), &[id])]);
            }
        }
        Ok(())
    }

    /// Neither CRDs, which are awaited as they are written, nor hooks.
    fn applied(&self) -> impl Iterator<Item = &'a Change> {
        let is_applied = |step: &&Step| matches!(step.phase, Phase::Apply { stage, .. } if stage != Stage::Crds);
        self.plan.change_set.steps.iter().filter(is_applied).flat_map(|step| &step.changes)
    }

    fn needs_a_look(&self, id: &ObjectId, waits: &Waits<'_>, inventory: &Inventory) -> bool {
        if !waits.expired.contains(id) {
            return waits.check.takes_time(id) || waits.terminating.contains(id);
        }
        if inventory.get(id).and_then(|it| it.job).is_none_or(|it| it.outcome != JobOutcome::Completed) {
            let note = format!("{id} was removed before any run saw how it ended; --recreate runs it again");
            (self.on_event)(Event::Note(&note));
        }
        false
    }
}

impl Waits<'_> {
    fn verdict(&self, id: &ObjectId, live: Option<&Object>, waited: Duration, inventory: &Inventory) -> Verdict {
        let entry = inventory.get(id).filter(|_| id.is("batch", "Job"));
        let job = entry.and_then(|entry| entry.uid.as_ref());
        let had_completed = entry.and_then(|entry| entry.job).is_some_and(|job| job.outcome == JobOutcome::Completed);
        match (live, job) {
            (Some(live), _) if let Some(verdict) = ready::failed_if_terminating(live) => verdict,
            (None, _) if had_completed => Verdict::Ready,
            (None, Some(uid)) => self.jobs.verdict(id, uid, None),
            (Some(_), Some(uid)) if !self.check.has_rule(id) => self.jobs.verdict(id, uid, live),
            (Some(live), _) => self.check.verdict(live, waited),
            (None, None) => ready::absent(id),
        }
    }
}

impl Progress<'_> {
    /// A failed Job stays failed, so it is not enough to fix the cause and apply again.
    fn advise_rerun(&self, error: Diagnostic, awaited: &[&ObjectId]) -> Diagnostic {
        let has_failed = |id: &ObjectId| {
            let uid = self.inventory.get(id).and_then(|entry| entry.uid.as_ref());
            uid.and_then(|uid| self.waits.jobs.outcome(uid)) == Some(JobOutcome::Failed)
        };
        match awaited.iter().find(|id| error.object == Some(Subject::from(**id)) && has_failed(id)) {
            Some(id) => error.note(format!("to run the failed Job again, add {}", Refusal::Immutable(id).flag())),
            None => error,
        }
    }

    /// A TTL will remove the evidence, so the inventory keeps how the awaited Jobs ended.
    fn record_jobs(&mut self, awaited: &[&ObjectId]) {
        for id in awaited {
            let Some(mut entry) = self.inventory.get(id).filter(|entry| entry.job.is_some()).cloned() else { continue };
            let seen = entry.uid.as_ref().and_then(|uid| self.waits.jobs.outcome(uid));
            if let Some(job) = entry.job.as_mut().filter(|job| seen.is_some() || job.outcome == JobOutcome::Unknown) {
                job.outcome = seen.unwrap_or(JobOutcome::Overdue);
            }
            self.inventory.insert(entry);
        }
    }
}
