//! The marker that `generated_secret()` leaves in a Secret, until a release replaces it with the live or a new value.

use super::{Object, Path};
use crate::diagnostic::{Code, Diagnostic, Text};
use crate::yaml::Node;

/// It starts with a Unicode noncharacter, which no text contains by accident. Stored releases hold it, so it is stable.
const PREFIX: &str = "\u{fdd2}generated_secret:";

pub const MAX_LENGTH: usize = 4096;

/// Stands for a random text of `length` letters and digits.
pub fn marker(length: usize) -> Text {
    format!("{PREFIX}{length}").into()
}

/// The length asked for, if `node` is a marker.
pub fn length(node: &Node) -> Option<usize> {
    node.as_str()?.strip_prefix(PREFIX)?.parse().ok().filter(|length| (1..=MAX_LENGTH).contains(length))
}

/// The keys of a Secret's `stringData` that hold a marker, each with its length.
pub fn keys(object: &Object) -> impl Iterator<Item = (&Text, usize)> {
    let entries = object.node["stringData"].fields().filter(|_| object.is_secret());
    entries.filter_map(|(key, node)| Some((key, length(node)?)))
}

/// An error for each marker, for output that would be used as it is.
pub fn refuse(objects: &[Object]) -> impl Iterator<Item = Diagnostic> {
    objects.iter().flat_map(|object| {
        keys(object).map(move |(key, _)| {
            let error = Diagnostic::error(Code::GeneratedSecret, format!("only `apply` can generate stringData.{key}"))
                .note("a new secret on every render would replace the one in use")
                .help("give the value yourself (from a sops file, say), or use `plimsoll apply`, which keeps the live one");
            object.blame(Path::from_iter(["stringData", key.as_str()]), error)
        })
    })
}
