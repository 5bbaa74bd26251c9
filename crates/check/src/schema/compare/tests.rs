//! Each kind of change, with the line that users read and the risk that decides whether objects are scanned.

use plimsoll_core::yaml;

use super::*;

fn lines(comparison: &Comparison) -> String {
    comparison.changes.iter().map(|change| format!("{:?} {change}", change.risk)).collect::<Vec<_>>().join("; ")
}

fn crd(rest: &str) -> Object {
    let text = format!("{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, {rest}}}");
    Object::new(yaml::parse(&text)).unwrap()
}

#[test]
fn each_change_of_a_field_is_classified() {
    let cases = [
        ("{type: string}", "{type: integer}", "Loses f: type string → integer"),
        ("{type: integer}", "{type: number}", "Safe f: type integer → number"),
        ("{type: string}", "{x-kubernetes-int-or-string: true}", "Safe f: type string → int-or-string"),
        ("{maximum: 10}", "{maximum: 5}", "Invalidates f: maximum 10 → 5"),
        ("{minimum: 10}", "{minimum: 5}", "Safe f: minimum 10 → 5"),
        ("{}", "{pattern: a}", "Invalidates f: pattern \"a\" added"),
        ("{enum: [a, b]}", "{enum: [a, c]}", "Invalidates f: no longer allows \"b\"; Safe f: now allows \"c\""),
        ("{default: 1}", "{default: 2}", "Behaviour f: default 1 → 2"),
        ("{nullable: true}", "{}", "Loses f: null is no longer kept"),
        ("{nullable: false, required: []}", "{}", ""),
        ("{description: a}", "{description: b}", "Safe 1 description changed"),
        ("{}", "{x-kubernetes-validations: [{rule: self > 1}]}", "Invalidates f: rule `self > 1` added"),
        ("{}", "{x-kubernetes-list-type: set}", "Invalidates f: x-kubernetes-list-type atomic → set"),
        ("{items: {properties: {a: {}}}}", "{items: {}}", "Loses f[*].a: removed"),
        (
            "{}",
            "{required: [a], properties: {a: {type: string}}}",
            "Invalidates f.a: now required; Safe f.a: added (string)",
        ),
        (
            "{additionalProperties: {type: string}}",
            "{properties: {a: {type: string}}}",
            "Loses f[*]: other keys are no longer kept",
        ),
        (
            "{properties: {a: {type: string}}}",
            "{additionalProperties: {type: string}}",
            "Safe f[*]: other keys hold string",
        ),
        ("{x-kubernetes-preserve-unknown-fields: true}", "{}", "Loses f: unknown fields are no longer kept"),
        (
            "{x-kubernetes-preserve-unknown-fields: true}",
            "{x-kubernetes-preserve-unknown-fields: true, properties: {a: {type: object}}}",
            "Loses f.a: declared as object, where any value was kept",
        ),
    ];
    for (old, new, expected) in cases {
        let schema = |field| yaml::parse(&format!("{{type: object, properties: {{f: {field}}}}}"));
        assert_eq!(lines(&compare_schemas(&schema(old), &schema(new))), expected, "{old} → {new}");
    }
}

#[test]
fn a_new_storage_version_is_compared_with_the_old_one_unless_a_webhook_converts() {
    let v1 = "name: v1, served: true, schema: {openAPIV3Schema: {properties: {a: {type: string}}}}";
    let versions =
        format!("versions: [{{{v1}}}, {{name: v2, served: true, storage: true, schema: {{openAPIV3Schema: {{}}}}}}]");
    let old = crd(&format!("spec: {{versions: [{{{v1}, storage: true}}]}}"));
    assert_eq!(
        lines(&compare(&old, &crd(&format!("spec: {{{versions}}}")))),
        "Safe v2: version added; Behaviour storage version v1 → v2; Loses v1 → v2 a: removed"
    );
    let converted = crd(&format!("spec: {{{versions}, conversion: {{strategy: Webhook}}}}"));
    assert_eq!(compare(&old, &converted).risk(), Risk::Behaviour);
}

#[test]
fn what_the_server_fills_in_is_no_change() {
    let written = crd("spec: {names: {kind: A}, preserveUnknownFields: false}");
    let live = crd("spec: {names: {kind: A, singular: a, listKind: AList}, conversion: {strategy: None}}, status: {}");
    assert_eq!(lines(&compare(&live, &written)), "");
}
