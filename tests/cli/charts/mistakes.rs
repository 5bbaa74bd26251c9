//! What a chart or its user gets wrong is reported at the line that someone wrote.

use std::os::unix::fs::symlink;

use plimsoll_test_support::{Output, Scratch};

use super::{chart, printing};

#[track_caller]
fn refused(scratch: &Scratch, arguments: &str, code: &str, place: &str) -> Output {
    let output = scratch
        .plimsoll(&format!("render {arguments}"))
        .exits(2)
        .stderr_has(&format!("error[{code}]"))
        .stderr_has(place);
    assert_eq!(output.stdout, "");
    output
}

#[test]
fn a_bad_value_is_reported_in_the_users_file() {
    let scratch = Scratch::new();
    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: s}\nspec:\n  ports:\n  - port: {{ .Values.port }}\n";
    chart(&scratch, "top", "", &[]);
    chart(
        &scratch,
        "top/charts/web",
        "",
        &[
            ("values.yaml", "port: 80\n"),
            ("values.schema.json", r#"{"properties": {"replicas": {"type": "integer"}}}"#),
            ("templates/service.yaml", service),
        ],
    );
    scratch.write("port.yaml", "# web\nweb:\n  port: http\n").write("schema.yaml", "web:\n  replicas: many\n");
    refused(&scratch, "top -f port.yaml", "type", "port.yaml:3:9");
    scratch.plimsoll("render top -f schema.yaml").exits(2).stderr_has("schema.yaml:2:13").stderr_has("web.replicas");
}

#[test]
fn a_fault_of_a_template_is_reported_in_the_chart() {
    for (template, code, place) in [
        ("a: 1\nb: {{ .Values.a.b }}\n", "template", "c/templates/a.yaml:2:"),
        ("{{ \"\\n\\n\\n\" }}\n---\na: 1\n  b: 2\n", "yaml-syntax", "c/templates/a.yaml:4:"),
        (
            "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n{{ \"\\n\\n\" }}\ndta: {}\n",
            "unknown-field",
            "c/templates/a.yaml:6:1",
        ),
    ] {
        let scratch = Scratch::new();
        chart(&scratch, "c", "", &[("templates/a.yaml", template)]);
        refused(&scratch, "c", code, place);
    }
}

#[test]
fn a_chart_that_cannot_be_used_says_why() {
    let scratch = Scratch::new();
    chart(&scratch, "new", "kubeVersion: '>=1.30'\n", &[("templates/a.yaml", &printing(&["1"]))]);
    scratch.plimsoll("render new --kube-version 1.31.4-gke.1").ok();
    refused(&scratch, "new --kube-version 1.29", "kube-version", "new/Chart.yaml:4:");
    chart(&scratch, "library", "type: library\n", &[]);
    refused(&scratch, "library", "invalid-chart", "library/Chart.yaml:4:");
    chart(&scratch, "parent", "dependencies:\n- name: child\n", &[]);
    refused(&scratch, "parent", "missing-dependency", "parent/Chart.yaml:5:").stderr_has("plimsoll vendor parent");
    chart(&scratch, "repository/charts/c", "", &[]);
    refused(&scratch, "repository", "package-not-found", "did you mean repository/charts/c?");
    refused(&scratch, "new/Chart.yaml", "package-not-found", "name its directory");
}

