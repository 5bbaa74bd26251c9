//! What must not pass in silence.

use plimsoll_core::diagnostic::Code;

use super::*;

#[test]
fn nothing_is_guessed_about_what_none_empties() {
    assert_reports(&[
        ("a:\n  b: {{ values.unset }}", "", "Error emptied … j2:2:6 … everything in a is unset … !omit-empty"),
        ("a: {{ {'b': [values.unset]} }}", "", "emptied … a.b is unset"),
        ("a:\n  b: !omit-empty {}", "", "emptied"),
        ("a:\n  <<: {{ none }}", "", "emptied"),
        ("podSelector: {{ values.image }}", "image: {repo: null}", "emptied … user.yaml:1:15"),
        ("a: {{ values.ports }}", "ports: [{from: null}]", "emptied … user.yaml:1:16"),
        ("a: !omit-empty\n  matchLabels: {a: 1, b: {{ none }} }", "", "none-in-selector … a.matchLabels.b"),
        ("matchLabels: {{ values.image }}", "", "none-in-selector … values.yaml:8"),
        ("matchLabels: {{ partial('_labels.yaml.j2', part=none) }}", "", "none-in-selector … _labels.yaml.j2:2:7"),
        ("matchLabels:\n  <<: {{ {'a': 1, 'b': none} }}", "", "none-in-selector"),
        ("matchLabels:\n{% for k in values.extra %}\n  {{ k }}: x{% endfor %}", "", "Warning emptied … j2:1:1"),
        ("a: !omit-emtpy {}", "", "unknown-tag … `!omit-empty`"),
    ]);
}

#[test]
fn only_scalars_join_into_text() {
    assert_reports(&[
        ("a: x-{{ values.unset }}", "", "none-in-text … j2:1:6"),
        ("a: '{{ values.db }}'", "", "none-in-text"),
        ("{{ none }}: 1", "", "none-in-text"),
        ("\na: {{ 'x' ~ true ~ none }}", "", "none-in-text … j2:2:"),
        ("a: {{ ['x', none] | join('-') }}", "", "none-in-text"),
        ("a: {{ 'x' | replace('x', values.unset) }}", "", "none-in-text"),
        ("a: {{ '%s' | format(values.unset) }}", "", "none-in-text"),
        ("a: {{ '{}'.format(values.unset) }}", "", "none-in-text"),
        ("{% import '_macros.j2' as m %}a: {{ m.name(none) }}", "", "none-in-text … _macros.j2:1:"),
        ("a: |\n  {{ values.labels }}", "", "not-text … to_yaml"),
        ("a: {{ values.labels | b64encode }}", "", "not-text"),
        ("a: {{ generated_secret() }}", "", "generated-secret … j2:1:4"),
        ("a: x{{ generated_secret() }}", "", "generated-secret"),
        ("a: {{ generated_secret() | b64encode }}", "", "generated-secret"),
        ("a: {{ [generated_secret()] | to_json }}", "", "generated-secret"),
    ]);
}

#[test]
fn a_typo_in_a_template_is_an_error_wherever_it_stands() {
    let uses = [
        "a: {{ X }}",
        "a: {{ X.deeper }}",
        "{% if X %}{% endif %}",
        "{% if X is none %}{% endif %}",
        "{% if X == 1 or X %}{% endif %}",
        "{% for x in X | items %}{% endfor %}",
        "{% for x in X.items() %}{% endfor %}",
        "a: {{ X or 1 }}",
        "a: {{ X + 1 }}",
        "a: {{ 'x' ~ X }}",
        "a: {{ {'b': [X]} }}",
        "a: {{ {} | merge(X) }}",
        "a: {{ partial('_labels.yaml.j2', part=X) }}",
        "{% set x = X %}{% set y = values.other | default(1) %}a: {{ x }}",
    ];
    let expected = "Error undeclared-value … main.yaml.j2:1: … `values.image.rpeo` … did you mean `repo`?";
    let bodies = uses.map(|body| body.replace('X', "values.image.rpeo"));
    assert_reports(&bodies.each_ref().map(|body| (body.as_str(), "", expected)));
    assert_reports(&[
        ("a: {{ values.db.hots }}", "", "undeclared-value … `host`"),
        ("a: {{ values['cuont'] }}", "", "undeclared-value … `count`"),
        ("{% set k = 'cuont' %}a: {{ values[k] }}", "", "undeclared-value … `count`"),
        ("a: {{ values.unset.key }}", "", "undeclared-value … `values.unset.key`"),
        ("a: {{ Values.count }}", "", "undefined-name … `values`"),
        ("a: {{ release.Name }}", "", "undefined-name … `name`"),
        ("{% if false %}{{ 1 | defualt }}{% endif %}", "", "unknown-filter … j2:1:22 … `default`"),
        ("a: {{ partail('x') }}", "", "`partial`"),
        ("a: {{ partial('labels') }}", "", "no template `labels` … `_labels.yaml.j2`"),
        ("a: {{ file('../a') }}", "", "no file"),
    ]);
}

