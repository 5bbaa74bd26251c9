//! `--rules`.

use plimsoll_test_support::widgets::{widget, widget_crd};
use plimsoll_test_support::{Sandbox, eventually};
use serde_json::json;

use super::{chart, write_chart};

const REPLICAS: &str = "ignore: [{group: apps, kind: Deployment, field: spec.replicas}]";

#[test]
fn a_chart_can_have_rules() {
    let scratch = chart();
    let rule = "{group: apps, kind: Deployment, rule: self.spec.replicas % 2 == 1 && has(self.spec.strategy), message: odd, fieldPath: spec.replicas}";
    scratch.write("rules.yaml", format!("rules: [{rule}]")).write("prod.yaml", "replicas: 4");
    scratch.plimsoll("render chart --rules rules.yaml --set replicas=3").ok();
    scratch.plimsoll("render chart --rules rules.yaml -f prod.yaml").exits(2).stderr_has("--> prod.yaml:1:11");
}

#[test]
fn a_bad_rules_file_is_refused_at_its_line() {
    let scratch = chart();
    for (rules, expected) in [
        ("[a]", "must be a map"),
        ("ignores: []", "did you mean `ignore`"),
        ("rules: [{group: apps/v1, kind: A}]", "without a version"),
        ("ignore: [{group: apps, kind: Deployment}]", "has no field"),
        ("ignore: [{group: apps, kind: Deployment, field: metadata.name}]", "a field that can change"),
        ("ignore: [{group: apps, kind: deployment, field: spec.replicas}]", "`kind: Deployment`"),
        ("rules: [{group: apps, kind: deployments, rule: 'true', message: a}]", "`kind: Deployment`"),
        ("readiness: [{group: apps, kind: DEPLOYMENT, ready: 'true'}]", "`kind: Deployment`"),
        ("ignore: [{group: '', kind: Deployment, field: spec.replicas}]", "group: \"apps\""),
        ("ignore: [{group: apps, kind: Deployment, field: 'spec.template.spec.containers[*].imag'}]", "`image`"),
    ] {
        let run = scratch.write("rules.yaml", rules).plimsoll("render chart --rules rules.yaml --strict").exits(2);
        run.stderr_has("[rules-file]").stderr_has("rules.yaml:1").stderr_has(expected);
    }
}

#[test]
fn a_chart_can_have_readiness() {
    let sandbox = Sandbox::new();
    write_chart(&sandbox);
    sandbox
        .write("rules.yaml", "readiness: [{group: apps, kind: Deployment, ready: 'false', failed: has(self.status)}]");
    let mut run = sandbox.plimsoll("apply web chart --rules rules.yaml --wait").spawn();
    eventually("it exists", || run.has_ended() || sandbox.find("apps/v1", "Deployment", "web-web").is_some());
    sandbox.set_status("apps/v1", "Deployment", "web-web", json!({"observedGeneration": 1}));
    run.wait().exits(2).stderr_has("[not-ready]");
}

#[test]
fn an_ignored_field_is_set_once_and_then_left_alone() {
    let sandbox = Sandbox::new();
    write_chart(&sandbox);
    sandbox.write("rules.yaml", REPLICAS);
    let run = |line: &str| sandbox.plimsoll(&format!("{line} web chart --rules rules.yaml")).ok();
    let replicas = || sandbox.get("apps/v1", "Deployment", "web-web")["spec"]["replicas"].clone();
    run("apply");
    // While we are its only owner, leaving it out would reset it.
    run("diff --set replicas=9");
    run("apply --set replicas=9,port=81");
    assert_eq!(replicas(), 2);

    sandbox.kubectl("scale deployment web-web --replicas 5").ok();
    run("diff --set port=81");
    run("apply --set port=82");
    sandbox.plimsoll("rollback web").ok();
    assert_eq!(replicas(), 5);
    sandbox.plimsoll("apply web chart").exits(2).stderr_has("[conflict]");
}

#[test]
fn an_adopted_field_keeps_its_value_and_a_recreated_one_gets_the_manifests() {
    let sandbox = Sandbox::with_controllers();
    let config = |value: &str, extra: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, immutable: true, data: {{key: {value}, {extra}}}}}"
        )
    };
    sandbox.write("rules.yaml", "ignore: [{group: '', kind: ConfigMap, name: a, field: /data/key}]");
    sandbox.write("old.yaml", config("old", "")).kubectl("apply -f old.yaml").ok();
    sandbox.write("new.yaml", config("new", "")).plimsoll("apply app new.yaml --rules rules.yaml --adopt").ok();
    assert_eq!(sandbox.get("v1", "ConfigMap", "a")["data"]["key"], "old");
    sandbox.write("new.yaml", config("new", "more: b"));
    sandbox.plimsoll("apply app new.yaml --rules rules.yaml --recreate ConfigMap/a").ok();
    assert_eq!(sandbox.get("v1", "ConfigMap", "a")["data"]["key"], "new");
}

#[test]
fn a_field_of_list_items_is_ignored_in_those_that_exist() {
    let sandbox = Sandbox::new();
    let item = "{type: object, required: [name], properties: {name: {type: string}, policy: {type: string}}}";
    let keyed =
        format!("{{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: {item}}}");
    let crd = widget_crd(&format!("keyed: {keyed}, whole: {{type: array, items: {item}}}"));
    let apply = |list: &str| {
        sandbox.write("all.yaml", crd.clone() + &widget("a", &format!("keyed: {list}, whole: {list}")));
        sandbox.plimsoll("apply app all.yaml --rules rules.yaml").ok();
        sandbox.plimsoll("diff app all.yaml --rules rules.yaml").ok();
        sandbox.get("$GROUP/v1", "Widget", "a")["spec"].clone()
    };
    sandbox.write(
        "rules.yaml",
        "ignore: [{group: $GROUP, kind: Widget, field: 'spec.keyed[*].policy'}, {group: $GROUP, kind: Widget, field: spec.whole.policy}]",
    );
    apply("[{name: a, policy: Ignore}]");
    let both = apply("[{name: b, policy: Ignore}, {name: a, policy: Other}]");
    let ignoring = json!([{"name": "b", "policy": "Ignore"}, {"name": "a", "policy": "Ignore"}]);
    assert_eq!(both, json!({"keyed": ignoring, "whole": ignoring}));

    let failing = json!([{"name": "b", "policy": "Ignore"}, {"name": "a", "policy": "Fail"}]);
    let edited = json!({"keyed": failing, "whole": failing});
    sandbox.patch("$GROUP/v1", "Widget", "a", json!({"spec": edited}));
    assert_eq!(apply("[{name: b, policy: Ignore}, {name: a, policy: Ignore}]"), edited);
}
