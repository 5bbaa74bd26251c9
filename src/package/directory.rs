//! Reads a package from a directory, following only the links that stay inside it.

use std::fs;
use std::path::{Path, PathBuf};

use super::files::{Budget, Files, is_manifest};
use super::ignore::Ignore;
use crate::diagnostic::{Diagnostic, Result, Source};

/// What a package of ours is made of. It may share its directory with anything else.
const NATIVE: [&str; 8] =
    ["package.yaml", "values.yaml", "values.schema.json", "README.md", "crds", "schemas", "templates", "examples"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Confined,
    /// For the user's own manifests, which kubectl would read through any link.
    Anywhere,
}

/// Reads the files that a package of this directory's kind consists of. `manifest_links` applies to plain manifests.
pub fn read(directory: &Path, name: &str, manifest_links: Links, budget: &mut Budget) -> Result<Files> {
    if directory.join("package.yaml").exists() {
        let is_part = |path: &str| path.split('/').next().is_some_and(|first| NATIVE.contains(&first));
        walk(directory, name, Links::Confined, budget, &|path, _| is_part(path) && !is_hidden(path))
    } else if directory.join("Chart.yaml").exists() {
        let rules = walk(directory, name, Links::Confined, budget, &|path, _| path == ".helmignore")?;
        let ignore = Ignore::parse(rules.source(".helmignore")?.as_ref())?;
        walk(directory, name, Links::Confined, budget, &|path, is_directory| !ignore.matches(path, is_directory))
    } else {
        manifests(directory, name, manifest_links, budget)
    }
}

pub fn manifests(directory: &Path, name: &str, links: Links, budget: &mut Budget) -> Result<Files> {
    walk(directory, name, links, budget, &|path, is_directory| !is_hidden(path) && (is_directory || is_manifest(path)))
}

/// Takes a path in the package, and whether it is a directory.
type Filter<'a> = &'a dyn Fn(&str, bool) -> bool;

fn walk(directory: &Path, name: &str, links: Links, budget: &mut Budget, wanted: Filter) -> Result<Files> {
    let top = directory.canonicalize().map_err(|error| Diagnostic::io("read", directory, &error))?;
    let mut walk = Walk { top: &top, links, budget, files: Files::new(name), open: Vec::new() };
    walk.directory(&top, "", wanted)?;
    Ok(walk.files)
}

fn is_hidden(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with('.'))
}

struct Walk<'a> {
    top: &'a Path,
    links: Links,
    budget: &'a mut Budget,
    files: Files,
    /// The real paths of the directories being read, to find loops.
    open: Vec<PathBuf>,
}

impl Walk<'_> {
    fn directory(&mut self, real: &Path, prefix: &str, wanted: Filter) -> Result<()> {
        let shown = PathBuf::from(self.files.name(prefix));
        if self.open.iter().any(|open| open == real) {
            let message = format!("{} is a link to a directory that holds it", shown.display());
            return Err(Diagnostic::error("unsafe-path", message).help("remove the link"));
        }
        self.open.push(real.to_owned());
        let unreadable = |error| Diagnostic::io("read", &shown, &error);
        for entry in fs::read_dir(real).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let kind = entry.file_type().map_err(unreadable)?;
            let is_directory = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
            // Emacs marks a file that is being edited with a link, `.#NAME`, that leads nowhere.
            let is_lock = kind.is_symlink() && entry.file_name().as_encoded_bytes().starts_with(b".#");
            if entry.file_name() == ".git" || is_lock || !wanted(&path, is_directory) {
                continue;
            }
            let target = if kind.is_symlink() { self.follow(&entry.path(), &path)? } else { entry.path() };
            if is_directory {
                self.budget.charge(self.files.root(), 0)?;
                self.directory(&target, &format!("{path}/"), wanted)?;
            } else {
                self.file(&target, path)?;
            }
        }
        self.open.pop();
        Ok(())
    }

    fn file(&mut self, real: &Path, path: String) -> Result<()> {
        let metadata = real.metadata().map_err(|error| Diagnostic::io("read", real, &error))?;
        if !metadata.is_file() {
            return Err(Diagnostic::error("unsafe-path", format!("{} is not a regular file", self.files.name(&path)))
                .help("move it out of the package"));
        }
        self.budget.charge(self.files.root(), metadata.len())?;
        self.files.insert(path, Source::read_bytes(real)?);
        Ok(())
    }

    fn follow(&self, link: &Path, path: &str) -> Result<PathBuf> {
        let name = self.files.name(path);
        let target = link.canonicalize().map_err(|error| Diagnostic::io("follow the link", name.as_ref(), &error))?;
        if self.links == Links::Confined && !target.starts_with(self.top) {
            return Err(Diagnostic::error("unsafe-path", format!("{name} is a link to something outside the package"))
                .help("copy it in; for a subchart, name it as a file:// dependency and run `plimsoll vendor`"));
        }
        Ok(target)
    }
}
