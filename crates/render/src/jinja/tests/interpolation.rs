//! Values in documents: types, text, omission and origins.

use super::*;

#[test]
fn an_expression_is_a_value() {
    assert_renders(&[
        ("a: {{ values.count }}\nb: {{ values.flag }}\nc: {{ 4 / 2 }}", "", "{a: 3, b: false, c: 2}"),
        ("a: {{ values.labels }}\nb: [{{ values.count }}, {{ '3' }}]", "", "{a: {app: web, tier: db}, b: [3, '3']}"),
        ("a: {{ values.text }}", r#"text: "x\nb: 1\n---""#, r#"a: "x\nb: 1\n---""#),
        ("a: {{ values.text }}\nb: '{{ values.text }}'", "text: ''", "{a: '', b: ''}"),
        ("a: \"{{ values.count }}\"\nb: v{{ values.flag }}\nc: {{ 1 }}{{ 2 }}", "", "{a: '3', b: vfalse, c: '12'}"),
        ("a: |\n  x={{ values.text }}\n  end", r#"text: "1\n2""#, r#"a: "x=1\n2\nend\n""#),
        ("{{ values.text }}: 1\n{{ 80 }}: 2\non: 3", "text: '<<'", "{'<<': 1, '80': 2, 'on': 3}"),
        ("a: !!str {{ 1 }}\nb: !!int {{ '2' }}\nc: 0555 # {{ values.labels }}", "", "{a: '1', b: 2, c: 365}"),
        ("a: {{ 'apps/v1/Deployment' in capabilities.api_versions }}", "", "a: true"),
        ("a: &x {{ values.count }}\nb: *x", "", "{a: 3, b: 3}"),
        ("a: {{ 'x' ~ true ~ 1 + '' ~ 2 * 3 }}\nb: x{{ '-y' if values.flag }}", "", "{a: xtrue16, b: x}"),
        ("a: {{ package.version }}/{{ release.namespace }}/{{ capabilities.kube_version }}", "", "a: 1.2.3/ns/1.31.4"),
    ]);
}

/// This also pins that minijinja writes to the sink at once: were it to buffer, every value would be text.
#[test]
fn a_macro_or_a_set_block_gives_real_text() {
    assert_renders(&[
        (
            "{% from '_macros.j2' import name %}a: {{ name('db') | upper }}\nb: {{ name(1)[:4] }}",
            "",
            "{a: REL-DB, b: rel-}",
        ),
        ("{% set t %}{{ values.count }}{{ '' }}{% endset %}a: {{ t }}\nb: {{ t == '3' }}", "", "{a: '3', b: true}"),
        ("a: {% filter upper %}{{ values.text }}: x{% endfilter %}", "", "a: 'HELLO: X'"),
    ]);
}

#[test]
fn includes_splices_and_partials_give_structure() {
    assert_renders(&[
        ("{% set part = 1 -%}\n{% include '_labels.yaml.j2' %}", "", "{app: rel, part: 1}"),
        ("a: {{ partial('_labels.yaml.j2', part=values.ports[0].port) }}", "", "a: {app: rel, part: 80}"),
        ("a: {{ partial('_labels.yaml.j2', {'part': none}) }}", "", "a: {app: rel}"),
        ("a:\n  app: own\n  <<: {{ values.labels }}\n  <<: {{ values.unset }}", "", "a: {app: own, tier: db}"),
        ("a:\n  <<: [{{ {'app': 1} }}, {{ values.labels }}]\n  tier: {{ none }}", "", "a: {app: 1, tier: db}"),
        ("{% for k, v in values.labels.items() %}\n{{ k }}: {{ v }}{% endfor %}", "labels: {app: null}", "tier: db"),
    ]);
    let template = "{{ values.extra.objects }}\n---\n{{ none }}\n---\n# nothing";
    let (objects, diagnostics) = render_files(
        &[("templates/a.yaml.j2", template)],
        "extra: {objects: [{apiVersion: v1, kind: A}, {apiVersion: v1, kind: B}]}",
    );
    assert_eq!((objects.len(), diagnostics.len()), (2, 0));
}

#[test]
fn none_leaves_out_its_key_or_item() {
    assert_renders(&[
        ("a: {{ values.unset }}\nb: [1, {{ none }}]\nc: {{ 1 if false }}", "", "b: [1]"),
        ("a: {}\nb: []\nc: {{ values.extra }}\nd: {{ 0 }}\ne: null", "", "{a: {}, b: [], c: {}, d: 0, e: null}"),
        ("a: {{ values.image }}\nb: {{ {'x': none, 'z': 1} }}", "", "{a: {repo: app}, b: {z: 1}}"),
        ("a: {{ values.image }}", "image: {repo: null}", "a: {}"),
        ("a: !omit-empty\n  b: {c: {{ none }}, d: []}", "", "{}"),
        ("a: !omit-empty\n  b: !keep-empty [{{ none }}]\n  c: ''\n  d: {}", "", "a: {b: [], c: ''}"),
        ("a: !omit-empty {{ values.extra }}\nb: !keep-empty {{ [none] }}\nc: !omit-empty", "", "b: []"),
        (
            "metadata:\n  name: x\n  labels:\n    a: {{ none }}\n  annotations: {<<: {{ none }} }",
            "",
            "metadata: {name: x}",
        ),
        ("matchLabels: {{ values.labels }}", "labels: {tier: null}", "matchLabels: {app: web}"),
    ]);
}

#[test]
fn what_is_declared_but_unset_reads_as_none() {
    assert_renders(&[
        ("a: {{ values.db.tls.ca }}\nb: {{ values.db }}\nc: {{ values.image.tag }}", "image: null", "{}"),
        (
            "a: {{ [values.db is none, values.db == none, values.db is mapping, not values.db] }}",
            "",
            "a: [true, true, false, true]",
        ),
        (
            "a: {{ ['tag' in values.image, 'repo' in values.image, 'x' not in values.unset] }}",
            "",
            "a: [false, true, true]",
        ),
        ("a: {{ [values.unset | default(1), values.db | d(2), values.no.such.key | default(3)] }}", "", "a: [1, 2, 3]"),
        (
            "a: {{ [values.image.get('tag', 1), values.no.such is defined, values.unset | length] }}",
            "",
            "a: [1, false, 0]",
        ),
        ("{% for x in values.unset %}a: 1{% endfor %}{% for x in values.unset.items() %}b: 1{% endfor %}", "", "{}"),
        ("a: {{ values.ports[0].protocol }}", "ports: [{port: 1}]", "{}"),
        ("a: {{ values.unset | int }}\nb: {{ values.unset | upper | b64encode }}", "", "{}"),
    ]);
}

#[test]
fn a_value_keeps_the_place_where_it_was_written() {
    let body = "a: {{ values.text }}\nb: {{ values.count | default(1) }}\nc: {{ values.labels | merge({'x': 1}) }}\n\
        {% for k, v in values.extra | items %}d: \"{{ v }}\"\ne: {{ k }}{% endfor %}\nf: x-{{ values.text }}-y\ng: 7";
    let (node, _) = render_body(body, "text: a\ncount: 1\nlabels: {app: b}\nextra: {key: c}");
    let place = |path| node.locate(&Path::parse(path)).unwrap().to_string().replace("package/", "");
    assert_eq!(
        ["a", "b", "c.app", "c.tier", "c.x", "d", "e", "f", "g"].map(place).join(" "),
        "user.yaml:1:7 user.yaml:2:8 user.yaml:3:15 values.yaml:6:26 templates/main.yaml.j2:3:4 user.yaml:4:14 \
        user.yaml:4:9 templates/main.yaml.j2:6:4 templates/main.yaml.j2:7:4"
    );
    assert_eq!(node["f"].span().unwrap().text(), "x-{{ values.text }}-y");
}

#[test]
fn a_generated_secret_is_a_marker() {
    let secret = "apiVersion: v1\nkind: Secret\nstringData: {a: {{ values.unset or generated_secret(length=8) }} }";
    let (objects, diagnostics) = render_files(&[("templates/a.yaml.j2", secret)], "");
    assert!(diagnostics.is_empty(), "{diagnostics:?}");
    assert_eq!(generated::keys(&objects[0]).collect::<Vec<_>>(), [(&"a".into(), 8)]);
}

#[test]
fn paying_for_lookups_changes_no_result() {
    let given = "{% set k = 'app' %}{% set i = 1 %}{% set l = range(40) | list %}{% set m = {k: [k, {k ~ 's': 7}]} %}";
    for (expression, expected) in [
        ("values.labels[k]", "web"),
        ("m[k][i][k~'s']", "7"),
        ("m[m[k][0]][0][i:]", "pp"),
        ("[l[-1], l[i + 1], l[-2:], l[::-1][i], (l)[l[i]]]", "[39, 2, [38, 39], 38, 1]"),
        (
            "[1 is eq l[i], 1 is not eq l[i], 1 is in [1], 1 is in l[i:], 1 is eq(l[i])]",
            "[true, false, true, true, true]",
        ),
        ("[k in m, k not in m, not k in [k], 'a' 'b'[i], [3, 4][i] if [i] else [5][i]]", "[true, false, false, b, 4]"),
        ("[dict(m, b=1) | length, dict(**m) | length, namespace(m).app[0], m.get(k)[0]]", "[2, 1, app, app]"),
        ("l | select('in', [1, 2]) | select('>', 1) | list", "[2]"),
        ("m[k ~ 'x'] | default(0)", "0"),
    ] {
        assert_renders(&[(&format!("{given}a: {{{{ {expression} }}}}"), "", &format!("a: {expected}"))]);
    }
    let changes = "a: x{% for n in l if n > 35 %}{{ n if loop.changed(n // 2) }}{% endfor %}";
    assert_renders(&[(&format!("{given}{changes}"), "", "a: x3638")]);
    assert_reports(&[(&format!("{given}a: {{{{ m[i] }}}}"), "", "undefined-name … this key or item")]);
}
