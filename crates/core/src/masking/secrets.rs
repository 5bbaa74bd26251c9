//! The secrets that a run knows of, and where they appear.
//!
//! A secret is known in two ways. As a text, it is hidden wherever it turns up. As a field of one object, it is hidden
//! there, however short or ordinary its text is.

mod diagnostics;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::{MASK, SecretField, decode, is_public, occurring, secret_values, shape, text_of, url_passwords};
use crate::diagnostic::Text;
use crate::object::{Object, ObjectId, Path, PathStep};
use crate::yaml::Node;

/// A shorter secret is hidden only where it stands alone; inside other text it would match by chance.
const SHORTEST_EMBEDDED: usize = 4;
/// From this length, even a word is unlikely to turn up by chance.
const SHORTEST_DISTINCT: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Secrets {
    texts: BTreeSet<String>,
    /// By the object's kind and name. It may not have been given its namespace yet.
    #[serde(with = "crate::serde_with::pairs")]
    fields: BTreeMap<(Text, Text), BTreeSet<SecretField>>,
    /// The names and namespaces that were made from a secret. One that merely holds a secret's text stays readable.
    names: BTreeSet<Text>,
    words: BTreeSet<String>,
    /// Built when first needed.
    #[serde(skip)]
    searcher: OnceLock<Searcher>,
}

