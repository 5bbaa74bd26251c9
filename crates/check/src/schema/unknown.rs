//! Finds the field that an unknown one was meant to be: another spelling, or the same name at another level.

use std::collections::VecDeque;

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep, suggest};
use plimsoll_core::yaml::Node;

use super::Schema;
use super::builtin::object_meta;
use super::fault::key_span;

/// How many levels up and down a misplaced field is looked for, and in how many maps at most.
const FARTHEST: usize = 4;
const MOST_SEARCHED: usize = 500;

pub struct UnknownField {
    pub diagnostic: Diagnostic,
    /// Where the value should have gone.
    pub meant: Option<Path>,
}

impl Schema {
    /// Explains the unknown field at `path` in `root`, an object of this schema.
    pub fn explain_unknown(&self, root: &Node, path: &Path) -> UnknownField {
        let mut diagnostic = Diagnostic::error(Code::UnknownField, format!("{path} is not a known field"))
            .at(root.locate(path))
            .at(key_span(root, path))
            .field(path.clone());
        let (Some(PathStep::Key(name)), Some(parent)) = (path.steps().last(), path.parent()) else {
            return UnknownField { diagnostic, meant: None };
        };
        let known: Vec<_> = self.within(&parent).into_iter().flat_map(Self::names).collect();
        let unset = known.iter().copied().filter(|known| root.at(&parent.join(*known)).is_none());
        let misplaced = || self.nearest(name, &parent, root.at(path));
        let (help, meant) = if let Some(spelling) = suggest(name, unset) {
            (format!("did you mean `{spelling}`?"), Some(parent.join(spelling)))
        } else if let Some(home) = misplaced() {
            let place = if home.is_root() { "at the top level".into() } else { format!("under {home}") };
            (format!("`{name}` belongs {place}"), Some(home.join(name)))
        } else if let Some(spelling) = suggest(name, known.iter().copied()) {
            (format!("did you mean `{spelling}`, which is already set?"), Some(parent.join(spelling)))
        } else if (1..=12).contains(&known.len()) {
            (format!("the fields here are: {}", known.join(", ")), None)
        } else {
            ("remove it, or check that the schema is as new as the field".into(), None)
        };
        diagnostic.help = Some(help);
        UnknownField { diagnostic, meant }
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

    fn names(&self) -> impl Iterator<Item = &str> {
        let implied =
            super::OBJECT_FIELDS.into_iter().filter(|name| self.is_resource && !self.properties.contains_key(*name));
        implied.chain(self.properties.keys().map(AsRef::as_ref))
    }

    /// The map closest to `start` that has a field `name` able to hold `value`.
    fn nearest(&self, name: &str, start: &Path, value: Option<&Node>) -> Option<Path> {
        let fits = |field: &Self| value.is_none_or(|value| value.is_null() || field.admits_type_of(value));
        // Each entry is a map's path, its distance, and whether the search may still go up from it.
        let mut queue = VecDeque::from([(start.clone(), 0, true)]);
        for _ in 0..MOST_SEARCHED {
            let (path, distance, rising) = queue.pop_front()?;
            let Some(schema) = self.within(&path) else { continue };
            let declared = distance > 0 && schema.names().any(|known| known == name);
            if declared && !schema.is_object_field(name) && schema.child(&name.into()).is_some_and(fits) {
                return Some(path);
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
        None
    }
}
