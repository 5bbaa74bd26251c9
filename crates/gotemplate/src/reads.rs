//! Finds which parts of their data templates can read, in every branch, without running them.
//!
//! It walks the templates with a [`Symbol`] in place of each value: the places in the data that the value may have come
//! from. A place is read whole once it is printed, or given to a function that `functions` does not follow. The data
//! itself only decides which branches are not taken, so that a read in such a branch can name its switch.

mod change;
mod functions;
mod symbol;
mod tree;
mod walk;

use std::collections::{BTreeSet, HashMap, HashSet};

use plimsoll_core::diagnostic::{Path, PathStep, Text};
use plimsoll_core::yaml::Node;
use symbol::{Collection, Possible};
pub use symbol::{Symbol, is_true};
use tree::{Guard, PlaceId, ReadStep, Switch};
pub use tree::{ReadCursor, ReadTree, ReadVerdict, ValueSwitch};

use super::Engine;
use crate::parse::SyntaxErrors;

/// Past this the analysis gives up. The largest charts take a few hundred thousand.
const MAX_STEPS: usize = 3_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Branches {
    All,
    /// Not those that a switch keeps from being taken.
    Taken,
}

pub struct ReadAnalysis<'a> {
    branches: Branches,
    engine: &'a Engine<'a>,
    tree: ReadTree,
    /// What the data has at each place of the tree, if that is known.
    nodes: Vec<Option<&'a Node>>,
    collections: Vec<Collection>,
    /// What templates have put into the data: the collection that lies over a place, and all those at or below it.
    added: HashMap<PlaceId, usize>,
    added_below: HashMap<PlaceId, Vec<usize>>,
    /// The switch that keeps the present branch from being taken.
    guard: Guard,
    /// The data that the present file was given.
    top: PlaceId,
    /// The calls that need not be walked again: a hash of the template and its argument, and the guard.
    walked: HashSet<(u64, Guard)>,
    running: Vec<Text>,
    /// The oldest collection that the running template has changed.
    oldest_changed: usize,
    /// What `tpl` was given as its dot, and the string literals that it may run.
    tpl_dots: Vec<(u64, Symbol)>,
    tpl_literals: BTreeSet<Text>,
    steps: usize,
}

impl<'a> ReadAnalysis<'a> {
    pub fn new(engine: &'a Engine<'a>, data: &'a Node, branches: Branches) -> Self {
        Self {
            branches,
            engine,
            tree: ReadTree::new(engine.sources.clone()),
            nodes: vec![Some(data)],
            collections: Vec::new(),
            added: HashMap::new(),
            added_below: HashMap::new(),
            guard: None,
            top: PlaceId::ROOT,
            walked: HashSet::new(),
            running: Vec::new(),
            oldest_changed: usize::MAX,
            tpl_dots: Vec::new(),
            tpl_literals: BTreeSet::new(),
            steps: 0,
        }
    }

    /// The data at `path`, as something that templates are given.
    pub fn data(&mut self, path: &Path) -> Symbol {
        let place = self.place(path);
        self.tree.mark_top(place);
        Symbol::of(Possible::Place(place))
    }

    /// A map that templates are given, and that they pass on to each other.
    pub fn context<K: Into<Text>>(&mut self, entries: impl IntoIterator<Item = (K, Symbol)>) -> Symbol {
        let entries = entries.into_iter().map(|(key, symbol)| (key.into(), symbol)).collect();
        self.collect(Collection { entries, is_context: true, ..Collection::default() })
    }

    /// What follows belongs to the data at `path`. With `switch`, none of it runs, because of the value there.
    pub fn enter(&mut self, path: &Path, switch: Option<&Path>) {
        self.top = self.place(path);
        self.guard = switch.map(|switch| Switch { place: self.place(switch), is_compared: false });
    }

    /// Records that something other than a template reads the data at `path`.
    pub fn read(&mut self, path: &Path) {
        let place = self.place(path);
        self.tree.record(place, self.guard, true);
    }

    pub fn walk_template(&mut self, name: &str, dot: &Symbol) {
        self.include(name, dot);
    }

    /// Walks each text with each dot that `tpl` has been given since the last call. Which text reaches which `tpl`
    /// is not followed, since templates build them in too many ways.
    pub fn walk_tpl_texts<'t>(&mut self, texts: impl FnOnce() -> BTreeSet<&'t str>) {
        let literals = std::mem::take(&mut self.tpl_literals);
        if self.tpl_dots.is_empty() {
            return;
        }
        let texts = texts();
        let texts = texts.iter().copied().chain(literals.iter().map(Text::as_str));
        let parsed: Vec<_> =
            texts.filter_map(|text| self.engine.parse_inline(text, SyntaxErrors::Dropped).ok()).collect();
        let mut next = 0;
        while let Some((_, dot)) = self.tpl_dots.get(next).filter(|_| !self.is_exhausted()).cloned() {
            for inline in &parsed {
                inline.definitions.values().for_each(|template| self.walk(template, &dot));
                self.walk(&inline.main, &dot);
            }
            next += 1;
        }
        self.tpl_dots.clear();
    }

    /// `None` if the templates were too much work to follow.
    pub fn finish(self) -> Option<ReadTree> {
        (!self.is_exhausted()).then_some(self.tree)
    }

    fn is_skipped(&self) -> bool {
        self.guard.is_some() && self.branches == Branches::Taken
    }

    fn is_exhausted(&self) -> bool {
        self.steps > MAX_STEPS
    }

    fn place(&mut self, path: &Path) -> PlaceId {
        path.steps().iter().fold(PlaceId::ROOT, |place, step| match step {
            PathStep::Key(key) => self.child(place, ReadStep::Key(key.clone())),
            PathStep::Index(_) => self.child(place, ReadStep::Any),
        })
    }

    fn child(&mut self, parent: PlaceId, step: ReadStep) -> PlaceId {
        let node = match &step {
            ReadStep::Key(key) => self.nodes[parent.0].map(|node| &node[key.as_str()]),
            ReadStep::Any | ReadStep::Computed => None,
        };
        let child = self.tree.child(parent, step);
        if child.0 == self.nodes.len() {
            self.nodes.push(node);
            self.steps += 10;
        }
        child
    }
}
