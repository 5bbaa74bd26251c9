//! Reads the package, the values and the CRDs of a release. No later stage reads a file.

use std::time::Instant;

use plimsoll_check::{Rule, RulesFile};
use plimsoll_core::budget;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::object::{KubeVersion, Object};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{self, Dialect};
use plimsoll_deploy::cluster::Preview;
use plimsoll_gotemplate::Host;
use plimsoll_render::package::{Package, dependency};
use plimsoll_render::patch::ManifestPatch;
use plimsoll_render::values::UserValues;
use plimsoll_render::{RenderContext, Rendered, values};
use plimsoll_source as source;

use super::manifests::{read_crds, take_kustomizations, take_projects};
use super::post_render::PostRenderCache;
use super::{PatchInput, ReleaseSpec, patches, schemas};
use crate::log;

/// A release with all its files read. It is loaded once, and can then be built any number of times.
pub struct LoadedRelease {
    pub spec: ReleaseSpec,
    pub package: Package,
    pub values: UserValues,
    /// The revision that `--reuse-values` has added the values of.
    pub(super) reused_revision: Option<u32>,
    /// From `--crds`.
    pub(super) crds: Vec<Object>,
    /// What is only checked against: the package's CRDs, then the CRDs, Namespaces and policies of `--schemas`.
    pub(super) schemas: Vec<Object>,
    /// Where an offline build reads further CRDs, after [`Self::read_schemas_from`].
    pub(super) schema_cluster: Option<Preview>,
    pub(super) patches: Vec<ManifestPatch>,
    pub(super) post_render_cache: PostRenderCache,
    /// The package's, and those of `--rules`.
    pub(super) rules: RulesFile,
}

impl LoadedRelease {
    /// `None` if there is no package. Otherwise the result is complete only if no error was added.
    pub fn load(spec: ReleaseSpec, vfs: &dyn Vfs, diagnostics: &mut Diagnostics) -> Option<Self> {
        budget::allow_for_releases(1);
        let patch_files = spec.patches.iter().filter_map(PatchInput::file);
        let files = spec.crds.iter().chain(&spec.schemas).chain(&spec.rules).chain(patch_files);
        let files = files.filter_map(|path| path.to_str());
        let readers = files.chain(spec.values.files.iter().map(String::as_str)).chain([spec.package.as_str()]);
        if readers.filter(|name| *name == "-").count() > 1 {
            let error = Diagnostic::error(Code::Usage, "standard input can be read only once");
            diagnostics.push(error.help("give `-` once, and files for the rest"));
            return None;
        }
        let package = source::load(vfs, &spec.package, &spec.source, diagnostics)?;
        Some(Self::with_package(spec, package, vfs, diagnostics))
    }

    /// Reads all but the package, which several releases may share.
    pub(super) fn with_package(
        spec: ReleaseSpec,
        package: Package,
        vfs: &dyn Vfs,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let started = Instant::now();
        if matches!(package, Package::Plain(_)) && !spec.values.is_empty() {
            let message = format!("{} holds plain manifests, so the values have no effect", spec.package);
            diagnostics.push(
                Diagnostic::warning(Code::UnusedValue, message).help("a package has a package.yaml or a Chart.yaml"),
            );
        }
        let mut values = values::load(vfs, &source::sops::decrypt, &spec.values, package.target(), diagnostics);
        if let Some(native) = package.native() {
            dependency::keep_text(&native.dependencies, &mut values.node, diagnostics);
        }
        let crds = read_crds(vfs, &spec.crds, diagnostics);
        let schemas = package
            .native()
            .iter()
            .flat_map(|native| [native.crds_of_disabled(&values.node), native.schemas.clone()].concat())
            .chain(schemas::read(vfs, &spec.schemas, &spec.source, &[], diagnostics))
            .collect();
        let patches = patches::read(vfs, &spec.patches, diagnostics);
        let rules = read_rules(vfs, &spec, &package, diagnostics);
        log::hide(&values.secrets);
        tracing::debug!("loaded the package and its values in {:.1?}", started.elapsed());
        let post_render_cache = PostRenderCache::default();
        Self {
            spec,
            package,
            values,
            reused_revision: None,
            crds,
            schemas,
            schema_cluster: None,
            patches,
            post_render_cache,
            rules,
        }
    }

    /// Adds objects that are only checked against, as if they were the last of `--schemas`.
    pub fn add_schemas(&mut self, objects: impl IntoIterator<Item = Object>) {
        self.schemas.extend(objects);
    }

    /// For `--schemas cluster`. The cluster's version stands in for a missing `--kube-version`.
    pub fn read_schemas_from(&mut self, cluster: Preview) -> Result<()> {
        let version = cluster.version()?.git_version;
        self.spec.offline_capabilities.version.get_or_insert(version.into());
        self.schema_cluster = Some(cluster);
        Ok(())
    }

    /// The objects as written, with the CRDs of `--crds` in place of the package's.
    pub(super) fn render(&self, context: &RenderContext, host: &dyn Host, diagnostics: &mut Diagnostics) -> Rendered {
        let mut rendered = self.render_package(context, host, diagnostics);
        if matches!(self.package, Package::Plain(_)) {
            take_kustomizations(&mut rendered.objects, diagnostics);
            take_projects(&mut rendered.objects, diagnostics);
        }
        rendered.objects.extend(self.spec.flux.iter().flat_map(|flux| flux.objects.iter().flatten().cloned()));
        rendered.objects.retain(|object| !self.overrides(object));
        rendered.objects.extend(self.crds.iter().cloned());
        diagnostics.extend(rendered.objects.iter().filter_map(|object| object.wave().err()));
        rendered
    }

    /// Whether `object` is a CRD that `--crds` gives.
    pub(super) fn overrides(&self, object: &Object) -> bool {
        object.is_crd() && self.crds.iter().any(|crd| crd.name() == object.name())
    }

    /// `--kube-version`, if it was given.
    pub(super) fn stated_version(&self) -> Option<KubeVersion> {
        let capabilities = &self.spec.offline_capabilities;
        capabilities.version.is_some().then(|| capabilities.kube_version())
    }

    pub(super) fn rules(&self) -> &[Rule] {
        &self.rules.rules
    }

    /// What the history calls the package.
    pub(super) fn label(&self) -> String {
        self.package
            .name()
            .zip(self.package.version())
            .map_or("manifests".into(), |(name, version)| format!("{name}-{version}"))
    }
}

/// The rules of all files add to the package's. Their readiness for a kind replaces the package's.
fn read_rules(vfs: &dyn Vfs, spec: &ReleaseSpec, package: &Package, diagnostics: &mut Diagnostics) -> RulesFile {
    let mut all = RulesFile::default();
    for path in &spec.rules {
        let documents = vfs.source(path).and_then(|file| yaml::read_file(&file, Dialect::Values, diagnostics));
        diagnostics.accept(documents).iter().flatten().for_each(|document| all.read(document, diagnostics));
    }
    if let Some(native) = package.native() {
        all.rules.splice(..0, native.rules.iter().cloned());
        all.ignore.extend(native.ignore.iter().cloned());
        let mut kept = native.readiness.clone();
        kept.retain(|own| all.readiness.iter().all(|user| (&user.group, &user.kind) != (&own.group, &own.kind)));
        all.readiness.splice(..0, kept);
    }
    all
}
