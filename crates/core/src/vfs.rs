//! The files that loading sees. They are usually the disk's, but an editor can put its unsaved buffers in their place.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::budget;
use crate::diagnostic::{Code, Diagnostic, Result, Source};

/// The largest file that is read.
pub const MAX_FILE_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File {
        bytes: u64,
    },
    Directory,
    /// A pipe, a socket or a device.
    Special,
}

pub struct DirEntry {
    pub name: OsString,
    pub is_link: bool,
    /// Also true of a link to a directory.
    pub is_directory: bool,
}

/// The bytes of a file. Clones share them, and so do the sources and the template strings that are made of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileContents(Result<Arc<String>, Arc<Vec<u8>>>);

impl FileContents {
    /// `None` if they are not UTF-8.
    pub fn text(&self) -> Option<&Arc<String>> {
        self.0.as_ref().ok()
    }
}

impl From<Vec<u8>> for FileContents {
    fn from(bytes: Vec<u8>) -> Self {
        Self(String::from_utf8(bytes).map(Arc::new).map_err(|error| Arc::new(error.into_bytes())))
    }
}

impl From<&[u8]> for FileContents {
    fn from(bytes: &[u8]) -> Self {
        bytes.to_vec().into()
    }
}

impl Deref for FileContents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_ref().map_or_else(|bytes| bytes.as_slice(), |text| text.as_bytes())
    }
}

impl AsRef<[u8]> for FileContents {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// A virtual file system. The path `-` is standard input.
pub trait Vfs: Sync {
    /// The first `limit` bytes of a file, or all of it if it is shorter.
    fn read_up_to(&self, path: &Path, limit: usize) -> io::Result<Vec<u8>>;

    /// What is at `path`, after following links.
    fn kind(&self, path: &Path) -> io::Result<FileKind>;

    fn read_dir(&self, path: &Path) -> io::Result<Vec<DirEntry>>;

    /// The same place, by a path that has no links in it.
    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf>;

    /// Reads a file as it is, and refuses one that is larger than [`MAX_FILE_BYTES`].
    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        budget::check()?;
        let bytes = self.read_up_to(path, MAX_FILE_BYTES + 1).map_err(|error| Diagnostic::io("read", path, &error))?;
        budget::add_data(0, bytes.len());
        if bytes.len() > MAX_FILE_BYTES {
            let message = format!("{} is larger than {} MiB", path.display(), MAX_FILE_BYTES >> 20);
            return Err(Diagnostic::error(Code::Limit, message).help("split it into several files"));
        }
        Ok(bytes)
    }

    /// Reads a file and decodes its text.
    fn source(&self, path: &Path) -> Result<Arc<Source>> {
        let name = if path.as_os_str() == "-" { "<stdin>".into() } else { path.display().to_string() };
        Source::decode(name, self.read(path)?)
    }

    /// False only if it is sure that nothing is at `path`, so that reading it reports any other problem.
    fn may_exist(&self, path: &Path) -> bool {
        !self.kind(path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    fn exists(&self, path: &Path) -> bool {
        self.kind(path).is_ok()
    }

    fn is_directory(&self, path: &Path) -> bool {
        matches!(self.kind(path), Ok(FileKind::Directory))
    }

    fn is_file(&self, path: &Path) -> bool {
        matches!(self.kind(path), Ok(FileKind::File { .. }))
    }
}

/// `path` below `directory`, with each `..` taken out as Go does it: by the names, whatever links there are.
pub fn join_lexically(directory: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut joined = PathBuf::new();
    for part in directory.join(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if joined.file_name().is_some() => _ = joined.pop(),
            part => joined.push(part),
        }
    }
    // Neither may come to mean something else: nothing, or standard input.
    match joined.to_str() {
        Some("") => ".".into(),
        Some("-") => "./-".into(),
        _ => joined,
    }
}

/// Files by their paths, with no links. A directory exists where a file lies below it.
#[derive(Clone, Debug, Default)]
pub struct InMemory(BTreeMap<PathBuf, Vec<u8>>);

impl InMemory {
    /// What is left of the paths below `directory`.
    fn below<'a>(&'a self, directory: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.0.range(directory.to_owned()..).map_while(move |(path, _)| path.strip_prefix(directory).ok())
    }
}

impl<P: Into<PathBuf>, B: Into<Vec<u8>>> FromIterator<(P, B)> for InMemory {
    fn from_iter<I: IntoIterator<Item = (P, B)>>(files: I) -> Self {
        Self(files.into_iter().map(|(path, bytes)| (path.into(), bytes.into())).collect())
    }
}

impl Vfs for InMemory {
    fn read_up_to(&self, path: &Path, limit: usize) -> io::Result<Vec<u8>> {
        let bytes = self.0.get(path).ok_or(io::ErrorKind::NotFound)?;
        Ok(bytes[..bytes.len().min(limit)].to_vec())
    }

    fn kind(&self, path: &Path) -> io::Result<FileKind> {
        match self.0.get(path) {
            Some(bytes) => Ok(FileKind::File { bytes: bytes.len() as u64 }),
            None => self.below(path).next().map(|_| FileKind::Directory).ok_or(io::ErrorKind::NotFound.into()),
        }
    }

    fn read_dir(&self, path: &Path) -> io::Result<Vec<DirEntry>> {
        let names: BTreeSet<_> = self.below(path).filter_map(|rest| rest.iter().next()).collect();
        let entry = |name| DirEntry {
            name: OsString::from(name),
            is_link: false,
            is_directory: self.is_directory(&path.join(name)),
        };
        Ok(names.into_iter().map(entry).collect())
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        self.kind(path).map(|_| path.to_owned())
    }
}
