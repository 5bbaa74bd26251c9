//! Whether an object is ready, going by the object alone.
//!
//! The conventions are those of kstatus, except that a Job must finish and that a custom resource whose operator has
//! not seen it yet is not ready.

use plimsoll_check::Readiness;
use plimsoll_core::object::{Object, ObjectId, is_built_in_group};
use plimsoll_core::yaml::Node;

use crate::release::{ExpiringJob, JobOutcome};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ready,
    /// It counts as ready, since nothing more will happen to it.
    Idle(String),
    Waiting(String),
    /// More waiting would not help.
    Failed(String),
}

use Verdict::{Failed, Ready, Waiting};

/// Whether an object of this kind can exist without being ready.
pub fn takes_time(id: &ObjectId, rules: &[Readiness]) -> bool {
    !is_built_in_group(id.group())
        || verdict_for_kind(id.group(), &id.kind).is_some()
        || rules_for(id, rules).next().is_some()
}

/// `reports_status` says whether anything is expected to fill in the status of a custom resource that has none.
pub fn of_object(live: &Object, rules: &[Readiness], reports_status: impl FnOnce() -> bool) -> Verdict {
    let id = live.id();
    if let Some(reason) = terminating(live).filter(|_| !is_finished_job(live)) {
        Waiting(reason)
    } else if is_behind(live, &live.node["status"]) {
        Waiting("its controller has not seen the change yet".into())
    } else if rules_for(&id, rules).next().is_some() {
        let verdicts: Vec<_> = rules_for(&id, rules).map(|rule| by_rule(live, rule)).collect();
        let worst =
            verdicts.iter().find(|it| matches!(it, Failed(_))).or_else(|| verdicts.iter().find(|it| **it != Ready));
        worst.cloned().unwrap_or(Ready)
    } else if let Some(check) = verdict_for_kind(live.group(), live.kind()) {
        check(live)
    } else if is_built_in_group(live.group()) {
        Ready
    } else if live.node["status"].fields().next().is_none() && reports_status() {
        Waiting("it has no status yet".into())
    } else {
        by_conditions(live)
    }
}

/// For a hook: a Job or a Pod must run to its end, and anything else only has to exist.
pub fn of_finished(live: &Object) -> Verdict {
    match (live.group(), live.kind(), pod(live)) {
        ("batch", "Job", _) if let Some(verdict) = failed_if_terminating(live) => verdict,
        ("batch", "Job", _) => job(live),
        ("", "Pod", Ready) if live.node["status"]["phase"].as_str() != Some("Succeeded") => Waiting("running".into()),
        ("", "Pod", verdict) => verdict,
        _ => Ready,
    }
}

/// Such a Job counts as ready, but as a hook it has not run. A queue, such as Kueue, may yet resume it.
pub fn is_suspended(job: &Object) -> bool {
    job.node["spec"]["suspend"].as_bool() == Some(true)
        && JobOutcome::of(job) == JobOutcome::Unknown
        && !job.is_terminating()
}

/// An object that is being deleted will never be ready.
pub fn failed_if_terminating(live: &Object) -> Option<Verdict> {
    terminating(live).filter(|_| !is_finished_job(live)).map(Failed)
}

/// Its TTL may be removing it, which takes nothing from how it ended.
fn is_finished_job(live: &Object) -> bool {
    ExpiringJob::of(live).is_some_and(|job| job.outcome != JobOutcome::Unknown)
}

/// What holds up an object that is being deleted.
pub fn terminating(live: &Object) -> Option<String> {
    live.metadata()["deletionTimestamp"].as_str()?;
    let finalizers: Vec<_> = live.metadata()["finalizers"].items().iter().filter_map(Node::as_str).collect();
    Some(match finalizers.join(", ") {
        names if names.is_empty() => "it is being deleted".into(),
        names => format!("it is being deleted, and waits for {names}"),
    })
}

