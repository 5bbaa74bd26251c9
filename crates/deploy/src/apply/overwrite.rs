//! Changes an object by a patch, and leaves it so that the apply which follows removes nothing.

use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use serde_json::json;

use super::Executor;
use crate::cluster::{self, Api, Patch};
use crate::plan::{Handover, adopt, move_entries};

impl Executor<'_> {
    /// `operations` gives the JSON patch for the object as it is now. Returns false if it gives none, or if the
    /// object is gone.
    pub(super) fn overwrite(
        &self,
        api: Api<'_>,
        payload: &Object,
        handover: Handover,
        operations: impl Fn(&Object) -> Option<Vec<Node>>,
    ) -> cluster::Result<bool> {
        let mut backoff = self.cluster.backoff();
        // A patch of an object that does not fit its schema wipes `managedFields`. They are put back from this.
        let mut earlier = None::<Object>;
        let mut patched = loop {
            let Some(live) = api.get(payload.name())? else { return Ok(false) };
            if earlier.as_ref().is_some_and(has_owners) && !has_owners(&live) {
                break live;
            }
            let Some(operations) = operations(&live) else { return Ok(false) };
            let live = earlier.insert(adopt::take_over(&live, handover.adopts).unwrap_or(live));
            match self.patch_exactly(api, live, operations, live.managed_fields(), handover) {
                // A controller has written its status, or this very patch was sent again after a lost reply.
                Err(error) if error.is_conflict() => backoff.pause()?,
                patched => break patched?,
            }
        };
        loop {
            if let Some(earlier) = earlier.as_ref().filter(|_| !has_owners(&patched)) {
                *patched.node.slot("metadata").slot("managedFields") = earlier.managed_fields().to_vec().into();
            }
            let owners = adopt::owners_after_patch(&patched, payload);
            match self.patch_exactly(api, &patched, Vec::new(), owners.items(), handover) {
                Err(error) if error.is_conflict() => backoff.pause()?,
                answer => return answer.map(|_| true),
            }
            let Some(live) = api.get(payload.name())? else { return Ok(false) };
            patched = live;
        }
    }

    /// Fails with a conflict unless the object is still `live`.
    fn patch_exactly(
        &self,
        api: Api<'_>,
        live: &Object,
        mut operations: Vec<Node>,
        owners: &[Node],
        handover: Handover,
    ) -> cluster::Result<Object> {
        let owners = Node::from(move_entries(owners, live.api_version(), |_| handover.unifies_versions));
        let set =
            |key: &str, value: &Node| json!({"op": "add", "path": format!("/metadata/{key}"), "value": value}).into();
        operations.extend([set("managedFields", &owners), set("resourceVersion", &live.metadata()["resourceVersion"])]);
        let patch = Patch::Json(operations.into());
        self.retry.request(live, || api.patch(live.name(), &patch))
    }
}

fn has_owners(live: &Object) -> bool {
    !live.managed_fields().is_empty()
}
