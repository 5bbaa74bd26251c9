//! The values that a field may have come from, and how to change each one to find out.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep, Span, Text};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{MapEntry, Node, Value, scalar};

const MAX_CANDIDATES: usize = 8;
const PROBE_KEY: &str = "plimsollprobe";

/// What a diagnostic is about.
pub struct BlamedField<'a> {
    object: &'a Object,
    /// For a field that is missing, the map that lacks it.
    pub path: Path,
    node: &'a Node,
    is_about_key: bool,
    is_about_type: bool,
}

impl<'a> BlamedField<'a> {
    pub fn of(object: &'a Object, diagnostic: &Diagnostic) -> Option<Self> {
        let mut path = diagnostic.field.clone()?;
        while object.node.at(&path).is_none() {
            path.pop()?;
        }
        let node = object.node.at(&path)?;
        let key_span = last_key(&path).and_then(|key| object.node.at(&path.parent()?)?.key_span(key));
        let points_at_key =
            key_span.zip(diagnostic.span.as_ref()).is_some_and(|(key, span)| key.range() == span.range());
        let is_about_key =
            diagnostic.code == Code::UnknownField || (points_at_key && !node.is_container() && !node.is_null());
        Some(Self { object, path, node, is_about_key, is_about_type: diagnostic.code == Code::Type })
    }

    pub fn at(object: &'a Object, path: Path) -> Option<Self> {
        Some(Self { object, node: object.node.at(&path)?, path, is_about_key: false, is_about_type: false })
    }
}

/// How a value may be tied to a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Link {
    /// Its key is the field's key.
    Key,
    /// It is the field's value, perhaps in quotes, in another case or in base64.
    Value,
    /// Its key is the field's value, as when `checks.NAME` names an object.
    KeyAsValue,
    /// It is the field's map or list, or most of it.
    Container,
    /// It, or its key, is a part of the field's text.
    Part,
    /// It is a string that the template printed without quotes: the wrong type is not the user's mistake.
    Unquoted,
}

impl Link {
    pub fn is_whole(self) -> bool {
        self < Self::Part
    }
}

pub struct ValueCandidate<'a> {
    pub path: Path,
    pub link: Link,
    pub span: Span,
    pub is_from_user: bool,
    node: &'a Node,
    /// Whether the candidate is the key, and not the value under it.
    is_key: bool,
}

/// The likeliest first.
pub fn find<'a>(merged: &'a Node, user: &Node, defaults: &Node, field: &BlamedField<'_>) -> Vec<ValueCandidate<'a>> {
    let (mut candidates, shown) = (Vec::new(), text(field.node));
    merged.walk(&mut |path, node| {
        let key = last_key(path);
        let by_key = key.and_then(|key| key_link(key, node, field, shown.as_deref())).map(|link| (link, true));
        let by_value = value_link(node, field, shown.as_deref()).filter(|_| !path.is_root()).map(|link| (link, false));
        for (link, is_key) in by_key.into_iter().chain(by_value) {
            let key_span = || merged.at(&path.parent()?)?.key_span(key?);
            let span = if is_key { key_span() } else { merged.locate(path) };
            let is_from_user = user.at(path).is_some();
            candidates.extend(span.map(|span| ValueCandidate {
                path: path.clone(),
                link,
                span: span.clone(),
                is_from_user,
                node,
                is_key,
            }));
        }
    });
    candidates.retain(|candidate| {
        candidate.is_from_user || candidate.link != Link::Container || candidate.node == field.node
    });
    candidates.sort_by_cached_key(|candidate| {
        // People copy the whole of a package's defaults; the mistake is among the few that they then change.
        let is_default = defaults.at(&candidate.path) == Some(candidate.node);
        (candidate.link, is_default, Reverse(candidate.similarity(merged, field)), candidate.path.steps().len())
    });
    // A global appears again under each subchart.
    let mut places = HashSet::new();
    let is_copy =
        |candidate: &ValueCandidate<'_>| candidate.path.steps().iter().skip(1).any(|step| *step == "global".into());
    candidates.retain(|candidate| {
        places.insert((Arc::as_ptr(candidate.span.source()), candidate.span.range())) || !is_copy(candidate)
    });
    candidates.truncate(MAX_CANDIDATES);
    candidates
}

