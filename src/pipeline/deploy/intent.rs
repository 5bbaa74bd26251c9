//! Where a run's objects come from, and the plan that they lead to.

use plimsoll_check::{Readiness, Rule};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, count};
use plimsoll_core::object::{Object, Order, Secrets, Stage};
use plimsoll_core::parallel;
use plimsoll_deploy::plan::{Operation, Plan, PlanInput, Planner, ReadAhead};
use plimsoll_deploy::release::helm::HelmRelease;
use plimsoll_deploy::release::{Record, RenderedAs, generated, helm};
use plimsoll_deploy::{plan, release};

use super::Situation;

/// A rendered package.
#[derive(Default)]
pub struct Desired {
    /// CRDs and hooks too, as rendered.
    pub objects: Vec<Object>,
    /// CRDs that are only checked against.
    pub schemas: Vec<Object>,
    pub rules: Vec<Rule>,
    pub readiness: Vec<Readiness>,
    pub secrets: Secrets,
    /// Its name and version, for the history.
    pub package: String,
    /// Its templates can see the revision's number, and whether it is an upgrade.
    pub sees_revision: bool,
}

/// Renders the package for a situation. A run that had to wait for another renders again.
pub type Render<'a> = &'a mut dyn FnMut(&Situation, &mut Diagnostics) -> Option<Desired>;

pub(super) enum Intent<'a> {
    Apply(Render<'a>),
    Rollback(Option<u32>),
    Delete,
}

/// A plan, with all that executing and recording it takes.
pub(super) struct Proposal<'a> {
    pub planner: Planner<'a>,
    pub plan: Plan,
    pub goal: Goal,
}

/// What a run is to the release's record.
pub(super) struct Goal {
    pub record: Record,
    /// Helm's release of the same name, to be retired.
    pub helm: Option<HelmRelease>,
    pub operation: Operation,
    /// `None` for a delete, which adds no revision.
    pub action: Option<release::RevisionAction>,
    pub package: String,
    pub readiness: Vec<Readiness>,
    /// `None` if the templates cannot tell.
    pub rendered_as: Option<RenderedAs>,
}

impl Goal {
    fn plan<'a>(
        &self,
        context: plan::PlanContext<'a>,
        mut input: PlanInput,
        diagnostics: &mut Diagnostics,
    ) -> Result<(Planner<'a>, Plan)> {
        generated::fill(context.cluster, context.release, &self.record, &mut input.objects, diagnostics)?;
        Planner::plan(context, self.operation, input, &self.record.inventory, diagnostics)
    }
}

impl Proposal<'_> {
    /// The record alone may need a write: to end a revision that a crash left open, or to let go of an object.
    pub fn writes_anything(&self) -> bool {
        let Goal { record, helm, operation, .. } = &self.goal;
        self.plan.changes_anything()
            || self.plan.changes_members_of(&record.inventory)
            || !record.is_settled()
            || helm.is_some()
            || *operation == Operation::Delete
    }
}

impl Intent<'_> {
    /// `None` if not even a partial plan could be made.
    pub fn propose<'a>(
        &mut self,
        context: plan::PlanContext<'a>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Proposal<'a>> {
        let proposal = self.try_to_propose(context, diagnostics);
        diagnostics.accept(proposal).flatten()
    }

    fn try_to_propose<'a>(
        &mut self,
        context: plan::PlanContext<'a>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Proposal<'a>>> {
        let earlier_diagnostics = diagnostics.clone();
        let wanted = match self {
            Self::Apply(render) => rendered(context, render, diagnostics)?,
            Self::Rollback(revision) => Some(earlier(context, *revision)?),
            Self::Delete => Some(nothing(context)?),
        };
        let Some((input, goal)) = wanted else { return Ok(None) };
        let may_be_unchanged = goal.rendered_as.is_some() && goal.record.is_settled() && goal.helm.is_none();
        let as_rendered = may_be_unchanged.then(|| input.objects.clone());
        let (planner, plan) = goal.plan(context, input, diagnostics)?;
        let mut proposal = Proposal { planner, plan, goal };
        if let Some(objects) = as_rendered.filter(|_| proposal.writes_anything()) {
            let mut found = earlier_diagnostics;
            if let Some(unchanged) = self.as_last_revision(&proposal, &objects, &mut found)? {
                *diagnostics = found;
                return Ok(Some(unchanged));
            }
        }
        if !context.options.no_hooks
            && !proposal.planner.hooks.is_empty()
            && (proposal.writes_anything() || self.changes_hooks(&proposal)?)
        {
            let planned = proposal.planner.plan_hooks(&mut proposal.plan, diagnostics);
            diagnostics.accept(planned);
        }
        Ok(Some(proposal))
    }

    /// A plan that writes nothing, if all that `proposal` changes comes from the revision's number or `IsUpgrade`.
    fn as_last_revision<'a>(
        &mut self,
        proposal: &Proposal<'a>,
        as_next_revision: &[Object],
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Proposal<'a>>> {
        let (context, goal) = (proposal.planner.context, &proposal.goal);
        let (Self::Apply(render), Some(last)) = (&mut *self, goal.record.rendered_as()) else { return Ok(None) };
        let desired = render(&Situation { revision: last.revision, is_upgrade: last.is_upgrade }, diagnostics);
        let differs = |desired: &Desired| {
            let is_applied = |object: &&Object| !plan::is_hook(object);
            desired.objects.iter().filter(is_applied).ne(as_next_revision.iter().filter(is_applied))
        };
        let Some(Desired { objects, schemas, rules, readiness, secrets, package, .. }) = desired.filter(differs) else {
            return Ok(None);
        };
        let input = PlanInput { order: Order::new(&objects), objects, schemas, rules, secrets, ..PlanInput::default() };
        let goal = Goal { record: goal.record.clone(), helm: None, package, readiness, ..*goal };
        let (planner, plan) = goal.plan(context, input, diagnostics)?;
        let unchanged = Proposal { planner, plan, goal };
        let has_hooks = !context.options.no_hooks && !unchanged.planner.hooks.is_empty();
        let changes =
            diagnostics.has_errors() || unchanged.writes_anything() || (has_hooks && self.changes_hooks(&unchanged)?);
        Ok((!changes).then_some(unchanged))
    }

    /// Whether the hooks differ from the last revision's by more than its number, which is often in their names.
    fn changes_hooks(&mut self, Proposal { planner, goal, .. }: &Proposal<'_>) -> Result<bool> {
        let (cluster, record) = (planner.context.cluster, &goal.record);
        let Some(last) = record.revisions().last() else { return Ok(true) };
        let hooks_of = |objects: Vec<Object>| {
            Vec::from_iter(objects.into_iter().filter(plan::is_hook).map(generated::without_values))
        };
        let recorded = hooks_of(record.manifests(cluster, last)?.objects);
        if recorded == hooks_of(planner.hooks.clone()) {
            return Ok(false);
        }
        let (Self::Apply(render), Some(last)) = (self, record.rendered_as()) else { return Ok(true) };
        let as_before =
            render(&Situation { revision: last.revision, is_upgrade: last.is_upgrade }, &mut Diagnostics::new());
        Ok(as_before.is_none_or(|desired| hooks_of(desired.objects) != recorded))
    }
}

