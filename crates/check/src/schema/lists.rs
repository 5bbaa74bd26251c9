//! The identity of items in `set` and `map` lists.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use plimsoll_core::yaml::{Node, Value};

use super::{ListType, Schema};

impl Schema {
    /// A text that two items of this list share exactly if they are the same item. An atomic list has none.
    pub fn identity_of(&self, item: &Node) -> Option<String> {
        match &self.list_type {
            ListType::Atomic => None,
            ListType::Set => {
                let mut sorted = item.clone();
                sorted.sort_keys();
                Some(sorted.to_string())
            }
            ListType::Map(_) => {
                let parts = self.key_of(item).map(|(key, value)| format!("{key}={}", value.unwrap_or(&item[key])));
                item.as_map().map(|_| parts.collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// The index of each item that repeats an earlier one, with the index of that one.
    pub fn repeats(&self, items: &[Node]) -> Vec<(usize, usize)> {
        if items.len() < 2 {
            return Vec::new();
        }
        let mut first = HashMap::new();
        let repeat = |(index, item)| match first.entry(self.identity_of(item)?) {
            Entry::Occupied(earlier) => Some((index, *earlier.get())),
            Entry::Vacant(slot) => {
                slot.insert(index);
                None
            }
        };
        items.iter().enumerate().filter_map(repeat).collect()
    }

    /// Equality as ratcheting sees it: a `map` list may be reordered, and what has no schema has always changed.
    pub(super) fn is_unchanged(&self, new: &Node, old: &Node) -> bool {
        match (&new.value, &old.value) {
            (Value::Map(new), Value::Map(old)) => {
                let same = |(key, new): (&_, _)| {
                    let before = self.field(key).zip(old.get(key));
                    before.is_some_and(|(schema, old): (&Self, _)| schema.is_unchanged(new, old))
                };
                new.len() == old.len() && new.iter().map(|(key, new)| (key.as_str(), new)).all(same)
            }
            (Value::List(items), Value::List(before)) if matches!(self.list_type, ListType::Map(_)) => {
                let old_items = OldItems::new(self, old);
                let same = |item| {
                    let before = self.items.as_ref().zip(old_items.of(item));
                    before.is_some_and(|(schema, old)| schema.is_unchanged(item, old))
                };
                items.len() == before.len() && items.iter().all(same)
            }
            _ => new == old,
        }
    }
}

/// Finds the stored item that an item of a `map` list replaces. An item with a broken key replaces none.
pub(super) struct OldItems<'a> {
    list: &'a Schema,
    stored: HashMap<String, &'a Node>,
}

impl<'a> OldItems<'a> {
    pub fn new(list: &'a Schema, stored: &'a Node) -> Self {
        let items = if matches!(list.list_type, ListType::Map(_)) { stored.items() } else { &[] };
        // Of several items with one key, the first counts.
        Self { list, stored: items.iter().rev().filter_map(|item| Some((list.identity_of(item)?, item))).collect() }
    }

    pub fn of(&self, item: &Node) -> Option<&'a Node> {
        let is_scalar = |value: &Node| !value.is_null() && !value.is_container();
        let has_key = !self.stored.is_empty() && self.list.key_of(item).all(|(_, value)| value.is_some_and(is_scalar));
        if has_key { self.stored.get(&self.list.identity_of(item)?).copied() } else { None }
    }
}
