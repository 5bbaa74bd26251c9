//! Orders a project's releases within one Argo CD Application, by moving each one's sync waves past those of the
//! releases that it waits for. CRDs and namespaces keep their waves, so all of them come first.

use std::collections::HashSet;

use plimsoll_core::object::Object;

use super::{SYNC_WAVE, add_options_for_new_kinds, hooks, own_wave, shipped_kinds};
use crate::gitops::ReleaseManifests;

/// Releases start at round numbers, so that a small change in one does not renumber those after it.
const STRIDE: i64 = 100;

/// `releases` are in apply order, and each has been annotated by itself.
pub fn order_releases(releases: &mut [ReleaseManifests]) {
    let shipped = shipped_kinds(releases.iter().flat_map(|release| &release.objects));
    let awaited: HashSet<usize> = releases.iter().flat_map(|release| release.after.iter().copied()).collect();
    let mut ends = Vec::<i64>::new();
    for (position, ReleaseManifests { objects, order, after, .. }) in releases.iter_mut().enumerate() {
        add_options_for_new_kinds(objects, &shipped);
        let moves = |object: &Object| order.position(object).0.is_some() && hooks::is_in_sync_phase(object);
        let range = |objects: &[Object]| {
            let waves = objects.iter().filter(|object| moves(object)).filter_map(own_wave);
            waves.fold((0, 0), |(low, high), wave| (wave.min(low), wave.max(high)))
        };
        let waves = range(objects);
        hooks::keep_with_release(objects, waves, !after.is_empty(), awaited.contains(&position));
        let (lowest, highest) = range(objects);
        let start = after.iter().map(|other| ends[*other]).max();
        let shift = start.map_or(0, |end| ((end - lowest).div_euclid(STRIDE) + 1) * STRIDE);
        for object in objects.iter_mut().filter(|object| moves(object)) {
            if let Some(wave) = own_wave(object).filter(|_| shift != 0) {
                object.set_annotation(SYNC_WAVE, &(wave + shift).to_string());
            }
        }
        ends.push(highest + shift);
    }
}
