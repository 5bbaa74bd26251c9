//! Regular expressions.

use plimsoll_core::diagnostic::{Code, Diagnostic};
use plimsoll_core::go::pattern;
use plimsoll_core::go::pattern::{ChargeSteps, Searcher};

use super::Param::{Int, Str};
use super::{Call, Function, GoList, GoValue, Result, budget, types};

pub static FUNCTIONS: &[Function] = &[
    Function::new("regexMatch", &[Str, Str], |call| match is_match(call) {
        Err(error) if error.code != Code::Limit => Ok(false.into()),
        result => result,
    }),
    Function::new("mustRegexMatch", &[Str, Str], is_match),
    Function::new("regexFind", &[Str, Str], find),
    Function::new("mustRegexFind", &[Str, Str], find),
    Function::new("regexFindAll", &[Str, Str, Int], find_all),
    Function::new("mustRegexFindAll", &[Str, Str, Int], find_all),
    Function::new("regexReplaceAll", &[Str, Str, Str], replace),
    Function::new("mustRegexReplaceAll", &[Str, Str, Str], replace),
    Function::new("regexReplaceAllLiteral", &[Str, Str, Str], replace_literally),
    Function::new("mustRegexReplaceAllLiteral", &[Str, Str, Str], replace_literally),
    Function::new("regexSplit", &[Str, Str, Int], split),
    Function::new("mustRegexSplit", &[Str, Str, Int], split),
    Function::new("regexQuoteMeta", &[Str], |call| Ok(pattern::quote(call.text(0)).into())),
];

fn compile(call: &Call) -> Result<Searcher<impl ChargeSteps<Error = Diagnostic>>> {
    pattern::searcher(call.text(0), |steps| call.spend(steps))?.map_err(|error| {
        call.error(format!("got an invalid pattern: {}, at byte {}", error.problem, error.offset))
            .maybe_help(error.help().map(str::to_owned))
    })
}

/// A negative count means no limit.
fn most(call: &Call) -> usize {
    call.int(2).try_into().unwrap_or(usize::MAX)
}

fn is_match(call: &Call) -> Result<GoValue> {
    Ok(compile(call)?.is_match(call.text(1))?.into())
}

fn find(call: &Call) -> Result<GoValue> {
    Ok(compile(call)?.find(call.text(1))?.unwrap_or_default().into())
}

fn find_all(call: &Call) -> Result<GoValue> {
    let (pattern, text, mut parts) = (compile(call)?, call.text(1), Vec::new());
    for found in pattern.find_all(text).take(most(call)) {
        parts.push(&text[found?]);
        budget::check_size(parts.len() * size_of::<GoValue>())?;
    }
    Ok(if parts.is_empty() { GoList::nil(&types::STRINGS) } else { GoList::strings(parts) }.into())
}

fn replace(call: &Call) -> Result<GoValue> {
    Ok(compile(call)?.replace_all(call.text(1), call.text(2))?.into())
}

fn replace_literally(call: &Call) -> Result<GoValue> {
    Ok(compile(call)?.replace_all_literally(call.text(1), call.text(2))?.into())
}

/// An empty match at either end of the text splits nothing off.
fn split(call: &Call) -> Result<GoValue> {
    let (pattern, text) = (compile(call)?, call.text(1));
    let Some(cuts) = most(call).checked_sub(1) else { return Ok(GoList::nil(&types::STRINGS).into()) };
    if text.is_empty() {
        return Ok(GoList::strings((!call.text(0).is_empty()).then_some("")).into());
    }
    let (mut parts, mut from, mut last_start) = (Vec::new(), 0, 0);
    for found in pattern.find_all(text).filter(|found| !found.as_ref().is_ok_and(|found| found.end == 0)).take(cuts) {
        let found = found?;
        parts.push(&text[from..found.start]);
        (from, last_start) = (found.end, found.start);
        budget::check_size(parts.len() * size_of::<GoValue>())?;
    }
    parts.extend((last_start < text.len()).then(|| &text[from..]));
    Ok(GoList::strings(parts).into())
}
