//! The kinds of `storage.k8s.io`.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_core::object::Naming;

use super::rules::{unique, unique_by};
use super::spelling::{Spelling, spelling};
use super::{Field, selector};

const PROVISIONER: Spelling =
    spelling("a name such as csi.example.com or example.com/nfs", |text| Naming::AnnotationKey.accepts(text));

pub fn storage_class(object: Field) {
    object.at("provisioner").required().spelt(PROVISIONER);
    object.at("reclaimPolicy").one_of(&["Delete", "Retain"]);
    parameters(object.at("parameters"));
    unique_by(object.at("allowedTopologies").items().map(|term| {
        let requirements = term.at("matchLabelExpressions").required();
        unique(requirements.column("key").map(|key| key.required().named(Naming::Qualified)));
        let labels = requirements.items().map(|requirement| {
            let values = requirement.at("values").required().unique_items();
            (requirement.at("key").text(), BTreeSet::from_iter(values.items().map(Field::text)))
        });
        (term, BTreeMap::from_iter(labels))
    }));
}

pub fn volume_attributes_class(object: Field) {
    object.at("driverName").required().spelt(PROVISIONER);
    parameters(object.at("parameters").required());
}

fn parameters(parameters: Field) {
    if parameters.node.get("").is_some() {
        parameters.refuse_key("", "is empty", None);
    }
}

pub fn csi_driver(object: Field) {
    let spec = object.at("spec");
    spec.at("fsGroupPolicy").one_of(&["ReadWriteOnceWithFSType", "File", "None"]);
    spec.at("volumeLifecycleModes").each(|mode| mode.one_of(&["Persistent", "Ephemeral"]));
    spec.at("nodeAllocatableUpdatePeriodSeconds").gated_until(35).at_least(10);
    let requests = spec.at("tokenRequests").each(|request| request.at("expirationSeconds").within(600..=1 << 32));
    unique_by(requests.column("audience").map(|audience| (audience, audience.text())));
}

pub fn storage_capacity(object: Field) {
    object.at("storageClassName").required().named(Naming::Subdomain);
    object.at("capacity").not_negative();
    selector::label_selector(object.at("nodeTopology"));
}
