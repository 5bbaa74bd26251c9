//! `unittest`.

use std::fs;
use std::path::Path;

use plimsoll_core::yaml;
use plimsoll_test_support::{Output, Scratch, repository};
use serde_json::Value;

const SNAPSHOTS: &str = "shop/tests/__snapshot__/one_test.yaml.snap";

fn shop() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy(repository("tests/charts/unittest"), "shop");
    scratch
}

/// Runs one suite against the chart's Deployment.
fn run(scratch: &Scratch, tests: &str, flags: &str) -> Output {
    scratch.write("shop/tests/one_test.yaml", format!("templates: [deployment.yaml]\ntests:\n{tests}\n"));
    scratch.plimsoll(&format!("unittest shop -f tests/one_test.yaml {flags}")).run()
}

fn counts(report: &Value) -> [u64; 3] {
    ["passed", "failed", "skipped"].map(|key| report[key].as_u64().unwrap())
}

#[test]
fn every_assertion_and_setting_works() {
    let scratch = shop();
    let report = scratch.plimsoll("unittest shop --strict -o json").ok().json();
    assert_eq!(counts(&report), [60, 0, 1]);
    assert_eq!(report["snapshotsWritten"], Value::Array(Vec::new()));
    assert_eq!(counts(&scratch.plimsoll("unittest shop --with-subchart=false -o json").ok().json()), [59, 0, 1]);
}

#[test]
fn every_assertion_fails_when_it_is_negated() {
    let (scratch, file) = (shop(), "shop/tests/assertions_test.yaml");
    let negated = |text: &str| {
        let mut suite = yaml::parse(text);
        for test in suite.slot("tests").as_list_mut().unwrap() {
            *test.slot("asserts").as_list_mut().unwrap()[0].slot("not") = true.into();
        }
        yaml::to_yaml(&suite)
    };
    scratch.write(file, Vec::from_iter(scratch.read(file).split("\n---\n").map(negated)).join("---\n"));
    let output = scratch.plimsoll("unittest shop -f tests/assertions_test.yaml -o json").exits(1);
    assert_eq!(counts(&output.json()), [0, 52, 0]);
    assert!(output.codes().iter().all(|code| code == "assertion-failed"), "{:?}", output.codes());
}

#[test]
fn what_is_not_understood_or_not_there_never_passes() {
    let scratch = shop();
    for (test, code) in [
        ("asserts: [equals: {path: kind, value: Deployment}]", "invalid-suite"),
        ("asserts: [notEqual: {path: kind, vaule: Deployment}]", "invalid-suite"),
        ("asserts: [{isKind: {of: Deployment}, exists: {path: kind}}]", "invalid-suite"),
        ("asserts: [{isKind: {of: Deployment}, looksRight: {path: kind}}]", "invalid-suite"),
        ("asserts: [{isKind: {of: Deployment}, looksRight: }]", "invalid-suite"),
        ("asserts: [{notEqual: {path: kind}, value: Deployment}]", "invalid-suite"),
        ("asserts: [notEqual: {path: kind, expected: Deployment}]", "invalid-suite"),
        ("asserts: [isKind: {of: Deployment, not: true}]", "invalid-suite"),
        ("asserts: [isKind: {of: Deployment}], hasDocuments: {count: 9}", "invalid-suite"),
        ("set: {mode: broken}, asserts: [failedTemplate: {text: other}]", "invalid-suite"),
        ("asserts: [notContains: {path: a}]", "invalid-suite"),
        ("asserts: [notExists: {path: 'a[b'}]", "invalid-suite"),
        ("asserts: [notMatchRegex: {path: a, pattern: '('}]", "invalid-suite"),
        ("asserts: []", "invalid-suite"),
        ("sets: {}, asserts: [exists: {path: kind}]", "invalid-suite"),
        ("template: service.yaml, asserts: [hasDocuments: {count: 0}]", "no-such-template"),
        ("template: service.yaml, asserts: [notFailedTemplate: {}]", "no-such-template"),
        ("values: [gone.yaml], asserts: [failedTemplate: {}]", "io"),
        ("set: {mode: broken}, asserts: [notExists: {path: a}]", "chart-refused"),
        ("set: {mode: broken}, asserts: [failedTemplate: {errorMessage: the mode}]", "assertion-failed"),
        ("set: {mode: broken}, asserts: [failedTemplate: {errorPattern: 'at <a>: nil'}]", "assertion-failed"),
        ("documentIndex: 1, asserts: [notExists: {path: a}]", "assertion-failed"),
        ("documentSelector: {path: kind, value: Pod}, asserts: [notExists: {path: a}]", "assertion-failed"),
        ("asserts: [notContains: {path: kind, content: a}]", "assertion-failed"),
        ("postRenderer: {cmd: 'false'}, asserts: [failedTemplate: {}]", "post-renderer"),
    ] {
        let output = run(&scratch, &format!("- {{it: t, {test}}}"), "-o json").exits(1);
        assert_eq!((counts(&output.json()), output.codes()), ([0, 1, 0], vec![code.to_owned()]), "{test}");
    }
}

