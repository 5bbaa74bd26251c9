//! Owner references, volumes, and the objects of a CRD.

use std::fs;

use plimsoll_test_support::widgets::{widget, widget_crd, widget_crd_with_status};
use plimsoll_test_support::{Proxy, Sandbox, eventually};
use serde_json::json;

use super::{
    CLAIM, OTHER, also_deleted, assert_ownerless, await_bound, await_gone, claim, installed, kept, owned_by, uid,
    volume,
};

#[test]
fn what_an_object_owns_is_shown_and_what_holds_data_is_detached() {
    let sandbox = installed(OTHER.replace("other", "owner") + OTHER);
    let core = |kind: &str, name: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
    let owner = sandbox.get("v1", "ConfigMap", "owner");
    // A kind that is never listed lies between the owner and the claim.
    let middle = sandbox.create(owned_by(&owner, core("ServiceAccount", "middle")));
    sandbox.create(owned_by(&middle, claim("data")));
    sandbox.create(owned_by(&owner, core("ConfigMap", "goes")));
    let mut marked = owned_by(&owner, core("ConfigMap", "marked"));
    marked["metadata"]["annotations"] = json!({"plimsoll/keep": "true"});
    sandbox.create(marked);
    sandbox.patch("v1", "ConfigMap", "other", owned_by(&owner, json!({})));

    sandbox.write("app.yaml", OTHER);
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("diff app app.yaml").exits(1).stdout_has("/data stays")), [""; 0]);
    let output = sandbox.plimsoll("apply app app.yaml -o json").ok();
    assert_eq!(also_deleted(&output), ["ConfigMap goes", "ServiceAccount middle"]);
    assert_eq!(kept(&output), ["ConfigMap marked", "ConfigMap other", "PersistentVolumeClaim data"]);
    await_gone(&sandbox, "ServiceAccount", "middle");
    for (kind, name) in [(CLAIM, "data"), ("ConfigMap", "marked"), ("ConfigMap", "other")] {
        assert_ownerless(&sandbox, kind, name);
    }
}

#[test]
fn a_claim_that_an_operator_makes_after_the_plan_stays() {
    let sandbox = installed(widget_crd("") + &widget("w", "") + OTHER);
    let late = owned_by(&sandbox.get("$GROUP/v1", "Widget", "w"), claim("late"));
    let (plane, url) = (sandbox.plane.clone(), sandbox.url("v1", CLAIM, "").unwrap());
    let proxy = Proxy::start(&sandbox, move |request| {
        if request.method == "POST" && request.path.contains("leases") {
            plane.send("POST", &url, "application/json", &late);
        }
        None
    });
    sandbox.write("app.yaml", widget_crd("") + OTHER);
    proxy.plimsoll("apply app app.yaml").ok();
    assert_ownerless(&sandbox, CLAIM, "late");
}

#[test]
fn a_namespace_stays_when_its_owner_goes() {
    let sandbox = installed("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}");
    let owner = sandbox.get("rbac.authorization.k8s.io/v1", "ClusterRole", "$NS");
    sandbox.create(owned_by(&owner, json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "$NS-b"}})));
    sandbox.plimsoll("delete app").ok().stderr_has("namespaces are never deleted");
    assert_ownerless(&sandbox, "Namespace", "$NS-b");
}

#[test]
fn an_ephemeral_volume_goes_with_its_pod() {
    let template = json!({"volumeClaimTemplate": {"spec": claim("")["spec"]}});
    let spec =
        json!({"containers": [{"name": "c", "image": "i"}], "volumes": [{"name": "tmp", "ephemeral": template}]});
    let sandbox =
        installed(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}).to_string());
    eventually("the claim is made", || sandbox.find("v1", CLAIM, "p-tmp").is_some());
    assert_eq!(also_deleted(&sandbox.plimsoll("delete app -o json").ok()), ["PersistentVolumeClaim p-tmp"]);
    await_gone(&sandbox, CLAIM, "p-tmp");
}

