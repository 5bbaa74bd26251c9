//! Waits that must not succeed, and waits that must not go on for ever. Each test plays the controllers' part.

use plimsoll_test_support::widgets::{self, widget_crd};
use plimsoll_test_support::{Sandbox, eventually};
use serde_json::json;

use super::waiting::make_operator_ready;
use super::{OPERATOR, config_maps, history, widget, widget_crd_with_status};

const HELD: &str = "held, finalizers: [example.com/hold]";

fn operator_that_mounts(secret: &str) -> String {
    let pod = format!(
        "volumeMounts: [{{name: v, mountPath: /v}}]}}], volumes: [{{name: v, secret: {{secretName: {secret}}}}}]"
    );
    OPERATOR.replace("image: operator}]", &format!("image: operator, {pod}"))
}

#[test]
fn an_object_that_is_being_deleted_fails_a_wait() {
    let sandbox = Sandbox::new();
    let mut run =
        sandbox.write("all.yaml", config_maps([HELD], 1) + OPERATOR).plimsoll("apply r all.yaml --wait").spawn();
    run.wait_for("0 of 1 Pods updated");
    sandbox.delete("v1", "ConfigMap", "held");
    make_operator_ready(&sandbox);
    run.wait().exits(2).stderr_has("it is being deleted, and waits for example.com/hold");
    sandbox.plimsoll("apply r all.yaml --wait").exits(2).stderr_has("it failed: it is being deleted");
}

#[test]
fn delete_with_wait_ends_only_when_the_objects_are_gone() {
    let sandbox = Sandbox::with_controllers();
    sandbox.write("all.yaml", config_maps([HELD], 1)).plimsoll("apply r all.yaml").ok();
    sandbox.plimsoll("delete r --wait --timeout 3s").exits(2).stderr_has("waits for example.com/hold");
    let mut run = sandbox.plimsoll("delete r --wait").spawn();
    run.wait_for("waits for example.com/hold");
    sandbox.patch("v1", "ConfigMap", "held", json!({"metadata": {"finalizers": null}}));
    run.wait().exits(0);
}

#[test]
fn a_rerun_without_wait_deploys_a_failed_revision_only_once_it_is_ready() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.write("all.yaml", OPERATOR).plimsoll("apply r all.yaml --wait").spawn();
    run.wait_for("0 of 1 Pods updated");
    run.signal("INT");
    run.wait().exits(2);
    for _ in 0..2 {
        sandbox.plimsoll("apply r all.yaml").exits(2).stderr_has("still not ready");
        assert_eq!(history(&sandbox), ["1 failed"]);
    }
    make_operator_ready(&sandbox);
    sandbox.plimsoll("apply r all.yaml").ok();
    assert_eq!(history(&sandbox), ["1 deployed"]);
}

#[test]
fn a_status_that_nobody_fills_does_not_hold_up_even_a_release_with_an_operator() {
    let sandbox = Sandbox::new();
    let mut crd = widgets::crd(&[("v1", json!({}))]);
    let version = &mut crd["spec"]["versions"][0];
    version["subresources"] = json!({"status": {}});
    version["schema"]["openAPIV3Schema"]["properties"]["status"] =
        json!({"type": "object", "properties": {"bindings": {"type": "string"}}});
    sandbox.write("all.yaml", format!("{crd}\n{OPERATOR}{}", widget("w", "")));
    let mut run = sandbox.plimsoll("apply r all.yaml --wait").spawn();
    run.wait_for("0 of 1 Pods updated");
    make_operator_ready(&sandbox);
    run.wait().exits(0).stderr_has("counts as ready: nothing has given it a status");
    sandbox.plimsoll("status r").ok().never_says("waiting");
}

#[test]
fn only_the_releases_own_operator_must_give_a_status() {
    let sandbox = Sandbox::new();
    let resources = widget_crd_with_status("size: {type: integer}") + &widget("w", "");
    sandbox.write("all.yaml", resources.clone() + OPERATOR).plimsoll("apply r all.yaml").ok();
    make_operator_ready(&sandbox);
    sandbox.plimsoll("apply r all.yaml --wait --timeout 4s").exits(2).stderr_has("no status yet");
    sandbox.write("all.yaml", resources).plimsoll("apply r all.yaml --wait --timeout 6s").ok();
}

