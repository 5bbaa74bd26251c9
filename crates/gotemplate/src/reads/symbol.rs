//! What stands in for a value: all that it may be.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use plimsoll_core::diagnostic::Text;
use plimsoll_core::yaml::{Node, Value};

use super::ReadAnalysis;
use super::tree::{PlaceId, ReadStep, Switch};

/// In a text, any part that is not known.
pub(super) const GAP: &str = "\0";
/// What stands for a gap in a text that `tpl` runs, where it has to parse as a key.
pub(super) const ANY_KEY: &str = "plimsollAnyKey";
/// Below this depth, two collections count as equal only if they are the same one.
const HASHED_DEPTH: usize = 4;

#[derive(Clone, Default)]
pub struct Symbol {
    /// Empty for a value that is not set.
    pub(super) possible: Vec<Possible>,
    pub(super) truth: Option<Truth>,
    /// It comes from `and` or `or`, which tested each argument behind the switches before it.
    pub(super) is_tested: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Possible {
    Place(PlaceId),
    /// A scalar, as it prints. It may have [`GAP`]s.
    Text(Text),
    Collection(usize),
}

/// What `if` makes of a value, and the data that decides it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Truth {
    pub is_true: bool,
    pub switch: Switch,
}

impl Truth {
    pub fn negated(self) -> Self {
        Self { is_true: !self.is_true, ..self }
    }
}

/// A map or a list that a template built. Changes only ever add to it.
#[derive(Default)]
pub(super) struct Collection {
    /// A list's keys are its indexes.
    pub entries: BTreeMap<Text, Symbol>,
    /// What it holds under keys that are not known.
    pub others: Symbol,
    /// The maps that were copied or merged into it.
    pub merged: Symbol,
    /// It was given to the templates, and holds all of the data.
    pub is_context: bool,
    pub changes: usize,
}

impl Symbol {
    pub fn text(text: &str) -> Self {
        Self::of(Possible::Text(text.into()))
    }

    /// A value that holds none of the data, or only what has been read whole.
    pub fn unknown() -> Self {
        Self::text(GAP)
    }

    pub(super) fn of(possible: Possible) -> Self {
        Self { possible: vec![possible], ..Self::default() }
    }

    pub(super) fn with_truth(self, truth: Option<Truth>) -> Self {
        Self { truth, ..self }
    }

    /// Makes it either of the two. Returns whether that changed it.
    pub(super) fn add(&mut self, other: &Self) -> bool {
        self.is_tested = false;
        let before = (self.possible.len(), self.truth.take());
        for possible in &other.possible {
            if !self.possible.contains(possible) {
                self.possible.push(possible.clone());
            }
        }
        before != (self.possible.len(), None)
    }

    /// What it may print as.
    pub(super) fn texts(&self) -> Vec<&str> {
        let texts = self.possible.iter().map(|it| if let Possible::Text(text) = it { text.as_str() } else { GAP });
        if self.possible.is_empty() { vec![GAP] } else { texts.collect() }
    }

    pub(super) fn exact_text(&self) -> Option<&Text> {
        if let [Possible::Text(text)] = &self.possible[..] { Some(text).filter(|it| !it.contains(GAP)) } else { None }
    }
}

