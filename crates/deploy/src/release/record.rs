//! Reads and writes a release's record.
//!
//! Every change is one guarded write of the head, a Secret that names the chunks in use. Chunks are written before
//! it names them and deleted after it stops, so a crash at any point leaves a whole record.

mod revisions;

use std::ops::ControlFlow;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity, Text, did_you_mean};
use plimsoll_core::object::{Object, Secrets};
use plimsoll_core::yaml;
use serde::{Deserialize, Serialize};

use super::chunks::{self, CHUNK_BYTES, Chunks, NAME_LABEL, ROLE_LABEL, Store, damaged};
use super::history::{History, shortened};
use super::{
    Attempt, Inventory, InventoryEntry, ProjectRef, ReleaseId, RenderedAs, Revision, RevisionManifests, RevisionStatus,
    StoredManifests, helm,
};
use crate::cluster::{self, Cluster, Preconditions, Preview, Resource};

const FORMAT: i64 = 1;
/// A longer history may need all of the head, so the inventory then goes into chunks.
const REVISIONS_BESIDE_INVENTORY: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    format: i64,
    revisions: History,
    /// A delete has begun.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    deleting: bool,
    objects: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    project: Option<ProjectRef>,
    /// Empty while the inventory is small enough to lie in the same Secret.
    #[serde(default, skip_serializing_if = "Chunks::is_empty")]
    inventory_chunks: Chunks,
    /// The last `--history-max`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    history_max: Option<u32>,
}

/// A release without its inventory.
#[derive(Clone, Debug)]
pub struct Summary {
    pub release: ReleaseId,
    pub latest: Option<Revision>,
    pub is_deleting: bool,
    pub objects: usize,
    pub project: Option<ProjectRef>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Changes to it are stored by the next call that writes.
    pub inventory: Inventory,
    release: ReleaseId,
    head: Head,
    /// Of the head as last read or written; `None` if there is none.
    resource_version: Option<Text>,
}

/// A revision that has been begun.
pub struct Begun {
    pub number: u32,
    release: ReleaseId,
    /// The chunks of revisions that have been dropped, and those that a crash has left.
    unused: Vec<String>,
}

impl Begun {
    /// Call it before the revision is finished, so that a crash leaves that unfinished and the rerun sweeps.
    /// Unused chunks do no harm, so a failure here is not the run's.
    pub fn sweep(&self, cluster: &Cluster) {
        Store::new(cluster, &self.release).delete(&self.unused).ok();
    }
}

impl Record {
    /// The record, which is empty for a release that does not exist. Up to thousands of objects it takes one request.
    pub fn load(cluster: &Preview, release: &ReleaseId) -> Result<Self> {
        let store = Store::new(cluster, release);
        let mut record = Self {
            inventory: Inventory::default(),
            release: release.clone(),
            head: Head::default(),
            resource_version: None,
        };
        let Some(secret) = store.api().get(&release.object_name()).map_err(unreadable)? else { return Ok(record) };
        record.head = Head::read(&secret, release)?;
        record.resource_version = resource_version(&secret);
        let packed =
            match chunks::data(&secret, "inventory").map_or_else(|| store.read(&record.head.inventory_chunks), Ok) {
                // A run that finished meanwhile has replaced the chunks.
                Err(_) if !record.is_current(cluster)? => return Self::load(cluster, release),
                packed => packed?,
            };
        let entries =
            chunks::unpack(&packed).and_then(|json| serde_json::from_slice::<Vec<InventoryEntry>>(&json).ok());
        record.inventory =
            Inventory::from_iter(entries.ok_or_else(|| damaged(release, "its inventory cannot be read"))?);
        Ok(record)
    }

