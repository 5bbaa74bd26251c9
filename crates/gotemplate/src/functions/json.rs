//! JSON as Go's `encoding/json` writes and reads it.

use std::fmt::Write;

use data_encoding::BASE64;

use super::Param::{Any, Str as Text};
use super::{Call, Function, GoList, GoMap, GoValue, Result, Str, budget, format, types};
use crate::Integers;

pub static FUNCTIONS: &[Function] = &[
    Function::new("toJson", &[Any], |call| Ok(write(call, Style::Compact)?.unwrap_or_default().into())),
    Function::new("toPrettyJson", &[Any], |call| Ok(write(call, Style::Pretty)?.unwrap_or_default().into())),
    Function::new("toRawJson", &[Any], |call| must(call, write(call, Style::Raw)?)),
    Function::new("mustToJson", &[Any], |call| must(call, write(call, Style::Compact)?)),
    Function::new("mustToPrettyJson", &[Any], |call| must(call, write(call, Style::Pretty)?)),
    Function::new("mustToRawJson", &[Any], |call| must(call, write(call, Style::Raw)?)),
    Function::new("fromJson", &[Text], |call| {
        Ok(match read(call)? {
            Ok(GoValue::Nil) => GoMap::nil(&types::MAP).into(),
            read => map_or_message(read, ""),
        })
    }),
    Function::new("fromJsonArray", &[Text], |call| {
        Ok(match read(call)? {
            Ok(GoValue::Nil) => GoList::nil(&types::LIST).into(),
            read => list_or_message(read, ""),
        })
    }),
    Function::new("mustFromJson", &[Text], |call| {
        read(call)?.map_err(|problem| call.error(format!("got invalid JSON: {problem}")))
    }),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Compact,
    Pretty,
    /// Compact, with `<`, `>` and `&` left as they are.
    Raw,
}

pub fn must(call: &Call, written: Option<String>) -> Result<GoValue> {
    written.map(GoValue::from).ok_or_else(|| call.error("cannot write a number that is infinite or NaN"))
}

fn write(call: &Call, style: Style) -> Result<Option<String>> {
    let mut writer = Writer { out: String::new(), style };
    Ok(writer.value(call.bounded(call.value(0))?, 0).map(|()| writer.out))
}

/// A finite float: `1000000`, `1e+21`, `1e-7`.
pub fn number(value: f64) -> String {
    if value == 0.0 || (1e-6..1e21).contains(&value.abs()) {
        value.to_string()
    } else {
        format::scientific(value, None).replace("e-0", "e-")
    }
}

struct Writer {
    out: String,
    style: Style,
}

impl Writer {
    fn value(&mut self, value: &GoValue, depth: usize) -> Option<()> {
        match value {
            _ if self.out.len() > budget::MAX_TEXT => {}
            _ if let Some(marshal) = value.ty().marshal => self.string(&marshal(value).into()),
            GoValue::Nil | GoValue::Missing => self.out.push_str("null"),
            GoValue::Bool(value) => _ = write!(self.out, "{value}"),
            GoValue::Int(value, _) => _ = write!(self.out, "{value}"),
            GoValue::Float(value) => self.out.push_str(&value.is_finite().then(|| number(*value))?),
            GoValue::String(text) => self.string(text),
            GoValue::Bytes(bytes) => self.string(&BASE64.encode(bytes.bytes()).into()),
            GoValue::List(list) if list.is_nil() => self.out.push_str("null"),
            GoValue::Map(map) if map.is_nil() => self.out.push_str("null"),
            GoValue::List(list) => self.enclose(['[', ']'], list.iter().map(|item| (None, item)), depth)?,
            GoValue::Map(map) => {
                self.enclose(['{', '}'], map.entries().iter().map(|(key, item)| (Some(key.clone()), item)), depth)?
            }
            GoValue::Struct(fields) => {
                self.enclose(['{', '}'], fields.marshalled().map(|(key, item)| (Some(key.into()), item)), depth)?
            }
        }
        Some(())
    }