fn key_link(key: &str, node: &Node, field: &BlamedField<'_>, shown: Option<&str>) -> Option<Link> {
    if field.is_about_key {
        return (last_key(&field.path).is_some_and(|own| own == key) && !node.is_null()).then_some(Link::Key);
    }
    let shown = shown.filter(|_| !key.is_empty())?;
    if shown == key { Some(Link::KeyAsValue) } else { shown.contains(key).then_some(Link::Part) }
}

fn value_link(node: &Node, field: &BlamedField<'_>, shown: Option<&str>) -> Option<Link> {
    if field.is_about_key {
        let is_the_key = node.as_str().is_some_and(|text| last_key(&field.path).is_some_and(|key| key == text));
        return is_the_key.then_some(Link::Key);
    }
    let Some((own, shown)) = text(node).zip(shown) else {
        let shared = node.fields().filter(|(key, _)| field.node.get(key).is_some()).count();
        let set = node.fields().filter(|(_, child)| !child.is_null()).count();
        let is_most = shared > 0 && shared >= set && 2 * shared >= field.node.fields().count();
        return (node.is_container() && (node == field.node || is_most)).then_some(Link::Container);
    };
    let lost_its_quotes =
        node.as_str().is_some() && field.node.as_str().is_none() && scalar::resolve(&own) == field.node.value;
    if lost_its_quotes && field.is_about_type {
        Some(Link::Unquoted)
    } else if is_shown_as(&own, shown) {
        Some(Link::Value)
    } else {
        (!own.is_empty() && holds(shown, &own)).then_some(Link::Part)
    }
}

