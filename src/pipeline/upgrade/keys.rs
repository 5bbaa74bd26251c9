//! Finds the user's keys that the old version of a package reads, and the new one does not.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Span};
use plimsoll_core::masking::{decode, text_of};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{Map, Node, Value};
use plimsoll_render::Rendered;
use plimsoll_render::package::Package;
use plimsoll_render::values::{UnreadReason, UnreadValue, moved_to, origins};

use super::Side;

/// A shorter text is found among the objects by chance.
const SHORTEST_TELLING: usize = 4;
/// The name and the value of a key that no package knows.
const UNKNOWN_KEY: &str = "plimsollprobe";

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
    let (old_probe, new_probe) = (Probe::new(old), Probe::new(new));
    let mut stopped = unread(old, &old_probe, new, warnings);

    // A template may name a key and still never use it, as a fallback behind a new key that has a default.
    let user = &new.release.values.node;
    for (key, value, span) in origins(user).into_iter().filter(|_| new.is_complete) {
        let is_listed = stopped.iter().any(|outer| key.starts_with(&outer.key));
        if is_listed || !old.reads(&key) || new_probe.prints(value) {
            continue;
        }
        if new_probe.has_effect(&key) == Some(false) && old_probe.has_effect(&key) == Some(true) {
            // A null has taken its key out of the merged values.
            let defaults = value.is_null().then(|| old.release.package.values(&Map::new().into()).ok()).flatten();
            let moved_to = moved_to(&key, defaults.as_ref().unwrap_or(&old.values), &new.values);
            stopped.push(StoppedValue { key, span: span.cloned(), moved_to, needs: None });
        }
    }
    stopped
}

/// The keys that the templates of a new chart do not name, or name only behind a switch.
fn unread(old: &Side<'_>, old_probe: &Probe<'_>, new: &Side<'_>, warnings: &[Diagnostic]) -> Vec<StoppedValue> {
    let (Package::Chart(chart), Some(analysis)) = (&new.release.package, &new.analysis) else { return Vec::new() };
    let (user, mut stopped) = (&new.release.values.node, Vec::new());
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
    /// The render with the user's own values, and its objects as text.
    unchanged: OnceCell<Option<(Rendered, String)>>,
    /// What [`Probe::checksums_of`] has found for each section.
    checksums: RefCell<BTreeMap<Path, Vec<(usize, Path)>>>,
}

impl<'a> Probe<'a> {
    fn new(side: &'a Side<'a>) -> Self {
        Self { side, unchanged: OnceCell::new(), checksums: RefCell::default() }
    }

    fn unchanged(&self) -> Option<&(Rendered, String)> {
        let render = || {
            let (rendered, _) = self.side.rerender.run(&self.side.release.values.node)?;
            let text = rendered.objects.iter().filter(|it| !it.is_crd()).map(|it| it.node.to_string()).collect();
            Some((rendered, text))
        };
        self.unchanged.get_or_init(render).as_ref()
    }

    /// Whether the objects hold every text in the value. Most values pass, which saves a render for each.
    fn prints(&self, value: &Node) -> bool {
        let mut texts = Vec::new();
        value.walk(&mut |_, node| texts.extend(node.as_str().filter(|text| text.len() >= SHORTEST_TELLING)));
        !texts.is_empty() && self.unchanged().is_some_and(|(_, all)| texts.iter().all(|text| all.contains(text)))
    }

    /// On the objects: the notes often read an old key only to say that it is deprecated. `None` once the renders have
    /// taken too much work.
    fn has_effect(&self, key: &Path) -> Option<bool> {
        let (own, _) = self.unchanged()?;
        let differs = |values: &Node| {
            let (other, found) = self.side.rerender.run(values)?;
            if found.has_errors() || other.objects == own.objects {
                return Some(found.has_errors());
            }
            let mut objects = other.objects;
            let (mut known, section) = (self.checksums.borrow_mut(), key.parent().unwrap_or_default());
            for (index, path) in
                known.entry(section).or_insert_with_key(|it| self.checksums_of(it, &own.objects)).iter()
            {
                let field = objects.get_mut(*index).and_then(|object| object.node.at_mut(path));
                field.zip(own.objects[*index].node.at(path)).into_iter().for_each(|(field, own)| field.clone_from(own));
            }
            Some(objects != own.objects)
        };
        let mut values = self.side.release.values.node.clone();
        values.at_mut(key)?.walk_mut(&mut change);
        // A template may only ask whether it is set.
        Some(differs(&values)? || values.remove_at(key).and_then(|_| differs(&values))?)
    }

    /// The fields that follow any key of a section without showing it, as `toJson .Values | sha256sum` does. Each comes
    /// with the position of its object.
    fn checksums_of(&self, section: &Path, own: &[Object]) -> Vec<(usize, Path)> {
        let (mut values, mut fields) = (self.side.release.values.node.clone(), Vec::new());
        values.at_mut(section).into_iter().for_each(|section| *section.slot(UNKNOWN_KEY) = UNKNOWN_KEY.into());
        let rendered = self.side.rerender.run(&values).filter(|(_, found)| !found.has_errors());
        let others = rendered.map(|(it, _)| it.objects).filter(|it| it.len() == own.len()).unwrap_or_default();
        let shows_it = |text: &str| decode(text).as_deref().unwrap_or(text).to_lowercase().contains(UNKNOWN_KEY);
        for (index, (own, other)) in own.iter().zip(&others).enumerate().filter(|(_, (own, other))| own != other) {
            let (mut changed, mut has_grown) = (Vec::new(), false);
            other.node.walk(&mut |path, node| {
                let is_changed = !node.is_container() && own.node.at(path).is_some_and(|own| own != node);
                changed.extend((is_changed && !shows_it(&text_of(node))).then(|| (index, path.clone())));
                // A new item moves the others of its list.
                has_grown |= node.as_list().is_some()
                    && own.node.at(path).is_some_and(|own| own.items().len() != node.items().len());
            });
            fields.extend(changed.into_iter().filter(|_| !has_grown));
        }
        fields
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
