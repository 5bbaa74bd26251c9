//! A StatefulSet's claims and Pods.

use plimsoll_test_support::{Sandbox, eventually};
use serde_json::{Value, json};

use super::{CLAIM, OTHER, also_deleted, assert_ownerless, await_bound, await_gone, installed, kept, uid, volume};

const DATABASE: &str = "---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 1
  serviceName: db
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], storageClassName: $NS, resources: {requests: {storage: 1Gi}}}
";

/// Waits until the set `db` has its first Pod and owns its claim, and returns the claim's UID.
fn await_owned_claim(sandbox: &Sandbox) -> Value {
    let owner = sandbox.get("apps/v1", "StatefulSet", "db")["metadata"]["uid"].clone();
    for (kind, name) in [(CLAIM, "data-db-0"), ("Pod", "db-0")] {
        let is_owned = |object: Value| object["metadata"]["ownerReferences"][0]["uid"] == owner;
        eventually(&format!("the set owns {name}"), || sandbox.find("v1", kind, name).is_some_and(is_owned));
    }
    uid(sandbox, CLAIM, "data-db-0")
}

#[test]
fn claims_outlive_a_rename_a_rollback_a_prune_and_a_delete() {
    let sandbox = installed(OTHER);
    sandbox.write("db.yaml", format!("{DATABASE}{OTHER}"));
    sandbox.write("renamed.yaml", DATABASE.replace("metadata: {name: db}", "metadata: {name: pg}") + OTHER);
    let mut first = None;
    for line in ["apply app renamed.yaml", "rollback app 1", "apply app app.yaml", "delete app"] {
        sandbox.plimsoll("apply app db.yaml").ok();
        let claim = await_owned_claim(&sandbox);
        assert_eq!(*first.get_or_insert(claim.clone()), claim);

        let output = sandbox.plimsoll(&format!("{line} -o json")).ok();
        assert_eq!(also_deleted(&output), ["Pod db-0"], "{line}");
        assert_eq!(kept(&output), ["PersistentVolumeClaim data-db-0"], "{line}");
        await_gone(&sandbox, "Pod", "db-0");
        assert_ownerless(&sandbox, CLAIM, "data-db-0");
    }
}

#[test]
fn a_policy_that_somebody_else_set_counts_too() {
    let sandbox = installed(DATABASE.replace("persistentVolumeClaimRetentionPolicy", "# "));
    let policy = json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}});
    sandbox.patch("apps/v1", "StatefulSet", "db", policy);
    await_owned_claim(&sandbox);
    sandbox.plimsoll("delete app").ok().stderr_has("data-db-0 stays");
    await_gone(&sandbox, "Pod", "db-0");
    assert_ownerless(&sandbox, CLAIM, "data-db-0");
}

#[test]
fn the_steps_for_a_larger_template_grow_the_claim_and_keep_the_pod() {
    let sandbox = Sandbox::with_controllers();
    sandbox.create(json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "$NS"},
        "provisioner": "example.com", "allowVolumeExpansion": true,
    }));
    sandbox.create(volume("$NS", "Delete"));
    sandbox.write("app.yaml", DATABASE).plimsoll("apply app app.yaml").ok();
    let before = [await_owned_claim(&sandbox), uid(&sandbox, "Pod", "db-0")];
    await_bound(&sandbox, "data-db-0");

    sandbox.write("app.yaml", DATABASE.replace("1Gi", "2Gi"));
    let report = sandbox.plimsoll("apply app app.yaml -o json").exits(2).json();
    let [error] = &report["diagnostics"].as_array().unwrap()[..] else { panic!("{report}") };
    let field = "spec.volumeClaimTemplates[0].spec.resources.requests.storage cannot";
    assert!(error["message"].as_str().unwrap().contains(field), "{error}");
    let help = error["help"].as_str().unwrap();
    let command = help.split('`').nth(1).unwrap().strip_prefix("kubectl ").unwrap();
    let (command, patch) = command.split_once(" -p ").unwrap();
    sandbox.kubectl(command).args(["-p", patch.trim_matches('\'')]).ok();
    let flag = help.split_once("then pass ").unwrap().1.split(';').next().unwrap();
    let plan = sandbox.plimsoll(&format!("diff app app.yaml {flag}")).exits(1);
    plan.stdout_has("Pods keep running").never_says("also deletes");
    sandbox.plimsoll(&format!("apply app app.yaml {flag} --strict")).ok();

    assert_eq!([await_owned_claim(&sandbox), uid(&sandbox, "Pod", "db-0")], before);
    assert_eq!(sandbox.get("v1", CLAIM, "data-db-0")["spec"]["resources"]["requests"]["storage"], "2Gi");
    sandbox.plimsoll("diff app app.yaml").ok();
}

