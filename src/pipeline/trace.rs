//! Moves a diagnostic from a template's line to the value that caused it.
//!
//! Values that look like the field are only candidates. To test one, the package is rendered again with that value
//! changed. If the field changes with it, the diagnostic moves to the value. Otherwise it stays at the template.
//!
//! The same means find the values that do nothing: see `unused`, `booleans` and `case`.

mod baseline;
mod booleans;
mod candidate;
mod case;
mod conflict;
mod dependencies;
mod elimination;
mod mismatch;
mod notes;
mod overrides;
mod tracer;
mod unused;

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use baseline::Baseline;
use plimsoll_check::{self as check, Catalog};
use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Diagnostics, Path, Span};
use plimsoll_core::object::Object;
use plimsoll_core::parallel;
use plimsoll_core::yaml::{Map, Node};
use plimsoll_gotemplate::Host;
use plimsoll_render::package::Package;
use plimsoll_render::values::ValueReads;
use plimsoll_render::{RenderContext, Rendered};
use tracer::Tracer;

use super::LoadedRelease;
use super::check::catalog;
use super::rerender::{PatchObjects, Rerender};

/// How much work tracing may take. Diagnostics past it keep their place in the template.
const MAX_DIAGNOSTICS: usize = 200;
const MAX_SEARCHED_VALUES: usize = 5_000_000;

/// What the checks of an offline build had before them, so that tracing need not make it again.
#[derive(Clone, Copy)]
pub(super) struct CheckedBuild<'a> {
    pub objects: &'a [Object],
    pub catalog: &'a Catalog,
    /// What was done to the objects after the render.
    pub finish: &'a PatchObjects<'a>,
}

impl LoadedRelease {
    /// Points diagnostics about the objects that this context and host rendered at the values behind them.
    pub(super) fn blame(
        &self,
        context: &RenderContext,
        host: &dyn Host,
        patch: &PatchObjects<'_>,
        checked: Option<CheckedBuild<'_>>,
        diagnostics: &mut Diagnostics,
    ) {
        if !matches!(self.package, Package::Plain(_)) {
            self.mark_notes(diagnostics);
            let rerender = Rerender::new(&self.package, context, host).patched(checked.map_or(patch, |it| it.finish));
            if let Package::Chart(chart) = &self.package {
                mismatch::blame(chart, &self.values.node, &rerender, diagnostics);
                elimination::blame_failure(&self.values.node, &chart.defaults, &rerender, diagnostics);
            }
            dependencies::blame_failures(&self.package, &self.values.node, context, host, diagnostics);
            self.trace(context, &rerender, checked, diagnostics);
            advise_on_unknown_values(diagnostics);
            drop_repeated_errors(&self.values.node, diagnostics);
        }
    }

    /// Makes notes of the warnings about a chart's templates and objects that its user cannot mend.
    pub(super) fn mark_notes(&self, diagnostics: &mut [Diagnostic]) {
        if matches!(self.package, Package::Chart(_)) {
            notes::mark(diagnostics, self.values.node.fields().next().is_some());
        } else {
            dependencies::mark_notes(&self.package, diagnostics);
        }
    }

    /// Renders the package, and reports the user's values that do nothing, or not what was meant.
    pub(super) fn render_package(&self, context: &RenderContext, host: &dyn Host, found: &mut Diagnostics) -> Rendered {
        let user = &self.values.node;
        let mut render = || plimsoll_render::render(&self.package, user, context, host, found);
        let (doubtful, rendered) = match &self.package {
            Package::Plain(_) => return render(),
            Package::Native(_) if self.package.has_chart() => {
                let rendered = render();
                dependencies::report_unused(&self.package, user, context, host, found);
                (Some(Default::default()), rendered)
            }
            _ if user.fields().next().is_none() => return render(),
            Package::Chart(chart) => {
                let search = |reads: ValueReads| (reads.unread(chart, user), reads.miscased(user));
                parallel::beside_if_free(|| ValueReads::of_given(chart, user).map(search), render)
            }
            // Its renderer records what is read.
            Package::Native(_) => (Some(Default::default()), render()),
        };
        if doubtful.is_none() {
            tracing::debug!("the templates could not be followed, so no key is reported as unused");
        }
        if !found.iter().any(Diagnostic::is_limit) {
            let rerender = Rerender::new(&self.package, context, host);
            let baseline = Baseline::new(user, (!found.has_errors()).then_some(&rendered), rerender);
            let (unread, miscased) = doubtful.unwrap_or_default();
            unused::report(unread, &baseline, found);
            if !baseline.has_failed() {
                booleans::report(&self.package, &baseline, found);
                case::report(miscased, &baseline, found);
            }
        }
        rendered
    }

