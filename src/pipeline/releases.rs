//! What `list`, `status` and `history` report. None of them writes, or waits for the lock.

use std::collections::HashSet;
use std::fmt;

use plimsoll_core::diagnostic::{Diagnostics, Result, Text};
use plimsoll_core::object::{ObjectId, Stage};
use plimsoll_deploy::apply::ready;
use plimsoll_deploy::apply::ready::{ReadinessCheck, Verdict};
use plimsoll_deploy::cluster::Preview;
use plimsoll_deploy::release::{
    InventoryEntry, JobOutcome, Lock, Record, ReleaseId, Revision, RevisionAction, RevisionStatus, Summary,
};
use serde::Serialize;

use crate::log;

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
    pub updated: String,
    pub objects: usize,
}

/// A row of `history`.
#[derive(Clone, Debug, Serialize)]
pub struct HistoryRow {
    pub revision: u32,
    pub status: State,
    pub package: String,
    pub updated: String,
    pub by: String,
    /// `apply` or `rollback to 2`, and what stopped it.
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
        let Revision { number, package, time, by, .. } = revision.clone();
        HistoryRow { revision: number, status, package, updated: time, by, summary: summarize(revision) }
    };
    Ok(record.revisions().iter().map(event).collect())
}

pub fn status(cluster: &Preview, namespace: &str, name: &str) -> Result<ReleaseStatus> {
    let release = ReleaseId::new(namespace, name)?;
    let record = Record::load_existing(cluster, &release)?;
    let latest = record.revisions().last();
    let stored = latest.map(|revision| record.manifests(cluster, revision)).transpose()?;
    let (rules, secrets) = stored.map(|stored| (stored.readiness, stored.secrets)).unwrap_or_default();

    log::hide(&secrets);
    log::hide(&record.secret_names());
    let mut entries = Vec::from_iter(record.inventory.iter());
    entries.sort_by_key(|entry| (entry.wave, entry.stage));
    let runs_something = entries.iter().any(|entry| entry.id.group() == "apps");
    let own_resources = entries.iter().filter(|entry| runs_something && entry.stage == Stage::CustomResources);
    let check = ReadinessCheck::new(cluster, &rules, HashSet::from_iter(own_resources.map(|it| it.id.group().into())));
    let inventory = ready::each_live(cluster, &Vec::from_iter(entries.iter().map(|entry| &entry.id)), |id, read| {
        // CRDs are shared between releases, and so carry no release's annotation.
        let is_ours = |live| record.inventory.get(id).is_some_and(|entry| entry.owns(&release, live));
        let (health, reason) = match read {
            Err(error) => (Health::Unknown, error.to_string()),
            Ok(None) => health_once_gone(cluster, record.inventory.get(id)),
            Ok(Some(live)) if !live.is_crd() && !is_ours(live) => (Health::Foreign, "replaced or taken over".into()),
            Ok(Some(live)) => match check.verdict(live, ready::age(live)) {
                Verdict::Ready => (Health::Ready, String::new()),
                Verdict::Idle(reason) => (Health::Ready, reason),
                Verdict::Waiting(reason) => (Health::Waiting, reason),
                Verdict::Failed(reason) => (Health::Failed, reason),
            },
        };
        ObjectStatus { object: secrets.id(id), health, reason: secrets.redact_about(id, &reason) }
    })?;

    let locked_by = holder(cluster, &release);
    let overview = overview(&record.summary(), || locked_by.is_some());
    Ok(ReleaseStatus { overview, summary: latest.map(summarize).unwrap_or_default(), locked_by, inventory })
}

fn health_once_gone(cluster: &Preview, entry: Option<&InventoryEntry>) -> (Health, String) {
    let (health, reason) = match entry.and_then(|entry| entry.job?.outcome_once_gone(cluster, entry)) {
        None => (Health::Missing, ""),
        Some(JobOutcome::Completed) => (Health::Ready, "it completed, and its TTL removed it"),
        Some(JobOutcome::Failed) => (Health::Failed, "it failed, and its TTL removed it"),
        Some(JobOutcome::Unknown | JobOutcome::Overdue) => (Health::Unknown, "it was removed before its end was seen"),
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
    let action = match revision.action {
        RevisionAction::Apply => "apply".into(),
        RevisionAction::Rollback { to } => format!("rollback to {to}"),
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
