//! Reads the comment on a key of `values.yaml`, without the marks that documentation tools look for.

use std::collections::HashMap;

use plimsoll_core::diagnostic::{Path, Source, Span};

const MAX_LINES: usize = 30;

/// The lines `## @param a.b Text` of one file, which may stand far from their keys.
pub struct Comments(HashMap<String, String>);

impl Comments {
    pub fn of(file: Option<&Source>) -> Self {
        let lines = file.into_iter().flat_map(|file| file.text().lines());
        let params = lines.filter_map(|line| text_of(line)?.strip_prefix("@param ")?.split_once(' '));
        Self(params.map(|(path, text)| (path.into(), without_type(text, '[', ']').into())).collect())
    }

    pub fn on(&self, path: &Path, key: &Span) -> Option<String> {
        let line = key.whole_line();
        let indent = indentation(line.text());
        if line.range().start + indent != key.range().start {
            return None;
        }
        let after = line.text().rsplit_once(" # ").map(|(_, text)| text).filter(|text| !text.contains(['"', '\'']));
        let comment = self.0.get(&path.to_string()).cloned().or_else(|| above(&line, indent));
        comment.or(after.filter(|text| !text.starts_with('@')).map(|text| text.trim().into()))
    }
}

/// The comment lines right above, as far as they are written alike: before them may be another key's example.
fn above(line: &Span, indent: usize) -> Option<String> {
    let before = line.source().text()[..line.range().start].lines().rev().take(MAX_LINES);
    let mut before = before.take_while(|line| indentation(line) == indent && text_of(line).is_some()).peekable();
    let is_doubled = before.peek()?.trim_start().starts_with("##");
    let (mut lines, mut is_in_schema) = (Vec::new(), false);
    for line in before.take_while(|line| !is_doubled || line.trim_start().starts_with("##")) {
        match text_of(line)? {
            "@schema" => is_in_schema = !is_in_schema,
            text if is_in_schema || text.starts_with('@') || text.starts_with("+docs") => {}
            text if text.starts_with("-- ") => {
                lines.push(without_type(&text[3..], '(', ')'));
                break;
            }
            text => lines.push(text),
        }
    }
    lines.reverse();
    Some(lines.join("\n").trim().to_owned()).filter(|text| text.contains(char::is_alphanumeric))
}

fn text_of(line: &str) -> Option<&str> {
    let text = line.trim().strip_prefix('#')?.trim_start_matches('#');
    Some(text.strip_prefix(' ').unwrap_or(text))
}

/// Drops the `(int)` of `(int) How many`.
fn without_type(text: &str, open: char, close: char) -> &str {
    let rest = text.strip_prefix(open).and_then(|rest| rest.split_once(close));
    rest.filter(|(_, rest)| rest.starts_with(' ')).map_or(text, |(_, rest)| rest).trim()
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
