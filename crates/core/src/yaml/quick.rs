//! Reads the YAML that nearly all manifests are written in, several times faster than the full parser does.
//!
//! It gives the same tree as `read`, positions included, or nothing. It gives up on tags, anchors of maps and lists, tabs
//! between tokens, keys that are not text, and whatever deserves a diagnostic. `read` then starts again with the full
//! parser.

mod scalars;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::Range;

use super::read::{MAX_DEPTH, MAX_NODES};
use super::{Dialect, Map, MapEntry, Node, Value};
use crate::diagnostic::{Span, Text};

/// The column of the end of a document, which closes every map and list.
const END: isize = -1;
/// The full parser looks no further than 1,024 characters for a key's colon.
const LONGEST_KEY: usize = 1000;
/// Together these keep far below the limits on what aliases may copy.
const MAX_COPIES: usize = 1000;
const LONGEST_COPY: usize = 4096;

/// A value and the bytes that it covers.
type Placed = (Value, Range<usize>);
type Key = (Text, Range<usize>);

/// Every document that is not empty, and the number of keys and values in them.
pub fn read(part: &Span, dialect: Dialect) -> Option<(Vec<Node>, usize)> {
    let text = Some(part.text()).filter(|text| has_only_ordinary_characters(text))?;
    let (entries, folded, anchors) = Default::default();
    let mut reader =
        Reader { part, text, dialect, at: 0, column: END, depth: 0, nodes: 0, copies: 0, entries, folded, anchors };
    Some((reader.documents()?, reader.nodes))
}

struct Reader<'a> {
    part: &'a Span,
    text: &'a str,
    dialect: Dialect,
    /// After a value outside brackets, this is at the next token.
    at: usize,
    /// That of the next token, if only spaces and dashes precede it on its line.
    column: isize,
    depth: usize,
    nodes: usize,
    copies: usize,
    /// Those of all open maps, so that each map is allocated once.
    entries: Vec<MapEntry>,
    /// Room for a scalar that is not a slice of the text.
    folded: String,
    anchors: HashMap<&'a str, Placed>,
}

