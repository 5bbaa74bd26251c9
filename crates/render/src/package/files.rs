//! A package's files, held in memory so that nothing after loading does I/O.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use plimsoll_core::budget;
use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Source};
use plimsoll_core::vfs::FileContents;
use plimsoll_core::yaml::Node;

const MAX_BYTES: usize = 100 << 20;
const MAX_FILES: usize = 20_000;
const MAX_DEPENDENCIES: usize = 200;
const BYTES_PER_VALUE: u64 = 64;
/// A template's tree can be fifty times the size of its text.
const MAX_PARSED_BYTES: usize = 4 << 20;

/// Paths are relative to the package and use `/`.
#[derive(Clone, Debug, Default)]
pub struct Files {
    /// How the user knows the package's top, such as `./chart` or `builtin:awx`.
    root: String,
    contents: BTreeMap<String, FileContents>,
    /// The directories that were read from elsewhere, each with how the user knows it.
    mounts: BTreeMap<String, String>,
}

impl Files {
    pub fn new(root: impl Into<String>) -> Self {
        Self { root: root.into(), ..Self::default() }
    }

    /// Builds a package for a test or a fuzzer, in any crate, from paths and their texts.
    #[doc(hidden)]
    pub fn of(files: &[(&str, &str)]) -> Self {
        let contents = files.iter().map(|(path, text)| (path.to_string(), text.as_bytes().into())).collect();
        Self { contents, ..Self::new("package") }
    }

    pub fn insert(&mut self, path: impl Into<String>, bytes: impl Into<FileContents>) {
        self.contents.insert(path.into(), bytes.into());
    }

    pub fn remove(&mut self, path: &str) {
        self.contents.remove(path);
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.contents.retain(|path, _| keep(path));
    }

    /// Adds another tree as `directory`. Diagnostics still call its files by their own names.
    pub fn mount(&mut self, directory: &str, other: Self) {
        self.contents.extend(other.contents.into_iter().map(|(path, bytes)| (format!("{directory}/{path}"), bytes)));
        self.mounts.extend(other.mounts.into_iter().map(|(path, root)| (format!("{directory}/{path}"), root)));
        self.mounts.insert(directory.into(), other.root);
    }

    pub fn root(&self) -> &str {
        &self.root
    }

    pub fn get(&self, path: &str) -> Option<&FileContents> {
        self.contents.get(path)
    }

    /// Every file, sorted by path.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &FileContents)> {
        self.contents.iter().map(|(path, bytes)| (path.as_str(), bytes))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.contents.keys().map(String::as_str)
    }

    /// The whole paths of the files at any depth below `directory`, sorted. The top is `""`.
    pub fn under<'a>(&'a self, directory: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
        let from = self.contents.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        from.map(|(path, _)| path.as_str()).take_while(move |path| path.starts_with(&prefix))
    }

    /// The files below `directory`, as a tree of their own.
    pub fn subtree(&self, directory: &str) -> Self {
        let relative = |path: &str| Some((path.get(directory.len() + 1..)?.to_owned(), self.get(path)?.clone()));
        let mounts = self.mounts.iter().filter_map(|(path, root)| {
            Some((path.strip_prefix(directory)?.strip_prefix('/')?.to_owned(), root.clone()))
        });
        let contents = self.under(directory).filter_map(relative).collect();
        Self { root: self.name(directory), contents, mounts: mounts.collect() }
    }

    /// What to call a file in a diagnostic.
    pub fn name(&self, path: &str) -> String {
        for (directory, root) in self.mounts.iter().rev() {
            if let Some(rest) = path.strip_prefix(directory).filter(|rest| rest.is_empty() || rest.starts_with('/')) {
                return format!("{root}{rest}");
            }
        }
        match self.root.trim_end_matches('/') {
            "." => path.to_owned(),
            root => format!("{root}/{path}"),
        }
    }

    /// A file's decoded text, if the file exists.
    pub fn source(&self, path: &str) -> Result<Option<Arc<Source>>> {
        self.get(path).map(|bytes| Source::of_contents(self.name(path), bytes)).transpose()
    }

    /// The YAML and JSON files at any depth below `directory`, sorted.
    pub fn manifests(&self, directory: &str) -> Result<Vec<Arc<Source>>> {
        self.under(directory)
            .filter(|path| is_manifest(path))
            .filter_map(|path| self.source(path).transpose())
            .collect()
    }
}

pub fn is_manifest(path: &str) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// What one package has taken so far, with the archives nested in it.
#[derive(Debug, Default)]
pub struct PackageBudget {
    bytes: u64,
    files: usize,
    parsed_bytes: usize,
    dependencies: usize,
    /// The headers and padding of its archives.
    pub(super) overhead_bytes: u64,
}

impl PackageBudget {
    /// Counts one more entry, before it is read.
    pub fn charge(&mut self, package: &str, bytes: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        self.files += 1;
        self.check(package)?;
        budget::add_data(0, bytes as usize);
        budget::check()
    }

    /// Counts a tree that was read from a file, since aliases and short lines make many values of few bytes.
    pub fn charge_values(&mut self, package: &str, tree: &Node) -> Result<()> {
        self.bytes += tree.size().0 as u64 * BYTES_PER_VALUE;
        self.check(package)
    }

    /// Whether the tree of one more template may stay in memory between renders.
    pub(super) fn may_keep_parsed(&mut self, bytes: usize) -> bool {
        self.parsed_bytes += bytes;
        self.parsed_bytes <= MAX_PARSED_BYTES
    }

    /// Counts one more use of a Jinja package's dependency, at any depth.
    pub fn charge_dependency(&mut self) -> Result<()> {
        self.dependencies += 1;
        let message = format!("the package uses more than {MAX_DEPENDENCIES} dependencies");
        (self.dependencies <= MAX_DEPENDENCIES).then_some(()).ok_or_else(|| Diagnostic::error(Code::Limit, message))
    }

    fn check(&self, package: &str) -> Result<()> {
        if self.bytes <= MAX_BYTES as u64 && self.files <= MAX_FILES {
            return Ok(());
        }
        let message = format!("{package} holds more than {} MiB or {MAX_FILES} files", MAX_BYTES >> 20);
        Err(Diagnostic::error(Code::Limit, message)
            .help("remove what it does not need; a chart can list that in .helmignore"))
    }
}

#[cfg(test)]
mod tests {
    use super::Files;

    #[test]
    fn a_directory_does_not_take_in_its_neighbours() {
        let files = Files::of(&[("crds.md", ""), ("crds/a.yaml", ""), ("crds/b/c.yml", ""), ("crds2/d.yaml", "")]);
        assert_eq!(files.under("crds").collect::<Vec<_>>(), ["crds/a.yaml", "crds/b/c.yml"]);
        assert_eq!(files.subtree("crds").name("a.yaml"), "package/crds/a.yaml");
        assert_eq!(files.subtree("crds").paths().collect::<Vec<_>>(), ["a.yaml", "b/c.yml"]);
    }
}
