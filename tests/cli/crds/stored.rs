//! Stored objects are checked before their CRD changes.

use std::process::Stdio;
use std::thread;
use std::time::Duration;

use plimsoll_test_support::control_plane::Options;
use plimsoll_test_support::{ControlPlane, Fault, Proxy, size};

use super::*;

#[test]
fn a_stored_value_is_erased_only_with_consent_and_after_a_backup() {
    let sandbox = Sandbox::new();
    install(&sandbox, &[crd(&[("v1", strings(&["kept", "used", "unused"]))])]);
    let mut elsewhere = widget("v1", "far", json!({"kept": "a", "used": "precious"}));
    elsewhere["metadata"]["namespace"] = "default".into();
    store(&sandbox, &elsewhere);
    install(&sandbox, &[crd(&[("v1", strings(&["kept", "used"]))])]);

    sandbox.write("app.yaml", manifests(&[crd(&[("v1", strings(&["kept"]))])]));
    let writes = sandbox.writes(|| {
        sandbox.plimsoll("diff app app.yaml").exits(2).stdout_has("spec.used: removed");
        let refused = sandbox.plimsoll("apply app app.yaml --yes").exits(2);
        refused.stderr_has("Widget default/far: spec.used").stderr_has("--allow-data-loss").never_says("precious");
        sandbox.plimsoll("apply app app.yaml --allow-data-loss others.$GROUP").exits(2);
        sandbox.plimsoll(&format!("diff app app.yaml {CONSENT}")).exits(1);
        assert!(backups(&sandbox).is_empty());
    });
    assert_eq!(writes, [""; 0]);

    let apply = format!("apply app app.yaml {CONSENT}");
    sandbox.plimsoll(&apply).env("PLIMSOLL_BACKUP_DIR", "app.yaml/backups").exits(2).stderr_has("cannot save");
    assert_eq!(spec_of(&sandbox, "v1", "default/far")["used"], "precious");
    sandbox.plimsoll(&apply).ok().stderr_has(".yaml.bak");
    assert_eq!(spec_of(&sandbox, "v1", "default/far"), json!({"kept": "a"}));

    // The backup restores what the next write erases.
    sandbox.patch("$GROUP/v1", "Widget", "default/far", json!({"metadata": {"labels": {"a": "b"}}}));
    sandbox.write("backup.yaml", backups(&sandbox).concat());
    eventually("the backup applies", || {
        sandbox.kubectl("apply --server-side --force-conflicts -f backup.yaml").run();
        spec_of(&sandbox, "v1", "default/far")["used"] == "precious"
    });
}

#[test]
fn a_wrong_type_is_refused_and_a_tighter_bound_is_a_warning() {
    let sandbox = Sandbox::new();
    let with_size = |schema: Value| manifests(&[crd(&[("v1", json!({"size": schema}))])]);
    sandbox.write("app.yaml", with_size(json!({"type": "integer"}))).plimsoll("apply app app.yaml").ok();
    store(&sandbox, &widget("v1", "big", json!({"size": 9})));
    store(&sandbox, &widget("v1", "small", json!({"size": 1})));

    let retyped = sandbox.write("app.yaml", with_size(json!({"type": "string"}))).plimsoll("apply app app.yaml");
    retyped.exits(2).stderr_has("spec.size would have the wrong type in 2 stored objects");
    let ratchets = sandbox.plane.minor_version() >= 30;
    for limit in [json!({"maximum": 5}), json!({"x-kubernetes-validations": [{"rule": "self < 5"}]})] {
        let mut schema = limit;
        schema["type"] = "integer".into();
        let diff = sandbox.write("app.yaml", with_size(schema)).plimsoll("diff app app.yaml");
        diff.exits(if ratchets { 1 } else { 2 })
            .stderr_has("[becomes-invalid]")
            .stderr_has("/big")
            .never_says("/small");
    }
}

#[test]
fn on_a_server_that_does_not_ratchet_an_invalid_object_takes_consent() {
    let sandbox = Sandbox::on(ControlPlane::start(Options { version: Some("1.29"), ..Options::default() }));
    install(&sandbox, &[crd(&[("v1", json!({"size": {"type": "integer"}}))])]);
    store(&sandbox, &widget("v1", "big", json!({"size": 9})));
    sandbox.write("app.yaml", manifests(&[crd(&[("v1", json!({"size": {"type": "integer", "maximum": 5}}))])]));
    let refused =
        || sandbox.plimsoll("apply app app.yaml").exits(2).stderr_has("error[becomes-invalid]").stderr_has("1.29");
    assert_eq!(sandbox.writes(refused), [""; 0]);

    sandbox.plimsoll(&format!("apply app app.yaml {CONSENT}")).ok();
    assert!(backups(&sandbox).concat().contains("size: 9"));
    sandbox.kubectl("label widget big a=b").exits(1).stderr_has("spec.size");
}

