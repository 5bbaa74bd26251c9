//! Reads objects from what a chart prints and from its `crds/`, as leniently as Helm does.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source, Span};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{Dialect, Node};
use plimsoll_core::{parallel, yaml};

use crate::package::chart::{Chart, Instance};

const MAX_DOCUMENTS: usize = 200_000;
const MAX_VALUES: usize = 4_000_000;
const MAX_BYTES: usize = 128 << 20;

/// A text, and the name of the file that its objects are said to come from, by which `--show-only` knows them.
pub struct Named {
    pub name: String,
    pub source: Arc<Source>,
}

/// Counts all that a render reads: each document may be small, and still hold aliases that expand.
#[derive(Default)]
pub struct Reader {
    values: AtomicUsize,
    bytes: AtomicUsize,
}

impl Reader {
    /// The objects in each template's output.
    pub fn printed(&self, outputs: &[Named], diagnostics: &mut Diagnostics) -> Vec<Vec<Object>> {
        let parts =
            outputs.iter().enumerate().flat_map(|(at, output)| split(output.source.text()).map(move |part| (at, part)));
        let parts: Vec<_> = parts.take(MAX_DOCUMENTS + 1).collect();
        if parts.len() > MAX_DOCUMENTS {
            diagnostics.push(limit_error());
            return Vec::new();
        }
        let read_part = |(at, part): &(usize, Range<usize>)| self.read(|| excerpt(&outputs[*at], part.clone()));
        let read = parallel::map_by_size(&parts, |(_, part)| part.len(), read_part);
        let mut objects = vec![Vec::new(); outputs.len()];
        for ((at, _), found) in parts.iter().zip(self.gather(read, diagnostics)) {
            objects[*at].extend(found);
        }
        objects
    }

    /// The objects in the `crds/` of a chart and its subcharts. As in Helm, the first of each name counts.
    pub fn crds(&self, root: &Instance, diagnostics: &mut Diagnostics) -> Vec<Object> {
        let mut files = Vec::new();
        diagnostics.accept(crd_files(root, &root.chart.files.name(""), &mut HashSet::new(), &mut files));
        let bytes = |file: &Named| file.source.text().len();
        let read = parallel::map_by_size(&files, bytes, |file| {
            let is_renamed = file.name != file.source.name();
            self.read(|| if is_renamed { excerpt(file, 0..file.source.text().len()) } else { Arc::clone(&file.source) })
        });
        let (mut crds, mut positions) = (Vec::<Object>::new(), HashMap::new());
        for crd in self.gather(read, diagnostics).into_iter().flatten() {
            match crds.get(*positions.entry(crd.id()).or_insert(crds.len())) {
                None => crds.push(crd),
                Some(first) if *first == crd => {}
                Some(first) => diagnostics.push(
                    Diagnostic::warning(Code::DuplicateObject, "the chart defines it twice, and this one is ignored")
                        .at(crd.span())
                        .object(&crd)
                        .related(first.span(), "this one is used"),
                ),
            }
        }
        crds
    }

    fn read(&self, source: impl FnOnce() -> Arc<Source>) -> (Vec<Object>, Diagnostics) {
        let mut found = Diagnostics::new();
        if self.is_over_limit() {
            return (Vec::new(), found);
        }
        let documents = yaml::read_file(&source(), Dialect::Manifest, &mut found);
        let mut documents = documents.unwrap_or_else(|error| {
            // Reaching a limit is slow, so stop after the first file that does.
            self.values.fetch_add(if error.code == Code::Limit { MAX_VALUES + 1 } else { 0 }, Ordering::Relaxed);
            found.push(error);
            Vec::new()
        });
        for (values, bytes) in documents.iter().map(Node::size) {
            self.values.fetch_add(values, Ordering::Relaxed);
            self.bytes.fetch_add(bytes, Ordering::Relaxed);
        }
        found.retain(|warning| !is_harmless(warning));
        documents.retain(|document| !is_empty_list(document));
        (Object::from_documents(documents, &mut found), found)
    }

    fn gather(&self, read: Vec<(Vec<Object>, Diagnostics)>, diagnostics: &mut Diagnostics) -> Vec<Vec<Object>> {
        let (objects, found): (Vec<_>, Vec<_>) = read.into_iter().unzip();
        let mut found = found.into_iter().flatten();
        if self.is_over_limit() {
            diagnostics.push(found.find(|error| error.code == Code::Limit).unwrap_or_else(limit_error));
            return Vec::new();
        }
        diagnostics.extend(found);
        objects
    }

    fn is_over_limit(&self) -> bool {
        self.values.load(Ordering::Relaxed) > MAX_VALUES || self.bytes.load(Ordering::Relaxed) > MAX_BYTES
    }
}

