//! Arithmetic, comparison, indexing and size.

use super::{Arguments, Row, ok};
use crate::Failure;
use crate::cost::CostFormula::{Compare, Equal, IndexList, IndexMap, JoinLists, JoinTexts, Membership, Unit};
use crate::value::{CelValue, EvalResult};

pub const STANDARD: &[Row] = &[
    Row("!(bool) bool", Unit, |a| ok(!a.value(0).as_bool()?)),
    Row("==(A, A) bool", Equal, |a| ok(a.value(0).equals(a.value(1), a.tracker)?)),
    Row("!=(A, A) bool", Compare, |a| match a.value(0).equals(a.value(1), a.tracker) {
        Err(limit) if limit.is_limit() => Err(limit),
        verdict => ok(verdict != Ok(true)),
    }),
    Row("<(T, T) bool for int|uint|double|bool|duration|timestamp", Unit, less),
    Row("<=(T, T) bool for int|uint|double|bool|duration|timestamp", Unit, at_most),
    Row(">(T, T) bool for int|uint|double|bool|duration|timestamp", Unit, greater),
    Row(">=(T, T) bool for int|uint|double|bool|duration|timestamp", Unit, at_least),
    Row("<(T, T) bool for string|bytes", Compare, less),
    Row("<=(T, T) bool for string|bytes", Compare, at_most),
    Row(">(T, T) bool for string|bytes", Compare, greater),
    Row(">=(T, T) bool for string|bytes", Compare, at_least),
    Row("+(T, T) T for string|bytes", JoinTexts, concatenate),
    Row("+(list<A>, list<A>) list<A>", JoinLists, |a| a.list(0)?.plus(a.list(1)?, a.tracker)),
    Row("+(T, T) T for int|uint|double|duration", Unit, |a| add(a.value(0), a.value(1))),
    Row("-(T, T) T for int|uint|double|duration", Unit, |a| {
        arithmetic(a.value(0), a.value(1), i128::checked_sub, |x, y| x - y)
    }),
    Row("*(T, T) T for int|uint|double", Unit, |a| arithmetic(a.value(0), a.value(1), i128::checked_mul, |x, y| x * y)),
    Row("/(T, T) T for int|uint|double", Unit, |a| arithmetic(a.value(0), a.value(1), i128::checked_div, |x, y| x / y)),
    Row("%(T, T) T for int|uint", Unit, |a| arithmetic(a.value(0), a.value(1), remainder, |x, y| x % y)),
    Row("-(T) T for int|double", Unit, negate),
    Row("[](list<A>, int) A", IndexList, index),
    Row("[](map<A,B>, A) B", IndexMap, index),
    Row("in(A, list<A>) bool", Membership, |a| ok(a.list(1)?.contains(a.value(0), a.tracker)?)),
    Row("in(A, map<A,B>) bool", Unit, |a| ok(a.value(1).member(a.value(0)).is_some())),
    Row("size(T) int for string|bytes|list<A>|map<A,B>", Unit, size),
    Row("T:size() int for string|bytes|list<A>|map<A,B>", Unit, size),
];

pub const MIXED_NUMBERS: &[Row] = &[
    Row("<(int, T) bool for uint|double", Unit, less),
    Row("<(uint, T) bool for int|double", Unit, less),
    Row("<(double, T) bool for int|uint", Unit, less),
    Row("<=(int, T) bool for uint|double", Unit, at_most),
    Row("<=(uint, T) bool for int|double", Unit, at_most),
    Row("<=(double, T) bool for int|uint", Unit, at_most),
    Row(">(int, T) bool for uint|double", Unit, greater),
    Row(">(uint, T) bool for int|double", Unit, greater),
    Row(">(double, T) bool for int|uint", Unit, greater),
    Row(">=(int, T) bool for uint|double", Unit, at_least),
    Row(">=(uint, T) bool for int|double", Unit, at_least),
    Row(">=(double, T) bool for int|uint", Unit, at_least),
];

pub fn less<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    ok(a.order()?.is_lt())
}

fn at_most<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    ok(a.order()?.is_le())
}

pub fn greater<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    ok(a.order()?.is_gt())
}

fn at_least<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    ok(a.order()?.is_ge())
}

pub fn index<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    a.value(0).required_member(a.value(1))
}

fn size<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    ok(a.value(0).size().unwrap_or_default() as i64)
}

fn concatenate<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    a.tracker.reserve::<u8>(a.values.iter().filter_map(CelValue::size).sum())?;
    match a.values {
        [CelValue::Bytes(x), CelValue::Bytes(y)] => Ok(CelValue::Bytes([&**x, &**y].concat().into())),
        _ => ok([a.text(0)?, a.text(1)?].concat()),
    }
}

fn negate<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    match a.value(0) {
        CelValue::Double(value) => ok(-value),
        int => arithmetic(&CelValue::Int(0), int, i128::checked_sub, |x, y| x - y),
    }
}

/// Fails where the division would.
fn remainder(x: i128, y: i128) -> Option<i128> {
    x.checked_rem(y).filter(|_| (x, y) != (i64::MIN.into(), -1))
}

pub fn add<'a>(x: &CelValue<'a>, y: &CelValue<'a>) -> EvalResult<'a> {
    arithmetic(x, y, i128::checked_add, |x, y| x + y)
}

fn arithmetic<'a>(
    x: &CelValue<'a>,
    y: &CelValue<'a>,
    whole: fn(i128, i128) -> Option<i128>,
    real: fn(f64, f64) -> f64,
) -> EvalResult<'a> {
    fn exact<T: Copy + Into<i128> + TryFrom<i128>>(
        x: T,
        y: T,
        operation: fn(i128, i128) -> Option<i128>,
    ) -> Result<T, Failure> {
        let result = operation(x.into(), y.into()).and_then(|result| result.try_into().ok());
        result.ok_or_else(|| Failure::new(if y.into() == 0 { "division by zero" } else { "integer overflow" }))
    }
    match (x, y) {
        (CelValue::Int(x), CelValue::Int(y)) => exact(*x, *y, whole).map(CelValue::Int),
        (CelValue::Uint(x), CelValue::Uint(y)) => exact(*x, *y, whole).map(CelValue::Uint),
        (CelValue::Duration(x), CelValue::Duration(y)) => exact(*x, *y, whole).map(CelValue::Duration),
        (CelValue::Double(x), CelValue::Double(y)) => ok(real(*x, *y)),
        _ => Err(y.unexpected(x.type_name())),
    }
}
