//! The description of a package's values, for `values --schema` and the language server.

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::yaml::{Map, Node};
use plimsoll_gotemplate::CachedHost;
use plimsoll_render::RenderContext;
use plimsoll_render::describe::KeyOutline;

use super::{LoadedRelease, check};

impl LoadedRelease {
    /// The package is rendered only for its CRDs, which may be templates.
    pub fn outline(&self) -> KeyOutline {
        let context = RenderContext {
            capabilities: self.spec.offline_capabilities.clone(),
            skip_schema: true,
            ..RenderContext::placeholder()
        };
        let render = |values: &Node| {
            let mut found = Diagnostics::new();
            let rendered = plimsoll_render::render(&self.package, values, &context, &CachedHost::offline(), &mut found);
            (rendered.objects, found.has_errors())
        };
        let mut crds = match render(&self.values.node) {
            (_, true) if self.values.node.fields().next().is_some() => render(&Map::new().into()).0,
            (objects, _) => objects,
        };
        crds.retain(|object| object.is_crd());
        crds.extend(self.crds.iter().cloned());
        KeyOutline::of_values(&self.package, &check::catalog(self.stated_version(), &self.schemas, &crds))
    }
}
