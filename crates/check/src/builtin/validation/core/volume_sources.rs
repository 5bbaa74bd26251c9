//! The sources that both a Pod's volume and a PersistentVolume can have.

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use crate::builtin::validation::Field;
use crate::builtin::validation::spelling::{NO_PARENT_STEP, Spelling, is_made_of, spelling};

pub const SHARED: [&str; 21] = [
    "csi",
    "hostPath",
    "nfs",
    "iscsi",
    "fc",
    "awsElasticBlockStore",
    "azureDisk",
    "azureFile",
    "cephfs",
    "cinder",
    "flexVolume",
    "flocker",
    "gcePersistentDisk",
    "glusterfs",
    "photonPersistentDisk",
    "portworxVolume",
    "quobyte",
    "rbd",
    "scaleIO",
    "storageos",
    "vsphereVolume",
];

const ISCSI_NAME: Spelling = spelling("an iSCSI name such as iqn.2001-04.com.example:disk", |text| {
    let is_id = |id: &str, length: usize| id.len() == length + 1 && id.get(1..).is_some_and(|id| is_made_of(id, ""));
    match text.split_at_checked(3) {
        Some(("eui", id)) => is_id(id, 16),
        Some(("naa", id)) => is_id(id, 32),
        Some(("iqn", rest)) => rest.split_once(':').is_some_and(|(authority, name)| {
            let is_dated = matches!(authority.as_bytes(), [b'.', _, _, _, _, b'-', _, _, b'.', _, ..]);
            let is_plain = !name.is_empty() && !name.contains(|c: char| ",;*&$|".contains(c) || c.is_whitespace());
            is_dated && is_made_of(authority, "-.") && is_plain
        }),
        _ => false,
    }
});

/// `name` is that of the volume. A `kind` that is not a source is ignored, and so is `csi`, which the two differ in.
pub fn check<'a>(kind: &str, source: Field<'a>, name: Field<'a>) {
    match kind {
        "hostPath" => source.at("path").required().spelt(NO_PARENT_STEP),
        "nfs" => source
            .requires(&["server", "path"])
            .at("path")
            .spelt(spelling("an absolute path", |it| it.starts_with('/'))),
        "iscsi" => iscsi(source, name),
        "fc" => {
            source.exactly_one_of(&["targetWWNs", "wwids"]);
            source.at("targetWWNs").if_set(|_| source.at("lun").required().within(0..=255))
        }
        "awsElasticBlockStore" => source.requires(&["volumeID"]).at("partition").within(0..=255),
        "gcePersistentDisk" => source.requires(&["pdName"]).at("partition").within(0..=255),
        "azureDisk" => source.requires(&["diskName", "diskURI"]).at("diskURI").spelt(match source.at("kind").text() {
            "Managed" => spelling("a path that starts with /subscriptions/", |it| it.starts_with("/subscriptions/")),
            _ => spelling("an https:// URL, unless `kind` is Managed", |it| it.starts_with("https://")),
        }),
        "azureFile" => source.requires(&["secretName", "shareName"]).at("secretNamespace").if_set(Field::required),
        "cephfs" => source.requires(&["monitors"]),
        "cinder" => source.requires(&["volumeID"]).at("secretRef").requires(&["name"]),
        "flexVolume" => flex(source),
        "flocker" => {
            let dataset = source.exactly_one_of(&["datasetName", "datasetUUID"]).at("datasetName");
            dataset.spelt(spelling("free of `/`", |text| !text.contains('/')))
        }
        "glusterfs" => source.requires(&["endpoints", "path"]).at("endpointsNamespace").named(Naming::Label),
        "photonPersistentDisk" => source.requires(&["pdID"]),
        "portworxVolume" => source.requires(&["volumeID"]),
        "quobyte" => {
            source.requires(&["registry", "volume"]).at("tenant").max_length(64);
            source.at("registry").spelt(spelling("HOST:PORT pairs, with commas between them", |text| {
                text.split(',').all(|pair| pair.matches(':').count() == 1 || pair.contains("]:"))
            }))
        }
        "rbd" => source.requires(&["monitors", "image"]),
        "scaleIO" => source.requires(&["gateway", "system", "volumeName"]),
        "storageos" => {
            source.at("volumeName").required().named(Naming::Label);
            source.at("volumeNamespace").named(Naming::Label);
            source.at("secretRef").requires(&["name"])
        }
        "vsphereVolume" => source.requires(&["volumePath"]),
        _ => source,
    };
}

fn iscsi<'a>(source: Field<'a>, name: Field<'a>) -> Field<'a> {
    source.requires(&["targetPortal", "iqn"]).at("iqn").spelt(ISCSI_NAME);
    source.at("lun").within(0..=255);
    let has_chap = source.at("chapAuthDiscovery").is_true() || source.at("chapAuthSession").is_true();
    source.at("secretRef").required_when(has_chap, "for CHAP authentication");
    source.at("initiatorName").spelt(ISCSI_NAME).if_set(|_| {
        if name.text().len() + source.at("targetPortal").text().len() > 63 {
            name.refuse(Code::Bounds, "and `targetPortal` must have at most 63 characters together", "shorten it");
        }
    })
}

fn flex(source: Field) -> Field {
    let options = source.requires(&["driver"]).at("options");
    for (key, _) in options.entries() {
        let domain = format!(".{}", key.split('/').next().unwrap_or_default().to_lowercase());
        if domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io") {
            options.refuse_key(key, "is in a domain that Kubernetes reserves", None);
        }
    }
    source
}
