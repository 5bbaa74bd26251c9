//! A value that somebody stores after the plan was made, and that the CRD's change would erase.

use std::sync::Once;

use plimsoll_test_support::proxy::Request;
use plimsoll_test_support::{Output, Proxy};

use super::*;

/// Removes `spec.a` from the CRD, and stores a value in it just before the first request that `is_the_moment`.
fn race(flags: &str, is_the_moment: fn(&Request) -> bool) -> (Sandbox, Output) {
    let sandbox = Sandbox::new();
    install(&sandbox, &[crd(&[("v1", strings(&["a", "b"]))])]);
    store(&sandbox, &widget("v1", "late", json!({"b": "x"})));
    let (plane, url, once) = (sandbox.plane.clone(), sandbox.url("$GROUP/v1", "Widget", "late").unwrap(), Once::new());
    let proxy = Proxy::start(&sandbox, move |request| {
        if is_the_moment(request) {
            let patch = json!({"spec": {"a": "precious"}});
            once.call_once(|| assert_eq!(plane.send("PATCH", &url, "application/merge-patch+json", patch).0, 200));
        }
        None
    });
    sandbox.write("app.yaml", manifests(&[crd(&[("v1", strings(&["b"]))])]));
    let output = proxy.plimsoll(&format!("apply app app.yaml {flags}")).run();
    drop(proxy);
    (sandbox, output)
}

fn takes_the_lock(request: &Request) -> bool {
    request.path.contains("/leases")
}

fn writes_the_crd(request: &Request) -> bool {
    request.is_write() && request.path.contains("/customresourcedefinitions/")
}

#[test]
fn before_the_write_it_stops_the_run() {
    let (sandbox, output) = race("", takes_the_lock);
    output
        .exits(2)
        .stderr_has("[data-loss]")
        .stderr_has("/late: spec.a")
        .stderr_has("app.yaml:")
        .never_says("precious");
    assert_eq!(spec_of(&sandbox, "v1", "late")["a"], "precious");
}

#[test]
fn during_the_write_it_is_saved_and_can_be_restored() {
    let (sandbox, output) = race("", writes_the_crd);
    output.exits(2).stderr_has("[data-loss]").stderr_has("too late").stderr_has(".yaml.bak").never_says("precious");
    sandbox.patch("$GROUP/v1", "Widget", "late", json!({"spec": {"b": "erases a"}}));
    sandbox.write("backup.yaml", backups(&sandbox).concat());
    eventually("the backup applies", || {
        sandbox.kubectl("apply --server-side --force-conflicts -f backup.yaml").run();
        spec_of(&sandbox, "v1", "late")["a"] == "precious"
    });
}

#[test]
fn with_consent_it_is_saved_and_the_run_goes_on() {
    for moment in [takes_the_lock, writes_the_crd] {
        let (sandbox, output) = race(CONSENT, moment);
        output.exits(0);
        assert!(backups(&sandbox).concat().contains("a: precious"));
    }
}
