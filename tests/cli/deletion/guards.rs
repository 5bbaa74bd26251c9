//! What stops a delete, and what must not.

use std::sync::atomic::{AtomicU32, Ordering};

use plimsoll_test_support::widgets::widget_crd;
use plimsoll_test_support::{Proxy, Sandbox};
use serde_json::json;

use super::{OTHER, installed, uid};

const HOOK: &str =
    "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: test}}}\n";

#[test]
fn a_render_of_only_crds_namespaces_or_hooks_prunes_nothing() {
    let sandbox = installed(widget_crd("") + OTHER);
    sandbox.plimsoll("render app.yaml --output-dir out").ok();
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-b}}";
    for rest in [HOOK, namespace, &widget_crd("")] {
        sandbox.write("app.yaml", rest);
        assert_eq!(sandbox.plimsoll("apply app app.yaml -o json").exits(2).codes(), ["empty-release"]);
        sandbox.plimsoll("render app.yaml --output-dir out").exits(2).stderr_has("empty-render");
    }
    uid(&sandbox, "ConfigMap", "other");
    assert!(sandbox.path("out/configmap_other.yaml").exists());

    // Following the advice leads to a release and a directory of CRDs alone, which can be upgraded.
    sandbox.plimsoll("delete app").ok();
    std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    for properties in ["", "size: {type: integer}"] {
        sandbox.write("app.yaml", widget_crd(properties)).plimsoll("apply app app.yaml").ok();
        sandbox.plimsoll("render app.yaml --output-dir out").ok();
    }
}

#[test]
fn a_near_miss_of_a_keep_annotation_keeps_and_warns() {
    let marks =
        ["plimsoll/keep: 'True'", "plimsoll/keep: 'yes'", "plimsoll/kep: 'true'", "helm.sh/resource-policy: Keep"];
    let manifests = marks.iter().chain(&["plimsoll/keep: 'false'"]).enumerate().map(|(n, mark)| {
        format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s{n}, annotations: {{{mark}}}}}}}\n")
    });
    let sandbox = Sandbox::with_controllers();
    sandbox.write("app.yaml", manifests.collect::<String>());
    sandbox.plimsoll("render app.yaml").ok().stderr_has("app.yaml:2:").stderr_has("`plimsoll/keep: \"true\"`");
    for line in ["apply app app.yaml -o json", "delete app -o json"] {
        assert_eq!(sandbox.plimsoll(line).ok().codes(), ["misspelt-keep"; 4], "{line}");
    }
    assert_eq!(sandbox.names("v1", "Secret"), ["s0", "s1", "s2", "s3"]);
}

#[test]
fn an_object_that_changes_all_the_time_is_pruned() {
    let sandbox = installed(OTHER.replace("other", "busy") + OTHER);
    let (plane, url) = (sandbox.plane.clone(), sandbox.url("v1", "ConfigMap", "busy").unwrap());
    let beats = AtomicU32::new(0);
    let proxy = Proxy::start(&sandbox, move |request| {
        if request.method == "DELETE" {
            let patch = json!({"data": {"beat": beats.fetch_add(1, Ordering::Relaxed).to_string()}});
            plane.send("PATCH", &url, "application/merge-patch+json", patch);
        }
        None
    });
    sandbox.write("app.yaml", OTHER);
    proxy.plimsoll("apply app app.yaml --timeout 30s").ok();
    assert!(sandbox.find("v1", "ConfigMap", "busy").is_none());
}
