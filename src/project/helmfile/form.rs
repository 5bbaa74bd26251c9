//! The forms that a value takes in a helmfile.

use std::sync::Arc;

use plimsoll_core::diagnostic::{Diagnostics, Result, Source, Span};
use plimsoll_core::yaml::{self, Dialect, Node, Value, scalar};

use crate::project::file::form as shared;
pub use crate::project::file::form::{count, invalid, map, optional};

/// The key decides what an item looks like, and so whether a value that is no list only lacks its brackets.
pub fn list<'a>(key: &str, node: &'a Node) -> Result<&'a [Node]> {
    let has = |keys: &[&str]| keys.iter().all(|key| node.get(key).is_some());
    let is_text = || !node.is_container() && node.as_str() != Some("");
    let is_item = || match key {
        "values" => shared::is_file_or_map(node),
        "strategicMergePatches" | "jsonPatches" | "transformers" => shared::is_file_or_patch(node),
        "set" | "setString" => ["value", "values", "file"].into_iter().any(|value| has(&["name", value])),
        "releases" => has(&["name", "chart"]),
        "repositories" => has(&["name", "url"]),
        "dependencies" => has(&["chart"]),
        "hooks" => has(&["events"]),
        "fieldSpecs" => has(&["path"]),
        "helmfiles" => is_text() || has(&["path"]),
        _ => is_text(),
    };
    shared::list(key, node, |_| is_item()).map_err(|error| match key {
        "set" | "setString" if !is_item() => error.help("write each item as `- {name: KEY, value: VALUE}`"),
        _ => error,
    })
}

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
    let items = shared::list(key, &owner[key], |item| !item.is_container())?;
    items.iter().map(|item| scalar_text(&format!("an item of {key}"), item)).collect()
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
