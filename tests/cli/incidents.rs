//! What went wrong for the users of five operators, replayed with their real CRDs.

use std::thread;

use plimsoll_test_support::control_plane::Options;
use plimsoll_test_support::{ControlPlane, Sandbox, eventually, repository, shared};
use serde_json::{Value, json};

use crate::crds::backups;

/// The real CRDs have fixed names, so they get a server of their own. JobSet's incident needs it to be 1.31.
#[test]
fn five_incidents_do_not_happen_again() {
    let Some(upstream) = shared("upstream") else { return };
    let plane = ControlPlane::start(Options { version: Some("1.31.4"), ..Options::default() });
    let incidents = [
        ("awx", awx as fn(&Sandbox)),
        ("machine-health-check", machine_health_check),
        ("node-health-check", node_health_check),
        ("descheduler", descheduler),
        ("jobset", jobset),
    ];
    thread::scope(|scope| {
        for (name, incident) in incidents {
            let sandbox = Sandbox::on(plane.clone());
            sandbox.copy(upstream.join(name), "crds").copy(repository("examples").join(name), "example");
            thread::Builder::new().name(name.into()).spawn_scoped(scope, move || incident(&sandbox)).unwrap();
        }
    });
}

pub const AWX_VALUES: &str = "
AWX:
  enabled: true
  name: awx-dev
  spec:
    termination_grace_period_seconds: 60
    ee_images:
    - {name: custom-awx-ee, image: 'registry.example.com/awx-ee:1.10'}
    ee_pull_credentials_secret: awx-dev-ee-pull-credentials
    replicas: 2
    admin_user: admin
    admin_password_secret: custom-admin-password
    ingress_type: ingress
    ingress_class_name: awx-dev
    hostname: awx.example.com
    ingress_tls_secret: awx-dev-tls
    secret_key_secret: custom-awx-secret-key
  postgres: {enabled: true, host: db.example.com, port: 5432, dbName: awx, username: awx, sslmode: prefer}
";

fn awx(sandbox: &Sandbox) {
    const API: &str = "awx.ansible.com/v1beta1";
    sandbox.write("new.yaml", AWX_VALUES).write("old.yaml", AWX_VALUES.replace("termination_grace", "# "));
    sandbox.plimsoll("apply awx builtin:awx -f old.yaml --crds crds/1.2.0").ok().stderr_has("has no password");
    let neighbour =
        json!({"apiVersion": API, "kind": "AWX", "metadata": {"name": "other", "namespace": "default"}, "spec": {}});
    let neighbour = sandbox.create(neighbour);

    let writes = sandbox.writes(|| {
        // With the cluster's old CRD the field is refused at its line, rather than dropped.
        sandbox.plimsoll("apply awx builtin:awx -f new.yaml --skip-crds").exits(2).stderr_has("new.yaml:6");
        let diff = sandbox.plimsoll("diff awx builtin:awx -f new.yaml --crds crds/2.7.1").exits(1);
        diff.stdout_has("spec.termination_grace_period_seconds: added")
            .stdout_has("termination_grace_period_seconds: 60");
    });
    assert_eq!(writes, [""; 0]);
    for version in ["2.7.1", "2.19.1"] {
        sandbox.plimsoll(&format!("apply awx builtin:awx -f new.yaml --crds crds/{version}")).ok();
        assert_eq!(sandbox.get(API, "AWX", "awx-dev")["spec"]["termination_grace_period_seconds"], 60);
        assert_eq!(sandbox.get(API, "AWX", "default/other")["metadata"]["uid"], neighbour["metadata"]["uid"]);
        sandbox.plimsoll(&format!("diff awx builtin:awx -f new.yaml --crds crds/{version}")).ok();
    }
}

fn machine_health_check(sandbox: &Sandbox) {
    let apply = |flags: &str| sandbox.plimsoll(&format!("apply mhc builtin:machine-health-check {flags}"));
    sandbox.write("quoted.yaml", sandbox.read("example/values.yaml").replace("3h", "'3'"));
    let writes = sandbox.writes(|| {
        for crd in ["d9d06ffb4", "af2f3fc4d", "e783f660a"] {
            for values in ["example/mistake.yaml", "quoted.yaml"] {
                let refused = apply(&format!("-f {values} --crds crds/{crd}")).exits(2);
                refused.stderr_has("add a unit").stderr_has(&format!("{values}:6"));
            }
        }
        for crd in ["d9d06ffb4", "af2f3fc4d"] {
            let refused = apply(&format!("-f example/values.yaml --crds crds/{crd}")).exits(2);
            refused.stderr_has("example/values.yaml:4").stderr_has("server-side apply");
        }
        let pasted = sandbox.plimsoll("apply mhc example/pasted.yaml --crds crds/e783f660a").exits(2);
        pasted.stderr_has("pasted.yaml:7").stderr_has("spec").never_says("[generation]");
    });
    assert_eq!(writes, [""; 0]);

    apply("-f example/values.yaml --crds crds/d9d06ffb4 --set-string checks.mhc1.maxUnhealthy=2").ok();
    apply("-f example/values.yaml --crds crds/e783f660a").ok();
    let spec = &sandbox.get("machine.openshift.io/v1beta1", "MachineHealthCheck", "mhc1")["spec"];
    assert_eq!((&spec["selector"], &spec["maxUnhealthy"]), (&json!({}), &json!(2)));
}

