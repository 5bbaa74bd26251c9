//! Plans Helm's hooks, as steps around the others.

mod dependencies;

use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::object::{HookEvent, Object, Stage};

use super::kinds::may_install_crds;
use super::payload::payload;
use super::planner::Position;
use super::task::{HookRun, Task};
use super::trial::{DryRunner, Validator};
use super::{Action, Change, Consent, Phase, Plan, PlanContext, Planner, Selector, Step};
use crate::release::{self, ReleaseId};

/// A CRD or a namespace is applied like any other: deleting it before each run would delete all that it holds.
pub fn is_hook(object: &Object) -> bool {
    object.hook().is_some() && !object.is_crd() && !object.is("", "Namespace")
}

/// What a run is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
pub enum Occupant {
    /// An earlier run of the hook left it, under plimsoll or Helm.
    Replace,
    /// It holds data, so it stands in for the hook. Helm's own `keep` does not protect a hook.
    Keep,
    Foreign,
}

impl Occupant {
    pub fn of(live: &Object, release: &ReleaseId) -> Self {
        let is_ours =
            live.annotation(release::ANNOTATION).map_or(live.hook().is_some(), |it| it == release.to_string());
        match is_ours {
            _ if live.outlives_its_hook() => Self::Keep,
            true => Self::Replace,
            false => Self::Foreign,
        }
    }

    /// A hook is created, not applied, so a foreign object cannot be adopted for it, only deleted.
    pub fn may_evict(hook: &Object, consent: &Consent) -> Result<()> {
        let id = hook.id();
        if consent.may_recreate(&id) {
            return Ok(());
        }
        let message = "it already exists and is no hook of this release; running the hook would delete it";
        let help = format!("pass --recreate {} to delete it, or give the hook another name", Selector::from(&id));
        Err(Diagnostic::error(Code::HookNameTaken, message).at(hook.span()).object(hook).help(help))
    }
}

impl Planner<'_> {
    /// Pre-hooks come after the CRDs and namespaces, and post-hooks after everything.
    pub fn plan_hooks(&mut self, plan: &mut Plan, diagnostics: &mut Diagnostics) -> Result<()> {
        let PlanContext { cluster, release, .. } = self.context;
        for event in self.operation.events() {
            let mut hooks: Vec<_> = self.hooks_on(event).cloned().collect();
            hooks.sort_by_cached_key(|hook| {
                (hook.hook().map(|it| it.weight), hook.name().to_owned(), self.order.position(hook))
            });
            self.kinds.discover(cluster, &hooks)?;
            let mut follows_installer =
                !event.is_pre() && (self.begins_with_an_installer() || self.objects.iter().any(may_install_crds));
            for hook in &mut hooks {
                self.kinds.reconsider(hook, follows_installer, &self.checks);
                self.kinds.place(hook, &release.namespace);
                follows_installer |= may_install_crds(hook);
            }
            let namespaces = self.find_missing_namespaces(&Vec::from_iter(&hooks), diagnostics)?;
            self.create_namespaces(namespaces, plan);

            let position =
                if event.is_pre() { (None, Stage::Namespaces) } else { (Some(i32::MAX), Stage::CustomResources) };
            self.changing.extend(hooks.iter().map(|hook| (hook.id(), position)));
            let mut changes = Vec::new();
            for (change, found) in cluster.try_each(&hooks, |hook| self.judge_hook(hook, position))? {
                changes.extend(change);
                diagnostics.extend(found);
            }
            if !changes.is_empty() {
                let at = if event.is_pre() { plan.steps_before_waves() } else { plan.steps.len() };
                plan.steps.insert(at, Step { phase: Phase::Hooks(event), changes });
            }
        }
        dependencies::check(plan, diagnostics);
        Ok(())
    }

    /// Whether a pre-hook of this run may install CRDs.
    pub(super) fn begins_with_an_installer(&self) -> bool {
        let [pre, _] = self.operation.events();
        !self.context.options.no_hooks && self.hooks_on(pre).any(may_install_crds)
    }

    fn hooks_on(&self, event: HookEvent) -> impl Iterator<Item = &Object> {
        self.hooks.iter().filter(move |object| object.hook().is_some_and(|hook| hook.runs_on(event)))
    }

    fn judge_hook(&self, hook: &Object, position: Position) -> Result<(Option<Change>, Vec<Diagnostic>)> {
        let PlanContext { release, options, .. } = self.context;
        let resource = match self.kinds.resource(hook) {
            Ok(resource) => resource,
            Err(error) => return Ok((None, vec![error])),
        };
        let live = self.occupant(hook)?;
        let mut diagnostics = Vec::new();
        let stranger = match live.as_ref().map(|live| (live, Occupant::of(live, release))) {
            Some((_, Occupant::Keep)) => return Ok((Some(Change::new(Action::Unchanged, hook.id())), diagnostics)),
            Some((live, Occupant::Foreign)) => {
                diagnostics.extend(Occupant::may_evict(hook, &options.consent).err());
                Some(live)
            }
            _ => None,
        };

        let mut manifest = payload(hook, None, release);
        self.checks.drop_nulls(&mut manifest);
        let mut subject = DryRunner::new(self, &resource, hook, manifest.clone(), self.first_oracle(hook));
        let mut trial = subject.try_hook(live.as_ref())?;
        if trial.refusal().is_some_and(|it| it.is_webhook_down() || self.will_be_lifted(it, hook, &resource, position))
        {
            subject.oracle = Validator::Local;
            trial = subject.try_hook(live.as_ref())?;
        }
        let change = Change::new(if live.is_some() { Action::Recreate } else { Action::Create }, hook.id());
        let change = Change {
            predicted: subject.oracle == Validator::Local,
            task: Task::RunHook(Arc::new(HookRun { manifest, resource: Arc::clone(&resource) })),
            ..change.between(stranger, Some(&subject.payload))
        };
        diagnostics.extend(subject.diagnostics(trial));
        Ok((Some(change), diagnostics))
    }

    fn occupant(&self, hook: &Object) -> Result<Option<Object>> {
        let Some(resource) = self.kinds.served_now(hook).filter(|_| !hook.name().is_empty()) else { return Ok(None) };
        let live = self.context.cluster.api(resource, hook.namespace()).get(hook.name());
        live.map_err(|error| error.during(&format!("read {}", hook.id())))
    }
}
