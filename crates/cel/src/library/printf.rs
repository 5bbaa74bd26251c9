//! `'%s of %d'.format([…])`.

use super::conversions::{to_double, to_text};
use super::strings::quote;
use crate::Failure;
use crate::cost_tracker::CostTracker;
use crate::types::{CelType, ScalarType};
use crate::value::{CelList, CelValue};

const DEFAULT_PRECISION: usize = 6;
/// A double has no more decimals than this.
const MAX_PRECISION: usize = 1100;
/// Printing a value takes about as long as this many comparisons.
const WORK_PER_VALUE: usize = 50;

pub enum FormatPiece<'t> {
    Text(&'t str),
    /// A verb and its precision.
    Clause(char, usize),
}

pub fn parse(template: &str) -> Result<Vec<FormatPiece<'_>>, Failure> {
    let (mut pieces, mut rest) = (Vec::new(), template);
    while let Some((text, clause)) = rest.split_once('%') {
        pieces.push(FormatPiece::Text(text));
        let (precision, after) = match clause.strip_prefix('.') {
            Some(digits) => digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count()),
            None => ("6", clause),
        };
        let mut chars = after.chars();
        pieces.push(match (chars.next(), precision.parse::<usize>()) {
            _ if clause.starts_with('%') => FormatPiece::Text("%"),
            (Some(verb), Ok(precision)) if "sdfebxXo".contains(verb) => {
                FormatPiece::Clause(verb, precision.min(MAX_PRECISION))
            }
            _ => return Err(Failure::new("a format has only %s, %d, %f, %.2f, %e, %b, %x, %X, %o and %%")),
        });
        rest = chars.as_str();
    }
    pieces.push(FormatPiece::Text(rest));
    Ok(pieces)
}

pub fn accepts(verb: char, ty: &CelType<'_>) -> bool {
    use ScalarType::{Bool, Bytes, Double, Duration, Int, Null, String, Timestamp, Uint};
    match (verb, ty) {
        (_, CelType::Dyn) | ('s', CelType::List(_) | CelType::Map(..)) => true,
        (_, CelType::Simple(simple)) => matches!(
            (verb, simple),
            ('s', Null | Bool | Int | Uint | Double | String | Bytes | Duration | Timestamp | ScalarType::Type)
                | ('d' | 'o' | 'b' | 'x' | 'X', Int | Uint)
                | ('f' | 'e', Double | String)
                | ('b', Bool)
                | ('x' | 'X', String | Bytes)
        ),
        _ => false,
    }
}

pub fn format(template: &str, values: &CelList<'_>, tracker: &CostTracker) -> Result<String, Failure> {
    let mut values = values.iter();
    let print = |piece| match piece {
        FormatPiece::Text(text) => Ok(text.to_owned()),
        FormatPiece::Clause(verb, precision) => {
            let value = values.next().ok_or_else(|| Failure::new("the format has more clauses than values"))??;
            tracker.work(if verb == 'f' { WORK_PER_VALUE + precision } else { 0 })?;
            let text = clause(verb, precision, &value, tracker)?;
            tracker.reserve::<u8>(text.len()).map(|()| text)
        }
    };
    parse(template)?.into_iter().map(print).collect()
}

fn clause(verb: char, precision: usize, value: &CelValue<'_>, tracker: &CostTracker) -> Result<String, Failure> {
    let hex = |bytes: &[u8]| data_encoding::HEXLOWER.encode(bytes);
    Ok(match (verb, value) {
        ('X', _) => clause('x', precision, value, tracker)?.to_uppercase(),
        ('s', CelValue::List(_) | CelValue::Map(_) | CelValue::Null) => nested(value, tracker)?,
        ('s', _) | ('d', CelValue::Int(_) | CelValue::Uint(_)) => to_text(value)?,
        ('f' | 'e', CelValue::Double(_)) => real(verb, precision, to_double(value)?),
        ('f' | 'e', CelValue::String(text)) if ["NaN", "Infinity", "-Infinity"].contains(&text.as_str()) => {
            real(verb, precision, to_double(value)?)
        }
        ('b', CelValue::Bool(value)) => u8::from(*value).to_string(),
        ('b' | 'o' | 'x', CelValue::Int(value)) => {
            if *value < 0 { "-" } else { "" }.to_owned() + &radix(verb, value.unsigned_abs())
        }
        ('b' | 'o' | 'x', CelValue::Uint(value)) => radix(verb, *value),
        ('x', CelValue::String(text)) => hex(text.as_bytes()),
        ('x', CelValue::Bytes(bytes)) => hex(bytes),
        _ => return Err(Failure::new(format!("`%{verb}` cannot print {}", value.type_name()))),
    })
}

fn radix(verb: char, value: u64) -> String {
    match verb {
        'b' => format!("{value:b}"),
        'o' => format!("{value:o}"),
        _ => format!("{value:x}"),
    }
}

/// The server prints these for an American reader: `1,234.50`, `1.234500×10⁰³`.
fn real(verb: char, precision: usize, value: f64) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    if !value.is_finite() {
        return format!("{sign}{}", if value.is_nan() { "NaN" } else { "∞" });
    }
    if verb == 'e' {
        let scientific = format!("{value:.DEFAULT_PRECISION$e}");
        let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
        let minus = if exponent.starts_with('-') { "⁻" } else { "" };
        let raise = |digit: char| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit.to_digit(10)? as usize);
        let raised: String = format!("{:0>2}", exponent.trim_start_matches('-')).chars().filter_map(raise).collect();
        return format!("{digits}×10{minus}{raised}");
    }
    let mut digits = format!("{:.precision$}", value.abs());
    for comma in (1..=digits.find('.').unwrap_or(digits.len())).rev().step_by(3).skip(1) {
        digits.insert(comma, ',');
    }
    format!("{sign}{digits}")
}

/// A value as it stands inside a printed list or map.
fn nested(value: &CelValue<'_>, tracker: &CostTracker) -> Result<String, Failure> {
    let text = match value {
        CelValue::Null => "null".into(),
        CelValue::List(list) => {
            let items = list.iter().map(|item| nested(&item?, tracker)).collect::<Result<Vec<_>, _>>()?;
            format!("[{}]", items.join(", "))
        }
        CelValue::Map(map) => {
            let entry = |(key, value): (_, Result<_, _>)| {
                Ok(format!("{}:{}", nested(&key, tracker)?, nested(&value?, tracker)?))
            };
            let mut entries = map.entries().map(entry).collect::<Result<Vec<_>, Failure>>()?;
            entries.sort();
            format!("{{{}}}", entries.join(", "))
        }
        CelValue::String(text) => quote(text),
        CelValue::Bytes(_) => format!("b{}", quote(&to_text(value)?)),
        CelValue::Double(number) if number.is_finite() => format!("{number:.DEFAULT_PRECISION$}"),
        CelValue::Double(_) => quote(&to_text(value)?),
        CelValue::Duration(_) | CelValue::Timestamp(_) => format!("{}({})", value.type_name(), quote(&to_text(value)?)),
        _ => to_text(value)?,
    };
    tracker.work(WORK_PER_VALUE + text.len() / 8).map(|()| text)
}
