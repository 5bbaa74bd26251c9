//! What a plan does to one object.

use std::fmt;
use std::sync::Arc;

use plimsoll_core::diagnostic::Path;
use plimsoll_core::object::{Object, ObjectId};
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::crd::CrdPlan;
use super::task::Task;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Recreate,
    Delete,
    Unchanged,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Recreate => "recreate",
            Self::Delete => "delete",
            Self::Unchanged => "unchanged",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub action: Action,
    pub id: ObjectId,
    /// The object as it is and as it will be, without `status` and the metadata that only the server sets.
    /// Both are `None` if it is unchanged, and for a CRD, whose `crd` says more.
    pub before: Option<PackedNode>,
    pub after: Option<PackedNode>,
    /// For a hook, its manifest in the deployed revision, in the same form as `after`.
    #[serde(default)]
    pub earlier_hook: Option<PackedNode>,
    /// The server cannot check the object until an earlier stage has run.
    pub predicted: bool,
    /// The live object is being deleted.
    pub terminating: bool,
    /// It is a Job that has run, and that its TTL has removed.
    pub expired: bool,
    /// What the diff does not show, such as an adoption.
    pub notes: Vec<String>,
    /// What the cluster removes along with it.
    pub also_deleted: Vec<ObjectId>,
    /// The fields that held a secret when the object was last written.
    pub masked: Vec<Path>,
    pub crd: Option<Box<CrdPlan>>,
    pub task: Task,
}

impl Change {
    /// The two notes that are only about who owns the object or its fields.
    pub const ADOPTED: &str = "adopted";
    pub const ONLY_FIELD_OWNERS: &str = "no value changes, only which fields plimsoll owns";

    pub fn new(action: Action, id: ObjectId) -> Self {
        Self {
            action,
            id,
            before: None,
            after: None,
            earlier_hook: None,
            predicted: false,
            terminating: false,
            expired: false,
            notes: Vec::new(),
            also_deleted: Vec::new(),
            masked: Vec::new(),
            crd: None,
            task: Task::None,
        }
    }

    pub fn between(self, before: Option<&Object>, after: Option<&Object>) -> Self {
        let pack = |object: &Object| PackedNode::new(&content(object));
        Self { before: before.map(pack), after: after.map(pack), ..self }
    }

    pub fn is_write(&self) -> bool {
        self.action != Action::Unchanged
    }
}

/// The part of an object that a diff compares, with its keys in one order.
pub fn content(object: &Object) -> Node {
    let mut object = object.clone();
    object.drop_server_fields();
    object.node.sort_keys();
    object.node
}

/// A tree at rest. As JSON it takes a tenth of the memory, which matters for ten thousand objects.
/// Clones share it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackedNode(#[serde(with = "crate::plan::format::shared")] Arc<Box<RawValue>>);

impl PartialEq for PackedNode {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

impl PackedNode {
    pub fn new(node: &Node) -> Self {
        Self(Arc::new(serde_json::value::to_raw_value(node).unwrap_or_default()))
    }

    pub fn unpack(&self) -> Node {
        yaml::from_json(self.0.get().as_bytes()).unwrap_or_default()
    }
}
