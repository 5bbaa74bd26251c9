//! Runs the steps of one release's plan, and keeps the inventory true as it goes.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::{LazyLock, OnceLock};

use plimsoll_core::diagnostic::{Diagnostics, Result};
use plimsoll_core::object::{Object, ObjectId, Stage, is_built_in_group};

use super::ahead::WrittenAhead;
use super::ready::{self, Pending, Waiter};
use super::wait::{Wait, Waits};
use super::{Event, Failure, OnDrift, OnEvent, ReleaseReport, crd};
use crate::cluster::Cluster;
use crate::plan::cascade::OwnerReads;
use crate::plan::crd::{CrdPhase, reachable};
use crate::plan::{Action, Change, Phase, ReleasePlan, Retry, Step, Task, diff_again, workloads_behind};
use crate::release::{Inventory, InventoryEntry};

pub(super) struct Executor<'a> {
    pub cluster: &'a Cluster,
    pub plan: &'a ReleasePlan,
    pub retry: Retry<'a>,
    pub drift: OnDrift,
    pub on_event: OnEvent<'a>,
    /// The namespaces of the releases that the run writes.
    pub release_namespaces: &'a HashSet<&'a str>,
    pub ahead: OnceLock<WrittenAhead>,
    pub owners: OwnerReads,
}

/// What a change means for the inventory.
pub(super) enum Effect {
    None,
    Recorded(Box<InventoryEntry>),
    Removed,
    /// It leaves the inventory, but was not deleted as planned.
    Kept,
}

/// What has happened so far.
pub(super) struct Progress<'a> {
    pub inventory: &'a mut Inventory,
    pub report: ReleaseReport,
    /// By address, since a hook may have the identity of another change.
    pub attempted: HashSet<*const Change>,
    pub waits: Waits<'a>,
    converted: bool,
    pub saved: crd::Backups,
}

impl<'a> Executor<'a> {
    /// For a plan that is no part of a project's run, and that nobody has approved.
    pub fn alone(cluster: &'a Cluster, plan: &'a ReleasePlan, retry: Retry<'a>, on_event: OnEvent<'a>) -> Self {
        static NO_NAMESPACES: LazyLock<HashSet<&str>> = LazyLock::new(HashSet::new);
        Self {
            cluster,
            plan,
            retry,
            drift: OnDrift::Continue,
            on_event,
            release_namespaces: &NO_NAMESPACES,
            ahead: OnceLock::new(),
            owners: OwnerReads::default(),
        }
    }

    /// Runs the steps until one fails. Whatever happens, `inventory` and the report say what was done.
    pub fn run(&self, wait: Wait, inventory: &mut Inventory, diagnostics: &mut Diagnostics) -> ReleaseReport {
        let mut progress = self.start(wait, inventory);
        self.resume(&mut progress);
        if let Err(failure) = self.run_steps(&mut progress) {
            diagnostics.extend(failure);
        } else {
            self.plan.change_set.forgotten.iter().for_each(|id| drop(progress.inventory.remove(id)));
        }
        self.report(progress)
    }

