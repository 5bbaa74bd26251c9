//! `diff`, `apply`, `rollback` and `delete` against a real API server.

mod conflicts;
mod connection;
mod convergence;
mod derived;
mod economy;
mod encrypted;
mod from_cluster;
mod hooks;
mod installers;
mod merging;
mod neighbours;
mod preview;
mod project_runs;
mod prompt;
mod prune;
mod repeats;
mod replicas;
mod round_trips;
mod saved_plans;
mod silence;
mod upcoming;
mod writes;

use plimsoll_test_support::widgets::{widget, widget_crd};
use plimsoll_test_support::{Sandbox, eventually};
use serde_json::{Value, json};

fn config_map(name: &str, data: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{{data}}}}}\n")
}

/// `spec` adds to what every Deployment needs, and `container` to its one container.
fn deployment(name: &str, spec: &str, container: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec: {{containers: [{{name: main, image: example, {container}}}]}}
  {spec}
"
    )
}

/// A sandbox in which `manifests`, saved as `app.yaml`, are installed as the release `app`.
fn installed(manifests: impl AsRef<str>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", manifests).plimsoll("apply app app.yaml").ok();
    sandbox
}

/// The changes of a JSON report that are marked as predicted, as in `Widget a`.
fn predicted(report: &Value) -> Vec<String> {
    let changes = report["changes"].as_array().unwrap().iter().filter(|change| change["predicted"] == true);
    changes
        .map(|change| format!("{} {}", change["object"]["kind"], change["object"]["name"]).replace('"', ""))
        .collect()
}

/// Denies `operation` on the namespace's ConfigMaps, through a webhook that counts as nobody's release.
fn deny_config_maps(sandbox: &Sandbox, operation: &str) -> plimsoll_test_support::Webhook {
    let webhook = plimsoll_test_support::Webhook::new();
    webhook.serve(|_| json!({"allowed": false, "status": {"message": "frozen"}}));
    sandbox.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}}));
    sandbox.create(json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "$NS-freeze"},
        "webhooks": [{
            "name": "freeze.$GROUP", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": webhook.url(), "caBundle": webhook.ca_bundle},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "$NS"}},
            "rules": [{"operations": [operation], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
        }],
    }));
    let verb = operation.to_lowercase();
    eventually("the webhook is in force", || {
        sandbox.kubectl(&format!("{verb} configmap probe --dry-run=server")).run().stderr.contains("frozen")
    });
    webhook
}
