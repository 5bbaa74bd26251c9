//! Case, abbreviation and wrapping, with the quirks of the libraries that Sprig uses.

use super::Param::{Int, Str};
use super::{Call, Function, GoValue, Result, budget};

const ELLIPSIS: &[u8] = b"...";

pub static FUNCTIONS: &[Function] = &[
    Function::new("upper", &[Str], |call| Ok(recase(call.text(0), |_, c| upper(c)))),
    Function::new("lower", &[Str], |call| Ok(recase(call.text(0), |_, c| lower(c)))),
    Function::new("swapcase", &[Str], |call| {
        Ok(recase(call.text(0), |_, c| if c.is_lowercase() { upper(c) } else { lower(c) }))
    }),
    Function::new("title", &[Str], |call| {
        let ends_word = |c: char| c.is_whitespace() || c.is_ascii() && !c.is_alphanumeric() && c != '_';
        Ok(recase(call.text(0), |before, c| if ends_word(before) { upper(c) } else { c }))
    }),
    Function::new("untitle", &[Str], |call| {
        Ok(recase(call.text(0), |before, c| if before.is_whitespace() { lower(c) } else { c }))
    }),
    Function::new("camelcase", &[Str], |call| Ok(pascal_case(call.text(0)).into())),
    Function::new("snakecase", &[Str], |call| separate(call, '_')),
    Function::new("kebabcase", &[Str], |call| separate(call, '-')),
    Function::new("nospace", &[Str], |call| {
        let has_spaces = latin1(call).any(char::is_whitespace);
        Ok(if has_spaces {
            String::from_iter(latin1(call).filter(|c| !c.is_whitespace())).into()
        } else {
            call.value(0).clone()
        })
    }),
    Function::new("initials", &[Str], |call| {
        let text = String::from_iter(latin1(call));
        Ok(String::from_iter(text.split_whitespace().filter_map(|word| word.chars().next())).into())
    }),
    Function::new("abbrev", &[Int, Str], |call| Ok(abbreviate(call.bytes(1), 0, size(call, 0)).into())),
    Function::new("abbrevboth", &[Int, Int, Str], |call| {
        Ok(abbreviate(call.bytes(2), size(call, 0), size(call, 1)).into())
    }),
    Function::new("wrap", &[Int, Str], |call| wrap(call.bytes(1), size(call, 0), b"", LongWords::Kept)),
    Function::new("wrapWith", &[Int, Str, Str], |call| {
        wrap(call.bytes(2), size(call, 0), call.bytes(1), LongWords::Cut)
    }),
];

fn size(call: &Call, index: usize) -> usize {
    call.int(index).try_into().unwrap_or(0)
}

/// `nospace` and `initials` take each byte for a character.
fn latin1(call: &Call) -> impl Iterator<Item = char> {
    call.bytes(0).iter().copied().map(char::from)
}

/// Go maps one character to one, so `ß` has no capital.
fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    mapped.next().filter(|_| mapped.len() == 0).unwrap_or(c)
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// Changes each character, given the one before it.
fn recase(text: &str, change: impl Fn(char, char) -> char) -> GoValue {
    let mut before = ' ';
    String::from_iter(text.chars().map(|c| change(std::mem::replace(&mut before, c), c))).into()
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// Drops one connector before each word but the first, and lowers the capitals that follow a word's first.
fn pascal_case(text: &str) -> String {
    let words = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - words.len()].to_owned();
    if words.is_empty() {
        out.extend(text.chars().next_back());
    }
    let (mut before, mut in_capitals) = (None, false);
    for c in words.chars() {
        let starts_word = !is_connector(c) && before.is_none_or(is_connector);
        if starts_word && before.is_some() {
            out.pop();
        }
        in_capitals = c.is_uppercase() && (starts_word || in_capitals);
        out.push(if starts_word {
            upper(c)
        } else if in_capitals {
            lower(c)
        } else {
            c
        });
        before = Some(c);
    }
    out
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Connector,
    Punctuation,
    Upper,
    Lower,
    Number,
    Other,
}

