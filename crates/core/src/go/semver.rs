//! Semantic versions and ranges, as Helm reads them in `--version`, `kubeVersion` and `semverCompare`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

/// Equality and order ignore `metadata`.
#[derive(Clone, Debug, Default)]
pub struct Version {
    pub major: u64,
    pub minor: u64,
    pub patch: u64,
    pub prerelease: String,
    pub metadata: String,
}

/// Reads `1.2.3-rc.1+build`, and also `v1.2` and `1`.
impl FromStr for Version {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match Pattern::parse(text) {
            Some(Pattern { version, wildcard: false, .. }) => Ok(version),
            _ => Err("invalid semantic version"),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)?;
        let suffixes = [('-', &self.prerelease), ('+', &self.metadata)];
        suffixes.iter().filter(|(_, text)| !text.is_empty()).try_for_each(|(sign, text)| write!(f, "{sign}{text}"))
    }
}

impl Version {
    fn numbers(&self) -> [u64; 3] {
        [self.major, self.minor, self.patch]
    }

    /// Numeric identifiers sort before the others, and by value.
    fn identifiers(&self) -> impl Iterator<Item = Result<u64, &str>> {
        self.prerelease.split('.').map(|part| part.parse().map_err(|_| part))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.numbers(), self.prerelease.is_empty())
            .cmp(&(other.numbers(), other.prerelease.is_empty()))
            .then_with(|| self.identifiers().cmp(other.identifiers()))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

/// A version whose later numbers may be left out or written as `x`; those read as 0.
#[derive(Clone, Debug)]
struct Pattern {
    version: Version,
    /// How many leading numbers were written.
    given: usize,
    wildcard: bool,
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        let (text, metadata) = split_suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (text, prerelease) = split_suffix(text, '-')?;
        if prerelease.split('.').any(|part| part.len() > 1 && part.starts_with('0') && is_number(part)) {
            return None;
        }
        let (mut numbers, mut given, mut wildcard) = ([0; 3], 0, false);
        for (index, part) in text.split('.').enumerate() {
            let number = numbers.get_mut(index)?;
            wildcard |= matches!(part, "x" | "X" | "*");
            if !is_number(part) && !matches!(part, "x" | "X" | "*") {
                return None;
            }
            if !wildcard {
                *number = part.parse().ok()?;
                given += 1;
            }
        }
        let [major, minor, patch] = numbers;
        let version = Version { major, minor, patch, prerelease: prerelease.into(), metadata: metadata.into() };
        Some(Self { version, given, wildcard })
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn split_suffix(text: &str, sign: char) -> Option<(&str, &str)> {
    let Some((rest, suffix)) = text.split_once(sign) else { return Some((text, "")) };
    let is_identifier = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    suffix.split('.').all(is_identifier).then_some((rest, suffix))
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come first.
const OPERATORS: [(&str, Operator); 11] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("=", Operator::Equal),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

#[derive(Clone, Debug)]
struct Comparison(Operator, Pattern);

impl Comparison {
    fn matches(&self, version: &Version) -> bool {
        let Self(operator, Pattern { version: bound, given, .. }) = self;
        let given = *given;
        let leading = |count: usize| version.numbers()[..count].cmp(&bound.numbers()[..count]);
        match operator {
            Operator::Equal if given == 3 => version == bound,
            Operator::Equal | Operator::Tilde => {
                let unbounded = bound.numbers() == [0; 3] && matches!(given, 0 | 3);
                version >= bound && (unbounded || leading(given.min(2)).is_eq())
            }
            Operator::NotEqual => match given {
                1 => leading(1).is_ne(),
                2 => leading(2).is_ne() || version.prerelease != bound.prerelease,
                _ => version != bound,
            },
            Operator::Above if given == 1 => leading(1).is_gt(),
            Operator::Above if given == 2 => leading(2).is_gt(),
            Operator::Above => version > bound,
            Operator::AtLeast => version >= bound,
            Operator::Below => version < bound,
            Operator::AtMost if given == 3 => version <= bound,
            Operator::AtMost => leading(if given == 1 { 1 } else { 2 }).is_le(),
            Operator::Caret => {
                let first_nonzero = bound.numbers().iter().position(|number| *number > 0);
                let fixed = first_nonzero.map_or(if given == 0 { 3 } else { given }, |index| index + 1);
                version >= bound && leading(fixed).is_eq()
            }
        }
    }
}

/// A range such as `>=1.2 <2 || ^3.1`, `1.x` or `1.2 - 1.4`.
#[derive(Clone, Debug)]
pub struct Constraint(Vec<Vec<Comparison>>);

impl FromStr for Constraint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |part| comparisons(part).ok_or_else(|| format!("improper constraint: {part:?}"));
        text.split("||").map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Constraint {
    /// A prerelease matches only an alternative that names one.
    pub fn matches(&self, version: &Version) -> bool {
        self.0.iter().any(|all| {
            let names_prerelease = all.iter().any(|Comparison(_, bound)| !bound.version.prerelease.is_empty());
            (version.prerelease.is_empty() || names_prerelease) && all.iter().all(|one| one.matches(version))
        })
    }
}

/// Whether both texts are valid, and the version is in the range.
pub fn satisfies(version: &str, range: &str) -> bool {
    matches!((version.parse(), range.parse::<Constraint>()), (Ok(version), Ok(range)) if range.matches(&version))
}

fn comparisons(text: &str) -> Option<Vec<Comparison>> {
    fn pattern(text: &str) -> Option<(Pattern, &str)> {
        let text = text.trim_start();
        let (word, rest) = text.split_at(text.find(|c: char| c == ',' || c.is_whitespace()).unwrap_or(text.len()));
        Some((Pattern::parse(word)?, rest.trim_start()))
    }
    let (mut all, mut rest) = (Vec::new(), text.trim_start());
    loop {
        let operator = OPERATORS.iter().find_map(|(sign, operator)| Some((*operator, rest.strip_prefix(sign)?)));
        let (first, after) = pattern(operator.map_or(rest, |(_, after)| after))?;
        rest = after;
        if let Some(after) = rest.strip_prefix("- ").filter(|_| operator.is_none()) {
            let (last, after) = pattern(after)?;
            rest = after;
            all.extend([Comparison(Operator::AtLeast, first), Comparison(Operator::AtMost, last)]);
        } else {
            all.push(Comparison(operator.map_or(Operator::Equal, |(operator, _)| operator), first));
        }
        if rest.is_empty() {
            return Some(all);
        }
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_by_precedence() {
        let ascending = ["0.9", "1.0.0-2", "1.0.0-10", "1.0.0-alpha", "1.0.0-alpha.1", "1.0.0-beta", "v1", "1.0.1+x"];
        let versions = ascending.map(|text| text.parse::<Version>().unwrap());
        assert!(versions.is_sorted_by(|a, b| a < b));
        for invalid in ["", "1.x", "1.2.3.4", "1.0.0-", "1.0.0-01", "latest", " 1"] {
            assert!(invalid.parse::<Version>().is_err(), "{invalid}");
        }
    }

    #[test]
    fn ranges_hold_what_they_say() {
        for (range, inside, outside) in [
            ("1.2.x", "1.2.9", "1.3.0"),
            ("~1.2.3", "1.2.9", "1.3.0"),
            ("^1.2", "1.9.0", "2.0.0"),
            ("^0.2.3", "0.2.4", "0.3.0"),
            (">1.2", "1.3.0", "1.2.9"),
            ("<= 1.2", "1.2.9", "1.3.0"),
            (">=1.21-0", "v1.31.4-eks-1", "1.20.0"),
            (">=1.21", "1.31.4", "1.31.4-eks-1"),
            (">= 1.21-0, < 1.33", "1.31.4-eks-1", "1.33.0"),
            ("1.2 - 1.4 || 3", "1.4.7", "2.0.0"),
            ("*", "0.0.1", "1.0.0-rc"),
        ] {
            assert!(satisfies(inside, range) && !satisfies(outside, range), "{range}");
        }
        for invalid in ["", ">=", "1.2,", "latest", ">=1 ||"] {
            assert!(invalid.parse::<Constraint>().is_err(), "{invalid}");
        }
    }
}
