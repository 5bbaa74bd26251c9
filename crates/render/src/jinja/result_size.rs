//! Refuses a filter or a method whose result would be past a limit, before the memory for it is taken.

use std::sync::LazyLock;

use minijinja::Value;
use plimsoll_core::diagnostic::Result;
use regex::Regex;

use super::budget::{check_text, check_values};

/// A placeholder of `%` or of `str.format`; the groups hold its width and precision.
static PLACEHOLDER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"%%|%(?:\([^)]*\))?([-+ #.0-9]*)|\{[^{}:]*(?::([^{}]*))?\}").ok());

/// `input` is what a filter is applied to, or what a method is called on.
pub fn check(name: &str, input: &Value, arguments: &[Value]) -> Result<()> {
    let argument = |index: usize| arguments.get(index).and_then(Value::as_str);
    match (name, input.as_str()) {
        ("batch" | "slice", _) => check_values(arguments.first().and_then(Value::as_usize).unwrap_or(0)),
        ("join", Some(separator)) => {
            arguments.first().map_or(Ok(()), |items| check_text(joined_length(items, separator.len())))
        }
        ("join", None) => check_text(joined_length(input, longest_text(arguments))),
        ("replace", Some(text)) => {
            let (old, new) = (argument(0).unwrap_or_default(), argument(1).unwrap_or_default());
            let added = new.len().saturating_sub(old.len());
            check_text(text.matches(old).count().saturating_mul(added))
        }
        ("format", Some(text)) => check_text(formatted_length(text, longest_text(arguments))),
        ("split", Some(text)) => {
            let parts = argument(0).map_or_else(|| text.split_whitespace().count(), |at| text.matches(at).count());
            check_values(parts)
        }
        ("lines" | "splitlines", Some(text)) => check_values(text.lines().count()),
        ("list" | "sort" | "unique" | "map" | "select" | "reject", Some(text)) => check_values(text.len()),
        _ => Ok(()),
    }
}

fn length(value: &Value) -> usize {
    value.as_str().map_or(0, str::len)
}

pub fn longest_text(arguments: &[Value]) -> usize {
    let named = arguments.iter().filter(|argument| argument.is_kwargs());
    let named = named.flat_map(|map| map.try_iter().into_iter().flatten().filter_map(|key| map.get_item(&key).ok()));
    arguments.iter().cloned().chain(named).map(|argument| length(&argument)).max().unwrap_or(0)
}

fn joined_length(items: &Value, separator: usize) -> usize {
    items.try_iter().into_iter().flatten().fold(0, |total, item| total.saturating_add(length(&item) + separator))
}

fn formatted_length(text: &str, longest_argument: usize) -> usize {
    let placeholders = PLACEHOLDER.iter().flat_map(|pattern| pattern.captures_iter(text));
    placeholders.fold(0, |total, placeholder| {
        let layout = placeholder.get(1).or(placeholder.get(2)).map_or("", |layout| layout.as_str());
        let widths = layout.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        widths.fold(total.saturating_add(longest_argument), usize::saturating_add)
    })
}
