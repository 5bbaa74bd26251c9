//! Builds trees from YAML or JSON text: scalars, tags, anchors, merge keys and duplicates.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use granit_parser::{Event, ScalarStyle, Tag};

use super::events::{Events, ValueStart};
use super::{Map, MapEntry, Node, Value, lenient, pasted, quick, scalar};
use crate::budget;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source, Span, Text};

/// The deepest nesting of maps and lists.
pub const MAX_DEPTH: usize = 120;
/// The most values that one file may hold, and the most of them that anchors and aliases may copy.
pub(super) const MAX_NODES: usize = 4_000_000;
pub(super) const MAX_COPIED_NODES: usize = 1_000_000;
pub(super) const MAX_COPIED_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// What reaches an API server through kubectl: the key `on` is `true`, and `3.0` is `3`.
    Manifest,
    /// What the user meant: keys stay as typed, and `3.0` stays a float.
    Values,
    /// What Helm reads in a values file: keys as in a manifest, and every number a float.
    HelmValues,
}

impl Dialect {
    pub fn number(self, value: Value) -> Value {
        match (self, value) {
            (Self::Manifest, Value::Float(number)) => scalar::whole(number).map_or(Value::Float(number), Value::Int),
            (Self::HelmValues, Value::Int(number)) => Value::Float(number as f64),
            (_, value) => value,
        }
    }
}

/// Reads every document that is not empty. Duplicate keys are reported as warnings; the last one wins.
pub fn read(source: &Arc<Source>, dialect: Dialect, warnings: &mut Diagnostics) -> Result<Vec<Node>> {
    read_part(&source.span(0..source.text().len()), dialect, warnings)
}

/// Like [`read`], for a file as people save it. A mistake that leaves it readable is added to `diagnostics`.
pub fn read_file(file: &Arc<Source>, dialect: Dialect, diagnostics: &mut Diagnostics) -> Result<Vec<Node>> {
    // Helm and kubectl end its last line, which shows in a final block scalar.
    if !file.text().ends_with('\n') {
        return read_file(&Source::new(file.kind(), file.name(), format!("{}\n", file.text())), dialect, diagnostics);
    }
    let before = diagnostics.len();
    let documents = read(file, dialect, diagnostics).or_else(|error| {
        let parts = (error.code == Code::YamlSyntax).then(|| lenient::json_stream(file)).flatten().ok_or(error)?;
        diagnostics.truncate(before);
        read_stream(&parts, dialect, diagnostics)
    })?;
    pasted::check(file, &documents, diagnostics);
    Ok(documents)
}

fn read_stream(parts: &[Span], dialect: Dialect, warnings: &mut Diagnostics) -> Result<Vec<Node>> {
    let (mut documents, mut nodes) = (Vec::new(), 0);
    for part in parts {
        for document in read_part(part, dialect, warnings)? {
            nodes += document.size().0;
            documents.push(document);
        }
        if nodes > MAX_NODES {
            return Err(too_many_values(part));
        }
    }
    Ok(documents)
}

/// Like [`read`], for a part of a text.
pub fn read_part(part: &Span, dialect: Dialect, warnings: &mut Diagnostics) -> Result<Vec<Node>> {
    budget::check()?;
    if let Some((documents, nodes)) = quick::read(part, dialect) {
        budget::add_data(nodes, part.text().len());
        return Ok(documents);
    }
    let before = warnings.len();
    documents(part, part.text(), &[], dialect, warnings).or_else(|error| match lenient::repair(part.text(), &error) {
        Some(repaired) => {
            warnings.truncate(before);
            documents(part, &repaired.text, &repaired.added, dialect, warnings)
        }
        None => as_json(part, dialect, &error).ok_or(error),
    })
}

/// JSON allows a few characters in its strings that YAML does not. Such a text keeps one position for all its values.
fn as_json(part: &Span, dialect: Dialect, error: &Diagnostic) -> Option<Vec<Node>> {
    let is_small = || part.text().matches([',', '[', ':']).count() <= MAX_NODES;
    let mut document =
        (error.code == Code::YamlSyntax && is_small()).then(|| super::from_json(part.text().as_bytes()))?.ok()?;
    document.walk_mut(&mut |node| {
        node.value = dialect.number(std::mem::take(&mut node.value));
        node.span = Some(part.clone());
    });
    Some(vec![document])
}

/// `text` is the text of `part`, or a repaired copy with bytes `added`.
pub(super) fn documents(
    part: &Span,
    text: &str,
    added: &[usize],
    dialect: Dialect,
    warnings: &mut Diagnostics,
) -> Result<Vec<Node>> {
    budget::check()?;
    let mut reader = Reader::new(part, text, added, dialect, warnings);
    let mut documents = Vec::new();
    while let Some(document) = reader.document()? {
        documents.extend(Some(document).filter(|node| !node.is_null()));
    }
    budget::add_data(reader.nodes + reader.copied.nodes, text.len() + reader.copied.bytes);
    Ok(documents)
}

