//! Charts that Helm installs and a server takes, although a strict reading would refuse them.

use plimsoll_test_support::{Sandbox, Scratch};
use serde_json::{Value, json};

use super::{chart, like_helm};

/// A budget in the version `then` if the chart is told of `api`, and in the version `otherwise` if not.
fn budget(api: &str, then: &str, otherwise: &str) -> String {
    format!(
        "apiVersion: policy/{{{{ .Capabilities.APIVersions.Has {api:?} | ternary {then:?} {otherwise:?} }}}}
kind: PodDisruptionBudget
metadata: {{name: p, annotations: {{apis: {{{{ join \" \" .Capabilities.APIVersions | quote }}}} }}}}
spec: {{maxUnavailable: 1}}"
    )
}

fn apis(budget: &Value) -> Vec<&str> {
    budget["metadata"]["annotations"]["apis"].as_str().unwrap().split(' ').collect()
}

#[test]
fn a_chart_that_helms_list_of_apis_misleads_gets_the_real_one() {
    let scratch = Scratch::new();
    let write = |template: &str| chart(&scratch, "c", "", &[("templates/a.yaml", template)]);
    for template in [
        budget("policy/v1/PodDisruptionBudget", "v1", "v1beta1"),
        budget("apiregistration.k8s.io/v1", "v1", "v1beta1"),
        budget("policy/v1beta1", "v1beta1", "v1"),
    ] {
        write(&template);
        for flags in ["", "--kube-version 1.25", "--no-check"] {
            let output = scratch.plimsoll(&format!("render c -o json --api-versions a.io/v1 {flags}")).ok();
            let rendered = &output.stderr_has("note[real-api-versions]").json()["items"][0];
            assert_eq!(rendered["apiVersion"], "policy/v1");
            assert!(apis(rendered).contains(&"a.io/v1"));
            assert_eq!(apis(rendered).contains(&"autoscaling/v2beta2"), flags.contains("1.25"));
        }
    }

    write(&budget("policy/v1/PodDisruptionBudget", "v1", "v1beta1"));
    scratch.plimsoll("render c --strict --api-versions policy/v1/PodDisruptionBudget").ok();
    write(&budget("policy/v1", "v1", "v1beta1"));
    like_helm(&scratch, "c").unwrap();
    write(&budget("example.com/v1", "v1", "v1beta1"));
    scratch.plimsoll("render c").exits(2).stderr_has("error[removed-api]").never_says("real-api-versions");
}

#[test]
fn a_server_has_every_api_of_the_real_list() {
    let sandbox = Sandbox::new();
    let template = budget("policy/v1/PodDisruptionBudget", "v1", "v1beta1");
    let version = "{apiVersion: v1, kind: ConfigMap, metadata: {name: v}, data: {v: {{ .Capabilities.KubeVersion }} }}";
    chart(&sandbox, "c", "", &[("templates/a.yaml", &template), ("templates/b.yaml", version)]);
    sandbox.plimsoll("apply r c").ok().never_says("real-api-versions");
    let live = sandbox.get("policy/v1", "PodDisruptionBudget", "p");
    let version = sandbox.get("v1", "ConfigMap", "v")["data"]["v"].as_str().unwrap().to_owned();

    let line = format!("render r c -o json --show-only templates/a.yaml --kube-version {version}");
    let offline = &sandbox.plimsoll(&line).ok().json()["items"][0];
    let invented: Vec<_> = apis(offline).into_iter().filter(|api| !apis(&live).contains(api)).collect();
    assert_eq!(invented, [""; 0]);
    assert!(apis(offline).contains(&"apiregistration.k8s.io/v1/APIService"));
}

#[test]
fn of_an_object_that_is_printed_twice_the_last_counts_as_in_helm() {
    let sandbox = Sandbox::new();
    let write = |first: &str, second: &str| {
        let map = |rest: &str| format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: m\n{rest}\n");
        chart(&sandbox, "c", "", &[("templates/a.yaml", &map(first)), ("templates/b.yaml", &map(second))]);
    };
    write("data: {a: b, c: d}", "  namespace: {{ .Release.Namespace }}\ndata: {c: d, a: b}");
    assert_eq!(sandbox.plimsoll("render c --strict -o json").ok().json()["items"].as_array().unwrap().len(), 1);

    write("  labels: {from: a, only: a}", "  labels: {from: b}");
    sandbox.plimsoll("apply r c").ok().stderr_has("warning[duplicate-object]");
    let labels = &sandbox.get("v1", "ConfigMap", "m")["metadata"]["labels"];
    assert_eq!((&labels["from"], &labels["only"]), (&json!("b"), &Value::Null));
    assert!(sandbox.writes(|| sandbox.plimsoll("apply r c").ok()).is_empty());

    write("data: {a: b}", "data: {a: c}");
    sandbox.plimsoll("apply r c").exits(2).stderr_has("error[duplicate-object]");
}

#[test]
fn a_reference_in_a_schema_is_relative_to_the_nearest_id() {
    let scratch = Scratch::new();
    let render = |schema: Value| {
        chart(&scratch, "c", "", &[("values.schema.json", &schema.to_string())]);
        scratch.plimsoll("render c --set pod=1")
    };
    let (id, draft_4) = ("https://127.0.0.1/c/values.json", "http://json-schema.org/draft-04/schema#");
    let referring = json!({"pod": {"$ref": "../pod.json#/a"}});
    for remote in [
        json!({"$id": id, "properties": referring}),
        json!({"$schema": draft_4, "id": id, "properties": referring}),
        json!({"allOf": [{"$id": id, "properties": referring}]}),
    ] {
        render(remote).ok().stderr_has("note[values-schema]");
    }
    for (inner, reference) in
        [("pod.json", "https://127.0.0.1/c/pod.json"), ("https://127.0.0.1/c/pod.json", "pod.json")]
    {
        let definitions = json!({"pod": {"$id": inner, "type": "object"}});
        let embedded = json!({"$id": id, "$defs": definitions, "properties": {"pod": {"$ref": reference}}});
        render(embedded).exits(2).stderr_has("--set").never_says("network");
    }
    // Outside the `$id` it names a file, which Helm does not find either.
    render(json!({"allOf": [{"$id": id}], "properties": referring})).exits(2).stderr_has("must be one file");
}

#[test]
fn a_crd_that_the_target_takes_does_not_need_a_newer_server() {
    let scratch = Scratch::new();
    let text = json!({"type": "string", "maxLength": 50, "x-kubernetes-validations": [{"rule": "isIP(self)"}]});
    let version = json!({
        "name": "v1", "served": true, "storage": true, "selectableFields": [{"jsonPath": ".address"}],
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"address": text}}},
    });
    let names = json!({"kind": "Host", "plural": "hosts"});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "hosts.a.io"},
        "spec": {"group": "a.io", "scope": "Cluster", "names": names, "versions": [version]},
    });
    chart(&scratch, "c", "", &[("crds/hosts.json", &crd.to_string())]);
    scratch.plimsoll("render c --strict --kube-version 1.31").ok();
    scratch.plimsoll("render c --kube-version 1.30").exits(2).stderr_has("error[needs-newer-server]");
    scratch.plimsoll("render c").ok().stderr_has("needs Kubernetes 1.30 or later").stderr_has("1.31 or later");
}