    /// Like [`Self::load`], for commands that need the release to exist.
    pub fn load_existing(cluster: &Preview, release: &ReleaseId) -> Result<Self> {
        let record = Self::load(cluster, release)?;
        if record.exists() {
            return Ok(record);
        }
        let ReleaseId { namespace, name } = release;
        let others = Self::list(cluster, Some(namespace), &mut Diagnostics::new()).unwrap_or_default();
        let help = match helm::find(cluster, release) {
            Ok(Some(_)) => Some(format!("Helm has one; take it over with `plimsoll apply {name} PACKAGE --adopt`")),
            _ => did_you_mean(name, others.iter().map(|other| other.release.name.as_str())),
        };
        let error =
            Diagnostic::error(Code::UnknownRelease, format!("there is no release {name} in namespace {namespace}"));
        Err(error.help(help.unwrap_or_else(|| "`plimsoll list -A` shows the releases of every namespace".into())))
    }

    /// The releases of one namespace or of all, in order. One that cannot be read becomes a warning.
    pub fn list(cluster: &Preview, namespace: Option<&str>, warnings: &mut Diagnostics) -> Result<Vec<Summary>> {
        let (secrets, selector) = (Resource::secrets(), format!("{ROLE_LABEL}=release"));
        let mut summaries = Vec::new();
        let listed = cluster.api(&secrets, namespace).labels(&selector).page_size(50).scan(|secret| {
            let name = secret.metadata()["labels"][NAME_LABEL].as_str().unwrap_or_default();
            let release = ReleaseId { namespace: secret.namespace().unwrap_or_default().into(), name: name.into() };
            match Head::read(&secret, &release) {
                Ok(head) => summaries.push(head.summary(release)),
                Err(mut error) => {
                    error.severity = Severity::Warning;
                    warnings.push(error);
                }
            }
            ControlFlow::Continue(())
        });
        listed.map_err(|error| error.during("list releases"))?;
        // A release comes twice if it changed while the list had to start again. The later one counts.
        summaries.reverse();
        summaries.sort_by(|a, b| a.release.cmp(&b.release));
        summaries.dedup_by(|a, b| a.release == b.release);
        Ok(summaries)
    }

    pub fn exists(&self) -> bool {
        self.resource_version.is_some()
    }

    /// The names and namespaces in the inventory that were made from a secret.
    pub fn secret_names(&self) -> Secrets {
        let mut secrets = Secrets::default();
        self.inventory.iter().for_each(|entry| secrets.add_recorded_name(&entry.id, &entry.masked));
        secrets
    }

    pub fn summary(&self) -> Summary {
        self.head.summary(self.release.clone())
    }

    /// Oldest first.
    pub fn revisions(&self) -> &[Revision] {
        &self.head.revisions.0
    }

    pub fn next_revision(&self) -> u32 {
        self.head.revisions.next_number()
    }

    /// Whether the last run did all that it set out to do.
    pub fn is_settled(&self) -> bool {
        !self.head.deleting && self.revisions().last().is_some_and(|last| last.outcome == RevisionStatus::Deployed)
    }

    /// Whether any run has succeeded, which makes the next one an upgrade.
    pub fn was_deployed(&self) -> bool {
        self.head.revisions.last_deployed().is_some()
    }

    pub fn rendered_as(&self) -> Option<RenderedAs> {
        self.head.revisions.rendered_as()
    }

    /// The number of the last revision, if it was begun with `--wait` and is not deployed.
    pub fn unfinished_wait(&self) -> Option<u32> {
        self.revisions()
            .last()
            .filter(|last| last.waits && last.outcome != RevisionStatus::Deployed)
            .map(|last| last.number)
    }

    /// Holds the revision that has just begun to the `--wait` of the one that it finishes.
    pub fn keep_waiting(&mut self) {
        self.head.revisions.0.last_mut().into_iter().for_each(|last| last.waits = true);
    }

    /// Returns whether that is a change. A run of one release has no project, and leaves the recorded one.
    pub fn join(&mut self, project: Option<&ProjectRef>) -> bool {
        project.is_some_and(|project| self.head.project.replace(project.clone()).as_ref() != Some(project))
    }

    /// Whether nobody has written the record since it was loaded.
    pub fn is_current(&self, cluster: &Preview) -> Result<bool> {
        let stored = Store::new(cluster, &self.release).api().metadata_only().get(&self.release.object_name());
        Ok(stored.map_err(unreadable)?.as_ref().and_then(resource_version) == self.resource_version)
    }

