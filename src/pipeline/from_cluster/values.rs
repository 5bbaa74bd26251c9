//! Sorts a release's stored values by whether they may be committed.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_core::diagnostic::{Path, PathStep, Result};
use plimsoll_core::masking::{secret_values, text_of};
use plimsoll_core::object::{Object, Secrets};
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
    pub fn of(stored: &StoredValues, objects: &[Object]) -> Result<Self> {
        let (mut plain, mut secret) = (stored.node()?, Node::from(Map::new()));
        restore_integers(&mut plain);
        let encrypted = BTreeSet::from_iter(stored.encrypted.iter().map(above_any_list));
        encrypted.iter().for_each(|path| drop(plain.remove_at(path)));

        let (is_secret, mut found) = (secret_test(objects), BTreeSet::new());
        plain.walk(&mut |path, node| found.extend(is_secret(node).then(|| above_any_list(path))));
        for path in found {
            let keys =
                path.steps().iter().filter_map(|step| if let PathStep::Key(key) = step { Some(key) } else { None });
            *keys.fold(&mut secret, |node, key| node.slot(key)) = plain.remove_at(&path).unwrap_or_default();
        }
        Ok(Self { plain, secret, encrypted })
    }
}

/// Whether a value is one of those in the Secrets among `objects`, however short, or holds one or a URL's password.
fn secret_test(objects: &[Object]) -> impl Fn(&Node) -> bool {
    let mut secrets = Secrets::default();
    secrets.add_from(objects);
    let values = objects.iter().flat_map(|object| secret_values(&object.node));
    let written = BTreeSet::from_iter(values.map(|(_, value)| text_of(value).into_owned()));
    move |node| {
        if node.is_container() || node.is_null() || node.as_bool().is_some() {
            return false;
        }
        let text = text_of(node).into_owned();
        let is_written = written.contains(&text) || written.contains(&BASE64_STANDARD.encode(&text));
        !text.is_empty() && (is_written || secrets.redact(&text) != text)
    }
}

/// A list in a later file replaces the earlier one whole, so it cannot be split between two files.
fn above_any_list(path: &Path) -> Path {
    path.steps().iter().take_while(|step| matches!(step, PathStep::Key(_))).cloned().collect()
}
