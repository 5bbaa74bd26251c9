//! Filters on maps and lists, and between them and documents in strings.

use std::collections::HashSet;
use std::sync::Arc;

use minijinja::value::{Kwargs, Rest, ValueOrKwargs};
use minijinja::{Error, State, Value};
use plimsoll_core::diagnostic::{Diagnostics, Source, SourceKind};
use plimsoll_core::object::generated;
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Map, Node};
use serde::Serialize;
use serde_json::ser::PrettyFormatter;

use super::super::render_state::RenderState;
use super::super::view::{Tracker, Tree};
use super::super::{budget, data, error};

const STEPS_TO_PARSE: usize = 20;
const STEPS_PER_PARSED_VALUE: usize = 4;

fn tracker(state: &State) -> Arc<Tracker> {
    RenderState::of(state).map(|render_state| Arc::clone(&render_state.tracker)).unwrap_or_default()
}

fn node(state: &State, value: &Value) -> Result<Node, Error> {
    data::to_node(state, &tracker(state), value)
}

fn show(state: &State, node: impl Into<Node>) -> Value {
    Tree::show(node.into(), &tracker(state))
}

fn map(state: &State, value: &Value) -> Result<Map, Error> {
    match node(state, value)? {
        Node { value: yaml::Value::Map(map), .. } => Ok(map),
        Node { value: yaml::Value::Null, .. } => Ok(Map::new()),
        other => Err(error::failure(format!("expected a map, found a value of type {}", other.type_name()))),
    }
}

/// A key that the values leave unset is left out. A `none` that the template wrote, which has no position, is null.
fn document(state: &State, value: &Value) -> Result<Node, Error> {
    let (mut document, mut holds_secret) = (node(state, value)?, false);
    document.walk_mut(&mut |node| {
        holds_secret |= generated::length(node).is_some();
        node.as_map_mut().into_iter().for_each(|map| map.retain(|_, child| !child.is_null() || child.span.is_none()));
    });
    let (values, bytes) = document.size();
    budget::check_text(bytes).map_err(error::raise)?;
    RenderState::of(state)?.spend(state, values + bytes / 8)?;
    if holds_secret { Err(error::raise(data::misplaced_secret())) } else { Ok(document) }
}

/// `values.config | to_yaml`, without a final newline.
pub fn to_yaml(state: &State, value: &Value, options: Kwargs) -> Result<String, Error> {
    let (document, indent) = laid_out(state, value, &options)?;
    if indent.is_some_and(|width| width != 2) {
        return Err(error::failure("YAML is always written with an indent of 2"));
    }
    let mut text = yaml::to_yaml(&document);
    // The newline stays if it belongs to a block scalar at the very end.
    if !last_leaf(&document).as_str().is_some_and(|last| last.ends_with('\n')) {
        text.pop();
    }
    Ok(text)
}

fn last_leaf(node: &Node) -> &Node {
    node.items().last().or(node.fields().last().map(|(_, child)| child)).map_or(node, last_leaf)
}

/// `values.config | to_json`, on one line unless it is given an `indent`.
pub fn to_json(state: &State, value: &Value, options: Kwargs) -> Result<String, Error> {
    match laid_out(state, value, &options)? {
        (document, None) => Ok(yaml::to_json(&document)),
        (document, Some(width)) => indented_json(&document, width),
    }
}

/// `values.config | to_nice_json`, indented.
pub fn to_nice_json(state: &State, value: &Value, options: Kwargs) -> Result<String, Error> {
    let (document, indent) = laid_out(state, value, &options)?;
    indented_json(&document, indent.unwrap_or(2))
}

/// A document after Ansible's option `sort_keys`, and its option `indent`.
fn laid_out(state: &State, value: &Value, options: &Kwargs) -> Result<(Node, Option<usize>), Error> {
    let (indent, sorts): (Option<usize>, Option<bool>) = (options.get("indent")?, options.get("sort_keys")?);
    options.assert_all_used()?;
    let mut document = document(state, value)?;
    if sorts == Some(true) {
        document.sort_keys();
    }
    Ok((document, indent))
}

fn indented_json(document: &Node, width: usize) -> Result<String, Error> {
    let margin = b"        ".get(..width).ok_or_else(|| error::failure("an indent is at most 8"))?;
    let mut writer = serde_json::Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(margin));
    document.serialize(&mut writer).map_err(|error| error::failure(error.to_string()))?;
    Ok(String::from_utf8_lossy(&writer.into_inner()).into_owned())
}

/// `file("dashboard.json") | from_json`; several YAML documents make a list.
pub fn from_yaml(state: &State, text: &str) -> Result<Value, Error> {
    let source = Source::new(SourceKind::Generated, "text", text);
    let mut documents = yaml::read(&source, yaml::Dialect::Values, &mut Diagnostics::new()).map_err(|mut error| {
        let line = error.span.take().map_or(1, |span| span.line());
        error::raise(error.note(format!("on line {line} of the text given to this filter")))
    })?;
    let mut node = if documents.len() > 1 { documents.into() } else { documents.pop().unwrap_or_default() };
    state.consume_fuel((STEPS_TO_PARSE + STEPS_PER_PARSED_VALUE * node.size().0) as u64)?;
    node.walk_mut(&mut |node| {
        node.span = None;
        if let Some(map) = node.as_map_mut() {
            *map = std::mem::take(map).into_iter().map(|entry| (entry.key, entry.node)).collect();
        }
    });
    Ok(show(state, node))
}

