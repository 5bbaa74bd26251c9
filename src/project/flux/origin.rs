//! Gives what Kustomize printed the positions of the files and patches that it came from.

use std::collections::HashMap;

use plimsoll_core::diagnostic::{Diagnostics, Span};
use plimsoll_core::yaml::{self, Dialect, MAX_DEPTH, MapEntry, Node, Value};

/// How many documents or items are compared with one that has been renamed or moved.
const MAX_COMPARED: usize = 500;

/// What went into one build.
#[derive(Default)]
pub struct WrittenDocuments {
    /// By kind, then by name.
    resources: HashMap<String, HashMap<String, Vec<Node>>>,
    /// Each has the shape of the object that it changes.
    patches: Vec<Node>,
}

impl WrittenDocuments {
    pub fn add_resource(&mut self, mut document: Node) {
        if kind(&document).ends_with("List") && document["items"].as_list().is_some() {
            let items = document.remove("items").unwrap_or_default();
            return items.items().iter().for_each(|item| self.add_resource(item.clone()));
        }
        let of_kind = self.resources.entry(kind(&document).into()).or_default();
        of_kind.entry(name(&document).into()).or_default().push(document);
    }

    pub fn add_patches(&mut self, documents: Vec<Node>) {
        for document in documents {
            match document.as_list() {
                Some(operations) => self.patches.extend(operations.iter().filter_map(as_merge_patch)),
                None => self.patches.push(document),
            }
        }
    }

    /// `fallback` is for an object that no file has, such as one from a remote base.
    pub fn retrace(&self, object: &mut Node, fallback: Option<&Span>) {
        let applies = |patch: &&Node| ["", kind(object)].contains(&kind(patch));
        let mut patches = Vec::from_iter(self.patches.iter().rev().filter(applies));
        patches.sort_by_key(|patch| name(patch) != name(object));
        let written = Vec::from_iter(self.resource(object).into_iter().chain(patches));
        retrace(object, &written, fallback);
    }

    fn resource(&self, object: &Node) -> Option<&Node> {
        let (of_kind, own) = (self.resources.get(kind(object))?, name(object));
        let mut candidates = Vec::from_iter(of_kind.get(own).into_iter().flatten().take(MAX_COMPARED));
        if candidates.is_empty() {
            candidates.extend(of_kind.values().flatten().take(MAX_COMPARED));
        }
        // A name gets a prefix, a suffix or a hash more often than it is replaced.
        let kept_name = |it: &Node| own.contains(name(it)).then(|| name(it).len());
        candidates.into_iter().max_by_key(|it| (kept_name(it), shared(it, object), it.span().map(Span::to_string)))
    }
}

fn kind(document: &Node) -> &str {
    document["kind"].as_str().unwrap_or_default()
}

fn name(document: &Node) -> &str {
    document["metadata"]["name"].as_str().unwrap_or_default()
}

/// How many fields are the same in both.
fn shared(one: &Node, other: &Node) -> usize {
    match one.as_map() {
        Some(map) => map.iter().filter_map(|(key, child)| Some(shared(child, other.get(key)?))).sum(),
        None => usize::from(one == other),
    }
}

/// The value of a JSON patch's operation, below maps for its path. An index is a key there.
fn as_merge_patch(operation: &Node) -> Option<Node> {
    let path = operation.get("path")?;
    let steps = path.as_str()?.split('/').skip(1).take(MAX_DEPTH).map(|it| it.replace("~1", "/").replace("~0", "~"));
    let wrap = |node, key: String| {
        let entry = MapEntry { key: key.into(), key_span: path.span.clone(), node };
        Node::new(Value::Map([entry].into_iter().collect()), path.span.clone())
    };
    Some(Vec::from_iter(steps).into_iter().rev().fold(operation.get("value")?.clone(), wrap))
}

/// The YAML in a text that is a whole file or a block in one, with its positions there.
pub fn embedded(text: &Node) -> Vec<Node> {
    let Some(span) = text.span() else { return Vec::new() };
    let (line, range) = (span.whole_line().range(), span.range());
    let start = if span.text().starts_with(['|', '>']) { line.end } else { line.start };
    yaml::read_part(&span.source().span(start..range.end), Dialect::Manifest, &mut Diagnostics::new())
        .unwrap_or_default()
}

/// Gives each node the position of the first of `written` that has the same value in the same place.
pub fn retrace(node: &mut Node, written: &[&Node], fallback: Option<&Span>) {
    let is_same = |it: &&&Node| if node.is_container() { it.type_name() == node.type_name() } else { ***it == *node };
    let span = written.iter().find(is_same).or(written.first()).and_then(|it| it.span()).or(fallback).cloned();
    match &mut node.value {
        Value::Map(map) => {
            let placed = std::mem::take(map).into_iter().map(|MapEntry { key, mut node, .. }| {
                let key_span = written.iter().find_map(|it| it.key_span(&key)).or(span.as_ref()).cloned();
                retrace(&mut node, &Vec::from_iter(written.iter().filter_map(|it| it.get(&key))), key_span.as_ref());
                MapEntry { key, key_span, node }
            });
            *map = placed.collect();
        }
        Value::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let below = Vec::from_iter(written.iter().filter_map(|list| counterpart(list, index, item)));
                retrace(item, &below, span.as_ref());
            }
        }
        _ => {}
    }
    node.span = span;
}

/// The item of `list` that became `item`, although a patch may have moved it.
fn counterpart<'a>(list: &'a Node, index: usize, item: &Node) -> Option<&'a Node> {
    let in_place = list.items().get(index);
    let candidates = || in_place.into_iter().chain(list.items().iter().take(MAX_COMPARED));
    let of_same_name = || candidates().find(|it| !it["name"].is_null() && it["name"] == item["name"]);
    let of_json_patch = || list.get(&index.to_string()).or(list.get("-"));
    candidates().find(|it| *it == item).or_else(of_same_name).or(in_place).or_else(of_json_patch)
}
