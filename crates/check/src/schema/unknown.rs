//! Finds the field that an unknown one was meant to be: another spelling, or the same name at another level.

use std::cell::LazyCell;
use std::collections::VecDeque;

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep, Rewrite, is_slip, nearest};
use plimsoll_core::yaml::Node;

use super::Schema;
use super::builtin::object_meta;
use super::fault::key_span;

/// How many levels up and down a misplaced field is looked for, and in how many maps at most.
const FARTHEST: usize = 4;
const MOST_SEARCHED: usize = 500;
const MOST_OFFERED: usize = 5;

pub struct UnknownField {
    pub diagnostic: Diagnostic,
    /// Where the value should have gone.
    pub meant: Option<Path>,
}

impl Schema {
    /// Explains the unknown field at `path` in `root`, an object of this schema.
    pub fn explain_unknown(&self, root: &Node, path: &Path) -> UnknownField {
        let diagnostic = Diagnostic::error(Code::UnknownField, format!("{path} is not a known field"))
            .at(root.locate(path))
            .at(key_span(root, path))
            .field(path.clone());
        let (Some(PathStep::Key(name)), Some(parent)) = (path.steps().last(), path.parent()) else {
            return UnknownField { diagnostic, meant: None };
        };
        let known: Vec<_> = self.within(&parent).into_iter().flat_map(Self::names).collect();
        let unset = known.iter().copied().filter(|known| root.at(&parent.join(*known)).is_none());
        let homes = LazyCell::new(|| self.homes(name, &parent, root.at(path)));
        let move_to = |home: &Path, name: &str| Rewrite::Key { from: path.clone(), to: home.join(name) };
        let mut corrections = Vec::new();
        let (help, meant) = if let spellings @ &[spelling, ..] = &nearest(name, unset)[..] {
            let fits = self.within(&parent.join(spelling)).is_some_and(|field| field.can_hold(root.at(path)));
            let is_sure = fits && is_slip(name, spelling) && nearest(name, known.iter().copied()) == [spelling];
            corrections.extend(spellings.iter().map(|spelling| move_to(&parent, spelling).sure_if(is_sure)));
            // A container's `port` is near its `ports`, and also a field of its probes.
            let rivals = homes.iter().filter(|home| is_open(root, home, name) && is_in_line(home, &parent));
            corrections.extend(rivals.map(|home| move_to(home, name).guess()));
            (format!("did you mean `{spelling}`?"), Some(parent.join(spelling)))
        } else if let Some(home) = homes.first() {
            let is_sure = is_open(root, home, name) && is_in_line(home, &parent) && !picks_an_item(root, home, &parent);
            let rivals = homes[1..].iter().filter(|other| !is_sure || root.at(other).is_some());
            let offered = [home].into_iter().chain(rivals).take(MOST_OFFERED);
            corrections.extend(offered.map(|home| move_to(home, name).sure_if(is_sure)));
            let place = if home.is_root() { "at the top level".into() } else { format!("under {home}") };
            (format!("`{name}` belongs {place}"), Some(home.join(name)))
        } else if let spellings @ &[spelling, ..] = &nearest(name, known.iter().copied())[..] {
            corrections.extend(spellings.iter().map(|spelling| move_to(&parent, spelling).guess()));
            (format!("did you mean `{spelling}`, which is already set?"), Some(parent.join(spelling)))
        } else if (1..=12).contains(&known.len()) {
            (format!("the fields here are: {}", known.join(", ")), None)
        } else {
            ("remove it, or check that the schema is as new as the field".into(), None)
        };
        UnknownField { diagnostic: diagnostic.help(help).correct(corrections), meant }
    }

    /// Like [`Schema::at`], but `metadata` has all its fields whatever a CRD declares of it.
    pub fn within(&self, path: &Path) -> Option<&Self> {
        path.steps().iter().try_fold(self, Self::child)
    }

    fn child(&self, step: &PathStep) -> Option<&Self> {
        match step {
            PathStep::Key(key) if self.is_resource && key == "metadata" => Some(object_meta()),
            _ => self.step(step),
        }
    }

    /// The keys of its fields.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let implied =
            super::OBJECT_FIELDS.into_iter().filter(|name| self.is_resource && !self.properties.contains_key(*name));
        implied.chain(self.properties.keys().map(AsRef::as_ref))
    }

    fn can_hold(&self, value: Option<&Node>) -> bool {
        value.is_none_or(|value| value.is_null() || self.admits_type_of(value))
    }

    /// The maps around `start` that have a field `name` able to hold `value`, the closest first.
    fn homes(&self, name: &str, start: &Path, value: Option<&Node>) -> Vec<Path> {
        let (fits, mut homes) = (|field: &Self| field.can_hold(value), Vec::new());
        // Each entry is a map's path, its distance, and whether the search may still go up from it.
        let mut queue = VecDeque::from([(start.clone(), 0, true)]);
        for _ in 0..MOST_SEARCHED {
            let Some((path, distance, rising)) = queue.pop_front() else { break };
            let Some(schema) = self.within(&path) else { continue };
            let declared = distance > 0 && schema.names().any(|known| known == name);
            if declared && !schema.is_object_field(name) && schema.child(&name.into()).is_some_and(fits) {
                homes.push(path.clone());
            }
            if distance == FARTHEST {
                continue;
            }
            if let Some(mut above) = path.parent().filter(|_| rising) {
                if matches!(path.steps().last(), Some(PathStep::Index(_))) {
                    above.pop();
                }
                queue.push_back((above, distance + 1, true));
            }
            // The user writes neither `status` nor the bookkeeping in `metadata`.
            for key in schema.names().filter(|key| !matches!(*key, "status" | "managedFields" | "ownerReferences")) {
                let Some(child) = schema.child(&key.into()) else { continue };
                if !child.items.as_deref().unwrap_or(child).properties.is_empty() {
                    let below = path.join(key);
                    if !start.starts_with(&below) {
                        queue.push_back((
                            if child.items.is_some() { below.join(0) } else { below },
                            distance + 1,
                            false,
                        ));
                    }
                }
            }
        }
        homes
    }
}

/// Whether the object has the map `home`, and `name` is not set in it.
fn is_open(root: &Node, home: &Path, name: &str) -> bool {
    root.at(home).is_some_and(|map| map.as_map().is_some() && map.get(name).is_none())
}

/// Whether one map is inside the other, as after a slip of indentation.
fn is_in_line(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

/// Whether the way from `start` to `home` enters or leaves one of several items of a list.
fn picks_an_item(root: &Node, home: &Path, start: &Path) -> bool {
    let (inner, outer) = if home.starts_with(start) { (home, start) } else { (start, home) };
    let mut between = std::iter::successors(inner.parent(), Path::parent).take_while(|path| path.starts_with(outer));
    between.any(|path| root.at(&path).is_some_and(|list| list.items().len() > 1))
}
