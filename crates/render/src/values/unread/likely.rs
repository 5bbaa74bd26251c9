//! Guesses which key an unread one was meant to be: a misspelling, the same key at another level, or a similar name.

use std::collections::BTreeSet;

use plimsoll_core::diagnostic::{Path, PathStep, Text, is_slip, nearest, suggest};
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::{ReadCursor, ReadVerdict};

use crate::package::chart::{Chart, Declared};
use crate::values::ValueReads;

const MAX_KNOWN: usize = 20_000;
const MAX_DEPTH: usize = 8;
const MAX_GUESSES: usize = 3;
/// How many levels a key may have moved.
const MAX_MOVE: usize = 2;
/// Two names are similar if they share this many letters at one end, as `replicas` and `replicaCount` do.
const SHARED_LETTERS: usize = 6;

/// The keys that a chart reads.
pub struct KnownKeys<'a> {
    reads: &'a ValueReads,
    /// Each with its last key in lower case, without `_` and `-`.
    paths: Vec<(Path, String)>,
}

impl<'a> KnownKeys<'a> {
    pub fn of(reads: &'a ValueReads, chart: &Chart) -> Self {
        let mut known = Self { reads, paths: Vec::new() };
        known.add(&Path::root(), &reads.at(&Path::root()), Some(&Declared::of(chart)));
        known
    }

    fn add(&mut self, parent: &Path, cursor: &ReadCursor<'a>, declared: Option<&Declared<'_>>) {
        let declared_keys = declared.into_iter().flat_map(Declared::keys);
        for key in BTreeSet::from_iter(cursor.keys().map(Text::as_str).chain(declared_keys)) {
            let path = parent.join(key);
            let inner = self.reads.step(cursor, &path);
            if !inner.is_unread_unless_computed() && self.paths.len() < MAX_KNOWN {
                self.paths.push((path.clone(), fold(key)));
                if path.steps().len() < MAX_DEPTH {
                    self.add(&path, &inner, declared.and_then(|declared| declared.get(key)).as_ref());
                }
            }
        }
    }

    pub fn likely(&self, path: &Path, given: &Node) -> Vec<Path> {
        let (Some(parent), Some(key)) = (path.parent(), path.last_key()) else { return Vec::new() };
        let nested = parent.concat(&key.split('.').collect());
        if self.paths.iter().any(|(known, _)| *known == nested) {
            return vec![nested];
        }
        let cursor = self.reads.at(&parent);
        let is_sibling = |known: &&Path| known.steps().split_last().is_some_and(|(_, above)| above == parent.steps());
        let known = self.paths.iter().map(|(known, _)| known).filter(is_sibling).filter_map(Path::last_key);
        let siblings = BTreeSet::from_iter(known.chain(cursor.keys().map(Text::as_str)));
        // `minAvailable` is few edits from `maxUnavailable`, and no misspelling of it.
        let may_be_meant = |sibling: &&str| sibling.len().abs_diff(key.len()) <= 1 || sibling.get(..3) == key.get(..3);
        let misspelt = suggest(key, siblings.iter().copied().filter(may_be_meant));
        let is_in_list = path.steps().iter().any(|step| matches!(step, PathStep::Index(_)));
        let moved = if is_in_list { Vec::new() } else { self.moved(path, key, given) };
        match misspelt {
            // A name that is nearly the same counts for more than the same name elsewhere.
            Some(meant) if moved.is_empty() || meant.len().abs_diff(key.len()) <= 1 => vec![parent.join(meant)],
            _ => {
                let fitting = siblings.into_iter().filter(|sibling| self.fits(&parent.join(*sibling), given));
                let Some(sibling) = similar(key, fitting) else { return moved };
                // Beside a similar sibling, the same name counts only if it is one level away and in use.
                let is_rival = |known: &Path| {
                    known.steps().len().abs_diff(path.steps().len()) == 1
                        && self.reads.at(known).verdict() == ReadVerdict::Read
                };
                std::iter::once(parent.join(sibling)).chain(moved.into_iter().filter(is_rival)).collect()
            }
        }
    }

