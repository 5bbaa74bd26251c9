//! The scalars of the quick reader: plain, quoted and block.

use super::{Placed, Reader};
use crate::diagnostic::Text;
use crate::yaml::{Value, scalar};

const BLANKS: [char; 2] = [' ', '\t'];

impl<'a> Reader<'a> {
    /// A plain scalar outside brackets. It goes on over the lines that are indented more than `parent`.
    pub(super) fn plain(&mut self, parent: isize) -> Option<Placed> {
        let start = self.at;
        let first = self.starts_plain().then(|| self.take_until(self.plain_end()))?;
        let mut end = self.at;
        self.next_line()?;
        if self.column <= parent {
            return Some((self.resolve(first)?, start..end));
        }
        self.folded.clear();
        self.folded.push_str(first);
        while self.column > parent {
            let gap = Some(&self.text.as_bytes()[end..self.at]).filter(|gap| memchr::memchr(b'#', gap).is_none())?;
            self.fold(memchr::memchr_iter(b'\n', gap).count() - 1);
            let line = self.take_until(self.plain_end());
            self.folded.push_str(line);
            end = self.at;
            self.next_line()?;
        }
        Some((self.resolve(&self.folded)?, start..end))
    }

    pub(super) fn flow_plain(&mut self) -> Option<Value> {
        let text = self.starts_plain().then(|| self.take_until(self.flow_plain_end()))?;
        self.resolve(text).filter(|_| text != "-" && !text.starts_with("---") && !text.starts_with("..."))
    }

    pub(super) fn plain_key(&mut self, end: usize) -> Option<Text> {
        let text = self.starts_plain().then(|| self.take_until(end))?;
        let is_special = text == "<<" || text.starts_with("---") || text.starts_with("...");
        (!is_special && scalar::typed(text).is_none()).then(|| text.into())
    }

    fn starts_plain(&self) -> bool {
        match self.byte() {
            Some(b'a'..=b'z') => true,
            Some(b'-') => !matches!(self.byte_at(self.at + 1), None | Some(b' ' | b'\t' | b'\n')),
            first => first.is_some_and(|first| !b"?:,[]{}#&*!|>'\"%@` \t\n".contains(&first)),
        }
    }

    /// Where a plain scalar stops on this line: at its end, at a comment, or at a key's colon.
    pub(super) fn plain_end(&self) -> usize {
        let bytes = self.text.as_bytes();
        let mut from = self.at;
        while let Some(at) = memchr::memchr3(b'\n', b':', b'#', &bytes[from..]).map(|length| from + length) {
            match bytes[at] {
                b':' if !matches!(bytes.get(at + 1), None | Some(b' ' | b'\t' | b'\n')) => from = at + 1,
                b'#' if at > self.at && !matches!(bytes[at - 1], b' ' | b'\t') => from = at + 1,
                _ => return at,
            }
        }
        bytes.len()
    }

    pub(super) fn flow_plain_end(&self) -> usize {
        let is_stop = |at: usize| self.byte_at(at).is_none_or(|byte| b",[]{}#\t\n".contains(&byte));
        let is_colon = |at: usize| self.byte_at(at) == Some(b':') && (is_stop(at + 1) || self.spaces_at(at + 1) > 0);
        (self.at..).find(|at| is_stop(*at) || is_colon(*at)).unwrap_or(self.at)
    }

