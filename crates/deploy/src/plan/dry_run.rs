//! Tries a write without making it: by the offline checks, and where it can be asked, by the server.

use std::sync::Arc;

use plimsoll_check::schema::Schema;
use plimsoll_core::diagnostic::{Diagnostic, Path, Result};
use plimsoll_core::object::{Object, is_built_in_group};
use plimsoll_core::yaml::Node;
use serde_json::json;

use super::merge::{self, Conflict};
use super::outdated::OutdatedDefaults;
use super::replicas::Replicas;
use super::{ReleasePlan, frozen, ignore, leftover, replicas, reset, versions};
use crate::cluster::{self, Api, Patch, Preconditions, Preview, Resource, Status};

/// A `resourceVersion` that no object has. The server ignores it on a create, and refuses an update.
pub const ONLY_IF_NEW: &str = "1";

/// Where objects are dry-run whose own namespace does not exist yet.
const SUBSTITUTE_NAMESPACE: &str = "default";

/// The metadata that an apply may change.
const WRITABLE_METADATA: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];

/// The ways in which the server, and CRD authors, say that a field is fixed.
const IMMUTABLE: [&str; 7] = [
    "immutable",
    "may not change",
    "may not be changed",
    "cannot change",
    "cannot be changed",
    "are forbidden",
    "updates to ",
];

/// Who decides whether an object is valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Validator {
    Server,
    /// The server cannot check it until an earlier stage has run.
    Local,
}

impl Validator {
    /// [`Self::Local`], with the reason in the log.
    pub fn local(manifest: &Object, reason: &str) -> Self {
        tracing::debug!("{}: predicted, since {reason}", manifest.id());
        Self::Local
    }
}

pub enum ServerAnswer {
    NotAsked,
    Accepted,
    Refused(cluster::Error),
}

pub struct DryRun {
    /// The object as it would be stored: the server's word if it accepted the write, else our prediction.
    pub after: Object,
    pub answer: ServerAnswer,
    /// What the offline checks found, less the errors that the server has overruled.
    pub findings: Vec<Diagnostic>,
    pub conflicts: Vec<Conflict>,
    /// The operations of the JSON patch that was tried in place of an apply.
    pub patch: Option<Node>,
    /// No apply can follow that patch while `managedFields` name several versions.
    pub has_mixed_versions: bool,
}

/// How an update is made.
#[derive(Clone, Copy, Default)]
pub struct Method {
    pub force: bool,
    /// We merge, and send the result as a patch.
    pub by_patch: bool,
}

impl DryRun {
    pub fn refusal(&self) -> Option<&cluster::Error> {
        if let ServerAnswer::Refused(error) = &self.answer { Some(error) } else { None }
    }

    pub fn passes(&self) -> bool {
        self.refusal().is_none() && !self.findings.iter().any(Diagnostic::is_error)
    }

    /// Whether it fails for what the object says, so that a different object might pass.
    pub fn is_invalid(&self) -> bool {
        match self.refusal().and_then(cluster::Error::status) {
            Some(status) => status.code == 422 || status.is_denial(),
            None => !self.passes(),
        }
    }

    pub fn finds_the_stored_object_unfit(&self) -> bool {
        self.refusal().and_then(cluster::Error::status).is_some_and(Status::finds_the_stored_object_unfit)
    }

    /// The fields that were refused for having changed, each with the reason given.
    pub fn immutable_fields(&self) -> Vec<(Path, String)> {
        let causes = self.refusal().and_then(cluster::Error::status).map(|status| &status.causes[..]);
        let reasons: Vec<_> = match causes {
            Some(causes) => causes.iter().map(|cause| (Path::parse(&cause.field), cause.message.as_str())).collect(),
            None => {
                let errors = self.findings.iter().filter(|finding| finding.is_error());
                errors.filter_map(|error| Some((error.field.clone()?, error.message.as_str()))).collect()
            }
        };
        // The reason follows the offending value, which may be pages long, or a secret.
        let brief = |(field, message): (Path, &str)| {
            let reason =
                message.lines().next()?.rsplit(": ").find(|part| IMMUTABLE.iter().any(|it| part.contains(it)))?;
            (!field.is_root()).then(|| (field, reason.to_owned()))
        };
        reasons.into_iter().filter_map(brief).collect()
    }
}

/// Tries the writes of one object.
pub struct DryRunner<'a> {
    cluster: &'a Preview,
    plan: &'a ReleasePlan,
    resource: &'a Resource,
    pub manifest: &'a Object,
    pub payload: Object,
    pub schema: Option<Arc<Schema>>,
    pub validator: Validator,
    /// The count that stays although the manifest has none.
    pub replicas: Option<Replicas>,
    /// The payload as it was, if frozen lists or ignored fields have been taken out of it.
    whole_payload: Option<Object>,
}

