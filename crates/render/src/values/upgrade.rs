//! Compares the values of two versions of a package: where a key has moved, and which defaults have changed.
//!
//! Both sides are merged values, the user's over the defaults. So what differs between them is the package's doing.

use plimsoll_core::diagnostic::{Path, PathStep};
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::ReadVerdict;

use super::ValueReads;
use crate::package::chart::GLOBAL;

const MAX_GUESSES: usize = 3;
/// Every section has keys like these, so the name alone says nothing of where one has gone.
const COMMON_KEYS: [&str; 4] = ["enabled", "create", "name", "type"];

/// A default that the user does not override. `None` is no default.
#[derive(Clone, Debug, PartialEq)]
pub struct ChangedDefault {
    pub key: Path,
    pub old: Option<Node>,
    pub new: Option<Node>,
}

impl ValueReads {
    /// Whether a template can read it, if only behind a switch.
    pub fn can_read(&self, path: &Path) -> bool {
        self.at(path).verdict() != ReadVerdict::Never
    }

    /// Whether a template reads it with the switches as they are.
    pub fn reads(&self, path: &Path) -> bool {
        self.at(path).verdict() == ReadVerdict::Read
    }
}

/// The keys that only `new` has and that `key` has most likely become. All that are returned are equally likely.
pub fn moved_to(key: &Path, old: &Node, new: &Node) -> Vec<Path> {
    let Some(given) = old.at(key) else { return Vec::new() };
    let mut candidates = Vec::new();
    new.walk(&mut |path, node| {
        let is_key = path.steps().iter().all(|step| matches!(step, PathStep::Key(_)));
        if is_key && !is_copied_global(path) && old.at(path).is_none() && has_same_shape(given, node) {
            candidates.push((path.clone(), node));
        }
    });
    let siblings = candidates.iter().filter(|(path, _)| path.parent() == key.parent()).count();
    let score = |(path, node): &(Path, &Node)| {
        let is_sibling = path.parent() == key.parent();
        let ending = common_ending(key, path);
        let is_common = key.last_key().is_some_and(|last| COMMON_KEYS.contains(&last));
        let shared = key.steps().iter().filter(|step| path.steps().contains(step)).count();
        let keeps_its_section = key.steps().iter().all(|step| path.steps().contains(step));
        let is_alike = given.type_name() == node.type_name() && node.as_str() != Some("");
        let evidence = match ending {
            2.. => 2 + ending,
            1 if keeps_its_section && (shared > 1 || !is_common) => 3,
            1 if shared > 1 && !is_common => 3,
            _ if has_same_keys(given, node) => 2,
            _ if is_sibling && siblings == 1 && key.steps().len() > 1 && is_alike => 1,
            _ => return None,
        };
        Some((evidence, shared, std::cmp::Reverse(path.steps().len().abs_diff(key.steps().len()))))
    };
    let best = candidates.iter().filter_map(score).max();
    let best = candidates.iter().filter(|candidate| best.is_some() && score(candidate) == best);
    let best = Vec::from_iter(best.map(|(path, _)| path.clone()));
    if best.len() > MAX_GUESSES { Vec::new() } else { best }
}

/// A default of null, or an empty one, fits any value.
fn has_same_shape(given: &Node, default: &Node) -> bool {
    let shape = |node: &Node| (node.as_map().is_some(), node.as_list().is_some(), node.as_bool().is_some());
    default.is_null() || shape(given) == shape(default)
}

/// How many of their last keys are the same, whatever the case and the separators.
fn common_ending(a: &Path, b: &Path) -> usize {
    let fold = |step: &PathStep| Path::from_iter([step.clone()]).to_string().replace(['_', '-'], "").to_lowercase();
    a.steps().iter().rev().zip(b.steps().iter().rev()).take_while(|(a, b)| fold(a) == fold(b)).count()
}

