//! Warns of keys that a chart ignores, if they are so similar to one of its own that they must be typos.
//!
//! Charts read many keys that have no default, and print whole maps. So a key is reported only if nothing in the
//! chart names it, and the chart renders the same without it.

use std::cell::LazyCell;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, suggest};
use plimsoll_core::yaml::Node;
use plimsoll_render::package::chart::{Chart, Declared};

use crate::pipeline::rerender::Rerender;

/// Each unknown key is compared with its siblings, and each typo is searched for in the whole chart.
const MAX_COMPARISONS: usize = 1_000_000;
const MAX_TYPOS: usize = 50;

struct Typo<'a> {
    parent: Path,
    key: &'a str,
    /// The keys that lead from the parent to the default that was meant.
    meant: Vec<&'a str>,
}

pub fn warn(chart: &Chart, user: &Node, rerender: &Rerender<'_>, diagnostics: &mut Diagnostics) {
    let mut search = Search::default();
    search.below(user, &Declared::of(chart), &Path::root());
    let texts = LazyCell::new(|| {
        let mut texts = chart.texts();
        user.walk(&mut |_, node| texts.extend(node.as_str().filter(|text| text.contains("{{")).map(str::as_bytes)));
        texts
    });
    let output = |values: &Node| {
        let (rendered, found) = rerender.run(values)?;
        let errors = found.iter().filter(|found| found.is_error()).map(Diagnostic::to_string);
        Some((rendered.objects, rendered.notes, Vec::from_iter(errors)))
    };
    let original = LazyCell::new(|| output(user));
    for typo in search.found {
        if is_named(typo.key, &texts) || !typo.meant.last().is_some_and(|meant| is_named(meant, &texts)) {
            continue;
        }
        let (path, mut without) = (typo.parent.join(typo.key), user.clone());
        without.remove_at(&path);
        if original.is_some() && output(&without) == *original {
            let span = user.at(&typo.parent).and_then(|parent| parent.key_span(typo.key)).or(user.locate(&path));
            let warning =
                Diagnostic::warning(Code::UnusedValue, format!("{path} is set, but the chart does not use it"));
            diagnostics.push(warning.at(span).field(path).help(typo.help()));
        }
    }
}

#[derive(Default)]
struct Search<'a> {
    found: Vec<Typo<'a>>,
    comparisons: usize,
}

impl<'a> Search<'a> {
    fn below(&mut self, user: &'a Node, declared: &Declared<'a>, path: &Path) {
        for (key, node) in user.fields().filter(|(_, node)| !node.is_null()) {
            match declared.get(key) {
                Some(inner) if node.as_map().is_some() => self.below(node, &inner, &path.join(key)),
                None if self.comparisons < MAX_COMPARISONS && self.found.len() < MAX_TYPOS => {
                    self.comparisons += declared.keys().count();
                    let meant = dotted(key, declared).or_else(|| misspelt(key, declared).map(|meant| vec![meant]));
                    self.found.extend(meant.map(|meant| Typo { parent: path.clone(), key, meant }));
                }
                _ => {}
            }
        }
    }
}

fn dotted<'a>(key: &'a str, declared: &Declared<'_>) -> Option<Vec<&'a str>> {
    let (first, rest) = key.split_once('.')?;
    rest.split('.').try_fold(declared.get(first)?, |declared, key| declared.get(key))?;
    Some(key.split('.').collect())
}

fn misspelt<'a>(key: &str, declared: &Declared<'a>) -> Option<&'a str> {
    let plain = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    suggest(key, declared.keys()).filter(|meant| plain(key) == plain(meant) || strsim::osa_distance(key, meant) == 1)
}

/// As a whole word. A key with dots has to be in quotes, or it would be a path.
fn is_named(key: &str, texts: &[&[u8]]) -> bool {
    let is_edge = |byte: Option<&u8>| match byte {
        _ if key.contains('.') => matches!(byte, Some(b'"' | b'`')),
        Some(byte) => !byte.is_ascii_alphanumeric() && *byte != b'_',
        None => true,
    };
    let finder = memchr::memmem::Finder::new(key);
    texts
        .iter()
        .any(|text| finder.find_iter(text).any(|at| is_edge(text[..at].last()) && is_edge(text.get(at + key.len()))))
}

impl Typo<'_> {
    fn help(&self) -> String {
        match &self.meant[..] {
            [meant] => format!("did you mean `{meant}`?"),
            keys => {
                let (opened, closed) = (keys.join(": {"), "}".repeat(keys.len() - 1));
                format!("a dot does not nest keys in a file: write `{opened}: …{closed}`")
            }
        }
    }
}
