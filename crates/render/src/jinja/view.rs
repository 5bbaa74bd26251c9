//! Shows a tree to templates, and remembers what they read, what they missed, and where each string came from.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr};
use plimsoll_core::diagnostic::{Path, PathStep, Span, Text};
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;

use super::render_state::lock;
use crate::package::Native;
use crate::values;
use crate::values::{ValueShape, ValuesSchema};

static NULL: Node = Node { value: yaml::Value::Null, span: None };

/// Larger maps remember their length, so that asking for it inside a loop stays linear.
const COUNTED_EACH_TIME: usize = 32;
/// Past this, the keys that were missed are forgotten; only suggestions need them.
const MISSED_BYTES_KEPT: usize = 16 << 20;

/// A null in a map is a key that is not set: it reads as `none`, and loops do not see it.
pub struct Tree {
    /// The variable that holds it, if any.
    name: &'static str,
    node: Node,
    declared: Option<Declared>,
    tracker: Arc<Tracker>,
    notes_reads: bool,
    /// By each node's address.
    reads: Mutex<HashMap<usize, Read>>,
    lengths: Mutex<HashMap<usize, usize>>,
}

struct Declared {
    defaults: Node,
    schema: Option<Arc<ValuesSchema>>,
}

/// What a package declares at one place in its values.
pub struct Declaration<'a> {
    pub default: Option<&'a Node>,
    pub shape: ValueShape<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Read {
    Reached,
    Whole,
}

#[derive(Default)]
pub struct Tracker {
    strings: Mutex<Strings>,
    misses: Mutex<Misses>,
    /// Work on trees that has not been charged to the budget yet.
    steps: AtomicUsize,
}

/// A string is known by its address, which stays the same however a template passes it around.
#[derive(Default)]
struct Strings {
    by_place: HashMap<(usize, usize), Arc<str>>,
    by_address: HashMap<usize, Span>,
}

/// For each key that was looked up and not found, the last map that lacked it.
#[derive(Default)]
struct Misses {
    maps: HashMap<Text, (Weak<Tree>, Path)>,
    last: Text,
    bytes: usize,
}

impl Tracker {
    /// Where a string, a map or a list was written.
    pub fn origin(&self, value: &Value) -> Option<Span> {
        match value.downcast_object_ref::<View>() {
            Some(view) => view.tree.node.locate(&view.path).cloned(),
            None => lock(&self.strings).by_address.get(&value.as_str()?.as_ptr().addr()).cloned(),
        }
    }

    /// The map in which `key` was last missed; with no key, the last miss of all.
    pub fn miss(&self, key: Option<&str>) -> Option<(View, Text)> {
        let misses = lock(&self.misses);
        let (key, (tree, path)) = misses.maps.get_key_value(key.unwrap_or(&misses.last))?;
        Some((View { tree: tree.upgrade()?, path: path.clone(), sees_declarations: true }, key.clone()))
    }

    pub fn missed_in(&self, map: &Path) -> Vec<Text> {
        let mut keys: Vec<Text> =
            lock(&self.misses).maps.iter().filter(|(_, (_, path))| path == map).map(|(key, _)| key.clone()).collect();
        keys.sort();
        keys
    }

    pub fn take_steps(&self) -> u64 {
        self.steps.swap(0, Ordering::Relaxed) as u64
    }

    fn charge(&self, steps: usize) {
        if steps > 0 {
            self.steps.fetch_add(steps, Ordering::Relaxed);
        }
    }

    fn string(&self, text: &Text, span: Option<&Span>) -> Value {
        self.charge(text.len() / 1024);
        let Some(span) = span else { return Value::from(Arc::<str>::from(text.clone())) };
        let Strings { by_place, by_address } = &mut *lock(&self.strings);
        let shared = by_place.entry((Arc::as_ptr(span.source()).addr(), span.range().start)).or_insert_with(|| {
            let shared = Arc::<str>::from(text.as_str());
            by_address.insert(shared.as_ptr().addr(), span.clone());
            shared
        });
        Value::from(if **shared == **text { Arc::clone(shared) } else { text.clone().into() })
    }
}

impl Tree {
    pub fn named(name: &'static str, node: Node, tracker: &Arc<Tracker>) -> Arc<Self> {
        Arc::new(Self::new(name, node, tracker))
    }

