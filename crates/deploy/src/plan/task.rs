//! What an apply needs to carry out a change.

use std::sync::Arc;

use plimsoll_core::diagnostic::{Path, Text};
use plimsoll_core::object::Object;
use serde::{Deserialize, Serialize};

use super::PackedNode;
use super::outdated::OutdatedDefaults;
use super::replicas::Replicas;
use crate::cluster::Resource;
use crate::release::InventoryEntry;

#[derive(Clone, Debug, Default)]
#[expect(clippy::large_enum_variant, reason = "most objects of most runs are only recorded")]
#[derive(Serialize, Deserialize)]
pub enum Task {
    /// The change is only to be shown, or its `crd` says what to do.
    #[default]
    None,
    /// Nothing is written; this is the object's entry in the inventory.
    Record(InventoryEntry),
    Write(Box<Write>),
    /// For `--create-namespace`. The namespace belongs to no release.
    CreateNamespace,
    RunHook(Box<HookRun>),
    Delete(Box<Removal>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Write {
    /// The manifest's position in [`super::ReleasePlan::objects`].
    pub index: usize,
    #[serde(with = "crate::plan::format::shared")]
    pub resource: Arc<Resource>,
    pub payload: PackedNode,
    /// What the inventory says of the object until it is written.
    pub entry: InventoryEntry,
    /// The object that was diffed; `None` if there was none.
    pub precondition: Option<Precondition>,
    /// It takes fields from other managers.
    pub force: bool,
    /// The object is someone else's, and is written only by `--adopt`.
    pub adopts: bool,
    /// `NAMESPACE/NAME` of the release of the same project that has given the object up.
    pub moves_from: Option<Text>,
    /// The values that nobody owns and that the write removes.
    pub leftovers: Vec<Path>,
    /// The count with which a replacement starts. It is sent with the payload, and is no part of its fingerprint.
    pub replicas: Option<Replicas>,
    pub overwrite: Option<Overwrite>,
    pub outdated: OutdatedDefaults,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Precondition {
    pub uid: Text,
    pub resource_version: Text,
}

impl Precondition {
    pub fn of(live: &Object) -> Self {
        let text = |key| live.metadata()[key].as_str().unwrap_or_default().into();
        Self { uid: text("uid"), resource_version: text("resourceVersion") }
    }
}

/// The patch that goes first where an apply alone would not give the planned result. It is the very one that was
/// dry-run, and makes the whole change in one write, so the apply only settles who owns which field.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overwrite {
    /// Those of a JSON patch.
    pub operations: PackedNode,
    pub handover: Handover,
}

/// What a patch does to the entries that others have in `managedFields`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Handover {
    /// The fields of Helm and kubectl become ours.
    pub adopts: bool,
    /// Every entry moves to the version of the manifest.
    pub unifies_versions: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HookRun {
    pub manifest: Object,
    #[serde(with = "crate::plan::format::shared")]
    pub resource: Arc<Resource>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Removal {
    pub entry: InventoryEntry,
    pub precondition: Precondition,
    /// Other objects name it as their owner.
    pub has_dependents: bool,
}

impl Task {
    /// What the inventory is to say of the object before anything is written.
    pub fn entry(&self) -> Option<&InventoryEntry> {
        match self {
            Self::Record(entry) => Some(entry),
            Self::Write(write) => Some(&write.entry),
            _ => None,
        }
    }
}
