use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::diagnostic::{Code, Correction, Diagnostics, Source};
use crate::yaml::{self, Dialect};

/// The fixes for a diagnostic about `path` in the last document of a file.
fn fixes(saved: &[u8], path: &str, corrections: impl FnOnce(&Node) -> Vec<Correction>) -> Vec<Fix> {
    let source = Source::decode("f", saved.to_vec()).unwrap();
    let root = yaml::read_file(&source, Dialect::Values, &mut Diagnostics::new()).unwrap().pop().unwrap();
    let path = Path::parse(path);
    Diagnostic::error(Code::Type, "").at(root.locate(&path)).correct(corrections(root.at(&path).unwrap())).fixes()
}

fn fixed(text: &str, path: &str, rewrite: impl FnOnce(&Node) -> Rewrite) -> Option<String> {
    let fix = fixes(text.as_bytes(), path, |node| vec![rewrite(node).sure()]).pop().filter(|fix| fix.is_sure)?;
    Some(String::from_utf8(edit_saved_file(text.as_bytes(), &fix.edits).unwrap()).unwrap())
}

fn key(from: &str, to: &str) -> Rewrite {
    Rewrite::Key { from: Path::parse(from), to: Path::parse(to) }
}

#[test]
fn a_key_is_renamed_or_moved_in_the_style_of_its_file() {
    for (text, from, to, expected) in [
        ("a: 1 # one\n", "a", "b", "b: 1 # one\n"),
        ("x: 1\n---\n'a': 1", "a", "b", "x: 1\n---\n'b': 1"),
        ("{\"a\": 1}", "a", "b.c", "{\"b\": {\"c\": 1}}"),
        ("a: 1\nc: 2\n", "a", "no", "\"no\": 1\nc: 2\n"),
        ("a.b: |\n  x\n\n  y\nc: 2\n", "[a.b]", "a.b", "a:\n  b: |\n    x\n\n    y\nc: 2\n"),
        ("a:\n    x: 1\n# why\nb: # two\n- 2\n", "b", "a.b", "a:\n    x: 1\n    # why\n    b: # two\n    - 2\n"),
        ("b: 2\na:\n  x: 1\n\nc: 3", "b", "a.b", "a:\n  x: 1\n  b: 2\n\nc: 3"),
        ("a:\n  x: 1\n  b: 2\n", "a.b", "b", "a:\n  x: 1\nb: 2\n"),
        ("c: 3\na:\n  b: 2\n", "a.b", "b", "c: 3\nb: 2\n"),
        ("l:\n- b: 2\n  x: 1\n", "l[0].b", "b", "l:\n- x: 1\nb: 2\n"),
        ("{a: {x: 1}, b: [2]}", "b", "a.b", "{a: {x: 1, b: [2]}}"),
        ("{a: {b: {y: 2}, x: 1}}", "a.b", "b", "{a: {x: 1}, b: {y: 2}}"),
    ] {
        assert_eq!(fixed(text, from, |_| key(from, to)).as_deref(), Some(expected), "{text}");
    }
}

#[test]
fn a_value_is_replaced_in_the_style_of_its_file() {
    let list = |node: &Node| Rewrite::value(node, vec![node.clone()]);
    assert_eq!(fixed("a: 1.10 # x\n", "a", Rewrite::quote).unwrap(), "a: \"1.10\" # x\n");
    assert_eq!(fixed("a: '80'\n", "a", |node| Rewrite::value(node, 80_i64)).unwrap(), "a: 80\n");
    assert_eq!(fixed("a: 'tcp'\n", "a", |node| Rewrite::value(node, "TCP")).unwrap(), "a: 'TCP'\n");
    assert_eq!(fixed("{a: x}\n", "a", |node| Rewrite::value(node, "x, y")).unwrap(), "{a: \"x, y\"}\n");
    assert_eq!(fixed("a: x\n", "a", list).unwrap(), "a: [x]\n");
    assert_eq!(fixed("a: {x: 1}\n", "a", list).unwrap(), "a: [{x: 1}]\n");
    assert_eq!(fixed("a:\n  x: 1\n  z: 2\nb: 3\n", "a", list).unwrap(), "a:\n  - x: 1\n    z: 2\nb: 3\n");
    assert_eq!(fixed("a: [ns/wbe]\n", "a[0]", |_| Rewrite::name("wbe", "web")).unwrap(), "a: [ns/web]\n");
}

#[test]
fn nothing_is_offered_that_would_lose_something() {
    for (text, from, to) in [
        ("a: 1\nb: 2\n", "a", "b"),
        ("m: &m {b: 2}\nn: {<<: *m, a: 1}\n", "n.a", "n.b"),
        ("a: 1\nb: {a: 2}\n", "a", "b.a"),
        ("a: 1\nb: text\n", "a", "b.a"),
        ("c: 1\na: # why\n  b: 2\n", "a.b", "b"),
        ("a: 1\nsops: {mac: x}\n", "a", "b"),
    ] {
        assert!(fixes(text.as_bytes(), from, |_| vec![key(from, to).sure()]).is_empty(), "{text}");
    }
    assert!(fixes(b"a: 1\n", "a", |_| vec![Rewrite::value(&2_i64.into(), "2").sure()]).is_empty());
}

#[test]
fn a_tie_or_an_anchor_is_offered_but_not_sure() {
    let tie = fixes(b"a: 1\n", "a", |_| vec![key("a", "b").sure(), key("a", "c").sure()]);
    assert_eq!(Vec::from_iter(tie.iter().map(|fix| fix.is_sure)), [false, false]);
    let shared = fixes(b"m: &m {a: 1}\nk: *m\n", "k.a", |_| vec![key("k.a", "k.b").sure()]);
    assert!(matches!(&shared[..], [fix] if !fix.is_sure));
}

#[test]
fn a_file_stays_as_it_was_saved() {
    let (before, after) = ("\u{feff}é: 😀\r\nx: 1\na.b: 1", "\u{feff}é: 😀\r\nx: 1\na:\r\n  b: 1");
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let fix = fixes(&encode(before), "[a.b]", |_| vec![key("[a.b]", "a.b").sure()]).remove(0);
        assert_eq!(edit_saved_file(&encode(before), &fix.edits), Some(encode(after)));
        assert_eq!(edit_saved_file(&encode("changed: since"), &fix.edits), None);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_move_keeps_every_value(
        lines in prop::collection::vec(r"( {2}){0,2}(- )?[abé]:( [12]| \{a: 3\}| \[4\]| \|)?( # c)?", 1..6),
        to in r"[abc](\.[abc]){0,2}",
    ) {
        let text = lines.join("\n");
        let Some(root) = document::read_alone(&Source::file("f", format!("{text}\n")).span(0..usize::MAX)) else { return Ok(()) };
        let mut paths = Vec::new();
        root.walk(&mut |path, _| paths.extend(path.last_key().map(|_| path.to_string())));
        for from in paths {
            if let Some(after) = fixed(&text, &from, |_| key(&from, &to)) {
                let moved = yaml::parse(&format!("{after}\n"));
                prop_assert_eq!(moved.at(&Path::parse(&to)), root.at(&Path::parse(&from)));
                prop_assert_eq!(after.matches('#').count(), text.matches('#').count());
            }
        }
    }
}
