//! Sketches what a template prints, without data: the text of all its branches, with a marker where a value goes.
//!
//! A marker is one private-use character, so indenting and trimming treat it like the text that it stands for. This
//! module knows no template language. `walk` sketches Go templates with it.

mod functions;
mod walk;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use plimsoll_core::diagnostic::{Path, Text};
pub use walk::GoSketcher;

const FIRST_MARKER: u32 = 0xF_0000;
const MAX_ALTERNATIVES: usize = 8;
const MAX_PATH_STEPS: usize = 16;
const MAX_SKETCH_SIZE: usize = 1000;
const MAX_STEPS: usize = 3_000_000;
const BYTES_PER_STEP: usize = 32;

/// A value that reaches an expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ValueUse {
    /// A step may be [`Sketch::ANY`].
    pub path: Path,
    /// Unless it is empty, it gets here unchanged, whatever the other values are.
    pub is_certain: bool,
    /// It is written as YAML, and not as text.
    pub is_data: bool,
}

/// All that an expression may give. The default says nothing.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Sketch {
    pub values: Vec<ValueUse>,
    /// It may hold markers.
    pub text: Option<Rc<str>>,
    /// Of a map that a template builds, or of such a list by index.
    pub entries: Rc<BTreeMap<Text, Sketch>>,
    pub is_list: bool,
    /// Whether the markers in its text are less certain than they say.
    is_text_doubted: bool,
    size: usize,
}

impl Sketch {
    /// The step for every item of a list and every key of a map.
    pub const ANY: &str = "*";

    pub fn value(path: Path, is_data: bool) -> Self {
        Self { values: vec![ValueUse { path, is_certain: true, is_data }], ..Self::default() }
    }

    pub fn text(text: &str) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    pub fn map<K: Into<Text>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        let entries = BTreeMap::from_iter(entries.into_iter().map(|(key, entry)| (key.into(), entry)));
        let size = entries.values().map(Self::size).sum();
        if size > MAX_SKETCH_SIZE { Self::default() } else { Self { entries: entries.into(), size, ..Self::default() } }
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self {
            is_list: true,
            ..Self::map(items.into_iter().enumerate().map(|(index, item)| (index.to_string(), item)))
        }
    }

    fn size(&self) -> usize {
        1 + self.size + self.text.as_ref().map_or(0, |text| text.len() / 1024)
    }

    /// Its text, if that is all that it can be.
    pub fn constant(&self) -> Option<&str> {
        self.text.as_deref().filter(|text| self.values.is_empty() && !text.contains(Sketchbook::is_marker))
    }

    /// What is under a key, which may be [`Self::ANY`].
    pub fn get(&self, key: &str) -> Self {
        let shallow = self.values.iter().filter(|value| value.path.steps().len() < MAX_PATH_STEPS);
        let values = shallow.map(|value| ValueUse { path: value.path.join(key), ..*value }).collect();
        let entries = self.entries.iter().filter(|(name, _)| key == Self::ANY || *name == key);
        let own = (!self.values.is_empty()).then(|| Self { values, ..Self::default() });
        Self::any_of(entries.map(|(_, entry)| entry.clone()).chain(own))
    }

    /// What is under a key that an expression gives.
    pub fn index(&self, key: &Self) -> Self {
        match key.constant() {
            Some(key) if self.is_list || key.parse::<usize>().is_err() => self.get(key),
            _ => self.get(Self::ANY).doubted(),
        }
    }

    /// One of several, or all of them merged.
    pub fn any_of(sketches: impl IntoIterator<Item = Self>) -> Self {
        sketches.into_iter().reduce(|first, second| first.or(second).doubted()).unwrap_or_default()
    }

    /// This, or else `fallback`, which leaves this as certain as it was.
    pub fn or(mut self, fallback: Self) -> Self {
        for value in fallback.values {
            match self.values.iter().position(|own| own.path == value.path) {
                Some(same) => self.values[same].is_data |= value.is_data,
                None if self.values.len() < MAX_ALTERNATIVES => {
                    self.values.push(ValueUse { is_certain: false, ..value })
                }
                None => {}
            }
        }
        if !fallback.entries.is_empty() && fallback.entries != self.entries {
            let mut entries = Rc::unwrap_or_clone(std::mem::take(&mut self.entries));
            for (key, entry) in fallback.entries.iter() {
                let joined = Self::any_of(entries.remove(key).into_iter().chain([entry.clone().doubted()]));
                entries.insert(key.clone(), joined);
            }
            let map = Self::map(entries);
            (self.entries, self.size) = (map.entries, map.size);
        }
        let own = self.text.take().filter(|text| !text.is_empty());
        let is_text_doubted = self.is_text_doubted || own.is_none();
        Self { text: own.or(fallback.text), is_text_doubted, is_list: self.is_list || fallback.is_list, ..self }
    }

    pub fn doubted(self) -> Self {
        Self { is_text_doubted: true, ..self }.with_values(&|value| value.is_certain = false)
    }

    /// The same in quotes, which makes text of any value.
    pub fn quoted(self) -> Self {
        let text = self.text.filter(|text| !text.contains('\n'));
        Self { values: self.values, text, is_text_doubted: true, ..Self::default() }
            .with_values(&|value| value.is_data = false)
    }

    fn with_values(mut self, change: &impl Fn(&mut ValueUse)) -> Self {
        self.values.iter_mut().for_each(change);
        if !self.entries.is_empty() {
            let changed = self.entries.iter().map(|(key, entry)| (key.clone(), entry.clone().with_values(change)));
            self.entries = Rc::new(changed.collect());
        }
        self
    }
}

