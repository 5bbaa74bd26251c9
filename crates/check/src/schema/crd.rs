//! A CustomResourceDefinition: its names, its versions and their schemas.

use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Result, Span, Text};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use super::Schema;
use super::parse::{is_true, text};

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Crd {
    /// `PLURAL.GROUP`.
    pub name: Text,
    pub span: Option<Span>,
    pub group: Text,
    pub kind: Text,
    pub plural: Text,
    pub scope: Scope,
    pub versions: Vec<CrdVersion>,
    pub conversion: Conversion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Namespaced,
    Cluster,
}

#[derive(Clone, Debug)]
pub struct CrdVersion {
    pub name: Text,
    pub served: bool,
    pub storage: bool,
    /// For a deprecated version, the warning that its users get.
    pub deprecation: Option<Text>,
    pub schema: Arc<Schema>,
    /// With the subresource, a write to the object itself leaves `status` as it is.
    pub status_subresource: bool,
    pub scale: Option<Scale>,
}

/// The fields behind the `scale` subresource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scale {
    pub spec_replicas: Path,
    pub status_replicas: Path,
    pub label_selector: Option<Path>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conversion {
    /// Only `apiVersion` changes.
    None,
    Service {
        namespace: Text,
        name: Text,
    },
    Url,
}

impl Crd {
    /// Fails only if the object does not say which kind it defines. The lint finds all other faults.
    pub fn parse(object: &Object) -> Result<Self> {
        if object.version() != "v1" {
            let message = format!("{} was removed in Kubernetes 1.22", object.api_version());
            let removed =
                Diagnostic::error(Code::RemovedApi, message).help("use a CRD written for apiextensions.k8s.io/v1");
            return Err(object.blame(Path::parse("apiVersion"), removed));
        }
        let needed = |field: &str| {
            let path = Path::parse(field);
            let missing = || Diagnostic::error(Code::Required, format!("{field} is required"));
            object.node.at(&path).and_then(text).ok_or_else(|| object.blame(path, missing()))
        };
        let spec = &object.node["spec"];
        let (group, kind, plural) = (needed("spec.group")?, needed("spec.names.kind")?, needed("spec.names.plural")?);
        Ok(Self {
            name: object.name().into(),
            span: object.metadata()["name"].span().or(object.span()).cloned(),
            scope: if spec["scope"].as_str() == Some("Cluster") { Scope::Cluster } else { Scope::Namespaced },
            versions: spec["versions"].items().iter().map(|node| CrdVersion::parse(node, spec)).collect(),
            conversion: Conversion::parse(&spec["conversion"]),
            group,
            kind,
            plural,
        })
    }

    pub fn version(&self, name: &str) -> Option<&CrdVersion> {
        self.versions.iter().find(|version| version.name == name)
    }

    pub fn storage_version(&self) -> Option<&CrdVersion> {
        self.versions.iter().find(|version| version.storage)
    }

    /// Makes an object that was written at `version` what a read returns, and gives the fields lost on the way
    /// through the storage version. What a conversion webhook would do is not known, and is left out.
    pub fn read_back(&self, version: &CrdVersion, node: &mut Node) -> Vec<Path> {
        let storage = self.storage_version().filter(|storage| storage.name != version.name);
        let Some(storage) = storage.filter(|_| self.conversion == Conversion::None) else {
            version.schema.apply_defaults(node);
            return Vec::new();
        };
        let lost = storage.schema.normalize(node);
        version.schema.prune(node);
        lost
    }

    pub fn served_versions(&self) -> impl Iterator<Item = &CrdVersion> {
        self.versions.iter().filter(|version| version.served)
    }
}

impl CrdVersion {
    pub(super) fn parse(node: &Node, spec: &Node) -> Self {
        let name = text(&node["name"]).unwrap_or_default();
        let stock_warning = || {
            let (group, kind) = (spec["group"].as_str(), spec["names"]["kind"].as_str());
            format!("{}/{name} {} is deprecated", group.unwrap_or_default(), kind.unwrap_or_default()).into()
        };
        let mut schema = Schema::parse_root(&node["schema"]["openAPIV3Schema"]);
        // Only a CRD from before Kubernetes 1.22 can have no schema, or keep unknown fields this way.
        schema.preserve_unknown_fields |= node["schema"].is_null() || is_true(&spec["preserveUnknownFields"]);
        let scale = &node["subresources"]["scale"];
        let path = |key: &str| Some(scale[key].as_str()?.strip_prefix('.')?.split('.').collect::<Path>());
        Self {
            served: is_true(&node["served"]),
            storage: is_true(&node["storage"]),
            deprecation: is_true(&node["deprecated"])
                .then(|| text(&node["deprecationWarning"]).unwrap_or_else(stock_warning)),
            schema: Arc::new(schema),
            status_subresource: !node["subresources"]["status"].is_null(),
            scale: path("specReplicasPath").zip(path("statusReplicasPath")).map(|(spec_replicas, status_replicas)| {
                Scale { spec_replicas, status_replicas, label_selector: path("labelSelectorPath") }
            }),
            name,
        }
    }
}

impl Conversion {
    fn parse(node: &Node) -> Self {
        let service = &node["webhook"]["clientConfig"]["service"];
        match (node["strategy"].as_str(), text(&service["namespace"]).zip(text(&service["name"]))) {
            (Some("Webhook"), Some((namespace, name))) => Self::Service { namespace, name },
            (Some("Webhook"), None) => Self::Url,
            _ => Self::None,
        }
    }
}
