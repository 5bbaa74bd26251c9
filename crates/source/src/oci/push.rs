//! Uploads the archive of a package or a chart.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_render::package::{Digest, Package, PackageBudget, PackageIdentity, archive};

use super::Reference;
use super::artifact::Artifact;
use super::registry::Registry;
use crate::pack::check_publishable;
use crate::{Disk, SourceOptions, http};

pub struct PushedArchive {
    /// `HOST/PATH/NAME:VERSION`.
    pub reference: String,
    /// Of the manifest.
    pub digest: Digest,
}

/// Pushes to `REMOTE/NAME:VERSION`, once the archive is known to load. `None` comes with at least one error.
pub fn push(
    path: &Path,
    remote: &str,
    options: &SourceOptions,
    diagnostics: &mut Diagnostics,
) -> Option<PushedArchive> {
    let bytes = diagnostics.accept(read(path))?;
    let mut budget = PackageBudget::default();
    let files = diagnostics.accept(archive::unpack(&bytes, &path.to_string_lossy(), &mut budget))?;
    let identity = diagnostics.accept(PackageIdentity::read(&files))?;
    diagnostics.accept(check_publishable(&identity))?;
    let artifact = match Package::from_files(files, &mut budget, diagnostics)? {
        Package::Native(native) => Artifact::of_package(&native, bytes),
        Package::Chart(chart) => {
            Artifact::of_chart(&chart.metadata, bytes, diagnostics.accept(provenance(path))?, created(path))
        }
        Package::Plain(_) => return None,
    };
    let pushed = upload(&artifact, &identity, remote, options, diagnostics);
    diagnostics.accept(pushed)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    if Disk.is_directory(path) {
        return Err(Diagnostic::error(Code::InvalidArchive, format!("{} is a directory", path.display()))
            .help(format!("`plimsoll package {}` makes its archive", path.display())));
    }
    Disk.read(path)
}

/// The signature that `helm package --sign` wrote beside the archive.
fn provenance(archive: &Path) -> Result<Option<Vec<u8>>> {
    let mut path = PathBuf::from(archive);
    path.as_mut_os_string().push(".prov");
    Disk.may_exist(&path).then(|| Disk.read(&path)).transpose()
}

/// As in Helm it is the archive's time, unless a reproducible build names another.
fn created(archive: &Path) -> Timestamp {
    let fixed = std::env::var("SOURCE_DATE_EPOCH").ok().and_then(|seconds| seconds.parse().ok());
    let modified = || Some(Timestamp::try_from(archive.metadata().ok()?.modified().ok()?).ok()?.as_second());
    fixed.or_else(modified).and_then(|seconds| Timestamp::from_second(seconds).ok()).unwrap_or_default()
}

fn upload(
    artifact: &Artifact,
    PackageIdentity { name, version, .. }: &PackageIdentity,
    remote: &str,
    options: &SourceOptions,
    warnings: &mut Diagnostics,
) -> Result<PushedArchive> {
    let text = format!("{}/{name}", remote.trim_end_matches('/'));
    let is_repository = |it: &Reference<'_>| it.tag.is_none() && !it.path.contains(|c: char| c.is_uppercase());
    let reference = Reference::parse(&text).filter(is_repository).ok_or_else(|| {
        Diagnostic::error(Code::InvalidReference, format!("cannot push to {}", http::without_login(&text)))
            .help("write oci://HOST/PATH in lower case; the archive gives the last part and the tag")
    })?;
    let mut registry = Registry::new(reference.host, reference.path, options)?.for_pushing();
    let manifest = artifact.manifest();
    // The manifest goes last, so that an interrupted push leaves no tag that cannot be pulled.
    let pushed = artifact.blobs().try_for_each(|blob| registry.put_blob(&blob.digest, &blob.bytes));
    let pushed = pushed.and_then(|()| registry.put_manifest(version, &manifest));
    registry.report_helper_failures(pushed, warnings)?;
    let reference = format!("{}/{}:{version}", reference.host, reference.path);
    Ok(PushedArchive { reference, digest: Digest::of(manifest) })
}
