//! What a release remembers of a Job that `ttlSecondsAfterFinished` will remove.

use jiff::Timestamp;
use plimsoll_core::object::{Object, ObjectId};
use plimsoll_core::yaml::Node;
use serde::{Deserialize, Serialize};

use super::InventoryEntry;
use crate::cluster::{Preview, Resource};

/// How many seconds our clock may be behind the cluster's.
const CLOCK_SKEW: i64 = 60;
/// The reasons with which the Job controller reports that a Job has failed for good.
const FAILURES: [&str; 5] =
    ["BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "MaxFailedIndexesExceeded", "FailedIndexes"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExpiringJob {
    /// The earliest time at which its TTL can remove it, in seconds since 1970.
    pub not_before: i64,
    pub outcome: JobOutcome,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JobOutcome {
    /// No run has waited for it, or seen it end.
    #[default]
    Unknown,
    /// A run waited for it, and gave up.
    Overdue,
    Completed,
    Failed,
}

impl ExpiringJob {
    /// `None` unless `object` is a Job with a TTL.
    pub fn of(object: &Object) -> Option<Self> {
        let ttl = object.node["spec"]["ttlSecondsAfterFinished"].as_i64().filter(|_| object.is("batch", "Job"))?;
        let created = object.metadata()["creationTimestamp"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
        let not_before = created.map_or(0, |created| created.as_second().saturating_add(ttl));
        Some(Self { not_before, outcome: JobOutcome::of(object) })
    }

    /// How the Job of `entry` ended, now that it is gone. `None` if it is too early for its TTL to be the cause.
    pub fn outcome_once_gone(self, cluster: &Preview, entry: &InventoryEntry) -> Option<JobOutcome> {
        let uid = entry.uid.as_ref().filter(|_| Timestamp::now().as_second() + CLOCK_SKEW >= self.not_before)?;
        Some(match self.outcome {
            JobOutcome::Completed | JobOutcome::Failed => self.outcome,
            unseen => JobOutcome::in_events(cluster, &entry.id, uid).unwrap_or(unseen),
        })
    }
}

impl JobOutcome {
    pub fn of(job: &Object) -> Self {
        let has = |name| {
            let holds = |it: &Node| it["type"].as_str() == Some(name) && it["status"].as_str() == Some("True");
            job.node["status"]["conditions"].items().iter().any(holds)
        };
        match (has("Failed"), has("Complete")) {
            (true, _) => Self::Failed,
            (_, true) => Self::Completed,
            _ => Self::Unknown,
        }
    }

    /// Events outlive their Job, usually by an hour.
    pub fn in_events(cluster: &Preview, job: &ObjectId, uid: &str) -> Option<Self> {
        let (events, selector) = (Resource::namespaced("v1", "Event", "events"), format!("involvedObject.uid={uid}"));
        let events = cluster.api(&events, job.namespace.as_deref()).fields(&selector).list().ok()?;
        events.iter().find_map(|event| match event.node["reason"].as_str()? {
            "Completed" => Some(Self::Completed),
            reason => FAILURES.contains(&reason).then_some(Self::Failed),
        })
    }
}
