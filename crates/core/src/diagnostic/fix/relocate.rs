//! Edits that move an entry of a map to another map, or a map into a list, in block style or in flow style.
//!
//! They need not be right for every layout, since each is tried before it is offered.

use std::ops::Range;

use super::TextEdit;
use super::document::{Document, spellings};
use crate::diagnostic::{Path, PathStep, Span};
use crate::yaml::{MapEntry, Node};

const INDENT: usize = 2;

/// The edits that take the entry at `from` to `to`, and the document that they should give.
pub fn entry(document: &Document, from: &Path, to: &Path) -> Option<(Vec<TextEdit>, Node)> {
    let root = &document.root;
    let home = std::iter::successors(Some(to.clone()), Path::parent).find(|path| root.at(path).is_some())?;
    let key = |step: &PathStep| if let PathStep::Key(key) = step { Some(key.clone()) } else { None };
    let new_keys: Vec<_> = to.steps()[home.steps().len()..].iter().map(key).collect::<Option<_>>()?;
    let home_map = root.at(&home).filter(|node| node.as_map().is_some() && !new_keys.is_empty())?;
    // A map that is left empty would read as null, so it goes too.
    let is_emptied =
        |path: &Path| root.at(path).is_some_and(|map| map.fields().count() == 1) && !home.starts_with(path);
    let outermost = std::iter::successors(Some(from.clone()), |path| path.parent().filter(is_emptied)).last()?;

    let mut expected = root.clone();
    let value = expected.at(from)?.clone();
    expected.remove_at(&outermost)?;
    *new_keys.iter().fold(expected.at_mut(&home)?, |map, key| map.slot(key)) = value;

    let key = document.key_span(from)?;
    let names = new_keys.iter().map(|name| spellings(key.text(), &name.clone().into()).swap_remove(0));
    let moved = Moved { key, names: names.collect(), end: end_of(root.at(&from.parent()?)?, from.last_key()?)? };
    let edit = |range: Range<usize>, text: String| TextEdit { span: key.source().span(range), text };
    if from.parent().as_ref() == Some(&home) {
        let text = if is_flow(home_map) { moved.as_flow() } else { moved.as_block(key.column() - 1) };
        return Some((vec![edit(key.range().start..moved.end, text)], expected));
    }
    let last = home_map.as_map()?.entries().last()?;
    let (last_key, after) = (last.key_span.as_ref()?, end_of(home_map, &last.key)?);
    let (indent, mut removed) = (last_key.column() - 1, extent(document, &outermost)?);
    let new_line = format!("\n{}", " ".repeat(indent));
    let added = if is_flow(home_map) {
        format!(",{}{}", if starts_line(last_key) { &new_line } else { " " }, moved.as_flow())
    } else {
        let comments = comments_above(key).into_iter().filter(|_| outermost == *from && starts_line(key));
        let comments = Vec::from_iter(comments);
        removed.start = comments.first().map_or(removed.start, |first| first.range().start - 1);
        let lines = comments.iter().map(|line| line.text().trim_start().to_owned()).chain([moved.as_block(indent)]);
        lines.map(|line| format!("{new_line}{line}")).collect()
    };
    let mut edits = vec![edit(removed, String::new()), edit(after..after, added)];
    edits.sort_by_key(|edit| (edit.span.range().start, edit.span.range().end));
    Some((edits, expected))
}

/// The edits that make a map the one item of a list.
pub fn into_list(map: &Node) -> Option<Vec<TextEdit>> {
    let entries = map.as_map()?.entries();
    let (first, end) = (entries.first()?.key_span.as_ref()?, end_of(map, &entries.last()?.key)?);
    let (source, start) = (first.source(), first.range().start);
    let (range, text) = if is_flow(map) {
        let range = source.text()[..start].rfind('{')?..map.span()?.range().end;
        (range.clone(), format!("[{}]", source.text().get(range)?))
    } else {
        (start..end, format!("- {}", shifted(source.text().get(start..end)?, 0, INDENT)))
    };
    Some(vec![TextEdit { span: source.span(range), text }])
}

