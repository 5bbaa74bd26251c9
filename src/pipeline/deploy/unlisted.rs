//! The releases that a project once applied and no longer lists.

use std::collections::BTreeSet;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_deploy::Preview;
use plimsoll_deploy::release::{ProjectRef, Record, ReleaseId};

use crate::project::Project;

/// What becomes of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unlisted {
    #[default]
    Keep,
    /// `--prune-releases`.
    Prune,
    /// `--prune-releases` with `-l`, which selects only among the listed releases.
    NotSelected,
}

impl Unlisted {
    /// The warning for a release that stays.
    pub fn warning(self, project: &Project, release: &ReleaseId) -> Diagnostic {
        let name = project.name.as_deref().unwrap_or_default();
        let help = match self {
            Self::NotSelected => "--prune-releases deletes it only in a run without -l",
            _ => "list it again, or pass --prune-releases to delete it",
        };
        let message = format!("project {name} no longer lists the release {release}, which stays");
        Diagnostic::warning(Code::UnlistedRelease, message).help(help)
    }
}

/// Whoever may not list the records of all namespaces still finds those in the project's own.
pub fn unlisted_releases(cluster: &Preview, project: &Project, listed: &[ReleaseId]) -> Result<Vec<ReleaseId>> {
    let Some(ours) = ProjectRef::new(project.name.as_deref(), project.environment.as_deref()) else {
        return Ok(Vec::new());
    };
    // A record that cannot be read may be anybody's, and `plimsoll list` reports it.
    let list = |namespace| match Record::list(cluster, namespace, &mut Diagnostics::new()) {
        Err(error) if error.code == Code::Forbidden => Ok(None),
        found => found.map(Some),
    };
    let summaries = match list(None)? {
        Some(everywhere) => everywhere,
        None => {
            let namespaces = BTreeSet::from_iter(listed.iter().map(|release| release.namespace.as_str()));
            let found = cluster.try_each(&Vec::from_iter(namespaces), |namespace| list(Some(*namespace)))?;
            found.into_iter().flatten().flatten().collect()
        }
    };
    let listed = BTreeSet::from_iter(listed);
    let applied = summaries.into_iter().filter(|summary| summary.project.as_ref() == Some(&ours));
    Ok(applied.map(|summary| summary.release).filter(|release| !listed.contains(release)).collect())
}
