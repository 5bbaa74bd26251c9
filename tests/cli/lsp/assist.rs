//! Completion, hover, and going to a default or a template.

use plimsoll_test_support::Scratch;

use super::editor::edited;
use super::{Editor, TEMPLATE, project, with_chart};

const VALUES: &str = "chart/values-prod.yaml";

#[test]
fn values_are_completed_while_the_file_does_not_parse() {
    let scratch = with_chart();
    let mut editor = Editor::start(&scratch);
    assert_eq!(editor.complete(VALUES, "finish:\n  co^\nbroken: [\n"), ["coats", "colour"]);
    assert_eq!(editor.complete(VALUES, "finish:\n  coats: 1\n  ^"), ["colour"]);
    assert_eq!(editor.complete(VALUES, "finish: {colour: ^"), ["green", "red"]);
    assert_eq!(editor.complete(VALUES, "^"), ["finish", "size"]);
    assert_eq!(editor.complete(VALUES, "{size: 1, finish: {colour: ^}}"), ["green", "red"]);
    assert_eq!(editor.complete(VALUES, "{\"finish\": {\"co^\"}}"), ["coats", "colour"]);
    assert!(editor.complete(VALUES, "# ^").is_empty());

    let marked = "# 😀\r\nfinish: {\"😀\": 1, colour: gr^}\r\n";
    let items = editor.ask("completion", VALUES, marked);
    let green = items.as_array().unwrap().iter().find(|item| item["label"] == "green").unwrap();
    assert_eq!(edited(&marked.replace('^', ""), &green["textEdit"]), marked.replace('^', "een"));
}

#[test]
fn a_hover_has_the_comment_the_schema_and_the_field() {
    let scratch = with_chart();
    scratch.write("chart/values.schema.json", r#"{"properties": {"size": {"description": "Counted in parts."}}}"#);
    let mut editor = Editor::start(&scratch);
    let hover = editor.hover(VALUES, "si^ze: 7777\nbroken: [");
    for part in ["Bigger is slower.", "Counted in parts.", "How many parts it has.", "Widget", "3"] {
        assert!(hover.contains(part), "{hover}");
    }
    assert!(!hover.contains("7777"), "{hover}");
    assert!(editor.hover(VALUES, "finish:\n  colour: r^ed\n").contains("The colour of the paint."));
    assert_eq!(editor.hover(VALUES, "unkn^own: 1\n"), "");
}

#[test]
fn a_key_leads_to_its_default_and_to_the_templates() {
    let scratch = with_chart();
    let mut editor = Editor::start(&scratch);
    let mut go = |method: &str, path: &str, text: &str| {
        let place = editor.ask(method, path, text)[0].clone();
        let file = url::Url::parse(place["uri"].as_str().unwrap()).unwrap().to_file_path().unwrap();
        let line = place["range"]["start"]["line"].as_u64().unwrap() as usize;
        std::fs::read_to_string(file).unwrap().lines().nth(line).unwrap().trim().to_owned()
    };
    assert_eq!(go("definition", VALUES, "si^ze: 4"), "size: 3");
    assert_eq!(go("references", VALUES, "si^ze: 4"), "size: {{ .Values.size }}");
    assert!(go("definition", VALUES, "finish:\n  col^our: red").contains("toYaml"));
    assert_eq!(go("definition", "chart/templates/widget.yaml", &TEMPLATE.replace(".size", ".si^ze")), "size: 3");

    scratch.tool("tar", "-czf widget.tgz chart").ok();
    scratch.write("packed.yaml", "# plimsoll: widget.tgz\n");
    assert_eq!(go("definition", "packed.yaml", "# plimsoll: widget.tgz\nsi^ze: 4"), "size: 3");
}

#[test]
fn a_template_gets_values_and_fields() {
    let scratch = with_chart();
    let (mut editor, path) = (Editor::start(&scratch), "chart/templates/widget.yaml");
    assert_eq!(editor.complete(path, &format!("{TEMPLATE}{{{{ if .Values.^")), ["finish", "size"]);
    assert_eq!(editor.complete(path, &format!("{TEMPLATE}    ^")), ["coats", "colour"]);
}

#[test]
fn a_manifest_gets_kinds_fields_and_enums() {
    let scratch = Scratch::new();
    let mut editor = Editor::start(&scratch);
    let mut complete = |text: &str| editor.complete("pod.yaml", text);
    assert_eq!(complete("^"), ["apiVersion", "kind", "metadata"]);
    assert_eq!(complete("apiVersion: batch/v1\nkind: ^"), ["CronJob", "Job"]);
    assert_eq!(complete("kind: Deployment\napiVersion: ^"), ["apps/v1"]);
    let pod = "apiVersion: v1\nkind: Service\n---\napiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - name: a\n    ";
    assert!(complete(&format!("{pod}ima^")).contains(&"imagePullPolicy".into()));
    assert_eq!(complete(&format!("{pod}imagePullPolicy: ^")), ["Always", "IfNotPresent", "Never"]);
}

#[test]
fn a_project_gets_its_keys_and_a_patch_its_targets_fields() {
    let scratch = with_chart();
    let saved = project("releases:\n  web:\n    package: ./chart\n    patches: [patch.yaml]\n");
    scratch.write("plimsoll.yaml", &saved).write("patch.yaml", "[]");
    let mut editor = Editor::start(&scratch);
    assert!(editor.check("plimsoll.yaml", &saved).is_empty());
    let mut complete = |rest: &str| editor.complete("plimsoll.yaml", &format!("{saved}{rest}"));
    let keys = complete("    crea^");
    assert!(keys.contains(&"createNamespace".into()) && !keys.contains(&"package".into()), "{keys:?}");
    assert_eq!(complete("    wait: ^"), ["false", "true"]);
    assert_eq!(complete("    values: [{finish: {co^"), ["coats", "colour"]);
    assert!(editor.hover("plimsoll.yaml", &format!("{saved}    at^omic: true\n")).contains("--atomic"));

    assert_eq!(editor.complete("patch.yaml", "target: {kind: Widget}\npatch: |\n  spec:\n    ^"), ["finish", "size"]);
    assert_eq!(
        editor.complete("patch.yaml", "apiVersion: example.com/v1\nkind: Widget\nspec:\n  ^"),
        ["finish", "size"]
    );
}

#[test]
fn a_hover_knows_an_item_in_braces_and_an_entry_of_a_map() {
    let scratch = Scratch::new();
    let mut editor = Editor::start(&scratch);
    let pod = "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - {name: a, imagePull^Policy: Never}\n";
    assert!(editor.hover("pod.yaml", pod).contains("IfNotPresent"));
    let hover = editor.hover("secret.yaml", "apiVersion: v1\nkind: Secret\ndata:\n  to^ken: YQ==\n");
    assert!(hover.contains("string") && !hover.contains("a map"), "{hover}");
}
