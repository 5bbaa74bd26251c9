//! Tests one value.

use std::borrow::Cow;
use std::cmp::Ordering;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_core::diagnostic::count;
use plimsoll_core::yaml::{Node, Value, scalar};

use super::show;
use crate::unittest::path::compare;
use crate::unittest::suite::ValueTest;

/// Whether a test holds. An error says what kind of value it needs, and fails the test and its opposite alike.
type Verdict = Result<bool, &'static str>;

impl ValueTest {
    /// Also returns the value as the test saw it.
    pub(super) fn apply<'a>(&self, value: &'a Node) -> (Verdict, Cow<'a, Node>) {
        let is_base64 = matches!(self, Self::Equal { is_base64: true, .. } | Self::Matches { is_base64: true, .. });
        let Some(text) = value.as_str().filter(|_| is_base64) else { return (self.holds(value), Cow::Borrowed(value)) };
        match BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")) {
            Ok(bytes) => {
                let decoded = Node::from(&*String::from_utf8_lossy(&bytes));
                (self.holds(&decoded), Cow::Owned(decoded))
            }
            Err(_) => (Err("text in base64"), Cow::Borrowed(value)),
        }
    }

    fn holds(&self, actual: &Node) -> Verdict {
        Ok(match self {
            Self::Equal { value, .. } => {
                actual == value || actual.as_str().is_some_and(|text| value.as_str() == Some(tidy(text).as_str()))
            }
            Self::Matches { pattern, .. } => pattern.compiled.is_match(actual.as_str().ok_or("text")?),
            Self::Bound { limit, side } => {
                compare(actual, limit).ok_or("a number or text, as the limit is")? != side.reverse()
            }
            Self::Contains { item, count, by_subset } => {
                let is_partial = *by_subset && item.as_map().is_some();
                let fits = |each: &&Node| if is_partial { is_subset(item, each) } else { *each == item };
                let found = actual.as_list().ok_or("a list")?.iter().filter(fits).count();
                count.map_or(found > 0, |count| found == count)
            }
            Self::Subset(_) if actual.as_map().is_none() => return Err("a map"),
            Self::Subset(part) => is_subset(part, actual),
            Self::Empty => match &actual.value {
                Value::Null | Value::Bool(false) => true,
                Value::String(text) => text.is_empty(),
                Value::List(items) => items.is_empty(),
                Value::Map(map) => map.is_empty(),
                _ => actual.as_f64() == Some(0.0),
            },
            Self::Type(name) => go_type(actual) == name.as_str(),
            Self::Length(wanted) => actual.items().len() + actual.fields().count() == *wanted,
            Self::Snapshot { .. } => return Err("a snapshot"),
        })
    }

    /// What it expects.
    pub(super) fn describe(&self) -> String {
        let with = |words: &str, value: &Node| match show(value) {
            text if text.contains('\n') => format!("{words}\n{text}"),
            text => format!("{words} {text}"),
        };
        match self {
            Self::Equal { value, .. } => show(value),
            Self::Matches { pattern, .. } => format!("text that matches {}", pattern.text),
            Self::Bound { limit, side: Ordering::Less } => with("at most", limit),
            Self::Bound { limit, .. } => with("at least", limit),
            Self::Contains { item, count: None, .. } => with("a list with the item", item),
            Self::Contains { item, count: Some(n), .. } => {
                with(&format!("a list that has {} the item", count(*n, "time")), item)
            }
            Self::Subset(part) => with("a map with", part),
            Self::Empty => "empty".into(),
            Self::Type(name) => format!("of type {name}"),
            Self::Length(wanted) => format!("a list of {}", count(*wanted, "item")),
            Self::Snapshot { .. } => "the snapshot".into(),
        }
    }
}

/// Only the first level may have more keys.
fn is_subset(part: &Node, whole: &Node) -> bool {
    whole.as_map().is_some() && part.fields().all(|(key, value)| whole[key.as_str()] == *value)
}

fn go_type(value: &Node) -> &'static str {
    match value.value {
        Value::Null => "",
        Value::Bool(_) => "bool",
        Value::Float(number) if scalar::whole(number).is_none() => "float64",
        Value::Int(_) | Value::Float(_) => "int",
        Value::String(_) => "string",
        Value::List(_) => "[]interface {}",
        Value::Map(_) => "map[string]interface {}",
    }
}

/// Without the empty lines at its start and the spaces at the ends of its lines, which templates leave behind.
pub fn tidy(text: &str) -> String {
    let line = |line: &str| match line.strip_suffix('\n').map(|it| it.strip_suffix('\r').unwrap_or(it)) {
        Some(content) if content.ends_with(' ') => format!("{}\n", content.trim_end_matches(' ')),
        _ => line.to_owned(),
    };
    String::from_iter(text.split_inclusive('\n').map(line)).trim_start_matches('\n').to_owned()
}
