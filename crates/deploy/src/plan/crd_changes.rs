//! Adds the release's CRDs to its plan. The `crd` module plans each one.

use std::collections::HashSet;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::object::{Object, Order, Stage};

use super::crd::{self, CrdAction, CrdPlan, CrdRemoval, kind_defined_by};
use super::kinds::Kinds;
use super::peers::Peers;
use super::project_crds::{PlannedCrd, ProjectCrds};
use super::{Action, Change, Kept, Operation, Phase, ReleasePlan, Task};
use crate::cluster::{Preview, Resource};
use crate::release::InventoryEntry;

/// Tells `kinds` and the plan's checks what the CRDs will be. `used` are the run's, for the kinds of the manifests.
pub(super) fn learn(
    cluster: &Preview,
    plan: &mut ReleasePlan,
    kinds: &mut Kinds,
    used: &[&PlannedCrd],
    project: &ProjectCrds<'_>,
) -> Result<()> {
    let lent = project.lent_to(plan);
    plan.checks.learn(lent.iter().chain(&plan.objects));
    // They replace the schemas that were given or lent, since the cluster knows best.
    let mut names = kinds.crd_names();
    used.iter().for_each(|crd| _ = names.remove(crd.plan.id.name.as_str()));
    let installed = cluster.try_each(&Vec::from_iter(names), |name| project.installed(cluster, name))?;
    installed.iter().flatten().for_each(|crd| plan.checks.learn_crd(crd));
    for crd in used {
        plan.checks.learn_crd(crd.served());
        crd.earlier.iter().for_each(|earlier| plan.checks.learn_earlier(earlier));
        kinds.redefine(&crd.plan, &crd.served_now);
    }
    plan.schedule.redefined = kinds.redefined();
    Ok(())
}

/// `planned` has the plan of each of the `applied` CRDs.
pub(super) fn plan_writes(
    plan: &mut ReleasePlan,
    applied: &[Object],
    planned: &[&PlannedCrd],
    diagnostics: &mut Diagnostics,
) {
    diagnostics.extend(plan.checks.duplicates(applied));
    let (mut changes, mut seen) = (Vec::new(), HashSet::new());
    for (desired, crd) in applied.iter().zip(planned).filter(|(desired, _)| seen.insert(desired.name())) {
        if crd.writer == plan.release {
            diagnostics.extend(plan.checks.with_crd_lint(desired, &crd.plan, crd.diagnostics.clone()));
            changes.push(change(crd.plan.clone(), &plan.order));
        } else {
            tracing::debug!("{}: release {} holds it too, and makes any change", crd.plan.id, crd.writer);
            changes.push(change(crd.plan.for_another_holder(), &plan.order));
        }
    }
    plan.change_set.push(Phase::Apply { wave: None, stage: Stage::Crds }, changes);
}

/// A CRD that leaves the release stays in its inventory, so that a later run may still be told to delete it.
pub(super) fn plan_removals(
    cluster: &Preview,
    plan: &mut ReleasePlan,
    staying: &[Object],
    peers: &Peers,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let is_removed =
        |entry: &&InventoryEntry| entry.stage == Stage::Crds && staying.iter().all(|crd| crd.name() != entry.id.name);
    let mut removed: Vec<_> = plan.record.inventory.iter().filter(is_removed).map(|entry| entry.id.clone()).collect();
    if plan.options.skip_crds || plan.options.no_prune {
        return Ok(());
    }
    removed.retain(|id| {
        let has_moved = peers.plan_move(plan, id);
        plan.change_set.crds_left.extend((has_moved && plan.operation == Operation::Delete).then(|| id.clone()));
        !has_moved
    });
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
            Some(CrdRemoval::Deleted(crd)) => {
                let (group, kind) = kind_defined_by(&crd.served);
                if let Some(user) = peers.user_of(group, kind, &plan.release) {
                    let message = format!("deleting it would delete objects that release {user} still has");
                    let help = "move the CRD to that release, or first remove those objects from it";
                    diagnostics.push(Diagnostic::error(Code::DataLoss, message).object(&id).help(help));
                }
                changes.push(change(*crd, &plan.order));
            }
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
