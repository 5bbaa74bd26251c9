//! A template's output: its literal text, with a numbered placeholder for each value that it printed.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Result, Span};
use plimsoll_core::yaml::Node;

use super::budget;

/// Unicode sets these noncharacters aside for such use, and YAML allows them in any scalar.
pub const PLACEHOLDER_START: char = '\u{fdd0}';
pub const PLACEHOLDER_END: char = '\u{fdd1}';

pub struct Placeholder {
    pub node: Node,
    /// Its `{{ … }}`; a filter or call block has none.
    pub site: Option<u32>,
    /// It is `x if condition` with no `else`, which is nothing, rather than an error, inside text.
    pub is_blank: bool,
}

#[derive(Default)]
pub struct JinjaOutput {
    pub text: String,
    pub placeholders: Vec<Placeholder>,
    pub origins: Origins,
}

/// Where each segment of the text starts, and the literal text or the expression that made it.
#[derive(Default)]
pub struct Origins(Vec<Segment>);

struct Segment {
    start: u32,
    is_literal: bool,
    span: Span,
}

impl JinjaOutput {
    pub fn push_literal(&mut self, text: &str, span: Option<Span>) -> Result<()> {
        self.origins.0.extend(span.map(|span| Segment { start: self.text.len() as u32, is_literal: true, span }));
        self.text.push_str(text);
        self.check_size()
    }

    pub fn push_placeholder(&mut self, placeholder: Placeholder, span: Option<Span>) -> Result<()> {
        let span = span.or_else(|| self.origins.end());
        self.origins.0.extend(span.map(|span| Segment { start: self.text.len() as u32, is_literal: false, span }));
        let _ = write!(self.text, "{PLACEHOLDER_START}{}{PLACEHOLDER_END}", self.placeholders.len());
        self.placeholders.push(placeholder);
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        budget::check_pieces(self.origins.0.len(), self.placeholders.len())
            .map_err(|error| error.at(self.origins.end().as_ref()))
    }
}

impl Origins {
    /// The place that the template has reached.
    pub fn end(&self) -> Option<Span> {
        self.0.last().map(|last| last.span.source().span(last.span.range().end..last.span.range().end + 2))
    }

    /// The part of a template that produced a part of the output.
    pub fn span(&self, range: &Range<usize>) -> Option<Span> {
        let (first, start) = self.place(range.start)?;
        let (last, end) = self.place(range.end.saturating_sub(1).max(range.start))?;
        let is_one_piece = Arc::ptr_eq(first.span.source(), last.span.source()) && start.start < end.end;
        let end = match is_one_piece {
            _ if range.is_empty() => start.start,
            true => end.end,
            false => first.span.range().end,
        };
        Some(first.span.source().span(start.start..end))
    }

    /// The segment that holds one byte of the output, and the part of its template that made that byte.
    fn place(&self, offset: usize) -> Option<(&Segment, Range<usize>)> {
        let segment = self.0.get(self.0.partition_point(|segment| segment.start as usize <= offset).checked_sub(1)?)?;
        let whole = segment.span.range();
        let at = (whole.start + (offset - segment.start as usize)).min(whole.end);
        Some((segment, if segment.is_literal { at..at + 1 } else { whole }))
    }
}

pub enum Piece<'a> {
    Literal(&'a str),
    Placeholder(usize),
}

/// Cuts a scalar's text at its placeholders.
pub fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let placeholder = text.strip_prefix(PLACEHOLDER_START).and_then(|rest| rest.split_once(PLACEHOLDER_END));
        if let Some((index, rest)) = placeholder.and_then(|(digits, rest)| Some((digits.parse().ok()?, rest))) {
            text = rest;
            return Some(Piece::Placeholder(index));
        }
        let first = text.chars().next()?.len_utf8();
        let literal;
        (literal, text) = text.split_at(text[first..].find(PLACEHOLDER_START).map_or(text.len(), |at| first + at));
        Some(Piece::Literal(literal))
    })
}
