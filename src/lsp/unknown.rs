//! What the editor cannot know, since it decrypts nothing and runs no program. The rest of a release is still checked.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Severity, Span};
use plimsoll_render::values::ValuesLayer;

use crate::pipeline::LoadedRelease;
use crate::project::ProjectRelease;
use crate::project::flux::is_ciphertext;
use crate::project::helmfile::{POST_RENDERER, has_reference};

const NO_POST_RENDERER: &str = "the editor runs no post-renderer, so the objects are checked as they are before it";

/// Leaves a note for a post-renderer, and for each value that vals would fetch.
pub fn do_without_programs(release: &mut ProjectRelease) {
    if release.spec.post_renderer.take().is_some() {
        release.problems.push(Diagnostic::new(Severity::Note, Code::NeedsExec, NO_POST_RENDERER));
    }
    let mut references = Vec::new();
    for layer in &release.spec.values.layers {
        let ValuesLayer::Inline(values) = layer else { continue };
        values.walk(&mut |_, node| {
            references.extend(node.span().filter(|_| node.as_str().is_some_and(has_reference)).cloned())
        });
    }
    for problem in release.problems.iter_mut().filter(|it| it.code == Code::NeedsExec) {
        if problem.message.starts_with(POST_RENDERER) {
            (problem.severity, problem.message) = (Severity::Note, NO_POST_RENDERER.into());
        } else if problem.span.as_ref().is_some_and(|span| references.contains(span)) {
            problem.severity = Severity::Note;
        }
    }
}

/// Takes back what may be said only because a ciphertext or a reference stands for a value.
pub fn excuse(found: &mut Diagnostics, loaded: &[Option<LoadedRelease>]) {
    let has_unknown_values = loaded.iter().flatten().any(|release| is_unknown(&release.values.node.to_string()));
    let is_excused = |it: &Diagnostic| is_about_sops(it) || (has_unknown_values && may_rest_on_unknown(it, loaded));
    found.retain(|it| it.code == Code::NeedsExec || !is_excused(it));
}

fn is_unknown(text: &str) -> bool {
    is_ciphertext(text) || has_reference(text)
}

/// Whether it is about an encrypted value of a manifest, or about the key that sops adds to one.
fn is_about_sops(diagnostic: &Diagnostic) -> bool {
    let Some(span) = &diagnostic.span else { return false };
    let is_added = diagnostic.code == Code::UnknownField && diagnostic.field == Some(Path::parse("sops"));
    let file = span.source().text();
    (is_added || is_unknown_value(span) || is_ciphertext(&diagnostic.to_string()))
        && is_ciphertext(file)
        && (file.contains("\nsops:") || file.contains("\"sops\":"))
}

fn is_unknown_value(span: &Span) -> bool {
    span.text().trim_start_matches('"').starts_with("ENC[") || span.text().lines().next().is_some_and(has_reference)
}

/// The templates get such a text where they expect a host name or a number.
fn may_rest_on_unknown(diagnostic: &Diagnostic, loaded: &[Option<LoadedRelease>]) -> bool {
    let mut spans = diagnostic.span.iter().chain(diagnostic.related.iter().map(|(span, _)| span));
    let is_in_template = |span: &Span| {
        let mut tops = loaded.iter().flatten().map(|release| release.package.top());
        tops.any(|top| span.source().name().starts_with(&format!("{top}templates/")))
    };
    let is_untraced = diagnostic.span.as_ref().is_some_and(|it| is_in_template(it) && diagnostic.object.is_some());
    is_untraced
        || diagnostic.message.contains("ENC[")
        || has_reference(&diagnostic.message)
        || spans.any(is_unknown_value)
}
