//! What an apply tells as it goes, and what it did in the end.

use plimsoll_core::object::ObjectId;

use crate::plan::{Action, Phase};

#[derive(Clone, Copy, Debug)]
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
}

/// The fate of each write of a plan.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub done: Vec<(Action, ObjectId)>,
    pub failed: Vec<(Action, ObjectId)>,
    pub not_attempted: Vec<(Action, ObjectId)>,
}