/// What keeps a Pod from running, if its status says.
pub fn pod_trouble(pod: &Object) -> Option<String> {
    let status = &pod.node["status"];
    let containers = ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|key| status[key].items());
    let mut troubles = containers.filter_map(|container| {
        let (name, state) = (container["name"].as_str()?, &container["state"]);
        let exit = [state, &container["lastState"]].into_iter().find_map(|it| it["terminated"]["exitCode"].as_i64());
        let exit = exit.filter(|code| *code != 0).map(|code| format!(" (exit code {code})"));
        let stuck = state.get("waiting").or(state.get("terminated").filter(|_| exit.is_some()))?;
        let is_starting =
            matches!(stuck["reason"].as_str(), Some("ContainerCreating" | "PodInitializing" | "Completed"));
        (!is_starting).then(|| format!("container {name}: {}{}", explain(stuck), exit.unwrap_or_default()))
    });
    troubles.next().or_else(|| condition(pod, "PodScheduled", "False").map(explain))
}

pub fn rules_for<'a>(id: &ObjectId, rules: &'a [Readiness]) -> impl Iterator<Item = &'a Readiness> {
    rules.iter().filter(move |rule| id.is(&rule.group, &rule.kind))
}

/// A rule that cannot be evaluated, as when the status is still missing, means "not yet".
fn by_rule(live: &Object, rule: &Readiness) -> Verdict {
    let said = conditions(live).filter(|it| it["message"].as_str().is_some_and(|text| !text.is_empty()));
    let said = said.max_by_key(|it| it["lastTransitionTime"].as_str());
    let said = said.map(|it| format!("; its status says {}", explain(it))).unwrap_or_default();
    match &rule.failed {
        Some(failed) if failed.program.holds(&live.node).unwrap_or(false) => Failed(format!("`{}`{said}", failed.text)),
        _ if rule.ready.program.holds(&live.node).unwrap_or(false) => Ready,
        _ => Waiting(format!("not yet `{}`{said}", rule.ready.text)),
    }
}

fn by_conditions(live: &Object) -> Verdict {
    let is_current = |condition: &&Node| !is_behind(live, condition);
    let ready = conditions(live).find(|condition| condition["type"].as_str() == Some("Ready"));
    if let Some(reconciling) = condition(live, "Reconciling", "True") {
        return Waiting(explain(reconciling));
    }
    match (condition(live, "Stalled", "True").filter(is_current), ready) {
        (Some(stalled), _) => Failed(explain(stalled)),
        (None, Some(ready)) if !is_current(&ready) => Waiting("its controller has not seen the change yet".into()),
        (None, Some(ready)) if !has_status(ready, "True") => Waiting(explain(ready)),
        (None, Some(_)) => Ready,
        (None, None) => sign_of_trouble(live).map_or(Ready, Waiting),
    }
}

/// How operators that have no `Ready` condition say that an object does not work. Any of these may pass.
fn sign_of_trouble(live: &Object) -> Option<String> {
    let bad = condition(live, "Degraded", "True").or_else(|| condition(live, "Available", "False"));
    let is_bad = |phase: &&str| ["Failed", "Error"].iter().any(|bad| phase.eq_ignore_ascii_case(bad));
    let phase = live.node["status"]["phase"].as_str().filter(is_bad);
    bad.map(explain).or_else(|| phase.map(|phase| format!("its phase is {phase}")))
}

/// The kinds that have a convention of their own. A package's readiness rule comes first.
fn verdict_for_kind(group: &str, kind: &str) -> Option<fn(&Object) -> Verdict> {
    Some(match (group, kind) {
        ("apps", "Deployment") => deployment,
        ("apps", "StatefulSet") => stateful_set,
        ("apps", "DaemonSet") => daemon_set,
        ("apps", "ReplicaSet") | ("", "ReplicationController") => replica_set,
        ("batch", "Job") => job,
        ("", "Pod") => pod,
        ("", "PersistentVolumeClaim") => claim,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => crd,
        ("apiregistration.k8s.io", "APIService") => |live| ready_if_condition_true(live, "Available"),
        _ => return None,
    })
}

