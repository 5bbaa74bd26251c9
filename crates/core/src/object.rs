//! A manifest, its identity, and its place in the order of an apply.

pub mod format;
pub mod generated;
mod hook;
mod id;
mod keep;
mod naming;
mod pod;
mod quantity;
mod read;
mod stage;
mod version;

pub use hook::{DeletePolicy, HookEvent};
pub use id::{ObjectId, split_api_version};
pub use naming::Naming;
pub use quantity::Quantity;
use serde::{Deserialize, Serialize};
pub use stage::{Order, Stage, is_built_in_group};
pub use version::KubeVersion;

use crate::diagnostic::{Advice, Code, Diagnostic, Result, Span, Subject};
pub use crate::diagnostic::{Path, PathStep};
pub use crate::masking::{MASK, Secrets};
use crate::yaml::Node;

/// Metadata that the server sets, and that people paste from live objects.
const SERVER_SET_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// A tree that names its `apiVersion` and `kind`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Object {
    pub node: Node,
}

impl Object {
    pub fn new(node: Node) -> Result<Self> {
        const PARTS: &str = "each document needs apiVersion, kind and metadata";
        let invalid = |message: String| Diagnostic::error(Code::NotAnObject, message);
        let Some(map) = node.as_map() else {
            let message = format!("expected a Kubernetes object, found a value of type {}", node.type_name());
            let help = if node.as_list().is_some() { "make each item a document, as `jq '.[]'` does" } else { PARTS };
            return Err(invalid(message).at(node.span()).help(help));
        };
        for key in ["apiVersion", "kind"] {
            match map.get(key) {
                Some(value) if value.as_str().is_some_and(|text| !text.is_empty()) => {}
                Some(_) => return Err(invalid(format!("{key} must be text")).at(node.locate(&Path::parse(key)))),
                None => {
                    let typo =
                        map.keys().find_map(|typed| Some((node.key_span(typed), Advice::spelling(typed, [key])?)));
                    let (span, advice) = typo.unwrap_or((None, PARTS.into()));
                    return Err(invalid(format!("the document has no {key}")).at(span.or(node.span())).advise(advice));
                }
            }
        }
        Ok(Self { node })
    }

    /// An object with nothing but its identity.
    pub fn named(id: &ObjectId) -> Self {
        let mut object = Self { node: Node::map([("apiVersion", id.api_version.clone()), ("kind", id.kind.clone())]) };
        *object.node.slot("metadata").slot("name") = id.name.clone().into();
        id.namespace.iter().for_each(|namespace| object.set_namespace(namespace));
        object
    }

    pub fn api_version(&self) -> &str {
        self.node["apiVersion"].as_str().unwrap_or_default()
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        split_api_version(self.api_version()).0
    }

    pub fn version(&self) -> &str {
        split_api_version(self.api_version()).1
    }

    pub fn kind(&self) -> &str {
        self.node["kind"].as_str().unwrap_or_default()
    }

    pub fn metadata(&self) -> &Node {
        &self.node["metadata"]
    }

    /// Empty if the object has none, as with `generateName`.
    pub fn name(&self) -> &str {
        self.metadata()["name"].as_str().unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.metadata()["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    pub fn set_namespace(&mut self, namespace: &str) {
        *self.node.slot("metadata").slot("namespace") = namespace.into();
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata()["annotations"][key].as_str()
    }

    /// The entries of `metadata.managedFields`.
    pub fn managed_fields(&self) -> &[Node] {
        self.metadata()["managedFields"].items()
    }

    pub fn set_annotation(&mut self, key: &str, value: &str) {
        *self.node.slot("metadata").slot("annotations").slot(key) = value.into();
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::new(self.api_version(), self.kind(), self.namespace(), self.name())
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    /// Whether it has been deleted, and waits for its finalizers.
    pub fn is_terminating(&self) -> bool {
        !self.metadata()["deletionTimestamp"].is_null()
    }

    /// Whether it is a supporting object, which a package may render even when its values disable everything else.
    pub fn is_supporting_object(&self) -> bool {
        self.is_crd() || self.is("", "Namespace") || self.hook().is_some()
    }

    /// Where to point when speaking of the whole object.
    pub fn span(&self) -> Option<&Span> {
        self.node["kind"].span().or(self.node.span())
    }

    /// The length of the text that it was read from, which tells roughly how much work it is.
    pub fn written_bytes(&self) -> usize {
        self.node.span().map_or(0, |span| span.range().len())
    }

    /// Attaches this object and `field` to a diagnostic, and points it at the nearest known position.
    pub fn blame(&self, field: Path, diagnostic: Diagnostic) -> Diagnostic {
        diagnostic.at(self.node.locate(&field)).object(self).field(field)
    }

    /// Drops `status` and the metadata that only the server sets.
    pub fn drop_server_fields(&mut self) {
        self.node.remove("status");
        if let Some(metadata) = self.node.get_mut("metadata").and_then(Node::as_map_mut) {
            metadata.retain(|key, _| !SERVER_SET_METADATA.contains(&key.as_str()));
        }
    }
}

impl From<&Object> for Subject {
    fn from(object: &Object) -> Self {
        (&object.id()).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::Diagnostics;
    use crate::yaml;

    #[test]
    fn lists_are_unpacked_but_a_kind_that_ends_in_list_is_not() {
        let list =
            yaml::parse("{apiVersion: v1, kind: List, items: [{apiVersion: a.io/v1, kind: AllowList, spec: {}}]}");
        let objects = Object::from_documents(vec![list], &mut Diagnostics::new());
        assert_eq!(objects.iter().map(Object::kind).collect::<Vec<_>>(), ["AllowList"]);
    }

    #[test]
    fn a_misspelt_api_version_is_located() {
        let error = Object::new(yaml::parse("kind: Pod\napiversion: v1\n")).unwrap_err();
        assert_eq!(error.span.as_ref().unwrap().line(), 2);
        assert_eq!(error.help.as_deref(), Some("did you mean `apiVersion`?"));
    }
}
