//! `upgrade-report`, and what `diff` says of keys that stop working. A snapshot pins the layout of the report.

use plimsoll_test_support::{Sandbox, Scratch};
use serde_json::{Value, json};

/// A ConfigMap with these lines of `data`.
fn settings(data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n  {data}\n")
}

fn chart(scratch: &Scratch, version: u32, defaults: &str, data: &str) {
    scratch.write(&format!("v{version}/Chart.yaml"), format!("{{apiVersion: v2, name: c, version: {version}.0.0}}"));
    scratch.write(&format!("v{version}/values.yaml"), defaults);
    scratch.write(&format!("v{version}/templates/a.yaml"), settings(data));
}

/// Each as `key → where it went`.
fn stopped(report: &Value) -> Vec<String> {
    let describe = |it: &Value| format!("{} → {}", it["key"], it["movedTo"]).replace('"', "");
    report["releases"][0]["stoppedValues"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn following_the_report_gives_the_old_result_again() {
    let scratch = Scratch::new();
    chart(&scratch, 1, "{db: {host: a, port: 1}, dead: 1}", "url: {{ .Values.db.host }}:{{ .Values.db.port }}");
    chart(&scratch, 2, "{sql: {host: a, port: 1}}", "url: {{ .Values.sql.host }}:{{ .Values.sql.port }}");
    let report =
        scratch.plimsoll("upgrade-report v1 v2 -f - -o json").stdin("{db: {host: x}, dead: 2}").exits(1).json();
    assert_eq!(stopped(&report), ["db → [sql]"]);

    let old = scratch.plimsoll("render v1 --set db.host=x").ok().stdout;
    assert_eq!(scratch.plimsoll("render v2 --set sql.host=x").ok().stdout, old);
}

#[test]
fn a_key_that_is_only_a_fallback_now_stops_working() {
    let scratch = Scratch::new();
    chart(
        &scratch,
        1,
        "{account: {name: a}, debug: ''}",
        "name: {{ .Values.account.name }}\n  debug: x{{ .Values.debug }}",
    );
    let data = "name: {{ .Values.account.main.name | default .Values.account.name }}\n  debug: x{{ if .Values.debug }}y{{ end }}";
    chart(&scratch, 2, "{account: {main: {name: a}}, debug: ''}", data);
    scratch.write("v2/templates/NOTES.txt", "{{ if .Values.account.name }}account.name is deprecated{{ end }}");
    let report = scratch.plimsoll("upgrade-report v1 v2 --set account.name=mine,debug=loud -o json").exits(1).json();
    assert_eq!(stopped(&report), ["account.name → [account.main.name]"]);
}

#[test]
fn a_jinja_package_is_compared_by_rendering() {
    let scratch = Scratch::new();
    for (version, defaults, key) in
        [(1, "{colour: a, size: s}", "colour"), (2, "{look: {colour: a}, size: m}", "look.colour")]
    {
        let package = format!("{{apiVersion: plimsoll/v1, name: p, version: {version}.0.0}}");
        scratch.write(&format!("v{version}/package.yaml"), package).write(&format!("v{version}/values.yaml"), defaults);
        let template = settings(&format!("colour: {{{{ values.{key} }}}}\n  size: {{{{ values.size }}}}"));
        scratch.write(&format!("v{version}/templates/a.yaml.j2"), template);
    }
    let report = scratch.plimsoll("upgrade-report v1 v2 --set colour=red -o json").exits(1).json();
    assert_eq!(stopped(&report), ["colour → [look.colour]"]);
    assert_eq!(report["releases"][0]["changedDefaults"], json!([{"key": "size", "old": "s", "new": "m"}]));
}

#[test]
fn a_version_that_refuses_the_values_is_reported_and_a_broken_old_one_is_an_error() {
    let scratch = Scratch::new();
    chart(&scratch, 1, "{mode: a}", "mode: {{ .Values.mode }}");
    chart(&scratch, 2, "{}", r#"mode: {{ if .Values.mode }}{{ fail "mode is gone" }}{{ end }}x"#);
    scratch
        .plimsoll("upgrade-report v1 v2 --set mode=b")
        .exits(1)
        .stdout_has("mode is gone")
        .stdout_has("not compared");
    scratch.plimsoll("upgrade-report v2 v1 --set mode=b").exits(2).stderr_has("in the old package, c-2.0.0");
    scratch.plimsoll("upgrade-report v1 v3").exits(2).stderr_has("package-not-found");
}

#[test]
fn a_diff_tells_a_key_that_stops_working_from_one_that_never_worked() {
    let sandbox = Sandbox::new();
    chart(&sandbox, 1, "{colour: a}", "colour: {{ .Values.colour }}");
    chart(&sandbox, 2, "{theme: {dark: {colour: a}}}", "colour: {{ .Values.theme.dark.colour }}");
    sandbox.plimsoll("apply r v1 --set colour=red,never=1").ok();
    for values in ["--set colour=red,never=1", "--reuse-values"] {
        let diff = sandbox.plimsoll(&format!("diff r v2 {values}")).exits(1);
        let diff = diff.stderr_has("colour stops working: c-2.0.0").stderr_has("moved to `theme.dark.colour`");
        diff.stderr_has("never is set, but").never_says("never stops");
    }
}

#[test]
fn neither_a_checksum_of_all_values_nor_a_null_hides_a_key_that_has_moved() {
    let scratch = Scratch::new();
    chart(
        &scratch,
        1,
        "{size: 1, uid: 1, app: {port: 1}}",
        "a: x{{ .Values.size }}{{ .Values.uid }}{{ .Values.app.port }}",
    );
    let data = "a: x{{ .Values.disk.size }}{{ .Values.pod.uid }}\n  sum: x{{ toJson .Values | sha256sum | trunc 8 }}
  app: {{ toJson .Values.app | b64enc }}";
    chart(&scratch, 2, "{disk: {size: 1}, pod: {uid: 1}, app: {port: 1}}", data);
    let report = scratch.plimsoll("upgrade-report v1 v2 --set size=5,uid=null,app.port=2 -o json").exits(1).json();
    assert_eq!(stopped(&report), ["size → [disk.size]", "uid → [pod.uid]"]);
}

#[test]
fn what_only_an_upgrade_refuses_is_reported_unless_the_old_objects_satisfy_it() {
    let scratch = Scratch::new();
    chart(&scratch, 1, "{}", "a: b");
    chart(&scratch, 2, "{}", r#"a: b{{ if .Release.IsUpgrade }}{{ fail "migrate first" }}{{ end }}"#);
    scratch.plimsoll("upgrade-report v1 v2").exits(1).stdout_has("migrate first");

    scratch.write("v1/templates/s.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pw: x} }");
    let kept = r#"(lookup "v1" "Secret" .Release.Namespace "s").data.pw"#;
    chart(
        &scratch,
        3,
        "{}",
        &format!(r#"a: b{{{{ if .Release.IsUpgrade }}}}{{{{ required "no password" {kept} }}}}{{{{ end }}}}"#),
    );
    scratch.plimsoll("upgrade-report v1 v3").ok();
}
