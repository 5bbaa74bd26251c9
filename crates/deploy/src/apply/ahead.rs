//! What a run writes before its first release starts: the namespaces that hold records and locks, and the CRDs and
//! namespaces whose users cannot wait for the release that brings them.
//!
//! No record names these objects yet. Each carries the name of its release, so a rerun after a crash takes it up.

use plimsoll_core::diagnostic::Diagnostics;

use super::wait::Wait;
use super::{Executor, Failure, Progress, ReleaseReport};
use crate::plan::{Action, Change, Phase, Step, Task};
use crate::release::Inventory;

/// What the first steps of a release did, when they ran ahead of it.
pub(super) struct WrittenAhead {
    inventory: Inventory,
    pub report: ReleaseReport,
}

impl<'a> Executor<'a> {
    /// A release's record and lock live in its namespace, so a new one cannot wait for its stage.
    pub fn create_release_namespaces(&self) -> Result<(), Failure> {
        let namespaces = Vec::from_iter(self.plan.changes().filter(|change| self.creates_release_namespace(change)));
        let created = self.cluster.try_each(&namespaces, |change| match change.task {
            Task::CreateNamespace => self.create_namespace(&change.id).map_err(|error| vec![error]),
            _ => self.write(change, None).map(drop),
        });
        created.map(drop)
    }

    /// Whether the change creates the namespace of a release that the run writes.
    pub fn creates_release_namespace(&self, change: &Change) -> bool {
        change.action == Action::Create
            && change.id.is("", "Namespace")
            && self.release_namespaces.contains(change.id.name.as_str())
    }

    /// Writes the release's CRDs and namespaces.
    pub fn run_ahead(&self, diagnostics: &mut Diagnostics) {
        let mut inventory = Inventory::default();
        let mut progress = self.start(Wait::No, &mut inventory);
        let result = self.first_steps().try_for_each(|step| self.run_step(step, &mut progress));
        diagnostics.extend(result.err().unwrap_or_default());
        let report = self.report(progress);
        self.ahead.get_or_init(|| WrittenAhead { inventory, report });
    }

    /// Makes `progress` go on from where [`Self::run_ahead`] ended.
    pub fn resume(&self, progress: &mut Progress<'_>) {
        let Some(WrittenAhead { inventory, report }) = self.ahead.get() else { return };
        inventory.iter().for_each(|entry| progress.inventory.insert(entry.clone()));
        progress.report.done.clone_from(&report.done);
        progress.attempted.extend(self.first_steps().flat_map(|step| &step.changes).map(std::ptr::from_ref));
    }

    fn first_steps(&self) -> impl Iterator<Item = &'a Step> + use<'a> {
        self.plan.change_set.steps.iter().filter(|step| matches!(step.phase, Phase::Apply { wave: None, .. }))
    }
}
