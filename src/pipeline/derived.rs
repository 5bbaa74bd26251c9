//! Finds the texts that templates make out of encrypted values, so that those are hidden too.
//!
//! A filter such as `upper` or `urlencode` leaves nothing to search for. So the package is rendered again with an
//! encrypted value changed, and every text that follows it counts as a secret.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Prepared;
use crate::diagnostic::{Diagnostics, Path, SourceKind};
use crate::object::Secrets;
use crate::render::{Context, Host, Rendered};
use crate::values::UserValues;
use crate::yaml::{Node, Value};

/// Past these, several values are changed in one render.
const MAX_RENDERS: usize = 32;
const MAX_RENDERED_OBJECTS: usize = 20_000;
/// A smaller number is a count or a port, and tells nothing.
const SMALLEST_SECRET_NUMBER: f64 = 100_000.0;

impl Prepared {
    /// The encrypted values, and what became of them in what this context and host rendered.
    pub(super) fn encrypted(&self, rendered: &Rendered, context: &Context, host: &dyn Host) -> Secrets {
        let Rendered { objects, notes, .. } = rendered;
        let UserValues { node: values, secrets: known } = &self.values;
        let mut secrets = known.clone();
        if known.is_empty() {
            return secrets;
        }
        let context = Context { skip_schema: true, ..context.clone() };
        let originals: HashMap<_, _> = objects.iter().map(|object| (object.id(), object)).collect();
        let decoys = decoys(values);
        // One at a time where possible: a changed value that the templates refuse spoils its whole render.
        let renders = (MAX_RENDERED_OBJECTS / objects.len().max(1)).clamp(1, MAX_RENDERS);
        for batch in decoys.chunks(decoys.len().div_ceil(renders).max(1)) {
            let mut changed = values.clone();
            for (path, decoy) in batch {
                if let Some(node) = changed.at_mut(path) {
                    *node = decoy.clone();
                }
            }
            let changed = self.render_values(&changed, &context, host, &mut Diagnostics::new());
            let mut hide = |text: &str| {
                if known.paths_in(&text.into()).is_empty() && !is_digest(text) {
                    secrets.add(text);
                }
            };
            for (index, object) in changed.objects.iter().enumerate() {
                // Its name may have followed the value too.
                let in_its_place = objects.get(index).filter(|_| objects.len() == changed.objects.len());
                let renamed = in_its_place.filter(|original| original.kind() == object.kind());
                if let Some(original) = originals.get(&object.id()).copied().or(renamed) {
                    each_difference(&original.node, &object.node, &mut hide);
                }
            }
            if let Some((notes, changed)) = notes.as_ref().zip(changed.notes) {
                let unchanged: HashSet<&str> = changed.split_whitespace().collect();
                notes.split_whitespace().filter(|word| !unchanged.contains(word)).for_each(hide);
            }
        }
        secrets
    }
}

/// Each encrypted value's place among the values, with another to put there.
fn decoys(values: &Node) -> Vec<(Path, Node)> {
    let mut decoys = Vec::new();
    values.walk(&mut |path, node| {
        let is_large = node.as_f64().is_some_and(|number| number.abs() >= SMALLEST_SECRET_NUMBER);
        let other = match &node.value {
            _ if !node.span().is_some_and(|span| matches!(span.source().kind(), SourceKind::Decrypted)) => return,
            Value::String(text) => Value::String(decoy(text).into()),
            Value::Int(number) if is_large => Value::Int(number / 2),
            Value::Float(number) if is_large => Value::Float((number / 2.0).trunc()),
            _ => return,
        };
        decoys.push((path.clone(), Node::new(other, None)));
    });
    decoys
}

/// Another text of the same form, so that a template that decodes, parses or splits it still can.
fn decoy(text: &str) -> String {
    let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    if let Some(decoded) = decoded.filter(|decoded| decoded.contains(|c: char| c.is_ascii_alphanumeric())) {
        return BASE64_STANDARD.encode(decoy(&decoded));
    }
    match serde_json::from_str::<Node>(text) {
        Ok(mut document) if document.is_container() => {
            document.walk_mut(&mut |node| {
                if let Some(text) = node.as_str() {
                    *node = shift(text).into();
                }
            });
            document.to_string()
        }
        _ => shift(text),
    }
}

fn shift(text: &str) -> String {
    let next = |c: char| match c {
        'z' => 'a',
        'Z' => 'A',
        '9' => '0',
        _ if c.is_ascii_alphanumeric() => char::from(c as u8 + 1),
        _ => c,
    };
    text.chars().map(next).collect()
}

/// Visits the strings of `original` that are others in `changed`.
fn each_difference(original: &Node, changed: &Node, visit: &mut impl FnMut(&str)) {
    if let Some(text) = original.as_str().filter(|_| original != changed) {
        visit(text);
    }
    for (key, child) in original.fields() {
        changed.get(key).into_iter().for_each(|other| each_difference(child, other, visit));
    }
    // In lists of two lengths, items differ only because they moved.
    if original.items().len() == changed.items().len() {
        original.items().iter().zip(changed.items()).for_each(|(item, other)| each_difference(item, other, visit));
    }
}

/// Charts annotate pods with a checksum of their Secrets, and it is meant to be seen.
fn is_digest(text: &str) -> bool {
    matches!(text.len(), 40 | 64 | 128) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decoy_keeps_the_form_of_its_secret() {
        assert_eq!(decoy("Zz9:a@b"), "Aa0:b@c");
        assert_eq!(decoy(r#"{"password": "abc"}"#), r#"{"password":"bcd"}"#);
        assert_eq!(decoy(&BASE64_STANDARD.encode("user:pw")), BASE64_STANDARD.encode("vtfs:qx"));
    }
}
