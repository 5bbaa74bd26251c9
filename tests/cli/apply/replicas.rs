//! A workload that hands its replica count to an autoscaler keeps it.

use plimsoll_test_support::widgets::crd;
use serde_json::{Value, json};

use super::{deployment, installed, widget};

fn autoscaler(api_version: &str, kind: &str, name: &str) -> Value {
    json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": name},
        "spec": {"maxReplicas": 9, "scaleTargetRef": {"apiVersion": api_version, "kind": kind, "name": name}},
    })
}

#[test]
fn the_count_stays_only_where_an_autoscaler_takes_over() {
    // The workload, and its count before and after.
    let cases = [("ours", 6, 6), ("theirs", 6, 6), ("keda", 6, 6), ("alone", 6, 1), ("idle", 0, 1)];
    let before = cases.map(|(name, count, _)| deployment(name, &format!("replicas: {count}"), "")).concat();
    let sandbox = installed(&before);
    sandbox.create(autoscaler("apps/v1", "Deployment", "theirs"));
    let scaled_objects =
        crd(&[("v1", json!({"scaleTargetRef": {"type": "object", "additionalProperties": {"type": "string"}}}))]);
    let after = cases.map(|(name, ..)| deployment(name, "", "")).concat()
        + &["ours", "idle"].map(|name| format!("---\n{}\n", autoscaler("apps/v1", "Deployment", name))).concat()
        + &format!("---\n{scaled_objects}\n{}", widget("w", "scaleTargetRef: {name: keda}"));

    let note = "keeps spec.replicas at 6";
    sandbox.write("app.yaml", &after).plimsoll("diff app app.yaml").exits(1).stdout_has(note);
    for manifests in [after.clone(), after.replace("image: example", "image: other")] {
        sandbox.write("app.yaml", manifests).plimsoll("apply app app.yaml").ok();
        for (name, _, count) in cases {
            assert_eq!(sandbox.get("apps/v1", "Deployment", name)["spec"]["replicas"], count, "{name}");
        }
        sandbox.plimsoll("diff app app.yaml").ok();
    }
    assert_eq!(sandbox.get("apps/v1", "Deployment", "ours")["metadata"]["generation"], 2, "it never had another count");
    sandbox.write("app.yaml", before.replace("replicas: 6", "replicas: 2")).plimsoll("apply app app.yaml").ok();
    assert_eq!(sandbox.get("apps/v1", "Deployment", "ours")["spec"]["replicas"], 2);
}

#[test]
fn a_custom_resource_keeps_the_field_that_its_scale_names() {
    let pool = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    let mut crd = crd(&[("v1", json!({"pool": pool, "image": {"type": "string"}}))]);
    crd["spec"]["versions"][0]["subresources"] =
        json!({"scale": {"specReplicasPath": ".spec.pool.size", "statusReplicasPath": ".status.size"}});
    let sandbox = installed(format!("{crd}\n{}", widget("w", "image: a, pool: {size: 6}")));
    for image in ["a", "b"] {
        let manifests = widget("w", &format!("image: {image}"));
        sandbox.write("app.yaml", format!("{crd}\n{manifests}---\n{}", autoscaler("$GROUP/v1", "Widget", "w")));
        sandbox.plimsoll("apply app app.yaml --strict").ok();
        assert_eq!(sandbox.get("$GROUP/v1", "Widget", "w")["spec"], json!({"image": image, "pool": {"size": 6}}));
    }
}

#[test]
fn a_workload_that_is_recreated_starts_with_the_autoscalers_count() {
    let manifests = format!("{}---\n{}", deployment("web", "", ""), autoscaler("apps/v1", "Deployment", "web"));
    let sandbox = installed(&manifests);
    sandbox.kubectl("scale deployment web --replicas 6").ok();
    sandbox.write("app.yaml", manifests.replace("app: web", "app: other"));
    sandbox.plimsoll("apply app app.yaml --recreate Deployment/web").ok();
    assert_eq!(sandbox.get("apps/v1", "Deployment", "web")["spec"]["replicas"], 6);
    sandbox.plimsoll("diff app app.yaml").ok();
}
