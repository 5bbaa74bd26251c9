//! Parses a template's output as YAML, and then fills its placeholders with the values that were printed.

use std::collections::HashSet;
use std::ops::Range;

use plimsoll_core::diagnostic::{
    Code, Diagnostic, Diagnostics, Path, PathStep, Result, Source, SourceKind, Span, Text,
};
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Dialect, Map, MapEntry, Node, RawContent, RawNode, Value, scalar};

use super::budget::JinjaBudget;
use super::instrument::{PrintSite, Templates};
use super::lint::TextOnlyFilter;
use super::omit::{IfEmpty, Omission, PendingNode};
use super::output::{JinjaOutput, Origins, PLACEHOLDER_START, Piece, Placeholder};
use super::render_state::Role;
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
    let JinjaOutput { text, placeholders, origins } = output;
    let source = Source::new(SourceKind::Generated, "output", text);
    let filled = vec![false; placeholders.len()];
    let mut assembler = Assembler {
        placeholders: &placeholders,
        filled,
        origins: &origins,
        templates,
        role,
        path: Path::root(),
        budget,
        diagnostics,
    };
    let mut documents = Vec::new();
    let outcome = yaml::read_raw(&source, |raw| {
        documents.extend(assembler.node(raw, IfEmpty::Undecided)?.ok().filter(|document| !document.is_null()));
        budget::check_documents(documents.len()).map_err(|error| error.at(documents.last().and_then(Node::span)))
    });
    if outcome.is_err() || assembler.filled.contains(&false) {
        assembler.misplaced_placeholder(source.text(), outcome.is_err())?;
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
    placeholders: &'a [Placeholder],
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
enum Layering {
    Layered,
    InList,
}

impl<'a> Assembler<'a> {
    fn node(&mut self, raw: RawNode, inherited: IfEmpty) -> Result<Result<Node, Omission>> {
        let if_empty = self.if_empty(&raw, inherited);
        let pending = self.pending(raw, if_empty)?;
        Ok(if self.defers(if_empty) {
            Ok(pending.node)
        } else {
            omit::keep_or_omit(pending, if_empty, &self.path, self.diagnostics)
        })
    }

    /// Whether to keep the `none` values at the top of a partial. They are omitted where the partial is used, since
    /// that may be under `matchLabels`.
    fn defers(&self, if_empty: IfEmpty) -> bool {
        self.role == Role::Partial && self.path.is_root() && if_empty == IfEmpty::Undecided
    }

    fn if_empty(&mut self, raw: &RawNode, inherited: IfEmpty) -> IfEmpty {
        match raw.tag.as_deref() {
            Some("!omit-empty") => IfEmpty::Omit,
            Some("!keep-empty") => IfEmpty::Keep,
            Some(tag) if !tag.starts_with("!!") && tag != "!" => {
                let help = format!("the tags are {}", TAGS.join(" and "));
                let error =
                    Diagnostic::error(Code::UnknownTag, format!("there is no tag {tag}")).help(help).suggest(tag, TAGS);
                self.diagnostics.push(error.at(self.origins.span(&raw.range).as_ref()));
                IfEmpty::Keep
            }
            _ => inherited,
        }
    }

    fn pending(&mut self, raw: RawNode, if_empty: IfEmpty) -> Result<PendingNode> {
        let span = self.origins.span(&raw.range);
        let standard_tag = raw.tag.as_deref().and_then(|tag| tag.strip_prefix("!!"));
        if let (RawContent::Plain(text), None) = (&raw.content, standard_tag)
            && let Some(placeholder) = self.lone_placeholder(text)
        {
            return Ok(self.printed(placeholder, span, if_empty));
        }
        self.budget.produce(1, 0).map_err(|error| error.at(span.as_ref()))?;
        let (text, is_plain) = match raw.content {
            RawContent::List(items) => return self.list(items, span, if_empty),
            RawContent::Map(pairs) => return self.map(pairs, span, if_empty),
            RawContent::Plain(text) => (text, true),
            RawContent::Quoted(text) => (text, false),
        };
        let is_typed = is_plain && !text.contains(PLACEHOLDER_START);
        let (text, span) = self.text(text, span)?;
        let value = scalar::read(&text, is_typed, standard_tag).map_err(|error| error.at(span.as_ref()))?;
        Ok(PendingNode { node: Node::new(Dialect::Manifest.number(value), span), omission: None })
    }

    fn list(&mut self, raw_nodes: Vec<RawNode>, span: Option<Span>, if_empty: IfEmpty) -> Result<PendingNode> {
        let (mut items, mut omission) = (Vec::with_capacity(raw_nodes.len()), None);
        for raw in raw_nodes {
            match self.within(items.len(), |this| this.node(raw, if_empty.inherited()))? {
                Ok(item) => items.push(item),
                Err(left_out) if self.defers(if_empty) => items.push(Node::new(Value::Null, left_out.span)),
                Err(left_out) => omission = omission.or(Some(left_out)),
            }
        }
        Ok(PendingNode { node: Node::new(Value::List(items), span), omission })
    }

    fn map(&mut self, pairs: Vec<(RawNode, RawNode)>, span: Option<Span>, if_empty: IfEmpty) -> Result<PendingNode> {
        let (mut map, mut omission, mut spliced) = (Map::new(), None, Spliced::default());
        for (key, raw) in pairs {
            if matches!(&key.content, RawContent::Plain(text) if text == "<<") {
                let left_out = self.splice(raw, if_empty, &mut map, &mut spliced)?;
                omission = omission.or(left_out);
                continue;
            }
            let Some((key, key_span)) = self.key(key)? else { continue };
            let node = match self.within(&key, |this| this.node(raw, if_empty.inherited()))? {
                Ok(node) => node,
                Err(left_out) if self.defers(if_empty) && !map.contains_key(&key) => {
                    Node::new(Value::Null, left_out.span)
                }
                Err(left_out) => {
                    omission = omission.or(Some(Omission { is_layered: false, ..left_out }));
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
        // A missing field is reported in the values that were spliced in, where the user can add it. A whole object is
        // still reported at its template.
        let span = spliced.values.filter(|_| !self.path.is_root()).or(span);
        Ok(PendingNode { node: Node::new(Value::Map(map), span), omission })
    }

    /// The map's own keys win; then a later `<<` over an earlier one; then, in one list, the earlier map.
    fn splice(
        &mut self,
        raw: RawNode,
        if_empty: IfEmpty,
        map: &mut Map,
        spliced: &mut Spliced,
    ) -> Result<Option<Omission>> {
        let if_empty = self.if_empty(&raw, if_empty.inherited());
        let raw_nodes = match raw.content {
            RawContent::List(items) => items,
            _ => vec![raw],
        };
        let mut omission = None;
        for raw in raw_nodes.into_iter().rev() {
            let PendingNode { mut node, omission: left_out } = self.pending(raw, if_empty)?;
            omission = left_out.or(omission);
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
        Ok(omission)
    }

    /// A key is always text, and stays as it was typed.
    fn key(&mut self, raw: RawNode) -> Result<Option<(Text, Option<Span>)>> {
        let span = self.origins.span(&raw.range);
        if let RawContent::Plain(text) | RawContent::Quoted(text) = raw.content {
            return self.text(text, span).map(Some);
        }
        self.diagnostics.push(Diagnostic::error(Code::YamlSyntax, "a key cannot be a map or a list").at(span.as_ref()));
        Ok(None)
    }

    /// Joins the placeholders of a scalar into its text. A scalar that is just one value takes that value's position.
    fn text(&mut self, text: Text, span: Option<Span>) -> Result<(Text, Option<Span>)> {
        if !text.contains(PLACEHOLDER_START) {
            return Ok((text, span));
        }
        let (mut joined, mut line_start) = (String::new(), 0);
        for piece in output::pieces(&text) {
            let placeholder = match piece {
                Piece::Placeholder(index) => self.fill(index),
                Piece::Literal(literal) => {
                    line_start = literal.rfind('\n').map_or(line_start, |at| joined.len() + at + 1);
                    joined.push_str(literal);
                    continue;
                }
            };
            let Some(placeholder) = placeholder.filter(|placeholder| !placeholder.is_blank) else { continue };
            let site = self.site(placeholder);
            self.diagnostics.extend(
                site.and_then(|site| site.text_only_filter?.check_in_text(&site.span, joined.len() - line_start)),
            );
            let piece = data::node_text(&placeholder.node)
                .map_err(|error| error.at(site.map(|site| &site.span).or(span.as_ref())));
            joined.push_str(&self.diagnostics.accept(piece).unwrap_or_default());
            budget::check_text(joined.len()).map_err(|error| error.at(span.as_ref()))?;
        }
        let origin = self.lone_placeholder(&text).and_then(|placeholder| placeholder.node.span.clone());
        Ok((joined.into(), origin.or(span)))
    }

    fn printed(&mut self, placeholder: &Placeholder, span: Option<Span>, if_empty: IfEmpty) -> PendingNode {
        if let Some(PrintSite { span, text_only_filter, .. }) = self.site(placeholder) {
            let refusal = text_only_filter.map(|filter| filter.refuse(span));
            self.diagnostics.extend(refusal.or_else(|| lint::text_for_structure(span, &placeholder.node)));
        }
        self.omit_nones(placeholder.node.clone(), span.as_ref(), if_empty, Layering::Layered)
    }

    /// Leaves the nones out of a printed value. Its parts cannot be tagged, so they all follow the tag on the whole.
    fn omit_nones(&mut self, node: Node, site: Option<&Span>, if_empty: IfEmpty, layering: Layering) -> PendingNode {
        let span = node.span.or_else(|| site.cloned());
        let (mut omission, defers) = (None, self.defers(if_empty));
        let mut child = |this: &mut Self, step: PathStep, node: Node, layering: Layering| {
            let closed = this.within(step, |this| {
                let pending = this.omit_nones(node, site, if_empty, layering);
                omit::keep_or_omit(pending, if_empty, &this.path, this.diagnostics)
            });
            match closed {
                Ok(node) => Some(node),
                Err(left_out) if defers => Some(Node::new(Value::Null, left_out.span)),
                Err(left_out) => {
                    omission.get_or_insert(left_out);
                    None
                }
            }
        };
        let value = match node.value {
            Value::List(items) => {
                let items = items.into_iter().enumerate();
                Value::List(
                    items.filter_map(|(index, item)| child(self, index.into(), item, Layering::InList)).collect(),
                )
            }
            Value::Map(map) => {
                let entries = map.into_iter().filter_map(|MapEntry { key, key_span, node }| {
                    let node = child(self, (&key).into(), node, layering)?;
                    Some(MapEntry { key, key_span: key_span.or_else(|| site.cloned()), node })
                });
                let mut map: Map = entries.collect();
                map.shrink_to_fit();
                Value::Map(map)
            }
            Value::Null => {
                let is_layered =
                    layering == Layering::Layered && span.as_ref().is_some_and(|span| !self.templates.contain(span));
                omission = Some(Omission { span: span.clone(), is_layered });
                Value::Null
            }
            scalar => Dialect::Manifest.number(scalar),
        };
        PendingNode { node: Node::new(value, span), omission }
    }

    fn within<T>(&mut self, step: impl Into<PathStep>, work: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(step);
        let result = work(self);
        self.path.pop();
        result
    }

    fn lone_placeholder(&mut self, text: &str) -> Option<&'a Placeholder> {
        let mut pieces = output::pieces(text);
        match (pieces.next(), pieces.next()) {
            (Some(Piece::Placeholder(index)), None) => self.fill(index),
            _ => None,
        }
    }

    fn fill(&mut self, index: usize) -> Option<&'a Placeholder> {
        let was_filled = std::mem::replace(self.filled.get_mut(index)?, true);
        let placeholder = self.placeholders.get(index)?;
        // An alias prints it again. Past the budget it is left empty, and the next value ends the template.
        let (values, bytes) =
            if was_filled && placeholder.node.is_container() { placeholder.node.size() } else { (0, 0) };
        self.budget.produce(values, bytes).ok().map(|()| placeholder)
    }

    fn site(&self, placeholder: &Placeholder) -> Option<&'a PrintSite> {
        self.templates.site(placeholder.site? as usize)
    }

    /// Finds an expression that names an anchor or a tag, or one that broke the YAML by indenting itself.
    fn misplaced_placeholder(&self, text: &str, is_invalid: bool) -> Result<()> {
        let starts = text.match_indices(PLACEHOLDER_START).map(|(at, _)| at);
        for ((at, placeholder), _) in starts.zip(self.placeholders).zip(&self.filled).filter(|(_, filled)| !**filled) {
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
            if let Some(PrintSite { text_only_filter: Some(filter @ TextOnlyFilter::Indent(_)), span, .. }) =
                self.site(placeholder).filter(|_| is_invalid)
            {
                return if line.is_empty() { Err(filter.refuse(span)) } else { Ok(()) };
            }
        }
        Ok(())
    }
}
