//! Puts a plan together: CRDs first, since they decide how everything else is judged.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use plimsoll_check::Rule;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Text, did_you_mean};
use plimsoll_core::object::{Object, ObjectId, Order, Secrets, Stage};

use super::admission::AdmissionHook;
use super::checks::Checks;
use super::crd::{self, CrdPlan};
use super::kinds::{Kinds, may_install_crds};
use super::snapshot::{ReadAhead, Snapshot};
use super::task::{Task, Write};
use super::{Action, Change, Operation, Phase, Plan, PlanOptions, Step, is_hook};
use crate::cluster::{self, Cluster, Resource};
use crate::release::{self, Inventory, ReleaseId};

/// A wave and a stage. Lower ones are applied first.
pub(super) type Position = (Option<i32>, Stage);

#[derive(Clone, Copy)]
pub struct PlanContext<'a> {
    pub cluster: &'a Cluster,
    pub release: &'a ReleaseId,
    pub options: &'a PlanOptions,
    /// Told what the planner is waiting for. Without it, a webhook that is down is refused at once.
    pub on_wait: Option<&'a (dyn Fn(&str) + Sync)>,
}

/// What the release should consist of.
#[derive(Default)]
pub struct PlanInput {
    /// CRDs and hooks too, in any order.
    pub objects: Vec<Object>,
    /// CRDs that are only checked against.
    pub schemas: Vec<Object>,
    pub rules: Vec<Rule>,
    pub order: Order,
    pub secrets: Secrets,
    pub ahead: ReadAhead,
}

/// Judges objects against the cluster. It outlives the planning, since some must be judged again before their stage.
pub struct Planner<'a> {
    pub context: PlanContext<'a>,
    pub operation: Operation,
    /// In apply order, with their namespaces; neither CRDs nor hooks.
    pub objects: Vec<Object>,
    pub hooks: Vec<Object>,
    pub order: Order,
    pub secrets: Secrets,
    pub(super) inventory: Inventory,
    pub(super) kinds: Kinds,
    pub(super) checks: Checks,
    /// The release's webhooks and policies, those on their way out too.
    pub(super) gates: Vec<AdmissionHook>,
    /// What this run writes or deletes, and when.
    pub(super) changing: HashMap<ObjectId, Position>,
    /// Those that do not exist yet.
    pub(super) missing_namespaces: HashSet<Text>,
    /// When a server first filled in an outdated default.
    pub(super) lag_noticed: OnceLock<Instant>,
}

impl<'a> Planner<'a> {
    /// Refusals go to `diagnostics`, and the plan still holds what it can. An error means that there is no plan.
    pub fn plan(
        context: PlanContext<'a>,
        operation: Operation,
        input: PlanInput,
        inventory: &Inventory,
        diagnostics: &mut Diagnostics,
    ) -> Result<(Self, Plan)> {
        let PlanInput { objects, schemas, rules, order, secrets, ahead } = input;
        let (crds, objects): (Vec<_>, Vec<_>) = objects.into_iter().partition(Object::is_crd);
        let (hooks, objects) = objects.into_iter().partition(is_hook);
        let mut planner = Self {
            context,
            operation,
            objects,
            hooks,
            order,
            secrets,
            inventory: inventory.clone(),
            kinds: Kinds::default(),
            checks: Checks::new(context, rules)?,
            gates: Vec::new(),
            changing: HashMap::new(),
            missing_namespaces: HashSet::new(),
            lag_noticed: OnceLock::new(),
        };
        let mut plan = Plan::default();
        let (applied, skipped) = crds.split_at(if context.options.skip_crds { 0 } else { crds.len() });
        planner.checks.learn(schemas.iter().chain(skipped));
        planner.prepare_objects(applied, diagnostics)?;
        planner.plan_crds(applied, &mut plan, diagnostics)?;
        planner.plan_objects(ahead, &mut plan, diagnostics)?;
        planner.plan_crd_removals(&crds, &mut plan, diagnostics)?;
        super::cascade::foresee(context.cluster, &planner.objects, &mut plan, diagnostics)?;
        planner.check_consent(&plan, diagnostics);
        Ok((planner, plan))
    }

    /// Gives each object its resource, its namespace and its place in the order.
    fn prepare_objects(&mut self, crds: &[Object], diagnostics: &mut Diagnostics) -> Result<()> {
        let PlanContext { cluster, release, .. } = self.context;
        self.order.sort(&mut self.objects);
        self.kinds.expect(crds, &self.objects);
        self.kinds.discover(cluster, &self.objects)?;
        let after_a_hook = self.begins_with_an_installer();
        let installer = self.objects.iter().find(|object| may_install_crds(object)).map(|it| self.order.position(it));
        for object in &mut self.objects {
            let follows_installer = after_a_hook || installer.is_some_and(|at| at < self.order.position(object));
            self.kinds.reconsider(object, follows_installer, &self.checks);
            self.kinds.place(object, &release.namespace);
        }
        diagnostics.extend(self.objects.iter().filter_map(|object| object.wave().err()));
        Ok(())
    }

