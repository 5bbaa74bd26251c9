//! The paths of assertions: JSONPath as helm-unittest has it, where `$.` is optional and a key may hold `/` or `-`.

mod parse;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::go::pattern::Pattern;
use plimsoll_core::yaml::{Node, Value};

/// Steps such as `..*` multiply, so a short path could otherwise run for ever.
const MAX_VISITS: usize = 10_000_000;
/// Of a key with dots that a path was meant to name.
const MAX_KEY_PARTS: usize = 8;

pub struct DocumentPath {
    text: Text,
    steps: Vec<Step>,
    /// A final `~` asks for the keys in place of their values.
    wants_keys: bool,
}

enum Step {
    Keys(Vec<Text>),
    Children,
    /// The node itself, and everything below it.
    Descendants,
    Items(Vec<Slice>),
    Filter(Box<Filter>),
}

enum Slice {
    Index(i64),
    Range { start: Option<i64>, end: Option<i64>, step: i64 },
}

enum Filter {
    Any(Vec<Filter>),
    All(Vec<Filter>),
    Not(Box<Filter>),
    Exists(Operand),
    Matches(Operand, Arc<Pattern>),
    /// The function gets `None` for values that differ and have no order.
    Compare(Operand, Comparison, Operand),
}

type Comparison = fn(Option<Ordering>) -> bool;

enum Operand {
    Current(Vec<Step>),
    Root(Vec<Step>),
    Literal(Node),
}

impl DocumentPath {
    /// An error if the search takes too long.
    pub fn find<'a>(&'a self, document: &'a Node) -> Result<Vec<Cow<'a, Node>>, String> {
        let mut search = Search { root: document, visits: 0 };
        let found = match self.steps.split_last().filter(|_| self.wants_keys) {
            None => search.follow(&self.steps, document).into_iter().map(Cow::Borrowed).collect(),
            Some((last, steps)) => {
                let is_wanted = |key: &&Text| !matches!(last, Step::Keys(keys) if !keys.contains(key));
                let keys = search.follow(steps, document).into_iter().flat_map(Node::fields).map(|(key, _)| key);
                keys.filter(is_wanted).map(|key| Cow::Owned(Node::from(key.clone()))).collect()
            }
        };
        if search.visits > MAX_VISITS {
            Err(format!("the path visits more than {MAX_VISITS} values"))
        } else {
            Ok(found)
        }
    }

    /// If it finds nothing, the key with dots that its last steps spell, as `labels.example.com/tier` does.
    pub fn split_key(&self, document: &Node) -> Option<String> {
        let mut search = Search { root: document, visits: 0 };
        if !search.follow(&self.steps, document).is_empty() {
            return None;
        }
        let mut parts = Vec::new();
        for (at, step) in self.steps.iter().enumerate().rev().take(MAX_KEY_PARTS) {
            let Step::Keys(keys) = step else { return None };
            parts.insert(0, keys.first()?.trim_end_matches('\\'));
            let key = parts.join(".");
            if parts.len() > 1 && search.follow(&self.steps[..at], document).iter().any(|it| it.get(&key).is_some()) {
                return Some(key);
            }
        }
        None
    }
}

impl fmt::Display for DocumentPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.text.is_empty() { "the document" } else { &self.text })
    }
}

struct Search<'a> {
    root: &'a Node,
    visits: usize,
}

impl<'a> Search<'a> {
    fn follow(&mut self, steps: &'a [Step], start: &'a Node) -> Vec<&'a Node> {
        let mut nodes = vec![start];
        for step in steps {
            for node in std::mem::take(&mut nodes) {
                let before = nodes.len();
                self.step(step, node, &mut nodes);
                self.visits += 1 + nodes.len() - before;
                if self.visits > MAX_VISITS {
                    return Vec::new();
                }
            }
        }
        nodes
    }

    fn step(&mut self, step: &'a Step, node: &'a Node, found: &mut Vec<&'a Node>) {
        match step {
            Step::Keys(keys) => found.extend(keys.iter().filter_map(|key| node.get(key))),
            Step::Children => found.extend(children(node)),
            Step::Descendants => {
                found.push(node);
                children(node).into_iter().for_each(|child| self.step(step, child, found));
            }
            Step::Items(slices) => {
                for slice in slices {
                    if found.len() <= MAX_VISITS {
                        found.extend(slice.of(node.items()));
                    }
                }
            }
            Step::Filter(filter) => {
                let candidates = node.as_list().unwrap_or(std::slice::from_ref(node));
                found.extend(candidates.iter().filter(|&candidate| self.accepts(filter, candidate)));
            }
        }
    }

    fn accepts(&mut self, filter: &'a Filter, node: &'a Node) -> bool {
        self.visits += 1;
        match filter {
            _ if self.visits > MAX_VISITS => false,
            Filter::Any(filters) => filters.iter().any(|filter| self.accepts(filter, node)),
            Filter::All(filters) => filters.iter().all(|filter| self.accepts(filter, node)),
            Filter::Not(filter) => !self.accepts(filter, node),
            Filter::Exists(Operand::Literal(value)) => value.as_bool() == Some(true),
            Filter::Exists(operand) => !self.values(operand, node).is_empty(),
            Filter::Matches(operand, pattern) => {
                let values = self.values(operand, node);
                !values.is_empty() && values.iter().all(|it| it.as_str().is_some_and(|text| pattern.is_match(text)))
            }
            Filter::Compare(left, holds, right) => {
                let (left, right) = (self.values(left, node), self.values(right, node));
                let pairs = left.len().saturating_mul(right.len());
                self.visits = self.visits.saturating_add(pairs.min(MAX_VISITS + 1));
                (1..=MAX_VISITS).contains(&pairs) && left.iter().all(|a| right.iter().all(|b| holds(compare(a, b))))
            }
        }
    }

    fn values(&mut self, operand: &'a Operand, node: &'a Node) -> Vec<&'a Node> {
        match operand {
            Operand::Current(steps) => self.follow(steps, node),
            Operand::Root(steps) => self.follow(steps, self.root),
            Operand::Literal(value) => vec![value],
        }
    }
}

