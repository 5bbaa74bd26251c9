//! Carries out a plan. `project` takes the locks and starts the releases. For each, `revision` begins a revision, has
//! the `executor` run the steps, and records the result.

mod ahead;
mod crd;
mod detach;
mod executor;
mod give_back;
mod hand_back;
mod hooks;
mod locks;
mod moves;
mod overwrite;
mod project;
pub mod ready;
mod remove;
mod report;
mod revision;
mod test_hooks;
mod undo;
mod upcoming;
mod wait;
mod write;

use executor::{Effect, Executor, Progress};
pub use hand_back::hand_back;
pub use locks::Locks;
use plimsoll_core::diagnostic::Diagnostic;
pub use project::apply;
pub use report::{Event, OnEvent, OnReleaseEvent, ReleaseOutcome, ReleaseReport, ReleaseState, Report};
pub use test_hooks::{ContainerLog, ReleaseTests, TestHookOutcome, TestHookResult};
pub use undo::{NotUndone, Undo};

/// Why a change failed: at least one error.
type Failure = Vec<Diagnostic>;

/// What to do when a write would differ from the one that the plan showed. Either way there is an [`Event::Drift`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDrift {
    /// For a plan that somebody has approved.
    Stop,
    Continue,
}
