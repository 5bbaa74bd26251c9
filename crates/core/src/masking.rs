//! Keeps secrets out of everything that is printed.
//!
//! [`Secrets`] holds the secrets that a run knows of, and masks them in trees, texts and diagnostics. The other modules
//! recognise secrets: `contents` in a Secret or a URL, and `fuzzy` after a template has changed them.

mod contents;
mod fuzzy;
mod search;
mod secrets;
mod words;

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
pub use contents::{is_public, secret_values, url_passwords};
pub use fuzzy::FuzzyMatcher;
pub use search::occurring;
pub use secrets::Secrets;
use serde::{Deserialize, Serialize};
pub use words::{mask_words, texts_of};

use crate::diagnostic::{Path, PathStep};
use crate::yaml::Node;

pub const MASK: &str = "***";

/// A key or a value at a place in an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SecretField {
    /// The [`shape`] of the value's path, or of the path of the key's map.
    pub shape: Path,
    pub is_key: bool,
    pub text: String,
}

impl SecretField {
    pub fn value(path: &Path, node: &Node) -> Self {
        Self { shape: shape(path), is_key: false, text: text_of(node).into_owned() }
    }
}

/// A path with every index 0, since an item may lie elsewhere in the stored list.
pub fn shape(path: &Path) -> Path {
    path.steps()
        .iter()
        .map(|step| if let PathStep::Index(_) = step { PathStep::Index(0) } else { step.clone() })
        .collect()
}

pub fn text_of(node: &Node) -> Cow<'_, str> {
    node.as_str().map_or_else(|| node.to_string().into(), Cow::Borrowed)
}

/// What a text encodes, if it is base64.
pub fn decode(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
}
