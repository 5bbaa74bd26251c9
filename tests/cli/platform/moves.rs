//! An object that moves between two releases keeps its UID, and no object is held by two.

use plimsoll_test_support::Sandbox;

use super::{assert_settled, config_map, owner, project, uid};

/// Each release holds a ConfigMap of its own name, and these.
fn holding(sandbox: &Sandbox, releases: &[(&'static str, &[&str])]) {
    let manifests =
        |name: &str, held: &[&str]| String::from_iter(held.iter().chain([&name]).map(|it| config_map(it, 1)));
    project(sandbox, &Vec::from_iter(releases.iter().map(|(name, held)| (*name, manifests(name, held)))));
}

#[test]
fn two_releases_swap_objects() {
    let sandbox = Sandbox::with_controllers();
    holding(&sandbox, &[("a", &["left"]), ("b", &["right"])]);
    sandbox.plimsoll("apply").ok();
    let uids = || ["left", "right"].map(|name| uid(&sandbox, "v1", "ConfigMap", name));
    let before = uids();

    holding(&sandbox, &[("a", &["right"]), ("b", &["left"])]);
    sandbox.plimsoll("diff").exits(1).stdout_has("moves from release").stdout_has("it moves to release");
    assert_eq!(sandbox.plimsoll("apply -o json").ok().changes(), ["update ConfigMap left", "update ConfigMap right"]);
    assert_eq!([owner(&sandbox, "left"), owner(&sandbox, "right")], ["b", "a"]);
    assert_eq!(uids(), before);
    assert_settled(&sandbox);

    // Outside the project, taking it back is an adoption.
    assert_eq!(sandbox.plimsoll("rollback a -o json").exits(2).codes(), ["needs-adopt"]);
    sandbox.plimsoll("delete a").ok();
    assert_eq!(uid(&sandbox, "v1", "ConfigMap", "left"), before[0]);
    assert!(sandbox.find("v1", "ConfigMap", "right").is_none());
}

#[test]
fn a_move_may_be_applied_one_release_at_a_time_in_either_order() {
    let sandbox = Sandbox::with_controllers();
    holding(&sandbox, &[("a", &["moved"]), ("b", &[])]);
    sandbox.plimsoll("apply").ok();
    let before = uid(&sandbox, "v1", "ConfigMap", "moved");
    for (from, to) in [("a", "b"), ("b", "a")] {
        holding(&sandbox, &[(from, &[]), (to, &["moved"])]);
        for name in ["a", "b"] {
            sandbox.plimsoll(&format!("apply -l name={name}")).ok();
            sandbox.plimsoll(&format!("diff -l name={name}")).ok();
        }
        assert_eq!((owner(&sandbox, "moved"), uid(&sandbox, "v1", "ConfigMap", "moved")), (to.into(), before.clone()));
    }
}

#[test]
fn a_renamed_release_keeps_its_objects() {
    let sandbox = Sandbox::with_controllers();
    holding(&sandbox, &[("old", &["moved"])]);
    sandbox.plimsoll("apply").ok();
    let before = uid(&sandbox, "v1", "ConfigMap", "moved");

    holding(&sandbox, &[("new", &["moved"])]);
    sandbox.plimsoll("apply --prune-releases").ok();
    assert_eq!((owner(&sandbox, "moved"), uid(&sandbox, "v1", "ConfigMap", "moved")), ("new".into(), before));
    assert!(sandbox.find("v1", "ConfigMap", "old").is_none());
    assert_eq!(sandbox.plimsoll("list -q").ok().stdout, "new\n");
}

#[test]
fn two_releases_that_hold_one_object_are_refused_with_both_places() {
    let sandbox = Sandbox::new();
    holding(&sandbox, &[("a", &["same"]), ("b", &["other", "same"])]);
    for line in ["apply", "apply --adopt", "apply -l name=a"] {
        let refuse = || sandbox.plimsoll(line).exits(2).stderr_has("a/all.yaml:2").stderr_has("b/all.yaml:4");
        assert_eq!(sandbox.writes(refuse), [""; 0]);
    }
}
