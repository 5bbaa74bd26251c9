//! Reading against what kubectl and Helm were seen to read, and writing against reading.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::diagnostic::{Code, Diagnostics, Result, Source};

fn read_text(text: &str, dialect: Dialect) -> (Result<Vec<Node>>, Diagnostics) {
    let mut warnings = Diagnostics::new();
    (read_file(&Source::file("test.yaml", text), dialect, &mut warnings), warnings)
}

#[test]
fn scalars_are_read_as_kubectl_and_helm_read_them() {
    let Some(table) = plimsoll_test_support::shared("conformance/scalars.tsv") else { return };
    let table = std::fs::read_to_string(table).unwrap();
    for row in table.lines().skip(1) {
        let [scalar, kubectl, helm] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("bad row {row:?}") };
        for (dialect, json) in [(Dialect::Manifest, kubectl), (Dialect::HelmValues, helm)] {
            let read = read_text(&format!("x: {scalar}\n"), dialect).0.ok().map(|documents| documents[0]["x"].clone());
            // Go prints a large float with the fewest digits that read back as that float.
            let float = json.parse::<f64>().ok().filter(|_| dialect == Dialect::HelmValues).map(Node::from);
            assert_eq!(read, float.or(from_json(json.as_bytes()).ok()), "{scalar:?} in {dialect:?}");
        }
        assert_eq!(parse(&to_yaml(&Node::map([(scalar, scalar)]))), Node::map([(scalar, scalar)]));
    }
}

#[test]
fn a_string_that_any_version_of_yaml_would_retype_is_quoted() {
    for text in
        ["no", "y", "On", "0755", "0o17", "1e3", "1_000", "12:30", "2024-01-01", "~", "", "<<", "=", ".5", "1e400"]
    {
        assert_eq!(to_yaml(&text.into()), format!("\"{text}\"\n"));
    }
    for text in ["nginx:1.27", "100m", "1.2.3", "--flag=x", "a#b"] {
        assert_eq!(to_yaml(&text.into()), format!("{text}\n"));
    }
}

#[test]
fn a_merge_key_overwrites_only_where_go_lets_it() {
    let text = "{a: 1, <<: [{a: 2, b: 2}, {b: 3, c: 3}], c: 4}";
    let (manifest, warnings) = read_text(text, Dialect::Manifest);
    assert_eq!((manifest.unwrap(), warnings.len()), (vec![parse("{a: 2, b: 2, c: 4}")], 1));
    let (values, warnings) = read_text(text, Dialect::Values);
    assert_eq!((values.unwrap(), warnings.len()), (vec![parse("{a: 1, b: 2, c: 4}")], 0));
}

#[test]
fn deep_nesting_and_alias_bombs_are_refused() {
    let levels = (1..30).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    let bomb = format!("a0: &a0 x\n{}", levels.collect::<String>());
    for text in [bomb, "[".repeat(100_000), "- ".repeat(100_000)] {
        assert_eq!(read_text(&text, Dialect::Manifest).0.unwrap_err().code, Code::Limit);
        assert_eq!(read_raw(&Source::file("test.yaml", text), |_| Ok(())).unwrap_err().code, Code::Limit);
    }
}

/// Text in which YAML's own punctuation and keywords are common.
fn tricky_text() -> impl Strategy<Value = String> {
    r#"([-?:,\[\]{}#&*!|>'"%@`\\ \t\n\r.~<=+_01exy]|: | #|---|\.\.\.|\n |no|null|\x{85}|\x{a0}|\x{2028}|\x{feff}|\x00|.){0,10}"#
}

fn tree() -> impl Strategy<Value = Node> {
    let leaf = prop_oneof![
        1 => Just(Node::default()),
        1 => any::<bool>().prop_map(Node::from),
        1 => any::<i64>().prop_map(Node::from),
        1 => prop::num::f64::NORMAL.prop_map(Node::from),
        6 => tricky_text().prop_map(Node::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Node::from),
            prop::collection::vec((tricky_text(), inner), 0..4).prop_map(Node::map),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_reads_back(tree in tree()) {
        let tree = Node::map([("tree", tree)]);
        prop_assert_eq!(&parse(&to_yaml(&tree)), &tree);
        prop_assert_eq!(&from_json(to_json(&tree).as_bytes()).unwrap(), &tree);
    }

    #[test]
    fn a_word_needs_no_quotes(text in r"([-./_: #01eExé]|y|No|off|null|FALSE|inf){0,4}") {
        prop_assert!(!write::is_word(&text) || write::is_plain(&text));
    }

    #[test]
    fn any_text_is_read_or_refused_at_a_position(lines in prop::collection::vec(tricky_text(), 0..6)) {
        let text = lines.join("\n");
        for dialect in [Dialect::Manifest, Dialect::Values, Dialect::HelmValues] {
            prop_assert!(read_text(&text, dialect).0.err().is_none_or(|error| error.span.is_some()));
        }
        prop_assert!(read_raw(&Source::file("test.yaml", text), |_| Ok(())).err().is_none_or(|error| error.span.is_some()));
    }
}
