//! Walks the parser's events for both readers: `read`, which builds nodes, and `raw`, which keeps what was written.

use std::ops::Range;
use std::sync::Arc;

use granit_parser::{Event, Parser, StrInput};

use super::syntax::syntax_error;
use crate::diagnostic::{Code, Diagnostic, Result, Source, Span};

/// The event that starts a value, and the bytes of the source that the event covers.
pub type ValueStart<'a> = (Event<'a>, Range<usize>);

/// A parser that reads block scalars as Go's does.
pub fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! {
        emit_comments: false,
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
    };
    Parser::new_from_str_with_options(text, options)
}

pub struct Events<'a> {
    source: &'a Arc<Source>,
    offset: usize,
    /// The bytes of the text that the source lacks, in order.
    added: &'a [usize],
    parser: Parser<'a, StrInput<'a>>,
}

impl<'a> Events<'a> {
    /// Parses `text`, and reports positions as if it stood at `offset` in `source`.
    pub fn new(source: &'a Arc<Source>, offset: usize, text: &'a str) -> Self {
        Self { source, offset, added: &[], parser: parser(text) }
    }

    /// Positions leave out these bytes of the text, which a repair has added.
    pub fn without(self, added: &'a [usize]) -> Self {
        Self { added, ..self }
    }

    /// The top value of the next document.
    pub fn next_document(&mut self) -> Result<Option<ValueStart<'a>>> {
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(None),
                (event, range) if event.is_node() => return Ok(Some((event, range))),
                _ => {}
            }
        }
    }

    /// The next item, key or value of the open list or map. At its end, `parent` is extended to cover all of it.
    pub fn next_child(&mut self, parent: &mut Range<usize>) -> Result<Option<ValueStart<'a>>> {
        let (event, range) = self.next()?;
        if matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) {
            parent.end = range.end;
            return Ok(None);
        }
        Ok(Some((event, range)))
    }

    pub fn span(&self, range: Range<usize>) -> Span {
        self.source.span(range)
    }

    pub fn expected_value(&self, range: Range<usize>) -> Diagnostic {
        Diagnostic::error(Code::YamlSyntax, "expected a value").at(&self.span(range))
    }

    fn next(&mut self) -> Result<ValueStart<'a>> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                let range = span.byte_range().unwrap_or_default();
                let in_source = |at: usize| self.offset + at - self.added.partition_point(|added| *added < at);
                Ok((event, in_source(range.start)..in_source(range.end)))
            }
            Some(Err(error)) => Err(syntax_error(self.source, self.offset, &error)),
            None => Ok((Event::stream_end(), 0..0)),
        }
    }
}
