//! Tells a key that stops working with this upgrade from one that never did anything.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path};
use plimsoll_render::values::moved_to;

use super::{CurrentRelease, Manifests};
use crate::cluster::Preview;

/// Rewords each warning about an unread key that the deployed revision's package did read. The warning is right
/// without that, so a revision that cannot be read changes nothing.
pub(super) fn explain(cluster: &Preview, current: &CurrentRelease, manifests: &Manifests, warnings: &mut Diagnostics) {
    let is_unread = |warning: &Diagnostic| warning.code == Code::UnusedValue && warning.field.is_some();
    let Some((revision, details)) = current.record.current_revision().zip(manifests.details.as_ref()) else { return };
    if !revision.has_values || revision.origin.digest == details.origin.digest || !warnings.iter().any(is_unread) {
        return;
    }
    let Some(earlier) = current.record.manifests(cluster, revision).ok().and_then(|it| it.details) else { return };
    let stored = [&earlier.values, &earlier.merged_values, &details.merged_values].map(|values| values.node());
    let ([Ok(given), Ok(old), Ok(new)], Some(unread)) = (stored, &earlier.unread) else { return };

    for warning in warnings.iter_mut().filter(|warning| is_unread(warning)) {
        let was_read = |key: &Path| given.at(key).is_some() && !unread.iter().any(|outer| key.starts_with(outer));
        let Some(key) = warning.field.clone().filter(was_read) else { continue };
        warning.message = format!("{key} stops working: {} does not use it", manifests.package);
        warning.notes = vec![format!("revision {} has it too, and {} used it", revision.number, revision.package)];
        let moved = Vec::from_iter(moved_to(&key, &old, &new).iter().map(|path| format!("`{path}`")));
        if !moved.is_empty() {
            warning.help = Some(format!("it has probably moved to {}", moved.join(" or ")));
        }
    }
}
