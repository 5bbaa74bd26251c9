//! CRDs whose schemas are parsed once, for a process that checks the same CRDs again and again.
//!
//! An abridged CRD has a token in place of each schema, so it costs almost nothing to read, copy and lint. A
//! [`Catalog`](crate::Catalog) that is given one gets the real schemas back.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use super::Crd;

const TOKEN: &str = "plimsoll: abridged schema ";

/// Keeps the schemas of one abridged CRD known until it is dropped.
pub struct KeptSchemas(u64);

fn kept() -> MutexGuard<'static, BTreeMap<u64, Crd>> {
    static KEPT: Mutex<BTreeMap<u64, Crd>> = Mutex::new(BTreeMap::new());
    KEPT.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Drop for KeptSchemas {
    fn drop(&mut self) {
        kept().remove(&self.0);
    }
}

/// Takes the schemas out of `object`, and with them their mistakes. Anything but a CRD stays as it is.
pub fn abridge(object: &mut Object) -> Option<KeptSchemas> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let crd = restore(object.is_crd().then(|| Crd::parse(object))?.ok()?);
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    for version in object.node.get_mut("spec")?.get_mut("versions")?.as_list_mut()? {
        let token = Node::map([("type", "object".to_owned()), ("description", format!("{TOKEN}{number}"))]);
        *version.slot("schema") = Node::map([("openAPIV3Schema", token)]);
        // These must name fields of the schema.
        version.remove("selectableFields");
    }
    kept().insert(number, crd);
    Some(KeptSchemas(number))
}

/// Gives each version that has a token its schema.
pub(crate) fn restore(mut crd: Crd) -> Crd {
    for version in &mut crd.versions {
        let token = version.schema.description.as_ref().and_then(|text| text.strip_prefix(TOKEN)?.parse().ok());
        let Some(whole) = token.and_then(|number: u64| kept().get(&number).cloned()) else { continue };
        if let Some(original) = whole.version(&version.name) {
            version.schema = Arc::clone(&original.schema);
            // The lint takes a catalog's CRD for the object's own if their positions are the same.
            crd.span = None;
        }
    }
    crd
}
