//! Lists, maps and structs. A clone shares its original's contents, as in Go.

use std::any::Any;
use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

use super::budget::MemoryCharge;
use super::output::Volatile;
use super::types::GoType;
use super::{GoValue, Str, types};

/// What an entry of a B-tree takes, with its share of the free slots.
const ENTRY_BYTES: usize = 2 * size_of::<(Str, GoValue)>();
/// A B-tree's smallest node.
const MAP_BYTES: usize = 12 * size_of::<(Str, GoValue)>();

#[derive(Clone)]
pub struct GoList(Rc<ListData>);

struct ListData {
    ty: &'static GoType,
    items: Vec<GoValue>,
    /// Replaces `items` once [`GoList::sort_as`] has run.
    sorted: OnceCell<Vec<GoValue>>,
    is_nil: bool,
    was_read: Cell<bool>,
    _memory: MemoryCharge,
}

impl GoList {
    pub fn typed(ty: &'static GoType, items: impl IntoIterator<Item = GoValue>) -> Self {
        let items = Vec::from_iter(items);
        let _memory = MemoryCharge::new(size_of::<ListData>() + items.capacity() * size_of::<GoValue>());
        Self(Rc::new(ListData {
            ty,
            items,
            sorted: OnceCell::new(),
            is_nil: false,
            was_read: Cell::new(false),
            _memory,
        }))
    }

    /// A `[]string`.
    pub fn strings<S: Into<Str>>(items: impl IntoIterator<Item = S>) -> Self {
        Self::typed(&types::STRINGS, items.into_iter().map(|item| GoValue::String(item.into())))
    }

    /// Go's nil slice: an empty list that JSON and YAML write as `null`.
    pub fn nil(ty: &'static GoType) -> Self {
        Self(Rc::new(ListData {
            ty,
            items: Vec::new(),
            sorted: OnceCell::new(),
            is_nil: true,
            was_read: Cell::new(false),
            _memory: MemoryCharge::new(size_of::<ListData>()),
        }))
    }

    pub fn ty(&self) -> &'static GoType {
        self.0.ty
    }

    pub fn is_nil(&self) -> bool {
        self.0.is_nil
    }

    /// Whether anything but [`GoList::peek`] has looked at the items, or counted them.
    pub fn was_read(&self) -> bool {
        self.0.was_read.get()
    }

    pub fn peek(&self) -> &[GoValue] {
        self.0.sorted.get().unwrap_or(&self.0.items)
    }

    /// The one change that a list can undergo: `sortAlpha` sorts a `[]string` in place.
    pub(super) fn sort_as(&self, sorted: &[GoValue]) {
        self.0.sorted.get_or_init(|| sorted.to_vec());
    }

    /// The items, unless another value shares them.
    pub(super) fn unshared(&mut self) -> Option<&mut Vec<GoValue>> {
        Rc::get_mut(&mut self.0).map(|data| &mut data.items)
    }
}

impl Deref for GoList {
    type Target = [GoValue];

    fn deref(&self) -> &[GoValue] {
        self.0.was_read.set(true);
        self.peek()
    }
}

impl FromIterator<GoValue> for GoList {
    fn from_iter<I: IntoIterator<Item = GoValue>>(items: I) -> Self {
        Self::typed(&types::LIST, items)
    }
}

/// Keys are kept sorted, which is how templates range over them and print them.
#[derive(Clone)]
pub struct GoMap(Rc<MapData>);

struct MapData {
    ty: &'static GoType,
    /// Shared on its own, since [`GoMap::retyped`] gives one map two types.
    entries: Rc<Entries>,
    is_nil: bool,
}

struct Entries {
    tree: RefCell<BTreeMap<Str, GoValue>>,
    memory: MemoryCharge,
}

impl GoMap {
    pub fn new() -> Self {
        Self::of(&types::MAP, BTreeMap::new(), false)
    }

    pub fn typed<K: Into<Str>>(ty: &'static GoType, entries: impl IntoIterator<Item = (K, GoValue)>) -> Self {
        Self::of(ty, entries.into_iter().map(|(key, value)| (key.into(), value)).collect(), false)
    }

    /// Go's nil map: an empty map that JSON and YAML write as `null`, and that `set` refuses.
    pub fn nil(ty: &'static GoType) -> Self {
        Self::of(ty, BTreeMap::new(), true)
    }

    #[expect(clippy::mutable_key_type, reason = "a string is ordered by its bytes, which never change")]
    fn of(ty: &'static GoType, tree: BTreeMap<Str, GoValue>, is_nil: bool) -> Self {
        let memory = MemoryCharge::new(MAP_BYTES + tree.len() * ENTRY_BYTES);
        Self(Rc::new(MapData { ty, entries: Rc::new(Entries { tree: RefCell::new(tree), memory }), is_nil }))
    }

