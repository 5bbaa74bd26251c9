//! Fields that the server works out from others only while they are unset. Unless we own them, they keep their first
//! value when the manifest changes.

use plimsoll_core::diagnostic::Path;
use plimsoll_core::object::{Object, is_built_in_group};
use plimsoll_core::yaml::Node;

use super::fields::FieldSet;

pub const POD_SPECS: [&str; 3] = ["spec.template.spec", "spec.jobTemplate.spec.template.spec", "template.spec"];
/// The server fills either in from the other.
const ACCOUNT_KEYS: [&str; 2] = ["serviceAccountName", "serviceAccount"];

/// Adds them as the server would to a new object, unless another manager has set them in `live`.
pub fn add(payload: &mut Object, live: Option<&Object>) {
    for (parent, key, value) in derived(payload) {
        let is_theirs = || live.is_some_and(|live| FieldSet::others(live).touches(&live.node, &parent.join(key)));
        if let Some(map) = payload.node.at_mut(&parent).filter(|map| map[key].is_null() && !is_theirs()) {
            *map.slot(key) = value;
        }
    }
}

/// Each with the map that holds it.
fn derived(object: &Object) -> Vec<(Path, &'static str, Node)> {
    let spec = &object.node["spec"];
    if object.is("networking.k8s.io", "NetworkPolicy") && spec.as_map().is_some() {
        let types = ["Ingress"].into_iter().chain((!spec["egress"].items().is_empty()).then_some("Egress"));
        return vec![(Path::parse("spec"), "policyTypes", Vec::from_iter(types.map(Node::from)).into())];
    }
    let accounts = |path: Path| {
        let pod = object.node.at(&path)?;
        let account = ACCOUNT_KEYS.iter().find_map(|key| pod[key].as_str())?;
        Some(ACCOUNT_KEYS.map(|key| (path.clone(), key, account.into())))
    };
    let pods = POD_SPECS.into_iter().filter(|_| is_built_in_group(object.group()));
    pods.map(Path::parse).filter_map(accounts).flatten().collect()
}
