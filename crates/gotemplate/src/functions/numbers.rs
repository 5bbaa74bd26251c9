//! Conversions, arithmetic and ranges. Whatever is not a number counts as 0, and integers wrap around.

use num_bigint::BigInt;

use super::Param::{Any, Float, Int, Str};
use super::{Call, Function, GoList, GoValue, Result, budget, builtin, join, literal, types};

pub static FUNCTIONS: &[Function] = &[
    Function::new("int", &[Any], |call| Ok(GoValue::int(to_int(call, call.value(0))))),
    Function::new("int64", &[Any], |call| Ok(GoValue::int64(to_int(call, call.value(0))))),
    Function::new("float64", &[Any], |call| Ok(to_float(call, call.value(0)).into())),
    Function::new("atoi", &[Str], |call| Ok(GoValue::int(saturating_parse(call.text(0))))),
    Function::new("toDecimal", &[Any], |call| {
        Ok(GoValue::int64(i64::from_str_radix(&builtin::plain(call, call.value(0))?, 8).unwrap_or(0)))
    }),
    Function::variadic("add", &[], Any, |call| integers(call, i64::wrapping_add)),
    Function::new("add1", &[Any], |call| Ok(GoValue::int64(to_int(call, call.value(0)).wrapping_add(1)))),
    Function::new("sub", &[Any, Any], |call| integers(call, i64::wrapping_sub)),
    Function::variadic("mul", &[Any], Any, |call| integers(call, i64::wrapping_mul)),
    Function::new("div", &[Any, Any], |call| divide(call, i64::wrapping_div)),
    Function::new("mod", &[Any, Any], |call| divide(call, i64::wrapping_rem)),
    Function::variadic("max", &[Any], Any, |call| integers(call, i64::max)),
    Function::variadic("biggest", &[Any], Any, |call| integers(call, i64::max)),
    Function::variadic("min", &[Any], Any, |call| integers(call, i64::min)),
    Function::variadic("maxf", &[Any], Any, |call| extreme(call, f64::max)),
    Function::variadic("minf", &[Any], Any, |call| extreme(call, f64::min)),
    Function::variadic("addf", &[], Any, |call| decimals(call, call.arguments, Decimal::add)),
    Function::new("add1f", &[Any], |call| decimals(call, &[call.value(0).clone(), GoValue::int(1)], Decimal::add)),
    Function::variadic("subf", &[Any], Any, |call| {
        decimals(call, call.arguments, |a, b| a.add(Decimal { digits: -b.digits, ..b }))
    }),
    Function::variadic("mulf", &[Any], Any, |call| decimals(call, call.arguments, Decimal::multiply)),
    Function::variadic("divf", &[Any], Any, |call| decimals(call, call.arguments, Decimal::divide)),
    Function::new("floor", &[Any], |call| Ok(to_float(call, call.value(0)).floor().into())),
    Function::new("ceil", &[Any], |call| Ok(to_float(call, call.value(0)).ceil().into())),
    Function::variadic("round", &[Any, Int], Float, |call| {
        let scale = 10f64.powf(call.int(1) as f64);
        let scaled = to_float(call, call.value(0)) * scale;
        let threshold = call.arguments.get(2).map_or(0.5, |threshold| to_float(call, threshold));
        Ok((if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale).into())
    }),
    Function::new("until", &[Int], |call| ints(steps(0, call.int(0), call.int(0).signum())?)),
    Function::new("untilStep", &[Int, Int, Int], |call| ints(steps(call.int(0), call.int(1), call.int(2))?)),
    Function::variadic("seq", &[], Int, sequence),
];

/// The integer types that Sprig converts; it takes a duration for "not a number".
fn plain_integer(value: &GoValue) -> Option<i64> {
    match value {
        GoValue::Int(number, ty) if ty.name != "time.Duration" => Some(*number),
        GoValue::Bool(value) => Some((*value).into()),
        _ => None,
    }
}

pub fn to_int(call: &Call, value: &GoValue) -> i64 {
    match (value, call.read(value)) {
        (GoValue::Float(number), _) => plimsoll_core::yaml::scalar::whole(number.trunc()).unwrap_or(i64::MIN),
        (_, Some(text)) => {
            let whole = text.trim_end_matches('0').strip_suffix('.').filter(|_| text.ends_with('0'));
            literal::integer(whole.unwrap_or(text)).unwrap_or(0)
        }
        _ => plain_integer(value).unwrap_or(0),
    }
}

fn to_float(call: &Call, value: &GoValue) -> f64 {
    match (value, call.read(value)) {
        (GoValue::Float(number), _) => *number,
        (_, Some(text)) => literal::float(text).unwrap_or(0.0),
        _ => plain_integer(value).unwrap_or(0) as f64,
    }
}