impl Reader<'_> {
    fn documents(&mut self) -> Option<Vec<Node>> {
        let mut documents = Vec::new();
        self.find_token()?;
        loop {
            if self.column != END {
                let document = self.block(END)?;
                documents.push(self.node(document).filter(|node| node.is_container() && self.column == END)?);
            }
            if self.byte().is_none() {
                return Some(documents);
            }
            self.anchors = HashMap::new();
            self.nodes += 1;
            self.at += "---".len();
            self.next_line().filter(|()| self.nodes < MAX_NODES)?;
        }
    }

    /// A value that starts its line, or follows a dash. `parent` is the column of the map or list that holds it.
    fn block(&mut self, parent: isize) -> Option<Placed> {
        let start = self.at;
        let value = if self.is_at_dash() {
            self.deeper(Self::list)?
        } else if let Some(key) = self.key() {
            self.deeper(|reader| reader.map(key))?
        } else {
            return self.inline(parent);
        };
        Some((value, start..self.at))
    }

    /// A value that may stand on the line of its key.
    fn inline(&mut self, parent: isize) -> Option<Placed> {
        match self.byte()? {
            b'|' | b'>' => self.block_scalar(usize::try_from(parent).ok()?),
            b'[' | b'{' | b'"' | b'\'' => self.flow_value().filter(|_| self.next_line().is_some()),
            b'&' | b'*' => self.anchor_or_alias(parent),
            _ => self.plain(parent),
        }
    }

    /// `&name` and a scalar on the same line, or `*name` of such a scalar. The copy has the original's position.
    fn anchor_or_alias(&mut self, parent: isize) -> Option<Placed> {
        let (is_alias, rest) = (self.byte() == Some(b'*'), &self.text[self.at + 1..]);
        let length = rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte)).count();
        let name = Some(&rest[..length]).filter(|name| !name.is_empty() && self.copies < MAX_COPIES)?;
        (self.at, self.copies) = (self.at + 1 + length, self.copies + 1);
        if is_alias {
            self.next_line()?;
            return self.anchors.get(name).cloned();
        }
        let has_scalar = self.eat(b' ') && self.skip_to_value() && !matches!(self.byte()?, b'&' | b'*' | b'[' | b'{');
        let placed = has_scalar.then(|| self.inline(parent))?.filter(|(_, range)| range.len() <= LONGEST_COPY)?;
        self.anchors.insert(name, placed.clone());
        Some(placed)
    }

    fn map(&mut self, mut key: Key) -> Option<Value> {
        let (column, first) = (self.column, self.entries.len());
        loop {
            let colon = self.at - 1;
            let value = if self.skip_to_value() {
                self.inline(column)?
            } else {
                self.next_line()?;
                match self.column {
                    next if next > column => self.block(column)?,
                    next if next == column && self.is_at_dash() => {
                        let start = self.first_item();
                        (self.deeper(Self::list)?, start..self.at)
                    }
                    _ => (Value::Null, colon..colon),
                }
            };
            self.push_entry(key, value)?;
            if self.column != column {
                return self.close_map(first).filter(|_| self.column < column);
            }
            key = self.key()?;
        }
    }

    fn list(&mut self) -> Option<Value> {
        let (column, mut items) = (self.column, Vec::new());
        while self.column == column && self.is_at_dash() {
            let dash = self.at;
            self.at += 1;
            if self.skip_to_value() {
                self.column += (self.at - dash) as isize;
            } else {
                self.next_line().filter(|()| self.column > column)?;
            }
            let item = self.block(column)?;
            items.push(self.node(item)?);
        }
        items.shrink_to_fit();
        (self.column <= column).then_some(Value::List(items))
    }

    /// Where the full parser starts a list that is not indented below its key: after the dash, its spaces and a comment.
    fn first_item(&self) -> usize {
        let at = self.at + 1 + self.spaces_at(self.at + 1);
        if self.byte_at(at) == Some(b'#') { self.line_end(at) } else { at }
    }

    /// Takes a key and its colon, or stays where it is.
    fn key(&mut self) -> Option<Key> {
        let start = self.at;
        let key = self.key_until(Self::plain_end).filter(|_| matches!(self.byte(), None | Some(b' ' | b'\n')));
        self.at = if key.is_some() { self.at } else { start };
        key
    }

    fn key_until(&mut self, plain_end: impl Fn(&Self) -> usize) -> Option<Key> {
        let start = self.at;
        let key = match self.byte()? {
            b'"' | b'\'' => self.quoted().filter(|_| !self.text[start..self.at].contains('\n'))?,
            _ => self.plain_key(plain_end(self))?,
        };
        let range = start..self.at;
        self.at += self.spaces_at(self.at);
        (self.at - start <= LONGEST_KEY && self.eat(b':')).then_some((key, range))
    }

    /// A value in brackets or in quotes, or a word inside brackets.
    fn flow_value(&mut self) -> Option<Placed> {
        let start = self.at;
        let value = match self.byte()? {
            b'[' => self.deeper(Self::flow_list)?,
            b'{' => self.deeper(Self::flow_map)?,
            b'"' | b'\'' => Value::String(self.quoted()?),
            _ => self.flow_plain()?,
        };
        Some((value, start..self.at))
    }

    fn flow_list(&mut self) -> Option<Value> {
        let mut items = Vec::new();
        self.each_until(b']', |reader| {
            let item = reader.flow_value()?;
            items.push(reader.node(item)?);
            Some(())
        })?;
        items.shrink_to_fit();
        Some(Value::List(items))
    }

    fn flow_map(&mut self) -> Option<Value> {
        let first = self.entries.len();
        self.each_until(b'}', |reader| {
            let is_quoted = matches!(reader.byte(), Some(b'"' | b'\''));
            let key = reader.key_until(Self::flow_plain_end).filter(|_| is_quoted || reader.byte() == Some(b' '))?;
            reader.skip_flow_space();
            let value = reader.flow_value()?;
            reader.push_entry(key, value)
        })?;
        self.close_map(first)
    }

    /// From an opening bracket, takes the items between commas and then `close`.
    fn each_until(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.at += 1;
        loop {
            self.skip_flow_space();
            if self.eat(close) {
                return Some(());
            }
            item(self)?;
            self.skip_flow_space();
            if !self.eat(b',') {
                return self.eat(close).then_some(());
            }
        }
    }

    fn skip_flow_space(&mut self) {
        self.at += self.spaces_at(self.at);
        while self.eat(b'\n') {
            self.at += self.spaces_at(self.at);
        }
    }

    fn push_entry(&mut self, (key, key_range): Key, (value, mut range): Placed) -> Option<()> {
        if let Value::Map(_) = value {
            range.start = key_range.start;
        }
        let entry = MapEntry { key, key_span: Some(self.span(key_range)), node: self.node((value, range))? };
        self.entries.push(entry);
        Some(())
    }

    fn close_map(&mut self, first: usize) -> Option<Value> {
        Map::of_distinct(self.entries.drain(first..).collect()).map(Value::Map)
    }

    fn deeper(&mut self, read: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        self.depth += 1;
        let value = if self.depth <= MAX_DEPTH { read(self) } else { None };
        self.depth -= 1;
        value
    }

    fn node(&mut self, (value, range): Placed) -> Option<Node> {
        let node = Node::new(value, Some(self.span(range)));
        (self.nodes < MAX_NODES).then_some(node)
    }

    fn span(&mut self, range: Range<usize>) -> Span {
        self.nodes += 1;
        let offset = self.part.range().start;
        self.part.source().span(offset + range.start..offset + range.end)
    }

    /// Skips spaces, and tells whether more than a comment is left on the line.
    fn skip_to_value(&mut self) -> bool {
        self.at += self.spaces_at(self.at);
        !matches!(self.byte(), None | Some(b'\n' | b'#'))
    }

    /// Moves to the next token, if only spaces and a comment are left on this line.
    fn next_line(&mut self) -> Option<()> {
        self.end_line()?;
        self.find_token()
    }

    fn end_line(&mut self) -> Option<()> {
        if self.eat(b'\n') {
            return Some(());
        }
        self.at += self.spaces_at(self.at);
        if self.byte() == Some(b'#') && self.byte_at(self.at - 1) == Some(b' ') {
            self.at = self.line_end(self.at);
        }
        (self.eat(b'\n') || self.byte().is_none()).then_some(())
    }

    /// From the start of a line, skips those that are blank or comments.
    fn find_token(&mut self) -> Option<()> {
        loop {
            let column = self.spaces_at(self.at);
            self.at += column;
            self.column = match (column, &self.text.as_bytes()[self.at..]) {
                (_, [b'\n' | b'#', ..]) => {
                    self.at = self.text.len().min(self.line_end(self.at) + 1);
                    continue;
                }
                (_, []) | (0, [b'-', b'-', b'-', ..]) => END,
                (_, [b'\t', ..]) | (0, [b'.', b'.', b'.', ..]) => return None,
                _ => column as isize,
            };
            return Some(());
        }
    }

    fn is_at_dash(&self) -> bool {
        self.byte() == Some(b'-') && matches!(self.byte_at(self.at + 1), None | Some(b' ' | b'\n'))
    }

    fn byte(&self) -> Option<u8> {
        self.byte_at(self.at)
    }

    fn byte_at(&self, at: usize) -> Option<u8> {
        self.text.as_bytes().get(at).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let is_there = self.byte() == Some(byte);
        self.at += usize::from(is_there);
        is_there
    }

    fn line_end(&self, from: usize) -> usize {
        memchr::memchr(b'\n', &self.text.as_bytes()[from..]).map_or(self.text.len(), |length| from + length)
    }

    /// Half of a CRD is indentation, so this counts eight bytes at a time.
    fn spaces_at(&self, from: usize) -> usize {
        let (words, rest) = self.text.as_bytes()[from..].as_chunks::<8>();
        for (index, word) in words.iter().enumerate() {
            let others = u64::from_le_bytes(*word) ^ u64::from_le_bytes([b' '; 8]);
            if others != 0 {
                return index * 8 + others.trailing_zeros() as usize / 8;
            }
        }
        words.len() * 8 + rest.iter().take_while(|byte| **byte == b' ').count()
    }
}

/// False for a character that the full parser refuses or gives a meaning: a control character, or a byte order mark.
fn has_only_ordinary_characters(text: &str) -> bool {
    const CHUNK: usize = 256;
    let is_ordinary = |c: char| matches!(c, '\n' | '\t' | ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}' | '\u{10000}'..);
    // With no early exit, the compiler tests many bytes at once.
    let is_ascii = |bytes: &[u8]| bytes.iter().fold(true, |all, byte| all & matches!(byte, b'\n' | b' '..=b'~'));
    text.as_bytes().chunks(CHUNK).enumerate().filter(|(_, bytes)| !is_ascii(bytes)).all(|(index, _)| {
        let [start, end] = [index, index + 1].map(|index| text.floor_char_boundary(index * CHUNK));
        text[start..text.ceil_char_boundary(end + 1)].chars().all(is_ordinary)
    })
}
