//! What an unquoted scalar means to Kubernetes: YAML 1.1 as Go's library reads it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Value;
use crate::diagnostic::{Code, Diagnostic, Result};

/// The value of any scalar. `standard_tag` is the `int` of `!!int`.
pub fn read(text: &str, is_plain: bool, standard_tag: Option<&str>) -> Result<Value> {
    let mismatch = |name: &str| Diagnostic::error(Code::YamlSyntax, format!("this is not a valid !!{name}"));
    let value = match standard_tag {
        None if is_plain => resolve(text),
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
            Value::String(
                bytes.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(|| mismatch("binary"))?.into(),
            )
        }
        Some(name @ ("null" | "bool" | "int" | "float")) => match (name, resolve(text)) {
            ("float", Value::Int(value)) => Value::Float(value as f64),
            ("null", value @ Value::Null)
            | ("bool", value @ Value::Bool(_))
            | ("int", value @ Value::Int(_))
            | ("float", value @ Value::Float(_)) => value,
            _ => return Err(mismatch(name)),
        },
        _ => Value::String(text.into()),
    };
    if matches!(value, Value::Float(number) if !number.is_finite()) {
        return Err(Diagnostic::error(Code::YamlSyntax, format!("{text} is a number that JSON cannot hold"))
            .help(format!("write \"{text}\" if it is text")));
    }
    Ok(value)
}

/// The value of an unquoted scalar. `.inf` and `.nan` come back as floats, which JSON cannot hold.
pub fn resolve(text: &str) -> Value {
    typed(text).unwrap_or_else(|| Value::String(text.into()))
}

/// The value of an unquoted scalar that is not a string. Most words show by their first letter that they have none.
#[inline]
pub fn typed(text: &str) -> Option<Value> {
    match text.as_bytes() {
        [b'n' | b'N' | b'y' | b'Y' | b'o' | b'O' | b't' | b'T' | b'f' | b'F', rest @ ..] if rest.len() < 5 => {
            parse(text)
        }
        [first, ..] if first.is_ascii_alphabetic() => None,
        _ => parse(text),
    }
}

fn parse(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Value::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Value::Bool(false),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Value::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Value::Float(f64::NEG_INFINITY),
        ".nan" | ".NaN" | ".NAN" => Value::Float(f64::NAN),
        // Here Go takes an underscore only between two digits.
        _ if text.starts_with('.') => {
            let is_digit = |c: char| c.is_ascii_digit();
            text.match_indices('_')
                .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
                .then(|| float(&text.replace('_', "")))??
        }
        _ if text.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-') => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))?
        }
        _ => return None,
    })
}

/// The integer that a float equals exactly, if it fits.
pub fn whole(value: f64) -> Option<i64> {
    (value.fract() == 0.0 && (i64::MIN as f64..i64::MAX as f64).contains(&value)).then_some(value as i64)
}

/// The base of an unsigned integer as Go writes it, and its digits.
pub fn split_radix(unsigned: &str) -> (u32, &str) {
    match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    }
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = split_radix(unsigned);
    // Go also takes a sign after `0b`.
    if let Some(signed) = text.strip_prefix("0b").filter(|rest| rest.starts_with(['+', '-'])) {
        return i64::from_str_radix(signed, 2).ok().map(Value::Int);
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    match i64::try_from(if text.starts_with('-') { -magnitude } else { magnitude }) {
        Ok(value) => Some(Value::Int(value)),
        Err(_) => (unsigned.len() == text.len()).then_some(Value::Float(magnitude as f64)),
    }
}

fn float(text: &str) -> Option<Value> {
    text.parse::<f64>().ok().filter(|value| value.is_finite()).map(Value::Float)
}
