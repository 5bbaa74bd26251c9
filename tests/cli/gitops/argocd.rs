//! What Argo CD would delete, or could not apply.

use plimsoll_test_support::{Sandbox, Scratch};
use serde_json::{Value, json};

use super::items;

fn claim(name: &str, annotations: Value) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name, "annotations": annotations}, "spec": spec})
}

fn job(name: &str, annotations: Value, claim: &str) -> Value {
    let volumes = json!([{"name": "a", "persistentVolumeClaim": {"claimName": claim}}]);
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}], "volumes": volumes});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "annotations": annotations}, "spec": {"template": {"spec": pod}}})
}

fn bare(kind: &str, name: &str, annotations: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "annotations": annotations}})
}

/// For each object, by name: its sync wave, its phase as a hook, and whether it is safe from deletion.
fn delivery(objects: &[Value]) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.write("in.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
    let rendered = items(&scratch, &scratch.plimsoll("render in.json -n prod --for argocd --no-check").ok().stdout);
    let describe = |object: &Value| {
        let annotation = |key: &str| object["metadata"]["annotations"][key].as_str();
        let hook = annotation("argocd.argoproj.io/hook").or(annotation("helm.sh/hook"));
        let options = annotation("argocd.argoproj.io/sync-options").unwrap_or_default();
        let fate = hook.unwrap_or(if options.contains("Prune=false") { "kept" } else { "ordinary" });
        let wave = annotation("argocd.argoproj.io/sync-wave").unwrap_or("-");
        format!("{} {wave} {fate}", object["metadata"]["name"].as_str().unwrap())
    };
    let mut lines: Vec<_> = rendered.iter().map(describe).collect();
    lines.sort();
    lines
}

#[test]
fn what_holds_data_is_no_hook_and_is_there_before_the_hooks_that_need_it() {
    let pre = |weight: &str| json!({"helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-weight": weight});
    let mut crd = bare("CustomResourceDefinition", "crd", pre("0"));
    crd["apiVersion"] = json!("apiextensions.k8s.io/v1");
    let objects = [
        crd,
        bare("Namespace", "namespace", json!({"helm.sh/hook": "post-install"})),
        bare("Secret", "key", json!({"helm.sh/hook": "pre-install", "helm.sh/resource-policy": "keep"})),
        bare("ServiceAccount", "account", pre("-20")),
        claim("data", pre("-20")),
        claim("own", json!({"argocd.argoproj.io/hook": "PreSync"})),
        job("migrate", pre("5"), "data"),
        job("report", json!({"helm.sh/hook": "post-upgrade"}), "other"),
        bare("ConfigMap", "settings", json!({})),
    ];
    let expected = [
        "account -2 Sync",
        "crd -4 kept",
        "data -1 kept",
        "key -2 kept",
        "migrate -1 Sync",
        "namespace -3 kept",
        "own 0 kept",
        "report - post-upgrade",
        "settings 0 ordinary",
    ];
    assert_eq!(delivery(&objects), expected);
}

#[test]
fn a_claim_that_only_a_later_hook_mounts_does_not_hold_up_the_sync() {
    let post = json!({"helm.sh/hook": "post-install"});
    let objects = [claim("dump", post.clone()), job("backup", post, "dump"), bare("ConfigMap", "settings", json!({}))];
    assert_eq!(delivery(&objects), ["backup 3 Sync", "dump 3 kept", "settings 0 ordinary"]);
}

#[test]
fn hooks_without_data_stay_as_they_are() {
    let kept = json!({"helm.sh/hook": "pre-upgrade", "helm.sh/resource-policy": "keep"});
    let objects =
        [job("migrate", kept, "data"), claim("data", json!({})), claim("trial", json!({"helm.sh/hook": "test"}))];
    assert_eq!(delivery(&objects), ["data 0 kept", "migrate - pre-upgrade", "trial - test"]);
}

#[test]
fn what_client_side_apply_cannot_take_is_applied_server_side() {
    let sandbox = Sandbox::new();
    let (letters, markup) = ("x".repeat(150_000), "<".repeat(50_000));
    for (name, annotation, data, fits) in [
        ("fits", "", letters.as_str(), true),
        ("large", "", &letters.repeat(2), false),
        ("markup", "", &markup, false),
        ("annotated", &letters, "", false),
    ] {
        let mut object = bare("ConfigMap", name, json!({"note": annotation}));
        object["data"] = json!({"a": data});
        let rendered = sandbox.plimsoll("render - --for argocd").stdin(object.to_string()).ok().stdout;
        assert_eq!(rendered.contains("ServerSideApply=true"), !fits, "{name}");
        assert_eq!(sandbox.kubectl("apply -f -").stdin(&rendered).run().status == Some(0), fits, "{name}");
    }
}
