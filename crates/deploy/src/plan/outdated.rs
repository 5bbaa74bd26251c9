//! The defaults by which an API server shows that it has not yet seen a CRD's change.
//!
//! Such a server refuses a new field, but it fills in an old default without a word.

use plimsoll_check::schema::Schema;
use plimsoll_core::diagnostic::{Path, PathStep};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Where the two schemas would fill in one object differently. Nearly always empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OutdatedDefaults(Vec<Outdated>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Outdated {
    path: Path,
    old: Node,
    /// `None` if the default is gone.
    new: Option<Node>,
}

impl OutdatedDefaults {
    /// `written` is the object before any default.
    pub(super) fn of(written: &Node, old: &Schema, new: &Schema) -> Self {
        let [old, new] = [old, new].map(|schema| {
            let mut defaulted = written.clone();
            schema.apply_defaults(&mut defaulted);
            defaulted
        });
        let mut found = Self::default();
        found.collect(written, &old, &new, &Path::root());
        found
    }

    fn collect(&mut self, written: &Node, old: &Node, new: &Node, at: &Path) {
        let items = old.items().iter().enumerate().map(|(index, item)| (PathStep::Index(index), item));
        for (step, old) in items.chain(old.fields().map(|(key, child)| (key.into(), child))) {
            match (written.step(&step), new.step(&step)) {
                (_, Some(new)) if new == old => {}
                (Some(written), Some(new)) if !written.is_null() => self.collect(written, old, new, &at.join(step)),
                (_, new) => self.0.push(Outdated { path: at.join(step), old: old.clone(), new: new.cloned() }),
            }
        }
    }

    /// The first field in which `stored` has the old default.
    pub fn first_in<'a>(&'a self, stored: &'a Object) -> Option<&'a Path> {
        self.present_in(stored).next().map(|outdated| &outdated.path)
    }

    /// The operations of a JSON patch that gives `stored` the new defaults, if it has old ones.
    pub fn corrections(&self, stored: &Object) -> Option<Vec<Node>> {
        let correct = |Outdated { path, new, .. }: &Outdated| match new {
            Some(value) => json!({"op": "replace", "path": path.pointer(), "value": value}).into(),
            None => json!({"op": "remove", "path": path.pointer()}).into(),
        };
        Some(Vec::from_iter(self.present_in(stored).map(correct))).filter(|operations| !operations.is_empty())
    }

    fn present_in<'a>(&'a self, stored: &'a Object) -> impl Iterator<Item = &'a Outdated> {
        self.0.iter().filter(|outdated| stored.node.at(&outdated.path) == Some(&outdated.old))
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    #[test]
    fn only_what_the_old_schema_filled_in_is_corrected() {
        let schema =
            |fields: &str| Schema::parse(&parse(&format!("properties: {{list: {{items: {{properties: {fields}}}}}}}")));
        let old = schema("{changed: {default: 1}, gone: {default: 1}, same: {default: 1}}");
        let new = schema("{changed: {default: 2}, gone: {}, same: {default: 1}, added: {default: 1}}");
        let mut node = parse("list: [{changed: 1, gone: 1}, {}]");
        let outdated = OutdatedDefaults::of(&node, &old, &new);
        old.apply_defaults(&mut node);
        let expected = parse("[{op: replace, path: /list/1/changed, value: 2}, {op: remove, path: /list/1/gone}]");
        assert_eq!(outdated.corrections(&Object { node }).unwrap(), expected.items());
    }
}