fn deployment(live: &Object) -> Verdict {
    let progress = condition(live, "Progressing", "False");
    if let Some(stuck) = progress.filter(|it| it["reason"].as_str() == Some("ProgressDeadlineExceeded")) {
        return Failed(explain(stuck));
    }
    let is_paused = live.node["spec"]["paused"].as_bool() == Some(true);
    let rollout = || short_of(live, "updatedReplicas", replicas(live), "updated").or_else(|| surplus(live));
    let blocked = || condition(live, "ReplicaFailure", "True").map(|it| Waiting(explain(it)));
    let rollout = if is_paused { None } else { rollout() };
    let shortfall = rollout.or_else(|| short_of(live, "availableReplicas", replicas(live), "available"));
    shortfall.map_or(Ready, |shortfall| blocked().unwrap_or(shortfall))
}

fn stateful_set(live: &Object) -> Verdict {
    let strategy = &live.node["spec"]["updateStrategy"];
    let held_back = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or_default();
    let to_update =
        if strategy["type"].as_str() == Some("OnDelete") { 0 } else { replicas(live).saturating_sub(held_back) };
    short_of(live, "updatedReplicas", to_update, "updated")
        .or_else(|| short_of(live, "readyReplicas", replicas(live), "ready"))
        .or_else(|| surplus(live))
        .unwrap_or(Ready)
}

fn daemon_set(live: &Object) -> Verdict {
    // Until its controller has counted the nodes, none of none are ready.
    if live.node["status"]["observedGeneration"].is_null() {
        return Waiting("its controller has not seen it yet".into());
    }
    let nodes = counted(live, "desiredNumberScheduled");
    let to_update = if live.node["spec"]["updateStrategy"]["type"].as_str() == Some("OnDelete") { 0 } else { nodes };
    short_of(live, "updatedNumberScheduled", to_update, "updated")
        .or_else(|| short_of(live, "numberAvailable", nodes, "available"))
        .unwrap_or(Ready)
}

fn replica_set(live: &Object) -> Verdict {
    let blocked = condition(live, "ReplicaFailure", "True").map(|it| Waiting(explain(it)));
    blocked
        .or_else(|| short_of(live, "availableReplicas", replicas(live), "available"))
        .or_else(|| surplus(live))
        .unwrap_or(Ready)
}

fn job(live: &Object) -> Verdict {
    let is_suspended = live.node["spec"]["suspend"].as_bool() == Some(true);
    match condition(live, "Failed", "True") {
        Some(failed) => Failed(explain(failed)),
        None if is_suspended || condition(live, "Complete", "True").is_some() => Ready,
        None => {
            let [active, succeeded, failed] = ["active", "succeeded", "failed"].map(|key| counted(live, key));
            Waiting(format!("{active} running, {succeeded} succeeded, {failed} failed"))
        }
    }
}

fn pod(live: &Object) -> Verdict {
    let status = &live.node["status"];
    match (status["phase"].as_str().unwrap_or("Pending"), pod_trouble(live)) {
        ("Succeeded", _) => Ready,
        ("Failed", trouble) => Failed(trouble.unwrap_or_else(|| explain(status))),
        _ if condition(live, "Ready", "True").is_some() => Ready,
        (_, Some(trouble)) if trouble.contains("CrashLoopBackOff") => Failed(trouble),
        (phase, trouble) => Waiting(trouble.unwrap_or_else(|| format!("{phase}, and not ready"))),
    }
}

fn claim(live: &Object) -> Verdict {
    match live.node["status"]["phase"].as_str() {
        Some("Bound") => Ready,
        Some("Lost") => Failed("its volume is lost".into()),
        _ => Waiting("not bound to a volume".into()),
    }
}

fn crd(live: &Object) -> Verdict {
    condition(live, "NamesAccepted", "False")
        .map_or_else(|| ready_if_condition_true(live, "Established"), |it| Failed(explain(it)))
}

