//! The file in an output directory that lists what `render` wrote there.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_source::Disk;

/// Its name does not end in `.yaml`, so that no controller reads it as a manifest.
pub const INDEX: &str = ".plimsoll-files";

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

    pub fn heading(self) -> &'static str {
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

/// Whether `render` has written its files into this directory.
pub fn is_output_directory(directory: &Path) -> bool {
    directory.join(INDEX).is_file()
}
