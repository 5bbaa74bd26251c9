//! `check` on a package: it is rendered and checked offline, and nothing is printed of it.

use std::path::Path;

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::object::Secrets;
use plimsoll_core::vfs::Vfs;
use plimsoll_render::package::Package;

use super::manifests::read_earlier;
use super::{Destination, LoadedRelease, build};

/// Returns how many objects were checked. `against` holds the manifests of an earlier version.
pub fn lint(
    release: &LoadedRelease,
    against: Option<&Path>,
    vfs: &dyn Vfs,
    secrets: &mut Secrets,
    diagnostics: &mut Diagnostics,
) -> usize {
    if matches!(&release.package, Package::Chart(chart) if chart.metadata.is_library()) {
        return 0;
    }
    let earlier = against.map(|path| read_earlier(vfs, path, diagnostics)).unwrap_or_default();
    secrets.add_from(&earlier);
    let built = build(release, Destination::Offline { is_upgrade: false, earlier: &earlier }, diagnostics);
    let Some(built) = diagnostics.accept(built) else { return 0 };
    secrets.extend(&built.provenance.secrets);
    if built.is_complete {
        plimsoll_check::upgrade(&earlier, &built.manifests.objects, diagnostics);
    }
    built.manifests.objects.len()
}
