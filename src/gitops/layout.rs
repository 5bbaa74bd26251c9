//! Which file each object goes in.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::object::{Object, is_built_in_group};
use plimsoll_core::yaml::to_yaml;
use plimsoll_render::package::Digest;
use serde_json::json;

use super::index::IndexFormat;

pub const KUSTOMIZATION: &str = "kustomization.yaml";

/// Leaves room for the directories above, where a whole path may have only 260 characters.
const LONGEST_STEM: usize = 120;

#[derive(Default)]
pub struct Layout {
    /// The text of each file, by its path below the output directory.
    pub(super) files: BTreeMap<String, String>,
    /// Files of an earlier render that stay as they are.
    pub(super) kept: BTreeSet<String>,
    pub(super) format: IndexFormat,
}

impl Layout {
    pub fn flat(objects: &[Object]) -> Result<Self> {
        let mut layout = Self::default();
        layout.add("", objects)?;
        Ok(layout)
    }

    /// Adds a file for each object, and a `kustomization.yaml` that lists them in order.
    pub(super) fn add<'a>(&mut self, directory: &str, objects: impl IntoIterator<Item = &'a Object>) -> Result<()> {
        let mut names = Vec::new();
        for object in objects {
            let refuse = |code, message| Diagnostic::error(code, message).at(object.span()).object(object);
            if object.name().is_empty() {
                return Err(
                    refuse(Code::Required, "Kustomize needs a metadata.name").help("replace generateName with a name")
                );
            }
            let name = file_name(object);
            if self.files.insert(path(directory, &name), to_yaml(&object.node)).is_some() {
                return Err(
                    refuse(Code::DuplicateObject, "Kustomize takes each object only once").help("give it another name")
                );
            }
            names.push(name);
        }
        self.add_kustomization(directory, names);
        Ok(())
    }

    pub(super) fn add_kustomization(&mut self, directory: &str, resources: Vec<String>) {
        let kustomization =
            json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources});
        self.files.insert(path(directory, KUSTOMIZATION), to_yaml(&kustomization.into()));
    }

    /// Adds the files of another layout, below `directory`.
    pub(super) fn add_directory(&mut self, directory: &str, layout: Self) -> Result<()> {
        if self.files.contains_key(&path(directory, KUSTOMIZATION)) {
            let message = format!("two releases would share the directory {directory}");
            return Err(Diagnostic::error(Code::OutputDirectory, message).help("give one of them another key"));
        }
        self.files.extend(layout.files.into_iter().map(|(name, text)| (path(directory, &name), text)));
        Ok(())
    }
}

fn path(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") }
}

/// `KIND[_GROUP][_NAMESPACE]_NAME.yaml`. It depends on the object's identity alone. A name that some file
/// system would refuse or confuse with another is simplified, and made distinct again by a hash.
fn file_name(object: &Object) -> String {
    let kind = object.kind().to_lowercase();
    let group = Some(object.group()).filter(|group| !is_built_in_group(group));
    let parts: Vec<&str> =
        [Some(kind.as_str()), group, object.namespace(), Some(object.name())].into_iter().flatten().collect();
    let is_safe = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.');
    let mut stem = parts.iter().map(|part| part.replace(|c| !is_safe(c), "-")).collect::<Vec<_>>().join("_");
    if stem.len() > LONGEST_STEM || !parts.iter().all(|part| part.chars().all(is_safe)) {
        stem.truncate(LONGEST_STEM);
        stem.push_str("__");
        stem.push_str(Digest::of(parts.join("\0")).short(12));
    }
    stem + ".yaml"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name_of(api_version: &str, kind: &str, name: &str) -> String {
        file_name(&Object { node: json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}).into() })
    }

    #[test]
    fn ordinary_names_stay_readable() {
        assert_eq!(name_of("apps/v1", "Deployment", "web"), "deployment_web.yaml");
        assert_eq!(name_of("example.com/v1", "Deployment", "web"), "deployment_example.com_web.yaml");
    }

    #[test]
    fn awkward_names_stay_safe_and_distinct() {
        let long = "x".repeat(252);
        let names = ["a:b", "a-b", "A-b", "a-B", "a_b", "../a", "é", &format!("{long}1"), &format!("{long}2")];
        let files = names.map(|name| name_of("rbac.authorization.k8s.io/v1", "ClusterRole", name));
        assert_eq!(std::collections::BTreeSet::from_iter(&files).len(), names.len());
        for file in files {
            assert!(
                file.len() < 150
                    && file.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b"-._".contains(&b))
            );
        }
    }
}
