//! Works out what a template's `.Capabilities` and `lookup` will find once the other releases of the run are applied.
//!
//! If they saw only the cluster as it is, the first apply would leave out what the second one then adds.

use std::collections::{BTreeSet, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_core::diagnostic::{Result, Text};
use plimsoll_core::object::{Object, generated, is_built_in_group, split_api_version};
use plimsoll_core::yaml::Node;
use plimsoll_deploy::Preview;
use plimsoll_deploy::cluster::Resource;
use plimsoll_deploy::plan::is_hook;
use plimsoll_gotemplate::Lookup;

use crate::pipeline::api_versions::defined_by;
use crate::pipeline::build::{Upcoming, empty_list};

/// The built-in kinds that are stored as they are written. The address of a Service, say, cannot be known ahead.
const PLAIN_KINDS: [&str; 8] = [
    "ConfigMap",
    "CustomResourceDefinition",
    "IngressClass",
    "Namespace",
    "PriorityClass",
    "Secret",
    "ServiceAccount",
    "StorageClass",
];

/// One release of the run, as it was last built.
pub struct BuiltRelease<'a> {
    pub namespace: &'a str,
    pub objects: &'a [Object],
    pub skip_crds: bool,
}

/// What all the releases of a run bring.
pub struct Arrivals<'a> {
    cluster: &'a Preview,
    by_kind: HashMap<&'a str, Vec<Arrival<'a>>>,
    /// The CRDs that add to the server's APIs or take from them.
    api_changes: Vec<ApiChange<'a>>,
}

#[derive(Clone, Copy)]
struct Arrival<'a> {
    /// The position of its release.
    from: usize,
    object: &'a Object,
    namespace: &'a str,
}

struct ApiChange<'a> {
    crd: Arrival<'a>,
    added: Vec<Text>,
    removed: Vec<Text>,
}

