//! The fields that `ignore` rules leave to others, once their object exists.
//!
//! An apply removes a field that only we own and no longer send. So such a field is sent with its live value until
//! someone else has taken it, and is left out from then on.

use plimsoll_check::schema::Schema;
use plimsoll_check::{IgnoreRule, ItemSelector};
use plimsoll_core::diagnostic::PathStep;
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{Map, Node, Value};

use super::fields::FieldSet;
use crate::release;

/// Changes `payload` so that applying it leaves the rules' fields as they are in `live`.
pub fn leave(rules: &[&IgnoreRule], payload: &mut Object, live: &Object, schema: Option<&Schema>) {
    let (ours, others) = (FieldSet::ours(live), FieldSet::others(live));
    let owner = payload.annotation(release::ANNOTATION).map(str::to_owned);
    let root = Place { live: &live.node, ours: Some(&ours), others: Some(&others), schema, is_in_atomic: false };
    for rule in rules {
        root.leave(rule.field.steps(), &mut payload.node);
    }
    owner.iter().for_each(|owner| payload.set_annotation(release::ANNOTATION, owner));
}

/// A value of the live object, with what is known of it.
#[derive(Clone, Copy)]
struct Place<'a> {
    live: &'a Node,
    ours: Option<&'a FieldSet>,
    others: Option<&'a FieldSet>,
    schema: Option<&'a Schema>,
    /// It is a part of a list or map that can only be written as a whole.
    is_in_atomic: bool,
}

impl Place<'_> {
    fn child(self, step: &PathStep) -> Self {
        let is_whole = |set: Option<&FieldSet>| set.is_some_and(|set| set.is_member() && set.is_leaf());
        // A map that was written empty is owned in the same way, and still merges.
        let may_be_atomic = self.live.as_list().is_some() || self.schema.is_none_or(|schema| schema.atomic_map);
        Self {
            live: self.live.step(step).unwrap_or(&Node::NULL),
            ours: self.ours.and_then(|set| set.child(self.live, step)),
            others: self.others.and_then(|set| set.child(self.live, step)),
            schema: self.schema.and_then(|schema| schema.step(step)),
            is_in_atomic: self.is_in_atomic || (may_be_atomic && (is_whole(self.ours) || is_whole(self.others))),
        }
    }

    /// `sent` is what the payload has here, or null.
    fn leave(self, steps: &[PathStep], sent: &mut Node) {
        if steps.is_empty() {
            *sent = if self.is_in_atomic { self.live.clone() } else { self.owned() };
        } else if let Value::List(items) = &mut sent.value {
            let (selector, rest) = ItemSelector::split(steps);
            for (index, item) in items.iter_mut().enumerate().filter(|(index, item)| selector.picks(*index, item)) {
                // An item that is new is being created, and so gets the field.
                if let Some(at) = self.position_of(index, item) {
                    self.child(&PathStep::Index(at)).leave(rest, item);
                }
            }
            items.retain(|item| !item.is_null());
        } else if let [step @ PathStep::Key(key), rest @ ..] = steps
            && (sent.is_null() || sent.as_map().is_some())
        {
            let mut value = sent.get_mut(key).map(std::mem::take).unwrap_or_default();
            self.child(step).leave(rest, &mut value);
            if value.is_null() {
                sent.remove(key);
            } else {
                *sent.slot(key) = value;
            }
        }
    }

    /// Where the live list has the item that the payload has at `index`.
    fn position_of(self, index: usize, item: &Node) -> Option<usize> {
        let identity = |item: &Node| match self.schema.and_then(|list| list.identity_of(item)) {
            None => item["name"].as_str().map(str::to_owned),
            keys => keys,
        };
        let (wanted, live) = (identity(item), self.live.items());
        if wanted.is_none() || live.get(index).is_some_and(|other| identity(other) == wanted) {
            return (index < live.len()).then_some(index);
        }
        live.iter().position(|other| identity(other) == wanted)
    }

    /// The part of the live value that we own, or null.
    fn owned(self) -> Node {
        let Some(ours) = self.ours else { return Node::default() };
        let part = |step: PathStep| Some(self.child(&step).owned()).filter(|part| !part.is_null());
        match &self.live.value {
            Value::Map(_) if ours.is_leaf() && self.schema.is_some_and(|schema| !schema.atomic_map) => {
                Map::new().into()
            }
            _ if ours.is_leaf() => self.live.clone(),
            Value::Map(map) => Node::map(map.keys().filter_map(|key| Some((key, part(key.into())?)))),
            Value::List(items) => Vec::from_iter((0..items.len()).filter_map(|index| part(index.into()))).into(),
            _ => self.live.clone(),
        }
    }
}
