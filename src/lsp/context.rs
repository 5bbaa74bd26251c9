//! What a diagnostic means for the open file, given the releases that use it.

use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Severity, Span};
use plimsoll_core::yaml::Node;
use plimsoll_render::values::ValuesLayer;

use super::discovery::{FileUse, in_package};
use crate::pipeline::fix::FileReaders;
use crate::project::ProjectRelease;

impl FileUse {
    fn releases(&self) -> impl Iterator<Item = &ProjectRelease> {
        self.environments.iter().flat_map(|(project, _)| project.selected())
    }

    /// Which packages read each values file, and what each has `found` there.
    pub fn readers(&self, found: &Diagnostics) -> FileReaders {
        let mut readers = FileReaders::default();
        for release in self.releases() {
            let own = found.iter().filter(|it| it.release.as_deref() == Some(release.key.as_str()));
            readers.add(&format!("the release {}", release.key), &release.spec, own);
        }
        readers
    }

    /// A wrong variable is reported where it is set. These are the keys that it has passed through, innermost first.
    pub fn keys_above(&self, diagnostic: &Diagnostic) -> Vec<Span> {
        let Some(target) = diagnostic.span.as_ref().map(Span::written) else { return Vec::new() };
        let releases = self.releases().filter(|it| diagnostic.release.as_deref() == Some(it.key.as_str()));
        let keys = releases.flat_map(|release| &release.spec.values.layers).filter_map(|layer| match layer {
            ValuesLayer::Inline(values) => keys_above(values, &target),
            ValuesLayer::File(_) => None,
        });
        keys.flatten().collect()
    }

    /// Whether it keeps some environment from being read, while the file is checked in another.
    pub fn stops_only_other_environments(&self, diagnostic: &Diagnostic) -> bool {
        let place = |it: &Diagnostic| it.span.as_ref().map(|span| span.written().to_string());
        let is_same = |it: &Diagnostic| it.code == diagnostic.code && place(it) == place(diagnostic);
        let mut unread = self.environments.iter().filter(|(project, _)| project.releases.is_empty());
        self.releases().next().is_some() && unread.any(|(_, found)| found.iter().any(is_same))
    }

    /// Nobody has asked for a check of a manifest that stands alone, so an unknown kind is no fault of it. One with no
    /// name is the configuration of some tool.
    pub fn soften_missing_schemas(&self, file: &Path, found: &mut Diagnostics) {
        let is_the_file = |it: &ProjectRelease| in_package(&it.spec, file) == Some(Path::new(""));
        if self.format.is_some() || !self.releases().any(is_the_file) {
            return;
        }
        found.retain(|it| it.code != Code::NoSchema || it.object.as_ref().is_some_and(|it| !it.name.is_empty()));
        let lacks_crd = |it: &Diagnostic| it.help.as_ref().is_some_and(|help| help.contains("--schemas"));
        for diagnostic in found.iter_mut().filter(|it| it.code == Code::NoSchema && lacks_crd(it)) {
            diagnostic.severity = Severity::Note;
            diagnostic.help = Some("name its CRD in a first line such as `# plimsoll: {schemas: [crds]}`".into());
        }
    }
}

fn keys_above(node: &Node, target: &Span) -> Option<Vec<Span>> {
    let is_target = |span: Option<&Span>| {
        span.map(Span::written)
            .is_some_and(|it| it.range() == target.range() && it.source().name() == target.source().name())
    };
    if is_target(node.span()) {
        return Some(Vec::new());
    }
    let in_item = node.items().iter().find_map(|item| keys_above(item, target));
    in_item.or_else(|| {
        node.fields().find_map(|(key, child)| {
            let mut keys = if is_target(node.key_span(key)) { Vec::new() } else { keys_above(child, target)? };
            keys.extend(node.key_span(key).cloned());
            Some(keys)
        })
    })
}
