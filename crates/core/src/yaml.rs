//! A tree with positions, read and written as Kubernetes does.

mod draft;
mod fields;
mod json;
mod lenient;
mod map;
mod node;
mod pasted;
mod read;
pub mod scalar;
mod syntax;
#[cfg(test)]
mod tests;
mod write;

pub use draft::{Content, Draft, read_drafts};
pub use fields::Fields;
pub use json::{from_json, to_json};
pub use map::{Map, MapEntry};
pub use node::{Node, Value};
pub use read::{Dialect, MAX_DEPTH, duplicate_key, read, read_file, read_first, read_part};
pub use write::{to_yaml, to_yaml_for_reading};

/// For tests: the first document of a text that is known to be valid. Any other text gives null.
pub fn parse(text: &str) -> Node {
    let source = crate::diagnostic::Source::file("test.yaml", text);
    read(&source, Dialect::Manifest, &mut Default::default()).into_iter().flatten().next().unwrap_or_default()
}
