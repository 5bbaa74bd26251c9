//! What the server serves. Each group is asked about when it is first needed, and once.

use std::collections::BTreeSet;
use std::sync::Arc;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{KubeVersion, Object, ObjectId, split_api_version};
use plimsoll_core::yaml::Node;
use serde::{Deserialize, Serialize};

use super::api::group_version_path;
use super::transport::Request;
use super::{Memo, Preview, Result};

/// Every group's resources in one answer, from 1.26 on; older servers answer with the groups alone.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// How to address one kind at one version.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Resource {
    pub api_version: Text,
    pub kind: Text,
    pub plural: Text,
    pub namespaced: bool,
}

impl Resource {
    pub fn namespaced(api_version: &str, kind: &str, plural: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), plural: plural.into(), namespaced: true }
    }

    pub fn cluster_scoped(api_version: &str, kind: &str, plural: &str) -> Self {
        Self { namespaced: false, ..Self::namespaced(api_version, kind, plural) }
    }

    pub fn secrets() -> Self {
        Self::namespaced("v1", "Secret", "secrets")
    }

    pub fn leases() -> Self {
        Self::namespaced("coordination.k8s.io/v1", "Lease", "leases")
    }

    pub fn namespaces() -> Self {
        Self::cluster_scoped("v1", "Namespace", "namespaces")
    }

    pub fn crds() -> Self {
        Self::cluster_scoped("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
    }

    /// The resource that a CRD's manifest defines at `version`.
    pub fn defined_by(crd: &Object, version: &str) -> Self {
        let spec = &crd.node["spec"];
        let text = |node: &Node| Text::from(node.as_str().unwrap_or_default());
        Self {
            api_version: format!("{}/{version}", text(&spec["group"])).into(),
            kind: text(&spec["names"]["kind"]),
            plural: text(&spec["names"]["plural"]),
            namespaced: spec["scope"].as_str() != Some("Cluster"),
        }
    }

    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    /// Gives an answer its type, which the items of a list and bare metadata lack.
    pub(super) fn typed(&self, mut node: Node) -> Object {
        *node.slot("apiVersion") = self.api_version.clone().into();
        *node.slot("kind") = self.kind.clone().into();
        Object { node }
    }
}

#[derive(Clone, Debug)]
pub struct ServerVersion {
    pub kube: KubeVersion,
    /// As the server words it: `v1.31.4-eks-2d5f260`.
    pub git_version: String,
}

#[derive(Default)]
pub(super) struct Cache {
    version: Memo<(), ServerVersion>,
    /// By API version. One that the server does not have is empty; one that it cannot describe is an error.
    resources: Memo<Text, Result<Arc<[Resource]>>>,
    api_versions: Memo<(), BTreeSet<Text>>,
}

impl Preview {
    pub fn version(&self) -> Result<ServerVersion> {
        self.shared.discovery.version.get_or_ask((), || {
            let git_version = self.get_json("/version")?["gitVersion"].as_str().unwrap_or_default().to_owned();
            Ok(ServerVersion { kube: git_version.parse().unwrap_or_default(), git_version })
        })
    }

    /// `None` if the server says that it has no such kind. A group that cannot be discovered is an error.
    pub fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>> {
        Ok(self.resources(api_version)?.iter().find(|resource| resource.kind == kind).cloned())
    }

    /// The resource for `id`: at its own version if that is still served, else at the server's preferred one.
    pub fn resource_at_any_version(&self, id: &ObjectId) -> Result<Option<Resource>> {
        if let Some(resource) = self.resource(&id.api_version, &id.kind)? {
            return Ok(Some(resource));
        }
        if id.group().is_empty() {
            return Ok(None);
        }
        let path = group_version_path(&format!("{}/", id.group()));
        let group = match self.get_json(path.trim_end_matches('/')) {
            Err(error) if error.is_not_found() => return Ok(None),
            group => group?,
        };
        let versions = [&group["preferredVersion"]].into_iter().chain(group["versions"].items());
        let mut api_versions = versions.filter_map(|version| version["groupVersion"].as_str());
        api_versions.find_map(|api_version| self.resource(api_version, &id.kind).transpose()).transpose()
    }

    /// The kinds of one API version.
    pub fn resources(&self, api_version: &str) -> Result<Arc<[Resource]>> {
        let ask = || match self.get_json(&group_version_path(api_version)) {
            Ok(list) => Ok(Ok(list["resources"].items().iter().filter_map(|item| listed(api_version, item)).collect())),
            Err(error) if error.is_not_found() => Ok(Ok(Arc::default())),
            Err(error) if error.ends_the_run() => Err(error),
            Err(error) => Ok(Err(error)),
        };
        self.shared.discovery.resources.get_or_ask(api_version.into(), ask)?
    }