impl<'a> DryRunner<'a> {
    pub fn new(
        cluster: &'a Preview,
        plan: &'a ReleasePlan,
        resource: &'a Resource,
        manifest: &'a Object,
        payload: Object,
        validator: Validator,
    ) -> Self {
        let schema = plan.checks.schema(manifest);
        Self { cluster, plan, resource, manifest, payload, schema, validator, replicas: None, whole_payload: None }
    }

    pub fn leave_frozen_lists(&mut self, live: &Object) {
        for path in frozen::lists_as_written(live, self.manifest, self.schema.as_deref()) {
            self.whole_payload.get_or_insert_with(|| self.payload.clone());
            self.payload.node.remove_at(&path);
        }
    }

    /// `live` must already be taken over, so that the fields which become ours keep their values too.
    pub fn leave_ignored_fields(&mut self, live: &Object) {
        let rules = Vec::from_iter(self.plan.ignore.iter().filter(|rule| rule.applies_to(self.manifest)));
        if !rules.is_empty() {
            self.whole_payload.get_or_insert_with(|| self.payload.clone());
            ignore::leave(&rules, &mut self.payload, live, self.schema.as_deref());
        }
    }

    /// Turns from an update of `live` to a new object in its place.
    pub fn prepare_to_replace(&mut self, live: &Object) -> Result<()> {
        if let Some(whole) = self.whole_payload.take() {
            self.payload = whole;
        }
        self.replicas = replicas::to_inherit(self.cluster, self.plan, live, &self.payload)?;
        Ok(())
    }

    pub fn try_create(&self) -> Result<DryRun> {
        let (predicted, findings) = (self.defaulted(self.payload.clone()), self.plan.checks.as_new(self.manifest));
        if self.validator == Validator::Server {
            return self.conclude(predicted, findings, Some(self.apply_to(None)));
        }
        let answer = self.in_substitute_namespace().map(|answer| answer.map(|()| predicted.clone()));
        self.conclude(predicted, findings, answer)
    }

    /// Most of what makes a built-in object invalid does not depend on its namespace, and only the server knows it.
    fn in_substitute_namespace(&self) -> Option<cluster::Result<()>> {
        let namespace_is_missing = self.plan.schedule.namespace_is_missing(self.manifest.namespace());
        let needs_the_server = self.schema.is_none() || is_built_in_group(self.manifest.group());
        if !namespace_is_missing || !needs_the_server || self.plan.schedule.redefined.contains(self.manifest) {
            return None;
        }
        let mut substitute = self.payload.clone();
        substitute.set_namespace(SUBSTITUTE_NAMESPACE);
        *substitute.node.slot("metadata").slot("resourceVersion") = ONLY_IF_NEW.into();
        let api = self.cluster.api(self.resource, Some(SUBSTITUTE_NAMESPACE));
        let is_about_the_object =
            |status: &Status| (status.code == 422 || status.is_schema_mismatch()) && !status.is_denial();
        match api.dry_run().quiet().apply(&substitute) {
            Err(error) if !error.ends_the_run() && !error.status().is_some_and(is_about_the_object) => None,
            answer => Some(answer.map(drop)),
        }
    }

    /// What the update should make of `live`.
    pub fn merged(&self, live: &Object) -> Object {
        self.corrected(live, self.as_applied(live))
    }

    /// Whether an apply alone would give something other than [`Self::merged`].
    pub fn needs_a_patch(&self, live: &Object) -> bool {
        let applied = self.as_applied(live);
        merge::server_merges_wrongly(live, &self.payload, self.schema.as_deref())
            || versions::converts_with_loss(live)
            || self.corrected(live, applied.clone()) != applied
    }

    fn as_applied(&self, live: &Object) -> Object {
        self.defaulted(merge::merge(&self.as_served(live), &self.payload, self.schema.as_deref()))
    }

    fn corrected(&self, live: &Object, mut applied: Object) -> Object {
        match is_built_in_group(live.group()) {
            true => reset::stale_values(live, &self.payload, &mut applied),
            false => leftover::drop_empty_lists(live, &self.payload, &mut applied, self.schema.as_deref()),
        }
        frozen::settle(live, self.manifest, &self.payload, self.schema.as_deref(), &mut applied);
        self.replicas.iter().for_each(|replicas| replicas.set_in(&mut applied));
        self.defaulted(applied)
    }

    /// What a server that still uses the CRD as it was before this run would fill in.
    pub fn outdated_defaults(&self, live: Option<&Object>) -> OutdatedDefaults {
        let Some((old, new)) = self.plan.checks.earlier_schema(self.manifest).zip(self.schema.as_deref()) else {
            return OutdatedDefaults::default();
        };
        let merged = live.map(|live| merge::merge(live, &self.payload, Some(new)));
        OutdatedDefaults::of(&merged.as_ref().unwrap_or(&self.payload).node, &old, new)
    }

