//! Turns files and documents into objects, in the forms that kubectl and Helm print them.

use std::sync::Arc;

use super::Object;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source, Span};
use crate::yaml::{self, Node, Value};

impl Object {
    /// The objects of some files. A file that cannot be read is reported, and the others are still read.
    pub fn read(files: &[Arc<Source>], diagnostics: &mut Diagnostics) -> Vec<Self> {
        let objects = files.iter().flat_map(|file| {
            let documents = Self::read_documents(file, diagnostics);
            let mut documents = diagnostics.accept(documents).unwrap_or_default();
            documents.retain(|document| !is_pull_notice(document));
            Self::from_documents(documents, diagnostics)
        });
        objects.collect()
    }

    /// The documents of a file that holds objects, or parts of them.
    pub fn read_documents(file: &Arc<Source>, diagnostics: &mut Diagnostics) -> Result<Vec<Node>> {
        let mut found = Diagnostics::new();
        let documents = yaml::read_file(file, yaml::Dialect::Manifest, &mut found);
        missing_separator(&found).map_or(Ok(()), Err)?;
        diagnostics.extend(found);
        documents
    }

    /// The objects of some documents, with each list replaced by its items.
    pub fn from_documents(documents: Vec<Node>, diagnostics: &mut Diagnostics) -> Vec<Self> {
        let mut objects = Vec::with_capacity(documents.len());
        for mut document in documents {
            let kind = document["kind"].as_str().unwrap_or_default();
            let is_list = kind == "List" || (kind.ends_with("List") && document["items"].as_list().is_some());
            if !is_list {
                objects.extend(diagnostics.accept(Self::new(document)));
                continue;
            }
            match document.remove("items").unwrap_or_default() {
                Node { value: Value::List(mut items), .. } => {
                    items.iter_mut().for_each(|item| inherit_type(item, &document));
                    objects.extend(Self::from_documents(items, diagnostics));
                }
                Node { value: Value::Null, .. } => {}
                other => diagnostics
                    .push(Diagnostic::error(Code::NotAnObject, "a List's items must be a list").at(other.span())),
            }
        }
        objects
    }
}

/// The server leaves `apiVersion` and `kind` out of the items of a `PodList`.
fn inherit_type(item: &mut Node, list: &Node) {
    let kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).unwrap_or_default();
    if !kind.is_empty() && item.as_map().is_some() && item["kind"].is_null() && item["apiVersion"].is_null() {
        *item.slot("apiVersion") = list["apiVersion"].clone();
        *item.slot("kind") = kind.into();
    }
}

/// What `helm template` prints ahead of a chart from a registry.
fn is_pull_notice(document: &Node) -> bool {
    document.as_map().is_some_and(|map| map.keys().eq(["Pulled", "Digest"]))
}

/// Two manifests with no `---` between them read as the second alone, and an apply would prune the first.
fn missing_separator(found: &Diagnostics) -> Option<Diagnostic> {
    let repeated =
        found.iter().filter(|found| found.code == Code::DuplicateKey).filter_map(|found| found.span.as_ref());
    let keys: Vec<&Span> = repeated.filter(|key| key.range().start == key.whole_line().range().start).collect();
    let repeats = |name: &str| keys.iter().any(|key| key.text() == name);
    let is_patch = repeats("target") && (repeats("patch") || repeats("path"));
    (is_patch || (repeats("kind") && repeats("metadata"))).then(|| {
        Diagnostic::error(Code::DuplicateKey, "a second object starts here, and would replace the one above")
            .at(keys.first().copied())
            .help("put a line `---` between them")
    })
}