    /// Asks about several API versions at once. One that the server cannot describe is an error only when it is used.
    pub fn discover(&self, api_versions: &BTreeSet<&str>) -> Result<()> {
        let asked = self.try_each(&Vec::from_iter(api_versions), |api_version| match self.resources(api_version) {
            Err(error) if error.ends_the_run() => Err(error),
            _ => Ok(()),
        });
        asked.map(drop)
    }

    /// Forgets what is known of a group, whose CRD or API service has changed.
    pub fn rediscover(&self, group: &str) {
        self.shared.discovery.resources.forget(|api_version| split_api_version(api_version).0 == group);
        self.shared.discovery.api_versions.forget(|()| true);
    }

    /// Each `GROUP/VERSION` and `GROUP/VERSION/KIND` that Helm shows a chart. The kinds of subresources count too.
    pub fn api_versions(&self) -> Result<BTreeSet<Text>> {
        self.shared.discovery.api_versions.get_or_ask((), || self.discover_everything())
    }

    fn discover_everything(&self) -> Result<BTreeSet<Text>> {
        let (mut names, mut undescribed) = (BTreeSet::new(), Vec::new());
        let index = |root: &&str| self.fetch_json(&Request { accept: AGGREGATED, ..Request::get((*root).into()) });
        for index in self.try_each(&["/api", "/apis"], index)? {
            let plain = index["groups"].items().iter().flat_map(|group| group["versions"].items());
            let plain = plain.map(|version| &version["groupVersion"]).chain(index["versions"].items());
            undescribed.extend(plain.filter_map(Node::as_str).map(Text::from));
            names.extend(index["items"].items().iter().flat_map(|group| self.remember_aggregated(group)));
        }
        // An old server does not say which versions are down, so such a one stays, with no kinds.
        let described =
            self.try_each(&undescribed, |api_version| match self.get_json(&group_version_path(api_version)) {
                Err(error) if error.ends_the_run() => Err(error),
                Err(_) => Ok(vec![api_version.clone()]),
                Ok(list) => {
                    let items = list["resources"].items();
                    self.remember(api_version, items.iter().filter_map(|item| listed(api_version, item)));
                    Ok(with_kinds(api_version, items.iter().map(|item| &item["kind"])))
                }
            })?;
        names.extend(described.into_iter().flatten());
        Ok(names)
    }

    /// Returns the group's part of [`Self::api_versions`], in which a version that is down has no place.
    fn remember_aggregated(&self, group: &Node) -> Vec<Text> {
        let name = group["metadata"]["name"].as_str().unwrap_or_default();
        let describe = |version: &Node| {
            let number = version["version"].as_str().unwrap_or_default();
            let api_version = if name.is_empty() { number.into() } else { Text::from(format!("{name}/{number}")) };
            let items = version["resources"].items();
            self.remember(&api_version, items.iter().filter_map(|item| aggregated(&api_version, item)));
            let all = items.iter().chain(items.iter().flat_map(|item| item["subresources"].items()));
            with_kinds(&api_version, all.map(|item| &item["responseKind"]["kind"]))
        };
        let is_up = |version: &&Node| version["freshness"].as_str() != Some("Stale");
        group["versions"].items().iter().filter(is_up).flat_map(describe).collect()
    }

    fn remember(&self, api_version: &str, resources: impl Iterator<Item = Resource>) {
        self.shared.discovery.resources.insert(api_version.into(), Ok(resources.collect()));
    }
}

fn with_kinds<'a>(api_version: &Text, kinds: impl Iterator<Item = &'a Node>) -> Vec<Text> {
    let kinds = kinds.filter_map(Node::as_str).filter(|kind| !kind.is_empty());
    kinds.map(|kind| Text::from(format!("{api_version}/{kind}"))).chain([api_version.clone()]).collect()
}

/// An entry of an `APIResourceList`, unless it is a subresource.
fn listed(api_version: &str, item: &Node) -> Option<Resource> {
    let plural = item["name"].as_str().filter(|name| !name.contains('/'))?;
    let namespaced = item["namespaced"].as_bool()?;
    Some(Resource { namespaced, ..Resource::namespaced(api_version, item["kind"].as_str()?, plural) })
}

fn aggregated(api_version: &str, item: &Node) -> Option<Resource> {
    let (kind, plural) = (item["responseKind"]["kind"].as_str()?, item["resource"].as_str()?);
    let namespaced = item["scope"].as_str() == Some("Namespaced");
    Some(Resource { namespaced, ..Resource::namespaced(api_version, kind, plural) })
}
