//! The request that creates or updates an object, as an admission policy sees it.

use std::borrow::Cow;
use std::cell::OnceCell;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{Object, ObjectId};
use plimsoll_core::yaml::Node;

use super::stored;
use crate::Catalog;
use crate::schema::Conversion;

pub struct AdmissionRequest<'a> {
    pub manifest: &'a Object,
    pub old: Option<&'a Object>,
    pub catalog: &'a Catalog,
    /// Where an object goes that names no namespace.
    pub default_namespace: &'a str,
    /// `None` for a cluster-wide object.
    pub namespace: Option<&'a str>,
    /// The Namespace that it is in, or null.
    pub namespace_object: Node,
    /// That Namespace is not among the input, and is taken to have no labels of its own.
    pub assumes_namespace: bool,
    pub has_schema: bool,
    pub plural: Text,
    /// Its own version, and then those to which we can convert it.
    pub versions: Vec<Text>,
    /// The object and the old one, as they would be stored. They are made when a policy first matches.
    objects: OnceCell<[Node; 2]>,
}

impl<'a> AdmissionRequest<'a> {
    pub fn new(
        manifest: &'a Object,
        old: Option<&'a Object>,
        catalog: &'a Catalog,
        default_namespace: &'a str,
    ) -> Self {
        let is_namespaced = catalog.namespaced(manifest.api_version(), manifest.kind());
        let namespace = (is_namespaced != Some(false)).then(|| manifest.namespace().unwrap_or(default_namespace));
        let known = namespace.and_then(|name| catalog.admission().namespaces.get(name));
        let namespace_object = namespace.map(|name| {
            let bare = || Object::named(&ObjectId::new("v1", "Namespace", None, name));
            stored::object(&known.map_or_else(bare, |known| Object::clone(known)), None, catalog)
        });
        let crd = catalog.crd(manifest.group(), manifest.kind()).filter(|crd| crd.conversion == Conversion::None);
        let others = crd.into_iter().flat_map(|crd| crd.served_versions()).map(|version| version.name.clone());
        Self {
            manifest,
            old,
            catalog,
            default_namespace,
            namespace,
            namespace_object: namespace_object.unwrap_or_default(),
            assumes_namespace: namespace.is_some() && known.is_none(),
            has_schema: is_namespaced.is_some(),
            plural: catalog.plural(manifest),
            versions: std::iter::once(Text::from(manifest.version())).chain(others).collect(),
            objects: OnceCell::new(),
        }
    }

    pub fn operation(&self) -> &'static str {
        if self.old.is_some() { "UPDATE" } else { "CREATE" }
    }

    /// What a `namespaceSelector` is matched against. `None` if it does not apply.
    pub fn namespace_labels(&self) -> Option<&Node> {
        let namespace = if self.manifest.is("", "Namespace") { &self.objects()[0] } else { &self.namespace_object };
        (!namespace.is_null()).then(|| &namespace["metadata"]["labels"])
    }

    /// `object`, `oldObject` and `request`, for a policy that has matched this version.
    pub fn inputs(&self, version: &str) -> (Cow<'_, Node>, Cow<'_, Node>, Node) {
        let [object, old] = self.objects().each_ref().map(|node| {
            let mut node = Cow::Borrowed(node);
            if version != self.manifest.version() && !node.is_null() {
                *node.to_mut().slot("apiVersion") = format!("{}/{version}", self.manifest.group()).into();
            }
            node
        });
        (object, old, self.attributes(version))
    }

    fn objects(&self) -> &[Node; 2] {
        self.objects.get_or_init(|| {
            let as_stored = |object: &Object| {
                let mut node = stored::object(object, self.namespace, self.catalog);
                stored::add_write(&mut node, self.old.is_some());
                node
            };
            [as_stored(self.manifest), self.old.map(as_stored).unwrap_or_default()]
        })
    }

    /// The user is taken to be an ordinary one, whom no policy names.
    fn attributes(&self, version: &str) -> Node {
        let object = self.manifest;
        let typed = |version: &str, key: &str, name: &str| {
            Node::map([("group", object.group()), ("version", version), (key, name)])
        };
        let groups = Node::from(vec![Node::from("system:authenticated")]);
        let user = Node::map([("username", Node::from("unknown")), ("groups", groups)]);
        let kind = if self.old.is_some() { "UpdateOptions" } else { "CreateOptions" };
        let options = Node::map([("apiVersion", "meta.k8s.io/v1"), ("kind", kind), ("fieldManager", "unknown")]);
        let mut request = Node::map([
            ("kind", typed(version, "kind", object.kind())),
            ("resource", typed(version, "resource", &self.plural)),
            ("requestKind", typed(object.version(), "kind", object.kind())),
            ("requestResource", typed(object.version(), "resource", &self.plural)),
            ("name", object.name().into()),
            ("operation", self.operation().into()),
            ("userInfo", user),
            ("dryRun", false.into()),
            ("options", options),
        ]);
        if let Some(namespace) = self.namespace.or(object.is("", "Namespace").then(|| object.name())) {
            *request.slot("namespace") = namespace.into();
        }
        request
    }
}
