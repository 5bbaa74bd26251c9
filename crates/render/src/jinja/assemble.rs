//! Parses a template's output as YAML, and then fills its holes with the values that were printed.

use std::collections::HashSet;
use std::ops::Range;

use plimsoll_core::diagnostic::{
    Code, Diagnostic, Diagnostics, Path, PathStep, Result, Source, SourceKind, Span, Text, did_you_mean,
};
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Content, Dialect, Draft, Map, MapEntry, Node, Value, scalar};

use super::budget::JinjaBudget;
use super::instrument::{PrintSite, Templates};
use super::lint::TextOnlyFilter;
use super::omit::{IfEmpty, Omission, Open};
use super::output::{HOLE_START, JinjaOutput, Origins, Piece, Placeholder};
use super::session::Role;
use super::{budget, data, lint, omit, output};

const TAGS: [&str; 2] = ["!omit-empty", "!keep-empty"];

/// An error ends the template; lesser mistakes go to `diagnostics`, so that one run finds them all.
pub fn documents(
    output: JinjaOutput,
    templates: &Templates,
    role: Role,
    budget: &mut JinjaBudget,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Node>> {
    let JinjaOutput { text, holes, origins } = output;
    let source = Source::new(SourceKind::Generated, "output", text);
    let filled = vec![false; holes.len()];
    let mut assembler = Assembler {
        holes: &holes,
        filled,
        origins: &origins,
        templates,
        role,
        path: Path::root(),
        budget,
        diagnostics,
    };
    let mut documents = Vec::new();
    let outcome = yaml::read_drafts(&source, |draft| {
        documents.extend(assembler.node(draft, IfEmpty::Undecided)?.ok().filter(|document| !document.is_null()));
        budget::check_documents(documents.len()).map_err(|error| error.at(documents.last().and_then(Node::span)))
    });
    if outcome.is_err() || assembler.filled.contains(&false) {
        assembler.misplaced_hole(source.text(), outcome.is_err())?;
    }
    outcome.map_err(|mut error| {
        if let Some(span) = error.span.take_if(|span| span.source().kind() == SourceKind::Generated) {
            error.span = origins.span(&span.range());
            error.notes.push("the template's own text must be YAML; an expression is one value in it".into());
        }
        error
    })?;
    Ok(documents)
}

struct Assembler<'a> {
    holes: &'a [Placeholder],
    filled: Vec<bool>,
    origins: &'a Origins,
    templates: &'a Templates,
    role: Role,
    path: Path,
    budget: &'a mut JinjaBudget,
    diagnostics: &'a mut Diagnostics,
}

/// What `<<` has put into one map.
#[derive(Default)]
struct Spliced {
    keys: HashSet<Text>,
    /// Where the map that wins was written, of those that came from the values.
    values: Option<Span>,
}

/// Whether a part of a printed value may have been through layering, which does not look inside lists.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Layered,
    InList,
}

impl<'a> Assembler<'a> {
    fn node(&mut self, draft: Draft, inherited: IfEmpty) -> Result<Result<Node, Omission>> {
        let if_empty = self.if_empty(&draft, inherited);
        let open = self.open(draft, if_empty)?;
        Ok(if self.defers(if_empty) {
            Ok(open.node)
        } else {
            omit::close(open, if_empty, &self.path, self.diagnostics)
        })
    }

    /// The nones at the top of a partial are judged where it is used, which may be under `matchLabels`.
    fn defers(&self, if_empty: IfEmpty) -> bool {
        self.role == Role::Partial && self.path.is_root() && if_empty == IfEmpty::Undecided
    }

