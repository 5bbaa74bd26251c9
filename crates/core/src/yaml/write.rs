//! Writes YAML that parsers of version 1.1 and of version 1.2 read back alike.

use std::fmt::Write;

use super::{Map, Node, Value, scalar};

/// YAML allows 1,024 characters before the colon, unless the key follows `?`.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// One document, ending in a newline.
pub fn to_yaml(node: &Node) -> String {
    append_yaml(String::new(), node)
}

/// Like [`to_yaml`], after a heading such as `---`.
pub fn append_yaml(heading: String, node: &Node) -> String {
    Writer { out: heading, exact: true }.document(node)
}

/// Like [`to_yaml`], but every string of several lines is a block, with escapes shown in place. It is for
/// diffs: not every such text reads back.
pub fn to_yaml_for_reading(node: &Node) -> String {
    Writer { out: String::new(), exact: false }.document(node)
}

struct Writer {
    out: String,
    exact: bool,
}

impl Writer {
    fn document(mut self, node: &Node) -> String {
        match &node.value {
            Value::String(text) => {
                self.inline(text);
                self.out.push('\n');
            }
            _ => self.node(node, 0),
        }
        self.out
    }

    /// Writes from the cursor; further lines start at `indent`.
    fn node(&mut self, node: &Node, indent: usize) {
        match &node.value {
            Value::Map(map) if !map.is_empty() => return self.map(map, indent),
            Value::List(items) if !items.is_empty() => return self.list(items, indent),
            Value::String(text) if is_word(text) => self.out.push_str(text),
            Value::String(text) if is_multiline(text) && (!self.exact || fits_block(text)) => {
                return self.block(text, indent);
            }
            Value::String(text) => self.inline(text),
            Value::Float(number) => self.float(*number),
            Value::Bool(value) => self.out.push_str(if *value { "true" } else { "false" }),
            Value::Int(number) => drop(write!(self.out, "{number}")),
            other => drop(write!(self.out, "{other}")),
        }
        self.out.push('\n');
    }

    fn map(&mut self, map: &Map, indent: usize) {
        for (position, (key, node)) in map.iter().enumerate() {
            self.pad(if position == 0 { 0 } else { indent });
            let start = self.out.len();
            self.inline(key);
            if self.out.len() - start > LONGEST_SIMPLE_KEY {
                self.out.insert_str(start, "? ");
                self.out.push('\n');
                self.pad(indent);
            }
            self.out.push(':');
            let inner = if node.items().is_empty() { indent + 2 } else { indent };
            if node.items().is_empty() && node.fields().next().is_none() {
                self.out.push(' ');
            } else {
                self.out.push('\n');
                self.pad(inner);
            }
            self.node(node, inner);
        }
    }

    fn list(&mut self, items: &[Node], indent: usize) {
        for (position, item) in items.iter().enumerate() {
            self.pad(if position == 0 { 0 } else { indent });
            self.out.push_str("- ");
            self.node(item, indent + 2);
        }
    }

    fn block(&mut self, text: &str, indent: usize) {
        self.out.push_str(if text.starts_with([' ', '\t', '\n']) { "|2" } else { "|" });
        self.out.push_str(match text.strip_suffix('\n') {
            None => "-\n",
            Some(body) if body.ends_with('\n') => "+\n",
            Some(_) => "\n",
        });
        let (body, mut start) = (text.strip_suffix('\n').unwrap_or(text), 0);
        for end in memchr::memchr_iter(b'\n', body.as_bytes()).chain([body.len()]) {
            let line = &body[std::mem::replace(&mut start, end + 1)..end];
            self.pad(if line.is_empty() { 0 } else { indent });
            if self.exact || is_printable_ascii(line) {
                self.out.push_str(line);
            } else {
                line.chars().for_each(|c| if c == '\t' || is_printable(c) { self.out.push(c) } else { self.escape(c) });
            }
            self.out.push('\n');
        }
    }

    fn inline(&mut self, text: &str) {
        if is_word(text) || is_plain(text) {
            return self.out.push_str(text);
        }
        self.out.push('"');
        if is_printable_ascii(text) {
            let mut start = 0;
            for at in memchr::memchr2_iter(b'"', b'\\', text.as_bytes()) {
                self.out.extend([&text[std::mem::replace(&mut start, at)..at], "\\"]);
            }
            self.out.push_str(&text[start..]);
        } else {
            for c in text.chars() {
                if is_printable(c) && c != '"' && c != '\\' { self.out.push(c) } else { self.escape(c) }
            }
        }
        self.out.push('"');
    }

