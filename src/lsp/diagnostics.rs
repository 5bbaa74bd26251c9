//! Places diagnostics in a document, and offers their fixes.

use std::cell::{LazyCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use lsp_types::{
    CodeAction, CodeActionKind, DiagnosticRelatedInformation, DiagnosticSeverity, Location, NumberOrString, Range,
    WorkspaceEdit,
};
use plimsoll_core::diagnostic::{Code, Diagnostic, Fix, Severity, SourceKind, Span};

use super::discovery::{ProjectState, is_in};
use super::document::{OpenDocument, real_path, underline, uri_of};
use super::files::{Inputs, RecordingVfs};
use super::workspace::Workspace;
use crate::project::helmfile::UNSET_VARIABLE;

const MAX_DIAGNOSTICS: usize = 1000;
/// Of the errors in other files.
const MAX_ELSEWHERE: usize = 5;
/// Each fix parses the file again.
const MAX_FIXED: usize = 50;
/// A file on the disk may never stop changing.
const MAX_ATTEMPTS: usize = 3;

pub struct PlacedDiagnostic {
    pub shown: lsp_types::Diagnostic,
    original: Diagnostic,
    /// Its fix may be wrong for another package that reads the file.
    is_disputed: bool,
}

struct Placer<'a> {
    document: &'a OpenDocument,
    real_paths: RefCell<HashMap<String, PathBuf>>,
}

impl Workspace {
    /// The diagnostics, and what they were made from. `None` if they became stale on the way.
    pub fn diagnose(
        &self,
        document: &OpenDocument,
        is_stale: &dyn Fn() -> bool,
    ) -> Option<(Vec<PlacedDiagnostic>, Inputs)> {
        let mut attempts = 1..MAX_ATTEMPTS;
        loop {
            let vfs = RecordingVfs::new(self.files);
            let (placed, inputs) = (self.place(document, &vfs, is_stale).filter(|_| !is_stale())?, vfs.take());
            // It may have joined work that began before the last edit.
            if inputs.are_current(self.files) || attempts.next().is_none() {
                return Some((placed, inputs));
            }
        }
    }

    fn place(
        &self,
        document: &OpenDocument,
        vfs: &RecordingVfs,
        is_stale: &dyn Fn() -> bool,
    ) -> Option<Vec<PlacedDiagnostic>> {
        let placer = Placer { document, real_paths: RefCell::default() };
        let (mut placed, mut seen, mut elsewhere) = (Vec::new(), HashSet::new(), 0..MAX_ELSEWHERE);
        let has_variables = document.path.extension().is_some_and(|it| it == "j2" || it == "gotmpl");
        for used in self.uses(document, ProjectState::Now, vfs) {
            let mut verdict = self.check(&used, vfs, is_stale)?;
            used.soften_missing_schemas(&document.path, &mut verdict.diagnostics);
            let readers = LazyCell::new(|| used.readers(&verdict.diagnostics));
            let is_in_package = |name: &str| verdict.package_tops.iter().any(|top| name.starts_with(top));
            let is_template = document.path.iter().any(|name| name == "templates");
            for original in verdict.diagnostics.iter().filter(|it| !it.is_allowed_by(&self.options.allowed)) {
                // It stops the checks of this file, or is one that this file's values may have caused.
                let is_in_template = original.span.as_ref().is_some_and(|it| is_in_package(it.source().name()));
                let is_fatal = original.is_error() && (original.object.is_none() || (is_in_template && !is_template));
                let matters = is_fatal
                    || matches!(original.code, Code::UnreachableSource | Code::NeedsExec if !original.is_warning());
                let range = placer.range(original).or_else(|| {
                    let keys = (has_variables && original.is_error()).then(|| used.keys_above(original))?;
                    placer.first_here(keys.iter())
                });
                if placed.len() < MAX_DIAGNOSTICS && (range.is_some() || (matters && elsewhere.next().is_some())) {
                    let span = original.span.as_ref().filter(|_| !original.corrections.is_empty()).map(Span::written);
                    let span = span.filter(|span| is_in(span, &document.path));
                    let objection = span.and_then(|span| readers.objection(&document.path, &span));
                    let (is_disputed, mut original) = (objection.is_some(), original.clone());
                    original.notes.extend(objection);
                    if range.is_none() && used.stops_only_other_environments(&original) {
                        original.severity = Severity::Note;
                        original.notes.push("so this file is checked only in the other environments".into());
                    }
                    let shown = placer.show(&original, range);
                    let is_new = seen.insert((shown.range.start, original.code, original.message.clone()));
                    placed.extend(is_new.then(|| PlacedDiagnostic { shown, original, is_disputed }));
                }
            }
        }
        Some(placed)
    }

