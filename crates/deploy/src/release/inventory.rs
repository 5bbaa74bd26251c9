//! The objects that a release has made, or is about to make.

use std::collections::BTreeMap;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{Object, ObjectId, Order, Path, Stage};
use serde::{Deserialize, Serialize};

use super::{ANNOTATION, ExpiringJob, ReleaseId, helm};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inventory(#[serde(with = "plimsoll_core::serde_with::pairs")] BTreeMap<ObjectId, InventoryEntry>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InventoryEntry {
    pub id: ObjectId,
    /// `None` while the entry is written ahead of its object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
    /// The fields that held a value from an encrypted file, and so are never shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub masked: Vec<Path>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave: Option<i32>,
    pub stage: Stage,
    /// Inherited from Helm's record, so the object may still carry Helm's annotations instead of ours.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_helm: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<ExpiringJob>,
}

/// Hashes taken at the last write. While both match, an apply would change nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub manifest: Text,
    /// Of the live fields that we own.
    pub live: Text,
}

impl InventoryEntry {
    /// The entry to record before `object` is written.
    pub fn ahead(object: &Object, order: &Order) -> Self {
        let (wave, stage) = order.position(object);
        Self {
            id: object.id(),
            uid: None,
            fingerprint: None,
            masked: Vec::new(),
            wave,
            stage,
            from_helm: false,
            job: ExpiringJob::of(object),
        }
    }

    /// Whether `live` is still the object that this entry recorded, and still belongs to `release`.
    pub fn owns(&self, release: &ReleaseId, live: &Object) -> bool {
        let same_object = self.uid.as_deref().is_none_or(|uid| live.metadata()["uid"].as_str() == Some(uid));
        same_object
            && match live.annotation(ANNOTATION) {
                Some(owner) => owner == release.to_string(),
                None => self.from_helm && helm::owner(live).as_ref() == Some(release),
            }
    }
}

impl Inventory {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, id: &ObjectId) -> Option<&InventoryEntry> {
        self.0.get(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &InventoryEntry> {
        self.0.values()
    }

    /// Adds an entry, or replaces the one for the same object.
    pub fn insert(&mut self, entry: InventoryEntry) {
        self.0.insert(entry.id.clone(), entry);
    }

    pub fn remove(&mut self, id: &ObjectId) -> Option<InventoryEntry> {
        self.0.remove(id)
    }
}

impl FromIterator<InventoryEntry> for Inventory {
    fn from_iter<I: IntoIterator<Item = InventoryEntry>>(entries: I) -> Self {
        Self(entries.into_iter().map(|entry| (entry.id.clone(), entry)).collect())
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml;

    use super::*;

    fn live(metadata: &str) -> Object {
        Object::new(yaml::parse(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, {metadata}}}}}")))
            .unwrap()
    }

    #[test]
    fn an_entry_owns_an_object_only_while_its_uid_and_annotation_match() {
        let release = ReleaseId::new("ns", "r").unwrap();
        let ours = live("uid: '1', annotations: {plimsoll/release: ns/r}");
        let ahead = InventoryEntry::ahead(&ours, &Order::default());
        assert!(ahead.owns(&release, &ours));
        assert!(InventoryEntry { uid: Some("1".into()), ..ahead.clone() }.owns(&release, &ours));
        assert!(!InventoryEntry { uid: Some("2".into()), ..ahead.clone() }.owns(&release, &ours));
        assert!(!ahead.owns(&release, &live("annotations: {plimsoll/release: ns/other}")));
        assert!(!ahead.owns(&release, &live("uid: '1'")));
    }

    #[test]
    fn helms_annotations_count_only_for_an_inherited_entry() {
        let release = ReleaseId::new("ns", "r").unwrap();
        let helms = |extra| live(&format!("annotations: {{meta.helm.sh/release-namespace: ns, {extra}}}"));
        let same = helms("meta.helm.sh/release-name: r");
        let inherited = InventoryEntry { from_helm: true, ..InventoryEntry::ahead(&same, &Order::default()) };
        assert!(inherited.owns(&release, &same));
        assert!(!InventoryEntry::ahead(&same, &Order::default()).owns(&release, &same));
        assert!(!inherited.owns(&release, &helms("meta.helm.sh/release-name: other")));
        assert!(!inherited.owns(&release, &helms("meta.helm.sh/release-name: r, plimsoll/release: ns/other")));
    }

    #[test]
    fn masked_paths_survive_any_key() {
        let masked = vec![Path::from_iter(["data", "0", "a].b"]).join(0)];
        let entry = InventoryEntry { masked, ..InventoryEntry::ahead(&live(""), &Order::default()) };
        assert_eq!(serde_json::from_str::<InventoryEntry>(&serde_json::to_string(&entry).unwrap()).unwrap(), entry);
    }
}