impl<'a> Arrivals<'a> {
    pub fn new(cluster: &'a Preview, releases: &[BuiltRelease<'a>]) -> Result<Self> {
        let mut by_kind = HashMap::<_, Vec<_>>::new();
        for (from, release) in releases.iter().enumerate() {
            for object in
                release.objects.iter().filter(|it| if it.is_crd() { !release.skip_crds } else { !is_hook(it) })
            {
                let namespace = object.namespace().unwrap_or(release.namespace);
                by_kind.entry(object.kind()).or_default().push(Arrival { from, object, namespace });
            }
        }
        let mut api_changes = Vec::new();
        if let Some(crds) = by_kind.get("CustomResourceDefinition") {
            let served = cluster.api_versions().map_err(|error| error.during("list the server's APIs"))?;
            api_changes.extend(crds.iter().filter_map(|crd| ApiChange::of(*crd, &served)));
        }
        Ok(Self { cluster, by_kind, api_changes })
    }

    /// For the release at position `reader`, whose templates got the answers in `live` from the cluster.
    pub fn seen_by(
        &self,
        reader: usize,
        asks_for_apis: bool,
        live: &HashMap<Lookup, Option<Node>>,
    ) -> Result<Upcoming> {
        let mut upcoming = Upcoming::default();
        for change in self.api_changes.iter().filter(|it| asks_for_apis && self.is_visible(&it.crd, reader)) {
            upcoming.added_apis.extend(change.added.iter().cloned());
            upcoming.removed_apis.extend(change.removed.iter().cloned());
        }
        for (query, answer) in live {
            if let Some(later) = self.answer(reader, query, answer.as_ref())?.filter(|it| Some(it) != answer.as_ref()) {
                upcoming.lookups.insert(query.clone(), later);
            }
        }
        Ok(upcoming)
    }

    /// Two charts may each render an object unless it exists. The first then keeps it, and only the second sees it.
    fn is_visible(&self, arrival: &Arrival<'_>, reader: usize) -> bool {
        let is_own = |other: &Arrival<'_>| {
            other.from == reader
                && other.object.name() == arrival.object.name()
                && (other.namespace == arrival.namespace || other.object.is_crd() || other.object.is("", "Namespace"))
        };
        arrival.from < reader || !self.of_kind(arrival.object.kind()).iter().any(is_own)
    }

    fn of_kind(&self, kind: &str) -> &[Arrival<'a>] {
        self.by_kind.get(kind).map_or(&[], Vec::as_slice)
    }

    /// `None` if the run has no bearing on the query.
    fn answer(&self, reader: usize, query: &Lookup, live: Option<&Node>) -> Result<Option<Node>> {
        let Some(resource) = self.resource(reader, query)? else { return Ok(None) };
        let (group, _) = split_api_version(&query.api_version);
        let is_predictable = !is_built_in_group(group) || PLAIN_KINDS.contains(&query.kind.as_str());
        let is_asked_for = |arrival: &&Arrival<'_>| {
            let is_everywhere = !resource.namespaced || (query.namespace.is_empty() && query.name.is_empty());
            (query.name.is_empty() || arrival.object.name() == query.name)
                && arrival.object.api_version() == query.api_version
                && (is_everywhere || arrival.namespace == query.namespace)
                && generated::keys(arrival.object).next().is_none()
                && self.is_visible(arrival, reader)
        };
        let arrivals = self.of_kind(&query.kind).iter().filter(|_| is_predictable).filter(is_asked_for);
        let mut stored = arrivals.map(|arrival| arrival.as_stored(&resource));
        if !query.name.is_empty() {
            return Ok(stored.next().map(|object| self.updated(live, object)));
        }
        let mut list = live.cloned().unwrap_or_else(|| empty_list(query));
        let Some(items) = list.slot("items").as_list_mut() else { return Ok(None) };
        // The server lists by namespace and name.
        let key = |item: &Node| ["namespace", "name"].map(|key| item["metadata"][key].as_str().map(Text::from));
        for object in stored {
            match items.iter().position(|item| key(item) == key(&object.node)) {
                Some(at) => items[at] = self.updated(Some(&items[at]), object),
                None => items.insert(items.partition_point(|item| key(item) < key(&object.node)), object.node),
            }
        }
        Ok(Some(list))
    }

    /// Where the kind is served, or will be.
    fn resource(&self, reader: usize, query: &Lookup) -> Result<Option<Resource>> {
        let api = Text::from(format!("{}/{}", query.api_version, query.kind));
        match self.api_changes.iter().find(|it| it.added.contains(&api) && self.is_visible(&it.crd, reader)) {
            Some(change) => Ok(Some(Resource::defined_by(change.crd.object, split_api_version(&query.api_version).1))),
            None => Ok(self.cluster.resource(&query.api_version, &query.kind)?),
        }
    }

    /// An object that exists keeps what the server and others have added to it.
    fn updated(&self, live: Option<&Node>, manifest: Object) -> Node {
        let Some(mut live) = live.cloned() else { return manifest.node };
        if manifest.is_crd() && self.api_changes.iter().any(|change| change.crd.object.name() == manifest.name()) {
            *live.slot("spec").slot("versions") = manifest.node["spec"]["versions"].clone();
        }
        if manifest.group().is_empty() {
            for (key, value) in manifest.node["data"].fields().filter(|(_, value)| value.as_str().is_some()) {
                *live.slot("data").slot(key) = value.clone();
            }
        }
        live
    }
}

impl Arrival<'_> {
    fn as_stored(&self, resource: &Resource) -> Object {
        let mut object = self.object.clone();
        if resource.namespaced {
            object.set_namespace(self.namespace);
        } else {
            object.node.slot("metadata").remove("namespace");
        }
        let plain = if object.is_secret() { object.node.remove("stringData") } else { None };
        for (key, value) in plain.iter().flat_map(Node::fields) {
            *object.node.slot("data").slot(key) = BASE64_STANDARD.encode(value.as_str().unwrap_or_default()).into();
        }
        object
    }
}

impl<'a> ApiChange<'a> {
    /// `None` if the server already serves just what the CRD defines.
    fn of(crd: Arrival<'a>, served: &BTreeSet<Text>) -> Option<Self> {
        let (spec, defined) = (&crd.object.node["spec"], defined_by(crd.object));
        let (group, kind) = (format!("{}/", spec["group"].as_str()?), format!("/{}", spec["names"]["kind"].as_str()?));
        let of_group = served.range(Text::from(group.as_str())..).take_while(|api| api.starts_with(&group));
        let removed = Vec::from_iter(of_group.filter(|api| api.ends_with(&kind) && !defined.contains(api)).cloned());
        let added = Vec::from_iter(defined.into_iter().filter(|api| !served.contains(api)));
        (!added.is_empty() || !removed.is_empty()).then_some(Self { crd, added, removed })
    }
}