/// Reads the first value and ignores whatever follows it, valid or not, as Helm's `fromYaml` does.
pub fn read_first(source: &Arc<Source>, dialect: Dialect) -> Result<Node> {
    let whole = source.span(0..source.text().len());
    // An empty document would count here, and the quick reader leaves those out.
    if let Some((documents, _)) = (!source.text().contains("---")).then(|| quick::read(&whole, dialect)).flatten() {
        return Ok(documents.into_iter().next().unwrap_or_default());
    }
    let first = |text: &str, added: &[usize]| {
        Reader::new(&whole, text, added, dialect, &mut Diagnostics::new()).document().map(Option::unwrap_or_default)
    };
    first(source.text(), &[]).or_else(|error| {
        let repaired = lenient::repair(source.text(), &error).ok_or(error)?;
        first(&repaired.text, &repaired.added)
    })
}

#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
    depth: usize,
}

impl Size {
    fn of(node: &Node) -> Self {
        let mut size = Self::default();
        node.walk(&mut |path, node| {
            size.nodes += 1;
            size.bytes += node.as_str().map_or(0, str::len) + node.fields().map(|(key, _)| key.len()).sum::<usize>();
            size.depth = size.depth.max(path.steps().len());
        });
        size
    }
}

struct Reader<'a> {
    events: Events<'a>,
    dialect: Dialect,
    warnings: &'a mut Diagnostics,
    anchors: HashMap<usize, (Node, Size)>,
    nodes: usize,
    copied: Size,
}

impl<'a> Reader<'a> {
    fn new(part: &'a Span, text: &'a str, added: &'a [usize], dialect: Dialect, warnings: &'a mut Diagnostics) -> Self {
        let events = Events::new(part.source(), part.range().start, text).without(added);
        Self { events, dialect, warnings, anchors: HashMap::new(), nodes: 0, copied: Size::default() }
    }

    fn document(&mut self) -> Result<Option<Node>> {
        self.events.next_document()?.map(|start| self.node(start, 0)).transpose()
    }

    fn node(&mut self, (event, range): ValueStart<'a>, depth: usize) -> Result<Node> {
        self.nodes += 1;
        if depth > MAX_DEPTH {
            return Err(too_deep(&self.events.span(range)));
        }
        if self.nodes > MAX_NODES {
            return Err(too_many_values(&self.events.span(range)));
        }
        let anchor = event.anchor_id();
        let node = match event {
            Event::Scalar { value, style, tag, .. } => {
                let span = self.events.span(range);
                if tag.as_deref().is_some_and(|tag| standard_name(tag).is_none()) {
                    self.warnings.push(unknown_tag(&span));
                }
                Node::new(self.scalar(&value, style, tag.as_deref(), &span)?, Some(span))
            }
            Event::SequenceStart { .. } => self.list(range, depth)?,
            Event::MappingStart { .. } => self.map(range, depth)?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, &self.events.span(range), depth)?,
            _ => return Err(self.events.expected_value(range)),
        };
        if let Some(anchor) = anchor {
            let size = Size::of(&node);
            self.charge(size, node.span())?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, span: &Span, depth: usize) -> Result<Node> {
        let Some((node, size)) = self.anchors.get(&anchor).cloned() else {
            return Err(Diagnostic::error(Code::YamlSyntax, "an alias cannot be used inside its own anchor").at(span));
        };
        self.charge(size, Some(span))?;
        if depth + size.depth > MAX_DEPTH { Err(too_deep(span)) } else { Ok(node) }
    }

    fn charge(&mut self, size: Size, span: Option<&Span>) -> Result<()> {
        self.copied.nodes += size.nodes;
        self.copied.bytes += size.bytes;
        if self.copied.nodes > MAX_COPIED_NODES || self.copied.bytes > MAX_COPIED_BYTES {
            return Err(too_many_copies().at(span));
        }
        Ok(())
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>, span: &Span) -> Result<Value> {
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        let text = match text {
            // The parser spells a value that was left out as `~`.
            _ if is_plain && span.range().is_empty() => "",
            lenient::DASH if span.text() == "-" => "-",
            _ => text,
        };
        let value = scalar::read(text, is_plain && tag.is_none(), tag.and_then(standard_name));
        value.map(|value| self.dialect.number(value)).map_err(|error| error.at(span))
    }

    fn list(&mut self, mut range: Range<usize>, depth: usize) -> Result<Node> {
        let mut items = Vec::new();
        while let Some(item) = self.events.next_child(&mut range)? {
            items.push(self.node(item, depth + 1)?);
        }
        items.shrink_to_fit();
        Ok(Node::new(Value::List(items), Some(self.events.span(range))))
    }