fn rendered(
    context: plan::PlanContext<'_>,
    render: &mut Render<'_>,
    diagnostics: &mut Diagnostics,
) -> Result<Option<(PlanInput, Goal)>> {
    let plan::PlanContext { cluster, release, options, .. } = context;
    cluster.version()?;
    let mut record = Record::load(cluster, release)?;
    let helm = if options.consent.adopt || !record.is_settled() { helm::find(cluster, release)? } else { None };
    let is_upgrade = record.was_deployed() || helm.is_some();
    let situation = Situation { revision: record.next_revision(), is_upgrade };
    let (ahead, desired) =
        parallel::beside(|| ReadAhead::fetch(cluster, &record.inventory), || render(&situation, diagnostics));
    let Some(Desired { objects, schemas, rules, readiness, secrets, package, sees_revision }) =
        desired.filter(|_| !diagnostics.has_errors())
    else {
        return Ok(None);
    };
    if objects.iter().all(|object| options.skip_crds && object.is_crd()) {
        return Err(Diagnostic::error(Code::EmptyRelease, "the package renders no object to apply").help(format!(
            "check the path and the values; to remove everything, run `plimsoll delete {}`",
            release.name
        )));
    }

    let order = Order::new(&objects);
    match &helm {
        Some(helm) if options.consent.adopt => helm.inherit(cluster, &order, &mut record.inventory)?,
        Some(helm) => return Err(helm.refusal()),
        None => {}
    }
    refuse_emptying(context, &objects, &record)?;
    let operation = if is_upgrade { Operation::Upgrade } else { Operation::Install };
    let rendered_as = sees_revision.then_some(RenderedAs { revision: situation.revision, is_upgrade });
    let goal =
        Goal { record, helm, operation, action: Some(release::RevisionAction::Apply), package, readiness, rendered_as };
    Ok(Some((PlanInput { objects, schemas, rules, order, secrets, ahead }, goal)))
}

/// A package of CRDs alone is fine. One that had more has most likely been rendered without its values.
fn refuse_emptying(context: plan::PlanContext<'_>, objects: &[Object], record: &Record) -> Result<()> {
    let pruned = record.inventory.iter().filter(|entry| entry.stage > Stage::Namespaces).count();
    if context.options.no_prune || pruned == 0 || !objects.iter().all(Object::is_scaffolding) {
        return Ok(());
    }
    let message = format!(
        "the package renders only CRDs, namespaces or hooks, so the release would lose its {}",
        count(pruned, "other object")
    );
    Err(Diagnostic::error(Code::EmptyRelease, message).help(format!(
        "check the values; if the rest should go, run `plimsoll delete {}`, which leaves the CRDs, and apply again",
        context.release.name
    )))
}

fn earlier(context: plan::PlanContext<'_>, revision: Option<u32>) -> Result<(PlanInput, Goal)> {
    let record = Record::load_existing(context.cluster, context.release)?;
    let revision = record.rollback_target(revision)?.clone();
    let release::Stored { objects, order, readiness, secrets } = record.manifests(context.cluster, &revision)?;
    let (action, package) = (Some(release::RevisionAction::Rollback { to: revision.number }), revision.package);
    let goal = Goal {
        record,
        helm: None,
        operation: Operation::Rollback,
        action,
        package,
        readiness,
        rendered_as: revision.rendered_as,
    };
    Ok((PlanInput { objects, order, secrets, ..PlanInput::default() }, goal))
}

/// A delete wants no object, and of the last revision only its hooks.
fn nothing(context: plan::PlanContext<'_>) -> Result<(PlanInput, Goal)> {
    let record = Record::load_existing(context.cluster, context.release)?;
    let mut input = PlanInput::default();
    if let Some(last) = record.revisions().last().filter(|_| !context.options.no_hooks) {
        let stored =
            record.manifests(context.cluster, last).map_err(|error| error.help("--no-hooks deletes without it"))?;
        let objects = stored.objects.into_iter().filter(plan::is_hook).collect();
        input = PlanInput { objects, order: stored.order, secrets: stored.secrets, ..input };
    }
    let (package, readiness, rendered_as) = Default::default();
    Ok((
        input,
        Goal { record, helm: None, operation: Operation::Delete, action: None, package, readiness, rendered_as },
    ))
}
