//! Resource quantities (`500m`, `1.5Gi`, `12e6`), read, compared and printed as Kubernetes does.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::diagnostic::Text;

const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// From 10^-9 upwards, in steps of a thousand.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const NANO: i64 = -9;
const MILLI: i64 = -3;
/// Digits beyond these are rounded away, which leaves room for any suffix in an `i128`.
const MAX_DIGITS: usize = 36;

/// `digits` × 10^`exponent`. Equality and order are by amount, so `1Gi` equals `1024Mi`.
#[derive(Clone, Debug)]
pub struct Quantity {
    digits: i128,
    exponent: i64,
    notation: Notation,
    /// Whether Kubernetes holds the number in 64 bits. Only such a quantity converts to an integer.
    fits_i64: bool,
    /// The text as written, where the server takes it to be canonical and keeps it.
    original_text: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Notation {
    Decimal,
    Binary,
    Exponent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QuantityError;

impl fmt::Display for QuantityError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("expected a quantity such as 500m, 2 or 1.5Gi")
    }
}

impl std::error::Error for QuantityError {}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (written_whole, rest) = split_digits(unsigned);
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let whole = Some(written_whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
        let (notation, power) = read_suffix(suffix).ok_or(QuantityError)?;
        let binary = notation == Notation::Binary;
        let mut exponent = if binary { 0 } else { power } - fraction.len() as i64;
        let fits_i64 = if binary {
            fraction.is_empty() && whole.len() as i64 + power * 3 <= 14
        } else {
            whole.len() + fraction.len() <= 18 && exponent >= NANO
        };
        if text.is_empty() || (!fits_i64 && written_whole.is_empty() && fraction.is_empty()) {
            return Err(QuantityError);
        }

        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        let (head, tail) = significant.split_at(significant.len().min(if binary { 19 } else { MAX_DIGITS }));
        let mut digits = head.parse::<i128>().unwrap_or(0) + i128::from(tail.bytes().any(|digit| digit != b'0'));
        exponent += tail.len() as i64;
        let canonical =
            if binary { digits % 8 != 0 } else { exponent % 3 == 0 && !all.ends_with("000") && whole != "0" };
        if binary {
            digits <<= 10 * power;
        }
        if exponent < NANO {
            let divisor = power_of_ten(NANO - exponent).unwrap_or(i128::MAX);
            (digits, exponent) = (digits / divisor + i128::from(digits % divisor != 0), NANO);
        }
        let mut quantity =
            Self { digits, exponent, notation, fits_i64, original_text: (fits_i64 && canonical).then(|| text.into()) };
        if binary && quantity > Self::from(i64::MAX) {
            (quantity.digits, quantity.exponent) = (i64::MAX.into(), 0);
        }
        quantity.digits *= if text.starts_with('-') { -1 } else { 1 };
        Ok(quantity)
    }
}

/// The notation, and the power of 1024 or of ten.
fn read_suffix(suffix: &str) -> Option<(Notation, i64)> {
    let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|index| index as i64);
    position(&DECIMAL_SUFFIXES)
        .map(|index| (Notation::Decimal, NANO + 3 * index))
        .or_else(|| Some((Notation::Binary, position(&BINARY_SUFFIXES)?)))
        .or_else(|| Some((Notation::Exponent, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into())))
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn power_of_ten(power: i64) -> Option<i128> {
    10_i128.checked_pow(power.try_into().ok()?)
}

impl From<i64> for Quantity {
    fn from(value: i64) -> Self {
        Self { digits: value.into(), exponent: 0, notation: Notation::Exponent, fits_i64: true, original_text: None }
    }
}

impl Quantity {
    /// The amount, if Kubernetes takes it for an integer: `1k` is one, while `1000m` and `1.5Gi` are not.
    pub fn as_i64(&self) -> Option<i64> {
        self.digits_at(0).filter(|_| self.fits_i64)?.try_into().ok()
    }

    pub fn as_f64(&self) -> f64 {
        self.digits as f64 * 10_f64.powi(self.exponent.clamp(-400, 400) as i32)
    }

    pub fn signum(&self) -> i64 {
        self.digits.signum() as i64
    }

    pub fn negated(&self) -> Self {
        Self { digits: self.digits.saturating_neg(), original_text: None, ..*self }
    }

