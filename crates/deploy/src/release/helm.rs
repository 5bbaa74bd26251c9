//! Helm's record of a release: read to inherit its objects and its history, and retired so that Helm lets go of them.

mod export;
mod list;
mod outside_manifest;
mod stored;

pub use export::HelmExport;
pub use list::list;
use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::object::{Object, Order};
use serde::{Deserialize, Serialize};
use serde_json::json;
use stored::HelmRecord;

use super::chunks::Store;
use super::{Inventory, InventoryEntry, Record, ReleaseId, Revision, RevisionStatus, StoredValues, needs_rights};
use crate::cluster::{self, Cluster, Patch, Preconditions, Preview};

pub const NAME_ANNOTATION: &str = "meta.helm.sh/release-name";
pub const NAMESPACE_ANNOTATION: &str = "meta.helm.sh/release-namespace";

/// Helm finds its records by this value of the label `owner`, so another value hides one and changes nothing in it.
const OWNED: &str = "helm";
const RETIRED: &str = "helm-retired";

/// A release that Helm still manages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HelmRelease {
    release: ReleaseId,
    /// The metadata of its Secrets, one a revision, oldest first.
    revisions: Vec<Object>,
}

/// The Helm release that a live object says it belongs to.
pub fn owner(live: &Object) -> Option<ReleaseId> {
    let part = |key| live.annotation(key).map(Into::into);
    Some(ReleaseId { namespace: part(NAMESPACE_ANNOTATION)?, name: part(NAME_ANNOTATION)? })
}

/// Helm's release of the same name, unless it has been uninstalled.
pub fn find(cluster: &Preview, release: &ReleaseId) -> Result<Option<HelmRelease>> {
    let revisions = records(cluster, release, OWNED).map_err(|error| needs_rights(error, "look for a Helm release"))?;
    let is_installed = revisions.last().is_some_and(|latest| label(latest, "status") != "uninstalled");
    Ok(is_installed.then(|| HelmRelease { release: release.clone(), revisions }))
}

pub(super) fn discard_retired(cluster: &Cluster, release: &ReleaseId) -> cluster::Result<()> {
    let store = Store::new(cluster, release);
    let discard = |secret: &Object| store.api().delete(secret.name(), Preconditions::default());
    cluster.try_each(&records(cluster, release, RETIRED)?, discard).map(drop)
}

impl HelmRelease {
    /// Adds Helm's objects to `inventory`, so that those which the new manifests lack are pruned.
    pub fn inherit(&self, cluster: &Preview, order: &Order, inventory: &mut Inventory) -> Result<()> {
        // A later revision that failed or hangs may have made objects too.
        let deployed = self.revisions.iter().rposition(|secret| label(secret, "status") == "deployed");
        let current = self.revisions.get(deployed.unwrap_or_default()..).unwrap_or_default();
        for mut object in cluster.try_each(current, |secret| self.objects(cluster, secret))?.concat() {
            let resource = cluster.resource_at_any_version(&object.id());
            let resource = resource.map_err(|error| error.during(&format!("look up {}", object.api_version())))?;
            match resource {
                None => continue,
                Some(resource) if !resource.namespaced => drop(object.node.slot("metadata").remove("namespace")),
                Some(_) if object.namespace().is_none() => object.set_namespace(&self.release.namespace),
                Some(_) => {}
            }
            if !object.name().is_empty() && inventory.get(&object.id()).is_none() {
                inventory.insert(InventoryEntry { from_helm: true, ..InventoryEntry::ahead(&object, order) });
            }
        }
        Ok(())
    }

    /// Hides the record from Helm, and says how to undo that.
    pub fn retire(&self, cluster: &Cluster) -> Result<String> {
        let store = Store::new(cluster, &self.release);
        let patch = Patch::Merge(relabel(RETIRED).into());
        // Oldest first, so that after a crash Helm and the rerun still see the current revision.
        for secret in &self.revisions {
            match store.api().metadata_only().patch(secret.name(), &patch) {
                Err(error) if !error.is_not_found() => return Err(error.during("retire Helm's record")),
                _ => {}
            }
        }
        let ReleaseId { namespace, name } = &self.release;
        Ok(format!("Helm no longer manages {name}; to hand it back, run: plimsoll hand-back {name} -n {namespace}"))
    }

