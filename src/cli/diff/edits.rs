//! The difference between two trees as a list of changed fields, which can be compared between objects.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use plimsoll_core::diagnostic::{Path, PathStep, count};
use plimsoll_core::yaml::{Node, to_yaml_for_reading};
use similar::{Algorithm, DiffOp, DiffTag};

/// A longer value is shown only where it differs.
const LONGEST_VALUE: usize = 120;
/// How many different changes are shown of a long line.
const MOST_EXCERPTS: usize = 4;
/// After this the result is still right, only no longer the shortest.
const TIME_LIMIT: Duration = Duration::from_secs(1);

pub struct Edit {
    /// For reading: an item of a list goes by its name, if it has one.
    field: String,
    /// Before and after: where the value is, and the value.
    sides: [Option<(Path, Node)>; 2],
}

pub fn between([before, after]: &[Node; 2]) -> Vec<Edit> {
    let mut walk = Walk::default();
    walk.compare(Some(before), Some(after));
    walk.edits
}

/// Takes the fields that `edits` change out of both sides.
pub fn remove<'a>(edits: impl Iterator<Item = &'a Edit> + Clone, sides: &mut [Node; 2]) {
    for (index, side) in sides.iter_mut().enumerate() {
        let paths = BTreeSet::from_iter(edits.clone().filter_map(|edit| Some(&edit.sides[index].as_ref()?.0)));
        // From the end, so that the indexes of the rest hold.
        paths.into_iter().rev().for_each(|path| drop(side.remove_at(path)));
    }
}

impl Edit {
    /// The same for the same change to another object.
    pub fn identity(&self) -> String {
        format!("{} {:?}", self.field, self.values())
    }

    pub fn lines(&self) -> Vec<String> {
        let (field, [old, new]) = (&self.field, self.values());
        let Some((old, new)) = old.zip(new) else {
            return old.map(|old| whole('-', field, old)).or(new.map(|new| whole('+', field, new))).unwrap_or_default();
        };
        match old.as_str().zip(new.as_str()) {
            Some((old, new)) if old.contains('\n') || new.contains('\n') => changed_lines(field, old, new),
            Some((old, new)) if old.len().max(new.len()) > LONGEST_VALUE => changed_words(field, old, new),
            _ if old.is_container() || new.is_container() || old.to_string().contains("\\n") => {
                [whole('-', field, old), whole('+', field, new)].concat()
            }
            _ => {
                let [old, new] = [old, new].map(to_yaml_for_reading);
                vec![format!("~ {field}: {} → {}", old.trim_end(), new.trim_end())]
            }
        }
    }

    fn values(&self) -> [Option<&Node>; 2] {
        self.sides.each_ref().map(|side| side.as_ref().map(|(_, node)| node))
    }
}

fn whole(sign: char, field: &str, value: &Node) -> Vec<String> {
    let text =
        value.as_str().filter(|text| text.contains('\n')).map_or_else(|| to_yaml_for_reading(value), String::from);
    if !value.is_container() && !text.trim_end().contains('\n') {
        return vec![format!("{sign} {field}: {}", text.trim_end())];
    }
    [format!("{sign} {field}:")].into_iter().chain(text.lines().map(|line| format!("{sign}   {line}"))).collect()
}

fn changed_lines(field: &str, old: &str, new: &str) -> Vec<String> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split('\n')));
    let mut lines = Vec::new();
    for (_, removed, added) in
        differences(&old, &new).iter().map(DiffOp::as_tag_tuple).filter(|op| op.0 != DiffTag::Equal)
    {
        lines.push(format!("~ {field}, line {}:", added.start + 1));
        lines.extend(old[removed].iter().map(|line| format!("-   {line}")));
        lines.extend(new[added].iter().map(|line| format!("+   {line}")));
    }
    lines
}

/// For a long line, such as a dashboard in JSON.
fn changed_words(field: &str, old: &str, new: &str) -> Vec<String> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive([',', ' '])));
    let (mut seen, mut lines) = (BTreeSet::new(), Vec::new());
    for (tag, removed, added) in differences(&old, &new).iter().map(DiffOp::as_tag_tuple) {
        let pair = [&old[removed], &new[added]].map(|words| words.concat());
        if tag != DiffTag::Equal && seen.insert(pair.clone()) && seen.len() <= MOST_EXCERPTS {
            let [old, new] = pair.map(|words| shorten(&words, LONGEST_VALUE));
            lines.push(format!("~ {field}, in part: `{old}` → `{new}`"));
        }
    }
    let rest = seen.len().saturating_sub(MOST_EXCERPTS);
    lines.extend((rest > 0).then(|| format!("# and {} to that line", count(rest, "more change"))));
    lines
}