    fn plan_crds(&mut self, applied: &[Object], plan: &mut Plan, diagnostics: &mut Diagnostics) -> Result<()> {
        let (cluster, request) = (self.context.cluster, self.crd_request()?);
        let planned = cluster.try_each(applied, |desired| {
            let mut found = Diagnostics::new();
            let live = self.live_crd(desired)?;
            crd::plan(cluster, desired, live.as_ref(), &request, &mut found).map(|plan| (plan, live, found))
        })?;

        // They replace the schemas that were given, since the cluster knows best.
        let installed = self.kinds.live_crds(cluster, applied)?;
        let served = planned.iter().map(|(crd, ..)| &*crd.served);
        self.checks.learn(installed.iter().chain(served).chain(&self.objects));
        diagnostics.extend(self.checks.duplicates(applied));
        let mut changes = Vec::new();
        for (desired, (crd, live, found)) in applied.iter().zip(planned) {
            diagnostics.extend(self.checks.settle_crd(desired, &crd, found));
            self.kinds.redefine(&crd, live.as_ref());
            live.iter().filter(|_| crd.changes_schema()).for_each(|live| self.checks.remember(live));
            changes.push(self.crd_change(crd));
        }
        plan.push(Phase::Apply { wave: None, stage: Stage::Crds }, changes);
        Ok(())
    }

