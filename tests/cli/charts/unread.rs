//! Values that do nothing, what a chart does by itself, and objects that can never run.

use plimsoll_test_support::Scratch;

use super::mistakes::reported;
use super::{chart, printing};

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n";

/// The headline of each diagnostic that these values earn.
fn headlines(scratch: &Scratch, values: &str) -> Vec<String> {
    let output = scratch.write("v.yaml", values).plimsoll("render c -f v.yaml").ok();
    let is_headline = |line: &&str| line.starts_with("warning[") || line.starts_with("note[");
    output.stderr.lines().filter(is_headline).map(|line| line.split_once("]: ").unwrap().1.to_owned()).collect()
}

fn unused(key: &str) -> String {
    format!("{key} is set, but the chart does not use it")
}

/// Each template is in a branch that is not taken, so no render can show that it reads `a.used`.
#[test]
fn a_key_is_followed_however_a_template_reaches_it() {
    let helpers = r#"
        {{ define "arg" }}{{ .section.used }}{{ end }}
        {{ define "args" }}{{ (index . 1).used }}{{ (first .).Release.Name }}{{ end }}
        {{ define "fill" }}{{ $_ := set .out "x" .from }}{{ end }}
        {{ define "c.named" }}{{ .Values.a.used }}{{ end }}
        {{ define "down" }}{{ if .n }}{{ include "down" (dict "n" (sub .n 1) "top" .top) }}{{ end }}
        {{ .top.Values.a.used }}{{ end }}"#;
    for template in [
        "{{ with .Values.a }}{{ .used }}{{ end }}",
        "{{ $x := .Values.b }}{{ if .Release.IsUpgrade }}{{ $x = $.Values.a }}{{ end }}{{ $x.used }}",
        r#"{{ index .Values "a" "used" }}"#,
        r#"{{ range list "a" "b" }}{{ (get $.Values .).used }}{{ end }}"#,
        "{{ range $name, $section := .Values }}{{ $section.used }}{{ end }}",
        r#"{{ dig "a" "used" "" .Values.AsMap }}"#,
        r#"{{ hasKey .Values.a "used" }}"#,
        "{{ (.Values.a | default dict).used }}",
        "{{ (mergeOverwrite (deepCopy .Values.b) .Values.a).used }}",
        r#"{{ toYaml (pick .Values.a "used") }}"#,
        r#"{{ $_ := set .Values.b "x" .Values.a }}{{ .Values.b.x.used }}"#,
        r#"{{ include "arg" (dict "section" .Values.a "top" $) }}"#,
        r#"{{ template "args" (list $ .Values.a) }}"#,
        r#"{{ $d := dict }}{{ include "fill" (dict "out" $d "from" .Values.a) }}{{ $d.x.used }}"#,
        r#"{{ include (printf "%s.named" .Chart.Name) . }}"#,
        r#"{{ include (print .Release.Name ".named") . }}"#,
        r#"{{ include "down" (dict "n" 5 "top" $) }}"#,
        r#"{{ include "arg" ("section" .Values.a.used "top" $) }}"#,
        r#"{{ tpl "{{ .used }}" .Values.a }}"#,
        r#"{{ tpl (printf "{{ .Values.%s.used }}" "a") . }}"#,
        r#"{{ tpl (print "{{ .Values." .Release.Name ".used }}") . }}"#,
    ] {
        let scratch = Scratch::new();
        let template = format!("{{{{ if .Values.on_ }}}}{template}{{{{ end }}}}");
        chart(&scratch, "c", "", &[("templates/_helpers.tpl", helpers), ("templates/a.yaml", &template)]);
        let mut found = headlines(&scratch, "a: {used: 1, other: 2}");
        found.retain(|headline| headline != "a.used has no effect while on_ is not set");
        assert_eq!(found, [unused("a.other")], "{template}");
    }
}

#[test]
fn tpl_reads_what_values_and_files_name() {
    let scratch = Scratch::new();
    let template = r#"{{ if .Values.b }}{{ tpl .Values.text . }}{{ tpl (.Files.Get "f") . }}{{ end }}"#;
    chart(&scratch, "c", "", &[("templates/a.yaml", template), ("f", "{{ .Values.inFile }}")]);
    let found = headlines(&scratch, "text: '{{ .Values.inText }}'\ninText: 1\ninFile: 1\nnowhere: 1");
    assert_eq!(found, ["text has no effect while b is not set".into(), unused("nowhere")]);
}