/// A map's values come in the order of their keys, which numbers the snapshots.
fn children(node: &Node) -> Vec<&Node> {
    let mut fields = Vec::from_iter(node.fields());
    fields.sort_by_key(|(key, _)| *key);
    fields.into_iter().map(|(_, child)| child).chain(node.items()).collect()
}

/// Numbers and texts have an order. Other values are only equal or not.
pub fn compare(left: &Node, right: &Node) -> Option<Ordering> {
    match (&left.value, &right.value) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
        _ if left == right => Some(Ordering::Equal),
        _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}

impl Slice {
    /// As in Python.
    fn of<'a>(&self, items: &'a [Node]) -> Vec<&'a Node> {
        let length = items.len() as i64;
        let from_start = |index: i64| if index < 0 { index + length } else { index };
        let item = |index: i64| items.get(usize::try_from(index).ok()?);
        let (start, end, step) = match *self {
            Self::Index(index) => return Vec::from_iter(item(from_start(index))),
            Self::Range { start, end, step } => (start.map(from_start), end.map(from_start), step),
        };
        let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
        if step > 0 {
            (start.unwrap_or(0).max(0)..end.unwrap_or(length).min(length)).step_by(stride).filter_map(item).collect()
        } else {
            let (first, last) = (start.unwrap_or(length).min(length - 1), end.unwrap_or(-1).clamp(-1, length) + 1);
            (last..=first).rev().step_by(stride).filter_map(item).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;
    use proptest::prelude::*;

    use super::*;

    const DOCUMENT: &str =
        "{a: {b-c/d: 1, e.f: 2, nil: null}, want: q, l: [{k: p, v: 1}, {k: q, v: 2.5, t: true}, {k: r, v: 3}]}";

    #[test]
    fn paths_find_their_values() {
        let document = parse(DOCUMENT);
        for (path, expected) in [
            ("a.b-c/d", "[1]"),
            ("$.a['e.f', \"b-c/d\"]", "[2, 1]"),
            ("a.nil", "[null]"),
            ("a.gone.deeper", "[]"),
            ("a.*", "[1, 2, null]"),
            ("a[*]~", "[b-c/d, e.f, nil]"),
            ("l[-1].k", "[r]"),
            ("l[3]", "[]"),
            ("l[0,2].k", "[p, r]"),
            ("l[1:].k", "[q, r]"),
            ("l[::-2].k", "[r, p]"),
            ("..k", "[p, q, r]"),
            ("l[?(@.k == \"q\")].v", "[2.5]"),
            ("l[?(@.k==$.want)].v", "[2.5]"),
            ("l[?(@.v>1 && !@.t || @.k=='p')].k", "[p, r]"),
            ("l[?(@.t == true)].k", "[q]"),
            ("l[?(!(@.k =~ /^[pq]\\/?$/))].k", "[r]"),
            ("l[?(@.t != 1)].k", "[q]"),
        ] {
            let parsed = DocumentPath::parse(path).unwrap();
            let found = Vec::from_iter(parsed.find(&document).unwrap().into_iter().map(Cow::into_owned));
            assert_eq!(Node::from(found), parse(expected), "{path}");
        }
    }

    #[test]
    fn a_broken_path_is_refused() {
        let deep = format!("a[?({}@)]", "!".repeat(100_000));
        for path in ["a.", "a[", "a[b.c]", "a['b]", "a[0]b", "a[::0]", "a[?(@.b ==)]", "a[?(@ =~ /(/)]", "a~.b", &deep]
        {
            assert!(DocumentPath::parse(path).is_err(), "{path}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_key_can_be_quoted(key in ".*") {
            let quoted = key.replace('\\', "\\\\").replace('"', "\\\"");
            let (path, document) = (DocumentPath::parse(&format!("[\"{quoted}\"]")).unwrap(), Node::map([(key, true)]));
            prop_assert_eq!(path.find(&document).unwrap().len(), 1);
        }
    }
}
