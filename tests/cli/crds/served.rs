//! A change of a CRD is used in the same apply, although the server keeps the old schema for a moment.

use plimsoll_test_support::size;

use super::*;

#[test]
fn a_new_field_and_a_changed_default_are_never_lost() {
    let sandbox = Sandbox::new();
    let mut fields = json!({});
    install(&sandbox, &[crd(&[("v1", fields.clone())])]);
    for round in 0..size("SCHEMA_ROUNDS", 2) {
        // The first apply changes only the default, which no refused write could reveal.
        for adds_field in [false, true] {
            let (name, default) = (format!("w{round}-{adds_field}"), format!("default-{round}-{adds_field}"));
            fields["mode"] = json!({"type": "string", "default": default});
            let mut spec = json!({});
            if adds_field {
                fields[format!("f{round}")] = json!({"type": "integer"});
                spec[format!("f{round}")] = round.into();
            }
            install(&sandbox, &[crd(&[("v1", fields.clone())]), widget("v1", &name, spec.clone())]);
            spec["mode"] = default.into();
            assert_eq!(spec_of(&sandbox, "v1", &name), spec);
        }
    }
}

#[test]
fn an_unchanged_crd_costs_no_write_and_no_dry_run() {
    let sandbox = Sandbox::new();
    let mut definition = crd(&[("v1", json!({"a": {"type": "string", "nullable": false, "description": ""}}))]);
    definition["metadata"]["labels"] = json!({"a": "b"});
    definition["status"] = json!({"storedVersions": []});
    install(&sandbox, &[definition.clone()]);
    let requests = sandbox.requests(|| sandbox.plimsoll("apply app app.yaml").ok());
    assert!(requests.iter().all(|request| matches!(&*request.verb, "get" | "list")), "{requests:?}");

    definition["metadata"]["labels"] = json!({});
    sandbox.write("app.yaml", manifests(&[definition])).plimsoll("diff app app.yaml").exits(1).stdout_has("label a");
    sandbox.plimsoll("apply app app.yaml").ok();
    assert_eq!(live_crd(&sandbox).unwrap()["metadata"]["labels"], Value::Null);
}

#[test]
fn a_name_that_is_taken_fails_at_once() {
    let sandbox = Sandbox::new();
    install(&sandbox, &[crd(&[("v1", json!({}))])]);
    let mut rival = crd(&[("v1", json!({}))]);
    rival["metadata"]["name"] = "gadgets.$GROUP".into();
    rival["spec"]["names"] = json!({"kind": "Gadget", "plural": "gadgets", "singular": "widget"});
    sandbox
        .write("rival.yaml", manifests(&[rival]))
        .plimsoll("apply rival rival.yaml")
        .exits(2)
        .stderr_has("[crd-names]");
}

#[test]
fn large_crds_fit_neither_an_annotation_nor_one_record_and_still_apply() {
    let sandbox = Sandbox::new();
    let large = |n: usize| {
        let noise: String = (0..20_000).map(|_| format!("{:016x}", rand::random::<u64>())).collect();
        let mut definition = crd(&[("v1", json!({"a": {"type": "string", "description": noise}}))]);
        definition["metadata"]["name"] = format!("large{n}s.$GROUP").into();
        definition["spec"]["names"] = json!({"kind": format!("Large{n}"), "plural": format!("large{n}s")});
        definition
    };
    install(&sandbox, &Vec::from_iter((0..4).map(large)));
    sandbox.plimsoll("diff app app.yaml").ok();
    let live = sandbox.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "large0s.$GROUP");
    assert_eq!(live["metadata"]["annotations"], json!({"plimsoll/releases": sandbox.expand("$NS/app")}));
    (0..4).for_each(|n| {
        sandbox.delete("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("large{n}s.$GROUP"))
    });
}
