//! Reads the manifests and CRDs that arguments name.

use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Severity};
use plimsoll_core::object::Object;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::Node;
use plimsoll_source as source;

use super::is_package;
use crate::gitops::is_kustomize_config;
use crate::project::file::{API_VERSION, KIND};

/// The objects in a file, below a directory, or on standard input.
pub(super) fn read_objects(vfs: &dyn Vfs, path: &Path, diagnostics: &mut Diagnostics) -> Vec<Object> {
    let sources = diagnostics.accept(source::manifests(vfs, path)).unwrap_or_default();
    let mut objects = Object::read(&sources, diagnostics);
    objects.retain(|object| !is_kustomize_config(object));
    objects
}

/// The objects that `--against` names. A package is refused, since only the user knows the values that it had.
pub(super) fn read_earlier(vfs: &dyn Vfs, path: &Path, diagnostics: &mut Diagnostics) -> Vec<Object> {
    let mut found = Diagnostics::new();
    let (objects, name) = (read_objects(vfs, path, &mut found), path.display().to_string());
    if found.has_errors() && (vfs.exists(path) || name.contains("://")) && is_package(vfs, path) {
        let error =
            Diagnostic::error(Code::Usage, format!("--against takes rendered manifests, and {name} is a package"));
        diagnostics.push(error.help(format!(
            "run `plimsoll render {name} > earlier.yaml` with the release name, namespace and values that it had, \
             then pass `--against earlier.yaml`"
        )));
        return Vec::new();
    }
    diagnostics.extend(found);
    objects
}

/// Takes project files out, since they look like manifests. Each gets a warning, or an error if nothing else is left.
pub(super) fn take_projects(objects: &mut Vec<Object>, diagnostics: &mut Diagnostics) {
    let projects = Vec::from_iter(objects.extract_if(.., |it| it.api_version() == API_VERSION && it.kind() == KIND));
    let severity = if objects.is_empty() { Severity::Error } else { Severity::Warning };
    for project in projects {
        let place = project.node["kind"].span();
        let file = place.map_or("FILE", |span| span.source().name());
        let found = Diagnostic::new(severity, Code::ProjectFile, "this is a project, and is not read as a manifest");
        diagnostics.push(found.at(place).help(format!("to work on it, pass `-p {file}` in place of the arguments")));
    }
}

/// Takes Kustomize's own objects out, and refuses those that would have changed the rest.
pub(super) fn take_kustomizations(objects: &mut Vec<Object>, diagnostics: &mut Diagnostics) {
    let kustomizations = objects.extract_if(.., |object| is_kustomize_config(object));
    diagnostics.extend(kustomizations.filter_map(|kustomization| refuse_if_it_has_effect(&kustomization)));
}

/// A kustomization that only lists the files below it, as in an output directory, can be left out. Any other changes
/// the result.
fn refuse_if_it_has_effect(kustomization: &Object) -> Option<Diagnostic> {
    let is_below = |path: &str| !(path.starts_with('/') || path.contains("..") || path.contains(':'));
    let has_no_effect = |key: &str, value: &Node| match key {
        "resources" => value.items().iter().filter_map(Node::as_str).all(is_below),
        _ => matches!(key, "apiVersion" | "kind" | "metadata"),
    };
    let (key, _) = kustomization.node.fields().find(|(key, value)| !has_no_effect(key, value))?;
    let message = format!("plimsoll does not run Kustomize, so `{key}` would be lost");
    let error = Diagnostic::error(Code::NeedsKustomize, message).at(kustomization.node.key_span(key));
    Some(error.help("pipe `kustomize build DIR` in, and give `-` as the package"))
}

/// Other kinds are ignored. A later path overrides an earlier one.
pub fn read_crds(vfs: &dyn Vfs, paths: &[PathBuf], diagnostics: &mut Diagnostics) -> Vec<Object> {
    let mut crds: Vec<Object> = Vec::new();
    for path in paths {
        let mut problems = Diagnostics::new();
        let found: Vec<_> = read_objects(vfs, path, &mut problems).into_iter().filter(Object::is_crd).collect();
        problems.retain(|problem| problem.code != Code::NotAnObject);
        if found.is_empty() && !problems.has_errors() {
            problems.push(no_crds(path));
        }
        diagnostics.extend(problems);
        crds.retain(|earlier| found.iter().all(|crd| crd.name() != earlier.name()));
        crds.extend(found);
    }
    crds.iter_mut().for_each(Object::drop_server_fields);
    crds
}

pub(super) fn no_crds(path: &Path) -> Diagnostic {
    Diagnostic::error(Code::NoCrds, format!("{} holds no CustomResourceDefinition", path.display()))
        .help("give a file or directory of CRDs, as YAML or JSON")
}
