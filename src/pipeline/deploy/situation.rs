//! What a package may know of the release and the cluster when it is rendered for them.

use plimsoll_core::diagnostic::Result;
use plimsoll_core::yaml::Node;
use plimsoll_deploy::cluster::Cluster;
use plimsoll_gotemplate::Lookup;
use plimsoll_render::Capabilities;
use serde_json::json;

pub struct Situation<'a> {
    pub cluster: &'a Cluster,
    pub revision: u32,
    pub is_upgrade: bool,
    /// The server's version, and none of its APIs. See [`Self::capabilities`].
    pub version_only: Capabilities,
}

impl<'a> Situation<'a> {
    pub(super) fn new(cluster: &'a Cluster, revision: u32, is_upgrade: bool) -> Result<Self> {
        let version_only = Capabilities { version: Some(cluster.version()?.git_version.into()), ..Default::default() };
        Ok(Self { cluster, revision, is_upgrade, version_only })
    }

    /// All that the server serves. It takes two requests, and on old servers one more for each group.
    pub fn capabilities(&self) -> Result<Capabilities> {
        let served = self.cluster.api_versions().map_err(|error| error.during("list the server's APIs"))?;
        Ok(Capabilities { api_versions: served.into_iter().collect(), discovered: true, ..self.version_only.clone() })
    }
}

/// Helm's `lookup`. A kind that the server lacks has no objects, since its CRD may come with this very run.
pub fn lookup(cluster: &Cluster, Lookup { api_version, kind, namespace, name }: &Lookup) -> Result<Option<Node>> {
    let failed = |error: plimsoll_deploy::cluster::Error| error.during(&format!("look up {kind} {name}"));
    let Some(resource) = cluster.resource(api_version, kind).map_err(failed)? else { return Ok(None) };
    let api = cluster.api(&resource, Some(namespace.as_str()).filter(|namespace| !namespace.is_empty()));
    if !name.is_empty() {
        return Ok(api.get(name).map_err(failed)?.map(|object| object.node));
    }
    let items: Vec<_> = api.list().map_err(failed)?.into_iter().map(|object| object.node).collect();
    let mut list = Node::from(json!({"apiVersion": api_version, "kind": format!("{kind}List"), "metadata": {}}));
    *list.slot("items") = items.into();
    Ok(Some(list))
}
