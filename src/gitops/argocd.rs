//! Sync waves and sync options for Argo CD.

mod hooks;
mod project;

use std::collections::HashSet;

use plimsoll_core::object::{Object, Order, Stage};
pub use project::order_releases;

use super::is_never_pruned;

const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const SERVER_SIDE: &str = "ServerSideApply=true";
/// Client-side apply copies an object into an annotation, and the annotations may come to 256 KiB. The rest is room for
/// what Argo CD and others add.
const LARGEST_CLIENT_SIDE: usize = 240 << 10;

/// A sync wave or an option that the package sets itself is left as it is.
pub fn annotate(objects: &mut [Object], order: &Order) {
    let ordinary = objects.iter().filter(|object| order.position(object).0.is_some());
    let (lowest, highest) = ordinary.map(wave).fold((0, 0), |(low, high), wave| (wave.min(low), wave.max(high)));
    let lowest = hooks::protect_data(objects, &(lowest..=highest + offset(Stage::CustomResources)));

    for object in objects.iter_mut() {
        let (wave, stage) = order.position(object);
        let base = wave.map_or(lowest, |wave| i64::from(wave) * 10);
        if needs_wave(object) && object.annotation(SYNC_WAVE).is_none() {
            object.set_annotation(SYNC_WAVE, &(base + offset(stage)).to_string());
        }
        if object.is_crd() || is_too_large_for_client_side(object) {
            add_options(object, &[SERVER_SIDE]);
        }
        if is_never_pruned(object) {
            add_options(object, &["Prune=false", "Delete=false"]);
        }
    }
    let shipped = shipped_kinds(objects.iter());
    add_options_for_new_kinds(objects, &shipped);
}

/// The group and the kind of each CRD.
fn shipped_kinds<'a>(objects: impl Iterator<Item = &'a Object>) -> HashSet<(String, String)> {
    let kind = |crd: &Object| {
        let spec = &crd.node["spec"];
        Some((spec["group"].as_str()?.into(), spec["names"]["kind"].as_str()?.into()))
    };
    objects.filter(|object| object.is_crd()).filter_map(kind).collect()
}

/// Argo CD validates before the first wave, against the CRD that this sync is about to replace.
fn add_options_for_new_kinds(objects: &mut [Object], shipped: &HashSet<(String, String)>) {
    for object in objects.iter_mut().filter(|object| shipped.contains(&(object.group().into(), object.kind().into()))) {
        add_options(object, &["SkipDryRunOnMissingResource=true", "Validate=false"]);
    }
}

fn offset(stage: Stage) -> i64 {
    match stage {
        Stage::Crds => -2,
        Stage::Namespaces => -1,
        // Argo CD waits for a wave to be healthy, and a volume claim or an Ingress is not until its
        // workload runs. Inside a wave it applies configuration first anyway.
        Stage::Configuration | Stage::Workloads => 0,
        Stage::Webhooks => 1,
        Stage::CustomResources => 2,
    }
}

fn own_wave(object: &Object) -> Option<i64> {
    object.annotation(SYNC_WAVE)?.parse::<i32>().ok().map(i64::from)
}

/// The sync wave that an object has, or that it would get as a workload.
fn wave(object: &Object) -> i64 {
    own_wave(object).unwrap_or_else(|| i64::from(object.wave().unwrap_or_default()) * 10)
}

fn is_too_large_for_client_side(object: &Object) -> bool {
    let json = object.node.to_string();
    // Go writes each of these as six characters.
    let escapes = 5 * json.matches(['<', '>', '&']).count();
    json.len() + escapes + object.metadata()["annotations"].size().1 > LARGEST_CLIENT_SIDE
}

pub fn is_server_side(object: &Object) -> bool {
    object.annotation(SYNC_OPTIONS).unwrap_or_default().split(',').any(|option| option.trim() == SERVER_SIDE)
}

pub fn is_annotated(objects: &[Object]) -> bool {
    let mut waves =
        objects.iter().filter(|object| needs_wave(object)).map(|object| object.annotation(SYNC_WAVE)).peekable();
    waves.peek().is_some() && waves.all(|wave| wave.is_some())
}

/// Argo CD orders Helm hooks by their weights, which a wave would override.
fn needs_wave(object: &Object) -> bool {
    object.hook().is_none()
}

fn add_options(object: &mut Object, wanted: &[&str]) {
    let name = |option: &str| option.split('=').next().map(str::to_owned);
    let written = object.annotation(SYNC_OPTIONS).unwrap_or_default();
    let written: Vec<&str> = written.split(',').map(str::trim).filter(|option| !option.is_empty()).collect();
    let added = wanted.iter().filter(|option| !written.iter().any(|written| name(written) == name(option)));
    let options = written.iter().chain(added).copied().collect::<Vec<_>>().join(",");
    object.set_annotation(SYNC_OPTIONS, &options);
}
