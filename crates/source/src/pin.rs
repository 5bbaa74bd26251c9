//! Ties a remote package to its content, so that it is the same on every run and can come from the cache alone.

use plimsoll_core::diagnostic::{Diagnostics, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_render::package::{Digest, Package, PackageBudget, archive};

use super::find::{PackagePlace, place};
use super::{SourceOptions, cache, git, http, repository};

/// A remote package as the user named it, without any login.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RemotePackage {
    pub package: String,
    pub repo: Option<String>,
    /// A version or a range.
    pub version: Option<String>,
}

/// What a [`RemotePackage`] was resolved to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PackagePin {
    /// In a registry the digest is that of the manifest, and elsewhere that of the file.
    Download {
        digest: Digest,
        version: Option<String>,
    },
    Commit(String),
}

impl RemotePackage {
    /// `None` for a package on the disk or in the program.
    pub fn of(vfs: &dyn Vfs, reference: &str, options: &SourceOptions) -> Option<Self> {
        let mut remote = Self { package: http::without_login(reference), repo: None, version: None };
        match place(vfs, reference, options) {
            PackagePlace::Chart(chart) => {
                remote.repo = chart.repository.as_deref().map(|url| http::shown(url).trim_end_matches('/').into());
                remote.version = options.version.clone();
            }
            PackagePlace::Git => {}
            // A query may hold a token, and may also choose the file.
            PackagePlace::Url => {
                if let Some((address, query)) = remote.package.split_once('?') {
                    remote.package = format!("{address}?{}", &Digest::of(query).hex()[..12]);
                }
            }
            PackagePlace::BuiltIn(_) | PackagePlace::Local => return None,
        }
        Some(remote)
    }
}

impl PackagePin {
    /// `None` unless the text is a whole commit ID.
    pub fn commit(text: &str) -> Option<Self> {
        let is_id = matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| Self::Commit(text.to_lowercase()))
    }

    /// Asks the server what `reference` means now, and leaves that in the cache. `None` if it is not remote.
    pub fn resolve(
        vfs: &dyn Vfs,
        reference: &str,
        options: &SourceOptions,
        warnings: &mut Diagnostics,
    ) -> Result<Option<Self>> {
        let (digest, bytes) = match place(vfs, reference, options) {
            PackagePlace::BuiltIn(_) | PackagePlace::Local => return Ok(None),
            PackagePlace::Git => return Ok(Some(Self::Commit(git::check_out(reference, None, options)?.commit))),
            PackagePlace::Chart(chart) => chart.remote(options).resolve(options, warnings)?,
            PackagePlace::Url => {
                let bytes = repository::download(&http::parse_url(reference)?, options)?;
                (cache::put(&bytes), bytes)
            }
        };
        Ok(Some(Self::Download { digest, version: version_in(&bytes) }))
    }
}

fn version_in(archive: &[u8]) -> Option<String> {
    let mut budget = PackageBudget::default();
    let files = archive::unpack(archive, "", &mut budget).ok()?;
    Package::from_files(files, &mut budget, &mut Diagnostics::new())?.version().map(String::from)
}
