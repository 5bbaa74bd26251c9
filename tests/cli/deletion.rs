//! What goes with a delete, and what never does. These run beside the garbage collector.

mod generated;
mod guards;
mod owners;
mod stateful_sets;

use plimsoll_test_support::{Output, Sandbox, eventually};
use serde_json::{Value, json};

const CLAIM: &str = "PersistentVolumeClaim";
/// Keeps a render from being empty.
const OTHER: &str = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}\n";

fn installed(manifests: impl AsRef<str>) -> Sandbox {
    let sandbox = Sandbox::with_controllers();
    sandbox.write("app.yaml", manifests).plimsoll("apply app app.yaml").ok();
    sandbox
}

fn claim(name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    json!({"apiVersion": "v1", "kind": CLAIM, "metadata": {"name": name}, "spec": spec})
}

/// A volume of the storage class `$NS`.
fn volume(name: &str, reclaim_policy: &str) -> Value {
    let spec = json!({
        "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "$NS",
        "persistentVolumeReclaimPolicy": reclaim_policy, "csi": {"driver": "example.com", "volumeHandle": name},
    });
    json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
}

fn owned_by(owner: &Value, mut object: Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    object["metadata"]["ownerReferences"] =
        json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid}]);
    object
}

/// The UID of a core object that is not being deleted.
#[track_caller]
fn uid(sandbox: &Sandbox, kind: &str, name: &str) -> Value {
    let metadata = &sandbox.get("v1", kind, name)["metadata"];
    assert!(metadata["deletionTimestamp"].is_null(), "{kind} {name} is being deleted");
    metadata["uid"].clone()
}

/// An object without owners is safe from the garbage collector, however late that runs.
#[track_caller]
fn assert_ownerless(sandbox: &Sandbox, kind: &str, name: &str) {
    uid(sandbox, kind, name);
    assert_eq!(sandbox.get("v1", kind, name)["metadata"]["ownerReferences"], Value::Null, "{kind} {name}");
}

fn await_gone(sandbox: &Sandbox, kind: &str, name: &str) {
    eventually(&format!("{kind} {name} is gone"), || sandbox.find("v1", kind, name).is_none());
}

fn await_bound(sandbox: &Sandbox, name: &str) {
    eventually("the claim is bound", || sandbox.get("v1", CLAIM, name)["status"]["phase"] == "Bound");
}

/// From `-o json`, sorted, as in `Pod db-0`.
fn also_deleted(output: &Output) -> Vec<String> {
    let report = output.json();
    let changes = report["changes"].as_array().unwrap().iter();
    described(changes.filter_map(|change| change["alsoDeleted"].as_array()).flatten())
}

fn kept(output: &Output) -> Vec<String> {
    described(output.json()["kept"].as_array().unwrap().iter().map(|kept| &kept["object"]))
}

fn described<'a>(ids: impl Iterator<Item = &'a Value>) -> Vec<String> {
    let mut names: Vec<_> = ids.map(|id| format!("{} {}", id["kind"], id["name"]).replace('"', "")).collect();
    names.sort();
    names
}
