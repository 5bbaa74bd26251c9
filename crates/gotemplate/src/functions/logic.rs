//! Comparisons, defaults and questions about types.

use std::cmp::Ordering;

use plimsoll_core::diagnostic::Diagnostic;

use super::Param::{Any, Bool, Str};
use super::{Call, Function, GoValue, Result, budget};

pub static FUNCTIONS: &[Function] = &[
    // The executor runs these two itself, since they stop at the argument that decides.
    Function::variadic("and", &[Any], Any, |call| Ok(call.value(0).clone())),
    Function::variadic("or", &[Any], Any, |call| Ok(call.value(0).clone())),
    Function::new("not", &[Any], |call| Ok((!call.value(0).is_true()).into())),
    Function::variadic("eq", &[Any, Any], Any, |call| {
        let found = call.arguments[1..].iter().map(|other| equal(call, other)).find(|same| !matches!(same, Ok(false)));
        Ok(found.transpose()?.is_some().into())
    }),
    Function::new("ne", &[Any, Any], |call| Ok((!equal(call, call.value(1))?).into())),
    Function::new("lt", &[Any, Any], |call| Ok(order(call)?.is_lt().into())),
    Function::new("le", &[Any, Any], |call| Ok(order(call)?.is_le().into())),
    Function::new("gt", &[Any, Any], |call| Ok(order(call)?.is_gt().into())),
    Function::new("ge", &[Any, Any], |call| Ok(order(call)?.is_ge().into())),
    Function::new("deepEqual", &[Any, Any], |call| Ok(deep_equal(call, call.value(0), call.value(1), 0)?.into())),
    Function::variadic("default", &[Any], Any, |call| {
        Ok(call.arguments.get(1).filter(|given| given.is_true()).unwrap_or(call.value(0)).clone())
    }),
    Function::new("empty", &[Any], |call| Ok((!call.value(0).is_true()).into())),
    Function::variadic("coalesce", &[], Any, |call| {
        Ok(call.arguments.iter().find(|value| value.is_true()).cloned().unwrap_or_default())
    }),
    Function::variadic("all", &[], Any, |call| Ok(call.arguments.iter().all(GoValue::is_true).into())),
    Function::variadic("any", &[], Any, |call| Ok(call.arguments.iter().any(GoValue::is_true).into())),
    Function::new("ternary", &[Any, Any, Bool], |call| {
        Ok(call.value(if call.value(2).is_true() { 0 } else { 1 }).clone())
    }),
    Function::new("typeOf", &[Any], |call| Ok(call.value(0).ty().name.into())),
    Function::new("typeIs", &[Str, Any], |call| Ok((call.text(0) == call.value(1).ty().name).into())),
    Function::new("typeIsLike", &[Str, Any], |call| {
        let (wanted, name) = (call.text(0), call.value(1).ty().name);
        Ok((name == wanted || name.strip_prefix('*') == Some(wanted)).into())
    }),
    Function::new("kindOf", &[Any], |call| Ok(call.value(0).kind().into())),
    Function::new("kindIs", &[Str, Any], |call| Ok((call.text(0) == call.value(1).kind()).into())),
];

fn equal(call: &Call, other: &GoValue) -> Result<bool> {
    let is_nil_collection = |value: &GoValue| match value {
        GoValue::List(list) => list.is_nil(),
        GoValue::Map(map) => map.is_nil(),
        _ => false,
    };
    match (call.value(0), other) {
        (GoValue::Bool(a), GoValue::Bool(b)) => Ok(a == b),
        (GoValue::Int(a, _), GoValue::Int(b, _)) => Ok(a == b),
        (GoValue::Float(a), GoValue::Float(b)) => Ok(a == b),
        (a @ GoValue::String(_), b @ GoValue::String(_)) => Ok(call.read(a) == call.read(b)),
        (GoValue::Nil, value) | (value, GoValue::Nil) => Ok(value.is_nil() || is_nil_collection(value)),
        (a, b) if a.kind() == b.kind() && (is_nil_collection(a) || is_nil_collection(b)) => {
            Ok(is_nil_collection(a) == is_nil_collection(b))
        }
        (a @ GoValue::Struct(_), b) if a.kind() == "struct" && b.kind() == "struct" => deep_equal(call, a, b, 0),
        (GoValue::Struct(a), GoValue::Struct(b)) => Ok(std::rc::Rc::ptr_eq(a, b)),
        (a, b) => Err(cannot_compare(call, a, b)),
    }
}

