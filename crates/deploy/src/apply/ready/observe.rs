//! Reads from the cluster what a verdict needs.

use std::collections::HashMap;
use std::ops::ControlFlow;

use plimsoll_core::object::{Object, ObjectId};

use super::verdict::{explain, pod_trouble};
use crate::cluster::{self, Preview, Resource};

/// From this many objects of one kind in one namespace, one list is cheaper than a request for each.
const LIST_FROM: usize = 10;
/// A list is given up after this many objects for each one wanted, since the namespace may hold many other releases.
const MOST_READ_PER_WANTED: usize = 20;
const ONE_PAGE: usize = 500;
/// Or in the middle of a page with this many bytes for each one wanted, since a wait would download it at every look.
const MOST_BYTES_PER_WANTED: usize = 32 << 10;
/// A page of ordinary objects fits in this, however few of them are wanted.
const ORDINARY_PAGE_BYTES: usize = 4 << 20;
const PODS_EXAMINED: usize = 50;

/// An object, its absence, or why it could not be read.
pub type ReadResult<'a> = cluster::Result<Option<&'a Object>>;

/// Reads each object and turns it into an `R` at once, so that few are in memory. The results are in order.
pub fn each_live<R: Send>(
    cluster: &Preview,
    ids: &[&ObjectId],
    digest: impl Fn(&ObjectId, ReadResult<'_>) -> R + Sync,
) -> cluster::Result<Vec<R>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for id in ids.iter().filter(|id| !id.is("", "Secret")) {
        groups.entry((&id.api_version, &id.kind, &id.namespace)).or_default().push(*id);
    }
    let mut listed = HashMap::new();
    for group in groups.values().filter(|group| group.len() >= LIST_FROM) {
        // Whatever a list does not bring, because it is forbidden or the object is gone, is asked for by name.
        let Ok(Some(resource)) = cluster.resource_at_any_version(group[0]) else { continue };
        let wanted: HashMap<_, _> = group.iter().map(|id| (id.name.as_str(), *id)).collect();
        let mut allowed = 1..(wanted.len() * MOST_READ_PER_WANTED).max(ONE_PAGE);
        let bytes = (wanted.len() * MOST_BYTES_PER_WANTED).max(ORDINARY_PAGE_BYTES);
        let scanned = cluster.api(&resource, group[0].namespace.as_deref()).most_bytes(bytes).scan(|live| {
            listed.extend(wanted.get(live.name()).map(|id| (*id, digest(id, Ok(Some(&live))))));
            allowed.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()))
        });
        scanned.map(drop).or_else(|error| if error.ends_the_run() { Err(error) } else { Ok(()) })?;
    }

    let unlisted: Vec<_> = ids.iter().filter(|id| !listed.contains_key(**id)).collect();
    let fetched = cluster.try_each(&unlisted, |id| match get(cluster, id) {
        Err(error) if error.ends_the_run() => Err(error),
        live => Ok(digest(id, live.as_ref().map(Option::as_ref).map_err(Clone::clone))),
    })?;
    let mut fetched = fetched.into_iter();
    Ok(ids.iter().filter_map(|id| listed.remove(*id).or_else(|| fetched.next())).collect())
}

fn get(cluster: &Preview, id: &ObjectId) -> cluster::Result<Option<Object>> {
    let Some(resource) = cluster.resource_at_any_version(id)? else { return Ok(None) };
    cluster.api(&resource, id.namespace.as_deref()).get(&id.name)
}

/// False in doubt.
pub fn is_missing(cluster: &Preview, id: &ObjectId) -> bool {
    let Ok(Some(resource)) = cluster.resource_at_any_version(id) else { return false };
    matches!(cluster.api(&resource, id.namespace.as_deref()).metadata_only().get(&id.name), Ok(None))
}

/// Oldest first, and none without the right to list them.
pub fn events(cluster: &Preview, namespace: Option<&str>, selector: &str) -> Vec<Object> {
    let resource = Resource::namespaced("v1", "Event", "events");
    let mut events = cluster.api(&resource, namespace).fields(selector).list().unwrap_or_default();
    events.sort_by_cached_key(|event| event.node["lastTimestamp"].as_str().map(String::from));
    events
}

pub fn events_of(cluster: &Preview, live: &Object) -> Vec<Object> {
    let uid = live.metadata()["uid"].as_str().unwrap_or_default();
    events(cluster, live.namespace(), &format!("involvedObject.uid={uid}"))
}

/// What is wrong with a workload or a claim, which its own status does not say.
pub fn trouble(cluster: &Preview, id: &ObjectId) -> Option<String> {
    let live = matches!(id.group(), "" | "apps" | "batch").then(|| get(cluster, id))?.ok()??;
    if live.is("", "PersistentVolumeClaim") {
        return events_of(cluster, &live).last().map(|event| explain(&event.node));
    }
    let missing = || live.pod_dependencies().into_iter().find(|needed| is_missing(cluster, needed));
    pod_in_trouble(cluster, &live).or_else(|| Some(format!("it needs {}, which does not exist", missing()?)))
}

fn pod_in_trouble(cluster: &Preview, workload: &Object) -> Option<String> {
    let labels = workload.node["spec"]["selector"]["matchLabels"].fields();
    let terms: Vec<_> = labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect();
    let (pods, selector) = (Resource::namespaced("v1", "Pod", "pods"), terms.join(","));
    let (mut examined, mut found) = (0, None);
    let api = cluster.api(&pods, workload.namespace()).labels(&selector).page_size(PODS_EXAMINED);
    let examine = |pod: Object| {
        found = pod_trouble(&pod).map(|trouble| format!("Pod {}: {trouble}", pod.name()));
        examined += 1;
        if found.is_some() || examined == PODS_EXAMINED { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    (!terms.is_empty()).then(|| api.scan(examine))?.ok()?;
    found
}
