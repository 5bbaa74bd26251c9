//! What a release records in the cluster: its inventory, its history and its lock.

mod chunks;
mod details;
pub mod generated;
pub mod helm;
mod history;
mod holder;
mod inventory;
mod job;
mod lock;
mod manifests;
mod record;

use std::collections::BTreeMap;
use std::fmt;

pub use details::{PackageOrigin, RevisionDetails, StoredNotes, StoredValues};
pub use history::{Attempt, LONGEST_DESCRIPTION, MOST_REVISIONS, RenderedAs, Revision, RevisionAction, RevisionStatus};
pub use inventory::{Fingerprint, Inventory, InventoryEntry};
pub use job::{ExpiringJob, JobOutcome};
pub use lock::Lock;
pub use manifests::{RevisionManifests, StoredManifests};
use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Text};
use plimsoll_core::object::Naming;
pub use record::{Begun, Record, Summary};
use serde::{Deserialize, Serialize};

use crate::cluster;

/// On every object of a release; its value is the [`ReleaseId`].
pub const ANNOTATION: &str = "plimsoll/release";

/// Helm's limit, which leaves charts room for a suffix within a label's 63 characters.
const LONGEST_NAME: usize = 53;
const LONGEST_NAMESPACE: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ReleaseId {
    pub namespace: Text,
    pub name: Text,
}

impl ReleaseId {
    pub fn new(namespace: &str, name: &str) -> Result<Self> {
        let help = |extra, longest| {
            format!("use at most {longest} lower-case letters, digits{extra}, and start and end with a letter or digit")
        };
        if name.len() > LONGEST_NAME || !Naming::Subdomain.accepts(name) {
            let error = Diagnostic::error(Code::InvalidReleaseName, format!("`{name}` cannot name a release"));
            return Err(error.help(help(", `-` and `.`", LONGEST_NAME)));
        }
        if !Naming::Label.accepts(namespace) {
            let error = Diagnostic::error(Code::InvalidNamespace, format!("`{namespace}` cannot name a namespace"));
            return Err(error.help(help(" and `-`", LONGEST_NAMESPACE)));
        }
        Ok(Self { namespace: namespace.into(), name: name.into() })
    }

    /// The name of both the record's first Secret and the Lease.
    fn object_name(&self) -> String {
        format!("plimsoll.release.{}", self.name)
    }
}

/// The project and environment that last applied a release, and that may therefore prune it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProjectRef {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// Digests of what else decided which releases it listed, such as a helmfile's variables.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, String>,
}

impl ProjectRef {
    /// `None` without a name, as for one release on the command line.
    pub fn new(name: Option<&str>, environment: Option<&str>) -> Option<Self> {
        Some(Self { name: name?.into(), environment: environment.map(String::from), inputs: BTreeMap::new() })
    }
}

/// `namespace/name`.
impl fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Says what failed, and for a refusal what a release needs besides the rights to its own objects.
fn needs_rights(error: cluster::Error, action: &str) -> Diagnostic {
    let rights = "a release needs to read and write Secrets and Leases in its namespace; docs/guides/permissions.md has the Role";
    let help = error.is_forbidden().then(|| rights.to_owned());
    error.during(action).maybe_help(help)
}

#[cfg(test)]
mod tests {
    use super::{Code, ReleaseId};

    #[test]
    fn a_name_must_fit_in_object_names_and_label_selectors() {
        assert_eq!(ReleaseId::new("prod", "awx-1.2").unwrap().to_string(), "prod/awx-1.2");
        for name in ["", "Awx", "a_b", "-a", "a.", "a..b", "a,b=c", "./chart", &"a".repeat(54)] {
            assert_eq!(ReleaseId::new("prod", name).unwrap_err().code, Code::InvalidReleaseName, "{name}");
        }
        assert_eq!(ReleaseId::new("a.b", "awx").unwrap_err().code, Code::InvalidNamespace);
    }
}
