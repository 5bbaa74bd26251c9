//! Decides what applying one manifest would do, and whether it may.

pub(super) mod expired_job;

use std::sync::Arc;

use plimsoll_check as check;
use plimsoll_check::schema::Conversion;
use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Result, Text};
use plimsoll_core::object::{Object, is_built_in_group};

use super::change::content;
use super::dry_run::{DryRun, DryRunner, Method, ServerAnswer, Validator};
use super::fields::FieldSet;
use super::fingerprint::fingerprint;
use super::immutable::RefusedUpdate;
use super::payload::payload;
use super::replicas::Replicas;
use super::task::{Handover, Overwrite, Precondition, Task, Write};
use super::{Action, Change, Operation, PackedNode, Refusal, ReleasePlan, adopt, leftover, merge, replicas, versions};
use crate::cluster::{self, Preview, Resource};
use crate::release;
use crate::release::{Fingerprint, InventoryEntry, JobOutcome, ReleaseId};

/// How often an object that changes while it is diffed is read again.
const REREADS: usize = 3;

pub struct ObjectDiff {
    pub change: Change,
    pub diagnostics: Vec<Diagnostic>,
    /// The server's refusal, if that is among the diagnostics.
    pub refusal: Option<cluster::Error>,
    /// The server filled in a default of the CRD as it was before this run.
    pub is_outdated: bool,
}

impl ObjectDiff {
    /// The change, or the errors that forbid it.
    pub fn into_result(self) -> Result<Change, Vec<Diagnostic>> {
        let errors: Vec<_> = self.diagnostics.into_iter().filter(Diagnostic::is_error).collect();
        if errors.is_empty() { Ok(self.change) } else { Err(errors) }
    }
}

/// The state of one diff.
struct ObjectDiffer<'a> {
    cluster: &'a Preview,
    plan: &'a ReleasePlan,
    index: usize,
    resource: &'a Arc<Resource>,
    runner: DryRunner<'a>,
    /// The inventory's entry as the run found it.
    recorded: Option<&'a InventoryEntry>,
    method: Method,
    is_foreign: bool,
    moves_from: Option<&'a str>,
    leftovers: Vec<Path>,
    notes: Vec<String>,
    diagnostics: Vec<Diagnostic>,
}

/// Diffs the manifest at `index` against `live`, which it reads again if the object changes meanwhile.
///
/// An object of the release `moves_from` is taken without consent.
///
/// It fails only if the run cannot go on. A refusal is part of the diff.
pub(super) fn diff_object(
    cluster: &Preview,
    plan: &ReleasePlan,
    index: usize,
    resource: &Arc<Resource>,
    live: &mut Option<Object>,
    moves_from: Option<&str>,
    validator: Validator,
) -> Result<ObjectDiff> {
    let manifest = &plan.objects[index];
    let recorded = plan.record.inventory.get(&manifest.id());
    let mut rereads = 0..REREADS;
    loop {
        let moves_from =
            moves_from.filter(|_| live.as_ref().and_then(|it| it.annotation(release::ANNOTATION)) == moves_from);
        let foreign = live.as_ref().filter(|live| moves_from.is_none() && !belongs_to(&plan.release, recorded, live));
        let adopted = foreign.and_then(|live| adopt::take_over(live, true));
        let payload = payload_for(plan, manifest, adopted.as_ref().or(live.as_ref()));
        let differ = ObjectDiffer {
            cluster,
            plan,
            index,
            resource,
            runner: DryRunner::new(cluster, plan, resource, manifest, payload, validator),
            recorded,
            method: Method::default(),
            is_foreign: foreign.is_some(),
            moves_from,
            leftovers: Vec::new(),
            notes: Vec::from_iter(moves_from.map(|owner| format!("moves from release {owner}"))),
            diagnostics: Vec::new(),
        };
        let (diff, basis) = match live.as_ref() {
            Some(live) => differ.update(live, adopted)?,
            None => differ.create()?,
        };
        // A dry-run starts from the stored object, so a controller's write since our read would pass for ours.
        let is_stale = basis.is_some_and(|basis| live.as_ref().map(Precondition::of).as_ref() != Some(&basis));
        if !is_stale || rereads.next().is_none() {
            return Ok(diff);
        }
        let read = cluster.api(resource, manifest.namespace()).get(manifest.name());
        *live = read.map_err(|error| error.during(&format!("read {}", manifest.id())))?;
    }
}

