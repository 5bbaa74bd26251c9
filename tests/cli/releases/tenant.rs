//! A user with rights in one namespace.

use std::fs;

use plimsoll_test_support::{Output, Sandbox, eventually, repository};
use serde_json::json;

use super::{config_maps, stored_values, widget, widget_crd_with_status};

/// Gives the tenant the Role of `docs/guides/permissions.md`, and one with `rules` for the release's own objects.
fn grant(sandbox: &Sandbox, rules: serde_json::Value) {
    let page = fs::read_to_string(repository("docs/guides/permissions.md")).unwrap();
    let (_, rest) = page.split_once("```yaml title=\"role.yaml\"\n").unwrap();
    sandbox.kubectl("create -f -").stdin(rest.split_once("```").unwrap().0).ok();
    let rbac = "rbac.authorization.k8s.io/v1";
    sandbox.create(json!({"apiVersion": rbac, "kind": "Role", "metadata": {"name": "objects"}, "rules": rules}));
    for role in ["plimsoll", "objects"] {
        sandbox.kubectl(&format!("create rolebinding {role} --role {role} --user $NS-tenant")).ok();
    }
    eventually("the rights hold", || {
        sandbox.kubectl("auth can-i patch configmaps --context tenant").run().status == Some(0)
    });
}

fn as_tenant(sandbox: &Sandbox, line: &str) -> Output {
    sandbox.plimsoll(line).args(["--context", "tenant"]).run()
}

#[test]
fn a_tenant_can_do_everything_with_skip_crds() {
    let sandbox = Sandbox::new();
    let crd = widget_crd_with_status("size: {type: integer}");
    sandbox.kubectl("create -f -").stdin(sandbox.expand(&crd)).ok();
    // No `list`: with this many ConfigMaps it is tried, and must not be taken for an empty answer.
    let verbs = ["get", "create", "patch", "delete"];
    grant(&sandbox, json!([{"apiGroups": ["", "$GROUP"], "resources": ["configmaps", "widgets"], "verbs": verbs}]));
    let version =
        |n: usize| [crd.clone(), widget("w", &format!("size: {n}")), config_maps((n..40).map(|n| format!("c{n}")), n)];

    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    sandbox.write("chart/templates/all.yaml", config_maps(["c1", "obsolete"], 0)).tool("helm", "install r chart").ok();
    sandbox.write("all.yaml", version(1).concat());
    let refused = || as_tenant(&sandbox, "apply r all.yaml --adopt").exits(2).stderr_has("--skip-crds");
    assert_eq!(sandbox.writes(refused), [""; 0]);
    as_tenant(&sandbox, "apply r all.yaml --skip-crds --adopt").exits(0);
    as_tenant(&sandbox, "diff r all.yaml --skip-crds").exits(0);

    sandbox.set_status("$GROUP/v1", "Widget", "w", json!({"phase": "Up"}));
    sandbox.write("all.yaml", version(2).concat());
    as_tenant(&sandbox, "apply r all.yaml --skip-crds --wait").exits(0);
    assert_eq!(stored_values(&sandbox).len(), 38);
    as_tenant(&sandbox, "rollback r").exits(0);
    assert_eq!(stored_values(&sandbox).len(), 39);
    as_tenant(&sandbox, "status r").exits(0).never_says("missing").never_says("unknown");
    as_tenant(&sandbox, "history r").exits(0);
    as_tenant(&sandbox, "list").exits(0);
    as_tenant(&sandbox, "delete r").exits(0);
    assert_eq!([stored_values(&sandbox), sandbox.names("v1", "Secret")].concat(), [""; 0]);
}

#[test]
fn forbidden_is_never_read_as_empty() {
    let sandbox = Sandbox::new();
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}\n";
    sandbox.write("all.yaml", account.to_owned() + &config_maps(["a"], 1)).plimsoll("apply r all.yaml").ok();
    for line in ["list", "status r", "history r", "diff r all.yaml", "apply r all.yaml", "delete r"] {
        as_tenant(&sandbox, line).exits(2).stderr_has("forbidden");
    }

    // An object that the tenant cannot see is neither reported missing nor forgotten.
    grant(&sandbox, json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]));
    as_tenant(&sandbox, "list -A").exits(2).stderr_has("forbidden");
    as_tenant(&sandbox, "status r").stdout_has("unknown").never_says("missing");
    sandbox.write("all.yaml", config_maps(["a"], 1));
    as_tenant(&sandbox, "apply r all.yaml").exits(2).stderr_has("forbidden");
    assert_eq!(sandbox.plimsoll("apply r all.yaml -o json").ok().changes(), ["delete ServiceAccount robot"]);
}