    fn trace(
        &self,
        context: &RenderContext,
        rerender: &Rerender<'_>,
        checked: Option<CheckedBuild<'_>>,
        diagnostics: &mut [Diagnostic],
    ) {
        let has_user_values = self.values.node.fields().next().is_some();
        if !diagnostics.iter().any(|found| is_worth_tracing(found) && (found.is_error() || has_user_values)) {
            return;
        }
        let user = &self.values.node;
        let Ok(merged) = plimsoll_render::computed_values(&self.package, user, context) else { return };
        let objects = LazyCell::new(|| match checked {
            Some(checked) => Cow::Borrowed(checked.objects),
            None => Cow::Owned(rerender.objects(user).unwrap_or_default()),
        });
        let own_catalog = || {
            let crds = Vec::from_iter(objects.iter().chain(&self.crds).cloned());
            Cow::Owned(catalog(Some(context.capabilities.kube_version()), &self.schemas, &crds))
        };
        let catalog = LazyCell::new(|| checked.map_or_else(own_catalog, |it| Cow::Borrowed(it.catalog)));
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
            let defaults = &self.package.values(&Map::new().into()).unwrap_or_default();
            let mut tracer = Tracer {
                user,
                merged: &merged,
                defaults,
                objects: &objects,
                rerender,
                check: &check,
                followed: HashMap::new(),
                eliminations: 0,
                renders: Vec::new(),
            };
            let mut size = 0;
            merged.walk(&mut |_, _| size += 1);
            untraced
                .into_iter()
                .take(MAX_DIAGNOSTICS.min(MAX_SEARCHED_VALUES / size))
                .for_each(|diagnostic| _ = tracer.trace(diagnostic));
        }
        overrides::confirm(user, &merged, diagnostics);
        if diagnostics.iter().any(|found| found.other_field.is_some()) {
            let owner = if self.package.native().is_some() { "package" } else { "chart" };
            conflict::prefer_users_field(user, &merged, owner, diagnostics);
        }
    }
}

/// A run that succeeds should not render again for warnings that are usually the chart's own fault.
fn is_worth_tracing(diagnostic: &Diagnostic) -> bool {
    let (Some(object), Some(field)) = (&diagnostic.object, &diagnostic.field) else { return false };
    let is_routine =
        object.kind == "CustomResourceDefinition" || field.steps().len() < 2 || diagnostic.code == Code::NullField;
    // Each further render would take as long to reach the limit again.
    !diagnostic.is_limit() && (diagnostic.is_error() || (diagnostic.is_warning() && !is_routine))
}

/// The values schema knows only the keys beside an unknown one. The templates also tell where else it belongs.
fn advise_on_unknown_values(diagnostics: &mut [Diagnostic]) {
    let unused = diagnostics.iter().filter(|it| it.code == Code::UnusedValue && !it.corrections.is_empty());
    let mut advice: HashMap<Path, Advice> = unused
        .filter_map(|it| Some((it.field.clone()?, Advice::new(it.help.clone()?, it.corrections.clone()))))
        .collect();
    for unknown in diagnostics.iter_mut().filter(|it| it.code == Code::UnknownValue && it.help.is_none()) {
        if let Some(Advice { help, corrections }) = unknown.field.as_ref().and_then(|field| advice.remove(field)) {
            (unknown.help, unknown.corrections) = (Some(help), corrections);
        }
    }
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
