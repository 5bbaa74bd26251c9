//! `test`: runs the test hooks that the latest revision stored.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::object::{HookEvent, Object, ObjectId, Secrets};
use serde::Serialize;

use super::ready::JobWatch;
use super::{Event, Executor, Failure, OnEvent};
use crate::cluster::{Cluster, Preview, Resource};
use crate::plan::{Operation, PlanOptions, ReleasePlan, Retry};
use crate::release::{self, Lock, Record, ReleaseId};

/// A Job that retries has many Pods, and the last ones say enough.
const PODS_SHOWN: usize = 3;

/// The test hooks of a release, in the order in which they run.
pub struct ReleaseTests {
    pub hooks: Vec<Object>,
    /// What must not be shown of them, or of their logs.
    pub secrets: Secrets,
    release: ReleaseId,
    record: Record,
}

#[derive(Serialize)]
pub struct TestHookResult {
    pub object: ObjectId,
    pub outcome: TestHookOutcome,
    pub logs: Vec<ContainerLog>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TestHookOutcome {
    Passed,
    Failed,
    /// An earlier one failed.
    Skipped,
}

#[derive(Serialize)]
pub struct ContainerLog {
    pub pod: String,
    pub container: String,
    pub text: String,
}

impl ReleaseTests {
    pub fn load(cluster: &Preview, release: ReleaseId) -> Result<Self> {
        let record = Record::load_existing(cluster, &release)?;
        let revision = record.revision(None)?;
        let stored = record.manifests(cluster, revision)?;
        let mut hooks = stored.objects;
        hooks.retain(|object| object.hook().is_some_and(|hook| hook.runs_on(HookEvent::Test)));
        match stored.details {
            Some(details) => hooks.extend(details.tests),
            None if hooks.is_empty() => return Err(record.not_recorded(revision, "tests")),
            None => {}
        }
        hooks.sort_by_cached_key(|hook| {
            (hook.hook().map(|it| it.weight), hook.name().to_owned(), stored.order.position(hook))
        });
        let mut secrets = stored.secrets;
        secrets.add_from(&hooks);
        Ok(Self { hooks, secrets, release, record })
    }

    /// Runs them in turn under the release's lock, and as in Helm stops at the first that fails. The logs of that one
    /// are read, and with `all_logs` those of the others too.
    pub fn run(
        &self,
        cluster: &Cluster,
        all_logs: bool,
        on_event: OnEvent<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<TestHookResult>> {
        if self.hooks.is_empty() {
            return Ok(Vec::new());
        }
        let on_wait = |what: &str| on_event(Event::Waiting(what));
        let _lock = Lock::acquire(cluster, &self.release, &|holder| on_wait(&format!("the lock, held by {holder}")))?;
        // A plan with no steps: running a hook needs only the release's name.
        let plan =
            &ReleasePlan::new(self.release.clone(), Operation::Upgrade, PlanOptions::default(), self.record.clone());
        let retry = Retry::new(cluster, &plan.schedule, Some(&on_wait));
        let executor = Executor::alone(cluster, plan, retry, on_event);

        let (jobs, mut results, mut ran, mut failure) =
            (JobWatch::new(cluster), Vec::new(), Vec::new(), Failure::new());
        for hook in &self.hooks {
            let mut result = TestHookResult { object: hook.id(), outcome: TestHookOutcome::Skipped, logs: Vec::new() };
            if failure.is_empty() {
                match self.run_one(&executor, hook, &jobs) {
                    Ok((resource, created, finished)) => {
                        result.object = created.id();
                        if all_logs || finished.is_err() {
                            result.logs = logs(cluster, &created);
                        }
                        ran.push((resource.into(), created, finished.is_ok()));
                        failure.extend(finished.err().map(|mut error| {
                            if matches!(error.code, Code::NotReady | Code::Timeout) {
                                error.code = Code::TestFailed;
                            }
                            error
                        }));
                    }
                    Err(errors) => failure = errors,
                }
                result.outcome = if failure.is_empty() { TestHookOutcome::Passed } else { TestHookOutcome::Failed };
            }
            results.push(result);
        }
        executor.delete_finished_hooks(&ran, &mut failure);
        diagnostics.extend(failure);
        Ok(results)
    }

    /// Where the hook is served, the hook as it was created, and how it ended.
    fn run_one(
        &self,
        executor: &Executor<'_>,
        hook: &Object,
        jobs: &JobWatch<'_>,
    ) -> Result<(Resource, Object, Result<()>), Failure> {
        let resource = executor.cluster.resource(hook.api_version(), hook.kind());
        let resource = resource.map_err(|error| vec![error.during("look up its kind").object(hook)])?;
        let resource = resource.ok_or_else(|| {
            let message = format!("the server does not serve {} in {}", hook.kind(), hook.api_version());
            vec![Diagnostic::error(Code::UnknownKind, message).object(hook)]
        })?;
        let mut manifest = hook.clone();
        manifest.drop_server_fields();
        manifest.set_annotation(release::ANNOTATION, &self.release.to_string());
        if resource.namespaced && manifest.namespace().is_none() {
            manifest.set_namespace(&self.release.namespace);
        }
        let api = executor.cluster.api(&resource, manifest.namespace());
        let (created, finished) = executor.run_hook(api, &manifest, jobs)?;
        Ok((resource, created, finished))
    }
}

/// Of a Pod, or of a Job's last Pods. A log that cannot be read says so in its place.
fn logs(cluster: &Preview, hook: &Object) -> Vec<ContainerLog> {
    let (resource, namespace) = (Resource::namespaced("v1", "Pod", "pods"), hook.namespace().unwrap_or_default());
    let mut pods = Vec::from_iter(hook.is("", "Pod").then(|| hook.clone()));
    if hook.is("batch", "Job") {
        let labels = hook.node["spec"]["selector"]["matchLabels"].fields();
        let terms = Vec::from_iter(labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))));
        if !terms.is_empty() {
            pods = cluster.api(&resource, Some(namespace)).labels(&terms.join(",")).list().unwrap_or_default();
        }
        pods.sort_by_cached_key(|pod| pod.metadata()["creationTimestamp"].as_str().map(String::from));
    }
    let mut logs = Vec::new();
    for pod in &pods[pods.len().saturating_sub(PODS_SHOWN)..] {
        let spec = &pod.node["spec"];
        for container in spec["initContainers"].items().iter().chain(spec["containers"].items()) {
            let container = container["name"].as_str().unwrap_or_default();
            let text = cluster.pod_log(namespace, pod.name(), container);
            let text = text.unwrap_or_else(|error| format!("(cannot read the log: {error})"));
            logs.push(ContainerLog { pod: pod.name().into(), container: container.into(), text });
        }
    }
    logs
}