/// A decimal integer; one that is too large becomes the largest.
pub fn saturating_parse(text: &str) -> i64 {
    text.parse().unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
        std::num::IntErrorKind::PosOverflow => i64::MAX,
        std::num::IntErrorKind::NegOverflow => i64::MIN,
        _ => 0,
    })
}

fn integers(call: &Call, combine: fn(i64, i64) -> i64) -> Result<GoValue> {
    Ok(GoValue::int64(call.arguments.iter().map(|value| to_int(call, value)).reduce(combine).unwrap_or(0)))
}

fn divide(call: &Call, combine: fn(i64, i64) -> i64) -> Result<GoValue> {
    if to_int(call, call.value(1)) == 0 { Err(by_zero(call)) } else { integers(call, combine) }
}

fn by_zero(call: &Call) -> plimsoll_core::diagnostic::Diagnostic {
    call.error("divides by zero").help("a value that is unset, or is not a number, counts as 0")
}

fn extreme(call: &Call, choose: fn(f64, f64) -> f64) -> Result<GoValue> {
    let choose = |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { choose(a, b) };
    Ok(call.arguments.iter().map(|value| to_float(call, value)).reduce(choose).unwrap_or(0.0).into())
}

/// `digits` × 10^`exponent`. Sprig computes on what a float prints as, so that 0.1 + 0.2 is 0.3.
#[derive(Default)]
struct Decimal {
    digits: BigInt,
    exponent: i64,
}

impl Decimal {
    const QUOTIENT_PLACES: i64 = 16;

    fn new(value: f64) -> Option<Self> {
        let text = format!("{value:e}");
        let (mantissa, exponent) = text.split_once('e')?;
        let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        Some(Self {
            digits: mantissa.replace('.', "").parse().ok()?,
            exponent: exponent.parse::<i64>().ok()? - places as i64,
        })
    }

    /// The digits at a lower exponent.
    fn scaled(&self, exponent: i64) -> Option<BigInt> {
        Some(&self.digits * BigInt::from(10).pow((self.exponent - exponent).try_into().ok()?))
    }

    fn add(self, other: Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        Some(Self { digits: self.scaled(exponent)? + other.scaled(exponent)?, exponent })
    }

    fn multiply(self, other: Self) -> Option<Self> {
        Some(Self { digits: self.digits * other.digits, exponent: self.exponent + other.exponent })
    }

    /// Rounds half away from zero.
    fn divide(mut self, other: Self) -> Option<Self> {
        self.exponent += Self::QUOTIENT_PLACES;
        let common = self.exponent.min(other.exponent);
        let doubled: BigInt = self.scaled(common)? * 2;
        let halves = doubled.checked_div(&other.scaled(common)?)?;
        Some(Self { digits: &halves / 2 + &halves % 2, exponent: -Self::QUOTIENT_PLACES })
    }
}

fn decimals(call: &Call, operands: &[GoValue], combine: fn(Decimal, Decimal) -> Option<Decimal>) -> Result<GoValue> {
    let mut result = None::<Decimal>;
    for operand in operands {
        let operand = Decimal::new(to_float(call, operand)).ok_or_else(|| call.error("needs finite numbers"))?;
        let next = match result {
            Some(result) => combine(result, operand).ok_or_else(|| by_zero(call))?,
            None => operand,
        };
        call.spend(8 + (next.digits.bits() + 4 * next.exponent.unsigned_abs()) as usize / 8)?;
        result = Some(next);
    }
    let Decimal { digits, exponent } = result.unwrap_or_default();
    Ok(format!("{digits}e{exponent}").parse().unwrap_or(0.0).into())
}

/// From `start` up or down to `stop`, which is left out. A step in the wrong direction gives nothing.
fn steps(start: i64, stop: i64, step: i64) -> Result<impl Iterator<Item = i64>> {
    let count =
        if step != 0 && (stop < start) == (step < 0) { stop.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    budget::check_size(usize::try_from(count).unwrap_or(usize::MAX).saturating_mul(size_of::<GoValue>()))?;
    Ok((0..count as i64).map(move |iteration| start.wrapping_add(iteration.wrapping_mul(step))))
}

fn ints(numbers: impl Iterator<Item = i64>) -> Result<GoValue> {
    Ok(GoList::typed(&types::INTS, numbers.map(GoValue::int)).into())
}

/// Like the shell's `seq`: `END`, `START END` or `START STEP END`.
fn sequence(call: &Call) -> Result<GoValue> {
    let (start, step, end) = match call.arguments.len() {
        1 => (1, None, call.int(0)),
        2 => (call.int(0), None, call.int(1)),
        3 => (call.int(0), Some(call.int(1)), call.int(2)),
        _ => return Ok("".into()),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = steps(start, end.wrapping_add(direction), step.unwrap_or(direction))?;
    join(numbers.map(|number| call.spend(1).map(|()| number.to_string().into())), b" ")
}
