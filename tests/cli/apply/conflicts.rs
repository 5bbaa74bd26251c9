//! Fields that others own, and fields that cannot change.

use plimsoll_test_support::Sandbox;
use serde_json::json;

use super::{deployment, installed, widget, widget_crd};

fn job(image: &str, restart_policy: &str) -> String {
    format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: migrate}},
           spec: {{template: {{spec: {{restartPolicy: {restart_policy}, containers: [{{name: c, image: {image}}}]}}}}}}}}"
    )
}

fn uid(sandbox: &Sandbox, api_version: &str, kind: &str, name: &str) -> String {
    sandbox.get(api_version, kind, name)["metadata"]["uid"].to_string()
}

#[test]
fn an_autoscalers_replicas_are_a_conflict_until_yielded_or_forced() {
    let sandbox = installed(deployment("web", "replicas: 2", ""));
    let replicas = || sandbox.get("apps/v1", "Deployment", "web")["spec"]["replicas"].clone();
    sandbox.patch("apps/v1", "Deployment", "web", json!({"spec": {"replicas": 8}}));

    sandbox.plimsoll("diff app app.yaml").exits(2).stdout_has("replicas: 8");
    let refused = || {
        sandbox
            .plimsoll("apply app app.yaml --yes")
            .exits(2)
            .stderr_has("spec.replicas")
            .stderr_has("someone")
            .stderr_has("app.yaml:10:")
    };
    assert_eq!(sandbox.writes(refused), [""; 0]);

    sandbox.write("yielded.yaml", deployment("web", "paused: true", "")).plimsoll("apply app yielded.yaml").ok();
    assert_eq!(replicas(), 8);
    sandbox.plimsoll("apply app app.yaml --force-conflicts").ok();
    assert_eq!(replicas(), 2);
}

#[test]
fn a_conflict_in_a_rollback_gets_advice_that_needs_no_manifest() {
    let sandbox = installed(deployment("web", "replicas: 2", ""));
    sandbox.write("app.yaml", deployment("web", "replicas: 3", "")).plimsoll("apply app app.yaml").ok();
    sandbox.patch("apps/v1", "Deployment", "web", json!({"spec": {"replicas": 8}}));
    sandbox.plimsoll("rollback app").exits(2).stderr_has("--force-conflicts").never_says("leave the field out");
    sandbox.plimsoll("rollback app --force-conflicts").ok();
    assert_eq!(sandbox.get("apps/v1", "Deployment", "web")["spec"]["replicas"], 2);
}

#[test]
fn a_conflict_is_found_before_the_crd_is_written() {
    let sandbox = installed(widget_crd("size: {type: integer}") + &widget("a", "size: 1"));
    sandbox.patch("$GROUP/v1", "Widget", "a", json!({"spec": {"size": 9}}));
    sandbox
        .write("app.yaml", widget_crd("size: {type: integer}, new: {type: string}") + &widget("a", "size: 1, new: x"));
    let writes =
        sandbox.writes(|| assert_eq!(sandbox.plimsoll("apply app app.yaml -o json").exits(2).codes(), ["conflict"]));
    assert_eq!(writes, [""; 0]);
}

#[test]
fn a_field_that_is_left_out_is_yielded_even_if_no_value_changes() {
    let sandbox = installed(deployment("web", "replicas: 1", ""));
    sandbox.write("app.yaml", deployment("web", "", "")).plimsoll("apply app app.yaml").ok();
    assert!(
        !sandbox.get("apps/v1", "Deployment", "web")["metadata"]["managedFields"].to_string().contains("f:replicas")
    );
}

#[test]
fn an_immutable_field_needs_recreate() {
    let sandbox = installed(job("one", "Never"));
    let first = uid(&sandbox, "batch/v1", "Job", "migrate");
    sandbox.write("app.yaml", job("two", "Never"));
    let hint = sandbox.expand("--recreate Job.batch/$NS/migrate");
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply app app.yaml --yes").exits(2).stderr_has(&hint)), [""; 0]);

    assert_eq!(
        sandbox.plimsoll("diff app app.yaml --recreate job/migrate -o json").exits(1).changes(),
        ["recreate Job migrate"]
    );
    sandbox.plimsoll("apply app app.yaml --recreate job/migrate").ok();
    assert_ne!(uid(&sandbox, "batch/v1", "Job", "migrate"), first);
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply app app.yaml --recreate job/migrate").ok()), [""; 0]);
}

#[test]
fn an_invalid_replacement_deletes_nothing() {
    let sandbox = installed(job("one", "Never"));
    sandbox.write("app.yaml", job("two", "Always"));
    let refused = || sandbox.plimsoll("apply app app.yaml --recreate Job/migrate").exits(2).stderr_has("restartPolicy");
    assert_eq!(sandbox.writes(refused), [""; 0]);
}

#[test]
fn a_transition_rule_of_a_crd_is_an_immutable_field_too() {
    let zone = "zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: zone is immutable}]}";
    let sandbox = installed(widget_crd(zone) + &widget("a", "zone: east"));
    sandbox
        .write("app.yaml", widget_crd(&format!("{zone}, new: {{type: string}}")) + &widget("a", "zone: west, new: x"));
    let writes = sandbox.writes(|| sandbox.plimsoll("apply app app.yaml").exits(2).stderr_has("--recreate"));
    assert_eq!(writes, [""; 0]);
    sandbox.plimsoll("apply app app.yaml --recreate Widget/a").ok();
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "a")["spec"]["zone"], "west");
}

#[test]
fn fields_that_controllers_fill_in_cause_no_fight() {
    let manifests = |label: &str| {
        format!(
            "apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: $NS-view, labels: {{v: {label}}}}}
aggregationRule: {{clusterRoleSelectors: [{{matchLabels: {{part-of: $NS}}}}]}}
rules: []
---
{{apiVersion: v1, kind: Secret, metadata: {{name: tls, labels: {{v: {label}}}}}, data: {{crt: ''}}}}
---
{{apiVersion: v1, kind: Service, metadata: {{name: s, labels: {{v: {label}}}}}, spec: {{clusterIP: '', ports: [{{port: 80}}]}}}}"
        )
    };
    let sandbox = installed(manifests("one"));
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    sandbox.patch("rbac.authorization.k8s.io/v1", "ClusterRole", "$NS-view", json!({"rules": rules}));
    sandbox.patch("v1", "Secret", "tls", json!({"data": {"crt": "eA=="}}));
    sandbox.plimsoll("diff app app.yaml").ok();

    sandbox.write("app.yaml", manifests("two")).plimsoll("apply app app.yaml").ok();
    assert_eq!(sandbox.get("rbac.authorization.k8s.io/v1", "ClusterRole", "$NS-view")["rules"], rules);
    assert_eq!(sandbox.get("v1", "Secret", "tls")["data"]["crt"], "eA==");
}

#[test]
fn a_null_sets_nothing_and_so_conflicts_with_nobody() {
    let sandbox = installed(deployment("web", "replicas: null", ""));
    sandbox.patch("apps/v1", "Deployment", "web", json!({"spec": {"replicas": 8}}));
    sandbox.plimsoll("diff app app.yaml").ok();
}

#[test]
fn a_misspelt_consent_is_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", super::widget_crd(""));
    let diff = sandbox.plimsoll("diff app app.yaml --allow-data-loss widget.$GROUP").exits(1);
    diff.stderr_has("unused-consent").stderr_has("did you mean `widgets.");
}
