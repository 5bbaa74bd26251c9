//! PersistentVolumes and their claims.

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use super::volume_sources;
use crate::builtin::validation::spelling::{DRIVER_NAME, NO_PARENT_STEP};
use crate::builtin::validation::{Field, GATE_OFF, selector};

pub fn claim(object: Field) {
    let spec = object.at("spec");
    claim_fields(spec);
    // The server drops a `dataSource` that is neither a claim nor a snapshot, unless there is a `dataSourceRef`.
    let source = spec.at("dataSource");
    let is_kept = matches!(
        (source.at("apiGroup").text(), source.at("kind").text()),
        ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot")
    );
    if is_kept || spec.at("dataSourceRef").is_set() {
        data_sources(spec);
    }
}

/// The spec in a claim template.
pub fn claim_spec(spec: Field) {
    claim_fields(spec);
    data_sources(spec);
}

fn claim_fields(spec: Field) {
    access_modes(spec);
    selector::label_selector(spec.at("selector"));
    spec.at("resources.requests.storage").required().positive();
    if !spec.at("storageClassName").is("") {
        spec.at("storageClassName").named(Naming::Subdomain);
    }
    spec.at("volumeAttributesClassName").gated_until(34).named(Naming::Subdomain);
}

fn data_sources(spec: Field) {
    let (source, reference) = (spec.at("dataSource"), spec.at("dataSourceRef"));
    let reference = if reference.at("namespace").is_set() { reference.gated_until(GATE_OFF) } else { reference };
    for either in [source, reference].into_iter().filter(|either| either.is_set()) {
        let group = either.requires(&["kind", "name"]).at("apiGroup");
        if !group.is("") {
            group.checked_since(29).named(Naming::Subdomain);
        }
        group.required_when(!either.at("kind").is("PersistentVolumeClaim"), "unless `kind` is PersistentVolumeClaim");
    }
    let is_same = ["apiGroup", "kind", "name"].iter().all(|key| source.at(key).text() == reference.at(key).text());
    reference.needs(source, !source.is_set() || is_same, "to be the same");
}

fn access_modes(spec: Field) {
    let modes = spec.at("accessModes").required();
    if modes.items().any(|mode| mode.is("ReadWriteOncePod")) && modes.items().any(|mode| !mode.is("ReadWriteOncePod")) {
        modes.refuse(Code::ConflictingFields, "has other modes beside ReadWriteOncePod", "keep only one of them");
    }
}

pub fn volume(object: Field) {
    let spec = object.at("spec").required();
    access_modes(spec);
    spec.at("capacity.storage").required().positive();
    for (key, _) in spec.at("capacity").entries().filter(|(key, _)| *key != "storage") {
        spec.at("capacity").refuse_key(key, "is not allowed", Some("keep only `storage`".into()));
    }
    spec.at("storageClassName").named(Naming::Subdomain);
    let (csi, affinity) = (spec.at("csi"), spec.at("nodeAffinity"));
    spec.at("volumeAttributesClassName").gated_until(34).named(Naming::Subdomain).needs(csi, csi.is_set(), "to be set");
    selector::node_selector(affinity.requires(&["required"]).at("required"));

    let mut sources = [&["local"][..], &volume_sources::SHARED[..]].concat();
    spec.at_least_one_of(&sources);
    // The server takes this one beside many of the others.
    sources.retain(|kind| *kind != "flexVolume");
    for (kind, source) in spec.at_most_one_of(&sources).entries() {
        volume_sources::check(kind, source, object.at("metadata.name"));
    }
    spec.at("local")
        .requires(&["path"])
        .needs(affinity, affinity.is_set(), "to be set")
        .at("path")
        .spelt(NO_PARENT_STEP);
    csi.requires(&["driver", "volumeHandle"]).at("driver").spelt(DRIVER_NAME);
    let secrets =
        ["controllerPublishSecretRef", "controllerExpandSecretRef", "nodePublishSecretRef", "nodeExpandSecretRef"];
    for secret in secrets.map(|key| csi.at(key).requires(&["name", "namespace"])) {
        secret.at("name").named(Naming::Subdomain);
        secret.at("namespace").named(Naming::Label);
    }
    for secret in ["cinder.secretRef", "storageos.secretRef"] {
        spec.at(secret).requires(&["name", "namespace"]);
    }
    spec.at("iscsi.secretRef").requires(&["name"]);
    let (path, policy) = (spec.at("hostPath.path"), spec.at("persistentVolumeReclaimPolicy"));
    if path.text().starts_with('/') && path.text().split('/').all(|step| matches!(step, "" | ".")) {
        path.needs(policy, !policy.is("Recycle"), "not to be Recycle when it is the root directory");
    }
}