#[test]
fn a_volume_stays_with_its_claim_and_a_free_one_is_pruned() {
    let mut bound = claim("data");
    (bound["spec"]["volumeName"], bound["spec"]["storageClassName"]) = ("$NS".into(), "$NS".into());
    let manifests = format!("{}\n---\n{}\n---\n{bound}\n", volume("$NS", "Delete"), volume("$NS-free", "Delete"));
    let sandbox = installed(&manifests);
    await_bound(&sandbox, "data");

    sandbox.write("app.yaml", manifests.replacen("example.com", "example.org", 1));
    sandbox.plimsoll("apply app app.yaml --recreate PersistentVolume/$NS").exits(2).stderr_has("cannot be recreated");
    sandbox.write("app.yaml", manifests.replace("ReadWriteOnce\"],\"resources", "ReadWriteMany\"],\"resources"));
    sandbox.plimsoll("diff app app.yaml").exits(2).stderr_has("spec.accessModes[0] cannot").stderr_has("a new name");
    let recreate = sandbox.plimsoll("diff app app.yaml --recreate PersistentVolumeClaim/data -o json").exits(1);
    assert_eq!(recreate.codes(), ["claims-deleted"]);
    assert_eq!(also_deleted(&recreate), [sandbox.expand("PersistentVolume $NS")]);

    let output = sandbox.plimsoll("delete app -o json").ok();
    assert_eq!(output.changes(), [sandbox.expand("delete PersistentVolume $NS-free")]);
    uid(&sandbox, "PersistentVolume", "$NS");
}

#[test]
fn a_crd_is_saved_with_the_releases_own_objects_and_leaves_their_claims() {
    let marked = widget("marked, annotations: {plimsoll/keep: 'true'}", "");
    let sandbox = installed(widget_crd_with_status("") + &widget("own", "") + &marked);
    sandbox.set_status("$GROUP/v1", "Widget", "own", json!({"volume": "precious"}));
    let theirs = sandbox.create(json!({"apiVersion": "$GROUP/v1", "kind": "Widget", "metadata": {"name": "theirs"}}));
    sandbox.create(owned_by(&theirs, claim("data")));

    let delete = sandbox.plimsoll("delete app --allow-data-loss widgets.$GROUP -o json");
    let output = delete.env("PLIMSOLL_BACKUP_DIR", "backups").ok();
    assert_eq!([also_deleted(&output), kept(&output)], [["Widget marked"], ["PersistentVolumeClaim data"]]);
    let files = fs::read_dir(sandbox.path("backups")).unwrap();
    let files: Vec<_> = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert_eq!(files.len(), 1);
    assert!(["precious", "name: marked", "name: theirs"].iter().all(|text| files[0].contains(text)), "{files:?}");
    assert_ownerless(&sandbox, CLAIM, "data");
}

#[test]
fn a_kept_secret_and_any_object_of_the_release_outlive_a_built_in_owner() {
    let account = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}\n";
    let sandbox = installed(OTHER.to_owned() + account);
    let owner = sandbox.get("v1", "ConfigMap", "other");
    let metadata = json!({"name": "ca", "annotations": {"plimsoll/keep": "true"}});
    sandbox.create(owned_by(&owner, json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})));
    sandbox.patch("v1", "ServiceAccount", "robot", owned_by(&owner, json!({})));

    let output = sandbox.write("app.yaml", account).plimsoll("apply app app.yaml -o json").ok();
    assert_eq!(kept(&output), ["Secret ca", "ServiceAccount robot"]);
    assert_ownerless(&sandbox, "Secret", "ca");
    assert_ownerless(&sandbox, "ServiceAccount", "robot");
}

#[test]
fn the_advice_for_a_crd_that_a_delete_left_removes_it() {
    let sandbox = installed(widget_crd(""));
    let advice = sandbox.plimsoll("delete app").ok().never_says("--allow-data-loss").stderr;
    sandbox.kubectl(advice.split('`').find_map(|part| part.strip_prefix("kubectl ")).unwrap()).ok();
    assert_eq!(sandbox.find("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.$GROUP"), None);
}

#[test]
fn the_releases_of_one_namespace_share_their_lists() {
    let sandbox = Sandbox::with_controllers();
    let mut project = "apiVersion: plimsoll/v1\nkind: Project\nname: $NS\nreleases:\n".to_owned();
    for name in ["a", "b", "c", "d"] {
        sandbox
            .write(&format!("{name}.yaml"), format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}"));
        project += &format!("  {name}: {{package: {name}.yaml}}\n");
    }
    sandbox.write("plimsoll.yaml", project).plimsoll("apply").ok();
    for name in ["a", "d"] {
        sandbox.create(owned_by(&sandbox.get("v1", "ConfigMap", name), claim(name)));
    }

    let requests = sandbox.requests(|| sandbox.plimsoll("delete -p . --dry-run").ok());
    assert_eq!(requests.iter().filter(|it| it.verb == "list" && it.resource == "pods").count(), 1);
    sandbox.plimsoll("delete -p .").ok();
    for name in ["a", "d"] {
        assert_ownerless(&sandbox, CLAIM, name);
    }
}
