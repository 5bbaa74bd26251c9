//! Plans the release's ordinary objects: all but CRDs and hooks.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use plimsoll_core::diagnostic::{Diagnostics, Result};
use plimsoll_core::object::{Object, Stage};

use super::admission::AdmissionHook;
use super::deferral::Position;
use super::diff_object::{ObjectDiff, diff_object, expired_job};
use super::dry_run::Validator;
use super::early_dry_runs::EarlyDryRuns;
use super::kinds::{Kinds, may_install_crds};
use super::operation::RunState;
use super::peers::Peers;
use super::project_crds::ProjectCrds;
use super::prune::RemovedEntry;
use super::snapshot::Snapshot;
use super::{Change, OnWait, Phase, ReleasePlan, Retry, hooks, namespaces, prune};
use crate::cluster::{Preview, Resource};

/// A manifest's position in [`ReleasePlan::objects`], and where to send it.
type Addressed = (usize, Arc<Resource>);

/// Gives each object its namespace and its place in the order, and finds out where each kind is served.
pub(super) fn prepare(
    cluster: &Preview,
    plan: &mut ReleasePlan,
    kinds: &mut Kinds,
    project: &ProjectCrds<'_>,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    plan.order.sort(&mut plan.objects);
    kinds.expect(&project.applied_for(plan), &project.api_services);
    kinds.discover(cluster, &plan.objects)?;
    kinds.advise(project);
    let after_a_hook = hooks::begin_with_an_installer(plan);
    let installer = plan.objects.iter().find(|object| may_install_crds(object)).map(|it| plan.order.position(it));
    for object in &mut plan.objects {
        let follows_installer = after_a_hook || installer.is_some_and(|at| at < plan.order.position(object));
        kinds.reconsider(object, follows_installer, &plan.checks);
        kinds.set_namespace(object, &plan.release.namespace);
    }
    diagnostics.extend(plan.objects.iter().filter_map(|object| object.wave().err()));
    Ok(())
}

/// Adds a change for each object, the namespaces that they need, and the prunes.
pub(super) fn plan_changes(
    cluster: &Preview,
    on_wait: OnWait<'_>,
    plan: &mut ReleasePlan,
    kinds: &Kinds,
    removed: Vec<RemovedEntry>,
    RunState { peers, lists, .. }: RunState<'_>,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let ids: Vec<_> = plan.objects.iter().map(Object::id).collect();
    let addressed = address(plan, kinds, diagnostics);
    let readable = |(index, _): &Addressed| Some((&ids[*index], kinds.served_now(&plan.objects[*index])?));
    let prunable = removed.iter().filter_map(|(entry, resource)| Some((&entry.id, resource.as_ref()?)));
    let snapshot = Snapshot::read(cluster, addressed.iter().filter_map(readable).chain(prunable), lists)?;

    let new = addressed.iter().map(|(index, _)| *index).filter(|index| !snapshot.contains(&ids[*index]));
    let new: Vec<_> = new.map(|index| &plan.objects[index]).collect();
    let missing = namespaces::find_missing(cluster, plan, peers, &new, diagnostics)?;
    namespaces::plan_creation(plan, peers, missing);

    let old_hooks = removed.iter().filter(|(entry, _)| entry.stage == Stage::Webhooks);
    let old_hooks: Vec<_> = old_hooks.filter_map(|(entry, _)| snapshot.get(&entry.id)).collect();
    plan.schedule.admission_hooks.extend(AdmissionHook::all(plan.objects.iter().chain(&old_hooks)));

    let diffs = diff_all(cluster, on_wait, plan, peers, &addressed, &snapshot)?;
    let mut steps: BTreeMap<Position, Vec<Change>> = BTreeMap::new();
    for ((index, _), diff) in addressed.iter().zip(diffs) {
        diagnostics.extend(diff.diagnostics);
        steps.entry(plan.order.position(&plan.objects[*index])).or_default().push(diff.change);
    }
    for ((wave, stage), changes) in steps {
        plan.change_set.push(Phase::Apply { wave, stage }, changes);
    }
    prune::plan_deletes(cluster, on_wait, plan, peers, removed, &snapshot, diagnostics)
}

