//! `check`, which takes manifests that are already rendered.

use std::path::{Path, PathBuf};

use plimsoll_check as check;
use plimsoll_check::Catalog;
use plimsoll_core::budget;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics};
use plimsoll_core::object::{KubeVersion, Object, Secrets};
use plimsoll_core::vfs::Vfs;
use plimsoll_deploy::cluster::Preview;
use plimsoll_source::SourceOptions;

use super::manifests::{read_earlier, read_objects, take_projects};
use super::schemas;
use crate::gitops::flux;

pub struct CheckOptions<'a> {
    pub paths: &'a [PathBuf],
    pub schemas: &'a [PathBuf],
    /// For `--schemas cluster`.
    pub cluster: Option<&'a Preview>,
    pub against: Option<&'a Path>,
    pub kube_version: Option<KubeVersion>,
    pub namespace: Option<&'a str>,
}

/// Returns how many objects were checked.
pub fn run(options: &CheckOptions<'_>, vfs: &dyn Vfs, secrets: &mut Secrets, diagnostics: &mut Diagnostics) -> usize {
    let objects = options.paths.iter().flat_map(|path| read_objects(vfs, path, diagnostics));
    let mut objects: Vec<_> = objects.filter(|object| !flux::is_stage(object)).collect();
    take_projects(&mut objects, diagnostics);
    if objects.is_empty() && !diagnostics.has_errors() {
        diagnostics.push(Diagnostic::warning(Code::NoObjects, "there are no manifests to check"));
    }
    secrets.add_from(&objects);
    budget::allow_for_objects(objects.len());
    let schemas = schemas::read(vfs, options.schemas, &SourceOptions::default(), &objects, diagnostics);
    let earlier = options.against.map(|path| read_earlier(vfs, path, diagnostics)).unwrap_or_default();
    secrets.add_from(&earlier);
    let context = check::CheckContext { namespace: options.namespace, earlier: &earlier, ..Default::default() };
    let of_cluster = || options.cluster?.version().ok().map(|version| version.kube);
    let mut catalog = catalog(options.kube_version.or_else(of_cluster), &schemas, &objects);
    if let Some(cluster) = options.cluster {
        let namespace = options.namespace.unwrap_or("default");
        let added = schemas::add_cluster(cluster, &mut catalog, &objects, namespace, diagnostics);
        let Some(()) = diagnostics.accept(added) else { return 0 };
    }
    diagnostics.extend(warn_of_old_server(options.kube_version));
    check::objects(&objects, &catalog, &context, diagnostics);
    check::upgrade(&earlier, &objects, diagnostics);
    objects.len()
}

/// A CRD among the objects overrides one among the schemas.
pub(super) fn catalog(version: Option<KubeVersion>, schemas: &[Object], objects: &[Object]) -> Catalog {
    let mut catalog = Catalog::new(version);
    catalog.add_all(schemas.iter().chain(objects));
    catalog
}

pub(super) fn warn_of_old_server(version: Option<KubeVersion>) -> Option<Diagnostic> {
    let (version, oldest) = (version?, KubeVersion::OLDEST);
    let message = format!("Kubernetes {version} is older than {oldest}, the oldest that the checks know");
    (version < oldest).then(|| Diagnostic::warning(Code::OldServer, message))
}
