//! Every function that a chart can call: Go's, Sprig's and Helm's.

mod builtin;
mod certificates;
mod crypto;
mod encoding;
mod helm;
mod json;
mod keys;
mod lists;
mod logic;
mod maps;
mod numbers;
mod paths;
mod random;
mod regex;
mod semver;
mod strings;
mod time;
mod toml;
mod url;
mod words;
mod yaml;

use std::collections::HashMap;
use std::sync::LazyLock;

use plimsoll_core::diagnostic::Result;

pub use self::random::RandomCounter;
pub use self::yaml::{to_yaml, to_yaml_pretty, write_pretty};
use super::{Call, Function, GoList, GoMap, GoStruct, GoType, GoValue, Param, Str, budget, format, literal, types};

static ALL: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
    [
        builtin::FUNCTIONS,
        certificates::FUNCTIONS,
        crypto::FUNCTIONS,
        encoding::FUNCTIONS,
        helm::FUNCTIONS,
        json::FUNCTIONS,
        lists::FUNCTIONS,
        logic::FUNCTIONS,
        maps::FUNCTIONS,
        numbers::FUNCTIONS,
        paths::FUNCTIONS,
        random::FUNCTIONS,
        regex::FUNCTIONS,
        semver::FUNCTIONS,
        strings::FUNCTIONS,
        time::FUNCTIONS,
        toml::FUNCTIONS,
        url::FUNCTIONS,
        words::FUNCTIONS,
        yaml::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
    .map(|function| (function.name, function))
    .collect()
});

pub fn find(name: &str) -> Option<&'static Function> {
    ALL.get(name).copied()
}

pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = ALL.keys().copied().collect();
    names.sort_unstable();
    names
}

/// Joins strings, unless the result would be too large.
fn join(parts: impl IntoIterator<Item = Result<Str>>, separator: &[u8]) -> Result<GoValue> {
    let mut joined = Vec::new();
    for (index, part) in parts.into_iter().enumerate() {
        joined.extend_from_slice(if index > 0 { separator } else { &[] });
        joined.extend_from_slice(part?.bytes());
        budget::check_size(joined.len())?;
    }
    Ok(joined.into())
}

/// Collects a list, unless it would be too large.
fn collect(ty: &'static GoType, items: impl IntoIterator<Item = GoValue>) -> Result<GoList> {
    let mut list = Vec::new();
    for item in items {
        list.push(item);
        budget::check_size(list.len() * size_of::<GoValue>())?;
    }
    Ok(GoList::typed(ty, list))
}