    pub fn crd_request(&self) -> Result<crd::CrdContext<'_>> {
        let PlanContext { cluster, release, options, .. } = self.context;
        Ok(crd::CrdContext {
            release: release.to_string(),
            allow_data_loss: &options.consent.allow_data_loss,
            objects: &self.objects,
            server: cluster.version()?.kube,
        })
    }

    fn live_crd(&self, desired: &Object) -> Result<Option<Object>> {
        if desired.name().is_empty() {
            return Ok(None);
        }
        self.context.cluster.api(&Resource::crds(), None).get(desired.name()).map_err(|error| {
            let help = error.is_forbidden().then(|| "if somebody else installs the CRDs, pass --skip-crds".into());
            error.during(&format!("read {}", desired.id())).maybe_help(help)
        })
    }

    pub(super) fn crd_change(&self, crd: CrdPlan) -> Change {
        let action = match crd.outcome {
            _ if crd.steps.is_empty() => Action::Unchanged,
            crd::CrdAction::Create => Action::Create,
            crd::CrdAction::Delete => Action::Delete,
            _ => Action::Update,
        };
        let task = match crd.outcome {
            crd::CrdAction::LeftAlone | crd::CrdAction::Delete => Task::None,
            _ => Task::Record(release::InventoryEntry::ahead(&crd.served, &self.order)),
        };
        let change = Change::new(action, crd.id.clone());
        Change { task, crd: Some(Box::new(crd)), ..change }
    }

    fn plan_objects(&mut self, ahead: ReadAhead, plan: &mut Plan, diagnostics: &mut Diagnostics) -> Result<()> {
        let cluster = self.context.cluster;
        let ids: Vec<_> = self.objects.iter().map(Object::id).collect();
        let judgeable = self.judgeable(diagnostics);
        let leaving = self.leaving(&ids, diagnostics)?;

        let readable = |(index, _): &(usize, _)| Some((&ids[*index], self.kinds.served_now(&self.objects[*index])?));
        let wanted = judgeable.iter().filter_map(readable);
        let prunable = leaving.iter().filter_map(|(entry, resource)| Some((&entry.id, resource.as_ref()?)));
        let snapshot = Snapshot::read(cluster, wanted.chain(prunable), ahead)?;

        let newcomers = judgeable.iter().map(|(index, _)| *index).filter(|index| !snapshot.contains(&ids[*index]));
        let newcomers: Vec<_> = newcomers.map(|index| &self.objects[index]).collect();
        let namespaces = self.find_missing_namespaces(&newcomers, diagnostics)?;
        self.create_namespaces(namespaces, plan);

        let retired = leaving.iter().filter(|(entry, _)| entry.stage == Stage::Webhooks);
        let retired: Vec<_> = retired.filter_map(|(entry, _)| snapshot.get(&entry.id)).collect();
        self.gates = AdmissionHook::all(self.objects.iter().chain(&retired));

        let verdicts = self.judge_all(&judgeable, &snapshot)?;
        let mut steps: BTreeMap<Position, Vec<Change>> = BTreeMap::new();
        for ((index, _), verdict) in judgeable.iter().zip(verdicts) {
            diagnostics.extend(verdict.diagnostics);
            steps.entry(self.order.position(&self.objects[*index])).or_default().push(verdict.change);
        }
        for ((wave, stage), changes) in steps {
            plan.push(Phase::Apply { wave, stage }, changes);
        }
        self.plan_prune(leaving, &snapshot, plan, diagnostics)
    }

    /// The objects that can be addressed, each with its resource. The others are refused.
    fn judgeable(&self, diagnostics: &mut Diagnostics) -> Vec<(usize, Arc<Resource>)> {
        let mut reported = HashSet::new();
        diagnostics.extend(self.checks.duplicates(&self.objects));
        let address = |(index, object): (usize, &Object)| match self.kinds.address(object) {
            Ok(resource) => Some((index, resource)),
            // A thousand objects of one unknown kind are one mistake.
            Err(error) => {
                if reported.insert(error.message.clone()) {
                    diagnostics.extend(self.checks.explain_unaddressable(object, error));
                }
                None
            }
        };
        self.objects.iter().enumerate().filter_map(address).collect()
    }

    /// Hooks are given their namespace only when they are planned, which is after the rest.
    fn placed_id(&self, hook: &Object) -> ObjectId {
        let id = hook.id();
        ObjectId { namespace: id.namespace.clone().or_else(|| Some(self.context.release.namespace.clone())), ..id }
    }

    fn check_consent(&self, plan: &Plan, diagnostics: &mut Diagnostics) {
        let crds = || plan.changes().filter(|change| change.crd.is_some()).map(|change| change.id.name.as_str());
        for name in self.context.options.consent.allow_data_loss.iter().filter(|name| crds().all(|crd| crd != *name)) {
            let message = format!("--allow-data-loss {name} names no CRD of the release");
            diagnostics.push(Diagnostic::warning(Code::UnusedConsent, message).maybe_help(did_you_mean(name, crds())));
        }
        for selector in &self.context.options.consent.recreate {
            match plan.changes().find(|change| selector.matches(&change.id)) {
                Some(Change { crd: Some(_), id, .. }) => {
                    let message = "--recreate cannot replace a CRD, since that would delete all of its objects";
                    diagnostics.push(Diagnostic::error(Code::CrdIdentity, message).object(id));
                }
                Some(_) => {}
                None if self.hooks.iter().any(|hook| selector.matches(&self.placed_id(hook))) => {}
                None => {
                    let message = format!("--recreate {selector} names no object of the release");
                    diagnostics.push(Diagnostic::warning(Code::UnusedConsent, message));
                }
            }
        }
    }

    /// The release's workloads that must run before `object` can be written.
    pub fn workloads_admitting(&self, change: &Change) -> Vec<ObjectId> {
        let Task::Write(write) = &change.task else { return Vec::new() };
        let object = &self.objects[write.index];
        let gates = self.gates.iter().filter(|gate| gate.intercepts(change.action.into(), &write.resource, object));
        let comes_first = |id: &&ObjectId| self.changing.get(id).is_none_or(|at| *at < self.order.position(object));
        gates.flat_map(|gate| &gate.workloads).filter(comes_first).cloned().collect()
    }

    /// Whether the server takes the object only after others of its own stage: a binding its role, a token its account.
    pub fn needs_its_stage(&self, change: &Change) -> bool {
        let Task::Write(write) = &change.task else { return false };
        let object = &self.objects[write.index];
        object.kind().ends_with("Binding") || object.annotation("kubernetes.io/service-account.name").is_some()
    }

    /// The server's refusal of a write, at the lines that caused it.
    pub fn explain(&self, write: &Write, error: cluster::Error) -> Vec<Diagnostic> {
        match error.status() {
            Some(_) => self.checks.explain(&self.objects[write.index], error, Vec::new()),
            None => vec![error.into()],
        }
    }

    pub fn workloads_behind(&self, namespace: &str, service: &str) -> Vec<ObjectId> {
        super::admission::workloads_behind(namespace, service, self.objects.iter())
    }
}

impl Plan {
    /// Adds changes to the last step if that is of the same phase, else as a new one.
    pub(super) fn push(&mut self, phase: Phase, changes: Vec<Change>) {
        match self.steps.last_mut() {
            _ if changes.is_empty() => {}
            Some(last) if last.phase == phase => last.changes.extend(changes),
            _ => self.steps.push(Step { phase, changes }),
        }
    }
}