    fn map(&mut self, mut range: Range<usize>, depth: usize) -> Result<Node> {
        let mut map = Map::new();
        let mut merged = HashSet::new();
        while let Some(key) = self.events.next_child(&mut range)? {
            let is_merge = matches!(key.0.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = self.node(key, depth + 1)?;
            let Some(value) = self.events.next_child(&mut range)? else {
                return Err(self.events.expected_value(range));
            };
            let opens_map = matches!(value.0, Event::MappingStart { .. });
            let mut node = self.node(value, depth + 1)?;
            if is_merge {
                self.merge(&mut map, &mut merged, node)?;
                continue;
            }
            // A map starts at its key, so that what it lacks is not blamed on its first field.
            if opens_map {
                node.span = key.span().zip(node.span()).map(|(key, map)| self.between(key, map));
            }
            let entry = MapEntry { key: self.key(&key)?, key_span: key.span, node };
            if let Some(first) = map.insert_entry(entry).filter(|first| !merged.remove(&first.key)) {
                self.warnings.push(duplicate_key(&first, &map));
            }
        }
        map.shrink_to_fit();
        Ok(Node::new(Value::Map(map), Some(self.events.span(range))))
    }

    /// In YAML a map's own keys win over those of `<<`. Go's library lets `<<` overwrite the ones before it.
    fn merge(&mut self, map: &mut Map, merged: &mut HashSet<Text>, sources: Node) -> Result<()> {
        let mut seen = HashSet::new();
        for entry in merge_sources(sources)?.into_iter().flatten().filter(|entry| seen.insert(entry.key.clone())) {
            match map.entry(&entry.key) {
                Some(_) if self.dialect == Dialect::Values => continue,
                Some(own) if !merged.contains(&own.key) && own.node != entry.node => self.warnings.push(
                    Diagnostic::warning(Code::LostValue, format!("the `<<` below overwrites `{}`", own.key))
                        .at(own.key_span.as_ref())
                        .help("move `<<` to the top of the map"),
                ),
                _ => {}
            }
            merged.insert(entry.key.clone());
            map.insert_entry(entry);
        }
        Ok(())
    }

    fn key(&mut self, key: &Node) -> Result<Text> {
        match &key.value {
            Value::String(text) => Ok(text.clone()),
            Value::Bool(_) | Value::Int(_) | Value::Float(_) => {
                let read = Text::from(key.to_string());
                match key.span().map(Span::text).filter(|typed| *typed != read) {
                    Some(typed) if self.dialect == Dialect::Values => return Ok(typed.into()),
                    Some(typed) => self.warnings.push(
                        Diagnostic::warning(Code::LostValue, format!("the key `{typed}` is read as `{read}`"))
                            .at(key.span())
                            .help(format!("write \"{typed}\" to keep it")),
                    ),
                    None => {}
                }
                Ok(read)
            }
            Value::Null => Err(Diagnostic::error(Code::YamlSyntax, "a key cannot be null")
                .at(key.span())
                .help("put the key in quotes")),
            Value::Map(_) | Value::List(_) => {
                Err(Diagnostic::error(Code::YamlSyntax, "a key cannot be a map or a list")
                    .at(key.span())
                    .help("text that starts with `{{` or `[` needs quotes; this file is not a template"))
            }
        }
    }

    fn between(&self, start: &Span, end: &Span) -> Span {
        self.events.span(start.range().start..end.range().end)
    }
}

/// Most often the tag is the start of a password, so its line is not shown.
fn unknown_tag(span: &Span) -> Diagnostic {
    let warning = Diagnostic::warning(Code::UnknownTag, "a word that starts with `!` is a YAML tag, and is dropped");
    warning.at(span).sensitive().help("if it is part of the text, put the text in quotes")
}

/// The `int` of `!!int`.
fn standard_name(tag: &Tag) -> Option<&str> {
    (tag.handle() == "tag:yaml.org,2002:").then(|| tag.suffix())
}

/// The maps that `<<` merges. Earlier ones win.
fn merge_sources(node: Node) -> Result<Vec<Map>> {
    let nodes = match node.value {
        Value::List(items) => items,
        _ => vec![node],
    };
    let as_map = |node: Node| match node.value {
        Value::Map(map) => Ok(map),
        _ => Err(Diagnostic::error(Code::YamlSyntax, "`<<` merges a map or a list of maps").at(node.span())),
    };
    nodes.into_iter().map(as_map).collect()
}

/// `first` has just been replaced in `map`.
pub fn duplicate_key(first: &MapEntry, map: &Map) -> Diagnostic {
    Diagnostic::warning(
        Code::DuplicateKey,
        format!("the key `{}` appears twice; only its last value is used", first.key),
    )
    .at(map.entry(&first.key).and_then(|last| last.key_span.as_ref()))
    .related(first.key_span.as_ref(), "this one is ignored")
    .help("remove one, or join them")
}

fn too_many_values(span: &Span) -> Diagnostic {
    let message = format!("the file holds more than {MAX_NODES} values");
    Diagnostic::error(Code::Limit, message).at(span).help("split it into several files")
}

pub(super) fn too_many_copies() -> Diagnostic {
    let message = format!("aliases expand to more than {MAX_COPIED_NODES} values or {} MiB", MAX_COPIED_BYTES >> 20);
    Diagnostic::error(Code::Limit, message).help("look for aliases of anchors that hold aliases")
}

pub(super) fn too_deep(span: &Span) -> Diagnostic {
    Diagnostic::error(Code::Limit, format!("maps and lists are nested more than {MAX_DEPTH} deep")).at(span)
}
