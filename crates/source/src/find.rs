//! Tells from a reference where a package is, and gets its files from there.

use std::path::Path;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source};
use plimsoll_core::vfs::Vfs;
use plimsoll_render::package::archive;
use plimsoll_render::package::files::{Files, PackageBudget};

use super::dependencies::DependencyBuilder;
use super::directory::{self, Links};
use super::package_dependencies::{DependencyResolver, PackageHome};
use super::remote::RemoteChart;
use super::{PackagePin, RemotePackage, SourceOptions, cache, credentials, git, http, repository};
use crate::Disk;

pub enum Found {
    Files(Files),
    Manifest(Arc<Source>),
}

/// The kind of place that a reference names.
pub enum PackagePlace<'a> {
    Chart(ChartPlace<'a>),
    Git,
    Url,
    BuiltIn(&'a str),
    Local,
}

/// A chart in a registry or a repository.
pub struct ChartPlace<'a> {
    pub repository: Option<String>,
    alias: Option<String>,
    name: &'a str,
}

impl ChartPlace<'_> {
    pub fn remote<'a>(&'a self, options: &'a SourceOptions) -> RemoteChart<'a> {
        let (repository, alias) = (self.repository.as_deref(), self.alias.as_deref());
        RemoteChart { repository, alias, name: self.name, version: options.version.as_deref() }
    }
}

pub fn place<'a>(vfs: &dyn Vfs, reference: &'a str, options: &SourceOptions) -> PackagePlace<'a> {
    let chart = |repository, alias, name| PackagePlace::Chart(ChartPlace { repository, alias, name });
    if reference.starts_with("oci://") {
        chart(None, None, reference)
    } else if options.repo.is_some() {
        chart(options.repo.clone(), None, reference)
    } else if let Some((saved, name)) = saved_repository(vfs, reference) {
        chart(Some(saved.url), Some(saved.name), name)
    } else if let Some(name) = reference.strip_prefix("builtin:") {
        PackagePlace::BuiltIn(name)
    } else if reference.starts_with("git+") {
        PackagePlace::Git
    } else if reference.contains("://") {
        PackagePlace::Url
    } else {
        PackagePlace::Local
    }
}

