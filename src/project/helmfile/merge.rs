//! The ways in which Helmfile lays one tree over another.

use plimsoll_core::yaml::{Node, Value};

/// What becomes of two lists under one key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ListMerge {
    Append,
    Replace,
}

/// Helmfile cannot tell such a setting from one that is not written.
pub fn is_unset(node: &Node) -> bool {
    match &node.value {
        Value::Null | Value::Bool(false) | Value::Int(0) => true,
        Value::String(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.is_empty(),
        _ => false,
    }
}

/// Merges settings, such as a release over its template. An unset one replaces nothing, so `false` loses to `true`.
pub fn settings(below: &mut Node, above: Node, lists: ListMerge) {
    if is_unset(&above) && !below.is_null() {
        return;
    }
    match (&mut below.value, above.value) {
        (Value::Map(map), Value::Map(entries)) => {
            below.span = above.span.or(below.span.take());
            for mut entry in entries {
                if let Some(earlier) = map.get_mut(&entry.key) {
                    settings(earlier, entry.node, lists);
                    entry.node = std::mem::take(earlier);
                }
                map.insert_entry(entry);
            }
        }
        (Value::List(items), Value::List(more)) if lists == ListMerge::Append => items.extend(more),
        (_, value) => *below = Node::new(value, above.span),
    }
}

/// Merges two documents: a file over its base with [`ListMerge::Append`], or one over an earlier one of the same file.
pub fn documents(below: &mut Node, above: Node, lists: ListMerge) {
    let replaced = if lists == ListMerge::Append { &["templates"][..] } else { &["templates", "environments"][..] };
    for key in replaced {
        if let Some(earlier) = below.get_mut(key).and_then(Node::as_map_mut) {
            earlier.retain(|name, _| above[*key].get(name).is_none());
        }
    }
    settings(below, above, lists);
}

/// Merges the layers of an environment's values. A null replaces nothing. Lists are merged item by item if `by_index`,
/// or if the upper one holds a null.
pub fn layers(below: &mut Node, above: &Node, by_index: bool) {
    match (&mut below.value, &above.value) {
        (_, Value::Null) => {}
        (Value::Map(map), Value::Map(entries)) => {
            for entry in entries.entries() {
                match map.get_mut(&entry.key) {
                    Some(earlier) => layers(earlier, &entry.node, by_index),
                    None => _ = map.insert_entry(entry.clone()),
                }
            }
        }
        (Value::List(items), Value::List(over)) if by_index || over.iter().any(Node::is_null) => {
            items.resize(items.len().max(over.len()), Node::NULL);
            items.iter_mut().zip(over).for_each(|(item, over)| layers(item, over, by_index));
        }
        _ => *below = above.clone(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn tree() -> impl Strategy<Value = Node> {
        let leaf = prop_oneof![Just(Node::NULL), any::<bool>().prop_map(Node::from), (0..3i64).prop_map(Node::from)];
        leaf.prop_recursive(3, 16, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Node::from),
                prop::collection::btree_map(prop::sample::select(vec!["a", "b", "c"]), inner, 0..3).prop_map(Node::map),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        /// The command line's values are laid on again after each document.
        #[test]
        fn a_layer_wins_and_a_second_time_changes_nothing(mut below in tree(), above in tree(), by_index: bool) {
            layers(&mut below, &above, by_index);
            above.walk(&mut |path, node| {
                assert!(node.is_null() || node.is_container() || below.at(path) == Some(node));
            });
            let once = below.clone();
            layers(&mut below, &above, by_index);
            prop_assert_eq!(below, once);
        }

        #[test]
        fn a_setting_that_is_set_wins(mut below in tree(), above in tree()) {
            settings(&mut below, above.clone(), ListMerge::Replace);
            above.walk(&mut |path, node| {
                assert!(is_unset(node) || node.is_container() || below.at(path) == Some(node));
            });
        }
    }
}
