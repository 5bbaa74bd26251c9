//! The releases that a project once applied and no longer lists.

use std::collections::BTreeSet;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_deploy::Preview;
use plimsoll_deploy::release::{ProjectRef, Record, ReleaseId, helm};

use crate::project::{DisabledRelease, Project};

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
        let uninstalled = project.disabled.iter().find(|it| it.name == release.name.as_str() && it.is_uninstalled);
        let help = match self {
            Self::NotSelected => "--prune-releases deletes it only in a run without -l",
            _ if uninstalled.is_some() => "pass --prune-releases to delete it",
            _ => "list it again, or pass --prune-releases to delete it",
        };
        let message = match uninstalled {
            Some(_) => format!("the release {release} has `installed: false`, but stays"),
            None => format!("project {name} no longer lists the release {release}, which stays"),
        };
        Diagnostic::warning(Code::UnlistedRelease, message).at(uninstalled.and_then(|it| it.span.as_ref())).help(help)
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
    let applied = summaries.into_iter().filter(|summary| {
        let (id, is_ours) = (&summary.release, summary.project.as_ref() == Some(&ours));
        let named = project.disabled.iter().filter(|it| it.name == id.name.as_str());
        // One that names no namespace is known only by the project that applied it.
        let named = named.filter(|it| it.namespace.as_deref().map_or(is_ours, |it| it == id.namespace.as_str()));
        named.map(|it| it.is_uninstalled).min().unwrap_or(is_ours)
    });
    Ok(applied.map(|summary| summary.release).filter(|release| !listed.contains(release)).collect())
}

/// Names the releases with `installed: false` that Helm still holds, since only ours can be pruned.
pub fn warn_of_helm_releases(cluster: &Preview, project: &Project) -> Vec<Diagnostic> {
    let uninstalled = Vec::from_iter(project.disabled.iter().filter(|it| it.is_uninstalled));
    // Whoever may not list Helm's records goes without the warning.
    let held = (!uninstalled.is_empty()).then(|| helm::list(cluster, None).ok()).flatten().unwrap_or_default();
    let warn = |id: &ReleaseId| {
        let is_named = |it: &&&DisabledRelease| {
            it.name == id.name.as_str() && it.namespace.as_deref().unwrap_or("default") == id.namespace.as_str()
        };
        let span = uninstalled.iter().find(is_named)?.span.as_ref();
        let message = format!("the release {id} has `installed: false`, but it is Helm's and stays");
        let help = format!("run `helm uninstall {} -n {}`", id.name, id.namespace);
        Some(Diagnostic::warning(Code::UnlistedRelease, message).at(span).help(help))
    };
    held.iter().filter_map(|release| warn(release.id())).collect()
}
