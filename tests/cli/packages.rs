//! Jinja packages and plain manifests, from the command line.

use plimsoll_test_support::{Scratch, size};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

/// A package named `app` with one template.
pub fn package(defaults: &str, template: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("app/package.yaml", "{apiVersion: plimsoll/v1, name: app, version: 1.0.0}");
    scratch.write("app/values.yaml", defaults).write("app/templates/main.yaml.j2", template);
    scratch
}

/// What kubectl's own parser makes of one manifest.
pub fn through_kubectl(scratch: &Scratch, manifest: &str) -> Value {
    scratch.tool("kubectl", "patch --local -f - --type json -p [] -o json").stdin(manifest).ok().json()
}

const EVERY_POSITION: &str = r#"
{% macro wrap(s) %}<{{ s }}>{% endmacro %}
apiVersion: example.com/v1
kind: Strings
metadata: {name: strings}
cases:
{% for s in values.strings %}
{% set captured %}{{ s }}{% endset %}
- alone: {{ s }}  # {{ s }}
  plain: a{{ s }}z
  single: '{{ s }}'
  double: "\t{{ s }}"
  literal: |
    {{ s }}
    {{ s }}z
  folded: >-
    a
    {{ s }}
  key:
    {{ s }}: 1
  item:
    - {{ s }}
  flow: [{{ s }}, { {{ s }}: {{ s }} }]
  data: {{ {s: [s]} }}
  spliced:
    <<: {{ {s: s} }}
  macro: {{ wrap(s) }}
  captured: {{ captured }}
  partial: {{ partial("_part.yaml.j2", s=s) }}
  yaml: {{ ({"a": s} | to_yaml | from_yaml).a }}
  json: {{ ([s] | to_json | from_json)[0] }}
{% endfor %}
"#;

/// `STRINGS=20000` makes the run longer.
#[test]
fn any_string_in_any_position_comes_back_through_kubectl() {
    let tricky = r#"([-?:,\[\]{}#&*!|>'"%@`\\ \t\n\r.~<=+_01exy]|: | #|\n---\n|\n |\{\{|\x{85}|\x{a0}|\x{2028}|\x{feff}|\x{fdd0}0\x{fdd1}|\x00|.){0,10}"#;
    let scalars = r"no|y|On|~|null|<<|=|0755|0x1F|1e3|1_0|\.inf|12:30|2024-01-01|[-+]?[0-9._eExob]{1,5}|[a :\n]{1100}";
    let (strategy, mut runner) = (prop_oneof![4 => tricky, 1 => scalars], TestRunner::deterministic());
    let strings: Vec<String> =
        (0..size("STRINGS", 300)).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();

    let scratch = package("strings: []", EVERY_POSITION);
    scratch
        .write("app/templates/_part.yaml.j2", "s: {{ s }}")
        .write("strings.json", json!({"strings": strings}).to_string());
    let read = through_kubectl(&scratch, &scratch.plimsoll("render app -f strings.json").ok().stdout);

    assert_eq!(read["cases"].as_array().unwrap().len(), strings.len());
    for (s, case) in strings.iter().zip(read["cases"].as_array().unwrap()) {
        let expected = json!({
            "alone": s, "plain": format!("a{s}z"), "single": s, "double": format!("\t{s}"),
            "literal": format!("{s}\n{s}z\n"), "folded": format!("a {s}"), "key": {s: 1}, "item": [s],
            "flow": [s, {s: s}], "data": {s: [s]}, "spliced": {s: s}, "macro": format!("<{s}>"), "captured": s,
            "partial": {"s": s}, "yaml": s, "json": s,
        });
        assert_eq!(*case, expected, "{s:?}");
    }
}

#[test]
fn a_plain_manifest_is_read_as_kubernetes_reads_it() {
    let scratch = Scratch::new();
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a, uid: x, resourceVersion: '1'}\nstatus: {phase: Running}\n\
        spec:\n  containers: [{name: a, image: a}]\n  volumes: [{name: v, secret: {secretName: s, defaultMode: 0555}}]\n";
    let rendered = scratch.plimsoll("render - -o json").stdin(pod).ok().json();
    let pod = &rendered["items"][0];
    assert_eq!(pod["spec"]["volumes"][0]["secret"]["defaultMode"], 365);
    assert_eq!((&pod["metadata"], &pod["status"]), (&json!({"name": "a"}), &Value::Null));
}

#[test]
fn a_package_saved_on_windows_renders_the_same() {
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: |\n    {{ values.a }}\n    é\n";
    let scratch = package("a: |\n  x\n  y\n", template);
    let clean = scratch.plimsoll("render app").ok().stdout;
    for path in ["app/package.yaml", "app/values.yaml", "app/templates/main.yaml.j2"] {
        let text = format!("\u{feff}{}", scratch.read(path).replace('\n', "\r\n"));
        scratch.write(path, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    }
    assert_eq!(scratch.plimsoll("render app").ok().stdout, clean);
}

#[test]
fn render_refuses_a_generated_secret_with_a_hint() {
    let template = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  key: {{ values.key or generated_secret() }}\n";
    let scratch = package("key:", template);
    let refused = scratch.plimsoll("render app").exits(2).stderr_has("main.yaml.j2:5:8").stderr_has("plimsoll apply");
    assert_eq!(refused.stdout, "");
    scratch.plimsoll("render app --set key=given").ok().stdout_has("key: given");
}

/// `OBJECTS=50000` is the size that the limits must allow.
#[test]
fn many_objects_stay_within_the_limits() {
    let template = "{% for name, spec in values.maps | items %}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  \
        name: {{ release.name }}-{{ name }}\n  labels: {{ partial('_labels.yaml.j2') }}\n\
        data: {{ {'of': values.maps | length | string} | merge(spec) }}\n{% endfor %}";
    let (scratch, count) = (package("maps: {}", template), size("OBJECTS", 500));
    scratch.write("app/templates/_labels.yaml.j2", "app: {{ package.name }}");
    scratch.write(
        "maps.yaml",
        format!("maps:\n{}", (0..count).map(|n| format!("  m{n}: {{a: v{n}}}\n")).collect::<String>()),
    );
    assert_eq!(scratch.plimsoll("render app -f maps.yaml").ok().stdout.matches("kind: ConfigMap").count(), count);
}

#[test]
fn a_field_that_a_spliced_map_lacks_is_reported_in_the_values() {
    let template = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n    - image: a\n      <<: {{ values.container }}\n";
    let scratch = package("container: {}", template);
    scratch.write("mine.yaml", "\ncontainer:\n  tty: true\n");
    scratch.plimsoll("render app -f mine.yaml").exits(2).stderr_has("name is required").stderr_has("--> mine.yaml:2:1");
}