    /// Those on the lines of `range`. `None` if the document has changed since it was asked about.
    pub fn quick_fixes(&self, document: &OpenDocument, range: Range) -> Option<Vec<CodeAction>> {
        let is_stale = || self.files.get(&document.path).is_none_or(|now| now.revision != document.revision);
        let (mut placed, _) = self.diagnose(document, &is_stale)?;
        placed.retain(|it| (range.start.line..=range.end.line).contains(&it.shown.range.start.line));
        let mut actions = Vec::<CodeAction>::new();
        for PlacedDiagnostic { shown, original, is_disputed } in placed.iter().take(MAX_FIXED) {
            let is_here = |fix: &Fix| fix.edits.iter().all(|edit| is_in(&edit.span, &document.path));
            for fix in original.fixes().into_iter().filter(is_here) {
                let edits = fix.edits.iter().map(|edit| document.edit(edit.span.range(), &edit.text)).collect();
                let edit = Some(WorkspaceEdit::new([(document.uri.clone(), edits)].into()));
                if actions.iter().all(|other| other.edit != edit) {
                    actions.push(CodeAction {
                        title: fix.title,
                        kind: Some(CodeActionKind::QUICKFIX),
                        diagnostics: Some(vec![shown.clone()]),
                        is_preferred: Some(fix.is_sure && !is_disputed),
                        edit,
                        ..Default::default()
                    });
                }
            }
        }
        (!is_stale()).then_some(actions)
    }
}

impl Placer<'_> {
    /// Its own place, or else a related one, if that is in the document.
    fn range(&self, diagnostic: &Diagnostic) -> Option<Range> {
        let related = diagnostic.related.iter().filter(|_| diagnostic.severity != Severity::Note);
        self.first_here(diagnostic.span.iter().chain(related.map(|(span, _)| span)))
    }

    fn first_here<'s>(&self, spans: impl Iterator<Item = &'s Span>) -> Option<Range> {
        spans.filter_map(|it| self.location(it)).find(|place| place.uri == self.document.uri).map(|place| place.range)
    }

    /// `None` for a flag, for a file in an archive, and for a template's output that leads back nowhere.
    fn location(&self, span: &Span) -> Option<Location> {
        let span =
            Some(span.written()).filter(|it| matches!(it.source().kind(), SourceKind::File | SourceKind::Decrypted))?;
        let (name, mut real_paths) = (span.source().name(), self.real_paths.borrow_mut());
        let path = real_paths.entry(name.into()).or_insert_with(|| real_path(Path::new(name)));
        match *path == self.document.path {
            true => Some(Location::new(self.document.uri.clone(), self.document.underline(&span))),
            false => Some(Location::new(uri_of(path).filter(|_| path.is_file())?, underline(&span))),
        }
    }

    /// With no range it goes on the first line.
    fn show(&self, diagnostic: &Diagnostic, range: Option<Range>) -> lsp_types::Diagnostic {
        let own = diagnostic.span.as_ref().and_then(|span| self.location(span));
        let is_here = own.as_ref().is_some_and(|place| place.uri == self.document.uri);
        let (mut severity, mut help) = (diagnostic.severity, diagnostic.help.clone());
        // With these two the file is not wrong.
        if diagnostic.code == Code::NeedsExec {
            severity = Severity::Note;
            help = help.map(|_| "the editor runs no program; `plimsoll check --allow-exec` does".into());
        }
        if diagnostic.code == Code::RequiredValue && diagnostic.message.starts_with(UNSET_VARIABLE) {
            help = Some("start the editor with it set; any text will do for a password".into());
        }
        if diagnostic.code == Code::UnreachableSource {
            severity = severity.min(Severity::Warning);
        }
        let mut lines = vec![diagnostic.to_string()];
        lines.extend(diagnostic.span.iter().filter(|_| !is_here).map(|span| format!("at {}", span.written())));
        lines.extend(diagnostic.label.iter().chain(&diagnostic.notes).cloned());
        lines.extend(help.map(|help| format!("help: {help}")));
        let related = diagnostic.related.iter().filter_map(|(span, label)| Some((self.location(span)?, label.clone())));
        let related = own.filter(|_| !is_here).map(|place| (place, "it shows here".into())).into_iter().chain(related);
        let first_line = || self.document.range(0..self.document.text.find('\n').unwrap_or(self.document.text.len()));
        lsp_types::Diagnostic {
            range: range.unwrap_or_else(first_line),
            severity: Some(match severity {
                Severity::Error => DiagnosticSeverity::ERROR,
                Severity::Warning => DiagnosticSeverity::WARNING,
                Severity::Note => DiagnosticSeverity::INFORMATION,
            }),
            code: Some(NumberOrString::String(diagnostic.code.name().into())),
            source: Some("plimsoll".into()),
            message: lines.join("\n"),
            related_information: Some(
                related.map(|(location, message)| DiagnosticRelatedInformation { location, message }).collect(),
            ),
            ..Default::default()
        }
    }
}