#[test]
fn a_key_that_changes_the_output_is_never_called_unused() {
    let scratch = Scratch::new();
    let computed = r#"index .Values (lower "HIDDEN")"#;
    chart(&scratch, "c", "", &[("templates/a.yaml", &printing(&[computed, "empty .Values.section"]))]);
    assert_eq!(headlines(&scratch, "hidden: 1\nsection: {any: 1}\nidle: 1"), [unused("idle")]);
}

#[test]
fn a_default_that_nothing_reads_is_reported_only_if_it_is_changed() {
    let scratch = Scratch::new();
    let template = "{{ range .Values.hosts }}{{ $_ := print .name }}{{ end }}";
    chart(&scratch, "c", "", &[("values.yaml", "old: {size: 1}"), ("templates/a.yaml", template)]);
    assert_eq!(headlines(&scratch, "old: {size: 1}"), [""; 0]);
    assert_eq!(headlines(&scratch, "old: {size: 2}"), [unused("old")]);
    assert_eq!(headlines(&scratch, "hosts: [{name: a}, {nmae: b}]"), [unused("hosts[1].nmae")]);
}

#[test]
fn a_secret_under_the_wrong_key_is_not_shown() {
    let scratch = Scratch::new();
    chart(&scratch, "c", "", &[("templates/a.yaml", "{{ $_ := print .Values.password }}")]);
    let output = scratch.plimsoll("render c --set pasword=hunter2 --set size=1,db.token=hunter3").ok();
    output.stderr_has("did you mean `password`").stderr_has(&unused("size")).never_says("hunter");
}

#[test]
fn a_note_names_the_switch() {
    let scratch = Scratch::new();
    let template = r#"{{ if and .Values.a.on_ .Values.a.x }}{{ end }}
        {{ if .Values.secret }}{{ else }}{{ $_ := print .Values.password }}{{ end }}
        {{ if eq .Values.mode "ha" }}{{ .Values.replicas }}{{ end }}"#;
    chart(&scratch, "c", "", &[("values.yaml", "{a: {on_: false}, mode: single}"), ("templates/a.yaml", template)]);
    for (values, note) in [
        ("a: {x: 1}", "a.x has no effect while a.on_ is false"),
        ("{secret: s, password: p}", "password has no effect while secret is set"),
        ("replicas: 3", "replicas has no effect while mode keeps its value"),
    ] {
        assert_eq!(headlines(&scratch, values), [note]);
        scratch.plimsoll("render c -f v.yaml --strict").ok();
    }
    assert_eq!(headlines(&scratch, "{a: {on_: true, x: 1}, password: p}"), [""; 0]);
}

#[test]
fn subcharts_are_known_by_their_aliases_and_conditions() {
    let scratch = Scratch::new();
    let dependencies = "dependencies:\n- {name: db, version: 1.0.0, alias: one, condition: one.enabled}\n\
                        - {name: db, version: 1.0.0, alias: two, tags: [extra]}\n";
    chart(&scratch, "c", dependencies, &[("values.yaml", "{global: {zone: a}, tags: {extra: false}}")]);
    let template = printing(&[".Values.size", ".Values.global.zone"]);
    chart(&scratch, "c/charts/db", "", &[("templates/a.yaml", &template)]);
    for (values, expected) in [
        ("{one: {enabled: true, size: 1}, global: {zone: b}, tags: {extra: true}}", vec![]),
        ("db: {size: 1}", vec![unused("db")]),
        ("global: {region: b}", vec![unused("global.region")]),
        (
            "two: {size: 1, sise: 1}",
            vec!["two.size has no effect while tags.extra is false".into(), unused("two.sise")],
        ),
        ("one: {enabled: false, size: 1}", vec!["one.size has no effect while one.enabled is false".into()]),
        (
            "one: {global: {zone: b}}",
            vec!["one.global.zone has no effect: a global of the parent chart overrides it".into()],
        ),
    ] {
        assert_eq!(headlines(&scratch, values), expected, "{values}");
    }
}

