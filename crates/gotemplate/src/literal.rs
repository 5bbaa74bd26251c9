//! Go's syntax for numbers and quoted strings.

use plimsoll_core::yaml::scalar::split_radix;

/// An integer with an optional sign, base prefix and underscores; a leading zero means octal.
pub fn integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = split_radix(unsigned);
    if digits.starts_with('+') || !underscores_separate_digits(unsigned) {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(&digits.replace('_', ""), radix).ok()?);
    (if text.starts_with('-') { -magnitude } else { magnitude }).try_into().ok()
}

/// A decimal or hexadecimal float, an infinity or NaN. One that overflows is refused.
pub fn float(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if unsigned.starts_with(['+', '-']) || !underscores_separate_digits(unsigned) {
        return None;
    }
    let plain = unsigned.replace('_', "").to_ascii_lowercase();
    let magnitude = match plain.strip_prefix("0x") {
        Some(digits) => hexadecimal_float(digits)?,
        None => plain.parse().ok()?,
    };
    let overflowed = magnitude.is_infinite() && !plain.starts_with('i');
    (!overflowed).then_some(if text.starts_with('-') { -magnitude } else { magnitude })
}

fn hexadecimal_float(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    Some(digits as f64 * 2f64.powi(exponent.parse::<i32>().ok()?.checked_sub(4 * i32::try_from(fraction.len()).ok()?)?))
}

fn underscores_separate_digits(text: &str) -> bool {
    let bytes = text.as_bytes();
    let is_hexadecimal = matches!(bytes, [b'0', b'x' | b'X', ..]);
    let has_prefix = is_hexadecimal || matches!(bytes, [b'0', b'o' | b'O' | b'b' | b'B', ..]);
    let is_digit = |at: usize| {
        bytes.get(at).is_some_and(|byte| byte.is_ascii_digit() || is_hexadecimal && byte.is_ascii_hexdigit())
    };
    text.match_indices('_').all(|(at, _)| at > 0 && (is_digit(at - 1) || at == 2 && has_prefix) && is_digit(at + 1))
}

enum Unit {
    Char(char),
    Byte(u8),
}

/// The bytes that the inside of a `"…"` stands for.
pub fn string(inside: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::with_capacity(inside.len()), inside);
    while !rest.is_empty() {
        match unit(&mut rest, '"')? {
            Unit::Char(c) => bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
            Unit::Byte(byte) => bytes.push(byte),
        }
    }
    Some(bytes)
}

/// The code point that the inside of a `'…'` stands for.
pub fn character(mut inside: &str) -> Option<u32> {
    let code = match unit(&mut inside, '\'')? {
        Unit::Char(c) => c.into(),
        Unit::Byte(byte) => byte.into(),
    };
    inside.is_empty().then_some(code)
}

fn unit(rest: &mut &str, quote: char) -> Option<Unit> {
    let mut chars = rest.chars();
    let first = chars.next()?;
    let escape = if first == '\\' { Some(chars.next()?) } else { None };
    let mut digits =
        |count, radix| (0..count).try_fold(0, |code: u32, _| Some(code * radix + chars.next()?.to_digit(radix)?));
    let unit = match escape {
        None => Unit::Char(first),
        Some('x') => Unit::Byte(digits(2, 16)? as u8),
        Some('u') => Unit::Char(char::from_u32(digits(4, 16)?)?),
        Some('U') => Unit::Char(char::from_u32(digits(8, 16)?)?),
        Some(high @ '0'..='3') => Unit::Byte((high.to_digit(8)? * 64 + digits(2, 8)?) as u8),
        Some(c) if c == quote || c == '\\' => Unit::Char(c),
        Some(c) => Unit::Byte(b"\x07\x08\t\n\x0b\x0c\r"["abtnvfr".find(c)?]),
    };
    *rest = chars.as_str();
    Some(unit)
}
