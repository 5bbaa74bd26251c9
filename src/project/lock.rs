//! `plimsoll.lock`, which ties each remote package of a project to a digest or a commit.

mod file;
mod update;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_source::{PackagePin, RemotePackage, RepositoryIndexes, SourceOptions, remote_dependencies};
pub use update::{LockScope, Refresh};

use super::{Project, ProjectRelease, listed};
use crate::pipeline::schemas_options;

pub const FILE_NAME: &str = "plimsoll.lock";

/// A release's key, and a package that it uses. It may use another in each environment, and more for its `schemas`.
pub type PackageUse = (String, RemotePackage);

#[derive(Clone, Default, PartialEq)]
pub struct LockFile {
    pub pins: BTreeMap<PackageUse, PackagePin>,
}

/// Beside the project's file.
pub fn path(project: &Project) -> Option<PathBuf> {
    project.file.as_ref().map(|file| file.with_file_name(FILE_NAME))
}

/// Gives each release its pins. A package that has none is a warning, or with `is_required` an error.
pub fn add_pins(projects: &mut [Project], is_required: bool, vfs: &dyn Vfs, found: &mut Diagnostics) -> Result<()> {
    let Some(path) = projects.first().and_then(path) else { return Ok(()) };
    let lock = LockFile::read(&path, vfs)?;
    let (indexes, mut used) = (RepositoryIndexes::default(), BTreeSet::new());
    for release in projects.iter_mut().flat_map(|project| &mut project.releases) {
        release.spec.source.indexes = indexes.clone();
        for wanted in remote_packages(release, vfs, &mut Diagnostics::new()) {
            match lock.as_ref().and_then(|lock| lock.pins.get(&wanted.key)) {
                Some(pin) => release.spec.source.pins.push((wanted.key.1.clone(), pin.clone())),
                None if wanted.is_vendored || used.contains(&wanted.key) => {}
                None if is_required || (lock.is_some() && release.is_selected) => {
                    found.push(not_pinned(release, &wanted.key.1, lock.is_some(), is_required));
                }
                None => {}
            }
            used.insert(wanted.key);
        }
    }
    // Where there are environments, another one may use the rest.
    if let Some(lock) = lock.filter(|_| is_required && projects.iter().all(|project| project.environment.is_none())) {
        found.extend(lock.unused(&used));
    }
    Ok(())
}

impl LockFile {
    /// An error if it has entries that are not among `used`.
    pub fn unused(&self, used: &BTreeSet<PackageUse>) -> Option<Diagnostic> {
        let is_replaced = |release: &str| used.iter().any(|key| key.0 == release && !self.pins.contains_key(key));
        let unused = self.pins.keys().filter(|key| !used.contains(key) && !is_replaced(&key.0));
        let releases = BTreeSet::from_iter(unused.map(|(release, _)| release.as_str()));
        let message = format!("{FILE_NAME} pins packages that are no longer used, for {}", listed(releases.clone()));
        (!releases.is_empty()).then(|| Diagnostic::error(Code::LockOutdated, message).help("run `plimsoll lock`"))
    }
}

/// A remote package, and what it takes to fetch it.
struct Wanted {
    key: PackageUse,
    reference: String,
    options: SourceOptions,
    /// The package that depends on it has a copy. It needs no pin, and a pin from before the copy is no mistake.
    is_vendored: bool,
}

fn remote_packages(release: &ProjectRelease, vfs: &dyn Vfs, found: &mut Diagnostics) -> Vec<Wanted> {
    let spec = &release.spec;
    let schemas = spec.schemas.iter().filter_map(|entry| Some((entry.to_str()?, schemas_options(&spec.source))));
    let wanted = |reference: &str, options: SourceOptions, is_vendored| {
        let remote = RemotePackage::of(vfs, reference, &options)?;
        Some(Wanted { key: (release.key.clone(), remote), reference: reference.into(), options, is_vendored })
    };
    let mut all = Vec::new();
    for (reference, options) in [(spec.package.as_str(), spec.source.clone())].into_iter().chain(schemas) {
        let dependencies = found.accept(remote_dependencies(vfs, reference, &options)).unwrap_or_default();
        all.extend(wanted(reference, options, false));
        all.extend(dependencies.into_iter().filter_map(|it| wanted(&it.reference, it.options, it.vendored.is_some())));
    }
    all
}

/// Every remote package of these environments.
pub fn uses(projects: &[Project], vfs: &dyn Vfs) -> BTreeSet<PackageUse> {
    let releases = projects.iter().flat_map(|project| &project.releases);
    releases
        .flat_map(|release| remote_packages(release, vfs, &mut Diagnostics::new()))
        .map(|wanted| wanted.key)
        .collect()
}

fn not_pinned(release: &ProjectRelease, remote: &RemotePackage, has_lock: bool, is_required: bool) -> Diagnostic {
    let package = format!("{}{}", remote.package, remote.version.as_ref().map_or(String::new(), |it| format!(" {it}")));
    let message = match has_lock {
        true => format!("{FILE_NAME} is stale: it does not pin {package} for {}", release.key),
        false => format!("there is no {FILE_NAME} to pin {package} for {}", release.key),
    };
    let mut diagnostic = match is_required {
        true => Diagnostic::error(Code::LockOutdated, message),
        false => Diagnostic::warning(Code::LockOutdated, message).note("this run takes what the server has now"),
    };
    diagnostic.release = Some(release.key.as_str().into());
    diagnostic.at(release.written.package.as_ref().or(release.span.as_ref())).help("run `plimsoll lock`")
}
