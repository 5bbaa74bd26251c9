//! What the deployed revision tells a reader of the plan. Nothing here changes what is written.

use std::collections::HashSet;

use plimsoll_core::object::{Object, ObjectId, Secrets};

use super::payload::payload;
use super::{Kept, Operation, PackedNode, ReleasePlan, Task, content, is_hook};
use crate::cluster::{Preview, Resource};
use crate::release::RevisionStatus;

/// Gives each hook that will run its manifest in the deployed revision, so that a diff can show only what is new.
pub(super) fn add_earlier_hooks(cluster: &Preview, plan: &mut ReleasePlan) {
    if !plan.changes().any(|change| matches!(change.task, Task::RunHook(_))) {
        return;
    }
    let (hooks, secrets) = deployed_hooks(cluster, plan);
    let mut change_set = std::mem::take(&mut plan.change_set);
    for change in change_set.changes_mut().filter(|change| matches!(change.task, Task::RunHook(_))) {
        let as_sent = |hook: &Object| {
            let mut sent = payload(hook, None, &plan.release);
            plan.checks.drop_nulls(&mut sent);
            if let (None, Some(namespace)) = (hook.namespace(), &change.id.namespace) {
                sent.set_namespace(namespace);
            }
            sent
        };
        let candidates = hooks.iter().filter(|hook| may_be_the_same(hook, &change.id)).map(as_sent);
        let candidates = candidates.map(|hook| (PackedNode::new(&content(&hook)), hook));
        let rank = |(packed, hook): &(PackedNode, Object)| {
            (change.after.as_ref() == Some(packed), hook.name() == change.id.name)
        };
        let Some((packed, hook)) = candidates.max_by_key(rank) else { continue };
        change.masked.extend(secrets.paths_in(&hook.node));
        change.earlier_hook = Some(packed);
    }
    plan.change_set = change_set;
}

fn deployed_hooks(cluster: &Preview, plan: &ReleasePlan) -> (Vec<Object>, Secrets) {
    if plan.operation == Operation::Delete {
        return (plan.hooks.clone(), Secrets::default());
    }
    if let Some(helm) = &plan.helm {
        let (hooks, mut secrets) = (helm.deployed_hooks(cluster), Secrets::default());
        secrets.add_from(&hooks);
        return (hooks, secrets);
    }
    let deployed = plan.record.revisions().iter().rfind(|revision| revision.outcome == RevisionStatus::Deployed);
    let stored = deployed.and_then(|revision| plan.record.manifests(cluster, revision).ok()).unwrap_or_default();
    (stored.objects.into_iter().filter(is_hook).collect(), stored.secrets)
}

/// Many charts put the revision's number into a hook's name.
fn may_be_the_same(hook: &Object, id: &ObjectId) -> bool {
    let letters = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    hook.is(id.group(), &id.kind)
        && hook.namespace().is_none_or(|namespace| id.namespace.as_deref().is_none_or(|own| own == namespace))
        && letters(hook.name()) == letters(&id.name)
}

/// Helm's manifest does not list the CRDs of `crds/`, so those that the package has dropped would stay unmentioned.
pub(super) fn add_crds_left_by_helm(cluster: &Preview, plan: &mut ReleasePlan) {
    let Some(helm) = plan.helm.as_ref().filter(|_| !plan.options.skip_crds) else { return };
    let known = plan.changes().map(|change| &change.id).chain(plan.change_set.kept.iter().map(|kept| &kept.id));
    let mut known: HashSet<ObjectId> = known.cloned().collect();
    let resource = Resource::crds();
    for crd in helm.deployed_crds(cluster) {
        let id = ObjectId { namespace: None, ..crd.id() };
        if known.insert(id.clone()) && cluster.api(&resource, None).get(crd.name()).is_ok_and(|live| live.is_some()) {
            let reason = "Helm installed it, and the package no longer ships it".into();
            plan.change_set.kept.push(Kept { id, reason, has_a_warning: false });
        }
    }
}
