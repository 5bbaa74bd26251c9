//! Diagnostics and quick fixes, in a package and in plain manifests.

use plimsoll_test_support::Scratch;
use serde_json::json;

use super::{CRD, Editor, TEMPLATE, with_chart};

const VALUES: &str = "chart/values-prod.yaml";
const NONE: [&str; 0] = [];

#[test]
fn unsaved_values_are_checked_against_the_crd_that_they_end_up_in() {
    let scratch = with_chart();
    let mut editor = Editor::start(&scratch);
    assert_eq!(editor.check(VALUES, "size: 4\n"), NONE);
    assert_eq!(editor.check(VALUES, "sise: 4\n"), ["warning unused-value `sise`"]);
    assert_eq!(editor.check(VALUES, "finish:\n  colour: gren\n"), ["error enum `gren`"]);
    let found = &editor.diagnostics(VALUES, "size: 11\n")[0];
    assert!(found["message"].as_str().unwrap().contains("Widget"), "{found}");
    assert_eq!(found["relatedInformation"][0]["location"]["uri"], editor.uri("chart/templates/widget.yaml"));
    assert!(editor.check(VALUES, "size: [\n")[0].starts_with("error yaml-syntax"));

    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": editor.uri(VALUES)}}));
    editor.expect(VALUES, &[]);
}

#[test]
fn positions_and_fixes_are_right_with_emoji_crlf_and_a_byte_order_mark() {
    let scratch = with_chart();
    scratch.write("chart/values.yaml", "note: ''\nfinish: {}\nsize: 3\n");
    scratch.write("chart/templates/NOTES.txt", "{{ .Values.note }}");
    let mut editor = Editor::start(&scratch);
    for start in ["", "\u{feff}", "# 🚢\r\n\r\n"] {
        let text = format!("{start}{{note: \"😀é😀\", finish: {{colour: gren}}}}\r\n");
        assert_eq!(editor.check(VALUES, &text), ["error enum `gren`"]);
        assert_eq!(editor.fix(VALUES, &text), text.replace("gren", "green"));
    }
}

#[test]
fn a_quick_fix_cures_its_diagnostic() {
    let scratch = with_chart();
    let mut editor = Editor::start(&scratch);
    let manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  port: 80 # kept\n";
    for (path, text, fixed) in [
        (VALUES, "sise: 4 # kept\n", "size: 4 # kept\n"),
        (VALUES, "finish:\n  color: red", "finish:\n  colour: red"),
        ("map.yaml", manifest, manifest.replace("80", "\"80\"").as_str()),
    ] {
        assert_eq!(editor.fix(path, text), fixed);
        assert_eq!(editor.check(path, fixed), NONE);
    }
}

#[test]
fn an_unsaved_template_is_checked_and_changes_the_verdict_on_the_values() {
    let scratch = with_chart();
    let (mut editor, path) = (Editor::start(&scratch), "chart/templates/widget.yaml");
    assert_eq!(editor.check(VALUES, "size: 4\n"), NONE);
    assert_eq!(editor.check(path, &TEMPLATE.replace("  size:", "  sise:")), ["error unknown-field `sise`"]);
    assert_eq!(editor.check(path, &TEMPLATE.replace("toYaml", "toYml")), ["error template-syntax `toYml`"]);
    editor.expect(VALUES, &["error template-syntax `size: 4`"]);
    assert_eq!(editor.check(path, &TEMPLATE.replace(".Values.size", "3")), NONE);
    editor.expect(VALUES, &["warning unused-value `size`"]);

    let new = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: Never-Saved}\n";
    assert_eq!(editor.check("chart/templates/new.yaml", new), ["error invalid-name `Never-Saved`"]);
}

#[test]
fn a_change_on_the_disk_is_noticed_with_no_word_from_the_editor() {
    let scratch = with_chart();
    let mut editor = Editor::start(&scratch);
    assert_eq!(editor.check(VALUES, "size: 15\n"), ["error bounds `15`"]);
    scratch.write("chart/crds/widget.yaml", CRD.replace("maximum: 10", "maximum: 20"));
    editor.expect(VALUES, &[]);
    scratch.write("chart/crds/widget.yaml", CRD.replace("maximum: 10", "maximum: 12"));
    assert_eq!(editor.check(VALUES, "size: 16\n"), ["error bounds `16`"]);
    scratch.write("chart/templates/added.yaml", "{{ fail \"no\" }}");
    assert_eq!(editor.check(VALUES, "size: 1\n"), ["error chart-refused `size: 1`"]);
}

