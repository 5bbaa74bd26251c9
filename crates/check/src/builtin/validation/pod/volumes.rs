//! A Pod's volumes, and the sources that only a Pod has.

use std::collections::HashSet;

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use super::{PodFields, downward_api};
use crate::builtin::validation::core::{storage, volume_sources};
use crate::builtin::validation::rules::unique;
use crate::builtin::validation::spelling::{DRIVER_NAME, FILE_IN_VOLUME, RELATIVE_PATH};
use crate::builtin::validation::{Field, GATE_OFF, selector};

const OWN_SOURCES: [&str; 9] = [
    "configMap",
    "secret",
    "emptyDir",
    "persistentVolumeClaim",
    "projected",
    "downwardAPI",
    "ephemeral",
    "image",
    "gitRepo",
];

/// Without those that a feature gate may drop.
const PROJECTIONS: [&str; 4] = ["configMap", "secret", "downwardAPI", "serviceAccountToken"];

pub fn check(pod: &PodFields) {
    // A StatefulSet replaces a volume with its claim template of the same name.
    let claimed = pod.claim_templates.into_iter().flat_map(|templates| templates.column("metadata.name"));
    let claimed = HashSet::<&str>::from_iter(claimed.map(|name| name.named(Naming::Label).text()));
    let volumes = pod.spec.at("volumes").items().filter(|volume| !claimed.contains(volume.at("name").text()));
    // Without its feature gate, the server drops a volume with an image altogether.
    let volumes = volumes.map(|volume| if volume.at("image").is_set() { volume.gated_until(35) } else { volume });
    unique(volumes.clone().map(|volume| volume.at("name")));
    pod.claim_templates.into_iter().for_each(|templates| _ = templates.each(|it| it.at("metadata.name").required()));

    let sources = [&OWN_SOURCES[..], &volume_sources::SHARED[..]].concat();
    for volume in volumes {
        volume.at("name").required().named(Naming::Label);
        for (kind, source) in volume.at_most_one_of(&sources).entries() {
            match kind {
                "configMap" => files(source.requires(&["name"])),
                "secret" => files(source.requires(&["secretName"])),
                "downwardAPI" => downward_files(source),
                "projected" => projected(source),
                "emptyDir" => _ = source.at("sizeLimit").not_negative(),
                "persistentVolumeClaim" => _ = source.requires(&["claimName"]),
                "ephemeral" => ephemeral(source),
                "gitRepo" => _ = source.requires(&["repository"]).at("directory").spelt(RELATIVE_PATH),
                "image" => _ = source.at("reference").required_when(pod.is_pod, ""),
                "csi" => {
                    source.at("driver").required().spelt(DRIVER_NAME);
                    source.at("nodePublishSecretRef").requires(&["name"]).at("name").named(Naming::Subdomain);
                }
                _ => volume_sources::check(kind, source, volume.at("name")),
            }
        }
    }
}

fn mode(mode: Field) {
    if mode.integer().is_some_and(|mode| !(0..=0o777).contains(&mode)) {
        let help = "start an octal mode with a zero, as in 0644, or write it in decimal, as in 420";
        mode.refuse(Code::Bounds, "must be from 0 to 0777, which is 511 in decimal", help);
    }
}

fn file(file: Field) -> Field {
    file.at("path").required().spelt(FILE_IN_VOLUME);
    mode(file.at("mode"));
    file
}

fn files(source: Field) {
    mode(source.at("defaultMode"));
    source.at("items").each(|item| file(item).at("key").required());
}

fn downward_files(source: Field) {
    mode(source.at("defaultMode"));
    source.at("items").each(|item| {
        file(item).exactly_one_of(&["fieldRef", "resourceFieldRef"]);
        item.at("fieldRef").if_set(downward_api::field_for_file);
        item.at("resourceFieldRef").requires(&["containerName"]).if_set(downward_api::resource);
    });
}

fn projected(volume: Field) {
    mode(volume.at("defaultMode"));
    let sources = volume.at("sources").each(|source| {
        files(source.at_most_one_of(&PROJECTIONS).at("configMap").requires(&["name"]));
        files(source.at("secret").requires(&["name"]));
        downward_files(source.at("downwardAPI"));
        let token = source.at("serviceAccountToken").requires(&["path"]);
        token.at("expirationSeconds").within(600..=1 << 32);
        token.at("path").checked_since(30).spelt(FILE_IN_VOLUME);
        source.at("clusterTrustBundle").gated_until(GATE_OFF).exactly_one_of(&["name", "signerName"]).if_set(file);
        source.at("podCertificate").gated_until(GATE_OFF).requires(&["signerName", "keyType"]);
    });
    let lists = ["configMap.items", "secret.items", "downwardAPI.items"];
    unique(sources.items().flat_map(|source| lists.map(|list| source.at(list))).flat_map(|list| list.column("path")));
}

fn ephemeral(source: Field) {
    source.at("volumeClaimTemplate").required().if_set(|template| {
        storage::claim_spec(template.at("spec"));
        selector::template_metadata(template.at("metadata"));
    });
}
