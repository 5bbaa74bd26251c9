//! Objects move to the new storage version before an old one is dropped.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use plimsoll_test_support::{Fault, Proxy, Webhook};

use super::*;

fn stored_versions(sandbox: &Sandbox) -> Value {
    live_crd(sandbox).unwrap()["status"]["storedVersions"].clone()
}

/// A read fails while the object is stored in a dropped version, and an apply while its managedFields name one.
#[track_caller]
fn assert_migrated(sandbox: &Sandbox, name: &str, spec: Value) {
    assert_eq!(stored_versions(sandbox), json!(["v2"]));
    assert_eq!(spec_of(sandbox, "v2", name), spec);
    let entries = &store(sandbox, &widget("v2", name, spec))["metadata"]["managedFields"];
    let managers: Vec<_> = entries.as_array().unwrap().iter().map(|entry| &entry["manager"]).collect();
    assert_eq!(managers, ["someone"]);
}

#[test]
fn a_dropped_version_is_migrated_in_visible_steps() {
    let sandbox = Sandbox::new();
    install(&sandbox, &[crd(&[("v1", strings(&["a"]))]), widget("v1", "ours", json!({"a": "x"}))]);
    store(&sandbox, &widget("v1", "theirs", json!({"a": "y"})));
    install(
        &sandbox,
        &[crd(&[("v1", strings(&["a"])), ("v2", strings(&["a"]))]), widget("v1", "ours", json!({"a": "x"}))],
    );
    assert_eq!(stored_versions(&sandbox), json!(["v1", "v2"]));

    let fields = json!({"a": {"type": "string"}, "mode": {"type": "string", "default": "slow"}});
    sandbox.write(
        "app.yaml",
        manifests(&[crd(&[("v2", fields)]), widget("v2", "ours", json!({"a": "z", "mode": "fast"}))]),
    );
    let diff =
        sandbox.plimsoll("diff app app.yaml").exits(1).stdout_has("interim CRD").stdout_has("rewrite every object");
    diff.stdout_has("repair managedFields that name v1").stdout_has("trim status.storedVersions to v2");
    sandbox.plimsoll("apply app app.yaml").ok();
    assert_migrated(&sandbox, "theirs", json!({"a": "y", "mode": "slow"}));
    assert_eq!(spec_of(&sandbox, "v2", "ours"), json!({"a": "z", "mode": "fast"}));
    sandbox.plimsoll("diff app app.yaml").ok();
    assert!(backups(&sandbox).is_empty());
}

#[test]
fn a_version_that_was_only_served_still_leaves_managed_fields_to_repair() {
    let sandbox = Sandbox::new();
    install(&sandbox, &[crd(&[("v1", strings(&["a"])), ("v2", strings(&["a"]))])]);
    store(&sandbox, &widget("v1", "w", json!({"a": "x"})));
    install(&sandbox, &[crd(&[("v2", strings(&["a"]))])]);
    assert_migrated(&sandbox, "w", json!({"a": "x"}));
}

#[test]
fn a_migration_that_stops_at_any_write_resumes() {
    let stop_at = |nth: usize| {
        let sandbox = Sandbox::new();
        install(&sandbox, &[crd(&[("v1", strings(&["a"]))])]);
        for name in ["one", "two"] {
            store(&sandbox, &widget("v1", name, json!({"a": name})));
        }
        let writes = AtomicUsize::new(0);
        let proxy = Proxy::start(&sandbox, move |request| {
            let counts = request.is_write() && request.path.contains("widgets");
            (counts && writes.fetch_add(1, Ordering::SeqCst) >= nth).then_some(Fault::Status(403))
        });
        sandbox.write("app.yaml", manifests(&[crd(&[("v2", strings(&["a"]))])]));
        proxy.plimsoll("apply app app.yaml").exits(2);
        sandbox.plimsoll("apply app app.yaml").ok();
        for name in ["one", "two"] {
            assert_migrated(&sandbox, name, json!({"a": name}));
        }
    };
    // The interim CRD, two rewrites, the trim, and the final CRD.
    thread::scope(|scope| (0..5).for_each(|nth| drop(scope.spawn(move || stop_at(nth)))));
}

fn converted_by(webhook: &Webhook, bundle: &str, mut definition: Value) -> Value {
    let client = json!({"url": webhook.url(), "caBundle": bundle});
    definition["spec"]["conversion"] =
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
    definition
}

/// `spec.old` of v1 is `spec.new` of v2.
fn convert(request: &Value) -> Value {
    let wanted = &request["desiredAPIVersion"];
    let key = if wanted.as_str().unwrap().ends_with("v2") { "new" } else { "old" };
    let mut objects = request["objects"].clone();
    for object in objects.as_array_mut().unwrap() {
        object["apiVersion"] = wanted.clone();
        if let Some(value) = object["spec"].as_object().and_then(|spec| spec.values().next().cloned()) {
            object["spec"] = json!({key: value});
        }
    }
    json!({"result": {"status": "Success"}, "convertedObjects": objects})
}

#[test]
fn rewriting_waits_for_a_conversion_webhook_and_saves_the_objects_first() {
    let sandbox = Sandbox::new();
    let webhook = Webhook::new();
    install(&sandbox, &[crd(&[("v1", strings(&["old"]))])]);
    store(&sandbox, &widget("v1", "w", json!({"old": "precious"})));

    let operator = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "operator"}});
    let definition = converted_by(&webhook, &webhook.ca_bundle, crd(&[("v2", strings(&["new"]))]));
    let mut apply =
        sandbox.write("app.yaml", manifests(&[definition, operator])).plimsoll("apply app app.yaml").spawn();
    apply.wait_for("wait for the conversion webhook");
    assert!(
        sandbox.find("v1", "ConfigMap", "operator").is_some() && backups(&sandbox).concat().contains("old: precious")
    );
    webhook.serve(convert);
    apply.wait().exits(0).stderr_has("[webhook-conversion]");
    assert_migrated(&sandbox, "w", json!({"new": "precious"}));
}

#[test]
fn an_injected_ca_bundle_stays_until_its_webhook_has_converted_the_last_object() {
    let sandbox = Sandbox::new();
    let webhook = Webhook::new();
    webhook.serve(convert);
    install(&sandbox, &[crd(&[("v1", strings(&["old"]))])]);
    store(&sandbox, &widget("v1", "w", json!({"old": "precious"})));
    let both =
        |more| converted_by(&webhook, "Cg==", crd(&[("v1", strings(&["old"])), ("v2", strings(&["new", more]))]));
    install(&sandbox, &[both("a")]);
    let injected = json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": webhook.ca_bundle}}}}});
    sandbox.patch("apiextensions.k8s.io/v1", "CustomResourceDefinition", CRD, injected);
    sandbox.plimsoll("diff app app.yaml").ok();

    install(&sandbox, &[both("b")]);
    let client = &live_crd(&sandbox).unwrap()["spec"]["conversion"]["webhook"]["clientConfig"];
    assert_eq!(client["caBundle"], *webhook.ca_bundle);

    install(&sandbox, &[crd(&[("v2", strings(&["new", "b"]))])]);
    assert_eq!(live_crd(&sandbox).unwrap()["spec"]["conversion"], json!({"strategy": "None"}));
    assert_migrated(&sandbox, "w", json!({"new": "precious"}));
    sandbox.plimsoll("diff app app.yaml").ok();
}