#[derive(Clone)]
struct Searcher {
    /// `None` if there are too many to search for.
    embedded: Option<AhoCorasick>,
    /// The short ones, between quotes.
    quoted: Vec<String>,
}

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty() && self.fields.is_empty()
    }

    /// Adds a text, with the forms that templates and messages commonly give it.
    pub fn add(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        let json = Node::from(text).to_string();
        self.searcher.take();
        // The lines of a key are secret one by one; those of a configuration file are mostly not.
        let lines =
            text.lines().map(str::trim).filter(|line| line.len() >= 2 * SHORTEST_DISTINCT && !line.contains(' '));
        self.texts.extend(lines.chain([text, &json[1..json.len() - 1]]).map(str::to_owned));
        self.texts.insert(url::form_urlencoded::byte_serialize(text.as_bytes()).collect());
        self.texts.insert(BASE64_STANDARD.encode(text));
        if is_distinctive(text) {
            self.texts.extend([text.trim().to_owned(), text.to_lowercase(), text.to_uppercase()]);
        }
        let passwords = url_passwords(text).into_iter().map(|range| &text[range]);
        self.texts.extend(passwords.filter(|password| is_distinctive(password)).map(str::to_owned));
    }

    /// Adds a key or a value of `object`. Its text is hidden elsewhere too, unless that would hide ordinary words.
    pub fn add_field(&mut self, object: &Node, field: SecretField) {
        if !field.is_key && is_name(&field.shape) {
            self.add_name(&field.text);
        } else if is_distinctive(&field.text) || (!field.is_key && field.text.len() >= SHORTEST_DISTINCT) {
            self.add(&field.text);
        }
        self.fields.entry(kind_and_name(object)).or_default().insert(field);
    }

    /// For objects that may have had other names when their secret fields were found.
    pub fn add_renamed<'a>(&mut self, objects: impl IntoIterator<Item = &'a Node>) {
        let known: BTreeSet<_> = self.fields.values().flatten().cloned().collect();
        if !known.is_empty() {
            self.fields.extend(objects.into_iter().map(|object| (kind_and_name(object), known.clone())));
        }
    }

    /// Adds again what [`Self::paths_in`] found in `object`.
    pub fn add_recorded(&mut self, object: &Node, masked: &[Path]) {
        let all: BTreeSet<&Path> = masked.iter().collect();
        for (path, node) in masked.iter().filter_map(|path| Some((path, object.at(path)?))) {
            for (key, _) in node.fields().filter(|(key, _)| all.contains(&path.join(*key))) {
                self.add_field(object, SecretField { shape: shape(path), is_key: true, text: key.to_string() });
            }
            if !node.is_container() && (!is_name(path) || all.contains(&path.join(MASK))) {
                self.add_field(object, SecretField::value(path, node));
                node.as_str().into_iter().for_each(|text| self.add(text));
            }
        }
    }

    /// The same for an object of which only the identity is at hand.
    pub fn add_recorded_name(&mut self, id: &ObjectId, masked: &[Path]) {
        for path in masked.iter().filter(|path| is_name(path) && masked.contains(&path.join(MASK))) {
            let is_namespace = path.steps().contains(&"namespace".into());
            self.add_name(id.namespace.as_ref().filter(|_| is_namespace).unwrap_or(&id.name));
        }
    }

    fn add_name(&mut self, name: &str) {
        self.add(name);
        self.names.insert(name.into());
    }

    /// Adds the values of the Secrets among `objects`, to hide wherever else they appear. Those that would hide
    /// ordinary text are left out: short ones, hosts and user names, and parts of an object's name.
    pub fn add_from(&mut self, objects: &[Object]) {
        self.add_from_cluster(objects.iter().map(|object| &object.node), objects);
    }

    /// The same for Secrets that are not among the release's `objects`.
    pub fn add_from_cluster<'a>(&mut self, secrets: impl IntoIterator<Item = &'a Node>, objects: &[Object]) {
        let mut texts = Vec::new();
        for secret in secrets {
            for (path, value) in secret_values(secret) {
                let Some(PathStep::Key(key)) = path.steps().iter().rfind(|step| matches!(step, PathStep::Key(_)))
                else {
                    continue;
                };
                // In `{password:hunter2}` the space after the colon is missing, so the secret is part of the key.
                if value.is_null() && key.contains([':', '=']) {
                    let shape = shape(&path.parent().unwrap_or_default());
                    self.add_field(secret, SecretField { shape, is_key: true, text: key.to_string() });
                }
                let written = text_of(value);
                let decoded = decode(&written).filter(|_| !path.starts_with(&Path::parse("stringData")));
                let text = decoded.as_deref().unwrap_or(&written);
                if text.len() >= SHORTEST_DISTINCT && !is_public(key, text) {
                    texts.push(text.to_owned());
                }
            }
        }
        if !texts.is_empty() {
            let names = Vec::from_iter(objects.iter().map(Object::name));
            let longest = names.iter().map(|name| name.len()).max().unwrap_or(0);
            let short = texts.iter().map(String::as_str).filter(|text| text.len() <= longest);
            let in_names = occurring(short, &[names.join(" ").as_str()], |_, _| true);
            texts.iter().filter(|text| !in_names.contains(text.as_str())).for_each(|text| self.add(text));
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.searcher.take();
        self.texts.extend(other.texts.iter().cloned());
        self.words.extend(other.words.iter().cloned());
        self.names.extend(other.names.iter().cloned());
        for (kind_and_name, fields) in &other.fields {
            self.fields.entry(kind_and_name.clone()).or_default().extend(fields.iter().cloned());
        }
    }

    /// The fields of an object that hold a secret, alone, inside other text, or inside base64. For a secret key, it
    /// gives the path of the map and that of the entry. A name is given again with [`MASK`] after it, since the first
    /// version recorded the path of any name that happened to hold a secret's text.
    pub fn paths_in(&self, object: &Node) -> Vec<Path> {
        let mut paths = Vec::new();
        if self.is_empty() {
            return paths;
        }
        let (fields, mut entries) = (self.fields.get(&kind_and_name(object)), self.keys_in(object));
        paths.extend(entries.iter().filter_map(Path::parent).collect::<BTreeSet<_>>());
        let holds = |text: &str| self.texts.contains(text) || !self.matches_in(text).is_empty();
        object.walk(&mut |path, node| {
            if node.is_container() {
                return;
            }
            let is_known = fields.is_some_and(|fields| fields.contains(&SecretField::value(path, node)));
            let text = (!is_name(path) && !node.is_null() && node.as_bool().is_none()).then(|| text_of(node));
            if is_known || text.is_some_and(|text| holds(&text) || decode(&text).is_some_and(|text| holds(&text))) {
                entries.remove(path);
                paths.push(path.clone());
                paths.extend(is_name(path).then(|| path.join(MASK)));
            }
        });
        paths.extend(entries);
        paths
    }

    /// The paths of the entries of an object whose keys are secret.
    pub fn keys_in(&self, object: &Node) -> BTreeSet<Path> {
        let (fields, mut entries) = (self.fields.get(&kind_and_name(object)), BTreeSet::new());
        if !self.is_empty() {
            object.walk(&mut |path, node| {
                let keys = node.fields().filter(|(key, _)| self.is_key(fields, path.steps(), key));
                entries.extend(keys.map(|(key, _)| path.join(key)));
            });
        }
        entries
    }

    fn is_key(&self, fields: Option<&BTreeSet<SecretField>>, map: &[PathStep], key: &str) -> bool {
        let field = || SecretField { shape: shape(&map.iter().cloned().collect()), is_key: true, text: key.into() };
        fields.is_some_and(|fields| fields.contains(&field()))
            || (is_distinctive(key) && self.matches_in(key).into_iter().any(|range| is_distinctive(&key[range])))
    }

    /// An object's identity as it may be shown.
    pub fn id(&self, id: &ObjectId) -> ObjectId {
        let namespace = id.namespace.as_ref().map(|namespace| self.name(namespace));
        ObjectId { namespace, name: self.name(&id.name), ..id.clone() }
    }

    fn name(&self, name: &Text) -> Text {
        if self.names.contains(name) { MASK.into() } else { name.clone() }
    }

    /// Whether a text is one of these secrets, or holds one.
    pub fn is_in(&self, text: &str) -> bool {
        self.texts.contains(text) || !self.matches_in(text).is_empty()
    }

    fn searcher(&self) -> &Searcher {
        self.searcher.get_or_init(|| {
            let (embedded, short): (Vec<&String>, Vec<&String>) =
                self.texts.iter().partition(|secret| secret.len() >= SHORTEST_EMBEDDED);
            let quoted = short.into_iter().map(|secret| format!("\"{secret}\"")).collect();
            // The default for a few texts is a DFA, which takes milliseconds to build if they are long.
            let embedded = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(embedded);
            Searcher { embedded: embedded.ok(), quoted }
        })
    }

    fn matches_in(&self, text: &str) -> Vec<Range<usize>> {
        match &self.searcher().embedded {
            Some(searcher) => searcher.find_overlapping_iter(text).map(|found| found.range()).collect(),
            // Too many to search for: hide everything.
            None => Vec::from_iter(Some(0..text.len())),
        }
    }

    /// Where secrets and the passwords of URLs stand in a text: in order, and not overlapping.
    pub fn ranges_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut ranges = [self.matches_in(text), url_passwords(text)].concat();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let overlaps = next.start <= kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        ranges
    }

    pub fn redact(&self, text: &str) -> String {
        let (mut redacted, mut done) = (String::new(), 0);
        for range in self.ranges_in(text) {
            redacted.extend([&text[done..range.start], MASK]);
            done = range.end;
        }
        redacted += &text[done..];
        for short in self.searcher().quoted.iter().take_while(|_| text.contains('"')) {
            redacted = redacted.replace(short.as_str(), MASK);
        }
        redacted
    }
}

