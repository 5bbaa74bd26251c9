//! The two versions of a project's release: the one in the lock, and the one that `lock --update` would take.

use plimsoll_core::vfs::Vfs;
use plimsoll_source::{RemotePackage, SourceOptions, remote_dependencies};

use crate::pipeline::ReleaseSpec;
use crate::project::ProjectRelease;
use crate::project::lock::LockFile;

/// The release with the package that the lock has for it, which may be older than what the project now asks for.
/// `None` if the lock has none.
pub fn pinned(release: &ProjectRelease, lock: &LockFile, vfs: &dyn Vfs) -> Option<ReleaseSpec> {
    let spec = &release.spec;
    let wanted = RemotePackage::of(vfs, &spec.package, &spec.source);
    let is_for_schemas =
        |remote: &RemotePackage| spec.schemas.iter().any(|entry| entry.to_str() == Some(&remote.package));
    let own = lock.pins.iter().filter(|((key, remote), _)| *key == release.key && !is_for_schemas(remote));
    // The pins of a package on the disk are those of its dependencies.
    if remote_dependencies(vfs, &spec.package, &spec.source).is_ok_and(|dependencies| !dependencies.is_empty()) {
        let pins = Vec::from_iter(own.map(|((_, remote), pin)| (remote.clone(), pin.clone())));
        let source = SourceOptions { pins, ..spec.source.clone() };
        return (!source.pins.is_empty()).then(|| ReleaseSpec { source, ..spec.clone() });
    }
    let likeness = |remote: &RemotePackage| wanted.as_ref().map(|it| (it == remote, it.package == remote.package));
    let ((_, remote), pin) = own.max_by_key(|((_, remote), _)| likeness(remote))?;

    let source = SourceOptions { pins: vec![(remote.clone(), pin.clone())], ..spec.source.clone() };
    let source = SourceOptions { version: remote.version.clone(), ..source };
    Some(match &wanted {
        // The lock has neither logins nor queries.
        Some(wanted) if (&wanted.package, &wanted.repo) == (&remote.package, &remote.repo) => {
            ReleaseSpec { source, ..spec.clone() }
        }
        // Credentials are for the address that the project names now.
        _ => ReleaseSpec {
            package: remote.package.clone(),
            source: SourceOptions { repo: remote.repo.clone(), username: None, password: None, ..source },
            ..spec.clone()
        },
    })
}
