//! Semantic versions, read strictly.

use semver::{BuildMetadata, Version};

use super::{Arguments, Row, not_a, ok, operators};
use crate::Failure;
use crate::cost::CostFormula::{Read, Unit};
use crate::value::CelValue;

pub const VERSIONS: &[Row] = &[
    Row("isSemver(string) bool", Read, |a| ok(read(a).is_ok())),
    Row("isSemver(string, bool) bool", Read, |a| ok(read(a).is_ok())),
    Row("semver(string) Semver", Read, |a| Ok(CelValue::Semver(read(a)?.into()))),
    Row("semver(string, bool) Semver", Read, |a| Ok(CelValue::Semver(read(a)?.into()))),
    Row("Semver:major() int", Unit, |a| ok(a.semver(0)?.0.major.cast_signed())),
    Row("Semver:minor() int", Unit, |a| ok(a.semver(0)?.0.minor.cast_signed())),
    Row("Semver:patch() int", Unit, |a| ok(a.semver(0)?.0.patch.cast_signed())),
    Row("Semver:isLessThan(Semver) bool", Unit, operators::less),
    Row("Semver:isGreaterThan(Semver) bool", Unit, operators::greater),
    Row("Semver:compareTo(Semver) int", Unit, |a| ok(a.order()? as i64)),
];

/// Build metadata is dropped, so that equality and order ignore it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Semver(Version);

impl Semver {
    /// The size by which a comparison is charged. Each identifier of a prerelease is compared on its own.
    pub fn bytes(&self) -> usize {
        self.0.pre.split('.').map(|identifier| size_of::<String>() + identifier.len()).sum()
    }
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
    let version = Version::parse(text).ok()?;
    // The server reads the numbers of a prerelease into 64 bits. The crate takes any length.
    let overflows =
        |identifier: &str| identifier.bytes().all(|byte| byte.is_ascii_digit()) && identifier.parse::<u64>().is_err();
    let is_valid = !version.pre.split_terminator('.').any(overflows);
    is_valid.then_some(Semver(Version { build: BuildMetadata::EMPTY, ..version }))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn only_what_the_server_reads_is_a_version() {
        for text in ["1.2.3", "1.2.3-0.-.0a+001", "1.2.3-18446744073709551615", "1.2.3-18446744073709551616a"] {
            assert!(parse(text).is_some(), "{text}");
        }
        for text in
            ["1.2", " 1.2.3", "1.2.3 ", "01.2.3", "1.2.3-", "1.2.3+", "1.2.3-a..b", "1.2.3-18446744073709551616"]
        {
            assert!(parse(text).is_none(), "{text}");
        }
    }
}