#[test]
fn a_key_that_is_indented_too_far_fails_only_with_strict() {
    let (scratch, test) = (shop(), "- {it: t, asserts: [isKind: {of: Deployment, documentIndex: 0}]}");
    run(&scratch, test, "").exits(0).stderr_has("`documentIndex` has no effect");
    assert_eq!(counts(&run(&scratch, test, "--strict -o json").exits(1).json()), [0, 1, 0]);
}

#[test]
fn a_key_without_effect_on_a_whole_assertion_fails_only_with_strict() {
    let scratch = shop();
    for (test, key) in [
        ("description: d, asserts: [isKind: {of: Deployment}]", "description"),
        ("release: {cluster: a}, asserts: [isKind: {of: Deployment}]", "cluster"),
        ("asserts: [isKind: {of: Deployment, count: 1}]", "count"),
        ("asserts: [{isKind: {of: Deployment}, count: 1}]", "count"),
        ("asserts: [{isKind: {of: Deployment}, comment: why}]", "comment"),
    ] {
        let test = format!("- {{it: t, {test}}}");
        run(&scratch, &test, "").exits(0).stderr_has(&format!("`{key}` has no effect"));
        assert_eq!(counts(&run(&scratch, &test, "--strict -o json").exits(1).json()), [0, 1, 0], "{test}");
        run(&scratch, &test.replace("Deployment", "Pod"), "").exits(1).stderr_has("assertion-failed");
    }
}

#[test]
fn the_keys_of_an_assertion_may_have_any_letter_case() {
    let (scratch, test) = (shop(), "- {it: t, asserts: [equal: {Path: kind, VALUE: Deployment}]}");
    run(&scratch, test, "--strict").exits(0);
    run(&scratch, &test.replace("Deployment", "Pod"), "").exits(1).stderr_has("expected: Pod");
}