    /// Whether the key at `path` can only have been `meant`.
    pub fn is_sure(&self, path: &Path, meant: &Path, given: &Node) -> bool {
        let (Some(parent), Some(key), Some(name)) = (path.parent(), path.last_key(), meant.last_key()) else {
            return false;
        };
        let is_list = |node: &Node| node.as_list().is_some();
        let default = self.reads.values.at(meant);
        let has_same_shape =
            default.is_none_or(|it| (is_list(it), it.is_container()) == (is_list(given), given.is_container()));
        if meant.parent().as_ref() == Some(&parent) {
            let known = self.paths.iter().map(|(known, _)| known).filter(|it| it.parent().as_ref() == Some(&parent));
            let is_only = nearest(key, known.filter_map(Path::last_key).chain([name])) == [name];
            let has_no_rival = fold(key) == fold(name) || self.moved(path, key, given).is_empty();
            return has_same_shape && is_only && is_slip(key, name) && has_no_rival;
        }
        // A key that moves up would apply to more than the section that it was written in.
        let is_only = || self.paths.iter().filter(|(_, other)| *other == fold(key)).count() == 1;
        has_same_shape
            && (*meant == parent.concat(&key.split('.').collect()) || (meant.starts_with(&parent) && is_only()))
    }

    /// The nearest keys of the same name whose path has all the steps of this one, or the reverse.
    fn moved(&self, path: &Path, key: &str, given: &Node) -> Vec<Path> {
        let (own, folded) = (path.steps(), fold(key));
        // Every section has one of these, so another says nothing.
        let is_common = matches!(key, "enabled" | "create" | "name");
        let same_name = self.paths.iter().filter(|(_, name)| *name == folded && !is_common).map(|(known, _)| known);
        let distance = |known: &Path| {
            let [a, b] = [own, known.steps()].map(|steps| &steps[..steps.len() - 1]);
            let levels = a.len().abs_diff(b.len());
            ((is_within(a, b) || is_within(b, a)) && levels <= MAX_MOVE && self.fits(known, given)).then_some(levels)
        };
        let ranked = Vec::from_iter(same_name.filter_map(|known| Some((distance(known)?, known))));
        let least = ranked.iter().map(|(distance, _)| *distance).min();
        let mut best = Vec::from_iter(ranked.into_iter().filter(|(distance, _)| Some(*distance) == least));
        best.sort_by_cached_key(|(_, known)| self.reads.at(known).verdict() != ReadVerdict::Read);
        best.into_iter().take(MAX_GUESSES).map(|(_, known)| known.clone()).collect()
    }

    /// Whether the value would be read if it stood at `path`.
    fn fits(&self, path: &Path, given: &Node) -> bool {
        let cursor = self.reads.at(path);
        let default = self.reads.values.at(path);
        match given.as_map() {
            Some(map) => {
                default.is_none_or(|default| default.as_map().is_some())
                    && map.keys().any(|key| cursor.step(&key.into()).verdict() != ReadVerdict::Never)
            }
            None => cursor.keys().next().is_none() && default.is_none_or(|default| default.fields().next().is_none()),
        }
    }
}

fn similar<'k>(key: &str, siblings: impl Iterator<Item = &'k str>) -> Option<&'k str> {
    let own = fold(key);
    let shared = |sibling: &str| {
        let other = fold(sibling);
        let start = own.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
        let end = own.bytes().rev().zip(other.bytes().rev()).take_while(|(a, b)| a == b).count();
        let end = if other.len() < own.len() { end } else { 0 };
        // Nearly all of the shorter name, so that `extraEnv` is not taken for `extraVolumes`.
        Some(start.max(end)).filter(|shared| *shared >= SHARED_LETTERS && shared + 1 >= own.len().min(other.len()))
    };
    let scored = siblings.filter_map(|sibling| Some((shared(sibling)?, sibling)));
    scored.max_by_key(|(shared, sibling)| (*shared, std::cmp::Reverse(sibling.len()))).map(|(_, sibling)| sibling)
}

/// Whether `long` has the steps of `short`, in order.
fn is_within(short: &[PathStep], long: &[PathStep]) -> bool {
    let mut rest = long.iter();
    short.iter().all(|step| rest.any(|other| other == step))
}

fn fold(key: &str) -> String {
    key.replace(['_', '-'], "").to_lowercase()
}
