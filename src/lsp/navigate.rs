//! Goes from a value to its default, and to the template lines that read it.

use std::path::{Component, PathBuf};

use lsp_types::{Location, Position};
use plimsoll_core::diagnostic::{Path, PathStep, Span};
use plimsoll_core::yaml::{Map, Node};
use plimsoll_render::package::{Digest, Native, Package};
use plimsoll_render::values::ValueReads;

use super::cursor::values_reference;
use super::discovery::is_in;
use super::document::{OpenDocument, real_path, underline, uri_of};
use super::subject::Described;
use super::workspace::Workspace;

impl Workspace {
    /// The default. From the default itself, or from a key that has none, the templates.
    pub fn definition(&self, document: &OpenDocument, position: Position) -> Option<Vec<Location>> {
        let subject = self.subject(document, position)?;
        let (key, Described::Values(package, outline)) = (subject.key(document), &subject.about) else { return None };
        let default = outline.value.at(&key).and_then(|info| info.default_span).filter(|it| !is_in(it, &document.path));
        Some(self.locations(&default.map_or_else(|| readers(package, &key), |span| vec![span])))
    }

    pub fn references(&self, document: &OpenDocument, position: Position) -> Option<Vec<Location>> {
        let subject = self.subject(document, position)?;
        let Described::Values(package, _) = &subject.about else { return None };
        Some(self.locations(&readers(package, &subject.key(document))))
    }

    fn locations(&self, spans: &[Span]) -> Vec<Location> {
        let locate = |span: &Span| {
            let path = PathBuf::from(span.source().name());
            match self.files.get(&real_path(&path)) {
                Some(open) => Some(Location::new(open.uri.clone(), open.underline(span))),
                None if path.is_absolute() && path.is_file() => Some(Location::new(uri_of(&path)?, underline(span))),
                None => Some(Location::new(uri_of(&self.copy_of(span)?)?, underline(span))),
            }
        };
        spans.iter().filter_map(locate).collect()
    }

    /// A file of an archive or of a remote package, where an editor can open it.
    fn copy_of(&self, span: &Span) -> Option<PathBuf> {
        let top = self.copies.get_or_init(|| tempfile::Builder::new().prefix("plimsoll-").tempdir().ok()).as_ref()?;
        let (source, mut names) = (span.source(), std::path::Path::new(span.source().name()).components());
        let Some(Component::Normal(name)) = names.next_back() else { return None };
        let copy = top.path().join(&Digest::of(source.text()).hex()[..12]).join(name);
        (copy.exists() || plimsoll_source::write_file(&copy, source.text().as_bytes()).is_ok()).then_some(copy)
    }
}

/// A key inside a value that the templates take whole is read where that value is.
fn readers(package: &Package, key: &Path) -> Vec<Span> {
    let mut paths = std::iter::successors(Some(key.clone()), Path::parent).filter(|path| !path.is_root());
    let mut first_found =
        |find: &dyn Fn(&Path) -> Vec<Span>| paths.by_ref().map(|it| find(&it)).find(|it| !it.is_empty());
    match package {
        Package::Chart(chart) => {
            // Only a subchart that is given values is followed.
            let above = key.parent().unwrap_or_default();
            let names = above.steps().iter().map_while(|it| if let PathStep::Key(key) = it { Some(key) } else { None });
            let mut given = Node::from(Map::new());
            *names.fold(&mut given, |node, name| node.slot(name)).slot("") = "".into();
            ValueReads::of(chart, &given).and_then(|reads| first_found(&|path| reads.places(path)))
        }
        Package::Native(native) => first_found(&|path| mentions(native, path)),
        Package::Plain(_) => None,
    }
    .unwrap_or_default()
}

/// Where a Jinja template spells the path out.
fn mentions(native: &Native, path: &Path) -> Vec<Span> {
    let (spelled, mut spans) = (format!("values.{path}"), Vec::new());
    for source in native.files.under("templates").filter_map(|name| native.files.source(name).ok().flatten()) {
        let ranges = source.text().match_indices(&spelled).map(|(start, _)| start..start + spelled.len());
        let is_whole = |end: usize| values_reference(source.text(), end).is_some_and(|(_, word)| word.end == end);
        spans.extend(ranges.filter(|range| is_whole(range.end)).map(|range| source.span(range)));
    }
    spans
}
