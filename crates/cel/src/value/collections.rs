//! Lists and maps, whether they are part of an object or built by the expression.

use std::collections::BTreeMap;
use std::rc::Rc;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;

use super::{CelValue, EvalResult};
use crate::Failure;
use crate::cost_tracker::CostTracker;
use crate::escape::{escape, unescape};
use crate::types::{ListKind, SchemaForm, ShapeRef};

/// A value in a form that can be looked up. Numbers that are equal have the same key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Bool(bool),
    Integer(i128),
    Fraction(u64),
    Text(Text),
    Bytes(Rc<[u8]>),
    Duration(i64),
    Instant(i128),
    /// The key fields of an item of a `map` list.
    Fields(Vec<Option<Key>>),
}

impl Key {
    pub fn of(value: &CelValue<'_>) -> Option<Self> {
        Some(match value {
            CelValue::Bool(value) => Self::Bool(*value),
            CelValue::Int(value) => Self::Integer((*value).into()),
            CelValue::Uint(value) => Self::Integer((*value).into()),
            CelValue::Double(value) if value.fract() == 0.0 && value.abs() < 1e30 => Self::Integer(*value as i128),
            CelValue::Double(value) => Self::Fraction(value.to_bits()),
            CelValue::String(text) => Self::Text(text.clone()),
            CelValue::Bytes(bytes) => Self::Bytes(bytes.clone()),
            CelValue::Duration(length) => Self::Duration(*length),
            CelValue::Timestamp(time) => Self::Instant(time.unix_nanoseconds()),
            _ => return None,
        })
    }
}

pub struct CelList<'a> {
    items: Items<'a>,
    pub kind: ListKind<'a>,
}

enum Items<'a> {
    Data(&'a [Node], Option<ShapeRef<'a>>),
    Built(Vec<CelValue<'a>>),
}

impl<'a> CelList<'a> {
    pub fn of(nodes: &'a [Node], item: Option<ShapeRef<'a>>, kind: ListKind<'a>) -> CelValue<'a> {
        CelValue::List(Rc::new(Self { items: Items::Data(nodes, item), kind }))
    }

    pub fn built(values: Vec<CelValue<'a>>, kind: ListKind<'a>) -> CelValue<'a> {
        CelValue::List(Rc::new(Self { items: Items::Built(values), kind }))
    }

    pub fn len(&self) -> usize {
        match &self.items {
            Items::Data(nodes, _) => nodes.len(),
            Items::Built(values) => values.len(),
        }
    }

    pub fn get(&self, index: usize) -> Option<EvalResult<'a>> {
        match &self.items {
            Items::Data(nodes, shape) => nodes.get(index).map(|node| CelValue::of(node, *shape)),
            Items::Built(values) => values.get(index).cloned().map(Ok),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = EvalResult<'a>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    /// The items, without the conversions that their schema asks for.
    pub fn as_written(&self) -> impl Iterator<Item = EvalResult<'a>> {
        (0..self.len()).filter_map(|index| match &self.items {
            Items::Data(nodes, _) => nodes.get(index).map(|node| CelValue::of(node, None)),
            Items::Built(_) => self.get(index),
        })
    }

    /// What tells `item` from the others, if this is a `set` or a `map` list.
    pub fn identity(&self, item: &CelValue<'a>) -> Option<Key> {
        match (self.kind, item) {
            (ListKind::Set, _) => Key::of(item),
            (ListKind::Keyed(names), CelValue::Map(map)) => {
                let CelMap::Data(fields, _) = **map else { return None };
                // The server looks for the escaped name, and so ignores a key such as `namespace`.
                let field = |name: &Text| fields.get(escape(name).as_deref().unwrap_or(name));
                Some(Key::Fields(names.iter().map(|name| Key::of(&CelValue::of(field(name)?, None).ok()?)).collect()))
            }
            _ => None,
        }
    }

