//! What a template computes with.

use std::any::Any;
use std::rc::Rc;

use plimsoll_core::diagnostic::{Result, Text};
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;

use super::budget::TemplateBudget;
use super::output::Volatile;
use super::string::StringProvenance;
use super::types::GoType;
use super::{GoList, GoMap, GoStruct, Str, budget, types};

#[derive(Clone, Default)]
pub enum GoValue {
    /// A null, or a key that a map lacks. Reading a field of it is an error.
    #[default]
    Nil,
    /// What [`GoValue::Nil`] becomes on leaving a pipeline. Its fields are missing too, which is why
    /// `(.a).b` works where `.a.b` fails.
    Missing,
    Bool(bool),
    Int(i64, &'static GoType),
    Float(f64),
    String(Str),
    Bytes(Str),
    List(GoList),
    Map(GoMap),
    Struct(Rc<GoStruct>),
}

/// The Go type that a tree's integers get.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Integers {
    /// As in an object from the cluster, or a value from `--set`.
    Int64,
    /// As in anything that went through Go's JSON decoder, such as a values file.
    Float64,
    /// As go-yaml reads them.
    Int,
}

impl GoValue {
    /// An `int`, the type of literals, lengths and indexes.
    pub fn int(value: i64) -> Self {
        Self::Int(value, &types::INT)
    }

    /// An `int64`, the type of arithmetic.
    pub fn int64(value: i64) -> Self {
        Self::Int(value, &types::INT64)
    }

    /// A `map[string]interface {}` from pairs.
    pub fn map<K: Into<Str>>(entries: impl IntoIterator<Item = (K, GoValue)>) -> Self {
        Self::Map(entries.into_iter().collect())
    }

    pub fn from_node(node: &Node, integers: Integers) -> Self {
        match &node.value {
            yaml::Value::Null => Self::Nil,
            yaml::Value::Bool(value) => Self::Bool(*value),
            yaml::Value::Int(value) if integers == Integers::Int64 => Self::int64(*value),
            yaml::Value::Int(value) if integers == Integers::Int => Self::int(*value),
            yaml::Value::Int(value) => Self::Float(*value as f64),
            yaml::Value::Float(value) => Self::Float(*value),
            // It may be given to `tpl`, whose errors then point here.
            yaml::Value::String(text) if node.span.is_some() && text.contains("{{") => {
                let provenance = StringProvenance { written: node.span.clone(), ..StringProvenance::default() };
                Self::String(Str::traced(text.as_bytes().to_vec(), provenance))
            }
            yaml::Value::String(text) => text.clone().into(),
            yaml::Value::List(items) => Self::List(items.iter().map(|item| Self::from_node(item, integers)).collect()),
            yaml::Value::Map(map) => {
                Self::map(map.iter().map(|(key, node)| (key.clone(), Self::from_node(node, integers))))
            }
        }
    }

