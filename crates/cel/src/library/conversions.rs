//! Conversions between types.

use plimsoll_core::go::duration;
use plimsoll_core::go::duration::SECOND;

use super::{Arguments, Row, Timestamp, not_a, ok};
use crate::Failure;
use crate::cost::CostFormula::{Decode, Encode, Identity, Unit};
use crate::value::{CelValue, EvalResult};

pub const STANDARD: &[Row] = &[
    Row("dyn(A) dyn", Identity, same),
    Row("type(A) type", Unit, |a| Ok(CelValue::Type(a.value(0).type_name()))),
    Row("bool(bool) bool", Unit, same),
    Row("bool(string) bool", Unit, |a| match a.text(0)? {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => ok(false),
        _ => Err(not_a("true or false")),
    }),
    Row("bytes(bytes) bytes", Unit, same),
    Row("bytes(string) bytes", Encode, |a| Ok(CelValue::Bytes(a.text(0)?.as_bytes().into()))),
    Row("double(T) double for double|int|uint|string", Unit, |a| to_double(a.value(0)).map(CelValue::Double)),
    Row("int(T) int for int|uint|double|string|duration|timestamp", Unit, |a| {
        to_integer(a.value(0)).map(CelValue::Int)
    }),
    Row("uint(T) uint for uint|int|double|string", Unit, |a| match a.value(0) {
        CelValue::String(text) if text.starts_with(['+', '-']) => Err(not_a("an unsigned integer")),
        CelValue::Double(value) if *value < 0.0 => Err(out_of_range()),
        other => to_integer(other).map(CelValue::Uint),
    }),
    Row("string(T) string for string|bool|int|uint|double|duration|timestamp", Unit, |a| ok(to_text(a.value(0))?)),
    Row("string(bytes) string", Decode, |a| ok(to_text(a.value(0))?)),
    Row("duration(duration) duration", Unit, same),
    Row("duration(string) duration", Unit, |a| {
        let invalid = |_| not_a("a duration such as 300s or 1h30m");
        duration::parse(a.text(0)?).map(CelValue::Duration).map_err(invalid)
    }),
    // The server declares this and has no code for it.
    Row("duration(int) duration", Unit, |_| Err(Failure::new("an int cannot be converted to a duration"))),
    Row("timestamp(timestamp) timestamp", Unit, same),
    Row("timestamp(string) timestamp", Unit, |a| {
        Timestamp::parse(a.text(0)?).ok_or_else(|| not_a("a time such as 2025-03-04T05:06:07Z"))?.plus(0)
    }),
    Row("timestamp(int) timestamp", Unit, |a| Timestamp::EPOCH.plus(i128::from(*a.int(0)?) * i128::from(SECOND))),
];

fn same<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    Ok(a.value(0).clone())
}

fn out_of_range() -> Failure {
    Failure::new("the number is out of range")
}

pub fn to_double(value: &CelValue<'_>) -> Result<f64, Failure> {
    match value {
        CelValue::Double(value) => Ok(*value),
        CelValue::Int(value) => Ok(*value as f64),
        CelValue::Uint(value) => Ok(*value as f64),
        other => {
            let text = other.as_text()?;
            let overflows = |value: &f64| value.is_infinite() && text.contains(|c: char| c.is_ascii_digit());
            text.parse().ok().filter(|value| !overflows(value)).ok_or_else(|| not_a("a number"))
        }
    }
}

fn to_integer<T: TryFrom<i128>>(value: &CelValue<'_>) -> Result<T, Failure> {
    let wide = match value {
        CelValue::Int(value) | CelValue::Duration(value) => i128::from(*value),
        CelValue::Uint(value) => i128::from(*value),
        CelValue::Double(value) if *value > i64::MIN as f64 => *value as i128,
        CelValue::Double(_) => return Err(out_of_range()),
        CelValue::Timestamp(time) => time.unix_nanoseconds().div_euclid(SECOND.into()),
        other => other.as_text()?.parse().map_err(|_| not_a("an integer"))?,
    };
    wide.try_into().map_err(|_| out_of_range())
}

pub fn to_text(value: &CelValue<'_>) -> Result<String, Failure> {
    Ok(match value {
        CelValue::Bool(value) => value.to_string(),
        CelValue::Int(value) => value.to_string(),
        CelValue::Uint(value) => value.to_string(),
        CelValue::Double(value) => shortest(*value),
        CelValue::Duration(length) => format!("{}s", (length / SECOND) as f64 + (length % SECOND) as f64 / 1e9),
        CelValue::Timestamp(time) => time.to_string(),
        CelValue::Type(name) => (*name).into(),
        CelValue::Bytes(bytes) => {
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
