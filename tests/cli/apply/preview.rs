//! What `diff` shows, and what it keeps to itself.

use plimsoll_test_support::Sandbox;
use plimsoll_test_support::widgets::crd;
use serde_json::json;

use super::{config_map, deployment, installed, predicted, widget, widget_crd};

#[test]
fn a_crd_and_its_first_object_are_previewed_with_defaults() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.yaml",
        widget_crd("size: {type: integer}, colour: {type: string, default: red}") + &widget("a", "size: 1"),
    );
    let writes = sandbox.writes(|| {
        sandbox.plimsoll("diff app app.yaml").exits(1).stdout_has("colour: red").stdout_has("predicted");
        assert_eq!(predicted(&sandbox.plimsoll("diff app app.yaml -o json").exits(1).json()), ["Widget a"]);
    });
    assert_eq!(writes, [""; 0]);
}

#[test]
fn a_field_is_added_and_used_in_one_change() {
    let both = "size: {type: integer}, old: {type: string}";
    let sandbox = installed(widget_crd(both) + &widget("a", "size: 1, old: x") + &widget("idle", "size: 2"));
    let crd = widget_crd(&format!("{both}, grace: {{type: integer}}"));
    sandbox.write("app.yaml", crd + &widget("a", "size: 1, grace: 60") + &widget("idle", "size: 2"));

    sandbox.plimsoll("diff app app.yaml").exits(1).stdout_has("grace: 60").stdout_has("old: x");
    let report = sandbox.plimsoll("diff app app.yaml -o json").exits(1);
    assert_eq!(
        report.changes(),
        [sandbox.expand("update CustomResourceDefinition widgets.$GROUP"), "update Widget a".into()]
    );
    assert_eq!(predicted(&report.json()), ["Widget a"]);

    sandbox.plimsoll("apply app app.yaml").ok();
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "a")["spec"], json!({"size": 1, "grace": 60}));
    sandbox.plimsoll("diff app app.yaml").ok();
}

#[test]
fn a_namespace_and_an_object_in_it_come_together() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.yaml",
        config_map("a", "k: v") + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}",
    );
    let report = sandbox.plimsoll("diff app app.yaml -n $NS-new -o json").exits(1);
    assert_eq!(predicted(&report.json()), ["ConfigMap a"]);
    sandbox.plimsoll("apply app app.yaml -n $NS-new").ok();
    assert_eq!(sandbox.get("v1", "ConfigMap", "$NS-new/a")["data"]["k"], "v");
    sandbox.plimsoll("diff app app.yaml -n $NS-new").ok();
}

#[test]
fn a_missing_namespace_needs_create_namespace() {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", config_map("a", "k: v") + &config_map("b, namespace: $NS-other", "k: v"));
    sandbox.plimsoll("diff app app.yaml").exits(2).stderr_has("--create-namespace").stdout_has("k: v");
    sandbox.plimsoll("apply app app.yaml -n $NS-new --create-namespace").ok();
    sandbox.get("v1", "ConfigMap", "$NS-new/a");
    sandbox.get("v1", "ConfigMap", "$NS-other/b");
}

#[test]
fn values_that_the_server_rewrites_are_no_change() {
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: hunter2hunter2}}\n";
    let sandbox = installed(deployment("web", "", "resources: {limits: {cpu: 1000m}}") + secret);
    sandbox.plimsoll("diff app app.yaml").ok();
    sandbox.write("app.yaml", deployment("web", "", "resources: {limits: {cpu: 1}}") + secret);
    sandbox.plimsoll("diff app app.yaml").ok();
}

#[test]
fn a_secret_that_kubectl_applied_is_never_printed() {
    let sandbox = Sandbox::new();
    let secret =
        |data: &str| format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{{data}}}}}");
    sandbox.write("old.yaml", secret("password: old-password, gone: old-token")).kubectl("apply -f old.yaml").ok();
    sandbox.write("app.yaml", secret("password: new-password"));
    for line in [
        "diff app app.yaml",
        "diff app app.yaml --adopt",
        "diff app app.yaml --adopt -o json",
        "apply app app.yaml --adopt",
    ] {
        let hidden = ["old-password", "new-password", "old-token", "b2xkLXBhc3N3b3Jk", "bmV3LXBhc3N3b3Jk"];
        hidden.into_iter().fold(sandbox.plimsoll(line).run(), |output, text| output.never_says(text));
    }
    assert_eq!(sandbox.get("v1", "Secret", "s")["data"], json!({"password": "bmV3LXBhc3N3b3Jk"}));
}

