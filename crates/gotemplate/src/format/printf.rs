//! Reads a `printf` format. As in Go, a mistake in it is printed and is not an error.

use std::io::Write;

use plimsoll_core::diagnostic::Result;

use super::number::MOST_DIGITS;
use super::{Printer, Spec};
use crate::{GoValue, Str};

/// Go takes no larger width, precision or argument index.
const LARGEST_NUMBER: usize = 1_000_000;

/// `measure` is asked before an argument's contents are printed, with the extra steps that each number in it takes.
pub fn printf(format: &[u8], arguments: &[GoValue], measure: impl Fn(&GoValue, usize) -> Result<()>) -> Result<Str> {
    let mut printer = Printer { out: Vec::with_capacity(format.len() + 32), spec: Spec::default() };
    let mut reader = Reader { rest: format, arguments, next: 0, reordered: false, bad_index: false };
    while !printer.is_full() {
        let (text, directive) = reader.rest.split_at(memchr::memchr(b'%', reader.rest).unwrap_or(reader.rest.len()));
        printer.out.extend_from_slice(text);
        let Some(rest) = directive.get(1..) else { break };
        reader.rest = rest;
        let Some(verb) = reader.directive(&mut printer) else {
            printer.push("%!(NOVERB)");
            break;
        };
        match arguments.get(reader.next) {
            _ if verb == '%' => printer.push("%"),
            _ if reader.bad_index => _ = write!(printer.out, "%!{verb}(BADINDEX)"),
            None => _ = write!(printer.out, "%!{verb}(MISSING)"),
            Some(argument) => {
                if verb != 'T' {
                    let digits = printer.spec.precision.unwrap_or(0).min(MOST_DIGITS)
                        + if matches!(verb, 'f' | 'F') { 64 } else { 0 };
                    measure(argument, digits / 2)?;
                }
                printer.argument(argument, verb);
                reader.next += 1;
            }
        }
    }
    if !reader.reordered && reader.next < arguments.len() {
        printer.spec = Spec::default();
        for (index, argument) in arguments[reader.next..].iter().enumerate() {
            if printer.is_full() {
                break;
            }
            measure(argument, 0)?;
            printer.push(if index == 0 { "%!(EXTRA " } else { ", " });
            printer.typed(argument);
        }
        printer.push(")");
    }
    Ok(printer.out.into())
}

struct Reader<'a> {
    rest: &'a [u8],
    arguments: &'a [GoValue],
    next: usize,
    /// A directive chose its argument, as `%[2]s` does, so unused ones are not reported.
    reordered: bool,
    bad_index: bool,
}

impl Reader<'_> {
    /// Reads what follows a `%` into the printer's [`Spec`], and gives the verb.
    fn directive(&mut self, printer: &mut Printer) -> Option<char> {
        let mut spec = self.flags();
        self.bad_index = false;
        let mut after_index = self.index();
        if self.eat(b'*') {
            let width = self.star();
            printer.push(if width.is_none() { "%!(BADWIDTH)" } else { "" });
            spec.minus |= width.is_some_and(i64::is_negative);
            (spec.width, after_index) = (width.unwrap_or(0).unsigned_abs() as usize, false);
        } else if let Some(width) = self.number() {
            spec.width = width;
            self.bad_index |= after_index;
        }
        if self.rest.len() > 1 && self.eat(b'.') {
            self.bad_index |= after_index;
            after_index = self.index();
            if self.eat(b'*') {
                (spec.precision, after_index) = (self.star().and_then(|precision| precision.try_into().ok()), false);
                printer.push(if spec.precision.is_none() { "%!(BADPREC)" } else { "" });
            } else {
                spec.precision = self.number().or(Some(0));
            }
        }
        if !after_index {
            self.index();
        }
        let verb = self.rest[..self.rest.len().min(4)].utf8_chunks().next()?.valid().chars().next();
        self.rest = &self.rest[verb.map_or(1, char::len_utf8)..];
        if matches!(verb, Some('v' | 'w')) {
            spec = Spec { go_syntax: spec.sharp, field_names: spec.plus, sharp: false, plus: false, ..spec };
        }
        printer.spec = spec;
        verb.or(Some(char::REPLACEMENT_CHARACTER))
    }

    fn flags(&mut self) -> Spec {
        let mut spec = Spec::default();
        while let Some((flag, rest)) = self.rest.split_first() {
            match flag {
                b'#' => spec.sharp = true,
                b'0' => spec.zero = true,
                b'+' => spec.plus = true,
                b'-' => spec.minus = true,
                b' ' => spec.space = true,
                _ => break,
            }
            self.rest = rest;
        }
        spec
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    /// A number that is too large takes the rest of the format with it.
    fn number(&mut self) -> Option<usize> {
        let mut number = None;
        while let Some((digit @ b'0'..=b'9', rest)) = self.rest.split_first() {
            if number > Some(LARGEST_NUMBER) {
                self.rest = &[];
                return None;
            }
            (number, self.rest) = (Some(number.unwrap_or(0) * 10 + usize::from(digit - b'0')), rest);
        }
        number
    }

    fn star(&mut self) -> Option<i64> {
        let argument = self.arguments.get(self.next)?;
        self.next += 1;
        match argument {
            GoValue::Int(number, _) if number.unsigned_abs() <= LARGEST_NUMBER as u64 => Some(*number),
            _ => None,
        }
    }

    /// Reads `[n]`. True if that is well formed, even when there is no such argument.
    fn index(&mut self) -> bool {
        /// Longer than any index, so that a run of `[` is not searched again and again.
        const REACH: usize = 256;
        if !self.eat(b'[') {
            return false;
        }
        self.reordered = true;
        let end = self.rest.iter().take(REACH).position(|byte| *byte == b']').filter(|_| self.rest.len() > 1);
        let digits = end.map(|end| &self.rest[..end]).filter(|digits| digits.iter().all(u8::is_ascii_digit));
        let number = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse::<usize>().ok());
        self.rest = &self.rest[end.map_or(0, |end| end + 1)..];
        match number {
            Some(number) if (1..=self.arguments.len()).contains(&number) => self.next = number - 1,
            _ => self.bad_index = true,
        }
        number.is_some()
    }
}