/// The objects that can be sent to the server. The others are refused.
fn address(plan: &ReleasePlan, kinds: &Kinds, diagnostics: &mut Diagnostics) -> Vec<Addressed> {
    let mut reported = HashSet::new();
    diagnostics.extend(plan.checks.duplicates(&plan.objects));
    let address = |(index, object): (usize, &Object)| match kinds.address(object) {
        Ok(resource) => Some((index, resource)),
        // A thousand objects of one unknown kind are one mistake.
        Err(error) => {
            if reported.insert(error.message.clone()) {
                diagnostics.extend(plan.checks.explain_unaddressable(object, error));
            }
            if kinds.is_lent(object) {
                diagnostics.extend(plan.checks.as_new(object));
            }
            None
        }
    };
    plan.objects.iter().enumerate().filter_map(address).collect()
}

/// Diffs each object by a dry-run where the server can be asked, and otherwise locally.
///
/// Only the first pass shows what the run writes, and so which refusals those writes will lift. A second pass predicts
/// those objects instead.
fn diff_all(
    cluster: &Preview,
    on_wait: OnWait<'_>,
    plan: &mut ReleasePlan,
    peers: &Peers,
    objects: &[Addressed],
    snapshot: &Snapshot,
) -> Result<Vec<ObjectDiff>> {
    let mut diffs = cluster.try_each(objects, |object| {
        let manifest = &plan.objects[object.0];
        let validator = match snapshot.is_unreadable(&manifest.id()) {
            true => Validator::local(manifest, "its conversion webhook does not answer"),
            false => plan.schedule.validator_for(manifest),
        };
        diff_against(cluster, plan, peers, snapshot, object, validator)
    })?;
    // Every later diff is made because something may have changed.
    plan.early_dry_runs = EarlyDryRuns::default();
    let written = objects.iter().zip(&diffs).filter(|(_, diff)| diff.change.is_write());
    let written = written.map(|((index, _), _)| &plan.objects[*index]);
    plan.schedule.writes.extend(written.map(|object| (object.id(), plan.order.position(object))));

    let (plan, schedule) = (&*plan, &plan.schedule);
    let retry = Retry::new(cluster, schedule, on_wait);
    let refused = diffs.iter().enumerate().filter_map(|(at, diff)| Some((at, diff.refusal.as_ref()?)));
    let second = cluster.try_each(&Vec::from_iter(refused), |&(at, refusal)| {
        let (manifest, resource) = (&plan.objects[objects[at].0], &objects[at].1);
        let diff = |validator| diff_against(cluster, plan, peers, snapshot, &objects[at], validator);
        let diff = if schedule.will_lift(refusal, manifest, resource, plan.order.position(manifest)) {
            diff(Validator::local(manifest, "an earlier step will lift the server's refusal"))?
        } else if refusal.is_webhook_down() {
            retry.diff(manifest, Duration::ZERO, || diff(Validator::Server))?
        } else {
            return Ok(None);
        };
        Result::<_>::Ok(Some((at, diff)))
    })?;
    for (at, diff) in second.into_iter().flatten() {
        diffs[at] = diff;
    }

    for ((index, resource), ObjectDiff { change, .. }) in objects.iter().zip(&mut diffs) {
        let manifest = &plan.objects[*index];
        let mut hooks = schedule.admission_hooks_changed_before(plan.order.position(manifest));
        if change.is_write() && hooks.any(|hook| hook.intercepts(change.action.into(), resource, manifest)) {
            tracing::debug!("{}: predicted, since an earlier step changes a webhook or policy that sees it", change.id);
            change.predicted = true;
        }
    }
    Ok(diffs)
}

fn diff_against(
    cluster: &Preview,
    plan: &ReleasePlan,
    peers: &Peers,
    snapshot: &Snapshot,
    (index, resource): &Addressed,
    validator: Validator,
) -> Result<ObjectDiff> {
    let mut live = snapshot.get(&plan.objects[*index].id());
    let terminating = live.as_ref().is_some_and(Object::is_terminating);
    let moves_from = live.as_ref().and_then(|live| peers.earlier_owner(live, &plan.release));
    let mut diff = diff_object(cluster, plan, *index, resource, &mut live, moves_from.as_deref(), validator)?;
    diff.change.terminating = terminating;
    Ok(match expired_job::replace(cluster, plan, &diff.change) {
        Some(change) => ObjectDiff { change, diagnostics: Vec::new(), refusal: None, is_outdated: false },
        None => diff,
    })
}
