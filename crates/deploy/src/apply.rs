//! Executes a plan, step by step, and keeps the inventory true as it goes.

mod crd;
mod detach;
mod hooks;
mod overwrite;
pub mod ready;
mod remove;
mod report;
mod upcoming;
mod wait;
mod write;

use std::collections::HashSet;
use std::ops::ControlFlow;

use plimsoll_check::Readiness;
use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, Result};
use plimsoll_core::object::{Object, ObjectId, Stage, is_built_in_group};
use ready::{Pending, Waiter};
pub use report::{Event, Report};
pub use wait::Wait;
use wait::Waits;

use crate::cluster::Cluster;
use crate::plan::crd::{CrdPhase, reachable};
use crate::plan::{Action, Change, Phase, Plan, Planner, Step, Task};
use crate::release::{Inventory, InventoryEntry};

/// Why a change failed: at least one error.
type Failure = Vec<Diagnostic>;

#[derive(Clone, Copy)]
pub struct Executor<'a> {
    pub planner: &'a Planner<'a>,
    pub plan: &'a Plan,
    pub wait: Wait,
    /// The package's readiness rules.
    pub readiness: &'a [Readiness],
    pub on_event: &'a (dyn Fn(Event<'_>) + Sync),
}

/// What a change means for the inventory.
enum Effect {
    None,
    Recorded(Box<InventoryEntry>),
    Removed,
    /// It leaves the inventory, but was not deleted as planned.
    Spared,
}

/// What has happened so far.
struct Progress<'a> {
    inventory: &'a mut Inventory,
    report: Report,
    /// By address, since a hook may have the identity of another change.
    attempted: HashSet<*const Change>,
    waits: Waits<'a>,
    converted: bool,
    saved: crd::Backups,
}

impl<'a> Executor<'a> {
    /// The record and the lock live in the release's namespace, so a new one cannot wait for its stage.
    pub fn create_own_namespace(&self, diagnostics: &mut Diagnostics) {
        let failure =
            self.plan.changes().find(|change| self.is_own_new_namespace(change)).and_then(|change| match change.task {
                Task::CreateNamespace => self.create_namespace(&change.id).err().map(|error| vec![error]),
                _ => self.write(change).err(),
            });
        diagnostics.extend(failure.unwrap_or_default());
    }

    /// Runs the steps until one fails. Whatever happens, `inventory` and the report say what was done.
    pub fn run(&self, inventory: &mut Inventory, diagnostics: &mut Diagnostics) -> Report {
        let mut progress = Progress {
            inventory,
            report: Report::default(),
            attempted: HashSet::new(),
            waits: self.prepare_waits(),
            converted: false,
            saved: crd::Backups::default(),
        };
        if let Err(failure) = self.run_steps(&mut progress) {
            diagnostics.extend(failure);
        } else {
            self.plan.forgotten.iter().for_each(|id| drop(progress.inventory.remove(id)));
        }
        let is_left =
            |change: &&Change| change.is_write() && !progress.attempted.contains(&std::ptr::from_ref(*change));
        let not_attempted =
            self.plan.changes().filter(is_left).map(|change| (change.action, change.id.clone())).collect();
        Report { not_attempted, ..progress.report }
    }