    pub fn try_update(&self, live: &Object, method: Method) -> Result<DryRun> {
        let local_conflicts = || match method.force {
            true => Vec::new(),
            false => merge::conflicts(live, &self.payload, self.schema.as_deref()),
        };
        let mut merged = self.merged(live);
        if let Some(refusal) = reset::changes_headlessness(live, &self.payload) {
            return self.conclude(merged, vec![refusal], None);
        }
        // Only the server can tell what a conversion has made of the fields that we wrote in another version.
        if self.validator == Validator::Server
            && method.by_patch
            && versions::hides_a_field_of_ours(live)
            && let Ok(applied) = self.api().force().quiet().apply(&self.payload)
        {
            leftover::drop_as_the_server_does(live, &self.payload, &mut merged, &applied);
        }
        if self.validator == Validator::Local || method.by_patch {
            return Ok(DryRun { conflicts: local_conflicts(), ..self.try_result(live, merged)? });
        }
        let answer = if method.force { self.api().force().apply(&self.payload) } else { self.apply_to(Some(live)) };
        let mut conflicts =
            answer.as_ref().err().and_then(cluster::Error::status).map(conflicts_in).unwrap_or_default();
        // Ours name list items by position, which leads to the line that the user wrote.
        if !conflicts.is_empty() {
            conflicts = Some(local_conflicts()).filter(|ours| ours.len() == conflicts.len()).unwrap_or(conflicts);
        }
        let findings = self.plan.checks.as_update(self.manifest, &merged, &self.as_served(live));
        Ok(DryRun { conflicts, ..self.conclude(merged, findings, Some(answer))? })
    }

    /// Tries turning `live` into `result` by a patch.
    pub fn try_result(&self, live: &Object, result: Object) -> Result<DryRun> {
        let result = self.defaulted(result);
        let findings = self.plan.checks.as_update(self.manifest, &result, &self.as_served(live));
        let patch = Node::from(operations_between(live, &result));
        let applied = (self.validator == Validator::Server).then(|| self.api().force().apply(&self.payload));
        let refusal = applied.as_ref().and_then(|applied| applied.as_ref().err()?.status());
        let has_mixed_versions = refusal.is_some_and(Status::finds_an_entry_of_another_version);
        let answer = applied.map(|applied| {
            // A patch prunes unknown fields and forgives some types, where an apply refuses them.
            match applied {
                Err(error)
                    if error
                        .status()
                        .is_none_or(|it| it.is_schema_mismatch() && !it.finds_the_stored_object_unfit()) =>
                {
                    Err(error)
                }
                _ => self.api().patch(live.name(), &Patch::Json(patch.clone())),
            }
        });
        Ok(DryRun { patch: Some(patch), has_mixed_versions, ..self.conclude(result, findings, answer)? })
    }

    /// Tries deleting `live` and creating the manifest in its place.
    pub fn try_replace(&self, live: &Object) -> Result<DryRun> {
        let mut predicted =
            self.defaulted(merge::replace(&self.as_served(live), &self.payload, self.schema.as_deref()));
        self.replicas.iter().for_each(|replicas| replicas.set_in(&mut predicted));
        let answer = (self.validator == Validator::Server).then(|| {
            self.try_beside(live)?;
            self.api().delete(live.name(), Preconditions::default()).map(|_| predicted.clone())
        });
        self.conclude(predicted, self.plan.checks.as_new(self.manifest), answer)
    }

    /// Tries a hook, which is created rather than applied, and may replace `live`.
    pub fn try_hook(&self, live: Option<&Object>) -> Result<DryRun> {
        let predicted = self.defaulted(self.payload.clone());
        let answer = (self.validator == Validator::Server).then(|| match live {
            Some(live) => self.try_beside(live).map(|()| predicted.clone()),
            None => self.api().create(&self.payload).map(|_| predicted.clone()),
        });
        self.conclude(predicted, self.plan.checks.as_new(self.manifest), answer)
    }

    /// The server checks that the name is free last of all, and quota just before, which `live` still counts against.
    fn try_beside(&self, live: &Object) -> cluster::Result<()> {
        let is_only_in_the_way =
            |status: &Status| status.reason == "AlreadyExists" || status.message.contains("exceeded quota");
        match self.api().create(&without_allocations_of(live, self.payload.clone())) {
            Err(error) if !error.status().is_some_and(is_only_in_the_way) => Err(error),
            _ => Ok(()),
        }
    }

