//! A container's `env` with each name once. The kubelet goes through the list in order: a later entry replaces an
//! earlier one of its name, and `$(NAME)` stands for the value that the name has at that point.

use std::collections::HashMap;

use plimsoll_core::yaml::{Node, Value};

/// A longer value is referred to and not copied, or a few entries that each use the last twice would fill the memory.
const LONGEST_COPY: usize = 4096;

#[derive(Clone, Copy)]
enum Piece<'a> {
    Text(&'a str),
    Reference(&'a str),
    /// A `$` that begins nothing here, and might before other text.
    Stray,
}

/// `None` if an entry replaces another only when its Secret or ConfigMap has the key.
pub fn deduplicated(entries: &[Node]) -> Option<Vec<Node>> {
    let name_of = |index: usize| entries[index]["name"].as_str();
    let last: HashMap<_, _> = (0..entries.len()).map(|index| (name_of(index), index)).collect();
    let mut kept = Vec::from_iter((0..entries.len()).map(|index| last[&name_of(index)] == index));
    let mut deduplicated = entries.to_vec();
    // The entry that each name has at this point, if a later one replaces it.
    let mut replaced: HashMap<&str, usize> = HashMap::new();

    for (index, entry) in entries.iter().enumerate() {
        let mut value = String::new();
        for piece in pieces(entry["value"].as_str().unwrap_or_default()) {
            let source = if let Piece::Reference(name) = piece { replaced.get(name).copied() } else { None };
            let Some(source) = source else {
                piece.write(&mut value);
                continue;
            };
            let is_set_between = |name: &str| last.get(&Some(name)).is_some_and(|at| (source..index).contains(at));
            if let Some(text) = text_to_copy(&deduplicated[source], is_set_between) {
                value.push_str(text);
                continue;
            }
            // The entry stays, under a name that nothing replaces.
            let mut alias = format!("{}__{source}", name_of(source)?);
            while last.contains_key(&Some(alias.as_str())) {
                alias.push('_');
            }
            Piece::Reference(&alias).write(&mut value);
            deduplicated[source].slot("name").value = Value::String(alias.into());
            kept[source] = true;
        }
        if entry["value"].as_str().is_some() {
            deduplicated[index].slot("value").value = Value::String(value.into());
        }

        let name = name_of(index)?;
        if replaced.remove(name).is_some_and(|earlier| is_optional(entry) && entries[earlier] != *entry) {
            return None;
        }
        if !kept[index] {
            replaced.insert(name, index);
        }
    }
    Some(deduplicated.into_iter().zip(kept).filter_map(|(entry, is_kept)| is_kept.then_some(entry)).collect())
}

/// The entry's value, if it would mean the same further down the list.
fn text_to_copy(entry: &Node, is_set_between: impl Fn(&str) -> bool) -> Option<&str> {
    let text = entry["value"].as_str().unwrap_or_default();
    let can_move = |piece| match piece {
        Piece::Text(_) => true,
        Piece::Reference(name) => !is_set_between(name),
        Piece::Stray => false,
    };
    (entry["valueFrom"].is_null() && text.len() <= LONGEST_COPY && pieces(text).all(can_move)).then_some(text)
}

fn is_optional(entry: &Node) -> bool {
    entry["valueFrom"].fields().any(|(_, source)| source["optional"].as_bool() == Some(true))
}

/// `$$` is an escaped `$`, and so is text.
fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    let unclosed = rest.len() - rest.rfind(')').map_or(0, |at| at + 1);
    std::iter::from_fn(move || {
        let opened = rest.strip_prefix("$(").filter(|_| rest.len() > unclosed);
        let (piece, length) = match (opened.and_then(|it| it.split_once(')')), rest.find('$')) {
            _ if rest.is_empty() => return None,
            (Some((name, _)), _) => (Piece::Reference(name), name.len() + 3),
            _ if rest.starts_with("$$") => (Piece::Text("$$"), 2),
            (None, Some(0)) => (Piece::Stray, 1),
            (None, Some(length)) => (Piece::Text(&rest[..length]), length),
            (None, None) => (Piece::Text(rest), rest.len()),
        };
        rest = &rest[length..];
        Some(piece)
    })
}

impl Piece<'_> {
    fn write(self, value: &mut String) {
        match self {
            Self::Text(text) => value.push_str(text),
            Self::Reference(name) => value.extend(["$(", name, ")"]),
            Self::Stray => value.push('$'),
        }
    }
}
