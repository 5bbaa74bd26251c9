//! Kinds whose CRD is installed during the run, by a hook or by an operator. Each test plays that part itself.

use plimsoll_test_support::widgets::crd;
use plimsoll_test_support::{Sandbox, eventually};
use serde_json::json;

use super::{config_map, deployment, predicted, widget, widget_crd};

const SIZE: &str = "size: {type: integer}";
const HOOK: &str = "---\n{apiVersion: v1, kind: Pod, metadata: {name: crds, annotations: {helm.sh/hook: pre-install}},
    spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}\n";

fn install_crd(sandbox: &Sandbox, scope: &str) {
    let mut crd = crd(&[("v1", json!({"size": {"type": "integer"}}))]);
    crd["spec"]["scope"] = scope.into();
    sandbox.create(crd);
}

fn with_schema(manifests: String) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", manifests).write("crd.yaml", widget_crd(SIZE));
    sandbox
}

#[test]
fn a_pre_install_hook_may_bring_a_crd_whose_schema_is_given() {
    let sandbox = with_schema(HOOK.to_owned() + &widget("a", "size: 1"));
    sandbox.write("typo.yaml", HOOK.to_owned() + &widget("a", "szie: 1"));
    let writes = sandbox.writes(|| {
        sandbox.plimsoll("apply app app.yaml").exits(2).stderr_has("[unknown-kind]").stderr_has("--schemas");
        sandbox.plimsoll("apply app app.yaml --schemas crd.yaml --no-hooks").exits(2).stderr_has("[unknown-kind]");
        sandbox
            .plimsoll("apply app typo.yaml --schemas crd.yaml")
            .exits(2)
            .stderr_has("typo.yaml:5:")
            .stderr_has("`size`");
        let diff = sandbox.plimsoll("diff app app.yaml --schemas crd.yaml -o json").exits(1);
        assert_eq!(predicted(&diff.json()), ["Widget a"]);
    });
    assert_eq!(writes, [""; 0]);

    let run = sandbox.plimsoll("apply app app.yaml --schemas crd.yaml").spawn();
    eventually("the hook runs", || sandbox.find("v1", "Pod", "crds").is_some());
    install_crd(&sandbox, "Namespaced");
    sandbox.set_status("v1", "Pod", "crds", json!({"phase": "Succeeded"}));
    run.wait().exits(0);
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "a")["spec"], json!({"size": 1}));
    sandbox.plimsoll("diff app app.yaml").ok();
}

#[test]
fn an_operator_may_bring_a_crd_for_a_later_wave_or_a_post_hook() {
    for annotation in ["plimsoll/wave: '1'", "helm.sh/hook: post-install"] {
        let late = widget(&format!("a, annotations: {{{annotation}}}"), "size: 1");
        let sandbox = with_schema(deployment("operator", "", "") + &late);
        let mut run = sandbox.plimsoll("apply app app.yaml --schemas crd.yaml").spawn();
        run.wait_for("waiting for the kind Widget");
        install_crd(&sandbox, "Namespaced");
        run.wait().exits(0);
        assert_eq!(sandbox.names("$GROUP/v1", "Widget"), ["a"]);
    }
}

#[test]
fn a_kind_that_nothing_earlier_could_bring_is_refused_at_once() {
    for other in [deployment("same-wave", "", ""), config_map("a, annotations: {plimsoll/wave: '-1'}", "")] {
        let sandbox = with_schema(other + &widget("a", "size: 1"));
        let refused =
            || sandbox.plimsoll("apply app app.yaml --schemas crd.yaml").exits(2).stderr_has("later plimsoll/wave");
        assert_eq!(sandbox.writes(refused), [""; 0]);
    }
}

#[test]
fn without_checks_even_the_scope_is_found_out_late() {
    let sandbox =
        with_schema(deployment("operator", "", "") + &widget("a, annotations: {plimsoll/wave: '1'}", "size: 1"));
    let late = sandbox.plimsoll("apply app app.yaml --no-check --timeout 3s").exits(2);
    late.stderr_has("still has no kind Widget").stderr_has("app.yaml:");

    let mut run = sandbox.plimsoll("apply app app.yaml --no-check").spawn();
    run.wait_for("waiting for the kind Widget");
    install_crd(&sandbox, "Cluster");
    run.wait().exits(0);
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply app app.yaml").ok()), [""; 0]);
    sandbox.plimsoll("delete app").ok();
    assert_eq!(sandbox.names("$GROUP/v1", "Widget"), [""; 0]);
}
