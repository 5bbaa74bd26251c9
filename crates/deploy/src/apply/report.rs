//! What an apply tells as it goes, and what it did in the end.

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::object::{ObjectId, Secrets};

use super::Undo;
use crate::plan::{Action, Change, Phase};
use crate::release::ReleaseId;

pub type OnReleaseEvent<'a> = &'a (dyn Fn(&ReleaseId, Event<'_>) + Sync);
pub type OnEvent<'a> = &'a (dyn Fn(Event<'_>) + Sync);

#[derive(Clone, Copy)]
pub enum Event<'a> {
    State(ReleaseState),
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReleaseState {
    /// The run holds its locks, and the release has not started.
    Waiting,
    Running,
    Done,
    Failed,
    /// It never started, since another release failed or the run was interrupted.
    Skipped,
}

#[derive(Debug, Default)]
pub struct Report {
    /// One for each release of the plan, in its order. There are none if the plan as a whole could not be used.
    pub releases: Vec<ReleaseOutcome>,
    /// Those that belong to no one release.
    pub diagnostics: Diagnostics,
    /// The run failed because another came between the plan and the lock. No release was changed.
    pub is_plan_outdated: bool,
}

impl Report {
    pub fn has_failed(&self) -> bool {
        self.diagnostics.has_errors() || self.releases.iter().any(|outcome| outcome.state == ReleaseState::Failed)
    }
}

#[derive(Debug)]
pub struct ReleaseOutcome {
    pub release: ReleaseId,
    pub state: ReleaseState,
    /// The release whose failure kept this one from starting.
    pub stopped_by: Option<ReleaseId>,
    pub diagnostics: Diagnostics,
    /// `None` if no write was begun.
    pub report: Option<ReleaseReport>,
}

impl ReleaseOutcome {
    /// The release that has failed: this one, or one before it.
    pub(super) fn failure(&self) -> Option<&ReleaseId> {
        if self.state == ReleaseState::Failed { Some(&self.release) } else { self.stopped_by.as_ref() }
    }
}

/// What became of each write of one release.
#[derive(Clone, Debug)]
pub struct ReleaseReport {
    pub release: ReleaseId,
    /// The revision that the run added. A delete adds none.
    pub revision: Option<u32>,
    pub done: Vec<(Action, ObjectId)>,
    pub failed: Vec<(Action, ObjectId)>,
    pub not_attempted: Vec<(Action, ObjectId)>,
    /// What `--atomic` did after the run had failed.
    pub undo: Option<Undo>,
}

impl ReleaseReport {
    pub(super) fn new(release: ReleaseId) -> Self {
        Self { release, revision: None, done: Vec::new(), failed: Vec::new(), not_attempted: Vec::new(), undo: None }
    }
}
