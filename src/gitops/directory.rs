//! Brings an output directory up to date, touching only the files that we wrote.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};

use super::Layout;
use super::index::{INDEX, Index};

#[derive(Debug, PartialEq, Eq)]
pub struct Written {
    pub changed: usize,
    pub unchanged: usize,
    pub removed: usize,
}

/// A change to a directory that nothing stands in the way of.
pub struct PendingWrite<'a> {
    directory: &'a Path,
    layout: &'a Layout,
    earlier: BTreeSet<String>,
    current: BTreeSet<String>,
    changed: Vec<(PathBuf, &'a str)>,
}

impl<'a> PendingWrite<'a> {
    /// Only reads.
    pub fn prepare(directory: &'a Path, layout: &'a Layout) -> Result<Self> {
        let earlier = Index::read(directory)?.files;
        let current: BTreeSet<String> = layout.files.keys().chain(&layout.kept).cloned().collect();
        for name in earlier.union(&current) {
            refuse_links_and_foreign_paths(directory, name)?;
        }
        let mut changed = Vec::new();
        for (name, text) in &layout.files {
            let path = directory.join(name);
            match fs::read(&path) {
                Ok(bytes) if bytes == text.as_bytes() => {}
                Ok(_) if !earlier.contains(name) => return Err(cannot_overwrite(&path, "was not written by plimsoll")),
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(Diagnostic::io("read", &path, &error)),
                _ => changed.push((path, text.as_str())),
            }
        }
        Ok(Self { directory, layout, earlier, current, changed })
    }

    pub fn carry_out(self) -> Result<Written> {
        let Self { directory, layout, earlier, current, changed } = self;
        let format = layout.format.heading();
        // Everything is staged first, so that a full disk changes nothing.
        io_context("create", directory, fs::create_dir_all(directory))?;
        let staging =
            io_context("write in", directory, tempfile::Builder::new().prefix(".plimsoll-").tempdir_in(directory))?;
        let staged = |number: usize| staging.path().join(number.to_string());
        for (number, (path, text)) in changed.iter().enumerate() {
            io_context("write", path, fs::write(staged(number), text))?;
        }
        // The index goes ahead of the files, so that an interrupted run leaves none unaccounted for.
        write_index(directory, staging.path(), format, earlier.union(&current))?;
        for (number, (path, _)) in changed.iter().enumerate() {
            let moved =
                path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(staged(number), path));
            io_context("write", path, moved)?;
        }
        let mut removed = 0;
        for path in earlier.difference(&current).map(|name| directory.join(name)).filter(|path| path.exists()) {
            io_context("remove", &path, fs::remove_file(&path))?;
            removed += 1;
            // This fails, as it should, until the directory is empty.
            let _ = path.ancestors().skip(1).take_while(|parent| *parent != directory).try_for_each(fs::remove_dir);
        }
        write_index(directory, staging.path(), format, current.iter())?;
        Ok(Written { changed: changed.len(), unchanged: current.len() - changed.len(), removed })
    }
}

fn write_index<'a>(
    directory: &Path,
    staging: &Path,
    format: &str,
    names: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let text = names.fold(format!("{format}\n"), |text, name| text + name + "\n");
    let (staged, path) = (staging.join(INDEX), directory.join(INDEX));
    io_context("write", &path, fs::write(&staged, text).and_then(|()| fs::rename(&staged, &path)))
}

/// A link could lead a write or a removal out of the directory.
fn refuse_links_and_foreign_paths(directory: &Path, name: &str) -> Result<()> {
    for (depth, part) in Path::new(name).ancestors().filter(|part| !part.as_os_str().is_empty()).enumerate() {
        let path = directory.join(part);
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_symlink() => return Err(cannot_overwrite(&path, "is a link")),
            Ok(found) if found.is_dir() != (depth > 0) => {
                return Err(cannot_overwrite(&path, "was not written by plimsoll"));
            }
            _ => {}
        }
    }
    Ok(())
}

fn cannot_overwrite(path: &Path, reason: &str) -> Diagnostic {
    Diagnostic::error(Code::OutputDirectory, format!("{} {reason}, so nothing was changed", path.display()))
        .help("move it away, or render into a directory of its own and refer to that")
}

fn io_context<T>(action: &str, path: &Path, result: std::io::Result<T>) -> Result<T> {
    result.map_err(|error| Diagnostic::io(action, path, &error))
}