/// Whether `default` has all the keys of a section that is more than a switch. `given` has its old defaults too.
fn has_same_keys(given: &Node, default: &Node) -> bool {
    let telling = given.fields().filter(|(key, _)| !COMMON_KEYS.contains(&key.as_str())).count();
    telling >= 2 && given.fields().all(|(key, _)| default.get(key).is_some())
}

fn is_copied_global(path: &Path) -> bool {
    path.steps().iter().skip(1).any(|step| *step == GLOBAL.into())
}

/// The defaults that differ, in the order of `new`. `was_read` and `is_read` say whether each version reads a key.
///
/// A default that comes or goes counts only if both versions read its key, or if it turns something new on. Any other
/// is a new setting at its default, or one that is gone.
pub fn changed_defaults(
    [old, new, user]: [&Node; 3],
    was_read: &dyn Fn(&Path) -> bool,
    is_read: &dyn Fn(&Path) -> bool,
) -> Vec<ChangedDefault> {
    let mut found = Vec::new();
    compare(&mut Path::root(), [Some(old), Some(new), Some(user)], &mut found);
    found.retain(|ChangedDefault { key, old, new }| {
        let is_switch = matches!(key.last_key(), Some("enabled" | "create"));
        let turns_on = is_switch && new.as_ref().and_then(Node::as_bool) == Some(true);
        is_read(key) && ((old.is_some() && new.is_some()) || turns_on || was_read(key))
    });
    found
}

fn compare(path: &mut Path, [old, new, user]: [Option<&Node>; 3], found: &mut Vec<ChangedDefault>) {
    let is_section = |node: Option<&Node>| node.is_none_or(|node| node.as_map().is_some() || node.is_null());
    if old == new || is_copied_global(path) || user.is_some_and(|user| user.as_map().is_none()) {
        return;
    }
    if !is_section(old) || !is_section(new) {
        let is_blank =
            |node: &Node| node.is_null() || node.as_str() == Some("") || (node.is_container() && node.size().0 == 1);
        if [old, new].into_iter().flatten().any(|node| !is_blank(node)) {
            found.push(ChangedDefault { key: path.clone(), old: old.cloned(), new: new.cloned() });
        }
        return;
    }
    let gone = old.into_iter().flat_map(Node::fields).filter(|(key, _)| new.is_none_or(|new| new.get(key).is_none()));
    for (key, _) in new.into_iter().flat_map(Node::fields).chain(gone) {
        path.push(key);
        compare(path, [old, new, user].map(|node| node?.get(key)), found);
        path.pop();
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    fn moves(key: &str, old: &str, new: &str) -> Vec<String> {
        moved_to(&Path::parse(key), &parse(old), &parse(new)).iter().map(Path::to_string).collect()
    }

    #[test]
    fn a_key_is_found_at_another_level_under_another_section_or_renamed() {
        assert_eq!(moves("tag", "{tag: a}", "{tag: a, app: {image: {tag: b}}}"), ["app.image.tag"]);
        assert_eq!(moves("a.pdb.min", "{a: {pdb: {min: 1}}}", "{b: {pdb: {min: 1}}, c: {min: 1}}"), ["b.pdb.min"]);
        assert_eq!(moves("a.type", "{a: {type: x}}", "{a: {spec: {type: z}, id: ''}}"), ["a.spec.type"]);
        assert_eq!(moves("db", "{db: {host: a, port: 1}}", "{sql: {host: b, port: 2, user: c}}"), ["sql"]);
        assert_eq!(moves("a.size", "{a: {size: 1}}", "{a: {size: 1, count: 2, on: true}}"), ["a.count"]);
    }

    #[test]
    fn a_key_that_is_merely_new_is_no_guess() {
        assert_eq!(moves("a.enabled", "{a: {enabled: true}}", "{b: {enabled: true}}"), [""; 0]);
        assert_eq!(moves("a.port", "{a: {port: 1}, b: {port: 2}}", "{b: {port: 2}, c: {port: 3}}"), [""; 0]);
    }
}
