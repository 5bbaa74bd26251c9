//! Breaks each write of an upgrade in turn, in each way, and checks that a plain rerun puts everything right.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use plimsoll_test_support::proxy::Request;
use plimsoll_test_support::{Fault, Proxy, Sandbox, eventually};
use serde_json::json;

use super::{config_maps, history, stored_values, uid, widget, widget_crd_with_status};

/// The Lease; a chunk, the head and an old chunk; the CRD, two ConfigMaps and a custom resource; a prune; the head
/// and the Lease again. `docs/internals/testing.md` gives this number.
const WRITES: usize = 11;
const APPLY: &str = "apply r all.yaml --concurrency 1";

/// Each version adds a field to the CRD and uses it, changes one ConfigMap, and replaces another.
fn write_version(sandbox: &Sandbox, version: usize) {
    let fields: String = (0..=version).map(|n| format!("field{n}: {{type: integer}}, ")).collect();
    let objects = [
        widget_crd_with_status(&fields),
        widget("w", &format!("field{version}: 1")),
        config_maps(["changed".into(), format!("only-in-{version}")], version),
        config_maps(["untouched"], "same"),
    ];
    sandbox.write("all.yaml", objects.concat());
}

/// Runs plimsoll with `fault` at its write number `target`, and kills it there if the fault is a hang.
/// Returns that write, or `None` if there were not so many.
pub fn run_with_fault(sandbox: &Sandbox, line: &str, fault: Fault, target: usize) -> Option<String> {
    let (seen, hit) = (AtomicUsize::new(0), Arc::new(OnceLock::new()));
    let noted = hit.clone();
    let proxy = Proxy::start(sandbox, move |request: &Request| {
        // Whether a renewal happens at all depends on the machine's speed.
        let is_renewal = request.method == "PUT" && request.path.contains("/leases/");
        let is_target = request.is_write() && !is_renewal && seen.fetch_add(1, Ordering::SeqCst) == target;
        is_target.then(|| noted.set(format!("{} {}", request.method, request.path))).map(|_| fault)
    });
    let mut run = proxy.plimsoll(line).spawn();
    if fault == Fault::Hang {
        eventually("the run reaches the write, or ends", || hit.get().is_some() || run.has_ended());
        run.signal("KILL");
        run.wait();
    } else {
        // One failed request is no reason to give up.
        run.wait().exits(0);
    }
    hit.get().cloned()
}

fn break_each_write(fault: Fault) {
    let sandbox = Sandbox::new();
    // With a full history, each upgrade also drops the oldest revision.
    for filler in 0..9 {
        sandbox.write("all.yaml", config_maps(["changed"], format!("filler {filler}")));
        sandbox.plimsoll(APPLY).ok();
    }
    write_version(&sandbox, 0);
    sandbox.plimsoll(APPLY).ok();
    let lasting = [("v1", "ConfigMap", "changed"), ("v1", "ConfigMap", "untouched"), ("$GROUP/v1", "Widget", "w")];
    let uids = || lasting.map(|(api_version, kind, name)| uid(&sandbox.get(api_version, kind, name)));
    let original = uids();

    for target in 0..=WRITES {
        let version = target + 1;
        write_version(&sandbox, version);
        let write = run_with_fault(&sandbox, APPLY, fault, target);
        assert_eq!(write.is_some(), target < WRITES, "write {target} was {write:?}");
        sandbox.plimsoll(APPLY).ok();

        let context = format!("{fault:?} at {write:?}");
        let expected = [format!("changed={version}"), format!("only-in-{version}={version}"), "untouched=same".into()];
        assert_eq!(stored_values(&sandbox), expected, "{context}");
        assert_eq!(sandbox.get("$GROUP/v1", "Widget", "w")["spec"], json!({format!("field{version}"): 1}), "{context}");
        assert_eq!(uids(), original, "{context}");
        assert_eq!(history(&sandbox).last(), Some(&format!("{} deployed", 10 + version)), "{context}");
        assert_eq!(sandbox.names("v1", "Secret").len(), 11, "a head and ten chunks, {context}");
    }
    sandbox.plimsoll("diff r all.yaml").ok();
}

#[test]
fn a_rerun_converges_after_any_fault_at_any_write() {
    // Most of the time goes in waiting for the server to serve each new schema, so the faults share it.
    thread::scope(|scope| {
        for fault in [Fault::Hang, Fault::Reset, Fault::Status(429), Fault::Status(500), Fault::LostReply] {
            scope.spawn(move || break_each_write(fault));
        }
    });
}

#[test]
fn what_a_killed_run_made_is_pruned_by_a_run_that_no_longer_wants_it() {
    let sandbox = Sandbox::new();
    sandbox.write("wanted.yaml", config_maps(["wanted"], 1)).write("all.yaml", config_maps(["a", "b", "c"], 1));
    for target in 0.. {
        let write = run_with_fault(&sandbox, APPLY, Fault::Hang, target);
        sandbox.plimsoll("apply r wanted.yaml").ok();
        assert_eq!(stored_values(&sandbox), ["wanted=1"], "killed at {write:?}");
        if write.is_none() {
            assert!(target > 6, "the run made only {target} writes");
            break;
        }
    }
}

#[test]
fn a_killed_delete_can_be_finished() {
    let sandbox = Sandbox::new();
    sandbox.write("all.yaml", config_maps(["a", "b"], 1));
    for target in 0.. {
        sandbox.plimsoll(APPLY).ok();
        let write = run_with_fault(&sandbox, "delete r --concurrency 1", Fault::Hang, target);
        if !sandbox.plimsoll("list -q").ok().stdout.is_empty() {
            sandbox.plimsoll("delete r").ok();
        }
        assert_eq!([stored_values(&sandbox), sandbox.names("v1", "Secret")].concat(), [""; 0], "killed at {write:?}");
        if write.is_none() {
            assert!(target > 4, "the run made only {target} writes");
            break;
        }
    }
}

#[test]
fn a_killed_rollback_resumes_towards_the_same_revision() {
    let sandbox = Sandbox::new();
    for version in [1, 2] {
        sandbox.write("all.yaml", config_maps(["a", "b"], version)).plimsoll(APPLY).ok();
    }
    let write = run_with_fault(&sandbox, "rollback r --concurrency 1", Fault::Hang, 4);
    assert!(write.as_ref().unwrap().contains("/configmaps/b"), "{write:?}");
    assert_eq!(stored_values(&sandbox), ["a=1", "b=2"]);

    sandbox.plimsoll("rollback r").ok();
    assert_eq!(stored_values(&sandbox), ["a=1", "b=1"]);
    assert_eq!(history(&sandbox), ["1 superseded", "2 superseded", "3 deployed"]);
}
