//! Go's quoted strings, as `%q` and `quote` write them.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;

use super::MAX_TEXT;

pub fn quote(bytes: &[u8]) -> String {
    quote_with(bytes, '"', is_printable)
}

pub fn quote_with(bytes: &[u8], delimiter: char, is_kept: impl Fn(char) -> bool) -> String {
    let mut out = String::with_capacity(bytes.len() + 2);
    out.push(delimiter);
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                // The caller refuses it.
                _ if out.len() > MAX_TEXT => return out,
                _ if c == delimiter || c == '\\' => out.extend(['\\', c]),
                _ if is_kept(c) => out.push(c),
                '\x07'..='\r' => out.extend(['\\', b"abtnvfr"[c as usize - 7].into()]),
                '\0'..='\x7f' => _ = write!(out, "\\x{:02x}", c as u32),
                '\u{80}'..='\u{ffff}' => _ = write!(out, "\\u{:04x}", c as u32),
                _ => _ = write!(out, "\\U{:08x}", c as u32),
            }
        }
        if out.len() > MAX_TEXT {
            return out;
        }
        chunk.invalid().iter().for_each(|byte| _ = write!(out, "\\x{byte:02x}"));
    }
    out.push(delimiter);
    out
}

/// Letters, marks, numbers, punctuation, symbols and the ASCII space.
pub fn is_printable(c: char) -> bool {
    static HIDDEN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[\pC\pZ]").ok());
    if c.is_ascii() {
        return !c.is_ascii_control();
    }
    c.is_alphanumeric() || HIDDEN.as_ref().is_some_and(|hidden| !hidden.is_match(c.encode_utf8(&mut [0; 4])))
}

pub fn fits_backquotes(bytes: &[u8]) -> bool {
    let fits = |c: char| c == '\t' || !(c.is_ascii_control() || c == '`' || c == '\u{feff}');
    str::from_utf8(bytes).is_ok_and(|text| text.chars().all(fits))
}
