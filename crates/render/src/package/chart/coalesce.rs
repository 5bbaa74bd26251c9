//! Puts the defaults of a chart and its subcharts under the user's values, with Helm 4's treatment of nulls and
//! globals.

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::yaml::{Map, MapEntry, Node};

use super::{GLOBAL, Instance};
use crate::values::drop_nulls;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    /// A null deletes the default under it, and a null default is no value.
    Delete,
    /// As in Helm 3: a null deletes the default under it, but a null default stays.
    DeleteOverridden,
    /// A later pass will act on them.
    Keep,
}

pub fn coalesce(instance: &Instance, values: &mut Map, nulls: Nulls) -> Result<()> {
    for default in instance.defaults.entries() {
        let is_subchart = instance.children.iter().any(|child| child.name == default.key);
        match values.get_mut(&default.key) {
            None => add(values, default, nulls),
            Some(value) if value.is_null() && nulls != Nulls::Keep => drop(values.remove(&default.key)),
            Some(value) => underlay_node(value, &default.node, if is_subchart { Nulls::Keep } else { nulls }),
        }
    }
    let mut globals = values.get(GLOBAL).map_or(Some(Map::new()), |node| node.as_map().cloned());
    for child in &instance.children {
        let own = subchart_values(values, &child.name)?;
        if let Some(globals) = &globals {
            inherit_globals(own, globals);
        }
        coalesce(child, own, nulls)?;
        if let (Some(globals), Some(own)) = (&mut globals, own.get(GLOBAL).and_then(Node::as_map)) {
            share_deep_globals(own, globals);
        }
    }
    if let Some(globals) = globals.filter(|globals| !globals.is_empty() && !instance.children.is_empty()) {
        spread_deep_globals(instance, &globals, values);
    }
    Ok(())
}

/// Fills in what `values` lacks from `defaults`, at any depth.
pub fn underlay(values: &mut Map, defaults: &Map, nulls: Nulls) {
    for default in defaults.entries() {
        match values.get_mut(&default.key) {
            None => add(values, default, nulls),
            Some(value) if value.is_null() && !default.node.is_null() && nulls != Nulls::Keep => {
                values.remove(&default.key);
            }
            Some(value) => underlay_node(value, &default.node, nulls),
        }
    }
}

fn underlay_node(value: &mut Node, default: &Node, nulls: Nulls) {
    if let (Some(values), Some(defaults)) = (value.as_map_mut(), default.as_map()) {
        underlay(values, defaults, nulls);
    }
}

fn add(values: &mut Map, default: &MapEntry, nulls: Nulls) {
    let mut entry = default.clone();
    if nulls == Nulls::Delete {
        drop_nulls(&mut entry.node);
    }
    if nulls != Nulls::Delete || !entry.node.is_null() {
        values.insert_entry(entry);
    }
}

fn subchart_values<'a>(values: &'a mut Map, name: &str) -> Result<&'a mut Map> {
    if !values.contains_key(name) {
        values.insert(name, Map::new());
    }
    let node = values.get_or_insert(name);
    let (found, span) = (node.type_name(), node.span.clone());
    node.as_map_mut().ok_or_else(|| {
        Diagnostic::error(
            Code::Type,
            format!("{name} holds a subchart's values, so it must be a map, not of type {found}"),
        )
        .at(span.as_ref())
        .help(format!("most charts turn a subchart off with `{name}.enabled=false`"))
    })
}

/// The parent's globals win, except where only one side has a map.
fn inherit_globals(values: &mut Map, globals: &Map) {
    if !values.contains_key(GLOBAL) {
        values.insert(GLOBAL, Map::new());
    }
    let Some(own) = values.get_mut(GLOBAL).and_then(Node::as_map_mut) else { return };
    for global in globals.entries() {
        let mut entry = global.clone();
        match own.get(&global.key) {
            Some(old) if old.as_map().is_some() != global.node.as_map().is_some() => continue,
            Some(old) => underlay_node(&mut entry.node, old, Nulls::Keep),
            None => {}
        }
        own.insert_entry(entry);
    }
}

/// Helm copies only two levels of globals. A map at `global.a.b` is one map for a chart and all its subcharts,
/// so each sees the defaults that the others put there.
fn share_deep_globals(from: &Map, to: &mut Map) {
    for (first, node) in to.iter_mut() {
        for (second, node) in node.as_map_mut().into_iter().flat_map(Map::iter_mut) {
            let shared = from.get(first).map(|node| &node[second.as_str()]);
            if let Some(shared) = shared.filter(|shared| shared.as_map().is_some() && node.as_map().is_some()) {
                node.clone_from(shared);
            }
        }
    }
}

fn spread_deep_globals(instance: &Instance, globals: &Map, values: &mut Map) {
    if let Some(own) = values.get_mut(GLOBAL).and_then(Node::as_map_mut) {
        share_deep_globals(globals, own);
    }
    for child in &instance.children {
        if let Some(own) = values.get_mut(&child.name).and_then(Node::as_map_mut) {
            spread_deep_globals(child, globals, own);
        }
    }
}
