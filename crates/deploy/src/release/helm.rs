//! Helm's record of a release: read to inherit its objects, and retired so that Helm lets go of them.

mod outside_manifest;

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source};
use plimsoll_core::object::{Object, Order};
use plimsoll_core::yaml;
use plimsoll_core::yaml::Dialect;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::chunks::{self, Store};
use super::{Inventory, InventoryEntry, ReleaseId, needs_rights};
use crate::cluster::{self, Cluster, Patch, Preconditions, Preview};

/// Helm finds its records by the label `owner=helm`, so another value hides one and changes nothing in it.
const RETIRED: &str = "helm-retired";

/// A release that Helm still manages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HelmRelease {
    release: ReleaseId,
    /// The metadata of its Secrets, one a revision, oldest first.
    revisions: Vec<Object>,
}

#[derive(Deserialize)]
struct HelmRecord {
    #[serde(default)]
    manifest: String,
}

/// The Helm release that a live object says it belongs to.
pub fn owner(live: &Object) -> Option<ReleaseId> {
    let part = |key| live.annotation(key).map(Into::into);
    Some(ReleaseId { namespace: part("meta.helm.sh/release-namespace")?, name: part("meta.helm.sh/release-name")? })
}

/// Helm's release of the same name, unless it has been uninstalled.
pub fn find(cluster: &Preview, release: &ReleaseId) -> Result<Option<HelmRelease>> {
    let revisions =
        records(cluster, release, "helm").map_err(|error| needs_rights(error, "look for a Helm release"))?;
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
        for mut object in cluster.try_each(current, |secret| self.objects(cluster, secret.name()))?.concat() {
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
        let relabel = Patch::Merge(json!({"metadata": {"labels": {"owner": RETIRED}}}).into());
        // Oldest first, so that after a crash Helm and the rerun still see the current revision.
        for secret in &self.revisions {
            match store.api().metadata_only().patch(secret.name(), &relabel) {
                Err(error) if !error.is_not_found() => return Err(error.during("retire Helm's record")),
                _ => {}
            }
        }
        let ReleaseId { namespace, name } = &self.release;
        Ok(format!(
            "Helm no longer manages {name}; to hand it back, run: \
             kubectl label secret -n {namespace} -l owner={RETIRED},name={name} owner=helm --overwrite"
        ))
    }

    fn objects(&self, cluster: &Preview, name: &str) -> Result<Vec<Object>> {
        let secret = Store::new(cluster, &self.release).api().get(name);
        let Some(secret) = secret.map_err(|error| error.during("read Helm's record"))? else { return Ok(Vec::new()) };
        manifest_objects(&secret).ok_or_else(|| {
            Diagnostic::error(Code::RecordDamaged, format!("Helm's record in the Secret {name} cannot be read"))
                .help("delete that Secret to adopt without it; objects that only it lists will not be pruned")
        })
    }
}

fn records(cluster: &Preview, release: &ReleaseId, owner: &str) -> cluster::Result<Vec<Object>> {
    let selector = format!("owner={owner},name={}", release.name);
    let mut secrets = Store::new(cluster, release).api().labels(&selector).metadata_only().list()?;
    secrets.retain(|secret| secret.name().starts_with("sh.helm.release.v1."));
    secrets.sort_by_key(|secret| label(secret, "version").parse::<u32>().ok());
    Ok(secrets)
}

fn label<'a>(secret: &'a Object, key: &str) -> &'a str {
    secret.metadata()["labels"][key].as_str().unwrap_or_default()
}

/// Helm stores base64 of JSON, gzipped by all but its earliest versions. No error is kept, as it might quote a secret.
fn manifest_objects(secret: &Object) -> Option<Vec<Object>> {
    let stored = BASE64_STANDARD.decode(chunks::data(secret, "release")?).ok()?;
    let record: HelmRecord = serde_json::from_slice(&chunks::unpack(&stored).unwrap_or(stored)).ok()?;
    let mut ignored = Diagnostics::new();
    let documents = yaml::read(&Source::file(secret.name(), record.manifest), Dialect::Manifest, &mut ignored).ok()?;
    Some(Object::from_documents(documents, &mut ignored))
}
