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
    /// Those that the release's Secrets may hold.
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

        let (test, mut found) = (SecretTest::of(objects), BTreeSet::new());
        plain.walk(&mut |path, node| found.extend(test.is_secret(path, node).then(|| above_any_list(path))));
        for path in found {
            let keys =
                path.steps().iter().filter_map(|step| if let PathStep::Key(key) = step { Some(key) } else { None });
            *keys.fold(&mut secret, |node, key| node.slot(key)) = plain.remove_at(&path).unwrap_or_default();
        }
        Ok(Self { plain, secret, encrypted })
    }
}

/// Tells the values that may be in a release's Secrets. There is no package to render again, so this goes by their
/// texts, and errs on the side of secrecy.
#[derive(Default)]
struct SecretTest {
    secrets: Secrets,
    /// The values of the Secrets, as they are written.
    written: BTreeSet<String>,
    /// All other texts of the objects, joined.
    public: String,
}

impl SecretTest {
    fn of(objects: &[Object]) -> Self {
        let mut test = Self::default();
        test.secrets.add_from(objects);
        for object in objects {
            let values = secret_values(&object.node);
            let public = if values.is_empty() { &object.node } else { object.metadata() };
            public.walk(&mut |_, node| test.public.extend(node.as_str().into_iter().chain(["\n"])));
            test.written.extend(values.into_iter().map(|(_, value)| text_of(value).into_owned()));
        }
        test
    }

    fn is_secret(&self, path: &Path, value: &Node) -> bool {
        if value.is_container() || value.is_null() || value.as_bool().is_some() || value.as_str() == Some("") {
            return false;
        }
        let text = text_of(value).into_owned();
        let is_written = self.written.contains(&text) || self.written.contains(&BASE64_STANDARD.encode(&text));
        is_written || self.secrets.redact(&text) != text || self.may_be_encoded(path, value, &text)
    }

    /// A template may have hashed or escaped a value, which then shows in no object. So does a word that only
    /// chooses a branch, such as `standalone`, or a count.
    fn may_be_encoded(&self, path: &Path, value: &Node, text: &str) -> bool {
        let key = path.to_string().to_lowercase();
        let is_plain = value.as_str().is_none_or(|text| text.chars().all(|c| c.is_ascii_lowercase()));
        let has_secret_key = ["pass", "secret", "token", "key", "cred"].iter().any(|word| key.contains(word));
        !self.written.is_empty() && !self.public.contains(text) && (has_secret_key || !is_plain)
    }
}

/// A list in a later file replaces the earlier one whole, so it cannot be split between two files.
fn above_any_list(path: &Path) -> Path {
    path.steps().iter().take_while(|step| matches!(step, PathStep::Key(_))).cloned().collect()
}