#[test]
fn a_value_that_nothing_uses_is_a_warning() {
    assert_reports(&[
        ("a: 1", "\ncuont: 1", "Warning unused-value user.yaml:2:1 … `count`"),
        ("a: {{ values.image.repo }}", "image: {tga: 1}", "image.tga … `tag`"),
        ("a: {{ values.size | default(1) }}", "szie: 1", "szie … `size`"),
        ("{% for p in values.ports %}a: {{ p.port }}{% endfor %}", "ports: [{prot: 1}]", "ports[0].prot … `port`"),
        ("a: 1", "image.tag: v2", "`image: {tag: …}`"),
    ]);
    assert_renders(&[
        ("a: {{ values.image }}", "image: {other: 1}", "a: {repo: app, other: 1}"),
        ("a: {{ values.other }}", "{other: 1, db: {host: x}, extra: {free: form}, unset: {a: 1}}", "a: 1"),
    ]);
}

#[test]
fn habits_from_helm_are_explained() {
    assert_reports(&[
        ("a: {{ .Values.count }}", "", "template-syntax … j2:1:7 … this is Jinja"),
        ("a: {{ values.text | quote }}", "", "helm-habit … remove it"),
        ("a: {{ values.text | tojson }}", "", "Error helm-habit"),
        ("a:\n  {{ values.labels | to_yaml | indent(2) }}", "", "Error helm-habit … j2:2:3"),
        ("a:\n{{ values.labels | to_yaml | indent(2) }}", "", "Error helm-habit … j2:2:1"),
        ("a: |\n  {{ values.labels | to_yaml | indent(2) }}", "", "Warning helm-habit"),
        ("a:\n  {% include '_labels.yaml.j2' %}", "", "helm-habit … j2:2:6 … partial"),
        ("a:\n{% filter indent(2) %}b: 1{% endfilter %}", "", "helm-habit … partial"),
        ("{% macro m() %}\nb: 1{% endmacro %}a:\n  {{ m() }}", "", "Warning helm-habit … j2:3:3 … partial"),
        ("{% set l = [] %}{% do l.append(1) %}", "", "namespace()"),
        ("a: &{{ values.text }} 1", "", "anchor"),
        ("a: !{{ values.text }} 1", "", "a tag"),
        ("{{ 'a: 1' }}\n---", "", "never read as YAML"),
        ("{% if true %}\na: {{ 1 }}\n{% endif %}\nb: c: d", "", "yaml-syntax … j2:4:5"),
        ("a: 1\n{{ 'a' }}: 2", "", "Warning duplicate-key"),
    ]);
    assert_eq!(render_files(&[("templates/a.yaml", "")], "").1[0].code, Code::StrayTemplate);
}

#[test]
fn a_package_can_refuse_or_warn_at_the_users_line() {
    assert_reports(&[
        ("{{ fail('no good', values.text) }}", "\ntext: x", "Error refused-by-package user.yaml:2:7 no good"),
        ("\n{{ warn('careful') }}\na: 1", "", "Warning package-warning … j2:2:1 careful"),
        ("a: {{ values.db.host | required('set db.host') }}", "", "missing-value … j2:1: … set db.host"),
    ]);
}

#[test]
fn runaway_templates_are_stopped() {
    let bodies = [
        "{% for a in range(100000) %}{% for b in range(100000) %}{% set c = 'x' * 999 %}{% endfor %}{% endfor %}",
        "{% macro m(n) %}{{ m(n + 1) }}{% endmacro %}a: {{ m(0) }}",
        "{% include 'main.yaml.j2' %}",
        "a: {{ partial('_again.yaml.j2') }}",
        "{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s + n.s %}{% endfor %}",
        "{% set n = namespace(s=1) %}{% for a in range(200) %}{% set n.s = [n.s] %}{% endfor %}a: {{ n.s }}",
        "{% set s = 'x' * 9999999 %}a:{% for a in range(999) %}\n- {{ s }}{% endfor %}",
        "a: {{ 'x' * 10000000000 }}",
        "a: {{ 'x' | indent(10000000000) }}",
        "a: {{ ([0] * 50000000) | list }}",
        "a: {{ range(10000000000) }}",
    ];
    assert_reports(&bodies.map(|body| (body, "", "Error limit package/templates/")));
}