/// What the markers of one package stand for, and what else its templates do to the values.
#[derive(Default)]
pub struct Sketchbook {
    sketches: Vec<Sketch>,
    markers: HashMap<Sketch, char>,
    /// Every value that a template names.
    pub named: BTreeSet<Path>,
    /// The maps that a template changes in place.
    pub changed: BTreeSet<Path>,
    steps: usize,
}

impl Sketchbook {
    /// Stands for text that is not known.
    pub const UNKNOWN: char = '\u{10fffd}';
    /// Follows text in whose place another branch prints something else.
    pub const DOUBT: char = '\u{10fffc}';

    pub fn is_marker(c: char) -> bool {
        u32::from(c) >= FIRST_MARKER
    }

    pub fn marked(&self, marker: char) -> Option<&Sketch> {
        self.sketches.get(u32::from(marker).checked_sub(FIRST_MARKER)? as usize)
    }

    /// What `text` stands for, if it is one marker, perhaps in quotes.
    pub fn sole(&self, text: &str) -> Option<&Sketch> {
        let mut chars = text.trim_matches([' ', '"', '\'', Self::DOUBT]).chars();
        self.marked(chars.next().filter(|_| chars.next().is_none())?)
    }

    /// Counts work. Once it returns false the sketch is incomplete, and the caller stops.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.steps = self.steps.saturating_add(1 + bytes / BYTES_PER_STEP);
        self.is_complete()
    }

    pub fn is_complete(&self) -> bool {
        self.steps <= MAX_STEPS
    }

    /// Like [`Sketch::index`], for a template that names the key.
    pub fn read(&mut self, sketch: &Sketch, key: &Sketch) -> Sketch {
        let found = sketch.index(key);
        self.named.extend(found.values.iter().map(|value| value.path.clone()));
        self.steps += found.values.len();
        found
    }

    pub fn print(&mut self, sketch: &Sketch) -> String {
        if sketch.values.is_empty() && sketch.entries.is_empty() {
            let text = sketch.text.as_deref().map_or(Self::UNKNOWN.into(), String::from);
            return if sketch.is_text_doubted { self.guarded(text, &Sketch::default()) } else { text };
        }
        self.steps += sketch.size;
        let next = char::from_u32(FIRST_MARKER + self.sketches.len() as u32).filter(|next| *next < Self::DOUBT);
        let known = self.markers.get(sketch).copied();
        if let (None, Some(next)) = (known, next) {
            self.markers.insert(sketch.clone(), next);
            self.sketches.push(sketch.clone());
        }
        known.or(next).unwrap_or(Self::UNKNOWN).into()
    }

    /// `text`, if it is printed only when `condition` is true. A value stays certain if it is its own condition.
    pub fn guarded(&mut self, text: String, condition: &Sketch) -> String {
        if !self.spend(text.len()) || text.is_ascii() {
            return text;
        }
        let own = if let [only] = &condition.values[..] { Some(only).filter(|it| it.is_certain) } else { None };
        let doubt = |value: &mut ValueUse| value.is_certain &= own.is_some_and(|own| value.path.starts_with(&own.path));
        let mut guarded = String::with_capacity(text.len());
        for c in text.chars() {
            match self.marked(c).cloned() {
                Some(sketch) => guarded += &self.print(&sketch.with_values(&doubt)),
                None => guarded.push(c),
            }
        }
        guarded
    }

    /// The arms of a branch: one after another if they have lines of their own, and otherwise the most telling.
    pub fn branches(&mut self, mut arms: Vec<String>) -> String {
        arms.retain(|arm| !arm.is_empty());
        if arms.len() < 2 {
            return arms.pop().unwrap_or_default();
        }
        if arms.iter().any(|arm| arm.contains('\n')) {
            let is_open = |all: &str| !all.trim_end_matches(' ').ends_with('\n');
            let join = |all: String, arm: String| if is_open(&all) { all + "\n" + &arm } else { all + &arm };
            return arms.into_iter().reduce(join).unwrap_or_default();
        }
        let Some(first) = arms.iter().find(|arm| self.sole(arm).is_some()) else {
            return format!("{}{}", arms[0], Self::DOUBT);
        };
        let all = Sketch::any_of(arms.iter().filter_map(|arm| self.sole(arm).cloned()));
        first.replace(|c| Self::is_marker(c) && c != Self::DOUBT, &self.print(&all))
    }
}
