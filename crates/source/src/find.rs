//! Tells from a reference where a package is, and gets its files from there.

use std::path::Path;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source};
use plimsoll_core::vfs::Vfs;
use plimsoll_render::package::archive;
use plimsoll_render::package::files::{Files, PackageBudget};

use super::directory::{self, Links};
use super::remote::RemoteChart;
use super::{SourceOptions, credentials, git, http, repository};
use crate::Disk;

pub enum Found {
    Files(Files),
    Manifest(Arc<Source>),
}

pub fn find(
    vfs: &dyn Vfs,
    reference: &str,
    options: &SourceOptions,
    budget: &mut PackageBudget,
    warnings: &mut Diagnostics,
) -> Result<Found> {
    let version = options.version.as_deref();
    let mut pull = |repository, alias, name| {
        let chart = RemoteChart { repository, alias, name, version };
        archive::unpack(&chart.pull(options, warnings)?, &chart.shown(), budget).map(Found::Files)
    };
    if reference.starts_with("oci://") {
        return pull(None, None, reference);
    }
    if let Some(repository) = &options.repo {
        return pull(Some(repository), None, reference);
    }
    let saved = saved_repository(vfs, reference);
    if let Some((repository, name)) = &saved {
        return pull(Some(&repository.url), Some(repository.name.as_str()), name);
    }
    if version.is_some() {
        let warning = Diagnostic::warning(Code::UnusedFlag, "--version applies only to a chart at oci:// or in --repo");
        warnings.push(warning.maybe_help(reference.starts_with("git+").then(|| "write the tag after `#`".into())));
    }
    if let Some(name) = reference.strip_prefix("builtin:") {
        options.built_in.read(name).map(Found::Files)
    } else if reference.starts_with("git+") {
        let checkout = git::check_out(reference, options)?;
        read(&Disk, &checkout.path, &checkout.name, Links::Confined, budget)
    } else if reference.contains("://") {
        let url = http::parse_url(reference).map_err(|error| error.help(KINDS))?;
        from_bytes(repository::download(&url, options)?, &http::shown(&url), budget)
    } else if reference == "-" || vfs.may_exist(Path::new(reference)) {
        read(vfs, Path::new(reference), reference, Links::Anywhere, budget)
    } else {
        let built_in = options.built_in.names().find(|name| *name == reference);
        Err(Diagnostic::error(Code::PackageNotFound, format!("there is no file or directory {reference}"))
            .help(built_in.map_or(KINDS.into(), |name| format!("did you mean `builtin:{name}`?"))))
    }
}

const KINDS: &str = "a package is a path, builtin:NAME, git+URL#ref:subdir, oci://…, or a chart's name with --repo URL";

/// Reads `bitnami/redis` as Helm does, if that is no path and `helm repo add` saved such a repository.
fn saved_repository<'a>(vfs: &dyn Vfs, reference: &'a str) -> Option<(credentials::Repository, &'a str)> {
    let (alias, name) =
        reference.split_once('/').filter(|(_, name)| !name.contains('/') && !vfs.exists(Path::new(reference)))?;
    Some((credentials::repositories().ok()?.into_iter().find(|known| known.name == alias)?, name))
}

fn read(vfs: &dyn Vfs, path: &Path, name: &str, manifest_links: Links, budget: &mut PackageBudget) -> Result<Found> {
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
