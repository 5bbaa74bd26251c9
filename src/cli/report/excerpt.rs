//! The line that a diagnostic points at, with anything that may be a secret blanked.
//!
//! A mistake often stops the run before we know which values end up in a Secret, so this hides a value when in doubt.

use std::ops::Range;
use std::sync::LazyLock;

use plimsoll_core::diagnostic::{Code, Diagnostic, SourceKind, Span, Subject};
use plimsoll_core::object::{Path, Secrets};
use regex::Regex;

/// A key that sounds as if its value is a secret, up to where that value starts.
static SECRET_KEY: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)(pass(word|wd|phrase)?|pwd?|secret|token|[a-z._-]key|credentials?|auth)["']?[ \t]*[:=][ \t]*"#)
        .ok()
});

/// A longer line is a whole minified file, and would be searched for secrets anew for each diagnostic.
const LONGEST_LINE: usize = 32 << 10;

pub struct Excerpt {
    pub line: String,
    pub marked: Range<usize>,
}

impl Excerpt {
    /// `None` where the line cannot be shown at all.
    pub fn of(span: &Span, diagnostic: &Diagnostic, secrets: &Secrets) -> Option<Self> {
        let hidden = matches!(span.source().kind(), SourceKind::Decrypted | SourceKind::Generated);
        if hidden
            || span.whole_line().text().len() > LONGEST_LINE
            || diagnostic.sensitive
            || is_about_secret_data(diagnostic)
        {
            return None;
        }
        let whole = span.whole_line();
        let (text, offset) = (whole.text(), whole.range().start);
        let marked = span.range().start - offset..(span.range().end - offset).min(text.len());
        if diagnostic.code == Code::YamlSyntax && may_continue_a_secret(span) {
            return None;
        }

        let mut blanks = secrets.ranges_in(text);
        // A whole Secret may be on one line, as in JSON.
        if text.contains("Secret") || diagnostic.object.as_ref().is_some_and(is_secret) {
            // However `stringData` is spelt.
            let lower = text.to_ascii_lowercase();
            let openings = lower.match_indices("data").filter(|(at, _)| !lower[..*at].ends_with("meta"));
            blanks.extend(openings.map(|(at, key)| at + key.len() + 1..text.len()));
        }
        if !text.contains("{{") {
            let keys = SECRET_KEY.iter().flat_map(|pattern| pattern.find_iter(text));
            // Where the syntax is broken, what looks like a later field may be the rest of the value.
            let is_broken = diagnostic.code.name().ends_with("-syntax");
            let end = |start| if is_broken { text.len() } else { value_end(text, start, &marked) };
            blanks.extend(keys.map(|key| key.end()..end(key.end())));
        }
        // A key that nothing knows may be a misspelt `password`.
        if let Some(value) =
            text[marked.end..].strip_prefix([':', '=']).filter(|value| !is_harmless(span.text(), value.trim()))
        {
            blanks.push(text.len() - value.trim_start().len()..text.len());
        }

        let blank = |(at, c): (usize, char)| if blanks.iter().any(|range| range.contains(&at)) { '*' } else { c };
        let line: String = text.char_indices().map(blank).collect();
        let moved = |offset: usize| line.chars().take(text[..offset].chars().count()).map(char::len_utf8).sum();
        Some(Self { marked: moved(marked.start)..moved(marked.end), line })
    }
}

fn is_secret(object: &Subject) -> bool {
    object.kind.eq_ignore_ascii_case("secret")
}

fn is_about_secret_data(diagnostic: &Diagnostic) -> bool {
    let outside_data = |field: &Path| {
        ["metadata", "type", "apiVersion", "kind"].iter().any(|key| field.starts_with(&Path::parse(key)))
    };
    diagnostic.object.as_ref().is_some_and(is_secret)
        && diagnostic.field.as_ref().is_some_and(|field| !outside_data(field))
}

/// Whether broken YAML sits in a Secret, or on the lines after a key that sounds secret.
fn may_continue_a_secret(span: &Span) -> bool {
    let before = &span.source().text()[..span.whole_line().range().start];
    let document = span.source().text().split_at(before.rfind("\n---").unwrap_or(0)).1;
    let document = document.get(4..).and_then(|rest| rest.split("\n---").next()).unwrap_or_default();
    let opens_block =
        |line: &str| SECRET_KEY.iter().any(|pattern| pattern.is_match(line)) || line.contains("PRIVATE KEY");
    let last_key = before.lines().rev().find(|line| line.contains(": ") || line.contains("PRIVATE KEY"));
    document.contains("kind: Secret")
        || document.to_ascii_lowercase().contains("stringdata:")
        || last_key.is_some_and(opens_block)
}

/// A value runs to the end of its line, unless the diagnostic points at a later field on that line.
fn value_end(line: &str, start: usize, marked: &Range<usize>) -> usize {
    let separator = line.get(start..marked.start).and_then(|between| between.rfind(','));
    separator.map_or(line.len(), |at| start + at)
}

/// The start of a nested value; or a word or a short amount, under a key that is nothing like a secret's.
fn is_harmless(key: &str, value: &str) -> bool {
    let value = value.trim_end_matches([',', '}', ']']).trim_matches(['"', '\'']);
    let is_plain = value.len() < 6 || (value.len() < 16 && value.chars().all(char::is_alphabetic));
    let key = key.to_lowercase().replace("second", "");
    let sounds_secret = ["pas", "word", "pw", "sec", "tok", "key", "cred"].iter().any(|part| key.contains(part));
    matches!(value, "" | "{" | "[" | "|" | "|-" | ">" | ">-" | "true" | "false" | "null")
        || value.starts_with("{{")
        || (!sounds_secret && (is_plain || value.starts_with(['{', '['])))
}

#[cfg(test)]
mod tests {
    use plimsoll_core::diagnostic::Source;

    use super::*;

    fn shown(text: &str, marked: &str, code: Code) -> Option<String> {
        let start = text.find(marked).unwrap();
        let span = Source::file("values.yaml", text).span(start..start + marked.len());
        Excerpt::of(&span, &Diagnostic::error(code, ""), &Secrets::default()).map(|excerpt| excerpt.line)
    }

    #[test]
    fn ordinary_lines_are_shown_whole() {
        assert_eq!(shown("a: 1\n  timeout: 3h\n", "3h", Code::Pattern).unwrap(), "  timeout: 3h");
        assert_eq!(shown("spec: {replcas: 3}", "replcas", Code::UnknownField).unwrap(), "spec: {replcas: 3}");
        assert_eq!(shown("grace_seconds: 60", "grace_seconds", Code::UnknownField).unwrap(), "grace_seconds: 60");
    }

    #[test]
    fn what_may_be_a_secret_is_blanked() {
        assert_eq!(shown("pasword: hünter2", "pasword", Code::UnusedValue).unwrap(), "pasword: *******");
        assert_eq!(shown("db: {password: a,b, port: x}", "x", Code::Type).unwrap(), "db: {password: ***, port: x}");
        assert_eq!(shown("password=hun,ter", "ter", Code::SetSyntax).unwrap(), "password=*******");
        assert_eq!(shown("apiKey: a: b", ": b", Code::YamlSyntax).unwrap(), "apiKey: ****");
        assert_eq!(shown("apiVersion: v1\nkind: Secret\ndata:\n  x: @abc", "@", Code::YamlSyntax), None);
    }
}