const EXACTLY_ONE: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: exactly-one}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [remediation.medik8s.io], apiVersions: ['*'], resources: [nodehealthchecks], operations: [CREATE, UPDATE]}
  validations:
    - {expression: has(object.spec.minHealthy) != has(object.spec.maxUnhealthy), message: the policy wants exactly one}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: exactly-one}
spec: {policyName: exactly-one, validationActions: [Deny]}
";

fn node_health_check(sandbox: &Sandbox) {
    let spec = |name| sandbox.get("remediation.medik8s.io/v1alpha1", "NodeHealthCheck", name)["spec"].clone();
    let limits = |spec: Value| json!([spec["minHealthy"], spec["maxUnhealthy"]]);
    let plain = sandbox.read("example/stored.yaml").replace("name: workers", "name: plain");
    sandbox.write("policy.yaml", EXACTLY_ONE).kubectl("apply -f policy.yaml").ok();
    sandbox.plimsoll("apply nhc example/stored.yaml --crds crds/v0.9.0").ok();
    sandbox.write("plain.yaml", &plain).plimsoll("apply plain plain.yaml").ok();
    assert_eq!(limits(spec("workers")), json!(["51%", null]));

    let upgrade = "nhc builtin:node-health-check -f example/values.yaml --crds crds/v0.10.0";
    sandbox.plimsoll(&format!("diff {upgrade}")).exits(1).stdout_has("minHealthy: 51%").stdout_has("maxUnhealthy: 1");
    sandbox.plimsoll(&format!("apply {upgrade}")).ok();
    assert_eq!(limits(spec("workers")), json!([null, 1]));
    sandbox.plimsoll(&format!("diff {upgrade}")).ok();

    // Here the CRD was upgraded earlier, and only the policy knows the rule.
    sandbox.write("plain.yaml", plain + "  maxUnhealthy: 1\n");
    let by_kubectl = || sandbox.kubectl("apply --server-side --dry-run=server -f plain.yaml").run();
    eventually("the policy is enforced", || by_kubectl().stderr.contains("the policy wants exactly one"));
    sandbox.plimsoll("apply plain plain.yaml").ok();
    assert_eq!(limits(spec("plain")), json!([null, 1]));
}

fn descheduler(sandbox: &Sandbox) {
    let apply = |crd: &str, flags: &str| {
        sandbox.plimsoll(&format!("apply crd crds/{crd}/kube-descheduler-operator.crd.yaml {flags}"))
    };
    let consent = "--allow-data-loss kubedeschedulers.operator.openshift.io";
    apply("472cb5d44", "").exits(2).stderr_has("1.22");
    apply("5c02c5860", "").ok();
    sandbox.plimsoll("apply settings example/stored.yaml").ok();

    let refused =
        || apply("1c5c0870b", "").exits(2).stderr_has("spec.strategies would be erased").stderr_has("/cluster");
    assert_eq!(sandbox.writes(refused), [""; 0]);
    apply("1c5c0870b", consent).ok();
    assert!(backups(sandbox).concat().contains("name: duplicates"));

    // Nothing has written the object yet, so it is the migration that would erase the list.
    apply("945dcaa9d", "").exits(2).stderr_has("spec.strategies would be erased");
    apply("945dcaa9d", consent).ok();
    let crd =
        sandbox.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "kubedeschedulers.operator.openshift.io");
    assert_eq!(crd["status"]["storedVersions"], json!(["v1"]));
    sandbox.write("values.yaml", "spec: {deschedulingIntervalSeconds: 60, profiles: [AffinityAndTaints]}");
    sandbox.plimsoll("apply settings builtin:descheduler -f values.yaml -f example/values.yaml").ok();
    assert_eq!(
        sandbox.get("operator.openshift.io/v1", "KubeDescheduler", "cluster")["spec"]["deschedulingIntervalSeconds"],
        60
    );
}

fn jobset(sandbox: &Sandbox) {
    let apply = |flags: &str| sandbox.plimsoll(&format!("apply jobs builtin:jobset -f example/values.yaml {flags}"));
    let broken = "crds/bfdd9ea4a/jobset.x-k8s.io_jobsets.yaml";
    let line = sandbox.read(broken).lines().position(|line| line.contains("t.metadata.namespace")).unwrap() + 1;
    let refused = || {
        apply(&format!("--crds {broken}")).exits(2).stderr_has("__namespace__").stderr_has(&format!("{broken}:{line}"))
    };
    assert_eq!(sandbox.writes(refused), [""; 0]);

    sandbox.write("fixed.yaml", sandbox.read(broken).replace("t.metadata.namespace", "t.metadata.__namespace__"));
    apply("--crds crds/e94edb888").ok();
    apply("--crds fixed.yaml --crds crds/f9d991e09 --set operator.managementState=Managed").ok();
    assert_eq!(sandbox.names("jobset.x-k8s.io/v1alpha2", "JobSet"), ["training"]);
    assert_eq!(sandbox.names("operator.openshift.io/v1", "JobSetOperator"), ["cluster"]);
}
