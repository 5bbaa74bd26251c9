//! What `--schemas` names: manifests, a package, or the cluster.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use plimsoll_check::Catalog;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path as FieldPath, PathStep, Result};
use plimsoll_core::object::{Object, ObjectId, is_built_in_group};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{Map, Node};
use plimsoll_deploy::cluster::{self, Preview, Resource};
use plimsoll_gotemplate::CachedHost;
use plimsoll_render::package::Package;
use plimsoll_render::{Capabilities, RenderContext, render};
use plimsoll_source::{self as source, SourceOptions};

use super::manifests::read_crds;

const CLUSTER: &str = "cluster";
/// How many of a package's switches are tried, if its default values give no CRD.
const MAX_SWITCHES: usize = 8;

/// Whether an entry of `--schemas` is a place on the disk, and not `cluster` or a remote package.
pub fn is_schemas_path(entry: &Path) -> bool {
    let text = entry.to_string_lossy();
    !(text == CLUSTER || text.contains("://") || text.starts_with("builtin:") || text.starts_with("git+"))
}

/// A file or directory that is called `cluster` comes first.
pub fn names_the_cluster(vfs: &dyn Vfs, entry: &Path) -> bool {
    entry.as_os_str() == CLUSTER && !vfs.exists(entry)
}

/// The CRDs of every entry but `cluster`. A later one overrides an earlier one.
pub(super) fn read(
    vfs: &dyn Vfs,
    entries: &[PathBuf],
    release: &SourceOptions,
    diagnostics: &mut Diagnostics,
) -> Vec<Object> {
    let options = schemas_options(release);
    let mut crds: Vec<Object> = Vec::new();
    for entry in entries.iter().filter(|entry| !names_the_cluster(vfs, entry)) {
        let found = match entry.to_str().filter(|_| is_package(vfs, entry)) {
            Some(reference) => read_package(vfs, reference, &options, diagnostics),
            None => read_crds(vfs, std::slice::from_ref(entry), diagnostics),
        };
        crds.retain(|earlier| found.iter().all(|crd| crd.name() != earlier.name()));
        crds.extend(found);
    }
    crds
}

/// How to reach a package among the schemas. The release's version, repository and password are those of its own.
pub fn schemas_options(release: &SourceOptions) -> SourceOptions {
    SourceOptions {
        built_in: crate::builtin::PACKAGES,
        plain_http: release.plain_http,
        ca_file: release.ca_file.clone(),
        timeout: release.timeout,
        pins: release.pins.clone(),
        indexes: release.indexes.clone(),
        ..SourceOptions::default()
    }
}

/// Whether a path is a package, or a reference to one, and not manifests on the disk.
pub fn is_package(vfs: &dyn Vfs, entry: &Path) -> bool {
    let has = |file: &str| vfs.is_file(&entry.join(file));
    let is_archive = entry.extension().is_some_and(|extension| extension == "tgz" || extension == "gz");
    is_archive || has("Chart.yaml") || has("package.yaml") || (!is_schemas_path(entry) && !vfs.exists(entry))
}

fn read_package(vfs: &dyn Vfs, reference: &str, options: &SourceOptions, diagnostics: &mut Diagnostics) -> Vec<Object> {
    // Its warnings are for those who install it.
    let mut found = Diagnostics::new();
    let Some(package) = source::load(vfs, reference, options, &mut found) else {
        diagnostics.extend(found.into_iter().filter(Diagnostic::is_error));
        return Vec::new();
    };
    let mut problems = Diagnostics::new();
    let mut crds = rendered_crds(&package, &Map::new().into(), &mut problems);
    if crds.is_empty() {
        let mut attempts = crd_switches(&package).into_iter().take(MAX_SWITCHES);
        let with = |values: Node| Some(rendered_crds(&package, &values, &mut Diagnostics::new()));
        crds = attempts.find_map(|values| with(values).filter(|crds| !crds.is_empty())).unwrap_or_default();
    }
    crds.splice(..0, package.native().into_iter().flat_map(|native| native.schemas.clone()));
    if crds.is_empty() {
        let error = Diagnostic::error(Code::NoCrds, format!("{reference} gives no CustomResourceDefinition"))
            .help("if it needs values for that, save what `plimsoll render` prints with them, and give that file");
        let cause = problems.iter().find(|problem| problem.is_error());
        diagnostics.push(cause.into_iter().fold(error, |error, cause| error.note(format!("it fails: {cause}"))));
    }
    crds
}

fn rendered_crds(package: &Package, values: &Node, diagnostics: &mut Diagnostics) -> Vec<Object> {
    let context = RenderContext {
        release: package.name().unwrap_or("release-name").into(),
        namespace: "default".into(),
        capabilities: Capabilities::default(),
        is_upgrade: false,
        revision: 1,
        skip_schema: true,
    };
    let mut objects = render(package, values, &context, &CachedHost::offline(), diagnostics).objects;
    objects.retain(Object::is_crd);
    objects.iter_mut().for_each(Object::drop_server_fields);
    objects
}

/// Many charts ship their CRDs turned off. These are values that each turn on one switch with `crd` in its name.
fn crd_switches(package: &Package) -> Vec<Node> {
    let mut switches = Vec::new();
    package.target().defaults.walk(&mut |path: &FieldPath, node| {
        if node.as_bool() == Some(false) && path.to_string().to_lowercase().contains("crd") {
            switches.extend(path.steps().iter().rev().try_fold(Node::from(true), |inner, step| match step {
                PathStep::Key(key) => Some(Node::map([(key.clone(), inner)])),
                PathStep::Index(_) => None,
            }));
        }
    });
    switches
}

/// The cluster's CRDs for the custom kinds among `objects` that the catalog does not know.
pub(super) fn live_crds(cluster: &Preview, objects: &[Object], catalog: &Catalog) -> cluster::Result<Vec<Object>> {
    let is_unknown = |it: &&Object| catalog.namespaced(it.api_version(), it.kind()).is_none();
    let custom = objects.iter().filter(is_unknown).filter(|object| !is_built_in_group(object.group()));
    let kinds: BTreeSet<_> = custom.map(|object| (object.api_version(), object.kind())).collect();
    let found = cluster.try_each(&Vec::from_iter(kinds), |(api_version, kind)| {
        let id = ObjectId::new(api_version, kind, None, "");
        let Some(resource) = cluster.resource_at_any_version(&id)? else { return Ok(None) };
        cluster.api(&Resource::crds(), None).get(&format!("{}.{}", resource.plural, resource.group()))
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// For `--schemas cluster`.
pub(super) fn from_cluster(cluster: &Preview, objects: &[Object], catalog: &Catalog) -> Result<Vec<Object>> {
    live_crds(cluster, objects, catalog).map_err(|error| error.during("read the cluster's CRDs"))
}
