//! Independent releases run at the same time, share their reads, and fail on their own.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use plimsoll_test_support::widgets::{widget, widget_crd};
use plimsoll_test_support::{Fault, Proxy, Sandbox, eventually};

use super::{assert_in_order, assert_settled, config_map, owner, project, states};

#[test]
fn a_release_that_hangs_holds_up_only_those_that_come_after_it() {
    let sandbox = Sandbox::new();
    let release = |heading, name| (heading, config_map(name, 1));
    project(&sandbox, &[release("slow", "slow"), release("later, needs: [slow]", "later"), release("free", "free")]);
    let proxy =
        Proxy::start(&sandbox, |it| (it.is_write() && it.path.contains("/configmaps/slow")).then_some(Fault::Hang));
    let mut run = proxy.plimsoll("apply").spawn();
    run.wait_for("free: done");
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["free"]);

    run.signal("INT");
    run.wait().stderr_has("interrupted");
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["free"]);
    assert_eq!(sandbox.names("coordination.k8s.io/v1", "Lease"), [""; 0]);
}

#[test]
fn a_failure_stops_what_depends_on_it_and_all_deletes() {
    let sandbox = Sandbox::new();
    project(&sandbox, &[("unlisted", config_map("moved", 1))]);
    sandbox.plimsoll("apply").ok();
    let operator = ("operator", widget_crd("") + &config_map("refused", 1));
    let last = ("last, needs: [user]", config_map("moved", 1));
    project(&sandbox, &[operator, ("user", widget("w", "")), last, ("free", config_map("free", 1))]);

    let refuse = |it: &plimsoll_test_support::proxy::Request| it.is_write() && it.path.contains("/configmaps/refused");
    let proxy = Proxy::start(&sandbox, move |it| refuse(it).then_some(Fault::Status(403)));
    let failed = proxy.plimsoll("apply --prune-releases --concurrency 1 -o json").exits(2);
    let expected = ["free done", "last skipped", "operator failed", "$NS/unlisted skipped", "user skipped"];
    assert_eq!(states(&failed), expected.map(|state| sandbox.expand(state)));
    assert_eq!(failed.json()["diagnostics"][0]["release"], "operator");
    assert_eq!(owner(&sandbox, "moved"), "unlisted");

    sandbox.plimsoll("apply --prune-releases").ok();
    assert_eq!(owner(&sandbox, "moved"), "last");
    assert_settled(&sandbox);
}

#[test]
fn locks_are_taken_in_the_order_of_their_names_before_any_release_is_written() {
    let sandbox = Sandbox::new();
    let with = |headings: [&'static str; 3], value| {
        project(&sandbox, &headings.map(|heading| (heading, config_map(&heading[..1], value))));
    };
    with(["c", "b, needs: [c]", "a, needs: [b]"], 1);
    let writes = sandbox.writes(|| sandbox.plimsoll("apply").ok());
    assert_eq!(writes[..3], ["a", "b", "c"].map(|name| format!("create leases plimsoll.release.{name}")));
    assert_in_order(&writes, &["patch configmaps c", "patch configmaps b", "patch configmaps a"]);

    with(["a", "b", "c"], 2);
    let runs = [0; 3].map(|_| sandbox.plimsoll("apply").spawn());
    runs.into_iter().for_each(|run| drop(run.wait().exits(0)));
    assert_eq!(sandbox.plimsoll("history b -o json").ok().json().as_array().unwrap().len(), 2);
}

#[test]
fn releases_share_each_read_and_the_limit_on_requests() {
    let sandbox = Sandbox::new();
    let names = Vec::from_iter((0..8).map(|n| format!("r{n}")));
    let manifests = |name: &str| widget(name, "") + &config_map(name, 1) + &config_map(&format!("{name}-too"), 1);
    project(&sandbox, &Vec::from_iter(names.iter().map(|name| (name.as_str(), manifests(name)))));
    sandbox.write("crd.yaml", widget_crd("")).plimsoll("apply crd crd.yaml").ok();

    let (in_flight, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let seen = Arc::clone(&most);
    let proxy = Proxy::start(&sandbox, move |request| {
        // The renewal of a lock does not queue.
        if !request.path.contains("/leases") {
            seen.fetch_max(in_flight.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            std::thread::sleep(Duration::from_millis(5));
            in_flight.fetch_sub(1, Ordering::SeqCst);
        }
        None
    });
    proxy.plimsoll("apply --concurrency 3").ok();
    assert!(most.load(Ordering::SeqCst) <= 3, "{most:?}");
    eventually("the locks are given back", || sandbox.names("coordination.k8s.io/v1", "Lease").is_empty());

    let requests = sandbox.requests(|| sandbox.plimsoll("apply").ok());
    let mut uris = Vec::from_iter(requests.iter().filter(|it| it.resource != "secrets").map(|it| it.uri.as_str()));
    uris.sort_unstable();
    assert!(uris.windows(2).all(|pair| pair[0] != pair[1]), "{uris:#?}");
    let reads = |resource: &str| requests.iter().filter(|request| request.resource == resource).count();
    assert_eq!(["configmaps", "widgets", "customresourcedefinitions"].map(reads), [1, 1, 1], "{uris:#?}");
}