    fn enclose<'v>(
        &mut self,
        [open, close]: [char; 2],
        items: impl Iterator<Item = (Option<Str>, &'v GoValue)>,
        depth: usize,
    ) -> Option<()> {
        self.out.push(open);
        let mut is_empty = true;
        for (key, item) in items {
            self.out.push_str(if std::mem::take(&mut is_empty) { "" } else { "," });
            self.new_line(depth + 1);
            if let Some(key) = key {
                self.string(&key);
                self.out.push_str(if self.style == Style::Pretty { ": " } else { ":" });
            }
            self.value(item, depth + 1)?;
        }
        if !is_empty {
            self.new_line(depth);
        }
        self.out.push(close);
        Some(())
    }

    fn new_line(&mut self, depth: usize) {
        if self.style == Style::Pretty && self.out.len() <= budget::MAX_TEXT {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n("  ", depth));
        }
    }

    fn string(&mut self, text: &Str) {
        self.out.push('"');
        for chunk in text.bytes().utf8_chunks() {
            for c in chunk.valid().chars() {
                match c {
                    _ if self.out.len() > budget::MAX_TEXT => return,
                    '"' | '\\' => self.out.extend(['\\', c]),
                    '\x08'..='\n' | '\x0c' | '\r' => self.out.extend(['\\', b"btnvfr"[c as usize - 8].into()]),
                    '<' | '>' | '&' if self.style == Style::Raw => self.out.push(c),
                    '\0'..='\x1f' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                        _ = write!(self.out, "\\u{:04x}", c as u32)
                    }
                    _ => self.out.push(c),
                }
            }
            if self.out.len() > budget::MAX_TEXT {
                return;
            }
            self.out.extend(chunk.invalid().iter().map(|_| "\\ufffd"));
        }
        self.out.push('"');
    }
}

/// A parsed document, or the words that Helm hands to the chart in its place.
pub type ParsedJson = Result<GoValue, String>;

/// Charges the budget for parsing a text, before a tree is built that is many times its size.
pub fn spend_on_parsing(call: &Call, text: &str) -> Result<()> {
    let values = text.bytes().filter(|byte| matches!(byte, b',' | b'\n' | b'[' | b'{' | b':' | b'.' | b'-')).count();
    budget::check_size(values * 2 * size_of::<GoValue>())?;
    call.spend(16 + text.len() / 4 + 2 * values)
}

fn read(call: &Call) -> Result<ParsedJson> {
    spend_on_parsing(call, call.text(0))?;
    Ok(match plimsoll_core::yaml::from_json(call.text(0).as_bytes()) {
        Ok(node) => Ok(GoValue::from_node(&node, Integers::Float64)),
        Err(error) if error.is_eof() => Err("unexpected end of JSON input".into()),
        Err(error) => Err(format!("invalid character: {error}")),
    })
}

/// A map; anything else becomes a map that says under `Error` what is wrong.
pub fn map_or_message(parsed: ParsedJson, context: &str) -> GoValue {
    let message = match parsed {
        Ok(GoValue::Nil) => return GoMap::new().into(),
        Ok(map @ GoValue::Map(_)) => return map,
        Ok(other) => mismatch(&other, types::MAP.name, context),
        Err(message) => message,
    };
    GoValue::map([("Error", message.into())])
}

/// A list; anything else becomes a list whose one item says what is wrong.
pub fn list_or_message(parsed: ParsedJson, context: &str) -> GoValue {
    let message = match parsed {
        Ok(GoValue::Nil) => return GoList::from_iter([]).into(),
        Ok(list @ GoValue::List(_)) => return list,
        Ok(other) => mismatch(&other, types::LIST.name, context),
        Err(message) => message,
    };
    GoList::from_iter([message.into()]).into()
}

fn mismatch(value: &GoValue, wanted: &str, context: &str) -> String {
    let found = match value {
        GoValue::Map(_) => "object",
        GoValue::List(_) => "array",
        GoValue::Float(_) => "number",
        other => other.kind(),
    };
    format!("{context}json: cannot unmarshal {found} into Go value of type {wanted}")
}
