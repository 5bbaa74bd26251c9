//! Diagnostics as text for people, as JSON for scripts, and as annotations for GitHub.

mod excerpt;

use std::collections::{BTreeMap, HashSet};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use excerpt::Excerpt;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Severity, SourceKind, Span, count};
use plimsoll_core::object::Secrets;
use serde_json::{Value, json};

use super::ui::{Palette, Printable};

/// More than this of one code is one mistake repeated; JSON output still lists them all.
const MAX_PER_CODE: usize = 50;

/// A run's diagnostics, and the secrets to mask in them.
#[derive(Default)]
pub struct RunReport {
    pub diagnostics: Diagnostics,
    pub secrets: Secrets,
    /// From `--allow`: the warnings and notes that are not reported.
    pub allowed: Vec<Code>,
    /// The fingerprints of what has been printed.
    seen: HashSet<String>,
}

impl RunReport {
    pub fn of(diagnostic: Diagnostic) -> Self {
        Self { diagnostics: Diagnostics::from_iter([diagnostic]), ..Self::default() }
    }

    /// The diagnostics that have not been printed yet, each once.
    pub fn take_unseen(&mut self, diagnostics: &[Diagnostic]) -> Vec<Diagnostic> {
        let reported = diagnostics.iter().filter(|diagnostic| !diagnostic.is_allowed_by(&self.allowed));
        reported.filter(|diagnostic| self.seen.insert(fingerprint(diagnostic))).cloned().collect()
    }

    fn reported<'a>(&'a self, diagnostics: &'a [Diagnostic]) -> impl Iterator<Item = &'a Diagnostic> {
        diagnostics.iter().filter(|diagnostic| !diagnostic.is_allowed_by(&self.allowed))
    }

    pub fn text(&self, diagnostics: &[Diagnostic], palette: Palette) -> String {
        let renderer = if palette == Palette::Colour { Renderer::styled() } else { Renderer::plain() };
        let mut seen = BTreeMap::<&str, usize>::new();
        let mut blocks = Vec::new();
        // Errors come last, so that they are nearest to the prompt.
        for severity in [Severity::Note, Severity::Warning, Severity::Error] {
            for diagnostic in self.reported(diagnostics).filter(|diagnostic| diagnostic.severity == severity) {
                let times = seen.entry(diagnostic.code.name()).or_default();
                *times += 1;
                if *times <= MAX_PER_CODE {
                    blocks.push(renderer.render(&[self.group(diagnostic)]));
                }
            }
            for (code, times) in std::mem::take(&mut seen).into_iter().filter(|(_, times)| *times > MAX_PER_CODE) {
                blocks.push(format!("... and {} more of [{code}]", times - MAX_PER_CODE));
            }
        }
        blocks.join("\n\n")
    }

    /// `2 errors, 1 warning`, or nothing.
    pub fn tally(&self) -> Option<String> {
        let counts = [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Note, "note")].map(
            |(severity, noun)| (self.reported(&self.diagnostics).filter(|it| it.severity == severity).count(), noun),
        );
        let parts: Vec<_> = counts.iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(*n, noun)).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    pub fn json(&self) -> Vec<Value> {
        let entry = |diagnostic: &Diagnostic| {
            let diagnostic = self.secrets.hide_in(diagnostic);
            let span = diagnostic.span.as_ref().map(Span::written);
            let position = span.as_ref().filter(|span| span.source().kind() != SourceKind::Generated);
            let mut entry = json!({
                "severity": diagnostic.severity,
                "code": diagnostic.code,
                "message": diagnostic.to_string(),
                "label": diagnostic.label,
                "help": diagnostic.help,
                "notes": diagnostic.notes,
                "file": span.as_ref().map(|span| span.source().name()),
                "line": position.map(Span::line),
                "column": position.map(Span::column),
                "field": diagnostic.field.as_ref().map(ToString::to_string),
                "object": diagnostic.object,
            });
            if let Some(release) = &diagnostic.release {
                entry["release"] = release.as_str().into();
            }
            entry
        };
        self.reported(&self.diagnostics).map(entry).collect()
    }

    /// Workflow commands, which GitHub Actions turns into comments on the lines.
    pub fn github(&self) -> String {
        let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let command = |diagnostic: &Diagnostic| {
            let level = match diagnostic.severity {
                Severity::Error => "error",
                Severity::Warning => "warning",
                Severity::Note => "notice",
            };
            let span =
                diagnostic.span.as_ref().map(Span::written).filter(|span| span.source().kind() == SourceKind::File);
            let position = span.map_or(String::new(), |span| {
                let file = property(span.source().name().trim_start_matches("./"));
                format!("file={file},line={},col={},", span.line(), span.column())
            });
            format!("::{level} {position}title={}::{}\n", diagnostic.code, data(&self.summary(diagnostic)))
        };
        self.reported(&self.diagnostics).map(command).collect()
    }

    /// The headline, the label and the help, a line each.
    fn summary(&self, diagnostic: &Diagnostic) -> String {
        let diagnostic = self.secrets.hide_in(diagnostic);
        let lines = [Some(diagnostic.to_string()), diagnostic.label.clone(), diagnostic.help.clone()];
        lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }

    fn group(&self, diagnostic: &Diagnostic) -> Group<'static> {
        let diagnostic = &self.secrets.hide_in(diagnostic);
        let safe = |text: &str| Printable(text).to_string();
        let level = match diagnostic.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let mut group =
            Group::with_title(level.primary_title(safe(&diagnostic.to_string())).id(diagnostic.code.name()));
        let mut notes = Vec::new();
        let primary = diagnostic.span.iter().map(|span| (AnnotationKind::Primary, span, diagnostic.label.as_deref()));
        let related =
            diagnostic.related.iter().map(|(span, label)| (AnnotationKind::Context, span, Some(label.as_str())));
        for (kind, span, label) in primary.chain(related) {
            let (span, label) = (span.written(), label.map(safe));
            let name = span.source().name().to_owned();
            if let Some(Excerpt { line, marked }) = Excerpt::of(&span, diagnostic, &self.secrets) {
                let snippet = Snippet::source(line).path(name).line_start(span.line());
                group = group.element(snippet.annotation(kind.span(marked).label(label)));
            } else if kind == AnnotationKind::Context {
                notes.push(format!("{span}: {}", label.unwrap_or_default()));
            } else {
                group = group.element(match span.source().kind() {
                    SourceKind::Generated => Origin::path(format!("{name} (line {} of its output)", span.line())),
                    _ => Origin::path(name).line(span.line()).char_column(span.column()),
                });
                notes.extend(label);
            }
        }
        notes.extend(diagnostic.label.as_deref().filter(|_| diagnostic.span.is_none()).map(safe));
        notes.extend(diagnostic.release.as_ref().map(|release| safe(&format!("in the release {release}"))));
        notes.extend(diagnostic.notes.iter().map(|note| safe(note)));
        let notes = notes.into_iter().map(|note| Level::NOTE.message(note));
        group.elements(notes.chain(diagnostic.help.as_deref().map(|help| Level::HELP.message(safe(help)))))
    }
}

fn fingerprint(diagnostic: &Diagnostic) -> String {
    let place = diagnostic.span.as_ref().map(|span| (span.source().name(), span.range().start));
    format!("{} {} {diagnostic} {place:?} {:?}", diagnostic.is_error(), diagnostic.code, diagnostic.release)
}
