//! A JSON value that remembers where it was written.

use std::fmt;
use std::ops::Index;

use super::Map;
use crate::diagnostic::{Path, PathStep, SourceKind, Span, Text};

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(Text),
    List(Vec<Node>),
    Map(Map),
}

/// Equality ignores positions, the order of keys, and whether a number is written as `3` or `3.0`.
#[derive(Clone, Default)]
pub struct Node {
    pub value: Value,
    pub span: Option<Span>,
}

impl Node {
    pub const NULL: Self = Self { value: Value::Null, span: None };

    pub fn new(value: Value, span: Option<Span>) -> Self {
        Self { value, span }
    }

    /// A map from pairs: `Node::map([("name", "x")])`.
    pub fn map<K: Into<Text>, N: Into<Node>>(pairs: impl IntoIterator<Item = (K, N)>) -> Self {
        Map::from_iter(pairs).into()
    }

    pub fn span(&self) -> Option<&Span> {
        self.span.as_ref()
    }

    /// Whether it was written in a file that sops encrypts.
    pub fn is_decrypted(&self) -> bool {
        self.span().is_some_and(|span| span.source().kind() == SourceKind::Decrypted)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(value) = self.value { Some(value) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Value::Int(value) = self.value { Some(value) } else { None }
    }

    /// Any number.
    pub fn as_f64(&self) -> Option<f64> {
        match self.value {
            Value::Int(value) => Some(value as f64),
            Value::Float(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::String(text) = &self.value { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        if let Value::List(items) = &self.value { Some(items) } else { None }
    }

    pub fn as_list_mut(&mut self) -> Option<&mut Vec<Node>> {
        if let Value::List(items) = &mut self.value { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map) = &self.value { Some(map) } else { None }
    }

    pub fn as_map_mut(&mut self) -> Option<&mut Map> {
        if let Value::Map(map) = &mut self.value { Some(map) } else { None }
    }

    /// A list's items; anything else has none.
    pub fn items(&self) -> &[Node] {
        self.as_list().unwrap_or_default()
    }

    /// A map's keys and values; anything else has none.
    pub fn fields(&self) -> impl Iterator<Item = (&Text, &Node)> + Clone {
        self.as_map().map(Map::entries).unwrap_or_default().iter().map(|entry| (&entry.key, &entry.node))
    }

    /// Tells a missing key from a null one, which `node["key"]` does not.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.as_map_mut()?.get_mut(key)
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        self.as_map_mut()?.remove(key)
    }

    /// The node under `key`, to assign to. Whatever is missing or not a map on the way becomes a map:
    /// `*node.slot("metadata").slot("name") = "x".into()`.
    pub fn slot(&mut self, key: &str) -> &mut Node {
        match self.value {
            Value::Map(ref mut map) => map.get_or_insert(key),
            _ => {
                self.value = Value::Map(Map::new());
                self.slot(key)
            }
        }
    }

    pub fn step(&self, step: &PathStep) -> Option<&Node> {
        match step {
            PathStep::Key(key) => self.get(key),
            PathStep::Index(index) => self.as_list()?.get(*index),
        }
    }

    pub fn at(&self, path: &Path) -> Option<&Node> {
        path.steps().iter().try_fold(self, Node::step)
    }

    pub fn at_mut(&mut self, path: &Path) -> Option<&mut Node> {
        path.steps().iter().try_fold(self, |node, step| match step {
            PathStep::Key(key) => node.get_mut(key),
            PathStep::Index(index) => node.as_list_mut()?.get_mut(*index),
        })
    }

    pub fn remove_at(&mut self, path: &Path) -> Option<Node> {
        let parent = self.at_mut(&path.parent()?)?;
        match path.steps().last()? {
            PathStep::Key(key) => parent.remove(key),
            PathStep::Index(index) => {
                parent.as_list_mut().filter(|items| *index < items.len()).map(|items| items.remove(*index))
            }
        }
    }

    pub fn key_span(&self, key: &str) -> Option<&Span> {
        self.as_map()?.entry(key)?.key_span.as_ref()
    }

    /// The best place to point at for `path`: a scalar itself, the key of a map or list, or failing
    /// that the nearest ancestor that has a position.
    pub fn locate(&self, path: &Path) -> Option<&Span> {
        let (mut node, mut best) = (self, self.span());
        for step in path.steps() {
            let Some(child) = node.step(step) else { break };
            let key = if let PathStep::Key(key) = step { node.key_span(key) } else { None };
            let own = child.span().filter(|span| !span.range().is_empty());
            // If the key is in a template and the value in a values file, point at the value: that is the file that the
            // user edits.
            let same_file = key.zip(own).is_none_or(|(key, own)| std::sync::Arc::ptr_eq(key.source(), own.source()));
            best = if child.is_container() && same_file { key.or(own) } else { own.or(key) }.or(best);
            node = child;
        }
        best
    }

    pub fn is_container(&self) -> bool {
        matches!(self.value, Value::List(_) | Value::Map(_))
    }

    /// The JSON Schema name of the value's type.
    pub fn type_name(&self) -> &'static str {
        match self.value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Int(_) => "integer",
            Value::Float(_) => "number",
            Value::String(_) => "string",
            Value::List(_) => "array",
            Value::Map(_) => "object",
        }
    }

    /// How a boolean or a number was typed (`no`, `1.10`, `0755`), if its position still shows it.
    pub fn as_typed(&self) -> Option<&str> {
        let text = self.span.as_ref()?.text();
        let scalar = matches!(self.value, Value::Bool(_) | Value::Int(_) | Value::Float(_));
        (scalar && super::scalar::resolve(text) == self.value).then_some(text)
    }

    /// Calls `visit` on this node and every node below it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&Path, &'a Node)) {
        fn descend<'a>(node: &'a Node, path: &mut Path, visit: &mut impl FnMut(&Path, &'a Node)) {
            visit(path, node);
            let mut enter = |step: PathStep, child| {
                path.push(step);
                descend(child, path, visit);
                path.pop();
            };
            match &node.value {
                Value::List(items) => items.iter().enumerate().for_each(|(index, item)| enter(index.into(), item)),
                Value::Map(map) => map.iter().for_each(|(key, child)| enter(key.into(), child)),
                _ => {}
            }
        }
        descend(self, &mut Path::root(), visit);
    }

