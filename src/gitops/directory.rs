//! Brings an output directory up to date, touching only the files that we wrote.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_source::Disk;

use super::Layout;

/// Lists our files. Its name does not end in `.yaml`, so that no controller reads it as a manifest.
const INDEX: &str = ".plimsoll-files";
const FORMAT_1: &str = "plimsoll-files/v1";
/// The same list. A plimsoll that knows only format 1 refuses it, and so cannot rename the Flux Kustomizations.
const FORMAT_2: &str = "plimsoll-files/v2";

#[derive(Debug, PartialEq, Eq)]
pub struct Written {
    pub changed: usize,
    pub unchanged: usize,
    pub removed: usize,
}

pub fn write(directory: &Path, layout: &Layout) -> Result<Written> {
    let earlier = read_index(directory)?;
    let format = if layout.has_namespaced_names { FORMAT_2 } else { FORMAT_1 };
    let current: BTreeSet<String> = layout.files.keys().cloned().collect();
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
            _ => changed.push((path, text)),
        }
    }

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
        io_context(
            "write",
            path,
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(staged(number), path)),
        )?;
    }
    let mut removed = 0;
    for path in earlier.difference(&current).map(|name| directory.join(name)).filter(|path| path.exists()) {
        io_context("remove", &path, fs::remove_file(&path))?;
        removed += 1;
        if let Some(stage) = path.parent().filter(|parent| *parent != directory) {
            // This fails, as it should, until the directory is empty.
            let _ = fs::remove_dir(stage);
        }
    }
    write_index(directory, staging.path(), format, current.iter())?;
    Ok(Written { changed: changed.len(), unchanged: current.len() - changed.len(), removed })
}

pub(super) fn read_index(directory: &Path) -> Result<BTreeSet<String>> {
    let path = directory.join(INDEX);
    if !path.exists() {
        return Ok(BTreeSet::new());
    }
    let source = Disk.source(&path)?;
    let mut lines = source.text().lines().filter(|line| !line.is_empty());
    let invalid = |problem: &str| Diagnostic::error(Code::OutputDirectory, format!("{} {problem}", path.display()));
    if !matches!(lines.next(), Some(FORMAT_1 | FORMAT_2)) {
        return Err(invalid(&format!("does not start with {FORMAT_1} or {FORMAT_2}"))
            .help("use the newer plimsoll that wrote it, or restore the file"));
    }
    let stays_inside = |line: &str| Path::new(line).components().all(|part| matches!(part, Component::Normal(_)));
    lines
        .map(|line| {
            let valid = stays_inside(line) && line.ends_with(".yaml");
            valid.then(|| line.to_owned()).ok_or_else(|| {
                invalid(&format!("lists `{line}`, which plimsoll cannot have written")).help("remove that line")
            })
        })
        .collect()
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
