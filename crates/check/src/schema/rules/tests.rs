//! Rules on schemas and objects. `tests/cli/cel.rs` asks a real server about the same expressions.

use plimsoll_core::diagnostic::{Code, Diagnostic, Path};
use plimsoll_core::object::KubeVersion;
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;
use serde_json::json;

use super::{lint, validate};
use crate::schema::Schema;

fn summary(diagnostics: Vec<Diagnostic>) -> Vec<String> {
    let line = |found: Diagnostic| {
        let help = found.help.as_ref().map(|help| format!(" ({help})")).unwrap_or_default();
        format!("{:?} {}: {}{help}", found.severity, found.code, found.message)
    };
    diagnostics.into_iter().map(line).collect()
}

fn subject_with(rule: &str) -> (Schema, Node) {
    let mut subject = yaml::from_json(include_bytes!("../../../../../tests/data/cel/subject.json")).unwrap();
    *subject.slot("schema").slot("x-kubernetes-validations") = json!([{"rule": rule}]).into();
    (Schema::parse(&subject["schema"]), subject["value"].clone())
}

fn linted(schema: &str, minor: u32) -> Vec<String> {
    summary(lint(&Schema::parse_root(&yaml::parse(schema)), KubeVersion::minor(minor)))
}

fn updated(schema: &str, new: &str, old: Option<&str>, minor: u32) -> Vec<String> {
    let (schema, old) = (Schema::parse_root(&yaml::parse(schema)), old.map(yaml::parse));
    summary(validate(&schema, &yaml::parse(new), old.as_ref(), KubeVersion::minor(minor), &[]))
}

#[test]
fn expressions_have_the_recorded_outcome() {
    let (mut expected, mut wrong) = ("", Vec::new());
    for line in
        include_str!("../../../../../tests/data/cel/expressions.txt").lines().skip(1).filter(|line| !line.is_empty())
    {
        if ["[holds]", "[false]", "[fails]", "[refused]"].contains(&line) {
            expected = line;
            continue;
        }
        let (schema, value) = subject_with(line);
        let mut found = lint(&schema, KubeVersion::NEWEST);
        found.retain(|found| found.is_error() && found.code != Code::CelCost);
        found.extend(validate(&schema, &value, None, KubeVersion::NEWEST, &[]));
        let outcome = match found.first().map(|first| first.code.name()) {
            None => "[holds]",
            Some("rule") => "[false]",
            Some("rule-error") => "[fails]",
            Some(_) => "[refused]",
        };
        if outcome != expected {
            wrong.push(format!("{line} is not {expected}: {:?}", summary(found)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_mistake_comes_with_its_fix() {
    for (rule, fix) in [
        ("self.lables.size() > 0", "did you mean `labels`?"),
        ("self.a-b.c == 1", "write `a__dash__b__dot__c`"),
        ("n == 1", "write `self.n`"),
        ("self.n = 1", "write `==`"),
        ("self.ttl > '1h'", "convert one side, for example with `duration(…)`"),
        ("self.s != null", "a null field counts as absent: test it with `has(…)`"),
        ("has(self.free)", "rules see only fields that have a `type`"),
        ("self.s.startsWith(1)", "it is declared as string.startsWith(string) bool"),
    ] {
        assert_eq!(lint(&subject_with(rule).0, KubeVersion::NEWEST)[0].help.as_deref(), Some(fix), "{rule}");
    }
}

#[test]
fn each_library_is_refused_before_its_version() {
    for (rule, minor) in [
        ("self.?n.hasValue()", 29),
        ("self.n < 1.5", 29),
        ("isQuantity(self.s)", 29),
        ("sets.contains(self.ints, [1])", 30),
        ("isIP(self.s)", 31),
        ("self.namespace != ''", 32),
        ("format.uri().validate(self.s).hasValue()", 32),
        ("self.ints.all(i, v, i < v)", 33),
        ("isSemver(self.s)", 34),
    ] {
        let found = |minor| summary(lint(&subject_with(rule).0, KubeVersion::minor(minor))).join("\n");
        assert!(found(minor - 1).starts_with("Error needs-newer-server"), "{rule}: {}", found(minor - 1));
        let warning = format!("Warning needs-newer-server: the CRD needs Kubernetes 1.{minor} or later");
        assert!(if minor > 29 { found(minor).starts_with(&warning) } else { found(minor).is_empty() }, "{rule}");
    }
}

#[test]
fn a_rule_that_only_a_newer_estimate_lets_through_gets_a_warning() {
    let schema = "{type: object, properties: {ports: {type: array, maxItems: 99, items: {
        x-kubernetes-int-or-string: true, maxLength: 9, x-kubernetes-validations: [{rule: self.matches('a')}]}}}}";
    assert!(linted(schema, 33)[0].starts_with("Error cel-cost: the estimated cost of the rule is 31142826,"));
    assert!(linted(schema, 34)[0].starts_with("Warning needs-newer-server: the CRD needs Kubernetes 1.34 or later"));
}

#[test]
fn a_function_that_we_do_not_know_does_not_block_a_newer_server() {
    let schema = "{type: object, x-kubernetes-validations: [{rule: '[1].sort() == [1]'}]}";
    assert!(linted(schema, 34)[0].starts_with("Error cel-type"));
    assert!(linted(schema, 35)[0].starts_with("Warning cel-type: the rule is not checked"));
}

#[test]
fn the_other_keys_of_a_rule_are_linted() {
    let schema = "{type: object, properties: {name: {type: string}, list: {type: array, maxItems: 2, items: {
          type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}}},
        x-kubernetes-validations: [{rule: 'true', reason: Forbidden, fieldPath: .nmae, optionalOldSelf: false}]}";
    let found = linted(schema, 34);
    let endings = ["(write `FieldValueForbidden`)", "(did you mean `name`?)", "(remove it)", "or move the rule to it)"];
    assert_eq!(found.len(), endings.len(), "{found:#?}");
    assert!(found.iter().zip(endings).all(|(line, ending)| line.ends_with(ending)), "{found:#?}");
}

