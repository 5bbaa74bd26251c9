//! A template that is parsed once, however many engines and threads use it.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use plimsoll_core::diagnostic::{Code, Diagnostic, Source};

use super::parse::{self, ParsedTemplate, SyntaxErrors};

/// A larger tree is not kept. Each engine then parses the file within its own budget.
const MAX_NODES: usize = 100_000;

pub struct TemplateFile {
    source: Arc<Source>,
    /// With the number of its nodes. `None` leaves the parsing, and so any error, to the engine.
    parsed: OnceLock<Option<(ParsedTemplate, usize)>>,
}

impl TemplateFile {
    /// With `is_kept`, the tree stays in memory for as long as this does.
    pub fn new(source: Arc<Source>, is_kept: bool) -> Self {
        Self { source, parsed: if is_kept { OnceLock::new() } else { OnceLock::from(None) } }
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// Saves an engine on another thread the work.
    pub fn parse_ahead(&self) {
        self.parsed();
    }

    pub(super) fn parsed(&self) -> Option<&(ParsedTemplate, usize)> {
        let parse = || {
            let nodes = Cell::new(0);
            let count = || match nodes.replace(nodes.get() + 1) {
                MAX_NODES => Err(Diagnostic::error(Code::Limit, "the template is too large to keep")),
                _ => Ok(()),
            };
            Some((parse::parse(&self.source, &[], SyntaxErrors::Dropped, &count).ok()?, nodes.get()))
        };
        self.parsed.get_or_init(parse).as_ref()
    }
}
