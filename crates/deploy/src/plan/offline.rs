//! A plan from an earlier render instead of a cluster.

use std::collections::HashMap;

use plimsoll_core::object::{Object, ObjectId, Order};

use super::{Action, Change, ChangeSet, Phase};

/// `desired` is in apply order. An object that changed only its API version counts as updated.
pub fn compare(earlier: &[Object], desired: &[Object], order: &Order) -> ChangeSet {
    let mut remaining: HashMap<ObjectId, &Object> = earlier.iter().map(|object| (object.id(), object)).collect();
    let mut changes = Vec::new();
    for object in desired {
        let before = remaining.remove(&object.id());
        let change = match Change::new(Action::Update, object.id()).between(before, Some(object)) {
            change if before.is_none() => Change { action: Action::Create, ..change },
            change if change.before == change.after => Change::new(Action::Unchanged, change.id),
            change => change,
        };
        let (wave, stage) = order.position(object);
        changes.push((Phase::Apply { wave, stage }, change));
    }
    let mut removed: Vec<_> = remaining.into_iter().collect();
    removed.sort_by_cached_key(|(id, object)| (std::cmp::Reverse(order.position(object).1), id.clone()));
    for (id, object) in removed {
        changes.push((
            Phase::Prune(order.position(object).1),
            Change::new(Action::Delete, id).between(Some(object), None),
        ));
    }

    let mut change_set = ChangeSet::default();
    for (phase, change) in changes {
        change_set.push(phase, vec![change]);
    }
    change_set
}
