//! Keeps data out of Argo CD's hooks.
//!
//! Argo CD deletes a hook before each sync, or by its delete policy, and no sync option prevents that. An object
//! that must not be deleted therefore stops being a hook. It is then applied in the Sync phase, so the hooks that may
//! need it move there too, and waves keep them before or after the rest.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use plimsoll_core::object::Object;
use plimsoll_deploy::plan;

use super::SYNC_WAVE;
use crate::gitops::hooks::{HookTiming, runs_after};
use crate::gitops::is_never_pruned;

const HOOK: &str = "argocd.argoproj.io/hook";

/// `waves` are those of the ordinary objects. Returns the lowest wave in use afterwards.
pub fn protect_data(objects: &mut [Object], waves: &RangeInclusive<i64>) -> i64 {
    let mut former_hooks = Vec::new();
    let mut before_needs_them = false;
    for (index, object) in objects.iter_mut().enumerate().filter(|(_, object)| would_lose_data(object)) {
        before_needs_them |= phase(object) != Some(HookTiming::After);
        let annotations = object.node.get_mut("metadata").and_then(|metadata| metadata.get_mut("annotations"));
        if let Some(annotations) = annotations.and_then(|annotations| annotations.as_map_mut()) {
            annotations.retain(|key, _| !key.starts_with("helm.sh/hook") && !key.starts_with(HOOK));
        }
        former_hooks.push(index);
    }
    let claims: BTreeSet<String> = (former_hooks.iter().map(|index| &objects[*index]))
        .filter(|object| object.is("", "PersistentVolumeClaim"))
        .map(|claim| claim.name().into())
        .collect();
    let mounts_one = |object: &Object| mounted_claims(object).iter().any(|name| claims.contains(*name));
    let is_mounted = |timing| objects.iter().any(|object| phase(object) == Some(timing) && mounts_one(object));
    let (before, after) = (before_needs_them || is_mounted(HookTiming::Before), is_mounted(HookTiming::After));

    let mut lowest = *waves.start();
    if before {
        lowest -= weights(objects, HookTiming::Before).len() as i64;
        move_into_sync(objects, HookTiming::Before, lowest);
    }
    if after {
        move_into_sync(objects, HookTiming::After, waves.end() + 1);
    }

    // A claim may stay pending until a Pod mounts it, so it would hold up any wave before that Pod's.
    let mut first_use: HashMap<String, i64> = HashMap::new();
    for object in objects.iter().filter(|object| phase(object) != Some(HookTiming::Never)) {
        let wave = super::wave(object);
        for name in mounted_claims(object) {
            first_use.entry(name.into()).and_modify(|first| *first = wave.min(*first)).or_insert(wave);
        }
    }
    for index in former_hooks {
        let object = &mut objects[index];
        let wave = match object.kind() {
            "PersistentVolumeClaim" => first_use.get(object.name()).copied(),
            "CustomResourceDefinition" | "Namespace" => None,
            _ => before.then_some(lowest),
        };
        if let Some(wave) = wave.filter(|_| object.annotation(SYNC_WAVE).is_none()) {
            object.set_annotation(SYNC_WAVE, &wave.to_string());
        }
    }
    lowest
}

/// Argo CD runs hooks before or after the whole Application. Those of a release that `follows` or `precedes` another
/// move into the Sync phase, just outside the `waves` of their own release.
pub fn keep_with_release(objects: &mut [Object], (lowest, highest): (i64, i64), follows: bool, precedes: bool) {
    if follows {
        let first = lowest - weights(objects, HookTiming::Before).len() as i64;
        move_into_sync(objects, HookTiming::Before, first);
    }
    if precedes {
        move_into_sync(objects, HookTiming::After, highest + 1);
    }
}

pub fn is_in_sync_phase(object: &Object) -> bool {
    phase(object).is_none()
}

/// A Job or a Pod that is marked keep holds no data, and has to be deleted to run again.
fn would_lose_data(object: &Object) -> bool {
    let is_hook = match object.annotation(HOOK) {
        Some(phases) => phases.contains("Sync"),
        None => object.hook().is_some() && HookTiming::of(object) != Some(HookTiming::Never),
    };
    is_hook && is_never_pruned(object) && !object.is("batch", "Job") && !object.is("", "Pod")
}

/// When a hook runs, if that is before or after the Sync phase. Argo CD's own annotation overrides Helm's.
fn phase(object: &Object) -> Option<HookTiming> {
    match object.annotation(HOOK) {
        Some("PreSync") => Some(HookTiming::Before),
        Some("PostSync") => Some(HookTiming::After),
        Some(_) => None,
        None => HookTiming::of(object),
    }
}

fn weight(hook: &Object) -> i64 {
    super::own_wave(hook).or_else(|| Some(hook.hook()?.weight)).unwrap_or_default()
}

fn weights(objects: &[Object], timing: HookTiming) -> Vec<i64> {
    let hooks = objects.iter().filter(|object| phase(object) == Some(timing));
    hooks.map(weight).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Gives each weight a wave, from `first` up.
fn move_into_sync(objects: &mut [Object], timing: HookTiming, first: i64) {
    let weights = weights(objects, timing);
    for hook in objects.iter_mut().filter(|object| phase(object) == Some(timing)) {
        let wave = first + weights.partition_point(|other| *other < weight(hook)) as i64;
        let runs_twice = timing == HookTiming::Before && plan::is_hook(hook) && runs_after(hook);
        hook.set_annotation(HOOK, if runs_twice { "Sync,PostSync" } else { "Sync" });
        hook.set_annotation(SYNC_WAVE, &wave.to_string());
    }
}

fn mounted_claims(object: &Object) -> Vec<&str> {
    let mut names = Vec::new();
    if !object.is_crd() {
        object.node.walk(&mut |_, node| names.extend(node["persistentVolumeClaim"]["claimName"].as_str()));
    }
    names
}
