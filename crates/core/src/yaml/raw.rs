//! YAML as it was written, before scalars, tags and merge keys are given a meaning. Templates give them their own.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use granit_parser::{Event, ScalarStyle};

use super::events::{Events, ValueStart};
use super::read::{self, MAX_COPIED_BYTES, MAX_COPIED_NODES, MAX_DEPTH};
use crate::diagnostic::{Code, Diagnostic, Result, Source, Text};

/// The most values in one document. It is lower than for a file, since the raw tree and the final one are in memory
/// together.
const MAX_NODES: usize = 2_000_000;

#[derive(Clone)]
pub struct RawNode {
    pub content: RawContent,
    /// As written: `!omit-empty`, `!!str`.
    pub tag: Option<Text>,
    pub range: Range<usize>,
}

#[derive(Clone)]
pub enum RawContent {
    /// An unquoted scalar. It is empty where a value was left out.
    Plain(Text),
    /// A quoted or block scalar.
    Quoted(Text),
    List(Vec<RawNode>),
    Map(Vec<(RawNode, RawNode)>),
}

/// Hands over each document as soon as it is read, with its aliases expanded.
pub fn read_raw(source: &Arc<Source>, mut take: impl FnMut(RawNode) -> Result<()>) -> Result<()> {
    let events = Events::new(source, 0, source.text());
    let mut reader = Reader { events, anchors: HashMap::new(), size: 0, copied: 0 };
    while let Some(start) = reader.events.next_document()? {
        reader.anchors.clear();
        reader.size = 0;
        take(reader.raw(start, 0)?.0)?;
    }
    Ok(())
}

struct Reader<'a> {
    events: Events<'a>,
    /// Each anchor's value, with its size and height.
    anchors: HashMap<usize, (RawNode, usize, usize)>,
    /// Of the document so far. A value counts one, and more if it is long text.
    size: usize,
    copied: usize,
}

impl<'a> Reader<'a> {
    /// The value that starts with `event`, and how many levels lie below it.
    fn raw(&mut self, (event, mut range): ValueStart<'a>, depth: usize) -> Result<(RawNode, usize)> {
        let (anchor, size_before, mut height) = (event.anchor_id(), self.size, 0);
        let tag = event.tag().map(|tag| Text::from(tag.original()));
        self.size += 1;
        self.check(depth, &range)?;
        let content = match event {
            Event::Scalar { value, style, .. } => {
                self.size += value.len() / (MAX_COPIED_BYTES / MAX_COPIED_NODES);
                match style {
                    ScalarStyle::Plain { .. } if range.is_empty() => RawContent::Plain(Text::default()),
                    ScalarStyle::Plain { .. } => RawContent::Plain(value.into()),
                    _ => RawContent::Quoted(value.into()),
                }
            }
            Event::SequenceStart { .. } => RawContent::List(self.children(&mut range, depth, &mut height)?),
            Event::MappingStart { .. } => {
                let mut children = self.children(&mut range, depth, &mut height)?.into_iter();
                let mut pairs = Vec::with_capacity(children.len() / 2);
                pairs.extend(std::iter::from_fn(|| children.next().zip(children.next())));
                RawContent::Map(pairs)
            }
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, &range, depth),
            _ => return Err(self.events.expected_value(range)),
        };
        let raw = RawNode { content, tag, range };
        if let Some(anchor) = anchor {
            self.copied += self.size - size_before;
            self.anchors.insert(anchor, (raw.clone(), self.size - size_before, height));
        }
        Ok((raw, height))
    }

    fn children(&mut self, range: &mut Range<usize>, depth: usize, height: &mut usize) -> Result<Vec<RawNode>> {
        let mut children = Vec::new();
        while let Some(start) = self.events.next_child(range)? {
            let (child, below) = self.raw(start, depth + 1)?;
            *height = (*height).max(below + 1);
            children.push(child);
        }
        Ok(children)
    }

    fn alias(&mut self, anchor: usize, range: &Range<usize>, depth: usize) -> Result<(RawNode, usize)> {
        let Some((raw, size, height)) = self.anchors.get(&anchor).cloned() else {
            let message = "an alias needs a finished anchor earlier in its document";
            return Err(Diagnostic::error(Code::YamlSyntax, message).at(&self.events.span(range.clone())));
        };
        self.size += size;
        self.copied += size;
        self.check(depth + height, range).map(|()| (raw, height))
    }

    fn check(&self, depth: usize, range: &Range<usize>) -> Result<()> {
        let span = || self.events.span(range.clone());
        if depth > MAX_DEPTH {
            Err(read::too_deep(&span()))
        } else if self.copied > MAX_COPIED_NODES {
            Err(read::too_many_copies().at(&span()))
        } else if self.size > MAX_NODES {
            Err(Diagnostic::error(Code::Limit, format!("a document holds more than {MAX_NODES} values")).at(&span()))
        } else {
            Ok(())
        }
    }
}
