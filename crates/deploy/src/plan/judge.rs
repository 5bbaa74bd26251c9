//! Decides what applying one manifest would do, and whether it may.

use std::sync::Arc;

use plimsoll_check as check;
use plimsoll_check::schema::Conversion;
use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Result};
use plimsoll_core::object::{Object, is_built_in_group};

use super::change::content;
use super::fields::FieldSet;
use super::fingerprint::fingerprint;
use super::immutable::Refused;
use super::payload::payload;
use super::replicas::Replicas;
use super::task::{Handover, Overwrite, Precondition, Task, Write};
use super::trial::{DryRun, DryRunner, Method, ServerAnswer, Validator};
use super::{Action, Change, Operation, PackedNode, Planner, adopt, leftover, merge, versions};
use crate::cluster::{self, Resource};
use crate::release;
use crate::release::{Fingerprint, InventoryEntry};

/// How often an object that changes while it is judged is read again.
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

/// One manifest on its way to a verdict.
struct ObjectDiffer<'a> {
    planner: &'a Planner<'a>,
    index: usize,
    resource: &'a Arc<Resource>,
    subject: DryRunner<'a>,
    /// The inventory's entry as the run found it.
    recorded: Option<&'a InventoryEntry>,
    method: Method,
    adopts: bool,
    notes: Vec<String>,
    diagnostics: Vec<Diagnostic>,
}

impl Planner<'_> {
    /// Fails only if the run cannot go on; a refusal is part of the verdict.
    pub(super) fn judge(
        &self,
        index: usize,
        resource: &Arc<Resource>,
        mut live: Option<Object>,
        oracle: Validator,
    ) -> Result<ObjectDiff> {
        let manifest = &self.objects[index];
        let mut rereads = 0..REREADS;
        loop {
            let mut payload = payload(manifest, live.as_ref(), self.context.release);
            self.checks.drop_nulls(&mut payload);
            self.checks.schema(manifest).iter().for_each(|schema| check::fold_repeats(schema, &mut payload));
            let case = ObjectDiffer {
                planner: self,
                index,
                resource,
                subject: DryRunner::new(self, resource, manifest, payload, oracle),
                recorded: self.inventory.get(&manifest.id()),
                method: Method::default(),
                adopts: false,
                notes: Vec::new(),
                diagnostics: Vec::new(),
            };
            let (verdict, judged) = match &live {
                Some(live) => case.update(live)?,
                None => case.create()?,
            };
            // A dry-run starts from the stored object, so a controller's write since our read would pass for ours.
            let is_stale = judged.is_some_and(|judged| live.as_ref().map(Precondition::of).as_ref() != Some(&judged));
            if !is_stale || rereads.next().is_none() {
                return Ok(verdict);
            }
            live = self.read_again(manifest, resource)?;
        }
    }

    fn read_again(&self, manifest: &Object, resource: &Resource) -> Result<Option<Object>> {
        let live = self.context.cluster.api(resource, manifest.namespace()).get(manifest.name());
        live.map_err(|error| error.during(&format!("read {}", manifest.id())))
    }

    /// The inventory's entry for an object as a write of `payload` has left it.
    pub fn entry_after(&self, payload: &Object, live: &Object) -> InventoryEntry {
        self.entry(live, fingerprint(payload, live))
    }

    fn entry(&self, live: &Object, fingerprint: Fingerprint) -> InventoryEntry {
        InventoryEntry {
            uid: Some(Precondition::of(live).uid),
            fingerprint: Some(fingerprint),
            masked: self.secrets.paths_in(&live.node),
            ..InventoryEntry::ahead(live, &self.order)
        }
    }
}

/// A verdict, and the stored object on which the server based it, if it did.
type Judged = (ObjectDiff, Option<Precondition>);

