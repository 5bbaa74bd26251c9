//! Jobs that their TTL removes, and workloads that cannot create Pods. The controllers run; the tests play the kubelet.

use plimsoll_test_support::{Fault, Output, Proxy, Run, Sandbox, eventually};
use serde_json::json;

use super::{OPERATOR, config_maps, history};

const TTL: &str = "ttlSecondsAfterFinished: 0,";

/// A Job named `work`. Each argument is more of its annotations, its spec or its Pod's spec.
fn job(annotations: &str, spec: &str, pod: &str) -> String {
    format!(
        "---\n{{apiVersion: batch/v1, kind: Job, metadata: {{name: work, annotations: {{{annotations}}}}},
          spec: {{{spec} backoffLimit: 0,
            template: {{spec: {{{pod} restartPolicy: Never, containers: [{{name: main, image: work}}]}}}}}}}}\n"
    )
}

fn end_pod(sandbox: &Sandbox, phase: &str) {
    let mut pending = None;
    eventually("the Job has a Pod", || {
        let pods = sandbox.get("v1", "Pod", "");
        pending = pods["items"].as_array().unwrap().iter().find(|pod| pod["status"]["phase"] == "Pending").cloned();
        pending.is_some()
    });
    sandbox.set_status("v1", "Pod", pending.unwrap()["metadata"]["name"].as_str().unwrap(), json!({"phase": phase}));
}

fn await_removal(sandbox: &Sandbox) {
    eventually("the TTL has removed the Job", || sandbox.find("batch/v1", "Job", "work").is_none());
}

/// The run is paused while the Job ends and goes, so it cannot see the end by looking.
fn end_unseen(sandbox: &Sandbox, run: Run, phase: &str) -> Output {
    let mut run = run.spawn();
    run.wait_for("waiting for Job");
    run.signal("STOP");
    end_pod(sandbox, phase);
    await_removal(sandbox);
    run.signal("CONT");
    run.wait()
}

#[test]
fn a_hook_that_its_ttl_removes_at_once_ends_as_it_ended() {
    let sandbox = Sandbox::with_controllers();
    sandbox.write("all.yaml", job("helm.sh/hook: pre-install", TTL, "") + &config_maps(["a"], 1));
    end_unseen(&sandbox, sandbox.plimsoll("apply r all.yaml"), "Failed").exits(2).stderr_has("BackoffLimitExceeded");
    assert_eq!(sandbox.find("v1", "ConfigMap", "a"), None);
    end_unseen(&sandbox, sandbox.plimsoll("apply r all.yaml"), "Succeeded").exits(0);
}

#[test]
fn without_the_right_to_watch_a_hook_gets_its_ttl_once_it_has_ended() {
    let sandbox = Sandbox::with_controllers();
    let proxy = Proxy::start(&sandbox, |request| request.path.contains("watch=").then_some(Fault::Status(403)));
    sandbox.write("all.yaml", job("helm.sh/hook: pre-install", TTL, "") + &config_maps(["a"], 1));
    let run = proxy.plimsoll("apply r all.yaml").spawn();
    end_pod(&sandbox, "Failed");
    run.wait().exits(2).stderr_has("BackoffLimitExceeded");
    await_removal(&sandbox);
}

#[test]
fn a_removed_job_runs_again_only_if_it_failed_or_changed_or_is_asked_to() {
    let sandbox = Sandbox::with_controllers();
    let apply = || sandbox.plimsoll("apply r all.yaml --wait");
    sandbox.write("all.yaml", job("", TTL, ""));
    end_unseen(&sandbox, apply(), "Failed").exits(2).stderr_has("BackoffLimitExceeded");
    sandbox.kubectl("delete events --all").ok();
    sandbox.plimsoll("status r").run().stdout_has("it failed, and its TTL removed it");

    end_unseen(&sandbox, apply(), "Succeeded").exits(0);
    sandbox.plimsoll("diff r all.yaml --strict").ok();
    sandbox.plimsoll("status r").ok().never_says("missing");
    assert_eq!(sandbox.writes(|| apply().ok()), [""; 0]);
    sandbox.write("all.yaml", job("", TTL, "") + &config_maps(["a"], 1));
    assert_eq!(sandbox.plimsoll("apply r all.yaml -o json").ok().changes(), ["create ConfigMap a"]);

    assert_eq!(sandbox.plimsoll("diff r all.yaml --recreate Job/work -o json").run().changes(), ["create Job work"]);
    sandbox.write("all.yaml", job("", TTL, "hostname: new,") + &config_maps(["a"], 1));
    assert_eq!(sandbox.plimsoll("diff r all.yaml -o json").run().changes(), ["create Job work"]);
}

#[test]
fn events_tell_how_a_job_ended_that_no_run_waited_for() {
    let sandbox = Sandbox::with_controllers();
    sandbox.write("all.yaml", job("", TTL, "")).plimsoll("apply r all.yaml").ok();
    end_pod(&sandbox, "Failed");
    await_removal(&sandbox);
    eventually("the failure shows", || sandbox.plimsoll("diff r all.yaml").run().status == Some(1));

    sandbox.plimsoll("apply r all.yaml").ok();
    end_pod(&sandbox, "Succeeded");
    await_removal(&sandbox);
    sandbox.plimsoll("diff r all.yaml").ok();
}

