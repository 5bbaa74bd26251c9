//! What the volume claims that stay cannot do without: their volumes, and the passwords that open their data.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::ControlFlow;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Text};
use plimsoll_core::object::{Object, ObjectId};

use super::ReleasePlan;
use super::cascade::{self, StatefulSet};
use super::prune::RemovedEntry;
use super::snapshot::Snapshot;
use crate::cluster::{self, Preview};
use crate::release::generated;

pub(super) struct ClaimDependencies<'a> {
    cluster: &'a Preview,
    /// The volumes that the release's claims name, whether or not they are bound yet.
    volumes: HashSet<Text>,
    /// The workloads, staying or leaving, that use a Secret which leaves the release.
    workloads: Vec<Object>,
    /// For each such Secret, their positions.
    users: HashMap<ObjectId, Vec<usize>>,
    /// Whether a namespace may hold a claim.
    has_claims: HashMap<Text, bool>,
}

impl<'a> ClaimDependencies<'a> {
    pub fn new(cluster: &'a Preview, plan: &ReleasePlan, removed: &[RemovedEntry], snapshot: &Snapshot) -> Self {
        let is_claim = |id: &&ObjectId| id.is("", "PersistentVolumeClaim");
        let left = removed.iter().map(|(entry, _)| &entry.id).filter(is_claim).filter_map(|id| snapshot.get(id));
        let staying = plan.objects.iter().filter(|it| it.is("", "PersistentVolumeClaim")).cloned();
        let volumes = left.chain(staying).filter_map(|claim| claim.node["spec"]["volumeName"].as_str().map(Text::from));

        let ids = || removed.iter().map(|(entry, _)| &entry.id);
        let mut users =
            HashMap::<_, Vec<_>>::from_iter(ids().filter(|id| id.is("", "Secret")).map(|id| (id.clone(), Vec::new())));
        let mut workloads = Vec::new();
        if !users.is_empty() {
            let leaving = ids().filter_map(|id| snapshot.get(id)).map(Cow::Owned);
            for object in leaving.chain(plan.objects.iter().map(Cow::Borrowed)) {
                let secrets = Vec::from_iter(object.pod_dependencies().into_iter().filter(|id| users.contains_key(id)));
                if !secrets.is_empty() {
                    secrets.into_iter().for_each(|id| users.entry(id).or_default().push(workloads.len()));
                    workloads.push(object.into_owned());
                }
            }
        }
        Self { cluster, volumes: volumes.collect(), workloads, users, has_claims: HashMap::new() }
    }

    pub fn reason_to_keep(&mut self, live: &Object) -> Result<Option<&'static str>> {
        if live.is("", "PersistentVolume") && self.volumes.contains(live.name()) {
            return Ok(Some("it belongs to a volume claim"));
        }
        // Nothing says which volume a password opens: the claim may come from a StatefulSet or an operator.
        if generated::holds_generated_values(live) && self.has_claims(live.namespace())? {
            return Ok(Some("the data in a volume claim may need its generated values"));
        }
        // A chart's random password looks like any other. A certificate or a registry's login opens no data.
        let may_hold_a_password = matches!(live.node["type"].as_str(), Some("Opaque" | "kubernetes.io/basic-auth"));
        for user in self.users.get(&live.id()).filter(|_| may_hold_a_password).into_iter().flatten() {
            let workload = &self.workloads[*user];
            if uses_a_claim(self.cluster, workload).map_err(|error| error.during("find its claims").object(workload))? {
                return Ok(Some("a workload uses it with a volume claim, whose data may need its password"));
            }
        }
        Ok(None)
    }

    /// A delete removes the record, which has the last copy of a generated value whose key is turned off.
    pub fn warn_of_values_in_record(&mut self, plan: &ReleasePlan, diagnostics: &mut Diagnostics) -> Result<()> {
        let namespaces = plan.record.inventory.iter().filter_map(|entry| entry.id.namespace.as_deref());
        let mut has_claims = false;
        for namespace in BTreeSet::from_iter(namespaces.chain([&*plan.release.namespace])) {
            has_claims = has_claims || self.has_claims(Some(namespace))?;
        }
        if !has_claims {
            return Ok(());
        }
        for (secret, key) in generated::only_in_record(self.cluster, &plan.release, &plan.record) {
            if self.has_claims(secret.namespace.as_deref())? {
                let message = format!("the last copy of its generated {key} goes with the release's record");
                let warning = Diagnostic::warning(Code::GeneratedSecret, message)
                    .note("a volume claim stays, whose data may need it, and a new install would generate another")
                    .help(
                        "to keep it, apply with that key turned on before you delete; afterwards, reset it in the data",
                    );
                diagnostics.push(warning.object(&secret));
            }
        }
        Ok(())
    }

    fn has_claims(&mut self, namespace: Option<&str>) -> Result<bool> {
        let key = Text::from(namespace.unwrap_or_default());
        if let Some(known) = self.has_claims.get(&key) {
            return Ok(*known);
        }
        let mut found = false;
        let listed = self.cluster.api(&cascade::claims(), namespace).metadata_only().page_size(1).scan(|_| {
            found = true;
            ControlFlow::Break(())
        });
        match listed {
            Err(error) if error.is_forbidden() => found = true,
            listed => _ = listed.map_err(|error| error.during("list the volume claims"))?,
        }
        self.has_claims.insert(key, found);
        Ok(found)
    }
}

/// Whether Pods of the workload have a claim, as far as we may see.
fn uses_a_claim(cluster: &Preview, workload: &Object) -> cluster::Result<bool> {
    let set = StatefulSet::of(workload).filter(|_| !workload.node["spec"]["volumeClaimTemplates"].items().is_empty());
    if let Some(set) = set
        && set.claims(cluster)?.is_none_or(|claims| !claims.is_empty())
    {
        return Ok(true);
    }
    let claims = cascade::claims();
    let api = cluster.api(&claims, workload.namespace()).metadata_only();
    for claim in workload.pod_dependencies().iter().filter(|id| id.is("", "PersistentVolumeClaim")) {
        match api.get(&claim.name) {
            Ok(None) => {}
            Err(error) if !error.is_forbidden() => return Err(error),
            _ => return Ok(true),
        }
    }
    Ok(false)
}
