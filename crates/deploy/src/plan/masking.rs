//! Finds the secrets on the cluster's side of a plan, which no render can know.

use std::collections::BTreeMap;

use plimsoll_core::diagnostic::Path;
use plimsoll_core::object::{Object, Secrets};
use plimsoll_core::yaml::Node;

use super::{Action, Change, PackedNode, ReleasePlan};
use crate::cluster::Preview;
use crate::release::{self, Record, ReleaseId};

/// Fills in [`ReleasePlan::hidden`].
pub(super) fn find_secrets(cluster: &Preview, plan: &mut ReleasePlan) {
    let (mut hidden, mut change_set) = (plan.secrets.clone(), std::mem::take(&mut plan.change_set));
    hidden.extend(&plan.record.secret_names());
    add_live_secrets(cluster, plan, change_set.changes_mut(), &mut hidden);
    (plan.hidden, plan.change_set) = (hidden, change_set);
}

/// Adds to `secrets` the values of the live Secrets that `changes` replace. In an object that changes hands, it marks
/// the fields that its earlier release kept secret.
pub fn add_live_secrets<'a>(
    cluster: &Preview,
    plan: &ReleasePlan,
    changes: impl IntoIterator<Item = &'a mut Change>,
    secrets: &mut Secrets,
) {
    let inventory = &plan.record.inventory;
    let (mut records, mut old_secrets) = (BTreeMap::new(), Vec::new());
    for change in changes {
        let is_replaced = matches!(change.action, Action::Update | Action::Recreate);
        let may_be_foreign = is_replaced && (plan.options.consent.adopt || inventory.get(&change.id).is_none());
        let Some(before) = change.before.as_ref().filter(|_| may_be_foreign || change.id.is("", "Secret")) else {
            continue;
        };
        let live = Object { node: before.unpack() };
        let owner = live.annotation(release::ANNOTATION).and_then(|owner| owner.split_once('/'));
        if let Some(owner) = owner.and_then(|(namespace, name)| ReleaseId::new(namespace, name).ok()) {
            let inventory = if owner == plan.release {
                Some(inventory)
            } else {
                let record = records.entry(owner).or_insert_with_key(|owner| Record::load(cluster, owner).ok());
                record.as_ref().map(|record| &record.inventory)
            };
            let recorded = inventory.and_then(|inventory| inventory.get(&change.id));
            let masked = recorded.map_or_else(|| old_values(&live.node, change), |entry| entry.masked.clone());
            change.masked.extend(masked);
        }
        old_secrets.extend(live.is_secret().then_some(live.node));
    }
    secrets.add_from_cluster(&old_secrets, &plan.objects);
}

/// Without the record of the release that wrote them, any of the values that are replaced may be a secret.
fn old_values(before: &Node, change: &Change) -> Vec<Path> {
    let after = change.after.as_ref().map(PackedNode::unpack).unwrap_or_default();
    let owner = Path::from_iter(["metadata", "annotations", release::ANNOTATION]);
    let mut paths = Vec::new();
    before.walk(&mut |path, node| {
        if !node.is_container() && after.at(path) != Some(node) && *path != owner {
            paths.push(path.clone());
        }
    });
    paths
}
