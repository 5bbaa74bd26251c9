//! The forms that a value takes in a project file. Each function names its `key` in the error.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Rewrite, Text};
use plimsoll_core::object::KubeVersion;
use plimsoll_core::yaml::{Node, scalar};

use crate::project::RunOptions;

pub fn invalid(message: impl Into<String>, node: &Node) -> Diagnostic {
    Diagnostic::error(Code::ProjectFile, message).at(node.span())
}

/// A null leaves a key unset, which is how a later layer takes back an earlier one's value.
pub fn optional<T>(key: &str, node: &Node, read: impl Fn(&str, &Node) -> Result<T>) -> Result<Option<T>> {
    (!node.is_null()).then(|| read(key, node)).transpose()
}

/// An unquoted `1.10` is text here.
pub fn text(key: &str, node: &Node) -> Result<String> {
    match node.as_str().or_else(|| node.as_typed()) {
        Some("") => Err(invalid(format!("{key} is empty"), node)),
        Some(text) => Ok(text.into()),
        None => Err(invalid(format!("{key} must be text"), node)),
    }
}

pub fn text_or_empty(key: &str, node: &Node) -> Result<String> {
    if node.as_str() == Some("") { Ok(String::new()) } else { text(key, node) }
}

pub fn description(key: &str, node: &Node) -> Result<String> {
    let refuse = |expected| invalid(format!("{key} is too long: {expected}"), node);
    RunOptions::parse_description(&text_or_empty(key, node)?).map_err(refuse)
}

pub fn switch(key: &str, node: &Node) -> Result<bool> {
    unquoted(node, Node::as_bool, || format!("{key} must be true or false"))
}

pub fn count(key: &str, node: &Node) -> Result<usize> {
    let read = |node: &Node| usize::try_from(node.as_i64()?).ok();
    unquoted(node, read, || format!("{key} must be a whole number, 0 or more"))
}

/// The error says so if only the quotes are wrong.
fn unquoted<T>(node: &Node, read: impl Fn(&Node) -> Option<T>, message: impl Fn() -> String) -> Result<T> {
    read(node).ok_or_else(|| {
        let error = invalid(message(), node);
        match node.as_str().map(|text| Node::new(scalar::resolve(text), None)).filter(|bare| read(bare).is_some()) {
            Some(bare) => error.help("remove the quotes").correct([Rewrite::value(node, bare).sure()]),
            None => error,
        }
    })
}

pub fn duration(key: &str, node: &Node) -> Result<Duration> {
    let duration = node.as_str().and_then(|text| RunOptions::parse_timeout(text).ok());
    duration.ok_or_else(|| invalid(format!("{key} must be a duration with a unit, such as 30s or 5m"), node))
}

/// Keeps the text, since a chart sees all of it.
pub fn kube_version(key: &str, node: &Node) -> Result<Text> {
    let text = text(key, node)?;
    let refuse = |expected| invalid(format!("{key} is not a version of Kubernetes: {expected}"), node);
    text.parse::<KubeVersion>().map(|_| text.into()).map_err(refuse)
}

/// `is_item` tells whether a value that is no list would be right as the only item of one.
pub fn list<'a>(key: &str, node: &'a Node, is_item: impl Fn(&Node) -> bool) -> Result<&'a [Node]> {
    match node.as_list() {
        None if !node.is_null() => {
            let error = invalid(format!("{key} must be a list"), node);
            if !is_item(node) {
                return Err(error.help("start each item with `- `"));
            }
            let is_one_item = node.as_str().is_none_or(|text| !text.contains([' ', ',', '\n']));
            let wrapped = Rewrite::value(node, vec![node.clone()]).sure_if(is_one_item);
            Err(error.help(format!("write `{key}: [...]` around it")).correct([wrapped]))
        }
        items => Ok(items.unwrap_or_default()),
    }
}

pub fn is_file_or_map(node: &Node) -> bool {
    node.as_str().map_or(node.as_map().is_some(), |path| !path.is_empty())
}

pub fn is_file_or_patch(node: &Node) -> bool {
    is_file_or_map(node) && (node.as_map().is_none() || node.get("kind").or(node.get("patch")).is_some())
}

pub fn map(key: &str, node: &Node) -> Result<()> {
    if node.is_null() || node.as_map().is_some() { Ok(()) } else { Err(invalid(format!("{key} must be a map"), node)) }
}

/// `path` below `directory`, without the `.` parts. A `..` stays, since the directory may be a link.
pub fn join(directory: &Path, path: &str) -> PathBuf {
    let joined: PathBuf = directory.join(path).components().filter(|part| *part != Component::CurDir).collect();
    // Neither may come to mean something else: nothing, or standard input.
    if matches!(joined.to_str(), Some("" | "-")) { Path::new(".").join(joined) } else { joined }
}
