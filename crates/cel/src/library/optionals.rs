//! Optional values.

use super::{Arguments, Row, ok, operators};
use crate::Failure;
use crate::cost::CostFormula::{Fallback, Unit};
use crate::value::{CelValue, EvalResult};

pub const OPTIONALS: &[Row] = &[
    Row("optional.of(A) optional<A>", Unit, |a| Ok(CelValue::optional(Some(a.value(0).clone())))),
    Row("optional.ofNonZeroValue(A) optional<A>", Unit, |a| {
        Ok(CelValue::optional(Some(a.value(0).clone()).filter(|value| !is_zero(value))))
    }),
    Row("optional.none() optional<A>", Unit, |_| Ok(CelValue::Optional(None))),
    Row("optional<A>:hasValue() bool", Unit, |a| ok(a.value(0).as_optional()?.is_some())),
    Row("optional<A>:value() A", Unit, |a| {
        a.value(0).as_optional()?.cloned().ok_or_else(|| Failure::new("the optional has no value"))
    }),
    Row("optional<A>:orValue(A) A", Fallback, |a| Ok(a.value(0).as_optional()?.unwrap_or(a.value(1)).clone())),
    Row("optional<A>:or(optional<A>) optional<A>", Fallback, |a| {
        Ok(a.value(a.value(0).as_optional()?.map_or(1, |_| 0)).clone())
    }),
    Row("[](optional<list<A>>, int) optional<A>", Unit, operators::index),
    Row("[](optional<map<A,B>>, A) optional<B>", Unit, operators::index),
    Row("[?](T, int) optional<A> for list<A>|optional<list<A>>", Unit, |a| a.value(0).optional_member(a.value(1))),
    Row("[?](T, A) optional<B> for map<A,B>|optional<map<A,B>>", Unit, |a| a.value(0).optional_member(a.value(1))),
];

pub const OF_LISTS: &[Row] = &[
    Row("list<A>:first() optional<A>", Unit, |a| a.list(0)?.get(0).transpose().map(CelValue::optional)),
    Row("list<A>:last() optional<A>", Unit, |a| {
        a.list(0)?.get(a.list(0)?.len().saturating_sub(1)).transpose().map(CelValue::optional)
    }),
    Row("optional.unwrap(list<optional<A>>) list<A>", Unit, unwrap),
    Row("list<optional<A>>:unwrapOpt() list<A>", Unit, unwrap),
];

fn unwrap<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    let list = a.list(0)?;
    a.tracker.reserve::<CelValue<'_>>(list.len())?;
    list.iter().filter_map(|item| item.and_then(|item| Ok(item.as_optional()?.cloned())).transpose()).collect()
}

/// To the server, a list or a map that is part of the object is never zero.
fn is_zero(value: &CelValue<'_>) -> bool {
    match value {
        CelValue::Null
        | CelValue::Bool(false)
        | CelValue::Int(0)
        | CelValue::Uint(0)
        | CelValue::Duration(0)
        | CelValue::Double(0.0) => true,
        _ => value.size() == Some(0) && !value.is_typed_data(),
    }
}
