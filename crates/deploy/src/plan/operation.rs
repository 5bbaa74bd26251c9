//! Plans one release, in stages: an apply, a rollback or a delete. They differ only in where their manifests come from.

use plimsoll_check::Rule;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, count};
use plimsoll_core::object::{Object, ObjectId, Order, Stage};
use plimsoll_core::parallel;

use super::checks::Checks;
use super::crd::CrdPeers;
use super::desired::BuildAs;
use super::early_dry_runs::EarlyDryRuns;
use super::kinds::Kinds;
use super::order::Needed;
use super::peers::Peers;
use super::project_crds::{PlannedCrd, ProjectCrds};
use super::prune::{self, RemovedEntry};
use super::snapshot::Lists;
use super::{
    Desired, DesiredPackage, DesiredState, Manifests, NewRevision, OnWait, Operation, PackedNode, Refusal, ReleasePlan,
    cascade, crd_changes, earlier_values, hooks, is_hook, last_revision, masking, objects,
};
use crate::cluster::{Preview, Resource};
use crate::release::{Revision, RevisionAction, StoredManifests, generated, helm};

/// A plan that is being filled in. Each stage takes the release's `crds`, which stay where other releases can see them.
///
/// Refusals go to `diagnostics`, and the plan still holds what it can. A stage's error means that there is no plan.
pub(super) struct DraftPlan<'a> {
    pub plan: ReleasePlan,
    pub needs: Vec<Needed>,
    pub diagnostics: Diagnostics,
    pub is_abandoned: bool,
    pub kinds: Kinds,
    schemas: Vec<Object>,
    rules: Vec<Rule>,
    removed: Vec<RemovedEntry>,
    /// `None` for a rollback or a delete.
    build_as: Option<Box<BuildAs<'a>>>,
    /// The manifests as rendered, if they may differ from the last revision's by its number alone.
    as_next_revision: Option<Vec<PackedNode>>,
}

/// What the earlier stages have found out about the whole run.
#[derive(Clone, Copy)]
pub(super) struct RunState<'a> {
    pub crds: &'a ProjectCrds<'a>,
    pub peers: &'a Peers,
    pub lists: &'a Lists,
    pub owners: &'a cascade::OwnerReads,
}

/// What the last stage of one release works with.
#[derive(Clone, Copy)]
pub(super) struct DiffContext<'a> {
    pub cluster: &'a Preview,
    pub on_wait: OnWait<'a>,
    pub run: RunState<'a>,
    /// The plans of the releases that this one comes after.
    pub earlier: &'a [&'a ReleasePlan],
}

impl<'a> DraftPlan<'a> {
    /// Returns the release's CRDs too.
    pub fn new(cluster: &Preview, desired: Desired<'a>) -> (Self, Vec<Object>) {
        let Desired { release, options, current, state, needs } = desired;
        let (operation, revision, stored) = match state {
            DesiredState::Package(DesiredPackage { mut manifests, mut warnings, build_as }) => {
                let checked = earlier_values::check(cluster, &release, &options, &current, &manifests, &mut warnings);
                let (is_abandoned, details) = (warnings.accept(checked).is_none(), manifests.details.take());
                let next = current.next_revision();
                let operation = if next.is_upgrade { Operation::Upgrade } else { Operation::Install };
                let (package, rendered_as) = (manifests.package.clone(), manifests.sees_revision.then_some(next));
                let plan = ReleasePlan {
                    revision: Some(NewRevision { action: RevisionAction::Apply, package, rendered_as, details }),
                    helm: current.helm,
                    order: Order::new(&manifests.objects),
                    ..ReleasePlan::new(release, operation, options, current.record)
                };
                let (draft, crds) = Self::of(plan, manifests);
                return (Self { needs, diagnostics: warnings, is_abandoned, build_as: Some(build_as), ..draft }, crds);
            }
            DesiredState::Revision(Revision { number, package, rendered_as, .. }, mut stored) => {
                let (action, details) = (RevisionAction::Rollback { to: number }, stored.details.take());
                let revision = NewRevision { action, package, rendered_as, details };
                (Operation::Rollback, Some(revision), stored)
            }
            DesiredState::Absent(stored) => {
                let mut stored = stored.unwrap_or_default();
                stored.objects.retain(is_hook);
                stored.readiness.clear();
                (Operation::Delete, None, stored)
            }
        };
        let StoredManifests { objects, order, readiness, ignore, secrets, .. } = stored;
        let plan = ReleasePlan {
            revision,
            order,
            helm: current.helm,
            ..ReleasePlan::new(release, operation, options, current.record)
        };
        let (draft, crds) = Self::of(plan, Manifests { objects, readiness, ignore, secrets, ..Manifests::default() });
        (Self { needs, ..draft }, crds)
    }

