//! `--atomic`: a run that fails ends at the old revision, or says exactly what is left.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use plimsoll_test_support::command::Running;
use plimsoll_test_support::proxy::Request;
use plimsoll_test_support::{Fault, Output, Proxy, Sandbox, eventually};
use serde_json::json;

use super::{OPERATOR, config_maps, history, stored_values, uid, widget, widget_crd_with_status};

/// A ConfigMap whose value is `broken` fails its wait at once.
const PACKAGE: &str = "{apiVersion: plimsoll/v1, name: p, version: 1.0.0,
    readiness: [{group: '', kind: ConfigMap, ready: 'true', failed: 'self.data.value == \"broken\"'}]}";
const OLD: [&str; 3] = ["changed=old", "dropped=old", "same=same"];

fn package(sandbox: &Sandbox, objects: &str) {
    sandbox.write("p/package.yaml", PACKAGE).write("p/templates/all.yaml.j2", objects);
}

fn install_old(sandbox: &Sandbox) {
    package(sandbox, &(config_maps(["changed", "dropped"], "old") + &config_maps(["same"], "same")));
    sandbox.plimsoll("apply r p").ok();
}

/// Refuses the writes whose numbers are in `refused`. Returns `None` if there were not so many.
fn apply_with_faults(sandbox: &Sandbox, refused: std::ops::Range<usize>) -> Option<Output> {
    let (seen, first) = (Arc::new(AtomicUsize::new(0)), refused.start);
    let counter = seen.clone();
    let proxy = Proxy::start(sandbox, move |request: &Request| {
        // Whether a renewal happens at all depends on the machine's speed.
        let is_renewal = request.method == "PUT" && request.path.contains("/leases/");
        let is_counted = request.is_write() && !is_renewal;
        (is_counted && refused.contains(&counter.fetch_add(1, Ordering::SeqCst))).then_some(Fault::Status(403))
    });
    let output = proxy.plimsoll("apply r p --atomic --concurrency 1 -o json").run();
    (seen.load(Ordering::SeqCst) > first).then_some(output)
}

/// Returns how many of the runs were undone, and how many were not.
fn break_each_write(new_value: &str, lasts: bool) -> (usize, usize) {
    let sandbox = Sandbox::with_controllers();
    install_old(&sandbox);
    let (original, mut undone, mut left) = (uid(&sandbox.get("v1", "ConfigMap", "changed")), 0, 0);
    for target in 0.. {
        package(&sandbox, &(config_maps(["added", "changed"], new_value) + &config_maps(["same"], "same")));
        let refused = target..if lasts { usize::MAX } else { target + 1 };
        let Some(output) = apply_with_faults(&sandbox, refused) else { break };
        let (json, now) = (output.json(), stored_values(&sandbox));
        if output.codes().is_empty() {
            // Only tidying up failed.
            assert_eq!(now, ["added=new", "changed=new", "same=same"], "write {target}: {output}");
            install_old(&sandbox);
            continue;
        }
        if json["undo"]["isComplete"] == false {
            left += 1;
            let (old, now) = (BTreeSet::from(OLD.map(String::from)), BTreeSet::from_iter(now));
            let differing = BTreeSet::from_iter(old.symmetric_difference(&now).map(|it| it.split('=').next().unwrap()));
            let named =
                json["undo"]["left"].as_array().unwrap().iter().map(|it| it["object"]["name"].as_str().unwrap());
            assert_eq!(BTreeSet::from_iter(named), differing, "write {target}: {output}");

            let help = json["diagnostics"].as_array().unwrap().last().unwrap()["help"].as_str().unwrap();
            sandbox.plimsoll(help.split('`').nth(1).unwrap().strip_prefix("plimsoll ").unwrap()).ok();
        } else if !json["undo"].is_null() {
            undone += 1;
        }
        assert_eq!(stored_values(&sandbox), OLD, "write {target}: {output}");
        assert!(history(&sandbox).last().unwrap().ends_with("deployed"), "write {target}: {output}");
    }
    assert_eq!(uid(&sandbox.get("v1", "ConfigMap", "changed")), original);
    (undone, left)
}

#[test]
fn a_fault_at_any_write_of_the_run_is_undone() {
    // Three objects and the end of the revision.
    assert_eq!(break_each_write("new", false), (4, 0));
}

#[test]
fn a_fault_at_any_write_of_the_undo_leaves_what_it_names() {
    let (undone, left) = break_each_write("broken", false);
    assert!(undone >= 3 && left >= 5, "{undone} undone, {left} not");
}

#[test]
fn faults_that_last_leave_what_it_names() {
    // Three objects and the end of the revision.
    assert_eq!(break_each_write("new", true), (0, 4));
}

