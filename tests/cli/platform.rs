//! What a project promises of a run against a cluster: one plan, an order, concurrency, moves, and ordinary releases.

mod concurrency;
mod crds;
mod faults;
mod moves;
mod order;

use plimsoll_test_support::{Output, Sandbox};
use serde_json::Value;

/// Writes a project whose releases are plain manifests. Each has a name, which may go on with more of its keys, as in
/// `web, needs: [db]`, and the text of its manifests.
fn project(sandbox: &Sandbox, releases: &[(&str, String)]) {
    let mut file =
        "apiVersion: plimsoll/v1\nkind: Project\nname: $NS\ndefaults: {namespace: $NS}\nreleases:\n".to_owned();
    for (heading, manifests) in releases {
        let (name, keys) = heading.split_once(", ").unwrap_or((heading, ""));
        file += &format!("  {name}: {{package: ./{name}, {keys}}}\n");
        sandbox.write(&format!("{name}/all.yaml"), manifests);
    }
    sandbox.write("plimsoll.yaml", file);
}

fn config_map(name: &str, value: impl std::fmt::Display) -> String {
    format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{value: '{value}'}}}}\n")
}

/// The same documents for the kind Gadget.
fn as_gadget(widgets: String) -> String {
    widgets.replace("Widget", "Gadget").replace("widgets", "gadgets")
}

/// Of a run with `-o json`, as in `web done`, sorted.
fn states(output: &Output) -> Vec<String> {
    let describe = |it: &Value| format!("{} {}", it["release"], it["state"]).replace('"', "");
    let mut states = Vec::from_iter(output.json()["releases"].as_array().unwrap().iter().map(describe));
    states.sort();
    states
}

/// The release that a ConfigMap is marked with.
fn owner(sandbox: &Sandbox, name: &str) -> String {
    let owner = &sandbox.get("v1", "ConfigMap", name)["metadata"]["annotations"]["plimsoll/release"];
    owner.as_str().unwrap().split_once('/').unwrap().1.into()
}

fn uid(sandbox: &Sandbox, api_version: &str, kind: &str, name: &str) -> Value {
    sandbox.get(api_version, kind, name)["metadata"]["uid"].clone()
}

#[track_caller]
fn assert_in_order(writes: &[String], expected: &[&str]) {
    let position = |write: &&str| writes.iter().position(|it| it.starts_with(write));
    let positions = Vec::from_iter(expected.iter().map(position));
    assert!(positions.iter().all(Option::is_some) && positions.is_sorted(), "{expected:?} in {writes:#?}");
}

#[track_caller]
fn assert_settled(sandbox: &Sandbox) {
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply").ok()), [""; 0]);
}
