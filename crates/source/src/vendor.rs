//! Brings what a package depends on into its directory, so that rendering it needs no network.

mod dependencies;
mod lock;
mod packages;
mod pins;

use std::fmt;
use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use serde::Serialize;

use super::SourceOptions;
use super::cache::{FileMode, write_atomically};

/// What became of one file.
#[derive(Debug, Serialize)]
pub struct Vendored {
    pub outcome: FileChange,
    pub path: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FileChange {
    Written,
    Unchanged,
    Removed,
}

impl fmt::Display for Vendored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.outcome {
            FileChange::Written => "wrote",
            FileChange::Unchanged => "kept",
            FileChange::Removed => "removed",
        };
        write!(f, "{verb} {}", self.path.display())
    }
}

/// Paths are relative to the package.
enum Edit {
    Write(String, Vec<u8>),
    Keep(String),
    Remove(String),
}

impl Edit {
    fn path(&self) -> &str {
        let (Self::Write(path, _) | Self::Keep(path) | Self::Remove(path)) = self;
        path
    }
}

/// Changes nothing unless every download arrived and was verified.
pub fn vendor(directory: &Path, options: &SourceOptions, diagnostics: &mut Diagnostics) -> Vec<Vendored> {
    let in_place = |edits: Vec<Edit>| Vec::from_iter(edits.into_iter().map(|edit| (directory.to_owned(), edit)));
    let edits = if directory.join("package.yaml").exists() {
        pins::edits(directory, options, diagnostics).map(in_place).and_then(|mut edits| {
            edits.extend(packages::edits(directory, options, diagnostics)?);
            Ok(edits)
        })
    } else if directory.join("Chart.yaml").exists() {
        dependencies::edits(directory, options, diagnostics).map(in_place)
    } else {
        let message = format!("{} is not a directory with a package.yaml or a Chart.yaml", directory.display());
        Err(Diagnostic::error(Code::PackageNotFound, message)
            .help("`plimsoll init DIR --from PACKAGE` makes a local copy"))
    };
    let edits = diagnostics.accept(edits).filter(|_| !diagnostics.has_errors()).unwrap_or_default();
    edits.into_iter().map_while(|(directory, edit)| diagnostics.accept(perform(&directory, edit))).collect()
}

fn perform(directory: &Path, edit: Edit) -> Result<Vendored> {
    let path = directory.join(edit.path());
    if let Some(link) = path.parent().filter(|parent| *parent != directory && parent.is_symlink()) {
        return Err(
            Diagnostic::error(Code::UnsafePath, format!("{} is a link", link.display())).help("make it a directory")
        );
    }
    let outcome = match edit {
        Edit::Write(_, bytes) if std::fs::read(&path).is_ok_and(|old| old == bytes) => Ok(FileChange::Unchanged),
        Edit::Write(_, bytes) => write_atomically(&path, &bytes, FileMode::Usual).map(|()| FileChange::Written),
        Edit::Keep(_) => Ok(FileChange::Unchanged),
        Edit::Remove(_) => std::fs::remove_file(&path).map(|()| FileChange::Removed),
    };
    Ok(Vendored { outcome: outcome.map_err(|error| Diagnostic::io("change", &path, &error))?, path })
}
