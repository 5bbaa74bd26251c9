//! Writes a revision in Helm's format, so that Helm can go on from what is deployed now.

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_core::diagnostic::{Diagnostic, Result};
use plimsoll_core::object::{DeletePolicy, Object};
use plimsoll_core::yaml::to_yaml;
use serde_json::{Value, json};

use super::stored::{HelmRecord, json_in};
use super::{OWNED, RETIRED, label, number, records, relabel};
use crate::cluster::{self, Cluster, Patch, Preconditions};
use crate::release::chunks::{self, Store};
use crate::release::{Inventory, ReleaseId, Revision, RevisionDetails, RevisionStatus};

/// On a Secret of Helm's that we wrote, so that a rerun replaces it.
const EXPORTED: &str = "plimsoll/exported";
const DEPLOYED: &str = "deployed";
/// A Secret's limit of 1 MiB, in base64.
const LARGEST_RECORD: usize = (1 << 20) / 3 * 4;

/// A revision, as Helm is to see it.
#[derive(Clone, Copy)]
pub struct HelmExport<'a> {
    pub release: &'a ReleaseId,
    pub revision: &'a Revision,
    /// Hooks too.
    pub objects: &'a [Object],
    pub details: &'a RevisionDetails,
    pub inventory: &'a Inventory,
}

