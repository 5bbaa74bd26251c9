//! What `get` reads from a revision, and what of it is secret.

use std::collections::HashSet;

use plimsoll_core::diagnostic::{Path, PathStep, Result};
use plimsoll_core::masking::{decode, is_public, secret_values, text_of};
use plimsoll_core::object::{MASK, Object, Secrets};
use plimsoll_core::yaml::Node;
use plimsoll_deploy::cluster::Preview;
use plimsoll_deploy::release::{Record, ReleaseId, Revision, RevisionDetails};

use crate::log;
use crate::pipeline::details::restore_integers;

/// A shorter value would be found inside a Secret by chance.
const SHORTEST_PART: usize = 4;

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
        log::hide(&stored.secrets);
        Ok(Self { objects: stored.objects, secrets: stored.secrets, details: stored.details, revision, record })
    }

    /// The user's values, or with `merged` those over the package's defaults, and how many of them are masked.
    pub fn values(&self, merged: bool, show_secrets: bool) -> Result<(Node, usize)> {
        let details = self.details("values")?;
        let stored = if merged { &details.merged_values } else { &details.values };
        let mut values = stored.node()?;
        restore_integers(&mut values);
        let masks = if show_secrets { Vec::new() } else { self.masks(&values, &stored.encrypted) };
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
    fn masks(&self, values: &Node, encrypted: &[Path]) -> Vec<(Path, String)> {
        let (encrypted, texts): (HashSet<_>, _) = (encrypted.iter().collect(), ObjectTexts::of(&self.objects));
        let mut masks = Vec::new();
        values.walk(&mut |path, node| {
            if encrypted.contains(path) {
                masks.push((path.clone(), MASK.to_owned()));
            } else if node.as_str().is_some() || node.as_f64().is_some() {
                let text = text_of(node);
                let is_secret = texts.is_secret(&text, node.as_str().is_some());
                let shown = if is_secret { MASK.to_owned() } else { self.secrets.redact(&text) };
                masks.extend((shown != text).then(|| (path.clone(), shown)));
            }
        });
        masks
    }
}

/// The texts of a revision's objects.
#[derive(Default)]
struct ObjectTexts {
    /// The values of its Secrets, as written and decoded.
    secret: HashSet<String>,
    /// All else, joined.
    public: String,
}

impl ObjectTexts {
    fn of(objects: &[Object]) -> Self {
        let mut texts = Self::default();
        for object in objects {
            let hidden = secret_values(&object.node);
            let public = if hidden.is_empty() { &object.node } else { object.metadata() };
            texts.public += &public.to_string();
            for (path, value) in hidden {
                let key = if let Some(PathStep::Key(key)) = path.steps().last() { key.as_str() } else { "" };
                let written = text_of(value).into_owned();
                let decoded = decode(&written).filter(|_| path.starts_with(&Path::parse("data")));
                if !is_public(key, decoded.as_ref().unwrap_or(&written)) {
                    texts.secret.extend(decoded.into_iter().chain([written]));
                }
            }
        }
        texts
    }

    /// Whether a value is that of a Secret, or is a part of one and of no other object.
    fn is_secret(&self, value: &str, is_text: bool) -> bool {
        let is_long = value.len() >= SHORTEST_PART;
        let is_whole = (is_long || (is_text && !value.is_empty())) && self.secret.contains(value);
        is_whole || (is_long && self.secret.iter().any(|it| it.contains(value)) && !self.public.contains(value))
    }
}
