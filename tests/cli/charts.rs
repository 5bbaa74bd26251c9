//! Helm charts: the same objects as real Helm gives, and errors at the line that caused them.

mod accepted;
mod mistakes;
mod unread;
mod values;

use plimsoll_test_support::{Sandbox, Scratch};
use serde_json::{Value, json};

/// Writes a chart with a `Chart.yaml` that ends in `metadata`, and these files.
pub fn chart(scratch: &Scratch, directory: &str, metadata: &str, files: &[(&str, &str)]) {
    let name = directory.rsplit('/').next().unwrap();
    let version = if metadata.starts_with("version:") { "" } else { "version: 1.0.0\n" };
    scratch.write(&format!("{directory}/Chart.yaml"), format!("apiVersion: v2\nname: {name}\n{version}{metadata}"));
    for (path, text) in files {
        scratch.write(&format!("{directory}/{path}"), text);
    }
}

/// A template for a ConfigMap, named after its own path, that holds each expression's value as JSON.
pub fn printing(expressions: &[&str]) -> String {
    let data = expressions
        .iter()
        .enumerate()
        .map(|(n, expression)| format!("  e{n}: {{{{ {expression} | toJson | quote }}}}\n"));
    let name = r#"{{ .Template.Name | replace "/" "." | lower }}"#;
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n{}", data.collect::<String>())
}

fn sorted(list: Value) -> Vec<Value> {
    let mut objects = list["items"].as_array().unwrap().clone();
    objects.sort_by_key(|object| format!("{} {}", object["kind"], object["metadata"]["name"]));
    objects
}

/// Asserts that Helm gives the same objects, and returns them; or that both refuse.
#[track_caller]
fn like_helm(scratch: &Scratch, arguments: &str) -> Option<Vec<Value>> {
    let ours = scratch.plimsoll(&format!("render -o json r {arguments}")).run();
    let theirs = scratch.tool("helm", &format!("template --include-crds --skip-tests r {arguments}")).run();
    if theirs.status != Some(0) {
        assert_eq!(ours.status, Some(2), "Helm refuses {arguments}: {theirs}");
        return None;
    }
    let expected = sorted(scratch.plimsoll("render -o json --no-check -").stdin(&theirs.stdout).ok().json());
    let objects = sorted(ours.exits(0).json());
    assert_eq!(objects.len(), expected.len(), "{arguments}\n{}", theirs.stdout);
    objects.iter().zip(&expected).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{arguments}"));
    Some(objects)
}

fn names(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(|object| object["metadata"]["name"].as_str().unwrap()).collect()
}

pub fn crd(plural: &str, kind: &str) -> String {
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let spec = json!({"group": "example.com", "scope": "Namespaced", "names": {"plural": plural, "kind": kind}, "versions": [version]});
    let metadata = json!({"name": format!("{plural}.example.com")});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec}).to_string()
}

#[test]
fn built_in_objects_are_helms() {
    let scratch = Scratch::new();
    let template = printing(&[
        ".Chart",
        ".Release",
        ".Template",
        ".Capabilities.KubeVersion",
        "list .Capabilities.KubeVersion.GitVersion .Capabilities.KubeVersion.String",
        ".Capabilities.APIVersions",
        r#"list (.Capabilities.APIVersions.Has "a.io/v1") (.Capabilities.APIVersions.Has "apps/v1/Deployment")"#,
        r#"semverCompare "~4.2" .Capabilities.HelmVersion.Version"#,
        "list (typeOf .) (typeOf .Values) (typeOf .Files) (typeOf .Capabilities) (typeOf .Release.Revision)",
        r#"list .Values.AsMap .Values.YAML (.Values.Table "a") (.Values.PathValue "a.b")"#,
        ".Chart.Annotations.missing",
        ".Files",
        r#"list (.Files.Get "files/a.txt") (.Files.GetBytes "files/a.txt") (.Files.Get "none") (.Files.Get "values.yaml")"#,
        r#"list (.Files.Lines "files/a.txt") (.Files.Lines "none")"#,
        r#"list (.Files.Glob "files/*").AsConfig (.Files.Glob "**.{txt,ini}").AsSecrets (.Files.Glob "none").AsConfig"#,
        r#"lookup "v1" "Secret" "a" "b""#,
    ]);
    let metadata = "appVersion: 1.10\ndescription: |\n  Two\n  lines\nkeywords: [a, 1]\nannotations: {a: b}\nmaintainers: [{name: team}]\n";
    chart(
        &scratch,
        "c",
        metadata,
        &[
            ("templates/a.yaml", &template),
            ("templates/.swap", "{{ broken"),
            ("values.yaml", "a: {b: 1000000}\n"),
            (".helmignore", "*.bak\nprivate/\n"),
            ("files/a.txt", "\u{feff}one\r\n\ntwo\n"),
            ("files/deep/b.ini", "b"),
            ("files/c.bak", "c"),
            ("private/d.txt", "d"),
        ],
    );
    like_helm(&scratch, "c").unwrap();
    scratch.tool("helm", "package c").ok();
    like_helm(&scratch, "c --kube-version 1.31.4-eks-1 --api-versions a.io/v1").unwrap();
    let archive = std::fs::read(scratch.path("c-1.0.0.tgz")).unwrap();
    let from_archive = like_helm(&scratch, "c-1.0.0.tgz").unwrap();
    assert_eq!(sorted(scratch.plimsoll("render -o json r -").stdin(archive).ok().json()), from_archive);
}

