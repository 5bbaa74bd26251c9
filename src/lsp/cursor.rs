//! Tells which key or value the cursor is in. It goes by indentation and brackets, so the text need not parse, and may
//! be a template.

use std::ops::Range;

use plimsoll_core::diagnostic::{Path, PathStep};

/// Put at the cursor, so that even an empty place has a word in it.
const MARK: char = '\u{1}';
const MAX_DEPTH: usize = 100;

pub struct YamlCursor {
    /// The map that a key is in, or the place of a value.
    pub path: Path,
    /// Whether the word has a colon after it, or stands where a key could.
    pub role: WordRole,
    /// In the text, without quotes. It may be empty.
    pub word: Range<usize>,
    /// The other keys of the same document, each with its value if that is on its line.
    entries: Vec<(Path, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WordRole {
    Key,
    /// A key that has no colon yet, or an item of a list.
    Bare,
    Value,
}

impl YamlCursor {
    /// `None` in a comment, in a block of text and in a template's action.
    pub fn at(text: &str, offset: usize) -> Option<Self> {
        let marked = format!("{}{MARK}{}", text[..offset].replace(MARK, " "), text[offset..].replace(MARK, " "));
        let mut scanner = Scanner { text: &marked, mark: offset, levels: Vec::new(), entries: Vec::new(), found: None };
        scanner.scan();
        let (path, role, word) = scanner.found?;
        Some(Self { path, role, word: word.start..word.end - MARK.len_utf8(), entries: scanner.entries })
    }

    pub fn value_at(&self, path: &Path) -> Option<&str> {
        self.entries.iter().find(|(own, _)| own == path).map(|(_, value)| value.as_str())
    }
}

struct Scanner<'a> {
    text: &'a str,
    mark: usize,
    /// The keys and items that are open, each with its column.
    levels: Vec<(usize, PathStep)>,
    entries: Vec<(Path, String)>,
    found: Option<(Path, WordRole, Range<usize>)>,
}

impl<'a> Scanner<'a> {
    fn scan(&mut self) {
        // Lines that are indented more than this are text.
        let (mut start, mut text_above) = (0, None);
        while start < self.text.len() {
            let line = self.line_from(start);
            let (content, mut end) = (line.trim_start_matches(' '), start + line.len());
            let indent = line.len() - content.len();
            if line.starts_with("---") {
                if start > self.mark {
                    return;
                }
                (self.levels, self.entries, text_above) = Default::default();
            } else if !is_skipped(content) && text_above.is_none_or(|column| indent <= column) {
                (end, text_above) = self.block_line(start, start + indent);
            }
            start = end + 1;
        }
    }

    /// Returns where it ends, and the column of its key if a block of text follows.
    fn block_line(&mut self, start: usize, mut at: usize) -> (usize, Option<usize>) {
        let end = start + self.line_from(start).len();
        while (self.text[at..end].starts_with("- ") || &self.text[at..end] == "-") && self.levels.len() < MAX_DEPTH {
            self.levels.retain(|(column, _)| *column <= at - start);
            let before =
                self.levels.pop_if(|(column, step)| *column == at - start && matches!(step, PathStep::Index(_)));
            let index = if let Some((_, PathStep::Index(index))) = before { index + 1 } else { 0 };
            self.levels.push((at - start, index.into()));
            at = self.skip_spaces(at + 1);
        }
        let (column, word) = (at - start, self.word(at, false));
        self.levels.retain(|(own, _)| *own < column);
        let is_key = !opens_bracket(&self.text[at.min(end)..end])
            && self.is_colon(word.end, false)
            && self.levels.len() < MAX_DEPTH;
        if is_key {
            let key = self.note(&self.path(), WordRole::Key, word.clone());
            self.levels.push((column, key.as_str().into()));
            at = self.skip_anchor_and_tag(self.skip_spaces(word.end + 1));
        }
        let (path, rest) = (self.path(), &self.text[at.min(end)..end]);
        let above = self.levels.last().map(|(column, _)| *column);
        if opens_bracket(rest) {
            self.entries.push((path.clone(), String::new()));
            let closed = self.flow(at, path, above);
            return (closed + self.line_from(closed).len(), None);
        }
        if rest.starts_with(['|', '>']) {
            self.entries.push((path, String::new()));
            // Kustomize's patches are YAML in a text.
            return (end, above.filter(|_| self.levels.last().is_none_or(|(_, key)| *key != "patch".into())));
        }
        let value = self.word(at.min(end), false);
        let role = if is_key { WordRole::Value } else { WordRole::Bare };
        let value = if rest.contains("{{") { String::new() } else { self.note(&path, role, value) };
        if is_key {
            self.entries.push((path, value));
        }
        (end, None)
    }

