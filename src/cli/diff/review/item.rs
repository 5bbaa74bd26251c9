//! One object's change, taken apart so that a review can compare it with the others.

use std::collections::HashMap;

use plimsoll_check::schema::{Aspect, CrdChange, Risk};
use plimsoll_core::parallel;
use plimsoll_core::yaml::Node;
use plimsoll_deploy::plan::{Action, Change, ChangeSet, Phase};

use super::DiffBlock;
use crate::cli::diff::edits::{self, Edit};
use crate::cli::diff::risks::{self, Concern, Risks};
use crate::cli::diff::{DiffView, Disclosure, kinds, object, ownership, unified};

pub struct Item<'a> {
    pub change: &'a Change,
    /// As it may be shown.
    pub name: String,
    /// For a hook, when it runs.
    events: Vec<&'static str>,
    pub remarks: Vec<String>,
    pub content: Content,
    risks: Risks,
    pub changes_owner: bool,
    pub earlier_release: Option<String>,
}

pub enum Content {
    Created(Vec<String>),
    Changed(Vec<Part>),
    Deleted,
    UnchangedHook,
}

/// The change to one field.
pub struct Part {
    /// The same for the same change to another object. `None` if it must be shown with its own.
    pub identity: Option<String>,
    form: Form,
}

enum Form {
    Edit(Edit),
    CrdLine(String),
}

impl Part {
    pub fn lines(&self) -> Vec<String> {
        match &self.form {
            Form::Edit(edit) => edit.lines(),
            Form::CrdLine(line) => vec![line.clone()],
        }
    }

    fn edit(&self) -> Option<&Edit> {
        if let Form::Edit(edit) = &self.form { Some(edit) } else { None }
    }
}

/// Whether it is a hook that the deployed revision has too, and that is in nobody's way.
pub fn is_known_hook(change: &Change) -> bool {
    change.earlier_hook.is_some() && change.before.is_none()
}

