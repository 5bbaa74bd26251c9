//! The quick check against the validator.

use plimsoll_core::diagnostic::{Diagnostics, Path, Source};
use plimsoll_core::yaml::{Node, parse, to_json};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::accepts;
use crate::values::ValuesSchema;

const DRAFTS: [&str; 4] = [
    "http://json-schema.org/draft-04/schema#",
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2019-09/schema",
    "http://json-schema.org/schema#",
];

/// Good and bad ones, without subschemas.
const KEYWORDS: &str = r##"[
    [type, string], [type, integer], [type, number], [type, object], [type, [array, "null"]], [type, [boolean, boolean]],
    [type, []], [type, text], [required, [a]], [required, []], [required, [a, a]], [required, true], [enum, [1, ab, [1]]],
    [enum, [1, 1.0]], [enum, []], [const, {a: 1}], [const, null], [minimum, 1], [maximum, 1.5], [minimum, "1"],
    [exclusiveMinimum, 1], [exclusiveMaximum, 2], [exclusiveMaximum, true], [minLength, 2], [maxLength, 1], [minLength, -1],
    [minItems, 1], [maxItems, 1], [minProperties, 2], [maxProperties, 0], [pattern, '^\w+$'], [pattern, '^.$'],
    [pattern, '[\d\s]'], [pattern, '[\w-.]'], [pattern, '('], [format, ipv4], [format, 1], [description, x], [title, 1],
    [default, {$ref: 'https://example.com/a'}], [examples, [1]], [examples, 1], [deprecated, 1], [form, {$ref: '#/x'}],
    [uniqueItems, true], [multipleOf, 2], [items, [true]], [$ref, '#/definitions/d'], [$ref, '#/definitions/d'],
    [$ref, '#/missing'], [$ref, '#'], [$ref, '#/$schema'], [$id, 'https://example.com/s.json'], [$id, '#a'],
]"##;

const VALUES: &str =
    "[null, true, 1, 2, 1.5, a, ab, é, '1', [], [1], [1, 1], [a], {}, {a: 1}, {a: ab, b: 2}, {b: {a: null}}]";

fn schema() -> impl Strategy<Value = Node> {
    let pair = |pair: &Node| (pair.items()[0].as_str().unwrap().to_owned(), pair.items()[1].clone());
    let keyword = select(Vec::from_iter(parse(KEYWORDS).items().iter().map(pair)));
    let leaf = prop_oneof![
        1 => any::<bool>().prop_map(Node::from),
        6 => prop::collection::vec(keyword.clone(), 0..2).prop_map(Node::map),
    ];
    leaf.prop_recursive(2, 6, 2, move |inner| {
        let named = |names: &'static [&'static str]| select(names).prop_map(String::from);
        let keyword = prop_oneof![
            keyword.clone(),
            (named(&["items", "additionalProperties", "not", "if", "then", "else"]), inner.clone()),
            (named(&["allOf", "anyOf", "oneOf"]), prop::collection::vec(inner.clone(), 0..3).prop_map(Node::from)),
            (named(&["properties"]), inner.prop_map(|schema| Node::map([("a", schema)]))),
        ];
        prop::collection::vec(keyword, 1..4).prop_map(Node::map)
    })
}

#[test]
fn a_common_schema_is_taken() {
    let schema = parse(
        "{$id: 'https://example.com/s.json', $ref: '#/$defs/top', $defs: {top: {type: object, required: [a], \
         additionalProperties: false, properties: {a: {type: [integer, string], pattern: '^\\d+$', default: 1}}}}}",
    );
    let source = Source::file("values.schema.json", to_json(&schema));
    let verdicts = ["a: 1", "a: '1'", "a: x", "{a: 1, b: 1}", "{}"].map(|values| accepts(&source, &parse(values)));
    assert_eq!(verdicts, [true, true, false, false, false]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn the_validator_accepts_what_is_accepted(mut top in schema(), defined in schema(), draft in select(&DRAFTS[..])) {
        *top.slot("$schema") = draft.into();
        *top.slot("definitions").slot("d") = defined;
        let source = Source::file("values.schema.json", to_json(&top));
        let values = parse(VALUES);
        let accepted = Vec::from_iter(values.items().iter().filter(|value| accepts(&source, value)));
        if !accepted.is_empty() {
            let mut found = Diagnostics::new();
            let schema = ValuesSchema::parse(&source, &mut found).unwrap();
            for value in accepted {
                schema.validate(value, &Path::root(), &mut found);
                prop_assert!(found.is_empty(), "{}", value);
            }
        }
    }
}
