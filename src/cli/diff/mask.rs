//! Hides secret values on both sides of a change, while still showing which of them changed.

use std::collections::{BTreeSet, HashMap, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_core::diagnostic::{Diagnostic, Subject};
use plimsoll_core::masking::{secret_values, shape, text_of, texts_of, url_passwords};
use plimsoll_core::object::{MASK, Path, PathStep, Secrets};
use plimsoll_core::yaml::{MapEntry, Node};
use plimsoll_deploy::plan::{Change, PackedNode};

/// `recorded` are the paths that held secrets when the object was last applied.
fn secret_paths(before: &Node, after: &Node, secrets: &Secrets, recorded: &[Path]) -> Vec<Path> {
    let mut paths = recorded.to_vec();
    for side in [before, after] {
        paths.extend(secrets.paths_in(side));
        paths.extend(secret_values(side).into_iter().map(|(path, _)| path));
    }
    paths.extend(moved_secrets(before, after, &paths));
    paths.sort();
    paths.dedup();
    paths
}

/// The entries whose keys are secret, or were. A map is among `paths` if it has or had such a key.
fn secret_keys(before: &Node, after: &Node, secrets: &Secrets, paths: &[Path]) -> BTreeSet<Path> {
    let mut entries = secrets.keys_in(after);
    let still_secret: BTreeSet<Path> = entries.iter().filter_map(Path::parent).collect();
    for (path, map) in paths.iter().filter_map(|path| Some((path, before.at(path)?))) {
        let gone = map.fields().map(|(key, _)| path.join(key)).filter(|entry| after.at(entry).is_none());
        entries.extend(gone.filter(|entry| still_secret.contains(path) || paths.binary_search(entry).is_ok()));
    }
    entries.extend(secrets.keys_in(before));
    entries
}

pub fn hide(before: &mut Node, after: &mut Node, secrets: &Secrets, recorded: &[Path]) {
    let paths = secret_paths(before, after, secrets, recorded);
    let keys = secret_keys(before, after, secrets, &paths);
    for path in paths.iter().chain(&keys).filter(|path| !path.is_root()).collect::<BTreeSet<_>>() {
        let is_hidden = |node: &&mut Node| node.as_map().is_none() || keys.contains(path);
        match (before.at_mut(path).filter(is_hidden), after.at_mut(path).filter(is_hidden)) {
            (Some(old), Some(new)) if old != new => {
                (*old, *new) = (format!("{MASK} (before)").into(), format!("{MASK} (after)").into());
            }
            (old, new) => old.into_iter().chain(new).for_each(|node| *node = MASK.into()),
        }
    }
    hide_url_passwords(before, after);
    let maps: BTreeSet<Path> = keys.iter().filter_map(Path::parent).collect();
    let numbers: HashMap<&Path, usize> = keys.iter().zip(1..).collect();
    for side in [before, after] {
        for path in maps.iter().rev() {
            let Some(map) = side.at_mut(path).and_then(Node::as_map_mut) else { continue };
            let renamed = std::mem::take(map).into_iter().map(|entry| match numbers.get(&path.join(&entry.key)) {
                Some(number) => MapEntry { key: format!("{MASK} (key {number})").into(), ..entry },
                None => entry,
            });
            *map = renamed.collect();
        }
    }
}

/// Hides the password alone, since the URL may be one line of a long file.
fn hide_url_passwords(before: &mut Node, after: &mut Node) {
    let passwords = |side: &Node| {
        let mut found = BTreeSet::new();
        side.walk(&mut |_, node| {
            let text = node.as_str().unwrap_or_default();
            found.extend(url_passwords(text).into_iter().map(|range| text[range].to_owned()));
        });
        found
    };
    let (old, new) = (passwords(before), passwords(after));
    for (side, others, when) in [(before, new, "before"), (after, old, "after")] {
        side.walk_mut(&mut |node| {
            let ranges = url_passwords(node.as_str().unwrap_or_default());
            let Some(mut text) = node.as_str().filter(|_| !ranges.is_empty()).map(str::to_owned) else { return };
            for range in ranges.into_iter().rev() {
                let is_changed = !others.is_empty() && !others.contains(&text[range.clone()]);
                text.replace_range(range, &if is_changed { format!("{MASK}({when})") } else { MASK.into() });
            }
            *node = text.into();
        });
    }
}

/// A rule or a webhook may quote the value that a secret replaces. Only the plan knows that one.
pub fn hide_old_values<'a>(
    changes: impl Iterator<Item = &'a Change>,
    secrets: &Secrets,
    diagnostics: &mut [Diagnostic],
) {
    let mut by_object = HashMap::<Subject, Vec<&mut Diagnostic>>::new();
    for diagnostic in diagnostics {
        if let Some(object) = diagnostic.object.clone() {
            by_object.entry(object).or_default().push(diagnostic);
        }
    }
    if by_object.is_empty() {
        return;
    }
    for change in changes {
        let Some(diagnostics) = by_object.get_mut(&Subject::from(&change.id)) else { continue };
        let mut old = old_values(change, secrets);
        let mut quoting = Vec::new();
        for diagnostic in diagnostics.iter_mut().filter(|_| !old.is_empty()) {
            if texts_of(diagnostic).any(|text| old.redact(text) != *text) {
                quoting.push(diagnostic);
            }
        }
        if !quoting.is_empty() {
            // Together, since an old value may be a part of the new one.
            old.extend(secrets);
        }
        for diagnostic in quoting {
            let mut hidden = old.hide_in(diagnostic);
            texts_of(diagnostic).zip(texts_of(&mut hidden)).for_each(|(text, hidden)| *text = std::mem::take(hidden));
        }
    }
}