    pub fn rollback_target(&self, asked: Option<u32>) -> Result<&Revision> {
        self.head.revisions.rollback_target(&self.release, asked)
    }

    pub fn manifests(&self, cluster: &Preview, revision: &Revision) -> Result<StoredManifests> {
        let packed = match Store::new(cluster, &self.release).read(&revision.manifests) {
            // Another run may have dropped the revision, and its chunks with it.
            Err(error) if error.code == Code::RecordDamaged && !self.is_current(cluster)? => {
                let message = format!("another run has changed release {} while it was being read", self.release);
                return Err(Diagnostic::error(Code::PlanOutdated, message).help("run the command again"));
            }
            packed => packed?,
        };
        StoredManifests::unpack(&packed)
            .ok_or_else(|| damaged(&self.release, format!("revision {} cannot be read", revision.number)))
    }

    /// Stores the inventory and an unfinished revision. Call it before writing any object.
    pub fn begin(
        &mut self,
        cluster: &Cluster,
        attempt: Attempt<'_>,
        manifests: RevisionManifests<'_>,
    ) -> Result<Begun> {
        let store = Store::new(cluster, &self.release);
        // The write of the head proves that no other run has begun since this list, and so that none needs these chunks.
        let ((stored, inventory), chunks) = cluster
            .both(|| (store.list(), self.packed_inventory()), || self.store_manifests(cluster, &manifests.pack()?));
        let revision = Revision {
            rendered_as: attempt.rendered_as,
            waits: attempt.waits,
            description: attempt.description.map(shortened),
            manifests: chunks?,
            ..Revision::new(attempt.action, attempt.package, manifests.details)
        };
        self.head.deleting = false;
        let kept = self.kept_revisions();
        let number = self.head.revisions.push(revision, kept);
        self.save_with(cluster, &inventory?)?;
        let unused = Store::new(cluster, &self.release).unused(stored.unwrap_or_default(), self.chunks());
        Ok(Begun { number, release: self.release.clone(), unused })
    }

    /// Stores the inventory, and how the run ended.
    pub fn finish(&mut self, cluster: &Cluster, failure: Option<&Diagnostic>) -> Result<()> {
        if let Some(revision) = self.head.revisions.0.last_mut().filter(|_| !self.head.deleting) {
            revision.outcome = if failure.is_some() { RevisionStatus::Failed } else { RevisionStatus::Deployed };
            revision.failure = failure.map(|error| match &error.object {
                Some(object) => format!("{}: {object}", error.code),
                None => error.code.name().into(),
            });
        }
        // A run that failed may have lost its lock, and must leave the next run's chunks alone.
        if failure.is_some() {
            return self.save(cluster);
        }
        let (earlier, revisions) = (self.head.inventory_chunks.clone(), self.revisions().len());
        // The revision to go back to was kept beyond the limit for as long as this one could fail.
        let kept = self.kept_revisions();
        self.head.revisions.trim(kept);
        self.save(cluster)?;
        if (!earlier.is_empty() && earlier != self.head.inventory_chunks) || self.revisions().len() < revisions {
            self.sweep(cluster);
        }
        Ok(())
    }

    pub fn begin_delete(&mut self, cluster: &Cluster) -> Result<()> {
        self.head.deleting = true;
        self.save(cluster)
    }

    /// Removes the record, and Helm's retired one, which would stop Helm from using the name again.
    pub fn erase(&mut self, cluster: &Cluster) -> Result<()> {
        self.inventory = Inventory::default();
        self.head.revisions = History::default();
        self.begin_delete(cluster)?;

        let store = Store::new(cluster, &self.release);
        let unchanged = Preconditions { resource_version: self.resource_version.as_deref(), uid: None };
        store.sweep([]).and_then(|()| helm::discard_retired(cluster, &self.release)).map_err(unwritable)?;
        store.api().delete(&self.release.object_name(), unchanged).map_err(unwritable)?;
        self.resource_version = None;
        Ok(())
    }