    /// The same entries under another type; a change to one shows in the other.
    pub fn retyped(&self, ty: &'static GoType) -> Self {
        Self(Rc::new(MapData { ty, entries: Rc::clone(&self.0.entries), is_nil: self.0.is_nil }))
    }

    pub fn ty(&self) -> &'static GoType {
        self.0.ty
    }

    pub fn is_nil(&self) -> bool {
        self.0.is_nil
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries().is_empty()
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<GoValue> {
        self.entries().get(key.as_ref()).cloned()
    }

    pub fn insert(&self, key: impl Into<Str>, value: impl Into<GoValue>) {
        let replaced = self.0.entries.tree.borrow_mut().insert(key.into(), value.into());
        if replaced.is_none() {
            self.0.entries.memory.grow(ENTRY_BYTES);
        }
    }

    pub fn remove(&self, key: impl AsRef<[u8]>) -> Option<GoValue> {
        self.0.entries.tree.borrow_mut().remove(key.as_ref())
    }

    /// No map may change while this is held; [`GoMap::snapshot`] is for when one might.
    pub fn entries(&self) -> Ref<'_, BTreeMap<Str, GoValue>> {
        self.0.entries.tree.borrow()
    }

    pub fn snapshot(&self) -> Vec<(Str, GoValue)> {
        self.entries().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0.entries, &other.0.entries)
    }

    /// The entries, unless another value shares them.
    pub(super) fn unshared(&mut self) -> Option<&mut BTreeMap<Str, GoValue>> {
        Rc::get_mut(&mut Rc::get_mut(&mut self.0)?.entries).map(|entries| entries.tree.get_mut())
    }
}

impl Default for GoMap {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Into<Str>> FromIterator<(K, GoValue)> for GoMap {
    fn from_iter<I: IntoIterator<Item = (K, GoValue)>>(entries: I) -> Self {
        Self::typed(&types::MAP, entries)
    }
}

#[derive(Clone)]
pub struct GoStruct {
    pub ty: &'static GoType,
    pub fields: Vec<StructField>,
    state: Option<Rc<dyn Any>>,
    pub(super) volatile: Option<Rc<Volatile>>,
}

#[derive(Clone)]
pub struct StructField {
    pub name: &'static str,
    /// Go's `json` tag, such as `name,omitempty`. With an empty one the field keeps its name.
    pub tag: &'static str,
    pub value: GoValue,
}

impl GoStruct {
    /// A struct from each field's name, `json` tag and value.
    pub fn new(ty: &'static GoType, fields: impl IntoIterator<Item = (&'static str, &'static str, GoValue)>) -> Self {
        let fields = fields.into_iter().map(|(name, tag, value)| StructField { name, tag, value }).collect();
        Self { ty, fields, state: None, volatile: None }
    }

    /// Adds what only the type's methods can see, through [`GoValue::state`].
    pub fn with_state(self, state: impl Any) -> Self {
        Self { state: Some(Rc::new(state)), ..self }
    }

    pub fn state<T: Any>(&self) -> Option<&T> {
        self.state.as_ref()?.downcast_ref()
    }

    pub fn get(&self, name: &str) -> Option<&GoValue> {
        self.fields.iter().find(|field| field.name == name).map(|field| &field.value)
    }

    /// The fields that JSON holds, under their names there.
    pub fn marshalled(&self) -> impl Iterator<Item = (&'static str, &GoValue)> {
        self.fields.iter().filter_map(|field| {
            let (name, option) = field.tag.split_once(',').unwrap_or((field.tag, ""));
            let omitted = name == "-" || option == "omitempty" && !field.value.is_true();
            (!omitted).then_some((if name.is_empty() { field.name } else { name }, &field.value))
        })
    }
}

impl Drop for ListData {
    fn drop(&mut self) {
        release(std::mem::take(&mut self.items));
    }
}

impl Drop for Entries {
    fn drop(&mut self) {
        let values = std::mem::take(self.tree.get_mut()).into_values();
        release(values.filter(|value| matches!(value, GoValue::List(_) | GoValue::Map(_))).collect());
    }
}

/// Drops without recursion: a loop can nest lists a million deep.
fn release(mut values: Vec<GoValue>) {
    while let Some(mut value) = values.pop() {
        match &mut value {
            GoValue::List(list) => values.extend(list.unshared().map(std::mem::take).unwrap_or_default()),
            GoValue::Map(map) => values.extend(map.unshared().map(std::mem::take).unwrap_or_default().into_values()),
            _ => {}
        }
    }
}
