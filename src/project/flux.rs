//! Reads a Flux cluster directory into a [`Project`].
//!
//! `walk` follows each Kustomization, which `kustomize` builds and `substitute` completes. `origin` gives every node
//! back its place in the user's own file. `assemble` makes a release of each Kustomization and each HelmRelease.

mod assemble;
mod causes;
mod envsubst;
mod helm_release;
mod inputs;
mod keys;
mod kustomize;
mod origin;
mod release;
mod source_ignore;
mod sources;
mod stage;
mod substitute;
mod unknown;
mod walk;

use std::path::{Path, PathBuf};

pub use inputs::is_ciphertext;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_source::Disk;
pub use release::FluxRelease;
pub use unknown::drop_false_alarms;
use walk::FluxReader;

use super::Project;
use super::file::{FILE_NAME, advice_on_name};

/// What it takes to read the same cluster in another checkout.
#[derive(Clone)]
pub struct FluxCluster {
    /// The cluster directory, from the top of the checkout and from the top of its source.
    places: Vec<PathBuf>,
    pub allows_exec: bool,
}

impl FluxCluster {
    /// The cluster directory, if `path` is another checkout or that directory in one.
    pub fn in_checkout(&self, path: &Path) -> Option<PathBuf> {
        let whole = Disk.canonicalize(path).ok().filter(|_| Disk.is_directory(path))?;
        self.places.iter().find_map(|place| match place.as_os_str().is_empty() {
            true => Disk.exists(&path.join(".git")).then(|| path.to_owned()),
            false if whole.ends_with(place) => Some(path.to_owned()),
            false => Some(path.join(place)).filter(|below| Disk.is_directory(below)),
        })
    }
}

/// Whether `path` is a directory with no project file, but with an overlay or with objects of Flux.
pub fn is_cluster_directory(path: &Path) -> bool {
    let is_of_flux = |entry: &PathBuf| {
        Disk.is_directory(entry) || Disk.source(entry).is_ok_and(|file| file.text().contains(".toolkit.fluxcd.io/"))
    };
    Disk.is_directory(path)
        && !Disk.may_exist(&path.join(FILE_NAME))
        && advice_on_name(path, &Disk).is_none()
        && (stage::kustomization_in(&Disk, path).is_some()
            || stage::scan(&Disk, path, &Default::default()).is_ok_and(|it| it.iter().any(is_of_flux)))
}

/// Whether `path` is one file with objects of Flux.
pub fn is_manifest(path: &Path) -> bool {
    let is_of_flux = |line: &str| line.starts_with("apiVersion:") && line.contains(".toolkit.fluxcd.io/");
    Disk.is_file(path) && Disk.source(path).is_ok_and(|file| file.text().lines().any(is_of_flux))
}

/// The project is whole only if it comes with no error.
pub fn read(path: &Path, vfs: &'static dyn Vfs, allows_exec: bool) -> Result<(Project, Diagnostics)> {
    project_of(&FluxReader::new(path, vfs, allows_exec)?, path, allows_exec)
}

/// Reads one Kustomization, given what Kustomize would make of it.
#[cfg(any(test, feature = "fuzz"))]
pub fn read_built(
    kustomization: &plimsoll_core::object::Object,
    built: &[&plimsoll_core::object::Object],
) -> Result<(Project, Diagnostics)> {
    project_of(&FluxReader::of_built(kustomization, built), Path::new(""), false)
}

fn project_of(reader: &FluxReader, path: &Path, allows_exec: bool) -> Result<(Project, Diagnostics)> {
    let (reached, known) = reader.walk()?;
    let mut found = Diagnostics::new();
    let mut project = Project {
        name: Some("flux".into()),
        file: Some(path.join(stage::KUSTOMIZATION_FILES[0])),
        flux: Some(FluxCluster { places: reader.checkout.places(), allows_exec }),
        ..Project::default()
    };
    reader.assemble(reached, &known, &mut project, &mut found);
    project.secrets = reader.decrypter.secrets();
    Ok((project, found))
}

fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::ProjectFile, message)
}
