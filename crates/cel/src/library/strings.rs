//! Functions on strings, regular expressions among them. Positions count characters.

use super::{Arguments, Row, ok, printf};
use crate::Failure;
use crate::cost::CostFormula::{
    Affix, Contains, Find, Join, Match, Quote, Read, Replace, Rewrite, Split, Traverse, Unit,
};
use crate::value::{CelValue, EvalResult};

pub const STANDARD: &[Row] = &[
    Row("string:contains(string) bool", Contains, |a| ok(a.text(0)?.contains(a.text(1)?))),
    Row("string:startsWith(string) bool", Affix, |a| ok(a.text(0)?.starts_with(a.text(1)?))),
    Row("string:endsWith(string) bool", Affix, |a| ok(a.text(0)?.ends_with(a.text(1)?))),
    Row("string:matches(string) bool", Match, matches),
    Row("string:find(string) string", Find, |a| ok(a.pattern(1)?.find(a.text(0)?)?.unwrap_or_default())),
    Row("string:findAll(string) list<string>", Find, find_all),
    Row("string:findAll(string, int) list<string>", Find, find_all),
    Row("string:charAt(int) string", Unit, |a| {
        let rest = &a.text(0)?[byte_offset(a.text(0)?, *a.int(1)?)?..];
        ok(&rest[..rest.ceil_char_boundary(1)])
    }),
    Row("string:indexOf(string) int", Traverse, index_of),
    Row("string:indexOf(string, int) int", Traverse, index_of),
    Row("string:lastIndexOf(string) int", Traverse, last_index_of),
    Row("string:lastIndexOf(string, int) int", Traverse, last_index_of),
    Row("string:lowerAscii() string", Rewrite, |a| ok(a.text(0)?.to_ascii_lowercase())),
    Row("string:upperAscii() string", Rewrite, |a| ok(a.text(0)?.to_ascii_uppercase())),
    Row("string:trim() string", Rewrite, |a| ok(a.text(0)?.trim())),
    Row("string:substring(int) string", Rewrite, substring),
    Row("string:substring(int, int) string", Rewrite, substring),
    Row("string:replace(string, string) string", Replace, replace),
    Row("string:replace(string, string, int) string", Replace, replace),
    Row("string:split(string) list<string>", Split, split),
    Row("string:split(string, int) list<string>", Split, split),
    Row("list<string>:join() string", Join, join),
    Row("list<string>:join(string) string", Join, join),
];

/// The server has no formula for this spelling.
pub const MATCHES_FUNCTION: &[Row] = &[Row("matches(string, string) bool", Unit, matches)];

pub const FORMATTING: &[Row] = &[
    Row("string:format(list<dyn>) string", Read, |a| ok(printf::format(a.text(0)?, a.list(1)?, a.tracker)?)),
    Row("strings.quote(string) string", Quote, |a| ok(quote(a.text(0)?))),
];

/// A count of at most so many, where a negative or missing one means no limit.
fn limit(a: &Arguments<'_, '_>, position: usize) -> usize {
    a.int(position).ok().and_then(|limit| usize::try_from(*limit).ok()).unwrap_or(usize::MAX)
}

fn out_of_range(index: i64) -> Failure {
    Failure::new(format!("index {index} is outside the string"))
}

/// Where a character starts; the end of the text counts as one more.
fn byte_offset(text: &str, index: i64) -> Result<usize, Failure> {
    let mut starts = text.char_indices().map(|(at, _)| at).chain([text.len()]);
    usize::try_from(index).ok().and_then(|index| starts.nth(index)).ok_or_else(|| out_of_range(index))
}

fn position(text: &str, found: Option<usize>) -> i64 {
    found.map_or(-1, |at| text[..at].chars().count() as i64)
}

/// Where a search starts. Past the last character there is nothing to find; before 1.32 that is an error.
fn search_start(a: &Arguments<'_, '_>, index: i64) -> Result<Option<usize>, Failure> {
    let text = a.text(0)?;
    let start = byte_offset(text, index).ok().filter(|start| *start < text.len());
    if start.is_none() && (index < 0 || a.server.minor < 32) { Err(out_of_range(index)) } else { Ok(start) }
}

fn index_of<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    let (text, wanted, from) = (a.text(0)?, a.text(1)?, a.int(2).map_or(0, |from| *from));
    if wanted.is_empty() {
        return ok(from);
    }
    ok(position(text, search_start(a, from)?.and_then(|start| Some(start + text[start..].find(wanted)?))))
}

fn last_index_of<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    let (text, wanted) = (a.text(0)?, a.text(1)?);
    let end = match a.int(2) {
        Ok(from) if wanted.is_empty() => return ok(*from),
        Ok(from) => search_start(a, *from)?.map(|start| text.floor_char_boundary(start + wanted.len())),
        // Before 1.34 the search starts at the last character, even if there is none.
        Err(_) if text.is_empty() && !wanted.is_empty() && a.server.minor < 34 => return Err(out_of_range(-1)),
        Err(_) => Some(text.len()),
    };
    ok(position(text, end.and_then(|end| text[..end].rfind(wanted))))
}

fn substring<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    let text = a.text(0)?;
    let end = a.int(2).map_or(Ok(text.len()), |end| byte_offset(text, *end))?;
    ok(text
        .get(byte_offset(text, *a.int(1)?)?..end)
        .ok_or_else(|| Failure::new("the substring ends before it starts"))?)
}

fn replace<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    let (text, old, new) = (a.text(0)?, a.text(1)?, a.text(2)?);
    let count = text.matches(old).take(limit(a, 3)).count();
    a.tracker.reserve::<u8>(count.saturating_mul(new.len()).saturating_add(text.len()))?;
    ok(text.replacen(old, new, count))
}

fn split<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    let (text, separator, limit) = (a.text(0)?, a.text(1)?, limit(a, 2));
    if !separator.is_empty() {
        return collect(a, text.splitn(limit, separator));
    }
    let starts = || text.char_indices().map(|(at, _)| at).take(limit);
    collect(a, starts().zip(starts().skip(1).chain([text.len()])).map(|(start, end)| &text[start..end]))
}

fn collect<'a, 't>(a: &Arguments<'a, '_>, parts: impl Iterator<Item = &'t str>) -> EvalResult<'a> {
    parts.map(|part| item(a, part)).collect()
}

fn item<'a>(a: &Arguments<'a, '_>, text: &str) -> EvalResult<'a> {
    a.tracker.reserve::<CelValue<'_>>(1).map(|()| text.into())
}

fn join<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    let mut joined = String::new();
    for (index, item) in a.list(0)?.iter().enumerate() {
        let item = item?;
        let parts = [if index == 0 { "" } else { a.text(1).unwrap_or_default() }, item.as_text()?];
        a.tracker.reserve::<u8>(8 + parts[0].len() + parts[1].len())?;
        joined.extend(parts);
    }
    ok(joined)
}

fn matches<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    ok(a.pattern(1)?.is_match(a.text(0)?)?)
}

fn find_all<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    let (pattern, text) = (a.pattern(1)?, a.text(0)?);
    pattern.find_all(text).take(limit(a, 2)).map(|found| item(a, &text[found?])).collect()
}

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match "\x07\x08\x0c\n\r\t\x0b\\\"".find(c) {
            Some(at) => quoted.extend(["\\", &"abfnrtv\\\""[at..=at]]),
            None => quoted.push(c),
        }
    }
    quoted + "\""
}
