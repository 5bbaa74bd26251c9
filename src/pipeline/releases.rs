//! What `list`, `status` and `history` report. None of them writes, or waits for the lock.

mod stored;
mod wait;

use std::collections::HashSet;
use std::fmt;

use plimsoll_check::Readiness;
use plimsoll_core::diagnostic::{Diagnostics, Result, Text};
use plimsoll_core::object::{ObjectId, Secrets, Stage};
use plimsoll_deploy::apply::ready;
use plimsoll_deploy::apply::ready::{ReadinessCheck, Verdict};
use plimsoll_deploy::cluster::Preview;
use plimsoll_deploy::release::{
    InventoryEntry, JobOutcome, Lock, PackageOrigin, Record, ReleaseId, Revision, RevisionAction, RevisionStatus,
    Summary,
};
use serde::Serialize;
pub use stored::StoredRevision;
pub use wait::await_status;

use crate::log;

const END_NOT_SEEN: &str = "it was removed before its end was seen";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Deployed,
    /// Deployed, and so was a later revision.
    Superseded,
    Failed,
    Running,
    /// Its run was killed. Any later run may go ahead.
    Interrupted,
    Deleting,
}

/// A row of `list`.
#[derive(Clone, Debug, Serialize)]
pub struct ListRow {
    pub name: Text,
    pub namespace: Text,
    pub revision: u32,
    pub status: State,
    pub package: String,
    #[serde(flatten)]
    pub origin: PackageOrigin,
    pub updated: String,
    pub objects: usize,
}

