//! Conversions between types.

use plimsoll_core::go::duration;
use plimsoll_core::go::duration::SECOND;

use super::{Arguments, Row, Timestamp, not_a, ok};
use crate::Failure;
use crate::price::Price::{Decode, Encode, Identity, Unit};
use crate::value::{Outcome, Value};

pub const STANDARD: &[Row] = &[
    Row("dyn(A) dyn", Identity, same),
    Row("type(A) type", Unit, |a| Ok(Value::Type(a.value(0).type_name()))),
    Row("bool(bool) bool", Unit, same),
    Row("bool(string) bool", Unit, |a| match a.text(0)? {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => ok(false),
        _ => Err(not_a("true or false")),
    }),
    Row("bytes(bytes) bytes", Unit, same),
    Row("bytes(string) bytes", Encode, |a| Ok(Value::Bytes(a.text(0)?.as_bytes().into()))),
    Row("double(T) double for double|int|uint|string", Unit, |a| to_double(a.value(0)).map(Value::Double)),
    Row("int(T) int for int|uint|double|string|duration|timestamp", Unit, |a| to_integer(a.value(0)).map(Value::Int)),
    Row("uint(T) uint for uint|int|double|string", Unit, |a| match a.value(0) {
        Value::String(text) if text.starts_with(['+', '-']) => Err(not_a("an unsigned integer")),
        Value::Double(value) if *value < 0.0 => Err(out_of_range()),
        other => to_integer(other).map(Value::Uint),
    }),
    Row("string(T) string for string|bool|int|uint|double|duration|timestamp", Unit, |a| ok(to_text(a.value(0))?)),
    Row("string(bytes) string", Decode, |a| ok(to_text(a.value(0))?)),
    Row("duration(duration) duration", Unit, same),
    Row("duration(string) duration", Unit, |a| {
        let invalid = |_| not_a("a duration such as 300s or 1h30m");
        duration::parse(a.text(0)?).map(Value::Duration).map_err(invalid)
    }),
    // The server declares this and has no code for it.
    Row("duration(int) duration", Unit, |_| Err(Failure::new("an int cannot be converted to a duration"))),
    Row("timestamp(timestamp) timestamp", Unit, same),
    Row("timestamp(string) timestamp", Unit, |a| {
        Timestamp::parse(a.text(0)?).ok_or_else(|| not_a("a time such as 2025-03-04T05:06:07Z"))?.plus(0)
    }),
    Row("timestamp(int) timestamp", Unit, |a| Timestamp::EPOCH.plus(i128::from(*a.int(0)?) * i128::from(SECOND))),
];

fn same<'a>(a: &Arguments<'a, '_>) -> Outcome<'a> {
    Ok(a.value(0).clone())
}

fn out_of_range() -> Failure {
    Failure::new("the number is out of range")
}

pub fn to_double(value: &Value<'_>) -> Result<f64, Failure> {
    match value {
        Value::Double(value) => Ok(*value),
        Value::Int(value) => Ok(*value as f64),
        Value::Uint(value) => Ok(*value as f64),
        other => {
            let text = other.as_text()?;
            let overflows = |value: &f64| value.is_infinite() && text.contains(|c: char| c.is_ascii_digit());
            text.parse().ok().filter(|value| !overflows(value)).ok_or_else(|| not_a("a number"))
        }
    }
}

fn to_integer<T: TryFrom<i128>>(value: &Value<'_>) -> Result<T, Failure> {
    let wide = match value {
        Value::Int(value) | Value::Duration(value) => i128::from(*value),
        Value::Uint(value) => i128::from(*value),
        Value::Double(value) if *value > i64::MIN as f64 => *value as i128,
        Value::Double(_) => return Err(out_of_range()),
        Value::Timestamp(time) => time.unix_nanoseconds().div_euclid(SECOND.into()),
        other => other.as_text()?.parse().map_err(|_| not_a("an integer"))?,
    };
    wide.try_into().map_err(|_| out_of_range())
}

pub fn to_text(value: &Value<'_>) -> Result<String, Failure> {
    Ok(match value {
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Uint(value) => value.to_string(),
        Value::Double(value) => shortest(*value),
        Value::Duration(length) => format!("{}s", (length / SECOND) as f64 + (length % SECOND) as f64 / 1e9),
        Value::Timestamp(time) => time.to_string(),
        Value::Type(name) => (*name).into(),
        Value::Bytes(bytes) => {
            String::from_utf8(bytes.to_vec()).map_err(|_| Failure::new("the bytes are not UTF-8"))?
        }
        other => other.as_text()?.to_string(),
    })
}

/// Go's `%g`.
fn shortest(value: f64) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        None if value.is_infinite() => if value > 0.0 { "+Inf" } else { "-Inf" }.into(),
        _ => value.to_string(),
    }
}
