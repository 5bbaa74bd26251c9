//! Tells a refusal that stands from one that an earlier stage of the same run will lift.

mod expired;

use std::sync::Arc;
use std::time::{Duration, Instant};

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Result};
use plimsoll_core::object::{Object, ObjectId};

use super::admission::{AdmissionHook, Verb};
use super::judge::ObjectDiff;
use super::planner::Position;
use super::snapshot::{ReadAhead, Snapshot};
use super::task::Task;
use super::trial::Validator;
use super::{Action, Change, Planner, kinds};
use crate::cluster::{self, Resource};

/// How long the server's caches, and its other replicas, may take to see what an earlier stage wrote.
const CATCH_UP: Duration = Duration::from_secs(5);

impl From<Action> for Verb {
    fn from(action: Action) -> Self {
        match action {
            Action::Create | Action::Recreate => Self::Create,
            Action::Update | Action::Unchanged => Self::Update,
            Action::Delete => Self::Delete,
        }
    }
}

impl Planner<'_> {
    /// Judges each object by the server if it can, and otherwise locally.
    pub(super) fn judge_all(
        &mut self,
        objects: &[(usize, Arc<Resource>)],
        snapshot: &Snapshot,
    ) -> Result<Vec<ObjectDiff>> {
        let cluster = self.context.cluster;
        let mut verdicts = cluster.try_each(objects, |(index, resource)| {
            let manifest = &self.objects[*index];
            let oracle =
                if snapshot.is_unreadable(&manifest.id()) { Validator::Local } else { self.first_oracle(manifest) };
            self.judge_in(snapshot, *index, resource, oracle)
        })?;

        let written = objects.iter().zip(&verdicts).filter(|(_, verdict)| verdict.change.is_write());
        let written = written.map(|((index, _), _)| &self.objects[*index]);
        self.changing = written.map(|object| (object.id(), self.order.position(object))).collect();

        let refused = verdicts.iter().enumerate().filter_map(|(at, verdict)| Some((at, verdict.refusal.as_ref()?)));
        let second = cluster.try_each(&Vec::from_iter(refused), |&(at, refusal)| {
            let (index, resource) = &objects[at];
            let manifest = &self.objects[*index];
            let judge = |oracle| self.judge_in(snapshot, *index, resource, oracle);
            let verdict = match self.will_be_lifted(refusal, manifest, resource, self.order.position(manifest)) {
                true => judge(Validator::Local)?,
                false if refusal.is_webhook_down() => {
                    self.patiently(manifest, Duration::ZERO, || judge(Validator::Server))?
                }
                false => return Ok(None),
            };
            Result::<_>::Ok(Some((at, verdict)))
        })?;
        for (at, verdict) in second.into_iter().flatten() {
            verdicts[at] = verdict;
        }

        for ((index, resource), ObjectDiff { change, .. }) in objects.iter().zip(&mut verdicts) {
            let manifest = &self.objects[*index];
            let mut gates = self.gates_changed_before(self.order.position(manifest));
            change.predicted |=
                change.is_write() && gates.any(|gate| gate.intercepts(change.action.into(), resource, manifest));
        }
        Ok(verdicts)
    }

    fn judge_in(
        &self,
        snapshot: &Snapshot,
        index: usize,
        resource: &Arc<Resource>,
        oracle: Validator,
    ) -> Result<ObjectDiff> {
        let live = snapshot.get(&self.objects[index].id());
        let terminating = live.as_ref().is_some_and(Object::is_terminating);
        let mut verdict = self.judge(index, resource, live, oracle)?;
        verdict.change.terminating = terminating;
        Ok(match self.expired_job(&verdict.change) {
            Some(change) => ObjectDiff { change, diagnostics: Vec::new(), refusal: None, is_outdated: false },
            None => verdict,
        })
    }

    pub(super) fn first_oracle(&self, manifest: &Object) -> Validator {
        let is_homeless = manifest.namespace().is_some_and(|namespace| self.missing_namespaces.contains(namespace));
        if is_homeless || self.kinds.is_redefined(manifest) { Validator::Local } else { Validator::Server }
    }

    /// Whether the server refuses only for want of something that this run does before `position`.
    pub(super) fn will_be_lifted(
        &self,
        refusal: &cluster::Error,
        object: &Object,
        resource: &Resource,
        position: Position,
    ) -> bool {
        let Some(status) = refusal.status() else { return false };
        if refusal.is_webhook_down() {
            return status.is_conversion_failure() || self.gates.iter().any(|gate| gate.is_named_in(status));
        }
        let mut gates = self.gates_changed_before(position);
        if status.is_denial() {
            return gates.any(|gate| gate.is_named_in(status));
        }
        if status.code == 422 {
            let only_lacks =
                !status.causes.is_empty() && status.causes.iter().all(|it| it.reason == "FieldValueRequired");
            return only_lacks && gates.any(|gate| gate.mutates && gate.intercepts(Verb::Create, resource, object));
        }
        let comes_first = |id: &ObjectId| self.changing.get(id).is_some_and(|at| *at <= position);
        matches!(status.code, 403 | 404) && prerequisites(object).iter().any(comes_first)
    }

    fn gates_changed_before(&self, position: Position) -> impl Iterator<Item = &AdmissionHook> {
        let changes_first = move |id: &ObjectId| self.changing.get(id).is_some_and(|at| *at < position);
        self.gates.iter().filter(move |gate| gate.parts().any(changes_first))
    }

    /// Has the server judge the doubtful ones among `changes`, against the cluster as it is now.
    pub fn judge_again(
        &self,
        changes: &[&Change],
        is_doubtful: impl Fn(&Change) -> bool,
    ) -> Result<Vec<Option<ObjectDiff>>> {
        let cluster = self.context.cluster;
        let mut cases = Vec::new();
        for change in changes {
            cases.push(match &change.task {
                Task::Write(write) if is_doubtful(change) => {
                    Some((&change.id, write.index, self.await_resource(&write.resource, &self.objects[write.index])?))
                }
                _ => None,
            });
        }
        let wanted = cases.iter().flatten().map(|(id, _, resource)| (*id, &**resource));
        let snapshot = Snapshot::read(cluster, wanted, ReadAhead::default())?;
        cluster.try_each(&cases, |case| {
            let Some((id, index, resource)) = case else { return Ok(None) };
            let manifest = &self.objects[*index];
            let read = || cluster.api(resource, manifest.namespace()).get(manifest.name());
            let live = match snapshot.is_unreadable(id) {
                true => self.until_possible(manifest, read).map_err(|error| error.during(&format!("read {id}")))?,
                false => snapshot.get(id),
            };
            self.patiently(manifest, CATCH_UP, || self.judge(*index, resource, live.clone(), Validator::Server))
                .map(Some)
        })
    }

    /// The `planned` resource, or if that only stood in for one that an earlier step brings, the real one.
    pub fn await_resource(&self, planned: &Arc<Resource>, manifest: &Object) -> Result<Arc<Resource>> {
        if !kinds::is_stand_in(planned) {
            return Ok(Arc::clone(planned));
        }
        let (cluster, Resource { api_version, kind, .. }) = (self.context.cluster, &**planned);
        let mut patience = cluster.backoff();
        loop {
            match cluster.resource(api_version, kind) {
                Ok(Some(resource)) => return Ok(Arc::new(resource)),
                Err(error) if error.ends_the_run() => return Err(error.into()),
                _ => _ = self.waits_for(&format!("the kind {kind} in {api_version}")),
            }
            patience.pause().map_err(|error| {
                let cluster::Error::TimedOut { after } = error else { return error.into() };
                let message = format!("the server still has no kind {kind} in {api_version} after {after:?}");
                let help =
                    "see why the hook, operator or API service that should bring it does not, or raise --timeout";
                manifest.blame(Path::parse("kind"), Diagnostic::error(Code::UnknownKind, message).help(help))
            })?;
            cluster.rediscover(manifest.group());
        }
    }

    /// Repeats `judge` while what is wrong with the verdict is something that time cures.
    fn patiently(
        &self,
        manifest: &Object,
        catch_up: Duration,
        judge: impl Fn() -> Result<ObjectDiff>,
    ) -> Result<ObjectDiff> {
        let mut patience = self.context.cluster.backoff();
        loop {
            let verdict = judge()?;
            let may_pass = |refusal| self.is_premature(refusal, manifest, patience.elapsed() < catch_up);
            let is_early =
                verdict.refusal.as_ref().is_some_and(may_pass) || (verdict.is_outdated && self.may_still_lag());
            if !is_early {
                return Ok(verdict);
            }
            // One more wait for each of a thousand objects would multiply the timeout.
            if let Err(error) = patience.pause() {
                let refusal = verdict.diagnostics.into_iter().find(|diagnostic| diagnostic.is_error());
                let refusal = refusal.filter(|_| matches!(error, cluster::Error::TimedOut { .. }));
                return Err(refusal.map_or_else(|| error.clone().into(), |refusal| refusal.note(error.to_string())));
            }
        }
    }

    /// Repeats a request for `object` while the refusal is one that time cures. A webhook's denial never is.
    pub fn until_possible<T>(&self, object: &Object, request: impl Fn() -> cluster::Result<T>) -> cluster::Result<T> {
        let mut patience = self.context.cluster.backoff();
        loop {
            match request() {
                Err(refusal) if self.is_premature(&refusal, object, patience.elapsed() < CATCH_UP) => {
                    patience
                        .pause()
                        .map_err(|error| if let cluster::Error::Cancelled(_) = error { error } else { refusal })?;
                }
                answer => return answer,
            }
        }
    }

    /// Whether a server that has filled in an outdated default may yet catch up. All objects share the one wait, since
    /// a mutating webhook may set the same value for good.
    pub fn may_still_lag(&self) -> bool {
        self.lag_noticed.get_or_init(Instant::now).elapsed() < CATCH_UP.min(self.context.cluster.timeout() / 2)
    }

    /// Says what the run is waiting for, if it is one that waits.
    fn waits_for(&self, what: &str) -> bool {
        self.context.on_wait.inspect(|on_wait| on_wait(what)).is_some()
    }

    fn is_premature(&self, refusal: &cluster::Error, object: &Object, may_lag: bool) -> bool {
        let Some(status) = refusal.status() else { return false };
        if refusal.is_webhook_down() {
            let webhook = status
                .unreachable_webhook()
                .map_or("the conversion webhook".into(), |name| format!("the webhook {name}"));
            return self.waits_for(&webhook);
        }
        let changes = |id: &ObjectId| self.changing.contains_key(id);
        let is_new_policy =
            |gate: &AdmissionHook| gate.is_policy() && gate.is_named_in(status) && gate.parts().any(changes);
        let in_new_namespace = object.namespace().is_some_and(|namespace| self.missing_namespaces.contains(namespace));
        may_lag
            && match status.code {
                _ if status.is_denial() => self.gates.iter().any(is_new_policy),
                403 | 404 if in_new_namespace || prerequisites(object).iter().any(changes) => true,
                404 | 422 | 400 | 500 => self.kinds.is_redefined(object),
                _ => false,
            }
    }
}

/// The objects that must exist, as they will be, for the server to admit this one.
fn prerequisites(object: &Object) -> Vec<ObjectId> {
    let (namespace, spec) = (object.namespace(), &object.node["spec"]);
    let named =
        |api_version, kind, namespace, name: Option<&str>| Some(ObjectId::new(api_version, kind, namespace, name?));
    let ids = match (object.group(), object.kind()) {
        ("", "Pod") => {
            let account =
                [&spec["serviceAccountName"], &spec["serviceAccount"]].into_iter().find_map(|name| name.as_str());
            vec![
                named("v1", "ServiceAccount", namespace, account.filter(|name| !name.is_empty()).or(Some("default"))),
                named("scheduling.k8s.io/v1", "PriorityClass", None, spec["priorityClassName"].as_str()),
                named("node.k8s.io/v1", "RuntimeClass", None, spec["runtimeClassName"].as_str()),
            ]
        }
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => {
            let role = &object.node["roleRef"];
            let kind = role["kind"].as_str().unwrap_or_default();
            vec![named(object.api_version(), kind, namespace.filter(|_| kind == "Role"), role["name"].as_str())]
        }
        _ => Vec::new(),
    };
    ids.into_iter().flatten().collect()
}
