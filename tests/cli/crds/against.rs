//! `check --against` judges a CRD upgrade with no cluster.

use plimsoll_test_support::Output;

use super::*;

fn check(old: &[Value], new: &[Value], flags: &str) -> Output {
    let scratch = Scratch::new();
    for (path, objects) in [("old.yaml", old), ("new.yaml", new)] {
        scratch.write(path, manifests(objects).replace("$GROUP", "example.com"));
    }
    scratch.plimsoll(&format!("check new.yaml --against old.yaml {flags}")).run()
}

#[test]
fn what_may_lose_data_is_an_error_and_what_tightens_is_a_warning() {
    let old = [crd(&[("v1", strings(&["a"]))])];
    check(&old, &[crd(&[("v1", strings(&["a", "b"]))])], "--strict").exits(0);
    check(&old, &[crd(&[("v1", strings(&["b"]))])], "")
        .exits(1)
        .stderr_has("v1 spec.a: removed")
        .stderr_has("new.yaml:");
    let tighter = [crd(&[("v1", json!({"a": {"type": "string", "maxLength": 3}}))])];
    assert_eq!(check(&old, &tighter, "-o json").exits(0).codes(), ["crd-tightened"]);
    check(&old, &tighter, "--strict").exits(1);
}

#[test]
fn a_new_storage_version_must_hold_what_the_old_one_did() {
    let old = [crd(&[("v1", strings(&["a"]))])];
    check(&old, &[crd(&[("v1", strings(&["a"])), ("v2", strings(&["a"]))])], "--strict").exits(0);
    check(&old, &[crd(&[("v1", strings(&["a"])), ("v2", strings(&["b"]))])], "").exits(1).stderr_has("v1 → v2 spec.a");
    check(&old, &[crd(&[("v2", strings(&["a"]))])], "").exits(1).stderr_has("[crd-version-removed]");
}

#[test]
fn a_crd_that_is_gone_is_reported() {
    let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    assert_eq!(check(&[crd(&[("v1", json!({}))])], &[config], "-o json").exits(0).codes(), ["crd-removed"]);
}

#[test]
fn an_earlier_package_has_to_be_rendered_first() {
    let scratch = Scratch::new();
    for (chart, field) in [("old", "a"), ("new", "b")] {
        let crds = manifests(&[crd(&[("v1", strings(&[field]))])]).replace("$GROUP", "example.com");
        scratch.write(&format!("{chart}/Chart.yaml"), "{apiVersion: v2, name: a, version: 1.0.0}");
        scratch.write(&format!("{chart}/crds/a.yaml"), crds);
    }
    for command in ["check new", "check new/crds", "diff r new"] {
        let refused = scratch.plimsoll(&format!("{command} --against old")).exits(2);
        refused.stderr_has("old is a package").stderr_has("`plimsoll render old > earlier.yaml`").never_says("no kind");
    }
    scratch.write("earlier.yaml", &scratch.plimsoll("render old").ok().stdout);
    scratch.plimsoll("check new --against earlier.yaml").exits(1).stderr_has("v1 spec.a: removed");
}
