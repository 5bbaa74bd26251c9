//! A chart's Go templates.

use super::{chart, refused};

/// Spends all but 200,000 steps in no time, so that a debug build soon reaches the limit.
const SPEND: &str = r#"{{ $b := repeat 1600000 "x" }}{{ range 297 }}{{ $_ := hasPrefix "y" $b }}{{ end }}"#;

fn all_refused(cases: &[(&str, &str)]) {
    cases.iter().for_each(|(template, reason)| refused(&chart(template), "render app", reason));
}

#[test]
fn size_and_memory() {
    all_refused(&[
        (r#"{{ repeat 2000000000 "x" }}"#, "64 MiB"),
        ("{{ until 2000000000 }}", "64 MiB"),
        (r#"{{ $s := repeat 30000000 "x" }}{{ range 99 }}{{ $s }}{{ end }}"#, "64 MiB"),
        (r#"{{ $l := list }}{{ range until 99 }}{{ $l = append $l (repeat 30000000 "x") }}{{ end }}"#, "256 MiB"),
    ]);
}

#[test]
fn nesting() {
    all_refused(&[
        (&"{{ if 1 }}".repeat(10_000), "100 deep"),
        (&format!("{{{{ {} }}}}", "(".repeat(10_000)), "100 deep"),
        (r#"{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}"#, "10000 deep"),
        (r#"{{ tpl "{{ tpl . . }}" "{{ tpl . . }}" }}"#, "10000 deep"),
        ("{{ $l := list }}{{ range 300 }}{{ $l = list $l }}{{ end }}{{ toYaml $l }}", "200 deep"),
    ]);
}

#[test]
fn what_a_chart_renders() {
    let copying = |value: &str, copies: usize, documents: usize| {
        format!(
            r#"{{{{ range {documents} }}}}{}a: &a {value}{}b: [{}]{{{{ end }}}}"#,
            "\n---\n",
            "\n",
            "*a,".repeat(copies)
        )
    };
    all_refused(&[
        (r#"{{ repeat 210000 "---\na: b\n" }}"#, "200000 documents"),
        (&copying(&"x".repeat(100_000), 500, 3), "128 MiB"),
        (&copying(&format!("[{}]", "1,".repeat(900)), 1000, 5), "4000000 values"),
    ]);
}

/// A function that charged too little would run into the cap on processor time.
#[test]
fn an_endless_loop_of_anything_costly() {
    let given =
        r#"{{ $s := repeat 5000 "<\x01é " }}{{ $l := until 1000 }}{{ $m := split " " $s | toJson | fromJson }}"#;
    for call in [
        "1",
        "js $s",
        "quote $s",
        r#"splitList "" $s"#,
        r#"printf "%.1000f" 1e-300"#,
        "toDate $s $s",
        "sortAlpha $l",
        "uniq $l",
        "mergeOverwrite (dict) (deepCopy $m)",
        "toYaml $m | fromYaml",
        r#"fromYaml "a: &a [1, 1, 1]\nb: &b [*a, *a, *a]\nc: [*b, *b, *b]\nd: *none""#,
        r#"tpl (print "{{ " $i " }}") 1"#,
        r#"regexMatch (print `\pL{1000}` $i) "a""#,
        r#"regexFindAll "[^x]*x|." $s -1"#,
        r#"regexReplaceAll "(.)" $s "$1$1""#,
        r#"lookup "v1" "Pod" "" (toString $i)"#,
        r#"genCA "a" 1"#,
        r#"bcrypt "a""#,
    ] {
        let spent = if cfg!(debug_assertions) { SPEND } else { "" };
        let template = format!("{given}{spent}{{{{ range $i := 9000000000 }}}}{{{{ $_ := {call} }}}}{{{{ end }}}}");
        refused(&chart(&template), "render app", "30000000 steps");
    }
}

#[test]
#[cfg_attr(debug_assertions, ignore = "too slow for a debug build; run cargo test-limits")]
fn escaping_or_splitting_the_longest_text() {
    for call in [
        "js",
        "html",
        "urlquery",
        "quote",
        "toJson",
        "toYaml",
        "toToml",
        r#"splitList """#,
        "shuffle",
        "regexQuoteMeta",
        "nindent 2",
    ] {
        for unit in [r"\x01", r"\xff"] {
            let template = format!(
                r#"{{{{ $s := repeat 60000000 "{unit}" }}}}{{{{ range 99 }}}}{{{{ $_ := {call} $s }}}}{{{{ end }}}}"#
            );
            refused(&chart(&template), "render app", "");
        }
    }
}