    fn escape(&mut self, c: char) {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => self.out.extend(c.escape_default()),
            _ => drop(write!(self.out, "\\u{:04X}", u32::from(c))),
        }
    }

    /// YAML 1.1 wants a point in the digits and a sign in the exponent.
    fn float(&mut self, number: f64) {
        let text = format!("{number:?}");
        let Some((digits, exponent)) = text.split_once('e') else { return self.out.push_str(&text) };
        let point = if digits.contains('.') { "" } else { ".0" };
        let sign = if exponent.starts_with('-') { "" } else { "+" };
        self.out.extend([digits, point, "e", sign, exponent]);
    }

    fn pad(&mut self, width: usize) {
        const SPACES: &str = "                                                                ";
        (0..width / SPACES.len()).for_each(|_| self.out.push_str(SPACES));
        self.out.push_str(&SPACES[..width % SPACES.len()]);
    }
}

/// False for what YAML forbids, and for what some version of it takes as a line break.
fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// The usual case. It has no early exit, so that the compiler can test many bytes at once.
fn is_printable_ascii(text: &str) -> bool {
    text.bytes().fold(true, |all, byte| all & (b' '..=b'~').contains(&byte))
}

fn is_multiline(text: &str) -> bool {
    memchr::memchr(b'\n', text.as_bytes()).is_some()
}

fn fits_block(text: &str) -> bool {
    let mut last_line = text.trim_end_matches('\n').chars().rev().take_while(|c| *c != '\n');
    let is_ascii = || text.bytes().fold(true, |all, byte| all & matches!(byte, b'\n' | b' '..=b'~'));
    last_line.any(|c| !c.is_whitespace())
        && (is_ascii() || text.chars().all(|c| is_printable(c) || matches!(c, '\n' | '\t')))
}

/// A quick test that most keys and short values pass. Whatever passes it also passes [`is_plain`].
pub(super) fn is_word(text: &str) -> bool {
    const IS_WORD_BYTE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'/' | b'_');
            byte += 1;
        }
        table
    };
    text.as_bytes().first().is_some_and(u8::is_ascii_alphabetic)
        && text.bytes().all(|byte| IS_WORD_BYTE[usize::from(byte)])
        && scalar::typed(text).is_none()
}

pub(super) fn is_plain(text: &str) -> bool {
    let starts_safely = match text.as_bytes() {
        [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] | [b'-'] | [b'-', b' ', ..] | [] => false,
        [first, ..] => !b"?:,[]{}#&*!|>'\"%@`".contains(first),
    };
    starts_safely
        && text.trim().len() == text.len()
        && !text.ends_with(':')
        && !holds_separator(text)
        && (is_printable_ascii(text) || (text.chars().all(is_printable) && super::pasted::misreading(text).is_none()))
        && !matches!(text, "=" | "<<")
        && scalar::typed(text).is_none()
        && !may_be_number_or_date(text)
}

/// Whether `: ` or ` #` is in the text. Like [`is_printable_ascii`], it has no early exit.
fn holds_separator(text: &str) -> bool {
    let pairs = text.as_bytes().iter().zip(text.as_bytes().get(1..).unwrap_or_default());
    pairs.fold(false, |any, (&a, &b)| any | ((a == b':') & (b == b' ')) | ((a == b' ') & (b == b'#')))
}

/// What Go reads as a string but other parsers do not: `12:30`, `2024-01-01`, `1e400`, very long integers.
fn may_be_number_or_date(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['+', '-']);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return false;
    }
    let is_date =
        matches!(text.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', b'0'..=b'9', ..]);
    let is_prefixed = ["0x", "0o", "0b"].iter().any(|prefix| unsigned.starts_with(prefix));
    let is_numeric = unsigned.bytes().all(|b| b.is_ascii_digit() || b"_:.eE+-".contains(&b));
    is_date || is_prefixed || (is_numeric && unsigned.matches('.').count() < 2)
}
