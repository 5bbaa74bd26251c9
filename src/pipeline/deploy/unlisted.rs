//! The releases that a project once applied and no longer lists.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity};
use plimsoll_deploy::Preview;
use plimsoll_deploy::release::{ProjectRef, Record, ReleaseId, helm};

use crate::project::{self, DisabledRelease, Project};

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

#[derive(Default)]
pub struct UnlistedReleases {
    pub own: Vec<ReleaseId>,
    /// Those that may be of another installation of the same helmfile, by the input that differed.
    others: BTreeMap<String, Vec<String>>,
}

impl UnlistedReleases {
    /// Why `--prune-releases` leaves the others.
    pub fn notes(&self) -> impl Iterator<Item = Diagnostic> {
        self.others.iter().map(|(input, releases)| {
            let names = project::listed(releases.iter().map(String::as_str));
            let message = format!("--prune-releases leaves {names}, since {input} differed at the last apply");
            Diagnostic::new(Severity::Note, Code::UnlistedRelease, message)
                .note("another installation of this helmfile may need what this one does not list")
                .help("to delete a release anyway, run `plimsoll delete NAME -n NAMESPACE`")
        })
    }
}

/// Whoever may not list the records of all namespaces still finds those in the project's own.
pub fn unlisted_releases(
    cluster: &Preview,
    project: &Project,
    listed: &[ReleaseId],
    default_namespace: &str,
) -> Result<UnlistedReleases> {
    let mut unlisted = UnlistedReleases::default();
    let Some(ours) = ProjectRef::new(project.name.as_deref(), project.environment.as_deref()) else {
        return Ok(unlisted);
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
    for summary in summaries.into_iter().filter(|summary| !listed.contains(&summary.release)) {
        let id = summary.release;
        let applier = summary.project.filter(|it| (&it.name, &it.environment) == (&ours.name, &ours.environment));
        let installation = project.helmfile.as_ref().zip(applier.as_ref());
        let difference = installation.and_then(|(now, then)| now.difference(&then.inputs, default_namespace));
        // One that names no namespace is known only by the project that applied it.
        let is_ours = applier.is_some() && (difference.is_none() || id.namespace.as_str() == default_namespace);
        let named = project.disabled.iter().filter(|it| it.name == id.name.as_str());
        let named = named.filter(|it| it.namespace.as_deref().map_or(is_ours, |it| it == id.namespace.as_str()));
        match (named.map(|it| it.is_uninstalled).min(), difference) {
            (Some(true), _) => unlisted.own.push(id),
            (None, Some(input)) => unlisted.others.entry(input.into()).or_default().push(id.to_string()),
            (None, None) if applier.is_some() => unlisted.own.push(id),
            _ => {}
        }
    }
    Ok(unlisted)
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
