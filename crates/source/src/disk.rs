//! The real file system.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use plimsoll_core::vfs::{DirEntry, FileKind, Vfs};

pub struct Disk;

impl Disk {
    /// Gives a file new contents in one step. It keeps its mode and its owner, and a link to it stays a link.
    pub fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let path = path.canonicalize()?;
        let (old, directory) = (path.metadata()?, path.parent().unwrap_or(&path));
        let mut new = tempfile::Builder::new().prefix(".plimsoll-").tempfile_in(directory)?;
        new.write_all(bytes)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, and only root needs to.
            fchown(new.as_file(), Some(old.uid()), Some(old.gid())).ok();
        }
        new.as_file().set_permissions(old.permissions())?;
        new.as_file().sync_all()?;
        Ok(new.persist(&path).map(drop)?)
    }
}

impl Vfs for Disk {
    fn read_up_to(&self, path: &Path, limit: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, limit) = (Vec::new(), limit as u64);
        if path.as_os_str() == "-" {
            io::stdin().take(limit).read_to_end(&mut bytes)?;
        } else {
            let file = File::open(path)?;
            bytes.reserve(file.metadata()?.len().min(limit) as usize);
            file.take(limit).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    fn kind(&self, path: &Path) -> io::Result<FileKind> {
        Ok(match path.metadata()? {
            metadata if metadata.is_file() => FileKind::File { bytes: metadata.len() },
            metadata if metadata.is_dir() => FileKind::Directory,
            _ => FileKind::Special,
        })
    }

    fn read_dir(&self, path: &Path) -> io::Result<Vec<DirEntry>> {
        let describe = |entry: fs::DirEntry| {
            let kind = entry.file_type()?;
            let is_directory = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
            Ok(DirEntry { name: entry.file_name(), is_link: kind.is_symlink(), is_directory })
        };
        fs::read_dir(path)?.map(|entry| describe(entry?)).collect()
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        path.canonicalize()
    }
}