/// Go derives `gt` and `ge` from `lt` and `eq`, so NaN counts as greater.
fn order(call: &Call) -> Result<Ordering> {
    match (call.value(0), call.value(1)) {
        (GoValue::Int(a, _), GoValue::Int(b, _)) => Ok(a.cmp(b)),
        (GoValue::Float(a), GoValue::Float(b)) => Ok(a.partial_cmp(b).unwrap_or(Ordering::Greater)),
        (GoValue::String(_), GoValue::String(_)) => Ok(call.bytes(0).cmp(call.bytes(1))),
        (a, b) => Err(cannot_compare(call, a, b)),
    }
}

fn cannot_compare(call: &Call, a: &GoValue, b: &GoValue) -> Diagnostic {
    let help = match (a, b) {
        (GoValue::Int(..), GoValue::Float(_)) | (GoValue::Float(_), GoValue::Int(..)) => {
            "a number is a float64 in a values file, and an int64 in `--set`; a chart takes both with `int`"
        }
        (GoValue::Nil, _) | (_, GoValue::Nil) => "set it in the values; a chart allows it to be unset with `default`",
        (GoValue::List(_) | GoValue::Map(_), GoValue::List(_) | GoValue::Map(_)) => {
            "compare lists and maps with `deepEqual`"
        }
        _ => "give the value the type that the chart expects; quotes make it a string",
    };
    call.error(format!("cannot compare {} with {}", a.described(), b.described())).help(help)
}

/// Values of different types are never equal, not even `1` and `1.0`.
pub fn deep_equal(call: &Call, a: &GoValue, b: &GoValue, depth: usize) -> Result<bool> {
    fn all<'v>(call: &Call, pairs: impl Iterator<Item = (&'v GoValue, &'v GoValue)>, depth: usize) -> Result<bool> {
        let different = pairs.map(|(a, b)| deep_equal(call, a, b, depth + 1)).find(|same| !matches!(same, Ok(true)));
        different.unwrap_or(Ok(true))
    }
    budget::check_depth(depth)?;
    call.spend(1)?;
    Ok(match (a, b) {
        _ if a.ty() != b.ty() => false,
        (GoValue::Bool(a), GoValue::Bool(b)) => a == b,
        (GoValue::Int(a, _), GoValue::Int(b, _)) => a == b,
        (GoValue::Float(a), GoValue::Float(b)) => a == b,
        (GoValue::String(a), GoValue::String(b)) | (GoValue::Bytes(a), GoValue::Bytes(b)) => {
            call.engine.budget.record_read(a.len().min(b.len()));
            a == b
        }
        (GoValue::List(a), GoValue::List(b)) => {
            a.is_nil() == b.is_nil() && a.len() == b.len() && all(call, a.iter().zip(b.iter()), depth)?
        }
        (GoValue::Map(a), GoValue::Map(b)) if a.is(b) => true,
        (GoValue::Map(a), GoValue::Map(b)) if a.len() != b.len() => false,
        (GoValue::Map(a), GoValue::Map(b)) => {
            call.spend_on_keys(a)?;
            a.is_nil() == b.is_nil()
                && a.entries().keys().eq(b.entries().keys())
                && all(call, a.entries().values().zip(b.entries().values()), depth)?
        }
        (GoValue::Struct(x), GoValue::Struct(y)) => {
            format_of(call.bounded(a)?) == format_of(b)
                && all(call, x.fields.iter().zip(&y.fields).map(|(a, b)| (&a.value, &b.value)), depth)?
        }
        _ => a.is_nil(),
    })
}

/// A struct's private state cannot be compared, so its printed form is.
fn format_of(value: &GoValue) -> Option<String> {
    value.ty().display.map(|display| display(value))
}
