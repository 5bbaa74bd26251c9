//! Reads a package from a directory, following only the links that stay inside it.

mod named;

use std::path::{Path, PathBuf};

use named::NamedFiles;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::parallel;
use plimsoll_core::vfs::{FileContents, FileKind, Vfs};
use plimsoll_render::package::dependency::{self, DeclaredDependency};
use plimsoll_render::package::files::{Files, PackageBudget, is_manifest};

use super::ignore::Ignore;

/// What a package of ours is made of. It may share its directory with anything else.
const NATIVE: [&str; 8] =
    ["package.yaml", "values.yaml", "values.schema.json", "README.md", "crds", "schemas", "templates", "examples"];

/// Opening and reading a small file takes as long as parsing this many bytes.
const WORK_PER_FILE: usize = 1 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Confined,
    /// For the user's own manifests, which kubectl would read through any link.
    Anywhere,
}

/// Reads the files that a package of this directory's kind consists of. `manifest_links` applies to plain manifests.
pub fn read(
    vfs: &dyn Vfs,
    directory: &Path,
    name: &str,
    manifest_links: Links,
    budget: &mut PackageBudget,
) -> Result<Files> {
    if vfs.exists(&directory.join("package.yaml")) {
        native(vfs, directory, name, budget)
    } else if vfs.exists(&directory.join("Chart.yaml")) {
        let rules = walk(vfs, directory, name, Links::Confined, budget, &|path, _| path == ".helmignore")?;
        let ignore = Ignore::parse(rules.source(".helmignore")?.as_ref())?;
        walk(vfs, directory, name, Links::Confined, budget, &|path, is_directory| !ignore.matches(path, is_directory))
    } else {
        manifests(vfs, directory, name, manifest_links, budget)
    }
}

fn native(vfs: &dyn Vfs, directory: &Path, name: &str, budget: &mut PackageBudget) -> Result<Files> {
    let is_part = |path: &str| path.split('/').next().is_some_and(|first| NATIVE.contains(&first));
    let mut files = walk(vfs, directory, name, Links::Confined, budget, &|path, _| is_part(path) && !is_hidden(path))?;
    let named = NamedFiles::of(&files);
    let has_dependencies = !DeclaredDependency::all(&files, &mut Diagnostics::new()).is_empty();
    if has_dependencies || !named.is_empty() {
        let is_vendored = |path: &str| has_dependencies && dependency::holds(path) && !is_hidden(path);
        let is_wanted =
            |path: &str, is_directory| is_vendored(path) || (!is_part(path) && named.includes(path, is_directory));
        let more = walk(vfs, directory, name, Links::Confined, budget, &is_wanted)?;
        more.iter().for_each(|(path, bytes)| files.insert(path, bytes.clone()));
    }
    Ok(files)
}

/// Those of these files that are at the directory's top.
pub fn top_files(vfs: &dyn Vfs, directory: &Path, name: &str, wanted: &[&str]) -> Result<Files> {
    walk(vfs, directory, name, Links::Confined, &mut PackageBudget::default(), &|path, _| wanted.contains(&path))
}

pub fn manifests(
    vfs: &dyn Vfs,
    directory: &Path,
    name: &str,
    links: Links,
    budget: &mut PackageBudget,
) -> Result<Files> {
    walk(vfs, directory, name, links, budget, &|path, is_directory| {
        !is_hidden(path) && (is_directory || is_manifest(path))
    })
}

/// Takes a path in the package, and whether it is a directory.
type Filter<'a> = &'a dyn Fn(&str, bool) -> bool;

fn walk(
    vfs: &dyn Vfs,
    directory: &Path,
    name: &str,
    links: Links,
    budget: &mut PackageBudget,
    wanted: Filter,
) -> Result<Files> {
    let top = vfs.canonicalize(directory).map_err(|error| Diagnostic::io("read", directory, &error))?;
    let mut walk = Walk { vfs, top: &top, links, budget, files: Files::new(name), found: Vec::new(), open: Vec::new() };
    walk.directory(&top, "", wanted)?;
    let Walk { mut files, found, .. } = walk;
    let contents = parallel::map_by_size(&found, |_| WORK_PER_FILE, |(_, real)| vfs.read(real).map(FileContents::from));
    for ((path, _), contents) in found.into_iter().zip(contents) {
        files.insert(path, contents?);
    }
    Ok(files)
}

fn is_hidden(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with('.'))
}

struct Walk<'a> {
    vfs: &'a dyn Vfs,
    top: &'a Path,
    links: Links,
    budget: &'a mut PackageBudget,
    /// Empty until the walk ends, but it knows what to call each file.
    files: Files,
    /// The files to read: each one's path in the package, and its real path.
    found: Vec<(String, PathBuf)>,
    /// The real paths of the directories being read, to find loops.
    open: Vec<PathBuf>,
}

impl Walk<'_> {
    fn directory(&mut self, real: &Path, prefix: &str, wanted: Filter) -> Result<()> {
        let shown = PathBuf::from(self.files.name(prefix));
        if self.open.iter().any(|open| open == real) {
            let message = format!("{} is a link to a directory that holds it", shown.display());
            return Err(Diagnostic::error(Code::UnsafePath, message).help("remove the link"));
        }
        self.open.push(real.to_owned());
        for entry in self.vfs.read_dir(real).map_err(|error| Diagnostic::io("read", &shown, &error))? {
            let (path, is_directory) = (format!("{prefix}{}", entry.name.to_string_lossy()), entry.is_directory);
            // Emacs marks a file that is being edited with a link, `.#NAME`, that leads nowhere.
            let is_lock = entry.is_link && entry.name.as_encoded_bytes().starts_with(b".#");
            if entry.name == ".git" || is_lock || !wanted(&path, is_directory) {
                continue;
            }
            let place = real.join(&entry.name);
            let target = if entry.is_link { self.follow(&place, &path)? } else { place };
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
        let kind = self.vfs.kind(real).map_err(|error| Diagnostic::io("read", real, &error))?;
        let FileKind::File { bytes } = kind else {
            return Err(Diagnostic::error(
                Code::UnsafePath,
                format!("{} is not a regular file", self.files.name(&path)),
            )
            .help("move it out of the package"));
        };
        self.budget.charge(self.files.root(), bytes)?;
        self.found.push((path, real.to_owned()));
        Ok(())
    }

    fn follow(&self, link: &Path, path: &str) -> Result<PathBuf> {
        let name = self.files.name(path);
        let target =
            self.vfs.canonicalize(link).map_err(|error| Diagnostic::io("follow the link", name.as_ref(), &error))?;
        if self.links == Links::Confined && !target.starts_with(self.top) {
            return Err(Diagnostic::error(
                Code::UnsafePath,
                format!("{name} is a link to something outside the package"),
            )
            .help("copy it in; for a subchart, name it as a file:// dependency and run `plimsoll vendor`"));
        }
        Ok(target)
    }
}