    /// Calls `visit` on this node and then on every node below what it leaves there.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Node)) {
        visit(self);
        match &mut self.value {
            Value::List(items) => items.iter_mut().for_each(|item| item.walk_mut(visit)),
            Value::Map(map) => map.iter_mut().for_each(|(_, child)| child.walk_mut(visit)),
            _ => {}
        }
    }

    /// Makes an integer of each whole float. A chart's numbers are all floats, whatever was typed.
    pub fn restore_integers(&mut self) {
        self.walk_mut(&mut |node| {
            if let Value::Float(number) = node.value {
                node.value = super::scalar::whole(number).map_or(Value::Float(number), Value::Int);
            }
        });
    }

    /// How many values the tree holds, and how many bytes of text.
    pub fn size(&self) -> (usize, usize) {
        let add = |total: (usize, usize), (values, bytes), key_bytes| (total.0 + values, total.1 + bytes + key_bytes);
        match &self.value {
            Value::String(text) => (1, text.len()),
            Value::List(items) => items.iter().fold((1, 0), |total, item| add(total, item.size(), 0)),
            Value::Map(map) => map.iter().fold((1, 0), |total, (key, child)| add(total, child.size(), key.len())),
            _ => (1, 0),
        }
    }

    /// Sorts the keys of every map, which makes the written form canonical.
    pub fn sort_keys(&mut self) {
        self.walk_mut(&mut |node| node.as_map_mut().into_iter().for_each(Map::sort_keys));
    }
}

/// `node["spec"]["replicas"]` is null where a key is missing or its parent is not a map.
impl Index<&str> for Node {
    type Output = Node;

    fn index(&self, key: &str) -> &Node {
        self.get(key).unwrap_or(&Self::NULL)
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Int(int), Self::Float(float)) | (Self::Float(float), Self::Int(int)) => {
                super::scalar::whole(*float) == Some(*int)
            }
            (Self::String(a), Self::String(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            _ => false,
        }
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

/// Compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.value, f)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.value, f)
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self { value, span: None }
    }
}

macro_rules! node_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Node {
            fn from(value: $type) -> Self {
                Value::$variant(value.into()).into()
            }
        }
    )*};
}

node_from!(bool => Bool, i64 => Int, f64 => Float, &str => String, String => String, Text => String, Vec<Node> => List, Map => Map);