fn class(c: char) -> Class {
    match c {
        _ if is_connector(c) => Class::Connector,
        '$' | '+' | '<' | '=' | '>' | '^' | '`' | '|' | '~' => Class::Other,
        '¡' | '§' | '«' | '¶' | '·' | '»' | '¿' | '\u{2010}'..='\u{2027}' | '\u{3001}'..='\u{3003}' => {
            Class::Punctuation
        }
        '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}' => Class::Other,
        _ if c.is_ascii_punctuation() => Class::Punctuation,
        _ if c.is_uppercase() => Class::Upper,
        _ if c.is_numeric() => Class::Number,
        _ if c.is_alphabetic() => Class::Lower,
        _ => Class::Other,
    }
}

/// Splits `HTTPServer2` into `HTTP`, `Server` and `2`.
fn words(mut text: &str) -> impl Iterator<Item = (Class, &str)> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let (kind, rest) = (class(first), &text[first.len_utf8()..]);
        let is_lower = |c| class(c) == Class::Lower;
        let after = match kind {
            Class::Upper if rest.starts_with(is_lower) => rest.trim_start_matches(is_lower),
            Class::Punctuation => rest.trim_start_matches(|c| class(c) == kind || c == '-' || c == '_'),
            _ => rest.trim_start_matches(|c| class(c) == kind),
        };
        let mut word = &text[..text.len() - after.len()];
        if kind == Class::Upper && after.starts_with(is_lower) {
            word = &word[..word.floor_char_boundary(word.len() - 1)];
        }
        text = &text[word.len()..];
        Some((kind, word))
    })
}

/// A number stays with the word before it, unless lower-case letters follow: `http2`, but `http_2xx`.
fn separate(call: &Call, separator: char) -> Result<GoValue> {
    use Class::{Connector, Lower, Number, Punctuation};
    call.spend(call.text(0).len() / 4)?;
    let (mut out, mut earlier) = (String::new(), [Connector; 2]);
    let mut words = words(call.text(0)).peekable();
    while let Some((kind, word)) = words.next() {
        let is_separated = match (earlier, kind) {
            ([_, Connector | Punctuation], _) | (_, Connector | Punctuation) => false,
            ([Number, Lower], Number) | ([_, Number], Lower) => false,
            (_, Number) => matches!(words.peek(), Some((Lower, _))),
            _ => true,
        };
        out.extend(is_separated.then_some(separator));
        out.extend(word.chars().map(|c| if kind == Connector { separator } else { lower(c) }));
        earlier = [earlier[1], kind];
    }
    Ok(out.into())
}

/// At most `width` bytes, among them the one at `offset`, with `...` for what is left out at either end.
fn abbreviate(text: &[u8], offset: usize, width: usize) -> Vec<u8> {
    if text.len() <= width || width < if offset > 0 { 7 } else { 4 } {
        return text.to_vec();
    }
    let kept = width - ELLIPSIS.len();
    match offset.min(text.len() - kept) {
        0..=4 => [&text[..kept], ELLIPSIS].concat(),
        offset => [ELLIPSIS, &abbreviate(&text[offset..], 0, kept)].concat(),
    }
}

#[derive(PartialEq)]
enum LongWords {
    Kept,
    Cut,
}

fn wrap(mut text: &[u8], width: usize, line_end: &[u8], long_words: LongWords) -> Result<GoValue> {
    let (width, line_end) = (width.max(1), if line_end.is_empty() { b"\n" } else { line_end });
    let mut out = Vec::new();
    while text.len() > width {
        if let Some(rest) = text.strip_prefix(b" ") {
            text = rest;
            continue;
        }
        let (end, next) = match memchr::memrchr(b' ', &text[..=width]) {
            Some(space) => (space, space + 1),
            None if long_words == LongWords::Cut => (width, width),
            None => match memchr::memchr(b' ', text) {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        out.extend_from_slice(&text[..end]);
        out.extend_from_slice(line_end);
        budget::check_size(out.len())?;
        text = &text[next..];
    }
    out.extend_from_slice(text);
    Ok(out.into())
}