fn limit_error() -> Diagnostic {
    let message =
        format!("the chart gives more than {MAX_DOCUMENTS} documents, {MAX_VALUES} values or {} MiB", MAX_BYTES >> 20);
    Diagnostic::error(Code::Limit, message).help("split the release into several")
}

/// A subchart's files go by its name in the release, not by their place on disk; its aliases add nothing.
fn crd_files(
    instance: &Instance,
    prefix: &str,
    seen: &mut HashSet<*const Chart>,
    found: &mut Vec<Named>,
) -> Result<()> {
    let files = &instance.chart.files;
    if seen.insert(instance.chart) {
        let named = |source: Arc<Source>| Named { name: source.name().replacen(&files.name(""), prefix, 1), source };
        found.extend(files.manifests("crds")?.into_iter().map(named));
    }
    instance
        .children
        .iter()
        .try_for_each(|child| crd_files(child, &format!("{prefix}charts/{}/", child.name), seen, found))
}

/// The documents of a template's output, each as a text of its own. As in helm-unittest, the last gets no line end
/// that it lacks, which decides how a block of text there ends.
pub fn cut(source: &Arc<Source>) -> Result<Vec<Arc<Source>>> {
    let named = Named { name: source.name().to_owned(), source: Arc::clone(source) };
    let own = |part: Range<usize>| match part.end == source.text().len() {
        true => Source::generated(source.name(), source.text()[part.clone()].to_owned(), vec![(0, source.span(part))]),
        false => excerpt(&named, part),
    };
    let parts = Vec::from_iter(split(source.text()).take(MAX_DOCUMENTS + 1).map(own));
    if parts.len() > MAX_DOCUMENTS { Err(limit_error()) } else { Ok(parts) }
}

/// Helm cuts at every line that starts with `---`, even where `{{-` has pulled the next line up against it.
fn split(text: &str) -> impl Iterator<Item = Range<usize>> {
    const CUT: &str = "\n---";
    let mut start = text.len() - text.trim_start().strip_prefix("---").unwrap_or(text).len();
    let first = start;
    let cuts = memchr::memmem::find_iter(&text.as_bytes()[first..], CUT).map(move |at| first + at);
    let documents = cuts.chain([text.len()]).map(move |end| {
        let part = &text[start..end];
        let document =
            end - part.trim_start().len()..if end == text.len() { end } else { start + part.trim_end().len() };
        start = end + CUT.len();
        document
    });
    documents.filter(|document| !document.is_empty())
}

/// A part of a text, with the line end that Helm adds, whose positions lead back to the whole.
fn excerpt(Named { name, source }: &Named, range: Range<usize>) -> Arc<Source> {
    let (part, last) = (source.span(range.clone()), source.span(range.end.saturating_sub(1)..range.end));
    Source::generated(name, [part.text(), "\n"].concat(), vec![(0, part), (range.len(), last)])
}

/// Charts often print a label twice, with the same value.
fn is_harmless(warning: &Diagnostic) -> bool {
    let line = |span: &Span| span.whole_line().text().replace(['"', '\''], "");
    let is_repeat = |(again, (first, _)): (&Span, &(Span, String))| {
        line(again) == line(first)
            && !line(again).trim_end().ends_with([':', '|', '>', '-'])
            && again.line() != first.line()
    };
    warning.code == Code::DuplicateKey && warning.span.as_ref().zip(warning.related.first()).is_some_and(is_repeat)
}

/// What a `range` over nothing leaves of a `ConfigMapList`.
fn is_empty_list(document: &Node) -> bool {
    document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
        && document.get("items").is_some_and(Node::is_null)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn documents_are_cut_where_helm_cuts_them() {
        let text = "\n ---\na: 1  \n\n---b: 2\n---\n---\n# c\n--- \n  d: |\n   ---\n\n";
        let documents: Vec<_> = split(text).map(|range| &text[range]).collect();
        assert_eq!(documents, ["a: 1", "b: 2", "# c", "d: |\n   ---\n\n"]);
    }

    #[test]
    fn only_a_duplicate_key_that_loses_something_is_reported() {
        let warnings = |labels: &str| {
            let text = format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  labels:\n{labels}");
            let mut diagnostics = Diagnostics::new();
            let output = Named { name: "t".into(), source: Source::file("t", text) };
            assert_eq!(Reader::default().printed(&[output], &mut diagnostics).concat().len(), 1);
            diagnostics.len()
        };
        assert_eq!(warnings("    a: b\n    a: \"b\"\n"), 0);
        assert_eq!(warnings("    a: b\n    a: c\n"), 1);
        assert_eq!(warnings("    a: b\n  labels:\n    c: d\n"), 1);
    }
}
