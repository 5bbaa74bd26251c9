//! The changes of one release, in the steps in which they are made.

use std::collections::HashSet;
use std::fmt;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{HookEvent, ObjectId, Stage};
use serde::{Deserialize, Serialize};

use super::Change;
use crate::release::{Inventory, InventoryEntry, ReleaseId};

/// What `diff` prints and `apply` executes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ChangeSet {
    pub steps: Vec<Step>,
    /// Objects that leave the release and are not deleted.
    pub kept: Vec<Kept>,
    /// Entries that leave the inventory without a delete: their objects are kept, gone or someone else's.
    pub forgotten: Vec<ObjectId>,
    /// The kept CRDs that still list the release among their users.
    pub crds_left: Vec<ObjectId>,
    /// The kept objects that another release of the project holds.
    pub moves: Vec<Move>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Move {
    pub id: ObjectId,
    /// `None` if that release is not selected. The object then stays in the inventory until a run has both.
    pub to: Option<ReleaseId>,
}

impl ChangeSet {
    /// Every object, the unchanged ones too, in the order of the apply.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.steps.iter().flat_map(|step| &step.changes)
    }

    pub fn changes_anything(&self) -> bool {
        self.changes().any(Change::is_write)
    }

    /// Whether an object joins or leaves `inventory` or moves to another version, which it can without being written.
    pub fn changes_members_of(&self, inventory: &Inventory) -> bool {
        let is_recorded = |entry: &InventoryEntry| {
            inventory.get(&entry.id).is_some_and(|it| it.uid == entry.uid && it.id.api_version == entry.id.api_version)
        };
        self.moves.iter().any(|moved| moved.to.is_some())
            || !self.forgotten.is_empty()
            || !self.crds_left.is_empty()
            || !self.entries().all(is_recorded)
    }

    /// Makes `inventory` name every object that the plan may create, so that a crash orphans nothing.
    pub fn write_ahead(&self, inventory: &mut Inventory) {
        self.entries().for_each(|entry| inventory.insert(entry.clone()));
    }

    /// The objects that the release has, or has passed on, once the changes are made.
    pub fn members(&self) -> HashSet<&ObjectId> {
        self.entries().map(|entry| &entry.id).chain(self.moves.iter().map(|moved| &moved.id)).collect()
    }

    pub(super) fn changes_mut(&mut self) -> impl Iterator<Item = &mut Change> {
        self.steps.iter_mut().flat_map(|step| &mut step.changes)
    }

    /// Adds changes to the last step if that is of the same phase, else as a new one.
    pub(super) fn push(&mut self, phase: Phase, changes: Vec<Change>) {
        match self.steps.last_mut() {
            _ if changes.is_empty() => {}
            Some(last) if last.phase == phase => last.changes.extend(changes),
            _ => self.steps.push(Step { phase, changes }),
        }
    }

    /// How many steps are of CRDs and namespaces.
    pub(super) fn steps_before_waves(&self) -> usize {
        self.steps.iter().take_while(|step| matches!(step.phase, Phase::Apply { wave: None, .. })).count()
    }

    fn entries(&self) -> impl Iterator<Item = &InventoryEntry> {
        self.changes().filter_map(|change| change.task.entry())
    }
}

/// Changes that may run at the same time. Hooks are the exception: they run one by one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub phase: Phase,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// CRDs and namespaces belong to no wave.
    Apply {
        wave: Option<i32>,
        stage: Stage,
    },
    Hooks(HookEvent),
    Prune(Stage),
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Apply { wave: None | Some(0), stage } => stage.fmt(f),
            Self::Apply { wave: Some(wave), stage } => write!(f, "wave {wave}: {stage}"),
            Self::Hooks(event) => write!(f, "{} hooks", event.name()),
            Self::Prune(stage) => write!(f, "prune {stage}"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kept {
    pub id: ObjectId,
    /// Completes "it stays, because …".
    pub reason: Text,
    /// A diagnostic already says so.
    pub has_a_warning: bool,
}
