//! A tree with positions, read and written as Kubernetes does.

mod events;
mod fields;
mod json;
mod lenient;
mod map;
mod node;
mod pasted;
mod quick;
mod raw;
mod read;
pub mod scalar;
mod syntax;
#[cfg(test)]
mod tests;
mod write;

pub use fields::Fields;
pub use json::{from_json, to_json};
pub use map::{Map, MapEntry};
pub use node::{Node, Value};
pub use raw::{RawContent, RawNode, read_raw};
pub use read::{Dialect, MAX_DEPTH, duplicate_key, read, read_file, read_first, read_part};
pub use write::{append_yaml, to_yaml, to_yaml_for_reading};

/// Builds a tree for a test, in any crate: the first document of `text`, or null if it has none.
///
/// # Panics
/// If the text is not YAML, so that a test cannot pass by comparing two nulls. Input goes through [`read`].
#[doc(hidden)]
#[track_caller]
pub fn parse(text: &str) -> Node {
    let source = crate::diagnostic::Source::file("test.yaml", text);
    let documents = read(&source, Dialect::Manifest, &mut Default::default()).expect("a test's YAML is valid");
    documents.into_iter().next().unwrap_or_default()
}