    /// The number of Helm's latest revision.
    pub fn last_number(&self) -> u32 {
        self.revisions.last().map_or(0, number)
    }

    /// That of its last deployed revision, or failing that its latest.
    pub fn current_number(&self) -> u32 {
        self.current().map_or(0, number)
    }

    /// The user's values of that revision.
    pub fn current_values(&self, cluster: &Preview) -> Result<StoredValues> {
        let record = self.current().map(|secret| self.read(cluster, secret)).transpose()?;
        Ok(StoredValues::new(&record.flatten().unwrap_or_default().values()))
    }

    /// Copies into `record` the revisions that are newer than its own, as many as it keeps.
    pub fn import(&self, cluster: &Cluster, record: &mut Record) -> Result<()> {
        let (first, current) = (record.next_revision(), self.current_number());
        let recent = self.revisions.len().saturating_sub(record.kept_revisions());
        let wanted = self.revisions.iter().enumerate().filter(|(at, it)| *at >= recent || number(it) == current);
        let wanted = Vec::from_iter(wanted.map(|(_, secret)| secret).filter(|secret| number(secret) >= first));
        let imported = cluster.try_each(&wanted, |secret| -> Result<Option<Revision>> {
            let outcome = match label(secret, "status") {
                "deployed" | "superseded" => RevisionStatus::Deployed,
                "failed" => RevisionStatus::Failed,
                _ => RevisionStatus::Unfinished,
            };
            // The plan has read the revisions that matter. An older one that is damaged is no reason to stop.
            let whole = self.fetch(cluster, secret)?;
            let translated = whole.and_then(|it| HelmRecord::read(&it)?.to_revision(number(secret), outcome));
            let Some((revision, stored)) = translated else { return Ok(None) };
            Ok(Some(Revision { manifests: record.store_manifests(cluster, &stored.pack()?)?, ..revision }))
        })?;
        record.extend_history(imported.into_iter().flatten());
        Ok(())
    }

    fn current(&self) -> Option<&Object> {
        self.revisions.iter().rfind(|secret| label(secret, "status") == "deployed").or(self.revisions.last())
    }

    fn objects(&self, cluster: &Preview, secret: &Object) -> Result<Vec<Object>> {
        let Some(record) = self.read(cluster, secret)? else { return Ok(Vec::new()) };
        record.objects().ok_or_else(|| unreadable(secret))
    }

    /// `None` if the Secret has gone.
    fn read(&self, cluster: &Preview, secret: &Object) -> Result<Option<HelmRecord>> {
        self.fetch(cluster, secret)?.map(|whole| HelmRecord::read(&whole).ok_or_else(|| unreadable(secret))).transpose()
    }

    fn fetch(&self, cluster: &Preview, secret: &Object) -> Result<Option<Object>> {
        Store::new(cluster, &self.release).api().get(secret.name()).map_err(|error| error.during("read Helm's record"))
    }
}

fn records(cluster: &Preview, release: &ReleaseId, owner: &str) -> cluster::Result<Vec<Object>> {
    let selector = format!("owner={owner},name={}", release.name);
    let mut secrets = Store::new(cluster, release).api().labels(&selector).metadata_only().list()?;
    secrets.retain(|secret| secret.name().starts_with("sh.helm.release.v1."));
    secrets.sort_by_key(number);
    Ok(secrets)
}

fn label<'a>(secret: &'a Object, key: &str) -> &'a str {
    secret.metadata()["labels"][key].as_str().unwrap_or_default()
}

fn number(secret: &Object) -> u32 {
    label(secret, "version").parse().unwrap_or_default()
}

fn relabel(owner: &str) -> serde_json::Value {
    json!({"metadata": {"labels": {"owner": owner}}})
}

fn unreadable(secret: &Object) -> Diagnostic {
    Diagnostic::error(Code::RecordDamaged, format!("Helm's record in the Secret {} cannot be read", secret.name()))
        .help("delete that Secret to adopt without it; objects that only it lists will not be pruned")
}
