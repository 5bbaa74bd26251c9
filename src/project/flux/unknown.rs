//! Values that only the cluster has. A placeholder stands for each, and nothing that rests on one is an error.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Severity, SourceKind, Span};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use plimsoll_render::package::Digest;
use plimsoll_render::values::{ValuesLayer, is_encrypted};

use super::inputs::is_ciphertext;
use crate::pipeline::ReleaseSpec;

/// How each placeholder starts. Its length is a multiple of three, so it starts the same way in base64 too.
pub const PLACEHOLDER: &str = "unknown-val-";
static ENCODED: LazyLock<String> = LazyLock::new(|| BASE64_STANDARD.encode(PLACEHOLDER));

/// It is valid wherever a name or a host is.
pub fn placeholder(name: &str) -> String {
    let name = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("{PLACEHOLDER}{}", name.trim_matches('-'))
}

pub fn has_placeholder(node: &Node) -> bool {
    node.as_str().is_some_and(|text| text.contains(PLACEHOLDER) || text.starts_with(&*ENCODED))
        || node.items().iter().any(has_placeholder)
        || node.fields().any(|(key, child)| key.contains(PLACEHOLDER) || has_placeholder(child))
}

/// Gives an encrypted object the shape that it has in the cluster. A placeholder changes when its ciphertext does.
pub fn replace_ciphertext(object: &mut Object) {
    if !is_encrypted(&object.node) {
        return;
    }
    object.node.remove("sops");
    let is_secret = object.is_secret();
    for (key, field) in object.node.as_map_mut().into_iter().flat_map(|map| map.iter_mut()) {
        field.walk_mut(&mut |node| {
            if let Some(text) = node.as_str().filter(|text| is_ciphertext(text)) {
                let text = placeholder(Digest::of(text).short(8));
                node.value =
                    Node::from(if is_secret && key == "data" { BASE64_STANDARD.encode(text) } else { text }).value;
            }
        });
    }
}

/// Drops the diagnostics about a placeholder. Where a chart was given one, any error that is not traced to a known
/// value may rest on it too, and becomes a note.
pub fn drop_false_alarms(spec: &ReleaseSpec, objects: &[Object], found: &mut Diagnostics) {
    let lacks_values = spec.flux.as_ref().is_some_and(|flux| flux.lacks_values);
    let place = |span: &Span| (span.source().name().to_owned(), span.range());
    let (mut files, mut is_unknown_at) = (HashSet::new(), HashMap::new());
    for layer in &spec.values.layers {
        let ValuesLayer::Inline(values) = layer else { continue };
        values.walk(&mut |_, node| {
            files.extend(node.span().map(|span| span.source().name()));
            if let Some(span) = node.span().filter(|_| !node.is_container()) {
                *is_unknown_at.entry(place(span)).or_insert(false) |= has_placeholder(node);
            }
        });
    }
    let is_unknown = |it: &Diagnostic| it.span.as_ref().and_then(|span| is_unknown_at.get(&place(span)).copied());
    let by_name: HashMap<_, _> = objects.iter().map(|it| ((it.kind(), it.namespace(), it.name()), it)).collect();
    let is_in_field = |it: &Diagnostic| {
        let subject = it.object.as_ref()?;
        let find = |namespace| by_name.get(&(subject.kind.as_str(), namespace, subject.name.as_str())).copied();
        let object = find(subject.namespace.as_deref()).or_else(|| find(None))?;
        Some(it.code != Code::UnknownField && has_placeholder(object.node.at(it.field.as_ref()?)?))
    };
    found.retain(|it| {
        !it.message.contains(PLACEHOLDER) && is_unknown(it) != Some(true) && is_in_field(it) != Some(true)
    });

    let is_assigned = spec.values.set.iter().chain(&spec.values.set_string).any(|it| it.contains(PLACEHOLDER));
    if !lacks_values && !is_assigned && !is_unknown_at.values().any(|is_unknown| *is_unknown) {
        return;
    }
    for diagnostic in found.iter_mut() {
        let source = diagnostic.span.as_ref().map(Span::source);
        let is_in_values = source.is_some_and(|it| match it.kind() {
            SourceKind::Flag => !it.text().contains(PLACEHOLDER),
            _ => files.contains(it.name()),
        });
        // Values that are missing altogether may complete any map, or turn any switch on.
        let is_certain = is_unknown(diagnostic).is_some() || !lacks_values || diagnostic.code == Code::UnknownField;
        let is_doubtful = diagnostic.is_error() && !(is_in_values && is_certain) && !diagnostic.is_limit();
        if is_doubtful || (lacks_values && diagnostic.code == Code::InactiveValue) {
            diagnostic.severity = Severity::Note;
            diagnostic.notes.push("this may rest on a value that is unknown".into());
        }
    }
}
