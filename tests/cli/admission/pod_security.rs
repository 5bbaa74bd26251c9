//! Each control of Pod Security, at both levels and at pinned versions, against a real server.

use plimsoll_test_support::{Sandbox, size};
use serde_json::{Value, json};

use super::{dry_run, parse, refused_offline};

/// A Pod that `restricted` admits.
const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {
    securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
    initContainers: [{name: init, image: a, securityContext: &context {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}],
    containers: [{name: main, image: a, securityContext: *context}]}}";

/// The versions at which a control changes, and those just before. The first few are tried by default.
const VERSIONS: [&str; 17] = [
    "latest", "v1.18", "v1.0", "v1.7", "v1.8", "v1.19", "v1.21", "v1.22", "v1.23", "v1.24", "v1.25", "v1.27", "v1.29",
    "v1.31", "v1.32", "v1.33", "v1.99",
];

/// Merge patches, a line each: for the Pod's metadata, its spec, either container, or any of the three contexts.
const CHANGES: &str = include_str!("../../data/admission/pod-security.yaml");

fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return *target = patch.clone() };
    fields.iter().for_each(|(key, value)| merge(&mut target[key], value));
}

fn pods(sandbox: &Sandbox) -> Vec<Value> {
    let (base, changes) = (parse(sandbox, POD).remove(0), parse(sandbox, CHANGES).remove(0));
    let containers = ["/spec/containers/0", "/spec/initContainers/0"];
    let contexts = containers.map(|container| format!("{container}/securityContext"));
    let places = [
        ("pod", vec![""]),
        ("spec", vec!["/spec"]),
        ("container", containers[..1].to_vec()),
        ("containerContext", vec![contexts[0].as_str(), &contexts[1]]),
        ("anyContext", vec!["/spec/securityContext", &contexts[0], &contexts[1]]),
    ];
    let mut pods = vec![base.clone()];
    for (key, pointers) in places {
        for (change, pointer) in
            changes[key].as_array().unwrap().iter().flat_map(|it| pointers.iter().map(move |at| (it, at)))
        {
            pods.push(base.clone());
            merge(pods.last_mut().unwrap().pointer_mut(pointer).unwrap(), change);
        }
    }
    pods
}

#[test]
fn every_control_agrees_with_the_server() {
    let sandbox = Sandbox::new();
    let (pods, mut input, mut answers) = (pods(&sandbox), Vec::new(), Vec::new());
    let versions = VERSIONS.iter().take(size("POD_SECURITY_VERSIONS", 1));
    for (version, level) in versions.flat_map(|version| [(version, "baseline"), (version, "restricted")]) {
        let name = format!("{}-{level}-{}", sandbox.namespace, version.replace('.', "-"));
        let labels =
            json!({"pod-security.kubernetes.io/enforce": level, "pod-security.kubernetes.io/enforce-version": version});
        input
            .push(sandbox.create(
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}),
            ));
        sandbox.create(
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}}),
        );
        for (index, pod) in pods.iter().enumerate() {
            let mut pod = pod.clone();
            merge(&mut pod["metadata"], &json!({"name": format!("{name}-{index}"), "namespace": name}));
            answers.push((dry_run(&sandbox, &format!("/api/v1/namespaces/{name}/pods"), &pod), pod.clone()));
            input.push(pod);
        }
    }
    let ours = refused_offline(&sandbox, &input, "pod-security");
    let (mut refused, mut invalid, mut different) = (0, 0, Vec::new());
    for ((status, message), pod) in &answers {
        let (theirs, ours) =
            (message.contains("violates PodSecurity"), ours.get(pod["metadata"]["name"].as_str().unwrap()));
        refused += usize::from(theirs);
        if *status != 201 && !theirs {
            invalid += 1;
            println!("not valid on this server: {message}");
        } else if theirs != ours.is_some() {
            different.push(format!("{pod}\n  server: {message}\n  ours: {ours:?}"));
        }
    }
    println!("{} Pods: {refused} refused, {invalid} not valid, {} different", answers.len(), different.len());
    assert!(different.is_empty(), "{}", different.join("\n"));
    assert!(refused > answers.len() / 4 && invalid < answers.len() / 10);
}
