//! Layering, against the cases recorded from Helm and against generated input.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_core::diagnostic::{Code, Source};
use plimsoll_core::vfs::InMemory;
use plimsoll_core::yaml;
use plimsoll_core::yaml::Value;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The layered values, unless there was an error, and everything reported.
fn layered(
    defaults: &str,
    inputs: &ValuesInputs,
    dialect: ValuesDialect,
    schema: Option<&str>,
) -> (Option<Node>, Diagnostics) {
    layered_from(&InMemory::default(), defaults, inputs, dialect, schema)
}

fn layered_from(
    files: &InMemory,
    defaults: &str,
    inputs: &ValuesInputs,
    dialect: ValuesDialect,
    schema: Option<&str>,
) -> (Option<Node>, Diagnostics) {
    let mut diagnostics = Diagnostics::new();
    let schema = schema.map(|text| ValuesSchema::parse(&Source::file("schema.json", text), &mut diagnostics).unwrap());
    let defaults = read(&Source::file("values.yaml", defaults), dialect, &mut diagnostics).unwrap();
    let user = load(
        files,
        &|_, _| panic!("no case is encrypted"),
        inputs,
        ValuesTarget { dialect, defaults: &defaults, schema: schema.as_ref() },
        &mut diagnostics,
    );
    let values = over_defaults(&defaults, &user.node);
    schema.inspect(|schema| schema.validate_without_nulls(&values, &mut diagnostics));
    ((!diagnostics.has_errors()).then_some(values), diagnostics)
}

fn set(argument: &str) -> ValuesInputs {
    ValuesInputs { set: vec![argument.into()], ..ValuesInputs::default() }
}

fn recorded_files(case: &Node) -> InMemory {
    let texts = case["files"].fields().map(|(name, text)| (name, text.as_str().unwrap().as_bytes().to_vec()));
    let binary = case["files_base64"]
        .fields()
        .map(|(name, text)| (name, BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()));
    texts.chain(binary).map(|(name, bytes)| (name.as_str(), bytes)).collect()
}

fn recorded_inputs(case: &Node) -> Option<ValuesInputs> {
    let (mut inputs, mut arguments) = (ValuesInputs::default(), case["args"].items().iter().filter_map(Node::as_str));
    while let Some(word) = arguments.next() {
        let (flag, value) = word.split_once('=').or_else(|| Some((word, arguments.next()?)))?;
        let list = match flag {
            "-f" | "--values" => &mut inputs.files,
            "--set" => &mut inputs.set,
            "--set-string" => &mut inputs.set_string,
            "--set-json" => &mut inputs.set_json,
            "--set-file" => &mut inputs.set_file,
            _ => &mut inputs.set_literal,
        };
        list.push(value.into());
    }
    Some(inputs)
}