    fn of(mut plan: ReleasePlan, manifests: Manifests) -> (Self, Vec<Object>) {
        let Manifests { objects, schemas, rules, readiness, ignore, secrets, .. } = manifests;
        let (crds, objects): (Vec<_>, Vec<_>) = objects.into_iter().partition(Object::is_crd);
        (plan.hooks, plan.objects) = objects.into_iter().partition(is_hook);
        (plan.readiness, plan.ignore, plan.secrets) = (readiness, ignore, secrets);
        let draft = Self {
            plan,
            needs: Vec::new(),
            diagnostics: Diagnostics::new(),
            is_abandoned: false,
            kinds: Kinds::default(),
            schemas,
            rules,
            removed: Vec::new(),
            build_as: None,
            as_next_revision: None,
        };
        (draft, crds)
    }

    pub fn abandon(&mut self, error: Diagnostic) {
        self.diagnostics.push(error);
        self.is_abandoned = true;
    }

    pub fn applied<'c>(&self, crds: &'c [Object]) -> &'c [Object] {
        if self.plan.options.skip_crds { &[] } else { crds }
    }

    /// The first stage gives the manifests their generated values, their namespaces and their order.
    pub fn prepare(&mut self, cluster: &Preview, crds: &[Object], project: &ProjectCrds<'_>) -> Result<()> {
        let applied = self.applied(crds);
        let Self { plan, diagnostics, .. } = self;
        if self.build_as.is_some() {
            refuse_no_objects(plan, applied)?;
            inherit_from_helm(cluster, plan)?;
            let sees_revision = plan.revision.as_ref().is_some_and(|revision| revision.rendered_as.is_some());
            let may_be_unchanged = sees_revision && plan.record.is_settled() && plan.helm.is_none();
            self.as_next_revision = may_be_unchanged.then(|| packed(&plan.objects));
        }

        let (server, mut all) = (cluster.version()?.kube, std::mem::take(&mut plan.objects));
        all.append(&mut plan.hooks);
        let filled = generated::fill(cluster, &plan.release, &plan.record, &mut all, diagnostics);
        plan.checks = Checks::new(server, !plan.options.no_check, std::mem::take(&mut self.rules), &all);
        (plan.hooks, plan.objects) = all.into_iter().partition(is_hook);
        filled?;
        plan.checks.learn(std::mem::take(&mut self.schemas).iter().chain(&crds[applied.len()..]));
        objects::prepare(cluster, plan, &mut self.kinds, project, diagnostics)
    }

    /// A package of CRDs alone is fine. One that had more has most likely been rendered without its values, unless the
    /// rest moves to other releases.
    pub fn refuse_emptying(&mut self, peers: &Peers) {
        let ReleasePlan { release, options, objects, record, .. } = &self.plan;
        let is_applied = self.build_as.is_some() && !self.is_abandoned;
        if !is_applied || options.no_prune || !objects.iter().all(Object::is_supporting_object) {
            return;
        }
        let pruned =
            record.inventory.iter().filter(|it| it.stage > Stage::Namespaces && !peers.is_held(&it.id)).count();
        if pruned > 0 {
            let (lost, name) = (count(pruned, "other object"), &release.name);
            let message =
                format!("the package renders only CRDs, namespaces or hooks, so the release would lose its {lost}");
            let help = format!(
                "check the values; if the rest should go, run `plimsoll delete {name}`, which leaves the CRDs, and apply again"
            );
            self.abandon(Diagnostic::error(Code::EmptyRelease, message).help(help));
        }
    }

    /// The second stage takes in the plans of the run's CRDs, which decide how all else is checked and read.
    pub fn add_crds(
        &mut self,
        cluster: &Preview,
        crds: &[Object],
        project: &ProjectCrds<'_>,
        replanned: &[PlannedCrd],
    ) -> Result<()> {
        let applied = self.applied(crds);
        let plan_of = |crd: &Object| {
            replanned.iter().find(|it| it.plan.id.name == crd.name()).or_else(|| project.planned.get(crd.name()))
        };
        let own: Option<Vec<_>> = applied.iter().map(plan_of).collect();
        let used: Option<Vec<_>> = project.applied_for(&self.plan).into_iter().map(plan_of).collect();
        let Some((own, used)) = own.zip(used) else {
            // The release that writes the CRD has the error, and any further one would only follow from that.
            self.is_abandoned = true;
            return Ok(());
        };
        crd_changes::learn(cluster, &mut self.plan, &mut self.kinds, &used, project)?;
        crd_changes::plan_writes(&mut self.plan, applied, &own, &mut self.diagnostics);
        self.removed = prune::removed_entries(cluster, &self.plan, &mut self.diagnostics)?;
        Ok(())
    }

    /// The live objects that the last stage needs.
    pub fn objects_to_read(&self) -> Vec<(ObjectId, &Resource)> {
        let removed = self.removed.iter().filter_map(|(entry, resource)| Some((entry.id.clone(), resource.as_ref()?)));
        let staying = self.plan.objects.iter().filter_map(|object| Some((object.id(), self.kinds.served_now(object)?)));
        removed.chain(staying).collect()
    }

    /// Asks what need not wait for the live objects, while those are read.
    pub fn ask_early(&self, cluster: &Preview, with_dry_runs: bool) -> Result<EarlyDryRuns> {
        let plan = &self.plan;
        let may_be_helms = self.build_as.is_some() && !plan.options.builds_on_helm() && !plan.record.is_settled();
        let refuse_helms = || match may_be_helms && helm::find(cluster, &plan.release)?.is_some() {
            true => Err(managed_by_helm(plan)),
            false => Ok(()),
        };
        let dry_run = || match with_dry_runs {
            true => Ok(EarlyDryRuns::send(cluster, plan, &self.kinds)?),
            false => Ok(EarlyDryRuns::default()),
        };
        cluster.try_both(refuse_helms, dry_run).map(|((), dry_runs)| dry_runs)
    }

    /// The last stage diffs the objects.
    pub fn finish(&mut self, context: DiffContext<'_>, crds: &[Object]) -> Result<()> {
        let DiffContext { cluster, run, .. } = context;
        self.diff(context, crds)?;
        match self.as_last_revision(context, crds)? {
            Some(unchanged) => {
                self.plan = unchanged.plan;
                // That one warning is not about the build.
                self.diagnostics.retain(|warning| warning.code == Code::ValuesDropped);
                self.diagnostics.extend(unchanged.diagnostics);
            }
            None => self.plan_hooks_if_due(cluster, run.peers)?,
        }
        last_revision::add_crds_left_by_helm(cluster, &mut self.plan);
        masking::find_secrets(cluster, &mut self.plan);
        Ok(())
    }

    /// Everything but hooks.
    fn diff(&mut self, context: DiffContext<'_>, crds: &[Object]) -> Result<()> {
        let DiffContext { cluster, on_wait, run, earlier } = context;
        let Self { plan, kinds, diagnostics, removed, .. } = self;
        plan.schedule.follow(earlier.iter().map(|earlier| &earlier.schedule), &plan.objects);
        plan.schedule.autoscaled = run.peers.autoscaled(&plan.objects);
        let namespaces = plan.objects.iter().filter_map(Object::namespace).chain([&*plan.release.namespace]).collect();
        earlier.iter().for_each(|earlier| plan.checks.learn(earlier.admission_manifests(&namespaces).into_iter()));
        objects::plan_changes(cluster, on_wait, plan, kinds, std::mem::take(removed), run, diagnostics)?;
        crd_changes::plan_removals(cluster, plan, crds, run.peers, diagnostics)?;
        cascade::add_side_effects(cluster, run.owners, &plan.objects, &mut plan.change_set, diagnostics)
    }

    /// A plan that writes nothing, if all that this one changes comes from the revision's number or `IsUpgrade`.
    fn as_last_revision(&self, context: DiffContext<'_>, next_crds: &[Object]) -> Result<Option<Self>> {
        let DiffContext { cluster, run, .. } = context;
        let (next, build_as) = (&self.plan, self.build_as.as_deref());
        let Some(as_next) = self.as_next_revision.as_ref().filter(|_| next.changes_the_release()) else {
            return Ok(None);
        };
        let mut diagnostics = Diagnostics::new();
        let built = build_as.zip(next.record.rendered_as()).and_then(|(build, last)| build(last, &mut diagnostics));
        let Some(manifests) = built else { return Ok(None) };
        let plan = ReleasePlan {
            revision: next.revision.clone().map(|it| NewRevision { rendered_as: next.record.rendered_as(), ..it }),
            after: next.after.clone(),
            order: Order::new(&manifests.objects),
            ..ReleasePlan::new(next.release.clone(), next.operation, next.options.clone(), next.record.clone())
        };
        let (mut draft, crds) = Self::of(plan, manifests);
        if packed(&draft.plan.objects) == *as_next && crds == next_crds {
            return Ok(None);
        }

        tracing::debug!("{}: planning again as the last revision, since the manifests depend on it", next.release);
        (draft.diagnostics, draft.kinds.follows_an_installer) = (diagnostics, self.kinds.follows_an_installer);
        draft.prepare(cluster, &crds, run.crds)?;
        let differing = draft.applied(&crds).iter().filter(|crd| !next_crds.contains(crd));
        let replanned = differing.map(|crd| PlannedCrd::new(cluster, &draft.plan, crd, CrdPeers::default()));
        let replanned = replanned.collect::<Result<Vec<_>>>()?;
        draft.add_crds(cluster, &crds, run.crds, &replanned)?;
        draft.diff(context, &crds)?;
        let is_refused = draft.is_abandoned || draft.diagnostics.has_errors();
        let changes = is_refused || draft.plan.changes_the_release() || hooks_are_due(cluster, &draft.plan, build_as)?;
        Ok((!changes).then_some(draft))
    }

    fn plan_hooks_if_due(&mut self, cluster: &Preview, peers: &Peers) -> Result<()> {
        let Self { plan, kinds, diagnostics, build_as, .. } = self;
        if hooks_are_due(cluster, plan, build_as.as_deref())? {
            let planned = hooks::plan_steps(cluster, plan, kinds, peers, diagnostics);
            diagnostics.accept(planned);
            last_revision::add_earlier_hooks(cluster, plan);
        } else {
            let reason = if plan.options.no_hooks { "--no-hooks was passed" } else { "the release does not change" };
            plan.hooks
                .iter()
                .for_each(|hook| tracing::debug!("{}: skipped, since it is a hook and {reason}", hook.id()));
        }
        Ok(())
    }
}

