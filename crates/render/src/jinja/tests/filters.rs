//! One example or more of each filter and function of ours.

use super::*;

#[test]
fn each_gives_what_the_docs_say() {
    let cases = [
        ("'hi' | b64encode", "aGk="),
        ("'aGk=' | b64decode", "hi"),
        ("('abc' | sha256)[:8] ~ ('abc' | hash)[:8] ~ ('abc' | hash('sha512'))[:8]", "ba7816bfa9993e36ddaf35a1"),
        ("[capabilities.kube_version | semver('>=1.30'), ('v1.2.3' | semver).minor]", "[true, 2]"),
        (r"'ab-12' | regex_replace('(\\w+)-(?P<n>\\d+)', '\\g<n>$\\1x')", "12$abx"),
        ("['a:1' | regex_search(':.*'), 'a' | regex_search('b') is none]", "[':1', true]"),
        ("['a1b22' | regex_findall('[0-9]+'), 'a1b2' | regex_findall('(.)[0-9]')]", "[['1', '22'], [a, b]]"),
        ("['a.b' | regex_escape, 'ab' is match('b'), 'ab' is search('b')]", r"['a\.b', false, true]"),
        ("['v1-' | trim_prefix('v') | trim_suffix('-'), \"it's\" | shell_quote]", r#"['1', "'it'\\''s'"]"#),
        (
            "['no' | bool, 'True' | bool, true | string, 0 | ternary('a', 'b'), '' | default('d', true)]",
            "[false, true, 'true', b, d]",
        ),
        ("[true, 1.5, 'x'] | join(',')", "true,1.5,x"),
        ("values.ports | map(attribute='name') | map('b64encode') | list", "[aHR0cA==]"),
        ("values.ports | selectattr('port', 'eq', 80) | join(',', attribute='name')", "http"),
        ("values.image | to_yaml", "'repo: app'"),
        (r"{'a': 'x\n'} | to_yaml", r#""a: |\n  x\n""#),
        ("{'a': none, 'b': values.image} | to_json", r#"'{"a":null,"b":{"repo":"app"}}'"#),
        ("{'b': 1, 'a': 2} | to_json(indent=1, sort_keys=true)", r#""{\n \"a\": 2,\n \"b\": 1\n}""#),
        ("[1] | to_nice_json", r#""[\n  1\n]""#),
        ("('a: [1]' | from_yaml).a + ('[2]' | from_json)", "[1, 2]"),
        ("{'a': {'b': none, 'c': []}, 'd': 0} | omit_empty", "{d: 0}"),
        ("{'a': {'b': 1, 'c': 1}} | merge({'a': {'b': 2, 'c': none}}, none)", "{a: {b: 2, c: 1}}"),
        ("{'a': {'b': 1}} | combine({'a': {'c': 1}})", "{a: {c: 1}}"),
        ("{'a': {'b': 1}} | combine({'a': {'c': 1}}, recursive=true)", "{a: {b: 1, c: 1}}"),
        ("[values.labels | pick('app'), values.labels | omit('app')]", "[{app: web}, {tier: db}]"),
        ("[1, [2, [3, none]]] | flatten", "[1, 2, 3]"),
        ("values.image | dict2items(key_name='name')", "[{name: repo, value: app}]"),
        ("values.ports | items2dict(key_name='name', value_name='port')", "{http: 80}"),
        (r"'x' ~ 'a\n\nb' | indent(2)", r#""xa\n\n  b""#),
        ("[file('files/a.conf'), files('files/*.conf')]", r#"["A: {{ 1 }}\n", {a.conf: "A: {{ 1 }}\n"}]"#),
    ];
    let cases = cases.map(|(expression, value)| (format!("a: {{{{ {expression} }}}}"), format!("a: {value}")));
    assert_renders(&cases.each_ref().map(|(body, expected)| (body.as_str(), "", expected.as_str())));
}

#[test]
fn the_manual_names_every_filter_and_function() {
    let manual =
        std::fs::read_to_string(plimsoll_test_support::repository("docs/reference/jinja-functions.md")).unwrap();
    let is_named = |name: &&str| manual.contains(&format!("`{name}`")) || manual.contains(&format!("`{name}("));
    assert_none(
        super::super::filters::names().chain(functions::NAMES).filter(|name| !is_named(name)).map(String::from),
    );
}
