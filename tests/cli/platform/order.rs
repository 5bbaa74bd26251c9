//! Nothing is written until every release has passed, and then each release comes after what it uses.

use plimsoll_test_support::widgets::{crd, widget, widget_crd};
use plimsoll_test_support::{Sandbox, Webhook};
use serde_json::json;

use super::{as_gadget, assert_in_order, assert_settled, config_map, project};

const NAMESPACE: &str = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-apps}}\n";

#[test]
fn a_mistake_in_the_last_release_stops_the_run_before_the_first_is_written() {
    let sandbox = Sandbox::new();
    let with = |last: String| {
        let operator = ("operator", widget_crd("size: {type: integer}"));
        project(&sandbox, &[("first", config_map("a", 1)), operator, ("last, needs: [first]", last)]);
    };
    let refused = |line: &str| {
        let mut output = None;
        assert_eq!(sandbox.writes(|| output = Some(sandbox.plimsoll(line).exits(2))), [""; 0]);
        output.unwrap()
    };
    with(widget("w", "sise: 1"));
    refused("apply").stderr_has("last/all.yaml:2").stderr_has("did you mean `size`?");
    with(widget("w", "size: 1").replace("Widget", "Widgit"));
    refused("apply").stderr_has("did you mean `Widget`?");

    let restricted = NAMESPACE.replace("-apps}", "-apps, labels: {pod-security.kubernetes.io/enforce: baseline}}");
    let pod =
        "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {hostPID: true, containers: [{name: c, image: i}]}}";
    project(&sandbox, &[("pod, namespace: $NS-apps", pod.into()), ("base", restricted)]);
    refused("apply").stderr_has("error[pod-security]");

    // Only the server can tell of this one.
    sandbox.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "taken"}}));
    with(config_map("taken", 1));
    let report = refused("apply -o json");
    assert_eq!(report.codes(), ["needs-adopt"]);
    assert_eq!(report.json()["diagnostics"][0]["release"], "last");
}

#[test]
fn a_kind_and_a_namespace_come_before_their_users_with_no_needs() {
    let sandbox = Sandbox::new();
    let operator = widget_crd("size: {type: integer, default: 3}") + &config_map("operator", 1);
    let base = NAMESPACE.to_owned() + &config_map("base", 1);
    project(&sandbox, &[("app, namespace: $NS-apps", widget("w", "")), ("operator", operator), ("base", base)]);
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("diff").exits(1).stdout_has("size: 3")), [""; 0]);

    let writes = sandbox.writes(|| sandbox.plimsoll("apply").ok());
    assert_in_order(&writes, &["patch customresourcedefinitions", "patch configmaps operator", "patch widgets w"]);
    assert_in_order(&writes, &["patch namespaces", "patch configmaps base", "patch widgets w"]);
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "$NS-apps/w")["spec"]["size"], 3);
    assert_settled(&sandbox);
}

#[test]
fn a_namespace_that_several_releases_would_create_is_created_once() {
    let sandbox = Sandbox::new();
    let release = |heading, name| (heading, config_map(name, 1));
    project(
        &sandbox,
        &[
            release("a, namespace: $NS-new", "a"),
            release("b, namespace: $NS-new, createNamespace: true", "b"),
            release("c, namespace: $NS-new, createNamespace: true", "c"),
        ],
    );
    let changes = sandbox.plimsoll("apply -o json").ok().changes();
    assert_eq!(changes.iter().filter(|change| change.contains("Namespace")).count(), 1, "{changes:?}");
    assert_settled(&sandbox);
}

#[test]
fn two_releases_may_use_each_others_kinds_and_namespaces() {
    let sandbox = Sandbox::new();
    let one = widget_crd("") + &as_gadget(widget("g, namespace: $NS-apps", ""));
    let other = as_gadget(widget_crd("")) + NAMESPACE + &widget("w", "");
    project(&sandbox, &[("one", one), ("other", other)]);
    let writes = sandbox.writes(|| sandbox.plimsoll("apply").ok().stdout_has("5 created"));
    let gadgets = sandbox.expand("patch customresourcedefinitions gadgets.$GROUP");
    assert_in_order(&writes, &[&gadgets, "patch namespaces", "patch gadgets g", "patch widgets w"]);
    assert_eq!(writes.iter().filter(|write| **write == gadgets).count(), 1);
    assert_settled(&sandbox);
}

