//! Keeps track of which packages read a file, since a key that one does not know may be right for another.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Diagnostic, Span};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::Node;
use plimsoll_render::values::ValuesLayer;
use plimsoll_source::Disk;

use crate::pipeline::{PatchInput, ReleaseSpec};

/// A reference to a package, with its repository and its version.
type PackageId = (String, Option<String>, Option<String>);

/// A package that reports a mistake, with its advice.
type MistakeReport = (PackageId, Option<String>);

#[derive(Default)]
pub struct FileReaders {
    readers: HashMap<PathBuf, Vec<Reader>>,
    /// By file and offset: what the packages report there.
    reports: HashMap<(PathBuf, usize), Vec<MistakeReport>>,
    manifests: Vec<PathBuf>,
    real_paths: HashMap<PathBuf, PathBuf>,
}

struct Reader {
    /// What a message calls it.
    name: String,
    package: PackageId,
    /// Where the keys and values that it reads start. `None` for all of the file.
    offsets: Option<HashSet<usize>>,
}

impl FileReaders {
    /// Adds a release, with what checking it has found.
    pub fn add<'d>(&mut self, name: &str, spec: &ReleaseSpec, found: impl IntoIterator<Item = &'d Diagnostic>) {
        let package = (spec.package.clone(), spec.source.repo.clone(), spec.source.version.clone());
        let (mut files, mut parts) = (Vec::from_iter(spec.values.files.iter().map(PathBuf::from)), HashMap::new());
        files.extend(spec.values.files.iter().flat_map(|list| list.split(',')).map(PathBuf::from));
        for layer in &spec.values.layers {
            match layer {
                ValuesLayer::File(file) => files.push(file.into()),
                ValuesLayer::Inline(node) => add_offsets(node, &mut parts),
            }
        }
        for patch in &spec.patches {
            match patch {
                PatchInput::File(file) => files.push(file.clone()),
                PatchInput::Inline(node) => add_offsets(node, &mut parts),
            }
        }
        let parts = parts.into_iter().map(|(file, offsets)| (file, Some(offsets)));
        for (file, offsets) in files.into_iter().map(|file| (file, None)).chain(parts) {
            let (file, reader) =
                (self.real_path(&file), Reader { name: name.into(), package: package.clone(), offsets });
            self.readers.entry(file).or_default().push(reader);
        }
        for diagnostic in found.into_iter().filter(|found| !found.corrections.is_empty()) {
            let Some(span) = diagnostic.span.as_ref().map(Span::written) else { continue };
            let place = (self.real_path(span.source().name().as_ref()), span.range().start);
            self.reports.entry(place).or_default().push((package.clone(), diagnostic.help.clone()));
        }
    }

    /// Adds files and directories that are checked as they are.
    pub fn add_manifests(&mut self, paths: &[PathBuf]) {
        self.manifests.extend(paths.iter().filter_map(|path| Disk.canonicalize(path).ok()));
    }

    fn real_path(&mut self, path: &Path) -> PathBuf {
        let resolve = || Disk.canonicalize(path).unwrap_or_else(|_| path.to_owned());
        self.real_paths.entry(path.to_owned()).or_insert_with(resolve).clone()
    }

    /// Whether the user gave this very file as an input.
    pub(super) fn names(&self, file: &Path) -> bool {
        self.readers.contains_key(file)
            || self.manifests.iter().any(|path| path == file || Some(&**path) == file.parent())
    }

    /// Why a change at `span` may be wrong for another package than those that ask for it.
    pub fn objection(&self, file: &Path, span: &Span) -> Option<String> {
        let offset = span.range().start;
        let reports = self.reports.get(&(file.to_owned(), offset))?;
        let (first, advice) = reports.first()?;
        if reports.iter().any(|(package, other)| package != first && other != advice) {
            return Some("the packages that read it disagree on what was meant".into());
        }
        let reads_it = |reader: &&Reader| reader.offsets.as_ref().is_none_or(|offsets| offsets.contains(&offset));
        let mut readers = self.readers.get(file)?.iter().filter(reads_it);
        let other = readers.find(|reader| reports.iter().all(|(package, _)| *package != reader.package))?;
        Some(format!("{} reads it too, and it may be right there", other.name))
    }
}

fn add_offsets(values: &Node, offsets: &mut HashMap<PathBuf, HashSet<usize>>) {
    values.walk(&mut |_, node| {
        let keys = node.fields().filter_map(|(key, _)| node.key_span(key));
        for span in keys.chain(node.span()).map(Span::written) {
            offsets.entry(span.source().name().into()).or_default().insert(span.range().start);
        }
    });
}
