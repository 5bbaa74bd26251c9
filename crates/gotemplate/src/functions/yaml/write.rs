//! Lays a value out as go-yaml does.

use std::fmt::Write;

use data_encoding::BASE64;

use super::scalar::{ScalarStyle, is_break};
use super::{json, order, scalar};
use crate::budget::MAX_TEXT;
use crate::{GoValue, format};

const INDENT: usize = 2;
const FOLD_AFTER: usize = 80;
const LONGEST_SIMPLE_KEY: usize = 128;
const BINARY_LINE: usize = 70;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum YamlLibrary {
    /// `toYaml`: version 2 of go-yaml, by way of JSON. It folds long lines and does not indent lists.
    Kubernetes,
    /// `toYamlPretty`: version 3.
    Pretty,
}

/// The document without its last line end. `None` if it has a number that JSON cannot hold.
pub fn write(value: &GoValue, style: YamlLibrary) -> Option<String> {
    let mut writer = Writer { out: String::new(), style, column: 0, is_line_open: false };
    writer.value(value, Place::Top, 0)?;
    if writer.out.ends_with('\n') {
        writer.out.pop();
    }
    Some(writer.out)
}

/// What stands before a value on its line.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Top,
    /// `-`, or the `?` and `:` of a long key. A map or a list starts on the same line.
    Marker,
    /// `key:`
    Key,
}

struct Writer {
    out: String,
    style: YamlLibrary,
    /// Counted in characters.
    column: usize,
    /// The line holds more than indentation and markers.
    is_line_open: bool,
}

impl Writer {
    /// `indent` is that of the value's own lines.
    fn value(&mut self, value: &GoValue, place: Place, indent: usize) -> Option<()> {
        let is_pretty = self.style == YamlLibrary::Pretty;
        match value {
            _ if self.out.len() > MAX_TEXT => {}
            _ if let Some(marshal) = value.ty().marshal => match marshal(value) {
                time if is_pretty && value.ty().name == "time.Time" => self.word(&time, place),
                text => self.string(&text, place, indent),
            },
            GoValue::Nil | GoValue::Missing => self.word("null", place),
            GoValue::Bool(value) => self.word(if *value { "true" } else { "false" }, place),
            GoValue::Int(value, _) => self.word(&value.to_string(), place),
            GoValue::Float(value) => self.word(&self.float(*value)?, place),
            GoValue::String(text) => match text.raw() {
                Some(bytes) if is_pretty => self.binary(bytes, place, indent),
                _ => self.string(text, place, indent),
            },
            GoValue::Bytes(_) if is_pretty => self.list(&value.to_list().ok()??, place, indent)?,
            GoValue::Bytes(bytes) => self.string(&BASE64.encode(bytes.bytes()), place, indent),
            GoValue::List(list) if list.is_nil() && !is_pretty => self.word("null", place),
            GoValue::Map(map) if map.is_nil() && !is_pretty => self.word("null", place),
            GoValue::List(list) => self.list(list, place, indent)?,
            GoValue::Map(map) => {
                self.sorted(map.entries().iter().map(|(key, item)| (&**key, item)).collect(), place, indent)?
            }
            GoValue::Struct(fields) if is_pretty => {
                let names = Vec::from_iter(fields.fields.iter().map(|field| field.name.to_lowercase()));
                let entries = names.iter().zip(&fields.fields).map(|(name, field)| (name.as_str(), &field.value));
                self.map(entries.collect(), place, indent)?;
            }
            GoValue::Struct(fields) => self.sorted(fields.marshalled().collect(), place, indent)?,
        }
        Some(())
    }

    fn float(&self, value: f64) -> Option<String> {
        match self.style {
            YamlLibrary::Pretty if value.is_nan() => Some(".nan".into()),
            YamlLibrary::Pretty if value.is_infinite() => Some(if value > 0.0 { ".inf" } else { "-.inf" }.into()),
            YamlLibrary::Pretty => Some(format::general(value, 6)),
            YamlLibrary::Kubernetes => value.is_finite().then(|| {
                // What JSON writes without a fraction is read back as an integer, if it fits one.
                let integer = json::number(value).parse::<i128>().ok();
                let integer = integer.filter(|integer| (i64::MIN.into()..=u64::MAX.into()).contains(integer));
                integer.map_or_else(|| format::general(value, 6), |integer| integer.to_string())
            }),
        }
    }

    fn list(&mut self, items: &[GoValue], place: Place, indent: usize) -> Option<()> {
        if items.is_empty() {
            self.word("[]", place);
        }
        let indent =
            if place == Place::Key && self.style == YamlLibrary::Kubernetes { indent - INDENT } else { indent };
        items.iter().try_for_each(|item| {
            self.marker('-', indent);
            self.value(item, Place::Marker, indent + INDENT)
        })
    }

    fn sorted(&mut self, mut entries: Vec<(&str, &GoValue)>, place: Place, indent: usize) -> Option<()> {
        order::sort(&mut entries, self.style);
        self.map(entries, place, indent)
    }

