//! The places in the data that templates name, and how each is read.

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Path, PathStep, Source, Span, Text};

use crate::syntax::At;

/// A place that is read behind more switches than this keeps the first of them.
const MAX_GUARDS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct PlaceId(pub usize);

impl PlaceId {
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ReadStep {
    Key(Text),
    /// Each key or item, as in `range`.
    Any,
    /// One key at the top of the data, whose name the templates work out.
    Computed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Switch {
    pub place: PlaceId,
    pub is_compared: bool,
}

/// `None` in a branch that may be taken.
pub(super) type Guard = Option<Switch>;

/// A value that keeps a branch from being taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueSwitch {
    pub path: Path,
    /// Whether the branch compares it with something, and does not just ask if it is set.
    pub is_compared: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReadVerdict {
    Read,
    /// Only in branches that these keep from being taken.
    Behind(Vec<ValueSwitch>),
    Never,
}

#[derive(Default)]
struct Place {
    parent: Option<(PlaceId, ReadStep)>,
    children: BTreeMap<ReadStep, PlaceId>,
    is_top: bool,
    /// Where it, or anything in it, is read.
    reached: Vec<Guard>,
    /// Where all of it is read.
    whole: Vec<Guard>,
    /// Each with the index of its file.
    named_at: Vec<(u32, At)>,
}

pub struct ReadTree {
    places: Vec<Place>,
    sources: Vec<Arc<Source>>,
    /// By the index of a place.
    miscased: BTreeMap<usize, Text>,
}

impl ReadTree {
    pub fn root(&self) -> ReadCursor<'_> {
        ReadCursor { tree: self, places: vec![PlaceId::ROOT], above: Vec::new() }
    }

    /// Each text of the data that a template compares with the same text in another case, and that other text.
    pub fn miscased(&self) -> impl Iterator<Item = (Path, &Text)> {
        self.miscased.iter().map(|(place, literal)| (self.path(PlaceId(*place)), literal))
    }

    pub(super) fn mark_miscased(&mut self, place: PlaceId, literal: &str) {
        self.miscased.entry(place.0).or_insert_with(|| literal.into());
    }

    pub(super) fn new(sources: Vec<Arc<Source>>) -> Self {
        Self { places: vec![Place::default()], sources, miscased: BTreeMap::new() }
    }

    pub(super) fn child(&mut self, parent: PlaceId, step: ReadStep) -> PlaceId {
        if let Some(child) = self.places[parent.0].children.get(&step) {
            return *child;
        }
        let child = PlaceId(self.places.len());
        self.places[parent.0].children.insert(step.clone(), child);
        self.places.push(Place { parent: Some((parent, step)), ..Place::default() });
        child
    }

    pub(super) fn children(&self, place: PlaceId) -> impl Iterator<Item = PlaceId> + '_ {
        self.places[place.0].children.values().copied()
    }

    pub(super) fn mark_top(&mut self, place: PlaceId) {
        self.places[place.0].is_top = true;
    }

    pub(super) fn is_top(&self, place: PlaceId) -> bool {
        self.places[place.0].is_top
    }

    pub(super) fn name(&mut self, place: PlaceId, file: u32, at: At) {
        self.places[place.0].named_at.push((file, at));
    }

    pub(super) fn record(&mut self, place: PlaceId, guard: Guard, is_whole: bool) {
        // Helpers that look a value up by its path do this. Taken at its word, it would make every key a read one.
        if matches!(self.places[place.0].parent, Some((_, ReadStep::Computed))) {
            return;
        }
        if is_whole {
            add(&mut self.places[place.0].whole, guard);
        }
        let mut next = Some(place);
        while let Some(place) = next.map(|place| &mut self.places[place.0]) {
            next = place.parent.as_ref().map(|(parent, _)| *parent).filter(|_| add(&mut place.reached, guard));
        }
    }

    /// The place and all above it, if only keys lead to it.
    pub(super) fn exact_lineage(&self, mut place: PlaceId) -> Option<Vec<PlaceId>> {
        let mut lineage = vec![place];
        while let Some((parent, step)) = &self.places[place.0].parent {
            step.key()?;
            place = *parent;
            lineage.push(place);
        }
        Some(lineage)
    }