#[test]
fn a_refusal_before_any_write_undoes_nothing() {
    let sandbox = Sandbox::new();
    for value in ["first", "good"] {
        sandbox.write("all.yaml", config_maps(["a"], value)).plimsoll("apply r all.yaml").ok();
    }
    sandbox.write("all.yaml", config_maps(["a"], "next").replace("data", "dtaa"));
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply r all.yaml --atomic").exits(2)), [""; 0]);
    assert_eq!(history(&sandbox), ["1 superseded", "2 deployed"]);
}

#[test]
fn a_first_install_is_deleted_but_for_crds_claims_and_adopted_objects() {
    let sandbox = Sandbox::with_controllers();
    sandbox.write("theirs.yaml", config_maps(["adopted"], "theirs")).kubectl("apply -f theirs.yaml").ok();
    let claim = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }\n";
    let objects = [config_maps(["adopted"], "ours"), config_maps(["new"], "broken"), claim.into()];
    package(&sandbox, &objects.concat());
    sandbox.write("p/crds/widget.yaml", widget_crd_with_status("size: {type: integer}"));

    let failed = sandbox.plimsoll("apply r p --atomic --adopt").exits(2).stderr_has("was deleted again");
    assert_eq!(failed.stderr.lines().filter(|line| line.starts_with("left: ")).count(), 3, "{failed}");
    assert_eq!(stored_values(&sandbox), ["adopted=ours"]);
    sandbox.get("v1", "PersistentVolumeClaim", "data");
    sandbox.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.$GROUP");
    assert_eq!(sandbox.plimsoll("list -q").ok().stdout, "");
}

#[test]
fn what_an_earlier_run_made_is_never_deleted() {
    let sandbox = Sandbox::with_controllers();
    package(&sandbox, &config_maps(["in-use"], "broken"));
    sandbox.plimsoll("apply r p --wait").exits(2);
    sandbox.plimsoll("apply r p --atomic").exits(2).stderr_has("not-undone");
    assert_eq!(stored_values(&sandbox), ["in-use=broken"]);

    package(&sandbox, &config_maps(["a"], "good"));
    sandbox.plimsoll("apply r p --no-prune").ok();
    package(&sandbox, &config_maps(["a"], "broken"));
    sandbox.plimsoll("apply r p --atomic").exits(2).stderr_has("was rolled back");
    assert_eq!(stored_values(&sandbox), ["a=good", "in-use=broken"]);
}

#[test]
fn an_old_revision_that_is_not_ready_is_still_put_back_whole() {
    let sandbox = Sandbox::with_controllers();
    let crd = |fields| widget_crd_with_status(fields) + &widget("w", "size: 1");
    sandbox.write("all.yaml", crd("size: {type: integer}") + OPERATOR).plimsoll("apply r all.yaml").ok();
    let next =
        crd("size: {type: integer}, colour: {type: string}") + &OPERATOR.replace("image: operator", "image: next");
    sandbox.write("all.yaml", next + &config_maps(["added"], 1));

    let failed = sandbox.plimsoll("apply r all.yaml --atomic --timeout 3s").exits(2);
    failed.stderr_has("warning[timeout]").stderr_has("CRDs are never rolled back").stderr_has("to revision 1");
    let containers = &sandbox.get("apps/v1", "Deployment", "operator")["spec"]["template"]["spec"]["containers"];
    assert_eq!(containers[0]["image"], json!("operator"));
    assert_eq!(stored_values(&sandbox), [""; 0]);
    assert_eq!(history(&sandbox), ["1 superseded", "2 failed", "3 deployed"]);
}

#[test]
fn a_failed_adoption_goes_back_to_helms_last_revision() {
    let sandbox = Sandbox::with_controllers();
    sandbox.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}");
    sandbox.write("c/templates/all.yaml", config_maps(["a", "b"], "helm")).tool("helm", "install r c").ok();
    package(&sandbox, &config_maps(["a", "new"], "broken"));
    sandbox.plimsoll("apply r p --adopt --atomic").exits(2).stderr_has("rolled back to revision 1");
    assert_eq!(stored_values(&sandbox), ["a=helm", "b=helm"]);
    sandbox.tool("helm", "status r").exits(1);
}