    /// Rounded away from zero to a multiple of `1m`.
    pub fn in_whole_millis(self) -> Self {
        if self.exponent >= MILLI {
            return self;
        }
        let divisor = power_of_ten(MILLI - self.exponent).unwrap_or(i128::MAX);
        let digits = self.digits / divisor + (self.digits % divisor).signum();
        Self { digits, exponent: MILLI, original_text: None, ..self }
    }

    pub fn plus(&self, other: &Self) -> Self {
        let fits_i64 = self.fits_i64 && other.fits_i64;
        if self.digits == 0 || other.digits == 0 {
            return Self { fits_i64, original_text: None, ..*if other.digits == 0 { self } else { other } };
        }
        let exponent = self.exponent.min(other.exponent);
        match self.digits_at(exponent).zip(other.digits_at(exponent)).and_then(|(a, b)| a.checked_add(b)) {
            Some(digits) => Self {
                digits,
                exponent,
                fits_i64: fits_i64 && i64::try_from(digits).is_ok(),
                original_text: None,
                ..*self
            },
            // The smaller amount lies beyond the digits that are kept.
            None => Self {
                fits_i64: false,
                original_text: None,
                ..*if self.exponent > other.exponent { self } else { other }
            },
        }
    }

    /// The digits of the same amount at a lower exponent.
    fn digits_at(&self, exponent: i64) -> Option<i128> {
        self.digits.checked_mul(power_of_ten(self.exponent - exponent)?)
    }

    /// The digits and exponent with every factor of ten moved into the exponent.
    fn reduced(&self) -> (i128, i64) {
        let (mut digits, mut exponent) = (self.digits, self.exponent);
        while digits != 0 && digits % 10 == 0 {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        (digits, exponent)
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        let scaled = |q: &Self| q.digits_at(exponent).unwrap_or(q.digits.signum() * i128::MAX);
        scaled(self).cmp(&scaled(other))
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Quantity {}

/// The form in which the server stores a quantity of a built-in kind: `0.5` becomes `500m`.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (digits, exponent) = self.reduced();
        if self.original_text.is_some() || digits == 0 {
            return f.write_str(self.original_text.as_deref().unwrap_or("0"));
        }
        let whole = power_of_ten(exponent).and_then(|power| digits.checked_mul(power));
        if let Some(whole) = whole.filter(|whole| self.notation == Notation::Binary && whole.unsigned_abs() >= 1024) {
            let power = (whole.trailing_zeros() as usize / 10).min(BINARY_SUFFIXES.len() - 1);
            return write!(f, "{}{}", whole >> (10 * power), BINARY_SUFFIXES[power]);
        }
        let zeros = exponent.rem_euclid(3);
        let exponent = exponent - zeros;
        write!(f, "{digits}{}", "0".repeat(zeros as usize))?;
        match DECIMAL_SUFFIXES.get(((exponent - NANO) / 3) as usize) {
            Some(suffix) if self.notation != Notation::Exponent || exponent == 0 => f.write_str(suffix),
            _ => write!(f, "e{exponent}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn quantity(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn prints_the_canonical_form() {
        for (text, canonical) in [
            ("0.5", "500m"),
            ("1000m", "1"),
            ("1.5Gi", "1536Mi"),
            ("1024Mi", "1Gi"),
            ("0.5Ki", "512"),
            ("12000", "12k"),
            ("1e4", "10e3"),
            ("-0.1n", "-1n"),
            ("9Ei", "9223372036854775807"),
            ("0Gi", "0"),
        ] {
            assert_eq!(quantity(text).to_string(), canonical, "{text}");
        }
        for text in ["", "1K", "1 Gi", "1GB", "1e", "1.2.3", "1e1.5", "--1"] {
            assert_eq!(text.parse::<Quantity>(), Err(QuantityError), "{text}");
        }
    }

    #[test]
    fn compares_and_adds_amounts() {
        assert_eq!(quantity("1Gi"), quantity("1073741824"));
        assert!(quantity("1e100") > quantity("8Ei") && quantity("-1e100") < quantity("1n"));
        assert_eq!(quantity("50k").plus(&quantity("20").negated()).as_i64(), Some(49_980));
        assert_eq!(quantity("1000m").as_i64(), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_canonical_form_keeps_the_amount(
            text in r"-?[0-9]{1,45}(\.[0-9]{0,45})?([KMGTPE]i|[numkMGTPE]|e-?[0-9]{1,9})?"
        ) {
            let read = quantity(&text);
            prop_assert_eq!(&quantity(&read.to_string()), &read);
            prop_assert_eq!(read.plus(&read.negated()).signum(), 0);
        }
    }
}
