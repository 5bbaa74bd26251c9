//! What `set` and the merges do to the maps that they change.

use super::symbol::{Collection, Possible, Symbol};
use super::tree::{PlaceId, ReadStep};
use super::{MAX_STEPS, ReadAnalysis};

impl ReadAnalysis<'_> {
    /// Puts `value` into `target`: under a key, or without one by merging it.
    pub(super) fn change(&mut self, target: &Symbol, key: Option<&Symbol>, value: &Symbol) {
        for possible in &target.possible {
            match *possible {
                Possible::Collection(id) => {
                    if self.put(id, key, value) {
                        self.oldest_changed = self.oldest_changed.min(id);
                    }
                }
                Possible::Place(place) => {
                    match self.collection_over(place) {
                        Some(id) => _ = self.put(id, key, value),
                        None => self.read_whole(value),
                    }
                    let key = key.and_then(Symbol::exact_text);
                    let changed = key.map_or(place, |key| self.child(place, ReadStep::Key(key.clone())));
                    self.forget(changed);
                }
                // It can now be reached in a way that is not followed.
                Possible::Text(_) => self.read_whole_but_contexts(value),
            }
        }
    }

    /// Whether that changed the collection.
    fn put(&mut self, id: usize, key: Option<&Symbol>, value: &Symbol) -> bool {
        let collection = &mut self.collections[id];
        let slot = match key.map(Symbol::exact_text) {
            Some(Some(key)) => collection.entries.entry(key.clone()).or_default(),
            Some(None) => &mut collection.others,
            None => &mut collection.merged,
        };
        self.steps += 1 + slot.possible.len() * value.possible.len() / 16;
        let is_changed = self.steps <= MAX_STEPS && slot.add(value);
        collection.changes += usize::from(is_changed);
        is_changed
    }

    /// What holds the additions to a place. `None` for one that stands for many, such as each item of a list.
    fn collection_over(&mut self, place: PlaceId) -> Option<usize> {
        if !self.added.contains_key(&place) {
            let (lineage, id) = (self.tree.exact_lineage(place)?, self.collections.len());
            self.collect(Collection::default());
            self.added.insert(place, id);
            lineage.into_iter().for_each(|above| self.added_below.entry(above).or_default().push(id));
        }
        self.added.get(&place).copied()
    }

    /// A template has changed the data here, so it no longer tells which branches are taken.
    fn forget(&mut self, place: PlaceId) {
        let mut pending = vec![place];
        while let Some(place) = pending.pop() {
            if self.nodes[place.0].take().is_some() {
                pending.extend(self.tree.children(place));
            }
        }
    }
}
