//! The two hashes that show, without a request, that applying a manifest again would change nothing.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use plimsoll_core::diagnostic::{Path, Text};
use plimsoll_core::object::Object;
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;
use sha2::{Digest, Sha256};

use super::fields::{FieldSet, PathElement};
use crate::release::Fingerprint;

/// 128 bits, which as base64 fit a [`Text`] without an allocation.
const HASH_BYTES: usize = 16;

/// Hashes what is sent, and which fields we own in `live` with their values.
pub fn fingerprint(payload: &Object, live: &Object) -> Fingerprint {
    let ours = FieldSet::ours(live);
    let owned = vec![live.metadata()["uid"].clone(), ours.to_fields_v1(), project(&ours, &live.node)];
    Fingerprint { manifest: hash(payload.node.clone()), live: hash(owned.into()) }
}

/// The values of a set's fields. An item comes with its position, since an apply also sets the order.
fn project(set: &FieldSet, node: &Node) -> Node {
    if set.is_leaf() {
        return node.clone();
    }
    let part = |(element, subset): (PathElement<'_>, &FieldSet)| {
        let step = element.step_in(node)?;
        let value = project(subset, node.step(&step)?);
        Some((Path::root().join(step).to_string(), value))
    };
    Node::map(set.children().filter_map(part))
}

pub(super) fn hash(mut node: Node) -> Text {
    node.sort_keys();
    BASE64_STANDARD_NO_PAD.encode(&Sha256::digest(yaml::to_json(&node))[..HASH_BYTES]).into()
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    fn live_hash(owned: &str, spec: &str) -> Text {
        let entry = format!("{{manager: plimsoll, operation: Apply, fieldsV1: {{'f:spec': {owned}}}}}");
        let live = Object { node: parse(&format!("{{metadata: {{managedFields: [{entry}]}}, spec: {spec}}}")) };
        fingerprint(&live, &live).live
    }

    #[test]
    fn only_our_own_fields_count() {
        let owned = r#"{'f:a': {}, 'f:set': {'v:1': {}, 'v:2': {}}}"#;
        let original = live_hash(owned, "{a: 1, set: [1, 2]}");
        assert_eq!(live_hash(owned, "{theirs: 1, set: [1, 2, 3], a: 1}"), original);
        for drifted in ["{a: 2, set: [1, 2]}", "{set: [1, 2]}", "{a: 1, set: [2, 1]}"] {
            assert_ne!(live_hash(owned, drifted), original, "{drifted}");
        }
        assert_ne!(live_hash("{'f:a': {}}", "{a: 1, set: [1, 2]}"), original);
    }
}
