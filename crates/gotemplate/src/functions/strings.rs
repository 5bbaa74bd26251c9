//! Cutting, joining, quoting and searching strings. Positions count bytes, as in Go.

use memchr::memmem;

use super::Param::{Any, Int, Str as Text};
use super::builtin::plain;
use super::{Call, Function, GoList, GoMap, GoValue, Result, Str, budget, collect, format, join, types};
use crate::output;

pub static FUNCTIONS: &[Function] = &[
    Function::new("toString", &[Any], |call| Ok(call.stringify(call.value(0))?.into())),
    Function::new("toStrings", &[Any], |call| Ok(GoList::strings(strings(call, call.value(0))?).into())),
    Function::variadic("quote", &[], Any, |call| {
        join(present(call).map(|value| Ok(format::quote(call.stringify(value)?.bytes()).into())), b" ")
    }),
    Function::variadic("squote", &[], Any, |call| {
        join(present(call).map(|value| Ok([b"'", plain(call, value)?.bytes(), b"'"].concat().into())), b" ")
    }),
    Function::variadic("cat", &[], Any, |call| join(present(call).map(|value| plain(call, value)), b" ")),
    Function::new("join", &[Text, Any], |call| join(strings(call, call.value(1))?.into_iter().map(Ok), call.bytes(0))),
    Function::new("sortAlpha", &[Any], |call| {
        let value = call.value(0);
        let mut items = if value.kind() == "slice" { strings(call, value)? } else { vec![call.stringify(value)?] };
        call.spend(4 * items.len())?;
        items.sort_unstable();
        let sorted = GoList::strings(items);
        if let GoValue::List(list) = value
            && list.ty() == &types::STRINGS
        {
            list.sort_as(&sorted);
        }
        Ok(sorted.into())
    }),
    Function::new("indent", &[Int, Text], |call| Ok(output::indent(&call.string(1), "", count(call)?)?.into())),
    Function::new("nindent", &[Int, Text], |call| Ok(output::indent(&call.string(1), "\n", count(call)?)?.into())),
    Function::new("repeat", &[Int, Text], |call| {
        budget::check_size(count(call)?.saturating_mul(call.bytes(1).len()))?;
        Ok(call.bytes(1).repeat(count(call)?).into())
    }),
    Function::new("trim", &[Text], |call| Ok(trim(&call.string(0), char::is_whitespace))),
    Function::new("trimAll", &[Text, Text], trim_all),
    Function::new("trimall", &[Text, Text], trim_all),
    Function::new("trimPrefix", &[Text, Text], |call| {
        Ok(call.bytes(1).strip_prefix(call.bytes(0)).map_or_else(|| call.value(1).clone(), GoValue::from))
    }),
    Function::new("trimSuffix", &[Text, Text], |call| {
        Ok(call.bytes(1).strip_suffix(call.bytes(0)).map_or_else(|| call.value(1).clone(), GoValue::from))
    }),
    Function::new("trunc", &[Int, Text], |call| {
        let bytes = call.bytes(1);
        let kept = bytes.len().min(call.int(0).unsigned_abs().try_into().unwrap_or(usize::MAX));
        Ok(if call.int(0) < 0 { &bytes[bytes.len() - kept..] } else { &bytes[..kept] }.into())
    }),
    Function::new("substr", &[Int, Int, Text], substring),
    Function::new("contains", &[Text, Text], |call| Ok(memmem::find(call.bytes(1), call.bytes(0)).is_some().into())),
    Function::new("hasPrefix", &[Text, Text], |call| Ok(call.bytes(1).starts_with(call.bytes(0)).into())),
    Function::new("hasSuffix", &[Text, Text], |call| Ok(call.bytes(1).ends_with(call.bytes(0)).into())),
    Function::new("replace", &[Text, Text, Text], replace),
    Function::new("plural", &[Text, Text, Int], |call| Ok(call.value(if call.int(2) == 1 { 0 } else { 1 }).clone())),
    Function::new("splitList", &[Text, Text], |call| {
        Ok(collect(&types::STRINGS, split(call.bytes(1), call.bytes(0), usize::MAX).map(GoValue::from))?.into())
    }),
    Function::new("split", &[Text, Text], |call| numbered(split(call.bytes(1), call.bytes(0), usize::MAX))),
    Function::new("splitn", &[Text, Int, Text], |call| {
        numbered(split(call.bytes(2), call.bytes(0), call.int(1).try_into().unwrap_or(usize::MAX)))
    }),
];