    fn if_empty(&mut self, draft: &Draft, inherited: IfEmpty) -> IfEmpty {
        match draft.tag.as_deref() {
            Some("!omit-empty") => IfEmpty::Omit,
            Some("!keep-empty") => IfEmpty::Keep,
            Some(tag) if !tag.starts_with("!!") && tag != "!" => {
                let help = did_you_mean(tag, TAGS).unwrap_or(format!("the tags are {}", TAGS.join(" and ")));
                let error = Diagnostic::error(Code::UnknownTag, format!("there is no tag {tag}")).help(help);
                self.diagnostics.push(error.at(self.origins.span(&draft.range).as_ref()));
                IfEmpty::Keep
            }
            _ => inherited,
        }
    }

    fn open(&mut self, draft: Draft, if_empty: IfEmpty) -> Result<Open> {
        let span = self.origins.span(&draft.range);
        let standard_tag = draft.tag.as_deref().and_then(|tag| tag.strip_prefix("!!"));
        if let (Content::Plain(text), None) = (&draft.content, standard_tag)
            && let Some(hole) = self.lone_hole(text)
        {
            return Ok(self.printed(hole, span, if_empty));
        }
        self.budget.produce(1, 0).map_err(|error| error.at(span.as_ref()))?;
        let (text, is_plain) = match draft.content {
            Content::List(items) => return self.list(items, span, if_empty),
            Content::Map(pairs) => return self.map(pairs, span, if_empty),
            Content::Plain(text) => (text, true),
            Content::Quoted(text) => (text, false),
        };
        let is_typed = is_plain && !text.contains(HOLE_START);
        let (text, span) = self.text(text, span)?;
        let value = scalar::read(&text, is_typed, standard_tag).map_err(|error| error.at(span.as_ref()))?;
        Ok(Open { node: Node::new(Dialect::Manifest.number(value), span), gap: None })
    }

    fn list(&mut self, drafts: Vec<Draft>, span: Option<Span>, if_empty: IfEmpty) -> Result<Open> {
        let (mut items, mut gap) = (Vec::with_capacity(drafts.len()), None);
        for draft in drafts {
            match self.within(items.len(), |this| this.node(draft, if_empty.inherited()))? {
                Ok(item) => items.push(item),
                Err(left_out) if self.defers(if_empty) => items.push(Node::new(Value::Null, left_out.span)),
                Err(left_out) => gap = gap.or(Some(left_out)),
            }
        }
        Ok(Open { node: Node::new(Value::List(items), span), gap })
    }

    fn map(&mut self, pairs: Vec<(Draft, Draft)>, span: Option<Span>, if_empty: IfEmpty) -> Result<Open> {
        let (mut map, mut gap, mut spliced) = (Map::new(), None, Spliced::default());
        for (key, draft) in pairs {
            if matches!(&key.content, Content::Plain(text) if text == "<<") {
                let left_out = self.splice(draft, if_empty, &mut map, &mut spliced)?;
                gap = gap.or(left_out);
                continue;
            }
            let Some((key, key_span)) = self.key(key)? else { continue };
            let node = match self.within(&key, |this| this.node(draft, if_empty.inherited()))? {
                Ok(node) => node,
                Err(left_out) if self.defers(if_empty) && !map.contains_key(&key) => {
                    Node::new(Value::Null, left_out.span)
                }
                Err(left_out) => {
                    gap = gap.or(Some(Omission { is_layered: false, ..left_out }));
                    continue;
                }
            };
            if node.is_null() && omit::selects(&key) {
                self.diagnostics.extend(key_span.as_ref().and_then(lint::blank_selector));
            }
            if let Some(first) =
                map.insert_entry(MapEntry { key, key_span, node }).filter(|first| !spliced.keys.remove(&first.key))
            {
                self.diagnostics.push(yaml::duplicate_key(&first, &map));
            }
        }
        map.shrink_to_fit();
        // A field that the map lacks is the user's to add. An object is known by its template, though.
        let span = spliced.values.filter(|_| !self.path.is_root()).or(span);
        Ok(Open { node: Node::new(Value::Map(map), span), gap })
    }