/// The secret values and keys that an object has before a change.
fn old_values(change: &Change, secrets: &Secrets) -> Secrets {
    let [before, after] =
        [&change.before, &change.after].map(|side| side.as_ref().map(PackedNode::unpack).unwrap_or_default());
    let mut old = Secrets::default();
    let paths = secret_paths(&before, &after, secrets, &change.masked);
    let values = paths.iter().filter_map(|path| before.at(path)).filter(|value| value.as_map().is_none());
    values.for_each(|value| old.add(&text_of(value)));
    for entry in secret_keys(&before, &after, secrets, &paths).iter().filter(|entry| after.at(entry).is_none()) {
        if let Some(key) = entry.last_key() {
            old.add(key);
        }
    }
    old
}

/// For `--show-secrets`: base64 would hide a change as well as a mask does.
pub fn decode(side: &mut Node) {
    if !is_secret(side) {
        return;
    }
    for (_, value) in side.get_mut("data").and_then(Node::as_map_mut).into_iter().flat_map(|data| data.iter_mut()) {
        let bytes = value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
        if let Some(text) = bytes.and_then(|bytes| String::from_utf8(bytes).ok()) {
            *value = text.into();
        }
    }
}

fn is_secret(node: &Node) -> bool {
    node["kind"].as_str() == Some("Secret") && node["apiVersion"].as_str() == Some("v1")
}

/// An old secret may sit at another index of the list that holds the new one. Any old value there that the
/// new side does not show could be it.
fn moved_secrets(before: &Node, after: &Node, paths: &[Path]) -> Vec<Path> {
    let is_in_a_list = |path: &&Path| path.steps().iter().any(|step| matches!(step, PathStep::Index(_)));
    let secret: HashSet<&Path> = paths.iter().filter(is_in_a_list).collect();
    let shapes: HashSet<Path> = secret.iter().map(|path| shape(path)).collect();
    let is_neighbour = |path: &Path, node: &Node| !node.is_container() && shapes.contains(&shape(path));
    let (mut public, mut moved) = (HashSet::new(), Vec::new());
    if !secret.is_empty() {
        after.walk(&mut |path, node| {
            public.extend((is_neighbour(path, node) && !secret.contains(path)).then(|| node.to_string()));
        });
        before.walk(&mut |path, node| {
            moved.extend((is_neighbour(path, node) && !public.contains(&node.to_string())).then(|| path.clone()));
        });
    }
    moved
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml;

    use super::*;

    #[test]
    fn a_secret_shows_which_keys_changed() {
        let mut before = yaml::parse("{apiVersion: v1, kind: Secret, data: {same: YQ==, changed: Yg==, gone: Yw==}}");
        let mut after = yaml::parse("{apiVersion: v1, kind: Secret, data: {same: YQ==, changed: ZA==}}");
        hide(&mut before, &mut after, &Secrets::default(), &[]);
        assert_eq!(before["data"], yaml::parse("{same: '***', changed: '*** (before)', gone: '***'}"));
        assert_eq!(after["data"], yaml::parse("{same: '***', changed: '*** (after)'}"));
    }

    #[test]
    fn an_old_secret_stays_hidden_when_its_list_shifts() {
        let mut before = yaml::parse("env: [{value: old-secret}, {value: public}]");
        let mut after = yaml::parse("env: [{value: public}, {value: other}, {value: new-secret}]");
        let mut secrets = Secrets::default();
        secrets.add("new-secret");
        hide(&mut before, &mut after, &secrets, &[]);
        assert!(!format!("{before}{after}").contains("secret"), "{before} {after}");
    }
}