/// It does not look at the condition's `observedGeneration`.
fn ready_if_condition_true(live: &Object, name: &str) -> Verdict {
    match conditions(live).find(|condition| condition["type"].as_str() == Some(name)) {
        Some(condition) if has_status(condition, "True") => Ready,
        Some(condition) => Waiting(explain(condition)),
        None => Waiting(format!("not {name} yet")),
    }
}

pub fn replicas(live: &Object) -> i64 {
    live.node["spec"]["replicas"].as_i64().unwrap_or(1)
}

pub fn counted(live: &Object, key: &str) -> i64 {
    live.node["status"][key].as_i64().unwrap_or_default()
}

fn short_of(live: &Object, key: &str, wanted: i64, adjective: &str) -> Option<Verdict> {
    let have = counted(live, key);
    (have < wanted).then(|| Waiting(format!("{have} of {wanted} Pods {adjective}")))
}

fn surplus(live: &Object) -> Option<Verdict> {
    let extra = counted(live, "replicas").saturating_sub(replicas(live));
    (extra > 0).then(|| Waiting(format!("{extra} of its old Pods still to stop")))
}

/// Whether a status or a condition describes an earlier generation. Some operators write the number as a string.
fn is_behind(live: &Object, report: &Node) -> bool {
    let observed = &report["observedGeneration"];
    let observed = observed.as_i64().or_else(|| observed.as_str()?.trim().parse().ok());
    observed.zip(live.metadata()["generation"].as_i64()).is_some_and(|(observed, generation)| observed < generation)
}

fn conditions(live: &Object) -> impl Iterator<Item = &Node> {
    live.node["status"]["conditions"].items().iter()
}

pub fn condition<'a>(live: &'a Object, name: &str, status: &str) -> Option<&'a Node> {
    conditions(live).find(|condition| condition["type"].as_str() == Some(name) && has_status(condition, status))
}

/// Some operators write `true` or `"true"` for `"True"`.
fn has_status(condition: &Node, expected: &str) -> bool {
    condition["status"].to_string().trim_matches('"').eq_ignore_ascii_case(expected)
}