#[test]
fn assertions_see_null_defaults_as_in_helm_3_and_the_checks_do_not() {
    let scratch = shop();
    scratch
        .write("shop/values.yaml", "replicas: 1\ntop:\ndb: {enabled: false}\nprobe: {delay: null, port: 1, path: a}");
    let template = "apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data: {probe: {{ toJson .Values.probe | quote }}, top: '{{ hasKey .Values \"top\" }}'}
{{ if hasKey .Values.probe \"delay\" }}unknownField: 1{{ end }}";
    scratch.write("shop/templates/deployment.yaml", template);
    let test = r#"- it: t
  set: {probe.path: null}
  asserts: [equal: {path: data, value: {probe: '{"delay":null,"port":1}', top: "true"}}]"#;
    run(&scratch, test, "--check").exits(0);
}

#[test]
fn a_block_of_text_at_the_end_of_the_output_gains_no_line_end() {
    let scratch = shop();
    for (output, value) in
        [("a: |\n  x", "x"), ("a: |\n  x\n", r"x\n"), ("a: |+\n  x\n\n", r"x\n\n"), ("a: |\n  x\n---\n", r"x\n")]
    {
        scratch.write("shop/templates/deployment.yaml", output);
        run(&scratch, &format!(r#"- {{it: t, asserts: [equal: {{path: a, value: "{value}"}}]}}"#), "").exits(0);
    }
}

#[test]
fn a_failure_shows_the_lines_of_a_text_unless_it_is_secret() {
    let scratch = shop();
    let lines = |middle: &str| format!("{}{middle}\\n{}", "first-words\\n".repeat(9), "last-words\\n".repeat(9));
    let object =
        |start: &str| format!("apiVersion: v1\nmetadata: {{name: a}}\n{start}: {{f: \"{}\"}}", lines("port=81"));
    let test = |path: &str| format!("- {{it: t, asserts: [equal: {{path: {path}, value: \"{}\"}}]}}", lines("port=80"));
    scratch.write("shop/templates/deployment.yaml", object("kind: ConfigMap\ndata"));
    run(&scratch, &test("data.f"), "").exits(1).stderr_has("-  port=80\n").stderr_has("+  port=81\n");
    scratch.write("shop/templates/deployment.yaml", object("kind: Secret\nstringData"));
    run(&scratch, &test("stringData.f"), "").exits(1).never_says("port=81");
    run(&scratch, "- {it: t, asserts: [isEmpty: {path: stringData.f}]}", "").exits(1).never_says("-words");
}

#[test]
fn a_chart_is_tested_without_a_missing_subchart_only_if_that_is_optional() {
    let (scratch, test) = (shop(), "- {it: t, asserts: [isKind: {of: Deployment}]}");
    let chart = scratch.read("shop/Chart.yaml");
    scratch.write("shop/Chart.yaml", format!("{chart}  - {{name: cache, version: 1.0.0, condition: cache.enabled}}"));
    run(&scratch, test, "").exits(0).stderr_has("warning[missing-dependency]");
    run(&scratch, test, "--strict").exits(1);
    scratch.plimsoll("package shop").exits(2).stderr_has("error[missing-dependency]");
    scratch.write("shop/Chart.yaml", format!("{chart}  - {{name: cache, version: 1.0.0}}"));
    run(&scratch, test, "").exits(2).stderr_has("error[missing-dependency]");
}

#[test]
fn a_template_in_a_directory_named_crds_needs_no_prefix() {
    let scratch = shop();
    scratch.write("shop/templates/crds/carts.yaml", "kind: Templated");
    let suites = "templates: [crds/carts.yaml]
tests: [{it: a, asserts: [isKind: {of: Templated}]}]
---
templates: [crds/carts.yaml]
includeCrds: true
tests: [{it: b, asserts: [isKind: {of: CustomResourceDefinition}]}]";
    scratch.write("shop/tests/one_test.yaml", suites);
    assert_eq!(counts(&scratch.plimsoll("unittest shop -f tests/one_test.yaml -o json").ok().json()), [2, 0, 0]);
}

#[test]
fn an_assertion_that_can_never_fail_gets_a_warning() {
    let scratch = shop();
    scratch.write("shop/templates/deployment.yaml", "metadata: {labels: {example.com/tier: web}}");
    let test = |assertion: &str| format!("- {{it: t, asserts: [{assertion}]}}");
    for (assertion, advice) in [
        ("notExists: {path: metadata.labels.example.com/tier}", r#"["example.com/tier"]"#),
        (r"notEqual: {path: metadata.labels.example\.com/tier, value: web}", r#"["example.com/tier"]"#),
        ("isNotType: {path: metadata, type: map}", "map[string]interface {}"),
    ] {
        run(&scratch, &test(assertion), "").exits(0).stderr_has(advice);
        run(&scratch, &test(assertion), "--strict").exits(1);
    }
    run(&scratch, &test(r#"exists: {path: 'metadata.labels["example.com/tier"]'}"#), "--strict").exits(0);
    run(&scratch, &test("notExists: {path: metadata.labels.example.com/other}"), "--strict").exits(0);
}

#[test]
fn a_misspelt_template_or_pattern_is_reported() {
    let scratch = shop();
    let test = "- {it: t, template: servce.yaml, asserts: [notExists: {path: a}]}";
    scratch.write("shop/templates/service.yaml", "kind: Service");
    run(&scratch, test, "").exits(1).stderr_has("did you mean `templates/service.yaml`?");
    let test = "- {it: t, asserts: [notExists: {path: a}]}";
    run(&scratch, test, "-f tests/gone.yaml").exits(0).stderr_has("no file of shop matches tests/gone.yaml");
    for (pattern, status) in [("servce*", 1), ("serv*", 0), ("charts/off/*", 0)] {
        scratch.write("shop/tests/one_test.yaml", format!("templates: ['{pattern}']\ntests:\n{test}"));
        scratch.plimsoll("unittest shop -f tests/one_test.yaml").exits(status);
    }
}

#[test]
fn two_tests_of_one_name_cannot_take_different_snapshots() {
    let scratch = shop();
    let test = |name: &str, replicas: u8| {
        format!("- {{it: {name}, set: {{replicas: {replicas}}}, asserts: [matchSnapshot: {{path: spec.replicas}}]}}\n")
    };
    for flags in ["", "-u"] {
        run(&scratch, &(test("a", 1) + &test("a", 2)), flags).exits(1).stderr_has("rename one");
    }
    for flags in ["-u", ""] {
        run(&scratch, &(test("a", 1) + &test("a", 1) + &test("b", 2)), flags).exits(0);
    }
}

#[test]
fn a_suite_tests_the_dependencies_of_a_package() {
    let scratch = Scratch::new();
    let crd =
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: queues.example.com},
  spec: {group: example.com, names: {kind: Queue, plural: queues}, scope: Namespaced, versions: [{name: v1,
    served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}]}}";
    let package = "{apiVersion: plimsoll/v1, name: top, version: 1.0.0, dependencies: [
  {name: db, repository: 'file://../db', alias: a}, {name: db, repository: 'file://../db', alias: b, condition: both}]}";
    let suite = "templates: [dependencies/b/templates/config.yaml]
tests:
- {it: on, asserts: [equal: {path: metadata.name, value: b}]}
- {it: off, set: {both: false}, asserts: [hasDocuments: {count: 0}]}
---
tests:
- {it: empty, template: dependencies/a/templates/empty.yaml, asserts: [hasDocuments: {count: 0}]}
- {it: no CRDs, asserts: [notEqual: {path: kind, value: CustomResourceDefinition}]}
---
templates: [queue.yaml]
includeCrds: true
tests: [{it: CRDs, template: dependencies/a/crds/queues.yaml, asserts: [isKind: {of: CustomResourceDefinition}]}]
---
templates: [queue.yaml]
tests: [{it: refused, set: {size: big}, asserts: [isKind: {of: Queue}]}]";
    scratch
        .write("db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
        .write("db/crds/queues.yaml", crd)
        .write("db/templates/config.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Chart.Name }}")
        .write("db/templates/empty.yaml", "")
        .write("top/package.yaml", package)
        .write("top/values.yaml", "{both: true, size: 1}")
        .write(
            "top/templates/queue.yaml.j2",
            "apiVersion: example.com/v1\nkind: Queue\nmetadata: {name: q}\nsize: {{ values.size }}",
        )
        .write("top/tests/a_test.yaml", suite);
    assert_eq!(counts(&scratch.plimsoll("unittest top -o json").ok().json()), [6, 0, 0]);
    let checked = scratch.plimsoll("unittest top --check -o json").exits(1);
    assert_eq!((counts(&checked.json()), checked.codes()), ([5, 1, 0], vec!["type".to_owned()]));
}

#[test]
fn a_file_that_cannot_be_read_does_not_stop_the_others() {
    let scratch = shop();
    scratch.write("shop/tests/a_test.yaml", "tests: [");
    assert_eq!(counts(&scratch.plimsoll("unittest shop -o json").exits(2).json()), [60, 0, 1]);
    scratch.plimsoll("unittest shop -o junit").exits(2).stdout_has("errors=\"1\"");
}

#[test]
fn suites_elsewhere_are_named_and_the_advice_runs_them() {
    let scratch = shop();
    fs::create_dir(scratch.path("shop/unittests")).unwrap();
    fs::rename(scratch.path("shop/tests"), scratch.path("shop/unittests/deep")).unwrap();
    scratch.plimsoll("unittest shop -s=false").exits(2).stderr_has("pass -f 'unittests/**/*_test.yaml'");
    assert_eq!(
        counts(&scratch.plimsoll("unittest shop -f 'unittests/**/*_test.yaml' -o json").ok().json()),
        [59, 0, 1]
    );
}

#[test]
fn snapshots_are_written_compared_and_updated() {
    let scratch = shop();
    let test =
        |name: &str, more: &str| format!("- {{it: {name}, {more} asserts: [matchSnapshot: {{path: '..args'}}]}}\n");
    let snapshot = |name: &str, mode: &str| format!("{name}:\n  1: |\n    - --fast\n    - --fast\n    - --{mode}\n");
    run(&scratch, &(test("t10", "") + &test("t9", "") + &test("t8", "")), "").exits(0).stdout_has("wrote");
    let first = snapshot("t8", "plain") + &snapshot("t9", "plain") + &snapshot("t10", "plain");
    assert_eq!(scratch.read(SNAPSHOTS), first);

    let changed = test("t10", "set: {mode: new},") + &test("t9", "skip: {reason: later},");
    run(&scratch, &changed, "").exits(1).stderr_has("- --new").stderr_has("run again with -u");
    assert_eq!(scratch.read(SNAPSHOTS), first);
    run(&scratch, &changed, "-u").exits(0);
    assert_eq!(scratch.read(SNAPSHOTS), snapshot("t9", "plain") + &snapshot("t10", "new"));
    run(&scratch, &changed, "").exits(0).never_says("wrote");

    let long = "n".repeat(130);
    run(&scratch, &test(&long, ""), "-u").exits(0);
    assert_eq!(scratch.read(SNAPSHOTS), format!("? {long}\n: 1: |\n    - --fast\n    - --fast\n    - --plain\n"));
    scratch.write(SNAPSHOTS, "<<<<<<< ours\n");
    run(&scratch, &changed, "-u").exits(2);
    assert_eq!(scratch.read(SNAPSHOTS), "<<<<<<< ours\n");
}

#[test]
fn values_of_the_command_line_rank_between_those_of_suite_and_test() {
    let scratch = shop();
    scratch.write("mine.yaml", "replicas: 7\n");
    let tests = "- {it: a, asserts: [equal: {path: spec.replicas, value: 7}]}
- {it: b, values: [two.yaml], asserts: [equal: {path: spec.replicas, value: 2}]}";
    run(&scratch, tests, "-v mine.yaml --verbose").exits(0);
    assert_eq!(counts(&run(&scratch, tests, "--failfast -o json").exits(1).json()), [0, 1, 0]);
}

#[test]
fn check_finds_what_a_server_would_refuse() {
    let scratch = shop();
    run(&scratch, "- {it: t, asserts: [isKind: {of: Deployment}]}", "--check").exits(0);
    let test = "- {it: t, set: {labels.a: b c}, asserts: [isKind: {of: Deployment}]}";
    run(&scratch, test, "").exits(0);
    run(&scratch, test, "--check").exits(1).stderr_has("templates/deployment.yaml:6").stderr_has("in this test");
}

#[test]
fn check_takes_more_crds() {
    let scratch = Scratch::new();
    scratch.copy(repository("templates/jobset"), "p").copy(repository("examples/jobset"), "example");
    scratch.plimsoll("unittest p --check").ok().stderr_has("no schema is known for jobset").stderr_has("--schemas");
    scratch.plimsoll("unittest p --check --schemas example/crd.yaml").ok().never_says("no schema is known for jobset");
    scratch.plimsoll("unittest p --check --schemas cluster").exits(2).stderr_has("never contact a cluster");
}

#[test]
fn a_test_may_quote_the_commonest_errors_of_go() {
    let scratch = shop();
    for (action, expectation) in [
        (".Values.a.b", "errorPattern: 'nil pointer evaluating interface {}.b'"),
        (
            "upper .Values.ports",
            r#"errorMessage: 'executing "x" at <y>: wrong type for value; expected string; got []interface {}'"#,
        ),
        (".Values.a.b", r#"errorPattern: 'executing "x" at <.Values.a.b>: nil pointer evaluating .*b'"#),
        (r#"include "gone" ."#, "errorPattern: 'no template .gone. associated'"),
        (r#"fail "(a)""#, r#"errorPattern: "^\(a\)$""#),
    ] {
        scratch.write("shop/templates/deployment.yaml", format!("a: {{{{ {action} }}}}"));
        run(&scratch, &format!("- {{it: t, asserts: [failedTemplate: {{{expectation}}}]}}"), "--strict").exits(0);
    }
}

/// As in Go. A published suite depends on the length that this gives a certificate.
#[test]
fn only_an_authority_has_a_key_identifier() {
    let scratch = shop();
    let template = r#"{{ $key := genPrivateKey "ecdsa" }}
leaf: {{ (genSelfSignedCertWithKey "a" nil nil 1 $key).Cert | quote }}
authority: {{ (genCAWithKey "a" 1 $key).Cert | quote }}"#;
    scratch.write("shop/templates/deployment.yaml", template);
    run(&scratch, "- {it: t, asserts: [matchSnapshot: {}]}", "").exits(0);
    let snapshot = yaml::parse(yaml::parse(&scratch.read(SNAPSHOTS))["t"]["1"].as_str().unwrap());
    for (name, has_identifier) in [("leaf", false), ("authority", true)] {
        let text =
            scratch.run(Path::new("openssl"), "x509 -noout -text").stdin(snapshot[name].as_str().unwrap()).ok().stdout;
        assert_eq!(text.contains("Subject Key Identifier"), has_identifier, "{text}");
        assert!(text.contains(if has_identifier { "CA:TRUE" } else { "CA:FALSE" }), "{text}");
    }
}

#[test]
fn a_failure_does_not_show_a_secret() {
    let scratch = shop();
    let suite = "tests:
- {it: a, template: secret.yaml, asserts: [equal: {path: data.password, value: x, decodeBase64: true}]}
- {it: b, template: secret.yaml, asserts: [notExists: {path: data}]}";
    scratch.write("shop/tests/one_test.yaml", suite);
    for format in ["text", "json", "junit"] {
        let output = scratch.plimsoll("unittest shop -f tests/one_test.yaml -o").arg(format).exits(1);
        output.never_says("first-password").never_says("Zmlyc3QtcGFzc3dvcmQ");
    }
    scratch.plimsoll("unittest shop -f tests/one_test.yaml --show-secrets").exits(1).stderr_has("first-password");
}

#[test]
fn a_failure_shows_no_short_secret_no_line_of_one_and_no_earlier_one() {
    let scratch = shop();
    let template = r#"{apiVersion: v1, kind: Secret, metadata: {name: a},
  stringData: {pin: "x{{ .Values.pin }}", file: "user=me\npass={{ .Values.pin }}\n"}}"#;
    scratch.write("shop/templates/deployment.yaml", template);
    let test = |pin: &str, assertion: &str| {
        scratch.write("shop/tests/pin.yaml", format!("pin: {pin}"));
        format!("- {{it: t, values: [pin.yaml], asserts: [{assertion}]}}")
    };
    run(&scratch, &test("zq1", "matchSnapshot: {}"), "").exits(0);
    for assertion in [
        "matchSnapshot: {}",
        "isEmpty: {path: stringData}",
        "equal: {path: stringData.pin, value: a}",
        "notExists: {path: ..file}",
        "equalRaw: {value: a}",
    ] {
        run(&scratch, &test("zq2", assertion), "").exits(1).never_says("zq").stderr_has("--show-secrets");
        run(&scratch, &test("zq2", assertion), "--show-secrets").exits(1).stderr_has("zq2");
    }
    run(&scratch, &test("zq2", "equal: {path: metadata.name, value: b}"), "").exits(1).stderr_has("actual: a");
}

#[test]
fn the_suite_of_a_subchart_runs_no_program_unless_allowed() {
    let scratch = shop();
    let suite = "{postRenderer: {cmd: tee, args: [ran]}, tests: [{it: t, asserts: [isKind: {of: ConfigMap}]}]}";
    scratch.write("shop/charts/db/tests/one_test.yaml", suite);
    scratch.plimsoll("unittest shop -f tests/one_test.yaml").exits(1).stderr_has("pass --allow-exec");
    assert!(!scratch.path("ran").exists());
    scratch.plimsoll("unittest shop -f tests/one_test.yaml --allow-exec").ok();
    assert!(scratch.path("ran").exists());
}

#[test]
fn a_chart_can_print_the_suites() {
    let scratch = shop();
    scratch.write("shop/more/Chart.yaml", "{apiVersion: v2, name: more, version: 1.0.0}");
    let template = "{{- range list 2 3 }}
---
suite: replicas
templates: [deployment.yaml]
tests: [{it: t, set: {replicas: {{ . }} }, asserts: [matchSnapshot: {path: spec.replicas}]}]
{{- end }}";
    scratch.write("shop/more/templates/a.yaml", template);
    let report = scratch.plimsoll("unittest shop -f none --chart-tests-path more -o json").ok().json();
    assert_eq!(counts(&report), [2, 0, 0]);
    assert_eq!(scratch.read("shop/more/templates/__snapshot__/a.yaml_1.snap"), "t:\n  1: |\n    3\n");
    scratch.plimsoll("unittest shop -f none --chart-tests-path more").ok().never_says("wrote");
}

#[test]
fn the_built_in_packages_pass_their_suites_and_do_not_hold_them() {
    let scratch = Scratch::new();
    scratch.copy(repository("templates"), "templates");
    for name in ["awx", "descheduler", "jobset", "machine-health-check", "node-health-check"] {
        let report = scratch.plimsoll(&format!("unittest templates/{name} --check -o json")).ok().json();
        assert!(counts(&report)[0] >= 3, "{name}");
    }
    scratch.plimsoll("init copy --from builtin:jobset").ok();
    assert!(!scratch.path("copy/tests").exists());
}
