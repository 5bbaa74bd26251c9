//! A tree with positions, read and written as Kubernetes does.

mod draft;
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
pub use json::{from_json, to_json};
pub use map::{Entry, Map};
pub use node::{Node, Value};
pub use read::{Dialect, MAX_DEPTH, duplicate_key, read, read_file, read_first, read_part};
pub use write::{to_yaml, to_yaml_for_reading};

/// The first document of a text that a test knows to be valid.
#[cfg(test)]
pub fn parse(text: &str) -> Node {
    let source = crate::diagnostic::Source::file("test.yaml", text);
    read(&source, Dialect::Manifest, &mut Default::default()).unwrap().into_iter().next().unwrap_or_default()
}