impl ValueCandidate<'_> {
    /// Counts the names that the two paths share, and the neighbours that the two nodes share.
    fn similarity(&self, merged: &Node, field: &BlamedField<'_>) -> usize {
        let is_named = |step: &&PathStep| field.path.steps().contains(step) || **step == field.object.name().into();
        let parents = self
            .path
            .parent()
            .and_then(|path| merged.at(&path))
            .zip(field.path.parent().and_then(|path| field.object.node.at(&path)));
        let neighbours =
            parents.map_or(0, |(own, other)| other.fields().filter(|(key, node)| own.get(key) == Some(node)).count());
        self.path.steps().iter().filter(is_named).count() + neighbours + usize::from(self.is_from_user)
    }

    fn original(&self) -> Node {
        last_key(&self.path).filter(|_| self.is_key).map_or_else(|| self.node.clone(), |key| key.clone().into())
    }

    /// Something else of the same kind, to put in its place.
    fn changed(&self) -> Node {
        let mut node = self.original();
        match &mut node.value {
            Value::Bool(value) => *value = !*value,
            Value::Int(value) => *value = value.wrapping_add(1),
            Value::Float(value) => *value += 1.0,
            Value::String(text) => {
                *text = text
                    .parse::<i32>()
                    .map_or_else(|_| format!("q{text}"), |number| (i64::from(number) + 1).to_string())
                    .into();
            }
            Value::List(items) => items.push(items.last().cloned().unwrap_or(PROBE_KEY.into())),
            Value::Map(map) => map.insert(PROBE_KEY, PROBE_KEY),
            Value::Null => {}
        }
        node
    }

    /// The user's values, with this one changed.
    pub fn probe(&self, user: &Node, merged: &Node) -> Option<Node> {
        self.replaced(self.changed(), user, merged)
    }

    /// The user's values, with this one replaced by what nearly any field accepts as a part.
    pub fn neutral_variants(&self, user: &Node, merged: &Node) -> impl Iterator<Item = Node> {
        ["a", "1"].into_iter().filter_map(move |text| self.replaced(text.into(), user, merged))
    }

    /// Whether `object`, rendered from [`Self::probe`], shows the change in `field` and keeps its shape otherwise.
    pub fn shows_in(&self, field: &BlamedField<'_>, object: &Object) -> bool {
        let (changed, now) = (self.changed(), object.node.at(&field.path));
        let new_part = text(&changed).unwrap_or_default();
        let texts = text(field.node).zip(now.and_then(text)).filter(|(old, new)| old != new);
        let kept_its_shape = || paths(&field.object.node) == paths(&object.node) || self.is_key;
        match self.link {
            Link::Key => {
                let renamed = field.path.parent().and_then(|parent| object.node.at(&parent.join(&new_part)));
                renamed.is_some() && now.is_none_or(Node::is_null)
            }
            Link::Container if changed.as_map().is_some() => now.is_some_and(|map| map.get(PROBE_KEY).is_some()),
            Link::Container => now.is_some_and(|list| *list == changed),
            Link::Value | Link::KeyAsValue | Link::Unquoted => {
                texts.is_some_and(|(_, new)| is_shown_as(&new_part, &new) || self.link == Link::Unquoted)
                    && kept_its_shape()
            }
            Link::Part => texts.is_some_and(|(_, new)| holds(&new, &new_part)),
        }
    }

    /// The user's values, with this one replaced.
    pub fn replaced(&self, replacement: Node, user: &Node, merged: &Node) -> Option<Node> {
        let mut values = user.clone();
        // A list is never merged, so a change inside one needs all of it.
        let outside_lists =
            self.path.steps().iter().map_while(|step| if let PathStep::Key(key) = step { Some(key) } else { None });
        let (slot, original) =
            outside_lists.fold((&mut values, merged), |(slot, node), key| (slot.slot(key), &node[key.as_str()]));
        if slot.is_null() {
            *slot = original.clone();
        }
        let Some(key) = last_key(&self.path).filter(|_| self.is_key) else {
            let slot = values.at_mut(&self.path)?;
            match slot.as_map_mut().filter(|_| replacement.get(PROBE_KEY).is_some()) {
                // The user's nulls have to stay.
                Some(map) => map.insert(PROBE_KEY, PROBE_KEY),
                None => *slot = replacement,
            }
            return Some(values);
        };
        let map = values.at_mut(&self.path.parent()?)?.as_map_mut()?;
        let new_key = Text::from(replacement.as_str()?);
        let renamed =
            |entry: MapEntry| if entry.key == *key { MapEntry { key: new_key.clone(), ..entry } } else { entry };
        *map = std::mem::take(map).into_iter().map(renamed).collect();
        if !self.is_from_user {
            map.insert(key, Node::default());
        }
        Some(values)
    }
}

fn last_key(path: &Path) -> Option<&Text> {
    if let Some(PathStep::Key(key)) = path.steps().last() { Some(key) } else { None }
}

fn text(node: &Node) -> Option<Text> {
    match &node.value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Int(_) | Value::Float(_) => Some(node.to_string().into()),
        _ => None,
    }
}

/// A chart prints a large number from a values file as Go prints a float: `4.4e+07`.
fn holds(shown: &str, part: &str) -> bool {
    let as_float = || {
        let printed = format!("{:e}", part.parse::<f64>().ok()?);
        printed.split_once('e').map(|(digits, exponent)| format!("{digits}e+{exponent:0>2}"))
    };
    shown.contains(part) || (shown.contains("e+") && as_float().is_some_and(|printed| shown.contains(&printed)))
}

fn is_shown_as(value: &str, shown: &str) -> bool {
    value.eq_ignore_ascii_case(shown)
        || (shown.len() == value.len().div_ceil(3) * 4 && BASE64_STANDARD.encode(value) == shown)
}

fn paths(node: &Node) -> Vec<Path> {
    let mut paths = Vec::new();
    node.walk(&mut |path, _| paths.push(path.clone()));
    paths
}