    pub(super) fn start<'p>(&self, wait: Wait, inventory: &'p mut Inventory) -> Progress<'p>
    where
        'a: 'p,
    {
        Progress {
            inventory,
            report: ReleaseReport::new(self.plan.release.clone()),
            attempted: HashSet::new(),
            waits: self.prepare_waits(wait),
            converted: false,
            saved: crd::Backups::default(),
        }
    }

    pub(super) fn report(&self, progress: Progress<'_>) -> ReleaseReport {
        let is_left = |change: &&Change| progress.is_left(change);
        let not_attempted =
            self.plan.changes().filter(is_left).map(|change| (change.action, change.id.clone())).collect();
        ReleaseReport { not_attempted, ..progress.report }
    }

    fn run_steps(&self, progress: &mut Progress<'_>) -> Result<(), Failure> {
        self.save_crds_to_delete(progress)?;
        let mut current_wave = None;
        for (index, step) in self.plan.change_set.steps.iter().enumerate() {
            match step.phase {
                Phase::Apply { wave, stage } => {
                    if std::mem::replace(&mut current_wave, wave) != wave {
                        self.await_deferred(index, progress)?;
                    }
                    match stage {
                        Stage::CustomResources => self.run_custom_resources(step, progress)?,
                        _ => self.run_step(step, progress)?,
                    }
                    self.await_step(index, progress)?;
                }
                Phase::Hooks(event) if event.is_pre() => self.run_step(step, progress)?,
                Phase::Hooks(_) | Phase::Prune(_) => {
                    self.finish_applying(index, progress)?;
                    self.run_step(step, progress)?;
                }
            }
        }
        self.finish_applying(self.plan.change_set.steps.len(), progress)?;
        self.check_once(progress)?;
        let release = self.plan.release.to_string();
        let leave =
            |id: &ObjectId| crd::forget(self.cluster, &id.name, &release).map_err(|error| vec![error.object(id)]);
        self.cluster.try_each(&self.plan.change_set.crds_left, leave).map(drop)
    }

    pub(super) fn run_step(&self, step: &'a Step, progress: &mut Progress<'_>) -> Result<(), Failure> {
        self.run_changes(step.phase, step.changes.iter().filter(|change| progress.is_left(change)).collect(), progress)
    }

    fn run_changes(&self, phase: Phase, writes: Vec<&'a Change>, progress: &mut Progress<'_>) -> Result<(), Failure> {
        if writes.is_empty() {
            return Ok(());
        }
        (self.on_event)(Event::Step { phase, writes: writes.len() });
        match phase {
            Phase::Hooks(event) => self.run_hooks(event, &writes, progress),
            Phase::Prune(stage) => self.run_removals(&writes, stage, progress),
            Phase::Apply { .. } => {
                let (dependents, others): (Vec<_>, Vec<_>) =
                    writes.into_iter().partition(|it| self.plan.comes_last_in_its_stage(it));
                self.run_writes(&others, progress)?;
                self.run_writes(&dependents, progress)
            }
        }
    }

    /// Nothing of a batch is written until the server has checked those of its objects that were only predicted.
    fn run_writes(&self, changes: &[&'a Change], progress: &mut Progress<'_>) -> Result<(), Failure> {
        let needs_dry_run = |change: &Change| change.predicted || self.creates_release_namespace(change);
        let diffs =
            diff_again(self.cluster, self.plan, &self.retry, changes, needs_dry_run).map_err(|error| vec![error])?;
        let mut failure = Failure::new();
        let mut batch = Vec::new();
        for (change, diff) in changes.iter().zip(diffs) {
            match diff.map(|diff| self.accept(diff)).transpose() {
                Ok(revised) => batch.push((*change, revised)),
                Err(errors) => {
                    progress.note(change, None);
                    failure.extend(errors);
                }
            }
        }
        if !failure.is_empty() {
            return Err(failure);
        }
        self.concurrently(
            &batch,
            |(change, _)| change,
            progress,
            |(change, revised)| match (&change.task, &change.crd) {
                (_, Some(_)) => self.run_crd(change, CrdPhase::Crds).map(|()| Effect::None),
                (Task::CreateNamespace, _) if self.creates_release_namespace(change) => Ok(Effect::None),
                (Task::CreateNamespace, _) => {
                    self.create_namespace(&change.id).map(|()| Effect::None).map_err(|error| vec![error])
                }
                _ => self.write(change, revised.as_ref()).map(Box::new).map(Effect::Recorded),
            },
        )
    }

    /// After the first failure no further item is started.
    pub(super) fn concurrently<T: Sync>(
        &self,
        items: &[T],
        change_of: impl Fn(&T) -> &Change + Sync,
        progress: &mut Progress<'_>,
        perform: impl Fn(&T) -> Result<Effect, Failure> + Sync,
    ) -> Result<(), Failure> {
        let results = self.cluster.each(items, |item| match perform(item) {
            Ok(effect) => {
                if !matches!(effect, Effect::Kept) {
                    self.announce(change_of(item));
                }
                ControlFlow::Continue(Ok(effect))
            }
            Err(failure) => ControlFlow::Break(Err(failure)),
        });
        let mut failure = Failure::new();
        for (item, result) in items.iter().zip(results) {
            progress.note(change_of(item), result.map_err(|errors| failure.extend(errors)).ok());
        }
        // A lost connection or a Ctrl-C fails every request in flight alike.
        failure.dedup_by(|a, b| a.object.is_none() && a.message == b.message);
        if failure.is_empty() { Ok(()) } else { Err(failure) }
    }

    pub(super) fn run_crd(&self, change: &Change, phase: CrdPhase) -> Result<(), Failure> {
        let Some(plan) = &change.crd else { return Ok(()) };
        let note = |line: &str| (self.on_event)(Event::Note(&format!("{}: {line}", change.id)));
        let context = self.plan.crd_context();
        let result = crd::run(self.cluster, plan, &context, phase, &note);
        self.cluster.rediscover(reachable(&plan.served).group());
        result
    }

    /// Custom resources wait for the workloads behind the webhooks that will see them, with or without `--wait`.
    fn run_custom_resources(&self, step: &'a Step, progress: &mut Progress<'_>) -> Result<(), Failure> {
        let writes = step.changes.iter().filter(|change| change.is_write());
        let writes: Vec<_> = writes.map(|change| (change, self.plan.workloads_admitting(change))).collect();
        let workloads: HashSet<_> = writes.iter().flat_map(|(_, workloads)| workloads).cloned().collect();
        // A webhook may itself need another of these resources, such as its Certificate.
        let lacks_something =
            |live: &Object, _| live.pod_dependencies().iter().any(|needed| ready::is_missing(self.cluster, needed));
        let held_up = self.await_ready_unless(&Vec::from_iter(workloads), progress, lacks_something)?;
        self.finish_migrations(progress)?;

        let (later, first): (Vec<_>, Vec<_>) =
            writes.into_iter().partition(|(_, workloads)| workloads.iter().any(|id| held_up.contains(id)));
        self.run_changes(step.phase, first.into_iter().map(|(change, _)| change).collect(), progress)?;
        self.await_ready(&held_up, progress)?;
        self.run_changes(step.phase, later.into_iter().map(|(change, _)| change).collect(), progress)
    }

    /// A storage migration through a conversion webhook can go on only once that runs.
    fn finish_migrations(&self, progress: &mut Progress<'_>) -> Result<(), Failure> {
        if std::mem::replace(&mut progress.converted, true) {
            return Ok(());
        }
        for (change, plan) in self.plan.changes().filter_map(|change| Some((change, change.crd.as_ref()?))) {
            if let Some((namespace, service)) = plan.awaits_webhook() {
                self.await_ready(&workloads_behind(namespace, service, self.plan.objects.iter()), progress)?;
            }
            if !plan.steps_in(CrdPhase::Converted).is_empty() {
                self.run_crd(change, CrdPhase::Converted)?;
            }
        }
        Ok(())
    }

    /// Nothing is pruned until what replaces it is in place. `next` is the index of the step that follows.
    fn finish_applying(&self, next: usize, progress: &mut Progress<'_>) -> Result<(), Failure> {
        self.finish_migrations(progress)?;
        self.await_deferred(next, progress)?;
        self.check_nothing_is_terminating(progress)
    }

    pub(super) fn waiting(&self, wait: impl FnOnce(Waiter<'_>) -> Result<()>) -> Result<()> {
        let progress = |pending: &[Pending]| match pending {
            [] => {}
            [only] => (self.on_event)(Event::Waiting(&only.to_string())),
            [first, others @ ..] => (self.on_event)(Event::Waiting(&format!("{first} (and {} more)", others.len()))),
        };
        let is_custom = |change: &Change| change.action != Action::Delete && !is_built_in_group(change.id.group());
        let has_operators = || self.plan.changes().any(is_custom);
        wait(Waiter { cluster: self.cluster, has_operators: &has_operators, progress: &progress })
    }

    pub(super) fn announce(&self, change: &Change) {
        let reason = match (change.action, &change.task) {
            (_, Task::RunHook(_)) => "it is a hook of this run",
            (Action::Create, _) => "it did not exist",
            (Action::Delete, _) => "it has left the release",
            (Action::Recreate, _) => "a field changed that cannot be updated",
            (Action::Update | Action::Unchanged, _) => "the live object differed from its manifest",
        };
        tracing::debug!("{}: written ({}), since {reason}", change.id, change.action);
        (self.on_event)(Event::Done { action: change.action, id: &change.id });
    }
}

impl Progress<'_> {
    fn is_left(&self, change: &Change) -> bool {
        change.is_write() && !self.attempted.contains(&std::ptr::from_ref(change))
    }

    /// `None` if the change failed.
    pub(super) fn note(&mut self, change: &Change, effect: Option<Effect>) {
        self.attempted.insert(std::ptr::from_ref(change));
        match effect {
            Some(Effect::Kept) => {}
            Some(_) => self.report.done.push((change.action, change.id.clone())),
            None => self.report.failed.push((change.action, change.id.clone())),
        }
        if matches!(effect, Some(Effect::Recorded(_) | Effect::Removed | Effect::Kept)) {
            self.inventory.remove(&change.id);
        }
        if let Some(Effect::Recorded(entry)) = effect {
            self.inventory.insert(*entry);
        }
    }
}
