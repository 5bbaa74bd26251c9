//! A package's Jinja templates.

use super::{CONFIG_MAP, capped, package, refused};

const STEPS: &str = "too many steps";

fn all_refused(cases: &[(&str, &str)]) {
    cases.iter().for_each(|(template, reason)| refused(&package(template), "render app", reason));
}

/// Makes `n.s` of `start`, then of `next` 200 times.
fn grown(start: &str, next: &str) -> String {
    format!(
        "{{% set n = namespace(s={start}) %}}{{% for _ in range(200) %}}{{% set n.s = {next} %}}{{% endfor %}}a: {{{{ n.s }}}}"
    )
}

#[test]
fn one_expression() {
    all_refused(&[
        (&format!("a: {{{{ [{}] }}}}", "1, ".repeat(6000)), "10000 words"),
        (&grown("'x'", "n.s ~ n.s"), STEPS),
        (&grown("'x'", "n.s + n.s"), STEPS),
        (&grown("[1]", "[n.s]"), "120 deep"),
        (&grown("[1]", "n.s + n.s"), "2000000 values"),
        ("a: {{ '%2000000000s' | format('a') }}", "64 MiB"),
        ("a: {{ '{:2000000000}'.format('a') }}", "64 MiB"),
        ("{% set s = 'x' * 40000 %}a: {{ s | replace('x', s) }}", "64 MiB"),
        ("{% set s = 'x' * 40000 %}a: {{ s.replace('x', s) }}", "64 MiB"),
        ("a: {{ range(2000) | join('x' * 1000000) }}", "64 MiB"),
        ("a: {{ ('x' * 1000000).join(range(2000)) }}", "64 MiB"),
        ("a: x{{ 'a' | indent(2000000000) }}", "64 MiB"),
        ("a: {{ [1] | batch(50000000, 0) }}", "2000000 values"),
        ("a: {{ [1] | slice(50000000) }}", "2000000 values"),
        ("a: {{ ('x' * 5000000) | list }}", "2000000 values"),
        ("a: {{ 'x' * 2000000000 }}", ""),
        ("a: {{ range(100001) }}", "range"),
        (&format!("a: {{{{ [{}] | length }}}}", "'x' * 60000000, ".repeat(30)), STEPS),
    ]);
}

#[test]
fn recursion() {
    all_refused(&[
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "too deeply"),
        ("{% include 'a.yaml.j2' %}", "too deeply"),
        ("a: {{ partial('a.yaml.j2') }}", "16 deep"),
    ]);
}

#[test]
fn output() {
    all_refused(&[("{% set s = 'x' * 1000000 %}{% for _ in range(200) %}\n- {{ s }}{% endfor %}", "128 MiB")]);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "too slow for a debug build; run cargo test-limits")]
fn output_of_many_small_parts() {
    let lists = "{% set l = range(1000) | list %}{% for _ in range(5000) %}\n- {{ l }}{% endfor %}";
    all_refused(&[
        (lists, "4000000 values"),
        ("{% for _ in range(100000) %}\n--- a\n--- b\n--- c{% endfor %}", "200000 documents"),
        (&endless("\n- {{ [{'a': 1}] * 1000 }}"), "4000000 values"),
        (&endless(&"{{ i }}".repeat(10)), "2000000 expressions"),
        (&endless(&"\n- a{# #}".repeat(10)), "4000000 pieces"),
        (
            "{% for _ in range(100000) %}\n- [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]{% endfor %}",
            "a document holds",
        ),
    ]);
}

fn endless(body: &str) -> String {
    format!("{{% for _ in range(100000) %}}{{% for i in range(100000) %}}{body}{{% endfor %}}{{% endfor %}}")
}

