//! Base64, base32 and checksums.

use data_encoding::{BASE32, BASE64, Encoding, HEXLOWER};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::Param::Str;
use super::{Function, GoValue};

pub static FUNCTIONS: &[Function] = &[
    Function::new("b64enc", &[Str], |call| Ok(BASE64.encode(call.bytes(0)).into())),
    Function::new("b32enc", &[Str], |call| Ok(BASE32.encode(call.bytes(0)).into())),
    Function::new("b64dec", &[Str], |call| Ok(or_message("base64", decode_base64(call.bytes(0))))),
    Function::new("b32dec", &[Str], |call| Ok(or_message("base32", decode_base32(call.bytes(0))))),
    Function::new("sha1sum", &[Str], |call| Ok(HEXLOWER.encode(&Sha1::digest(call.bytes(0))).into())),
    Function::new("sha256sum", &[Str], |call| Ok(HEXLOWER.encode(&Sha256::digest(call.bytes(0))).into())),
    Function::new("sha512sum", &[Str], |call| Ok(HEXLOWER.encode(&Sha512::digest(call.bytes(0))).into())),
    Function::new("adler32sum", &[Str], |call| Ok(adler2::adler32_slice(call.bytes(0)).to_string().into())),
];

/// Sprig returns Go's error message in place of the data, and charts test for it.
fn or_message(name: &str, decoded: Result<Vec<u8>, usize>) -> GoValue {
    decoded.map_or_else(|offset| format!("illegal {name} data at input byte {offset}").into(), GoValue::from)
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// Decodes as Go does, past line ends. On failure it gives the offset that Go reports.
pub fn decode_base64(text: &[u8]) -> Result<Vec<u8>, usize> {
    let is_symbol = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    let end = text.iter().position(|byte| !is_symbol(byte) && !is_line_end(byte)).unwrap_or(text.len());
    let symbols: Vec<u8> = text[..end].iter().copied().filter(is_symbol).collect();
    let mut after = text.iter().enumerate().skip(end).filter(|(_, byte)| !is_line_end(byte));
    match (symbols.len() % 4, after.next()) {
        (0, None) | (3, Some((_, b'='))) => {}
        (partial, None) => return Err(text.len() - partial),
        (2, Some((_, b'='))) => match after.next() {
            Some((_, b'=')) => {}
            next => return Err(next.map_or(text.len(), |(offset, _)| offset - 1)),
        },
        (_, Some((offset, _))) => return Err(offset),
    }
    after.next().map_or_else(|| Ok(decode_symbols(&BASE64, &symbols)), |(offset, _)| Err(offset))
}

fn decode_base32(text: &[u8]) -> Result<Vec<u8>, usize> {
    let text: Vec<u8> = text.iter().copied().filter(|byte| !is_line_end(byte)).collect();
    let end = text.iter().position(|byte| !matches!(byte, b'A'..=b'Z' | b'2'..=b'7')).unwrap_or(text.len());
    let (partial, padding) = (end % 8, &text[end..]);
    match padding {
        [] if partial > 0 => return Err(end - partial),
        [] => {}
        [b'=', ..] if partial >= 2 && padding.len() <= 8 => {
            let needed = padding.get(..8 - partial).ok_or(text.len())?;
            if let Some(wrong) = needed.iter().position(|byte| *byte != b'=') {
                return Err(end + wrong - 1);
            } else if matches!(partial, 3 | 6) {
                return Err(end);
            }
        }
        _ => return Err(end),
    }
    Ok(decode_symbols(&BASE32, &text[..end]))
}

/// Decodes symbols that are known to be valid. Go does not mind stray bits in the last one.
fn decode_symbols(encoding: &Encoding, symbols: &[u8]) -> Vec<u8> {
    let mut lenient = encoding.specification();
    (lenient.padding, lenient.check_trailing_bits) = (None, false);
    lenient.encoding().ok().and_then(|lenient| lenient.decode(symbols).ok()).unwrap_or_default()
}