/// The writes that `view` shows. A hook that runs twice is one item.
pub fn all<'a>(plan: &'a ChangeSet, view: DiffView<'_>) -> Vec<Item<'a>> {
    let (mut writes, mut hooks) = (Vec::<(&Change, Vec<&'static str>)>::new(), HashMap::new());
    for step in &plan.steps {
        for change in step.changes.iter().filter(|it| it.is_write() && kinds::is_wanted(view.kinds, &it.id)) {
            let Phase::Hooks(event) = step.phase else {
                writes.push((change, Vec::new()));
                continue;
            };
            let first = *hooks.entry(&change.id).or_insert(writes.len());
            match writes.get_mut(first).filter(|(earlier, _)| earlier.after == change.after) {
                Some((_, events)) => events.push(event.name()),
                None => writes.push((change, vec![event.name()])),
            }
        }
    }
    parallel::map(&writes, |(change, events)| Item::new(change, events.clone(), view.disclosure))
}

impl<'a> Item<'a> {
    fn new(change: &'a Change, events: Vec<&'static str>, disclosure: Disclosure<'_>) -> Self {
        let (owners, notes): (Vec<_>, Vec<_>) =
            change.notes.iter().cloned().partition(|note| ownership::is_about_ownership(note));
        let mut item = Self {
            change,
            name: disclosure.id(&change.id).to_string(),
            events,
            remarks: object::remarks(change, &notes, disclosure),
            content: Content::Deleted,
            risks: Risks::new(),
            changes_owner: !owners.is_empty(),
            earlier_release: None,
        };
        if change.action == Action::Delete {
            item.remarks.extend(object::crd_steps(change, disclosure));
            item.risks.push((Concern::Delete, None));
        } else if let Some(comparison) = object::comparison(change) {
            item.read_crd(comparison.changes, disclosure);
        } else {
            item.read_object(disclosure);
        }
        item
    }

    fn read_object(&mut self, disclosure: Disclosure<'_>) {
        let mut sides = self.sides();
        if is_known_hook(self.change) && sides[0] == sides[1] {
            self.content = Content::UnchangedHook;
            return;
        }
        if !sides[0].is_null() && !self.is_hook() {
            self.earlier_release = ownership::earlier_release(&sides);
            self.changes_owner |= ownership::remove_marks(&mut sides);
        }
        let differs = sides[0] != sides[1];
        let sides = object::masked(sides, self.change, disclosure);
        self.risks = risks::of_object(self.change, &sides);
        if sides[0].is_null() {
            self.content = Content::Created(unified::lines(&sides[0], &sides[1]));
            return;
        }
        if differs && sides[0] == sides[1] {
            self.remarks.push("# a masked value changes".into());
        }
        // What makes an object be recreated is shown with that object.
        let may_repeat = self.change.action == Action::Update || is_known_hook(self.change);
        let part = |edit: Edit| Part { identity: may_repeat.then(|| edit.identity()), form: Form::Edit(edit) };
        self.content = Content::Changed(edits::between(&sides).into_iter().map(part).collect());
    }

    fn read_crd(&mut self, mut changes: Vec<CrdChange>, disclosure: Disclosure<'_>) {
        let change = self.change;
        if change.action == Action::Create {
            self.content = Content::Created(object::crd_steps(change, disclosure));
            return;
        }
        self.changes_owner |= changes.iter().any(ownership::is_about_a_mark);
        changes.retain(|it| !ownership::is_about_a_mark(it));
        self.risks = risks::of_crd(change, &changes);
        let part = |it: CrdChange| {
            let line = disclosure.line(&change.id, &object::crd_line(&it));
            let may_repeat = it.risk == Risk::Safe && it.field.is_none();
            Part { identity: may_repeat.then(|| line.clone()), form: Form::CrdLine(line) }
        };
        let steps = object::crd_steps(change, disclosure).into_iter();
        let steps = steps.map(|line| Part { identity: None, form: Form::CrdLine(line) });
        self.content = Content::Changed(join_fields(changes).into_iter().map(part).chain(steps).collect());
    }

    /// A hook is compared with its manifest in the deployed revision.
    fn sides(&self) -> [Node; 2] {
        let Change { before, after, earlier_hook, .. } = self.change;
        object::unpack([if is_known_hook(self.change) { earlier_hook } else { before }, after])
    }

    pub fn parts(&self) -> &[Part] {
        if let Content::Changed(parts) = &self.content { parts } else { &[] }
    }

    /// The diff with its context. `None` for a CRD, and if nothing is left to show.
    pub fn unified(&self, is_left_out: impl Fn(&Part) -> bool, disclosure: Disclosure<'_>) -> Option<Vec<String>> {
        self.parts().iter().find(|part| part.edit().is_some() && !is_left_out(part))?;
        let mut sides = self.sides();
        if !self.is_hook() {
            ownership::remove_marks(&mut sides);
        }
        let mut sides = object::masked(sides, self.change, disclosure);
        let left_out = Vec::from_iter(self.parts().iter().filter(|part| is_left_out(part)).filter_map(Part::edit));
        edits::remove(left_out.into_iter(), &mut sides);
        Some(unified::lines(&sides[0], &sides[1]))
    }

    pub fn is_hook(&self) -> bool {
        !self.events.is_empty()
    }

    pub fn is_risky(&self) -> bool {
        !self.risks.is_empty()
    }

    pub fn changes_only_owner(&self) -> bool {
        self.changes_owner && self.parts().is_empty() && self.remarks.is_empty() && !self.is_risky()
    }

    pub fn block(&self, lines: Vec<String>) -> DiffBlock {
        let (change, name, events) = (self.change, &self.name, self.events.join(", "));
        let (action, heading) = match self.content {
            Content::UnchangedHook => (Action::Unchanged, format!("run {name} (unchanged hook: {events})")),
            _ if is_known_hook(change) => (Action::Update, format!("run {name} (changed hook: {events})")),
            _ if self.is_hook() => (change.action, format!("{} {name} (hook: {events})", change.action)),
            _ if self.changes_only_owner() => (change.action, format!("{} {name} (only its owner)", change.action)),
            _ => (change.action, format!("{} {name}", change.action)),
        };
        let heading = if change.predicted { heading + " (predicted)" } else { heading };
        DiffBlock { action, heading, lines, is_risky: self.is_risky() }
    }

    /// Its line among the risks.
    pub fn risk(&self) -> Option<(Concern, DiffBlock)> {
        let concern = self.risks.iter().map(|(concern, _)| *concern).min()?;
        let mut block = self.block(if let Content::Deleted = self.content { self.remarks.clone() } else { Vec::new() });
        let effects = Vec::from_iter(self.risks.iter().filter_map(|(_, effect)| effect.as_deref()));
        if !effects.is_empty() {
            block.heading += &format!(": {}", effects.join("; "));
        }
        Some((concern, block))
    }
}

/// Makes one change of those that put the same constraint on many fields of a version.
fn join_fields(changes: Vec<CrdChange>) -> Vec<CrdChange> {
    let key = |change: &CrdChange| (change.version.clone(), change.detail.clone(), change.risk as u8);
    let mut fields: HashMap<_, Vec<String>> = HashMap::new();
    let constraints = changes.iter().filter(|change| change.aspect == Aspect::Constraint);
    constraints.for_each(|change| fields.entry(key(change)).or_default().extend(change.field.clone()));
    fields.retain(|_, fields| fields.len() >= super::MANY);
    let mut joined = Vec::new();
    for change in changes {
        match fields.get_mut(&key(&change)).filter(|_| change.field.is_some()) {
            None => joined.push(change),
            Some(fields) if fields.is_empty() => {}
            Some(fields) => joined.push(CrdChange { field: Some(std::mem::take(fields).join(", ")), ..change }),
        }
    }
    joined
}