#[test]
fn an_object_of_this_run_is_judged_as_it_will_be() {
    let sandbox = Sandbox::new();
    let before = json!({"old": {"type": "string"}, "port": {"type": "string"}});
    install(&sandbox, &[crd(&[("v1", before)]), widget("v1", "w", json!({"old": "x", "port": "80"}))]);
    let after = json!({"new": {"type": "string"}, "port": {"type": "integer"}});
    install(&sandbox, &[crd(&[("v1", after)]), widget("v1", "w", json!({"new": "x", "port": 80}))]);
    assert_eq!(spec_of(&sandbox, "v1", "w"), json!({"new": "x", "port": 80}));
    sandbox.plimsoll("diff app app.yaml").ok();

    // What somebody else set in it is still theirs to lose.
    sandbox.patch("$GROUP/v1", "Widget", "w", json!({"spec": {"new": "theirs"}}));
    sandbox.write("app.yaml", manifests(&[crd(&[("v1", json!({}))]), widget("v1", "w", json!({}))]));
    sandbox
        .plimsoll("apply app app.yaml")
        .exits(2)
        .stderr_has("spec.new would be erased")
        .never_says("spec.port would");
}

#[test]
fn a_value_that_the_manifest_still_sets_is_lost_to_a_new_storage_version_all_the_same() {
    let sandbox = Sandbox::new();
    let object = widget("v1", "w", json!({"a": "x"}));
    install(&sandbox, &[crd(&[("v1", strings(&["a"]))]), object.clone()]);
    sandbox.write("app.yaml", manifests(&[crd(&[("v1", strings(&["a"])), ("v2", strings(&["b"]))]), object]));
    sandbox.plimsoll("apply app app.yaml").exits(2).stderr_has("spec.a would be erased");
}

#[test]
fn objects_that_cannot_be_listed_are_not_taken_for_none() {
    let sandbox = Sandbox::new();
    install(&sandbox, &[crd(&[("v1", strings(&["a"]))])]);
    let proxy = Proxy::start(&sandbox, |request| request.path.contains("/widgets?").then_some(Fault::Status(403)));
    sandbox.write("app.yaml", manifests(&[crd(&[("v1", strings(&["b"]))])]));
    assert_eq!(
        proxy.plimsoll(&format!("apply app app.yaml -o json {CONSENT}")).exits(2).codes(),
        ["objects-unlistable"]
    );

    // A change that can hurt nothing needs no list, and no watch either.
    sandbox.write("app.yaml", manifests(&[crd(&[("v1", strings(&["a", "b"]))]), widget("v1", "w", json!({"b": "x"}))]));
    proxy.plimsoll("apply app app.yaml").ok();
    assert_eq!(spec_of(&sandbox, "v1", "w"), json!({"b": "x"}));
}

#[test]
fn the_scope_cannot_change() {
    let sandbox = Sandbox::new();
    let mut definition = crd(&[("v1", json!({}))]);
    install(&sandbox, &[definition.clone()]);
    definition["spec"]["scope"] = "Cluster".into();
    let refused = sandbox.write("app.yaml", manifests(&[definition])).plimsoll("apply app app.yaml -o json").exits(2);
    assert_eq!(refused.codes(), ["crd-identity"]);
}

#[test]
fn one_offender_among_many_is_found_in_little_memory() {
    let (sandbox, objects) = (Sandbox::new(), size("STORED_OBJECTS", 250));
    install(&sandbox, &[crd(&[("v1", strings(&["padding", "rare"]))])]);
    thread::scope(|scope| {
        for first in 0..4 {
            let sandbox = &sandbox;
            let padded = |n| widget("v1", &format!("w{n}"), json!({"padding": "x".repeat(4000)}));
            scope.spawn(move || (first..objects - 1).step_by(4).for_each(|n| drop(store(sandbox, &padded(n)))));
        }
    });
    store(&sandbox, &widget("v1", "zzz", json!({"rare": "x"})));

    sandbox.write("app.yaml", manifests(&[crd(&[("v1", strings(&["padding"]))])]));
    let mut child = sandbox.plimsoll("apply app app.yaml").into_command().stderr(Stdio::piped()).spawn().unwrap();
    let mut peak_kib = 0;
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
        peak_kib = peak.unwrap_or(peak_kib);
        thread::sleep(Duration::from_millis(2));
    }
    let stderr = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(stderr.contains("spec.rare would be erased from 1 stored object") && stderr.contains("/zzz"), "{stderr}");
    println!("{objects} objects: peak memory {} MiB", peak_kib / 1024);
    assert!(peak_kib < 100 * 1024);
    sandbox.delete("apiextensions.k8s.io/v1", "CustomResourceDefinition", CRD);
}
