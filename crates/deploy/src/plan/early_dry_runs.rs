//! Dry-runs that are sent while the live objects are still being read.
//!
//! The record already shows which manifests are new or changed. The diff uses such an answer only if it would have
//! sent the same request, about the same stored object. So a wrong guess costs a request, and never changes the plan.

use std::collections::HashMap;

use plimsoll_core::object::{Object, ObjectId, is_built_in_group};

use super::diff_object::payload_for;
use super::fingerprint::hash;
use super::kinds::Kinds;
use super::reset::is_headless_service;
use super::{NewRevision, Precondition, ReleasePlan};
use crate::cluster::{self, Preview};

/// What was sent, and the answer.
#[derive(Default)]
pub(super) struct EarlyDryRuns(HashMap<ObjectId, (Object, cluster::Result<Object>)>);

impl EarlyDryRuns {
    /// Whether the package or its values differ from those of the last revision, or that did not finish.
    pub fn are_worth_sending(plan: &ReleasePlan) -> bool {
        let Some(NewRevision { package, details: Some(details), .. }) = &plan.revision else { return false };
        let Some(last) = plan.record.revisions().last().filter(|_| plan.record.is_settled()) else { return true };
        last.origin.digest != details.origin.digest || last.inputs != Some(details.fingerprint(package))
    }

    /// Sends as many as can be in flight beside a read. More would not save a round trip.
    pub fn send(cluster: &Preview, plan: &ReleasePlan, kinds: &Kinds) -> cluster::Result<Self> {
        let changed = plan.objects.iter().filter_map(|manifest| {
            let is_ignoring = plan.ignore.iter().any(|rule| rule.applies_to(manifest));
            if is_ignoring || plan.schedule.redefined.contains(manifest) || is_headless_service(manifest) {
                return None;
            }
            let payload = payload_for(plan, manifest, None);
            let recorded = plan.record.inventory.get(&manifest.id()).and_then(|entry| entry.fingerprint.as_ref());
            let has_changed = recorded.is_none_or(|recorded| recorded.manifest != hash(payload.node.clone()));
            has_changed.then(|| kinds.address(manifest).ok().map(|resource| (resource, payload)))?
        });
        let changed = Vec::from_iter(changed.take(cluster.concurrency().get() - 1));
        let answers = cluster.try_each(&changed, |(resource, payload)| {
            match cluster.api(resource, payload.namespace()).dry_run().apply(payload) {
                Err(error) if error.ends_the_run() => Err(error),
                answer => Ok(answer),
            }
        })?;
        Ok(Self(changed.into_iter().zip(answers).map(|((_, sent), answer)| (sent.id(), (sent, answer))).collect()))
    }

    /// The answer to an apply of `payload` to `live`, if the server has given it already.
    pub fn answer(&self, payload: &Object, live: Option<&Object>) -> Option<cluster::Result<Object>> {
        let (_, answer) = self.0.get(&payload.id()).filter(|(sent, _)| sent == payload)?;
        let holds = match answer {
            Ok(after) => {
                let basis = (!after.metadata()["resourceVersion"].is_null()).then(|| Precondition::of(after));
                basis == live.map(Precondition::of)
            }
            // A refusal does not say which version it is about. A conflict is explained with the one that was read,
            // and a namespace that was not found may have been created before the plan looked for it.
            Err(refusal) => !refusal.is_conflict() && !refusal.is_not_found(),
        };
        holds.then(|| answer.clone())
    }

    /// The server accepts no built-in object for a namespace that does not exist.
    pub fn show_that_it_exists(&self, namespace: &str) -> bool {
        let mut accepted = self.0.iter().filter(|(_, (_, answer))| answer.is_ok());
        accepted.any(|(id, _)| is_built_in_group(id.group()) && id.namespace.as_deref() == Some(namespace))
    }
}