const PORTS: &str = "{type: object, properties: {ports: {
    type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
    items: {type: object, properties: {name: {type: string}, port: {type: integer}, host: {type: string}},
      x-kubernetes-validations: [
        {rule: self.port > 0, fieldPath: .port, messageExpression: \"self.host + ' has no port'\", message: too low},
        {rule: self.port >= oldSelf.port, message: may not fall},
        {rule: 'oldSelf.hasValue() || self.name != \"old\"', optionalOldSelf: true, message: is retired}]}}}}";

#[test]
fn a_message_is_computed_or_falls_back() {
    assert_eq!(
        updated(PORTS, "ports: [{name: a, port: 0, host: db}, {name: b, port: 0}, {name: old, port: 1}]", None, 34),
        [
            "Error rule: ports[0].port: db has no port",
            "Error rule: ports[1].port: too low",
            "Error rule: ports[2]: is retired"
        ]
    );
}

#[test]
fn an_update_is_judged_against_the_item_with_the_same_key() {
    let old = Some("ports: [{name: old, port: 5}, {name: b, port: 0}, {name: c, port: 0}]");
    let new = "ports: [{name: b, port: 0}, {name: c, port: 0, host: db}, {name: old, port: 4}]";
    let changed = ["Error rule: ports[1].port: db has no port", "Error rule: ports[2]: may not fall"];
    assert_eq!(updated(PORTS, new, old, 34), [&["Warning rule: ports[0].port: too low"][..], &changed].concat());
    assert_eq!(updated(PORTS, new, old, 29)[0], "Error rule: ports[0].port: too low");
}

#[test]
fn a_rule_that_trips_over_a_reported_field_is_silent() {
    let (schema, object) = (Schema::parse_root(&yaml::parse(PORTS)), yaml::parse("ports: [{name: a, port: http}]"));
    let found = |broken: &[Path]| validate(&schema, &object, None, KubeVersion::NEWEST, broken);
    assert_eq!(found(&[])[0].code, Code::RuleError);
    assert!(found(&[Path::parse("ports[0].port")]).is_empty());
}

#[test]
fn the_budget_of_an_object_stops_its_rules() {
    let schema = "{type: object, additionalProperties: {type: array, items: {type: integer},
        x-kubernetes-validations: [{rule: 'sets.intersects(self, self)'}]}}";
    let found = |lists: usize, items: usize| {
        let object = Node::map((0..lists).map(|n| (format!("k{n}"), vec![Node::from(1); items])));
        updated(schema, &object.to_string(), None, 34).join("\n")
    };
    assert_eq!(found(10, 999), "");
    assert!(found(12, 999).contains("k10 cannot be checked") && found(12, 999).contains("more than 10000000 in all"));
    assert!(found(1, 1000).contains("its cost exceeds the limit of 1000000"));
}
