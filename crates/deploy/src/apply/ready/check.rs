//! Whether an object is ready, where that also depends on its CRD or its storage class.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use plimsoll_check::Readiness;
use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{Object, ObjectId};
use plimsoll_core::yaml::Node;

use super::observe;
use super::verdict::{self, Verdict};
use crate::cluster::{Preview, Resource};

/// The fields with which a status tells whether its object works.
const PROGRESS_FIELDS: [&str; 6] = ["conditions", "observedGeneration", "phase", "ready", "state", "status"];

/// How long a custom resource may lack a status before we conclude that nothing fills it in: if the release runs its
/// operator, if another operator would report progress there, and if the status is only for information.
const FOR_OWN_OPERATOR: Duration = Duration::from_secs(60);
const FOR_PROGRESS: Duration = Duration::from_secs(10);
const FOR_INFORMATION: Duration = Duration::from_secs(2);

pub struct ReadinessCheck<'a> {
    cluster: &'a Preview,
    rules: &'a [Readiness],
    /// The API groups whose operator is among the release's workloads.
    operated: HashSet<Text>,
    /// By `apiVersion` and kind; `None` for a kind that has no status.
    status_limits: Mutex<HashMap<(Text, Text), Option<Duration>>>,
}

impl<'a> ReadinessCheck<'a> {
    pub fn new(cluster: &'a Preview, rules: &'a [Readiness], operated: HashSet<Text>) -> Self {
        Self { cluster, rules, operated, status_limits: Mutex::default() }
    }

    /// Whether an object of this kind can exist without being ready.
    pub fn takes_time(&self, id: &ObjectId) -> bool {
        verdict::takes_time(id, self.rules)
    }

    pub fn has_rule(&self, id: &ObjectId) -> bool {
        verdict::rules_for(id, self.rules).next().is_some()
    }

    /// `waited` is how long its controller has had to look at it.
    pub fn verdict(&self, live: &Object, waited: Duration) -> Verdict {
        let (id, mut is_unattended) = (live.id(), false);
        let verdict = verdict::of_object(live, self.rules, || {
            let limit = self.status_limit(&id);
            is_unattended = limit.is_some_and(|limit| waited >= limit);
            limit.is_some() && !is_unattended
        });
        match verdict {
            Verdict::Ready if is_unattended => Verdict::Idle("nothing has given it a status".into()),
            Verdict::Waiting(_) if !self.has_rule(&id) && self.awaits_first_consumer(live) => {
                Verdict::Idle("it will be bound when a Pod first uses it".into())
            }
            verdict => verdict,
        }
    }

    fn status_limit(&self, id: &ObjectId) -> Option<Duration> {
        let mut known = self.status_limits.lock().unwrap_or_else(PoisonError::into_inner);
        *known.entry((id.api_version.clone(), id.kind.clone())).or_insert_with(|| {
            let (has_subresource, schema) = self.status_of_kind(id).unwrap_or((true, None));
            let fields = schema.as_ref().map(|schema| &schema["properties"]).filter(|fields| !fields.is_null());
            let tells_progress =
                fields.is_none_or(|fields| PROGRESS_FIELDS.iter().any(|key| fields.get(key).is_some()));
            // Only the release's own operator may use up the whole timeout, and so fail the run.
            let limit = match tells_progress {
                _ if !has_subresource && schema.is_none() => return None,
                true if has_subresource && self.operated.contains(id.group()) => return Some(FOR_OWN_OPERATOR),
                true => FOR_PROGRESS,
                false => FOR_INFORMATION,
            };
            Some(limit.min(self.cluster.timeout() / 2))
        })
    }

    /// Whether the kind has the status subresource, and the schema of its status if we may read the CRD.
    fn status_of_kind(&self, id: &ObjectId) -> Option<(bool, Option<Node>)> {
        let resource = self.cluster.resource_at_any_version(id).ok()??;
        let subresource = format!("{}/status", resource.plural);
        let discovery = self.cluster.get_json(&format!("/apis/{}", resource.api_version)).ok()?;
        let has_subresource = discovery["resources"].items().iter().any(|it| it["name"].as_str() == Some(&subresource));
        let crd = self.cluster.api(&Resource::crds(), None).get(&format!("{}.{}", resource.plural, resource.group()));
        let schema = crd.ok().flatten().and_then(|crd| {
            let is_used = |it: &&Node| it["name"].as_str() == resource.api_version.rsplit('/').next();
            let version = crd.node["spec"]["versions"].items().iter().find(is_used)?;
            version["schema"]["openAPIV3Schema"]["properties"].get("status").cloned()
        });
        Some((has_subresource, schema))
    }

    /// Claims are awaited after the workloads, so one that no Pod has asked for by then is for a CronJob or a hook.
    fn awaits_first_consumer(&self, live: &Object) -> bool {
        let spec = &live.node["spec"];
        let is_untouched = live.is("", "PersistentVolumeClaim")
            && !live.is_terminating()
            && live.annotation("volume.kubernetes.io/selected-node").is_none()
            && spec["volumeName"].as_str().is_none_or(str::is_empty);
        let Some(class) = spec["storageClassName"].as_str().filter(|class| is_untouched && !class.is_empty()) else {
            return false;
        };
        let classes = Resource::cluster_scoped("storage.k8s.io/v1", "StorageClass", "storageclasses");
        match self.cluster.api(&classes, None).get(class) {
            Ok(class) => class.is_some_and(|it| it.node["volumeBindingMode"].as_str() == Some("WaitForFirstConsumer")),
            // A tenant may not read the class.
            Err(_) => observe::events_of(self.cluster, live)
                .iter()
                .any(|event| event.node["reason"].as_str() == Some("WaitForFirstConsumer")),
        }
    }
}

/// The time since the object was created, by our clock.
pub fn age(live: &Object) -> Duration {
    let created = live.metadata()["creationTimestamp"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    created.and_then(|created| Timestamp::now().duration_since(created).try_into().ok()).unwrap_or_default()
}
