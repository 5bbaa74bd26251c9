//! The cost of a function call: an estimate from the sizes that a schema allows, and the actual cost from its
//! arguments.

use super::Failure;
use super::cost_tracker::CostTracker;
use super::value::CelValue;

/// The cost of reading one character of a text, and of one character of a regular expression.
const PER_CHARACTER: f64 = 0.1;
const PER_PATTERN_CHARACTER: f64 = 0.25;
/// What the estimate assumes of an address in bytes, and of the regular expression behind a named format.
const ADDRESS_BYTES: u64 = 16;
const FORMAT_PATTERN_LENGTH: u64 = 128;

/// The formula for a function. Sizes are those of the first argument, unless said otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CostFormula {
    Unit,
    /// `dyn`: one unit, and the result is the argument.
    Identity,
    /// `or` and `orValue`: the second argument is evaluated only if needed.
    Fallback,
    IndexList,
    IndexMap,
    /// `in`, on a list.
    Membership,
    Equal,
    /// Reads the shorter of two values.
    Compare,
    JoinTexts,
    JoinLists,
    /// One pass over a text.
    Read,
    ReadTwice,
    /// One pass, with a result no longer than the text.
    Rewrite,
    ParseUrl,
    Encode,
    Decode,
    Quote,
    Replace,
    Split,
    Join,
    /// `startsWith` and `endsWith`.
    Affix,
    Contains,
    Match,
    Find,
    /// One pass over a list, or over a text for `indexOf`.
    Traverse,
    /// Each item of one list against each of another, so many times.
    Pairs(u64),
    /// `containsIP` and `containsCIDR`; a second argument that is a string is also parsed.
    CoversAddress,
    CoversNetwork,
    Validate,
}

/// Bounds on the length of a text, a list or a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub min: u64,
    pub max: u64,
}

impl Size {
    pub const UNKNOWN: Self = Self::up_to(u64::MAX);

    pub const fn exactly(size: u64) -> Self {
        Self { min: size, max: size }
    }

    pub const fn up_to(max: u64) -> Self {
        Self { min: 0, max }
    }

    pub fn either(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    fn plus(self, other: Self) -> Self {
        Self { min: self.min.saturating_add(other.min), max: self.max.saturating_add(other.max) }
    }
}

/// What the estimator knows of a call's arguments.
pub struct Bounds {
    pub sizes: [Option<Size>; 3],
    /// If the first argument is a list: the size of an item, and whether the items are texts.
    pub item: Option<(Size, bool)>,
    /// The last argument, if it is the third and an integer literal.
    pub limit: Option<i64>,
    pub parses_second: bool,
}

/// In floating point, as on the server, so that it rounds alike.
fn scale(size: u64, factor: f64) -> u64 {
    (size as f64 * factor).ceil() as u64
}

pub fn read(size: u64) -> u64 {
    scale(size, PER_CHARACTER)
}

fn read_twice(size: u64) -> u64 {
    scale(size, 2.0 * PER_CHARACTER)
}

fn search(text: u64, pattern: u64) -> u64 {
    read(text.saturating_add(1)).saturating_mul(scale(pattern, PER_PATTERN_CHARACTER))
}

impl CostFormula {
    /// The most that the call can cost without its arguments, and the size of its result where that follows.
    pub fn estimate(self, bounds: &Bounds) -> (u64, Option<Size>) {
        let [first, second, third] = bounds.sizes.map(|size| size.unwrap_or(Size::exactly(0)));
        let parse_second = if bounds.parses_second { read(second.max) } else { 0 };
        match self {
            Self::Unit | Self::Identity | Self::Fallback | Self::IndexList | Self::IndexMap => (1, None),
            Self::Membership => (second.max, None),
            Self::Equal | Self::Compare => (read(first.max.min(second.max)), None),
            Self::JoinTexts => (read(first.plus(second).max), Some(first.plus(second))),
            Self::JoinLists => (1, Some(first.plus(second))),
            Self::Read => (read(first.max), None),
            Self::ReadTwice => (read_twice(first.max), None),
            Self::Rewrite | Self::ParseUrl => (read(first.max), Some(first)),
            // An unknown size wraps around on the server too.
            Self::Encode => (read(first.max), Some(Size { max: first.max.wrapping_mul(4), ..first })),
            Self::Decode => (read(first.max), Some(Size { min: first.min / 4, ..first })),
            Self::Quote => {
                let size = Size { min: first.min.wrapping_add(2), max: first.max.wrapping_mul(2).wrapping_add(2) };
                (read(first.max), Some(size))
            }
            Self::Replace => (read_twice(first.max), Some(Size::up_to(longest_replacement(first.max, second, third)))),
            Self::Split => {
                (read_twice(first.max), Some(Size::up_to(bounds.limit.map_or(first.max, i64::cast_unsigned))))
            }
            Self::Join => {
                let items = bounds.item.map_or(0, |(item, _)| first.max.saturating_mul(item.max));
                let length = items.saturating_add(second.max.saturating_mul(first.max.saturating_sub(1)));
                (read(length), Some(Size::up_to(length)))
            }
            Self::Affix => (read(second.max), None),
            Self::Contains => (read(first.max).saturating_mul(read(second.max)), None),
            Self::Match => (search(first.max, second.max), None),
            Self::Find => (search(first.max, second.max), Some(Size::up_to(first.max))),
            Self::Traverse => match bounds.item {
                Some((item, true)) => (first.max.saturating_mul(1 + read(item.max)), None),
                Some((_, false)) => (first.max, None),
                None => (read(first.max), None),
            },
            Self::Pairs(times) => (first.max.saturating_mul(second.max).saturating_mul(times).saturating_add(1), None),
            Self::CoversAddress => (read(2 * ADDRESS_BYTES) + parse_second, None),
            Self::CoversNetwork => (read(2 * ADDRESS_BYTES) + read(ADDRESS_BYTES) + 1 + parse_second, None),
            Self::Validate => {
                (read(second.max).saturating_mul(scale(FORMAT_PATTERN_LENGTH, PER_PATTERN_CHARACTER)), None)
            }
        }
    }

