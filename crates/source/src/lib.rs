//! Gets bytes from the disk, git, registries, chart repositories and sops, and loads packages from them. It also
//! packs a package, and pushes it to a registry.
//!
//! Start at [`load`]. `find` works out from the reference where the package is, and calls the module for that kind of
//! place.

mod builtin;
mod cache;
mod credentials;
mod dependencies;
mod directory;
mod disk;
mod find;
mod git;
mod http;
mod ignore;
pub mod net;
mod oci;
mod once;
mod pack;
mod package_dependencies;
mod pin;
mod post_renderer;
mod program;
mod remote;
mod repository;
pub mod scaffold;
pub mod sops;
mod vendor;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use builtin::BuiltInPackages;
pub use cache::is_in_cache;
use directory::Links;
pub use disk::Disk;
use find::{Found, find};
pub use oci::{PushedArchive, push};
pub use once::RepositoryIndexes;
pub use pack::{PackedArchive, VersionOverrides, pack};
pub use package_dependencies::{RemoteDependency, is_on_a_server, remote_dependencies};
pub use pin::{PackagePin, RemotePackage};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source};
use plimsoll_core::vfs::Vfs;
use plimsoll_render::package::chart::Dependency;
use plimsoll_render::package::files::PackageBudget;
use plimsoll_render::package::{Chart, Files, Package, PackageFormat};
pub use post_renderer::PostRenderer;
pub use program::{program_failure, run_program};
use secrecy::SecretString;
pub use vendor::{Vendored, vendor};

/// How to reach a remote package.
#[derive(Clone, Debug, Default)]
pub struct SourceOptions {
    pub built_in: BuiltInPackages,
    /// A version or a range of them.
    pub version: Option<String>,
    pub repo: Option<String>,
    pub plain_http: bool,
    pub username: Option<String>,
    pub password: Option<SecretString>,
    /// Sends the password to whatever host the repository's index leads to.
    pub pass_credentials: bool,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub insecure_skip_tls_verify: bool,
    /// For each download.
    pub timeout: Option<Duration>,
    /// From a lock. A package that is among these is not resolved again.
    pub pins: Vec<(RemotePackage, PackagePin)>,
    pub indexes: RepositoryIndexes,
    /// A chart on the disk gets the dependencies that its `charts/` lacks, with no `vendor`.
    pub builds_dependencies: bool,
    /// A chart loads without those of its dependencies that values can turn off, as test suites expect.
    pub may_lack_optional_subcharts: bool,
    /// `vendor` takes the newest versions in range, whatever is pinned or there already.
    pub updates_dependencies: bool,
    /// A Jinja package's remote dependency that is not in its directory is an error, and not a download.
    pub only_vendored: bool,
    /// No dependency on this machine may be outside this directory, which has no links in its path.
    pub repository_top: Option<PathBuf>,
}

impl SourceOptions {
    /// The range that `--devel` stands for. Any package meets it, even one on the disk.
    pub const ANY_VERSION: &str = ">0.0.0-0";

    fn timeout(&self) -> Duration {
        self.timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(Duration::from_secs(300))
    }
}

/// Loads the package that the user named. `None` comes with at least one error.
pub fn load(vfs: &dyn Vfs, reference: &str, options: &SourceOptions, diagnostics: &mut Diagnostics) -> Option<Package> {
    let mut budget = PackageBudget::default();
    let found = find(vfs, reference, options, &mut budget, diagnostics);
    match diagnostics.accept(found)? {
        Found::Manifest(source) => Some(Package::Plain(vec![source])),
        Found::Files(files)
            if options.may_lack_optional_subcharts && PackageFormat::of(&files) == Some(PackageFormat::Chart) =>
        {
            let chart = Chart::load_without(files, Dependency::is_optional, &mut budget, diagnostics);
            diagnostics.accept(chart).map(|chart| Package::Chart(Arc::new(chart)))
        }
        Found::Files(files) => Package::from_files(files, &mut budget, diagnostics),
    }
}

/// A package's files as they are, for copying it.
pub fn files(reference: &str, options: &SourceOptions) -> Result<Files> {
    match find(&Disk, reference, options, &mut PackageBudget::default(), &mut Diagnostics::new())? {
        Found::Files(files) => Ok(files),
        Found::Manifest(source) => {
            Err(Diagnostic::error(Code::PackageNotFound, format!("{} is a manifest, not a package", source.name())))
        }
    }
}

/// Writes a file of the user's. After a crash it is the old one or the new one, never a part.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = |absolute: PathBuf| cache::write_atomically(&absolute, bytes, cache::FileMode::Usual);
    std::path::absolute(path).and_then(write).map_err(|error| Diagnostic::io("write", path, &error))
}

/// The manifests at a path of the user's: a file, `-`, or every YAML and JSON file below a directory.
pub fn manifests(vfs: &dyn Vfs, path: &Path) -> Result<Vec<Arc<Source>>> {
    if !vfs.is_directory(path) {
        return Ok(vec![vfs.source(path)?]);
    }
    directory::manifests(vfs, path, &path.to_string_lossy(), Links::Anywhere, &mut PackageBudget::default())?
        .manifests("")
}