/// `Reason: message` of a condition, an event or a container's state, on one line.
pub fn explain(report: &Node) -> String {
    let parts = ["reason", "message"].into_iter().filter_map(|key| report[key].as_str()).filter(|it| !it.is_empty());
    let words = parts.collect::<Vec<_>>().join(": ");
    match (words.split_whitespace().collect::<Vec<_>>().join(" "), report["type"].as_str()) {
        (line, _) if !line.is_empty() => line.replace(char::is_control, ""),
        (_, Some(name)) => format!("{name} is {}", report["status"].as_str().unwrap_or("not True")),
        (_, None) => "no reason given".into(),
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    /// Kind, the object's fields, and the verdict. Every object is at generation 3.
    const CASES: &str = r#"
        a.io/v1 A | spec: {} | Waiting("it has no status yet")
        a.io/v1 A | status: {phase: Up} | Ready
        a.io/v1 A | status: {observedGeneration: "3"} | Ready
        a.io/v1 A | status: {observedGeneration: 5c9f8d} | Ready
        a.io/v1 A | status: {observedGeneration: "2", conditions: [{type: Stalled, status: "True"}]} | Waiting("its controller has not seen the change yet")
        a.io/v1 A | status: {conditions: [{type: Ready, status: "True", observedGeneration: 2}]} | Waiting("its controller has not seen the change yet")
        a.io/v1 A | status: {conditions: [{type: Ready, status: true}]} | Ready
        a.io/v1 A | status: {conditions: [{type: Ready, status: Unknown}]} | Waiting("Ready is Unknown")
        a.io/v1 A | status: {conditions: [{type: Ready, status: "True"}, {type: Reconciling, status: "True", reason: Busy}]} | Waiting("Busy")
        a.io/v1 A | status: {conditions: [{type: Stalled, status: "True", reason: Bad, message: "no\n disk"}]} | Failed("Bad: no disk")
        a.io/v1 A | status: {phase: Error} | Waiting("its phase is Error")
        a.io/v1 A | status: {conditions: [{type: Available, status: "False"}]} | Waiting("Available is False")
        a.io/v1 A | status: {conditions: [{type: Ready, status: "True"}, {type: Degraded, status: "True"}]} | Ready
        v1 ConfigMap | data: {} | Ready
        apps/v1 Deployment | spec: {replicas: 2} | Waiting("0 of 2 Pods updated")
        apps/v1 Deployment | spec: {replicas: 2}, status: {replicas: 3, updatedReplicas: 2, availableReplicas: 2} | Waiting("1 of its old Pods still to stop")
        apps/v1 Deployment | spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 2, availableReplicas: 1} | Waiting("1 of 2 Pods available")
        apps/v1 Deployment | spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 2, availableReplicas: 2} | Ready
        apps/v1 Deployment | spec: {paused: true}, status: {replicas: 1, availableReplicas: 1} | Ready
        apps/v1 Deployment | status: {conditions: [{type: ReplicaFailure, status: "True", message: quota}]} | Waiting("quota")
        apps/v1 Deployment | status: {conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]} | Failed("ProgressDeadlineExceeded")
        apps/v1 StatefulSet | spec: {replicas: 3}, status: {readyReplicas: 3, updatedReplicas: 1} | Waiting("1 of 3 Pods updated")
        apps/v1 StatefulSet | spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {readyReplicas: 3, updatedReplicas: 1} | Ready
        apps/v1 StatefulSet | spec: {updateStrategy: {type: OnDelete}}, status: {readyReplicas: 1} | Ready
        apps/v1 DaemonSet | status: {desiredNumberScheduled: 0} | Waiting("its controller has not seen it yet")
        apps/v1 DaemonSet | status: {observedGeneration: 3, desiredNumberScheduled: 2, updatedNumberScheduled: 2} | Waiting("0 of 2 Pods available")
        batch/v1 Job | status: {startTime: now, active: 1} | Waiting("1 running, 0 succeeded, 0 failed")
        batch/v1 Job | status: {conditions: [{type: Complete, status: "True"}]} | Ready
        batch/v1 Job | status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]} | Failed("BackoffLimitExceeded")
        v1 Pod | status: {containerStatuses: [{name: c, state: {waiting: {reason: ContainerCreating}}}]} | Waiting("Pending, and not ready")
        v1 Pod | status: {containerStatuses: [{name: c, state: {waiting: {reason: ErrImagePull}}}]} | Waiting("container c: ErrImagePull")
        v1 Pod | status: {containerStatuses: [{name: c, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 3}}}]} | Failed("container c: CrashLoopBackOff (exit code 3)")
        v1 PersistentVolumeClaim | status: {phase: Pending} | Waiting("not bound to a volume")
        apiregistration.k8s.io/v1 APIService | status: {} | Waiting("not Available yet")
    "#;

    fn object(kind: &str, fields: &str) -> Object {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        let text = format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{generation: 3}}, {fields}}}");
        Object::new(parse(&text)).unwrap()
    }

    #[test]
    fn each_kind_is_ready_by_its_conventions() {
        for case in CASES.trim().lines() {
            let [kind, fields, expected] = Vec::from_iter(case.trim().split(" | ")).try_into().unwrap();
            assert_eq!(format!("{:?}", of_object(&object(kind, fields), &[], || true)), expected, "{case}");
        }
    }

    #[test]
    fn a_kind_that_has_no_status_is_ready_once_it_exists() {
        assert_eq!(of_object(&object("a.io/v1 A", "spec: {}"), &[], || false), Ready);
    }

    #[test]
    fn a_hooks_pod_must_end() {
        let running = object("v1 Pod", "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}");
        assert_eq!(of_finished(&running), Waiting("running".into()));
        assert_eq!(of_finished(&object("v1 Pod", "status: {phase: Succeeded}")), Ready);
    }
}
