//! A chart's `.Capabilities` and `lookup` see what the other releases of the run will bring.

use plimsoll_test_support::Sandbox;
use plimsoll_test_support::widgets::crd;
use serde_json::json;

use super::{config_map, widget, widget_crd};

/// A project of charts, each with one template.
fn charts(sandbox: &Sandbox, charts: &[(&str, &str)]) {
    let mut project = "apiVersion: plimsoll/v1\nkind: Project\nname: $NS\nreleases:\n".to_owned();
    for (name, template) in charts {
        project += &format!("  {name}: {{package: ./{name}}}\n");
        sandbox.write(&format!("{name}/Chart.yaml"), format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
        sandbox.write(&format!("{name}/templates/all.yaml"), template);
    }
    sandbox.write("plimsoll.yaml", project);
}

#[track_caller]
fn converges(sandbox: &Sandbox, changes: &[&str]) {
    let changes = Vec::from_iter(changes.iter().map(|change| sandbox.expand(change)));
    assert_eq!(sandbox.plimsoll("diff -o json").exits(1).changes(), changes);
    sandbox.plimsoll("apply").ok();
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply").ok()), [""; 0]);
}

#[test]
fn the_first_diff_is_the_truth_and_the_second_apply_changes_nothing() {
    let sandbox = Sandbox::new();
    let user = [
        r#"{{ if not (.Capabilities.APIVersions.Has "$GROUP/v1/Widget") }}{{ fail "install the CRD first" }}{{ end }}"#,
        &widget("w", "size: 1"),
        &config_map(
            "seen",
            r#"crd: "{{ (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "widgets.$GROUP").spec.scope }}",
               token: "{{ (lookup "v1" "Secret" .Release.Namespace "shared").data.token | len }}""#,
        ),
    ];
    // It sees the Widget only once the chart before it has seen the CRD.
    let counter =
        config_map("count", r#"widgets: "{{ (lookup "$GROUP/v1" "Widget" "" "").items | default list | len }}""#);
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: shared}, stringData: {token: abc}}\n";
    let operator = widget_crd("size: {type: integer}") + secret;
    charts(&sandbox, &[("counter", &counter), ("user", &user.join("\n")), ("operator", &operator)]);
    let crd = "create CustomResourceDefinition widgets.$GROUP";
    converges(
        &sandbox,
        &["create ConfigMap count", "create ConfigMap seen", crd, "create Secret shared", "create Widget w"],
    );
    assert_eq!(sandbox.get("v1", "ConfigMap", "seen")["data"], json!({"crd": "Namespaced", "token": "4"}));
    assert_eq!(sandbox.get("v1", "ConfigMap", "count")["data"]["widgets"], "1");
}

#[test]
fn of_two_charts_that_each_supply_a_missing_object_the_first_does() {
    let sandbox = Sandbox::new();
    let chart = |name: &str| {
        let owner = r#"dig "data" "by" .Release.Name (lookup "v1" "ConfigMap" .Release.Namespace "shared")"#;
        let shared = config_map("shared", &format!("by: {name}"));
        format!("{}{{{{ if eq .Release.Name ({owner}) }}}}\n{shared}{{{{ end }}}}", config_map(name, ""))
    };
    charts(&sandbox, &[("one", &chart("one")), ("two", &chart("two"))]);
    converges(&sandbox, &["create ConfigMap one", "create ConfigMap shared", "create ConfigMap two"]);
    assert_eq!(sandbox.get("v1", "ConfigMap", "shared")["data"]["by"], "one");
}

#[test]
fn a_release_that_is_not_selected_brings_nothing() {
    let sandbox = Sandbox::new();
    let user = config_map("seen", r#"has: "{{ .Capabilities.APIVersions.Has "$GROUP/v1" }}""#);
    charts(&sandbox, &[("operator", &widget_crd("size: {type: integer}")), ("user", &user)]);
    sandbox.plimsoll("diff -l name=user").exits(1).stdout_has(r#"has: "false""#);
}

#[test]
fn a_version_that_another_release_drops_is_no_longer_seen() {
    let sandbox = Sandbox::new();
    let user = config_map("seen", r#"has: "{{ .Capabilities.APIVersions.Has "$GROUP/v1" }}""#);
    let operator = |versions: &[&str]| crd(&Vec::from_iter(versions.iter().map(|name| (*name, json!({}))))).to_string();
    charts(&sandbox, &[("user", &user), ("operator", &operator(&["v1", "v2"]))]);
    sandbox.plimsoll("apply").ok();
    charts(&sandbox, &[("user", &user), ("operator", &operator(&["v2"]))]);
    let changes = sandbox.plimsoll("diff -o json").exits(1).changes();
    assert!(changes.contains(&"update ConfigMap seen".into()), "{changes:?}");
}