impl ObjectDiffer<'_> {
    fn create(self) -> Result<Judged> {
        let trial = self.subject.try_create()?;
        Ok(self.conclude(Action::Create, None, trial))
    }

    fn update(mut self, live: &Object) -> Result<Judged> {
        let is_ours = self.claim(live);
        self.subject.leave_frozen_lists(live);
        if is_ours && let Some(fingerprint) = self.still_matching(live) {
            let broken_rules = self.subject.broken_rules(live);
            if !broken_rules.iter().any(Diagnostic::is_error) {
                self.diagnostics.extend(self.planner.checks.warnings(self.subject.manifest).chain(broken_rules));
                return Ok((self.unchanged(live, fingerprint), None));
            }
        }
        self.adopts = !is_ours;
        let taken = adopt::take_over(live, self.adopts);
        let base = taken.as_ref().unwrap_or(live);
        self.subject.replicas = self.planner.replicas_to_keep(base, &self.subject.payload)?;
        self.method.by_patch = taken.is_some() || self.subject.needs_a_patch(base);

        let mut trial = self.subject.try_update(base, self.method)?;
        if trial.finds_the_stored_object_unfit() {
            self.method.by_patch = true;
            trial = self.subject.try_update(base, self.method)?;
        }
        if !trial.conflicts.is_empty() {
            let conflicts = std::mem::take(&mut trial.conflicts);
            self.method.force = true;
            trial = self.subject.try_update(base, self.method)?;
            if let Some(replacement) = self.replacement(live, &trial)? {
                return Ok(self.conclude(Action::Recreate, Some(live), replacement));
            }
            self.settle_conflicts(conflicts);
        }
        if trial.is_invalid() && trial.immutable_fields().is_empty() {
            trial = self.without_leftovers(base, trial)?;
        }
        if let Some(replacement) = self.replacement(live, &trial)? {
            return Ok(self.conclude(Action::Recreate, Some(live), replacement));
        }
        self.warn_of_stored_state(base, &trial.after)?;
        if let Some(Replicas { path, count }) = &self.subject.replicas {
            self.notes.push(format!("keeps {path} at {count}, for the autoscaler to change"));
        }

        let is_same = content(&trial.after) == content(live);
        if is_ours && taken.is_none() && is_same && trial.passes() && self.keeps_its_fields(live, &trial) {
            self.diagnostics.extend(self.subject.diagnostics(trial));
            let fingerprint = fingerprint(&self.subject.payload, live);
            return Ok((self.unchanged(live, fingerprint), None));
        }
        if is_ours && is_same && matches!(trial.answer, ServerAnswer::Accepted) {
            self.notes.push("no value changes, only which fields plimsoll owns".into());
        }
        Ok(self.conclude(Action::Update, Some(live), trial))
    }

    /// Whether `live` belongs to the release. If not, it is adopted or refused.
    fn claim(&mut self, live: &Object) -> bool {
        let context = self.planner.context;
        let is_ours = match live.annotation(release::ANNOTATION) {
            Some(owner) => owner == context.release.to_string(),
            // Someone has stripped the annotation, which is drift like any other.
            None => self.recorded.is_some_and(|entry| {
                entry.fingerprint.is_some() && entry.uid.as_ref() == Some(&Precondition::of(live).uid)
            }),
        };
        // The cluster adds a ServiceAccount to each new namespace, and may get there first.
        let is_a_gift = live.is("", "ServiceAccount")
            && live.name() == "default"
            && live.namespace().is_some_and(|namespace| self.planner.missing_namespaces.contains(namespace));
        if !is_ours && !is_a_gift {
            match context.options.consent.adopt {
                true => {
                    self.notes.push("adopted".into());
                    self.diagnostics.extend(adopt::caution(live, context.release));
                }
                false => self.diagnostics.push(adopt::refusal(self.subject.manifest, live, context.release)),
            }
        }
        is_ours
    }

    /// The recorded hashes, if they show that neither the manifest nor our fields have changed.
    fn still_matching(&self, live: &Object) -> Option<Fingerprint> {
        let recorded = self.recorded?.fingerprint.as_ref()?;
        let is_settled =
            !self.planner.kinds.is_redefined(self.subject.manifest) && live.metadata()["deletionTimestamp"].is_null();
        is_settled.then(|| fingerprint(&self.subject.payload, live)).filter(|now| now == recorded)
    }

    /// A field that we start or stop setting, to the value that it has anyway, still changes hands.
    fn keeps_its_fields(&self, live: &Object, trial: &DryRun) -> bool {
        let recorded = self.recorded.and_then(|entry| entry.fingerprint.as_ref());
        match trial.answer {
            _ if self.subject.replicas.is_some() || versions::hides_a_field_of_ours(live) => false,
            ServerAnswer::Accepted if trial.patch.is_none() => {
                FieldSet::ours(&trial.after).values(&trial.after.node) == FieldSet::ours(live).values(&live.node)
            }
            _ => recorded.is_some_and(|it| it.manifest == fingerprint(&self.subject.payload, live).manifest),
        }
    }

    fn settle_conflicts(&mut self, conflicts: Vec<merge::Conflict>) {
        let help = match self.planner.operation {
            Operation::Rollback => "pass --force-conflicts to give it the value of the earlier revision",
            _ => "leave the field out to yield it, or pass --force-conflicts to take it",
        };
        for merge::Conflict { field, manager } in conflicts {
            if self.planner.context.options.consent.force_conflicts {
                self.notes.push(format!("takes {field} from {manager}"));
                continue;
            }
            let error =
                Diagnostic::error(Code::Conflict, format!("{field} belongs to {manager}, which gave it another value"))
                    .help(help);
            self.diagnostics.push(self.subject.payload.blame(field, error));
        }
    }

    /// Looks for stored values that nobody owns and without which the object would be valid.
    fn without_leftovers(&mut self, base: &Object, failed: DryRun) -> Result<DryRun> {
        let merged = self.subject.merged(base);
        let mut accepts = |candidate: &Object| Ok(self.subject.try_result(base, candidate.clone())?.passes());
        let Some(removal) = leftover::find(base, &self.subject.payload, &merged, &mut accepts)? else {
            return Ok(failed);
        };
        self.notes.extend(removal.paths.iter().map(|path| format!("removes {path}, a leftover that makes it invalid")));
        self.subject.try_result(base, removal.stored)
    }

    /// If only a new object can be what the manifest says, the trial of that one.
    fn replacement(&mut self, live: &Object, update: &DryRun) -> Result<Option<DryRun>> {
        let consent = self.planner.context.options.consent.may_recreate(&live.id());
        let immutable = update.immutable_fields();
        if !update.is_invalid() || (immutable.is_empty() && !consent) {
            return Ok(None);
        }
        let refused = Refused { live, payload: &self.subject.payload, after: &update.after };
        if !consent || refused.reason_not_to_recreate().is_some() {
            if immutable.is_empty() {
                return Ok(None);
            }
            self.diagnostics.extend(refused.errors(self.planner.context.cluster, immutable));
        }
        self.method = Method::default();
        self.subject.prepare_to_replace(live)?;
        self.subject.try_replace(live).map(Some)
    }

    fn warn_of_stored_state(&mut self, live: &Object, after: &Object) -> Result<()> {
        // Only a CRD's schema has every default in it.
        if let Some(schema) = self.subject.schema.as_deref().filter(|_| !is_built_in_group(live.group())) {
            let replicas = Some(self.planner.replicas_path(live));
            for warning in leftover::kept(live, &self.subject.payload, after, schema) {
                if warning.field != replicas || !self.planner.is_autoscaled(live)? {
                    self.diagnostics.push(warning);
                }
            }
        }
        if !live.metadata()["deletionTimestamp"].is_null() {
            let warning =
                Diagnostic::warning(Code::Terminating, "it is being deleted, and will go once its finalizers finish")
                    .help("apply again when it is gone");
            self.diagnostics.push(self.subject.manifest.blame(Path::parse("metadata.name"), warning));
        }
        Ok(())
    }

    fn unchanged(self, live: &Object, fingerprint: Fingerprint) -> ObjectDiff {
        let entry = self.planner.entry(live, fingerprint);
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

    fn conclude(mut self, action: Action, live: Option<&Object>, trial: DryRun) -> Judged {
        let DryRunner { manifest, payload, .. } = &self.subject;
        let seen = live.map(Precondition::of);
        let entry = InventoryEntry {
            uid: seen.as_ref().filter(|_| action == Action::Update).map(|seen| seen.uid.clone()),
            fingerprint: self.recorded.and_then(|entry| entry.fingerprint.clone()),
            masked: self.masked_with(self.planner.secrets.paths_in(&trial.after.node)),
            from_helm: self.recorded.is_some_and(|entry| entry.from_helm),
            ..InventoryEntry::ahead(manifest, &self.planner.order)
        };
        let masked = self.masked_with(Vec::new());
        let (resource, payload) = (Arc::clone(self.resource), PackedNode::new(&payload.node));
        let has_one_shape = self.planner.checks.crd(manifest).is_some_and(|crd| crd.conversion == Conversion::None);
        let handover = Handover { adopts: self.adopts, unifies_versions: has_one_shape || trial.has_mixed_versions };
        let overwrite = trial.patch.as_ref().map(|it| Overwrite { operations: PackedNode::new(it), handover });
        let outdated = self.subject.outdated_defaults(live.filter(|_| action == Action::Update));
        let is_outdated = outdated.first_in(&trial.after).is_some();
        let force = self.method.force;
        let replicas = self.subject.replicas.clone().filter(|_| action == Action::Recreate);
        let write = Write { index: self.index, resource, payload, entry, seen, force, replicas, overwrite, outdated };
        let change = Change {
            predicted: self.subject.oracle == Validator::Local,
            notes: self.notes,
            masked,
            task: Task::Write(Box::new(write)),
            ..Change::new(action, manifest.id()).between(live, Some(&trial.after))
        };
        let is_stored = action != Action::Recreate && !trial.after.metadata()["resourceVersion"].is_null();
        let judged = (is_stored && matches!(trial.answer, ServerAnswer::Accepted) && !change.predicted)
            .then(|| Precondition::of(&trial.after));
        let refusal = trial.refusal().cloned();
        self.diagnostics.extend(self.subject.diagnostics(trial));
        (ObjectDiff { change, diagnostics: self.diagnostics, refusal, is_outdated }, judged)
    }
}