#[test]
fn a_pod_is_predicted_when_its_service_account_comes_with_it() {
    let sandbox = Sandbox::new();
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {serviceAccountName: own, containers: [{name: c, image: i}]}}";
    sandbox.write("app.yaml", pod).plimsoll("diff app app.yaml").exits(2).stderr_has("own");
    sandbox.write("app.yaml", format!("{pod}\n---\n{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: own}}}}"));
    assert_eq!(predicted(&sandbox.plimsoll("diff app app.yaml -o json").exits(1).json()), ["Pod p"]);
    sandbox.plimsoll("apply app app.yaml").ok();
}

#[test]
fn the_clusters_crd_serves_as_the_schema() {
    let sandbox = installed(widget_crd("replicas: {type: integer}"));
    sandbox.write("cr.yaml", "apiVersion: $GROUP/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n  replcas: 3\n");
    sandbox.plimsoll("diff cr cr.yaml").exits(2).stderr_has("cr.yaml:5:3").stderr_has("`replicas`");

    // A stale schema of the user's own does not outvote the server.
    sandbox.write("stale.yaml", widget_crd("other: {type: integer}")).write("cr.yaml", widget("a", "replicas: 3"));
    sandbox.plimsoll("apply cr cr.yaml --schemas stale.yaml").ok();
}

#[test]
fn the_servers_warnings_are_shown_and_fail_a_strict_run() {
    let sandbox = Sandbox::new();
    sandbox.patch(
        "v1",
        "Namespace",
        "$NS",
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}}),
    );
    sandbox.write("app.yaml", deployment("web", "", ""));
    assert_eq!(sandbox.plimsoll("diff app app.yaml -o json").exits(1).codes(), ["server-warning"]);
    let writes = sandbox.writes(|| sandbox.plimsoll("apply app app.yaml --strict").exits(2).stderr_has("PodSecurity"));
    assert_eq!(writes, [""; 0]);
}

#[test]
fn an_object_that_moves_to_a_new_version_of_its_crd_is_an_update() {
    let sandbox = installed(widget_crd("size: {type: integer}") + &widget("a", "size: 1"));
    let mut both = crd(&["v2", "v1"].map(|version| (version, json!({"size": {"type": "integer"}}))));
    let moved = widget("a", "size: 2").replace("/v1", "/v2");
    sandbox.write("app.yaml", format!("---\n{both}\n{moved}"));
    assert!(sandbox.plimsoll("diff app app.yaml -o json").exits(1).changes().contains(&"update Widget a".into()));
    sandbox.plimsoll("apply app app.yaml").ok();
    sandbox.plimsoll("diff app app.yaml").ok();

    both["spec"]["versions"][0]["served"] = false.into();
    sandbox.write("app.yaml", format!("---\n{both}\n{moved}"));
    assert_eq!(
        sandbox.writes(|| sandbox.plimsoll("apply app app.yaml").exits(2).stderr_has("does not serve")),
        [""; 0]
    );
}

#[test]
fn an_error_does_not_quote_the_value_that_a_secret_replaces() {
    let rule = r#"{rule: self == oldSelf, messageExpression: "'was ' + oldSelf + ', is ' + self"}"#;
    let manifests = |token: &str| {
        super::widget_crd(&format!("token: {{type: string, x-kubernetes-validations: [{rule}]}}"))
            + &super::widget("w", &format!("token: {token}"))
            + &format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{token: {token}}}}}\n")
    };
    let sandbox = super::installed(manifests("first-token"));
    sandbox.write("app.yaml", manifests("second-token"));
    for command in ["diff", "apply", "apply -o json"] {
        let output = sandbox.plimsoll(&format!("{command} app app.yaml")).exits(2);
        assert!(format!("{}{}", output.stdout, output.stderr).contains("was ***, is ***"), "{}", output.stderr);
        output.never_says("first-token").never_says("second-token");
    }
}
