//! A plan as text, as JSON, and as a pull-request comment.

mod markdown;
mod mask;
mod unified;

pub use markdown::markdown;
pub use mask::hide_old_values;
use plimsoll_check::schema;
use plimsoll_check::schema::{ChangeKind, Comparison, Risk};
use plimsoll_core::object::{MASK, Object, ObjectId, Secrets};
use plimsoll_core::yaml::Node;
use plimsoll_deploy::plan::{Action, Change, ChangeSet, PackedNode};
use serde_json::{Value, json};

use super::ui::{BOLD, CYAN, DIM, GREEN, Palette, RED, YELLOW};

/// kubectl keeps a copy of the whole object here, a Secret's values included.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// How many objects of one kind are named among those that go with a change.
const MOST_NAMED: usize = 5;

/// How much of a secret a diff may show.
#[derive(Clone, Copy)]
pub enum Disclosure<'a> {
    Mask(&'a Secrets),
    Show,
}

impl Disclosure<'_> {
    pub fn id(self, id: &ObjectId) -> ObjectId {
        match self {
            Self::Mask(secrets) => secrets.id(id),
            Self::Show => id.clone(),
        }
    }

    /// A line that speaks of the object `id`.
    fn line(self, id: &ObjectId, line: &str) -> String {
        match self {
            Self::Mask(secrets) => secrets.redact_about(id, line),
            Self::Show => line.into(),
        }
    }
}

pub fn text(plan: &ChangeSet, disclosure: Disclosure<'_>, palette: Palette) -> String {
    let mut out = String::new();
    for change in plan.changes().filter(|change| change.is_write()) {
        out += &change_text(change, disclosure, palette);
        out.push('\n');
    }
    out + &kept(plan, disclosure).map(|line| palette.paint(DIM, line) + "\n").collect::<String>()
        + &palette.paint(BOLD, summary(plan))
        + "\n"
}

/// One change: its heading, and its diff.
pub fn change_text(change: &Change, disclosure: Disclosure<'_>, palette: Palette) -> String {
    let mut out = String::new();
    out += &(palette.paint(action_style(change.action).bold(), heading(change, disclosure)) + "\n");
    for line in body(change, disclosure) {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            Some('~' | '!') => YELLOW,
            Some('@') => CYAN,
            Some('#') => DIM,
            _ => anstyle::Style::new(),
        };
        out += &(palette.paint(style, line.trim_end_matches(|_| line.trim().is_empty())) + "\n");
    }
    out
}

pub fn json(plan: &ChangeSet, disclosure: Disclosure<'_>) -> Vec<Value> {
    let entry = |change: &Change| {
        let mut entry =
            json!({"action": change.action, "object": disclosure.id(&change.id), "predicted": change.predicted});
        if change.is_write() {
            entry["diff"] = body(change, disclosure).iter().map(|line| format!("{line}\n")).collect::<String>().into();
            if !change.also_deleted.is_empty() {
                entry["alsoDeleted"] = change.also_deleted.iter().map(|id| json!(disclosure.id(id))).collect();
            }
            if let Some(comparison) = comparison(change) {
                let mut changes = Node::from(json!(comparison));
                changes.walk_mut(&mut |node| {
                    if let Some(text) = node.as_str() {
                        *node = disclosure.line(&change.id, text).into();
                    }
                });
                entry["crdChanges"] = json!(changes);
            }
        }
        entry
    };
    plan.changes().map(entry).collect()
}

/// `1 to create, 2 to update, 4 unchanged.`
pub fn summary(plan: &ChangeSet) -> String {
    let count = |action| plan.changes().filter(|change| change.action == action).count();
    let writes = [Action::Create, Action::Update, Action::Recreate, Action::Delete]
        .map(|action| (count(action), format!("to {action}")));
    let counts = writes.into_iter().chain([(count(Action::Unchanged), "unchanged".into())]);
    let parts: Vec<_> = counts.filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
    if plan.changes_anything() { parts.join(", ") + "." } else { "No changes.".into() }
}

