//! Files as people save, join and paste them: each reads as the clean file does, or is refused with its fix.

mod projects;

use std::os::unix::fs::symlink;
use std::path::Path;

use plimsoll_test_support::{Sandbox, Scratch};
use serde_json::{Value, json};

use crate::packages::package;

fn yaml(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

fn object(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
}

/// As `>` writes it in Windows PowerShell.
fn powershell(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn two_objects_read_the_same_however_they_were_joined() {
    let (a, b) = (yaml("a"), yaml("b"));
    let untyped = ["a", "b"].map(|name| json!({"metadata": {"name": name}}));
    let scratch = Scratch::new();
    for saved in [
        format!("{}\n{}\n", object("a"), object("b")).into_bytes(),
        format!("{:#}{:#}", object("a"), object("b")).replace("  ", "\t").into(),
        format!("\u{feff}{}\r\n\u{feff}{}\r\n", object("a"), object("b")).into(),
        format!("\u{feff}{a}\u{feff}---\n\u{feff}{b}").into(),
        [powershell(&a), powershell(&format!("---\n{b}"))].concat(),
        format!("Pulled: example.com/c:1.0.0\nDigest: sha256:00\n---\n# Source: c/a.yaml\n{a}---\n\n---\n{b}").into(),
        json!({"apiVersion": "v1", "kind": "ConfigMapList", "items": untyped}).to_string().into(),
    ] {
        let rendered = scratch.plimsoll("render - -o json --strict").stdin(&saved).ok().json();
        assert_eq!(rendered["items"], json!([object("a"), object("b")]));
        scratch.write("saved", saved).plimsoll("check saved").ok().stderr_has("Checked 2 objects: no problems");
    }
    let second_is_wrong = format!("{}\n{}\n", object("a"), object("B"));
    scratch.plimsoll("check -").stdin(second_is_wrong).exits(1).stderr_has("<stdin>:2:");
}

#[test]
fn what_came_along_with_a_manifest_is_named_at_its_line() {
    let (a, b) = (yaml("a"), yaml("b"));
    let appended = [a.as_bytes(), &powershell(&b)[2..]].concat();
    for (saved, line, fix) in [
        (format!("{a}{b}").into_bytes(), 5, "put a line `---` between them"),
        (format!("{}---\n{b}", a.trim_end()).into(), 5, "put a line `---` between them"),
        (format!("{a}----\n{b}").into(), 5, "exactly `---`"),
        (format!("{a} ---\n{b}").into(), 5, "exactly `---`"),
        (format!("{a}—\n{b}").into(), 5, "exactly `---`"),
        (format!("{a}<<<<<<< HEAD\ndata: {{}}\n=======\n>>>>>>> other\n").into(), 5, "remove the markers"),
        (format!("```yaml\n{a}```\n").into(), 1, "Markdown"),
        (format!("$ kubectl get cm a -o yaml\n{a}").into(), 1, "shell command"),
        (format!("<!DOCTYPE html>\n<p>{a}").into(), 1, "raw file"),
        (format!("// a\n{:#}", object("a")).into(), 1, "start a comment with `#`"),
        (format!("{:#}", object("a")).replacen('\n', "\n// a\n", 1).into(), 2, "JSON has no comments"),
        (a.replace("kind", "\u{1b}[36mkind\u{1b}[0m").into(), 2, "terminal's colours"),
        (appended, 5, "save the whole file as UTF-8"),
        (format!("{a}data:\n  path: \"C:\\Users\"\n").into(), 6, "single quotes"),
        (a.replace("  name", "\tname").into(), 4, "indent with spaces"),
        (a.replace("  name", "\u{a0}\u{a0}name").into(), 4, "no-break space"),
        (json!([object("a")]).to_string().into(), 1, "jq '.[]'"),
    ] {
        let output = Scratch::new().write("m.yaml", saved).plimsoll("render m.yaml").exits(2);
        output.stderr_has(&format!("m.yaml:{line}:")).stderr_has(fix);
    }
}

#[test]
fn values_read_the_same_however_they_were_saved() {
    let scratch = package("", "");
    for saved in [
        r#"{a: "it\'s", b: 2}"#.into(),
        "USER-SUPPLIED VALUES:\na: it's\nb: 2\n".into(),
        powershell("COMPUTED VALUES:\na: it's\nb: 2\n"),
        "\u{feff}a: it's\r\n\u{feff}b: 2\r\n".into(),
        "{\"a\": \"it's\"}\n{\"b\": 2}\n".into(),
    ] {
        let values = scratch.write("v.yaml", saved).plimsoll("values app -f v.yaml -o json --strict").ok();
        assert_eq!(values.json(), json!({"a": "it's", "b": 2}));
    }
    scratch.plimsoll("values app -f -").stdin("USER-SUPPLIED VALUES:\nnull\n").ok().stdout_has("{}");
    let substituted = scratch.run(Path::new("bash"), r#"-c '"$0" values app -f <(echo a: 1)'"#);
    substituted.arg(env!("CARGO_BIN_EXE_plimsoll")).ok().stdout_has("a: 1");
}

#[test]
fn values_that_only_look_right_are_reported() {
    let scratch = package("", "");
    let read = |values: &str| scratch.plimsoll("values app -f -").stdin(format!("a:\n{values}\n"));
    for (values, status, fix) in [
        ("\u{a0}\u{a0}b: 1", 2, "invisible"),
        ("  b\u{200b}: 1", 2, "invisible"),
        ("  “b”: 1", 2, "straight quotes"),
        ("  b:\u{a0}1", 0, "type a space"),
        ("  -\u{a0}b", 0, "type a space"),
        ("  b: “1”", 0, "straight quotes"),
        ("  b: 1\u{a0}", 0, "invisible"),
        ("  – b\n  – c", 0, "type `- `"),
        ("  b：1", 0, "type `: `"),
    ] {
        read(values).exits(status).stderr_has("[pasted-text]").stderr_has("<stdin>:2:").stderr_has(fix);
    }
    assert!(!read("  password: “hunter2”").ok().stderr_has("pasted-text").stderr.contains("hunter2"));
    for meant in [
        "  b: '“1”'",
        "  b: |-\n    “1”",
        "  b: > # c\n\n    d:\u{a0}1",
        "  b: it’s 1\u{a0}km – or “so”",
        "  '\u{a0}': 注意：a",
        "  b: 注意：a",
    ] {
        assert_eq!(read(meant).ok().stderr, "");
    }
}

#[test]
fn text_that_was_quoted_stays_free_of_warnings_once_rendered() {
    let scratch = Scratch::new();
    scratch.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}").write("v.yaml", "a: '“b”'");
    scratch.write("c/templates/a.yaml", format!("{}data: {{{{ toYaml .Values | nindent 2 }}}}", yaml("a")));
    let rendered = scratch.plimsoll("render c -f v.yaml --strict").ok().stdout_has("“b”");
    scratch.plimsoll("check - --strict").stdin(rendered.stdout).ok();
}

#[test]
fn an_editors_leftovers_and_a_mounted_volumes_links_add_no_object() {
    let scratch = package("", &yaml("a"));
    scratch
        .write("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
        .write("chart/templates/a.yaml", yaml("a"));
    scratch.write("mounted/..2026_01_01/a.yaml", yaml("a"));
    for (target, link) in [("..2026_01_01", "mounted/..data"), ("..data/a.yaml", "mounted/a.yaml")] {
        symlink(target, scratch.path(link)).unwrap();
    }
    for file in ["mounted/a.yaml", "app/templates/main.yaml.j2"] {
        ["~", ".bak", ".orig"].iter().for_each(|ending| _ = scratch.write(&format!("{file}{ending}"), yaml("old")));
    }
    for directory in ["mounted", "app/templates", "chart", "chart/templates"] {
        scratch.write(&format!("{directory}/.a.yaml.swp"), [0xff]).write(&format!("{directory}/._a.yaml"), [0xff]);
        symlink("me@host.1", scratch.path(&format!("{directory}/.#a.yaml"))).unwrap();
    }
    for package in ["mounted", "app", "chart"] {
        assert_eq!(scratch.plimsoll(&format!("render {package} -o json")).ok().json()["items"], json!([object("a")]));
    }
}

#[test]
fn a_mistake_in_a_values_schema_is_located() {
    for (keyword, reason) in
        [(r#""minimum": "1""#, "must be of type number"), (r##""$ref": "#/$defs/b""##, "#/$defs/b")]
    {
        let scratch = package("", "");
        scratch.write("app/values.schema.json", format!("{{\"properties\": {{\n\"a\": {{\n{keyword}}}}}}}"));
        scratch.plimsoll("render app").exits(2).stderr_has("values.schema.json:3:").stderr_has(reason);
    }
}

#[test]
fn what_kubectl_saved_can_be_checked_and_applied() {
    let sandbox = Sandbox::new();
    sandbox.kubectl("create deployment web --image nginx").ok();
    sandbox.kubectl("create configmap web --from-literal a=b").ok();
    for format in ["yaml", "json"] {
        let get = format!("get deployment/web configmap/web --show-managed-fields -o {format}");
        sandbox.write("saved", sandbox.kubectl(&get).ok().stdout);
        sandbox.plimsoll("check saved --strict").ok().stderr_has("Checked 2 objects");
        sandbox.plimsoll("render saved").ok().never_says("managedFields").never_says("status:").never_says("uid:");
        sandbox.plimsoll("apply web saved --adopt").ok();
        sandbox.plimsoll("diff web saved").ok();
    }
}
