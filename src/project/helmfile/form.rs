//! The forms that a value takes in a helmfile.

use std::sync::Arc;

use plimsoll_core::diagnostic::{Diagnostics, Result, Source, Span};
use plimsoll_core::yaml::{self, Dialect, Node, Value, scalar};

pub use crate::project::file::form::{count, invalid, list, map, optional};

/// Any scalar as it was typed. A null is empty.
pub fn scalar_text(key: &str, node: &Node) -> Result<String> {
    match node.as_str().or_else(|| node.as_typed()) {
        Some(text) => Ok(text.into()),
        None if node.is_null() => Ok(String::new()),
        None if node.is_container() => Err(invalid(format!("{key} must be text"), node)),
        None => Ok(node.to_string()),
    }
}

/// The text under `key`, unless it is unset or empty.
pub fn text(owner: &Node, key: &str) -> Result<Option<String>> {
    Ok(Some(scalar_text(key, &owner[key])?.trim().to_owned()).filter(|text| !text.is_empty()))
}

pub fn texts(owner: &Node, key: &str) -> Result<Vec<String>> {
    list(key, &owner[key])?.iter().map(|item| scalar_text(&format!("an item of {key}"), item)).collect()
}

/// Also takes `yes` and `off`, and the text that a template such as `installedTemplate` printed.
pub fn switch(owner: &Node, key: &str) -> Result<Option<bool>> {
    let node = &owner[key];
    match node.as_str().map_or_else(|| node.value.clone(), |text| scalar::resolve(text.trim())) {
        Value::Null => Ok(None),
        Value::Bool(is_on) => Ok(Some(is_on)),
        _ => Err(invalid(format!("{key} must be true or false"), node)),
    }
}

/// The documents of a text that Helmfile itself reads. Since 1.0 it follows YAML 1.2, where `yes` and `off` are text.
pub fn documents(part: &Span, is_legacy: bool, found: &mut Diagnostics) -> Result<Vec<Node>> {
    let mut documents = yaml::read_part(part, Dialect::Values, found)?;
    documents.iter_mut().filter(|_| !is_legacy).for_each(keep_words);
    Ok(documents)
}

/// Makes text again of each boolean that was not written as `true` or `false`.
pub fn keep_words(tree: &mut Node) {
    tree.walk_mut(&mut |node| {
        let typed = node.as_typed().filter(|_| node.as_bool().is_some());
        if let Some(word) = typed.filter(|word| !matches!(word.to_lowercase().as_str(), "true" | "false")) {
            node.value = Value::String(word.into());
        }
    });
}

pub fn whole(source: &Arc<Source>) -> Span {
    source.span(0..source.text().len())
}