/// Where we differ from Helm on purpose: the values as JSON, or `null` for a refusal.
fn known_difference(id: &str, dialect: ValuesDialect) -> Option<String> {
    let json = match (id, dialect) {
        ("enc-utf16le", _) => r#"{"args":["a","b","c"],"image":{"repo":"app","tag":"v1"},"replicas":2,"x":"é"}"#,
        ("doc-directive" | "doc-content-on-separator", _) => r#"{"a":1}"#,
        ("doc-json-surrogate-pair", _) => r#"{"e":"😀"}"#,
        ("doc-json-escaped-slash", _) => r#"{"p":"a/b"}"#,
        ("doc-last-line-4096", _) => return Some(format!(r#"{{"a":1,"b":"{}"}}"#, "x".repeat(4093))),
        ("doc-dedent-after-indented-start", _) => "null",
        (_, ValuesDialect::Helm) => return None,
        ("doc-end-marker", _) => r#"{"a":1,"b":2}"#,
        ("set-index-unclosed" | "set-empty-key" | "set-index-no-value", _) => "null",
        ("set-trailing-backslash" | "setfile-binary", _) => "null",
        ("yaml-merge-key-after", _) => r#"{"b":{"p":1,"q":2},"m":{"p":1,"q":3}}"#,
        ("yaml-big-ints", _) => {
            r#"{"a":1000000,"b":9007199254740993,"c":"18446744073709551615","d":"123456789012345678901234567890"}"#
        }
        ("json-big-int", _) => r#"{"a":9007199254740993}"#,
        ("yaml-number-keys", _) => r#"{"80":"http","1.10":"f","0x10":"h","010":"o"}"#,
        ("yaml-boolean-keys", _) => r#"{"on":1,"n":2}"#,
        ("set-index-over-default-list", _) => r#"{"env":[{"name":"A","value":"x"},{"name":"B","value":"new"}]}"#,
        _ => return None,
    };
    Some(json.into())
}

fn warns(id: &str, dialect: ValuesDialect) -> bool {
    let always = "yaml-tags yaml-duplicate-scalar yaml-duplicate-map null-bare-key set-square-empty set-brace-empty \
        set-json-looking-value yaml-leading-zeros yaml-floats yaml-big-ints set-integers set-leading-zeros";
    let in_charts = "doc-end-marker set-index-unclosed set-empty-key set-index-no-value set-trailing-backslash \
        yaml-merge-key-after json-big-int yaml-number-keys yaml-boolean-keys setfile-binary set-index-over-default-list";
    always.split(' ').any(|listed| listed == id)
        || (dialect == ValuesDialect::Helm && in_charts.split(' ').any(|l| l == id))
}

#[test]
fn every_case_recorded_from_helm() {
    let Some(cases) = plimsoll_test_support::shared("helm-values/cases.jsonl") else { return };
    let cases = std::fs::read_to_string(cases).unwrap();
    let mut failures = Vec::new();
    for case in cases.lines().map(|line| yaml::from_json(line.as_bytes()).unwrap()) {
        let (id, files) = (case["id"].as_str().unwrap(), recorded_files(&case));
        let Some(inputs) = recorded_inputs(&case) else {
            assert!(case["values"].is_null(), "{id}: only a flag without an argument is left to the command line");
            continue;
        };
        for dialect in [ValuesDialect::Native, ValuesDialect::Helm] {
            let known_difference = known_difference(id, dialect).map(|json| yaml::from_json(json.as_bytes()).unwrap());
            let expected = known_difference.as_ref().unwrap_or(&case["values"]);
            let (values, diagnostics) =
                layered_from(&files, case["defaults"].as_str().unwrap(), &inputs, dialect, None);
            let warned_rightly = values.is_none() || warns(id, dialect) != diagnostics.is_empty();
            if values.as_ref().unwrap_or(&Node::default()) != expected || !warned_rightly {
                failures.push(format!("{id} {dialect:?}: expected {expected}, got {values:?} and {diagnostics:?}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_chart_sees_integers_only_from_set() {
    let inputs = ValuesInputs { set_json: vec!["json=2".into()], ..set("flag=3") };
    let values = layered("file: 1", &inputs, ValuesDialect::Helm, None).0.unwrap();
    assert!(matches!(
        [&values["file"].value, &values["json"].value, &values["flag"].value],
        [Value::Float(_), Value::Float(_), Value::Int(3)]
    ));
}

#[test]
fn a_comma_in_a_value_shows_both_ways_out() {
    let (_, diagnostics) = layered("", &set("greeting=hello, world"), ValuesDialect::Native, None);
    let help = diagnostics[0].help.as_ref().unwrap();
    assert!(help.contains("\\,") && help.contains("--set-literal 'greeting="), "{help}");
    assert_eq!(diagnostics[0].span.as_ref().unwrap().text(), " world");
}

#[test]
fn a_string_in_the_schema_keeps_its_text() {
    let schema = r##"{"$defs": {"text": {"type": ["string", "null"]}}, "properties": {
        "tags": {"items": {"$ref": "#/$defs/text"}}, "env": {"additionalProperties": {"type": "string"}},
        "port": {"anyOf": [{"type": "string"}, {"type": "integer"}]}}}"##;
    let files = InMemory::from_iter([("f.yaml", "tags: [1.10, 0123, yes, 1e3, 18446744073709551615]\nport: 80\n")]);
    let inputs = ValuesInputs { files: vec!["f.yaml".into()], ..set("env.A=True") };
    let (values, diagnostics) = layered_from(&files, "", &inputs, ValuesDialect::Native, Some(schema));
    let expected = r#"{"tags":["1.10","0123","yes","1e3","18446744073709551615"],"port":80,"env":{"A":"True"}}"#;
    assert_eq!((values.unwrap().to_string().as_str(), diagnostics.len()), (expected, 0));
}

#[test]
fn every_schema_failure_is_located_with_its_fix() {
    let schema = r#"{"required": ["name"], "additionalProperties": false, "properties": {"name": {},
        "replicas": {"type": "integer"}, "policy": {"enum": ["Always"]}, "ratio": {"type": "number"},
        "size": {"oneOf": [{"type": "string"}, {"type": "integer", "minimum": 1}]}}}"#;
    let (_, diagnostics) =
        layered("replcas: 1\npolicy: always\nsize: 0\n", &set("ratio=1.5"), ValuesDialect::Native, Some(schema));
    let mut found: Vec<String> = diagnostics
        .iter()
        .map(|error| format!("{} {error}; {}", error.span.as_ref().unwrap(), error.help.as_deref().unwrap_or("-")))
        .collect();
    found.sort();
    assert_eq!(
        found,
        [
            "--set:1:7 ratio must be of type number, not string; use --set-json",
            "values.yaml:1:1 name is required; set it in a values file, or with --set name=…",
            "values.yaml:1:1 replcas is not a value of this package; did you mean `replicas`?",
            "values.yaml:2:9 policy must be one of \"Always\"; did you mean `Always`?",
            "values.yaml:3:7 size must be at least 1; -",
        ]
    );
}

#[test]
fn a_schema_may_use_go_patterns_its_own_url_and_the_network() {
    let schema = r##"{"$id": "https://example.com/s.json", "$defs": {"host": {"pattern": "^[\\w-.]+$"}}, "properties": {
        "host": {"$ref": "https://example.com/s.json#/$defs/host"}, "pod": {"$ref": "https://example.com/pod.json"}}}"##;
    let codes = |values| {
        layered(values, &ValuesInputs::default(), ValuesDialect::Helm, Some(schema))
            .1
            .into_iter()
            .map(|it| it.code.name())
    };
    assert!(codes("{host: a-b.c, pod: 1}").eq(["values-schema"]));
    assert!(codes("host: a b").eq(["values-schema", "invalid-value"]));
}

#[test]
fn sparse_indexes_are_bounded() {
    let argument = (0..100).map(|list| format!("l{list}[65536]=x")).collect::<Vec<_>>().join(",");
    assert_eq!(layered("", &set(&argument), ValuesDialect::Native, None).1[0].code, Code::Limit);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_flag_panics(argument in r#"[ab01é=.,\[\]{}\\" :-]{0,16}"#) {
        let one = vec![argument];
        let inputs =
            ValuesInputs { set: one.clone(), set_json: one.clone(), set_string: one.clone(), set_literal: one, ..ValuesInputs::default() };
        for dialect in [ValuesDialect::Native, ValuesDialect::Helm] {
            let (values, diagnostics) = layered("a: [{b: 1}]", &inputs, dialect, None);
            prop_assert!(values.is_some() || diagnostics.iter().all(|error| error.span.is_some()));
        }
    }

    #[test]
    fn any_escaped_key_and_value_arrive(key in "\\PC{1,8}", value in "(?s).{0,12}") {
        let escaped = |text: &str| text.chars().flat_map(|c| ['\\', c]).collect::<String>();
        let inputs = ValuesInputs { set_string: vec![format!("{}={}", escaped(&key), escaped(&value))], ..ValuesInputs::default() };
        prop_assert_eq!(layered("", &inputs, ValuesDialect::Native, None).0, Some(Node::map([(key, value)])));
    }

    #[test]
    fn the_last_layer_decides(paths in prop::collection::vec("[abc](\\.[abc]){0,2}", 1..6)) {
        let mut values = Node::from(Map::new());
        for (number, path) in (0..).zip(&paths) {
            merge(&mut values, path.rsplit('.').fold(Node::from(number), |inner, key| Node::map([(key, inner)])));
            prop_assert_eq!(values.at(&Path::parse(path)), Some(&Node::from(number)));
        }
        prop_assert_eq!(&over_defaults(&values, &values), &values);
    }
}
