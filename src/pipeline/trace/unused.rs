//! Reports the user's values that a chart ignores.
//!
//! What the templates can read is found without running them. Since that cannot follow everything, a key gets a warning
//! only if the chart also renders the same without it.

use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, count};
use plimsoll_render::values::{UnreadReason, UnreadValue};

use super::baseline::Baseline;

/// The renders that may be spent on telling unread keys from those that only seem so.
const MAX_RENDERS: usize = 16;

pub fn report(unread: Vec<UnreadValue>, baseline: &Baseline<'_>, diagnostics: &mut Diagnostics) {
    let (never, behind): (Vec<_>, Vec<_>) =
        unread.into_iter().partition(|unread| matches!(unread.reason, UnreadReason::Never { .. }));
    let mut pending = vec![&never[..]];
    for _ in 0..MAX_RENDERS {
        let Some(keys @ [first, ..]) = pending.pop() else { break };
        match baseline.is_same_with(|values| keys.iter().for_each(|key| drop(values.remove_at(&key.path)))) {
            Some(true) => diagnostics.extend(keys.iter().map(UnreadValue::diagnostic)),
            Some(false) if keys.len() > 1 => pending.extend(keys.chunks(keys.len().div_ceil(2)).rev()),
            Some(false) => tracing::debug!("{} has an effect, though no template seems to read it", first.path),
            None => break,
        }
    }
    if !baseline.has_failed() {
        diagnostics.extend(notes(&behind));
    }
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