#[test]
fn defaults_that_helm_ignores_get_advice_that_works() {
    let scratch = Scratch::new();
    chart(
        &scratch,
        "c",
        "dependencies: [{name: mid, version: 1.0.0}]",
        &[("values.yaml", "mid: {probe: {get: null}}")],
    );
    let dependency = "dependencies: [{name: low, version: 1.0.0, alias: other, condition: other.enabled}]";
    let files = [("values.yaml", "probe: {get: path}"), ("templates/a.yaml", &printing(&[".Values.probe"]))];
    chart(&scratch, "c/charts/mid", dependency, &files);
    let files = [("values.yaml", "enabled: false"), ("templates/a.yaml", &printing(&["1"]))];
    chart(&scratch, "c/charts/mid/charts/low", "", &files);
    let advice = ["--set mid.probe.get=null", "--set mid.other.enabled=false"];
    scratch
        .plimsoll("render c")
        .ok()
        .stdout_has("path")
        .stdout_has("other")
        .stderr_has(advice[0])
        .stderr_has(advice[1]);
    scratch.plimsoll(&format!("render c --strict {}", advice.join(" "))).ok().never_says("path").never_says("other");
}

#[test]
fn text_for_a_boolean_is_reported_only_if_it_acts_as_true() {
    let scratch = Scratch::new();
    let template = format!("{CONFIG_MAP}  a: '{{{{ if .Values.tested }}}}on{{{{ end }}}} {{{{ .Values.printed }}}}'");
    chart(&scratch, "c", "", &[("values.yaml", "{tested: true, printed: true}"), ("templates/a.yaml", &template)]);
    for values in ["tested: flase", "tested: 'false'"] {
        assert_eq!(reported(&scratch, values), ["text-for-boolean v.yaml:1:9"]);
    }
    assert_eq!(reported(&scratch, "{tested: 'true', printed: 'false'}"), [""; 0]);

    let template = format!("{CONFIG_MAP}  a: '{{% if values.tls %}}on{{% endif %}}'");
    scratch.write("j/package.yaml", "{apiVersion: plimsoll/v1, name: j, version: 1.0.0}");
    scratch.write("j/values.yaml", "tls: true").write("j/templates/a.yaml.j2", template);
    scratch.plimsoll("render j --set tls=flase").ok().stderr_has("warning[text-for-boolean]");
}

#[test]
fn a_generated_value_that_the_chart_keeps_passes_strict_unless_lookup_cannot_work() {
    let scratch = Scratch::new();
    let kept = r#"  a: {{ (lookup "v1" "ConfigMap" "" "a").data | default dict | dig "a" (randAlpha 9) | quote }}"#;
    chart(&scratch, "c", "deprecated: true\n", &[("templates/a.yaml", &format!("{CONFIG_MAP}{kept}"))]);
    scratch.plimsoll("render c --strict").ok().stderr_has("note[unstable-output]").stderr_has("note[deprecated-chart]");
    for flags in ["--for argocd", "--output-dir out", "--is-upgrade"] {
        scratch.plimsoll(&format!("render c --strict {flags}")).exits(2).stderr_has("error[unstable-output]");
    }
}

#[test]
fn a_repeated_key_is_a_note_unless_the_user_brings_it() {
    let scratch = Scratch::new();
    let template = format!(
        "{CONFIG_MAP}  a: x\n  a: z\n  b: x\n{{{{ with .Values.more }}}}{{{{ toYaml . | indent 2 }}}}{{{{ end }}}}"
    );
    chart(&scratch, "c", "", &[("templates/a.yaml", &template)]);
    scratch.plimsoll("render c --strict --set more.c=z").ok().stderr_has("note[duplicate-key]");
    scratch.plimsoll("render c --strict --set more.b=z").exits(2).stderr_has("error[duplicate-key]");
}

