//! Tells a refusal that stands from one that an earlier step of the same run will lift.
//!
//! In the second case the object's diff is only predicted, and the dry-run is deferred until just before its write.

use std::collections::{HashMap, HashSet};

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{Object, ObjectId, Stage};
use serde::{Deserialize, Serialize};

use super::admission::{AdmissionHook, Verb};
use super::dry_run::Validator;
use super::kinds::RedefinedKinds;
use crate::cluster::{self, Resource, Status};

/// A wave and a stage. Lower ones are applied first.
pub(super) type Position = (Option<i32>, Stage);

/// What a run will change about the way in which the server admits objects, and when.
#[derive(Default, Serialize, Deserialize)]
pub struct Schedule {
    /// What the run writes or deletes.
    #[serde(with = "plimsoll_core::serde_with::pairs")]
    pub(super) writes: HashMap<ObjectId, Position>,
    /// The release's webhooks and policies, those on their way out too.
    pub(super) admission_hooks: Vec<AdmissionHook>,
    pub(super) missing_namespaces: HashSet<Text>,
    pub(super) redefined: RedefinedKinds,
    /// The workloads whose autoscaler may be in another release of the run.
    pub(super) autoscaled: HashSet<ObjectId>,
}

impl Schedule {
    /// Whether the namespace did not exist when the plan was made.
    pub fn namespace_is_missing(&self, namespace: Option<&str>) -> bool {
        namespace.is_some_and(|namespace| self.missing_namespaces.contains(namespace))
    }

    /// Takes in those writes of the `earlier` releases that bear on the admission of `manifests`.
    pub(super) fn follow<'a>(&mut self, earlier: impl Iterator<Item = &'a Self>, manifests: &[Object]) {
        let needed = Vec::from_iter(manifests.iter().flat_map(|object| prerequisites(object, object.namespace())));
        for earlier in earlier {
            let is_written = |id: &&ObjectId| earlier.writes.contains_key(*id);
            let changed = earlier.admission_hooks.iter().filter(|it| it.is_own && it.parts().any(|id| is_written(&id)));
            let written = changed.clone().flat_map(AdmissionHook::parts).chain(&needed).filter(is_written);
            self.writes.extend(written.map(|id| (id.clone(), (None, Stage::Crds))));
            for mut hook in changed.cloned() {
                hook.is_own = false;
                self.admission_hooks.push(hook);
            }
        }
    }

    /// Who can check `manifest` before anything is written.
    pub(super) fn validator_for(&self, manifest: &Object) -> Validator {
        if self.namespace_is_missing(manifest.namespace()) {
            Validator::local(manifest, "its namespace does not exist yet")
        } else if self.redefined.contains(manifest) {
            Validator::local(manifest, "this run brings or changes the definition of its kind")
        } else {
            Validator::Server
        }
    }

    /// Whether the server refuses only for want of something that this run does before `position`.
    pub(super) fn will_lift(
        &self,
        refusal: &cluster::Error,
        object: &Object,
        resource: &Resource,
        position: Position,
    ) -> bool {
        let Some(status) = refusal.status() else { return false };
        if refusal.is_webhook_down() {
            return status.is_conversion_failure() || self.admission_hooks.iter().any(|hook| hook.is_named_in(status));
        }
        let mut hooks = self.admission_hooks_changed_before(position);
        if status.is_denial() {
            return hooks.any(|hook| hook.is_named_in(status));
        }
        if status.code == 422 {
            let only_lacks_fields =
                !status.causes.is_empty() && status.causes.iter().all(|it| it.reason == "FieldValueRequired");
            return only_lacks_fields
                && hooks.any(|hook| hook.mutates && hook.intercepts(Verb::Create, resource, object));
        }
        let comes_first = |id: &ObjectId| self.writes.get(id).is_some_and(|at| *at <= position);
        matches!(status.code, 403 | 404) && prerequisites(object, object.namespace()).iter().any(comes_first)
    }

    /// Whether the refusal may come from a cache of the server that has not yet seen what this run has written.
    pub(super) fn may_be_cache_lag(&self, status: &Status, object: &Object) -> bool {
        let is_written = |id: &ObjectId| self.writes.contains_key(id);
        let is_new_policy =
            |hook: &AdmissionHook| hook.is_policy() && hook.is_named_in(status) && hook.parts().any(is_written);
        let needs_something_new = || {
            self.namespace_is_missing(object.namespace())
                || prerequisites(object, object.namespace()).iter().any(is_written)
        };
        match status.code {
            _ if status.is_denial() => self.admission_hooks.iter().any(is_new_policy),
            403 | 404 if needs_something_new() => true,
            404 | 422 | 400 | 500 => self.redefined.contains(object),
            _ => false,
        }
    }

    pub(super) fn admission_hooks_changed_before(&self, position: Position) -> impl Iterator<Item = &AdmissionHook> {
        let changes_first = move |id: &ObjectId| self.writes.get(id).is_some_and(|at| *at < position);
        self.admission_hooks.iter().filter(move |hook| hook.parts().any(changes_first))
    }
}

/// The objects that must exist, as they will be, for the server to admit this one.
pub(super) fn prerequisites(object: &Object, namespace: Option<&str>) -> Vec<ObjectId> {
    let spec = &object.node["spec"];
    let named =
        |api_version, kind, namespace, name: Option<&str>| Some(ObjectId::new(api_version, kind, namespace, name?));
    let ids = match (object.group(), object.kind()) {
        ("", "Pod") => {
            let account =
                [&spec["serviceAccountName"], &spec["serviceAccount"]].into_iter().find_map(|name| name.as_str());
            vec![
                named("v1", "ServiceAccount", namespace, account.filter(|name| !name.is_empty()).or(Some("default"))),
                named("scheduling.k8s.io/v1", "PriorityClass", None, spec["priorityClassName"].as_str()),
                named("node.k8s.io/v1", "RuntimeClass", None, spec["runtimeClassName"].as_str()),
            ]
        }
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => {
            let role = &object.node["roleRef"];
            let kind = role["kind"].as_str().unwrap_or_default();
            vec![named(object.api_version(), kind, namespace.filter(|_| kind == "Role"), role["name"].as_str())]
        }
        _ => Vec::new(),
    };
    ids.into_iter().flatten().collect()
}
