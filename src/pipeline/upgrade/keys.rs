//! Finds the user's keys that the old version of a package reads, and the new one does not.

use std::cell::OnceCell;

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Span};
use plimsoll_core::yaml::{Node, Value};
use plimsoll_render::Rendered;
use plimsoll_render::package::Package;
use plimsoll_render::values::{UnreadReason, UnreadValue, moved_to, origins};

use super::Side;

pub struct StoppedValue {
    pub key: Path,
    pub span: Option<Span>,
    /// The keys that it has most likely become.
    pub moved_to: Vec<Path>,
    /// If it is still read behind a switch, that switch and its state: `metrics.enabled is false`.
    pub needs: Option<String>,
}

/// `warnings` are those of the new version's build, which has confirmed its unread keys by rendering without them.
pub(super) fn stopped(old: &Side<'_>, new: &Side<'_>, warnings: &[Diagnostic]) -> Vec<StoppedValue> {
    let user = &new.release.values.node;
    let (old_probe, new_probe) = (Probe::new(old), Probe::new(new));
    let mut stopped = Vec::new();
    let (Package::Chart(chart), Some(analysis)) = (&new.release.package, &new.analysis) else {
        for (key, _, span) in origins(user).into_iter().filter(|_| new.is_complete) {
            if new_probe.has_effect(&key) == Some(false) && old_probe.has_effect(&key) == Some(true) {
                let moved_to = moved_to(&key, &old.values, &new.values);
                stopped.push(StoppedValue { key, span: span.cloned(), moved_to, needs: None });
            }
        }
        return stopped;
    };

    let is_confirmed =
        |key: &Path| warnings.iter().any(|it| it.code == Code::UnusedValue && it.field.as_ref() == Some(key));
    for UnreadValue { path: key, span, reason, .. } in analysis.unread(chart, user) {
        let worked = |counts_switched_off: bool| match &old.analysis {
            Some(analysis) if counts_switched_off => analysis.can_read(&key),
            Some(analysis) => analysis.reads(&key) && old_probe.has_effect(&key) != Some(false),
            None => old_probe.has_effect(&key) == Some(true),
        };
        let (moved_to, needs) = match reason {
            UnreadReason::Never { meant } if (is_confirmed(&key) || !new.is_complete) && worked(true) => {
                let mut moved = moved_to(&key, &old.values, &new.values);
                moved.retain(|path| analysis.can_read(path));
                (if moved.is_empty() { meant } else { moved }, None)
            }
            UnreadReason::Behind { switch, state } if worked(false) => (Vec::new(), Some(format!("{switch} {state}"))),
            _ => continue,
        };
        stopped.push(StoppedValue { key, span, moved_to, needs });
    }
    stopped
}

/// Sees whether a value has an effect by rendering with another in its place.
struct Probe<'a> {
    side: &'a Side<'a>,
    unchanged: OnceCell<Option<Rendered>>,
}

impl<'a> Probe<'a> {
    fn new(side: &'a Side<'a>) -> Self {
        Self { side, unchanged: OnceCell::new() }
    }

    /// `None` once the renders have taken too much work.
    fn has_effect(&self, key: &Path) -> Option<bool> {
        let user = &self.side.release.values.node;
        let own = self.unchanged.get_or_init(|| self.side.rerender.run(user).map(|(rendered, _)| rendered)).as_ref()?;
        let mut changed = user.clone();
        changed.at_mut(key)?.walk_mut(&mut change);
        let (other, found) = self.side.rerender.run(&changed)?;
        Some(found.has_errors() || other.objects != own.objects || other.notes != own.notes)
    }
}

fn change(node: &mut Node) {
    match &mut node.value {
        Value::Bool(flag) => *flag = !*flag,
        Value::Int(number) => *number ^= 1,
        Value::Float(number) => *number += 1.0,
        Value::String(text) => *text = format!("{text}x").into(),
        Value::Null => node.value = Value::String("x".into()),
        Value::List(_) | Value::Map(_) => {}
    }
}
