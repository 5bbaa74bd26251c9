//! Downloads, kept by their digest. The cache is optional: whatever is missing, damaged or cannot be written is fetched
//! again.

use std::io::Write;
use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::Result;
use plimsoll_render::package::Digest;

use super::once::one_at_a_time;

/// An environment variable that names a path.
pub fn path_from(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn root() -> Option<PathBuf> {
    let shared = || path_from("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    path_from("PLIMSOLL_CACHE").or_else(|| Some(shared()?.join("plimsoll")))
}

/// `path` has no links in it.
pub fn is_in_cache(path: &Path) -> bool {
    root().and_then(|root| root.canonicalize().ok()).is_some_and(|root| path.starts_with(root))
}

/// A directory of the cache, created if need be.
pub fn directory(name: &str) -> Option<PathBuf> {
    let directory = root()?.join(name);
    std::fs::create_dir_all(&directory).ok().map(|()| directory)
}

pub fn get(digest: &Digest) -> Option<Vec<u8>> {
    std::fs::read(directory("sha256")?.join(digest.hex())).ok().filter(|bytes| Digest::of(bytes) == *digest)
}

/// The bytes with this digest, from the cache or else from `download`.
pub fn fetch(digest: &Digest, what: &str, download: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    one_at_a_time(digest.hex(), || {
        if let Some(bytes) = get(digest) {
            return Ok(bytes);
        }
        let bytes = download()?;
        digest.verify(&bytes, what)?;
        store("sha256", digest, &bytes);
        Ok(bytes)
    })
}

/// Keeps bytes that came without a digest, and returns theirs.
pub fn put(bytes: &[u8]) -> Digest {
    let digest = Digest::of(bytes);
    store("sha256", &digest, bytes);
    digest
}

/// Saves the digest that a name resolved to, for use when its server cannot be reached.
pub fn link_name(name: &str, bytes: &[u8]) {
    store("names", &Digest::of(name), Digest::of(bytes).hex().as_bytes());
}

pub fn get_by_name(name: &str) -> Option<Vec<u8>> {
    get(&Digest::parse(&std::fs::read_to_string(directory("names")?.join(Digest::of(name).hex())).ok()?)?)
}

fn store(kind: &str, key: &Digest, bytes: &[u8]) {
    if let Some(directory) = directory(kind) {
        write_atomically(&directory.join(key.hex()), bytes, FileMode::Owner).ok();
    }
}

#[derive(Clone, Copy)]
pub enum FileMode {
    Owner,
    /// What the user's umask allows.
    Usual,
}

/// A reader sees the old file or the new one, never a part.
pub fn write_atomically(path: &Path, bytes: &[u8], access: FileMode) -> std::io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    std::fs::create_dir_all(directory)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    if let FileMode::Usual = access {
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let mut file = builder.tempfile_in(directory)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
