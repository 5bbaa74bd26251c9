//! Adds the release's CRDs to its plan. The `crd` module plans each one.

use plimsoll_core::diagnostic::{Diagnostics, Result};
use plimsoll_core::object::{Object, Order, Stage};

use super::crd::{self, CrdAction, CrdPlan, CrdRemoval};
use super::kinds::Kinds;
use super::{Action, Change, Kept, Operation, Phase, ReleasePlan, Task};
use crate::cluster::{Preview, Resource};
use crate::release::InventoryEntry;

/// Also tells `kinds` and the plan's checks what the CRDs will be.
pub(super) fn plan_writes(
    cluster: &Preview,
    plan: &mut ReleasePlan,
    kinds: &mut Kinds,
    applied: &[Object],
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let context = plan.crd_context();
    let planned = cluster.try_each(applied, |desired| {
        let mut found = Diagnostics::new();
        let live = read(cluster, desired)?;
        crd::plan(cluster, desired, live.as_ref(), &context, &mut found).map(|crd| (crd, live, found))
    })?;
    // They replace the schemas that were given, since the cluster knows best.
    let installed = kinds.live_crds(cluster, applied)?;
    let served = planned.iter().map(|(crd, ..)| &*crd.served);
    plan.checks.learn(installed.iter().chain(served).chain(&plan.objects));

    diagnostics.extend(plan.checks.duplicates(applied));
    let mut changes = Vec::new();
    for (desired, (crd, live, found)) in applied.iter().zip(planned) {
        diagnostics.extend(plan.checks.with_crd_lint(desired, &crd, found));
        kinds.redefine(&crd, live.as_ref());
        live.iter().filter(|_| crd.changes_schema()).for_each(|live| plan.checks.learn_earlier(live));
        changes.push(change(crd, &plan.order));
    }
    plan.schedule.redefined = kinds.redefined();
    plan.change_set.push(Phase::Apply { wave: None, stage: Stage::Crds }, changes);
    Ok(())
}

/// A CRD that leaves the release stays in its inventory, so that a later run may still be told to delete it.
pub(super) fn plan_removals(
    cluster: &Preview,
    plan: &mut ReleasePlan,
    staying: &[Object],
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let is_removed =
        |entry: &&InventoryEntry| entry.stage == Stage::Crds && staying.iter().all(|crd| crd.name() != entry.id.name);
    let removed: Vec<_> = plan.record.inventory.iter().filter(is_removed).map(|entry| entry.id.clone()).collect();
    if plan.options.skip_crds || plan.options.no_prune {
        return Ok(());
    }
    let context = plan.crd_context();
    let planned = cluster.try_each(&removed, |id| {
        let mut found = Diagnostics::new();
        let live = cluster.api(&Resource::crds(), None).get(&id.name);
        let live = live.map_err(|error| error.during(&format!("read {id}")).help("--skip-crds leaves CRDs alone"))?;
        let removal = live.map(|live| crd::plan_removal(cluster, &live, &context, &mut found)).transpose()?;
        Result::<_>::Ok((removal, found))
    })?;
    let mut changes = Vec::new();
    for (id, (removal, found)) in removed.into_iter().zip(planned) {
        let mut warns = true;
        match removal {
            None => plan.change_set.forgotten.push(id),
            Some(CrdRemoval::Deleted(crd)) => changes.push(change(*crd, &plan.order)),
            Some(CrdRemoval::Kept { reason, lists_the_release }) => {
                tracing::debug!("{id}: skipped and kept, since {reason}");
                // The warning that it stays is for the run in which it leaves.
                warns = lists_the_release || plan.operation == Operation::Delete;
                plan.change_set.crds_left.extend(lists_the_release.then(|| id.clone()));
                plan.change_set.kept.push(Kept { id, reason: reason.into(), has_a_warning: warns });
            }
        }
        diagnostics.extend(found.into_iter().filter(|found| warns || found.is_error()));
    }
    plan.change_set.push(Phase::Prune(Stage::Crds), changes);
    Ok(())
}

fn read(cluster: &Preview, desired: &Object) -> Result<Option<Object>> {
    if desired.name().is_empty() {
        return Ok(None);
    }
    cluster.api(&Resource::crds(), None).get(desired.name()).map_err(|error| {
        let help = error.is_forbidden().then(|| "if somebody else installs the CRDs, pass --skip-crds".into());
        error.during(&format!("read {}", desired.id())).maybe_help(help)
    })
}

fn change(crd: CrdPlan, order: &Order) -> Change {
    let action = match crd.action {
        _ if crd.steps.is_empty() => Action::Unchanged,
        CrdAction::Create => Action::Create,
        CrdAction::Delete => Action::Delete,
        _ => Action::Update,
    };
    match crd.action {
        CrdAction::LeftAlone => tracing::debug!("{}: skipped, since a controller manages it", crd.id),
        CrdAction::Unchanged => tracing::debug!("{}: skipped, since the live CRD already says the same", crd.id),
        _ => {}
    }
    let task = match crd.action {
        CrdAction::LeftAlone | CrdAction::Delete => Task::None,
        _ => Task::Record(InventoryEntry::ahead(&crd.served, order)),
    };
    let change = Change::new(action, crd.id.clone());
    Change { task, crd: Some(Box::new(crd)), ..change }
}
