//! Durations as Go reads and prints them (`1h30m`), counted in nanoseconds.

pub const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DurationError {
    Invalid,
    MissingUnit,
    UnknownUnit(String),
}

impl std::fmt::Display for DurationError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Invalid => f.write_str("expected a duration such as 300s or 1h30m"),
            Self::MissingUnit => f.write_str("a duration needs a unit: ns, us, ms, s, m or h"),
            Self::UnknownUnit(unit) => write!(f, "unknown unit `{unit}`; a duration has ns, us, ms, s, m or h"),
        }
    }
}

impl std::error::Error for DurationError {}

pub fn parse(text: &str) -> Result<i64, DurationError> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    match rest {
        "" => return Err(DurationError::Invalid),
        "0" => return Ok(0),
        _ => {}
    }
    let mut total = 0_i128;
    while !rest.is_empty() {
        let (whole, after) = split_while(rest, |c| c.is_ascii_digit());
        let (fraction, after) = after.strip_prefix('.').map_or(("", after), |s| split_while(s, |c| c.is_ascii_digit()));
        let (unit, after) = split_while(after, |c| c != '.' && !c.is_ascii_digit());
        if whole.is_empty() && fraction.is_empty() {
            return Err(DurationError::Invalid);
        }
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            "" => return Err(DurationError::MissingUnit),
            _ => return Err(DurationError::UnknownUnit(unit.into())),
        };
        let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().map_err(|_| DurationError::Invalid)? };
        let fraction = &fraction[..fraction.len().min(18)];
        let part = fraction.parse::<f64>().unwrap_or(0.0) * (unit as f64 / 10_f64.powi(fraction.len() as i32));
        total = total.saturating_add(i128::from(whole) * i128::from(unit) + part as i128);
        rest = after;
    }
    i64::try_from(if text.starts_with('-') { -total } else { total }).map_err(|_| DurationError::Invalid)
}

/// A schema's `format: duration`: Go's syntax, or else the sum of every number that has a unit, as in `2 weeks`.
pub fn parse_loose(text: &str) -> Option<i64> {
    const UNITS: [(&[&str], &str, i64); 8] = [
        (&["ns"], "nano", 1),
        (&["us", "µs"], "micro", 1_000),
        (&["ms"], "milli", 1_000_000),
        (&["s"], "sec", SECOND),
        (&["m"], "min", MINUTE),
        (&["h", "hr"], "hour", HOUR),
        (&["d"], "day", 24 * HOUR),
        (&["w", "wk"], "week", 7 * 24 * HOUR),
    ];
    if let Ok(exact) = parse(text) {
        return Some(exact);
    }
    let (mut total, mut rest) = (None::<i64>, text);
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let (digits, after) = split_while(&rest[start..], |c| c.is_ascii_digit());
        let (word, after) = split_while(after.trim_ascii_start(), |c| c.is_ascii_alphabetic() || c == 'µ');
        let word = word.to_ascii_lowercase();
        if let Some((.., unit)) =
            UNITS.iter().find(|(short, long, _)| short.contains(&&*word) || word.starts_with(long))
        {
            total = Some(total.unwrap_or(0).wrapping_add(digits.parse::<i64>().ok()?.wrapping_mul(*unit)));
        }
        rest = after;
    }
    total
}

/// `1h0m0s`, `1.5s`, `20ms`.
pub fn format(nanoseconds: i64) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let size = nanoseconds.unsigned_abs();
    let (minutes, seconds) = (size / MINUTE as u64, decimal(size % MINUTE as u64, 9));
    match size {
        0 => "0s".into(),
        1..1_000 => format!("{sign}{size}ns"),
        1_000..1_000_000 => format!("{sign}{}µs", decimal(size, 3)),
        1_000_000..1_000_000_000 => format!("{sign}{}ms", decimal(size, 6)),
        _ if minutes == 0 => format!("{sign}{seconds}s"),
        _ if minutes < 60 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}

/// `value` with a point before its last `places` digits, and no trailing zeros.
fn decimal(value: u64, places: usize) -> String {
    let unit = 10_u64.pow(places as u32);
    format!("{}.{:0places$}", value / unit, value % unit).trim_end_matches('0').trim_end_matches('.').into()
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn reads_and_prints_as_go_does() {
        for (text, printed) in
            [("90m", "1h30m0s"), ("-1.5s", "-1.5s"), (".5us", "500ns"), ("+0", "0s"), ("1.h1ms", "1h0m0.001s")]
        {
            assert_eq!(format(parse(text).unwrap()), printed);
        }
        assert_eq!([parse_loose("1 Week and 2d"), parse_loose("3 apples")], [Some(9 * 24 * HOUR), None]);
        assert_eq!(parse("3"), Err(DurationError::MissingUnit));
        assert_eq!(parse("1d"), Err(DurationError::UnknownUnit("d".into())));
        for text in ["", "-", "s", ".s", "2562048h"] {
            assert_eq!(parse(text), Err(DurationError::Invalid), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn what_is_printed_reads_back(nanoseconds: i64, shift in 0..63) {
            prop_assert_eq!(parse(&format(nanoseconds >> shift)), Ok(nanoseconds >> shift));
        }
    }
}
