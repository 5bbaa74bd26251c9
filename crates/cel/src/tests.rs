//! Expressions with no schema. Those with one are tested in `schema::rules`.

use plimsoll_core::diagnostic::Source;
use plimsoll_core::yaml;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn run(source: &str) -> Result<bool, Failure> {
    let object = yaml::parse("{metadata: {namespace: a}, spec: {i: 2, x: 1.5, gone: null, list: [{type: Ready}]}}");
    Program::dynamic(source).unwrap().holds(&object)
}

#[test]
fn an_object_is_read_as_it_is_written() {
    assert_eq!(run("self.metadata.namespace == self.metadata.__namespace__ && !has(self.spec.gone)"), Ok(true));
    assert_eq!(run("self.spec.i > self.spec.x && self.spec.list.exists(c, c.type == 'Ready')"), Ok(true));
    assert_eq!(run("self.status.ready"), Err(Failure::NoSuchKey("status".into())));
    assert_eq!(run("self.spec.i"), Err(Failure::new("expected bool, found int")));
    assert_eq!(Program::dynamic("1 + 1").unwrap_err().message, "the expression must give a bool, but gives int");
}

#[test]
fn a_network_contains_one_that_starts_later_only_from_1_32_4() {
    let program = Program::dynamic("cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16')").unwrap();
    let on = |server: &str| {
        program
            .condition(Bindings { new: &Node::default(), old: None, shape: None, server: server.parse().unwrap() })
            .result
    };
    assert_eq!(["1.31.4", "1.32.3", "1.32.4", "1.32"].map(on), [false, false, true, true].map(Ok));
}

#[test]
fn an_error_points_into_a_folded_scalar() {
    let source = Source::file("package.yaml", "rule: >-\n  self.a == 'it''s' &&\n  self.b.size() == self.c.sise()\n");
    let rule = &yaml::read(&source, yaml::Dialect::Manifest, &mut Default::default()).unwrap()[0]["rule"];
    let text = rule.as_str().unwrap().replace("''", "  ");
    let error = Program::dynamic(&text).unwrap_err().diagnostic(rule);
    assert_eq!(error.span.as_ref().unwrap().to_string(), "package.yaml:3:27");
    assert_eq!(error.help.as_deref(), Some("did you mean `size`?"));
}

#[test]
fn nesting_is_limited_before_the_stack_is() {
    let nest = |open: &str, close: &str, depth| format!("{}self{} == self", open.repeat(depth), close.repeat(depth));
    for (open, close) in [("(", ")"), ("dyn(", ")"), ("[", "]"), ("{1: ", "}"), ("[1].map(x, ", ")"), ("", ".a")] {
        let deepest = Program::dynamic(&nest(open, close, 245)).unwrap();
        assert_eq!(deepest.holds(&Node::default()).is_ok(), close != ".a", "{open}{close}");
        assert!(Program::dynamic(&nest(open, close, 5000)).unwrap_err().message.contains("nests more than"));
    }
    assert_eq!(run(&["false"; 9000].join(" || ")), Ok(false));
}

#[test]
fn what_grows_exponentially_is_stopped() {
    let ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
    assert_eq!(run(&(format!("{ten}.all(x, ").repeat(9) + "true" + &")".repeat(9))), Err(Failure::CostLimit));
    let doubled = |first: &str, step: &str| format!("[{first}]{}", format!(".map(x, {step})").repeat(60));
    assert_eq!(run(&(doubled("'ab'", "x.replace('a', 'aaaaaaaa')") + ".size() > 0")), Err(Failure::CostLimit));
    assert_eq!(run(&(doubled("[1]", "x + x") + ".size() > 0")), Err(Failure::WorkLimit));
    assert_eq!(run(&(doubled("self", "dyn([x, x])") + ".all(x, '%s'.format([x]) != '')")), Err(Failure::WorkLimit));
    assert!(Program::dynamic(&(doubled("1", "{x: x}") + ".size() > 0")).unwrap_err().message.contains("too complex"));
}

/// Mostly well-formed calls with arguments of every kind, so that the libraries are reached.
fn expression() -> impl Strategy<Value = String> {
    let leaf =
        r"self(\.spec(\.(i|x|list|gone))?)?|-?[0-3]|-?9223372036854775807|1u|1e30|\[\]|\{\}|b?'[%a1é:/.(-]{0,4}'|null";
    let method = "charAt|substring|indexOf|lastIndexOf|split|replace|findAll|format|join|sum|min|orValue|getHours|size";
    let function = "int|uint|double|string|timestamp|duration|url|quantity|cidr|semver|type|optional.of";
    leaf.prop_recursive(4, 24, 3, move |inner| {
        let inner = inner.prop_map(|text| format!("dyn({text})"));
        let list = prop::collection::vec(inner.clone(), 0..3).prop_map(|items| items.join(", "));
        prop_oneof![
            (inner.clone(), "[-+*/%<]|==|in|&&", inner.clone())
                .prop_map(|(a, operator, b)| format!("{a} {operator} {b}")),
            (inner.clone(), method, list.clone()).prop_map(|(a, name, rest)| format!("{a}.{name}({rest})")),
            (inner.clone(), "all|map|filter|optMap", inner.clone())
                .prop_map(|(a, name, b)| format!("{a}.{name}(x, {b})")),
            (function, inner.clone()).prop_map(|(name, a)| format!("{name}({a})")),
            (inner.clone(), inner).prop_map(|(a, b)| format!("{{{a}: {b}}}[?{b}]")),
            list.prop_map(|items| format!("[{items}]")),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn an_error_lies_within_the_text(source in r#"(self|has|all|[-.,?:!<=&|+\[\](){}'"\\ rbxué0-9]|//){0,12}"#) {
        if let Err(error) = Program::dynamic(&source) {
            prop_assert!(source.get(error.range).is_some());
        }
    }

    #[test]
    fn a_value_equals_itself_or_fails(value in expression()) {
        let source = format!("dyn({value}) == dyn({value})");
        if Program::dynamic(&source).is_ok() {
            prop_assert!(run(&source) != Ok(false) || source.contains("1e30") || source.contains('/'));
        }
    }
}