    fn map(&mut self, entries: Vec<(&str, &GoValue)>, place: Place, indent: usize) -> Option<()> {
        if entries.is_empty() {
            self.word("{}", place);
        }
        entries.into_iter().try_for_each(|(key, item)| {
            if key.len() > LONGEST_SIMPLE_KEY || key.contains(is_break) {
                self.marker('?', indent);
                self.string(key, Place::Marker, indent + INDENT);
                self.marker(':', indent);
                return self.value(item, Place::Marker, indent + INDENT);
            }
            self.start_line(indent);
            self.scalar(key, None);
            self.push(":");
            self.value(item, Place::Key, indent + INDENT)
        })
    }

    fn push(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
        self.is_line_open = true;
    }

    fn push_char(&mut self, c: char) {
        self.out.push(c);
        (self.column, self.is_line_open) = if is_break(c) { (0, false) } else { (self.column + 1, true) };
    }

    /// Moves to `indent`, on a new line unless this one has only markers so far.
    fn start_line(&mut self, indent: usize) {
        if self.is_line_open || self.column > indent {
            self.push_char('\n');
        }
        if self.out.len() <= MAX_TEXT {
            self.out.extend(std::iter::repeat_n(' ', indent - self.column));
        }
        self.column = indent;
    }

    fn marker(&mut self, marker: char, indent: usize) {
        self.start_line(indent);
        self.out.push(marker);
        self.column += 1;
    }

    fn word(&mut self, word: &str, place: Place) {
        self.push(if place == Place::Top { "" } else { " " });
        self.push(word);
    }

    fn binary(&mut self, bytes: &[u8], place: Place, indent: usize) {
        let mut text = BASE64.encode(bytes);
        if text.len() >= BINARY_LINE {
            text = text.as_bytes().chunks(BINARY_LINE).map(|line| String::from_utf8_lossy(line) + "\n").collect();
        }
        self.word("!!binary", place);
        self.string(&text, Place::Marker, indent);
    }

    fn string(&mut self, text: &str, place: Place, indent: usize) {
        self.word("", place);
        self.scalar(text, Some(indent.max(INDENT)));
    }

    /// Without an indent the scalar stays on one line, as a key must.
    fn scalar(&mut self, text: &str, indent: Option<usize>) {
        let fold = indent.filter(|_| self.style == YamlLibrary::Kubernetes);
        match scalar::form(text, self.style) {
            ScalarStyle::Plain if self.column + text.len() <= FOLD_AFTER || fold.is_none() => self.push(text),
            ScalarStyle::Literal => self.literal(text, indent.unwrap_or(INDENT)),
            form => self.flow_scalar(text, form, indent.unwrap_or(INDENT), fold.is_some()),
        }
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.push(if text.starts_with(|c| c == ' ' || is_break(c)) { "|2" } else { "|" });
        self.push(match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        });
        self.push_char('\n');
        for line in text.split_inclusive(is_break) {
            if !line.starts_with(is_break) {
                self.start_line(indent);
            }
            self.push(line);
            if line.ends_with(is_break) {
                (self.column, self.is_line_open) = (0, false);
            }
        }
    }

    /// A plain or quoted scalar. A line that has grown long is folded at its next space.
    fn flow_scalar(&mut self, text: &str, form: ScalarStyle, indent: usize, folds: bool) {
        let quote = match form {
            ScalarStyle::DoubleQuoted => "\"",
            ScalarStyle::SingleQuoted => "'",
            _ => "",
        };
        // go-yaml looks for a byte order mark at the start of the text, whichever character it is writing.
        let escapes_all = text.starts_with('\u{feff}');
        self.push(quote);
        for (at, c) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
            let is_escaped = escapes_all || !scalar::is_printable(c) || is_break(c) || c == '"' || c == '\\';
            let may_fold =
                c == ' ' && folds && self.column > FOLD_AFTER && at > 0 && !before.ends_with(' ') && !after.is_empty();
            match form {
                _ if self.out.len() > MAX_TEXT => break,
                ScalarStyle::DoubleQuoted if is_escaped => self.escape(c),
                ScalarStyle::DoubleQuoted if may_fold => {
                    self.start_line(indent);
                    self.push(if after.starts_with(' ') { "\\" } else { "" });
                }
                _ if may_fold && !after.starts_with(' ') => self.start_line(indent),
                _ => {
                    if self.column == 0 && at > 0 && !is_break(c) {
                        self.start_line(indent);
                    }
                    if c == '\'' && form == ScalarStyle::SingleQuoted {
                        self.push_char(c);
                    }
                    self.push_char(c);
                }
            }
        }
        self.push(quote);
    }

    fn escape(&mut self, c: char) {
        let start = self.out.len();
        self.out.push('\\');
        match c {
            '"' | '\\' => self.out.push(c),
            '\0' => self.out.push('0'),
            '\x07'..='\r' => self.out.push(b"abtnvfr"[c as usize - 7].into()),
            '\x1b' => self.out.push('e'),
            '\u{85}' => self.out.push('N'),
            '\u{a0}' => self.out.push('_'),
            '\u{2028}' => self.out.push('L'),
            '\u{2029}' => self.out.push('P'),
            '\x01'..='\u{ff}' => _ = write!(self.out, "x{:02X}", c as u32),
            '\u{100}'..='\u{ffff}' => _ = write!(self.out, "u{:04X}", c as u32),
            _ => _ = write!(self.out, "U{:08X}", c as u32),
        }
        self.column += self.out.len() - start;
        self.is_line_open = true;
    }
}