    /// Reads from a bracket to its end, or to a line that is not indented enough to belong to it.
    fn flow(&mut self, mut at: usize, mut path: Path, above: Option<usize>) -> usize {
        // For each open bracket: whether it is a map, and the length of the path outside it.
        let mut open = Vec::<(bool, usize)>::new();
        let cut = |path: &mut Path, length: usize| *path = path.steps().iter().take(length).cloned().collect();
        while let Some(c) = self.text[at..].chars().next().filter(|_| path.steps().len() + open.len() < 2 * MAX_DEPTH) {
            let (is_map, outside) = open.last().copied().unwrap_or_default();
            match c {
                '{' | '[' => {
                    open.push((c == '{', path.steps().len()));
                    (c == '[').then(|| path.push(0));
                }
                '}' | ']' => {
                    cut(&mut path, outside);
                    open.pop();
                    if open.is_empty() {
                        return at;
                    }
                }
                ',' => {
                    let index =
                        if let Some(PathStep::Index(index)) = path.steps().get(outside) { index + 1 } else { 0 };
                    cut(&mut path, outside);
                    (!is_map).then(|| path.push(index));
                }
                '\n' => {
                    let next = self.line_from(at + 1);
                    let (content, indent) = (next.trim_start(), next.len() - next.trim_start().len());
                    let is_outside = above.is_some_and(|it| indent <= it) && !content.starts_with(['}', ']', '#']);
                    if (is_outside && !content.is_empty()) || next.starts_with("---") {
                        return at;
                    }
                }
                '#' => at += self.line_from(at).len() - 1,
                ' ' | '\t' | ':' => {}
                _ => {
                    let (word, is_first) = (self.word(at, true), is_map && path.steps().len() == outside);
                    let is_key = is_first && self.is_colon(word.end, true);
                    let role = match is_first {
                        _ if is_key => WordRole::Key,
                        true => WordRole::Bare,
                        false => WordRole::Value,
                    };
                    let text = self.note(&path, role, word.clone());
                    if is_key {
                        path.push(text.as_str());
                        self.entries.push((path.clone(), String::new()));
                    } else if let Some((_, value)) = self.entries.last_mut().filter(|(own, _)| *own == path) {
                        *value = text;
                    }
                    at = word.end.max(at + c.len_utf8()) - 1;
                }
            }
            at += 1;
        }
        at
    }

    /// Returns the word's text, and notes it if the cursor is in it.
    fn note(&mut self, path: &Path, role: WordRole, word: Range<usize>) -> String {
        let written = &self.text[word.clone()];
        let inner = written.trim_start_matches(['"', '\'']);
        let (start, inner) = (word.end - inner.len(), inner.trim_end_matches(['"', '\'']));
        if inner.contains(MARK) {
            self.found = Some((path.clone(), role, start..start + inner.len()));
        }
        inner.replace(MARK, "")
    }

    /// A quoted text, or a plain one up to a colon or a comment.
    fn word(&self, start: usize, is_in_flow: bool) -> Range<usize> {
        let mut characters = self.text[start..].char_indices().map(|(at, c)| (start + at, c));
        let quote = self.text[start..].chars().next().filter(|c| matches!(c, '"' | '\''));
        let end = characters.find_map(|(at, c)| match quote {
            _ if c == '\n' => Some(at),
            Some(quote) => (c == quote && at > start).then_some(at + 1),
            None => {
                let is_comment = c == '#' && (at == start || self.text[..at].ends_with(' '));
                (is_comment || self.is_colon(at, false) || (is_in_flow && ",[]{}".contains(c))).then_some(at)
            }
        });
        start..start + self.text[start..end.unwrap_or(self.text.len())].trim_end().len()
    }

    /// Whether a key ends here. JSON needs no space after the colon.
    fn is_colon(&self, at: usize, is_in_flow: bool) -> bool {
        let after = self.text[at..].strip_prefix(':').map(|rest| rest.strip_prefix(MARK).unwrap_or(rest));
        after.is_some_and(|rest| is_in_flow || rest.is_empty() || rest.starts_with([' ', '\n']))
    }

    fn path(&self) -> Path {
        self.levels.iter().map(|(_, step)| step.clone()).collect()
    }

    fn line_from(&self, start: usize) -> &'a str {
        self.text[start..].split('\n').next().unwrap_or_default()
    }