    /// The map's own keys win; then a later `<<` over an earlier one; then, in one list, the earlier map.
    fn splice(
        &mut self,
        draft: Draft,
        if_empty: IfEmpty,
        map: &mut Map,
        spliced: &mut Spliced,
    ) -> Result<Option<Omission>> {
        let if_empty = self.if_empty(&draft, if_empty.inherited());
        let drafts = match draft.content {
            Content::List(items) => items,
            _ => vec![draft],
        };
        let mut gap = None;
        for draft in drafts.into_iter().rev() {
            let Open { mut node, gap: left_out } = self.open(draft, if_empty)?;
            gap = left_out.or(gap);
            let sources = node.as_list_mut().map(std::mem::take).unwrap_or_else(|| vec![node]);
            for source in sources.into_iter().rev().filter(|source| !source.is_null()) {
                let Value::Map(entries) = source.value else {
                    let message = format!("`<<` splices a map, not a value of type {}", source.type_name());
                    self.diagnostics.push(Diagnostic::error(Code::TemplateError, message).at(source.span()));
                    continue;
                };
                spliced.values = source.span.filter(|span| !self.templates.contain(span)).or(spliced.values.take());
                for entry in entries {
                    if !map.contains_key(&entry.key) || spliced.keys.contains(&entry.key) {
                        spliced.keys.insert(entry.key.clone());
                        map.insert_entry(entry);
                    }
                }
            }
        }
        Ok(gap)
    }

    /// A key is always text, and stays as it was typed.
    fn key(&mut self, draft: Draft) -> Result<Option<(Text, Option<Span>)>> {
        let span = self.origins.span(&draft.range);
        if let Content::Plain(text) | Content::Quoted(text) = draft.content {
            return self.text(text, span).map(Some);
        }
        self.diagnostics.push(Diagnostic::error(Code::YamlSyntax, "a key cannot be a map or a list").at(span.as_ref()));
        Ok(None)
    }

    /// Joins the holes of a scalar into its text. A scalar that is just one value takes that value's position.
    fn text(&mut self, text: Text, span: Option<Span>) -> Result<(Text, Option<Span>)> {
        if !text.contains(HOLE_START) {
            return Ok((text, span));
        }
        let (mut joined, mut line_start) = (String::new(), 0);
        for piece in output::pieces(&text) {
            let hole = match piece {
                Piece::Hole(index) => self.fill(index),
                Piece::Literal(literal) => {
                    line_start = literal.rfind('\n').map_or(line_start, |at| joined.len() + at + 1);
                    joined.push_str(literal);
                    continue;
                }
            };
            let Some(hole) = hole.filter(|hole| !hole.is_blank) else { continue };
            let site = self.site(hole);
            self.diagnostics.extend(site.and_then(|site| site.habit?.review(&site.span, joined.len() - line_start)));
            let piece =
                data::node_text(&hole.node).map_err(|error| error.at(site.map(|site| &site.span).or(span.as_ref())));
            joined.push_str(&self.diagnostics.accept(piece).unwrap_or_default());
            budget::check_text(joined.len()).map_err(|error| error.at(span.as_ref()))?;
        }
        let origin = self.lone_hole(&text).and_then(|hole| hole.node.span.clone());
        Ok((joined.into(), origin.or(span)))
    }

    fn printed(&mut self, hole: &Placeholder, span: Option<Span>, if_empty: IfEmpty) -> Open {
        if let Some(PrintSite { span, habit, .. }) = self.site(hole) {
            let refusal = habit.map(|habit| habit.refuse(span));
            self.diagnostics.extend(refusal.or_else(|| lint::text_for_structure(span, &hole.node)));
        }
        self.settle(hole.node.clone(), span.as_ref(), if_empty, Reach::Layered)
    }

