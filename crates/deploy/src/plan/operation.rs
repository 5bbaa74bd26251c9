//! Plans one release: an apply, a rollback or a delete. They differ only in where their manifests come from.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, count};
use plimsoll_core::object::{Object, Order, Stage};

use super::checks::Checks;
use super::desired::BuildAs;
use super::kinds::Kinds;
use super::{
    CurrentRelease, Desired, DesiredPackage, DesiredState, Manifests, NewRevision, OnWait, Operation, PlanOptions,
    ReadAhead, Refusal, ReleasePlan, cascade, consent, crd_changes, hooks, is_hook, last_revision, objects,
};
use crate::cluster::Preview;
use crate::release::{ReleaseId, Revision, RevisionAction, StoredManifests, generated};

/// Refusals go to `diagnostics`, and the plan still holds what it can. An error means that there is no plan.
pub(super) fn plan_release(
    cluster: &Preview,
    on_wait: OnWait<'_>,
    Desired { release, options, current, state }: Desired<'_>,
    diagnostics: &mut Diagnostics,
) -> Result<ReleasePlan> {
    let (operation, revision, stored) = match state {
        DesiredState::Package(package) => {
            return plan_apply(cluster, on_wait, release, options, current, package, diagnostics);
        }
        DesiredState::Revision(Revision { number, package, rendered_as, .. }, stored) => {
            let revision = NewRevision { action: RevisionAction::Rollback { to: number }, package, rendered_as };
            (Operation::Rollback, Some(revision), stored)
        }
        DesiredState::Absent(stored) => {
            let mut stored = stored.unwrap_or_default();
            stored.objects.retain(is_hook);
            stored.readiness.clear();
            (Operation::Delete, None, stored)
        }
    };
    let StoredManifests { objects, order, readiness, ignore, secrets } = stored;
    let manifests = Manifests { objects, readiness, ignore, secrets, ..Manifests::default() };
    let mut plan = ReleasePlan { revision, order, ..ReleasePlan::new(release, operation, options, current.record) };
    let kinds = plan_manifests(cluster, on_wait, &mut plan, manifests, ReadAhead::default(), diagnostics)?;
    plan_hooks_if_due(cluster, &mut plan, kinds, None, diagnostics)?;
    Ok(plan)
}

/// The stages, for everything but hooks. CRDs come first, since they decide how all else is checked.
fn plan_manifests(
    cluster: &Preview,
    on_wait: OnWait<'_>,
    plan: &mut ReleasePlan,
    Manifests { mut objects, schemas, rules, readiness, ignore, secrets, .. }: Manifests,
    read_ahead: ReadAhead,
    diagnostics: &mut Diagnostics,
) -> Result<Kinds> {
    generated::fill(cluster, &plan.release, &plan.record, &mut objects, diagnostics)?;
    plan.checks = Checks::new(cluster.version()?.kube, !plan.options.no_check, rules, &objects);
    let (crds, objects): (Vec<_>, Vec<_>) = objects.into_iter().partition(Object::is_crd);
    (plan.hooks, plan.objects) = objects.into_iter().partition(is_hook);
    (plan.readiness, plan.ignore, plan.secrets) = (readiness, ignore, secrets);
    let (applied, skipped) = crds.split_at(if plan.options.skip_crds { 0 } else { crds.len() });
    plan.checks.learn(schemas.iter().chain(skipped));

    let mut kinds = objects::prepare(cluster, plan, applied, diagnostics)?;
    crd_changes::plan_writes(cluster, plan, &mut kinds, applied, diagnostics)?;
    objects::plan_changes(cluster, on_wait, plan, &kinds, read_ahead, diagnostics)?;
    crd_changes::plan_removals(cluster, plan, &crds, diagnostics)?;
    cascade::add_side_effects(cluster, &plan.objects, &mut plan.change_set, diagnostics)?;
    consent::check_names(plan, diagnostics);
    Ok(kinds)
}

fn plan_apply(
    cluster: &Preview,
    on_wait: OnWait<'_>,
    release: ReleaseId,
    options: PlanOptions,
    current: CurrentRelease,
    DesiredPackage { manifests, warnings, read_ahead, build_as }: DesiredPackage<'_>,
    diagnostics: &mut Diagnostics,
) -> Result<ReleasePlan> {
    let build_as = &*build_as;
    diagnostics.extend(warnings);
    let next = current.next_revision();
    let operation = if next.is_upgrade { Operation::Upgrade } else { Operation::Install };
    let (package, rendered_as) = (manifests.package.clone(), manifests.sees_revision.then_some(next));
    let mut plan = ReleasePlan {
        revision: Some(NewRevision { action: RevisionAction::Apply, package, rendered_as }),
        helm: current.helm,
        order: Order::new(&manifests.objects),
        ..ReleasePlan::new(release, operation, options, current.record)
    };
    refuse_no_objects(&plan, &manifests.objects)?;
    inherit_from_helm(cluster, &mut plan)?;
    refuse_emptying(&plan, &manifests.objects)?;

    let may_be_unchanged = manifests.sees_revision && plan.record.is_settled() && plan.helm.is_none();
    let as_next_revision = may_be_unchanged.then(|| manifests.objects.clone());
    let kinds = plan_manifests(cluster, on_wait, &mut plan, manifests, read_ahead, diagnostics)?;
    if let Some(objects) = as_next_revision.filter(|_| plan.writes_anything()) {
        let mut found = Diagnostics::new();
        if let Some(unchanged) = plan_as_last_revision(cluster, on_wait, &plan, &objects, build_as, &mut found)? {
            *diagnostics = found;
            return Ok(unchanged);
        }
    }
    plan_hooks_if_due(cluster, &mut plan, kinds, Some(build_as), diagnostics)?;
    last_revision::add_crds_left_by_helm(cluster, &mut plan);
    Ok(plan)
}