/// `policy | omit_empty` drops `none`, `{}` and `[]` at any depth, and is `none` if nothing remains.
pub fn omit_empty(state: &State, value: &Value) -> Result<Value, Error> {
    fn remains(node: &mut Node) -> bool {
        match &mut node.value {
            yaml::Value::List(items) => items.retain_mut(remains),
            yaml::Value::Map(map) => map.retain(|_, child| remains(child)),
            _ => return !node.is_null(),
        }
        !node.items().is_empty() || node.fields().next().is_some()
    }
    let mut node = node(state, value)?;
    Ok(if remains(&mut node) { show(state, node) } else { Value::from(()) })
}

/// `defaults | merge(values.spec)`: maps merge at every depth, later ones win, and `none` changes nothing.
pub fn merge(state: &State, maps: Rest<Value>) -> Result<Value, Error> {
    layered(state, &maps, usize::MAX)
}

/// `a | combine(b)` replaces whole keys, as in Ansible; `recursive=true` makes it [`merge`].
pub fn combine(state: &State, arguments: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let arguments = arguments.into_values();
    let (maps, options): (&[Value], Kwargs) = minijinja::value::from_args(&arguments)?;
    let is_recursive = options.get::<Option<bool>>("recursive")?.unwrap_or(false);
    options.assert_all_used()?;
    layered(state, maps, if is_recursive { usize::MAX } else { 0 })
}

fn layered(state: &State, maps: &[Value], depth: usize) -> Result<Value, Error> {
    fn lay(below: &mut Map, above: Map, depth: usize) {
        for entry in above {
            match (below.get_mut(&entry.key).map(|node| &mut node.value), entry.node.value) {
                (Some(_), yaml::Value::Null) => {}
                (Some(yaml::Value::Map(below)), yaml::Value::Map(above)) if depth > 0 => lay(below, above, depth - 1),
                (_, value) => {
                    drop(below.insert_entry(yaml::MapEntry { node: Node::new(value, entry.node.span), ..entry }))
                }
            }
        }
    }
    let mut result = Map::new();
    for layer in maps {
        lay(&mut result, map(state, layer)?, depth);
    }
    Ok(show(state, result))
}

/// `values.db | pick("host", "port")`
pub fn pick(state: &State, value: &Value, keys: Rest<String>) -> Result<Value, Error> {
    filtered(state, value, &keys, true)
}

/// `values.db | omit("password")`
pub fn omit(state: &State, value: &Value, keys: Rest<String>) -> Result<Value, Error> {
    filtered(state, value, &keys, false)
}

fn filtered(state: &State, value: &Value, keys: &[String], keeps_named: bool) -> Result<Value, Error> {
    let (mut map, named) = (map(state, value)?, keys.iter().map(String::as_str).collect::<HashSet<_>>());
    map.retain(|key, _| named.contains(key.as_str()) == keeps_named);
    Ok(show(state, map))
}

/// `[a, [b, [c]]] | flatten`
pub fn flatten(state: &State, value: &Value) -> Result<Value, Error> {
    fn gather(node: Node, flat: &mut Vec<Node>) {
        match node.value {
            yaml::Value::List(items) => items.into_iter().for_each(|item| gather(item, flat)),
            yaml::Value::Null => {}
            _ => flat.push(node),
        }
    }
    let mut flat = Vec::new();
    gather(node(state, value)?, &mut flat);
    Ok(show(state, flat))
}

/// `values.env | dict2items(key_name="name")` is `[{name: …, value: …}]`.
pub fn dict2items(state: &State, value: &Value, options: Kwargs) -> Result<Value, Error> {
    let (key_name, value_name) = item_keys(&options)?;
    let items = map(state, value)?.into_iter().filter(|entry| !entry.node.is_null()).map(|entry| {
        Node::map([(key_name, Node::new(yaml::Value::String(entry.key), entry.key_span)), (value_name, entry.node)])
    });
    Ok(show(state, items.collect::<Vec<_>>()))
}

/// `values.params | items2dict(key_name="name")` undoes [`dict2items`].
pub fn items2dict(state: &State, value: &Value, options: Kwargs) -> Result<Value, Error> {
    let (key_name, value_name) = item_keys(&options)?;
    let list = node(state, value)?;
    let entries = list.items().iter().map(|item| {
        let key =
            data::node_text(&item[key_name]).map_err(|_| error::failure(format!("an item has no `{key_name}`")))?;
        Ok(yaml::MapEntry { key, key_span: item[key_name].span.clone(), node: item[value_name].clone() })
    });
    Ok(show(state, entries.collect::<Result<Map, Error>>()?))
}

fn item_keys(options: &Kwargs) -> Result<(&str, &str), Error> {
    let (key, value): (Option<&str>, Option<&str>) = (options.get("key_name")?, options.get("value_name")?);
    options.assert_all_used()?;
    Ok((key.unwrap_or("key"), value.unwrap_or("value")))
}
