//! What the target server knows, or will know: its version, its kinds and its admission.

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{KubeVersion, Object, ObjectId, split_api_version};
use plimsoll_core::parallel;
use plimsoll_core::yaml::Node;

use crate::Admission;
use crate::builtin::defaults;
use crate::schema::builtin::BuiltIn;
use crate::schema::{Crd, CrdVersion, Schema, Scope, abridged};

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    stated_version: Option<KubeVersion>,
    /// By group and kind.
    crds: BTreeMap<(Text, Text), Crd>,
    /// The `rules` of mutating webhooks.
    mutations: Vec<Node>,
    admission: Admission,
}

impl Catalog {
    /// `version` is `None` if neither the user nor a cluster has said which server is meant.
    pub fn new(version: Option<KubeVersion>) -> Self {
        Self { stated_version: version, ..Self::default() }
    }

    pub fn version(&self) -> KubeVersion {
        self.stated_version.unwrap_or_default()
    }

    /// Replaces any CRD of the same group and kind.
    pub fn add(&mut self, crd: Crd) {
        self.crds.insert((crd.group.clone(), crd.kind.clone()), crd);
    }

    /// Adds the CRDs among `objects`, and what configures admission. A CRD that cannot be read is left to the lint.
    pub fn add_all<'a>(&mut self, objects: impl IntoIterator<Item = &'a Object>) {
        let (objects, mut definitions) = (Vec::from_iter(objects), Vec::new());
        self.admission.learn(&objects);
        for object in objects {
            if object.is_crd() {
                definitions.push(object);
            } else if object.is("admissionregistration.k8s.io", "MutatingWebhookConfiguration") {
                let webhooks = object.node["webhooks"].items().iter();
                self.mutations.extend(webhooks.flat_map(|webhook| webhook["rules"].items()).cloned());
            }
        }
        let parse = |object: &&Object| Crd::parse(object).map(abridged::restore);
        let parsed = parallel::map_by_size(&definitions, |object| object.written_bytes(), parse);
        parsed.into_iter().flatten().for_each(|crd| self.add(crd));
    }

    pub fn crd(&self, group: &str, kind: &str) -> Option<&Crd> {
        self.crds.get(&(group.into(), kind.into()))
    }

    pub fn admission(&self) -> &Admission {
        &self.admission
    }

    /// The name of the object's resource. Without a CRD it follows the rules of English, as the built-in kinds do.
    pub(super) fn plural(&self, object: &Object) -> Text {
        let name = object.kind().to_ascii_lowercase();
        match (self.crd(object.group(), object.kind()), name.strip_suffix('y')) {
            (Some(crd), _) => crd.plural.clone(),
            (_, Some(stem)) if !stem.ends_with(['a', 'e']) => format!("{stem}ies").into(),
            _ if name == "endpoints" => name.into(),
            _ if name.ends_with('s') => format!("{name}es").into(),
            _ => format!("{name}s").into(),
        }
    }

    pub(super) fn crds(&self) -> impl Iterator<Item = &Crd> + Clone {
        self.crds.values()
    }

    /// A served version of a custom kind.
    pub(super) fn custom(&self, api_version: &str, kind: &str) -> Option<(&Crd, &CrdVersion)> {
        let (group, version) = split_api_version(api_version);
        let crd = self.crd(group, kind)?;
        Some((crd, crd.version(version).filter(|version| version.served)?))
    }

    /// A version of a built-in kind that the target server can serve.
    pub(super) fn built_in(&self, api_version: &str, kind: &str) -> Option<&'static BuiltIn> {
        BuiltIn::find(api_version, kind).filter(|known| self.version_serving(known).is_some())
    }

    /// The version whose schema of `kind` counts. A server that nobody has named may be newer than the assumed one.
    pub(super) fn version_serving(&self, kind: &BuiltIn) -> Option<KubeVersion> {
        let newest = self.stated_version.unwrap_or(KubeVersion::NEWEST_READ).minor;
        (self.version().minor..=newest).rev().find(|minor| kind.served.contains(minor)).map(KubeVersion::minor)
    }

    /// The fields that `kind` has on the target server.
    pub(super) fn built_in_schema(&self, kind: &BuiltIn) -> Arc<Schema> {
        kind.schema(self.version_serving(kind).unwrap_or(self.version()))
    }

    /// The schema of a served version of a kind, custom or built in.
    pub fn schema(&self, api_version: &str, kind: &str) -> Option<Arc<Schema>> {
        let custom = self.custom(api_version, kind).map(|(_, version)| Arc::clone(&version.schema));
        custom.or_else(|| Some(self.built_in_schema(self.built_in(api_version, kind)?)))
    }

    /// The API version and the name of each kind that is served.
    pub fn kinds(&self) -> Vec<(Text, Text)> {
        let built_in = BuiltIn::all().iter().filter(|it| it.served.contains(&self.version().minor));
        let mut kinds = Vec::from_iter(built_in.map(|it| (it.api_version.into(), it.kind.into())));
        for crd in self.crds() {
            kinds.extend(
                crd.served_versions().map(|it| (format!("{}/{}", crd.group, it.name).into(), crd.kind.clone())),
            );
        }
        kinds
    }

    /// `None` for a kind that is not known in any version.
    pub fn namespaced(&self, api_version: &str, kind: &str) -> Option<bool> {
        let group = split_api_version(api_version).0;
        let built_in = || {
            BuiltIn::all().iter().find(|known| known.kind == kind && split_api_version(known.api_version).0 == group)
        };
        let scope = self.crd(group, kind).map(|crd| crd.scope).or_else(|| Some(built_in()?.scope))?;
        Some(scope == Scope::Namespaced)
    }

    /// The object's identity once the server has dropped a needless namespace, or `default` has filled a missing one.
    pub fn identity(&self, object: &Object, default: Option<&str>) -> ObjectId {
        let is_namespaced = self.namespaced(object.api_version(), object.kind()) != Some(false);
        let namespace = object.namespace().or(default).filter(|_| is_namespaced);
        ObjectId::new(object.api_version(), object.kind(), namespace, object.name())
    }

    /// Removes the nulls of a custom resource that a create would drop and that server-side apply would refuse.
    pub fn drop_nulls(&self, object: &mut Object) {
        if let Some((_, version)) = self.custom(object.api_version(), object.kind()) {
            version.schema.drop_nulls(&mut object.node);
        }
    }

    /// A custom resource with its defaults, and without what its CRD does not know. Any other object is as it was.
    pub(super) fn normalized(&self, object: &Object) -> Object {
        let mut object = object.clone();
        if let Some((_, version)) = self.custom(object.api_version(), object.kind()) {
            version.schema.normalize(&mut object.node);
        }
        object
    }

    /// An object of any known kind with its defaults, as the server's admission sees it. Its fields keep their positions.
    pub fn defaulted(&self, object: &Object) -> Object {
        let mut object = self.normalized(object);
        if let Some(kind) = self.built_in(object.api_version(), object.kind()).filter(|_| !object.is_crd()) {
            defaults::apply(&kind.schema(self.version()), &mut object.node);
            if object.is_secret() {
                defaults::encode_string_data(&mut object.node);
            }
        }
        object
    }

    /// Whether a mutating webhook may fill in fields of a resource before the server validates it.
    pub(super) fn is_mutated(&self, api_version: &str, plural: &str) -> bool {
        let lists = |list: &Node, wanted: &str| {
            list.items().iter().filter_map(Node::as_str).any(|item| item == wanted || matches!(item, "*" | "*/*"))
        };
        let group = split_api_version(api_version).0;
        self.mutations.iter().any(|rule| lists(&rule["apiGroups"], group) && lists(&rule["resources"], plural))
    }

    /// How far the embedded schemas can be trusted to list everything that the server takes.
    pub(super) fn schema_coverage(&self) -> SchemaCoverage {
        match self.stated_version {
            None => SchemaCoverage::Assumed,
            Some(version) if version.minor > KubeVersion::NEWEST_READ.minor => SchemaCoverage::Outdated,
            Some(_) => SchemaCoverage::Complete,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SchemaCoverage {
    Complete,
    /// The server may be newer than our schemas.
    Assumed,
    /// The server is newer than our schemas.
    Outdated,
}
