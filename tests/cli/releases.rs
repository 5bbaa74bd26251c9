//! What looks after a release over the years: its record, its lock, waiting, and taking over from other tools.

mod adoption;
mod atomic;
pub mod faults;
mod helm_history;
mod jobs;
mod lock;
mod record;
mod revisions;
mod stalls;
mod stored;
mod tenant;
mod test_hooks;
mod waiting;

use plimsoll_test_support::Sandbox;
use plimsoll_test_support::widgets::{widget, widget_crd_with_status};
use serde_json::Value;

/// A document for each name, all with the same `data.value`.
fn config_maps(names: impl IntoIterator<Item = impl std::fmt::Display>, value: impl std::fmt::Display) -> String {
    let document = |name| {
        format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{value: '{value}'}}}}\n")
    };
    names.into_iter().map(document).collect()
}

const OPERATOR: &str = "---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec: {containers: [{name: main, image: operator}]}
";

/// Each revision of the release `r`, as in `2 deployed`.
fn history(sandbox: &Sandbox) -> Vec<String> {
    let history = sandbox.plimsoll("history r -o json").ok().json();
    let describe = |event: &Value| format!("{} {}", event["revision"], event["status"].as_str().unwrap());
    history.as_array().unwrap().iter().map(describe).collect()
}

/// Each ConfigMap of the namespace, as in `name=value`.
fn stored_values(sandbox: &Sandbox) -> Vec<String> {
    let list = sandbox.get("v1", "ConfigMap", "");
    let describe = |it: &Value| format!("{}={}", it["metadata"]["name"], it["data"]["value"]).replace('"', "");
    // The controller manager puts its certificate in every namespace.
    let own = list["items"].as_array().unwrap().iter().filter(|it| it["metadata"]["name"] != "kube-root-ca.crt");
    own.map(describe).collect()
}

fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().unwrap().into()
}
