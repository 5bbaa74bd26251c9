//! Maps. `set`, `unset` and the merges change their first argument, and everything that shares it.

use super::Param::{Any, Map as Dict, Str as Text};
use super::{Call, Function, GoList, GoMap, GoValue, Result, budget, collect, types};

pub static FUNCTIONS: &[Function] = &[
    Function::variadic("dict", &[], Any, |call| {
        let entry =
            |pair: &[GoValue]| Ok((call.stringify(&pair[0])?, pair.get(1).cloned().unwrap_or_else(|| "".into())));
        Ok(call.arguments.chunks(2).map(entry).collect::<Result<GoMap>>()?.into())
    }),
    Function::new("get", &[Dict, Text], |call| Ok(call.map(0).get(call.bytes(1)).unwrap_or_else(|| "".into()))),
    Function::new("hasKey", &[Dict, Text], |call| Ok(call.map(0).get(call.bytes(1)).is_some().into())),
    Function::new("set", &[Dict, Text, Any], |call| {
        let map = call.map(0);
        if map.is_nil() {
            return Err(call.error("needs a map, and got no value").help("if it may be unset, add `| default dict`"));
        }
        map.insert(call.string(1), call.value(2).clone());
        Ok(map.into())
    }),
    Function::new("unset", &[Dict, Text], |call| {
        call.map(0).remove(call.bytes(1));
        Ok(call.value(0).clone())
    }),
    Function::variadic("pluck", &[Text], Dict, |call| {
        call.spend(call.arguments.len().saturating_mul(call.bytes(0).len()) / 256)?;
        Ok(GoList::from_iter(maps(call).filter_map(|map| map.get(call.bytes(0)))).into())
    }),
    Function::variadic("keys", &[], Dict, |call| {
        Ok(collect(&types::STRINGS, maps(call).flat_map(GoMap::snapshot).map(|(key, _)| key.into()))?.into())
    }),
    Function::new("values", &[Dict], |call| Ok(GoList::from_iter(call.map(0).entries().values().cloned()).into())),
    Function::variadic("pick", &[Dict], Text, |call| {
        let map = call.map(0);
        Ok(GoValue::map(
            (1..call.arguments.len()).filter_map(|index| Some((call.string(index), map.get(call.bytes(index))?))),
        ))
    }),
    Function::variadic("omit", &[Dict], Text, |call| {
        call.spend_on_keys(&call.map(0))?;
        let kept = GoMap::from_iter(call.map(0).snapshot());
        (1..call.arguments.len()).for_each(|index| _ = kept.remove(call.bytes(index)));
        Ok(kept.into())
    }),
    Function::variadic("dig", &[Any, Any, Any], Any, dig),
    Function::variadic("merge", &[Dict], Dict, |call| merge_all(call, MergePriority::Target)),
    Function::variadic("mustMerge", &[Dict], Dict, |call| merge_all(call, MergePriority::Target)),
    Function::variadic("mergeOverwrite", &[Dict], Dict, |call| merge_all(call, MergePriority::Source)),
    Function::variadic("mustMergeOverwrite", &[Dict], Dict, |call| merge_all(call, MergePriority::Source)),
    Function::new("deepCopy", &[Any], deep_copy),
    Function::new("mustDeepCopy", &[Any], deep_copy),
];

fn maps<'a>(call: &Call<'a>) -> impl Iterator<Item = &'a GoMap> {
    call.arguments.iter().filter_map(GoValue::as_map)
}

/// `dig KEY… DEFAULT MAP`
fn dig(call: &Call) -> Result<GoValue> {
    let (keys, ending) = call.arguments.split_at(call.arguments.len() - 2);
    let mut value = ending[1].clone();
    for key in keys {
        let key =
            call.read(key).ok_or_else(|| call.error(format!("needs strings as keys, and got {}", key.described())))?;
        let map = value.as_map().filter(|map| map.ty() == &types::MAP).ok_or_else(|| {
            let help = value.as_map().map(|_| "for the top of the values, pass `.Values.AsMap`".to_owned());
            call.error(format!("needs a map at each step, and reached {}", value.described())).maybe_help(help)
        })?;
        let Some(found) = map.get(key.bytes()) else { return Ok(ending[0].clone()) };
        value = found;
    }
    Ok(value)
}

/// Whose value stays where both maps have one that is not a map.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MergePriority {
    /// Unless its value is empty, as `false` and `0` are.
    Target,
    Source,
}

fn merge_all(call: &Call, winner: MergePriority) -> Result<GoValue> {
    let mut target = call.map(0);
    for source in maps(call).skip(1) {
        if target.is_nil() && !source.is_nil() {
            target = GoMap::new();
        }
        merge(call, &target, source, winner, 0)?;
    }
    Ok(target.into())
}

/// What the target takes from the source is shared with it, not copied.
fn merge(call: &Call, target: &GoMap, source: &GoMap, winner: MergePriority, depth: usize) -> Result<()> {
    if target.is(source) {
        return Ok(());
    }
    budget::check_depth(depth)?;
    call.spend(1 + 2 * source.len())?;
    call.spend_on_keys(source)?;
    for (key, incoming) in source.snapshot() {
        let present = target.get(key.bytes()).unwrap_or_default();
        let is_taken = match (&present, &incoming) {
            (_, GoValue::Nil) => winner == MergePriority::Source,
            (GoValue::Map(inner), GoValue::Map(incoming)) if !inner.is_nil() => {
                merge(call, inner, incoming, winner, depth + 1)?;
                inner.is_empty()
            }
            _ => winner == MergePriority::Source || !present.is_true(),
        };
        if is_taken {
            target.insert(key, incoming);
        }
    }
    Ok(())
}

fn deep_copy(call: &Call) -> Result<GoValue> {
    if call.value(0).is_nil() {
        return Err(call.error("needs a value, and got none").help("if it may be unset, add `| default dict`"));
    }
    copy(call, call.value(0), 0)
}

fn copy(call: &Call, value: &GoValue, depth: usize) -> Result<GoValue> {
    budget::check_depth(depth)?;
    let is_leaf = |value: &GoValue| !matches!(value, GoValue::List(_) | GoValue::Map(_));
    let inner = |value: &GoValue| if is_leaf(value) { Ok(value.clone()) } else { copy(call, value, depth + 1) };
    let copied = match value {
        GoValue::List(list) if !list.is_nil() => {
            GoList::typed(list.ty(), list.iter().map(inner).collect::<Result<Vec<_>>>()?).into()
        }
        GoValue::Map(map) if !map.is_nil() => {
            call.spend_on_keys(map)?;
            let entries = map
                .entries()
                .iter()
                .map(|(key, value)| Ok((key.clone(), inner(value)?)))
                .collect::<Result<Vec<_>>>()?;
            GoMap::typed(map.ty(), entries).into()
        }
        _ => value.clone(),
    };
    call.spend(1).map(|()| copied)
}