    /// `+`: a union for a `set` list, a merge for a `map` list, and otherwise a concatenation.
    pub fn plus(&self, other: &Self, tracker: &CostTracker) -> EvalResult<'a> {
        tracker.reserve::<CelValue<'_>>(self.len() + other.len())?;
        let mut values = Vec::with_capacity(self.len() + other.len());
        let mut positions = BTreeMap::new();
        for (index, item) in self.iter().chain(other.iter()).enumerate() {
            let item = item?;
            if self.kind != ListKind::Ordered {
                tracker.read(item.bytes()).and_then(|()| tracker.reserve::<Key>(1))?;
            }
            let position = self.identity(&item).map(|key| *positions.entry(key).or_insert(values.len()));
            match position.filter(|_| index >= self.len()).and_then(|position| values.get_mut(position)) {
                Some(earlier) => *earlier = item,
                None => values.push(item),
            }
        }
        Ok(Self::built(values, self.kind))
    }
}

pub enum CelMap<'a> {
    Data(&'a yaml::Map, Option<ShapeRef<'a>>),
    Built(BTreeMap<Key, (CelValue<'a>, CelValue<'a>)>),
    /// Named results. One that is a failure fails only where it is read.
    Results(Vec<(Text, EvalResult<'a>)>),
}

impl<'a> CelMap<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Data(map, _) => map.len(),
            Self::Built(entries) => entries.len(),
            Self::Results(results) => results.len(),
        }
    }

    /// A null field of an object counts as absent; a null value of a map does not.
    pub fn get(&self, key: &Key) -> Option<EvalResult<'a>> {
        let (map, shape, name) = match (self, key) {
            (Self::Built(entries), _) => return entries.get(key).map(|(_, value)| Ok(value.clone())),
            (Self::Results(results), Key::Text(name)) => {
                return results.iter().find(|(own, _)| own == name).map(|(_, result)| result.clone());
            }
            (Self::Data(map, shape), Key::Text(name)) => (*map, *shape, name),
            _ => return None,
        };
        let (node, shape) = match shape.map(|shape| (shape, shape.form())) {
            Some((_, SchemaForm::Map(values))) => return Some(CelValue::of(map.get(name)?, Some(values))),
            Some((object, _)) => {
                let name = unescape(name);
                (map.get(&name)?, Some(object.property(&name)?))
            }
            None => (map.get(name).or_else(|| map.get(&unescape(name)))?, None),
        };
        (!node.is_null()).then(|| CelValue::of(node, shape))
    }

    pub fn entries(&self) -> Box<dyn Iterator<Item = (CelValue<'a>, EvalResult<'a>)> + '_> {
        match self {
            Self::Built(entries) => Box::new(entries.values().map(|(key, value)| (key.clone(), Ok(value.clone())))),
            Self::Results(results) => {
                Box::new(results.iter().map(|(name, result)| (CelValue::String(name.clone()), result.clone())))
            }
            Self::Data(map, shape) => {
                let is_object = shape.is_some_and(|shape| matches!(shape.form(), SchemaForm::Object));
                Box::new(map.iter().filter_map(move |(name, _)| {
                    let name = is_object.then(|| escape(name)).flatten().map_or_else(|| name.clone(), Text::from);
                    Some((CelValue::String(name.clone()), self.get(&Key::Text(name))?))
                }))
            }
        }
    }
}

impl CelValue<'_> {
    /// Whether this is a list or a map of an object with a schema, which the server treats a little differently.
    pub fn is_typed_data(&self) -> bool {
        match self {
            Self::List(list) => matches!(list.items, Items::Data(_, Some(_))),
            Self::Map(map) => matches!(**map, CelMap::Data(_, Some(_))),
            _ => false,
        }
    }
}

#[derive(Default)]
pub struct MapBuilder<'a>(BTreeMap<Key, (CelValue<'a>, CelValue<'a>)>);

impl<'a> MapBuilder<'a> {
    /// Returns whether the key is new.
    pub fn insert(&mut self, key: CelValue<'a>, value: CelValue<'a>) -> Result<bool, Failure> {
        let lookup = Key::of(&key).ok_or_else(|| key.unexpected("a string, a number or a bool as a key"))?;
        Ok(self.0.insert(lookup, (key, value)).is_none())
    }

    pub fn finish(self) -> CelValue<'a> {
        CelValue::Map(Rc::new(CelMap::Built(self.0)))
    }
}
