//! `render` and `diff --against`, which build a release without a cluster.

use std::path::Path;

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::object::{Object, Order, Secrets};
use plimsoll_core::vfs::Vfs;
use plimsoll_deploy::plan;
use plimsoll_deploy::plan::ChangeSet;

use super::manifests::read_objects;
use super::{Built, Destination, LoadedRelease, build};
use crate::gitops::{Controller, flux};

pub struct OfflineOptions<'a> {
    pub is_upgrade: bool,
    /// Objects that are also among these are checked as updates.
    pub earlier: &'a [Object],
    pub controller: Option<Controller>,
}

pub struct OfflineManifests {
    /// In apply order.
    pub objects: Vec<Object>,
    pub order: Order,
    /// The values that the user keeps encrypted, in the forms that the objects hold them.
    pub encrypted: Secrets,
}

/// `None` if there is nothing to show. The manifests are valid only if no error was added.
pub fn render(
    release: &LoadedRelease,
    OfflineOptions { is_upgrade, earlier, controller }: OfflineOptions<'_>,
    secrets: &mut Secrets,
    diagnostics: &mut Diagnostics,
) -> Option<OfflineManifests> {
    let built = build(release, Destination::Offline { is_upgrade, earlier }, diagnostics);
    let Built { manifests, is_complete, encrypted, provenance } = diagnostics.accept(built)?;
    secrets.extend(&provenance.secrets);
    let mut objects = manifests.objects;
    let order = Order::new(&objects);
    order.sort(&mut objects);
    if let Some(controller) = controller {
        controller.annotate(&mut objects, &order, diagnostics);
    }
    objects.retain(|object| !release.spec.skip_crds || !object.is_crd());
    is_complete.then_some(OfflineManifests { objects, order, encrypted })
}

/// Compares a render with the earlier one at `against`. Without a `controller`, the earlier one's is used.
pub fn diff(
    release: &LoadedRelease,
    vfs: &dyn Vfs,
    against: &Path,
    controller: Option<Controller>,
    secrets: &mut Secrets,
    diagnostics: &mut Diagnostics,
) -> Option<ChangeSet> {
    let mut problems = Diagnostics::new();
    let mut earlier = read_objects(vfs, against, &mut problems);
    // What could not be read would be shown as new.
    let is_complete = !problems.has_errors();
    diagnostics.extend(problems);
    secrets.add_from(&earlier);
    let controller = controller.or_else(|| Controller::detect(&earlier));
    earlier.retain(|object| !(flux::is_stage(object) || (release.spec.skip_crds && object.is_crd())));
    let options = OfflineOptions { is_upgrade: false, earlier: &earlier, controller };
    let OfflineManifests { objects, order, .. } = render(release, options, secrets, diagnostics)?;
    is_complete.then(|| plan::offline::compare(&earlier, &objects, &order))
}
