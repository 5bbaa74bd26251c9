//! The marks that say which tool and which release an object belongs to. A review counts their changes.

use plimsoll_check::schema::{Aspect, CrdChange};
use plimsoll_core::yaml::{Map, Node};
use plimsoll_deploy::plan::{Change, crd};
use plimsoll_deploy::release;

use super::object::LAST_APPLIED;

/// Each with the part of `metadata` that holds it.
const MARKS: [(&str, &str); 6] = [
    ("annotations", release::ANNOTATION),
    ("annotations", crd::RELEASES),
    ("annotations", release::helm::NAME_ANNOTATION),
    ("annotations", release::helm::NAMESPACE_ANNOTATION),
    ("annotations", LAST_APPLIED),
    ("labels", "app.kubernetes.io/managed-by"),
];

/// Takes the marks that differ out of both sides, and says whether there were any.
pub fn remove_marks(sides: &mut [Node; 2]) -> bool {
    let mut found = false;
    for (section, key) in MARKS {
        let [old, new] = sides.each_ref().map(|side| &side["metadata"][section][key]);
        // A label that gets a value is the package's doing, and a selector may depend on it.
        if old == new || (section == "labels" && !new.is_null() && new.as_str() != Some("Helm")) {
            continue;
        }
        found = true;
        for metadata in sides.iter_mut().filter_map(|side| side.get_mut("metadata")) {
            if let Some(marks) = metadata.get_mut(section) {
                marks.remove(key);
            }
            if metadata[section].as_map().is_some_and(Map::is_empty) {
                metadata.remove(section);
            }
        }
    }
    found
}

pub fn is_about_a_mark(change: &CrdChange) -> bool {
    let mut words = change.detail.split(' ');
    let (noun, key) = (words.next(), words.next());
    change.aspect == Aspect::Other && MARKS.iter().any(|mark| mark.0.strip_suffix('s') == noun && Some(mark.1) == key)
}

pub fn is_about_ownership(note: &str) -> bool {
    note == Change::ADOPTED || note == Change::ONLY_FIELD_OWNERS
}

/// The other release from which the object is taken.
pub fn earlier_release([before, after]: &[Node; 2]) -> Option<String> {
    let [old, new] = [before, after].map(|side| side["metadata"]["annotations"][release::ANNOTATION].as_str());
    old.filter(|_| new.is_some() && old != new).map(String::from)
}