    pub fn ty(&self) -> &'static GoType {
        match self {
            Self::Nil | Self::Missing => &types::NIL,
            Self::Bool(_) => &types::BOOL,
            Self::Int(_, ty) => ty,
            Self::Float(_) => &types::FLOAT,
            Self::String(_) => &types::STRING,
            Self::Bytes(_) => &types::BYTES,
            Self::List(list) => list.ty(),
            Self::Map(map) => map.ty(),
            Self::Struct(fields) => fields.ty,
        }
    }

    /// What `kindOf` returns.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil | Self::Missing => "invalid",
            Self::Int(_, ty) => ty.integer_kind,
            Self::Bool(_) | Self::Float(_) | Self::String(_) => self.ty().name,
            Self::Bytes(_) | Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Struct(fields) if fields.ty.name.starts_with('*') => "ptr",
            Self::Struct(_) => "struct",
        }
    }

    /// The type in words, for messages. They never show the value, which may be a secret.
    pub fn described(&self) -> String {
        match self {
            Self::Nil | Self::Missing => "no value".into(),
            Self::Bool(_) => "a boolean".into(),
            Self::Int(..) | Self::Float(_) => format!("a number ({})", self.ty().name),
            Self::String(_) => "a string".into(),
            Self::List(list) if list.ty() == &types::LIST => "a list".into(),
            Self::Map(map) if map.ty() == &types::MAP => "a map".into(),
            _ => format!("a {}", self.ty().name),
        }
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil | Self::Missing)
    }

    /// Whether `if` takes its branch, which is also the opposite of `empty`.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil | Self::Missing => false,
            Self::Bool(value) => *value,
            Self::Int(value, _) => *value != 0,
            Self::Float(value) => *value != 0.0,
            Self::String(text) | Self::Bytes(text) => !text.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Struct(_) => true,
        }
    }

    pub fn as_str(&self) -> Option<&Str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_map(&self) -> Option<&GoMap> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// Any slice as a list; bytes become numbers.
    pub fn to_list(&self) -> Result<Option<GoList>> {
        Ok(match self {
            Self::List(list) => Some(list.clone()),
            Self::Bytes(bytes) => {
                budget::check_size(bytes.bytes().len() * size_of::<Self>())?;
                Some(GoList::typed(&types::BYTES, bytes.bytes().iter().map(|byte| Self::byte(*byte))))
            }
            _ => None,
        })
    }

    pub(super) fn byte(byte: u8) -> Self {
        Self::Int(byte.into(), &types::UINT8)
    }

    /// A struct's field, or a map's key.
    pub fn get(&self, name: &str) -> Option<GoValue> {
        match self {
            Self::Struct(fields) => fields.get(name).cloned(),
            _ => self.as_map()?.get(name),
        }
    }

    /// What [`GoStruct::with_state`] stored.
    pub fn state<T: Any>(&self) -> Option<&T> {
        if let Self::Struct(fields) = self { fields.state() } else { None }
    }

    pub(super) fn volatile(&self) -> Option<&Rc<Volatile>> {
        match self {
            Self::String(text) => text.volatile(),
            Self::Struct(fields) => fields.volatile.as_ref(),
            _ => None,
        }
    }

    /// Marks the strings of a function's result. What it shares with older values stays as it is.
    pub(super) fn mark_volatile(&mut self, volatile: &Rc<Volatile>) {
        match self {
            Self::String(text) if text.volatile().is_none() => {
                let provenance = text.provenance().cloned().unwrap_or_default();
                *text = Str::traced(
                    text.bytes().to_vec(),
                    StringProvenance { volatile: Some(Rc::clone(volatile)), ..provenance },
                );
            }
            Self::List(list) => list.unshared().into_iter().flatten().for_each(|item| item.mark_volatile(volatile)),
            Self::Map(map) => map.unshared().into_iter().flatten().for_each(|(_, item)| item.mark_volatile(volatile)),
            Self::Struct(fields) => {
                if let Some(fields) = Rc::get_mut(fields) {
                    fields.volatile = Some(Rc::clone(volatile));
                    fields.fields.iter_mut().for_each(|field| field.value.mark_volatile(volatile));
                }
            }
            _ => {}
        }
    }

    /// Charges the budget for a walk over the whole value, and refuses one that is endless or too large to print.
    /// Code that recurses over a value runs only after this.
    pub(super) fn measure(&self, budget: &TemplateBudget) -> Result<ValueSize> {
        let mut size = ValueSize::default();
        size.add(self, 0)?;
        // Printing is slower than reading.
        budget.record_read(2 * size.bytes);
        budget.spend(size.values + size.structs * ValueSize::STEPS_PER_STRUCT)?;
        Ok(size)
    }
}

#[derive(Default)]
pub struct ValueSize {
    pub values: usize,
    structs: usize,
    bytes: usize,
    pub volatile: Option<Rc<Volatile>>,
}

impl ValueSize {
    /// Roughly what a value takes in print, apart from its text.
    const BYTES_PER_VALUE: usize = 24;

    /// A time or a version is formatted, and YAML then reads it back.
    const STEPS_PER_STRUCT: usize = 64;

    fn add(&mut self, value: &GoValue, depth: usize) -> Result<()> {
        budget::check_depth(depth)?;
        self.values += 1;
        self.bytes += Self::BYTES_PER_VALUE;
        if self.volatile.is_none() {
            self.volatile = value.volatile().cloned();
        }
        match value {
            GoValue::String(text) => self.bytes += text.len(),
            GoValue::Bytes(bytes) => self.bytes += 4 * bytes.bytes().len(),
            GoValue::List(list) => list.iter().try_for_each(|item| self.add(item, depth + 1))?,
            GoValue::Map(map) => map.entries().iter().try_for_each(|(key, item)| {
                self.bytes += key.len();
                self.add(item, depth + 1)
            })?,
            GoValue::Struct(fields) => {
                self.structs += 1;
                fields.fields.iter().try_for_each(|field| self.add(&field.value, depth + 1))?;
            }
            _ => {}
        }
        budget::check_size(self.bytes)
    }
}

macro_rules! value_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for GoValue {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(bool => Bool, f64 => Float, GoList => List, GoMap => Map, GoStruct => Struct);
value_from!(Str => String, Text => String, String => String, &str => String, Vec<u8> => String, &[u8] => String);
