//! Integers and floats as Go writes them.

use super::{Printer, Spec, zero_extended};

/// Past this, a float's digits are all zeros. Rust's formatter takes no precision above 65,535.
pub(super) const MOST_DIGITS: usize = 1100;

/// The shortest text that reads back as the same finite float, with an exponent when that is below
/// -4 or at least `exponent_from`.
pub fn general(value: f64, exponent_from: i32) -> String {
    let text = scientific(value, None);
    if (-4..exponent_from).contains(&exponent_of(&text)) { value.to_string() } else { text }
}

/// `%e` of a finite float: `1.5e+06`.
pub fn scientific(value: f64, precision: Option<usize>) -> String {
    let text =
        precision.map_or_else(|| format!("{value:e}"), |precision| format!("{value:.*e}", precision.min(MOST_DIGITS)));
    let mantissa = text.split('e').next().unwrap_or_default();
    format!("{mantissa}{}e{:+03}", excess_zeros(precision.unwrap_or(0)), exponent_of(&text))
}

fn fixed(value: f64, precision: usize) -> String {
    format!("{value:.*}{}", precision.min(MOST_DIGITS), excess_zeros(precision))
}

fn excess_zeros(precision: usize) -> String {
    "0".repeat(precision.saturating_sub(MOST_DIGITS))
}

fn exponent_of(scientific: &str) -> i32 {
    scientific.rsplit('e').next().and_then(|exponent| exponent.parse().ok()).unwrap_or(0)
}

fn split_exponent(text: &str, marker: char) -> (&str, &str) {
    text.split_at(text.find(marker).unwrap_or(text.len()))
}

/// `%.Ng`
fn significant(value: f64, digits: usize) -> String {
    let digits = digits.clamp(1, MOST_DIGITS);
    let mut text = scientific(value, Some(digits - 1));
    let exponent = exponent_of(&text);
    if (-4..digits as i32).contains(&exponent) {
        text = fixed(value, (digits as i32 - 1 - exponent) as usize);
    }
    let (mantissa, exponent) = split_exponent(&text, 'e');
    let mantissa = if mantissa.contains('.') { mantissa.trim_end_matches('0').trim_end_matches('.') } else { mantissa };
    format!("{mantissa}{exponent}")
}

/// The integer and the power of two whose product is the float.
fn binary_parts(magnitude: f64) -> (u64, i32) {
    let (exponent, fraction) = ((magnitude.to_bits() >> 52) as i32, magnitude.to_bits() & ((1 << 52) - 1));
    if exponent == 0 { (fraction, -1074) } else { (fraction | 1 << 52, exponent - 1075) }
}

/// `%x`: `0x1.8p+00`.
fn hexadecimal(magnitude: f64, precision: Option<usize>) -> String {
    let (mut mantissa, mut exponent) = binary_parts(magnitude);
    let shift = mantissa.leading_zeros() - 11;
    (mantissa, exponent) = if mantissa == 0 { (0, 0) } else { (mantissa << shift, exponent + 52 - shift as i32) };
    if let Some(dropped) = precision.filter(|precision| *precision < 13).map(|precision| 4 * (13 - precision)) {
        // Rounds half to even.
        mantissa = (mantissa + (1 << (dropped - 1)) - 1 + (mantissa >> dropped & 1)) >> dropped << dropped;
        if mantissa >> 53 == 1 {
            (mantissa, exponent) = (mantissa >> 1, exponent + 1);
        }
    }
    let fraction = format!("{:013x}", mantissa & ((1 << 52) - 1));
    let fraction = fraction.trim_end_matches('0');
    let zeros = "0".repeat(precision.unwrap_or(0).saturating_sub(fraction.len()));
    let point = if fraction.is_empty() && zeros.is_empty() { "" } else { "." };
    format!("0x{}{point}{fraction}{zeros}p{exponent:+03}", mantissa >> 52)
}

/// The `#` flag: always a point, and zeros up to `digits` significant ones.
fn with_point(text: &str, marker: char, digits: usize) -> String {
    let (mantissa, exponent) = split_exponent(text, marker);
    let present = if mantissa == "0" { 1 } else { mantissa.replace('.', "").trim_start_matches('0').len() };
    let point = if mantissa.contains('.') { "" } else { "." };
    format!("{mantissa}{point}{}{exponent}", "0".repeat(digits.saturating_sub(present)))
}

impl Spec {
    fn sign(self, is_negative: bool) -> &'static str {
        match (is_negative, self.plus, self.space) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    /// The length to which zeros extend the digits after a sign.
    fn zero_filled(self, sign: &str) -> usize {
        if self.zero && !self.minus { self.width.saturating_sub(sign.len()) } else { 0 }
    }
}

impl Printer {
    pub(super) fn integer(&mut self, value: i64, verb: char) {
        let (spec, magnitude) = (self.spec, value.unsigned_abs());
        if value == 0 && spec.precision == Some(0) {
            return self.pad_with(b' ', b"");
        }
        let sign = spec.sign(value < 0);
        let (digits, prefix) = match verb {
            'b' => (format!("{magnitude:b}"), "0b"),
            'o' | 'O' => (format!("{magnitude:o}"), "0"),
            'x' => (format!("{magnitude:x}"), "0x"),
            'X' => (format!("{magnitude:X}"), "0X"),
            _ => (magnitude.to_string(), ""),
        };
        let digits = zero_extended(digits, spec.precision.unwrap_or(spec.zero_filled(sign)));
        let prefix = if spec.sharp && !(prefix == "0" && digits.starts_with('0')) { prefix } else { "" };
        self.pad_with(b' ', [sign, if verb == 'O' { "0o" } else { "" }, prefix, &digits].concat().as_bytes());
    }

    pub(super) fn float(&mut self, value: f64, verb: char) {
        let (spec, magnitude) = (self.spec, value.abs());
        let sign = spec.sign(value.is_sign_negative() && !value.is_nan());
        if !value.is_finite() {
            let parts = if value.is_nan() { [sign, "NaN"] } else { [if sign.is_empty() { "+" } else { sign }, "Inf"] };
            return self.pad_with(b' ', parts.concat().as_bytes());
        }
        let mut text = match verb {
            'e' | 'E' => scientific(magnitude, spec.precision.or(Some(6))),
            'f' | 'F' => fixed(magnitude, spec.precision.unwrap_or(6)),
            'x' | 'X' => hexadecimal(magnitude, spec.precision),
            'b' => format!("{}p{:+}", binary_parts(magnitude).0, binary_parts(magnitude).1),
            _ => spec.precision.map_or_else(|| general(magnitude, 6), |digits| significant(magnitude, digits)),
        };
        if spec.sharp && verb != 'b' {
            let digits = if matches!(verb, 'v' | 'g' | 'G' | 'x') { spec.precision.unwrap_or(6) } else { 0 };
            text = with_point(&text, if matches!(verb, 'x' | 'X') { 'p' } else { 'e' }, digits);
        }
        if verb.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        self.pad_with(b' ', [sign, &zero_extended(text, spec.zero_filled(sign))].concat().as_bytes());
    }
}
