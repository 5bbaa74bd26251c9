//! The start of every command: load a package and its values, and render them.

use std::path::PathBuf;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics};
use plimsoll_core::object::Object;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::Host;
use plimsoll_render as render;
use plimsoll_render::package::Package;
use plimsoll_render::values::UserValues;
use plimsoll_render::{RenderContext, Rendered, values};
use plimsoll_source as source;

use super::manifests::{read_crds, take_kustomizations};

pub struct PackageRequest<'a> {
    pub package: &'a str,
    pub source: source::SourceOptions,
    pub values: values::ValuesInputs,
    pub crds: &'a [PathBuf],
    pub schemas: &'a [PathBuf],
    pub skip_crds: bool,
}

/// Everything that a render reads, so that rendering again needs no I/O.
pub struct Prepared {
    pub package: Package,
    pub values: UserValues,
    /// From `--crds`.
    pub(super) crds: Vec<Object>,
    pub(super) skip_crds: bool,
    /// The CRDs that are only checked against: the package's, then those of `--schemas`.
    pub schemas: Vec<Object>,
}

impl Prepared {
    /// `None` if there is no package. Otherwise the result is whole only if no error was added.
    pub fn load(vfs: &dyn Vfs, request: &PackageRequest<'_>, diagnostics: &mut Diagnostics) -> Option<Self> {
        let files = request.crds.iter().chain(request.schemas).filter_map(|path| path.to_str());
        let readers = files.chain(request.values.files.iter().map(String::as_str)).chain([request.package]);
        if readers.filter(|name| *name == "-").count() > 1 {
            let error = Diagnostic::error(Code::Usage, "standard input can be read only once");
            diagnostics.push(error.help("give `-` once, and files for the rest"));
            return None;
        }
        let package = source::load(vfs, request.package, &request.source, diagnostics)?;
        if matches!(package, Package::Plain(_)) && !request.values.is_empty() {
            let message = format!("{} holds plain manifests, so the values have no effect", request.package);
            diagnostics.push(
                Diagnostic::warning(Code::UnusedValue, message).help("a package has a package.yaml or a Chart.yaml"),
            );
        }
        let values = values::load(vfs, &source::sops::decrypt, &request.values, package.target(), diagnostics);
        let crds = read_crds(vfs, request.crds, diagnostics);
        let schemas = package
            .native()
            .iter()
            .flat_map(|native| native.schemas.clone())
            .chain(read_crds(vfs, request.schemas, diagnostics))
            .collect();
        Some(Self { package, values, crds, skip_crds: request.skip_crds, schemas })
    }

    /// The objects as written, with the CRDs of `--crds` in place of the package's.
    pub fn render(&self, context: &RenderContext, host: &dyn Host, diagnostics: &mut Diagnostics) -> Rendered {
        let rendered = self.render_values(&self.values.node, context, host, diagnostics);
        self.warn_of_near_misses(context, host, diagnostics);
        rendered
    }

    /// The same, with other values in place of the user's.
    pub(super) fn render_values(
        &self,
        values: &Node,
        context: &RenderContext,
        host: &dyn Host,
        diagnostics: &mut Diagnostics,
    ) -> Rendered {
        let mut rendered = render::render(&self.package, values, context, host, diagnostics);
        if matches!(self.package, Package::Plain(_)) {
            take_kustomizations(&mut rendered.objects, diagnostics);
        }
        let is_replaced = |object: &Object| object.is_crd() && self.crds.iter().any(|crd| crd.name() == object.name());
        rendered.objects.retain(|object| !is_replaced(object));
        rendered.objects.extend(self.crds.iter().cloned());
        diagnostics.extend(rendered.objects.iter().filter_map(|object| object.wave().err()));
        rendered
    }

    /// What the history calls the package.
    pub fn label(&self) -> String {
        self.package
            .name()
            .zip(self.package.version())
            .map_or("manifests".into(), |(name, version)| format!("{name}-{version}"))
    }
}
