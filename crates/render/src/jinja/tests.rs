//! The rules of templates, each as a template and what it gives.

mod filters;
mod interpolation;
mod mistakes;

use plimsoll_core::diagnostic::Source;
use plimsoll_core::yaml;

use super::*;
use crate::values::ValuesDialect;
use crate::{Capabilities, values};

const DEFAULTS: &str = "
text: hello
count: 3
flag: false
unset:
labels: {app: web, tier: db}
ports: [{name: http, port: 80, protocol: TCP}]
image: {repo: app, tag: null}
extra: {}
";

const SCHEMA: &str = r#"{"properties": {"db": {"properties": {"host": {}, "tls": {"properties": {"ca": {}}}}}}}"#;

/// Renders the given files over a small package.
fn render_files(files: &[(&str, &str)], user: &str) -> (Vec<Object>, Diagnostics) {
    let mut diagnostics = Diagnostics::new();
    let manifest = "{apiVersion: plimsoll/v1, name: app, version: 1.2.3}";
    let base = [("package.yaml", manifest), ("values.yaml", DEFAULTS), ("values.schema.json", SCHEMA)];
    let package = Native::load(Files::of(&[&base, files].concat()), &mut diagnostics).unwrap();
    let user = values::read(&Source::file("user.yaml", user), ValuesDialect::Native, &mut diagnostics).unwrap();
    let context = RenderContext {
        release: "rel".into(),
        namespace: "ns".into(),
        capabilities: Capabilities { version: Some("v1.31.4".into()), ..Capabilities::default() },
        is_upgrade: false,
        revision: 1,
        skip_schema: false,
    };
    (render(&package, &user, &[], &context, &mut diagnostics).0.objects, diagnostics)
}

/// Renders `body` as the rest of an object, with its first line as line 1.
fn render_body(body: &str, user: &str) -> (Node, Diagnostics) {
    let template = format!("{body}\napiVersion: v1\nkind: Test\n");
    let files = [
        ("templates/main.yaml.j2", template.as_str()),
        ("templates/_labels.yaml.j2", "app: {{ release.name }}\npart: {{ part }}\n"),
        ("templates/_macros.j2", "{% macro name(part) %}{{ release.name }}-{{ part }}{% endmacro %}"),
        ("templates/_again.yaml.j2", "a: {{ partial('_again.yaml.j2') }}"),
        ("files/a.conf", "A: {{ 1 }}\n"),
    ];
    let (mut objects, diagnostics) = render_files(&files, user);
    let mut node = objects.pop().map(|object| object.node).unwrap_or_default();
    node.remove("apiVersion");
    node.remove("kind");
    (node, diagnostics)
}

/// Each case is a template, the user's values, and the YAML that results, with nothing reported.
fn assert_renders(cases: &[(&str, &str, &str)]) {
    let failures = cases.iter().filter_map(|(body, user, expected)| {
        let (node, diagnostics) = render_body(body, user);
        let headlines: Vec<String> = diagnostics.iter().map(Diagnostic::to_string).collect();
        (node != yaml::parse(expected) || !headlines.is_empty()).then(|| format!("{body:?} gave {node} {headlines:?}"))
    });
    assert_none(failures);
}

/// Each case is a template, the user's values, and parts of the one diagnostic, separated by ` … `.
fn assert_reports(cases: &[(&str, &str, &str)]) {
    let failures = cases.iter().filter_map(|(body, user, expected)| {
        let (node, diagnostics) = render_body(body, user);
        let describe = |found: &Diagnostic| {
            let place = found.span.as_ref().map(ToString::to_string).unwrap_or_default();
            format!(
                "{:?} {} {place} {found}; {}",
                found.severity,
                found.code,
                found.help.as_deref().unwrap_or_default()
            )
        };
        let found: Vec<String> = diagnostics.iter().map(describe).collect();
        let is_right = matches!(&found[..], [only] if expected.split(" … ").all(|part| only.contains(part)));
        (!is_right).then(|| format!("{body:?} gave {node} {found:?}, not {expected:?}"))
    });
    assert_none(failures);
}

fn assert_none(failures: impl Iterator<Item = String>) {
    let failures: Vec<String> = failures.collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
