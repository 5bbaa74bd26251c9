//! What an apply tells as it goes, and what it did in the end.

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::object::{ObjectId, Secrets};

use crate::plan::{Action, Change, Phase};
use crate::release::ReleaseId;

pub type OnEvent<'a> = &'a (dyn Fn(Event<'_>) + Sync);

#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// A step begins that has so many objects to write.
    Step {
        phase: Phase,
        writes: usize,
    },
    Done {
        action: Action,
        id: &'a ObjectId,
    },
    /// What the run is waiting for. It is repeated, or replaced, until another event ends the wait.
    Waiting(&'a str),
    /// Something was done that is not a change of the plan, such as a backup.
    Note(&'a str),
    /// The write of an object is no longer the one that the plan showed, but `change`.
    Drift {
        change: &'a Change,
        reason: &'a str,
        /// What must not be shown of it, besides what the plan hides.
        secrets: &'a Secrets,
    },
}

#[derive(Debug, Default)]
pub struct Report {
    /// The releases for which a write was begun.
    pub releases: Vec<ReleaseReport>,
    /// The run has failed if these hold an error.
    pub diagnostics: Diagnostics,
    /// The run failed because another came between the plan and the lock. No release was changed.
    pub is_overtaken: bool,
}

/// What became of each write of one release.
#[derive(Debug)]
pub struct ReleaseReport {
    pub release: ReleaseId,
    /// The revision that the run added. A delete adds none.
    pub revision: Option<u32>,
    pub done: Vec<(Action, ObjectId)>,
    pub failed: Vec<(Action, ObjectId)>,
    pub not_attempted: Vec<(Action, ObjectId)>,
}

impl ReleaseReport {
    pub(super) fn new(release: ReleaseId) -> Self {
        Self { release, revision: None, done: Vec::new(), failed: Vec::new(), not_attempted: Vec::new() }
    }
}
