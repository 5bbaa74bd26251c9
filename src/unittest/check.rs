//! `--check`: puts what a test renders through the offline checks.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use plimsoll_check::{Catalog, CheckContext};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::object::{KubeVersion, Object, Secrets};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{Dialect, Node, Value, scalar};
use plimsoll_render::TemplateRunner;
use plimsoll_render::package::{Chart, Files, Package};
use plimsoll_source::SourceOptions;

use super::case::Case;
use super::render::{Placeholders, TestOutput};
use crate::pipeline::{names_the_cluster, read_schemas};

/// The package's own CRDs are read once for each version of Kubernetes that its tests name.
pub struct Catalogs {
    /// From `--schemas`.
    schemas: Vec<Object>,
    by_version: Mutex<HashMap<Option<KubeVersion>, Arc<Catalog>>>,
}

impl Catalogs {
    pub fn new(entries: &[PathBuf], vfs: &dyn Vfs, source: &SourceOptions, diagnostics: &mut Diagnostics) -> Self {
        if entries.iter().any(|entry| names_the_cluster(vfs, entry)) {
            let error = Diagnostic::error(Code::Usage, "tests never contact a cluster");
            diagnostics.push(error.help("give --schemas a file that `kubectl get crds -o yaml` wrote"));
        }
        Self { schemas: read_schemas(vfs, entries, source, &[], diagnostics), by_version: Mutex::default() }
    }

    fn get(&self, package: &Package, version: Option<KubeVersion>) -> Arc<Catalog> {
        let build = || {
            let mut catalog = Catalog::new(version);
            catalog.add_all(&self.schemas);
            catalog.add_all(package.native().map_or(&[][..], |native| &native.schemas));
            catalog.add_all(&crds(package));
            Arc::new(catalog)
        };
        Arc::clone(self.by_version.lock().unwrap_or_else(PoisonError::into_inner).entry(version).or_insert_with(build))
    }
}

/// What is in `crds/`, also of subcharts and dependencies.
fn crds(package: &Package) -> Vec<Object> {
    match package {
        Package::Chart(chart) => chart_crds(chart),
        Package::Native(native) => {
            native.dependencies.iter().flat_map(|it| crds(&it.package)).chain(own_crds(&native.files)).collect()
        }
        Package::Plain(_) => Vec::new(),
    }
}

fn chart_crds(chart: &Chart) -> Vec<Object> {
    chart.subcharts.iter().flat_map(chart_crds).chain(own_crds(&chart.files)).collect()
}

fn own_crds(files: &Files) -> Vec<Object> {
    Object::read(&files.manifests("crds").unwrap_or_default(), &mut Diagnostics::new())
}

impl Case<'_> {
    /// It renders again, since no server accepts the name `RELEASE-NAME`.
    pub fn check(
        &self,
        values: &Node,
        runner: &mut TemplateRunner,
        secrets: &mut Secrets,
        found: &mut Diagnostics,
    ) -> Result<()> {
        let (package, context, mut problems) =
            (&self.package.package, self.context(Placeholders::Valid), Diagnostics::new());
        match self.render(values, Placeholders::Valid, runner)? {
            TestOutput::Failure(failure) => problems = failure.errors,
            TestOutput::Documents(mut documents) => {
                documents.retain(|path, _| !path.ends_with(".txt"));
                let mut documents = Vec::from_iter(documents.into_values().flatten());
                if package.native().is_none() {
                    documents.iter_mut().for_each(read_as_kubernetes_does);
                }
                let objects = Object::from_documents(documents, &mut problems);
                secrets.add_from(&objects);
                let version = context.capabilities.version.is_some().then(|| context.capabilities.kube_version());
                let shared = self.package.catalogs.get(package, version);
                let mut catalog = Cow::Borrowed(&*shared);
                if objects.iter().any(Object::is_crd) {
                    catalog.to_mut().add_all(&objects);
                }
                let rules = package.native().map_or(&[][..], |native| &native.rules);
                let how = CheckContext { rules, namespace: Some(&context.namespace), ..Default::default() };
                plimsoll_check::objects(&objects, &catalog, &how, &mut problems);
            }
        }
        found.extend(problems.into_iter().map(|problem| problem.related(self.test.span.as_ref(), "in this test")));
        Ok(())
    }
}

/// Assertions see an unquoted `yes` as text, but a server gets a boolean.
fn read_as_kubernetes_does(document: &mut Node) {
    document.walk_mut(&mut |node| {
        let unquoted = node.as_str().filter(|text| node.span().is_some_and(|span| span.text() == *text));
        let value = unquoted.and_then(scalar::typed).filter(|value| matches!(value, Value::Bool(_)));
        node.value = Dialect::Manifest.number(value.unwrap_or_else(|| std::mem::take(&mut node.value)));
    });
}