#[test]
fn a_job_that_is_deleted_long_before_its_ttl_is_drift() {
    let sandbox = Sandbox::new();
    sandbox.write("all.yaml", job("", "ttlSecondsAfterFinished: 3600,", "")).plimsoll("apply r all.yaml").ok();
    sandbox.delete("batch/v1", "Job", "work");
    assert_eq!(sandbox.plimsoll("diff r all.yaml -o json").run().changes(), ["create Job work"]);
}

#[test]
fn a_hook_that_needs_a_later_object_is_refused_before_any_write() {
    let sandbox = Sandbox::new();
    let write = |annotations: &str| {
        let account = format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: app, annotations: {{{annotations}}}}}}}\n"
        );
        let hook = job("helm.sh/hook: pre-install", "", "serviceAccountName: app,");
        sandbox.write("all.yaml", account + &hook + &config_maps(["a"], 1));
    };
    for annotations in ["", "helm.sh/hook: pre-install, helm.sh/hook-weight: '1'"] {
        write(annotations);
        let apply = || sandbox.plimsoll("apply r all.yaml").exits(2).stderr_has("with a lower helm.sh/hook-weight");
        assert_eq!(sandbox.writes(apply), [""; 0]);
    }
    write("helm.sh/hook: pre-install, helm.sh/hook-weight: '-1'");
    sandbox.plimsoll("diff r all.yaml").exits(1);
}

#[test]
fn delete_says_that_its_hook_lacks_an_account_of_the_release() {
    let sandbox = Sandbox::with_controllers();
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}\n";
    let hook = job("helm.sh/hook: pre-delete", "", "serviceAccountName: app,");
    let never_ready = OPERATOR.replace("name: operator}", "name: operator, annotations: {plimsoll/wave: '-1'}}");
    sandbox.write("all.yaml", [account, &hook, &never_ready].concat());
    let mut run = sandbox.plimsoll("apply r all.yaml --wait").spawn();
    run.wait_for("waiting for Deployment");
    run.signal("INT");
    run.wait().exits(2);
    sandbox.plimsoll("delete r").exits(2).stderr_has("which does not exist").stderr_has("--no-hooks");
    sandbox.plimsoll("delete r --no-hooks").ok();
}

#[test]
fn a_refusal_of_pods_is_shown_at_once_and_ends_the_wait_if_it_lasts() {
    let workloads = [
        job("helm.sh/hook: pre-install", "", "serviceAccountName: absent,"),
        OPERATOR.replace("spec: {containers", "spec: {serviceAccountName: absent, containers"),
        OPERATOR
            .replace("spec: {containers", "spec: {serviceAccountName: absent, containers")
            .replace("Deployment", "StatefulSet"),
    ];
    let runs = workloads.map(|workload| {
        let sandbox = Sandbox::with_controllers();
        let run =
            sandbox.write("all.yaml", workload + &config_maps(["a"], 1)).plimsoll("apply r all.yaml --wait").spawn();
        (sandbox, run)
    });
    for (sandbox, run) in runs {
        run.wait().exits(2).stderr_has("it failed: it cannot create its Pods").stderr_has("\"absent\" not found");
        assert_eq!(history(&sandbox), ["1 failed"]);
    }
}

#[test]
fn a_job_waits_for_room_in_a_quota() {
    let sandbox = Sandbox::with_controllers();
    sandbox.kubectl("create quota room --hard pods=1").ok();
    eventually("the quota is counted", || !sandbox.get("v1", "ResourceQuota", "room")["status"]["used"].is_null());
    sandbox.kubectl("run other --image other").ok();
    let mut run = sandbox.write("all.yaml", job("", "", "")).plimsoll("apply r all.yaml --wait").spawn();
    run.wait_for("exceeded quota");
    sandbox.delete("v1", "Pod", "other");
    end_pod(&sandbox, "Succeeded");
    run.wait().exits(0);
}

#[test]
fn a_suspended_hook_holds_up_the_release_until_it_has_run() {
    let sandbox = Sandbox::with_controllers();
    sandbox.write("all.yaml", job("helm.sh/hook: pre-install", "suspend: true,", "") + &config_maps(["a"], 1));
    let mut run = sandbox.plimsoll("apply r all.yaml").spawn();
    run.wait_for("it is suspended");
    assert_eq!(sandbox.find("v1", "ConfigMap", "a"), None);
    sandbox.patch("batch/v1", "Job", "work", json!({"spec": {"suspend": false}}));
    end_pod(&sandbox, "Succeeded");
    run.wait().exits(0);
}

#[test]
fn the_advice_for_a_failed_job_runs_it_again() {
    let sandbox = Sandbox::with_controllers();
    let run = sandbox.write("all.yaml", job("", "", "")).plimsoll("apply r all.yaml --wait").spawn();
    end_pod(&sandbox, "Failed");
    let advice = run.wait().exits(2).never_says("the same command").stderr;
    let flag = advice.lines().find_map(|line| line.split_once("again, add ")).unwrap().1;
    sandbox.plimsoll("apply r all.yaml").exits(2).stderr_has(flag);

    let run = sandbox.plimsoll(&format!("apply r all.yaml --wait {flag}")).spawn();
    end_pod(&sandbox, "Succeeded");
    run.wait().exits(0);
    sandbox.plimsoll(&format!("diff r all.yaml {flag}")).ok();
}