pub fn kept(plan: &ChangeSet, disclosure: Disclosure<'_>) -> impl Iterator<Item = String> {
    plan.kept
        .iter()
        .filter(|kept| !kept.has_a_warning)
        .map(move |kept| format!("{} stays, because {}.", disclosure.id(&kept.id), kept.reason))
}

pub fn action_style(action: Action) -> anstyle::Style {
    match action {
        Action::Create => GREEN,
        Action::Update => YELLOW,
        Action::Recreate | Action::Delete => RED,
        Action::Unchanged => DIM,
    }
}

fn heading(change: &Change, disclosure: Disclosure<'_>) -> String {
    format!("{} {}{}", change.action, disclosure.id(&change.id), if change.predicted { " (predicted)" } else { "" })
}

/// The lines under a change's heading. Each starts with a sign, which gives its colour.
fn body(change: &Change, disclosure: Disclosure<'_>) -> Vec<String> {
    let shown = |line: String| disclosure.line(&change.id, &line);
    let mut lines: Vec<String> = change.notes.iter().map(|note| shown(format!("# {note}"))).collect();
    lines.extend(also_deleted(change, disclosure).into_iter().map(shown));
    if let Some(comparison) = comparison(change) {
        lines.extend(comparison.changes.iter().map(crd_line).map(shown));
        lines.extend(change.crd.iter().flat_map(|crd| crd.notable_steps()).map(|step| shown(format!("! {step}"))));
        return lines;
    }
    let [mut before, mut after] =
        [&change.before, &change.after].map(|side| side.as_ref().map(PackedNode::unpack).unwrap_or_default());
    for side in [&mut before, &mut after] {
        let copy = side.get_mut("metadata").and_then(|metadata| metadata.get_mut("annotations")?.get_mut(LAST_APPLIED));
        copy.into_iter().for_each(|copy| *copy = MASK.into());
    }
    match disclosure {
        Disclosure::Mask(secrets) => mask::hide(&mut before, &mut after, secrets, &change.masked),
        Disclosure::Show => [&mut before, &mut after].into_iter().for_each(mask::decode),
    }
    lines.extend(unified::lines(&before, &after));
    lines
}

/// A line for each object that goes with a change. Of a kind that holds no data, only the first few are named.
fn also_deleted(change: &Change, disclosure: Disclosure<'_>) -> Vec<String> {
    let mut kinds = Vec::from_iter(change.also_deleted.chunk_by(|a, b| a.kind == b.kind));
    let holds_data = |ids: &[ObjectId]| ids.iter().any(|id| id.kind.starts_with("PersistentVolume"));
    kinds.sort_by_key(|ids| !holds_data(ids));
    let mut lines = Vec::new();
    for ids in kinds {
        let (named, rest) = ids.split_at(if holds_data(ids) { ids.len() } else { ids.len().min(MOST_NAMED) });
        lines.extend(named.iter().map(|id| format!("! also deletes {}", disclosure.id(id))));
        lines.extend(rest.first().map(|id| format!("! also deletes {} more of the kind {}", rest.len(), id.kind)));
    }
    lines
}

/// For a CRD, what changes field by field.
fn comparison(change: &Change) -> Option<Comparison> {
    if let Some(crd) = &change.crd {
        return Some(crd.comparison.clone());
    }
    if !change.id.is("apiextensions.k8s.io", "CustomResourceDefinition") {
        return None;
    }
    let [before, after] = [&change.before, &change.after]
        .map(|side| Object { node: side.as_ref().map(PackedNode::unpack).unwrap_or_default() });
    Some(schema::compare(&before, &after))
}

fn crd_line(change: &schema::CrdChange) -> String {
    let sign = match change.effect {
        ChangeKind::Added => '+',
        ChangeKind::Removed => '-',
        ChangeKind::Changed => '~',
    };
    let risk = match change.risk {
        Risk::Safe => "",
        Risk::Behaviour => " [changes behaviour]",
        Risk::Invalidates => " [can invalidate objects]",
        Risk::Loses => " [can lose data]",
    };
    format!("{sign} {change}{risk}")
}
