//! Plans Helm's hooks, as steps around the others.

mod dependencies;

use std::sync::Arc;

pub use dependencies::hook_dependencies;
use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, Result};
use plimsoll_core::object::{HookEvent, Object, Order, Stage};
use serde::{Deserialize, Serialize};

use super::deferral::Position;
use super::dry_run::{DryRunner, Validator};
use super::kinds::{Kinds, may_install_crds};
use super::payload::payload;
use super::peers::Peers;
use super::task::{HookRun, Task};
use super::{Action, Change, Consent, Phase, Refusal, ReleasePlan, Step, namespaces};
use crate::cluster::Preview;
use crate::release::{self, ReleaseId};

/// A CRD or a namespace is applied like any other: deleting it before each run would delete all that it holds.
pub fn is_hook(object: &Object) -> bool {
    object.hook().is_some() && !object.is_crd() && !object.is("", "Namespace")
}

/// What a run is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    Install,
    Upgrade,
    Rollback,
    Delete,
}

impl Operation {
    fn events(self) -> [HookEvent; 2] {
        match self {
            Self::Install => [HookEvent::PreInstall, HookEvent::PostInstall],
            Self::Upgrade => [HookEvent::PreUpgrade, HookEvent::PostUpgrade],
            Self::Rollback => [HookEvent::PreRollback, HookEvent::PostRollback],
            Self::Delete => [HookEvent::PreDelete, HookEvent::PostDelete],
        }
    }
}

/// What to do about an object that already has a hook's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExistingObject {
    /// An earlier run of the hook left it, under plimsoll or Helm.
    Replace,
    /// It holds data, so it stands in for the hook. Helm's own `keep` does not protect a hook.
    Keep,
    Foreign,
}

impl ExistingObject {
    pub fn of(live: &Object, release: &ReleaseId) -> Self {
        let is_ours =
            live.annotation(release::ANNOTATION).map_or(live.hook().is_some(), |it| it == release.to_string());
        match is_ours {
            _ if live.is_kept_hook() => Self::Keep,
            true => Self::Replace,
            false => Self::Foreign,
        }
    }

    /// A hook is created, not applied, so a foreign object cannot be adopted for it, only deleted.
    pub fn may_delete(hook: &Object, consent: &Consent) -> Result<()> {
        let id = hook.id();
        let refusal = Refusal::HookNameTaken(&id);
        if refusal.is_lifted_by(consent) {
            return Ok(());
        }
        let message = "it already exists and is no hook of this release; running the hook would delete it";
        let help = format!("pass {} to delete it, or give the hook another name", refusal.flag());
        Err(refusal.error(message).at(hook.span()).object(hook).help(help))
    }
}

/// Pre-hooks come after the CRDs and namespaces, and post-hooks after everything.
pub(super) fn plan_steps(
    cluster: &Preview,
    plan: &mut ReleasePlan,
    kinds: &mut Kinds,
    peers: &Peers,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    for event in plan.operation.events() {
        let mut hooks: Vec<_> = hooks_on(plan, event).cloned().collect();
        hooks.sort_by_cached_key(|hook| run_order(hook, &plan.order));
        kinds.discover(cluster, &hooks)?;
        let mut follows_installer =
            !event.is_pre() && (begin_with_an_installer(plan) || plan.objects.iter().any(may_install_crds));
        for hook in &mut hooks {
            kinds.reconsider(hook, follows_installer, &plan.checks);
            kinds.set_namespace(hook, &plan.release.namespace);
            follows_installer |= may_install_crds(hook);
        }
        plan.schedule.redefined = kinds.redefined();
        let missing = namespaces::find_missing(cluster, plan, peers, &Vec::from_iter(&hooks), diagnostics)?;
        namespaces::plan_creation(plan, peers, missing);

        let position =
            if event.is_pre() { (None, Stage::Namespaces) } else { (Some(i32::MAX), Stage::CustomResources) };
        plan.schedule.writes.extend(hooks.iter().map(|hook| (hook.id(), position)));
        let mut changes = Vec::new();
        for (change, found) in cluster.try_each(&hooks, |hook| diff_hook(cluster, plan, kinds, hook, position))? {
            changes.extend(change);
            diagnostics.extend(found);
        }
        if !changes.is_empty() {
            let change_set = &mut plan.change_set;
            let at = if event.is_pre() { change_set.steps_before_waves() } else { change_set.steps.len() };
            change_set.steps.insert(at, Step { phase: Phase::Hooks(event), changes });
        }
    }
    dependencies::check(&plan.change_set, diagnostics);
    Ok(())
}

