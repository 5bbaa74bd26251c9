//! What is deleted when it leaves a release, and what is not.

use plimsoll_test_support::{Fault, Proxy, Sandbox, eventually};
use serde_json::json;

use super::{config_map, deny_config_maps, deployment, installed, widget, widget_crd};

#[test]
fn only_the_releases_own_objects_are_pruned() {
    let names = [
        "stays",
        "dropped",
        "replaced",
        "moved",
        "ours, annotations: {plimsoll/keep: 'true'}",
        "helms, annotations: {helm.sh/resource-policy: keep}",
    ];
    let sandbox = installed(names.map(|name| config_map(name, "")).concat());
    let copy = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": {"plimsoll/release": "$NS/app"}}});
    sandbox.create(copy("child"));
    sandbox.delete("v1", "ConfigMap", "replaced");
    sandbox.create(copy("replaced"));
    sandbox.write("other.yaml", config_map("moved", "")).plimsoll("apply other other.yaml --adopt").ok();

    sandbox.write("app.yaml", config_map("stays", ""));
    assert_eq!(sandbox.plimsoll("diff app app.yaml -o json").exits(1).changes(), ["delete ConfigMap dropped"]);
    sandbox.plimsoll("apply app app.yaml").ok().stderr_has("marked keep").stderr_has("another release");
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["child", "helms", "moved", "ours", "replaced", "stays"]);
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply app app.yaml").ok()), [""; 0]);
}

#[test]
fn no_prune_puts_it_off() {
    let sandbox = installed(config_map("a", "") + &config_map("b", ""));
    sandbox.write("app.yaml", config_map("a", "k: v")).plimsoll("apply app app.yaml --no-prune").ok();
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["a", "b"]);
    sandbox.plimsoll("apply app app.yaml").ok();
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["a"]);
}

#[test]
fn an_empty_render_prunes_nothing() {
    let sandbox = installed(config_map("a", ""));
    sandbox.write("app.yaml", "# nothing\n").plimsoll("apply app app.yaml").exits(2);
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["a"]);
}

#[test]
fn a_new_api_version_is_the_same_object() {
    let autoscaler = |version| {
        format!(
            "{{apiVersion: autoscaling/{version}, kind: HorizontalPodAutoscaler, metadata: {{name: h}},
               spec: {{maxReplicas: 3, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: d}}}}}}"
        )
    };
    let sandbox = installed(autoscaler("v1"));
    let uid = || sandbox.get("autoscaling/v2", "HorizontalPodAutoscaler", "h")["metadata"]["uid"].clone();
    let first = uid();
    sandbox.write("app.yaml", autoscaler("v2")).plimsoll("apply app app.yaml").ok();
    assert_eq!(uid(), first);
    sandbox.plimsoll("diff app app.yaml").ok();
}

#[test]
fn a_denied_prune_fails_and_is_tried_again() {
    let sandbox = installed(config_map("a", "") + &config_map("b", ""));
    let _webhook = deny_config_maps(&sandbox, "DELETE");
    sandbox.write("app.yaml", config_map("a", "")).plimsoll("apply app app.yaml").exits(2).stderr_has("frozen");

    sandbox.delete("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "$NS-freeze");
    eventually("the prune is allowed", || sandbox.plimsoll("apply app app.yaml").run().status == Some(0));
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["a", "probe"]);
}

#[test]
fn a_group_that_cannot_be_discovered_is_not_taken_for_absent() {
    let sandbox = installed(config_map("a", "") + &deployment("d", "", ""));
    sandbox.write("app.yaml", config_map("a", "k: v"));
    let proxy = Proxy::start(&sandbox, |request| request.path.starts_with("/apis/apps").then_some(Fault::Status(503)));
    assert_eq!(proxy.plimsoll("apply app app.yaml -o json --timeout 2s").ok().codes(), ["not-pruned"]);
    assert_eq!(sandbox.names("apps/v1", "Deployment"), ["d"]);
    assert_eq!(sandbox.plimsoll("apply app app.yaml -o json").ok().changes(), ["delete Deployment d"]);
}

#[test]
fn delete_lets_finalizers_finish_while_the_operator_runs() {
    let claim = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n";
    let manifests =
        [widget_crd(""), widget("a", ""), deployment("operator", "", ""), config_map("c", ""), claim.into()];
    let sandbox = installed(manifests.concat());
    let finalize =
        |finalizers| sandbox.patch("$GROUP/v1", "Widget", "a", json!({"metadata": {"finalizers": finalizers}}));
    finalize(json!(["example.com/cleanup"]));

    let mut delete = sandbox.plimsoll("delete app").spawn();
    delete.wait_for("example.com/cleanup");
    assert_eq!(sandbox.names("apps/v1", "Deployment"), ["operator"]);
    finalize(json!(null));
    delete.wait().exits(0).stderr_has("PersistentVolumeClaim");

    let left = [("apps/v1", "Deployment"), ("v1", "ConfigMap"), ("v1", "Secret"), ("v1", "PersistentVolumeClaim")];
    assert_eq!(left.map(|(api_version, kind)| sandbox.names(api_version, kind)).concat(), ["data"]);
    sandbox.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.$GROUP");
}

#[test]
fn an_object_that_changes_hands_after_the_plan_is_spared() {
    let sandbox: Sandbox = installed(config_map("a", "") + &config_map("b", ""));
    sandbox.write("app.yaml", config_map("a", ""));
    let (plane, url) = (sandbox.plane.clone(), sandbox.url("v1", "ConfigMap", "b").unwrap());
    let proxy = Proxy::start(&sandbox, move |request| {
        if request.path.contains("leases") {
            let patch = json!({"metadata": {"annotations": {"plimsoll/release": "other/app"}}});
            plane.send("PATCH", &url, "application/merge-patch+json", patch);
        }
        None
    });
    proxy.plimsoll("apply app app.yaml").ok().stderr_has("another release");
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["a", "b"]);
}
