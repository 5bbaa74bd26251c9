//! CRDs belong to nobody alone: other releases, other tools and controllers share them.

use std::sync::atomic::{AtomicBool, Ordering};

use plimsoll_test_support::Proxy;

use super::*;

fn releases(sandbox: &Sandbox) -> Value {
    live_crd(sandbox).unwrap()["metadata"]["annotations"]["plimsoll/releases"].clone()
}

fn config_map() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}})
}

#[test]
fn what_another_release_applied_is_not_taken_away() {
    let sandbox = Sandbox::new();
    install(&sandbox, &[crd(&[("v1", strings(&["a"]))])]);
    sandbox.write("new.yaml", manifests(&[crd(&[("v1", strings(&["a", "b"]))])])).plimsoll("apply newer new.yaml").ok();
    assert_eq!(releases(&sandbox), sandbox.expand("$NS/app,$NS/newer"));

    let refused = sandbox.plimsoll("apply app app.yaml").exits(2);
    refused.stderr_has("[crd-downgrade]").stderr_has("/newer").stderr_has("spec.b: removed");
    sandbox.plimsoll("apply app app.yaml --skip-crds").run().never_says("crd-downgrade");
    sandbox.plimsoll("delete newer").ok();
    assert_eq!(releases(&sandbox), sandbox.expand("$NS/app"));
    sandbox.plimsoll("apply app app.yaml").ok();
}

#[test]
fn a_crd_that_a_controller_manages_is_left_alone() {
    let sandbox = Sandbox::new();
    let mut managed = crd(&[("v1", strings(&["a"]))]);
    managed["metadata"]["labels"] = json!({"olm.managed": "true"});
    sandbox.create(managed);
    store(&sandbox, &widget("v1", "theirs", json!({})));
    let incoming = crd(&[("v1", strings(&["a", "b"]))]);

    sandbox.write("app.yaml", manifests(&[incoming.clone(), widget("v1", "w", json!({"b": "x"}))]));
    sandbox.plimsoll("apply app app.yaml").exits(2).stderr_has("OLM manages it").stderr_has("spec.b");
    sandbox.write("app.yaml", manifests(&[incoming, widget("v1", "w", json!({"a": "x"}))]));
    sandbox.plimsoll("apply app app.yaml").ok().stderr_has("[crd-managed]");
    sandbox.plimsoll(&format!("delete app {CONSENT}")).ok();
    let live = live_crd(&sandbox).unwrap();
    assert_eq!((&live["metadata"]["generation"], &live["metadata"]["annotations"]), (&json!(1), &Value::Null));
}

#[test]
fn a_crd_from_helm_or_kubectl_is_upgraded_without_a_conflict() {
    for (tool, line) in
        [("kubectl", "apply -f chart/crds"), ("helm", "install old ./chart"), ("helm3", "install old ./chart")]
    {
        let sandbox = Sandbox::new();
        sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: old, version: 1.0.0}");
        sandbox.write("chart/crds/crd.yaml", crd(&[("v1", strings(&["a"]))]).to_string()).tool(tool, line).ok();
        install(&sandbox, &[crd(&[("v1", strings(&["a", "b"]))]), widget("v1", "w", json!({"b": "x"}))]);
        assert_eq!(spec_of(&sandbox, "v1", "w"), json!({"b": "x"}), "after {tool}");
    }
}

#[test]
fn a_crd_is_deleted_only_with_consent_and_a_count() {
    let sandbox = Sandbox::new();
    let definition = manifests(&[crd(&[("v1", strings(&["a"]))])]);
    sandbox.write("pkg/package.yaml", "{apiVersion: plimsoll/v1, name: pkg, version: 1.0.0}");
    sandbox.write("pkg/templates/map.yaml.j2", config_map().to_string().replace("}}", "} }"));
    sandbox.write("pkg/templates/crd.yaml.j2", &definition).plimsoll("apply app ./pkg").ok();
    for name in ["one", "two"] {
        store(&sandbox, &widget("v1", name, json!({"a": "precious"})));
    }
    let survives = || assert_eq!(sandbox.names("$GROUP/v1", "Widget"), ["one", "two"]);

    fs::remove_file(sandbox.path("pkg/templates/crd.yaml.j2")).unwrap();
    sandbox.write("pkg/crds/crd.yaml", &definition).plimsoll("diff app ./pkg").ok();
    fs::remove_file(sandbox.path("pkg/crds/crd.yaml")).unwrap();
    sandbox.plimsoll("apply app ./pkg").ok().stderr_has("stays in the cluster, with its 2 objects");
    survives();
    sandbox.write("pkg/crds/crd.yaml", &definition).plimsoll("apply app ./pkg").ok();
    let deleted = sandbox.plimsoll("delete app --yes").ok().stderr_has("with its 2 objects").never_says("updated");
    assert_eq!(deleted.stderr.matches("CustomResourceDefinition").count(), 1, "{deleted}");
    assert_eq!(releases(&sandbox), Value::Null);
    survives();

    sandbox.plimsoll("apply app ./pkg").ok();
    sandbox.plimsoll(&format!("delete app {CONSENT}")).ok().stderr_has("deletes its 2 objects");
    assert_eq!(live_crd(&sandbox), None);
    assert_eq!(backups(&sandbox).concat().matches("precious").count(), 2);
}

#[test]
fn a_crd_that_somebody_writes_after_the_check_is_not_overwritten() {
    for exists in [true, false] {
        let sandbox = Sandbox::new();
        if exists {
            install(&sandbox, &[crd(&[("v1", strings(&["a"]))])]);
        }
        let (plane, done) = (sandbox.plane.clone(), AtomicBool::new(false));
        let theirs = sandbox.expand(&crd(&[("v1", strings(&["a", "theirs"]))]).to_string());
        let url = sandbox
            .expand("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.$GROUP?fieldManager=x&force=true");
        let proxy = Proxy::start(&sandbox, move |request| {
            if request.is_write()
                && request.path.contains("customresourcedefinitions")
                && !done.swap(true, Ordering::SeqCst)
            {
                plane.send("PATCH", &url, "application/apply-patch+yaml", &theirs);
            }
            None
        });
        sandbox.write("app.yaml", manifests(&[crd(&[("v1", strings(&["a", "ours"]))])]));
        proxy.plimsoll("apply app app.yaml").exits(2).stderr_has("[crd-changed]");
        assert!(live_crd(&sandbox).unwrap()["spec"].to_string().contains("theirs"));
    }
}
