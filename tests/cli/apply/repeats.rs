//! Lists that repeat an item, as Helm 3 allows, are applied with the meaning that they had.

use std::collections::BTreeMap;

use plimsoll_test_support::{Sandbox, size};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{deployment, installed};

fn pod_of(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.get("apps/v1", "Deployment", name)["spec"]["template"]["spec"].take()
}

#[test]
fn a_variable_that_a_helm_3_release_overrides_is_adopted_and_upgraded() {
    let manifest = |extra: &str| {
        let secret = "{name: TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}";
        deployment("web", "", &format!("env: [{{name: MODE, value: builtin}}, {secret}, {extra}]"))
    };
    let overrides = "{name: MODE, value: '$(MODE),mine'}, {name: TOKEN, value: plain}";
    let sandbox = Sandbox::new();
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    sandbox.write("chart/templates/all.yaml", manifest(overrides)).tool("helm3", "install app chart").ok();
    sandbox.plimsoll("apply app ./chart --adopt").ok().stderr_has("warning[apply-refuses]");
    let env = || pod_of(&sandbox, "web")["containers"][0]["env"].take();
    assert_eq!(env(), json!([{"name": "MODE", "value": "builtin,mine"}, {"name": "TOKEN", "value": "plain"}]));
    sandbox.plimsoll("diff app ./chart").ok();
    sandbox.write("chart/templates/all.yaml", manifest("")).plimsoll("apply app ./chart --strict").ok();
    assert_eq!((&env()[0]["value"], &env()[1]["value"]), (&json!("builtin"), &Value::Null));
}

#[test]
fn a_job_or_a_pod_is_adopted_with_the_list_that_it_has() {
    let manifests = |job_image: &str, env: &str| {
        let pod = |image: &str, env: &str| {
            format!("{{restartPolicy: Never, containers: [{{name: main, image: {image}, env: [{env}]}}]}}")
        };
        format!(
            "---\n{{apiVersion: batch/v1, kind: Job, metadata: {{name: j}}, spec: {{template: {{spec: {}}}}}}}\n\
             ---\n{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {}}}\n",
            pod(job_image, env),
            pod("a", REPEATED),
        )
    };
    const REPEATED: &str = "{name: A, value: first}, {name: B, value: b}, {name: A, value: last}";
    let sandbox = Sandbox::new();
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    sandbox.write("chart/templates/all.yaml", manifests("a", REPEATED)).tool("helm3", "install app chart").ok();
    let env = || sandbox.get("batch/v1", "Job", "j")["spec"]["template"]["spec"]["containers"][0]["env"].take();
    let installed = env();
    sandbox.plimsoll("apply app ./chart --adopt").ok();
    sandbox.plimsoll("diff app ./chart").ok();
    assert_eq!(env(), installed);

    for (image, env) in [("a", "{name: B, value: b}"), ("b", REPEATED)] {
        sandbox.write("chart/templates/all.yaml", manifests(image, env));
        sandbox.plimsoll("apply app ./chart").exits(2).stderr_has("error[immutable]");
    }
    sandbox.plimsoll("apply app ./chart --recreate Job/j").ok();
    assert_eq!(env(), json!([{"name": "B", "value": "b"}, {"name": "A", "value": "last"}]));
    sandbox.plimsoll("diff app ./chart").ok();
}

#[test]
fn other_repeats_become_one_item_unless_they_disagree() {
    let pod = "{imagePullSecrets: [{name: a}, {name: b}, {name: a}],
        hostAliases: [{ip: 10.0.0.1, hostnames: [a]}, {ip: 10.0.0.1, hostnames: [b]}], containers:";
    let ports = "ports: [{containerPort: 80}, {containerPort: 80, protocol: TCP, name: http}]";
    let sandbox = installed(deployment("web", "", ports).replace("{containers:", pod));
    let pod = pod_of(&sandbox, "web");
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "a"}, {"name": "b"}]));
    assert_eq!(pod["hostAliases"], json!([{"ip": "10.0.0.1", "hostnames": ["a", "b"]}]));
    assert_eq!(pod["containers"][0]["ports"], json!([{"containerPort": 80, "protocol": "TCP", "name": "http"}]));

    let optional = "{name: A, valueFrom: {secretKeyRef: {name: s, key: k, optional: true}}}";
    for (container, reason) in [
        ("ports: [{containerPort: 80, name: a}, {containerPort: 80, name: b}]".to_owned(), "they differ"),
        (format!("env: [{{name: A, value: fallback}}, {optional}]"), "the later entry is optional"),
    ] {
        sandbox.write("app.yaml", deployment("web", "", &container));
        sandbox.plimsoll("apply app app.yaml").exits(2).stderr_has(reason);
    }
}

/// The variables that a container would start with, if an `envFrom` gave it `A` and `D`.
fn environment(entries: &[Value]) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::from(["A", "D"].map(|name| (name.to_owned(), format!("outer {name}"))));
    for entry in entries {
        let mut value = entry["valueFrom"]["secretKeyRef"]["key"].as_str().unwrap_or_default().to_owned();
        let mut rest = entry["value"].as_str().unwrap_or_default();
        while let Some((before, after)) = rest.split_once('$') {
            value += before;
            if let Some((name, after)) = after.strip_prefix('(').and_then(|it| it.split_once(')')) {
                value += variables.get(name).unwrap_or(&format!("$({name})"));
                rest = after;
            } else {
                value.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
        variables.insert(entry["name"].as_str().unwrap().into(), value + rest);
    }
    variables.retain(|name, _| !name.contains("__"));
    variables
}

#[test]
fn random_lists_of_variables_keep_their_meaning() {
    let rng = &mut StdRng::seed_from_u64(size("ENV_SEED", 0) as u64);
    let entry = |rng: &mut StdRng, index: usize| {
        let name = ["A", "B", "C"].choose(rng).unwrap();
        if rng.random_bool(0.2) {
            return json!({"name": name, "valueFrom": {"secretKeyRef": {"name": "s", "key": format!("k{index}")}}});
        }
        let pieces = ["$(A)", "$(A)", "$(B)", "$(B)", "$(C)", "$(D)", "$$", "$", "$(", "(A)", ")", "é", "x", "y"];
        let value = String::from_iter((0..rng.random_range(0..4)).map(|_| *pieces.choose(rng).unwrap()));
        json!({"name": name, "value": value})
    };
    let list = |_| Vec::from_iter((0..rng.random_range(2..8)).map(|index| entry(rng, index)));
    let lists = Vec::from_iter((0..size("ENV_CASES", 200)).map(list));
    let container = |(index, env)| json!({"name": format!("c{index}"), "image": "example", "env": env});
    let containers = Vec::from_iter(lists.iter().enumerate().map(container));
    let template = json!({"spec": {"containers": containers}});
    let manifest = json!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "p"}, "template": template});
    let stored = installed(manifest.to_string()).get("v1", "PodTemplate", "p");
    for (index, written) in lists.iter().enumerate() {
        let sent = &stored["template"]["spec"]["containers"][index]["env"];
        assert_eq!(environment(sent.as_array().unwrap()), environment(written), "{} became {sent}", json!(written));
    }
}