/// The [`payload`] without what its schema has no place for.
pub(super) fn payload_for(plan: &ReleasePlan, manifest: &Object, live: Option<&Object>) -> Object {
    let mut payload = payload(manifest, live, &plan.release);
    plan.checks.drop_nulls(&mut payload);
    plan.checks.schema(manifest).iter().for_each(|schema| check::remove_duplicate_items(schema, &mut payload));
    payload
}

fn belongs_to(release: &ReleaseId, recorded: Option<&InventoryEntry>, live: &Object) -> bool {
    match live.annotation(release::ANNOTATION) {
        Some(owner) => owner == release.to_string(),
        // Someone has stripped the annotation, which the apply puts right like any other edit.
        None => recorded.is_some_and(|entry| {
            entry.fingerprint.is_some() && entry.uid.as_ref() == Some(&Precondition::of(live).uid)
        }),
    }
}

/// A diff, and the stored object on which the server based its dry-run, if there was one.
type Diffed = (ObjectDiff, Option<Precondition>);

impl ObjectDiffer<'_> {
    fn create(self) -> Result<Diffed> {
        let dry_run = self.runner.try_create()?;
        Ok(self.conclude(Action::Create, None, dry_run))
    }

    /// `adopted` is `live` with the fields of Helm and kubectl made ours, if it is foreign and has such fields.
    fn update(mut self, live: &Object, adopted: Option<Object>) -> Result<Diffed> {
        let is_ours = !self.is_foreign;
        if self.needs_adopt(live) {
            self.adopt_or_refuse(live);
        }
        if let Some(replacement) = self.rerun(live)? {
            return Ok(self.conclude(Action::Recreate, Some(live), replacement));
        }
        let taken = if is_ours { adopt::take_over(live, false) } else { adopted };
        let base = taken.as_ref().unwrap_or(live);
        self.runner.leave_frozen_lists(live);
        self.runner.leave_ignored_fields(base);
        if is_ours && let Some(fingerprint) = self.still_matching(live) {
            let broken_rules = self.runner.broken_rules(live);
            if !broken_rules.iter().any(Diagnostic::is_error) {
                self.diagnostics.extend(self.plan.checks.warnings(self.runner.manifest).chain(broken_rules));
                tracing::debug!("{}: skipped, since its fingerprint shows that neither side has changed", live.id());
                return Ok((self.unchanged(live, fingerprint), None));
            }
        }
        self.runner.replicas = replicas::to_keep(self.cluster, self.plan, base, &self.runner.payload)?;
        self.method.by_patch = taken.is_some() || self.runner.needs_a_patch(base);

        let mut dry_run = self.runner.try_update(base, self.method)?;
        if dry_run.finds_the_stored_object_unfit() {
            self.method.by_patch = true;
            dry_run = self.runner.try_update(base, self.method)?;
        }
        if !dry_run.conflicts.is_empty() {
            let conflicts = std::mem::take(&mut dry_run.conflicts);
            self.method.force = true;
            dry_run = self.runner.try_update(base, self.method)?;
            if let Some(replacement) = self.replacement(live, &dry_run)? {
                return Ok(self.conclude(Action::Recreate, Some(live), replacement));
            }
            self.take_or_refuse(conflicts);
        }
        if dry_run.is_invalid() && dry_run.immutable_fields().is_empty() {
            dry_run = self.without_leftovers(base, dry_run)?;
        }
        if let Some(replacement) = self.replacement(live, &dry_run)? {
            return Ok(self.conclude(Action::Recreate, Some(live), replacement));
        }
        self.warn_of_stored_state(base, &dry_run.after)?;
        if let Some(Replicas { path, count }) = &self.runner.replicas {
            self.notes.push(format!("keeps {path} at {count}, for the autoscaler to change"));
        }

        let is_same = content(&dry_run.after) == content(live);
        if is_ours && taken.is_none() && is_same && dry_run.passes() && self.keeps_its_fields(live, &dry_run) {
            self.diagnostics.extend(self.runner.diagnostics(dry_run));
            tracing::debug!("{}: skipped, since the dry-run changes nothing", live.id());
            let fingerprint = fingerprint(&self.runner.payload, live);
            return Ok((self.unchanged(live, fingerprint), None));
        }
        if is_ours && is_same && matches!(dry_run.answer, ServerAnswer::Accepted) {
            self.notes.push(Change::ONLY_FIELD_OWNERS.into());
        }
        Ok(self.conclude(Action::Update, Some(live), dry_run))
    }

    /// The cluster adds a ServiceAccount to each new namespace, and may get there first. That one needs no consent.
    fn needs_adopt(&self, live: &Object) -> bool {
        let is_default_service_account = live.is("", "ServiceAccount") && live.name() == "default";
        self.is_foreign && !(is_default_service_account && self.plan.schedule.namespace_is_missing(live.namespace()))
    }

    fn adopt_or_refuse(&mut self, live: &Object) {
        if Refusal::ForeignObject.is_lifted_by(&self.plan.options.consent) {
            self.notes.push(Change::ADOPTED.into());
            self.diagnostics.extend(adopt::helm_warning(live, &self.plan.release));
        } else {
            self.diagnostics.push(adopt::refusal(self.runner.manifest, live, &self.plan.release));
        }
    }

    /// The recorded hashes, if they show that neither the manifest nor our fields have changed.
    fn still_matching(&self, live: &Object) -> Option<Fingerprint> {
        let recorded = self.recorded?.fingerprint.as_ref()?;
        let is_settled = self.moves_from.is_none()
            && !self.plan.schedule.redefined.contains(self.runner.manifest)
            && live.metadata()["deletionTimestamp"].is_null();
        is_settled.then(|| fingerprint(&self.runner.payload, live)).filter(|now| now == recorded)
    }

    /// A field that we start or stop setting, to the value that it has anyway, still changes hands.
    fn keeps_its_fields(&self, live: &Object, dry_run: &DryRun) -> bool {
        let recorded = self.recorded.and_then(|entry| entry.fingerprint.as_ref());
        match dry_run.answer {
            _ if self.runner.replicas.is_some() || versions::hides_a_field_of_ours(live) => false,
            ServerAnswer::Accepted if dry_run.patch.is_none() => {
                FieldSet::ours(&dry_run.after).values(&dry_run.after.node) == FieldSet::ours(live).values(&live.node)
            }
            _ => recorded.is_some_and(|it| it.manifest == fingerprint(&self.runner.payload, live).manifest),
        }
    }

    fn take_or_refuse(&mut self, conflicts: Vec<merge::Conflict>) {
        let (refusal, flag) = (Refusal::FieldConflict, Refusal::FieldConflict.flag());
        let help = match self.plan.operation {
            Operation::Rollback => format!("pass {flag} to give it the value of the earlier revision"),
            _ => format!("leave the field out to yield it, or pass {flag} to take it"),
        };
        for merge::Conflict { field, manager } in conflicts {
            if refusal.is_lifted_by(&self.plan.options.consent) {
                self.notes.push(format!("takes {field} from {manager}"));
                continue;
            }
            let error = refusal.error(format!("{field} belongs to {manager}, which gave it another value"));
            self.diagnostics.push(self.runner.payload.blame(field, error.help(help.clone())));
        }
    }

    /// Looks for stored values that nobody owns and without which the object would be valid.
    fn without_leftovers(&mut self, base: &Object, failed: DryRun) -> Result<DryRun> {
        let merged = self.runner.merged(base);
        let mut accepts = |candidate: &Object| Ok(self.runner.try_result(base, candidate.clone())?.passes());
        let Some(removal) = leftover::find(base, &self.runner.payload, &merged, &mut accepts)? else {
            return Ok(failed);
        };
        self.notes.extend(removal.paths.iter().map(|path| format!("removes {path}, a leftover that makes it invalid")));
        self.leftovers = removal.paths;
        self.runner.try_result(base, removal.stored)
    }

    /// If only a new object can be what the manifest says, the dry-run of that one.
    fn replacement(&mut self, live: &Object, update: &DryRun) -> Result<Option<DryRun>> {
        let consent = Refusal::Immutable(&live.id()).is_lifted_by(&self.plan.options.consent);
        let immutable = update.immutable_fields();
        if !update.is_invalid() || (immutable.is_empty() && !consent) {
            return Ok(None);
        }
        let refused = RefusedUpdate { live, payload: &self.runner.payload, after: &update.after };
        if !consent || refused.reason_not_to_recreate().is_some() {
            if immutable.is_empty() {
                return Ok(None);
            }
            self.diagnostics.extend(refused.errors(self.cluster, immutable));
        }
        self.method = Method::default();
        self.runner.prepare_to_replace(live)?;
        self.runner.try_replace(live).map(Some)
    }

    /// If `live` is a failed Job that `--recreate` names, the dry-run of a new one. Its manifest need not have changed.
    fn rerun(&mut self, live: &Object) -> Result<Option<DryRun>> {
        let has_failed = live.is("batch", "Job") && JobOutcome::of(live) == JobOutcome::Failed;
        if !has_failed || !self.plan.options.consent.may_recreate(&live.id()) {
            return Ok(None);
        }
        if live.is_kept() || self.runner.payload.is_kept() {
            let warning = Diagnostic::warning(Code::UnusedConsent, "--recreate leaves it, because it is marked keep");
            self.diagnostics.push(warning.object(live).help("to run it again, first remove it with `kubectl delete`"));
            return Ok(None);
        }
        self.notes.push("it has failed, and runs again".into());
        self.runner.prepare_to_replace(live)?;
        self.runner.try_replace(live).map(Some)
    }

    fn warn_of_stored_state(&mut self, live: &Object, after: &Object) -> Result<()> {
        // Only a CRD's schema has every default in it.
        if let Some(schema) = self.runner.schema.as_deref().filter(|_| !is_built_in_group(live.group())) {
            let replicas = Some(replicas::count_path(self.plan, live));
            for warning in leftover::kept(live, &self.runner.payload, after, schema) {
                if warning.field != replicas || !replicas::is_autoscaled(self.cluster, self.plan, live)? {
                    self.diagnostics.push(warning);
                }
            }
        }
        if !live.metadata()["deletionTimestamp"].is_null() {
            let warning =
                Diagnostic::warning(Code::Terminating, "it is being deleted, and will go once its finalizers finish")
                    .help("apply again when it is gone");
            self.diagnostics.push(self.runner.manifest.blame(Path::parse("metadata.name"), warning));
        }
        Ok(())
    }

    fn unchanged(self, live: &Object, fingerprint: Fingerprint) -> ObjectDiff {
        let entry = self.plan.entry(live, fingerprint);
        // What was a secret stays one while the field keeps its value.
        let masked = self.masked_with(entry.masked.clone());
        let change = Change {
            task: Task::Record(InventoryEntry { masked, ..entry }),
            ..Change::new(Action::Unchanged, live.id())
        };
        ObjectDiff { change, diagnostics: self.diagnostics, refusal: None, is_outdated: false }
    }

    fn masked_with(&self, mut paths: Vec<Path>) -> Vec<Path> {
        paths.extend(self.recorded.iter().flat_map(|entry| entry.masked.iter().cloned()));
        paths.sort();
        paths.dedup();
        paths
    }

    fn conclude(mut self, action: Action, live: Option<&Object>, dry_run: DryRun) -> Diffed {
        let DryRunner { manifest, payload, .. } = &self.runner;
        let precondition = live.map(Precondition::of);
        let entry = InventoryEntry {
            uid: precondition
                .as_ref()
                .filter(|_| action == Action::Update)
                .map(|precondition| precondition.uid.clone()),
            fingerprint: self.recorded.and_then(|entry| entry.fingerprint.clone()),
            masked: self.masked_with(self.plan.secrets.paths_in(&dry_run.after.node)),
            from_helm: self.recorded.is_some_and(|entry| entry.from_helm),
            ..InventoryEntry::ahead(manifest, &self.plan.order)
        };
        let masked = self.masked_with(Vec::new());
        let (resource, payload) = (Arc::clone(self.resource), PackedNode::new(&payload.node));
        let has_one_shape = self.plan.checks.crd(manifest).is_some_and(|crd| crd.conversion == Conversion::None);
        let handover =
            Handover { adopts: self.is_foreign, unifies_versions: has_one_shape || dry_run.has_mixed_versions };
        let overwrite = dry_run.patch.as_ref().map(|it| Overwrite { operations: PackedNode::new(it), handover });
        let outdated = self.runner.outdated_defaults(live.filter(|_| action == Action::Update));
        let is_outdated = outdated.first_in(&dry_run.after).is_some();
        let force = self.method.force;
        let replicas = self.runner.replicas.clone().filter(|_| action == Action::Recreate);
        let adopts = live.is_some_and(|live| self.needs_adopt(live));
        let write = Write {
            index: self.index,
            resource,
            payload,
            entry,
            precondition,
            force,
            adopts,
            moves_from: self.moves_from.map(Text::from),
            leftovers: self.leftovers,
            replicas,
            overwrite,
            outdated,
        };
        let change = Change {
            predicted: self.runner.validator == Validator::Local,
            notes: self.notes,
            masked,
            task: Task::Write(Box::new(write)),
            ..Change::new(action, manifest.id()).between(live, Some(&dry_run.after))
        };
        let is_stored = action != Action::Recreate && !dry_run.after.metadata()["resourceVersion"].is_null();
        let basis = (is_stored && matches!(dry_run.answer, ServerAnswer::Accepted) && !change.predicted)
            .then(|| Precondition::of(&dry_run.after));
        let refusal = dry_run.refusal().cloned();
        self.diagnostics.extend(self.runner.diagnostics(dry_run));
        (ObjectDiff { change, diagnostics: self.diagnostics, refusal, is_outdated }, basis)
    }
}
