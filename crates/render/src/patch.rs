//! Changes rendered objects as Kustomize's `patches` do. A value keeps its position, whether it comes from a template
//! or from a patch.
//!
//! [`ManifestPatch::parse`] reads a patch, and [`apply`] runs a list of them.

mod json;
mod merge;
mod parse;
mod selector;
mod target;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use json::JsonOperation;
pub use parse::ReadPatchFile;
use plimsoll_check::Catalog;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Span, Text};
use plimsoll_core::masking::shape;
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use target::{PatchCandidate, PatchTarget};

/// The most values that all the patches of a release may write. A small patch can match many objects.
const MAX_WRITTEN_VALUES: usize = 4_000_000;

pub struct ManifestPatch {
    target: PatchTarget,
    body: Body,
    options: Options,
    /// Where the patch says what it applies to.
    span: Option<Span>,
}

enum Body {
    Merge(Node),
    Json(Vec<JsonOperation>),
}

#[derive(Clone, Copy, Default)]
struct Options {
    allows_name_change: bool,
    allows_kind_change: bool,
    /// It may match nothing.
    is_optional: bool,
}

/// An object that at least one patch has changed.
pub struct PatchedObject {
    /// Its position among the objects that [`apply`] leaves.
    pub index: usize,
    pub original: Object,
    /// The positions of those patches, in order.
    pub patches: Vec<usize>,
}

struct Slot {
    /// `None` once a patch has deleted it.
    object: Option<Object>,
    original: Option<Object>,
    patches: Vec<usize>,
}

/// Applies each patch in turn to the objects that it matches. `namespace` is that of an object which names none.
///
/// It stops at the first patch that fails, since later ones may depend on it.
pub fn apply(
    patches: &[ManifestPatch],
    objects: &mut Vec<Object>,
    catalog: &Catalog,
    namespace: &str,
    diagnostics: &mut Diagnostics,
) -> Vec<PatchedObject> {
    let slot = |object| Slot { object: Some(object), original: None, patches: Vec::new() };
    let (mut slots, mut budget) = (Vec::from_iter(objects.drain(..).map(slot)), MAX_WRITTEN_VALUES);
    let candidate = |object: &Object| PatchCandidate::of(object, catalog, namespace);
    let mut candidates = Vec::from_iter(slots.iter().map(|slot| slot.object.as_ref().map(candidate)));
    // Every name that an object has had, so that a patch for one object does not look at all.
    let mut by_name = HashMap::<Text, BTreeSet<usize>>::new();
    for (at, object) in slots.iter().enumerate().filter_map(|(at, slot)| Some((at, slot.object.as_ref()?))) {
        by_name.entry(object.name().into()).or_default().insert(at);
    }
    'patches: for (position, patch) in patches.iter().enumerate() {
        let select = |among: &mut dyn Iterator<Item = usize>| {
            let present = among.filter_map(|at| Some((at, slots[at].object.as_ref()?, candidates[at].as_ref()?)));
            patch.target.select(&Vec::from_iter(present), namespace)
        };
        let named = patch.target.exact_name().map(|name| select(&mut by_name.get(name).into_iter().flatten().copied()));
        // An error lists the names that there are.
        let named = named.filter(|named| named.is_ok() || patch.options.is_optional);
        let matched = match named.unwrap_or_else(|| select(&mut (0..slots.len()))) {
            Ok(matched) => matched,
            Err(error) if patch.options.is_optional && error.code == Code::UnmatchedPatch => continue,
            Err(error) => {
                diagnostics.push(error.at(patch.span.as_ref()));
                continue;
            }
        };
        for at in matched {
            let slot = &mut slots[at];
            let Some(object) = &slot.object else { continue };
            let Some(patched) = diagnostics.accept(patch.apply_within(object, catalog, &mut budget)) else {
                break 'patches;
            };
            if let Some((known, patched)) = candidates[at].as_mut().zip(patched.as_ref()) {
                known.namespace = candidate(patched).namespace;
                by_name.entry(patched.name().into()).or_default().insert(at);
            }
            let before = std::mem::replace(&mut slot.object, patched);
            slot.original = slot.original.take().or(before);
            slot.patches.push(position);
        }
    }
    plimsoll_core::budget::add_data(MAX_WRITTEN_VALUES - budget, 0);
    let mut patched = Vec::new();
    for Slot { object, original, patches } in slots {
        let Some(object) = object else { continue };
        patched.extend(original.map(|original| PatchedObject { index: objects.len(), original, patches }));
        objects.push(object);
    }
    patched
}

