//! Which of YAML's forms go-yaml gives a string.

use super::YamlLibrary;
use crate::functions::time;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScalarStyle {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
}

pub fn form(text: &str, style: YamlLibrary) -> ScalarStyle {
    let is_special = |c: char| !(is_printable(c) || c == '\t' && style == YamlLibrary::Pretty);
    let pairs = || text.chars().zip(text.chars().skip(1));
    let has_breaks = text.contains(is_break);
    if text.contains(is_special) || has_breaks && pairs().any(|(a, b)| a == ' ' && is_break(b)) {
        ScalarStyle::DoubleQuoted
    } else if text.contains('\n') {
        if text.ends_with(' ') { ScalarStyle::DoubleQuoted } else { ScalarStyle::Literal }
    } else if reads_as_another_type(text)
        || text.contains('\t')
        || has_breaks && pairs().any(|(a, b)| is_break(a) && b == ' ')
    {
        ScalarStyle::DoubleQuoted
    } else if has_breaks || has_syntax(text) {
        ScalarStyle::SingleQuoted
    } else {
        ScalarStyle::Plain
    }
}

pub fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

pub fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

fn has_syntax(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(|first| b" #,[]{}&*!|>'\"%@`".contains(first))
        || matches!(
            bytes,
            [b'-' | b'?']
                | [b'-' | b'?', b' ', ..]
                | [b'-', b'-', b'-', ..]
                | [b'.', b'.', b'.', ..]
                | [.., b' ' | b':']
        )
        || bytes.windows(2).any(|pair| pair == b": " || pair == b" #")
}

fn reads_as_another_type(text: &str) -> bool {
    plimsoll_core::yaml::scalar::typed(text).is_some() || is_timestamp(text) || is_base_sixty(text)
}

fn is_timestamp(text: &str) -> bool {
    let layout = || match text.bytes().take(11).find(|byte| matches!(byte, b'T' | b't' | b' ')) {
        Some(b'T') => "2006-1-2T15:4:5.999999999Z07:00",
        Some(b't') => "2006-1-2t15:4:5.999999999Z07:00",
        Some(_) => "2006-1-2 15:4:5.999999999",
        None => "2006-1-2",
    };
    text.as_bytes().get(4) == Some(&b'-')
        && text.bytes().take(4).all(|byte| byte.is_ascii_digit())
        && time::parse(layout(), text, &|| jiff::tz::TimeZone::UTC).is_some()
}

/// `1:20`, which YAML 1.1 reads as 80.
fn is_base_sixty(text: &str) -> bool {
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    whole.split_once(':').is_some_and(|(first, rest)| {
        let is_place = |place: &str| matches!(place.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
        first.starts_with(|c: char| c.is_ascii_digit())
            && digits(first)
            && rest.split(':').all(is_place)
            && digits(fraction)
    })
}
