//! Breaks each write of an upgrade of three releases in turn, and checks that a plain rerun puts everything right.

use std::thread;

use plimsoll_test_support::widgets::{widget, widget_crd};
use plimsoll_test_support::{Fault, Sandbox};
use serde_json::json;

use super::{assert_settled, config_map, owner, project, uid};
use crate::releases::faults::run_with_fault;

const APPLY: &str = "apply --prune-releases --concurrency 1";

/// Each version changes the CRD in `operator` and its use in `app`, and replaces a ConfigMap in `db`. The ConfigMap
/// `moved` goes back and forth between the first two, so it moves both with the order of the releases and against it.
fn write_version(sandbox: &Sandbox, version: usize) {
    let moved = |parity| if version % 2 == parity { config_map("moved", version) } else { String::new() };
    let operator = widget_crd(&format!("field{version}: {{type: integer}}")) + &moved(0);
    let app = widget("w", &format!("field{version}: 1")) + &moved(1);
    let db = config_map(&format!("only-in-{version}"), 1);
    project(sandbox, &[("app, needs: [db]", app), ("db", db), ("operator", operator)]);
}

/// Breaks the writes `first`, `first + step` and so on. Returns how many there are at least.
fn break_writes(fault: Fault, first: usize, step: usize) -> usize {
    let sandbox = Sandbox::new();
    write_version(&sandbox, 0);
    sandbox.plimsoll(APPLY).ok();
    let uids = || [uid(&sandbox, "v1", "ConfigMap", "moved"), uid(&sandbox, "$GROUP/v1", "Widget", "w")];
    let original = uids();

    let mut version = 0;
    loop {
        let target = first + version * step;
        version += 1;
        write_version(&sandbox, version);
        let write = run_with_fault(&sandbox, APPLY, fault, target);
        sandbox.plimsoll(APPLY).ok();

        let context = format!("{fault:?} at {write:?}");
        assert_eq!(uids(), original, "{context}");
        assert_eq!(owner(&sandbox, "moved"), ["operator", "app"][version % 2], "{context}");
        assert_eq!(sandbox.names("v1", "ConfigMap"), ["moved".into(), format!("only-in-{version}")], "{context}");
        assert_eq!(sandbox.get("$GROUP/v1", "Widget", "w")["spec"], json!({format!("field{version}"): 1}), "{context}");
        assert_settled(&sandbox);
        if write.is_none() {
            return target;
        }
    }
}

#[test]
fn a_rerun_converges_after_a_fault_at_any_write_of_three_releases() {
    const LANES: usize = 3;
    // A kill is the fault that leaves the most to the rerun. The others are retried within the run.
    let all = [Fault::Hang, Fault::LostReply, Fault::Reset, Fault::Status(429), Fault::Status(500)];
    let faults = &all[..plimsoll_test_support::size("PROJECT_FAULTS", 1).min(all.len())];
    // Most of the time goes in waiting for the server to serve each new schema, so several lanes share it.
    for fault in faults {
        thread::scope(|scope| {
            for lane in 0..LANES {
                scope.spawn(move || assert!(break_writes(*fault, lane, LANES) > 20));
            }
        });
    }
}

#[test]
fn a_killed_move_out_of_a_pruned_release_can_be_finished_or_called_off() {
    let sandbox = Sandbox::new();
    let holder = |name: &str| project(&sandbox, &[(name, config_map("moved", 1))]);
    holder("r0");
    sandbox.plimsoll(APPLY).ok();
    let original = uid(&sandbox, "v1", "ConfigMap", "moved");
    for target in 0.. {
        let [old, new] = [target, target + 1].map(|number| format!("r{number}"));
        // At every third write, the move is first called off.
        for last in [&old, &new].into_iter().skip(usize::from(target % 3 != 0)) {
            holder(&new);
            let write = run_with_fault(&sandbox, APPLY, Fault::Hang, target);
            holder(last);
            sandbox.plimsoll(APPLY).ok();
            let context = format!("killed at {write:?}");
            assert_eq!(
                (&owner(&sandbox, "moved"), &uid(&sandbox, "v1", "ConfigMap", "moved")),
                (last, &original),
                "{context}"
            );
            let mut secrets = sandbox.names("v1", "Secret");
            secrets.retain(|name| name.starts_with("plimsoll.release."));
            assert_eq!(secrets, [format!("plimsoll.release.{last}")], "{context}");
            if write.is_none() {
                return assert!(target > 8, "the run made only {target} writes");
            }
        }
    }
}