fn kind_and_name(object: &Node) -> (Text, Text) {
    let text = |node: &Node| node.as_str().unwrap_or_default().into();
    (text(&object["kind"]), text(&object["metadata"]["name"]))
}

fn is_name(path: &Path) -> bool {
    matches!(path.steps(), [PathStep::Key(first), PathStep::Key(second)] if first == "metadata" && matches!(second.as_str(), "name" | "namespace"))
}

/// Whether a text is too long and too odd to be a word that manifests have anyway, as `password` is.
fn is_distinctive(text: &str) -> bool {
    text.len() >= SHORTEST_DISTINCT && !text.chars().all(|c| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml;

    #[test]
    fn a_secret_is_found_in_the_forms_that_templates_give_it() {
        let mut secrets = Secrets::default();
        secrets.add("p@ss\"word");
        let basic = BASE64_STANDARD.encode("user:p@ss\"word");
        let node = yaml::parse(&format!(
            r#"{{url: 'db://u:p%40ss%22word@h', json: '{{"p":"p@ss\"word"}}', auth: {basic}, other: password}}"#
        ));
        assert_eq!(secrets.paths_in(&node), ["url", "json", "auth"].map(Path::parse));
    }

    #[test]
    fn overlapping_secrets_leave_nothing_behind() {
        let mut secrets = Secrets::default();
        ["abcdef", "defghi", "xy"].iter().for_each(|text| secrets.add(text));
        assert_eq!(secrets.redact("got abcdefghi and \"xy\" by proxy"), "got *** and *** by proxy");
    }
}