pub fn shorten(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}… ({} more characters)", &text[..end], text[end..].chars().count()),
        None => text.into(),
    }
}

fn differences(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Instant::now().checked_add(TIME_LIMIT))
}

#[derive(Default)]
struct Walk {
    field: String,
    /// An item of a list may have another index on each side.
    paths: [Path; 2],
    edits: Vec<Edit>,
}

impl Walk {
    fn compare(&mut self, old: Option<&Node>, new: Option<&Node>) {
        match old.zip(new) {
            _ if old == new => {}
            Some((old, new)) if old.as_map().is_some() && new.as_map().is_some() => self.maps(old, new),
            Some((old, new)) if old.as_list().is_some() && new.as_list().is_some() => {
                self.lists(old.items(), new.items());
            }
            _ => {
                let side = |node: Option<&Node>, path: &Path| node.map(|node| (path.clone(), node.clone()));
                let sides = [side(old, &self.paths[0]), side(new, &self.paths[1])];
                self.edits.push(Edit { field: self.field.trim_start_matches('.').into(), sides });
            }
        }
    }

    fn maps(&mut self, old: &Node, new: &Node) {
        for key in BTreeSet::from_iter(old.fields().chain(new.fields()).map(|(key, _)| key)) {
            let label = if key.contains(['.', '[', ' ']) { format!("[{key}]") } else { format!(".{key}") };
            self.inside(&label, [key.into(), key.into()], old.get(key), new.get(key));
        }
    }

    fn lists(&mut self, old: &[Node], new: &[Node]) {
        let identity = |item: &Node| name(item).map_or_else(|| item.to_string(), String::from);
        let identities = [old, new].map(|items| Vec::from_iter(items.iter().map(identity)));
        let [old_keys, new_keys] = identities.each_ref().map(|keys| Vec::from_iter(keys.iter().map(String::as_str)));
        for (tag, removed, added) in differences(&old_keys, &new_keys).iter().map(DiffOp::as_tag_tuple) {
            let has_names = old[removed.clone()].iter().chain(&new[added.clone()]).any(|item| name(item).is_some());
            // Items without names that stand in the same place are most likely one item that has changed.
            let paired = if tag == DiffTag::Equal || !has_names { removed.len().min(added.len()) } else { 0 };
            let pairs = removed.clone().zip(added.clone()).take(paired).map(|(from, to)| (Some(from), Some(to)));
            let gone = removed.skip(paired).map(|from| (Some(from), None));
            for (from, to) in pairs.chain(gone).chain(added.skip(paired).map(|to| (None, Some(to)))) {
                let (before, after) = (from.and_then(|at| old.get(at)), to.and_then(|at| new.get(at)));
                let label = match after.or(before).and_then(name) {
                    Some(name) => format!("[{name}]"),
                    None => format!("[{}]", to.or(from).unwrap_or_default()),
                };
                self.inside(&label, [from, to].map(|at| at.unwrap_or_default().into()), before, after);
            }
        }
    }

    fn inside(&mut self, label: &str, steps: [PathStep; 2], old: Option<&Node>, new: Option<&Node>) {
        let length = self.field.len();
        self.field.push_str(label);
        self.paths.iter_mut().zip(steps).for_each(|(path, step)| path.push(step));
        self.compare(old, new);
        self.paths.iter_mut().for_each(|path| drop(path.pop()));
        self.field.truncate(length);
    }
}

fn name(item: &Node) -> Option<&str> {
    item["name"].as_str()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn tree() -> impl Strategy<Value = Node> {
        let key = || prop::sample::select(vec!["name", "a", "b"]);
        let leaf = prop_oneof![(0..3i64).prop_map(Node::from), key().prop_map(Node::from)];
        leaf.prop_recursive(4, 40, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..5).prop_map(Node::from),
                prop::collection::vec((key(), inner), 0..4).prop_map(Node::map),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_edits_are_all_that_differs(before in tree(), after in tree()) {
            let mut sides = [before, after].map(|side| Node::map([("spec", side)]));
            let edits = between(&sides);
            prop_assert!(edits.iter().all(|edit| !edit.lines().is_empty()));
            remove(edits.iter(), &mut sides);
            prop_assert_eq!(&sides[0], &sides[1]);
        }
    }
}
