//! Turns a template's values into trees and into text.

use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr, ValueKind};
use minijinja::{Error, State, Value};
use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Text};
use plimsoll_core::object::generated;
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Map, MapEntry, Node};

use super::view::{Tracker, View};
use super::{budget, error};

/// A node takes more memory than the 64 bytes that one step stands for.
const STEPS_PER_NODE: usize = 2;

/// What `warn()` returns: it prints nothing at all.
#[derive(Debug)]
pub struct Nothing;

impl Object for Nothing {}

/// What `generated_secret()` returns. It is not text, so nothing can be derived from it.
#[derive(Debug)]
pub struct GeneratedSecret(pub usize);

impl Object for GeneratedSecret {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

pub fn misplaced_secret() -> Diagnostic {
    Diagnostic::error(
        Code::GeneratedSecret,
        "generated_secret() is valid only as a whole value of a Secret's stringData",
    )
    .help("put it under a key of its own, and refer to that key with secretKeyRef")
}

pub fn empty_map() -> Value {
    Value::from_pairs(Vec::<(Value, Value)>::new())
}

pub fn is_none(value: &Value) -> bool {
    value.is_none() || value.downcast_object_ref::<View>().is_some_and(View::is_unset)
}

/// Refuses what is undefined, and makes a plain `none` of whatever is unset.
pub fn known(state: &State<'_, '_>, value: &Value) -> Result<Value, Error> {
    if value.is_undefined() {
        // This fails, naming the expression, unless the value is that of an `if` with no `else`.
        minijinja::filters::string(state, value)?;
    }
    Ok(if value.is_undefined() || is_none(value) { Value::from(()) } else { value.clone() })
}

/// A scalar inside text.
pub fn node_text(node: &Node) -> Result<Text> {
    match &node.value {
        _ if generated::length(node).is_some() => Err(misplaced_secret()),
        yaml::Value::String(text) => Ok(text.clone()),
        yaml::Value::Null => Err(none_in_text()),
        yaml::Value::List(_) | yaml::Value::Map(_) => Err(container_in_text()),
        yaml::Value::Float(number) => Ok(format!("{number:?}").into()),
        yaml::Value::Bool(_) | yaml::Value::Int(_) => Ok(node.to_string().into()),
    }
}

fn none_in_text() -> Diagnostic {
    Diagnostic::error(Code::NoneInText, "a value that is not set is joined into text")
        .help("set it, or give it a fallback with `| default(\"…\")`")
}

fn container_in_text() -> Diagnostic {
    Diagnostic::error(Code::NotText, "a map or a list is joined into text")
        .help("write it alone and without quotes to keep it as data, or make text with to_yaml, to_json or join")
}

/// A value that minijinja may join into text. Left alone it would write `None`, `True` and `{'a': 1}`.
pub fn joinable(value: &Value) -> Result<Value, Error> {
    match value.kind() {
        _ if is_none(value) => Err(none_in_text()),
        _ if value.downcast_object_ref::<GeneratedSecret>().is_some() => Err(misplaced_secret()),
        ValueKind::Bool => Ok(Value::from(if value.is_true() { "true" } else { "false" })),
        ValueKind::String => budget::check_text(value.as_str().map_or(0, str::len)).map(|()| value.clone()),
        ValueKind::Number | ValueKind::Undefined | ValueKind::Invalid => Ok(value.clone()),
        _ => Err(container_in_text()),
    }
    .map_err(error::raise)
}

pub fn joinable_items(state: &State<'_, '_>, items: &Value) -> Result<Value, Error> {
    let item = |item: Value| state.consume_fuel(1).and_then(|()| joinable(&known(state, &item)?));
    items.try_iter()?.checked().map(|each| item(each?)).collect::<Result<Vec<_>, _>>().map(Value::from)
}

pub fn text(state: &State<'_, '_>, value: &Value) -> Result<Arc<str>, Error> {
    let text = minijinja::filters::string(state, &joinable(value)?)?;
    Ok(text.to_str().unwrap_or_default())
}

/// What came from the values, or from a partial, keeps its position; the rest has none.
pub fn to_node(state: &State<'_, '_>, tracker: &Tracker, value: &Value) -> Result<Node, Error> {
    Converter { state, tracker, values: 0 }.node(value, 0)
}

struct Converter<'a, 'template, 'env> {
    state: &'a State<'template, 'env>,
    tracker: &'a Tracker,
    values: usize,
}

impl Converter<'_, '_, '_> {
    fn node(&mut self, value: &Value, depth: usize) -> Result<Node, Error> {
        let value = known(self.state, value)?;
        if let Some(view) = value.downcast_object_ref::<View>() {
            let node = view.read_whole();
            self.count(node.size().0, depth + height(node))?;
            return Ok(node.clone());
        }
        self.count(1, depth)?;
        if let Some(GeneratedSecret(length)) = value.downcast_object_ref() {
            return Ok(generated::marker(*length).into());
        }
        Ok(match value.kind() {
            ValueKind::None => Node::default(),
            ValueKind::Bool => value.is_true().into(),
            ValueKind::Number => number(&value)?,
            ValueKind::String => {
                Node::new(yaml::Value::String(text(self.state, &value)?.into()), self.tracker.origin(&value))
            }
            ValueKind::Seq | ValueKind::Iterable => self.list(&value, depth)?.into(),
            ValueKind::Map => self.map(&value, depth)?.into(),
            other => return Err(error::failure(format!("a manifest cannot hold a value of the type {other}"))),
        })
    }

    fn list(&mut self, list: &Value, depth: usize) -> Result<Vec<Node>, Error> {
        let mut items =
            list.try_iter()?.checked().map(|item| self.node(&item?, depth + 1)).collect::<Result<Vec<_>, _>>()?;
        items.shrink_to_fit();
        Ok(items)
    }

    fn map(&mut self, map: &Value, depth: usize) -> Result<Map, Error> {
        let entries = map.try_iter()?.map(|key| {
            let node = self.node(&map.get_item(&key)?, depth + 1)?;
            Ok(MapEntry { key: text(self.state, &key)?.into(), key_span: self.tracker.origin(&key), node })
        });
        let mut map = entries.collect::<Result<Map, Error>>()?;
        map.shrink_to_fit();
        Ok(map)
    }

    fn count(&mut self, values: usize, depth: usize) -> Result<(), Error> {
        self.values += values;
        budget::check_values(self.values).map_err(error::raise)?;
        budget::check_depth(depth).map_err(error::raise)?;
        self.state.consume_fuel((values * STEPS_PER_NODE) as u64)
    }
}

fn height(node: &Node) -> usize {
    let children = node.items().iter().chain(node.fields().map(|(_, child)| child));
    children.map(|child| 1 + height(child)).max().unwrap_or(0)
}

fn number(value: &Value) -> Result<Node, Error> {
    let node = match value.is_integer() {
        true => value.as_i64().map(Node::from),
        false => f64::try_from(value.clone()).ok().filter(|number| number.is_finite()).map(Node::from),
    };
    node.ok_or_else(|| error::failure("this number is infinite, or does not fit in 64 bits"))
}
