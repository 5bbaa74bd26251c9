//! Filters and tests on text.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use minijinja::value::Kwargs;
use minijinja::{Error, State, Value};
use plimsoll_core::go::pattern;
use plimsoll_core::go::pattern::{ChargeSteps, Searcher};
use plimsoll_core::go::semver::{Constraint, Version};
use regex::Regex;
use sha2::Digest;

use super::super::render_state::RenderState;
use super::super::{budget, data, error};

/// `text | indent(2)` indents every line but the first and the blank ones.
pub fn indent(text: &str, width: Option<usize>, first: Option<bool>, options: Kwargs) -> Result<String, Error> {
    let width = width.or(options.get("width")?).unwrap_or(4);
    let first = first.or(options.get("first")?).unwrap_or(false);
    options.assert_all_used()?;
    budget::check_text(width.saturating_mul(text.lines().count() + 1)).map_err(error::raise)?;
    let margin = " ".repeat(width);
    let lines = text.split_inclusive('\n').enumerate();
    Ok(lines.flat_map(|(at, line)| [if (first || at > 0) && line != "\n" { &margin } else { "" }, line]).collect())
}

/// `"v1.2" | trim_prefix("v")`
pub fn trim_prefix(text: &str, prefix: &str) -> String {
    text.strip_prefix(prefix).unwrap_or(text).to_owned()
}

/// `name[:63] | trim_suffix("-")`
pub fn trim_suffix(text: &str, suffix: &str) -> String {
    text.strip_suffix(suffix).unwrap_or(text).to_owned()
}

/// `"it's" | shell_quote` is one word to a POSIX shell.
pub fn shell_quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// `"hi" | b64encode`
pub fn b64encode(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

/// `"aGk=" | b64decode`
pub fn b64decode(text: &str) -> Result<String, Error> {
    let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
    bytes
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .ok_or_else(|| error::failure("this is not the base64 of a text"))
}

/// `config | to_json | sha256`, in hexadecimal.
pub fn sha256(text: &str) -> String {
    hexadecimal(&sha2::Sha256::digest(text))
}

/// `text | hash("sha512")`; as in Ansible, the default is SHA-1.
pub fn hash(text: &str, algorithm: Option<&str>) -> Result<String, Error> {
    match algorithm.unwrap_or("sha1") {
        "sha1" => Ok(hexadecimal(&sha1::Sha1::digest(text))),
        "sha256" => Ok(sha256(text)),
        "sha512" => Ok(hexadecimal(&sha2::Sha512::digest(text))),
        other => Err(error::failure(format!("there is no hash `{other}`; there are sha1, sha256 and sha512"))),
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    data_encoding::HEXLOWER.encode(bytes)
}

/// `version | semver(">=1.30")` is true or false; `(version | semver).minor` is a number.
pub fn semver(text: &str, range: Option<&str>) -> Result<Value, Error> {
    let version: Version = text.parse().map_err(|_| error::failure(format!("\"{text}\" is not a semantic version")))?;
    if let Some(range) = range {
        return Ok(range.parse::<Constraint>().map_err(error::failure)?.matches(&version).into());
    }
    let Version { major, minor, patch, prerelease, .. } = version;
    Ok(minijinja::context! { major, minor, patch, prerelease })
}

/// `name | regex_replace("(\\w+)-(\\d+)", "\\2-\\1")`, with Python's `\1` and `\g<name>`.
pub fn regex_replace(state: &State, text: &str, pattern: &str, replacement: &str) -> Result<String, Error> {
    static REFERENCE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?-u)\$|\\(\d+)|\\g<(\w+)>").ok());
    let in_go = |found: &regex::Captures<'_>| {
        found.get(1).or(found.get(2)).map_or("$$".into(), |group| format!("${{{}}}", group.as_str()))
    };
    let render_state = RenderState::of(state)?;
    render_state.spend(state, replacement.len())?;
    let template = REFERENCE.as_ref().map_or(replacement.into(), |reference| reference.replace_all(replacement, in_go));
    searcher(&render_state, state, pattern)?.replace_all(text, &template)
}

/// `image | regex_search(":.*")` is the first match, or `none`.
pub fn regex_search(state: &State, text: &str, pattern: &str) -> Result<Value, Error> {
    Ok(searcher(&*RenderState::of(state)?, state, pattern)?.find(text)?.map_or(Value::from(()), Value::from))
}

/// `text | regex_findall("[0-9]+")`; with one group in the pattern, what that group matched.
pub fn regex_findall(state: &State, text: &str, pattern: &str) -> Result<Vec<Value>, Error> {
    let render_state = RenderState::of(state)?;
    let pattern = searcher(&render_state, state, pattern)?;
    let part = |found| if pattern.group_count() == 1 { pattern.group(text, found, 1) } else { Ok(&text[found]) };
    pattern.find_all(text).map(|found| part(found?).map(Value::from)).collect()
}

/// `name is search("prod")`, anywhere in the text; `name is match("prod-")`, at its start.
pub fn is_found(render_state: &RenderState, state: &State, value: &Value, pattern: &str) -> Result<bool, Error> {
    render_state.spend(state, pattern.len() / 64)?;
    Ok(!data::is_none(value) && searcher(render_state, state, pattern)?.is_match(&data::text(state, value)?)?)
}

fn searcher(
    render_state: &RenderState,
    state: &State,
    source: &str,
) -> Result<Searcher<impl ChargeSteps<Error = Error>>, Error> {
    pattern::searcher(source, move |steps| render_state.spend(state, steps))?
        .map_err(|error| error::failure(format!("invalid pattern: {error}")))
}