/// An entry on its way, with the keys that it gets.
struct Moved<'a> {
    key: &'a Span,
    names: Vec<String>,
    end: usize,
}

impl Moved<'_> {
    /// The colon and all after it.
    fn rest(&self) -> &str {
        self.key.source().text().get(self.key.range().end..self.end).unwrap_or_default()
    }

    /// For a first line that is already indented.
    fn as_block(&self, mut indent: usize) -> String {
        let mut text = self.names.first().cloned().unwrap_or_default();
        for name in self.names.iter().skip(1) {
            indent += INDENT;
            text += &format!(":\n{}{name}", " ".repeat(indent));
        }
        text + &shifted(self.rest(), self.key.column() - 1, indent)
    }

    fn as_flow(&self) -> String {
        format!("{}{}{}", self.names.join(": {"), self.rest(), "}".repeat(self.names.len() - 1))
    }
}

/// Changes the indentation of each line but the first.
fn shifted(text: &str, old: usize, new: usize) -> String {
    let mut lines = text.split('\n');
    let first = lines.next().unwrap_or_default().to_owned();
    lines.fold(first, |all, line| match line.is_empty() {
        true => all + "\n",
        false => format!("{all}\n{}{}", " ".repeat(new), &line[indentation(line).min(old)..]),
    })
}

/// What to delete to be rid of an entry, with its separator.
fn extent(document: &Document, path: &Path) -> Option<Range<usize>> {
    let (map, name, key) = (document.root.at(&path.parent()?)?, path.last_key()?, document.key_span(path)?);
    let entries = map.as_map()?.entries();
    let (index, end) = (entries.iter().position(|entry| entry.key == name)?, end_of(map, name)?);
    let start_of = |entry: &MapEntry| entry.key_span.as_ref().map(|span| span.range().start);
    Some(match (key.whole_line().range().start, entries.get(index + 1)) {
        (0, _) if starts_line(key) && !is_flow(map) => 0..end + 1,
        (line, _) if starts_line(key) && !is_flow(map) => line - 1..end,
        (_, Some(next)) => key.range().start..start_of(next)?,
        (_, None) => end_of(map, &entries.get(index.checked_sub(1)?)?.key)?..end,
    })
}

/// Where an entry ends. In block style that is the end of its last line.
fn end_of(map: &Node, name: &str) -> Option<usize> {
    if is_flow(map) {
        return Some(map.get(name)?.span()?.range().end);
    }
    let key = map.key_span(name)?;
    let (indent, mut end) = (key.column() - 1, key.whole_line().range().end);
    let mut position = end;
    for line in key.source().text()[end..].split('\n').skip(1) {
        position += 1 + line.len();
        let is_item = indentation(line) == indent && line.split_whitespace().next() == Some("-");
        match line.trim_start().chars().next() {
            Some(_) if indentation(line) > indent || is_item => end = position,
            None | Some('#') => {}
            Some(_) => break,
        }
    }
    Some(end)
}

/// The comment lines right above a key. Those at the top of the file are about the file.
fn comments_above(key: &Span) -> Vec<Span> {
    let above = |line: &Span| line.range().start.checked_sub(1).map(|end| key.source().span(end..end).whole_line());
    let is_comment = |line: &Span| line.text().trim_start().starts_with('#') && indentation(line.text()) < key.column();
    let mut lines = Vec::from_iter(std::iter::successors(above(&key.whole_line()), above).take_while(is_comment));
    lines.reverse();
    if lines.first().is_some_and(|first| first.line() == 1) { Vec::new() } else { lines }
}

fn is_flow(map: &Node) -> bool {
    let first = map.as_map().and_then(|map| map.entries().first()?.key_span.as_ref());
    first.is_some_and(|key| key.source().text()[..key.range().start].trim_end().ends_with('{'))
}

fn starts_line(key: &Span) -> bool {
    indentation(key.whole_line().text()) + 1 == key.column()
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