#[test]
fn a_webhook_comes_before_what_it_matches_and_may_be_mended_in_the_same_run() {
    let sandbox = Sandbox::new();
    let (down, up) = (Webhook::new(), Webhook::new());
    up.serve(|request| json!({"allowed": request["name"] != "probe"}));
    let policy = |webhook: &Webhook| {
        let hook = json!({
            "name": "check.$GROUP",
            "clientConfig": {"url": webhook.url(), "caBundle": webhook.ca_bundle},
            "rules": [{"operations": ["*"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "$NS"}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        });
        let (api_version, kind) = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "$NS"}, "webhooks": [hook]}).to_string()
    };
    project(&sandbox, &[("app", config_map("a", 1)), ("policy", policy(&down))]);
    sandbox.plimsoll("apply -l name=policy").ok();
    plimsoll_test_support::eventually("the webhook is called", || {
        sandbox.plimsoll("diff -o json").run().codes() == ["webhook-down"]
    });

    project(&sandbox, &[("app", config_map("a", 1)), ("policy", policy(&up))]);
    let writes = sandbox.writes(|| sandbox.plimsoll("apply").ok());
    assert_in_order(&writes, &["patch validatingwebhookconfigurations", "patch configmaps a"]);
    sandbox.plimsoll("delete policy").ok();
}

#[test]
fn a_cycle_of_needs_is_shown_and_nothing_is_written() {
    let sandbox = Sandbox::new();
    let release = |heading, name| (heading, config_map(name, 1));
    project(&sandbox, &[release("a, needs: [b]", "a"), release("b, needs: [a]", "b"), release("c", "c")]);
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply").exits(2).stderr_has("a -> b -> a")), [""; 0]);
}

#[test]
fn needs_holds_across_an_unselected_release_and_deletes_go_in_reverse() {
    let sandbox = Sandbox::with_controllers();
    let app = ("app, needs: [middle], labels: {run: now}", config_map("app", 1));
    let middle = ("middle, needs: [base]", config_map("middle", 1));
    let operator = ("operator", widget_crd("") + &config_map("operator", 1));
    let base = ("base, labels: {run: now}", config_map("base", 1));
    project(&sandbox, &[app, middle, base, ("user", widget("w", "")), operator]);
    let writes = sandbox.writes(|| sandbox.plimsoll("apply -l run=now --concurrency 1").ok());
    assert_in_order(&writes, &["patch configmaps base", "patch configmaps app"]);

    sandbox.plimsoll("apply").ok();
    let writes = sandbox.writes(|| sandbox.plimsoll("delete -p . --concurrency 1").ok());
    assert_in_order(&writes, &["delete configmaps app", "delete configmaps middle", "delete configmaps base"]);
    assert_in_order(&writes, &["delete widgets w", "delete configmaps operator"]);
}

#[test]
fn each_release_stays_an_ordinary_release() {
    let sandbox = Sandbox::new();
    for value in [1, 2] {
        project(&sandbox, &[("a", config_map("a", value)), ("b, needs: [a]", config_map("b", value))]);
        sandbox.plimsoll("apply").ok();
    }
    sandbox.plimsoll("status a").ok().stdout_has("deployed");
    sandbox.plimsoll("rollback a").ok();
    let revisions = |name| sandbox.plimsoll(&format!("history {name} -o json")).ok().json().as_array().unwrap().len();
    assert_eq!([revisions("a"), revisions("b")], [3, 2]);
    assert_eq!(sandbox.plimsoll("diff -o json").exits(1).changes(), ["update ConfigMap a"]);
    sandbox.plimsoll("apply a ./a").ok();
    assert_settled(&sandbox);
}

#[test]
fn an_autoscaler_and_a_warning_are_matched_with_their_releases() {
    let sandbox = Sandbox::new();
    let web = |replicas: &str| {
        format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{{replicas}
               selector: {{matchLabels: {{app: web}}}}, template: {{metadata: {{labels: {{app: web}}}},
               spec: {{containers: [{{name: main, image: example}}]}}}}}}}}"
        )
    };
    project(&sandbox, &[("web", web("replicas: 6,"))]);
    sandbox.plimsoll("apply").ok();

    let mut warning_crd =
        crd(&[("v1", json!({"scaleTargetRef": {"type": "object", "properties": {"name": {"type": "string"}}}}))]);
    warning_crd["spec"]["versions"][0]["deprecated"] = true.into();
    let scaling = widget("w", "scaleTargetRef: {name: web}");
    project(&sandbox, &[("web", web("")), ("scaling", scaling), ("operator", warning_crd.to_string())]);
    let report = sandbox.plimsoll("apply -o json").ok().json();
    assert_eq!(sandbox.get("apps/v1", "Deployment", "web")["spec"]["replicas"], 6);
    let warning = report["diagnostics"].as_array().unwrap().iter().find(|it| it["code"] == "server-warning");
    assert_eq!(warning.unwrap()["release"], "scaling");
}
