//! The files of a new project, around the packages in its directory.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{Map, Node, to_yaml};
use plimsoll_source::scaffold;

use super::file::{API_VERSION, FILE_NAME, KIND};

/// How far below the project's directory packages are looked for, as in `charts/web`.
const SEARCH_DEPTH: usize = 2;

const ADVICE: &str = "\
# What a values file whose name ends in .j2 can read, as {{ vars.domain }}.
# vars: {domain: example.test}

# One for each cluster, chosen with -e.
# environments:
#   staging: {context: staging}
#   prod: {context: prod, vars: {domain: example.com}}

# Any key of a release.
defaults:
  createNamespace: true
";

/// Each file's path below the project's directory, and its content.
pub struct Starter(Vec<(String, Vec<u8>)>);

impl Starter {
    /// A release for each package in `directory`, or else for a new one.
    pub fn of_directory(directory: &Path, vfs: &dyn Vfs) -> Self {
        let (mut packages, mut files) = (Vec::new(), Vec::new());
        find_packages(vfs, directory, Path::new("."), &mut packages);
        if packages.is_empty() {
            let starter = scaffold::starter("web");
            files.extend(starter.iter().map(|(path, bytes)| (format!("web/{path}"), bytes.to_vec())));
            packages.push("./web".into());
        }
        let mut releases = Map::new();
        for package in packages {
            let wanted = scaffold::name_for(&directory.join(&package));
            let mut names = [wanted.clone()].into_iter().chain((2..).map(|number| format!("{wanted}-{number}")));
            let name = names.find(|name| !releases.contains_key(name)).unwrap_or_default();
            let entry = Node::map([("package", package.display().to_string()), ("namespace", name.clone())]);
            releases.insert(name, entry);
        }
        files.insert(0, (FILE_NAME.into(), project_text(directory, releases).into_bytes()));
        Self(files)
    }

    /// Writes nothing if one of the files exists. Returns their paths.
    pub fn write(&self, directory: &Path) -> Result<Vec<PathBuf>> {
        let below = directory.strip_prefix(".").unwrap_or(directory);
        let paths: Vec<PathBuf> = self.0.iter().map(|(name, _)| below.join(name)).collect();
        if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
            let message = format!("{} exists already, so nothing was written", taken.display());
            return Err(Diagnostic::error(Code::OutputDirectory, message).help("name another directory"));
        }
        for (path, (_, bytes)) in paths.iter().zip(&self.0) {
            let created = path.parent().map_or(Ok(()), fs::create_dir_all);
            let written = created.and_then(|()| fs::File::create_new(path)?.write_all(bytes));
            written.map_err(|error| Diagnostic::io("write", path, &error))?;
        }
        Ok(paths)
    }
}

pub fn is_package_directory(vfs: &dyn Vfs, path: &Path) -> bool {
    vfs.is_directory(path) && crate::pipeline::is_package(vfs, path)
}

fn project_text(directory: &Path, releases: Map) -> String {
    let name = scaffold::name_for(directory);
    let heading = to_yaml(&Node::map([("apiVersion", API_VERSION), ("kind", KIND), ("name", &name)]));
    let releases = to_yaml(&Node::map([("releases", releases)]));
    format!("{heading}\n{ADVICE}\n{releases}")
}

/// Adds the packages at or below `path`, which starts from `top`. What is inside a package belongs to it.
fn find_packages(vfs: &dyn Vfs, top: &Path, path: &Path, found: &mut Vec<PathBuf>) {
    if is_package_directory(vfs, &top.join(path)) {
        return found.push(path.to_owned());
    }
    let mut entries = vfs.read_dir(&top.join(path)).unwrap_or_default();
    entries.retain(|it| it.is_directory && !it.is_link && !it.name.as_encoded_bytes().starts_with(b"."));
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    for entry in entries.iter().filter(|_| path.components().count() <= SEARCH_DEPTH) {
        find_packages(vfs, top, &path.join(&entry.name), found);
    }
}