fn run_order(hook: &Object, order: &Order) -> impl Ord + use<> {
    (hook.hook().map(|it| it.weight), hook.name().to_owned(), order.position(hook))
}

/// Whether a pre-hook of this run may install CRDs.
pub(super) fn begin_with_an_installer(plan: &ReleasePlan) -> bool {
    let [pre, _] = plan.operation.events();
    !plan.options.no_hooks && hooks_on(plan, pre).any(may_install_crds)
}

fn hooks_on(plan: &ReleasePlan, event: HookEvent) -> impl Iterator<Item = &Object> {
    plan.hooks.iter().filter(move |object| object.hook().is_some_and(|hook| hook.runs_on(event)))
}

fn diff_hook(
    cluster: &Preview,
    plan: &ReleasePlan,
    kinds: &Kinds,
    hook: &Object,
    position: Position,
) -> Result<(Option<Change>, Vec<Diagnostic>)> {
    let ReleasePlan { release, options, schedule, .. } = plan;
    let resource = match kinds.resource(hook) {
        Ok(resource) => resource,
        Err(error) => return Ok((None, vec![error])),
    };
    let live = read_existing(cluster, kinds, hook)?;
    let mut diagnostics = Vec::new();
    let foreign = match live.as_ref().map(|live| (live, ExistingObject::of(live, release))) {
        Some((_, ExistingObject::Keep)) => {
            tracing::debug!("{}: skipped, since the object that has this hook's name is kept", hook.id());
            return Ok((Some(Change::new(Action::Unchanged, hook.id())), diagnostics));
        }
        Some((live, ExistingObject::Foreign)) => {
            diagnostics.extend(ExistingObject::may_delete(hook, &options.consent).err());
            Some(live)
        }
        _ => None,
    };

    let mut manifest = payload(hook, None, release);
    plan.checks.drop_nulls(&mut manifest);
    let mut runner = DryRunner::new(cluster, plan, &resource, hook, manifest.clone(), schedule.validator_for(hook));
    let mut dry_run = runner.try_hook(live.as_ref())?;
    if dry_run.refusal().is_some_and(|it| it.is_webhook_down() || schedule.will_lift(it, hook, &resource, position)) {
        runner.validator = Validator::local(hook, "an earlier step may lift the server's refusal");
        dry_run = runner.try_hook(live.as_ref())?;
    }
    let change = Change::new(if live.is_some() { Action::Recreate } else { Action::Create }, hook.id());
    let change = Change {
        predicted: runner.validator == Validator::Local,
        task: Task::RunHook(Box::new(HookRun { manifest, resource: Arc::clone(&resource) })),
        ..change.between(foreign, Some(&runner.payload))
    };
    diagnostics.extend(runner.diagnostics(dry_run));
    Ok((Some(change), diagnostics))
}

fn read_existing(cluster: &Preview, kinds: &Kinds, hook: &Object) -> Result<Option<Object>> {
    let Some(resource) = kinds.served_now(hook).filter(|_| !hook.name().is_empty()) else { return Ok(None) };
    let live = cluster.api(resource, hook.namespace()).get(hook.name());
    live.map_err(|error| error.during(&format!("read {}", hook.id())))
}
