//! The YAML document that a diagnostic points into, and the edits that rename a key or replace a value in it.

use std::iter::successors;

use super::{Fix, TextEdit, edited, relocate, respell_word, title_of};
use crate::diagnostic::{Diagnostics, Path, PathStep, Source, Span};
use crate::yaml::{self, Dialect, MapEntry, Node, Value};

pub struct Document {
    part: Span,
    pub root: Node,
}

impl Document {
    /// `None` if the text there is not YAML.
    pub fn around(span: &Span) -> Option<Self> {
        let (text, at) = (span.source().text(), span.range().start);
        let is_marker = |at: &usize| text[at + 4..].chars().next().is_none_or(char::is_whitespace);
        let start = text[..at].rmatch_indices("\n---").map(|(at, _)| at).find(is_marker).map_or(0, |at| at + 1);
        let end = text[at..].match_indices("\n---").map(|(after, _)| at + after).find(is_marker);
        let part = span.source().span(start..end.map_or(text.len(), |at| at + 1));
        Some(Self { root: read_alone(&part)?, part })
    }

    /// sops signs the keys and the plain values too.
    pub fn is_encrypted(&self) -> bool {
        self.root["sops"].get("mac").is_some()
    }

    /// The key or the value that starts where `span` does.
    pub fn find(&self, span: &Span) -> Option<Path> {
        self.places(span).into_iter().next()
    }

    /// More than one if aliases copy it.
    fn places(&self, span: &Span) -> Vec<Path> {
        let is_there = |own: Option<&Span>| own.is_some_and(|own| own.range() == span.range());
        let mut places = Vec::new();
        self.root.walk(&mut |path, node| {
            let keys = node.as_map().into_iter().flat_map(|map| map.entries());
            places.extend(keys.filter(|entry| is_there(entry.key_span.as_ref())).map(|entry| path.join(&entry.key)));
            if is_there(node.span()) {
                places.push(path.clone());
            }
        });
        places
    }

    pub fn key_span(&self, path: &Path) -> Option<&Span> {
        self.root.at(&path.parent()?)?.key_span(path.last_key()?)
    }

    pub fn respell(&self, path: &Path, typed: &str, meant: &str) -> Option<Fix> {
        let node = self.root.at(path)?;
        if path.last_key() == Some(typed) {
            return self.rename(path, meant);
        }
        if let Some(index) = node.items().iter().position(|item| item.as_str() == Some(typed)) {
            return self.respell(&path.join(index), typed, meant);
        }
        match node.as_str() == Some(typed) {
            true => self.replace(path, node, &meant.into()),
            false => respell_word(node.span().filter(|_| !node.is_container())?, typed, meant)
                .map(|fix| Fix { is_sure: fix.is_sure && !self.is_shared(node.span()), ..fix }),
        }
    }

    pub fn replace(&self, path: &Path, found: &Node, meant: &Node) -> Option<Fix> {
        let node = self.root.at(path).filter(|node| *node == found)?;
        let (span, mut expected) = (node.span()?, self.root.clone());
        *expected.at_mut(path)? = meant.clone();
        let mut attempts = match &node.value {
            Value::Map(_) => Vec::from_iter(relocate::into_list(node)),
            _ => spellings(span.text(), meant)
                .into_iter()
                .map(|text| vec![TextEdit { span: span.clone(), text }])
                .collect(),
        }
        .into_iter();
        attempts.find_map(|edits| self.tried(title_of(found, meant), edits, &expected, span))
    }

    fn rename(&self, path: &Path, meant: &str) -> Option<Fix> {
        let (span, typed, mut expected) = (self.key_span(path)?, path.last_key()?, self.root.clone());
        let map = expected.at_mut(&path.parent()?)?.as_map_mut().filter(|map| !map.contains_key(meant))?;
        let node = map.remove(typed)?;
        map.insert_entry(MapEntry { key: meant.into(), key_span: None, node });
        let fix = spellings(span.text(), &meant.into()).into_iter().find_map(|text| {
            self.tried(format!("rename to `{meant}`"), vec![TextEdit { span: span.clone(), text }], &expected, span)
        })?;
        Some(Fix { claims: vec![(self.part.range().start, path.parent()?.join(meant))], ..fix })
    }

    /// Does to the key at `path` what takes `from` to `to`.
    pub fn move_key(&self, path: &Path, from: &Path, to: &Path) -> Option<Fix> {
        let above = from.parent()?;
        let shared = above.steps().iter().zip(to.parent()?.steps()).take_while(|(a, b)| a == b).count();
        let (left, entered) = (&from.steps()[shared..], &to.steps()[shared..]);
        let base = path.steps().strip_suffix(left)?;
        if let ([_], [PathStep::Key(meant)]) = (left, entered) {
            return self.rename(path, meant);
        }
        let target = Path::from_iter([base, entered].concat());
        let (edits, expected) = relocate::entry(self, path, &target)?;
        let title = format!("move to `{}`", if path == from { to.clone() } else { entered.iter().cloned().collect() });
        let fix = self.tried(title, edits, &expected, self.key_span(path)?)?;
        let new_keys = successors(Some(target), Path::parent).take_while(|path| self.root.at(path).is_none());
        let left_maps = successors(path.parent(), Path::parent).take(left.len() - 1);
        let claims = new_keys.chain(left_maps).map(|path| (self.part.range().start, path)).collect();
        // Above the map that went into an object, a values file has keys of its own.
        Some(Fix { is_sure: fix.is_sure && (path == from || left.len() == 1), claims, ..fix })
    }

    fn is_shared(&self, span: Option<&Span>) -> bool {
        span.is_some_and(|span| self.places(span).len() > 1)
    }

    /// The fix, if it makes the document `expected` and loses no comment. Where aliases copy what is `changed`, it
    /// changes the copies too, which may not be wanted.
    fn tried(&self, title: String, edits: Vec<TextEdit>, expected: &Node, changed: &Span) -> Option<Fix> {
        let text = edited(&self.part, &edits)?;
        let keeps_comments = text.matches('#').count() >= self.part.text().matches('#').count();
        let source = Source::file("", text);
        let is_expected = read_alone(&source.span(0..source.text().len()))? == *expected;
        let is_shared = self.is_shared(Some(changed));
        (keeps_comments && (is_expected || is_shared)).then_some(Fix {
            title,
            edits,
            is_sure: !is_shared,
            claims: Vec::new(),
        })
    }
}

/// The one document that `part` holds.
pub fn read_alone(part: &Span) -> Option<Node> {
    let mut documents = yaml::read_part(part, Dialect::Values, &mut Diagnostics::new()).ok()?;
    documents.pop().filter(|_| documents.is_empty())
}

/// Ways to write `meant` in place of the scalar `old`, in its style of quotes first.
pub fn spellings(old: &str, meant: &Node) -> Vec<String> {
    let is_quoted = old.starts_with(['"', '\'']);
    let own_style = match &meant.value {
        Value::String(text) if old.starts_with('\'') => Some(format!("'{}'", text.replace('\'', "''"))),
        Value::String(text) if !is_quoted && yaml::scalar::typed(text).is_none() => Some(text.to_string()),
        Value::List(_) => Some(format!("[{old}]")),
        Value::Map(map) if !is_quoted => map.keys().next().map(|key| format!("{{{key}: {old}}}")),
        _ => None,
    };
    own_style.into_iter().chain([meant.to_string()]).collect()
}
