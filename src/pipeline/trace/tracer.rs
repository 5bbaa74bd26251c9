//! Follows one diagnostic about a field back to a value, by rendering again with that value changed.

use std::collections::HashMap;

use plimsoll_core::diagnostic::{Code, Correction, Diagnostic, Diagnostics, Path, Rewrite, Span, Subject};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use super::candidate::{self, BlamedField, Link, ValueCandidate};
use super::elimination;
use super::notes::is_template_text;
use crate::pipeline::rerender::Rerender;

/// Each takes several renders.
const MAX_ELIMINATIONS: usize = 4;
const MAX_KEPT_RENDERS: usize = 32;
/// In values.
const LARGEST_KEPT_RENDER: usize = 30_000;
const PART: &str = "this value goes into it";
const CAUSE: &str = "the problem goes away without this value";

pub struct Tracer<'a> {
    /// The user's values, as `render` takes them.
    pub user: &'a Node,
    /// The same over the package's defaults.
    pub merged: &'a Node,
    pub defaults: &'a Node,
    pub rerender: &'a Rerender<'a>,
    /// The offline checks of one object.
    pub check: &'a dyn Fn(&Object) -> Diagnostics,
    /// What the user's own values render.
    pub objects: &'a [Object],
    /// The results of [`Self::is_followed`], since one field often has several diagnostics.
    pub followed: HashMap<(usize, Path, Path, Link), bool>,
    pub eliminations: usize,
    /// Earlier renders with their values, since one value often breaks many objects.
    pub renders: Vec<(Node, Option<Vec<Object>>)>,
}

impl Tracer<'_> {
    pub fn trace(&mut self, diagnostic: &mut Diagnostic) -> Option<()> {
        let index = self.find(diagnostic.object.as_ref()?)?;
        let other = self.trace_other_field(diagnostic, index);
        let own = self.trace_field(diagnostic, index);
        if own.iter().chain(&other).any(|path| self.user.at(path).is_some()) {
            return None;
        }
        self.eliminate(diagnostic, index, own.is_some())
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
                self.try_corrections(diagnostic, index, &candidate);
                return point_at_value(diagnostic, &candidate);
            }
            parts.push(candidate);
        }
        // Of the values joined into one text, the cause is the one whose replacement makes the diagnostic go away.
        let fixes: Vec<&ValueCandidate<'_>> = parts.iter().filter(|part| self.fixes(part, diagnostic, index)).collect();
        let from_user: Vec<&ValueCandidate<'_>> = fixes.iter().copied().filter(|part| part.is_from_user).collect();
        if let ([only], _) | (_, [only]) = (&from_user[..], &fixes[..]) {
            diagnostic.doubt_corrections();
            return point_at_value(diagnostic, only);
        }
        diagnostic.related.extend(parts.into_iter().map(|part| (part.span, PART.to_owned())));
        None
    }

    /// The same for the field that it conflicts with, which is the first place that it shows.
    fn trace_other_field(&mut self, diagnostic: &mut Diagnostic, index: usize) -> Option<Path> {
        let field = BlamedField::at(&self.objects[index], diagnostic.other_field.clone()?)?;
        let (shown, _) = diagnostic.related.first_mut()?;
        let mut candidates = candidate::find(self.merged, self.user, self.defaults, &field).into_iter();
        let value = candidates.find(|it| it.link.is_whole() && self.is_followed(it, &field, index))?;
        *shown = value.span;
        Some(value.path)
    }

    /// For an error that is not at a value of the user's yet: moves it to the one without which it goes away.
    fn eliminate(&mut self, diagnostic: &mut Diagnostic, index: usize, is_at_default: bool) -> Option<()> {
        let object = &self.objects[index];
        // A value that a template prints without quotes is not at fault for its type.
        let is_unquoted = diagnostic.code == Code::Type && diagnostic.related.iter().any(|(_, label)| label == PART);
        let is_fatal = diagnostic.is_error() || diagnostic.code == Code::NeverRuns;
        if !is_fatal || is_unquoted || self.eliminations == MAX_ELIMINATIONS {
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
            && !is_at_default
        {
            diagnostic.related.push((span, CAUSE.into()));
            return None;
        }
        diagnostic.doubt_corrections();
        let earlier = diagnostic.span.replace(span)?.written();
        let earlier_label = diagnostic.label.replace(CAUSE.into()).unwrap_or_else(|| "it shows here".into());
        diagnostic.related.push((earlier, earlier_label));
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
    fn rerender(&mut self, values: &Node, index: usize) -> Option<Object> {
        let is_crd = self.objects[index].is_crd();
        if let Some((_, objects)) = self.renders.iter().find(|(earlier, _)| !is_crd && earlier == values) {
            return objects.as_ref()?.get(index).cloned();
        }
        let mut objects = self.rerender.objects(values).filter(|objects| objects.len() == self.objects.len());
        let object = objects.as_ref().and_then(|objects| objects.get(index)).cloned();
        // CRDs are most of a render's size.
        objects.iter_mut().flatten().filter(|object| object.is_crd()).for_each(|crd| *crd = Object::named(&crd.id()));
        let size: usize = objects.iter().flatten().map(|object| object.node.size().0).sum();
        if self.renders.len() < MAX_KEPT_RENDERS && size + values.size().0 <= LARGEST_KEPT_RENDER {
            self.renders.push((values.clone(), objects));
        }
        object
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
        diagnostic.corrections.clone_from(&reworded.corrections);
        Some(())
    }

    /// Drops a change of type that the template would undo, as `{{ .Values.port }}` undoes quotes.
    fn try_corrections(&mut self, diagnostic: &mut Diagnostic, index: usize, candidate: &ValueCandidate<'_>) {
        let [Correction { rewrite: Rewrite::Value { meant, .. }, .. }] = &diagnostic.corrections[..] else { return };
        if diagnostic.code != Code::Type {
            return;
        }
        let values = candidate.replaced(meant.clone(), self.user, self.merged);
        let changed = values.and_then(|values| self.rerender(&values, index));
        if changed.is_none_or(|changed| self.find_again(diagnostic, &changed).is_some()) {
            diagnostic.corrections.clear();
        }
    }
}

fn point_at_value(diagnostic: &mut Diagnostic, candidate: &ValueCandidate<'_>) -> Option<Path> {
    let template = diagnostic.span.replace(candidate.span.clone())?;
    diagnostic.related.push((template.written(), "it is used here".into()));
    Some(candidate.path.clone())
}
