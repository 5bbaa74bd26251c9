//! Finds the secrets on the cluster's side of a plan, which no render can know.

use std::collections::BTreeMap;

use plimsoll_core::diagnostic::Path;
use plimsoll_core::object::{Object, Secrets};
use plimsoll_core::yaml::Node;
use plimsoll_deploy::plan::{Action, Change, PackedNode, PlanContext};
use plimsoll_deploy::release;
use plimsoll_deploy::release::{Record, ReleaseId};

use super::intent::Proposal;

impl Proposal<'_> {
    /// Marks the secret fields of the objects that change hands, and returns all that must not be shown.
    pub(super) fn secrets(&mut self, context: PlanContext<'_>) -> Secrets {
        let inventory = &self.goal.record.inventory;
        let mut secrets = self.planner.secrets.clone();
        inventory.iter().for_each(|entry| secrets.add_recorded_name(&entry.id, &entry.masked));

        let (mut records, mut old_secrets) = (BTreeMap::new(), Vec::new());
        for change in self.plan.steps.iter_mut().flat_map(|step| &mut step.changes) {
            let is_replaced = matches!(change.action, Action::Update | Action::Recreate);
            let may_be_foreign = is_replaced && (context.options.consent.adopt || inventory.get(&change.id).is_none());
            let Some(before) = change.before.as_ref().filter(|_| may_be_foreign || change.id.is("", "Secret")) else {
                continue;
            };
            let live = Object { node: before.unpack() };
            let owner = live.annotation(release::ANNOTATION).and_then(|owner| owner.split_once('/'));
            if let Some(owner) = owner.and_then(|(namespace, name)| ReleaseId::new(namespace, name).ok()) {
                let inventory = if owner == *context.release {
                    Some(inventory)
                } else {
                    let record =
                        records.entry(owner).or_insert_with_key(|owner| Record::load(context.cluster, owner).ok());
                    record.as_ref().map(|record| &record.inventory)
                };
                let recorded = inventory.and_then(|inventory| inventory.get(&change.id));
                let masked = recorded.map_or_else(|| old_values(&live.node, change), |entry| entry.masked.clone());
                change.masked.extend(masked);
            }
            old_secrets.extend(live.is_secret().then_some(live.node));
        }
        secrets.add_from_cluster(&old_secrets, &self.planner.objects);
        secrets
    }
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