impl HelmExport<'_> {
    /// Stores the revision among Helm's retired ones, where Helm does not see it yet, and returns its number there.
    pub fn stage(&self, cluster: &Cluster) -> Result<u32> {
        let store = Store::new(cluster, self.release);
        let all = self.all_records(cluster)?;
        let helms = written_by_helm(&all);
        let latest = helms.map_or(0, number);
        // Somebody has used Helm since, so its own record is the one that is true.
        if latest > self.revision.number && helms.is_some_and(|secret| label(secret, "owner") == OWNED) {
            return Ok(latest);
        }
        for staged in all.iter().filter(|secret| number(secret) > latest && label(secret, "owner") == RETIRED) {
            // One from before an earlier adoption is history.
            if number(staged) >= self.revision.number {
                store.api().delete(staged.name(), Preconditions::default()).map_err(unwritable)?;
            }
        }

        let version = self.revision.number.max(latest.saturating_add(1));
        self.create(cluster, helms, version, DEPLOYED).map(|()| version)
    }

    /// The same for an earlier revision that Helm lacks. `helm rollback` goes to the number before the latest.
    pub fn stage_as_history(&self, cluster: &Cluster) -> Result<()> {
        let (all, version) = (self.all_records(cluster)?, self.revision.number);
        let helms = written_by_helm(&all);
        if helms.map_or(0, number) >= version || all.iter().any(|secret| number(secret) == version) {
            return Ok(());
        }
        let status = if self.revision.outcome == RevisionStatus::Deployed { "superseded" } else { "failed" };
        self.create(cluster, helms, version, status)
    }

    fn all_records(&self, cluster: &Cluster) -> Result<Vec<Object>> {
        let with_owner = |owner| records(cluster, self.release, owner).map_err(unwritable);
        Ok([with_owner(RETIRED)?, with_owner(OWNED)?].concat())
    }

    /// `helms` is the latest record that Helm wrote itself.
    fn create(&self, cluster: &Cluster, helms: Option<&Object>, version: u32, status: &str) -> Result<()> {
        let store = Store::new(cluster, self.release);
        let previous = helms.map(|secret| store.api().get(secret.name())).transpose().map_err(unwritable)?.flatten();
        let previous = previous.as_ref().and_then(HelmRecord::read).and_then(|record| record.objects());
        // Our revisions hold no CRDs. Helm must go on listing those of its templates, and no others: it would delete them.
        let mut crds = previous.unwrap_or_default();
        crds.retain(|object| object.is_crd() && self.inventory.get(&object.id()).is_some());

        let encoded = encode(&self.record(version, status, &crds)?)?;
        if status != DEPLOYED && encoded.len() > LARGEST_RECORD {
            return Ok(());
        }
        let name = &self.release.name;
        let labels = json!({
            "owner": RETIRED, "name": name, "status": status, "version": version.to_string(), EXPORTED: "true",
        });
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "helm.sh/release.v1",
            "metadata": {"name": format!("sh.helm.release.v1.{name}.v{version}"), "labels": labels},
            "data": {"release": encoded},
        });
        match store.api().metadata_only().create(&Object { node: secret.into() }) {
            Err(error) if !error.is_conflict() => Err(unwritable(error)),
            _ => Ok(()),
        }
    }

    /// Lets Helm see its records again, with `version` as the deployed one.
    pub fn publish(&self, cluster: &Cluster, version: u32) -> Result<()> {
        let store = Store::new(cluster, self.release);
        // Newest first, so that Helm never takes an old revision for the current one.
        for secret in records(cluster, self.release, RETIRED).map_err(unwritable)?.iter().rev() {
            let mut patch = relabel(OWNED);
            if number(secret) < version && label(secret, "status") == DEPLOYED {
                patch["metadata"]["labels"]["status"] = "superseded".into();
                let whole = store.api().get(secret.name()).map_err(unwritable)?;
                let record = whole.as_ref().and_then(json_in).and_then(|json| serde_json::from_slice(&json).ok());
                if let Some(mut record) = record.filter(|record: &Value| record["info"].is_object()) {
                    record["info"]["status"] = "superseded".into();
                    patch["data"] = json!({"release": encode(&record)?});
                }
            }
            store.api().metadata_only().patch(secret.name(), &Patch::Merge(patch.into())).map_err(unwritable)?;
        }
        Ok(())
    }

    fn record(&self, version: u32, status: &str, crds: &[Object]) -> Result<Value> {
        let Self { release, revision, details, .. } = *self;
        let chart_version = details.origin.version.as_deref().unwrap_or("0.0.0");
        let chart = revision.package.strip_suffix(&format!("-{chart_version}")).unwrap_or(&revision.package);
        let applied = crds.iter().chain(self.objects.iter().filter(|object| object.hook().is_none()));
        Ok(json!({
            "name": release.name,
            "namespace": release.namespace,
            "version": version,
            "info": {
                "first_deployed": revision.time,
                "last_deployed": revision.time,
                "status": status,
                "description": if status == DEPLOYED { "Handed back by plimsoll" } else { "Applied by plimsoll" },
                "notes": details.notes.as_ref().map_or("", |notes| notes.text.as_str()),
            },
            // `helm upgrade --reuse-values` takes the defaults from here.
            "chart": {
                "metadata": {"apiVersion": "v2", "name": chart, "version": chart_version},
                "values": details.merged_values.node()?,
            },
            "config": details.values.node()?,
            "manifest": String::from_iter(applied.map(|object| format!("---\n{}", to_yaml(&object.node)))),
            "hooks": Vec::from_iter(self.objects.iter().chain(&details.tests).filter_map(hook)),
            "apply_method": "ssa",
        }))
    }
}

fn written_by_helm(records: &[Object]) -> Option<&Object> {
    records.iter().filter(|secret| label(secret, EXPORTED).is_empty()).max_by_key(|it| number(it))
}

fn hook(object: &Object) -> Option<Value> {
    let hook = object.hook()?;
    let policy = |policy: &DeletePolicy| match policy {
        DeletePolicy::BeforeCreation => "before-hook-creation",
        DeletePolicy::Succeeded => "hook-succeeded",
        DeletePolicy::Failed => "hook-failed",
    };
    Some(json!({
        "name": object.name(),
        "kind": object.kind(),
        "manifest": to_yaml(&object.node),
        "events": Vec::from_iter(hook.events.iter().map(|event| event.name())),
        "weight": hook.weight,
        "delete_policies": Vec::from_iter(hook.delete_policies.iter().map(policy)),
    }))
}

/// Helm's base64, inside that of the Secret.
fn encode(record: &Value) -> Result<String> {
    let packed = chunks::pack(|out| Ok(serde_json::to_writer(out, record)?))?;
    Ok(BASE64_STANDARD.encode(BASE64_STANDARD.encode(packed)))
}

fn unwritable(error: cluster::Error) -> Diagnostic {
    crate::release::needs_rights(error, "write Helm's record")
}