fn packed(objects: &[Object]) -> Vec<PackedNode> {
    parallel::map(objects, |object| PackedNode::new(&object.node))
}

/// Hooks run if anything is written, or if they differ from the last revision's by more than its number, which is
/// often in their names.
fn hooks_are_due(cluster: &Preview, plan: &ReleasePlan, build_as: Option<&BuildAs<'_>>) -> Result<bool> {
    if plan.options.no_hooks || plan.hooks.is_empty() {
        return Ok(false);
    }
    let Some(last) = plan.record.revisions().last().filter(|_| !plan.changes_the_release()) else { return Ok(true) };
    let hooks_of =
        |objects: Vec<Object>| Vec::from_iter(objects.into_iter().filter(is_hook).map(generated::without_values));
    let recorded = hooks_of(plan.record.manifests(cluster, last)?.objects);
    if recorded == hooks_of(plan.hooks.clone()) {
        return Ok(false);
    }
    let Some((build_as, last)) = build_as.zip(plan.record.rendered_as()) else { return Ok(true) };
    Ok(build_as(last, &mut Diagnostics::new()).is_none_or(|manifests| hooks_of(manifests.objects) != recorded))
}

fn inherit_from_helm(cluster: &Preview, plan: &mut ReleasePlan) -> Result<()> {
    let Some(helm) = &plan.helm else { return Ok(()) };
    if !Refusal::ManagedByHelm.is_lifted_by(&plan.options.consent) {
        return Err(managed_by_helm(plan));
    }
    helm.inherit(cluster, &plan.order, &mut plan.record.inventory)
}

/// Without `--adopt`, two tools would each take the objects for their own.
fn managed_by_helm(plan: &ReleasePlan) -> Diagnostic {
    let refusal = Refusal::ManagedByHelm;
    let help = format!("run the same command with {} to take it over; no object is recreated", refusal.flag());
    refusal.error(format!("release {} is managed by Helm", plan.release)).help(help)
}

fn refuse_no_objects(plan: &ReleasePlan, crds: &[Object]) -> Result<()> {
    if !(plan.objects.is_empty() && plan.hooks.is_empty() && crds.is_empty()) {
        return Ok(());
    }
    let name = &plan.release.name;
    Err(Diagnostic::error(Code::EmptyRelease, "the package renders no object to apply")
        .help(format!("check the path and the values; to remove everything, run `plimsoll delete {name}`")))
}
