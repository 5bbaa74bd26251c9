//! Semantic versions, read strictly.

use super::{Arguments, Row, not_a, ok, operators};
use crate::Failure;
use crate::price::CostFormula::{Read, Unit};
use crate::value::CelValue;

pub const VERSIONS: &[Row] = &[
    Row("isSemver(string) bool", Read, |a| ok(read(a).is_ok())),
    Row("isSemver(string, bool) bool", Read, |a| ok(read(a).is_ok())),
    Row("semver(string) Semver", Read, |a| Ok(CelValue::Semver(read(a)?.into()))),
    Row("semver(string, bool) Semver", Read, |a| Ok(CelValue::Semver(read(a)?.into()))),
    Row("Semver:major() int", Unit, |a| ok(a.semver(0)?.numbers[0].cast_signed())),
    Row("Semver:minor() int", Unit, |a| ok(a.semver(0)?.numbers[1].cast_signed())),
    Row("Semver:patch() int", Unit, |a| ok(a.semver(0)?.numbers[2].cast_signed())),
    Row("Semver:isLessThan(Semver) bool", Unit, operators::less),
    Row("Semver:isGreaterThan(Semver) bool", Unit, operators::greater),
    Row("Semver:compareTo(Semver) int", Unit, |a| ok(a.order()? as i64)),
];

/// The fields are in the order of their precedence. Build metadata has none, and is dropped.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Semver {
    numbers: [u64; 3],
    is_release: bool,
    prerelease: Vec<Identifier>,
}

impl Semver {
    pub fn bytes(&self) -> usize {
        let length = |identifier: &Identifier| if let Identifier::Word(word) = identifier { word.len() } else { 0 };
        size_of_val(self.prerelease.as_slice()) + self.prerelease.iter().map(length).sum::<usize>()
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(String),
}

/// A second argument of `true` also accepts `v1.02`.
fn read(a: &Arguments<'_, '_>) -> Result<Semver, Failure> {
    let text = a.text(0)?;
    let version = if let CelValue::Bool(true) = a.value(1) { parse(&normalize(text)) } else { parse(text) };
    version.ok_or_else(|| not_a("a semantic version"))
}

fn normalize(text: &str) -> String {
    let trim = |part: &str| match part.trim_start_matches('0') {
        _ if part.len() < 2 => part.to_owned(),
        digits if digits.starts_with(|c: char| c.is_ascii_digit()) => digits.to_owned(),
        rest => format!("0{rest}"),
    };
    let mut parts: Vec<_> = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(trim).collect();
    parts.resize(3, "0".into());
    parts.join(".")
}

fn parse(text: &str) -> Option<Semver> {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let number = |digits: &str| digits.parse::<u64>().ok().filter(|number| number.to_string() == digits);
    let identifier = |word: &str| match word.bytes().all(|byte| byte.is_ascii_digit()) {
        true => number(word).map(Identifier::Number),
        false => is_word(word).then(|| Identifier::Word(word.into())),
    };
    let (text, build) = text.split_once('+').unwrap_or((text, "0"));
    let (core, prerelease) = text.split_once('-').map_or((text, None), |(core, rest)| (core, Some(rest)));
    let version = Semver {
        numbers: core.split('.').map(number).collect::<Option<Vec<_>>>()?.try_into().ok()?,
        is_release: prerelease.is_none(),
        prerelease: prerelease.into_iter().flat_map(|rest| rest.split('.')).map(identifier).collect::<Option<_>>()?,
    };
    build.split('.').all(is_word).then_some(version)
}