    fn path(&self, place: PlaceId) -> Path {
        let parent = |place: &PlaceId| self.places[place.0].parent.as_ref();
        let steps = std::iter::successors(parent(&place), |(above, _)| parent(above));
        let keys: Vec<_> = steps.filter_map(|(_, step)| step.key()).collect();
        keys.into_iter().rev().collect()
    }
}

impl ReadStep {
    fn key(&self) -> Option<&Text> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

/// Whether it was new.
fn add(guards: &mut Vec<Guard>, guard: Guard) -> bool {
    let is_new = !guards.contains(&None) && !guards.contains(&guard) && (guard.is_none() || guards.len() < MAX_GUARDS);
    if is_new {
        guards.push(guard);
    }
    is_new
}

/// What templates read at one path of the data.
#[derive(Clone)]
pub struct ReadCursor<'a> {
    tree: &'a ReadTree,
    /// All that the path matches.
    places: Vec<PlaceId>,
    /// Where something that holds it is read whole.
    above: Vec<Guard>,
}

impl<'a> ReadCursor<'a> {
    pub fn step(&self, step: &PathStep) -> Self {
        let key = if let PathStep::Key(key) = step { Some(ReadStep::Key(key.clone())) } else { None };
        let steps = [key, Some(ReadStep::Any), Some(ReadStep::Computed)];
        let children = |place: &'a Place| steps.iter().flatten().filter_map(move |step| place.children.get(step));
        let mut above = Vec::new();
        self.whole().for_each(|guard| _ = add(&mut above, guard));
        Self { tree: self.tree, places: self.places().flat_map(children).copied().collect(), above }
    }

    pub fn at(&self, path: &Path) -> Self {
        path.steps().iter().fold(self.clone(), |cursor, step| cursor.step(step))
    }

    /// For data that templates also see at another path.
    pub fn join(&mut self, other: Self) {
        self.places.extend(other.places);
        other.above.into_iter().for_each(|guard| _ = add(&mut self.above, guard));
    }

    /// Of the value itself, or of anything in it.
    pub fn verdict(&self) -> ReadVerdict {
        let guards = self.places().flat_map(|place| &place.reached).chain(&self.above);
        let public =
            |switch: Switch| ValueSwitch { path: self.tree.path(switch.place), is_compared: switch.is_compared };
        match guards.copied().collect::<Option<Vec<Switch>>>() {
            None => ReadVerdict::Read,
            Some(switches) if switches.is_empty() => ReadVerdict::Never,
            Some(switches) => ReadVerdict::Behind(switches.into_iter().map(public).collect()),
        }
    }

    /// Whether all that it holds is read, in a branch that may be taken.
    pub fn is_read_whole(&self) -> bool {
        self.whole().any(|guard| guard.is_none())
    }

    /// Whether nothing reads it, unless it is the key that a template works out at the top of the data.
    pub fn is_unread_unless_computed(&self) -> bool {
        let is_computed = |place: &Place| matches!(place.parent, Some((_, ReadStep::Computed)));
        self.above.is_empty() && self.places().all(|place| is_computed(place) || place.reached.is_empty())
    }

    /// The keys in it that templates read by name.
    pub fn keys(&self) -> impl Iterator<Item = &'a Text> + '_ {
        let children = self.places().flat_map(|place| &place.children);
        children.filter(|(_, child)| !self.tree.places[child.0].reached.is_empty()).filter_map(|(step, _)| step.key())
    }

    /// Where the templates' files name it, with repeats.
    pub fn spans(&self) -> impl Iterator<Item = Span> + '_ {
        let named = self.places().flat_map(|place| &place.named_at);
        named.filter_map(|(file, at)| Some(self.tree.sources.get(*file as usize)?.span(at.range())))
    }

    fn places(&self) -> impl Iterator<Item = &'a Place> + '_ {
        self.places.iter().map(|place| &self.tree.places[place.0])
    }

    fn whole(&self) -> impl Iterator<Item = Guard> + '_ {
        self.places().flat_map(|place| &place.whole).chain(&self.above).copied()
    }
}
