//! CRD upgrades that cannot lose data.

mod against;
mod lagging;
mod leftovers;
mod meanwhile;
mod migration;
mod owners;
mod random;
mod served;
mod stored;

use std::fs;

use plimsoll_test_support::widgets::crd;
use plimsoll_test_support::{Sandbox, Scratch, eventually};
use serde_json::{Value, json};

const CRD: &str = "widgets.$GROUP";
const CONSENT: &str = "--allow-data-loss widgets.$GROUP";

/// Properties that are all strings.
fn strings(names: &[&str]) -> Value {
    names.iter().map(|name| (*name, json!({"type": "string"}))).collect()
}

fn widget(version: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("$GROUP/{version}"), "kind": "Widget", "metadata": {"name": name}, "spec": spec})
}

fn manifests(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object:#}\n")).collect()
}

/// Applies `objects` as the release `app`, from `app.yaml`.
#[track_caller]
fn install(sandbox: &Sandbox, objects: &[Value]) {
    sandbox.write("app.yaml", manifests(objects)).plimsoll("apply app app.yaml").ok();
}

/// A server-side apply by somebody else. Unlike a create, it is not held back for a CRD that is seconds old.
fn try_apply(sandbox: &Sandbox, widget: &Value) -> (u16, Value) {
    let (version, metadata) = (widget["apiVersion"].as_str().unwrap(), &widget["metadata"]);
    let (namespace, name) = (metadata["namespace"].as_str().unwrap_or("$NS"), metadata["name"].as_str().unwrap());
    let url = sandbox.expand(&format!("/apis/{version}/namespaces/{namespace}/widgets/{name}?fieldManager=someone"));
    sandbox.plane.send("PATCH", &url, "application/apply-patch+yaml", sandbox.expand(&widget.to_string()))
}

#[track_caller]
fn store(sandbox: &Sandbox, widget: &Value) -> Value {
    let mut answer = (404, Value::Null);
    eventually("Widgets are served", || {
        answer = try_apply(sandbox, widget);
        answer.0 != 404
    });
    assert!(answer.0 < 300, "{}", answer.1);
    answer.1
}

#[track_caller]
fn spec_of(sandbox: &Sandbox, version: &str, name: &str) -> Value {
    sandbox.get(&format!("$GROUP/{version}"), "Widget", name)["spec"].clone()
}

fn live_crd(sandbox: &Sandbox) -> Option<Value> {
    sandbox.find("apiextensions.k8s.io/v1", "CustomResourceDefinition", CRD)
}

/// The text of each backup in the working directory.
pub fn backups(scratch: &Scratch) -> Vec<String> {
    let paths = fs::read_dir(scratch.path(".")).unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == "bak"))
        .map(|it| fs::read_to_string(it).unwrap())
        .collect()
}
