//! Pod Security and ValidatingAdmissionPolicies offline, mostly against the verdicts of a real server.

mod pod_security;
mod policies;

use std::collections::BTreeMap;

use plimsoll_test_support::{Sandbox, Scratch};
use serde_json::Value;

/// The objects of a YAML text.
fn parse(sandbox: &Sandbox, text: &str) -> Vec<Value> {
    let run = sandbox.write("parsed.yaml", text).plimsoll("render parsed.yaml --no-check -o json").ok();
    run.json()["items"].as_array().unwrap().clone()
}

/// By the name of each object that `check` refuses with this code, the message.
fn refused_offline(sandbox: &Sandbox, objects: &[Value], code: &str) -> BTreeMap<String, String> {
    let version = sandbox.plane.get("/version").unwrap()["gitVersion"].as_str().unwrap().to_owned();
    sandbox.write("all.json", String::from_iter(objects.iter().map(|object| format!("{object}\n"))));
    let report = sandbox.plimsoll(&format!("check all.json -n $NS -o json --kube-version {version}")).run().json();
    let errors = report["diagnostics"].as_array().unwrap().iter();
    let errors = errors.filter(|it| it["code"] == code && it["severity"] == "error");
    errors.map(|it| (it["object"]["name"].as_str().unwrap().into(), it["message"].to_string())).collect()
}

/// The status and the message of a dry-run create.
fn dry_run(sandbox: &Sandbox, collection: &str, object: &Value) -> (u16, String) {
    let (status, reply) = sandbox.plane.send("POST", &format!("{collection}?dryRun=All"), "application/json", object);
    (status, reply["message"].as_str().unwrap_or_default().into())
}

const NAMESPACE: &str = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new,
    labels: {pod-security.kubernetes.io/enforce: baseline}}}\n";

fn write_chart(scratch: &Scratch, kind: &str) {
    let pod =
        "hostNetwork: {{ .Values.host }}, containers: [{name: a, image: a}, {name: b, image: '{{ .Values.image }}'}]";
    let object = match kind {
        "Pod" => format!("apiVersion: v1, kind: Pod, spec: {{ {pod} }}"),
        _ => {
            format!("apiVersion: batch/v1, kind: Job, spec: {{template: {{spec: {{restartPolicy: Never, {pod} }} }} }}")
        }
    };
    scratch.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    scratch.write("chart/values.yaml", "{host: false, image: a}");
    scratch.write("chart/templates/a.yaml", format!("{{ metadata: {{name: a}}, {object} }}"));
    scratch.write("prod.yaml", "host: true\nimage: other\n");
}

#[test]
fn a_pod_is_refused_and_a_workload_is_warned_of_at_the_value() {
    let sandbox = Sandbox::new();
    sandbox.write("namespace.yaml", NAMESPACE);
    for (kind, status, verdict) in [("Pod", 2, "error[pod-security]"), ("Job", 0, "will refuse its Pods")] {
        write_chart(&sandbox, kind);
        sandbox.plimsoll("render chart -n $NS-new --schemas namespace.yaml --strict").ok();
        sandbox.plimsoll("render chart -n other --schemas namespace.yaml -f prod.yaml --strict").ok();
        let run = sandbox.plimsoll("render chart -n $NS-new --schemas namespace.yaml -f prod.yaml").exits(status);
        run.stderr_has(verdict).stderr_has("--> prod.yaml:1:7");
    }
}

#[test]
fn a_pod_for_a_new_namespace_is_refused_before_anything_is_written() {
    let sandbox = Sandbox::new();
    write_chart(&sandbox, "Pod");
    sandbox.write("chart/templates/namespace.yaml", NAMESPACE);
    let apply = || sandbox.plimsoll("apply web chart -n $NS-new -f prod.yaml").exits(2);
    assert_eq!(sandbox.writes(|| apply().stderr_has("[pod-security]").stderr_has("--> prod.yaml:1:7")), [""; 0]);
}

/// A policy on the Pods of this sandbox, with its binding.
fn policy(spec: &str, binding: &str) -> String {
    format!(
        "---\n{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {{name: $NS}}, spec: {{
           matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods]}}],
             namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: $NS}}}}}}, {spec}}}}}
---\n{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {{name: $NS}},
           spec: {{policyName: $NS, {binding}}}}}\n"
    )
}

const IMAGES: &str =
    "validations: [{expression: \"object.spec.containers.all(c, c.image == 'a')\", message: no such image}]";