/// What charged too little would run into the cap on processor time.
#[test]
fn an_endless_loop_of_anything_costly() {
    // This leaves 200,000 steps, so that a debug build soon reaches the limit.
    let spent = "{% for _ in range(243) %}{% set s = 'x' * 1000000 %}{% endfor %}";
    let given = "{% set s = 'é ' * 5000 %}{% set l = [s] * 1000 %}{% set n = namespace(a=1, b=1) %}\
        {% for _ in range(99) %}{% set n.a = [n.a, n.a] %}{% set n.b = [n.b, n.b] %}{% endfor %}";
    for expression in [
        "1",
        "s | upper",
        "s.count('é')",
        "l | sort",
        "l | unique",
        "n.a == n.b",
        "n.a in [n.b]",
        "range(100000) | last",
        "l[:9] | to_yaml | from_yaml",
        "'a' is match('\\\\pL{1000}' ~ i)",
        "s | regex_findall('[^x]*x|.')",
        "warn(s)",
    ] {
        let spent = if cfg!(debug_assertions) { spent } else { "" };
        all_refused(&[(&format!("{spent}{given}{}", endless(&format!("{{% set _ = {expression} %}}"))), STEPS)]);
    }
}

#[test]
fn what_output_earns_cannot_be_saved_up() {
    let printed = "{% for _ in range(60) %}\n- {{ 'x' * 1000000 }}{% endfor %}";
    let captured = "{% set s = 'x' * 1000000 %}{% set t %}{% for _ in range(100000) %}{{ s }}{% endfor %}{% endset %}";
    all_refused(&[(&format!("{printed}{captured}"), STEPS)]);
}

#[test]
fn the_most_steps_there_are() {
    all_refused(&[(&endless("{% set _ = 'x' * 1000000 %}{{ 'x' * 40000 }}"), STEPS)]);
}

#[test]
fn what_a_loop_keeps_is_not_earned_back() {
    let (start, earn) = ("{% set n = namespace(l=[]) %}", "{{ 'x' * 40000 }}");
    for keep in [
        "{% set n.l = [n.l, 'x' * 1000000] %}",
        "{% set _, n.l = 1, [n.l, 'x' * 1000000] %}",
        "{% set s = 'x' * 1000000 %}{% macro m() %}{{ s }}{% endmacro %}",
    ] {
        all_refused(&[(&format!("{start}{}", endless(&format!("{keep}{earn}"))), "320 MiB")]);
    }
    for size in [10_000_000, 40_000_000, 50_000_000] {
        let in_a_row = (0..150).map(|n| format!("{{% set s{n} = 'x' * {size} %}}{{{{ 'x' * {} }}}}", size / 25));
        all_refused(&[(&in_a_row.collect::<String>(), "320 MiB")]);
    }
}

#[test]
fn what_a_loop_lets_go_of_is_not_held() {
    let turn = "{% set s = 'x' * 1000000 %}{% set n.count = n.count + 1 %}\n  k{{ i }}: {{ 'x' * 40000 }}";
    let template =
        format!("{{% set n = namespace(count=0) %}}{CONFIG_MAP}data:{{% for i in range(500) %}}{turn}{{% endfor %}}");
    capped(&package(&template), "render app --no-check").ok().stdout_has("k499");
}

#[test]
fn a_long_key_is_paid_for_each_time() {
    let spent = "{% for _ in range(200) %}{% set s = 'x' * 1000000 %}{% endfor %}";
    let given = "{% set k = 'é' * 1000000 %}{% set m = {k: 1, 'b': 2} %}{% set l = [{'a': 1, 'b': 2}] * 100 %}";
    let literal = format!("m['{}']", "x".repeat(1_000_000));
    for expression in [
        "m[k]",
        "m[k if i else k]",
        &literal,
        "k in m",
        "k not in m",
        "k is in m",
        "1 is eq m[k]",
        "{k: 1}",
        "m.get(k)",
        "m | attr(k)",
        "dict(m)",
        "dict(**m)",
        "namespace(m)",
        "l | map(attribute=k, default=1) | list",
        "k[-1]",
        "k[999999]",
        "k[-2:]",
        "k is lower",
        "loop.changed(k)",
    ] {
        all_refused(&[(&format!("{spent}{given}{}", endless(&format!("{{% set _ = {expression} %}}"))), STEPS)]);
    }
    all_refused(&[(&format!("a: {{{{ values.{} }}}}", "x".repeat(2000)), "1024 bytes")]);
}