    /// Leaves the nones out of a printed value. Its parts cannot be tagged, so they all follow the tag on the whole.
    fn settle(&mut self, node: Node, site: Option<&Span>, if_empty: IfEmpty, reach: Reach) -> Open {
        let span = node.span.or_else(|| site.cloned());
        let (mut gap, defers) = (None, self.defers(if_empty));
        let mut child = |this: &mut Self, step: PathStep, node: Node, reach: Reach| {
            let closed = this.within(step, |this| {
                let open = this.settle(node, site, if_empty, reach);
                omit::close(open, if_empty, &this.path, this.diagnostics)
            });
            match closed {
                Ok(node) => Some(node),
                Err(left_out) if defers => Some(Node::new(Value::Null, left_out.span)),
                Err(left_out) => {
                    gap.get_or_insert(left_out);
                    None
                }
            }
        };
        let value = match node.value {
            Value::List(items) => {
                let items = items.into_iter().enumerate();
                Value::List(items.filter_map(|(index, item)| child(self, index.into(), item, Reach::InList)).collect())
            }
            Value::Map(map) => {
                let entries = map.into_iter().filter_map(|MapEntry { key, key_span, node }| {
                    let node = child(self, (&key).into(), node, reach)?;
                    Some(MapEntry { key, key_span: key_span.or_else(|| site.cloned()), node })
                });
                let mut map: Map = entries.collect();
                map.shrink_to_fit();
                Value::Map(map)
            }
            Value::Null => {
                let is_layered =
                    reach == Reach::Layered && span.as_ref().is_some_and(|span| !self.templates.contain(span));
                gap = Some(Omission { span: span.clone(), is_layered });
                Value::Null
            }
            scalar => Dialect::Manifest.number(scalar),
        };
        Open { node: Node::new(value, span), gap }
    }

    fn within<T>(&mut self, step: impl Into<PathStep>, work: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(step);
        let result = work(self);
        self.path.pop();
        result
    }

    fn lone_hole(&mut self, text: &str) -> Option<&'a Placeholder> {
        let mut pieces = output::pieces(text);
        match (pieces.next(), pieces.next()) {
            (Some(Piece::Hole(index)), None) => self.fill(index),
            _ => None,
        }
    }

    fn fill(&mut self, index: usize) -> Option<&'a Placeholder> {
        let was_filled = std::mem::replace(self.filled.get_mut(index)?, true);
        let hole = self.holes.get(index)?;
        // An alias prints it again. Past the budget it is left empty, and the next value ends the template.
        let (values, bytes) = if was_filled && hole.node.is_container() { hole.node.size() } else { (0, 0) };
        self.budget.produce(values, bytes).ok().map(|()| hole)
    }

    fn site(&self, hole: &Placeholder) -> Option<&'a PrintSite> {
        self.templates.site(hole.site? as usize)
    }

    /// Finds an expression that names an anchor or a tag, or one that broke the YAML by indenting itself.
    fn misplaced_hole(&self, text: &str, is_invalid: bool) -> Result<()> {
        let starts = text.match_indices(HOLE_START).map(|(at, _)| at);
        for ((at, hole), _) in starts.zip(self.holes).zip(&self.filled).filter(|(_, filled)| !**filled) {
            let span = self.origins.span(&Range { start: at, end: at + 1 });
            let line =
                text[text.floor_char_boundary(at.saturating_sub(200))..at].rsplit('\n').next().unwrap_or_default();
            let (before, word) = line.rsplit_once([' ', '[', '{', ',']).unwrap_or(("", line));
            let starts_a_node = before.trim_end().ends_with([':', '-']) || before.trim().is_empty();
            if word.starts_with(['&', '*', '!']) && starts_a_node && !line.contains('#') {
                let error = Diagnostic::error(
                    Code::TemplateError,
                    "an expression cannot be part of an anchor, an alias or a tag",
                );
                return Err(error.at(span.as_ref()).help("if this is text, put it in quotes"));
            }
            if let Some(PrintSite { habit: Some(habit @ TextOnlyFilter::Indent(_)), span, .. }) =
                self.site(hole).filter(|_| is_invalid)
            {
                return if line.is_empty() { Err(habit.refuse(span)) } else { Ok(()) };
            }
        }
        Ok(())
    }
}
