//! A map that keeps its keys in the order written, each with its position.

use std::collections::HashMap;
use std::fmt;

use super::Node;
use crate::diagnostic::{Span, Text};

/// Up to this size a scan is faster than hashing, and nearly every map is this small.
const MAX_LINEAR_SEARCH: usize = 24;

#[derive(Clone)]
pub struct MapEntry {
    pub key: Text,
    pub key_span: Option<Span>,
    pub node: Node,
}

#[derive(Clone, Default)]
pub struct Map {
    entries: Vec<MapEntry>,
    #[expect(clippy::box_collection, reason = "the box keeps every node small")]
    index: Option<Box<HashMap<Text, usize>>>,
}

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    /// `None` if a key is there twice.
    pub(super) fn of_distinct(entries: Vec<MapEntry>) -> Option<Self> {
        let mut map = Self { entries, index: None };
        map.reindex();
        let is_new = |(at, entry): (usize, &MapEntry)| map.entries[..at].iter().all(|earlier| earlier.key != entry.key);
        let is_distinct = match &map.index {
            Some(index) => index.len() == map.len(),
            None => map.entries.iter().enumerate().all(is_new),
        };
        is_distinct.then_some(map)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.position(key).is_some()
    }

    pub fn entry(&self, key: &str) -> Option<&MapEntry> {
        self.position(key).map(|at| &self.entries[at])
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.node)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.position(key).map(|at| &mut self.entries[at].node)
    }

    /// The node under `key`, added as null if there is none.
    pub fn get_or_insert(&mut self, key: &str) -> &mut Node {
        let at = self.position(key).unwrap_or_else(|| {
            self.push(MapEntry { key: key.into(), key_span: None, node: Node::default() });
            self.entries.len() - 1
        });
        &mut self.entries[at].node
    }

    /// Sets a key's value. A key that is already there keeps its place and its position.
    pub fn insert(&mut self, key: impl AsRef<str>, node: impl Into<Node>) {
        *self.get_or_insert(key.as_ref()) = node.into();
    }

    /// Adds an entry, or replaces and returns the one with its key.
    pub fn insert_entry(&mut self, entry: MapEntry) -> Option<MapEntry> {
        match self.position(&entry.key) {
            Some(at) => Some(std::mem::replace(&mut self.entries[at], entry)),
            None => {
                self.push(entry);
                None
            }
        }
    }

    /// Takes linear time; [`Map::retain`] removes many keys at once.
    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let at = self.position(key)?;
        if let Some(index) = &mut self.index {
            index.remove(key);
            index.values_mut().filter(|later| **later > at).for_each(|later| *later -= 1);
        }
        Some(self.entries.remove(at).node)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Text, &mut Node) -> bool) {
        let before = self.len();
        self.entries.retain_mut(|entry| keep(&entry.key, &mut entry.node));
        if self.len() != before {
            self.reindex();
        }
    }

    pub fn sort_keys(&mut self) {
        self.entries.sort_by(|a, b| a.key.cmp(&b.key));
        self.reindex();
    }

    pub fn shrink_to_fit(&mut self) {
        self.entries.shrink_to_fit();
    }

    pub fn entries(&self) -> &[MapEntry] {
        &self.entries
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Text, &Node)> + ExactSizeIterator + Clone {
        self.entries.iter().map(|entry| (&entry.key, &entry.node))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Text, &mut Node)> {
        self.entries.iter_mut().map(|entry| (&entry.key, &mut entry.node))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> + Clone {
        self.entries.iter().map(|entry| entry.key.as_str())
    }

    pub fn values(&self) -> impl Iterator<Item = &Node> + Clone {
        self.entries.iter().map(|entry| &entry.node)
    }

    fn position(&self, key: &str) -> Option<usize> {
        match &self.index {
            Some(index) => index.get(key).copied(),
            None => self.entries.iter().position(|entry| entry.key == key),
        }
    }

    fn push(&mut self, entry: MapEntry) {
        if let Some(index) = &mut self.index {
            index.insert(entry.key.clone(), self.entries.len());
        }
        self.entries.push(entry);
        if self.index.is_none() {
            self.reindex();
        }
    }

    fn reindex(&mut self) {
        let positions = self.entries.iter().enumerate().map(|(at, entry)| (entry.key.clone(), at));
        self.index = (self.entries.len() > MAX_LINEAR_SEARCH).then(|| Box::new(positions.collect()));
    }
}

/// Order and positions do not count.
impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(key, node)| other.get(key) == Some(node))
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl IntoIterator for Map {
    type Item = MapEntry;
    type IntoIter = std::vec::IntoIter<MapEntry>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

impl FromIterator<MapEntry> for Map {
    fn from_iter<I: IntoIterator<Item = MapEntry>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut map = Self { entries: Vec::with_capacity(entries.size_hint().0), index: None };
        for entry in entries {
            map.insert_entry(entry);
        }
        map
    }
}

impl<K: Into<Text>, N: Into<Node>> FromIterator<(K, N)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, N)>>(pairs: I) -> Self {
        pairs.into_iter().map(|(key, node)| MapEntry { key: key.into(), key_span: None, node: node.into() }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_map_finds_its_keys_after_removals() {
        let mut map: Map = (0..100).map(|n| (format!("k{n}"), n)).collect();
        map.remove("k3");
        map.retain(|key, _| key != "k50");
        map.remove("k10");
        for n in 0..100 {
            let expected = (![3, 10, 50].contains(&n)).then_some(n);
            assert_eq!(map.get(&format!("k{n}")).and_then(Node::as_i64), expected);
        }
    }
}
