//! Weighs what the rules find against what else is known: the stored object, and the webhooks that come first.

use plimsoll_core::diagnostic::{Code, Diagnostic, Path};
use plimsoll_core::object::Object;

use super::{as_warning, update, validation};
use crate::schema::Schema;
use crate::{Catalog, Writer};

/// Checks `object` by the server's rules for its kind, as an update if there is an `old` one.
pub fn check(
    object: &Object,
    old: Option<&Object>,
    schema: &Schema,
    unreadable: &[Path],
    catalog: &Catalog,
    writer: Writer,
) -> Vec<Diagnostic> {
    if !validation::has_rules(object) {
        return Vec::new();
    }
    let mut found = validation::check(object, schema, catalog, unreadable);
    if writer == Writer::ServerSideApply {
        // There is a cluster, which knows its own settings.
        found.retain(|finding| !finding.notes.iter().any(|note| note == validation::CLUSTER_DECIDES));
    }
    if let Some(old) = old {
        match writer {
            // `old` is live, and `object` is a prediction. It may keep fields that the server drops by itself, such as
            // the node ports of a Service that changes its type, and the server forgives many faults that it has stored.
            Writer::ServerSideApply => found.retain(|finding| {
                let is_changed = |field: &Path| object.node.at(field) != old.node.at(field);
                finding.field.iter().any(is_changed)
            }),
            Writer::Any => {
                found = forgive_stored(found, || validation::check(old, schema, catalog, &[]));
                if unreadable.is_empty() {
                    found.extend(update::check(&catalog.defaulted(object), &catalog.defaulted(old)));
                }
            }
        }
    }
    let may_be_filled_in = |finding: &Diagnostic| {
        matches!(finding.code, Code::Required | Code::UnknownReference)
            && catalog.is_mutated(object.api_version(), &catalog.plural(object))
    };
    let doubt = |finding| as_warning(finding).note("a mutating webhook among these objects may fill it in");
    found.into_iter().map(|finding| if may_be_filled_in(&finding) { doubt(finding) } else { finding }).collect()
}

fn forgive_stored(found: Vec<Diagnostic>, stored: impl FnOnce() -> Vec<Diagnostic>) -> Vec<Diagnostic> {
    let stored = if found.is_empty() { Vec::new() } else { stored() };
    let forgive = |finding: Diagnostic| match finding.is_error()
        && stored.iter().any(|it| it.message == finding.message && it.label == finding.label)
    {
        true => as_warning(finding).note("the earlier object has this fault too; a new one would be refused"),
        false => finding,
    };
    found.into_iter().map(forgive).collect()
}
