//! Subcharts that a helmfile adds to a release's chart, as if its `Chart.yaml` had listed them.

use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Span};
use plimsoll_core::yaml::Node;
use plimsoll_render::package::chart::{Dependency, Metadata};
use plimsoll_render::package::{Files, Package, PackageBudget};
use plimsoll_source::{self as source, SourceOptions};

use super::ReleaseSpec;

#[derive(Clone)]
pub struct AddedDependency {
    pub package: String,
    pub source: SourceOptions,
    /// It may be empty.
    pub alias: String,
    pub span: Option<Span>,
}

/// The release's chart with them in it. `None` comes with at least one error.
pub(super) fn load(spec: &ReleaseSpec, found: &mut Diagnostics) -> Option<Package> {
    let mut files = found.accept(source::files(&spec.package, &spec.source))?;
    let added = spec
        .dependencies
        .iter()
        .map(|dependency| dependency.mount(&mut files, spec).map_err(|error| error.or_at(&dependency.span)));
    let added: Vec<_> = found.accept(added.collect())?;
    let mut package = Package::from_files(files, &mut PackageBudget::default(), found)?;
    let chart = if let Package::Chart(chart) = &mut package { Arc::get_mut(chart) } else { None };
    let no_chart = || Diagnostic::error(Code::InvalidChart, "only a chart can be given `dependencies`");
    found.accept(chart.ok_or_else(no_chart))?.metadata.declared_dependencies.get_or_insert_default().extend(added);
    Some(package)
}

impl AddedDependency {
    fn mount(&self, parent: &mut Files, spec: &ReleaseSpec) -> Result<Dependency> {
        let files =
            source::files(&self.package, &SourceOptions { timeout: spec.source.timeout, ..self.source.clone() })?;
        let Metadata { name, version, .. } = Metadata::read(&files)?;
        parent.mount(&format!("charts/{name}"), files);
        let key = if self.alias.is_empty() { name.as_str() } else { &self.alias };
        Ok(Dependency {
            condition: format!("{key}.enabled").into(),
            alias: self.alias.as_str().into(),
            written: Node::map([("name", name.as_str()), ("version", version.as_str())]),
            name,
            version,
            repository: "".into(),
            tags: Vec::new(),
            imports: Vec::new(),
            span: self.span.clone(),
        })
    }
}