/// A row of `history`.
#[derive(Clone, Debug, Serialize)]
pub struct HistoryRow {
    pub revision: u32,
    pub status: State,
    pub package: String,
    #[serde(flatten)]
    pub origin: PackageOrigin,
    pub updated: String,
    pub by: String,
    /// `apply`, `rollback to 2` or the user's description, and what stopped it.
    #[serde(rename = "description")]
    pub summary: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseStatus {
    #[serde(flatten)]
    pub overview: ListRow,
    #[serde(rename = "description")]
    pub summary: String,
    pub locked_by: Option<String>,
    /// In the order of an apply.
    pub inventory: Vec<ObjectStatus>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ObjectStatus {
    pub object: ObjectId,
    pub health: Health,
    /// Empty if there is nothing to add.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ready,
    Waiting,
    Failed,
    Missing,
    /// The object of that name is no longer the release's.
    Foreign,
    /// It could not be read.
    Unknown,
}

/// The releases of a namespace, or with `None` of the whole cluster.
pub fn list(cluster: &Preview, namespace: Option<&str>, warnings: &mut Diagnostics) -> Result<Vec<ListRow>> {
    let summaries = Record::list(cluster, namespace, warnings)?;
    Ok(summaries.iter().map(|summary| overview(summary, || holder(cluster, &summary.release).is_some())).collect())
}

/// Oldest first.
pub fn history(cluster: &Preview, namespace: &str, name: &str) -> Result<Vec<HistoryRow>> {
    let release = ReleaseId::new(namespace, name)?;
    let record = Record::load_existing(cluster, &release)?;
    let event = |revision: &Revision| {
        let mut later = record.revisions().iter().filter(|other| other.number > revision.number);
        let status = match revision.outcome {
            RevisionStatus::Deployed if later.any(|other| other.outcome == RevisionStatus::Deployed) => {
                State::Superseded
            }
            outcome => state(outcome, || later.next().is_none() && holder(cluster, &release).is_some()),
        };
        let Revision { number, package, origin, time, by, .. } = revision.clone();
        HistoryRow { revision: number, status, package, origin, updated: time, by, summary: summarize(revision) }
    };
    Ok(record.revisions().iter().map(event).collect())
}

pub fn status(cluster: &Preview, namespace: &str, name: &str) -> Result<ReleaseStatus> {
    Inspected::load(cluster, &ReleaseId::new(namespace, name)?)?.status(cluster)
}

/// What the record says of a release. It is read once, however often the objects are.
struct Inspected {
    release: ReleaseId,
    record: Record,
    rules: Vec<Readiness>,
    secrets: Secrets,
}

impl Inspected {
    fn load(cluster: &Preview, release: &ReleaseId) -> Result<Self> {
        let record = Record::load_existing(cluster, release)?;
        let stored = record.revisions().last().map(|revision| record.manifests(cluster, revision)).transpose()?;
        let (rules, secrets) = stored.map(|stored| (stored.readiness, stored.secrets)).unwrap_or_default();
        log::hide(&secrets);
        log::hide(&record.secret_names());
        Ok(Self { release: release.clone(), record, rules, secrets })
    }

    fn status(&self, cluster: &Preview) -> Result<ReleaseStatus> {
        let Self { release, record, rules, secrets } = self;
        let mut entries = Vec::from_iter(record.inventory.iter());
        entries.sort_by_key(|entry| (entry.wave, entry.stage));
        let runs_something = entries.iter().any(|entry| entry.id.group() == "apps");
        let own_resources = entries.iter().filter(|entry| runs_something && entry.stage == Stage::CustomResources);
        let check =
            ReadinessCheck::new(cluster, rules, HashSet::from_iter(own_resources.map(|it| it.id.group().into())));
        let inventory =
            ready::each_live(cluster, &Vec::from_iter(entries.iter().map(|entry| &entry.id)), |id, read| {
                // CRDs are shared between releases, and so carry no release's annotation.
                let is_ours = |live| record.inventory.get(id).is_some_and(|entry| entry.owns(release, live));
                let (health, reason) = match read {
                    Err(error) => (Health::Unknown, error.to_string()),
                    Ok(None) => health_once_gone(cluster, record.inventory.get(id)),
                    Ok(Some(live)) if !live.is_crd() && !is_ours(live) => {
                        (Health::Foreign, "replaced or taken over".into())
                    }
                    Ok(Some(live)) => match check.verdict(live, ready::age(live)) {
                        Verdict::Ready => (Health::Ready, String::new()),
                        Verdict::Idle(reason) => (Health::Ready, reason),
                        Verdict::Waiting(reason) => (Health::Waiting, reason),
                        Verdict::Failed(reason) => (Health::Failed, reason),
                    },
                };
                ObjectStatus { object: secrets.id(id), health, reason: secrets.redact_about(id, &reason) }
            })?;

        let locked_by = holder(cluster, release);
        let overview = overview(&record.summary(), || locked_by.is_some());
        let summary = record.revisions().last().map(summarize).unwrap_or_default();
        Ok(ReleaseStatus { overview, summary, locked_by, inventory })
    }
}

fn health_once_gone(cluster: &Preview, entry: Option<&InventoryEntry>) -> (Health, String) {
    let (health, reason) = match entry.and_then(|entry| entry.job?.outcome_once_gone(cluster, entry)) {
        None => (Health::Missing, ""),
        Some(JobOutcome::Completed) => (Health::Ready, "it completed, and its TTL removed it"),
        Some(JobOutcome::Failed) => (Health::Failed, "it failed, and its TTL removed it"),
        Some(JobOutcome::Unknown | JobOutcome::Overdue) => (Health::Unknown, END_NOT_SEEN),
    };
    (health, reason.into())
}

/// A reader who may not see Leases still gets the rest.
fn holder(cluster: &Preview, release: &ReleaseId) -> Option<String> {
    Lock::holder(cluster, release).ok().flatten()
}

fn overview(summary: &Summary, is_locked: impl FnOnce() -> bool) -> ListRow {
    let latest = summary.latest.as_ref();
    let active = latest.filter(|_| !summary.is_deleting);
    ListRow {
        name: summary.release.name.clone(),
        namespace: summary.release.namespace.clone(),
        revision: latest.map_or(0, |revision| revision.number),
        status: active.map_or(State::Deleting, |revision| state(revision.outcome, is_locked)),
        package: latest.map(|revision| revision.package.clone()).unwrap_or_default(),
        origin: latest.map(|revision| revision.origin.clone()).unwrap_or_default(),
        updated: latest.map(|revision| revision.time.clone()).unwrap_or_default(),
        objects: summary.objects,
    }
}

fn state(outcome: RevisionStatus, is_locked: impl FnOnce() -> bool) -> State {
    match outcome {
        RevisionStatus::Deployed => State::Deployed,
        RevisionStatus::Failed => State::Failed,
        RevisionStatus::Unfinished if is_locked() => State::Running,
        RevisionStatus::Unfinished => State::Interrupted,
    }
}

fn summarize(revision: &Revision) -> String {
    let action = match (revision.action, &revision.description) {
        (RevisionAction::Apply, None) => "apply".into(),
        (RevisionAction::Apply, Some(description)) => description.clone(),
        (RevisionAction::Rollback { to }, None) => format!("rollback to {to}"),
        (RevisionAction::Rollback { to }, Some(description)) => format!("rollback to {to}: {description}"),
    };
    revision.failure.iter().fold(action, |action, failure| format!("{action}, stopped by {failure}"))
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
