//! Works out what a template's `.Capabilities` and `lookup` will find once the other releases of the run are applied.
//!
//! If they saw only the cluster as it is, the first apply would leave out what the second one then adds.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_core::diagnostic::{Result, Text};
use plimsoll_core::object::{Object, ObjectId, generated, is_built_in_group, split_api_version};
use plimsoll_core::yaml::Node;
use plimsoll_deploy::Preview;
use plimsoll_deploy::cluster::Resource;
use plimsoll_deploy::plan::is_hook;
use plimsoll_gotemplate::{ApiQuestions, Lookup};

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
    /// Those from a chart's `crds/`.
    pub untemplated: &'a BTreeSet<ObjectId>,
    pub skip_crds: bool,
}

/// What all the releases of a run bring.
#[derive(Default)]
pub struct RunObjects<'a> {
    /// Without one, the kinds count and `lookup` finds nothing.
    cluster: Option<&'a Preview>,
    by_kind: HashMap<&'a str, Vec<RunObject<'a>>>,
    by_kind_and_name: HashMap<(&'a str, &'a str), Vec<RunObject<'a>>>,
    /// What the templates of the release at each position have rendered.
    templated: HashSet<(usize, Identity<'a>)>,
    /// Each entry that the server's APIs gain or lose, with the CRDs that cause it.
    added_apis: HashMap<Text, Vec<RunObject<'a>>>,
    removed_apis: HashMap<Text, Vec<RunObject<'a>>>,
    /// The names of those CRDs.
    changed_crds: HashSet<&'a str>,
}

/// A kind, a namespace and a name.
type Identity<'a> = [&'a str; 3];

#[derive(Clone, Copy)]
struct RunObject<'a> {
    /// The position of its release.
    from: usize,
    object: &'a Object,
    namespace: &'a str,
}