fn present<'a>(call: &Call<'a>) -> impl Iterator<Item = &'a GoValue> {
    call.arguments.iter().filter(|value| !value.is_nil())
}

/// A list's items without its nulls, or any other value alone.
fn strings(call: &Call, value: &GoValue) -> Result<Vec<Str>> {
    let list = call.bounded(value)?.to_list()?;
    let items = list.as_deref().unwrap_or(std::slice::from_ref(value));
    items.iter().filter(|item| !item.is_nil()).map(|item| call.stringify(item)).collect()
}

fn count(call: &Call) -> Result<usize> {
    call.int(0).try_into().map_err(|_| call.error("needs a count that is not negative"))
}

fn trim_all(call: &Call) -> Result<GoValue> {
    call.spend(call.text(0).len() / 2)?;
    let (text, mut unwanted) = (call.string(1), Vec::from_iter(call.text(0).chars()));
    unwanted.sort_unstable();
    Ok(trim(&text, |c| unwanted.binary_search(&c).is_ok()))
}

fn trim(text: &Str, is_unwanted: impl Fn(char) -> bool) -> GoValue {
    // A byte that is not UTF-8 is longer in the text than in the bytes, so it ends the trimming.
    let is_unwanted = |c: char| is_unwanted(c) && (c != char::REPLACEMENT_CHARACTER || text.raw().is_none());
    let rest = text.trim_start_matches(is_unwanted);
    let (before, after) = (text.len() - rest.len(), rest.len() - rest.trim_end_matches(is_unwanted).len());
    output::slice(text, before..text.bytes().len() - after).into()
}

fn substring(call: &Call) -> Result<GoValue> {
    let (start, end, bytes) = (usize::try_from(call.int(0)), usize::try_from(call.int(1)), call.bytes(2));
    let part = match start {
        Ok(start) => bytes.get(start..end.unwrap_or(usize::MAX).min(bytes.len())),
        Err(_) => end.ok().and_then(|end| bytes.get(..end)),
    };
    part.map(GoValue::from)
        .ok_or_else(|| call.error("is out of the string's range").help("`trunc` takes a string of any length"))
}

fn replace(call: &Call) -> Result<GoValue> {
    let (old, new, text) = (call.bytes(0), call.bytes(1), call.bytes(2));
    let ends = old.is_empty().then_some(&text[..0]);
    let mut replaced = Vec::with_capacity(text.len());
    for (index, part) in ends.into_iter().chain(split(text, old, usize::MAX)).chain(ends).enumerate() {
        replaced.extend_from_slice(if index > 0 { new } else { &[] });
        replaced.extend_from_slice(part);
        budget::check_size(replaced.len())?;
        call.engine.budget.record(index % 2);
    }
    Ok(replaced.into())
}

/// At most `most` parts, of which the last holds the rest. An empty separator splits between characters.
fn split<'a>(text: &'a [u8], separator: &'a [u8], mut most: usize) -> impl Iterator<Item = &'a [u8]> {
    let finder = memmem::Finder::new(separator);
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take().filter(|text| !(text.is_empty() && separator.is_empty()))?;
        most = most.checked_sub(1)?;
        let end = if separator.is_empty() {
            text[..text.len().min(4)]
                .utf8_chunks()
                .next()
                .map(|chunk| chunk.valid().chars().next().map_or(1, char::len_utf8))
        } else {
            finder.find(text)
        };
        let Some(end) = end.filter(|_| most > 0) else { return Some(text) };
        rest = Some(&text[end + separator.len()..]);
        Some(&text[..end])
    })
}

/// The parts under the keys `_0`, `_1` and so on.
fn numbered<'a>(parts: impl Iterator<Item = &'a [u8]>) -> Result<GoValue> {
    let parts = collect(&types::STRINGS, parts.map(GoValue::from))?;
    budget::check_size(parts.len() * 4 * size_of::<GoValue>())?;
    Ok(GoMap::typed(
        &types::STRING_MAP,
        parts.iter().enumerate().map(|(index, part)| (format!("_{index}"), part.clone())),
    )
    .into())
}
