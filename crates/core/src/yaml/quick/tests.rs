//! The quick reader against the full parser.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::read;
use crate::diagnostic::{Diagnostics, Source};
use crate::yaml::read::documents;
use crate::yaml::{Dialect, Node};

/// Every form that the quick reader takes.
const SAMPLE: &str = r#"# comment
---
a: b c # comment
empty:
"quoted" : 'it''s'
numbers: [1, -2.0, 0x1f, 1e3, yes, ~, "x", http://h/a, [], {}]
flow: {a: b, "c":1, d: {e: [f,
  g], }, }
list:
- a
-   b: 1
    c:

- - d
  - é # é
- # comment
  e: |
    f
indented:
  - -x
  -
    "y"
  - {z: 1}
plain: one:1
  two#2

  - three
anchors:
- &a 1
- b: &b "c" # comment
  d: *a
- *b
below:
  text
escapes: "a\"\\\/\n\t\u00e9\ x
   b  \
  c

  d "
literal: |+ # comment

  a	#
   b

 # comment
folded: >-
  a
  b

  c
   d
  e
stated: |2-
    a
  b
--- # comment
- last: >
    end
"#;

/// Values, their types and all positions.
fn describe(documents: &[Node]) -> Vec<String> {
    let mut lines = Vec::new();
    for document in documents {
        document.walk(&mut |path, node| {
            let keys = Vec::from_iter(node.fields().map(|(key, _)| node.key_span(key).unwrap().range()));
            let value = if node.is_container() { format!("{keys:?}") } else { node.to_string() };
            lines.push(format!("{path} {} {value} {:?}", node.type_name(), node.span().unwrap().range()));
        });
    }
    lines
}

/// Whether the quick reader took the text.
#[track_caller]
fn compare(text: &str, dialect: Dialect) -> bool {
    let source = Source::file("test.yaml", format!("before{text}after"));
    let part = source.span("before".len().."before".len() + text.len());
    let Some((quick, _)) = read(&part, dialect) else { return false };
    let mut warnings = Diagnostics::new();
    let full = documents(&part, text, &[], dialect, &mut warnings).map(|full| describe(&full));
    assert_eq!((full.ok(), warnings.len()), (Some(describe(&quick)), 0), "{text:?}");
    true
}

#[test]
fn common_yaml_is_taken() {
    for dialect in [Dialect::Manifest, Dialect::Values, Dialect::HelmValues] {
        assert!(compare(SAMPLE, dialect));
    }
    for end in (0..SAMPLE.len()).filter(|end| SAMPLE.is_char_boundary(*end)) {
        compare(&SAMPLE[..end], Dialect::Manifest);
    }
}

#[test]
fn the_limits_are_those_of_the_full_parser() {
    for depth in 115..125 {
        compare(&format!("{}a", "- ".repeat(depth)), Dialect::Manifest);
        compare(&format!("{}{}", "[".repeat(depth), "]".repeat(depth)), Dialect::Manifest);
    }
    for length in 990..1030 {
        compare(&format!("a: 1\n{}: 1", "k".repeat(length)), Dialect::Manifest);
    }
    for before in 240..270 {
        for odd in ['\0', '\r', '\u{7f}', '\u{80}', '\u{feff}', '\u{ffff}'] {
            assert!(!compare(&format!("a: {}{odd}b", "x".repeat(before)), Dialect::Manifest));
        }
    }
}

const PIECE: &str = r#"[-?:,\[\]{}#&*!|>'"%@`\\ \t\n.~+12aé]| |\n|: |- | #|\n +|---|\.\.\.|<<|no|\.inf|k: |"#;

/// A few of the sample's lines, with some pieces put in or replaced.
fn mutated_sample() -> impl Strategy<Value = String> {
    let edits = prop::collection::vec((any::<prop::sample::Index>(), 0..3_usize, PIECE), 0..4);
    (0..SAMPLE.lines().count(), 1..9_usize, edits).prop_map(|(first, count, edits)| {
        let mut text: String = SAMPLE.split_inclusive('\n').skip(first).take(count).collect();
        for (place, length, piece) in edits {
            let start = text.floor_char_boundary(place.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + length), &piece);
        }
        text
    })
}

/// Lines that are each likely to be valid, at any indentation.
fn shuffled_lines() -> impl Strategy<Value = String> {
    let line = r#"( {0,4}(- {1,2}|-){0,2}([a-h]: ?)?(|x|x y|"x"|'x|x'|[|>][-+12]?|\[x\]|\{\}|\tx|&a x|&a|\*a)( | #c)?\n){1,6}"#;
    (line, any::<bool>()).prop_map(|(text, is_ended)| if is_ended { text } else { text.trim_end().into() })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn what_is_taken_is_read_as_the_full_parser_reads_it(text in prop_oneof![mutated_sample(), shuffled_lines()]) {
        compare(&text, Dialect::Manifest);
    }
}
