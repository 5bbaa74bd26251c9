//! Waiting for objects. No controller runs here, so each test plays the controllers' part.

use plimsoll_test_support::widgets::widget_crd;
use plimsoll_test_support::{Sandbox, Webhook, eventually};
use serde_json::{Value, json};

use super::{OPERATOR, history, widget, widget_crd_with_status};

const SIZE: &str = "size: {type: integer}";

pub(super) fn make_operator_ready(sandbox: &Sandbox) {
    let generation = &sandbox.get("apps/v1", "Deployment", "operator")["metadata"]["generation"];
    let status = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    sandbox.set_status("apps/v1", "Deployment", "operator", status);
}

fn set_widget_status(sandbox: &Sandbox, status: Value) {
    sandbox.set_status("$GROUP/v1", "Widget", "w", status);
}

/// Writes `operator.yaml`: an operator with its CRD and its webhook; and `all.yaml`, which adds one of its objects.
///
/// No Service can lead to loopback, so the server reaches the webhook by its URL. The entry before it, whose failure
/// the server ignores, is what says that the operator stands behind it.
fn operator_with_webhook(sandbox: &Sandbox) -> Webhook {
    let webhook = Webhook::new();
    let (url, ca_bundle) = (webhook.url(), &webhook.ca_bundle);
    let admission = format!(
        "---
{{apiVersion: v1, kind: Service, metadata: {{name: webhook}}, spec: {{selector: {{app: operator}}, ports: [{{port: 443}}]}}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: $NS}}
webhooks:
- name: by-service.$GROUP
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig: {{service: {{namespace: $NS, name: webhook}}}}
  rules: &rules [{{apiGroups: [$GROUP], apiVersions: [v1], resources: [widgets], operations: [CREATE, UPDATE]}}]
- name: by-url.$GROUP
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {{url: '{url}', caBundle: {ca_bundle}}}
  rules: *rules
"
    );
    let operator = [&admission, OPERATOR, &widget_crd_with_status(SIZE)].concat();
    sandbox.write("operator.yaml", &operator).write("all.yaml", widget("w", "size: 1") + &operator);
    webhook
}

/// The server takes a moment to start using a new webhook.
fn await_admission(sandbox: &Sandbox, refusal: &str) {
    let url = sandbox.url("$GROUP/v1", "Widget", "").unwrap() + "?dryRun=All";
    let probe = || sandbox.plane.send("POST", &url, "application/yaml", sandbox.expand(&widget("w", ""))).1.to_string();
    eventually("the server uses the webhook", || probe().contains(refusal));
}

#[test]
fn an_operator_whose_webhook_starts_late_gets_its_custom_resource_in_one_apply() {
    let sandbox = Sandbox::new();
    let webhook = operator_with_webhook(&sandbox);
    let mut run = sandbox.plimsoll("apply r all.yaml").spawn();
    run.wait_for("0 of 1 Pods updated");
    assert_eq!(webhook.dropped(), 0);
    await_admission(&sandbox, "failed calling webhook");
    let probes = webhook.dropped();

    // The Pod counts as ready a moment before it answers.
    make_operator_ready(&sandbox);
    eventually("the server has tried the webhook twice", || webhook.dropped() >= probes + 2 || run.has_ended());
    assert_eq!(sandbox.find("$GROUP/v1", "Widget", "w"), None);
    webhook.serve(|_| json!({"allowed": true}));
    run.wait().exits(0);
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "w")["spec"]["size"], 1);
}

#[test]
fn a_webhooks_denial_is_never_retried() {
    let sandbox = Sandbox::new();
    let webhook = operator_with_webhook(&sandbox);
    webhook.serve(|_| json!({"allowed": false, "status": {"message": "too small"}}));
    let requests = sandbox.requests(|| {
        let mut run = sandbox.plimsoll("apply r all.yaml").spawn();
        run.wait_for("0 of 1 Pods updated");
        await_admission(&sandbox, "too small");
        make_operator_ready(&sandbox);
        run.wait().exits(2).stderr_has("too small");
    });
    assert_eq!(requests.iter().filter(|it| it.resource == "widgets" && it.verb == "patch").count(), 1);
    assert_eq!(history(&sandbox), ["1 failed"]);
}

#[test]
fn a_webhook_that_never_starts_ends_at_the_timeout() {
    let sandbox = Sandbox::new();
    let _webhook = operator_with_webhook(&sandbox);
    sandbox.plimsoll("apply r operator.yaml").ok();
    make_operator_ready(&sandbox);
    await_admission(&sandbox, "failed calling webhook");
    sandbox.plimsoll("apply r all.yaml --timeout 3s").exits(2).stderr_has("failed calling webhook");
}