fn umbrella() -> Scratch {
    let scratch = Scratch::new();
    let template = printing(&[".Values", ".Chart", "keys .Subcharts | sortAlpha", r#"include "who" ."#]);
    let dependencies = "dependencies:
  - {name: db, version: 1.x, condition: 'db.enabled,global.db', import-values: [shared, {child: port, parent: imported.port}]}
  - {name: db, version: 1.x, alias: replica, tags: [extra, other]}
  - {name: library, version: '*'}
";
    let defaults = "global: {region: eu, deep: {a: {b: 1}}}\ndb: {size: 2, probe: {path: /x}}\ntags: {extra: false}\nunset: null\n";
    chart(
        &scratch,
        "top",
        dependencies,
        &[
            ("values.yaml", defaults),
            ("templates/a.yaml", &template),
            ("templates/b.yaml", &printing(&[".Subcharts.library.Chart.Name", ".Subcharts.loose.Values"])),
            ("templates/_who.tpl", r#"{{ define "who" }}top{{ end }}"#),
            ("charts/_disabled/anything", ""),
        ],
    );
    let defaults = "size: 1\nprobe: {httpGet: {port: 1}}\nport: {number: 5432}\nexports: {shared: {host: db}}\nglobal: {own: 1, deep: {a: {c: 2}}}\n";
    chart(
        &scratch,
        "top/charts/db",
        "dependencies: [{name: cache, version: 1.0.0, condition: cache.enabled}]\n",
        &[
            ("values.yaml", defaults),
            ("values.schema.json", r#"{"properties": {"size": {"type": "integer", "maximum": 9}}}"#),
            ("templates/a.yaml", &template),
            ("templates/_who.tpl", r#"{{ define "who" }}db{{ end }}"#),
        ],
    );
    chart(&scratch, "top/charts/library", "type: library\n", &[("templates/a.yaml", &template)]);
    chart(
        &scratch,
        "top/charts/loose",
        "",
        &[("templates/a.yaml", &template), ("crds/a.json", &crd("as", "A")), ("crds/README.md", "")],
    );
    chart(
        &scratch,
        "cache",
        "",
        &[("templates/a.yaml", &template), ("values.yaml", "enabled: true\n"), ("crds/b.yaml", &crd("bs", "B"))],
    );
    scratch.tool("helm", "package cache -d top/charts/db/charts").ok();
    scratch
}

#[test]
fn subcharts_are_chosen_and_given_values_as_in_helm() {
    let scratch = umbrella();
    let rendered = |flags: &str| names(&like_helm(&scratch, &format!("top {flags}")).unwrap()).join(" ");
    assert!(rendered("").contains("top.charts.db.charts.cache.") && !rendered("").contains("replica"));
    assert!(rendered("--set tags.other=true,replica.cache.enabled=false").contains("top.charts.replica."));
    assert!(!rendered("--set global.db=false").contains("bs.example.com"));
    assert!(
        rendered("--set global.db=false,db.enabled=true,db.port.number=1,global.region=null")
            .contains("top.charts.db.")
    );
    assert_eq!(like_helm(&scratch, "top --set db.size=10"), None);
    assert_eq!(like_helm(&scratch, "top --set db=false"), None);
}

#[test]
fn a_null_deletes_a_default_of_a_subchart() {
    let scratch = umbrella();
    scratch.write("v.yaml", "db: {probe: {httpGet: null, tcpSocket: {port: 2}}}\n");
    let objects = like_helm(&scratch, "top -f v.yaml").unwrap();
    let db = objects.iter().find(|object| object["metadata"]["name"] == "top.charts.db.templates.a.yaml").unwrap();
    let values: Value = serde_json::from_str(db["data"]["e0"].as_str().unwrap()).unwrap();
    assert_eq!(values["probe"], json!({"path": "/x", "tcpSocket": {"port": 2}}));
}

#[test]
fn show_only_picks_by_template() {
    let scratch = umbrella();
    let shown = |flags: &str| names(&like_helm(&scratch, &format!("top {flags}")).unwrap()).join(" ");
    assert_eq!(shown("--show-only templates/a.yaml"), "top.templates.a.yaml");
    assert_eq!(
        shown("-s charts/db/charts/cache/crds/b.yaml -s charts/l*/templates/*"),
        "top.charts.loose.templates.a.yaml bs.example.com"
    );
    scratch.plimsoll("render top -s templates/c.yaml").exits(2).stderr_has("no-such-template");
}

#[test]
fn what_real_charts_print_is_taken() {
    let scratch = Scratch::new();
    let config = |name: &str, rest: &str| format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n{rest}");
    let hook = |name: &str, events: &str| config(name, &format!("  annotations: {{helm.sh/hook: '{events}'}}\n"));
    let glued =
        format!("{{{{ range list 1 2 }}}}\n---\n{{{{- $n := . -}}}}\n{}{{{{ end }}}}", config("glued-{{ . }}", ""));
    chart(
        &scratch,
        "c",
        "",
        &[
            ("templates/empty.yaml", "# nothing\n---\n---\n{{ if false }}x{{ end }}\n"),
            ("templates/glued.yaml", &glued),
            ("templates/nulls.yaml", &config("nulls", "  annotations:\n  labels:\n    a: b\n    a: b\ndata:\n")),
            ("templates/block.yaml", &config("block", "data:\n  a: |\n    no line end {{- /* */ -}}\n")),
            (
                "templates/list.yml",
                "  apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: listed}}\n",
            ),
            (
                "templates/hooks.yaml",
                &[hook("hook", "pre-install"), hook("test", "test"), hook("both", "post-install,test")].join("---\n"),
            ),
            ("templates/NOTES.txt", "Not: YAML: at all"),
        ],
    );
    assert_eq!(names(&like_helm(&scratch, "c").unwrap()), ["block", "glued-1", "glued-2", "hook", "nulls", "listed"]);
    assert_eq!(scratch.plimsoll("render c --strict").ok().stderr, "");
}

#[test]
fn version_ranges_are_helms() {
    let scratch = Scratch::new();
    let bounds =
        ["*", "0", "0.0", "0.0.0", "0.0.3", "0.2", "0.2.3", "1", "1.x", "1.2", "1.2.x", "1.2.3", "v1.2.3-b", "1.2-0"];
    let operators = ["", "=", "!=", ">", ">=", "<", "<= ", "~", "^", ">=0.2-0, <", "0.1 - ", "2 || "];
    let ranges: Vec<_> =
        operators.iter().flat_map(|operator| bounds.map(|bound| format!("{operator}{bound}"))).collect();
    let versions = "0.0.0 0.0.3 0.0.4 0.1.0 0.2.3 0.2.9 0.3 1.0.0 1.2.0 1.2.3-a 1.2.3-b 1.2.3 1.2.4+c 1.3.0-0 1.3 2";
    let rows = "{{ range $range := .Values.ranges }}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: r{{ sha1sum $range }}}
data: {holds: '{{ $range }}:{{ range splitList \" \" $.Values.versions }}{{ if semverCompare $range . }} {{ . }}{{ end }}{{ end }}'}{{ end }}";
    chart(
        &scratch,
        "c",
        "",
        &[("values.yaml", &json!({"ranges": ranges, "versions": versions}).to_string()), ("templates/a.yaml", rows)],
    );
    assert_eq!(like_helm(&scratch, "c").unwrap().len(), ranges.len());
}

#[test]
fn a_chart_sees_the_cluster_and_its_notes_follow_an_apply() {
    let sandbox = Sandbox::new();
    let template = printing(&[
        r#"(lookup "v1" "ConfigMap" .Release.Namespace "there").data"#,
        r#"lookup "v1" "ConfigMap" .Release.Namespace "absent""#,
        r#"list (.Capabilities.APIVersions.Has "apps/v1/Deployment") (.Capabilities.APIVersions.Has "apps/v1beta1")"#,
        "list .Release.IsInstall .Release.Revision .Values.n",
    ]);
    chart(
        &sandbox,
        "c",
        "",
        &[("templates/a.yaml", &template), ("templates/NOTES.txt", "Welcome to {{ .Release.Name }}.")],
    );
    sandbox.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "there"}, "data": {"a": "b"}}));
    let applied = sandbox.plimsoll("apply r c").ok();
    assert!(applied.to_string().contains("Welcome to r."), "{applied}");
    let data = || sandbox.get("v1", "ConfigMap", "c.templates.a.yaml")["data"].clone();
    assert_eq!(data(), json!({"e0": r#"{"a":"b"}"#, "e1": "{}", "e2": "[true,false]", "e3": "[true,1,null]"}));
    sandbox.plimsoll("apply r c --set n=1").ok();
    assert_eq!(data()["e3"], "[false,2,1]");
}

#[test]
fn a_random_value_is_warned_of_until_it_is_fixed() {
    let sandbox = Sandbox::new();
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  password: {{ .Values.password | default (randAlpha 10) | quote }}\n";
    chart(&sandbox, "c", "", &[("templates/a.yaml", secret)]);
    sandbox.plimsoll("render c").ok().stderr_has("change on every run").stderr_has("c/templates/a.yaml:5");
    sandbox.plimsoll("diff r c").exits(1).stderr_has("unstable-output");
    sandbox.plimsoll("render c --set password=fixed").ok().never_says("unstable-output");
}
