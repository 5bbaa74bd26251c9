//! Merges layers of values as Helm does: maps merge, everything else replaces, and null deletes a default.

use plimsoll_core::diagnostic::{Code, Correction, Diagnostic, Diagnostics, Rewrite, Span, TextEdit};
use plimsoll_core::yaml::{MapEntry, Node, Value};

/// Lays one of the user's layers over another. A null stays, to delete a default later.
pub fn merge(below: &mut Node, above: Node) {
    match (&mut below.value, above.value) {
        (Value::Map(map), Value::Map(entries)) if !map.is_empty() => {
            below.span = above.span.or(below.span.take());
            for mut entry in entries {
                if let Some(earlier) = map.get_mut(&entry.key) {
                    merge(earlier, entry.node);
                    entry.node = std::mem::take(earlier);
                }
                map.insert_entry(entry);
            }
        }
        (_, value) => *below = Node::new(value, above.span),
    }
}

/// The values that a package sees. A null deletes the default under it; one with nothing to delete stays.
pub fn over_defaults(defaults: &Node, user: &Node) -> Node {
    let mut values = coalesce(defaults, user);
    // Only at the top does Helm let a null delete a default that is itself null.
    if let Some(map) = values.as_map_mut() {
        map.retain(|key, node| !node.is_null() || defaults.get(key).is_none());
    }
    values
}

fn coalesce(defaults: &Node, user: &Node) -> Node {
    let (Some(below), Some(above)) = (defaults.as_map(), user.as_map()) else { return user.clone() };
    let layered = below.entries().iter().filter(|default| !default.node.is_null()).filter_map(|default| {
        let Some(over) = above.entry(&default.key) else {
            let mut default = default.clone();
            drop_nulls(&mut default.node);
            return Some(default);
        };
        let node = Some(coalesce(&default.node, &over.node)).filter(|node| !node.is_null())?;
        Some(MapEntry { key: over.key.clone(), key_span: over.key_span.clone(), node })
    });
    let added = above.entries().iter().filter(|over| defaults[over.key.as_str()].is_null()).cloned();
    Node::new(Value::Map(layered.chain(added).collect()), user.span().or(defaults.span()).cloned())
}

/// Removes the keys whose value is null. Lists are never layered, so they stay as written.
pub fn drop_nulls(values: &mut Node) {
    if let Some(map) = values.as_map_mut() {
        map.retain(|_, child| {
            drop_nulls(child);
            !child.is_null()
        });
    }
}

/// A key whose children are all commented out is null, which deletes far more than its author meant.
pub fn warn_of_bare_keys(layer: &Node, below: &[&Node], warnings: &mut Diagnostics) {
    for (key, node) in layer.fields() {
        let below: Vec<&Node> = below.iter().filter_map(|earlier| earlier.get(key)).collect();
        let is_bare = node.is_null() && node.span().is_some_and(|span| span.range().is_empty());
        let holds_something = |earlier: &&Node| match &earlier.value {
            Value::Null => false,
            Value::Map(map) => !map.is_empty(),
            Value::List(items) => !items.is_empty(),
            _ => true,
        };
        if is_bare && below.iter().any(holds_something) {
            warnings.push(
                Diagnostic::warning(Code::BareKey, format!("`{key}` has no value, so it deletes what was set before"))
                    .at(layer.key_span(key))
                    .help(format!("remove the line to keep that, or write `{key}: null` to delete it"))
                    .correct(layer.key_span(key).and_then(ways_to_fill).into_iter().flatten()),
            );
        } else if !below.is_empty() {
            warn_of_bare_keys(node, &below, warnings);
        }
    }
}

/// For a key that has its line to itself.
fn ways_to_fill(key: &Span) -> Option<[Correction; 2]> {
    let line = Some(key.whole_line()).filter(|line| line.text().trim().strip_suffix(':') == Some(key.text()))?;
    let edit = |title, span, text| Rewrite::Characters { title, edit: TextEdit { span, text } }.guess();
    let (start, end) = (line.range().start, line.range().end);
    Some([
        edit("remove the line", line.source().span(start..end + 1), String::new()),
        edit("write `null`", line.clone(), format!("{} null", line.text().trim_end())),
    ])
}