#[test]
fn only_misprints_are_called_so() {
    let scratch = Scratch::new();
    let is_misprinted = |text: &str| {
        scratch.write("a.yaml", format!("{CONFIG_MAP}  a: {}", serde_json::json!(text)));
        scratch.plimsoll("check a.yaml").ok().stderr.contains("warning[misprinted]")
    };
    for text in
        ["app:%!s(int64=7)", "a%!(EXTRA string=b)", "host: <no value>", "4.4e+07", "a: 1\nmax = 1e+06\n", "1e+06Mi"]
    {
        assert!(is_misprinted(text), "{text}");
    }
    for text in ["100%!", r#"{{ ne .a "<no value>" }}"#, "bytes > 1e+06", "1e+03", "1.2345678e+06", "ab1e+06", "1e+99"]
    {
        assert!(!is_misprinted(text), "{text}");
    }
    // `%!s(int64=7)`
    scratch.write("s.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: JSFzKGludDY0PTcp}}");
    scratch.plimsoll("check s.yaml").ok().stderr_has("warning[misprinted]").never_says("JSFz");
}

#[test]
fn a_hook_that_needs_what_comes_after_it_is_found_offline() {
    let scratch = Scratch::new();
    let template = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: app, annotations: {{ toJson .Values.account }} }\n\
        ---\napiVersion: v1\nkind: Pod\nmetadata: {name: migrate, annotations: {helm.sh/hook: pre-install}}\n\
        spec: {serviceAccountName: app, containers: [{name: a, image: a}]}\n";
    chart(&scratch, "c", "", &[("values.yaml", "account: {}"), ("templates/a.yaml", template)]);
    scratch.plimsoll("render c").ok().stderr_has("warning[hook-dependency]").stderr_has("only after the hooks");
    scratch.plimsoll("render c --strict --is-upgrade").ok();
    let weighted = |weight: i32| format!("account: {{helm.sh/hook: pre-install, helm.sh/hook-weight: '{weight}'}}");
    assert!(matches!(&headlines(&scratch, &weighted(1))[..], [only] if only.ends_with("a hook that runs later")));
    assert_eq!(headlines(&scratch, &weighted(-1)), [""; 0]);
}

#[test]
fn a_value_in_the_wrong_case_is_found_only_if_that_matters() {
    let is_reported = |expression: &str| {
        let scratch = Scratch::new();
        chart(&scratch, "c", "", &[("templates/a.yaml", &printing(&[expression]))]);
        headlines(&scratch, "kind: Daemonset").iter().any(|headline| headline.starts_with("kind matches none"))
    };
    assert!(is_reported(r#"eq .Values.kind "Deployment" "DaemonSet""#));
    assert!(is_reported(r#"has .Values.kind (list "DaemonSet")"#));
    assert!(!is_reported(r#"eq .Values.kind "DaemonSet" "Daemonset""#));
    assert!(!is_reported(r#"list (eq .Values.kind "DaemonSet") .Values.kind"#));
    assert!(!is_reported(r#"eq (lower .Values.kind) "daemonset""#));
}

#[test]
fn a_similar_sibling_is_likelier_than_a_distant_namesake() {
    let scratch = Scratch::new();
    let template = printing(&[".Values.web.replicaCount", ".Values.web.scaler.fallback.replicas"]);
    let defaults = "web: {replicaCount: 1, scaler: {fallback: {replicas: 1}}}";
    chart(&scratch, "c", "", &[("values.yaml", defaults), ("templates/a.yaml", &template)]);
    scratch.plimsoll("render c --set web.replicas=3").ok().stderr_has("did you mean `replicaCount`?");
}

#[test]
fn a_default_that_conflicts_is_removed_with_a_null() {
    let scratch = Scratch::new();
    let template = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec:\n  selector: {matchLabels: {a: b}}\n  \
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}\n  \
        strategy: {{ toYaml .Values.update | nindent 4 }}\n";
    let defaults = "update:\n  type: RollingUpdate\n  rollingUpdate: {maxSurge: 1}";
    chart(&scratch, "c", "", &[("values.yaml", defaults), ("templates/a.yaml", template)]);
    let advice = "update: {rollingUpdate: null}";
    scratch.plimsoll("render c --set update.type=Recreate").exits(2).stderr_has(&format!("`{advice}`"));
    scratch.write("v.yaml", advice).plimsoll("render c --set update.type=Recreate -f v.yaml --strict").ok();
}
