//! What a build reads from a cluster: its version, its APIs and its objects.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use plimsoll_core::diagnostic::{Result, Text};
use plimsoll_core::yaml::Node;
use plimsoll_deploy::cluster::Preview;
use plimsoll_gotemplate::{CachedHost, Lookup};
use plimsoll_render::Capabilities;
use plimsoll_render::package::{Native, Package};
use serde_json::json;

use crate::log;

/// What the other releases of a run will change of that.
#[derive(Clone, Default)]
pub struct Upcoming {
    /// Entries such as `example.com/v1` and `example.com/v1/Widget`.
    pub added_apis: BTreeSet<Text>,
    /// Only entries with a kind. A version goes with its last kind.
    pub removed_apis: BTreeSet<Text>,
    /// The answers that replace the cluster's.
    pub lookups: HashMap<Lookup, Node>,
}

impl Upcoming {
    fn change(&self, apis: &mut BTreeSet<Text>) {
        apis.retain(|api| !self.removed_apis.contains(api));
        apis.extend(self.added_apis.iter().cloned());
        for (version, _) in self.removed_apis.iter().filter_map(|api| api.rsplit_once('/')) {
            let is_of_version = |api: &Text| api.rsplit_once('/').is_some_and(|(prefix, _)| prefix == version);
            if apis.iter().filter(|api| is_of_version(api)).all(|api| api.ends_with("/Scale")) {
                apis.retain(|api| api != version && !is_of_version(api));
            }
        }
    }
}

/// Listing the APIs takes two requests, and on old servers one more for each group, so it is done only if needed.
pub fn capabilities(cluster: &Preview, package: &Package, upcoming: &Upcoming) -> Result<Capabilities> {
    let version = Some(cluster.version()?.git_version.into());
    if !may_ask_for_apis(package) {
        return Ok(Capabilities { version, ..Default::default() });
    }
    let mut api_versions = cluster.api_versions().map_err(|error| error.during("list the server's APIs"))?;
    upcoming.change(&mut api_versions);
    Ok(Capabilities { version, api_versions, discovered: true })
}

/// A chart can reach `.Capabilities` without naming it; a Jinja template cannot.
pub fn may_ask_for_apis(package: &Package) -> bool {
    let Some(Native { files, dependencies, .. }) = package.native() else { return package.has_chart() };
    let mut templates = files.under("templates").filter_map(|path| files.source(path).ok().flatten());
    templates.any(|template| template.text().contains("capabilities"))
        || dependencies.iter().any(|dependency| may_ask_for_apis(&dependency.package))
}

/// A template may build the name that it looks up from an encrypted value or from a Secret that it has read. That is
/// known only after the render, so the log shows neither the name nor the request.
pub fn host<'a>(cluster: &'a Preview, upcoming: &Upcoming) -> CachedHost<'a> {
    let upcoming = upcoming.lookups.clone();
    CachedHost::with_cluster(move |query| {
        if let Some(answer) = upcoming.get(query) {
            return Ok(Some(answer.clone()));
        }
        let started = Instant::now();
        let answer = log::muted(|| lookup(cluster, query));
        let outcome = answer.as_ref().map_or("failed", |found| if found.is_some() { "found" } else { "not found" });
        tracing::debug!("lookup of {} {}: {outcome} in {:.1?}", query.api_version, query.kind, started.elapsed());
        answer
    })
}

/// Helm's `lookup`. A kind that the server lacks has no objects, since its CRD may come with this very run.
fn lookup(cluster: &Preview, query: &Lookup) -> Result<Option<Node>> {
    let Lookup { api_version, kind, namespace, name } = query;
    let failed = |error: plimsoll_deploy::cluster::Error| error.during(&format!("look up {kind} {name}"));
    let Some(resource) = cluster.resource(api_version, kind).map_err(failed)? else { return Ok(None) };
    let api = cluster.api(&resource, Some(namespace.as_str()).filter(|namespace| !namespace.is_empty()));
    if !name.is_empty() {
        return Ok(api.get(name).map_err(failed)?.map(|object| object.node));
    }
    let items: Vec<_> = api.list().map_err(failed)?.into_iter().map(|object| object.node).collect();
    let mut list = empty_list(query);
    *list.slot("items") = items.into();
    Ok(Some(list))
}

pub fn empty_list(Lookup { api_version, kind, .. }: &Lookup) -> Node {
    json!({"apiVersion": api_version, "kind": format!("{kind}List"), "metadata": {}, "items": []}).into()
}
