//! Works out what a run would change. It only reads and dry-runs, and its result is plain data.
//!
//! `operation` is the place to start reading: it fills in one [`ReleasePlan`], stage by stage.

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
mod outdated;
mod payload;
mod prune;
mod release_plan;
mod replicas;
mod reset;
mod retry;
mod snapshot;
mod task;
mod versions;

pub use admission::workloads_behind;
pub use change::{Action, Change, PackedNode, content};
pub use change_set::{ChangeSet, Kept, Phase, Step};
pub use consent::{Consent, Refusal, Selector};
pub use desired::{CurrentRelease, Desired, DesiredPackage, DesiredState, Manifests, PlanOptions};
pub use drift::{SecondDiff, diff_again};
pub use dry_run::ONLY_IF_NEW;
pub use fields::Manager;
pub use format::Plan;
pub use hooks::{ExistingObject, Operation, is_hook};
use plimsoll_core::diagnostic::Diagnostics;
pub use prune::reason_to_keep;
pub use release_plan::{NewRevision, ReleasePlan};
pub use retry::{OnWait, Retry};
pub use snapshot::ReadAhead;
pub use task::{Handover, Overwrite, Precondition, Removal, Task, Write};
pub use versions::move_entries;

use crate::cluster::Preview;

/// Plans each release in turn. It takes their manifests, which become part of the plan without being copied.
///
/// Refusals go to `diagnostics`. The plan then holds as much as could be worked out, and cannot be applied.
pub fn plan(desired: Vec<Desired<'_>>, cluster: &Preview, on_wait: OnWait<'_>, diagnostics: &mut Diagnostics) -> Plan {
    let mut plan = Plan::new(cluster.server());
    for desired in desired {
        let mut found = Diagnostics::new();
        let release = operation::plan_release(cluster, on_wait, desired, &mut found);
        if let Some(mut release) = found.accept(release) {
            masking::find_secrets(cluster, &mut release);
            plan.releases.push(release);
        }
        plan.is_refused |= found.has_errors();
        diagnostics.extend(found);
    }
    plan
}
