//! Go's `fmt`: how a value prints under each verb. Callers pass only values that [`GoValue::measure`] accepted.

mod number;
mod printf;
mod quote;

use std::io::Write;

pub use number::{general, scientific};
pub use printf::printf;
pub use quote::{is_printable, quote};

use super::budget::MAX_TEXT;
use super::{GoStruct, GoValue, Str, types};

/// The value under `%v`.
pub fn plain(value: &GoValue) -> Str {
    let mut printer = Printer::default();
    printer.argument(value, 'v');
    printer.out.into()
}

/// Once `out` passes [`MAX_TEXT`] it is no longer padded, and the caller refuses it.
#[derive(Default)]
struct Printer {
    out: Vec<u8>,
    spec: Spec,
}

/// What stands between a `%` and its verb.
#[derive(Clone, Copy, Default)]
struct Spec {
    plus: bool,
    minus: bool,
    sharp: bool,
    space: bool,
    zero: bool,
    /// `%+v`
    field_names: bool,
    /// `%#v`
    go_syntax: bool,
    width: usize,
    precision: Option<usize>,
}

impl Printer {
    fn push(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn is_full(&self) -> bool {
        self.out.len() > MAX_TEXT
    }

    fn pad_with(&mut self, fill: u8, bytes: &[u8]) {
        let missing = match self.spec.width {
            0 => 0,
            width => width.saturating_sub(
                bytes.utf8_chunks().map(|chunk| chunk.valid().chars().count() + chunk.invalid().len()).sum(),
            ),
        };
        let (before, after) = if self.spec.minus { (0, missing) } else { (missing, 0) };
        self.out.extend(std::iter::repeat_n(fill, before));
        self.out.extend_from_slice(bytes);
        self.out.extend(std::iter::repeat_n(b' ', after));
    }

    fn pad(&mut self, bytes: impl AsRef<[u8]>) {
        self.pad_with(if self.spec.zero { b'0' } else { b' ' }, bytes.as_ref());
    }

    fn argument(&mut self, value: &GoValue, verb: char) {
        match (value, verb) {
            (GoValue::Nil | GoValue::Missing, 'v' | 'T') => self.pad(value.ty().name),
            (_, 'T') => self.string(value.ty().name.as_bytes(), 's'),
            (GoValue::Nil | GoValue::Missing, _) | (_, 'w' | 'p') => self.bad_verb(value, verb),
            (GoValue::Bytes(bytes), 'v') if self.spec.go_syntax => self.bytes("[]byte", bytes, verb),
            _ => self.value(value, verb),
        }
    }

    fn value(&mut self, value: &GoValue, verb: char) {
        if self.is_full() {
            return;
        }
        let is_textual = matches!(verb, 'v' | 's' | 'q' | 'x' | 'X');
        if let Some(display) = value.ty().display.filter(|_| is_textual && !self.spec.go_syntax) {
            return self.string(display(value).as_bytes(), verb);
        }
        match (value, verb) {
            (GoValue::Nil | GoValue::Missing, _) => {
                self.push(if self.spec.go_syntax { "interface {}(nil)" } else { "<nil>" })
            }
            (GoValue::Bool(value), 'v' | 't') => self.pad(if *value { "true" } else { "false" }),
            (GoValue::Int(number, ty), 'v') if self.spec.go_syntax && ty.name.starts_with('u') => {
                let spec = self.spec;
                self.spec.sharp = true;
                self.integer(*number, 'x');
                self.spec = spec;
            }
            (GoValue::Int(number, _), 'v' | 'd' | 'b' | 'o' | 'O' | 'x' | 'X') => self.integer(*number, verb),
            (GoValue::Int(number, _), 'c' | 'q' | 'U') => self.character(*number, verb),
            (GoValue::Float(number), 'v' | 'b' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'x' | 'X') => {
                self.float(*number, verb)
            }
            (GoValue::String(text), _) if is_textual => self.string(text.bytes(), verb),
            (GoValue::Bytes(bytes), 's' | 'q' | 'x' | 'X') => self.string(bytes.bytes(), verb),
            (GoValue::Bytes(bytes), _) => self.bytes(types::BYTES.name, bytes, verb),
            (GoValue::List(list), _) if self.spec.go_syntax && list.is_nil() => self.nil(value),
            (GoValue::Map(map), _) if self.spec.go_syntax && map.is_nil() => self.nil(value),
            (GoValue::List(list), _) => {
                self.enclose(list.ty().name, ["[", "]"], list.iter(), |printer, item| printer.value(item, verb))
            }
            (GoValue::Map(map), _) => {
                self.enclose(map.ty().name, ["map[", "]"], map.entries().iter(), |printer, (key, item)| {
                    printer.value(&key.clone().into(), verb);
                    printer.push(":");
                    printer.value(item, verb);
                })
            }
            (GoValue::Struct(fields), _) => self.fields(fields, verb),
            _ => self.bad_verb(value, verb),
        }
    }

    fn nil(&mut self, value: &GoValue) {
        self.push(value.ty().name);
        self.push("(nil)");
    }

    fn bytes(&mut self, type_name: &str, bytes: &Str, verb: char) {
        self.enclose(type_name, ["[", "]"], bytes.bytes().iter(), |printer, byte| {
            printer.value(&GoValue::byte(*byte), verb)
        });
    }

    fn fields(&mut self, fields: &GoStruct, verb: char) {
        let pointee = fields.ty.name.strip_prefix('*');
        self.push(if pointee.is_some() { "&" } else { "" });
        self.enclose(pointee.unwrap_or(fields.ty.name), ["{", "}"], fields.fields.iter(), |printer, field| {
            if printer.spec.field_names || printer.spec.go_syntax {
                printer.push(field.name);
                printer.push(":");
            }
            printer.value(&field.value, verb);
        });
    }

    fn enclose<T>(
        &mut self,
        type_name: &str,
        brackets: [&str; 2],
        items: impl Iterator<Item = T>,
        print: impl Fn(&mut Self, T),
    ) {
        let (type_name, [open, close], separator) =
            if self.spec.go_syntax { (type_name, ["{", "}"], ", ") } else { ("", brackets, " ") };
        self.push(type_name);
        self.push(open);
        for (index, item) in items.enumerate() {
            self.push(if index > 0 { separator } else { "" });
            print(self, item);
        }
        self.push(close);
    }

    /// `%!d(string=x)`
    fn bad_verb(&mut self, value: &GoValue, verb: char) {
        _ = write!(self.out, "%!{verb}(");
        match value {
            GoValue::Int(number, ty) => {
                _ = write!(self.out, "{}=", ty.name);
                self.integer(*number, 'd');
            }
            _ => self.typed(value),
        }
        self.push(")");
    }

    /// `string=x`
    fn typed(&mut self, value: &GoValue) {
        self.push(value.ty().name);
        if !value.is_nil() {
            self.push("=");
            self.value(value, 'v');
        }
    }

    fn string(&mut self, bytes: &[u8], verb: char) {
        if matches!(verb, 'x' | 'X') {
            return self.hexadecimal(bytes, verb);
        }
        let widths = bytes
            .utf8_chunks()
            .flat_map(|chunk| chunk.valid().chars().map(char::len_utf8).chain(chunk.invalid().iter().map(|_| 1)));
        let bytes = self.spec.precision.map_or(bytes, |characters| &bytes[..widths.take(characters).sum()]);
        match verb {
            'q' if self.spec.sharp && quote::fits_backquotes(bytes) => self.pad([b"`", bytes, b"`"].concat()),
            'q' if self.spec.plus => self.pad(quote::quote_with(bytes, '"', |c| c.is_ascii() && is_printable(c))),
            'q' => self.pad(quote(bytes)),
            _ if self.spec.go_syntax => self.pad(quote(bytes)),
            _ => self.pad(bytes),
        }
    }

    fn hexadecimal(&mut self, bytes: &[u8], verb: char) {
        let Spec { space, sharp, precision, .. } = self.spec;
        let mut digits = Vec::new();
        for (index, byte) in bytes.iter().take(precision.unwrap_or(MAX_TEXT / 2 + 1)).enumerate() {
            let separator = if space && index > 0 { " " } else { "" };
            let prefix = if sharp && (space || index == 0) { "0x" } else { "" };
            let pair = [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
            digits.extend(separator.bytes().chain(prefix.bytes()).chain(pair));
        }
        if verb == 'X' {
            digits.make_ascii_uppercase();
        }
        self.pad(digits);
    }

    fn character(&mut self, code: i64, verb: char) {
        let exact = u32::try_from(code).ok().and_then(char::from_u32);
        let text = exact.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        let ascii_only = self.spec.plus;
        match verb {
            'c' => self.pad(text),
            'q' => {
                self.pad(quote::quote_with(text.as_bytes(), '\'', |c| is_printable(c) && (c.is_ascii() || !ascii_only)))
            }
            _ => {
                let digits = zero_extended(format!("{code:X}"), self.spec.precision.unwrap_or(0).max(4));
                let shown = if self.spec.sharp && exact.is_some_and(is_printable) {
                    format!(" '{text}'")
                } else {
                    String::new()
                };
                self.pad_with(b' ', format!("U+{digits}{shown}").as_bytes());
            }
        }
    }
}

fn zero_extended(digits: String, length: usize) -> String {
    if digits.len() >= length { digits } else { "0".repeat(length - digits.len()) + &digits }
}
