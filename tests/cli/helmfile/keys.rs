//! The keys that are read by rewriting them as others.

use std::collections::BTreeMap;

use plimsoll_core::diagnostic::{Diagnostics, Source};
use plimsoll_core::yaml::{self, Dialect};
use plimsoll_test_support::{Scratch, program};
use serde_json::json;

use super::{releases, with_charts};

#[test]
fn helms_flags_are_read_as_the_keys_that_mean_the_same() {
    let helmfile = |args: &str| format!("helmDefaults: {{{args}}}\nreleases: [{{name: a, chart: ./web}}]");
    let args = "args: [--wait, --timeout, 10m, --set service.type=NodePort], syncArgs: [--hide-notes, --history-max=3]";
    let scratch = with_charts(&[("helmfile.yaml", &helmfile(args))]);
    let release = &releases(&scratch, "-p .")["a"];
    assert_eq!(json!(["wait", "timeout", "historyMax"].map(|key| &release[key])), json!([true, "10m0s", 3]));
    scratch.plimsoll("render -p . --strict").ok().stdout_has("type: NodePort");
    for (strategy, waits) in [("watcher", true), ("hookOnly", false)] {
        scratch.write("helmfile.yaml", helmfile(&format!("args: [--wait={strategy}]")));
        assert_eq!(releases(&scratch, "-p .")["a"]["wait"] == true, waits, "{strategy}");
    }
    for (args, status, message) in [
        ("args: [--set=service.type=Wrong]", 1, "--> helmfile.yaml:1:"),
        ("syncArgs: [--force]", 0, "warning[not-read]: plimsoll does not read Helm's `--force`"),
        ("args: [-f, a.yaml]", 1, "error[not-read]"),
    ] {
        scratch.write("helmfile.yaml", helmfile(args)).plimsoll("check -p .").exits(status).stderr_has(message);
    }
}

/// Helmfile and we must both give this many objects, and the same.
fn compare(scratch: &Scratch, count: usize) {
    let theirs = scratch.tool("helmfile", "template --kustomize-binary").args([program("kustomize")]);
    let runs = [theirs.with_program(&program("helm")), scratch.plimsoll("render -p . --strict")];
    let [theirs, ours] = runs.map(|run| {
        let source = Source::file("output", run.ok().stdout);
        let objects = yaml::read(&source, Dialect::Manifest, &mut Diagnostics::new()).unwrap();
        BTreeMap::from_iter(objects.into_iter().filter(|it| !it.is_null()).map(|it| (it["kind"].to_string(), it)))
    });
    assert!(ours == theirs && ours.len() == count, "{ours:?}\n{theirs:?}");
}

#[test]
fn dependencies_give_the_objects_of_helmfile_template() {
    let helmfile = "releases:\n- name: a\n  chart: ./app\n  values: [{on-one: {word: given}, on-none: {enabled: false}}]\n  \
        dependencies: [{chart: ./more, version: 1.0.0, alias: on-one}, {chart: ./more, version: 1.0.0, alias: on-none}]";
    let template = "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: {{ .Chart.Name }}-{{ .Values.word }}\n";
    let scratch = with_charts(&[("helmfile.yaml", helmfile), ("more/templates/all.yaml", template)]);
    scratch.write("more/Chart.yaml", "apiVersion: v2\nname: more\nversion: 1.0.0\n");
    scratch.write("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n");
    compare(&scratch, 2);
    scratch.plimsoll("project -p .").ok().stderr_has("the output lacks them");
    scratch.write("helmfile.yaml", helmfile.replace("./more", "./absent"));
    scratch.plimsoll("render -p .").exits(2).stderr_has("--> helmfile.yaml:5:");
}

// Programs that write helmfiles add the first two keys.
const TRANSFORMED: &str = r#"
filepath: ""
renderedvalues: {}
releases:
- name: a
  namespace: shop
  forceNamespace: shop
  disableValidation: true
  chart: ./web
  transformers:
  - labels.yaml
  - apiVersion: builtin
    kind: AnnotationsTransformer
    metadata: {name: a}
    annotations: {owner: me}
    fieldSpecs: [{path: metadata/annotations, create: true}]
  - apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: b}
    target: {kind: Service}
    patch: '[{"op": "add", "path": "/spec/clusterIP", "value": "None"}]'
"#;

#[test]
fn transformers_give_the_objects_of_helmfile_template() {
    let labels = "apiVersion: builtin\nkind: LabelTransformer\nmetadata: {name: c}\nlabels: {team: a}\n\
        fieldSpecs: [{kind: ConfigMap, path: metadata/labels, create: true}]\n";
    let scratch = with_charts(&[("helmfile.yaml", TRANSFORMED), ("labels.yaml", labels)]);
    scratch.write("web/templates/more.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\n");
    compare(&scratch, 2);
    scratch.write("labels.yaml", labels.replace("true", "false"));
    scratch.plimsoll("render -p .").exits(2).stderr_has("error[not-read]").stderr_has("--> labels.yaml:5:");
}
