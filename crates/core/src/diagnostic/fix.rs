//! Turns a diagnostic's corrections into edits of the file that somebody wrote.
//!
//! An edit of YAML is tried before it is offered: the edited document must read as the old one with that one change.

mod document;
mod relocate;
mod saved;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;

use document::Document;
pub use saved::edit_saved_file;

use super::{Diagnostic, Path, Rewrite, SourceKind, Span};
use crate::yaml::Node;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextEdit {
    pub span: Span,
    pub text: String,
}

/// One way to mend what a diagnostic reports.
#[derive(Clone, Debug)]
pub struct Fix {
    pub title: String,
    /// In one file, in order, and apart from each other.
    pub edits: Vec<TextEdit>,
    /// Whether it is the only way, and needs no person to confirm it.
    pub is_sure: bool,
    /// The keys that it adds and the maps that it takes a key from, each after the offset of its document.
    claims: Vec<(usize, Path)>,
}

impl Diagnostic {
    /// The likeliest first. This reads the document around the diagnostic again, so it is not free.
    pub fn fixes(&self) -> Vec<Fix> {
        let Some(span) = self.span.as_ref().filter(|span| span.source().kind() != SourceKind::Decrypted) else {
            return Vec::new();
        };
        let document = LazyCell::new(|| Document::around(span));
        let fixes = self.corrections.iter().filter_map(|correction| {
            let fix = match &*document {
                Some(document) if document.is_encrypted() => None,
                document => resolve(&correction.rewrite, span, document.as_ref()),
            }?;
            Some(Fix {
                edits: fix.edits.into_iter().map(as_written).collect::<Option<_>>()?,
                is_sure: fix.is_sure && correction.is_sure && self.corrections.len() == 1,
                ..fix
            })
        });
        fixes.collect()
    }
}

impl Fix {
    fn new(title: impl Into<String>, span: Span, text: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            edits: vec![TextEdit { span, text: text.into() }],
            is_sure: true,
            claims: Vec::new(),
        }
    }

    /// Whether two fixes of one file must not be applied together, as when both add the same key.
    pub fn collides_with(&self, other: &Self) -> bool {
        let touch = |a: &Span, b: &Span| a.range().start <= b.range().end && b.range().start <= a.range().end;
        self.edits.iter().any(|own| other.edits.iter().any(|edit| touch(&own.span, &edit.span)))
            || self.claims.iter().any(|claim| other.claims.contains(claim))
    }
}

/// An edit of a template's output counts only if the template has those very characters.
fn as_written(edit: TextEdit) -> Option<TextEdit> {
    let span = edit.span.written();
    let is_copied = span.text() == edit.span.text() && (span == edit.span || !span.range().is_empty());
    (is_copied && span.source().kind() == SourceKind::File).then_some(TextEdit { span, text: edit.text })
}

fn resolve(rewrite: &Rewrite, span: &Span, document: Option<&Document>) -> Option<Fix> {
    let place = document.and_then(|document| Some((document, document.find(span)?)));
    match (rewrite, place) {
        (Rewrite::Characters { title, edit }, _) => Some(Fix::new(*title, edit.span.clone(), &edit.text)),
        (Rewrite::Key { from, to }, Some((document, path))) => document.move_key(&path, from, to),
        (Rewrite::Value { found, meant }, Some((document, path))) => document.replace(&path, found, meant),
        (Rewrite::Name { typed, meant }, Some((document, path))) => document.respell(&path, typed, meant),
        // A template is no YAML, so there the characters alone have to do.
        (Rewrite::Name { typed, meant }, None) => respell_word(&span.written(), typed, meant),
        (Rewrite::Key { from, to }, None) => {
            let (typed, meant) = from.last_key().zip(to.last_key()).filter(|_| from.parent() == to.parent())?;
            respell_word(span, typed, meant).filter(|_| span.text().trim_matches(['"', '\'']) == typed)
        }
        (Rewrite::Value { found, meant }, None) => {
            let is_literal = document::read_alone(span).is_some_and(|it| it == *found && !it.is_container());
            let text = document::spellings(span.text(), meant).into_iter().next().filter(|_| is_literal)?;
            Some(Fix::new(title_of(found, meant), span.clone(), text))
        }
    }
}

/// Replaces `typed` where it stands as a word in `span`. If it does so twice, either may be the one.
fn respell_word(span: &Span, typed: &str, meant: &str) -> Option<Fix> {
    let (text, is_letter) = (span.text(), |c: char| c.is_alphanumeric() || matches!(c, '_' | '-'));
    let is_word = |at: &usize| !text[..*at].ends_with(is_letter) && !text[at + typed.len()..].starts_with(is_letter);
    let mut starts = text.match_indices(typed).map(|(at, _)| at).filter(is_word);
    let start = span.range().start + starts.next().filter(|_| !typed.is_empty())?;
    let fix = Fix::new(format!("change to `{meant}`"), span.source().span(start..start + typed.len()), meant);
    Some(Fix { is_sure: starts.next().is_none(), ..fix })
}

/// It does not repeat the user's value, which may be a secret.
fn title_of(found: &Node, meant: &Node) -> String {
    let reads_as = |text: &Node, other: &Node| {
        text.as_str().and_then(crate::yaml::scalar::typed).is_some_and(|value| value == other.value)
    };
    match meant.as_str() {
        _ if reads_as(meant, found) => "put the value in quotes".into(),
        _ if reads_as(found, meant) => "remove the quotes".into(),
        _ if meant.as_list().is_some() => "make the value a list".into(),
        _ if meant.as_map().is_some() => "make the value a map".into(),
        Some(text) => format!("change to `{text}`"),
        None => format!("change to `{meant}`"),
    }
}

/// The text of `part` after `edits`. `None` unless they lie in it, in order and apart.
fn edited(part: &Span, edits: &[TextEdit]) -> Option<String> {
    let (whole, mut done, mut text) = (part.source().text(), part.range().start, String::new());
    for edit in edits {
        text.extend([whole.get(done..edit.span.range().start)?, &edit.text]);
        done = edit.span.range().end;
    }
    Some(text + whole.get(done..part.range().end)?)
}
