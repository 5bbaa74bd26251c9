//! A plan over any number of releases. `saved` writes it down and reads it back.

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use serde::{Deserialize, Serialize};

use super::{ReleasePlan, Task};

/// All that `apply` needs. It holds the values of Secrets.
///
/// Source positions are not serialised, so the errors of a plan that was read back name objects and fields, not lines.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// The URL of the API server that it was made for.
    pub server: String,
    /// Planning reported an error, so the plan is only to be shown.
    pub is_refused: bool,
    pub releases: Vec<ReleasePlan>,
}

impl Plan {
    pub(super) fn new(server: &str) -> Self {
        Self { server: server.into(), is_refused: false, releases: Vec::new() }
    }

    /// Whether applying it writes an object or a record.
    pub fn writes_anything(&self) -> bool {
        self.releases.iter().any(ReleasePlan::writes_anything)
    }

    /// Refuses a plan that must not be applied to `server`.
    pub fn check_applies_to(&self, server: &str) -> Result<()> {
        if self.server != server {
            return Err(unusable(format!("the plan was made for {}, not for {server}", self.server)));
        }
        if self.is_refused {
            return Err(unusable("the plan was made with errors, so it is not complete".into()));
        }
        self.releases.iter().try_for_each(check_indexes)
    }
}

fn check_indexes(plan: &ReleasePlan) -> Result<()> {
    let lacks_manifest = |task: &Task| matches!(task, Task::Write(write) if write.index >= plan.objects.len());
    match plan.changes().any(|change| lacks_manifest(&change.task)) {
        true => Err(unusable(format!("the plan of release {} is damaged: a manifest is missing", plan.release))),
        false => Ok(()),
    }
}

fn unusable(message: String) -> Diagnostic {
    Diagnostic::error(Code::PlanOutdated, message).help("make a new plan")
}

/// `#[serde(with)]` for an `Arc`. Values that were shared come back as copies.
pub(super) mod shared {
    use std::sync::Arc;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<T: Serialize, S: Serializer>(value: &Arc<T>, serializer: S) -> Result<S::Ok, S::Error> {
        T::serialize(value, serializer)
    }

    pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<T>, D::Error> {
        T::deserialize(deserializer).map(Arc::new)
    }
}

/// The same for an `Option<Arc>`.
pub(super) mod optional_shared {
    use std::sync::Arc;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<T: Serialize, S: Serializer>(value: &Option<Arc<T>>, serializer: S) -> Result<S::Ok, S::Error> {
        value.as_deref().serialize(serializer)
    }

    pub fn deserialize<'de, T, D>(deserializer: D) -> Result<Option<Arc<T>>, D::Error>
    where
        T: Deserialize<'de>,
        D: Deserializer<'de>,
    {
        Ok(Option::<T>::deserialize(deserializer)?.map(Arc::new))
    }
}
