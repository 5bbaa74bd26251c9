//! Texts that the user wrote, and positions in them.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::{Diagnostic, Result};
use crate::diagnostic::Code;
use crate::vfs::FileContents;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    File,
    /// A command-line argument; the source's name is the flag, such as `--set`.
    Flag,
    /// A file that was decrypted in memory. Its text is never shown.
    Decrypted,
    /// A template's output. Its text is never shown; see [`Span::written`].
    Generated,
}

pub struct Source {
    name: String,
    /// Shared with the package's file, if it needed no decoding.
    text: Arc<String>,
    kind: SourceKind,
    /// For generated text: where each stretch starts, in order, and what produced it.
    origins: Vec<(usize, Span)>,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(kind: SourceKind, name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Self::of_parts(kind, name.into(), Arc::new(text.into()), Vec::new())
    }

    fn of_parts(kind: SourceKind, name: String, text: Arc<String>, origins: Vec<(usize, Span)>) -> Arc<Self> {
        Arc::new(Self { name, text, kind, origins, line_starts: OnceLock::new() })
    }

    pub fn file(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Self::new(SourceKind::File, name, text)
    }

    /// A template's output. Each origin is the offset at which a stretch of `text` starts, with the
    /// template text that was copied there or the expression that printed it.
    pub fn generated(name: impl Into<String>, text: String, origins: Vec<(usize, Span)>) -> Arc<Self> {
        Self::of_parts(SourceKind::Generated, name.into(), Arc::new(text), origins)
    }

    /// Decodes a file as people save it: UTF-8 or UTF-16, with or without a byte order mark, with any line ends.
    pub fn decode(name: impl Into<String>, bytes: Vec<u8>) -> Result<Arc<Self>> {
        Self::of_contents(name, &bytes.into())
    }

    /// Like [`Self::decode`], and without a copy if there is nothing to change.
    pub fn of_contents(name: impl Into<String>, bytes: &FileContents) -> Result<Arc<Self>> {
        const BOM_START: u8 = 0xef;
        let name = name.into();
        if let Some(text) = bytes.text().filter(|_| memchr::memchr3(0, b'\r', BOM_START, bytes).is_none()) {
            return Ok(Self::of_parts(SourceKind::File, name, Arc::clone(text), Vec::new()));
        }
        let mut decoder = encoding_of(bytes).new_decoder_without_bom_handling();
        let capacity = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
        let mut text = String::with_capacity(capacity.unwrap_or_default());
        if decoder.decode_to_string_without_replacement(bytes, &mut text, true).0 != DecoderResult::InputEmpty {
            let end = text.len();
            return Err(Diagnostic::error(Code::Encoding, format!("{name} is neither UTF-8 nor UTF-16"))
                .at(&Self::file(&name, text).span(end..end))
                .label("the next byte cannot be read")
                .help("save the file as UTF-8"));
        }
        // A template must print the same text, and so the same checksums, from a checkout on Windows.
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        // Files that were joined with `cat` have a byte order mark at the start of each part, not only of the first.
        if text.contains('\u{feff}') {
            text = text.split_inclusive('\n').map(|line| line.trim_start_matches('\u{feff}')).collect();
        }
        Ok(Self::file(name, text))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn kind(&self) -> SourceKind {
        self.kind
    }

    /// A range of bytes, moved inside the text and onto character boundaries if need be.
    #[inline]
    pub fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        let clamp = |offset: usize| self.text.floor_char_boundary(offset.min(u32::MAX as usize)) as u32;
        Span { source: Arc::clone(self), start: clamp(range.start), end: clamp(range.end.max(range.start)) }
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            [0].into_iter().chain(memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at + 1)).collect()
        })
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Without a byte order mark, UTF-16 is recognised by the zero byte in its first ASCII character, as YAML specifies.
pub(super) fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    match (Encoding::for_bom(bytes), bytes) {
        (Some((encoding, _)), _) => encoding,
        (None, [1..=0x7f, 0, _, 0, ..]) => UTF_16LE,
        (None, [0, 1..=0x7f, 0, ..]) => UTF_16BE,
        (None, _) => UTF_8,
    }
}

#[derive(Clone)]
pub struct Span {
    source: Arc<Source>,
    start: u32,
    end: u32,
}

impl Span {
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.range()]
    }

    /// The line on which the span starts, counted from 1.
    pub fn line(&self) -> usize {
        self.source.line_starts().partition_point(|start| *start <= self.start as usize)
    }

    /// The column at which the span starts, counted in characters from 1.
    pub fn column(&self) -> usize {
        self.source.text[self.whole_line().start as usize..self.start as usize].chars().count() + 1
    }

    /// The line on which the span starts, without its line end.
    pub fn whole_line(&self) -> Span {
        let (starts, line) = (self.source.line_starts(), self.line());
        self.source.span(starts[line - 1]..starts.get(line).map_or(self.source.text.len(), |next| next - 1))
    }

    /// The place that somebody wrote: for a template's output, the part of the template that produced it.
    pub fn written(&self) -> Span {
        let origins = &self.source.origins;
        let next = origins.partition_point(|(offset, _)| *offset <= self.start as usize);
        let Some((offset, origin)) = next.checked_sub(1).map(|index| &origins[index]) else { return self.clone() };
        let end = origins.get(next).map_or(self.source.text.len(), |(offset, _)| *offset);
        if self.source.text.get(*offset..end) != Some(origin.text()) {
            return origin.written();
        }
        let shifted = |at: usize| origin.start as usize + at.min(end) - offset;
        origin.source.span(shifted(self.start as usize)..shifted(self.end as usize)).written()
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source) && self.range() == other.range()
    }
}

impl Eq for Span {}

/// `file:line:column`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.source.name, self.line(), self.column())
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let clean = "a: é\nb: 😀\n";
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let little = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        let big = |text: &str| text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
        for bytes in [windows.clone().into_bytes(), little(&windows), big(&windows), little(clean), big(clean)] {
            assert_eq!(Source::decode("f", bytes).unwrap().text(), clean);
        }
    }

    #[test]
    fn joined_files_lose_their_marks_but_a_text_keeps_its_own() {
        let joined = "\u{feff}a: 1\r\n\u{feff}b: '\u{feff}'\r\n";
        assert_eq!(Source::decode("f", joined.into()).unwrap().text(), "a: 1\nb: '\u{feff}'\n");
    }

    #[test]
    fn a_bad_byte_is_located() {
        let error = Source::decode("f", b"a: 1\nb: caf\xe9\n".to_vec()).unwrap_err();
        assert_eq!(error.span.as_ref().unwrap().to_string(), "f:2:7");
        for bad_end in [&[0x00, 0xd8, b'x', 0][..], b"x"] {
            let bytes = "a: \u{fffd}\nb".encode_utf16().flat_map(u16::to_le_bytes).chain(bad_end.iter().copied());
            let error = Source::decode("f", bytes.collect()).unwrap_err();
            assert_eq!(error.span.as_ref().unwrap().to_string(), "f:2:2");
        }
    }

    #[test]
    fn output_is_traced_to_its_template() {
        let template = Source::file("t", "# x\nkey: {{ value }}\n");
        let origins = vec![(0, template.span(0..9)), (9, template.span(9..20))];
        let output = Source::generated("t", "# x\nkey: long text".into(), origins);
        assert_eq!(output.span(4..7).written().text(), "key");
        assert_eq!(output.span(14..18).written().text(), "{{ value }}");
    }
}
