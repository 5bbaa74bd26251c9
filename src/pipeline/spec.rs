//! What the user says a release consists of.

use std::path::PathBuf;
use std::sync::Arc;

use plimsoll_render::Capabilities;
use plimsoll_render::values::ValuesInputs;
use plimsoll_source::{PostRenderer, SourceOptions};

use super::{AddedDependency, PatchInput};
use crate::project::flux::FluxRelease;

/// Everything that decides a release's objects. It names files, and has read none of them.
#[derive(Clone, Default)]
pub struct ReleaseSpec {
    pub name: String,
    /// `None` unless the user gave one.
    pub namespace: Option<String>,
    /// A path, a URL or another reference to the package.
    pub package: String,
    pub source: SourceOptions,
    /// Subcharts that a helmfile adds.
    pub dependencies: Vec<AddedDependency>,
    pub values: ValuesInputs,
    /// CRDs to install in place of the package's of the same name.
    pub crds: Vec<PathBuf>,
    /// CRDs that are only checked against: paths, references to packages, or the word `cluster`.
    pub schemas: Vec<PathBuf>,
    /// Applied in order, before the post-renderer.
    pub patches: Vec<PatchInput>,
    pub post_renderer: Option<PostRenderer>,
    /// Files of `rules`, `readiness` and `ignore`.
    pub rules: Vec<PathBuf>,
    /// The server to assume when there is no cluster to ask.
    pub offline_capabilities: Capabilities,
    pub create_namespace: bool,
    pub skip_crds: bool,
    pub no_hooks: bool,
    pub no_check: bool,
    /// The objects will be neither printed nor applied, so a `generated_secret()` needs no value.
    pub only_checks: bool,
    /// If it is a Kustomization or a HelmRelease of a Flux repository.
    pub flux: Option<Arc<FluxRelease>>,
}

impl ReleaseSpec {
    /// What Helm calls a release that is rendered without a name.
    pub const DEFAULT_NAME: &str = "release-name";

    /// Whether it is one of Flux's Kustomizations, whose objects are already built.
    pub fn is_kustomization(&self) -> bool {
        self.flux.as_ref().is_some_and(|flux| flux.objects.is_some())
    }
}

/// Whether a package is named by a URL or as a built-in one, and so is no path.
pub fn is_reference(package: &str) -> bool {
    package.contains("://") || package.starts_with("builtin:") || package.starts_with("git+")
}