/// A plan that writes nothing, if all that `next` changes comes from the revision's number or `IsUpgrade`.
fn plan_as_last_revision(
    cluster: &Preview,
    on_wait: OnWait<'_>,
    next: &ReleasePlan,
    as_next_revision: &[Object],
    build_as: &BuildAs<'_>,
    diagnostics: &mut Diagnostics,
) -> Result<Option<ReleasePlan>> {
    let differs = |manifests: &Manifests| {
        let is_applied = |object: &&Object| !is_hook(object);
        manifests.objects.iter().filter(is_applied).ne(as_next_revision.iter().filter(is_applied))
    };
    let as_last_revision = next.record.rendered_as().and_then(|last| build_as(last, diagnostics));
    let Some(manifests) = as_last_revision.filter(differs) else { return Ok(None) };
    tracing::debug!("{}: planning again as the last revision, since the manifests depend on it", next.release);
    let mut plan = ReleasePlan {
        revision: next.revision.clone(),
        order: Order::new(&manifests.objects),
        ..ReleasePlan::new(next.release.clone(), next.operation, next.options.clone(), next.record.clone())
    };
    plan_manifests(cluster, on_wait, &mut plan, manifests, ReadAhead::default(), diagnostics)?;
    let changes = diagnostics.has_errors() || plan.writes_anything() || hooks_are_due(cluster, &plan, Some(build_as))?;
    Ok((!changes).then_some(plan))
}

fn plan_hooks_if_due(
    cluster: &Preview,
    plan: &mut ReleasePlan,
    kinds: Kinds,
    build_as: Option<&BuildAs<'_>>,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    if hooks_are_due(cluster, plan, build_as)? {
        let planned = hooks::plan_steps(cluster, plan, kinds, diagnostics);
        diagnostics.accept(planned);
        last_revision::add_earlier_hooks(cluster, plan);
    } else {
        let reason = if plan.options.no_hooks { "--no-hooks was passed" } else { "the release does not change" };
        plan.hooks.iter().for_each(|hook| tracing::debug!("{}: skipped, since it is a hook and {reason}", hook.id()));
    }
    Ok(())
}

/// Hooks run if anything is written, or if they differ from the last revision's by more than its number, which is
/// often in their names.
fn hooks_are_due(cluster: &Preview, plan: &ReleasePlan, build_as: Option<&BuildAs<'_>>) -> Result<bool> {
    if plan.options.no_hooks || plan.hooks.is_empty() {
        return Ok(false);
    }
    let Some(last) = plan.record.revisions().last().filter(|_| !plan.writes_anything()) else { return Ok(true) };
    let hooks_of =
        |objects: Vec<Object>| Vec::from_iter(objects.into_iter().filter(is_hook).map(generated::without_values));
    let recorded = hooks_of(plan.record.manifests(cluster, last)?.objects);
    if recorded == hooks_of(plan.hooks.clone()) {
        return Ok(false);
    }
    let Some((build_as, last)) = build_as.zip(plan.record.rendered_as()) else { return Ok(true) };
    Ok(build_as(last, &mut Diagnostics::new()).is_none_or(|manifests| hooks_of(manifests.objects) != recorded))
}

/// Without `--adopt`, two tools would each take the objects for their own.
fn inherit_from_helm(cluster: &Preview, plan: &mut ReleasePlan) -> Result<()> {
    let Some(helm) = &plan.helm else { return Ok(()) };
    let refusal = Refusal::ManagedByHelm;
    if refusal.is_lifted_by(&plan.options.consent) {
        return helm.inherit(cluster, &plan.order, &mut plan.record.inventory);
    }
    let help = format!("run the same command with {} to take it over; no object is recreated", refusal.flag());
    Err(refusal.error(format!("release {} is managed by Helm", plan.release)).help(help))
}

fn refuse_no_objects(plan: &ReleasePlan, objects: &[Object]) -> Result<()> {
    if !objects.iter().all(|object| plan.options.skip_crds && object.is_crd()) {
        return Ok(());
    }
    let name = &plan.release.name;
    Err(Diagnostic::error(Code::EmptyRelease, "the package renders no object to apply")
        .help(format!("check the path and the values; to remove everything, run `plimsoll delete {name}`")))
}

/// A package of CRDs alone is fine. One that had more has most likely been rendered without its values.
fn refuse_emptying(plan: &ReleasePlan, objects: &[Object]) -> Result<()> {
    let pruned = plan.record.inventory.iter().filter(|entry| entry.stage > Stage::Namespaces).count();
    if plan.options.no_prune || pruned == 0 || !objects.iter().all(Object::is_supporting_object) {
        return Ok(());
    }
    let message = format!(
        "the package renders only CRDs, namespaces or hooks, so the release would lose its {}",
        count(pruned, "other object")
    );
    Err(Diagnostic::error(Code::EmptyRelease, message).help(format!(
        "check the values; if the rest should go, run `plimsoll delete {}`, which leaves the CRDs, and apply again",
        plan.release.name
    )))
}
