//! Brings an output directory up to date, touching only the files that we wrote.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_source::Disk;

use super::Layout;

/// Lists our files. Its name does not end in `.yaml`, so that no controller reads it as a manifest.
const INDEX: &str = ".plimsoll-files";

/// All formats are the same list. A plimsoll refuses one that it does not know, and so cannot rename the Flux
/// Kustomizations, or remove a project's files.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum IndexFormat {
    #[default]
    Plain,
    /// Flux Kustomizations have their namespace in their names.
    NamespacedNames,
    /// Each release has a directory.
    Project,
}

impl IndexFormat {
    const ALL: [Self; 3] = [Self::Plain, Self::NamespacedNames, Self::Project];

    fn heading(self) -> &'static str {
        match self {
            Self::Plain => "plimsoll-files/v1",
            Self::NamespacedNames => "plimsoll-files/v2",
            Self::Project => "plimsoll-files/v3",
        }
    }
}

#[derive(Default)]
pub struct Index {
    pub format: IndexFormat,
    pub files: BTreeSet<String>,
}

impl Index {
    /// Empty if nothing was ever rendered into `directory`.
    pub fn read(directory: &Path) -> Result<Self> {
        let path = directory.join(INDEX);
        if !path.exists() {
            return Ok(Self::default());
        }
        let source = Disk.source(&path)?;
        let mut lines = source.text().lines().filter(|line| !line.is_empty());
        let invalid = |problem: &str| Diagnostic::error(Code::OutputDirectory, format!("{} {problem}", path.display()));
        let heading = lines.next();
        let Some(format) = IndexFormat::ALL.into_iter().find(|format| Some(format.heading()) == heading) else {
            let known = IndexFormat::ALL.map(IndexFormat::heading).join(" or ");
            return Err(invalid(&format!("does not start with {known}"))
                .help("use the newer plimsoll that wrote it, or restore the file"));
        };
        let stays_inside = |line: &str| Path::new(line).components().all(|part| matches!(part, Component::Normal(_)));
        let file = |line: &str| {
            let valid = stays_inside(line) && line.ends_with(".yaml");
            valid.then(|| line.to_owned()).ok_or_else(|| {
                invalid(&format!("lists `{line}`, which plimsoll cannot have written")).help("remove that line")
            })
        };
        Ok(Self { format, files: lines.map(file).collect::<Result<_>>()? })
    }

    /// The files below `directory`, by their paths from there. The top is `""`.
    pub fn below(&self, directory: &str) -> BTreeSet<String> {
        let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
        self.files.range(prefix.clone()..).map_while(|file| file.strip_prefix(&prefix)).map(String::from).collect()
    }
}

/// Where an earlier render at `path` has its objects: in a directory for each release, with its name, or else all at
/// `path`. The render of all environments stands for that of this one.
pub fn find_releases(path: &Path, environment: Option<&str>) -> Vec<(String, PathBuf)> {
    let own =
        environment.map(|name| path.join(name)).filter(|own| own.join(INDEX).exists() && !path.join(INDEX).exists());
    let path = own.as_deref().unwrap_or(path);
    // A single release's objects can be compared whatever state its index is in.
    let Some(index) = Index::read(path).ok().filter(|index| index.format == IndexFormat::Project) else {
        return vec![(String::new(), path.to_owned())];
    };
    let names: BTreeSet<&str> = index.files.iter().filter_map(|file| Some(file.split_once('/')?.0)).collect();
    names.into_iter().map(|name| (name.to_owned(), path.join(name))).filter(|(_, path)| path.exists()).collect()
}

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

/// Whether `render` has written its files into this directory.
pub fn is_output_directory(directory: &Path) -> bool {
    directory.join(INDEX).is_file()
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