    fn conclude(
        &self,
        predicted: Object,
        mut findings: Vec<Diagnostic>,
        answer: Option<cluster::Result<Object>>,
    ) -> Result<DryRun> {
        let (after, answer) = match answer {
            None => (predicted, ServerAnswer::NotAsked),
            Some(Err(error)) if error.ends_the_run() => return Err(error.into()),
            Some(Err(error)) => (predicted, ServerAnswer::Refused(error)),
            Some(Ok(after)) => {
                findings.retain(|finding| !finding.is_error());
                (after, ServerAnswer::Accepted)
            }
        };
        findings.extend(self.broken_rules(&after));
        // It goes by the labels of a namespace that the server does not have yet.
        if self.validator == Validator::Local && self.plan.schedule.namespace_is_missing(self.manifest.namespace()) {
            findings.extend(self.plan.checks.pod_security(self.manifest));
        }
        Ok(DryRun { after, answer, findings, conflicts: Vec::new(), patch: None, has_mixed_versions: false })
    }

    /// The package's rules that `stored` breaks, at the manifest's lines.
    pub fn broken_rules(&self, stored: &Object) -> Vec<Diagnostic> {
        let locate = |broken: Diagnostic| self.payload.blame(broken.field.clone().unwrap_or_default(), broken);
        self.plan.checks.rules(stored).into_iter().map(locate).collect()
    }

    /// All that a dry-run has to report.
    pub fn diagnostics(&self, dry_run: DryRun) -> Vec<Diagnostic> {
        match dry_run.answer {
            ServerAnswer::Refused(error) => self.plan.checks.explain(&self.payload, error, dry_run.findings),
            _ => dry_run.findings,
        }
    }

    /// `live` as the server will read it once the CRD has changed.
    fn as_served(&self, live: &Object) -> Object {
        let mut served = live.clone();
        if let Some(schema) = self.schema.as_ref().filter(|_| self.plan.schedule.redefined.contains(live)) {
            schema.normalize(&mut served.node);
        }
        served
    }

    fn defaulted(&self, mut object: Object) -> Object {
        if let Some(schema) = &self.schema {
            schema.apply_defaults(&mut object.node);
        }
        object
    }

    fn apply_to(&self, live: Option<&Object>) -> cluster::Result<Object> {
        self.plan.early_dry_runs.answer(&self.payload, live).unwrap_or_else(|| self.api().apply(&self.payload))
    }

    fn api(&self) -> Api<'_> {
        self.cluster.api(self.resource, self.manifest.namespace()).dry_run()
    }
}

/// Each cause reads `conflict with "MANAGER" using VERSION`.
fn conflicts_in(status: &Status) -> Vec<Conflict> {
    let causes = status.causes.iter().filter(|cause| cause.reason == "FieldManagerConflict");
    let manager = |message: &str| message.split('"').nth(1).unwrap_or("another manager").to_owned();
    causes.map(|cause| Conflict { manager: manager(&cause.message), field: Path::parse(&cause.field) }).collect()
}

/// A JSON patch that replaces everything that an apply may change.
fn operations_between(live: &Object, result: &Object) -> Vec<Node> {
    let is_content = |key: &&str| !["apiVersion", "kind", "metadata", "status"].contains(key);
    let mut keys: Vec<_> = live.node.fields().chain(result.node.fields()).map(|(key, _)| key.as_str()).collect();
    keys.sort_unstable();
    keys.dedup();
    let top = keys.into_iter().filter(is_content).map(|key| ("", key, live.node.get(key), result.node.get(key)));
    let metadata =
        WRITABLE_METADATA.map(|key| ("/metadata", key, live.metadata().get(key), result.metadata().get(key)));
    let operation = |(parent, key, old, new): (&str, &str, Option<&Node>, Option<&Node>)| {
        let path = format!("{parent}{}", Path::root().join(key).pointer());
        match (old, new) {
            (_, Some(value)) => Some(json!({"op": "add", "path": path, "value": value}).into()),
            (Some(_), None) => Some(json!({"op": "remove", "path": path}).into()),
            (None, None) => None,
        }
    };
    top.chain(metadata).filter_map(operation).collect()
}

/// A Service cannot be tried with the address and node ports that the one it replaces still holds.
fn without_allocations_of(live: &Object, mut service: Object) -> Object {
    if !live.is("", "Service") {
        return service;
    }
    let (held, spec) = (&live.node["spec"], service.node.slot("spec"));
    for key in ["clusterIP", "clusterIPs", "healthCheckNodePort"] {
        if spec[key] == held[key] && spec["clusterIP"].as_str() != Some("None") {
            spec.remove(key);
        }
    }
    for port in spec.get_mut("ports").and_then(Node::as_list_mut).into_iter().flatten() {
        if held["ports"].items().iter().any(|taken| taken["nodePort"] == port["nodePort"]) {
            port.remove("nodePort");
        }
    }
    service
}