impl ManifestPatch {
    /// What the patch makes of an object, whether or not it matches it. `None` if it deletes the object.
    pub fn apply_to(&self, object: &Object, catalog: &Catalog) -> Result<Option<Object>> {
        let mut budget = MAX_WRITTEN_VALUES;
        self.apply_within(object, catalog, &mut budget)
    }

    /// The part of the patch that is most likely to have caused a mistake in `field`.
    pub fn nearest_to(&self, field: &Path) -> Option<Span> {
        let field = shape(field);
        let mut edits = Vec::new();
        match &self.body {
            Body::Merge(patch) => patch.walk(&mut |path, node| {
                let is_identity = IDENTITY.iter().any(|identity| *path == Path::parse(identity));
                if !is_identity && node.items().is_empty() && node.fields().next().is_none() {
                    edits.push((shape(path), node.is_null(), patch.locate(path)));
                }
            }),
            Body::Json(operations) => {
                edits.extend(operations.iter().map(|it| (it.shape(), it.is_removal(), it.span.as_ref())));
            }
        }
        let shared = |path: &Path| path.steps().iter().zip(field.steps()).take_while(|(a, b)| a == b).count();
        // Of two that share as much, the deeper is a change, and the other may only be the key of a list's item.
        let best = edits.into_iter().max_by_key(|(path, removes, _)| (shared(path), *removes, path.steps().len()));
        best.and_then(|(.., span)| span).or(self.span.as_ref()).cloned()
    }

    fn apply_within(&self, object: &Object, catalog: &Catalog, budget: &mut usize) -> Result<Option<Object>> {
        let about_object = |error: Diagnostic| {
            let error = error.or_at(self.span.as_ref());
            if object.is_secret() { error.object(object).sensitive() } else { error.object(object) }
        };
        let mut node = object.node.clone();
        match &self.body {
            Body::Merge(patch) => {
                spend(budget, patch).map_err(about_object)?;
                let schema = catalog.schema(object.api_version(), object.kind());
                let merged = merge::object(node, patch, schema.as_deref()).map_err(about_object)?;
                let Some(merged) = merged else { return Ok(None) };
                node = merged;
                self.restore_identity(&mut node, &object.node);
            }
            Body::Json(operations) => {
                operations.iter().try_for_each(|it| it.apply(&mut node, budget)).map_err(about_object)?;
            }
        }
        // `--show-only` knows an object's template by this position.
        node.span.clone_from(&object.node.span);
        let is_named = |patched: &Object| !patched.name().is_empty() || object.name().is_empty();
        let patched = Object::new(node).ok().filter(is_named).ok_or_else(|| {
            about_object(Diagnostic::error(Code::PatchFailed, "the patch leaves it with no apiVersion, kind or name"))
        })?;
        Ok(Some(patched))
    }

    /// In a merge patch, these fields say which object is meant.
    fn restore_identity(&self, patched: &mut Node, original: &Node) {
        let Options { allows_name_change, allows_kind_change, .. } = self.options;
        let may_change = [false, allows_kind_change, allows_name_change, false];
        for (path, _) in IDENTITY.iter().zip(may_change).filter(|(_, may_change)| !may_change) {
            match original.at(&Path::parse(path)) {
                Some(value) => *path.split('.').fold(&mut *patched, Node::slot) = value.clone(),
                None => drop(patched.remove_at(&Path::parse(path))),
            }
        }
    }
}

const IDENTITY: [&str; 4] = ["apiVersion", "kind", "metadata.name", "metadata.namespace"];

fn spend(budget: &mut usize, written: &Node) -> Result<()> {
    *budget = budget.checked_sub(written.size().0).ok_or_else(|| {
        Diagnostic::error(Code::Limit, format!("the patches write more than {MAX_WRITTEN_VALUES} values"))
            .help("narrow their targets, or split the release into several")
    })?;
    Ok(())
}

/// A scalar as text, in the form in which it was typed.
fn scalar_text(node: &Node) -> Option<Text> {
    let is_scalar = !node.is_container() && !node.is_null();
    is_scalar.then(|| node.as_str().or(node.as_typed()).map_or_else(|| node.to_string().into(), Text::from))
}
