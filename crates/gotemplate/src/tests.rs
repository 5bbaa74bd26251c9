//! What cannot be compared with Helm: positions, warnings, limits and robustness. `tests/cli/chart_functions.rs`
//! compares results.

use plimsoll_core::yaml;
use plimsoll_core::yaml::Dialect;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::CachedHost;

/// Small enough that a test reaches it at once.
const STEPS: usize = 2_000_000;

const HELPERS: &str = r#"{{ define "labels" -}}
app: web
tier: {{ .Values.tier }}
zone: east
{{ end }}
{{ define "inner" }}{{ .Values.absent.key }}{{ end }}
{{ define "outer" }}{{ include "inner" . }}{{ end }}"#;

const VALUES: &str =
    "tier: front\npassword: 8675309\nimage: {tag: a}\nsnippet: |\n  fine\n  then {{ .Values.tier.name }}\n";

fn run(host: &dyn Host, values: &Arc<Source>, template: &str) -> Result<TemplateOutput> {
    let values = yaml::read(values, Dialect::Values, &mut Default::default())?.remove(0);
    let mut engine = Engine { budget: TemplateBudget::new(STEPS), ..Engine::new(host) };
    engine.add("helpers", Source::file("_helpers.tpl", HELPERS))?;
    engine.add("main", Source::file("main.yaml", template))?;
    engine.execute("main", &GoValue::map([("Values", GoValue::from_node(&values, Integers::Float64))]))
}

fn render(template: &str) -> Result<TemplateOutput> {
    run(&CachedHost::offline(), &Source::file("values.yaml", VALUES), template)
}

#[track_caller]
fn failure(template: &str) -> Diagnostic {
    render(template).err().unwrap_or_else(|| panic!("no error from {template}"))
}

/// The place, the message and the help on one line, and then the callers.
fn summary(error: &Diagnostic) -> String {
    let callers: String = error.related.iter().map(|(span, _)| format!(" < {span}")).collect();
    format!("{} {}; {}{callers}", error.span.as_ref().unwrap(), error.message, error.help.as_deref().unwrap_or("-"))
}

#[test]
fn output_leads_back_to_the_line_that_printed_it() {
    let template =
        "a: {{ .Values.none }}one\nlabels:\n  {{- include \"labels\" . | trim | nindent 2 }}\nb: {{ .Values.none }}two";
    let output = render(template).unwrap().source;
    assert_eq!(output.text(), "a: one\nlabels:\n  app: web\n  tier: front\n  zone: east\nb: two");
    let origin =
        |word: &str| output.text().find(word).map(|at| output.span(at..at + word.len()).written().to_string()).unwrap();
    assert_eq!(
        ["one", "labels", "web", "tier", "front", "zone", "two"].map(origin),
        [
            "main.yaml:1:22",
            "main.yaml:2:1",
            "_helpers.tpl:2:6",
            "_helpers.tpl:3:1",
            "_helpers.tpl:3:7",
            "_helpers.tpl:4:1",
            "main.yaml:4:22"
        ]
    );
}

