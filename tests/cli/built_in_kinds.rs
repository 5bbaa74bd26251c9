//! Corners of the server's rules for built-in kinds, each with the server's own verdict beside ours.

use plimsoll_test_support::{Sandbox, Scratch};

fn object(api_version: &str, kind: &str, spec: &str) -> String {
    format!("---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a}}, spec: {{{spec}}}}}")
}

fn job(spec: &str, pod: &str) -> String {
    object("batch/v1", "Job", &format!("{spec}, template: {{spec: {{restartPolicy: Never, {pod}}}}}"))
}

fn service(spec: &str) -> String {
    object("v1", "Service", &format!("ports: [{{port: 80}}], {spec}"))
}

fn pod(spec: &str, container: &str) -> String {
    object("v1", "Pod", &format!("containers: [{{name: a, image: a, {container}}}], {spec}"))
}

const CONTAINERS: &str = "containers: [{name: a, image: a}]";

#[test]
fn new_objects_get_the_servers_verdict() {
    let sandbox = Sandbox::new();
    let account = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}";
    sandbox.write("account.yaml", account).kubectl("apply -f account.yaml").ok();
    let slice = "---\n{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: a}, addressType: IPv4, \
        endpoints: [], ports: [{port: 80, protocol: ''}]}";
    let class = "---\n{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: a, \
        reclaimPolicy: ''}";
    for (manifest, refused) in [
        (class.into(), None),
        (service("internalTrafficPolicy: ''"), Some("internalTrafficPolicy")),
        (service("type: NodePort, externalTrafficPolicy: ''"), None),
        (job("completionMode: ''", CONTAINERS), Some("completionMode")),
        (slice.into(), Some("protocol")),
        (pod("", "resources: {limits: {cpu: 0.0001}, requests: {cpu: 0.0009}}"), None),
        (pod("", "resources: {limits: {cpu: 0.0001}, requests: {cpu: 0.0011}}"), Some("requests")),
        (pod("priority: 0", ""), None),
        (pod("priority: 5, priorityClassName: system-node-critical", ""), Some("priority")),
    ] {
        sandbox.write("new.yaml", manifest);
        agree(&sandbox, "", refused);
    }
}

#[test]
fn updates_get_the_servers_verdict() {
    let suspended = |pod: &str| job("suspend: true", pod);
    for (old, new, refused) in [
        (suspended(CONTAINERS), suspended("containers: [{name: a, image: b}]"), Some("spec.template")),
        (suspended(CONTAINERS), suspended(&format!("{CONTAINERS}, nodeSelector: {{a: b}}")), None),
        (service("clusterIP: None"), service("type: LoadBalancer"), Some("spec.")),
        (service("clusterIP: None"), service("type: ClusterIP"), None),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("old.yaml", old).write("new.yaml", new).kubectl("apply -f old.yaml").ok();
        agree(&sandbox, "--against old.yaml", refused);
    }
}

/// `refused` is a part of both errors about `new.yaml`.
fn agree(sandbox: &Sandbox, flags: &str, refused: Option<&str>) {
    let theirs = sandbox.kubectl("apply --dry-run=server -f new.yaml");
    let ours = sandbox.plimsoll(&format!("check new.yaml --kube-version 1.34 {flags}"));
    match refused {
        Some(field) => drop((theirs.exits(1).stderr_has(field), ours.exits(1).stderr_has(field))),
        None => drop((theirs.ok(), ours.ok().never_says("warning"))),
    }
}

#[test]
fn a_priority_without_a_class_depends_on_the_cluster() {
    let scratch = Scratch::new();
    scratch.write("a.yaml", pod("priority: 5", "")).plimsoll("check a.yaml").ok().stderr_has("default PriorityClass");
}

#[test]
fn a_policy_sees_that_an_object_has_a_writer() {
    let scratch = Scratch::new();
    let check = |expression: &str| {
        let rule = "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}";
        let spec =
            format!("matchConstraints: {{resourceRules: [{rule}]}}, validations: [{{expression: \"{expression}\"}}]");
        let api_version = "admissionregistration.k8s.io/v1";
        let policy = object(api_version, "ValidatingAdmissionPolicy", &spec);
        let binding =
            object(api_version, "ValidatingAdmissionPolicyBinding", "policyName: a, validationActions: [Deny]");
        scratch.write("policy.yaml", format!("{policy}\n{binding}")).write("a.yaml", pod("", ""));
        scratch.plimsoll("check a.yaml --schemas policy.yaml").ok()
    };
    check("has(object.metadata.managedFields)").never_says("warning");
    check("request.options.fieldManager == 'flux'").stderr_has("depends on who applies it");
}