#[test]
fn a_new_selector_replaces_the_pods_and_keeps_the_claims() {
    let sandbox = installed(DATABASE);
    let (claim, pod) = (await_owned_claim(&sandbox), uid(&sandbox, "Pod", "db-0"));
    sandbox.write("app.yaml", DATABASE.replace("app: db", "app: pg").replace("1Gi", "1024Mi"));
    let refusal = sandbox.plimsoll("apply app app.yaml").exits(2);
    refusal.stderr_has("spec.selector.matchLabels.app cannot").never_says("volumeClaimTemplates[");
    let output = sandbox.plimsoll("apply app app.yaml --recreate StatefulSet/db -o json").ok();
    assert_eq!(also_deleted(&output), ["Pod db-0"]);
    eventually("the Pod is replaced", || {
        sandbox.find("v1", "Pod", "db-0").is_none_or(|it| it["metadata"]["uid"] != pod)
    });
    assert_eq!(uid(&sandbox, CLAIM, "data-db-0"), claim);
}

#[test]
fn a_scale_down_shows_the_claims_and_volumes_that_it_deletes() {
    let sandbox = installed(DATABASE.replace("replicas: 1", "replicas: 2"));
    eventually("there are two Pods", || sandbox.names("v1", "Pod").len() == 2);
    let mut reserved = volume("$NS", "Delete");
    reserved["spec"]["claimRef"] = json!({"namespace": "$NS", "name": "data-db-1"});
    sandbox.create(reserved);
    await_bound(&sandbox, "data-db-1");
    sandbox.write("app.yaml", DATABASE).plimsoll("diff app app.yaml --strict").exits(1).never_says("also deletes");

    // The policy comes in the same run as the scale-down.
    sandbox.write("app.yaml", DATABASE.replace("whenDeleted", "whenScaled"));
    let line = sandbox.expand("! also deletes PersistentVolumeClaim $NS/data-db-1");
    for format in ["text", "markdown"] {
        sandbox.plimsoll(&format!("diff app app.yaml -o {format}")).exits(1).stdout_has(&line);
    }
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply app app.yaml --strict").exits(2)), [""; 0]);
    let output = sandbox.plimsoll("apply app app.yaml -o json").ok();
    assert_eq!(output.codes(), ["claims-deleted"]);
    assert_eq!(
        also_deleted(&output),
        [sandbox.expand("PersistentVolume $NS"), "PersistentVolumeClaim data-db-1".into()]
    );
    await_gone(&sandbox, CLAIM, "data-db-1");
    uid(&sandbox, CLAIM, "data-db-0");
}

#[test]
fn a_tenant_who_cannot_keep_the_claims_is_refused_until_given_the_rights() {
    let sandbox = installed(DATABASE);
    await_owned_claim(&sandbox);
    let grant = |verbs: &str, resources: &str, role: &str| {
        sandbox.kubectl(&format!("create role {role} --verb {verbs} --resource {resources}")).ok();
        sandbox.kubectl(&format!("create rolebinding {role} --role {role} --user $NS-tenant")).ok();
        let can = format!("auth can-i patch {} --context tenant", resources.split(',').next().unwrap());
        eventually("the rights hold", || sandbox.kubectl(&can).run().status == Some(0));
    };
    grant("get,list,create,update,patch,delete", "statefulsets,secrets,leases", "release");
    sandbox.plimsoll("delete app --context tenant").exits(2).stderr_has("get, list and patch persistentvolumeclaims");
    grant("get,list,patch", "persistentvolumeclaims", "claims");
    sandbox.plimsoll("delete app --context tenant").ok();
    await_gone(&sandbox, "Pod", "db-0");
    assert_ownerless(&sandbox, CLAIM, "data-db-0");
}

#[test]
fn a_hook_that_is_replaced_leaves_its_claims() {
    let hook = DATABASE
        .replace("{name: db}\nspec", "{name: db, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}\nspec");
    let sandbox = installed(hook.clone() + OTHER);
    let claim = await_owned_claim(&sandbox);
    sandbox.write("app.yaml", hook + &OTHER.replace("other", "another")).plimsoll("apply app app.yaml").ok();
    assert_eq!(await_owned_claim(&sandbox), claim);
}
