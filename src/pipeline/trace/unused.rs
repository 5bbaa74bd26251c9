//! Reports the user's values that a chart ignores, or takes for something else.
//!
//! What the templates can read is found without running them. Since that cannot follow everything, a key gets a warning
//! only if the chart also renders the same without it.

use std::cell::LazyCell;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, count};
use plimsoll_core::yaml::Node;
use plimsoll_render::Rendered;
use plimsoll_render::package::chart::{Chart, Declared};
use plimsoll_render::values::{UnreadReason, UnreadValue};

use crate::pipeline::rerender::Rerender;

/// The renders that may be spent on telling unread keys from those that only seem so.
const MAX_RENDERS: usize = 16;
const MAX_TEXTS_FOR_BOOLEANS: usize = 8;
const MEANS_TRUE: [&str; 6] = ["true", "yes", "on", "y", "1", "enabled"];

/// A render of the user's own values, to compare others with.
pub struct Baseline<'a> {
    pub rerender: &'a Rerender<'a>,
    pub user: &'a Node,
    /// `None` if it failed.
    pub rendered: Option<&'a Rendered>,
}

pub fn report(chart: &Chart, unread: Vec<UnreadValue>, baseline: &Baseline<'_>, diagnostics: &mut Diagnostics) {
    let (never, behind): (Vec<_>, Vec<_>) =
        unread.into_iter().partition(|unread| matches!(unread.reason, UnreadReason::Never { .. }));
    let failed = LazyCell::new(|| baseline.rerender.run(baseline.user));
    let is_same = |values: &Node| {
        let Some((other, found)) = baseline.rerender.run(values) else { return false };
        let (own, own_errors) = match baseline.rendered {
            Some(rendered) => (Some(rendered), Vec::new()),
            None => (failed.as_ref().map(|(own, _)| own), failed.iter().flat_map(|(_, it)| errors(it)).collect()),
        };
        own.is_some_and(|own| own.objects == other.objects && own.notes == other.notes) && own_errors == errors(&found)
    };
    let (mut pending, mut renders) = (vec![&never[..]], 0);
    while let Some(keys) = pending.pop().filter(|keys| !keys.is_empty() && renders < MAX_RENDERS) {
        let mut without = baseline.user.clone();
        keys.iter().for_each(|key| drop(without.remove_at(&key.path)));
        renders += 1;
        if is_same(&without) {
            diagnostics.extend(keys.iter().map(UnreadValue::diagnostic));
        } else if keys.len() > 1 {
            let (first, second) = keys.split_at(keys.len() / 2);
            pending.extend([second, first]);
        } else {
            tracing::debug!("{} has an effect, though no template seems to read it", keys[0].path);
        }
    }
    if baseline.rendered.is_some() {
        diagnostics.extend(notes(&behind));
    }
    let mut texts = Vec::new();
    find_texts_for_booleans(baseline.user, Some(&Declared::of(chart)), &mut Path::root(), &mut texts);
    for path in texts.into_iter().take(MAX_TEXTS_FOR_BOOLEANS) {
        let with = |flag: bool| {
            let mut values = baseline.user.clone();
            values.at_mut(&path).into_iter().for_each(|text| *text = flag.into());
            values
        };
        if is_same(&with(true)) && !is_same(&with(false)) {
            diagnostics.push(text_for_boolean(baseline.user, path));
        }
    }
}

fn errors(found: &Diagnostics) -> Vec<String> {
    found.iter().filter(|found| found.is_error()).map(Diagnostic::to_string).collect()
}

/// One note for each switch, at the first key behind it.
fn notes(behind: &[UnreadValue]) -> Vec<Diagnostic> {
    let mut groups: Vec<(&UnreadValue, usize)> = Vec::new();
    for unread in behind {
        match groups.iter_mut().find(|(first, _)| first.reason == unread.reason) {
            Some((_, others)) => *others += 1,
            None => groups.push((unread, 0)),
        }
    }
    let note = |(first, others): (&UnreadValue, usize)| match others {
        0 => first.diagnostic(),
        _ => first.diagnostic().note(format!("the same goes for {}", count(others, "more value"))),
    };
    groups.into_iter().map(note).collect()
}

/// Text where the default is a boolean, unless it means what a template takes it for.
fn find_texts_for_booleans(user: &Node, declared: Option<&Declared<'_>>, path: &mut Path, found: &mut Vec<Path>) {
    for (key, given) in user.fields() {
        let declared = declared.and_then(|declared| declared.get(key));
        let is_boolean =
            declared.as_ref().and_then(Declared::value).map_or(key == "enabled", |it| it.as_bool().is_some());
        let is_doubtful = |text: &str| {
            !text.is_empty() && !text.contains("{{") && !MEANS_TRUE.iter().any(|word| text.eq_ignore_ascii_case(word))
        };
        path.push(key);
        if is_boolean && given.as_str().is_some_and(is_doubtful) {
            found.push(path.clone());
        }
        find_texts_for_booleans(given, declared.as_ref(), path, found);
        path.pop();
    }
}

fn text_for_boolean(user: &Node, path: Path) -> Diagnostic {
    Diagnostic::warning(Code::TextForBoolean, format!("{path} is text, which the chart takes as true"))
        .at(user.locate(&path))
        .label("expected a boolean")
        .help("write `false` or `true`, without quotes")
        .field(path)
}
