//! `diff --against`, which compares a render with an earlier one.

use std::collections::HashSet;

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::object::{Object, Secrets};
use plimsoll_deploy::plan::{self, ChangeSet};

use super::{EarlierRender, OfflineOptions, render};
use crate::gitops::{Controller, ReleaseManifests};
use crate::pipeline::LoadedRelease;
use crate::project::Project;

/// How one release differs from an earlier render.
pub struct ComparedRelease {
    pub key: String,
    pub namespace: Option<String>,
    /// `None` if it could not be rendered.
    pub changes: Option<ChangeSet>,
}

/// Compares a render with an earlier one. Without a `controller`, the earlier one's is used. Releases that the project
/// no longer has come last.
pub fn diff(
    project: &Project,
    loaded: &[Option<LoadedRelease>],
    earlier: &EarlierRender,
    controller: Option<Controller>,
    secrets: &mut Secrets,
    diagnostics: &mut Diagnostics,
) -> Option<Vec<ComparedRelease>> {
    let options =
        OfflineOptions { earlier: Some(earlier), controller: controller.or(earlier.controller), ..Default::default() };
    let mut manifests = render(project, loaded, options, secrets, diagnostics);
    manifests.drop_repeated_crds(options.controller);
    // What could not be read would be shown as new.
    let has_any = manifests.is_complete || manifests.selected().any(|release| !release.has_failed);
    let mut before = (earlier.is_complete && has_any).then(|| earlier.by_release(&manifests))?;
    let skip_crds: HashSet<_> = project.selected().filter(|it| it.spec.skip_crds).map(|it| &it.key).collect();
    let compare = |release: &ReleaseManifests, mut before: Vec<Object>| {
        before.retain(|object| !object.is_crd() || !skip_crds.contains(&release.key));
        let changes = (!release.has_failed).then(|| plan::offline::compare(&before, &release.objects, &release.order));
        ComparedRelease { key: release.key.clone(), namespace: release.namespace.clone(), changes }
    };
    let mut compared: Vec<_> =
        manifests.selected().map(|release| compare(release, before.remove(&release.key).unwrap_or_default())).collect();
    // What seems gone may be of a release that failed.
    if !project.is_filtered && manifests.is_complete {
        let gone = |(key, objects)| compare(&ReleaseManifests { key, ..Default::default() }, objects);
        compared.extend(before.into_iter().map(gone));
    }
    Some(compared)
}