#[test]
fn an_open_crd_is_linted_and_used() {
    let scratch = with_chart();
    let (mut editor, path) = (Editor::start(&scratch), "chart/crds/widget.yaml");
    assert_eq!(editor.check(VALUES, "size: 9\n"), NONE);
    assert_eq!(editor.check(path, &CRD.replace("maximum: 10", "maximum: 5")), NONE);
    editor.expect(VALUES, &["error bounds `9`"]);
    assert_eq!(editor.check(path, &CRD.replace("{type: integer}", "{type: int}")), ["error enum `int`"]);
}

#[test]
fn a_jinja_package_is_served() {
    let scratch = Scratch::new();
    scratch.write("p/package.yaml", "{apiVersion: plimsoll/v1, name: p, version: 1.0.0}");
    scratch.write("p/values.yaml", "size: 3\n").write("p/crds/widget.yaml", CRD);
    let template = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n  size: {{ values.size }}\n";
    scratch.write("p/templates/a.yaml.j2", template);
    let mut editor = Editor::start(&scratch);
    assert_eq!(editor.check("p/examples/big.yaml", "size: 11\n"), ["error bounds `11`"]);
    assert_eq!(editor.ask("references", "p/examples/big.yaml", "si^ze: 1\n")[0]["range"]["start"]["line"], 4);
    assert_eq!(editor.complete("p/templates/a.yaml.j2", &template.replace("values.size }}", "values.^")), ["size"]);
    assert!(editor.check("p/templates/a.yaml.j2", &template.replace("values.size", "values.sise"))[0].contains("sise"));
}

#[test]
fn only_manifests_are_checked_among_files_that_nothing_uses() {
    let scratch = with_chart();
    scratch.write("app/kustomization.yaml", "patches: [{path: patch.yaml}]");
    let mut editor = Editor::start(&scratch);
    let partial = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 2}\n";
    assert!(editor.check("web.yaml", partial)[0].starts_with("error required"));
    assert_eq!(editor.check("app/patch.yaml", partial), NONE);
    assert_eq!(editor.check("compose.yaml", "services: [\n"), NONE);
    assert_eq!(editor.check("chart/ct.yaml", "remote: origin\n"), NONE);

    let widget = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec: {size: 11}\n";
    assert_eq!(editor.check("w.yaml", &format!("# plimsoll: {{schemas: [chart]}}\n{widget}")), ["error bounds `11`"]);
    assert_eq!(editor.check("w.yaml", "# plimsoll: {pakage: chart}\n"), ["error project-file `pakage`"]);
}

#[test]
fn an_encrypted_manifest_has_only_its_keys_checked() {
    let scratch = Scratch::new();
    let mut editor = Editor::start(&scratch);
    let value = "ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]";
    let pasted = format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\ndata:\n  token: {value}\n");
    let encrypted = format!("{pasted}sops:\n  mac: {value}\n  version: 3.9.0\n");
    assert_eq!(editor.check("s.yaml", &encrypted), NONE);
    assert_eq!(editor.check("s.yaml", &encrypted.replace("\ndata:", "\ndat:")), ["error unknown-field `dat`"]);
    let whole = [": v1", ": Secret", ": a"].iter().fold(encrypted, |text, it| text.replace(it, &format!(": {value}")));
    assert_eq!(editor.check("s.yaml", &whole), NONE);
    assert_eq!(editor.check("s.yaml", &pasted), [format!("error format `{value}`")]);
}

#[test]
fn a_lone_manifest_of_an_unknown_kind_gets_advice_that_works_in_the_editor() {
    let scratch = Scratch::new();
    scratch.write("crds/widget.yaml", CRD);
    let mut editor = Editor::start(&scratch);
    assert_eq!(editor.check("kind.yaml", "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\nnodes: []\n"), NONE);
    let widget = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec: {size: 11}\n";
    assert_eq!(editor.check("w.yaml", widget), ["note no-schema `Widget`"]);
    let found = editor.diagnostics("w.yaml", widget);
    let comment = found[0]["message"].as_str().unwrap().rsplit('`').nth(1).unwrap();
    assert_eq!(editor.check("w.yaml", &format!("{comment}\n{widget}")), ["error bounds `11`"]);
}