#[test]
fn wait_goes_stage_by_stage_and_understands_a_generation_written_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("all.yaml", [&widget_crd_with_status(SIZE), OPERATOR, &widget("w", "size: 1")].concat());
    let mut run = sandbox.plimsoll("apply r all.yaml --wait").spawn();
    run.wait_for("0 of 1 Pods updated");
    assert_eq!(sandbox.find("$GROUP/v1", "Widget", "w"), None);
    make_operator_ready(&sandbox);
    run.wait_for("no status yet");
    set_widget_status(
        &sandbox,
        json!({"observedGeneration": "1", "conditions": [{"type": "Ready", "status": "True"}]}),
    );
    run.wait().exits(0);

    sandbox.write("all.yaml", [&widget_crd_with_status(SIZE), OPERATOR, &widget("w", "size: 2")].concat());
    let mut run = sandbox.plimsoll("apply r all.yaml --wait").spawn();
    run.wait_for("has not seen the change");
    set_widget_status(&sandbox, json!({"observedGeneration": "2"}));
    run.wait().exits(0);
}

#[test]
fn a_timeout_says_what_is_wrong_with_the_pods_and_a_rerun_waits_again() {
    let sandbox = Sandbox::new();
    let spec = json!({"containers": [{"name": "main", "image": "operator"}]});
    sandbox.create(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "labels": {"app": "operator"}}, "spec": spec}));
    let waiting = json!({"waiting": {"reason": "ImagePullBackOff"}});
    let container = json!({"name": "main", "image": "operator", "imageID": "", "ready": false, "restartCount": 0, "state": waiting});
    sandbox.set_status("v1", "Pod", "p", json!({"containerStatuses": [container]}));

    sandbox.write("all.yaml", OPERATOR);
    let timed_out = sandbox.plimsoll("apply r all.yaml --wait --timeout 3s").exits(2);
    timed_out
        .stderr_has("Pod p: container main: ImagePullBackOff")
        .stderr_has("kubectl describe deployment.apps operator");
    assert_eq!(history(&sandbox), ["1 failed"]);

    let mut run = sandbox.plimsoll("apply r all.yaml --wait").spawn();
    run.wait_for("0 of 1 Pods updated");
    make_operator_ready(&sandbox);
    run.wait().exits(0);
    assert_eq!(history(&sandbox), ["1 deployed"]);
}

#[test]
fn a_claim_that_binds_only_for_its_pod_does_not_hold_up_the_workload() {
    let sandbox = Sandbox::new();
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
                  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n";
    let mut run = sandbox.write("all.yaml", [claim, OPERATOR].concat()).plimsoll("apply r all.yaml --wait").spawn();
    run.wait_for("0 of 1 Pods updated");
    make_operator_ready(&sandbox);
    run.wait_for("not bound");
    sandbox.set_status("v1", "PersistentVolumeClaim", "data", json!({"phase": "Bound"}));
    run.wait().exits(0);
}

#[test]
fn a_packages_rules_decide_for_apply_status_and_rollback() {
    let sandbox = Sandbox::new();
    let package = r#"{apiVersion: plimsoll/v1, name: p, version: 1.0.0, readiness: [
        {group: $GROUP, kind: Widget, ready: self.status.size == self.spec.size, failed: self.status.phase == 'Broken'}]}"#;
    sandbox.write("p/package.yaml", package).write("p/values.yaml", "size: 1\n");
    sandbox.write("p/crds/widget.yaml", widget_crd_with_status(SIZE));
    let template = "apiVersion: $GROUP/v1\nkind: Widget\nmetadata: {name: w}\nspec:\n  size: {{ values.size }}\n";
    sandbox.write("p/templates/widget.yaml.j2", template);

    for (line, size) in [("apply r p --wait", 1), ("apply r p --wait --set size=2", 2), ("rollback r --wait", 1)] {
        let mut run = sandbox.plimsoll(line).spawn();
        run.wait_for("self.status.size == self.spec.size");
        set_widget_status(&sandbox, json!({"size": size}));
        run.wait().exits(0);
    }

    let degraded = json!({"type": "Degraded", "status": "True", "message": "the disk is full"});
    set_widget_status(&sandbox, json!({"phase": "Broken", "conditions": [degraded]}));
    sandbox.plimsoll("apply r p --wait").exits(2).stderr_has("not-ready").stderr_has("the disk is full");
    sandbox.plimsoll("status r").run().stdout_has("the disk is full");
}

#[test]
fn a_kind_that_has_no_status_is_not_waited_for() {
    let sandbox = Sandbox::new();
    sandbox.write("all.yaml", widget_crd(SIZE) + &widget("w", "size: 1")).plimsoll("apply r all.yaml --wait").ok();
}

#[test]
fn a_custom_resource_without_a_ready_condition_is_awaited_while_it_reports_trouble() {
    let sandbox = Sandbox::new();
    sandbox.write("all.yaml", widget_crd_with_status(SIZE) + &widget("w", "")).plimsoll("apply r all.yaml").ok();
    set_widget_status(&sandbox, json!({"phase": "Failed"}));
    let mut run = sandbox.plimsoll("apply r all.yaml --wait").spawn();
    run.wait_for("its phase is Failed");
    set_widget_status(&sandbox, json!({"phase": "Running"}));
    run.wait().exits(0);
}
