//! Desired objects and a snapshot become ordered steps of changes.

mod admission;
pub mod adopt;
pub mod cascade;
mod change;
mod checks;
pub mod crd;
mod derived;
mod fields;
mod fingerprint;
mod foresight;
mod frozen;
mod hooks;
mod immutable;
mod judge;
mod kinds;
mod leftover;
mod merge;
mod namespaces;
pub mod offline;
mod options;
mod outdated;
mod payload;
mod planner;
mod prune;
mod replicas;
mod reset;
mod snapshot;
mod task;
mod trial;
mod versions;

use std::fmt;

pub use change::{Action, Change, PackedNode, content};
pub use fields::Manager;
pub use hooks::{Occupant, Operation, is_hook};
pub use options::{Consent, PlanOptions, Selector};
pub use planner::{PlanContext, PlanInput, Planner};
use plimsoll_core::object::{HookEvent, ObjectId, Stage};
pub use prune::reason_to_keep;
pub use snapshot::ReadAhead;
pub use task::{Handover, Overwrite, Precondition, Removal, Task, Write};
pub use trial::ONLY_IF_NEW;
pub use versions::move_entries;

use crate::release::{Inventory, InventoryEntry};

/// What `diff` prints and `apply` executes.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Objects that leave the release and are not deleted.
    pub kept: Vec<Kept>,
    /// Entries that leave the inventory without a delete: their objects are kept, gone or someone else's.
    pub forgotten: Vec<ObjectId>,
    /// The kept CRDs that still list the release among their users.
    pub crds_left: Vec<ObjectId>,
}

impl Plan {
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
        !self.forgotten.is_empty() || !self.crds_left.is_empty() || !self.entries().all(is_recorded)
    }

    /// Makes `inventory` name every object that the plan may create, so that a crash orphans nothing.
    pub fn write_ahead(&self, inventory: &mut Inventory) {
        self.entries().for_each(|entry| inventory.insert(entry.clone()));
    }

    fn entries(&self) -> impl Iterator<Item = &InventoryEntry> {
        self.changes().filter_map(|change| change.task.entry())
    }
}

/// Changes that may run at the same time. Hooks are the exception: they run one by one.
#[derive(Clone, Debug)]
pub struct Step {
    pub phase: Phase,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

#[derive(Clone, Debug)]
pub struct Kept {
    pub id: ObjectId,
    /// Completes "it stays, because …".
    pub reason: &'static str,
    /// A diagnostic already says so.
    pub has_a_warning: bool,
}
