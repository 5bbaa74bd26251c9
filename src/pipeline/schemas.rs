//! What `--schemas` names: manifests, a package, or the cluster.

mod live;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub(super) use live::{add_cluster, live_crds};
use plimsoll_check::Admission;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path as FieldPath, PathStep};
use plimsoll_core::object::Object;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{Map, Node};
use plimsoll_gotemplate::CachedHost;
use plimsoll_render::package::Package;
use plimsoll_render::{Capabilities, RenderContext, render};
use plimsoll_source::{self as source, SourceOptions};

use super::manifests::{no_crds, read_objects};
use super::{ReleaseSpec, is_reference};

const CLUSTER: &str = "cluster";
/// How many of a package's switches are tried, if its default values give no CRD.
const MAX_SWITCHES: usize = 8;

/// Whether an entry of `--schemas` is a place on the disk, and not `cluster` or a remote package.
pub fn is_schemas_path(entry: &Path) -> bool {
    let text = entry.to_string_lossy();
    text != CLUSTER && !is_reference(&text)
}

/// A file or directory that is called `cluster` comes first.
pub fn names_the_cluster(vfs: &dyn Vfs, entry: &Path) -> bool {
    entry.as_os_str() == CLUSTER && !vfs.exists(entry)
}

/// The CRDs of every entry but `cluster`, and what configures admission there or for the policies among `input`. A later
/// object overrides an earlier one.
pub fn read(
    vfs: &dyn Vfs,
    entries: &[PathBuf],
    release: &SourceOptions,
    input: &[Object],
    diagnostics: &mut Diagnostics,
) -> Vec<Object> {
    let options = schemas_options(release);
    let mut sources = Vec::new();
    for entry in entries.iter().filter(|entry| !names_the_cluster(vfs, entry)) {
        let mut problems = Diagnostics::new();
        let objects = match entry.to_str().filter(|_| is_package(vfs, entry)) {
            Some(reference) => read_package(vfs, reference, &options, &mut problems),
            None => read_objects(vfs, entry, &mut problems),
        };
        problems.retain(|problem| problem.code != Code::NotAnObject);
        sources.push((entry, objects, problems));
    }
    let all = sources.iter().flat_map(|(_, objects, _)| objects).chain(input);
    let policies = Vec::from_iter(all.filter(|object| Admission::is_policy(object)).cloned());
    let mut kept: Vec<Object> = Vec::new();
    for (entry, mut objects, mut problems) in sources {
        objects.retain(|object| object.is_crd() || Admission::reads(object, &policies));
        if objects.is_empty() && !problems.has_errors() {
            problems.push(no_crds(entry));
        }
        diagnostics.extend(problems);
        let replaced: BTreeSet<_> = objects.iter().map(Object::id).collect();
        kept.retain(|earlier| !replaced.contains(&earlier.id()));
        kept.extend(objects);
    }
    kept.iter_mut().for_each(Object::drop_server_fields);
    kept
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
        only_vendored: release.only_vendored,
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
        release: package.name().unwrap_or(ReleaseSpec::DEFAULT_NAME).into(),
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
