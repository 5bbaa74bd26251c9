//! What a release of a Flux repository has that no other has.

use plimsoll_core::diagnostic::{Diagnostics, Span};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use plimsoll_render::package::Package;
use plimsoll_render::values::{self, ValuesDialect, ValuesLayer};

use super::inputs::text;
use super::invalid;

#[derive(Default)]
pub struct FluxRelease {
    /// A Kustomization's objects, which stand in for a package. `None` for a HelmRelease.
    pub objects: Option<Vec<Object>>,
    /// The Kustomization that brings it, as an index into the project's releases.
    pub parent: Option<usize>,
    /// A whole document of its values is unknown.
    pub(super) lacks_values: bool,
    pub(super) common_metadata: Node,
    /// From its post-renderers.
    pub(super) images: Vec<Node>,
    /// The `valuesFiles` of a remote chart, from its top.
    pub(super) values_files: Vec<(String, Option<Span>)>,
    pub(super) ignores_missing_files: bool,
}

impl FluxRelease {
    /// The values that come from the chart's own files, once that has been fetched.
    pub fn values_in(&self, package: &Package, found: &mut Diagnostics) -> Vec<ValuesLayer> {
        let Package::Chart(chart) = package else { return Vec::new() };
        let mut layers = Vec::new();
        for (path, span) in self.values_files.iter().filter(|(path, _)| path != "values.yaml") {
            match found.accept(chart.files.source(path)) {
                Some(Some(file)) => {
                    let read = values::read(&file, ValuesDialect::Helm, found);
                    layers.extend(found.accept(read).map(ValuesLayer::Inline));
                }
                Some(None) if !self.ignores_missing_files => {
                    found.push(invalid(format!("the chart has no file {path}")).at(span.as_ref()));
                }
                _ => {}
            }
        }
        layers
    }

    /// Does what the controller does after the patches.
    pub fn finish(&self, objects: &mut [Object]) {
        for object in objects {
            for field in ["labels", "annotations"] {
                for (key, value) in self.common_metadata[field].fields() {
                    *object.node.slot("metadata").slot(field).slot(key) = value.clone();
                }
            }
            if self.images.is_empty() || object.is_crd() {
                continue;
            }
            object.node.walk_mut(&mut |node| {
                for list in ["containers", "initContainers"] {
                    let containers = node.get_mut(list).and_then(Node::as_list_mut).into_iter().flatten();
                    for image in containers.filter_map(|container| container.get_mut("image")) {
                        self.images.iter().for_each(|change| change_image(image, change));
                    }
                }
            });
        }
    }
}

/// `change` is an entry of Kustomize's `images`.
fn change_image(image: &mut Node, change: &Node) {
    let Some(whole) = image.as_str() else { return };
    let untagged = whole.split('@').next().unwrap_or(whole);
    let name = untagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(untagged, |(name, _)| name);
    if change["name"].as_str() != Some(name) {
        return;
    }
    let part = |key: &str, mark: char| text(&change[key]).map(|it| format!("{mark}{it}")).unwrap_or_default();
    let version = part("newTag", ':') + &part("digest", '@');
    let version = if version.is_empty() { &whole[name.len()..] } else { version.as_str() };
    let changed = format!("{}{version}", text(&change["newName"]).unwrap_or(name));
    *image = Node { span: change.span.clone(), ..changed.into() };
}