#[test]
fn a_link_is_followed_only_inside_the_chart() {
    let scratch = Scratch::new();
    chart(&scratch, "c", "", &[("templates/a.yaml", &printing(&[r#".Files.Get "link""#])), ("inside", "near")]);
    scratch.write("outside", "far");
    let link_to = |target: &str| {
        std::fs::remove_file(scratch.path("c/link")).ok();
        symlink(target, scratch.path("c/link")).unwrap();
    };
    link_to("inside");
    scratch.plimsoll("render c").ok().stdout_has("near");
    link_to(".");
    refused(&scratch, "c", "unsafe-path", "c/link");
    link_to("../outside");
    refused(&scratch, "c", "unsafe-path", "c/link").never_says("far");
    scratch.write("c/.helmignore", "link\n");
    scratch.plimsoll("render c").ok().never_says("far");
}

#[test]
fn a_chart_saved_on_windows_renders_the_same() {
    let scratch = Scratch::new();
    let files = [("templates/a.yaml", printing(&[".Values"])), ("values.yaml", "a: |\n  b\n".into())];
    chart(&scratch, "c", "", &files.each_ref().map(|(path, text)| (*path, text.as_str())));
    let clean = scratch.plimsoll("render c").ok().stdout;
    for path in ["c/Chart.yaml", "c/values.yaml", "c/templates/a.yaml"] {
        let text = format!("\u{feff}{}", scratch.read(path).replace('\n', "\r\n"));
        scratch.write(path, Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    }
    assert_eq!(scratch.plimsoll("render c").ok().stdout, clean);
}

const DEFAULTS: &str =
    "replicaCount: 1\nimage: {repository: app, tag: v1}\nenv: []\nextra: {}\nlabels: {app1: a}\nunset:\n";

fn with_defaults(scratch: &Scratch, directory: &str) {
    let template = printing(&[
        ".Values.replicaCount",
        ".Values.image.repository",
        ".Values.image.tag",
        ".Values.labels",
        ".Values.labels.app1",
        ".Values.unset",
        ".Values.envs",
    ]);
    let rest = "{{ range .Values.env }}  {{ .name }}: a\n{{ end }}{{ if .Values.extra }}{{ .Values.no.such }}{{ end }}";
    chart(scratch, directory, "", &[("values.yaml", DEFAULTS), ("templates/a.yaml", &(template + rest))]);
}

/// The code and the place of each diagnostic that these values earn.
pub(super) fn reported(scratch: &Scratch, values: &str) -> Vec<String> {
    let output = scratch.write("v.yaml", values).plimsoll("render c -f v.yaml").run();
    let lines: Vec<&str> = output.stderr.lines().collect();
    let headlines = lines.windows(2).filter(|pair| pair[0].starts_with("error[") || pair[0].starts_with("warning["));
    let brief = |pair: &[&str]| {
        format!("{} {}", pair[0].split(['[', ']']).nth(1).unwrap(), pair[1].rsplit(' ').next().unwrap())
    };
    headlines.map(brief).collect()
}

#[test]
fn a_value_of_the_wrong_shape_is_reported_where_it_was_written() {
    let scratch = Scratch::new();
    with_defaults(&scratch, "c");
    with_defaults(&scratch, "c/charts/sub");
    assert_eq!(reported(&scratch, "image:\n  tag:v2\n"), ["template v.yaml:2:3"]);
    refused(&scratch, "c -f v.yaml", "template", "c/templates/a.yaml:7:").stderr_has("a space after");
    assert_eq!(reported(&scratch, "sub:\n  image: [a]\n"), ["template v.yaml:2:3"]);
    assert_eq!(reported(&scratch, "env:\n  name: a\n"), ["template v.yaml:1:1"]);
    // The templates take the first as it is, and never reach the third.
    assert_eq!(reported(&scratch, "replicaCount: [1]\nimage: a\nenv: {name: a}\n"), ["template v.yaml:2:8"]);
    // This only leads the template to a fault of its own.
    assert!(
        matches!(&reported(&scratch, "extra: [a]\n")[..], [only] if only.starts_with("template c/templates/a.yaml"))
    );
}

#[test]
fn a_key_that_is_nearly_the_charts_gets_a_warning() {
    let scratch = Scratch::new();
    with_defaults(&scratch, "c");
    with_defaults(&scratch, "c/charts/sub");
    for (values, place, help) in [
        ("replicacount: 3", "1:1", "`replicaCount`"),
        ("replica_count: 3", "1:1", "`replicaCount`"),
        ("replicaCoun: 3", "1:1", "`replicaCount`"),
        ("unsett: 3", "1:1", "`unset`"),
        ("image: {tga: v9}", "1:9", "`tag`"),
        ("sub: {image: {Tag: v9}}", "1:15", "`tag`"),
        ("tag: v9", "1:1", "`image.tag`"),
        ("image: {replicaCount: 3}", "1:9", "`replicaCount`, at the top"),
        ("replicas: 3", "1:1", "`replicaCount`"),
        ("colour: red", "1:1", "remove it"),
        ("image.tag: v9", "1:1", "`image: {tag: …}`"),
        ("sub.image.tag: v9", "1:1", "`sub: {image: {tag: …}}`"),
    ] {
        assert_eq!(reported(&scratch, values), [format!("unused-value v.yaml:{place}")]);
        scratch.plimsoll("render c -f v.yaml").ok().stderr_has(help);
    }
    scratch.plimsoll("render c --set replicacount=3 --strict").exits(2).stderr_has("error[unused-value]");
    for values in ["envs: 1", "labels: {app2: b}", "colour: null", "colour: {}", "shared: &a 2\nreplicaCount: *a"] {
        assert_eq!(reported(&scratch, values), [""; 0], "{values}");
    }
}
