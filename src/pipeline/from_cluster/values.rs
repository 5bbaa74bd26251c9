//! Sorts a release's stored values by whether they may be committed.

use std::collections::BTreeSet;

use plimsoll_core::diagnostic::{Path, PathStep, Result};
use plimsoll_core::masking::text_of;
use plimsoll_core::object::{Object, Secrets};
use plimsoll_core::yaml::{Map, Node};
use plimsoll_deploy::release::RevisionDetails;

use crate::pipeline::secret_values::ObjectTexts;

/// Laid over each other in this order, they give the values that were stored.
pub struct SortedValues {
    pub plain: Node,
    /// Those that the release's Secrets may hold.
    pub secret: Node,
    /// Where values from an encrypted file were left out.
    pub encrypted: BTreeSet<Path>,
}

impl SortedValues {
    pub fn of(details: &RevisionDetails, objects: &[Object]) -> Result<Self> {
        let stored = &details.values;
        let (mut plain, mut secret) = (stored.node()?, Node::from(Map::new()));
        plain.restore_integers();
        let encrypted = BTreeSet::from_iter(stored.encrypted.iter().map(above_any_list));
        encrypted.iter().for_each(|path| drop(plain.remove_at(path)));

        let (texts, mut secrets) = (ObjectTexts::of(objects, details, &[&plain]), Secrets::default());
        secrets.add_from(objects);
        secrets.add_from(&details.tests);
        let holds_a_secret = |node: &Node| !node.is_container() && secrets.redact(&text_of(node)) != text_of(node);
        let mut found = BTreeSet::new();
        plain.walk(&mut |path, node| {
            found.extend((texts.is_secret(path, node) || holds_a_secret(node)).then(|| above_any_list(path)));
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
