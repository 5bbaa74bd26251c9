//! Helm's hooks as steps of a plan, and what a chart may ask of the cluster.

use plimsoll_test_support::{Sandbox, eventually};
use serde_json::json;

use super::{config_map, installed};

fn hook(name: &str, events: &str, more: &str) -> String {
    config_map(&format!("{name}, annotations: {{helm.sh/hook: '{events}', {more}}}"), "")
}

fn on_config_maps<T>(sandbox: &Sandbox, action: impl FnOnce() -> T) -> Vec<String> {
    let writes = sandbox.writes(action).into_iter().filter(|write| write.contains("configmaps"));
    writes.map(|write| write.replace(" configmaps", "")).collect()
}

fn chart(sandbox: &Sandbox, template: &str) {
    sandbox
        .write("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
        .write("chart/templates/all.yaml", template);
}

#[test]
fn hooks_run_by_weight_around_the_rest_and_only_with_a_change() {
    let sandbox = Sandbox::new();
    let hooks = [
        hook("after", "post-install,post-upgrade", "helm.sh/hook-delete-policy: hook-succeeded"),
        hook("a-second", "pre-install", ""),
        hook("z-first", "pre-install,pre-upgrade", "helm.sh/hook-weight: '-1'"),
        hook("bye", "pre-delete", ""),
    ]
    .concat();
    let apply = |line: &str| on_config_maps(&sandbox, || sandbox.plimsoll(line).ok());
    sandbox.write("app.yaml", config_map("main", "") + &hooks);
    assert_eq!(
        apply("apply app app.yaml"),
        ["create z-first", "create a-second", "patch main", "create after", "delete after"]
    );
    assert_eq!(apply("apply app app.yaml"), [""; 0]);

    sandbox.write("app.yaml", config_map("main", "k: v") + &hooks);
    assert_eq!(
        apply("apply app app.yaml"),
        ["delete z-first", "create z-first", "patch main", "create after", "delete after"]
    );
    sandbox.write("app.yaml", config_map("main", "k: w") + &hooks);
    assert_eq!(apply("apply app app.yaml --no-hooks"), ["patch main"]);
    assert_eq!(apply("delete app"), ["create bye", "delete main"]);
}

#[test]
fn a_failed_hook_stops_the_run_and_runs_again() {
    let sandbox = installed(config_map("main", "k: old"));
    let job = "---\n{apiVersion: batch/v1, kind: Job,
        metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded}},
        spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}";
    sandbox.write("app.yaml", config_map("main", "k: new") + job);
    let now = "2030-01-01T00:00:00Z";
    let end_job = |conditions: [&str; 2], completion: Option<&str>| {
        let is_new = |job: serde_json::Value| job["status"]["conditions"].is_null();
        eventually("the Job is created", || sandbox.find("batch/v1", "Job", "migrate").is_some_and(is_new));
        let conditions = conditions.map(|kind| json!({"type": kind, "status": "True"}));
        sandbox.set_status(
            "batch/v1",
            "Job",
            "migrate",
            json!({"startTime": now, "completionTime": completion, "conditions": conditions}),
        );
    };

    let run = sandbox.plimsoll("apply app app.yaml").spawn();
    end_job(["FailureTarget", "Failed"], None);
    run.wait().exits(2).stderr_has("migrate");
    assert_eq!(sandbox.get("v1", "ConfigMap", "main")["data"]["k"], "old");

    let run = sandbox.plimsoll("apply app app.yaml").spawn();
    end_job(["SuccessCriteriaMet", "Complete"], Some(now));
    run.wait().exits(0);
    assert_eq!(sandbox.get("v1", "ConfigMap", "main")["data"]["k"], "new");
    assert_eq!(sandbox.names("batch/v1", "Job"), [""; 0]);
}

#[test]
fn a_changed_hook_is_a_change_but_the_revision_in_its_name_is_not() {
    let sandbox = Sandbox::new();
    let write = |more: &str| {
        chart(
            &sandbox,
            &(config_map("main", "") + &hook("run-{{ .Release.Revision }}", "pre-install,pre-upgrade", more)),
        )
    };
    write("");
    sandbox.plimsoll("apply app ./chart").ok();
    sandbox.plimsoll("diff app ./chart").ok();
    write("new: annotation");
    assert_eq!(on_config_maps(&sandbox, || sandbox.plimsoll("apply app ./chart").ok()), ["create run-2"]);
}

#[test]
fn a_chart_sees_the_cluster() {
    let sandbox = Sandbox::new();
    sandbox
        .create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "seed"}, "data": {"k": "found"}}));
    let template = r#"apiVersion: v1
kind: Secret
metadata:
  name: seen
  annotations:
    one: {{ (lookup "v1" "ConfigMap" .Release.Namespace "seed").data.k }}
    all: "{{ len (lookup "v1" "ConfigMap" .Release.Namespace "").items }}"
    none: "{{ len (lookup "v1" "ConfigMap" .Release.Namespace "absent") }} {{ len (lookup "absent.io/v1" "Thing" "" "") }}"
    apis: "{{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }} {{ .Capabilities.APIVersions.Has "absent.io/v1" }}"
"#;
    chart(&sandbox, template);
    sandbox.plimsoll("apply app ./chart").ok();
    let seen = &sandbox.get("v1", "Secret", "seen")["metadata"]["annotations"];
    assert_eq!(
        ["one", "all", "none", "apis"].map(|key| seen[key].as_str().unwrap()),
        ["found", "1", "0 0", "true false"]
    );
}

#[test]
fn a_hook_deletes_a_stranger_only_with_consent_to_recreate_it() {
    let sandbox = Sandbox::new();
    sandbox
        .create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "pre"}, "data": {"k": "mine"}}));
    sandbox.write("app.yaml", config_map("main", "") + &hook("pre", "pre-install", ""));
    let adopt = || sandbox.plimsoll("apply app app.yaml --adopt").exits(2).stderr_has("--recreate ConfigMap/");
    assert_eq!(sandbox.writes(adopt), [""; 0]);
    sandbox.plimsoll("diff app app.yaml --recreate ConfigMap/pre").exits(1).stdout_has("-   k: mine");
    sandbox.plimsoll("apply app app.yaml --recreate ConfigMap/$NS/pre --strict").ok();
    assert!(sandbox.get("v1", "ConfigMap", "pre")["data"].is_null());
}
