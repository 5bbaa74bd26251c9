//! Functions on lists, and on lists taken as sets.

use std::cmp::Ordering;

use super::{Arguments, Row, ok, operators, order};
use crate::Failure;
use crate::cost::CostFormula::{Pairs, Traverse};
use crate::value::{CelList, CelValue, EvalResult};

pub const STANDARD: &[Row] = &[
    Row("list<T>:isSorted() bool for int|uint|double|bool|duration|timestamp|string|bytes", Traverse, is_sorted),
    Row("list<T>:min() T for int|uint|double|bool|duration|timestamp|string|bytes", Traverse, |a| {
        extreme(a, Ordering::Less)
    }),
    Row("list<T>:max() T for int|uint|double|bool|duration|timestamp|string|bytes", Traverse, |a| {
        extreme(a, Ordering::Greater)
    }),
    Row("list<int>:sum() int", Traverse, |a| sum(a, CelValue::Int(0))),
    Row("list<uint>:sum() uint", Traverse, |a| sum(a, CelValue::Uint(0))),
    Row("list<double>:sum() double", Traverse, |a| sum(a, CelValue::Double(0.0))),
    Row("list<duration>:sum() duration", Traverse, |a| sum(a, CelValue::Duration(0))),
    Row("list<A>:indexOf(A) int", Traverse, |a| first_index(a, 0..a.list(0)?.len())),
    Row("list<A>:lastIndexOf(A) int", Traverse, |a| first_index(a, (0..a.list(0)?.len()).rev())),
];

pub const SETS: &[Row] = &[
    Row("sets.contains(list<A>, list<A>) bool", Pairs(1), |a| ok(!any(a, a.list(1)?, a.list(0)?, false)?)),
    Row("sets.intersects(list<A>, list<A>) bool", Pairs(1), |a| ok(any(a, a.list(0)?, a.list(1)?, true)?)),
    Row("sets.equivalent(list<A>, list<A>) bool", Pairs(2), |a| {
        ok(!any(a, a.list(1)?, a.list(0)?, false)? && !any(a, a.list(0)?, a.list(1)?, false)?)
    }),
];

fn is_sorted<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    let list = a.list(0)?;
    for (earlier, later) in list.iter().zip(list.iter().skip(1)) {
        if order(&earlier?, &later?)?.is_gt() {
            return ok(false);
        }
    }
    ok(true)
}

fn extreme<'a>(a: &Arguments<'a, '_>, better: Ordering) -> EvalResult<'a> {
    let mut items = a.list(0)?.iter();
    let first = items.next().ok_or_else(|| Failure::new("an empty list has no least or greatest item"))??;
    items.try_fold(first, |best, item| {
        item.and_then(|item| Ok(if order(&item, &best)? == better { item } else { best }))
    })
}

fn sum<'a>(a: &Arguments<'a, '_>, zero: CelValue<'a>) -> EvalResult<'a> {
    a.list(0)?.iter().try_fold(zero, |total, item| operators::add(&total, &item?))
}

fn first_index<'a>(a: &Arguments<'a, '_>, indexes: impl Iterator<Item = usize>) -> EvalResult<'a> {
    for index in indexes {
        if let Some(item) = a.list(0)?.get(index)
            && item?.equals(a.value(1), a.tracker)?
        {
            return ok(index as i64);
        }
    }
    ok(-1)
}

/// Whether some item of `items` is in `set`, or with `inside` false, is not.
fn any<'a>(a: &Arguments<'a, '_>, items: &CelList<'a>, set: &CelList<'a>, inside: bool) -> Result<bool, Failure> {
    for item in items.iter() {
        if set.contains(&item?, a.tracker)? == inside {
            return Ok(true);
        }
    }
    Ok(false)
}
