//! Finds the files that a helmfile is made of, and those that it names.

use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity};
use plimsoll_core::vfs::{Vfs, join_lexically};
use plimsoll_core::yaml::Node;
use plimsoll_render::package::glob::Glob;

use super::{form, keys};
use crate::project::file::{API_VERSION, FILE_NAME};

pub const USUAL_NAMES: [&str; 3] = ["helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.d"];
const ENDINGS: [&str; 4] = [".yaml", ".yml", ".yaml.gotmpl", ".yml.gotmpl"];
/// The most paths that one pattern may match.
const MAX_MATCHES: usize = 10_000;

/// Whether `-p` means a helmfile.
pub fn is_helmfile(path: &Path, vfs: &dyn Vfs) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if vfs.is_directory(path) {
        let has = |name: &str| vfs.exists(&path.join(name));
        return !has(FILE_NAME) && (name.starts_with("helmfile") || USUAL_NAMES.into_iter().any(has));
    }
    // A pipe can be read only once.
    let is_candidate = vfs.is_file(path) && name != FILE_NAME;
    let Some(source) = is_candidate.then(|| vfs.source(path).ok()).flatten() else { return false };
    let has =
        |key: &str| source.text().lines().any(|line| line.strip_prefix(key).is_some_and(|it| it.starts_with(':')));
    let mut lines = source.text().lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    // Our own project holds its releases in a map.
    let lists_releases = source.text().contains("releases: [")
        || (lines.any(|line| line == "releases:") && lines.next().is_some_and(|line| line.starts_with(['-', '{'])));
    let is_named = name.starts_with("helmfile") || name.ends_with(".gotmpl");
    let has_its_keys = lists_releases || ["helmfiles", "bases", "helmDefaults", "repositories"].into_iter().any(has);
    if is_named { !source.text().contains(API_VERSION) } else { has_its_keys && !has("apiVersion") && !has("kind") }
}

/// `path`, or the helmfile or `helmfile.d` in it.
pub fn main_file(path: &Path, vfs: &dyn Vfs) -> PathBuf {
    let usual = USUAL_NAMES.iter().map(|name| join_lexically(path, name)).find(|path| vfs.exists(path));
    usual.unwrap_or_else(|| path.to_owned())
}

/// `path`, or the helmfiles in that directory in the order of their names.
pub fn state_files(path: &Path, vfs: &dyn Vfs) -> Result<Vec<PathBuf>> {
    if !vfs.is_directory(path) {
        return Ok(vec![path.to_owned()]);
    }
    let entries = vfs.read_dir(path).map_err(|error| Diagnostic::io("read", path, &error))?;
    let names = entries.into_iter().filter(|entry| !entry.is_directory).map(|entry| entry.name);
    let names = names.filter(|name| ENDINGS.iter().any(|ending| name.to_string_lossy().ends_with(ending)));
    let mut files = Vec::from_iter(names.map(|name| join_lexically(path, name)));
    files.sort();
    if files.is_empty() {
        let error = Diagnostic::error(Code::ProjectFile, format!("{} holds no helmfile", path.display()));
        return Err(error.help(format!("their names end in {}", ENDINGS.join(", "))));
    }
    Ok(files)
}

pub fn directory_of(file: &Path) -> PathBuf {
    join_lexically(file, "..")
}

/// What exists of `pattern`, sorted.
pub fn glob(vfs: &dyn Vfs, directory: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let literal = join_lexically(directory, pattern);
    if vfs.exists(&literal) {
        return Ok(vec![literal]);
    }
    let mut paths = vec![if pattern.starts_with('/') { PathBuf::from("/") } else { directory.to_owned() }];
    for part in pattern.split('/').filter(|part| !part.is_empty()) {
        let Some(glob) = part.contains(['*', '?', '[']).then(|| Glob::shell(part)).flatten() else {
            paths.iter_mut().for_each(|path| *path = join_lexically(path, part));
            continue;
        };
        let matches = paths.iter().flat_map(|path| {
            let entries = vfs.read_dir(path).unwrap_or_default().into_iter();
            entries.filter(|it| glob.matches(&it.name.to_string_lossy())).map(move |it| join_lexically(path, it.name))
        });
        paths = matches.take(MAX_MATCHES + 1).collect();
        if paths.len() > MAX_MATCHES {
            return Err(Diagnostic::error(Code::Limit, format!("{pattern} matches more than {MAX_MATCHES} files")));
        }
    }
    paths.retain(|path| vfs.exists(path));
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

/// The files that `entry` names. `handler` is the `missingFileHandler` that says what to do if there are none.
pub fn named(
    vfs: &dyn Vfs,
    directory: &Path,
    entry: &Node,
    handler: &Node,
    found: &mut Diagnostics,
) -> Result<Vec<PathBuf>> {
    let pattern = form::scalar_text("a path", entry)?;
    if pattern.contains("://") || pattern.contains("::") {
        let error = keys::not_read(Severity::Error, "a remote file", entry.span());
        return Err(error.help("copy the file into the repository, and name it by its path"));
    }
    if pattern.is_empty() {
        return Err(form::invalid("a path is empty", entry));
    }
    let paths = glob(vfs, directory, &pattern).map_err(|error| error.at(entry.span()))?;
    let missing = || format!("there is no file {}", join_lexically(directory, &pattern).display());
    match form::scalar_text("missingFileHandler", handler)?.as_str() {
        "" | "Error" if paths.is_empty() => {
            let help = "correct the path, or allow it to be missing with `missingFileHandler: Warn`";
            return Err(Diagnostic::error(Code::Io, missing()).at(entry.span()).help(help));
        }
        "Warn" if paths.is_empty() => {
            let warning = Diagnostic::warning(Code::Io, format!("{}, so it is skipped", missing()));
            found.push(warning.at(entry.span()).help("`missingFileHandler: Debug` skips it silently"));
        }
        "" | "Error" | "Warn" | "Info" | "Debug" => {}
        _ => return Err(form::invalid("missingFileHandler must be Error, Warn, Info or Debug", handler)),
    }
    Ok(paths)
}