    /// Like [`Self::named`], and [`Self::read`] tells what was read of it.
    pub fn watched(name: &'static str, node: Node, tracker: &Arc<Tracker>) -> Arc<Self> {
        Arc::new(Self { notes_reads: true, ..Self::new(name, node, tracker) })
    }

    /// The result of a filter or a partial.
    pub fn show(node: Node, tracker: &Arc<Tracker>) -> Value {
        Self::named("", node, tracker).root()
    }

    pub fn of_values(package: &Native, user: &Node, tracker: &Arc<Tracker>) -> Arc<Self> {
        let mut node = package.defaults.clone();
        values::merge(&mut node, user.clone());
        forget_deleted(&mut node, &package.defaults);
        let declared = Declared { defaults: package.defaults.clone(), schema: package.schema.clone() };
        Arc::new(Self { declared: Some(declared), notes_reads: true, ..Self::new("values", node, tracker) })
    }

    fn new(name: &'static str, node: Node, tracker: &Arc<Tracker>) -> Self {
        let (tracker, reads, lengths) = (Arc::clone(tracker), Mutex::default(), Mutex::default());
        Self { name, node, declared: None, tracker, notes_reads: false, reads, lengths }
    }

    pub fn root(self: &Arc<Self>) -> Value {
        self.value(&self.node, Path::root)
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    pub fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    /// How far templates have read a node of this tree.
    pub fn read(&self, node: &Node) -> Option<Read> {
        lock(&self.reads).get(&address(node)).copied()
    }

    pub fn declaration(&self, path: &Path) -> Declaration<'_> {
        let root = Declaration {
            default: self.declared.as_ref().map(|declared| &declared.defaults),
            shape: ValueShape::of(self.declared.as_ref().and_then(|declared| declared.schema.as_deref())),
        };
        path.steps().iter().fold(root, |parent, step| parent.step(step))
    }

    fn note(&self, node: &Node, read: Read) {
        if self.notes_reads {
            lock(&self.reads).entry(address(node)).and_modify(|known| *known = read.max(*known)).or_insert(read);
        }
    }

    fn value(self: &Arc<Self>, node: &Node, path: impl FnOnce() -> Path) -> Value {
        self.note(node, Read::Reached);
        let view = |path| Value::from_object(View { tree: Arc::clone(self), path, sees_declarations: true });
        match &node.value {
            yaml::Value::Bool(value) => Value::from(*value),
            yaml::Value::Int(value) => Value::from(*value),
            yaml::Value::Float(value) => Value::from(*value),
            yaml::Value::String(text) => self.tracker.string(text, node.span()),
            yaml::Value::List(_) | yaml::Value::Map(_) => view(path()),
            // The declared keys of an unset map can still be read.
            yaml::Value::Null => {
                Some(path()).filter(|path| self.declaration(path).keys().next().is_some()).map_or(Value::from(()), view)
            }
        }
    }
}

/// Removes the defaults that the user deleted. If nothing else is left the nulls stay, to show what emptied the map.
fn forget_deleted(node: &mut Node, defaults: &Node) {
    let Some(map) = node.as_map_mut().filter(|map| map.values().any(|child| !child.is_null())) else { return };
    map.retain(|key, child| {
        let default = &defaults[key.as_str()];
        if default.as_map().is_some() {
            forget_deleted(child, default);
        }
        !child.is_null() || default.is_null()
    });
}

fn address(node: &Node) -> usize {
    std::ptr::from_ref(node).addr()
}

impl<'a> Declaration<'a> {
    /// The first item of a default list stands for every item.
    pub fn step(&self, step: &PathStep) -> Self {
        let default = self.default.and_then(|default| match step {
            PathStep::Key(key) => default.get(key),
            PathStep::Index(_) => default.items().first(),
        });
        Self { default, shape: self.shape.step(step) }
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> + '_ {
        self.default.into_iter().flat_map(Node::fields).map(|(key, _)| key.as_str()).chain(self.shape.keys())
    }

    /// By name, or as an entry of a map whose schema names no keys.
    fn declares(&self, key: &str) -> bool {
        self.default.is_some_and(|default| default.get(key).is_some())
            || self.shape.names(key)
            || (self.shape.keys().next().is_none() && self.shape.step(&key.into()).is_described())
    }
}

