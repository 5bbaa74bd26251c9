//! Frees what must stay from the objects that are about to be deleted, so that the garbage collector leaves it.

use std::collections::BTreeSet;
use std::time::Duration;

use plimsoll_core::diagnostic::Result;
use plimsoll_core::object::{Object, ObjectId};
use serde_json::json;

use super::Executor;
use crate::cluster::{self, Patch, Resource};
use crate::plan::cascade::{Cascade, ObjectRef, StatefulSet};

/// How long the StatefulSet controller may take to see a new policy. One that takes longer is not running.
const CONTROLLER_WAIT: Duration = Duration::from_secs(15);

impl Executor<'_> {
    /// Looks at the cluster anew, since controllers have gone on since the plan. Before anything is written for one of
    /// the `deleted`, `still_goes` is asked with its position.
    pub(super) fn detach_dependents(
        &self,
        deleted: &[ObjectRef],
        still_goes: impl Fn(usize) -> cluster::Result<bool> + Sync,
    ) -> Result<Cascade> {
        if deleted.is_empty() {
            return Ok(Cascade::default());
        }
        let (cluster, members) = (self.cluster, self.plan.change_set.members());
        let find = || {
            Cascade::of(cluster, &self.owners.after_now(), deleted, &members)
                .map_err(|error| error.during("see what the deleted objects own"))
        };
        let mut cascade = find()?;

        let going = cascade.dependents.iter().filter(|it| it.reason_to_stay.is_none()).map(|it| (it.root, &it.id));
        let going = deleted.iter().map(|it| &it.id).enumerate().chain(going);
        let sets = Vec::from_iter(going.filter(|(_, id)| id.is("apps", "StatefulSet")));
        let changed = cluster.try_each(&sets, |(root, id)| {
            let retain = || -> cluster::Result<bool> { Ok(still_goes(*root)? && self.retain_claims(id)?) };
            retain().map_err(|error| error.during("keep its volume claims").object(*id))
        })?;
        if changed.contains(&true) {
            cascade = find()?;
        }

        let mut staying = Vec::from_iter(cascade.dependents.iter().filter(|it| it.reason_to_stay.is_some()));
        let roots = Vec::from_iter(BTreeSet::from_iter(staying.iter().map(|it| it.root)));
        let confirmed = cluster.try_each(&roots, |root| still_goes(*root).map(|goes| goes.then_some(*root)))?;
        let confirmed = BTreeSet::from_iter(confirmed.into_iter().flatten());
        staying.retain(|it| confirmed.contains(&it.root));
        cluster.try_each(&staying, |dependent| {
            let action = format!("keep it from being deleted with {}", deleted[dependent.root].id);
            let api = cluster.api(&dependent.resource, dependent.id.namespace.as_deref());
            dependent.detach(cluster, api).map_err(|error| error.during(&action).object(&dependent.id))
        })?;
        Ok(cascade)
    }

    /// While the policy is `Delete`, the controller puts back every owner reference that is taken off a claim.
    /// Returns whether it had to be changed.
    fn retain_claims(&self, id: &ObjectId) -> cluster::Result<bool> {
        let resource = Resource::namespaced("apps/v1", "StatefulSet", "statefulsets");
        let api = self.cluster.api(&resource, id.namespace.as_deref()).quiet();
        let deletes = |set: StatefulSet<'_>| set.deletes_claims("whenDeleted") || set.deletes_claims("whenScaled");
        let Some(live) = api.get(&id.name)?.filter(|live| StatefulSet::of(live).is_some_and(deletes)) else {
            return Ok(false);
        };
        let patch = json!({
            "metadata": {"uid": live.metadata()["uid"]},
            "spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"}},
        });
        let mut stored = Some(api.patch(&id.name, &Patch::Merge(patch.into()))?);
        let is_behind = |live: &Object| {
            let observed = live.node["status"]["observedGeneration"].as_i64();
            observed.is_some() && observed < live.metadata()["generation"].as_i64()
        };
        let mut backoff = self.cluster.backoff();
        while stored.as_ref().is_some_and(is_behind) && backoff.elapsed() < CONTROLLER_WAIT {
            backoff.pause()?;
            stored = api.get(&id.name)?;
        }
        Ok(true)
    }
}
