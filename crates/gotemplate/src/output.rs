//! What a template prints, with the place that each stretch came from.

use std::ops::Range;
use std::rc::Rc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Span};

use super::budget::MemoryCharge;
use super::string::StringProvenance;
use super::syntax::At;
use super::{Str, budget};

/// What Go prints for a missing value, and Helm then removes.
pub const NO_VALUE: &str = "<no value>";

/// A call whose result differs from run to run, such as `randAlphaNum` or `now`.
#[derive(Clone, Debug, PartialEq)]
pub struct Volatile {
    pub function: &'static str,
    pub span: Span,
}

impl Volatile {
    pub fn warning(&self) -> Diagnostic {
        let message = format!("`{}` makes the output change on every run", self.function);
        Diagnostic::warning(Code::UnstableOutput, message)
            .at(&self.span)
            .help("give the chart a fixed value or an existing Secret, if it takes one; otherwise each upgrade may replace this")
    }
}

/// A stretch of output, which ends where the next one starts.
#[derive(Clone, Copy)]
pub struct OutputPiece {
    pub offset: u32,
    /// The file's index in the engine.
    pub file: u32,
    pub at: At,
    /// The stretch is a copy of the text at `at`, and not what an action there printed.
    pub is_copy: bool,
}

impl OutputPiece {
    /// The piece for some of its own stretch of output.
    fn part(self, output: Range<usize>) -> Self {
        let copied = |offset: usize| self.at.start + offset as u32 - self.offset;
        if self.is_copy {
            Self { at: At { start: copied(output.start), end: copied(output.end) }, ..self }
        } else {
            self
        }
    }
}

#[derive(Default)]
pub struct Buffer {
    pub bytes: Vec<u8>,
    pub pieces: Vec<OutputPiece>,
    pub volatile: Vec<Rc<Volatile>>,
    memory: MemoryCharge,
}

impl Buffer {
    /// Appends what `origin` produced. `inner` says more exactly where the parts of `bytes` came from.
    pub fn write(&mut self, bytes: &[u8], origin: OutputPiece, inner: &[OutputPiece]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        budget::check_size(self.bytes.len() + bytes.len())?;
        let start = self.bytes.len() as u32;
        if inner.first().is_none_or(|first| first.offset > 0) {
            self.pieces.push(OutputPiece { offset: start, ..origin });
        }
        self.pieces.extend(inner.iter().map(|piece| OutputPiece { offset: start + piece.offset, ..*piece }));
        self.bytes.extend_from_slice(bytes);
        self.memory.grow(bytes.len() + size_of::<OutputPiece>() + size_of_val(inner));
        Ok(())
    }

    pub fn note_volatile(&mut self, volatile: &Rc<Volatile>) {
        /// More calls than this would add nothing to the warning.
        const MOST: usize = 32;
        if self.volatile.len() < MOST && !self.volatile.contains(volatile) {
            self.volatile.push(Rc::clone(volatile));
        }
    }

    pub fn remove_no_value(&mut self) {
        let mut found = memchr::memmem::find_iter(&self.bytes, NO_VALUE).peekable();
        if found.peek().is_none() {
            return;
        }
        let (mut kept, mut from) = (Vec::with_capacity(self.bytes.len()), 0);
        let mut pieces = self.pieces.iter_mut().peekable();
        for start in found.chain([self.bytes.len()]) {
            let (removed, end) = (from - kept.len(), start + NO_VALUE.len());
            while let Some(piece) = pieces.next_if(|piece| (piece.offset as usize) < end) {
                piece.offset = ((piece.offset as usize).min(start) - removed) as u32;
            }
            kept.extend_from_slice(&self.bytes[from..start]);
            from = end;
        }
        self.bytes = kept;
    }

    pub fn into_string(self) -> Str {
        let volatile = self.volatile.into_iter().next();
        Str::traced(self.bytes, StringProvenance { volatile, pieces: self.pieces, written: None })
    }
}

/// Puts `prefix` before the text and `width` spaces before each line, and moves the text's pieces along.
pub fn indent(text: &Str, prefix: &str, width: usize) -> Result<Str> {
    let bytes = text.bytes();
    let lines = memchr::memchr_iter(b'\n', bytes).count() + 1;
    let size = width.saturating_mul(lines).saturating_add(prefix.len() + bytes.len());
    budget::check_size(size)?;
    let mut indented = Vec::with_capacity(size);
    indented.extend_from_slice(prefix.as_bytes());
    // Two pieces a line would outweigh the text of a huge run of empty lines.
    let mut old = if lines < 1 << 20 { text.pieces() } else { &[] }.iter().peekable();
    let (mut pieces, mut current, mut start) = (Vec::new(), None::<OutputPiece>, 0);
    for line in bytes.split(|byte| *byte == b'\n') {
        let end = bytes.len().min(start + line.len() + 1);
        let margin = indented.len();
        indented.resize(margin + width, b' ');
        let shift = indented.len() - start;
        let mut from = start;
        while from < end {
            while let Some(piece) = old.next_if(|piece| piece.offset as usize <= from) {
                current = Some(*piece);
            }
            let Some(piece) = current else { break };
            let to = old.peek().map_or(end, |next| end.min(next.offset as usize));
            let piece = piece.part(from..to);
            if from == start && width > 0 {
                pieces.push(OutputPiece { offset: margin as u32, is_copy: false, ..piece });
            }
            pieces.push(OutputPiece { offset: (from + shift) as u32, ..piece });
            from = to;
        }
        indented.extend_from_slice(&bytes[start..end]);
        start = end;
    }
    Ok(Str::traced(indented, StringProvenance { volatile: text.volatile().cloned(), pieces, written: None }))
}

/// A part of the text, with the pieces that fall in it.
pub fn slice(text: &Str, range: Range<usize>) -> Str {
    let (pieces, bytes) = (text.pieces(), &text.bytes()[range.clone()]);
    if bytes.len() == text.bytes().len() {
        return text.clone();
    } else if pieces.is_empty() {
        return bytes.into();
    }
    let ends = pieces.iter().skip(1).map(|next| next.offset as usize).chain([range.end]);
    let clipped = pieces.iter().zip(ends).filter_map(|(piece, end)| {
        let (from, to) = (range.start.max(piece.offset as usize), range.end.min(end));
        (from < to).then(|| OutputPiece { offset: (from - range.start) as u32, ..piece.part(from..to) })
    });
    Str::traced(bytes.to_vec(), StringProvenance { pieces: clipped.collect(), ..StringProvenance::default() })
}
