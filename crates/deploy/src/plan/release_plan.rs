//! One release's part of a plan.

use std::collections::HashSet;
use std::sync::OnceLock;

use plimsoll_check::{IgnoreRule, Readiness};
use plimsoll_core::diagnostic::Diagnostic;
use plimsoll_core::object::{Object, ObjectId, Order, Secrets};
use serde::{Deserialize, Serialize};

use super::checks::Checks;
use super::crd::{CrdContext, CrdPeers};
use super::deferral::Schedule;
use super::early_dry_runs::EarlyDryRuns;
use super::fingerprint::fingerprint;
use super::{Change, ChangeSet, Operation, PlanOptions, Precondition, Task, Write};
use crate::cluster;
use crate::release::helm::HelmRelease;
use crate::release::{Fingerprint, InventoryEntry, Record, ReleaseId, RenderedAs, RevisionAction, RevisionDetails};

#[derive(Serialize, Deserialize)]
pub struct ReleasePlan {
    pub release: ReleaseId,
    pub operation: Operation,
    pub options: PlanOptions,
    pub change_set: ChangeSet,
    /// The releases of the plan that must be done before this one starts.
    pub after: Vec<ReleaseId>,
    /// Its CRDs and namespaces are written before any release starts, since one that comes first uses them.
    pub goes_ahead: bool,

    /// The record as it was read. The plan holds only as long as nobody else has written that.
    pub record: Record,
    /// `None` for a delete, which adds no revision.
    pub revision: Option<NewRevision>,
    /// Helm's release of the same name, which is retired once the run has succeeded.
    pub helm: Option<HelmRelease>,

    /// The manifests in apply order, with their namespaces; neither CRDs nor hooks.
    pub objects: Vec<Object>,
    pub hooks: Vec<Object>,
    pub order: Order,
    pub readiness: Vec<Readiness>,
    #[serde(default)]
    pub ignore: Vec<IgnoreRule>,
    /// The secrets in the manifests. The record remembers the fields that hold them.
    pub secrets: Secrets,
    /// All that must not be shown: those secrets, and the ones that are replaced in the cluster.
    pub hidden: Secrets,

    /// With these two, an object can be diffed again just before its write.
    pub(super) checks: Checks,
    pub schedule: Schedule,

    /// Empty once the objects have been diffed.
    #[serde(skip)]
    pub(super) early_dry_runs: EarlyDryRuns,
    #[serde(skip)]
    pub(super) writes_anything: OnceLock<bool>,
}

/// What a run adds to the release's history.
#[derive(Clone, Serialize, Deserialize)]
pub struct NewRevision {
    pub action: RevisionAction,
    /// The package's name and version.
    pub package: String,
    /// `None` if the templates cannot see the revision.
    pub rendered_as: Option<RenderedAs>,
    pub details: Option<RevisionDetails>,
}

impl ReleasePlan {
    /// A plan with no manifests and no changes yet.
    pub(crate) fn new(release: ReleaseId, operation: Operation, options: PlanOptions, record: Record) -> Self {
        Self {
            release,
            operation,
            options,
            change_set: ChangeSet::default(),
            after: Vec::new(),
            goes_ahead: false,
            record,
            revision: None,
            helm: None,
            objects: Vec::new(),
            hooks: Vec::new(),
            order: Order::default(),
            readiness: Vec::new(),
            ignore: Vec::new(),
            secrets: Secrets::default(),
            hidden: Secrets::default(),
            checks: Checks::default(),
            schedule: Schedule::default(),
            early_dry_runs: EarlyDryRuns::default(),
            writes_anything: OnceLock::new(),
        }
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.change_set.changes()
    }

    /// Only for a plan that is finished, since the first answer is kept.
    pub fn writes_anything(&self) -> bool {
        *self.writes_anything.get_or_init(|| self.changes_the_release() || self.changes_its_inputs())
    }

    /// Other values, another version or another `--history-max` get a revision even if they change no object. A
    /// revision that recorded no values cannot be compared, so it is replaced only on request.
    fn changes_its_inputs(&self) -> bool {
        let Some(NewRevision { package, details: Some(details), .. }) = &self.revision else { return false };
        let differs = match self.record.revisions().last().and_then(|last| last.inputs.as_ref()) {
            Some(recorded) => *recorded != details.fingerprint(package),
            None => self.options.reset_values,
        };
        differs || self.options.history_max.is_some_and(|limit| self.record.history_max() != Some(limit))
    }

    /// The record alone may need a write: to end a revision that a crash left open, or to let go of an object.
    pub(super) fn changes_the_release(&self) -> bool {
        self.change_set.changes_anything()
            || self.change_set.changes_members_of(&self.record.inventory)
            || !self.record.is_settled()
            || self.helm.is_some()
            || self.operation == Operation::Delete
    }

    pub fn crd_context(&self) -> CrdContext<'_> {
        let (consent, server) = (&self.options.consent, self.checks.server());
        let ends_the_release = self.operation == Operation::Delete;
        let (release, peers) = (self.release.to_string(), CrdPeers::default());
        CrdContext { release, consent, objects: &self.objects, peers, server, ends_the_release }
    }

    /// The inventory's entry for an object as a write of `payload` has left it.
    pub fn entry_after(&self, payload: &Object, live: &Object) -> InventoryEntry {
        self.entry(live, fingerprint(payload, live))
    }

    pub(super) fn entry(&self, live: &Object, fingerprint: Fingerprint) -> InventoryEntry {
        InventoryEntry {
            uid: Some(Precondition::of(live).uid),
            fingerprint: Some(fingerprint),
            masked: self.secrets.paths_in(&live.node),
            ..InventoryEntry::ahead(live, &self.order)
        }
    }

    /// The release's workloads that serve a webhook which will see the change, and so must run before it.
    pub fn workloads_admitting(&self, change: &Change) -> Vec<ObjectId> {
        let Task::Write(write) = &change.task else { return Vec::new() };
        let (object, Schedule { admission_hooks, writes, .. }) = (&self.objects[write.index], &self.schedule);
        let hooks = admission_hooks
            .iter()
            .filter(|it| it.is_own && it.intercepts(change.action.into(), &write.resource, object));
        let comes_first = |id: &&ObjectId| writes.get(id).is_none_or(|at| *at < self.order.position(object));
        hooks.flat_map(|hook| &hook.workloads).filter(comes_first).cloned().collect()
    }

    /// Its manifests that may decide whether a later release's objects in `namespaces` are admitted.
    pub(super) fn admission_manifests(&self, namespaces: &HashSet<&str>) -> Vec<&Object> {
        let matters = |object: &&Object| {
            object.is("admissionregistration.k8s.io", "MutatingWebhookConfiguration")
                || (object.is("", "Namespace") && namespaces.contains(object.name()))
        };
        self.objects.iter().filter(matters).collect()
    }

    /// Whether the server takes the object only after others of its own stage: a binding its role, a token its account.
    pub fn comes_last_in_its_stage(&self, change: &Change) -> bool {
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
}
