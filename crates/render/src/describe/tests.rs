use plimsoll_core::diagnostic::{Diagnostics, Source};
use plimsoll_core::yaml;

use super::*;
use crate::package::Files;

const CHART: (&str, &str) = ("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}");
const VALUES: &str = "
# -- (string) When to pull
pullPolicy: Always
resources: {}
  # limits: {cpu: 1}
tolerations: []
extraEnv: []
ingress:
  enabled: false
  ## The certificates
  tls: []
  hosts: []
";
const HELPERS: &str = r#"
{{- define "render" -}}{{ if typeIs "string" .value }}{{ tpl .value .context }}{{ else }}{{ toYaml .value }}{{ end }}{{- end -}}
{{- define "pod" -}}
affinity: {{- include "render" (dict "value" .Values.affinity "context" $) | nindent 2 }}
{{- with .Values.tolerations }}
tolerations:
{{ toYaml . }}
{{- end }}
containers:
- name: a
  imagePullPolicy: {{ .Values.pullPolicy | quote }}
  env:
  - name: A
    value: |
      resources: {{ .Values.inText }}
  {{- toYaml .Values.extraEnv | nindent 2 }}
  resources:
    {{- toYaml .Values.resources | nindent 4 }}
  {{- if .Values.wrong }}{{ fail "no" }}{{ end }}
{{- end }}"#;
const OBJECTS: &str = r#"apiVersion: apps/v1
kind: Deployment
spec:
  template:
    spec: {{- include "pod" . | nindent 6 }}
{{- if .Values.ingress.enabled }}
---
apiVersion: {{ if .Values.old }}extensions/v1beta1{{ else }}networking.k8s.io/v1{{ end }}
kind: Ingress
spec:
  tls: {{ toJson .Values.ingress.tls }}
  rules:
  {{- range .Values.ingress.hosts }}
    - http: {paths: [{pathType: {{ .type }} }]}
  {{- end }}
{{- end }}"#;

fn outline(files: &[(&str, &str)]) -> KeyOutline {
    let package = Package::from_files(Files::of(files), &mut Default::default(), &mut Diagnostics::new()).unwrap();
    KeyOutline::of_values(&package, &Catalog::new(None))
}

fn chart() -> KeyOutline {
    outline(&[CHART, ("values.yaml", VALUES), ("templates/_h.tpl", HELPERS), ("templates/a.yaml", OBJECTS)])
}

fn landings(outline: &KeyOutline, path: &str) -> String {
    Vec::from_iter(outline.at(&Path::parse(path)).unwrap().landings.iter().map(Landing::to_string)).join(", ")
}

fn accepts(outline: &KeyOutline, values: &str) -> bool {
    let (text, mut found) = (outline.json_schema("a").to_string(), Diagnostics::new());
    let schema = ValuesSchema::parse(&Source::file("schema.json", text), &mut found).unwrap();
    schema.validate(&yaml::parse(values), &Path::root(), &mut found);
    found.is_empty()
}

#[test]
fn a_value_lands_even_if_it_is_empty_or_turned_off() {
    let outline = chart();
    for (path, field) in [
        ("resources.limits", "Deployment spec.template.spec.containers[0].resources.limits"),
        ("tolerations[3].key", "Deployment spec.template.spec.tolerations[3].key"),
        ("affinity", "Deployment spec.template.spec.affinity"),
        ("extraEnv", "Deployment spec.template.spec.containers[0].env"),
        ("ingress.tls", "Ingress spec.tls"),
        ("ingress.hosts[0].type", "Ingress spec.rules[0].http.paths[0].pathType"),
        ("inText", ""),
    ] {
        assert_eq!(landings(&outline, path), field);
    }
    let keys = outline.keys(&Path::parse("ingress.tls[0]"));
    assert_eq!(Vec::from_iter(keys.iter().map(|(key, _)| key.as_str())), ["hosts", "secretName"]);
    assert!(outline.at(&Path::parse("resources.nothing")).is_none());
}

#[test]
fn a_key_has_its_default_its_comment_and_its_field() {
    let outline = chart();
    let policy = outline.at(&Path::parse("pullPolicy")).unwrap();
    assert_eq!(policy.default_span.as_ref().unwrap().line(), 3);
    let text = policy.markdown();
    assert!(
        text.starts_with("`string`\n\nWhen to pull\n\nOne of `Always`, `IfNotPresent`, `Never`.\n\nDefault: `Always`"),
        "{text}"
    );
    assert!(text.ends_with("its own copy."), "{text}");
    assert_eq!(outline.at(&Path::parse("tolerations")).unwrap().comment, None);
    assert_eq!(outline.at(&Path::parse("ingress.tls")).unwrap().comment.unwrap(), "The certificates");
}