    pub fn actual(self, arguments: &[CelValue<'_>], tracker: &CostTracker) -> Result<u64, Failure> {
        let size = |position: usize| arguments.get(position).map_or(0, CelValue::charged_size);
        let parse_second = || if let [_, CelValue::String(_)] = arguments { read(size(1)) } else { 0 };
        Ok(match self {
            Self::Fallback => 0,
            Self::Unit | Self::Identity | Self::IndexList | Self::IndexMap | Self::JoinLists => 1,
            Self::Membership => size(1),
            Self::Equal | Self::Compare => read(size(0).min(size(1))),
            Self::JoinTexts => read(size(0) + size(1)),
            Self::Read | Self::Rewrite | Self::ParseUrl | Self::Encode | Self::Decode | Self::Quote | Self::Affix => {
                read(size(0))
            }
            Self::ReadTwice | Self::Replace | Self::Split | Self::Join => read_twice(size(0)),
            Self::Contains => read(size(0)).saturating_mul(read(size(1))),
            Self::Match | Self::Find => search(size(0), size(1)),
            Self::Traverse => arguments.first().map_or(Ok(0), |first| traversal(first, tracker))?,
            Self::Pairs(times) => 1 + size(0) * size(1) * times,
            Self::CoversAddress => read(2 * size(0)) + parse_second(),
            Self::CoversNetwork => read(2 * size(0)) + read(size(0)) + 1 + parse_second(),
            Self::Validate => match arguments {
                [CelValue::Format(format), _] => search(size(1), format.pattern_length),
                _ => 1,
            },
        })
    }
}

fn longest_replacement(text: u64, old: Size, new: Size) -> u64 {
    match old.min {
        0 => text.saturating_add(1).saturating_mul(new.max).saturating_add(text),
        shortest if new.max <= shortest => text,
        shortest => ((text as f64 / shortest as f64).ceil() as u64).saturating_mul(new.max),
    }
}

fn traversal(value: &CelValue<'_>, tracker: &CostTracker) -> Result<u64, Failure> {
    let inner = |value: Result<CelValue<'_>, Failure>| value.map_or(Ok(1), |value| traversal(&value, tracker));
    tracker.work(1)?;
    match value {
        CelValue::String(text) => Ok((text.len() as f64 * PER_CHARACTER) as u64),
        CelValue::Bytes(bytes) => Ok((bytes.len() as f64 * PER_CHARACTER) as u64),
        CelValue::List(list) => list.iter().map(inner).sum(),
        CelValue::Map(map) => map.entries().flat_map(|(key, value)| [Ok(key), value]).map(inner).sum(),
        _ => Ok(1),
    }
}
