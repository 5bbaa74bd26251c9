//! Follows one diagnostic about a field back to a value, by rendering again with that value changed.

use std::collections::HashMap;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Span, Subject};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use super::candidate::{self, BlamedField, Link, ValueCandidate};
use super::elimination;
use super::notes::is_template_text;
use crate::pipeline::rerender::Rerender;

/// Each takes several renders.
const MAX_ELIMINATIONS: usize = 4;
const PART: &str = "this value goes into it";
const CAUSE: &str = "the error goes away without this value";

pub struct Tracer<'a> {
    /// The user's values, as `render` takes them.
    pub user: &'a Node,
    /// The same over the package's defaults.
    pub merged: &'a Node,
    pub defaults: &'a Node,
    /// What a message calls the package.
    pub owner: &'a str,
    pub rerender: &'a Rerender<'a>,
    /// The offline checks of one object.
    pub check: &'a dyn Fn(&Object) -> Diagnostics,
    /// What the user's own values render.
    pub objects: &'a [Object],
    /// The results of [`Self::is_followed`], since one field often has several diagnostics.
    pub followed: HashMap<(usize, Path, Path, Link), bool>,
    pub eliminations: usize,
}

impl Tracer<'_> {
    pub fn trace(&mut self, diagnostic: &mut Diagnostic) -> Option<()> {
        let index = self.find(diagnostic.object.as_ref()?)?;
        let related_from_user = self.trace_related(diagnostic, index);
        let default = match self.trace_field(diagnostic, index) {
            Some(path) if self.user.at(&path).is_some() => return None,
            default => default,
        };
        match related_from_user {
            // Of two fields that conflict, the one to mend is the user's.
            Some(position) => {
                let (span, label) = diagnostic.related.remove(position);
                self.move_to(diagnostic, span, label, default)
            }
            None => self.eliminate(diagnostic, index, default),
        }
    }

    /// Moves the diagnostic to the value that became its field, and returns that value's path.
    fn trace_field(&mut self, diagnostic: &mut Diagnostic, index: usize) -> Option<Path> {
        let field = BlamedField::of(&self.objects[index], diagnostic)?;
        let mut parts = Vec::new();
        for candidate in candidate::find(self.merged, self.user, self.defaults, &field) {
            if !self.is_followed(&candidate, &field, index) {
                continue;
            }
            if candidate.link.is_whole() {
                self.reword(diagnostic, index, &field, &candidate);
                return point_at_value(diagnostic, &candidate);
            }
            parts.push(candidate);
        }
        // Of the values joined into one text, the cause is the one whose replacement makes the diagnostic go away.
        let fixes: Vec<&ValueCandidate<'_>> = parts.iter().filter(|part| self.fixes(part, diagnostic, index)).collect();
        let from_user: Vec<&ValueCandidate<'_>> = fixes.iter().copied().filter(|part| part.is_from_user).collect();
        if let ([only], _) | (_, [only]) = (&from_user[..], &fixes[..]) {
            return point_at_value(diagnostic, only);
        }
        diagnostic.related.extend(parts.into_iter().map(|part| (part.span, PART.to_owned())));
        None
    }

    /// Moves the other fields that the diagnostic shows to their values. Returns the position of one that the user set.
    fn trace_related(&mut self, diagnostic: &mut Diagnostic, index: usize) -> Option<usize> {
        let (object, mut from_user) = (&self.objects[index], None);
        for position in 0..diagnostic.related.len() {
            let Some(field) = BlamedField::at(object, &diagnostic.related[position].0) else { continue };
            let mut candidates = candidate::find(self.merged, self.user, self.defaults, &field).into_iter();
            let Some(value) = candidates.find(|it| it.link.is_whole() && self.is_followed(it, &field, index)) else {
                continue;
            };
            if value.is_from_user {
                from_user = from_user.or(Some(position));
            } else {
                self.mention_default(diagnostic, &value.path, &value.span);
            }
            diagnostic.related[position].0 = value.span;
        }
        from_user
    }

    /// Says that the other value in a conflict is one that the user never wrote.
    fn mention_default(&self, diagnostic: &mut Diagnostic, path: &Path, span: &Span) {
        if diagnostic.message.ends_with(&format!(" {}", span.text().trim_matches(['"', '\'']))) {
            diagnostic.message += &format!(", which is the {}'s default", self.owner);
        } else {
            diagnostic.notes.push(format!("{path} is the {}'s default", self.owner));
        }
    }

    /// For an error that is not at a value of the user's yet: moves it to the one without which it goes away.
    fn eliminate(&mut self, diagnostic: &mut Diagnostic, index: usize, default: Option<Path>) -> Option<()> {
        let object = &self.objects[index];
        // A value that a template prints without quotes is not at fault for its type.
        let is_unquoted = diagnostic.code == Code::Type && diagnostic.related.iter().any(|(_, label)| label == PART);
        if !diagnostic.is_error() || is_unquoted || self.eliminations == MAX_ELIMINATIONS {
            return None;
        }
        self.find_again(diagnostic, object)?;
        self.eliminations += 1;
        // Its name may come from the value that is left out, so it is known by the line that wrote its kind.
        let origin = |object: &Object| object.span().map(Span::written);
        let is_cured = |values: &Node| {
            let mut same = self.rerender.objects(values).unwrap_or_default();
            same.retain(|other| origin(other) == origin(object));
            let count = self.objects.iter().filter(|other| origin(other) == origin(object)).count();
            same.len() == count && same.iter().all(|other| self.find_again(diagnostic, other).is_none())
        };
        let path = elimination::cause(self.user, self.defaults, is_cured)?;
        let field = diagnostic.field.as_ref().and_then(|field| object.node.at(field));
        let mut inside = None;
        self.user.at(&path)?.walk(&mut |below, node| {
            inside = inside.take().or_else(|| (Some(node) == field).then(|| below.clone()));
        });
        let span = self.user.locate(&path.concat(&inside.unwrap_or_default()))?.clone();
        diagnostic.related.retain(|(other, _)| *other != span);
        // The template has the wrong value, and the user's only leads to it.
        if field.is_some_and(|field| !field.is_container() && field.span().is_some_and(is_template_text))
            && default.is_none()
        {
            diagnostic.related.push((span, CAUSE.into()));
            return None;
        }
        self.move_to(diagnostic, span, CAUSE.into(), default)
    }

    /// The place where the diagnostic was is still shown. `default` is the path of the value there, if it is one.
    fn move_to(&self, diagnostic: &mut Diagnostic, span: Span, label: String, default: Option<Path>) -> Option<()> {
        let earlier = diagnostic.span.replace(span)?.written();
        default.iter().for_each(|path| self.mention_default(diagnostic, path, &earlier));
        let earlier_label = diagnostic.label.replace(label).unwrap_or_else(|| "this is the field".into());
        diagnostic.related.insert(0, (earlier, earlier_label));
        Some(())
    }

    /// The object may have been given its namespace since it was rendered.
    fn find(&self, subject: &Subject) -> Option<usize> {
        let mut matching = self.objects.iter().enumerate().filter(|(_, object)| {
            object.name() == subject.name
                && object.kind() == subject.kind
                && object.api_version() == subject.api_version
                && object
                    .namespace()
                    .is_none_or(|namespace| subject.namespace.as_deref().is_none_or(|own| own == namespace))
        });
        matching.next().filter(|_| matching.next().is_none()).map(|(index, _)| index)
    }

    /// The same object, rendered from other values. `None` if those change which objects there are.
    fn rerender(&self, values: &Node, index: usize) -> Option<Object> {
        self.rerender.objects(values).filter(|objects| objects.len() == self.objects.len())?.into_iter().nth(index)
    }

    fn is_followed(&mut self, candidate: &ValueCandidate<'_>, field: &BlamedField<'_>, index: usize) -> bool {
        let key = (index, field.path.clone(), candidate.path.clone(), candidate.link);
        if let Some(known) = self.followed.get(&key) {
            return *known;
        }
        let changed = candidate.probe(self.user, self.merged).and_then(|values| self.rerender(&values, index));
        let follows = changed.is_some_and(|changed| candidate.shows_in(field, &changed));
        self.followed.insert(key, follows);
        follows
    }

    fn fixes(&mut self, candidate: &ValueCandidate<'_>, diagnostic: &Diagnostic, index: usize) -> bool {
        candidate.link == Link::Part
            && self.find_again(diagnostic, &self.objects[index]).is_some()
            && candidate.neutral_variants(self.user, self.merged).any(|values| {
                self.rerender(&values, index).is_some_and(|changed| self.find_again(diagnostic, &changed).is_none())
            })
    }

    fn find_again(&self, diagnostic: &Diagnostic, object: &Object) -> Option<Diagnostic> {
        (self.check)(object).into_iter().find(|found| found.code == diagnostic.code && found.field == diagnostic.field)
    }

    /// With the value's own position, the checks can quote it as it was typed: `"no"`, not `"false"`.
    fn reword(
        &self,
        diagnostic: &mut Diagnostic,
        index: usize,
        field: &BlamedField<'_>,
        candidate: &ValueCandidate<'_>,
    ) -> Option<()> {
        let mut object = self.objects[index].clone();
        object.node.at_mut(&field.path).filter(|_| candidate.link == Link::Value)?.span = Some(candidate.span.clone());
        let reworded = self.find_again(diagnostic, &object)?;
        diagnostic.help.clone_from(&reworded.help);
        diagnostic.label.clone_from(&reworded.label);
        Some(())
    }
}

fn point_at_value(diagnostic: &mut Diagnostic, candidate: &ValueCandidate<'_>) -> Option<Path> {
    let template = diagnostic.span.replace(candidate.span.clone())?;
    diagnostic.related.push((template.written(), "it is used here".into()));
    Some(candidate.path.clone())
}
