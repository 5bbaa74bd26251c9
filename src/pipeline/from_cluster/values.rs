//! Sorts a release's stored values by whether they may be committed.

use std::collections::BTreeSet;

use plimsoll_core::diagnostic::{Path, PathStep, Result};
use plimsoll_core::object::Secrets;
use plimsoll_core::yaml::{Map, Node};
use plimsoll_deploy::release::StoredValues;

use crate::pipeline::details::restore_integers;

/// Laid over each other in this order, they give the values that were stored.
pub struct SortedValues {
    pub plain: Node,
    /// Those that the release's Secrets hold.
    pub secret: Node,
    /// Where values from an encrypted file were left out.
    pub encrypted: BTreeSet<Path>,
}

impl SortedValues {
    pub fn of(stored: &StoredValues, secrets: &Secrets) -> Result<Self> {
        let (mut plain, mut secret) = (stored.node()?, Node::from(Map::new()));
        restore_integers(&mut plain);
        let encrypted = BTreeSet::from_iter(stored.encrypted.iter().map(above_any_list));
        encrypted.iter().for_each(|path| drop(plain.remove_at(path)));

        let mut found = BTreeSet::new();
        plain.walk(&mut |path, node| {
            found.extend(node.as_str().filter(|text| secrets.redact(text) != *text).map(|_| above_any_list(path)));
        });
        for path in found {
            let keys =
                path.steps().iter().filter_map(|step| if let PathStep::Key(key) = step { Some(key) } else { None });
            *keys.fold(&mut secret, |node, key| node.slot(key)) = plain.remove_at(&path).unwrap_or_default();
        }
        Ok(Self { plain, secret, encrypted })
    }
}

/// A list in a later file replaces the earlier one whole, so it cannot be split between two files.
fn above_any_list(path: &Path) -> Path {
    path.steps().iter().take_while(|step| matches!(step, PathStep::Key(_))).cloned().collect()
}
