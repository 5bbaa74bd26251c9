//! A plan over any number of releases, and how it is written down and read back.

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use serde::{Deserialize, Serialize};

use super::{ReleasePlan, Task};

/// Raise it with any change to the serialised form of a plan.
const FORMAT: u32 = 1;

/// All that `apply` needs. It holds the values of Secrets.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    format: u32,
    /// The URL of the API server that it was made for.
    pub server: String,
    /// Planning reported an error, so the plan is only to be shown.
    pub is_refused: bool,
    pub releases: Vec<ReleasePlan>,
}

/// The part that every format has.
#[derive(Deserialize)]
struct Version {
    format: u32,
}

impl Plan {
    pub(super) fn new(server: &str) -> Self {
        Self { format: FORMAT, server: server.into(), is_refused: false, releases: Vec::new() }
    }

    /// Whether applying it writes an object or a record.
    pub fn writes_anything(&self) -> bool {
        self.releases.iter().any(ReleasePlan::writes_anything)
    }

    /// Source positions are left out, so the errors of a plan that is read back name objects and fields, not lines.
    pub fn to_json(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).map_err(|error| Diagnostic::error(Code::Io, format!("cannot write the plan: {error}")))
    }

    pub fn from_json(json: &[u8]) -> Result<Self> {
        // Serde's own message may quote a secret.
        let damaged = |error: serde_json::Error| {
            unusable(format!("the plan is damaged at line {}, column {}", error.line(), error.column()))
        };
        let Version { format } = serde_json::from_slice(json).map_err(damaged)?;
        check_format(format)?;
        let plan: Self = serde_json::from_slice(json).map_err(damaged)?;
        plan.releases.iter().try_for_each(check_indexes).map(|()| plan)
    }

    /// Refuses a plan that must not be applied to `server`.
    pub fn check_applies_to(&self, server: &str) -> Result<()> {
        check_format(self.format)?;
        if self.server != server {
            return Err(unusable(format!("the plan was made for {}, not for {server}", self.server)));
        }
        if self.is_refused {
            return Err(unusable("the plan was made with errors, so it is not complete".into()));
        }
        self.releases.iter().try_for_each(check_indexes)
    }
}

fn check_format(format: u32) -> Result<()> {
    match format {
        FORMAT => Ok(()),
        _ => Err(unusable(format!("the plan is in format {format}, and this plimsoll reads format {FORMAT}"))),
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