    /// Leaves the blanks before `end`.
    fn take_until(&mut self, end: usize) -> &'a str {
        let text = self.text[self.at..end].trim_ascii_end();
        self.at += text.len();
        text
    }

    fn resolve(&self, text: &str) -> Option<Value> {
        match scalar::resolve(text) {
            Value::Float(number) if !number.is_finite() => None,
            value => Some(self.dialect.number(value)),
        }
    }

    /// A line break reads as a space, unless empty lines follow it.
    fn fold(&mut self, empty_lines: usize) {
        if empty_lines == 0 { self.folded.push(' ') } else { self.push_breaks(empty_lines) }
    }

    fn push_breaks(&mut self, count: usize) {
        (0..count).for_each(|_| self.folded.push('\n'));
    }

    pub(super) fn quoted(&mut self) -> Option<Text> {
        let quote = self.byte()?;
        let escape = if quote == b'"' { b'\\' } else { quote };
        self.at += 1;
        self.folded.clear();
        loop {
            let rest = &self.text[self.at..];
            let (literal, rest) = rest.split_at(memchr::memchr3(quote, escape, b'\n', rest.as_bytes())?);
            self.folded.push_str(if rest.starts_with('\n') { literal.trim_ascii_end() } else { literal });
            self.at += literal.len();
            match rest.as_bytes() {
                [b'\n', ..] => self.skip_empty_lines().map(|count| self.fold(count))?,
                [b'\\', b'\n', ..] => {
                    self.at += 1;
                    self.skip_empty_lines().map(|count| self.push_breaks(count))?;
                }
                [b'\\', ..] | [b'\'', b'\'', ..] => {
                    let (character, length) = unescape(rest)?;
                    self.folded.push(character);
                    self.at += length;
                }
                _ => {
                    self.at += 1;
                    return Some(self.folded.as_str().into());
                }
            }
        }
    }

    /// From a line break inside quotes, moves to the next text.
    fn skip_empty_lines(&mut self) -> Option<usize> {
        let start = self.at;
        self.skip_flow_space();
        let is_indented = self.byte_at(self.at - 1) == Some(b' ') && self.byte() != Some(b'\t');
        is_indented.then(|| memchr::memchr_iter(b'\n', &self.text.as_bytes()[start..self.at]).count() - 1)
    }

    /// A scalar after `|` or `>`, unless it is empty.
    pub(super) fn block_scalar(&mut self, parent: usize) -> Option<Placed> {
        let is_literal = self.byte() == Some(b'|');
        self.at += 1;
        let stated = self.byte().filter(|digit| (b'1'..=b'9').contains(digit)).inspect(|_| self.at += 1);
        let chomping = self.byte().filter(|sign| matches!(sign, b'-' | b'+')).inspect(|_| self.at += 1);
        self.end_line()?;
        let indent = stated.map_or_else(|| self.first_indent(), |digit| parent + usize::from(digit - b'0'));
        if indent <= parent {
            return None;
        }
        self.folded.clear();
        // The line breaks since the last text, and whether that text can be joined with the next.
        let (mut start, mut breaks, mut can_fold) = (None, 0, false);
        let end = loop {
            let at = self.at + self.spaces_at(self.at).min(indent);
            let line = &self.text[at..self.line_end(at)];
            if !line.is_empty() && at - self.at == indent {
                let is_prose = !is_literal && !line.starts_with(BLANKS);
                if can_fold && is_prose {
                    self.fold(breaks - 1)
                } else {
                    self.push_breaks(breaks)
                }
                self.folded.push_str(line);
                (start, breaks, can_fold) = (start.or(Some(at)), 0, is_prose);
            } else if self.byte_at(at) != Some(b'\n') {
                break at;
            }
            self.at = at + line.len();
            breaks += usize::from(self.eat(b'\n'));
        };
        match chomping {
            None => self.push_breaks(breaks.min(1)),
            Some(b'+') => self.push_breaks(breaks),
            Some(_) => {}
        }
        self.find_token()?;
        Some((Value::String(self.folded.as_str().into()), start?..end))
    }

    /// The most spaces on any line up to the first that has text.
    fn first_indent(&self) -> usize {
        let (mut at, mut most) = (self.at, 0);
        loop {
            let spaces = self.spaces_at(at);
            most = most.max(spaces);
            if self.byte_at(at + spaces) != Some(b'\n') {
                return most;
            }
            at += spaces + 1;
        }
    }
}

/// The character that the start of `text` stands for, and how many bytes spell it.
fn unescape(text: &str) -> Option<(char, usize)> {
    let character = match text.as_bytes() {
        [b'\'', ..] => '\'',
        [_, b'n', ..] => '\n',
        [_, b'r', ..] => '\r',
        [_, b't', ..] => '\t',
        [_, same @ (b' ' | b'"' | b'/' | b'\\'), ..] => char::from(*same),
        [_, b'u', ..] => {
            let digits = text.get(2..6).filter(|digits| !digits.starts_with('+'))?;
            return Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, 6));
        }
        _ => return None,
    };
    Some((character, 2))
}
