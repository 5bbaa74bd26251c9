//! Finds the line that made Kustomize fail, which its own message does not name.

use std::collections::HashMap;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Severity, Span};
use plimsoll_core::yaml::Node;

use super::invalid;

const KUSTOMIZATION_KEYS: &str = "resources components namespace namePrefix nameSuffix labels commonLabels \
    commonAnnotations patches images replicas replacements configMapGenerator secretGenerator generatorOptions \
    generators transformers configurations";

/// What was seen in the files of one build. None of it is reported unless Kustomize fails.
#[derive(Default)]
pub struct FailureCauses {
    first: Option<Diagnostic>,
    kustomizations: Vec<Node>,
    /// Where each object was listed, by the overlay and its identity.
    listed: HashMap<(String, [String; 4]), Option<Span>>,
}

impl FailureCauses {
    pub fn add(&mut self, error: Diagnostic) {
        self.first.get_or_insert(error);
    }

    /// `found` is what reading a file has added.
    pub fn add_duplicate_key(&mut self, found: Diagnostics) {
        let Some(mut duplicate) = found.into_iter().find(|it| it.code == Code::DuplicateKey) else { return };
        duplicate.severity = Severity::Error;
        self.add(duplicate);
    }

    pub fn add_kustomization(&mut self, kustomization: &Node) {
        self.kustomizations.push(kustomization.clone());
    }

    /// `entry` is the item of `resources` that brings the document.
    pub fn add_resource(&mut self, overlay: String, entry: &Node, document: &Node) {
        let metadata = &document["metadata"];
        if document.is_null() || document.as_list().is_some() || !document["items"].is_null() {
            return;
        }
        if document["kind"].is_null() || metadata["name"].is_null() {
            let error = Diagnostic::error(Code::NotAnObject, "Kustomize takes only objects with a kind and a name");
            let help = "if this is no manifest, list the others in a kustomization.yaml, or hide it in .sourceignore";
            let error = error.at(document.span()).sensitive();
            return self.add(if entry.span().is_some() { error } else { error.help(help) });
        }
        let identity = [&document["apiVersion"], &document["kind"], &metadata["namespace"], &metadata["name"]];
        let place = entry.span().or(metadata["name"].span());
        if let Some(earlier) = self.listed.insert((overlay, identity.map(Node::to_string)), place.cloned()) {
            let (kind, name) = (document["kind"].as_str(), metadata["name"].as_str());
            let message =
                format!("the overlay has the {} {} twice", kind.unwrap_or_default(), name.unwrap_or_default());
            self.add(Diagnostic::error(Code::DuplicateObject, message).at(place).related(&earlier, "first here"));
        }
    }

    /// `message` is Kustomize's.
    pub fn explain(&mut self, message: &str) -> Option<Diagnostic> {
        let unknown = message.split_once("unknown field \"").and_then(|(_, rest)| rest.split('"').next());
        let Some(key) = unknown else { return self.first.take() };
        let mut place = None;
        for kustomization in &self.kustomizations {
            kustomization.walk(&mut |_, node| place = place.or(node.key_span(key)));
        }
        let error = invalid(format!("Kustomize has no key `{key}` here")).at(place?);
        Some(error.suggest(key, KUSTOMIZATION_KEYS.split_whitespace()))
    }
}
