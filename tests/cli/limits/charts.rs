//! A chart's Go templates.

use super::{chart, refused};

#[test]
fn chart_templates() {
    for (template, reason) in [
        (r#"{{ repeat 2000000000 "x" }}"#, "64 MiB"),
        (r#"{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}"#, "10000 deep"),
        (r#"{{ $l := list }}{{ range until 99 }}{{ $l = append $l (repeat 30000000 "x") }}{{ end }}"#, "256 MiB"),
        (r#"{{ repeat 210000 "---\na: b\n" }}"#, "200000 documents"),
        (&"{{ if 1 }}".repeat(10_000), "100"),
    ] {
        refused(&chart(template), "render app", reason);
    }
}
