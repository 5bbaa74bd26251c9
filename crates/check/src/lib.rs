//! Checks objects as the API server would, without a server. An error means that the server would refuse the object. It
//! does no I/O.
//!
//! Start at [`objects`]. It looks each kind up in the [`Catalog`], and passes the object to `custom` if a CRD defines
//! it and to `builtin` otherwise. `admission` then applies Pod Security and policies. [`schema`] validates values,
//! lints CRDs and compares them.

mod admission;
mod apply;
mod builtin;
mod catalog;
mod custom;
mod duplicate_items;
mod explain;
mod kinds;
mod never_runs;
mod package_rules;
mod rules;
mod rules_file;
pub mod schema;
#[cfg(test)]
mod tests;
mod upgrade;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use admission::{Admission, check_pod_security};
pub use builtin::changed_fields;
pub use catalog::Catalog;
pub use duplicate_items::remove_duplicate_items;
pub use explain::explain;
pub use package_rules::{Readiness, Rule};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path};
use plimsoll_core::object::Object;
use plimsoll_core::{budget, parallel};
pub use rules_file::{IgnoreRule, ItemSelector, RulesFile};
pub use upgrade::upgrade;

/// An object with more unknown fields than this is not what its kind says, and the search for each is costly.
const MOST_UNKNOWN: usize = 100;

#[derive(Clone, Copy, Default)]
pub struct CheckContext<'a> {
    /// The package's `rules:`.
    pub rules: &'a [Rule],
    /// Where a namespaced object goes if it names no namespace.
    pub namespace: Option<&'a str>,
    pub writer: Writer,
    /// Objects taken to be stored already. One with the identity of an input makes that input an update.
    pub earlier: &'a [Object],
}

/// How the objects will reach the server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Writer {
    /// Not known, so what only server-side apply refuses is a warning.
    #[default]
    Any,
    /// Our own apply, after [`Catalog::drop_nulls`].
    ServerSideApply,
}

/// Checks a whole input. Its CRDs, webhooks and policies count only if they are in the catalog: see [`Catalog::add_all`].
pub fn objects(objects: &[Object], catalog: &Catalog, context: &CheckContext, diagnostics: &mut Diagnostics) {
    let identity = |object| catalog.identity(object, context.namespace);
    let earlier: HashMap<_, _> = context.earlier.iter().map(|object| (identity(object), object)).collect();
    // Reaching a limit takes long, so the first object that does is the last to be checked.
    let last = AtomicUsize::new(usize::MAX);
    let found = parallel::map(&Vec::from_iter(objects.iter().enumerate()), |&(index, object)| {
        if index > last.load(Ordering::Relaxed) {
            return Vec::new();
        }
        let old = (!earlier.is_empty()).then(|| earlier.get(&identity(object))).flatten();
        let found = check_object(object, old.map(|old| catalog.normalized(old)).as_ref(), catalog, context);
        if found.iter().any(Diagnostic::is_limit) {
            last.fetch_min(index, Ordering::Relaxed);
        }
        found
    });
    diagnostics.extend(kinds::check(objects, catalog));
    diagnostics.extend(found.into_iter().take(last.into_inner().saturating_add(1)).flatten());
    diagnostics.extend(duplicates(objects, catalog, context.namespace));
}

/// Checks `new` as an update of `old`: transition rules run, and a fault that is already stored may stay.
pub fn update(new: &Object, old: &Object, catalog: &Catalog, context: &CheckContext) -> Vec<Diagnostic> {
    check_object(new, Some(old), catalog, context)
}

/// Runs only a package's rules, on the object with its defaults. No server's verdict can overrule these.
pub fn rules(object: &Object, rules: &[Rule], catalog: &Catalog) -> Vec<Diagnostic> {
    if !rules.iter().any(|rule| object.is(&rule.group, &rule.kind)) {
        return Vec::new();
    }
    let stored = catalog.defaulted(object);
    rules::check(object, &stored.node, rules, &[])
        .into_iter()
        .map(|diagnostic| attach_object(object, diagnostic))
        .collect()
}

fn check_object(object: &Object, old: Option<&Object>, catalog: &Catalog, context: &CheckContext) -> Vec<Diagnostic> {
    if let Err(error) = budget::check() {
        return vec![error];
    }
    let found = match catalog.custom(object.api_version(), object.kind()) {
        Some((crd, version)) => custom::check(object, old, crd, version, catalog, context),
        None => [builtin::check(object, old, catalog, context), rules(object, context.rules, catalog)].concat(),
    };
    let mut found = [found, admission::lint(object)].concat();
    // Our own apply has a server to ask.
    if context.writer == Writer::Any {
        let is_valid = !found.iter().any(Diagnostic::is_error);
        found.extend(admission::check(object, old, is_valid, catalog, context.namespace.unwrap_or("default")));
    }
    let never_runs = never_runs::check(object, &found);
    let found = found.into_iter().chain(object.misspelt_keep()).chain(never_runs);
    let mut found: Vec<_> = found.map(|diagnostic| attach_object(object, diagnostic)).collect();
    found.sort_by_key(|diagnostic| diagnostic.span.as_ref().map(|span| span.range().start));
    found
}

/// Names the object, finds a position if there is none yet, and keeps a Secret's lines from being shown.
fn attach_object(object: &Object, diagnostic: Diagnostic) -> Diagnostic {
    let nearest =
        diagnostic.field.as_ref().filter(|field| !field.is_root()).and_then(|field| object.node.locate(field));
    let span = diagnostic.span.clone().or_else(|| nearest.or(object.span()).cloned());
    let diagnostic = diagnostic.at(span.as_ref()).object(object);
    if object.kind().eq_ignore_ascii_case("Secret") { diagnostic.sensitive() } else { diagnostic }
}

/// An error for each object with the identity of an earlier one. Hooks do not count: a chart may well create one
/// object before an install and again as part of it.
pub fn duplicates(objects: &[Object], catalog: &Catalog, namespace: Option<&str>) -> Vec<Diagnostic> {
    let name = Path::parse("metadata.name");
    let mut seen = HashMap::with_capacity(objects.len());
    let mut found = Vec::new();
    for object in objects.iter().filter(|object| !object.name().is_empty() && object.hook().is_none()) {
        match seen.entry(catalog.identity(object, namespace)) {
            Entry::Vacant(slot) => _ = slot.insert(object),
            Entry::Occupied(first) => {
                let first = first.get().node.locate(&name).filter(|_| !object.is_secret());
                let duplicate = Diagnostic::error(Code::DuplicateObject, "the object is defined twice")
                    .related(first, "first here")
                    .help("rename or remove one: the later would overwrite the earlier");
                found.push(attach_object(object, duplicate.field(name.clone())));
            }
        }
    }
    found
}
