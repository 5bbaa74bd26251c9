//! Works out what a run would change. It only reads and dry-runs, and its result is plain data.
//!
//! `project` is the place to start reading: it takes all releases through the stages, which are in `operation`.

mod admission;
pub mod adopt;
pub mod cascade;
mod change;
mod change_set;
mod checks;
mod claim_dependencies;
mod consent;
pub mod crd;
mod crd_changes;
mod deferral;
mod derived;
mod desired;
mod diff_object;
mod drift;
mod dry_run;
mod earlier_values;
mod early_dry_runs;
mod fields;
mod fingerprint;
mod format;
mod frozen;
mod hooks;
mod ignore;
mod immutable;
mod kinds;
mod last_revision;
mod leftover;
pub mod masking;
mod merge;
mod namespaces;
mod objects;
pub mod offline;
mod operation;
pub mod order;
mod outdated;
mod payload;
mod peers;
mod project;
mod project_crds;
mod prune;
mod release_plan;
mod replicas;
mod reset;
mod retry;
pub mod saved;
mod snapshot;
mod stopped_values;
mod task;
mod versions;

pub use admission::workloads_behind;
pub use change::{Action, Change, PackedNode, content};
pub use change_set::{ChangeSet, Kept, Phase, Step};
pub use consent::{Consent, Refusal, Selector};
pub use desired::{BuildAs, CurrentRelease, Desired, DesiredPackage, DesiredState, Manifests, PlanOptions, Unselected};
pub use drift::{SecondDiff, diff_again};
pub use dry_run::ONLY_IF_NEW;
pub use earlier_values::EarlierValues;
pub use fields::Manager;
pub use format::Plan;
pub use hooks::{ExistingObject, Operation, hook_dependencies, is_hook};
use plimsoll_core::diagnostic::{Code, Diagnostic};
pub use project::plan;
pub use prune::reason_to_keep;
pub use release_plan::{NewRevision, ReleasePlan};
pub use retry::{OnReleaseWait, OnWait, Retry};
pub use snapshot::ReadAhead;
pub use task::{Handover, Overwrite, Precondition, Removal, Task, Write};
pub use versions::move_entries;

/// Whether the error comes from a connection that other requests would fail on too.
fn ends_the_run(error: &Diagnostic) -> bool {
    matches!(error.code, Code::Unreachable | Code::Timeout | Code::Unauthorized | Code::Interrupted | Code::LockLost)
}
