//! One helmfile that uses most features, rendered by Helmfile and by us.

use std::collections::BTreeMap;

use plimsoll_core::diagnostic::{Diagnostics, Source};
use plimsoll_core::yaml::{self, Dialect};
use plimsoll_test_support::program;

use super::with_charts;

const HELMFILE: &str = r#"
bases: [bases/environments.yaml]
---
values: [{fromDefaults: 1, size: 0}]
environments:
  prod: {values: [late.yaml.gotmpl]}
---
bases: [bases/templates.yaml.gotmpl]
commonLabels: {team: web}
helmfiles:
- {path: "more/*.yaml*", values: [{given: {{ .Values.domain }} }], selectors: [tier!=skipped]}
releases:
- name: shop
  inherit: [{template: common}, {template: extra, except: [set]}]
  needs: [/worker-0]
  values: [shop.yaml.gotmpl, {inline: {word: off, big: 12345678}}]
  set:
  - {name: "list", values: [a, "b,c"]}
  - {name: "typed", value: 3}
  - {name: "braces", value: "{x}"}
  - {name: "file", file: note.txt}
  setString: [{name: text, value: 3}]
- {name: gone, installed: false, chart: ./missing}
- {name: turned-off, condition: feature.enabled, chart: ./app}
- {name: templated, chart: ./app, installedTemplate: '{{`{{ eq .Release.Name "other" }}`}}'}
{{- range $index := until .Values.size }}
- {name: worker-{{ $index }}, inherit: [{template: extra}], chart: ./app}
{{- end }}
"#;

const TEMPLATES: &str = r#"
templates:
  common:
    chart: ./app
    namespace: '{{`{{ .Release.Name }}-{{ .Environment.Name }}`}}'
    missingFileHandler: Debug
    values: ['{{`{{ .Release.Name }}`}}.yaml', absent.yaml]
    valuesTemplate: [{team: '{{`{{ .Release.Labels.team }}`}}', order: template}]
  extra:
    set: [{name: extra, value: "true"}]
    setTemplate: [{name: 'own', value: '{{`{{ .Release.Name }}`}}'}]
"#;

const VALUES: &str = r#"
state: {{ toYaml .Values | nindent 2 }}
environment: {{ omit .Environment.Values "flag" | keys | sortAlpha | toJson }}
release: {{ .Release.Name }}.{{ .Release.Namespace }}
yaml: {{ toYaml .Values.nested | quote }}
got: [{{ .Values | get "nested.a" }}, {{ .Values | get "no.such" "fallback" }}, {{ .Values | getOrNil "no" | toJson }}]
env: {{ requiredEnv "GREETING" }} {{ env "UNSET" | default "none" }} {{ expandenv "${GREETING}-$GREETING" }}
read: {{ readFile "shop.yaml" | fromYaml | setValueAtPath "order" "changed" | toJson }}
files: [{{ isFile "note.txt" }}, {{ isDir "note.txt" }}, {{ readDir "bases" | toJson }}]
entries: [{{ range readDirEntries "app" }}{{ .Name }}-{{ .IsDir }},{{ end }}]
tpl: {{ tpl "{{ .domain }}" .Values }}
helper: {{ include "greet" . }}
"#;

#[test]
fn the_objects_are_those_of_helmfile_template() {
    let scratch = with_charts(&[
        ("helmfile.yaml.gotmpl", HELMFILE),
        ("bases/environments.yaml", "environments: {dev: {}, prod: {values: ['env/*.yaml', {size: 2}]}}"),
        ("bases/templates.yaml.gotmpl", TEMPLATES),
        ("env/1.yaml", "{domain: a.example.com, nested: {a: 1, list: [1, 2], gone: here}, feature: {enabled: false}}"),
        ("env/2.yaml", "{domain: b.example.com, nested: {list: [3, 4], gone: null, word: yes}}"),
        ("late.yaml.gotmpl", "late: {{ .Values.domain }}\nnested: {a: null}"),
        ("given.yaml", "late: given"),
        ("shop.yaml", "{order: file, plain: yes}"),
        ("shop.yaml.gotmpl", VALUES),
        ("_helpers.tpl", r#"{{ define "greet" }}hello {{ .Release.Name }}{{ end }}"#),
        ("note.txt", "a note"),
        (
            "more/db.yaml.gotmpl",
            "releases:\n- {name: db, namespace: back, chart: ../app, values: [{{ toJson .Values }}]}\n\
             - {name: skipped, chart: ../app, labels: {tier: skipped}}",
        ),
        ("more/dev.yaml", "environments: {dev: {}}\n---\nreleases: [{name: only-dev, chart: ../app}]"),
    ]);
    let flags = "-e prod --state-values-file given.yaml --state-values-set nested.list[1]=9,flag=true";
    let theirs = scratch.tool("helmfile", &format!("template --skip-deps {flags}")).with_program(&program("helm"));
    let ours = scratch.plimsoll(&format!("render -p . {flags}"));
    let [theirs, ours] = [theirs, ours].map(|run| {
        let source = Source::file("output", run.env("GREETING", "hi").ok().stdout);
        let objects = yaml::read(&source, Dialect::Manifest, &mut Diagnostics::new()).unwrap();
        BTreeMap::from_iter(objects.iter().map(|it| (it["metadata"]["name"].to_string(), it["data"].to_string())))
    });
    assert_eq!(ours, theirs);
    assert_eq!(ours.len(), 4, "{ours:?}");
}
