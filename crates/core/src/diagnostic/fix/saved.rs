//! Applies edits to a file as it was saved, with its encoding, its byte order mark and its line ends.

use encoding_rs::{UTF_16BE, UTF_16LE};

use super::{TextEdit, edited};
use crate::diagnostic::Source;
use crate::diagnostic::source::encoding_of;

/// `edits` are in order. `None` if they overlap, or if `saved` is not the text that they were made for.
pub fn edit_saved_file(saved: &[u8], edits: &[TextEdit]) -> Option<Vec<u8>> {
    let (source, encoding) = (edits.first()?.span.source(), encoding_of(saved));
    let mut raw = encoding.decode_without_bom_handling_and_without_replacement(saved)?.into_owned();
    let line_end = match raw.find(['\r', '\n']).map(|at| &raw[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) if rest.starts_with('\r') => "\r",
        _ => "\n",
    };
    // The reader ends the last line, if the file does not.
    let is_ended_here = !raw.ends_with(['\r', '\n']) && source.text().ends_with('\n');
    if is_ended_here {
        raw += line_end;
    }
    let decode = |text: &str| Source::decode("", text.into()).ok();
    decode(&raw).filter(|now| now.text() == source.text())?;

    let mut cursor = Cursor { rest: &raw, offset: 0, is_line_start: true };
    let mut text = String::new();
    for edit in edits {
        text += cursor.advance_to(edit.span.range().start);
        text += &edit.text.replace('\n', line_end);
        cursor.advance_to(edit.span.range().end);
    }
    text += cursor.rest;
    let expected = edited(&source.span(0..source.text().len()), edits)?;
    decode(&text).filter(|now| now.text() == expected)?;
    let text = text.strip_suffix(line_end).filter(|_| is_ended_here).unwrap_or(&text);
    Some(match encoding {
        _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into(),
    })
}

/// Walks the saved text by the offsets of the text that [`Source::decode`] made of it.
struct Cursor<'a> {
    rest: &'a str,
    offset: usize,
    is_line_start: bool,
}

impl<'a> Cursor<'a> {
    /// Returns what it passed.
    fn advance_to(&mut self, offset: usize) -> &'a str {
        let start = self.rest;
        while let Some(c) = self.rest.chars().next() {
            if c != '\u{feff}' || !self.is_line_start {
                if self.offset >= offset {
                    break;
                }
                self.offset += c.len_utf8();
                self.is_line_start = matches!(c, '\r' | '\n');
            }
            self.rest = self.rest.strip_prefix("\r\n").unwrap_or(&self.rest[c.len_utf8()..]);
        }
        &start[..start.len() - self.rest.len()]
    }
}