/// A map or a list of a tree, or a map that is declared but not set.
pub struct View {
    tree: Arc<Tree>,
    path: Path,
    sees_declarations: bool,
}

impl View {
    fn node(&self) -> &Node {
        let bytes = |step: &PathStep| if let PathStep::Key(key) = step { key.len() } else { 0 };
        self.tree.tracker.charge(self.path.steps().iter().map(bytes).sum::<usize>() / 128);
        self.tree.node.at(&self.path).unwrap_or(&NULL)
    }

    pub fn is_unset(&self) -> bool {
        self.node().is_null()
    }

    pub fn is_of_values(&self) -> bool {
        self.tree.declared.is_some()
    }

    /// How a template would name one of its keys: `values.image.tag`.
    pub fn name_of(&self, key: &str) -> String {
        let root = Some(self.tree.name).filter(|name| !name.is_empty()).map(PathStep::from);
        root.into_iter().chain(self.path.steps().iter().cloned()).collect::<Path>().join(key).to_string()
    }

    /// Those that are set, and those that are declared.
    pub fn known_keys(&self) -> Vec<&str> {
        self.node().fields().map(|(key, _)| key.as_str()).chain(self.tree.declaration(&self.path).keys()).collect()
    }

    pub fn read_whole(&self) -> &Node {
        self.tree.note(self.node(), Read::Whole);
        self.node()
    }

    pub fn without_declarations(&self) -> Value {
        Value::from_object(Self { tree: Arc::clone(&self.tree), path: self.path.clone(), sees_declarations: false })
    }

    /// Where a number or a boolean was written, if `printed` is what this map holds under `key`.
    pub fn origin_of(&self, key: &str, printed: &Value) -> Option<Span> {
        let node = self.node().get(key).filter(|node| node.as_bool().is_some() || node.as_f64().is_some())?;
        let held = self.tree.value(node, Path::root);
        node.span.clone().filter(|_| held.kind() == printed.kind() && held == *printed)
    }

    fn get(&self, key: &str) -> Option<Value> {
        self.tree.tracker.charge(1 + key.len() / 32);
        let child = match self.node().get(key) {
            Some(child) if !child.is_null() || self.sees_declarations => child,
            None if self.sees_declarations && self.tree.declaration(&self.path).declares(key) => &NULL,
            _ => {
                let mut misses = lock(&self.tree.tracker.misses);
                misses.bytes += key.len() + size_of::<(Text, Weak<Tree>, Path)>() + size_of_val(self.path.steps());
                if misses.bytes > MISSED_BYTES_KEPT {
                    *misses = Misses::default();
                }
                misses.maps.insert(key.into(), (Arc::downgrade(&self.tree), self.path.clone()));
                misses.last = key.into();
                return None;
            }
        };
        Some(self.tree.value(child, || self.path.join(key)))
    }

    fn set_entries(&self) -> impl Iterator<Item = &yaml::MapEntry> {
        self.node().as_map().into_iter().flat_map(yaml::Map::entries).filter(|entry| !entry.node.is_null())
    }
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.tree.name, self.path)
    }
}

impl Object for View {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.node().as_list().is_some() { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match (self.node().as_list(), key.as_str()) {
            (Some(items), _) => {
                let index = key.as_usize()?;
                Some(self.tree.value(items.get(index)?, || self.path.join(index)))
            }
            (None, Some(key)) => self.get(key),
            (None, None) => self.get(&key.as_i64()?.to_string()),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let key = |entry: &yaml::MapEntry| self.tree.tracker.string(&entry.key, entry.key_span.as_ref());
        match self.node().as_list() {
            Some(items) => Enumerator::Seq(items.len()),
            None => {
                self.tree.tracker.charge(self.node().as_map().map_or(0, yaml::Map::len));
                Enumerator::Values(self.set_entries().map(key).collect())
            }
        }
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        let (node, count) = (self.node(), || self.set_entries().count());
        Some(match node.as_map() {
            Some(map) if map.len() > COUNTED_EACH_TIME => {
                *lock(&self.tree.lengths).entry(address(node)).or_insert_with(count)
            }
            Some(_) => count(),
            None => node.items().len(),
        })
    }
}
