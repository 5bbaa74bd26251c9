//! What differs between a render and one in which some encrypted values had been changed.

use std::collections::{HashMap, HashSet};

use plimsoll_core::diagnostic::{Diagnostic, Path, PathStep, SourceKind, Span};
use plimsoll_core::masking::{FuzzyMatcher, SecretField, mask_words, shape, texts_of};
use plimsoll_core::object::{Object, Secrets};
use plimsoll_core::yaml::Node;

/// A text comes from the changed values if another has taken its place. Where it has merely gone, as when a template
/// refuses the change or takes another branch, it counts only if it resembles them.
pub struct SubstituteComparison<'a> {
    pub matcher: &'a FuzzyMatcher,
    /// The keys and values that are not encrypted.
    pub public: &'a HashSet<String>,
}

impl SubstituteComparison<'_> {
    pub fn objects(&self, originals: &[&Object], changed: &[Object], secrets: &mut Secrets) {
        let by_id: HashMap<_, _> = changed.iter().map(|object| (object.id(), object)).collect();
        for (index, original) in originals.iter().enumerate() {
            // Its name may have followed the value too.
            let renamed =
                changed.get(index).filter(|it| originals.len() == changed.len() && it.kind() == original.kind());
            match by_id.get(&original.id()).copied().or(renamed) {
                Some(other) if other == *original => {}
                Some(other) => self.object(original, &other.node, secrets),
                None => self.object(original, &Node::default(), secrets),
            }
        }
    }

    fn object(&self, original: &Object, changed: &Node, secrets: &mut Secrets) {
        let [before, after] = [&original.node, changed].map(fields);
        let mut surplus: HashMap<&SecretField, isize> = HashMap::new();
        before.iter().for_each(|(field, _)| *surplus.entry(field).or_default() += 1);
        after.iter().for_each(|(field, _)| *surplus.entry(field).or_default() -= 1);
        let gained = surplus.iter().filter(|(_, surplus)| **surplus < 0);
        let replaced: HashSet<_> = gained.map(|(field, _)| (&field.shape, field.is_key)).collect();
        // Two encrypted values may be equal, so values are counted. A key that other items have is no secret.
        let keys_left: HashSet<_> = after.iter().map(|(field, _)| field).filter(|field| field.is_key).collect();
        let mut under_secret_keys = HashSet::new();
        for (field, span) in before.iter().filter(|(field, _)| surplus[field] > 0 && !keys_left.contains(field)) {
            if self.public.contains(&field.text) || is_written_out(&field.text, *span) {
                continue;
            }
            let follows = replaced.contains(&(&field.shape, field.is_key))
                || std::iter::successors(Some(field.shape.clone()), Path::parent)
                    .any(|it| under_secret_keys.contains(&it));
            if (follows && !is_checksum(field)) || self.matcher.matches(&field.text) {
                under_secret_keys.extend(field.is_key.then(|| field.shape.join(&*field.text)));
                secrets.add_field(&original.node, field.clone());
            }
        }
    }

    /// The secret words of a text; `changed` is the same text from the other render, if that has one.
    pub fn words<'t>(&self, original: &'t str, changed: Option<&str>) -> Vec<&'t str> {
        let others: HashSet<&str> = changed.unwrap_or_default().split_whitespace().collect();
        let own: HashSet<&str> = original.split_whitespace().collect();
        let is_replaced = !others.is_subset(&own);
        let is_secret = |word: &&str| !others.contains(word) && (is_replaced || self.matcher.matches(word));
        original.split_whitespace().filter(is_secret).collect()
    }

    pub fn diagnostics(&self, originals: &[Diagnostic], changed: &[Diagnostic], secrets: &mut Secrets) {
        let others = messages_by_place(changed);
        for (place, messages) in messages_by_place(originals) {
            let secret = self.words(&messages, others.get(&place).map(String::as_str)).join(" ");
            // Without their quotes and brackets.
            mask_words(&secret, |word, _| {
                secrets.add_word(word);
                true
            });
        }
    }
}

/// What the diagnostics say, by their code and the place that they point at.
fn messages_by_place(diagnostics: &[Diagnostic]) -> HashMap<(&'static str, Option<String>), String> {
    let mut messages: HashMap<_, String> = HashMap::new();
    for mut diagnostic in diagnostics.iter().cloned() {
        let place = (diagnostic.code.name(), diagnostic.span.as_ref().map(|span| span.written().to_string()));
        messages.entry(place).or_default().extend(texts_of(&mut diagnostic).map(|text| format!("{text}\n")));
    }
    messages
}

/// Every key and scalar of a tree, each key ahead of what lies under it.
fn fields(tree: &Node) -> Vec<(SecretField, Option<&Span>)> {
    let mut fields = Vec::new();
    tree.walk(&mut |path, node| {
        for entry in node.as_map().into_iter().flat_map(|map| map.entries()) {
            let key = SecretField { shape: shape(path), is_key: true, text: entry.key.to_string() };
            fields.push((key, entry.key_span.as_ref()));
        }
        if !node.is_container() {
            fields.push((SecretField::value(path, node), node.span()));
        }
    });
    fields
}

/// Whether a template or a plain file has the text as it is.
fn is_written_out(text: &str, span: Option<&Span>) -> bool {
    let written = span.map(Span::written).filter(|span| span.source().kind() == SourceKind::File);
    written.is_some_and(|span| span.text().trim().trim_matches(['"', '\'']) == text)
}

/// Charts annotate Pods with a checksum of their Secrets, and it is meant to be seen.
fn is_checksum(SecretField { shape, text, .. }: &SecretField) -> bool {
    shape.steps().contains(&PathStep::from("annotations"))
        && matches!(text.len(), 40 | 64 | 128)
        && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
