//! A package's Jinja templates.

use super::{package, refused};

#[test]
fn jinja_templates() {
    let grow = |start: &str, next: &str| {
        format!(
            "{{% set n = namespace(s={start}) %}}{{% for _ in range(200) %}}{{% set n.s = {next} %}}{{% endfor %}}\
             a: {{{{ n.s }}}}"
        )
    };
    for template in [
        &grow("'x'", "n.s ~ n.s"),
        &grow("'x'", "n.s + n.s"),
        &grow("[1]", "[n.s]"),
        &grow("[1]", "n.s + n.s"),
        "a: {{ '%2000000000s' | format('a') }}",
        "a: {{ '{:2000000000}'.format('a') }}",
        "{% set s = 'x' * 40000 %}a: {{ s | replace('x', s) }}",
        "{% set s = 'x' * 40000 %}a: {{ s.replace('x', s) }}",
        "a: {{ range(2000) | join('x' * 1000000) }}",
        "a: {{ ('x' * 1000000).join(range(2000)) }}",
        "a: {{ [1] | batch(50000000, 0) }}",
        "a: {{ [1] | slice(50000000) }}",
        "a: {{ ('x' * 50000000) | list }}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "a: {{ partial('a.yaml.j2') }}",
        "a: {{ 'x' * 2000000000 }}",
        "a: {{ range(2000000000) }}",
        "a: x{{ 'a' | indent(2000000000) }}",
        "{% set s = 'x' * 1000000 %}{% set t %}{% for _ in range(100000) %}{{ s }}{% endfor %}{% endset %}",
    ] {
        refused(&package(template), "render app", "");
    }
}
