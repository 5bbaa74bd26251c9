//! YAML in and out of templates. Charts take checksums of `toYaml`, so it matches Helm to the byte.

mod order;
mod scalar;
mod write;

use plimsoll_core::diagnostic::{Code, Source, SourceKind};
use plimsoll_core::yaml;
use plimsoll_core::yaml::Dialect;

use self::write::YamlLibrary;
use super::Param::{Any, Str};
use super::json::ParsedJson;
use super::{Call, Function, GoValue, Result, json};
use crate::Integers;

const WRONG_TYPE: &str = "error unmarshaling JSON: while decoding JSON: ";

pub static FUNCTIONS: &[Function] = &[
    Function::new("toYaml", &[Any], |call| to_yaml(call, call.value(0))),
    Function::new("mustToYaml", &[Any], |call| {
        json::must(call, write::write(call.bounded(call.value(0))?, YamlLibrary::Kubernetes))
    }),
    Function::new("toYamlPretty", &[Any], |call| Ok(to_yaml_pretty(call, call.value(0))?.into())),
    Function::new("fromYaml", &[Str], |call| Ok(json::map_or_message(read(call)?, WRONG_TYPE))),
    Function::new("fromYamlArray", &[Str], |call| Ok(json::list_or_message(read(call)?, WRONG_TYPE))),
];

pub fn to_yaml(call: &Call, value: &GoValue) -> Result<GoValue> {
    Ok(write::write(call.bounded(value)?, YamlLibrary::Kubernetes).unwrap_or_default().into())
}

/// As version 3 of go-yaml writes it, without the last line end.
pub fn to_yaml_pretty(call: &Call, value: &GoValue) -> Result<String> {
    Ok(write::write(call.bounded(value)?, YamlLibrary::Pretty).unwrap_or_default())
}

/// A whole document, as version 3 of go-yaml writes it.
pub fn write_pretty(node: &yaml::Node) -> String {
    write::write(&GoValue::from_node(node, Integers::Int), YamlLibrary::Pretty).unwrap_or_default() + "\n"
}

/// How many values aliases may copy, whether or not the text turns out to be valid. Each can double the document.
fn most_copied(text: &str) -> usize {
    const MOST: usize = 1_000_000;
    let marks = |mark: u8| {
        let starts_word = |at: &usize| text[..*at].ends_with([' ', '\t', '\n', '[', '{', ',']) || *at == 0;
        let has_name = |at: &usize| text[at + 1..].starts_with(|c: char| !c.is_whitespace() && c != '&');
        memchr::memchr_iter(mark, text.as_bytes()).filter(starts_word).filter(has_name).count()
    };
    let aliases = if marks(b'&') > 0 { marks(b'*') } else { 0 };
    text.len().saturating_mul((1 << aliases.min(20)) - 1).min(MOST)
}

fn read(call: &Call) -> Result<ParsedJson> {
    let text = call.text(0);
    json::spend_on_parsing(call, text)?;
    call.spend(most_copied(text) / 2)?;
    let source = Source::new(SourceKind::Generated, "fromYaml", text.trim_start_matches('\u{feff}'));
    match yaml::read_first(&source, Dialect::HelmValues) {
        Ok(node) => Ok(Ok(GoValue::from_node(&node, Integers::Float64))),
        Err(error) if error.code == Code::Limit => Err(error.at(&call.site.span())),
        Err(error) => {
            let line = error.span.as_ref().map_or(1, |span| span.line());
            Ok(Err(format!("error converting YAML to JSON: yaml: line {line}: {}", error.message)))
        }
    }
}
