//! What `get` reads from a revision, and what of it is secret.

use std::collections::HashSet;

use plimsoll_core::diagnostic::{Path, Result};
use plimsoll_core::masking::text_of;
use plimsoll_core::object::{MASK, Object, Secrets};
use plimsoll_core::yaml::Node;
use plimsoll_deploy::cluster::Preview;
use plimsoll_deploy::release::{Record, ReleaseId, Revision, RevisionDetails};

use crate::log;
use crate::pipeline::secret_values::ObjectTexts;

pub struct StoredRevision {
    /// Hooks too.
    pub objects: Vec<Object>,
    pub secrets: Secrets,
    details: Option<RevisionDetails>,
    revision: Revision,
    record: Record,
}

impl StoredRevision {
    /// The revision `number`, or the latest.
    pub fn load(cluster: &Preview, namespace: &str, name: &str, number: Option<u32>) -> Result<Self> {
        let record = Record::load_existing(cluster, &ReleaseId::new(namespace, name)?)?;
        let revision = record.revision(number)?.clone();
        let mut stored = record.manifests(cluster, &revision)?;
        stored.secrets.add_from(&stored.objects);
        stored.details.iter().for_each(|details| stored.secrets.add_from(&details.tests));
        log::hide(&stored.secrets);
        Ok(Self { objects: stored.objects, secrets: stored.secrets, details: stored.details, revision, record })
    }

    /// The user's values, or with `merged` those over the package's defaults, and how many of them are masked.
    pub fn values(&self, merged: bool, show_secrets: bool) -> Result<(Node, usize)> {
        let details = self.details("values")?;
        let stored = if merged { &details.merged_values } else { &details.values };
        let mut values = stored.node()?;
        values.restore_integers();
        let masks = if show_secrets { Vec::new() } else { self.masks(details, &values, &stored.encrypted)? };
        for (path, mask) in &masks {
            values.at_mut(path).into_iter().for_each(|node| *node = mask.as_str().into());
        }
        Ok((values, masks.len()))
    }

    pub fn notes(&self, show_secrets: bool) -> Result<Option<String>> {
        let notes = self.details("notes")?.notes.as_ref();
        Ok(notes.map(|notes| if show_secrets { notes.text.clone() } else { self.secrets.redact(&notes.masked) }))
    }

    fn details(&self, what: &str) -> Result<&RevisionDetails> {
        self.details.as_ref().ok_or_else(|| self.record.not_recorded(&self.revision, what))
    }

    /// What to print in place of each value that was encrypted, that holds a secret, or that went into a Secret.
    fn masks(&self, details: &RevisionDetails, values: &Node, encrypted: &[Path]) -> Result<Vec<(Path, String)>> {
        let encrypted: HashSet<_> = encrypted.iter().collect();
        // By the last key and the text, since a merge copies a global into each subchart.
        let identity = |path: &Path, node: &Node| (path.steps().last().cloned(), text_of(node).into_owned());
        let (mut own, mut in_secrets) = (details.values.node()?, HashSet::new());
        own.restore_integers();
        let texts = ObjectTexts::of(&self.objects, details, &[&own, values]);
        own.walk(&mut |path, node| in_secrets.extend(texts.is_secret(path, node).then(|| identity(path, node))));
        let mut masks = Vec::new();
        values.walk(&mut |path, node| {
            if encrypted.contains(path) {
                masks.push((path.clone(), MASK.to_owned()));
            } else if node.as_str().is_some() || node.as_f64().is_some() {
                let text = text_of(node);
                let is_secret = texts.holds(path, node) || in_secrets.contains(&identity(path, node));
                let shown = if is_secret { MASK.to_owned() } else { self.secrets.redact(&text) };
                masks.extend((shown != text).then(|| (path.clone(), shown)));
            }
        });
        Ok(masks)
    }
}