    fn run_steps(&self, progress: &mut Progress<'_>) -> Result<(), Failure> {
        self.save_doomed_crds(progress)?;
        let mut current_wave = None;
        for (index, step) in self.plan.steps.iter().enumerate() {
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
        self.finish_applying(self.plan.steps.len(), progress)?;
        self.check_once(progress)?;
        let release = self.planner.context.release.to_string();
        let leave =
            |id: &ObjectId| crd::forget(self.cluster(), &id.name, &release).map_err(|error| vec![error.object(id)]);
        self.cluster().try_each(&self.plan.crds_left, leave).map(drop)
    }

    fn run_step(&self, step: &'a Step, progress: &mut Progress<'_>) -> Result<(), Failure> {
        self.run_changes(step.phase, step.changes.iter().filter(|change| change.is_write()).collect(), progress)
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
                    writes.into_iter().partition(|it| self.planner.needs_its_stage(it));
                self.run_writes(&others, progress)?;
                self.run_writes(&dependents, progress)
            }
        }
    }

    /// Nothing of a batch is written until the server has judged those of its objects that were only predicted.
    fn run_writes(&self, changes: &[&'a Change], progress: &mut Progress<'_>) -> Result<(), Failure> {
        let is_doubtful = |change: &Change| change.predicted || self.is_own_new_namespace(change);
        let verdicts = self.planner.judge_again(changes, is_doubtful).map_err(|error| vec![error])?;
        let mut failure = Failure::new();
        let mut batch = Vec::new();
        for (change, verdict) in changes.iter().zip(verdicts) {
            match verdict.map(|verdict| verdict.into_result()).transpose() {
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
                (Task::CreateNamespace, _) if self.is_own_new_namespace(change) => Ok(Effect::None),
                (Task::CreateNamespace, _) => {
                    self.create_namespace(&change.id).map(|()| Effect::None).map_err(|error| vec![error])
                }
                _ => self.write(revised.as_ref().unwrap_or(change)).map(Box::new).map(Effect::Recorded),
            },
        )
    }

    /// After the first failure no further item is started.
    fn concurrently<T: Sync>(
        &self,
        items: &[T],
        change_of: impl Fn(&T) -> &Change + Sync,
        progress: &mut Progress<'_>,
        perform: impl Fn(&T) -> Result<Effect, Failure> + Sync,
    ) -> Result<(), Failure> {
        let results = self.cluster().each(items, |item| match perform(item) {
            Ok(effect) => {
                if !matches!(effect, Effect::Spared) {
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

    fn run_crd(&self, change: &Change, phase: CrdPhase) -> Result<(), Failure> {
        let Some(plan) = &change.crd else { return Ok(()) };
        let note = |line: &str| (self.on_event)(Event::Note(&format!("{}: {line}", change.id)));
        let request = self.planner.crd_request().map_err(|error| vec![error])?;
        let result = crd::run(self.cluster(), plan, &request, phase, &note);
        self.cluster().rediscover(reachable(&plan.served).group());
        result
    }

    /// Custom resources wait for the workloads behind the webhooks that will see them, with or without `--wait`.
    fn run_custom_resources(&self, step: &'a Step, progress: &mut Progress<'_>) -> Result<(), Failure> {
        let writes = step.changes.iter().filter(|change| change.is_write());
        let writes: Vec<_> = writes.map(|change| (change, self.planner.workloads_admitting(change))).collect();
        let workloads: HashSet<_> = writes.iter().flat_map(|(_, workloads)| workloads).cloned().collect();
        // A webhook may itself need another of these resources, such as its Certificate.
        let lacks_something =
            |live: &Object, _| live.pod_dependencies().iter().any(|needed| ready::is_missing(self.cluster(), needed));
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
                self.await_ready(&self.planner.workloads_behind(namespace, service), progress)?;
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

    fn waiting(&self, wait: impl FnOnce(Waiter<'_>) -> Result<()>) -> Result<()> {
        let progress = |pending: &[Pending]| match pending {
            [] => {}
            [only] => (self.on_event)(Event::Waiting(&only.to_string())),
            [first, others @ ..] => (self.on_event)(Event::Waiting(&format!("{first} (and {} more)", others.len()))),
        };
        let is_custom = |change: &Change| change.action != Action::Delete && !is_built_in_group(change.id.group());
        let has_operators = || self.plan.changes().any(is_custom);
        wait(Waiter { cluster: self.cluster(), has_operators: &has_operators, progress: &progress })
    }

    fn announce(&self, change: &Change) {
        (self.on_event)(Event::Done { action: change.action, id: &change.id });
    }

    fn is_own_new_namespace(&self, change: &Change) -> bool {
        self.planner.lacks_own_namespace()
            && change.action == Action::Create
            && change.id.is("", "Namespace")
            && change.id.name == self.planner.context.release.namespace
    }

    fn cluster(&self) -> &'a Cluster {
        self.planner.context.cluster
    }
}

impl Progress<'_> {
    /// `None` if the change failed.
    fn note(&mut self, change: &Change, effect: Option<Effect>) {
        self.attempted.insert(std::ptr::from_ref(change));
        match effect {
            Some(Effect::Spared) => {}
            Some(_) => self.report.done.push((change.action, change.id.clone())),
            None => self.report.failed.push((change.action, change.id.clone())),
        }
        if matches!(effect, Some(Effect::Recorded(_) | Effect::Removed | Effect::Spared)) {
            self.inventory.remove(&change.id);
        }
        if let Some(Effect::Recorded(entry)) = effect {
            self.inventory.insert(*entry);
        }
    }
}
