//! One run at a time changes a release.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock};

use plimsoll_test_support::command::Running;
use plimsoll_test_support::{Proxy, Sandbox, eventually};
use serde_json::{Value, json};

use super::{config_maps, history, stored_values};

const LEASE: &str = "plimsoll.release.r";

fn lease(sandbox: &Sandbox) -> Option<Value> {
    sandbox.find("coordination.k8s.io/v1", "Lease", LEASE)
}

fn lock_from_elsewhere(sandbox: &Sandbox, seconds: u32) {
    // The holder's clock is years behind, which must not matter.
    let spec = json!({"holderIdentity": "ci@elsewhere", "leaseDurationSeconds": seconds, "renewTime": "2001-01-01T00:00:00.000000Z"});
    sandbox.create(
        json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": LEASE}, "spec": spec}),
    );
}

/// Starts an apply of `a`, `b` and `c`, and holds back its write of `b` until `meanwhile` returns.
fn stalled_apply(sandbox: &Sandbox, meanwhile: impl FnOnce(&mut Running), afterwards: impl FnOnce(Running)) {
    sandbox.write("first.yaml", config_maps(["a", "b", "c"], "first"));
    let (gate, reached) = (Arc::new(RwLock::new(())), Arc::new(AtomicBool::new(false)));
    let shared = (gate.clone(), reached.clone());
    let proxy = Proxy::start(sandbox, move |request| {
        if request.is_write() && request.path.contains("/configmaps/b") {
            shared.1.store(true, Ordering::SeqCst);
            drop(shared.0.read());
        }
        None
    });
    let closed = gate.write();
    let mut run = proxy.plimsoll("apply r first.yaml --concurrency 1").spawn();
    eventually("the run reaches b", || reached.load(Ordering::SeqCst) || run.has_ended());
    meanwhile(&mut run);
    drop(closed);
    afterwards(run);
}

#[test]
fn applies_at_once_never_leave_a_mix() {
    let sandbox = Sandbox::new();
    for round in 0..3 {
        let start = |side: &str| {
            let names = (0..8).map(|n| format!("shared-{n}")).chain([format!("only-{side}")]);
            sandbox.write(&format!("{side}.yaml"), config_maps(names, format!("{side}{round}")));
            sandbox.plimsoll(&format!("apply r {side}.yaml")).spawn()
        };
        for run in ["left", "middle", "right"].map(start) {
            run.wait().exits(0);
        }
        let stored = stored_values(&sandbox);
        let winner = stored[0].split_once('=').unwrap().1;
        assert!(stored.len() == 9 && stored.iter().all(|it| it.ends_with(winner)), "{stored:?}");
    }
    assert_eq!(history(&sandbox).last().unwrap(), "9 deployed");
    assert_eq!(lease(&sandbox), None);
}

#[test]
fn a_second_run_names_the_holder_waits_and_plans_again() {
    let sandbox = Sandbox::new();
    sandbox.write("second.yaml", config_maps(["a"], "second"));
    let mut second = None;
    let meanwhile = |_: &mut Running| {
        let holder = lease(&sandbox).unwrap()["spec"]["holderIdentity"].as_str().unwrap().to_owned();
        assert_eq!(sandbox.plimsoll("status r -o json").ok().json()["lockedBy"], holder);
        assert_eq!(history(&sandbox), ["1 running"]);
        sandbox.plimsoll("diff r second.yaml").exits(1);
        second.insert(sandbox.plimsoll("apply r second.yaml").spawn()).wait_for(&holder);
    };
    stalled_apply(&sandbox, meanwhile, |first| drop(first.wait().exits(0)));
    second.unwrap().wait().exits(0);
    assert_eq!(stored_values(&sandbox), ["a=second"]);
}

#[test]
fn a_held_lock_stops_a_change_but_not_an_apply_that_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("all.yaml", config_maps(["a"], 1)).plimsoll("apply r all.yaml").ok();
    lock_from_elsewhere(&sandbox, 3600);
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply r all.yaml").ok()), [""; 0]);

    sandbox.write("all.yaml", config_maps(["a"], 2));
    let refused = || sandbox.plimsoll("apply r all.yaml --timeout 3s").exits(2).stderr_has("locked by ci@elsewhere");
    assert_eq!(sandbox.writes(|| refused().stderr_has("lapses in 3600 s")), [format!("create leases {LEASE}")]);
    assert_eq!(lease(&sandbox).unwrap()["spec"]["holderIdentity"], "ci@elsewhere");
}

#[test]
fn the_lock_of_a_run_that_died_elsewhere_lapses() {
    let sandbox = Sandbox::new();
    lock_from_elsewhere(&sandbox, 1);
    sandbox.write("all.yaml", config_maps(["a"], 1)).plimsoll("apply r all.yaml").ok();
    assert_eq!(lease(&sandbox), None);
}

#[test]
fn a_killed_run_shows_as_interrupted_and_its_lease_is_short() {
    let sandbox = Sandbox::new();
    stalled_apply(&sandbox, |run| run.signal("KILL"), |run| drop(run.wait()));
    assert!(lease(&sandbox).unwrap()["spec"]["leaseDurationSeconds"].as_u64().unwrap() < 30);
    eventually("the run counts as dead", || history(&sandbox) == ["1 interrupted"]);
}

#[test]
fn a_run_renews_its_lock_and_stops_when_it_loses_it() {
    let sandbox = Sandbox::new();
    let meanwhile = |run: &mut Running| {
        let renewed = || lease(&sandbox).unwrap()["spec"]["renewTime"].clone();
        let first = renewed();
        eventually("the lock is renewed", || renewed() != first);
        sandbox.patch("coordination.k8s.io/v1", "Lease", LEASE, json!({"spec": {"holderIdentity": "ci@elsewhere"}}));
        eventually("the run stops", || run.has_ended());
    };
    stalled_apply(&sandbox, meanwhile, |run| drop(run.wait().exits(2).stderr_has("lock-lost")));
    assert_eq!(sandbox.find("v1", "ConfigMap", "c"), None);
    assert_eq!(lease(&sandbox).unwrap()["spec"]["holderIdentity"], "ci@elsewhere");
}

#[test]
fn ctrl_c_stops_the_run_and_releases_the_lock() {
    let sandbox = Sandbox::new();
    let interrupt = |run: &mut Running| {
        run.signal("INT");
        eventually("the run stops", || run.has_ended());
    };
    stalled_apply(&sandbox, interrupt, |run| drop(run.wait().exits(2).stderr_has("interrupted")));
    assert_eq!(lease(&sandbox), None);
    assert_eq!(sandbox.find("v1", "ConfigMap", "c"), None);

    sandbox.plimsoll("apply r first.yaml").ok();
    assert_eq!(stored_values(&sandbox), ["a=first", "b=first", "c=first"]);
    assert_eq!(history(&sandbox), ["1 deployed"]);
}