    /// Stores the inventory without adding a revision. It fails if another run has written the record.
    pub fn save(&mut self, cluster: &Cluster) -> Result<()> {
        self.save_with(cluster, &self.packed_inventory()?)
    }

    fn packed_inventory(&self) -> Result<Vec<u8>> {
        chunks::pack(|out| Ok(serde_json::to_writer(out, &Vec::from_iter(self.inventory.iter()))?))
    }

    fn save_with(&mut self, cluster: &Cluster, inventory: &[u8]) -> Result<()> {
        let (store, name) = (Store::new(cluster, &self.release), self.release.object_name());
        let fits = inventory.len() <= CHUNK_BYTES && self.revisions().len() <= REVISIONS_BESIDE_INVENTORY;
        self.head.inventory_chunks = if fits {
            Chunks::default()
        } else {
            store.write(inventory, &self.head.inventory_chunks).map_err(unwritable)?
        };
        self.head.objects = self.inventory.len();
        self.head.format = FORMAT;

        let head = serde_json::to_vec(&self.head).map_err(|error| damaged(&self.release, error))?;
        let data = [("release", &head[..])].into_iter().chain(fits.then_some(("inventory", inventory)));
        let mut secret = store.secret(&name, "release", &Vec::from_iter(data));
        let written = match &self.resource_version {
            None => store.api().metadata_only().create(&secret),
            Some(version) => {
                *secret.node.slot("metadata").slot("resourceVersion") = version.clone().into();
                store.api().metadata_only().replace(&secret)
            }
        };
        let written = match written {
            // The conflict may be with this very write, sent again because its reply was lost.
            Err(error) if error.is_conflict() => {
                let stored = store.api().get(&name).map_err(unreadable)?;
                stored
                    .filter(|stored| stored.node["data"] == secret.node["data"])
                    .ok_or_else(|| self.changed_by_another())?
            }
            Err(error) if error.is_not_found() && self.exists() => return Err(self.changed_by_another()),
            written => written.map_err(unwritable)?,
        };
        self.resource_version = resource_version(&written);
        Ok(())
    }

    /// Deletes the unused chunks, and needs the lock. The next run tries again, so a failure here is not the run's.
    pub fn sweep(&self, cluster: &Cluster) {
        if self.is_current(cluster).unwrap_or(false) {
            Store::new(cluster, &self.release).sweep(self.chunks()).ok();
        }
    }

    fn chunks(&self) -> impl Iterator<Item = &Chunks> {
        self.revisions().iter().map(|revision| &revision.manifests).chain([&self.head.inventory_chunks])
    }

    fn changed_by_another(&self) -> Diagnostic {
        Diagnostic::error(Code::LockLost, format!("something else changed the record of release {}", self.release))
            .help("run the command again to finish")
    }
}

impl Head {
    fn read(secret: &Object, release: &ReleaseId) -> Result<Self> {
        let unreadable = || damaged(release, format!("the Secret {} cannot be read", secret.name()));
        let json = chunks::data(secret, "release").ok_or_else(unreadable)?;
        match yaml::from_json(&json).ok().and_then(|head| head["format"].as_i64()) {
            Some(FORMAT) => serde_json::from_slice(&json).map_err(|_| unreadable()),
            Some(format) if format > FORMAT => {
                let message = format!("release {release} was recorded by a newer plimsoll, in format {format}");
                Err(Diagnostic::error(Code::RecordTooNew, message).help("upgrade plimsoll"))
            }
            _ => Err(unreadable()),
        }
    }

    fn summary(&self, release: ReleaseId) -> Summary {
        let (latest, project) = (self.revisions.0.last().cloned(), self.project.clone());
        Summary { release, latest, is_deleting: self.deleting, objects: self.objects, project }
    }
}

fn resource_version(object: &Object) -> Option<Text> {
    object.metadata()["resourceVersion"].as_str().map(Text::from)
}

fn unreadable(error: cluster::Error) -> Diagnostic {
    super::needs_rights(error, "read the release's record")
}

fn unwritable(error: cluster::Error) -> Diagnostic {
    super::needs_rights(error, "write the release's record")
}
