//! `hand-back`: makes a release Helm's, as it is deployed now. Each step can be repeated, so a rerun finishes it.

use plimsoll_core::diagnostic::{Code, Result};
use plimsoll_core::object::Object;
use serde_json::json;

use super::crd;
use crate::cluster::{self, Api, Cluster, Patch};
use crate::plan::adopt;
use crate::plan::crd::releases;
use crate::release::helm::{self, HelmExport};
use crate::release::{self, InventoryEntry, Lock, Record, ReleaseId};

pub(super) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// Returns the number of Helm's deployed revision, or `None` if only our record was left to remove.
pub fn hand_back(cluster: &Cluster, release: &ReleaseId, on_wait: &dyn Fn(&str)) -> Result<Option<u32>> {
    Record::load_existing(cluster, release)?;
    let _lock = Lock::acquire(cluster, release, &|holder| on_wait(&format!("the lock, held by {holder}")))?;
    let mut record = Record::load_existing(cluster, release)?;
    if record.revisions().is_empty() {
        return record.erase(cluster).map(|()| None);
    }
    let revision = record.settled_revision()?;
    let stored = record.manifests(cluster, revision)?;
    let details = stored.details.as_ref().ok_or_else(|| record.not_recorded(revision, "values"))?;
    let export = HelmExport { release, revision, objects: &stored.objects, details, inventory: &record.inventory };

    // First, so that a revision too large for Helm's one Secret stops the command before any object is touched.
    let version = export.stage(cluster)?;
    for revision in record.revisions().iter().filter(|it| it.number < revision.number && !it.from_helm) {
        let stored = match record.manifests(cluster, revision) {
            Err(error) if error.code == Code::RecordDamaged => continue,
            stored => stored?,
        };
        if let Some(details) = &stored.details {
            HelmExport { revision, objects: &stored.objects, details, ..export }.stage_as_history(cluster)?;
        }
    }
    cluster.try_each(&Vec::from_iter(record.inventory.iter()), |entry| {
        let given = give(cluster, release, entry).map_err(|error| error.during("hand it to Helm"));
        let given = given.and_then(|is_crd| match is_crd {
            true => crd::forget(cluster, &entry.id.name, &release.to_string()),
            false => Ok(()),
        });
        given.map_err(|error| stored.secrets.hide_in(&error.object(&entry.id).help("run the command again to finish")))
    })?;
    export.publish(cluster, version)?;
    record.erase(cluster).map(|()| Some(version))
}

/// Gives an object Helm's marks in place of ours, and Helm our fields. Returns whether it is a CRD that lists us.
fn give(cluster: &Cluster, release: &ReleaseId, entry: &InventoryEntry) -> cluster::Result<bool> {
    let Some(resource) = cluster.resource_at_any_version(&entry.id)? else { return Ok(false) };
    let api = cluster.api(&resource, entry.id.namespace.as_deref());
    let Some(live) = api.get(&entry.id.name)? else { return Ok(false) };
    let (name, helms) = (release.to_string(), helm::owner(&live));
    let is_listed = live.is_crd() && releases(&live).any(|user| user == name);
    let is_ours = match live.annotation(release::ANNOTATION) {
        // A CRD that other releases use stays theirs.
        _ if live.is_crd() => {
            releases(&live).all(|user| user == name) && helms.as_ref().map_or(is_listed, |owner| owner == release)
        }
        Some(_) => entry.owns(release, &live),
        None => helms.as_ref() == Some(release),
    };
    if is_ours {
        let annotations = json!({
            helm::NAME_ANNOTATION: release.name,
            helm::NAMESPACE_ANNOTATION: release.namespace,
            release::ANNOTATION: null,
        });
        let marks = json!({"metadata": {"labels": {MANAGED_BY: "Helm"}, "annotations": annotations}});
        give_fields(cluster, api, api.patch(live.name(), &Patch::Merge(marks.into()))?)?;
    }
    Ok(is_listed)
}

/// Helm 4 applies on the server, and would conflict with every field that we still owned.
pub(super) fn give_fields(cluster: &Cluster, api: Api<'_>, mut live: Object) -> cluster::Result<()> {
    let mut backoff = cluster.backoff();
    loop {
        let metadata = json!({
            "resourceVersion": live.metadata()["resourceVersion"],
            "managedFields": adopt::owners_for_helm(&live),
        });
        match api.metadata_only().patch(live.name(), &Patch::Merge(json!({"metadata": metadata}).into())) {
            Err(error) if error.is_conflict() => backoff.pause()?,
            patched => return patched.map(drop),
        }
        let Some(current) = api.get(live.name())? else { return Ok(()) };
        live = current;
    }
}