impl<'a> RunObjects<'a> {
    /// `releases` has `None` for one that brings nothing, or has not been built yet.
    pub fn new(cluster: Option<&'a Preview>, releases: &[Option<BuiltRelease<'a>>]) -> Result<Self> {
        let mut all = Self { cluster, ..Self::default() };
        for (from, release) in releases.iter().enumerate().filter_map(|(from, it)| Some((from, it.as_ref()?))) {
            let counts =
                |it: &&Object| if it.is_crd() { !release.skip_crds } else { cluster.is_some() && !is_hook(it) };
            for object in release.objects.iter().filter(counts) {
                let brought = RunObject { from, object, namespace: object.namespace().unwrap_or(release.namespace) };
                all.by_kind.entry(object.kind()).or_default().push(brought);
                all.by_kind_and_name.entry((object.kind(), object.name())).or_default().push(brought);
                if !object.is_crd() || !release.untemplated.contains(&object.id()) {
                    all.templated.insert((from, brought.identity()));
                }
            }
        }
        if let Some(crds) = all.by_kind.get("CustomResourceDefinition").cloned() {
            let served = cluster.map(|cluster| cluster.api_versions()).transpose();
            let served = served.map_err(|error| error.during("list the server's APIs"))?.unwrap_or_default();
            crds.into_iter().for_each(|crd| all.note_api_changes(crd, &served));
        }
        Ok(all)
    }

    fn note_api_changes(&mut self, crd: RunObject<'a>, served: &BTreeSet<Text>) {
        let (spec, defined) = (&crd.object.node["spec"], defined_by(crd.object));
        let Some((group, kind)) = spec["group"].as_str().zip(spec["names"]["kind"].as_str()) else { return };
        let (group, kind) = (format!("{group}/"), format!("/{kind}"));
        let of_group = served.range(Text::from(group.as_str())..).take_while(|api| api.starts_with(&group));
        for api in of_group.filter(|api| api.ends_with(&kind) && !defined.contains(api)) {
            self.removed_apis.entry(api.clone()).or_default().push(crd);
            self.changed_crds.insert(crd.object.name());
        }
        for api in defined.into_iter().filter(|api| !served.contains(api)) {
            self.added_apis.entry(api).or_default().push(crd);
            self.changed_crds.insert(crd.object.name());
        }
    }

    /// How the list of APIs changes for the release at position `reader`.
    pub fn apis_for(&self, reader: usize) -> Upcoming {
        let visible = |apis: &HashMap<Text, Vec<RunObject<'a>>>| {
            let visible = apis.iter().filter(|(_, crds)| crds.iter().any(|crd| self.is_visible(crd, reader)));
            BTreeSet::from_iter(visible.map(|(api, _)| api.clone()))
        };
        let (added_apis, removed_apis) = (visible(&self.added_apis), visible(&self.removed_apis));
        Upcoming { added_apis, removed_apis, ..Upcoming::default() }
    }

    /// Whether `questions` get the same answers from [`Self::apis_for`] as they got from `shown`.
    pub fn answers_the_same(&self, reader: usize, questions: &ApiQuestions, shown: &Upcoming) -> bool {
        // A kind that is removed may take its version with it, which no single entry tells.
        let removes = !self.removed_apis.is_empty() || !shown.removed_apis.is_empty();
        if questions.is_about_all || (removes && !questions.about.is_empty()) {
            let now = self.apis_for(reader);
            return now.added_apis == shown.added_apis && now.removed_apis == shown.removed_apis;
        }
        questions.about.iter().all(|api| self.crd_that_adds(api, reader).is_some() == shown.added_apis.contains(api))
    }

    /// The answers that replace those in `live`, which the reader's templates got from the cluster.
    pub fn lookups_for(&self, reader: usize, live: &HashMap<Lookup, Option<Node>>) -> Result<HashMap<Lookup, Node>> {
        let mut lookups = HashMap::new();
        for (query, answer) in live {
            if let Some(later) = self.answer(reader, query, answer.as_ref())?.filter(|it| Some(it) != answer.as_ref()) {
                lookups.insert(query.clone(), later);
            }
        }
        Ok(lookups)
    }

    /// Two charts may each render an object unless it exists. The first then keeps it, and only the second sees it.
    fn is_visible(&self, brought: &RunObject<'a>, reader: usize) -> bool {
        brought.from < reader || (brought.from > reader && !self.templated.contains(&(reader, brought.identity())))
    }

    /// The CRD of another release that adds this entry to the server's APIs.
    fn crd_that_adds(&self, api: &str, reader: usize) -> Option<&RunObject<'a>> {
        self.added_apis.get(api)?.iter().find(|crd| self.is_visible(crd, reader))
    }

    /// `None` if the run has no bearing on the query.
    fn answer(&self, reader: usize, query: &Lookup, live: Option<&Node>) -> Result<Option<Node>> {
        let Some(resource) = self.resource(reader, query)? else { return Ok(None) };
        let (group, _) = split_api_version(&query.api_version);
        let is_predictable = !is_built_in_group(group) || PLAIN_KINDS.contains(&query.kind.as_str());
        let is_asked_for = |brought: &&RunObject<'a>| {
            let is_everywhere = !resource.namespaced || (query.namespace.is_empty() && query.name.is_empty());
            brought.object.api_version() == query.api_version
                && (is_everywhere || brought.namespace == query.namespace)
                && generated::keys(brought.object).next().is_none()
                && self.is_visible(brought, reader)
        };
        let (all, named): (&HashMap<&str, _>, &HashMap<(&str, &str), _>) = (&self.by_kind, &self.by_kind_and_name);
        let matching = match query.name.as_str() {
            "" => all.get(query.kind.as_str()),
            name => named.get(&(query.kind.as_str(), name)),
        };
        let matching = matching.filter(|_| is_predictable).into_iter().flatten().filter(is_asked_for);
        let mut stored = matching.map(|brought| brought.as_stored(&resource));
        if !query.name.is_empty() {
            return Ok(stored.next().map(|object| self.updated(live, object)));
        }
        let mut list = live.cloned().unwrap_or_else(|| empty_list(query));
        let Some(items) = list.slot("items").as_list_mut() else { return Ok(None) };
        // The server lists by `NAMESPACE/NAME`.
        let key = |item: &Node| ["namespace", "name"].map(|key| item["metadata"][key].as_str().unwrap_or("")).join("/");
        let stored = BTreeMap::from_iter(stored.map(|object| (key(&object.node), object)));
        if !stored.is_empty() {
            let mut merged = BTreeMap::from_iter(items.drain(..).map(|item| (key(&item), item)));
            for (key, object) in stored {
                let updated = self.updated(merged.get(&key), object);
                merged.insert(key, updated);
            }
            items.extend(merged.into_values());
        }
        Ok(Some(list))
    }

    /// Where the kind is served, or will be.
    fn resource(&self, reader: usize, query: &Lookup) -> Result<Option<Resource>> {
        let Some(cluster) = self.cluster else { return Ok(None) };
        match self.crd_that_adds(&format!("{}/{}", query.api_version, query.kind), reader) {
            Some(crd) => Ok(Some(Resource::defined_by(crd.object, split_api_version(&query.api_version).1))),
            None => Ok(cluster.resource(&query.api_version, &query.kind)?),
        }
    }

    /// An object that exists keeps what the server and others have added to it.
    fn updated(&self, live: Option<&Node>, manifest: Object) -> Node {
        let Some(mut live) = live.cloned() else { return manifest.node };
        if manifest.is_crd() && self.changed_crds.contains(manifest.name()) {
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

impl<'a> RunObject<'a> {
    fn identity(&self) -> Identity<'a> {
        let is_cluster_wide = self.object.is_crd() || self.object.is("", "Namespace");
        [self.object.kind(), if is_cluster_wide { "" } else { self.namespace }, self.object.name()]
    }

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
