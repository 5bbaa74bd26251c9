//! Checks CRD upgrades without a cluster, and so assumes that any valid object may be stored.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path};
use plimsoll_core::object::Object;

use crate::schema::{Aspect, ChangeKind, CrdChange, Outline, Risk, compare};

/// Reports what the CRDs among `new` could do to objects that were stored under those among `old`.
pub fn upgrade(old: &[Object], new: &[Object], diagnostics: &mut Diagnostics) {
    let name = Path::parse("metadata.name");
    for before in old.iter().filter(|object| object.is_crd()) {
        let Some(after) = new.iter().find(|object| object.is_crd() && object.name() == before.name()) else {
            let warning = Diagnostic::warning(Code::CrdRemoved, "it is no longer among the manifests")
                .note("a tool that prunes it deletes all of its objects");
            diagnostics.push(before.blame(name.clone(), warning));
            continue;
        };
        for change in compare(before, after).changes {
            diagnostics.extend(diagnose(&change, Outline(before), Outline(after)).map(|verdict| {
                let verdict = verdict.at(change.span.as_ref().or(after.node.locate(&name))).object(after);
                change.field.iter().fold(verdict, |verdict, field| verdict.field(Path::parse(field)))
            }));
        }
    }
}

fn diagnose(change: &CrdChange, old: Outline, new: Outline) -> Option<Diagnostic> {
    let message = change.to_string();
    let may_have_stored_objects = change
        .version
        .as_deref()
        .is_some_and(|version| old.stored().contains(&version) && new.version(version).is_none());
    Some(match (change.aspect, change.effect, change.risk) {
        (Aspect::Identity, ..) => Diagnostic::error(Code::CrdIdentity, message).note("the server never lets this change"),
        (Aspect::Version, ChangeKind::Removed, _) if may_have_stored_objects => Diagnostic::error(Code::CrdVersionRemoved, message)
            .note("the server refuses this CRD until every object is migrated; `plimsoll apply` does that, other tools do not")
            .help("keep the version for one more release, with `storage: false`"),
        (Aspect::Version, ChangeKind::Removed, Risk::Invalidates) => Diagnostic::warning(Code::CrdVersionRemoved, message)
            .note("its clients stop working; if it was ever the storage version, objects must be migrated first"),
        (_, ChangeKind::Added | ChangeKind::Changed, Risk::Invalidates) | (_, ChangeKind::Added, Risk::Loses) => {
            Diagnostic::warning(Code::CrdTightened, message).note("a stored object may become invalid")
        }
        (.., Risk::Loses) => Diagnostic::error(Code::DataLoss, message)
            .note("a stored value would be erased, or become unreadable")
            .help("keep the field as it was, or make the change in a new version with a conversion webhook"),
        (Aspect::Default, ..) => Diagnostic::warning(Code::CrdDefaultChanged, message)
            .note("a stored object keeps the default that it was written with"),
        (Aspect::Conversion, ChangeKind::Removed, _) => Diagnostic::warning(Code::CrdConversionRemoved, message)
            .note("objects still stored in another version must be migrated first"),
        _ => return None,
    })
}