/// A Jinja package comes with its dependencies.
pub fn find(
    vfs: &dyn Vfs,
    reference: &str,
    options: &SourceOptions,
    budget: &mut PackageBudget,
    warnings: &mut Diagnostics,
) -> Result<Found> {
    let place = place(vfs, reference, options);
    let is_built = options.builds_dependencies && matches!(place, PackagePlace::Local);
    let wants_a_version = options.version.as_deref().is_some_and(|range| range != SourceOptions::ANY_VERSION);
    // Helmfiles commonly give a chart on the disk a version too.
    if wants_a_version && !is_built && !matches!(place, PackagePlace::Chart(_)) {
        let warning = Diagnostic::warning(Code::UnusedFlag, "--version applies only to a chart at oci:// or in --repo");
        warnings.push(warning.maybe_help(reference.starts_with("git+").then(|| "write the tag after `#`".into())));
    }
    let remote = options.pins.first().and_then(|_| RemotePackage::of(vfs, reference, options));
    let pin = options.pins.iter().find(|(pinned, _)| Some(pinned) == remote.as_ref()).map(|(_, pin)| pin);
    let checkout;
    let mut home = PackageHome::Archive;
    let mut found = match place {
        PackagePlace::Chart(chart) => {
            let chart = chart.remote(options);
            let bytes = match pin {
                Some(PackagePin::Download { digest, version }) => {
                    chart.pull_locked(digest, version.as_deref(), options, warnings).map_err(not_as_locked)?
                }
                _ => chart.pull(options, warnings)?,
            };
            archive::unpack(&bytes, &chart.shown(), budget).map(Found::Files)
        }
        PackagePlace::Git => {
            let commit = if let Some(PackagePin::Commit(commit)) = pin { Some(commit.as_str()) } else { None };
            let checked_out = git::check_out(reference, commit, options);
            checkout = checked_out.map_err(|error| if pin.is_some() { not_as_locked(error) } else { error })?;
            if Disk.is_directory(&checkout.path) {
                home = PackageHome::Git { directory: &checkout.path, top: &checkout.top };
            }
            read(&Disk, &checkout.path, &checkout.name, Links::Confined, budget)
        }
        PackagePlace::Url => {
            let url = http::parse_url(reference).map_err(|error| error.help(KINDS))?;
            let (name, download) = (http::shown(&url), || repository::download(&url, options));
            let bytes = match pin {
                Some(PackagePin::Download { digest, .. }) => {
                    cache::fetch(digest, &name, download).map_err(not_as_locked)?
                }
                _ => download()?,
            };
            from_bytes(bytes, &name, budget)
        }
        PackagePlace::BuiltIn(name) => options.built_in.read(name).map(Found::Files),
        PackagePlace::Local if reference == "-" || vfs.may_exist(Path::new(reference)) => {
            let path = Path::new(reference);
            let mut found = read(vfs, path, reference, Links::Anywhere, budget)?;
            if vfs.is_directory(path) {
                home = PackageHome::Disk(path);
            }
            if let (Found::Files(files), true) = (&mut found, is_built && vfs.is_directory(path)) {
                DependencyBuilder { vfs, options, budget, warnings }.build(files, path, &mut Vec::new())?;
            }
            Ok(found)
        }
        PackagePlace::Local => {
            let built_in = options.built_in.names().find(|name| *name == reference);
            Err(Diagnostic::error(Code::PackageNotFound, format!("there is no file or directory {reference}"))
                .help(built_in.map_or(KINDS.into(), |name| format!("did you mean `builtin:{name}`?"))))
        }
    }?;
    if let Found::Files(files) = &mut found {
        DependencyResolver::new(vfs, options, budget, warnings).resolve(files, home)?;
    }
    Ok(found)
}

fn not_as_locked(error: Diagnostic) -> Diagnostic {
    if !matches!(error.code, Code::DigestMismatch | Code::PackageNotFound) {
        return error;
    }
    error
        .note("plimsoll.lock pins this package, and the server no longer has it as it was")
        .help("if you trust what it has now, run `plimsoll lock --update` with the release's name")
}

const KINDS: &str = "a package is a path, builtin:NAME, git+URL#ref:subdir, oci://…, or a chart's name with --repo URL";

/// Reads `bitnami/redis` as Helm does, if that is no path and `helm repo add` saved such a repository.
fn saved_repository<'a>(vfs: &dyn Vfs, reference: &'a str) -> Option<(credentials::Repository, &'a str)> {
    let (alias, name) =
        reference.split_once('/').filter(|(_, name)| !name.contains('/') && !vfs.exists(Path::new(reference)))?;
    Some((credentials::repositories().ok()?.into_iter().find(|known| known.name == alias)?, name))
}

pub fn read(
    vfs: &dyn Vfs,
    path: &Path,
    name: &str,
    manifest_links: Links,
    budget: &mut PackageBudget,
) -> Result<Found> {
    if vfs.is_directory(path) {
        return directory::read(vfs, path, name, manifest_links, budget).map(Found::Files);
    }
    if path.file_name().is_some_and(|file| file == "Chart.yaml") {
        return Err(Diagnostic::error(Code::PackageNotFound, format!("{name} is only a part of a chart"))
            .help("name its directory"));
    }
    from_bytes(vfs.read(path)?, if name == "-" { "<stdin>" } else { name }, budget)
}

fn from_bytes(bytes: Vec<u8>, name: &str, budget: &mut PackageBudget) -> Result<Found> {
    if archive::is_gzip(&bytes) || name.ends_with(".tgz") {
        return archive::unpack(&bytes, name, budget).map(Found::Files);
    }
    Source::decode(name, bytes).map(Found::Manifest)
}
