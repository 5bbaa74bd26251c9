//! `managedFields` entries that name another version of their kind.
//!
//! On each write the server reads the object in the version of every entry, and fails if it has a field that one of
//! them lacks. Unless a webhook converts the kind, a field has one path in all versions, so an entry can simply move.

use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use super::fields::{FieldSet, Manager};

/// The entries, with those that `moves` picks in `api_version`. Two that the server could not tell apart become one.
pub fn move_entries<'a>(
    entries: impl IntoIterator<Item = &'a Node>,
    api_version: &str,
    moves: impl Fn(&Node) -> bool,
) -> Vec<Node> {
    let mut after: Vec<Node> = Vec::new();
    for mut entry in entries.into_iter().cloned() {
        if moves(&entry) {
            *entry.slot("apiVersion") = api_version.into();
        }
        let is_twin = |other: &&mut Node| {
            ["manager", "operation", "apiVersion", "subresource"].iter().all(|key| other[key] == entry[key])
        };
        match after.iter_mut().find(is_twin) {
            Some(twin) => {
                let mut fields = FieldSet::parse(&entry["fieldsV1"]);
                fields.union(&FieldSet::parse(&twin["fieldsV1"]));
                *twin.slot("fieldsV1") = fields.to_fields_v1();
            }
            None => after.push(entry),
        }
    }
    after
}

/// Whether we wrote a field in another version that this one does not show. It is stored until the next write.
pub(super) fn hides_a_field_of_ours(live: &Object) -> bool {
    let is_elsewhere = |it: &Manager<'_>| it.is_ours() && it.entry["apiVersion"].as_str() != Some(live.api_version());
    Manager::all(live).iter().any(|manager| is_elsewhere(manager) && !manager.fields.is_all_in(&live.node))
}

/// Whether an apply would take the object through a version that fills in or loses fields on the way, which makes it
/// keep what the manifest dropped. The controller's own entry is enough for that.
pub(super) fn converts_with_loss(live: &Object) -> bool {
    live.is("autoscaling", "HorizontalPodAutoscaler")
        && live.managed_fields().iter().any(|entry| entry["apiVersion"].as_str() != Some(live.api_version()))
}
