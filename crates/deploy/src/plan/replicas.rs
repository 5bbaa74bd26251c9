//! Keeps the replica count of a workload whose manifest hands it over to an autoscaler.

use plimsoll_core::diagnostic::{Path, PathStep, Result};
use plimsoll_core::object::{Object, split_api_version};
use plimsoll_core::yaml::Node;
use serde::{Deserialize, Serialize};

use super::ReleasePlan;
use super::fields::FieldSet;
use crate::cluster::{Preview, Resource};
use crate::release;

/// The count that an apply would drop, and where it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replicas {
    pub path: Path,
    pub count: i64,
}

impl Replicas {
    pub fn set_in(&self, object: &mut Object) {
        let keys =
            self.path.steps().iter().filter_map(|step| if let PathStep::Key(key) = step { Some(key) } else { None });
        *keys.fold(&mut object.node, |node, key| node.slot(key)) = self.count.into();
    }
}

/// Where an object of this kind has its replica count, if it has one.
pub(super) fn count_path(plan: &ReleasePlan, object: &Object) -> Path {
    let version = plan.checks.crd(object).and_then(|crd| crd.version(object.version()));
    let scale = version.and_then(|version| version.scale.as_ref());
    scale.map_or_else(|| Path::parse("spec.replicas"), |scale| scale.spec_replicas.clone())
}

/// The live count, if we stop setting it and an autoscaler has yet to.
pub(super) fn to_keep(
    cluster: &Preview,
    plan: &ReleasePlan,
    live: &Object,
    payload: &Object,
) -> Result<Option<Replicas>> {
    let is_dropped = |path: &Path| FieldSet::ours(live).names(path) && !FieldSet::others(live).names(path);
    autoscaled_count(cluster, plan, live, payload, is_dropped)
}

/// The live count, for the object that replaces an autoscaled one.
pub(super) fn to_inherit(
    cluster: &Preview,
    plan: &ReleasePlan,
    live: &Object,
    payload: &Object,
) -> Result<Option<Replicas>> {
    autoscaled_count(cluster, plan, live, payload, |_| true)
}

/// A count of 0 is not kept, since it turns an autoscaler off.
fn autoscaled_count(
    cluster: &Preview,
    plan: &ReleasePlan,
    live: &Object,
    payload: &Object,
    would_go: impl Fn(&Path) -> bool,
) -> Result<Option<Replicas>> {
    let path = count_path(plan, payload);
    let count = live.node.at(&path).and_then(|count| count.as_i64());
    let Some(count) = count.filter(|count| *count > 0 && payload.node.at(&path).is_none()) else { return Ok(None) };
    Ok((would_go(&path) && is_autoscaled(cluster, plan, payload)?).then_some(Replicas { path, count }))
}

pub(super) fn is_autoscaled(cluster: &Preview, plan: &ReleasePlan, workload: &Object) -> Result<bool> {
    if plan.schedule.autoscaled.contains(&workload.id()) || plan.objects.iter().any(|object| scales(object, workload)) {
        return Ok(true);
    }
    // Those of the release that the cluster has and the manifests lack are on their way out.
    let release = plan.release.to_string();
    let stays = |autoscaler: &Object| autoscaler.annotation(release::ANNOTATION) != Some(&release);
    let resource = Resource::namespaced("autoscaling/v1", "HorizontalPodAutoscaler", "horizontalpodautoscalers");
    match workload.namespace().map(|it| cluster.api(&resource, Some(it)).list()) {
        Some(Err(error)) if error.ends_the_run() => Err(error.into()),
        Some(Ok(autoscalers)) => Ok(autoscalers.iter().any(|it| stays(it) && scales(it, workload))),
        _ => Ok(false),
    }
}

/// KEDA's ScaledObject and most others name their target as a HorizontalPodAutoscaler does.
pub(super) fn scale_target(autoscaler: &Object) -> &Node {
    let key = if autoscaler.is("datadoghq.com", "DatadogPodAutoscaler") { "targetRef" } else { "scaleTargetRef" };
    &autoscaler.node["spec"][key]
}

pub(super) fn scales(autoscaler: &Object, workload: &Object) -> bool {
    let target = scale_target(autoscaler);
    target["name"].as_str() == Some(workload.name())
        && autoscaler.namespace() == workload.namespace()
        && target["kind"].as_str().unwrap_or("Deployment") == workload.kind()
        && target["apiVersion"].as_str().is_none_or(|it| split_api_version(it).0 == workload.group())
}