impl ReadAnalysis<'_> {
    pub(super) fn collect(&mut self, collection: Collection) -> Symbol {
        self.collections.push(collection);
        self.steps += 4;
        Symbol::of(Possible::Collection(self.collections.len() - 1))
    }

    pub(super) fn either<'s>(&mut self, symbols: impl IntoIterator<Item = &'s Symbol>) -> Symbol {
        let mut result = Symbol::default();
        symbols.into_iter().for_each(|symbol| self.widen(&mut result, symbol));
        result
    }

    pub(super) fn widen(&mut self, symbol: &mut Symbol, other: &Symbol) {
        self.steps += symbol.possible.len() * other.possible.len() / 16;
        if !self.is_exhausted() {
            symbol.add(other);
        }
    }

    /// All that it may be, with the maps that were merged into those.
    fn resolve(&mut self, symbol: &Symbol) -> Symbol {
        let (mut all, mut next) = (symbol.clone(), 0);
        while let Some(possible) = all.possible.get(next) {
            let more = match *possible {
                Possible::Collection(id) => {
                    Some(&self.collections[id].merged).filter(|it| !it.possible.is_empty()).cloned()
                }
                Possible::Place(place) => self.added.get(&place).map(|id| Symbol::of(Possible::Collection(*id))),
                Possible::Text(_) => None,
            };
            more.iter().for_each(|more| self.widen(&mut all, more));
            next += 1;
        }
        self.steps += next;
        all
    }

    /// What it holds under a key.
    pub(super) fn get(&mut self, symbol: &Symbol, key: &Text) -> Symbol {
        if key.contains(ANY_KEY) {
            return self.contents(symbol, false);
        }
        let mut found = Vec::new();
        for possible in self.resolve(symbol).possible {
            match possible {
                Possible::Place(place) => found.push(self.get_in_data(place, key)),
                Possible::Text(_) => found.push(Symbol::unknown()),
                Possible::Collection(id) => {
                    let Collection { entries, others, .. } = &self.collections[id];
                    found.extend(
                        entries.get(key).into_iter().chain([others]).filter(|it| !it.possible.is_empty()).cloned(),
                    );
                }
            }
        }
        if found.len() == 1 { found.remove(0) } else { self.either(&found) }
    }

    fn get_in_data(&mut self, place: PlaceId, key: &Text) -> Symbol {
        match key.as_str() {
            "AsMap" if self.tree.is_top(place) => return Symbol::of(Possible::Place(place)),
            "YAML" if self.tree.is_top(place) => self.tree.record(place, self.guard, true),
            _ => {}
        }
        let is_index = key.parse::<usize>().is_ok();
        let place = self.child(place, if is_index { ReadStep::Any } else { ReadStep::Key(key.clone()) });
        let switch = Switch { place, is_compared: false };
        let truth = self.nodes[place.0].map(|node| Truth { is_true: is_true(node), switch });
        Symbol::of(Possible::Place(place)).with_truth(truth)
    }

    /// What it holds under a key that a template has worked out.
    pub(super) fn index(&mut self, symbol: &Symbol, key: &Symbol) -> Symbol {
        self.read_whole(key);
        if let Some(key) = key.exact_text() {
            return self.get(symbol, key);
        }
        let (vague, exact): (Vec<&str>, Vec<&str>) = key.texts().into_iter().partition(|text| text.contains(GAP));
        let mut found: Vec<_> = exact.into_iter().map(|key| self.get(symbol, &key.into())).collect();
        if !vague.is_empty() {
            let is_from_data = key.possible.iter().any(|possible| matches!(possible, Possible::Place(_)));
            found.push(self.contents(symbol, !is_from_data));
        }
        self.either(&found)
    }

    /// Anything that it holds. That each key is there counts as read.
    pub(super) fn items(&mut self, symbol: &Symbol) -> Symbol {
        let items = self.contents(symbol, false);
        self.test(&items);
        items
    }

    /// Whether a loop over it is sure to run.
    pub(super) fn has_items(&self, symbol: &Symbol) -> bool {
        let [Possible::Collection(id)] = symbol.possible[..] else { return false };
        self.collections[id].changes == 0 && !self.collections[id].entries.is_empty()
    }

    fn contents(&mut self, symbol: &Symbol, is_computed: bool) -> Symbol {
        let mut found = Vec::new();
        for possible in self.resolve(symbol).possible {
            match possible {
                Possible::Place(place) => {
                    let step = if is_computed && self.tree.is_top(place) { ReadStep::Computed } else { ReadStep::Any };
                    found.push(Symbol::of(Possible::Place(self.child(place, step))));
                }
                Possible::Text(_) => found.push(Symbol::unknown()),
                Possible::Collection(id) => {
                    let Collection { entries, others, .. } = &self.collections[id];
                    found.extend(entries.values().chain([others]).cloned());
                }
            }
        }
        self.steps += found.len();
        self.either(&found)
    }

    /// A template asks whether it is set, or of which type it is.
    pub(super) fn test(&mut self, symbol: &Symbol) {
        if symbol.is_tested {
            return;
        }
        for possible in self.resolve(symbol).possible {
            if let Possible::Place(place) = possible {
                self.tree.record(place, self.guard, false);
            }
        }
    }

    pub(super) fn read_whole(&mut self, symbol: &Symbol) {
        self.read_all_of(symbol, true);
    }

    /// For the argument of a template that cannot be followed. Its context is that of all the others.
    pub(super) fn read_whole_but_contexts(&mut self, symbol: &Symbol) {
        self.read_all_of(symbol, false);
    }

    fn read_all_of(&mut self, symbol: &Symbol, with_contexts: bool) {
        let (mut pending, mut seen) = (vec![symbol], HashSet::new());
        while let Some(symbol) = pending.pop() {
            self.steps += 1 + symbol.possible.len();
            for possible in &symbol.possible {
                let ids = match possible {
                    Possible::Place(place) => {
                        self.tree.record(*place, self.guard, true);
                        self.added_below.get(place).map_or(&[][..], Vec::as_slice)
                    }
                    Possible::Collection(id) => std::slice::from_ref(id),
                    Possible::Text(_) => &[],
                };
                self.steps += ids.len();
                for id in ids.iter().filter(|id| seen.insert(**id)) {
                    let Collection { entries, others, merged, is_context, .. } = &self.collections[*id];
                    if with_contexts || !is_context {
                        pending.extend(entries.values().chain([others, merged]));
                    }
                }
            }
        }
    }

    /// Equal for two calls that would read the same.
    pub(super) fn fingerprint(&mut self, name: &str, symbol: &Symbol) -> u64 {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        let mut pending = vec![(symbol, 0)];
        while let Some((symbol, depth)) = pending.pop().filter(|_| self.steps <= super::MAX_STEPS) {
            self.steps += 1 + symbol.possible.len();
            (symbol.possible.len(), symbol.truth).hash(&mut hasher);
            for possible in &symbol.possible {
                let Possible::Collection(id) = *possible else {
                    possible.hash(&mut hasher);
                    continue;
                };
                let Collection { entries, others, merged, is_context, changes } = &self.collections[id];
                if *is_context || depth == HASHED_DEPTH {
                    (id, changes).hash(&mut hasher);
                } else {
                    entries.keys().for_each(|key| key.hash(&mut hasher));
                    pending.extend(entries.values().chain([others, merged]).map(|inner| (inner, depth + 1)));
                }
            }
        }
        hasher.finish()
    }
}

/// Whether `if` would take it as true.
pub fn is_true(node: &Node) -> bool {
    match &node.value {
        Value::Map(map) => !map.is_empty(),
        Value::List(items) => !items.is_empty(),
        Value::String(text) => !text.is_empty(),
        Value::Bool(value) => *value,
        _ => node.as_f64().is_some_and(|number| number != 0.0),
    }
}