#[test]
fn a_claim_that_waits_for_its_first_pod_is_ready_until_one_asks_for_it() {
    let sandbox = Sandbox::new();
    let manifests = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS},
  provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: backups},
  spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    sandbox
        .write("all.yaml", manifests)
        .plimsoll("apply r all.yaml --wait")
        .ok()
        .stderr_has("when a Pod first uses it");
    let selected = json!({"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "a"}}});
    sandbox.patch("v1", "PersistentVolumeClaim", "backups", selected);
    sandbox.plimsoll("status r").run().stdout_has("not bound");
}

#[test]
fn a_workload_is_awaited_after_the_stage_or_wave_that_brings_its_secret() {
    let crd = widget_crd("secretName: {type: string}");
    let later = "annotations: {plimsoll/wave: '1'}";
    let sources = [
        (widget("w", ""), "created Widget"),
        (widget(&format!("w, {later}"), "secretName: tls"), "created Widget"),
        (format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: tls, {later}}}}}"), "created Secret"),
    ];
    for (source, created) in sources {
        let sandbox = Sandbox::new();
        sandbox.write("all.yaml", [crd.clone(), operator_that_mounts("tls"), source].concat());
        let mut run = sandbox.plimsoll("apply r all.yaml --wait").spawn();
        run.wait_for("waiting for Deployment");
        assert!(run.stderr().contains(created), "{}", run.stderr());
        make_operator_ready(&sandbox);
        run.wait().exits(0);
    }
}

#[test]
fn a_missing_secret_that_no_later_wave_brings_holds_that_wave_back() {
    let sandbox = Sandbox::new();
    let later = config_maps(["later, annotations: {plimsoll/wave: '1'}"], 1);
    sandbox.write("all.yaml", operator_that_mounts("typo") + &later);
    sandbox.plimsoll("apply r all.yaml --wait --timeout 3s").exits(2).stderr_has("typo, which does not exist");
    assert_eq!(sandbox.find("v1", "ConfigMap", "later"), None);
}

#[test]
fn a_stalled_stage_lets_the_rest_of_its_wave_be_created() {
    let sandbox = Sandbox::new();
    sandbox.write("all.yaml", [&widget_crd("size: {type: integer}"), OPERATOR, &widget("w", "")].concat());
    let mut run = sandbox.plimsoll("apply r all.yaml --wait --timeout 50s").spawn();
    run.wait_for("created Widget");
    assert!(!run.has_ended());
    make_operator_ready(&sandbox);
    run.wait().exits(0);
}

#[test]
fn a_webhook_gets_its_certificate_before_the_resources_that_it_admits() {
    let sandbox = Sandbox::new();
    let admission = "---
{apiVersion: v1, kind: Service, metadata: {name: webhook}, spec: {selector: {app: operator}, ports: [{port: 443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: widgets.$GROUP
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig: {service: {namespace: $NS, name: webhook}}
  objectSelector: {matchLabels: {admit: me}}
  rules: [{apiGroups: [$GROUP], apiVersions: [v1], resources: [widgets], operations: [CREATE]}]
";
    let resources = widget("admitted, labels: {admit: me}", "") + &widget("certificate", "");
    let crd = widget_crd("size: {type: integer}");
    sandbox.write("all.yaml", [&crd, admission, &operator_that_mounts("tls"), &resources].concat());
    let run = sandbox.plimsoll("apply r all.yaml").spawn();
    eventually("the certificate is created", || sandbox.find("$GROUP/v1", "Widget", "certificate").is_some());
    assert_eq!(sandbox.names("$GROUP/v1", "Widget"), ["certificate"]);
    make_operator_ready(&sandbox);
    run.wait().exits(0);
}
