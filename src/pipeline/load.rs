//! Reads the package, the values and the CRDs of a release. No later stage reads a file.

use std::time::Instant;

use plimsoll_check::Rule;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics};
use plimsoll_core::object::{KubeVersion, Object};
use plimsoll_core::vfs::Vfs;
use plimsoll_gotemplate::Host;
use plimsoll_render as render;
use plimsoll_render::package::Package;
use plimsoll_render::values::UserValues;
use plimsoll_render::{RenderContext, Rendered, values};
use plimsoll_source as source;

use super::ReleaseSpec;
use super::manifests::{read_crds, take_kustomizations};
use crate::log;

/// A release with all its files read. It is loaded once, and can then be built any number of times.
pub struct LoadedRelease {
    pub spec: ReleaseSpec,
    pub package: Package,
    pub values: UserValues,
    /// From `--crds`.
    pub(super) crds: Vec<Object>,
    /// The CRDs that are only checked against: the package's, then those of `--schemas`.
    pub(super) schemas: Vec<Object>,
}

impl LoadedRelease {
    /// `None` if there is no package. Otherwise the result is complete only if no error was added.
    pub fn load(spec: ReleaseSpec, vfs: &dyn Vfs, diagnostics: &mut Diagnostics) -> Option<Self> {
        let files = spec.crds.iter().chain(&spec.schemas).filter_map(|path| path.to_str());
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
        let values = values::load(vfs, &source::sops::decrypt, &spec.values, package.target(), diagnostics);
        let crds = read_crds(vfs, &spec.crds, diagnostics);
        let schemas = package
            .native()
            .iter()
            .flat_map(|native| native.schemas.clone())
            .chain(read_crds(vfs, &spec.schemas, diagnostics))
            .collect();
        log::hide(&values.secrets);
        tracing::debug!("loaded the package and its values in {:.1?}", started.elapsed());
        Self { spec, package, values, crds, schemas }
    }

    /// The objects as written, with the CRDs of `--crds` in place of the package's.
    pub(super) fn render(&self, context: &RenderContext, host: &dyn Host, diagnostics: &mut Diagnostics) -> Rendered {
        let mut rendered = render::render(&self.package, &self.values.node, context, host, diagnostics);
        if matches!(self.package, Package::Plain(_)) {
            take_kustomizations(&mut rendered.objects, diagnostics);
        }
        rendered.objects.retain(|object| !self.overrides(object));
        rendered.objects.extend(self.crds.iter().cloned());
        diagnostics.extend(rendered.objects.iter().filter_map(|object| object.wave().err()));
        self.warn_of_typos(context, host, diagnostics);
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
        self.package.native().map_or(&[], |native| &native.rules)
    }

    /// What the history calls the package.
    pub(super) fn label(&self) -> String {
        self.package
            .name()
            .zip(self.package.version())
            .map_or("manifests".into(), |(name, version)| format!("{name}-{version}"))
    }
}