#[test]
fn no_later_run_prunes_what_an_undone_run_adopted() {
    let sandbox = Sandbox::with_controllers();
    install_old(&sandbox);
    sandbox.write("theirs.yaml", config_maps(["loose"], "theirs")).kubectl("apply -f theirs.yaml").ok();
    sandbox.write("other.yaml", config_maps(["others"], "theirs")).plimsoll("apply other other.yaml").ok();
    sandbox.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}");
    sandbox.write("c/templates/all.yaml", config_maps(["helms"], "theirs")).tool("helm", "install h c").ok();
    package(&sandbox, &config_maps(["changed", "helms", "loose", "others"], "broken"));
    sandbox.plimsoll("apply r p --adopt --atomic").exits(2).stderr_has("back with its earlier owner");

    install_old(&sandbox);
    sandbox.plimsoll("delete r").ok();
    sandbox.plimsoll("apply other other.yaml").ok();
    sandbox.tool("helm", "upgrade h c").ok();
    assert_eq!(stored_values(&sandbox), ["helms=theirs", "loose=broken", "others=theirs"]);
}

#[test]
fn an_undone_move_leaves_the_object_with_its_old_release() {
    let sandbox = Sandbox::with_controllers();
    let project =
        |releases: &str| format!("{{apiVersion: plimsoll/v1, kind: Project, name: p, releases: {{{releases}}}}}");
    let only_old = || {
        sandbox.write("plimsoll.yaml", project("a: {package: a.yaml}"));
        sandbox.write("a.yaml", config_maps(["moved", "own"], "old")).plimsoll("apply -n $NS --prune-releases").ok();
    };
    only_old();
    let original = uid(&sandbox.get("v1", "ConfigMap", "moved"));
    package(&sandbox, &config_maps(["moved"], "broken"));
    sandbox.write("plimsoll.yaml", project("a: {package: a.yaml}, b: {package: p}"));
    sandbox.write("a.yaml", config_maps(["own"], "old"));
    sandbox.plimsoll("apply -n $NS --atomic").exits(2).stderr_has("was deleted again");
    only_old();
    assert_eq!(stored_values(&sandbox), ["moved=old", "own=old"]);
    assert_eq!(uid(&sandbox.get("v1", "ConfigMap", "moved")), original);
}

/// Signals an `--atomic` run while it waits for a Deployment that never becomes ready.
fn interrupt(sandbox: &Sandbox, proxy: &Proxy, signal: &str) -> Running {
    sandbox.write("all.yaml", config_maps(["added", "changed"], "new") + OPERATOR);
    let mut run = proxy.plimsoll("apply r all.yaml --atomic").spawn();
    eventually("the run waits", || run.has_ended() || sandbox.find("apps/v1", "Deployment", "operator").is_some());
    run.signal(signal);
    run
}

#[test]
fn an_interrupted_run_is_undone() {
    let sandbox = Sandbox::with_controllers();
    let proxy = Proxy::start(&sandbox, |_| None);
    interrupt(&sandbox, &proxy, "TERM").wait().exits(2).stderr_has("was deleted again");
    assert_eq!([stored_values(&sandbox), sandbox.names("v1", "Secret")].concat(), [""; 0]);

    install_old(&sandbox);
    interrupt(&sandbox, &proxy, "INT").wait().exits(2).stderr_has("was rolled back to revision 1");
    assert_eq!(stored_values(&sandbox), OLD);
    assert_eq!(history(&sandbox), ["1 superseded", "2 failed", "3 deployed"]);
    assert_eq!(sandbox.names("coordination.k8s.io/v1", "Lease"), [""; 0]);
}

#[test]
fn a_second_interrupt_or_a_lost_lock_stops_that_undo() {
    for loses_the_lock in [false, true] {
        let sandbox = Sandbox::with_controllers();
        install_old(&sandbox);
        let reached = Arc::new(AtomicBool::new(false));
        let noted = reached.clone();
        let proxy = Proxy::start(&sandbox, move |request| {
            let is_held = request.is_write() && request.method == "DELETE" && request.path.contains("/deployments/");
            noted.fetch_or(is_held, Ordering::SeqCst);
            is_held.then_some(Fault::Hang)
        });
        let mut run = interrupt(&sandbox, &proxy, "INT");
        eventually("the undo deletes", || run.has_ended() || reached.load(Ordering::SeqCst));
        let lease = ("coordination.k8s.io/v1", "Lease", "plimsoll.release.r");
        if loses_the_lock {
            sandbox.patch(lease.0, lease.1, lease.2, json!({"spec": {"holderIdentity": "ci@elsewhere"}}));
            run.wait().exits(2).stderr_has("lock-lost").stderr_has("not-undone");
            sandbox.delete(lease.0, lease.1, lease.2);
        } else {
            run.signal("INT");
            run.wait().exits(2).never_says("was rolled back");
        }
        sandbox.plimsoll("rollback r").ok();
        assert_eq!(stored_values(&sandbox), OLD);
    }
}
