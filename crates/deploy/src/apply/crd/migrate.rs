//! Moves stored objects, and their `managedFields`, to the versions that a CRD keeps.

use std::ops::ControlFlow;
use std::time::Duration;

use plimsoll_check::schema::Outline;
use plimsoll_core::diagnostic::{Diagnostic, Result};
use plimsoll_core::object::{Object, ObjectId, split_api_version};
use plimsoll_core::yaml::{Map, Node};

use crate::cluster::{self, Api, Cluster, Patch, Resource};
use crate::plan::crd::reachable;
use crate::plan::{Manager, move_entries};

/// One API server was seen to switch. Another that lags would store objects in the old version again.
const OTHER_SERVERS_LAG: Duration = Duration::from_secs(1);

/// Waits until every object can be read in the version to which it will be rewritten.
pub fn await_conversion(cluster: &Cluster, crd: &Object) -> Result<()> {
    ids(cluster, &reachable(crd), |_| false).map(drop)
}

/// Any patch is enough: the server writes whenever the bytes it would store differ from those it holds.
pub fn rewrite(cluster: &Cluster, crd: &Object) -> Result<()> {
    cluster.sleep(OTHER_SERVERS_LAG)?;
    let resource = reachable(crd);
    let all = ids(cluster, &resource, |_| true)?;
    for_each(cluster, &resource, &all, "rewrite", |api, name| write_back(api, name, Outline(crd), &resource))
}

/// Makes every `managedFields` entry name a version that `crd` has.
pub fn repair(cluster: &Cluster, crd: &Object) -> Result<()> {
    let (resource, crd) = (reachable(crd), Outline(crd));
    let is_broken =
        |object: &Object| Manager::all(object).iter().any(|it| it.is_our_update() || !has_version_of(crd, it.entry));
    let broken = ids(cluster, &resource, is_broken)?;
    for_each(cluster, &resource, &broken, "repair the managedFields of", |api, name| {
        write_back(api, name, crd, &resource)
    })
}

/// The entries change in the same write. The server would otherwise drop them all, should the object have a field
/// that the version of one of them lacks.
fn write_back(api: Api<'_>, name: &str, crd: Outline, resource: &Resource) -> cluster::Result<()> {
    let patch = match api.get(name)? {
        Some(current) => {
            let metadata = Node::map([("managedFields", repaired(&current, crd, &resource.api_version))]);
            super::guarded(&current, Node::map([("metadata", metadata)]))
        }
        None => Patch::Merge(Map::new().into()),
    };
    api.patch(name, &patch).map(drop)
}

/// Names alone are kept, so that the list is read to its end before its continuation token expires.
fn ids(cluster: &Cluster, resource: &Resource, wanted: impl Fn(&Object) -> bool) -> Result<Vec<ObjectId>> {
    let listed = with_retries(cluster, || {
        let mut ids = Vec::new();
        cluster.api(resource, None).metadata_only().scan(|object| {
            ids.extend(wanted(&object).then(|| object.id()));
            ControlFlow::Continue(())
        })?;
        Ok(ids)
    });
    listed.map_err(|error| resumable(error, "list its objects"))
}

fn for_each(
    cluster: &Cluster,
    resource: &Resource,
    ids: &[ObjectId],
    action: &str,
    write: impl Fn(Api<'_>, &str) -> cluster::Result<()> + Sync,
) -> Result<()> {
    let one = |id: &ObjectId| {
        match with_retries(cluster, || write(cluster.api(resource, id.namespace.as_deref()).metadata_only(), &id.name))
        {
            // A 404 that names no object is about the version, and proves nothing about the object.
            Err(error) if error.is_not_found() && error.to_string().contains(&format!("\"{}\"", id.name)) => Ok(()),
            answer => answer.map_err(|error| resumable(error, &format!("{action} {id}"))),
        }
    };
    cluster.try_each(ids, one).map(drop)
}

/// Tries again while a webhook is starting, or somebody else writes the same object.
fn with_retries<T>(cluster: &Cluster, mut attempt: impl FnMut() -> cluster::Result<T>) -> cluster::Result<T> {
    let mut backoff = cluster.backoff();
    loop {
        match attempt() {
            Err(error) if (error.is_webhook_down() || error.is_conflict()) && !backoff.remaining().is_zero() => {
                cluster.ensure_not_cancelled()?;
                backoff.pause().map_err(|_| error)?;
            }
            answer => return answer,
        }
    }
}

fn resumable(error: cluster::Error, action: &str) -> Diagnostic {
    error.during(action).note("no object was lost, and running the command again resumes the migration")
}

fn has_version_of(crd: Outline, entry: &Node) -> bool {
    crd.version(split_api_version(entry["apiVersion"].as_str().unwrap_or_default()).1).is_some()
}

/// The object's `managedFields` as they should be. Without a webhook, a field has one path in every version.
fn repaired(object: &Object, crd: Outline, api_version: &str) -> Node {
    // A rewrite makes us the owner of the new version's defaults, which would conflict with other managers' applies.
    let entries = Manager::all(object).into_iter().filter(|manager| !manager.is_our_update()).map(|it| it.entry);
    let after = move_entries(entries, api_version, |entry| !crd.converts_by_webhook() || !has_version_of(crd, entry));
    // The server reads an empty list as "leave them", and one empty entry as "none".
    if after.is_empty() { vec![Map::new().into()].into() } else { after.into() }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    #[test]
    fn entries_of_one_manager_in_two_versions_become_one() {
        let crd = Object { node: parse("spec: {versions: [{name: v1}]}") };
        let entry = |version, fields| {
            format!("{{manager: m, operation: Update, apiVersion: g/{version}, fieldsV1: {{f:spec: {{{fields}}}}}}}")
        };
        let object = |entries: &[String]| Object {
            node: parse(&format!("metadata: {{managedFields: [{}]}}", entries.join(", "))),
        };
        let whole = object(&[entry("v1", "f:a: {}, f:b: {}")]);
        let split = object(&[entry("v1beta1", "f:a: {}"), entry("v1", "f:b: {}")]);
        assert_eq!(repaired(&split, Outline(&crd), "g/v1").items(), whole.managed_fields());
    }
}
