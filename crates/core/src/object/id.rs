//! What names an object in a cluster.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Subject, Text};

/// The API version says how to reach the object. Only its group is part of the identity: two ids that differ
/// in version are equal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectId {
    pub api_version: Text,
    pub kind: Text,
    #[serde(default)]
    pub namespace: Option<Text>,
    pub name: Text,
}

/// The group, which is empty for the core group, and the version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

impl ObjectId {
    pub fn new(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.map(Text::from),
            name: name.into(),
        }
    }

    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group
    }

    fn within_group(&self) -> (&str, Option<&str>, &str) {
        (&self.kind, self.namespace.as_deref(), &self.name)
    }
}

impl PartialEq for ObjectId {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ObjectId {}

impl Hash for ObjectId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.group(), self.within_group()).hash(state);
    }
}

impl Ord for ObjectId {
    fn cmp(&self, other: &Self) -> Ordering {
        // Most comparisons are within one API version, and finding the group is their main cost.
        let by_group =
            if self.api_version == other.api_version { Ordering::Equal } else { self.group().cmp(other.group()) };
        by_group.then_with(|| self.within_group().cmp(&other.within_group()))
    }
}

impl PartialOrd for ObjectId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<&ObjectId> for Subject {
    fn from(id: &ObjectId) -> Self {
        let ObjectId { api_version, kind, namespace, name } = id.clone();
        Self { api_version, kind, namespace, name }
    }
}

/// `Deployment namespace/name`.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Subject::from(self).fmt(f)
    }
}
