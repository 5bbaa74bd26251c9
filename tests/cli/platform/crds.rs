//! A CRD and its users are in different releases.

use plimsoll_test_support::Sandbox;
use plimsoll_test_support::widgets::{crd, widget, widget_crd};
use serde_json::{Value, json};

use super::{assert_settled, config_map, project};

const OLD: &str = "old: {type: integer}";
const NEW: &str = "new: {type: integer}";

fn users(sandbox: &Sandbox) -> Value {
    let crd = sandbox.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.$GROUP");
    crd["metadata"]["annotations"]["plimsoll/releases"].clone()
}

#[test]
fn a_field_may_go_together_with_its_uses_in_other_releases_but_not_with_a_strangers() {
    let sandbox = Sandbox::new();
    let with = |fields, app: String, other: String| {
        project(&sandbox, &[("app", app), ("other", other), ("operator", widget_crd(fields))]);
    };
    with(OLD, widget("w", "old: 1"), widget("pruned", "old: 1"));
    sandbox.plimsoll("apply").ok();

    with(NEW, widget("w", "new: 1"), config_map("a", 1));
    assert_eq!(sandbox.plimsoll("diff -l name=operator -o json").exits(2).codes(), ["data-loss"]);
    sandbox.create(
        json!({"apiVersion": "$GROUP/v1", "kind": "Widget", "metadata": {"name": "theirs"}, "spec": {"old": 1}}),
    );
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply").exits(2).stderr_has("theirs")), [""; 0]);
    // The consent names a CRD that two of the three releases do not have.
    sandbox.plimsoll("diff --allow-data-loss widgets.$GROUP").exits(1).never_says("unused-consent");

    sandbox.delete("$GROUP/v1", "Widget", "theirs");
    sandbox.plimsoll("apply").ok();
    assert_eq!(sandbox.names("$GROUP/v1", "Widget"), ["w"]);
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "w")["spec"], json!({"new": 1}));
    assert_settled(&sandbox);

    with(OLD, widget("w", "new: 1"), config_map("a", 1));
    sandbox.plimsoll("diff").exits(2).stderr_has("app/all.yaml:2");
}

#[test]
fn an_unselected_release_lends_its_crd_to_the_checks() {
    let sandbox = Sandbox::new();
    project(&sandbox, &[("app", widget("w", "nwe: 1")), ("operator", widget_crd(NEW))]);
    let refused = sandbox.plimsoll("apply -l name=app").exits(2).stderr_has("did you mean `new`?");
    refused.stderr_has("operator defines it, and is not selected; select it, or apply it first");

    project(&sandbox, &[("app", widget("w", "new: 1")), ("operator", widget_crd(NEW))]);
    sandbox.plimsoll("apply -l name=operator").ok();
    sandbox.plimsoll("apply -l name=app").ok();
    assert_settled(&sandbox);
}

#[test]
fn releases_share_an_equal_crd_and_migrate_it_once() {
    let sandbox = Sandbox::new();
    let holder = |name: &'static str, version: &str| {
        let mut crd = crd(&[(version, json!({"size": {"type": "integer"}}))]);
        crd["metadata"]["labels"] = json!({"shipped-by": name});
        (name, format!("{crd}\n{}", widget(name, "size: 1").replace("/v1", &format!("/{version}"))))
    };
    project(&sandbox, &[holder("a", "v1"), holder("b", "v1")]);
    sandbox.plimsoll("apply").ok();
    assert_eq!(users(&sandbox), sandbox.expand("$NS/a,$NS/b"));
    assert_settled(&sandbox);

    project(&sandbox, &[holder("a", "v2"), holder("b", "v1")]);
    let refused = sandbox.plimsoll("diff").exits(2).stderr_has("define it differently");
    refused.stderr_has("a/all.yaml:1").stderr_has("b/all.yaml:1");

    project(&sandbox, &[holder("a", "v1"), ("b, skipCrds: true", holder("b", "v2").1)]);
    sandbox.plimsoll("diff -l name=a").ok();

    project(&sandbox, &[holder("a", "v2"), holder("b", "v2")]);
    sandbox.plimsoll("apply").ok();
    assert_eq!(sandbox.get("$GROUP/v2", "Widget", "b")["spec"]["size"], 1);
    assert_settled(&sandbox);
}

#[test]
fn a_crd_moves_to_another_release_and_is_not_deleted_under_its_users() {
    let sandbox = Sandbox::new();
    let with = |a: String, b: String| {
        project(&sandbox, &[("a", a + &config_map("a", 1)), ("b", b + &widget("w", ""))]);
    };
    with(widget_crd(NEW), String::new());
    sandbox.plimsoll("apply").ok();

    with(String::new(), String::new());
    sandbox.plimsoll("diff --allow-data-loss widgets.$GROUP").exits(2).stderr_has("b still has");

    with(String::new(), widget_crd(NEW));
    sandbox.plimsoll("apply --allow-data-loss widgets.$GROUP").ok().never_says("crd-kept");
    assert_eq!(users(&sandbox), sandbox.expand("$NS/b"));
    assert_eq!(sandbox.names("$GROUP/v1", "Widget"), ["w"]);
    assert_settled(&sandbox);
}
