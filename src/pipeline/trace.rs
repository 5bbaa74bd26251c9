//! Moves a diagnostic from a template's line to the value that caused it.
//!
//! Values that look like the field are only candidates. To test one, the package is rendered again with that value
//! changed. If the field changes with it, the diagnostic moves to the value. Otherwise it stays at the template.

mod candidate;
mod mismatch;
mod typos;

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use candidate::{BlamedField, Link, ValueCandidate};
use plimsoll_check as check;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Span, Subject};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{Map, Node};
use plimsoll_gotemplate::Host;
use plimsoll_render::RenderContext;
use plimsoll_render::package::Package;

use super::LoadedRelease;
use super::check::catalog;
use super::rerender::{PatchObjects, Rerender};

/// How much work tracing may take. Diagnostics past it keep their place in the template.
const MAX_DIAGNOSTICS: usize = 200;
const MAX_SEARCHED_VALUES: usize = 5_000_000;

impl LoadedRelease {
    /// Points diagnostics about the objects that this context and host rendered at the values behind them.
    pub(super) fn blame(
        &self,
        context: &RenderContext,
        host: &dyn Host,
        patch: &PatchObjects<'_>,
        diagnostics: &mut Diagnostics,
    ) {
        if !matches!(self.package, Package::Plain(_)) {
            let rerender = Rerender::new(&self.package, context, host).patched(patch);
            if let Package::Chart(chart) = &self.package {
                mismatch::blame(chart, &self.values.node, &rerender, diagnostics);
            }
            self.trace(context, &rerender, diagnostics);
            drop_repeated_errors(&self.values.node, diagnostics);
        }
    }

    /// Warns of the user's keys that a chart ignores, if they look like typos of its own keys.
    pub(super) fn warn_of_typos(&self, context: &RenderContext, host: &dyn Host, diagnostics: &mut Diagnostics) {
        if let Package::Chart(chart) = &self.package
            && !diagnostics.iter().any(Diagnostic::is_limit)
        {
            typos::warn(chart, &self.values.node, &Rerender::new(&self.package, context, host), diagnostics);
        }
    }

    fn trace(&self, context: &RenderContext, rerender: &Rerender<'_>, diagnostics: &mut [Diagnostic]) {
        let has_user_values = self.values.node.fields().next().is_some();
        if !diagnostics.iter().any(|found| is_worth_tracing(found) && (found.is_error() || has_user_values)) {
            return;
        }
        let user = &self.values.node;
        let Ok(merged) = self.package.values(user) else { return };
        let objects = LazyCell::new(|| rerender.objects(user).unwrap_or_default());
        let catalog = LazyCell::new(|| {
            let crds: Vec<Object> =
                objects.iter().filter(|object| object.is_crd()).chain(&self.crds).cloned().collect();
            catalog(Some(context.capabilities.kube_version()), &self.schemas, &crds)
        });
        let rules = self.rules();
        let check = |object: &Object| {
            let (context, mut found) = (
                check::CheckContext { rules, namespace: Some(&context.namespace), ..Default::default() },
                Diagnostics::new(),
            );
            check::objects(std::slice::from_ref(object), &catalog, &context, &mut found);
            found
        };
        let untraced = not_yet_traced(&merged, diagnostics);
        if !untraced.is_empty() {
            let mut tracer = Tracer {
                user,
                merged: &merged,
                defaults: &self.package.values(&Map::new().into()).unwrap_or_default(),
                objects: &objects,
                rerender,
                check: &check,
                followed: HashMap::new(),
            };
            let mut size = 0;
            merged.walk(&mut |_, _| size += 1);
            untraced
                .into_iter()
                .take(MAX_DIAGNOSTICS.min(MAX_SEARCHED_VALUES / size))
                .for_each(|diagnostic| _ = tracer.trace(diagnostic));
        }
    }
}

/// A run that succeeds should not render again for warnings that are usually the chart's own fault.
fn is_worth_tracing(diagnostic: &Diagnostic) -> bool {
    let (Some(object), Some(field)) = (&diagnostic.object, &diagnostic.field) else { return false };
    let is_routine =
        object.kind == "CustomResourceDefinition" || field.steps().len() < 2 || diagnostic.code == Code::NullField;
    // Each further render would take as long to reach the limit again.
    !diagnostic.is_limit() && (diagnostic.is_error() || !is_routine)
}

/// A value that the values schema refuses is often refused again in the object that it went into.
fn drop_repeated_errors(values: &Node, diagnostics: &mut Diagnostics) {
    let place = |span: &Span| (Arc::as_ptr(span.source()), span.range());
    let (mut refused, mut around) = (HashSet::new(), HashSet::new());
    for refusal in
        diagnostics.iter().filter(|it| matches!(it.code, Code::InvalidValue | Code::UnknownValue | Code::MissingValue))
    {
        refused.extend(refusal.span.as_ref().map(place));
        for outer in std::iter::successors(refusal.field.clone(), Path::parent) {
            around.extend(values.locate(&outer).map(place).zip(outer.steps().last().cloned()));
        }
    }
    diagnostics.retain(|found| {
        let Some(place) = found.span.as_ref().map(place) else { return true };
        // A package's rule can name a list, but not the item at fault.
        let rule_key =
            found.field.as_ref().and_then(|field| field.steps().last()).filter(|_| found.code == Code::PackageRule);
        let is_same = (found.object.is_some() || found.code == Code::UnusedValue) && refused.contains(&place);
        !is_same && !rule_key.is_some_and(|key| around.contains(&(place, key.clone())))
    });
}

/// The diagnostics about fields that do not point into the values yet, errors first.
fn not_yet_traced<'d>(values: &Node, diagnostics: &'d mut [Diagnostic]) -> Vec<&'d mut Diagnostic> {
    let mut sources = HashSet::new();
    values.walk(&mut |_, node| sources.extend(node.span().map(|span| Arc::as_ptr(span.source()))));
    let is_outside =
        |found: &Diagnostic| found.span.as_ref().is_some_and(|span| !sources.contains(&Arc::as_ptr(span.source())));
    let mut untraced: Vec<_> =
        diagnostics.iter_mut().filter(|found| is_worth_tracing(found) && is_outside(found)).collect();
    untraced.sort_by_key(|found| !found.is_error());
    untraced
}

struct Tracer<'a> {
    /// The user's values, as `render` takes them.
    user: &'a Node,
    /// The same over the package's defaults.
    merged: &'a Node,
    defaults: &'a Node,
    rerender: &'a Rerender<'a>,
    /// The offline checks of one object.
    check: &'a dyn Fn(&Object) -> Diagnostics,
    /// What the user's own values render.
    objects: &'a [Object],
    /// The results of [`Self::is_followed`], since one field often has several diagnostics.
    followed: HashMap<(usize, Path, Path, Link), bool>,
}

impl Tracer<'_> {
    fn trace(&mut self, diagnostic: &mut Diagnostic) -> Option<()> {
        let index = self.find(diagnostic.object.as_ref()?)?;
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
        diagnostic.related.extend(parts.into_iter().map(|part| (part.span, "this value goes into it".to_owned())));
        None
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

fn point_at_value(diagnostic: &mut Diagnostic, candidate: &ValueCandidate<'_>) -> Option<()> {
    let template = diagnostic.span.replace(candidate.span.clone())?;
    diagnostic.related.push((template.written(), "it is used here".into()));
    Some(())
}
