//! Lists. None is changed in place, and each `must` form fails exactly where its plain form does.

use std::collections::BTreeSet;

use super::Param::{Any, Int};
use super::logic::deep_equal;
use super::numbers::to_int;
use super::{Call, Function, GoList, GoValue, Result, collect, types};

static CHUNKS: super::GoType = super::GoType::named("[][]interface {}");

pub static FUNCTIONS: &[Function] = &[
    Function::variadic("list", &[], Any, |call| list(call.arguments)),
    Function::variadic("tuple", &[], Any, |call| list(call.arguments)),
    Function::new("append", &[Any, Any], append),
    Function::new("mustAppend", &[Any, Any], append),
    Function::new("push", &[Any, Any], append),
    Function::new("mustPush", &[Any, Any], append),
    Function::new("prepend", &[Any, Any], prepend),
    Function::new("mustPrepend", &[Any, Any], prepend),
    Function::new("first", &[Any], first),
    Function::new("mustFirst", &[Any], first),
    Function::new("last", &[Any], last),
    Function::new("mustLast", &[Any], last),
    Function::new("rest", &[Any], rest),
    Function::new("mustRest", &[Any], rest),
    Function::new("initial", &[Any], initial),
    Function::new("mustInitial", &[Any], initial),
    Function::new("reverse", &[Any], reverse),
    Function::new("mustReverse", &[Any], reverse),
    Function::new("compact", &[Any], compact),
    Function::new("mustCompact", &[Any], compact),
    Function::new("uniq", &[Any], unique),
    Function::new("mustUniq", &[Any], unique),
    Function::variadic("without", &[Any], Any, without),
    Function::variadic("mustWithout", &[Any], Any, without),
    Function::new("has", &[Any, Any], has),
    Function::new("mustHas", &[Any, Any], has),
    Function::variadic("slice", &[Any], Any, slice),
    Function::variadic("mustSlice", &[Any], Any, slice),
    Function::new("chunk", &[Int, Any], chunk),
    Function::new("mustChunk", &[Int, Any], chunk),
    Function::variadic("concat", &[], Any, concat),
];

fn list<'v>(items: impl IntoIterator<Item = &'v GoValue>) -> Result<GoValue> {
    Ok(collect(&types::LIST, items.into_iter().cloned())?.into())
}

fn list_or_nil(items: Option<&[GoValue]>) -> Result<GoValue> {
    items.map_or_else(|| Ok(GoList::nil(&types::LIST).into()), list)
}

fn append(call: &Call) -> Result<GoValue> {
    list(call.list(0)?.iter().chain([call.value(1)]))
}

fn prepend(call: &Call) -> Result<GoValue> {
    list([call.value(1)].into_iter().chain(call.list(0)?.iter()))
}

fn first(call: &Call) -> Result<GoValue> {
    Ok(call.list(0)?.first().cloned().unwrap_or_default())
}

fn last(call: &Call) -> Result<GoValue> {
    Ok(call.list(0)?.last().cloned().unwrap_or_default())
}

fn rest(call: &Call) -> Result<GoValue> {
    list_or_nil(call.list(0)?.get(1..))
}

fn initial(call: &Call) -> Result<GoValue> {
    list_or_nil(call.list(0)?.split_last().map(|(_, initial)| initial))
}

fn reverse(call: &Call) -> Result<GoValue> {
    list(call.list(0)?.iter().rev())
}

fn compact(call: &Call) -> Result<GoValue> {
    let items = call.list(0)?;
    call.spend(items.len() / 8)?;
    list(items.iter().filter(|item| item.is_true()))
}

fn contains(call: &Call, items: &[GoValue], wanted: &GoValue) -> Result<bool> {
    items
        .iter()
        .map(|item| deep_equal(call, item, wanted, 0))
        .find(|same| !matches!(same, Ok(false)))
        .unwrap_or(Ok(false))
}

fn unique(call: &Call) -> Result<GoValue> {
    let items = call.list(0)?;
    call.spend(items.len())?;
    let (mut kept, mut strings) = (Vec::new(), BTreeSet::new());
    for item in items.iter() {
        let is_new = match item.as_str() {
            Some(text) => {
                call.engine.budget.record_read(text.len());
                call.spend(1).map(|()| strings.insert(text.bytes()))?
            }
            None => !contains(call, &kept, item)?,
        };
        kept.extend(is_new.then(|| item.clone()));
    }
    list(&kept)
}

fn without(call: &Call) -> Result<GoValue> {
    let mut kept = Vec::new();
    for item in call.list(0)?.iter() {
        if !contains(call, &call.arguments[1..], item)? {
            kept.push(item.clone());
        }
    }
    list(&kept)
}

fn has(call: &Call) -> Result<GoValue> {
    Ok((!call.value(1).is_nil() && contains(call, &call.list(1)?, call.value(0))?).into())
}

fn slice(call: &Call) -> Result<GoValue> {
    let items = call.list(0)?;
    if items.is_empty() {
        return Ok(GoValue::Nil);
    }
    let bound =
        |index, default| call.arguments.get(index).map_or(Some(default), |bound| to_int(call, bound).try_into().ok());
    let range = bound(1, 0)
        .zip(bound(2, items.len()))
        .map(|(start, end)| start..end)
        .filter(|range| items.get(range.clone()).is_some());
    let range = range.ok_or_else(|| call.error(format!("is out of range: the length is {}", items.len())))?;
    Ok(match call.value(0) {
        GoValue::Bytes(bytes) => GoValue::Bytes(bytes.bytes()[range].into()),
        _ => GoList::typed(items.ty(), items[range].to_vec()).into(),
    })
}

fn chunk(call: &Call) -> Result<GoValue> {
    let size =
        usize::try_from(call.int(0)).ok().filter(|size| *size > 0).ok_or_else(|| call.error("needs a size above 0"))?;
    Ok(collect(&CHUNKS, call.list(1)?.chunks(size).map(|items| GoList::from_iter(items.to_vec()).into()))?.into())
}

fn concat(call: &Call) -> Result<GoValue> {
    let lists = (0..call.arguments.len()).map(|index| call.list(index)).collect::<Result<Vec<_>>>()?;
    if lists.iter().all(|items| items.is_empty()) {
        list_or_nil(None)
    } else {
        list(lists.iter().flat_map(|items| items.iter()))
    }
}
