//! CEL rules, patterns, and the size of a custom resource.

use plimsoll_test_support::Scratch;
use serde_json::{Value, json};

use super::{capped, package, refused};

/// A CRD with this schema for `spec`, and an object for each of `specs`, in `all.yaml`.
fn widgets(schema: Value, specs: &[Value]) -> Scratch {
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": schema}}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com", "scope": "Cluster", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    let objects = specs.iter().enumerate().map(|(index, spec)| {
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": format!("w{index}")}, "spec": spec})
    });
    let scratch = Scratch::new();
    scratch.write("all.yaml", [crd].into_iter().chain(objects).map(|it| format!("---\n{it}\n")).collect::<String>());
    scratch
}

fn text_with_rule(rule: &str) -> Value {
    json!({"type": "string", "maxLength": 1_000_000, "x-kubernetes-validations": [{"rule": rule}]})
}

/// A package whose one object has this text as `self.data.a`.
fn package_with_rules(rules: &[&str], text: &str) -> Scratch {
    let scratch = package(&format!("{}data: {{a: '{text}'}}", super::CONFIG_MAP));
    let rules = rules.iter().map(|rule| json!({"group": "", "kind": "ConfigMap", "rule": rule, "message": "no"}));
    let package =
        json!({"apiVersion": "plimsoll/v1", "name": "app", "version": "1.0.0", "rules": Vec::from_iter(rules)});
    scratch.write("app/package.yaml", package.to_string());
    scratch
}

/// Ones and zeros that never settle into a cycle.
fn noise(length: usize) -> String {
    (0_u64..)
        .flat_map(|n| format!("{:b}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15)).into_bytes())
        .take(length)
        .map(char::from)
        .collect()
}

#[test]
fn a_long_or_deep_rule() {
    let (long, deep) = (format!("{}true", " ".repeat(100_000)), format!("{}true{}", "(".repeat(300), ")".repeat(300)));
    for (rule, reason) in [(&long, "100000"), (&deep, "250")] {
        refused(&widgets(text_with_rule(rule), &[]), "render all.yaml", reason);
        refused(&package_with_rules(&[rule], ""), "render app", reason);
    }
}

#[test]
fn a_rule_that_builds_or_searches_too_much() {
    let (long, random) = ("x".repeat(100_000), noise(300_000));
    for (rule, text) in [
        ("self.data.a.replace('x', self.data.a) != ''", &long),
        ("matches(self.data.a, '1[01]{999}2')", &random),
        ("self.data.a.split('').all(c, self.data.a.size() > 0)", &long),
    ] {
        refused(&package_with_rules(&[rule], text), "render app", "too much data");
    }
}

#[test]
#[cfg_attr(debug_assertions, ignore = "too slow for a debug build; run cargo test-limits")]
fn a_rule_that_doubles_a_list_or_compiles_many_patterns() {
    let doubling =
        (0..40).fold("l40.size() > 0".to_owned(), |body, n| format!("[l{0} + l{0}].all(l{1}, {body})", 39 - n, 40 - n));
    refused(&package_with_rules(&[&format!("[[1]].all(l0, {doubling})")], ""), "render app", "too much data");
    let compiling = r"self.data.a.split('').all(i, c, !''.matches('\\pL{1000}' + string(i)))";
    refused(&package_with_rules(&[compiling], &"x".repeat(1000)), "render app", "too much data");
}

#[test]
fn rules_share_what_an_object_may_take() {
    let text = "x".repeat(1_000_000);
    let (sizing, searching) = (vec!["self.data.a.size() > 0"; 600], vec!["!self.data.a.contains('y')"; 200]);
    refused(&package_with_rules(&sizing, &text), "render app", "too much data");
    refused(&package_with_rules(&searching, &text), "render app", "10000000 in all");
}

#[test]
fn the_first_object_past_a_limit_is_the_last_to_be_checked() {
    let scratch =
        widgets(text_with_rule("self.replace('x', self).startsWith('x')"), &vec![json!("x".repeat(20_000)); 20]);
    assert_eq!(capped(&scratch, "check all.yaml -o json").exits(2).codes(), ["limit"]);
}

#[test]
fn a_pattern_that_is_too_deep_or_too_large() {
    for (pattern, reason) in [
        (format!("{}{}", "(".repeat(101), ")".repeat(101)), "nests too deeply"),
        ("a".repeat(100_001), "too large"),
        (r"\pL{1000}".repeat(3), "too large"),
        ("(a)".repeat(10_000), "too large"),
    ] {
        let scratch = widgets(json!({"type": "string", "pattern": pattern}), &[json!("a")]);
        capped(&scratch, "check all.yaml").exits(1).stderr_has(reason);
    }
}

#[test]
fn patterns_that_take_too_long() {
    let scratch = widgets(json!({"type": "string", "pattern": "1[01]{999}2"}), &[json!(noise(300_000))]);
    refused(&scratch, "render all.yaml", "patterns take too many steps");
}

#[test]
#[cfg_attr(debug_assertions, ignore = "too slow for a debug build; run cargo test-limits")]
fn patterns_that_take_too_long_to_compile() {
    let all = Vec::from_iter((0..1000).map(|n| json!({"pattern": format!(r"\pL{{1000}}|{n}")})));
    refused(&widgets(json!({"type": "string", "anyOf": all}), &[json!("a")]), "render all.yaml", "too many steps");
    let field =
        |n| (format!("f{n}"), json!({"type": "string", "default": "a", "pattern": format!(r"a|\pL{{1000}}|{n}")}));
    let fields = Value::from_iter((0..200).map(field));
    refused(&widgets(json!({"type": "object", "properties": fields}), &[]), "render all.yaml", "1 GiB");
}

#[test]
fn a_long_text_and_a_large_pattern_of_real_crds_fit() {
    let base64 = "^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$";
    for (pattern, text) in
        [(base64, "QUJD".repeat(300_000)), (r"^([\p{L}\p{Z}\p{N}_.:/=+\-@]{1,256})$", "é".repeat(256))]
    {
        capped(&widgets(json!({"type": "string", "pattern": pattern}), &[json!(text)]), "check all.yaml").ok();
    }
}

#[test]
fn defaults_that_multiply() {
    let list = |items| json!({"type": "array", "items": items, "default": vec![json!({}); 1100]});
    let object = |field| json!({"type": "object", "properties": {"a": field}});
    let scratch = widgets(object(list(object(list(json!({"type": "object"}))))), &[json!({})]);
    refused(&scratch, "render all.yaml", "1000000 values");
}

#[test]
fn unknown_fields() {
    let spec = Value::from_iter((0..5000).map(|n| (format!("field{n}"), 1)));
    let scratch = widgets(json!({"type": "object", "properties": {"size": {"type": "integer"}}}), &[spec]);
    assert_eq!(capped(&scratch, "check all.yaml -o json").exits(1).codes(), ["unknown-field"; 100]);
}
