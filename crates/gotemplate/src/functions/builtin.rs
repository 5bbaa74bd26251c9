//! The functions that Go's templates have of their own, apart from those that compare.

use std::fmt::Write;

use plimsoll_core::diagnostic::Diagnostic;
use plimsoll_core::go::url::UrlPart;

use super::budget::MAX_TEXT;
use super::{Call, Function, GoValue, Param, Result, Str, format, join, url};
use crate::output::NO_VALUE;

pub static FUNCTIONS: &[Function] = &[
    Function::variadic("print", &[], Param::Any, |call| print(call, call.arguments)),
    Function::variadic("println", &[], Param::Any, |call| {
        let words = join(call.arguments.iter().map(|value| plain(call, value)), b" ")?;
        print(call, &[words, "\n".into()])
    }),
    Function::variadic("printf", &[Param::Str], Param::Any, |call| {
        Ok(format::printf(call.bytes(0), &call.arguments[1..], |value, steps| call.check_bounded(value, steps))?.into())
    }),
    Function::new("len", &[Param::Any], len),
    Function::variadic("index", &[Param::Any], Param::Any, |call| {
        if call.value(0).is_nil() {
            return Err(not_set(call));
        }
        call.arguments[1..].iter().try_fold(call.value(0).clone(), |item, key| index(call, &item, key))
    }),
    Function::variadic("call", &[Param::Any], Param::Any, |call| {
        Err(call.error("needs a function, and no value in a chart is one"))
    }),
    Function::variadic("html", &[], Param::Any, |call| Ok(html(&to_escape(call)?).into())),
    Function::variadic("js", &[], Param::Any, |call| Ok(javascript(&to_escape(call)?).into())),
    Function::variadic("urlquery", &[], Param::Any, |call| {
        Ok(url::escape(to_escape(call)?.bytes(), UrlPart::Query).into())
    }),
];

/// The value under `%v`.
pub fn plain(call: &Call, value: &GoValue) -> Result<Str> {
    call.read(value).cloned().map_or_else(|| Ok(format::plain(call.bounded(value)?)), Ok)
}

/// A space goes between two values if neither is a string.
fn print(call: &Call, values: &[GoValue]) -> Result<GoValue> {
    let parts = values.iter().enumerate().flat_map(|(index, value)| {
        let is_spaced = index > 0 && value.as_str().is_none() && values[index - 1].as_str().is_none();
        is_spaced.then(|| Ok(" ".into())).into_iter().chain([plain(call, value)])
    });
    join(parts, b"")
}

fn to_escape(call: &Call) -> Result<Str> {
    let values: Vec<_> =
        call.arguments.iter().map(|value| if value.is_nil() { NO_VALUE.into() } else { value.clone() }).collect();
    let text = print(call, &values)?.as_str().cloned().unwrap_or_default();
    call.spend(text.len() / 8).map(|()| text)
}

fn len(call: &Call) -> Result<GoValue> {
    let length = match call.value(0) {
        GoValue::String(text) | GoValue::Bytes(text) => text.bytes().len(),
        GoValue::List(list) => list.len(),
        GoValue::Map(map) => map.len(),
        other => {
            let help = other.is_nil().then(|| "if it may be unset, add `| default list`".to_owned());
            return Err(call
                .error(format!("needs a string, a list or a map, and got {}", other.described()))
                .maybe_help(help));
        }
    };
    Ok(GoValue::int(length as i64))
}

fn index(call: &Call, item: &GoValue, key: &GoValue) -> Result<GoValue> {
    let position = |length: usize| match key {
        GoValue::Int(position, _) => usize::try_from(*position)
            .ok()
            .filter(|position| *position < length)
            .ok_or_else(|| call.error(format!("is out of range: the length is {length}, and the first index is 0"))),
        _ => Err(call
            .error(format!("needs an int for a list, and got {}", key.described()))
            .help("convert it with `int`")),
    };
    match (item, call.read(key)) {
        (GoValue::Map(map), Some(key)) => Ok(map.get(key.bytes()).unwrap_or_else(map.ty().zero)),
        (GoValue::Map(_), _) => Err(call
            .error(format!("needs a string for a map, and got {}", key.described()))
            .help("convert it with `toString`")),
        (GoValue::List(list), _) => Ok(list[position(list.len())?].clone()),
        (GoValue::String(text) | GoValue::Bytes(text), _) => {
            Ok(GoValue::byte(text.bytes()[position(text.bytes().len())?]))
        }
        (GoValue::Nil | GoValue::Missing, _) => Err(not_set(call)),
        _ => Err(call.error(format!("cannot look inside {}", item.described()))),
    }
}

fn not_set(call: &Call) -> Diagnostic {
    call.error("reached something that is not set")
        .help("set it in the values; a chart allows it to be unset with `dig`")
}

fn html(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            _ if escaped.len() > MAX_TEXT => break,
            '\0' => escaped.push(char::REPLACEMENT_CHARACTER),
            '"' => escaped.push_str("&#34;"),
            '\'' => escaped.push_str("&#39;"),
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            _ => escaped.push(c),
        }
    }
    escaped
}

fn javascript(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            _ if escaped.len() > MAX_TEXT => break,
            '\\' | '\'' | '"' => escaped.extend(['\\', c]),
            _ if "<>&=".contains(c) || c != '\x7f' && !format::is_printable(c) => {
                _ = write!(escaped, "\\u{:04X}", c as u32)
            }
            _ => escaped.push(c),
        }
    }
    escaped
}