#[test]
fn the_schema_refuses_only_what_is_sure_to_fail() {
    let outline = chart();
    for values in
        [VALUES, "tolerations: ''", "resources: {limits: null}", "affinity: '{{ x }}'", "ingress: {tls: 5}", "new: 1"]
    {
        assert!(accepts(&outline, values), "{values}");
    }
    for values in ["pullPolicy: always", "resources: {limts: {}}", "tolerations: [{effect: No}]", "tolerations: {a: b}"]
    {
        assert!(!accepts(&outline, values), "{values}");
    }
}

#[test]
fn a_value_that_a_template_changes_is_not_judged() {
    let pod = "apiVersion: v1\nkind: Pod\nspec:\n  securityContext: {{ toJson .Values.a }}";
    let with = |first: &str| outline(&[CHART, ("templates/a.yaml", &format!("{first}\n{pod}"))]);
    assert!(!accepts(&with(""), "a: {enabled: true}"));
    assert!(accepts(
        &with("metadata: {name: {{ toJson .Values.b | quote }}, namespace: '{{ toJson .Values.b }}'}"),
        "b: [1]"
    ));
    assert!(accepts(&with("{{ $_ := unset .Values.a \"enabled\" }}"), "a: {enabled: true}"));
}

#[test]
fn a_subchart_brings_its_defaults_and_its_schema() {
    let schema =
        r##"{"required": ["mode"], "properties": {"mode": {"$ref": "#/$defs/m"}}, "$defs": {"m": {"enum": ["a"]}}}"##;
    let with = |condition: &str| {
        let top = format!(
            "{{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{{name: s, version: 1.0.0, alias: db, {condition}}}]}}"
        );
        outline(&[
            ("Chart.yaml", &top),
            ("values.yaml", "db: {enabled: false}"),
            ("charts/s/Chart.yaml", "{apiVersion: v2, name: s, version: 1.0.0}"),
            ("charts/s/values.yaml", "mode: a"),
            ("charts/s/values.schema.json", schema),
            (
                "charts/s/templates/a.yaml",
                "apiVersion: v1\nkind: Pod\nspec:\n  affinity: {{ toJson .Values.global.near }}",
            ),
        ])
    };
    let optional = with("condition: db.enabled");
    assert_eq!(optional.at(&Path::parse("db.mode")).unwrap().allowed, [Node::from("a")]);
    assert_eq!(landings(&optional, "global.near"), "Pod spec.affinity");
    assert!(accepts(&optional, "db: {mode: b}"));
    assert!(accepts(&with(""), "db: {}") && !accepts(&with(""), "db: {mode: b}"));
}

#[test]
fn a_jinja_package_is_followed_through_loops_and_partials() {
    let template = "{% for name, pod in values.pods | items %}\n---\napiVersion: v1\nkind: Pod\nspec: {{ pod }}\n{% endfor %}\n\
        {% if values.on %}\n---\n{{ partial('_s.yaml.j2', service=values.service) }}\n{% endif %}";
    let outline = outline(&[
        ("package.yaml", "{apiVersion: plimsoll/v1, name: a, version: 1.0.0}"),
        ("templates/a.yaml.j2", template),
        ("templates/_s.yaml.j2", "apiVersion: v1\nkind: Service\nspec: {type: {{ service.type or none }} }\n"),
    ]);
    assert_eq!(landings(&outline, "pods.any.dnsPolicy"), "Pod spec.dnsPolicy");
    assert_eq!(landings(&outline, "service.type"), "Service spec.type");
    assert!(!accepts(&outline, "pods: {a: {dnsPolicy: x}}") && accepts(&outline, "service: {type: x}"));
}

#[test]
fn a_chart_that_a_package_depends_on_is_followed() {
    let outline = outline(&[
        (
            "package.yaml",
            "{apiVersion: plimsoll/v1, name: p, version: 1.0.0, dependencies: [{name: a, repository: 'file://../a'}]}",
        ),
        ("dependencies/a/Chart.yaml", CHART.1),
        ("dependencies/a/templates/a.yaml", "apiVersion: v1\nkind: Pod\nspec:\n  affinity: {{ toJson .Values.near }}"),
    ]);
    assert_eq!(landings(&outline, "a.near"), "Pod spec.affinity");
}

#[test]
fn a_kind_has_its_fields() {
    let outline = KeyOutline::of_kind(&Catalog::new(None), "v1", "Service").unwrap();
    let port = outline.at(&Path::parse("spec.ports[0].port")).unwrap();
    assert!(port.is_required && port.types == ["integer"] && port.field_description.is_some());
    assert!(outline.keys(&Path::parse("metadata")).iter().any(|(key, _)| key == "labels"));
}

#[test]
fn templates_that_multiply_end() {
    let doubling = (0..40).map(|n| {
        format!("{{{{ define \"t{n}\" }}}}{{{{ include \"t{0}\" . }}}}{{{{ include \"t{0}\" . }}}}{{{{ end }}}}", n + 1)
    });
    let template = doubling.collect::<String>() + "{{ include \"t0\" . }}{{ .Values.a }}";
    assert!(
        outline(&[CHART, ("values.yaml", "a: 1"), ("templates/a.yaml", &template)]).at(&Path::parse("a")).is_some()
    );
}