#[test]
fn errors_say_where_and_how_to_fix() {
    let cases = [
        (
            "{{ .Values.imgae.tag }}",
            "main.yaml:1:4 `.Values.imgae` is not set, so it has no field `tag`; did you mean `image`?",
        ),
        ("{{ range list 1 }}{{ .Values.a }}{{ end }}", "inside `range` or `with`, write `$.Values`"),
        ("{{ with .Values.image }}{{ .Values.a }}{{ end }}", "inside `range` or `with`, write `$.Values`"),
        (
            "{{ .Values.password | b64enc }}",
            "main.yaml:1:4 `b64enc` needs a string here, and got a number (float64); put the value in quotes",
        ),
        ("\n{{ toYAML . }}", "main.yaml:2:4 there is no function `toYAML`; did you mean `toYaml`?"),
        ("{{ include \"lables\" . }}", "no template is named `lables`; did you mean `labels`?"),
        ("{{ if 1 }}\n{{ range list }}\n{{ end }}", "main.yaml:1:1 this block is never closed"),
        (r#"{{ fail "\nCHECKS:\n\ndb: no host\n  set one" }}"#, "main.yaml:1:4 CHECKS: db: no host; -"),
        (
            "{{ .Values.a-b }}",
            "main.yaml:1:13 expected a space or the end of the name, found `-`; read such a key with `index`",
        ),
        ("a: {{ trunc 1 \"é\" }}", "main.yaml:1:4 this prints bytes that are not UTF-8"),
        ("\n{{ include \"outer\" . }}", "`(.Values.absent).key` < _helpers.tpl:7:24 < main.yaml:2:4"),
        (
            "{{ tpl .Values.snippet . }}",
            "values.yaml:6:11 `.Values.tier` is a string, so it has no field `name`; - < main.yaml:1:4",
        ),
        ("\n{{ tpl (print \"{{\" \"}}\") . }}", "main.yaml:2:4 expected a value or a function"),
    ];
    for (template, expected) in cases {
        let summary = summary(&failure(template));
        assert!(summary.contains(expected), "{template}: {summary}");
    }
}

#[test]
fn errors_never_show_a_value() {
    let functions = functions::names().into_iter().filter(|name| !["fail", "required", "include"].contains(name));
    for name in functions.filter(|name| !is_slow(name)) {
        for argument in ["\"(hunter2\"", "(list \"(hunter2\")", "(dict \"host\" (list \"hunter2\"))"] {
            for count in 1..=3 {
                if let Err(error) = render(&format!("{{{{ {name}{} }}}}", format!(" {argument}").repeat(count))) {
                    assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
                }
            }
        }
    }
    let encrypted = Source::new(SourceKind::Decrypted, "secrets.yaml", "password: a{{hunter2}}");
    let error = run(&CachedHost::offline(), &encrypted, "{{ tpl .Values.password . }}").err().unwrap();
    assert!(error.sensitive && !format!("{error:?}").contains("hunter2"), "{error:?}");
}

#[test]
fn only_chance_and_time_that_reach_the_output_are_reported() {
    let volatile = |template: &str| {
        let calls = render(template).unwrap().volatile;
        calls.iter().map(|call| format!("{} {}", call.function, call.span.column())).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(volatile("{{ randAlphaNum 10 | b64enc | quote }}"), "randAlphaNum 4");
    assert_eq!(volatile("{{ dict \"a\" (list uuidv4) | toYaml | fromYaml | toJson | nindent 2 }}"), "uuidv4 19");
    assert_eq!(
        volatile("{{ define \"d\" }}{{ now | date \"15:04\" }}{{ end }}{{ include \"d\" . | sha256sum }}"),
        "now 20"
    );
    assert_eq!(volatile("{{ range 3 }}{{ tpl \"{{ now.Unix }}\" . }}{{ end }}"), "now 17");
    assert_eq!(volatile("{{ .Values.tier | default (randAlphaNum 10) | b64enc }}"), "");
    assert_eq!(volatile("{{ $key := randAlpha 9 }}{{ $_ := set .Values $key 1 }}{{ .Values.tier }}{{ len $key }}"), "");
    assert_eq!(volatile("{{ date \"2006\" 0 }}"), "");
}

#[test]
fn a_second_render_repeats_and_another_run_does_not() {
    let template =
        r#"{{ randAlphaNum 20 }} {{ uuidv4 }} {{ now }} {{ (genCAWithKey "a" 1 (genPrivateKey "ecdsa")).Cert }}"#;
    let text =
        |host: &CachedHost| run(host, &Source::file("values.yaml", VALUES), template).unwrap().source.text().to_owned();
    let host = CachedHost::offline();
    assert_eq!(text(&host), text(&host));
    assert_ne!(text(&host)[..20], text(&CachedHost::offline())[..20]);
}

#[test]
fn lookup_gives_what_the_cluster_holds() {
    let host =
        CachedHost::with_cluster(|query| Ok((query.name == "db").then(|| yaml::parse("spec: {replicas: 1000000}"))));
    let template = r#"{{ (lookup "v1" "Pod" "ns" "db").spec.replicas }} {{ lookup "v1" "Pod" "ns" "other" }}"#;
    assert_eq!(run(&host, &Source::file("values.yaml", VALUES), template).unwrap().source.text(), "1000000 map[]");
}

#[test]
fn what_has_no_end_is_refused() {
    let doubled = "{{ $x := list 1 }}{{ range 60 }}{{ $x = list $x $x }}{{ end }}";
    let cycles = r#"{{ $a := dict }}{{ $b := dict }}{{ $_ := set $a "k" $a }}{{ $_ := set $b "k" $b }}"#;
    let cases = [
        "{{ range 9000000000 }}{{ end }}".into(),
        "{{ until 9000000000 }}".into(),
        "{{ seq 9000000000 }}".into(),
        "{{ repeat 9000000000 \"a\" }}".into(),
        "{{ indent 9000000000 \"a\" }}".into(),
        "{{ randAlpha 9000000000 }}".into(),
        "{{ printf \"%999999v\" (until 100) }}".into(),
        "{{ $s := repeat 20000 \"a\" }}{{ replace \"a\" $s $s }}".into(),
        "{{ $s := repeat 20000 \"a\" }}{{ regexReplaceAll \".+\" $s (repeat 9000 \"$0\") }}".into(),
        "{{ $s := \"a\" }}{{ range 60 }}{{ $s = print $s $s }}{{ end }}".into(),
        "{{ $s := repeat 999999 \"a\" }}{{ range 100 }}{{ $s }}{{ end }}".into(),
        "{{ define \"a\" }}{{ template \"a\" }}{{ end }}{{ template \"a\" }}".into(),
        "{{ tpl \"{{ tpl . . }}\" \"{{ tpl . . }}\" }}".into(),
        format!("{{{{ {} }}}}", "(".repeat(100_000)),
        "{{ if 1 }}".repeat(100_000),
        format!("{doubled}{{{{ $x }}}}"),
        format!("{doubled}{{{{ deepCopy $x }}}}"),
        format!("{cycles}{{{{ toYaml $a }}}}"),
        format!("{cycles}{{{{ merge $a $b }}}}"),
        format!("{cycles}{{{{ deepEqual $a $b }}}}"),
    ];
    for template in cases {
        let error = failure(&template);
        assert_eq!((error.code.name(), error.span.is_some()), ("limit", true), "{template:.80}: {}", error.message);
    }
}

#[test]
fn a_very_deep_value_is_dropped_without_recursion() {
    let template = r#"{{ $x := 0 }}{{ range 50000 }}{{ $x = list (dict "k" $x) }}{{ end }}{{ len $x }}"#;
    assert_eq!(render(template).unwrap().source.text(), "1");
}

#[test]
fn the_chart_that_is_compared_with_helm_calls_every_function() {
    let chart = plimsoll_test_support::repository("tests/charts/functions");
    let files = std::fs::read_dir(chart.join("cases")).unwrap().map(|entry| entry.unwrap().path());
    let text: String =
        files.chain([chart.join("failures.txt")]).map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let words: std::collections::HashSet<_> = text.split([' ', '(', ')']).collect();
    assert_eq!(functions::names().into_iter().filter(|name| !words.contains(name)).collect::<Vec<_>>(), [""; 0]);
}

fn is_slow(function: &str) -> bool {
    function.starts_with("gen") || ["bcrypt", "htpasswd", "derivePassword"].contains(&function)
}

fn config() -> ProptestConfig {
    let defaults = ProptestConfig::default();
    ProptestConfig { cases: defaults.cases * 8, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..defaults }
}

/// An error has to point into a file.
fn check(template: &str) {
    if let Err(error) = render(template) {
        assert!(error.span.as_ref().is_some_and(|span| span.source().kind() == SourceKind::File), "{error:?}");
    }
}

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "{{", "{{ ", "{{- ", "}}", " }}", " -}}", "{{ end }}", "{{ else }}", "{{ if . }}", "{{ range $i, $v := list 1 2 }}", "/*", "*/",
    " ", "\n", "if ", "with ", "range ", "else ", "define ", "block ", "template ", "break", "$", "$v", " := ", " = ", ",", "|", "(",
    ")", ".", ".Values", ".é", "\"", "\"a\"", "`", "'", "\\", "1", "-", "0x", "e", "_", "nil", "print ", "and ", "é", "<no value>",
];

#[rustfmt::skip]
const ARGUMENTS: &[&str] = &[
    "0", "1", "-1", "3", "7", "9223372036854775807", "-9223372036854775808", "1.5", "1e300", "(float64 \"NaN\")", "true", "nil",
    "\"\"", "\"a\"", "\"é b_C\"", "\" \\xff\\n\"", "\"%[2]*.*x%\"", "\"2006 _2 .000 Z07\"", "\"1.2.3\"", "\"1h\"", "\"a: [1]\"", "\".*\"",
    "\"//[a:%\"", "list", "(list 1 \"a\" nil)", "dict", ".Values", ".Values.none", "now", "(semver \"1\")", "(include \"labels\" .)",
];

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_text_breaks_the_parser(tokens in prop::collection::vec(select(TOKENS), 0..16)) {
        check(&tokens.concat());
    }

    #[test]
    fn no_arguments_break_a_function(
        name in select(functions::names()).prop_filter("slow", |name| !is_slow(name)),
        arguments in prop::collection::vec(select(ARGUMENTS), 3),
    ) {
        for count in 1..=arguments.len() {
            check(&format!("{{{{ {name} {} }}}}", arguments[..count].join(" ")));
        }
    }

    #[test]
    fn to_yaml_reads_back_as_the_same_text(text in "([ -~]|[ \n\t:#'\"é😀\u{85}\u{7f}]| words in a row){0,24}") {
        let literal = format::quote(text.as_bytes());
        let template = format!("{{{{ $v := dict {literal} (list {literal}) }}}}{{{{ print (toYaml $v) \"\\n\" | fromYaml | deepEqual $v }}}}");
        prop_assume!(text != "<<");
        let output = render(&template).unwrap();
        prop_assert_eq!(output.source.text(), "true");
    }
}