    fn skip_anchor_and_tag(&self, mut at: usize) -> usize {
        while let Some(length) = self.text[at..]
            .find([' ', '\n', MARK])
            .filter(|length| self.text[at..].starts_with(['&', '!']) && self.text[at + length..].starts_with(' '))
        {
            at = self.skip_spaces(at + length);
        }
        at
    }

    fn skip_spaces(&self, at: usize) -> usize {
        self.text.len() - self.text[at..].trim_start_matches(' ').len()
    }
}

fn opens_bracket(text: &str) -> bool {
    text.starts_with(['{', '[']) && !is_skipped(text)
}

fn is_skipped(content: &str) -> bool {
    content.trim().is_empty() || ["#", "{{", "{%", "{#"].iter().any(|start| content.starts_with(start))
}

/// `.Values.a.b` or `values.a.b` in a template's action: the keys before the one at the cursor, and that one.
pub fn values_reference(text: &str, offset: usize) -> Option<(Path, Range<usize>)> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let before = &text[..offset];
    let opened = before.rfind("{{").max(before.rfind("{%"))?;
    if before.rfind("}}").max(before.rfind("%}")).is_some_and(|closed| closed > opened) {
        return None;
    }
    let chain = &before[before.trim_end_matches(|c| is_name(c) || c == '.').len()..];
    let keys = chain.strip_prefix("values.").or_else(|| Some(chain.split_once(".Values.")?.1))?;
    let (parent, typed) = keys.rsplit_once('.').unwrap_or(("", keys));
    let end = text.len() - text[offset..].trim_start_matches(is_name).len();
    Some((parent.split('.').filter(|key| !key.is_empty()).collect(), offset - typed.len()..end))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn at(marked: &str) -> Option<String> {
        let text = marked.replace('^', "");
        let cursor = YamlCursor::at(&text, marked.find('^').unwrap())?;
        Some(format!("{:?} {} `{}`", cursor.role, cursor.path, &text[cursor.word]))
    }

    #[test]
    fn the_cursor_has_a_path_in_text_that_does_not_parse() {
        for (text, expected) in [
            ("a:\n  b: 1\n  c^\nd: [", "Bare a `c`"),
            ("a:\n  b:\n    c: 1\n  ^", "Bare a ``"),
            ("a:\n  b: 1\n^", "Bare  ``"),
            ("a:\n- x: 1\n- x: 2\n  y^y: 3", "Key a[1] `yy`"),
            ("a:\n  - - 1\n    - ^", "Bare a[0][1] ``"),
            ("a:\n- 1\nb:\n  'c.d': \"Al^w\" # x", "Value b[c.d] `Alw`"),
            ("a: ^\n", "Value a ``"),
            ("a: &x !!str b^", "Value a `b`"),
            ("a: &x {b: 1, ^}", "Bare a ``"),
            ("a: {b: [1, {c: 2, ^}]}", "Bare a.b[1] ``"),
            ("a:\n- {b: 1}\n- {b: 2, c^}", "Bare a[1] `c`"),
            ("{a: {b: x^}}", "Value a.b `x`"),
            ("- [{a: x^}]", "Value [0][0].a `x`"),
            ("a: {b: 1\nc:\n  d: x^", "Value c.d `x`"),
            ("{\"a\":{\n\"b\":\"é^\"}}", "Value a.b `é`"),
            ("a:\n  {{- if .x }}\n  b: {{ .y }}\n{% endif %}\n  ^", "Bare a ``"),
            ("a: |\n  b:\nc:\n  ^", "Bare c ``"),
            ("a:\n---\n  ^", "Bare  ``"),
            ("patch: |\n  spec:\n    ^", "Bare patch.spec ``"),
        ] {
            assert_eq!(at(text).as_deref(), Some(expected), "{text}");
        }
        for text in ["a: 1 # b^", "# ^", "a: |\n  b^", "a: &x |\n  b^", "a: {{ .b^ }}"] {
            assert_eq!(at(text), None, "{text}");
        }
    }

    proptest! {
        #[test]
        fn the_word_is_at_the_cursor_in_any_text(before in "[-a:&é😀 \n#{}\\[\\],\"'|\u{1}\u{a0}]{0,30}", after in "[-a:é \n#{}\\[\\],\"']{0,9}") {
            let text = format!("{before}{after}");
            if let Some(cursor) = YamlCursor::at(&text, before.len()) {
                prop_assert!(cursor.word.start <= before.len() && before.len() <= cursor.word.end);
                prop_assert!(text.get(cursor.word).is_some());
            }
            values_reference(&text, before.len());
        }
    }
}