const DENY: &str = "validationActions: [Deny]";

#[test]
fn a_denial_is_at_the_value_and_what_cannot_be_known_is_a_warning() {
    let sandbox = Sandbox::new();
    write_chart(&sandbox, "Pod");
    let user = |test: &str| format!("{IMAGES}, matchConditions: [{{name: user, expression: \"{test}\"}}]");
    let opt_out = "matchResources: {namespaceSelector: {matchExpressions: [{key: exempt, operator: DoesNotExist}]}}";
    let parameters = "paramKind: {apiVersion: v1, kind: ConfigMap}, validations: [{expression: 'true'}]";
    for (policy, status, expected) in [
        (policy(IMAGES, DENY), 2, "--> prod.yaml:2:8"),
        (policy(IMAGES, "validationActions: [Warn]"), 0, "warns of it: no such image"),
        (policy(&user("!('system:nodes' in request.userInfo.groups)"), DENY), 2, "denies it"),
        (policy(&user("request.userInfo.username != 'ci'"), DENY), 0, "depends on who applies it"),
        (policy(IMAGES, &format!("{DENY}, {opt_out}")), 0, "depends on the Namespace"),
        (policy(parameters, &format!("{DENY}, paramRef: {{name: p, parameterNotFoundAction: Deny}}")), 0, "unless"),
    ] {
        sandbox.write("policy.yaml", policy);
        sandbox.plimsoll("render chart -n $NS --schemas policy.yaml -f prod.yaml").exits(status).stderr_has(expected);
    }
    for quiet in [user("request.userInfo.username == 'bot'"), user("authorizer.path('/').check('get').allowed()")] {
        sandbox.write("policy.yaml", policy(&quiet, DENY));
        sandbox.plimsoll("render chart -n $NS --schemas policy.yaml -f prod.yaml --strict").ok();
    }
    sandbox.write("policy.yaml", policy("validations: [{expression: 'self.a > 1'}]", DENY));
    sandbox.plimsoll("check policy.yaml").exits(1).stderr_has("undeclared name `self`");
}

#[test]
fn an_update_sees_the_old_object_and_parameters_may_be_in_a_file_of_their_own() {
    let sandbox = Sandbox::new();
    let spec = "paramKind: {apiVersion: v1, kind: ConfigMap}, validations: [{
        expression: \"request.operation == 'CREATE' || object.metadata.labels[params.data.key] == oldObject.metadata.labels.a\"}]";
    sandbox
        .write("policy.yaml", policy(spec, &format!("{DENY}, paramRef: {{name: p, parameterNotFoundAction: Deny}}")));
    sandbox.write("params.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: p}, data: {key: a}}");
    for name in ["old", "new"] {
        let metadata = format!("metadata: {{name: a, labels: {{a: {name}}}}}");
        sandbox.write(
            name,
            format!("{{apiVersion: v1, kind: Pod, {metadata}, spec: {{containers: [{{name: a, image: a}}]}}}}"),
        );
    }
    for inputs in ["policy.yaml --schemas params.yaml", "params.yaml --schemas policy.yaml"] {
        sandbox.plimsoll(&format!("check new {inputs} -n $NS --strict")).ok();
        sandbox.plimsoll(&format!("check new {inputs} -n $NS --against old")).exits(1).stderr_has("[admission-policy]");
    }
}

#[test]
fn the_cluster_lends_its_namespaces_and_policies() {
    let sandbox = Sandbox::new();
    if sandbox.url("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "").is_none() {
        return;
    }
    write_chart(&sandbox, "Pod");
    let spec = "paramKind: {apiVersion: v1, kind: ConfigMap},
        validations: [{expression: 'object.spec.containers.all(c, c.image == params.data.image)'}]";
    let all = policy(spec, &format!("{DENY}, paramRef: {{name: p, parameterNotFoundAction: Deny}}"))
        + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: p}, data: {image: a}}";
    sandbox.write("all.yaml", all).kubectl("apply -f all.yaml").ok();
    sandbox.kubectl("label namespace $NS pod-security.kubernetes.io/enforce=baseline").ok();
    sandbox.plimsoll("render chart -n $NS --schemas cluster --strict").ok();
    let run = sandbox.plimsoll("render chart -n $NS --schemas cluster -f prod.yaml").exits(2);
    run.stderr_has("error[pod-security]").stderr_has("error[admission-policy]");
    sandbox.kubectl("delete -f all.yaml --wait=false").ok();
}
