//! TOML, laid out as Helm's library lays it out.

use std::fmt::Write;

use super::Param::{Any, Str as Text};
use super::{Call, Function, GoList, GoType, GoValue, Result, Str, budget, format, json, time, types};
use crate::Host;

static TABLES: GoType = GoType::named("[]map[string]interface {}");

pub static FUNCTIONS: &[Function] = &[
    Function::new("toToml", &[Any], |call| {
        Ok(write(call)?.unwrap_or_else(|problem| format!("toml: {problem}")).into())
    }),
    Function::new("mustToToml", &[Any], |call| {
        Ok(write(call)?.map_err(|problem| call.error(format!("failed: {problem}")))?.into())
    }),
    Function::new("fromToml", &[Text], |call| {
        let text = call.text(0);
        json::spend_on_parsing(call, text)?;
        let parsed = text.parse::<toml::Table>().map_err(|error| {
            let line =
                text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count() + 1;
            format!("toml: line {line}: {}", error.message())
        });
        Ok(json::map_or_message(parsed.map(|table| from_toml(toml::Value::Table(table), call.engine.host)), ""))
    }),
];

fn from_toml(value: toml::Value, host: &dyn Host) -> GoValue {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => GoValue::int64(number),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(value) => value.into(),
        toml::Value::Datetime(moment) => {
            let text = moment.to_string();
            let layouts = [time::RFC_3339, "2006-01-02T15:04:05", "2006-01-02", "15:04:05"];
            layouts
                .iter()
                .find_map(|layout| time::parse(layout, &text, &|| host.local_time_zone()))
                .map_or_else(|| text.into(), time::value)
        }
        toml::Value::Array(items) => {
            let ty = if !items.is_empty() && items.iter().all(toml::Value::is_table) { &TABLES } else { &types::LIST };
            GoList::typed(ty, items.into_iter().map(|item| from_toml(item, host))).into()
        }
        toml::Value::Table(table) => GoValue::map(table.into_iter().map(|(key, value)| (key, from_toml(value, host)))),
    }
}

type Written<T = ()> = Result<T, &'static str>;

fn write(call: &Call) -> Result<Written<String>> {
    let (value, mut out) = (call.bounded(call.value(0))?, String::new());
    let written = match shape(value) {
        _ if value.is_nil() => {
            return Err(call.error("needs a map, and got no value").help("if it may be unset, add `| default dict`"));
        }
        Shape::Inline => inline(&mut out, value),
        Shape::Table => table(&mut out, value, "", 0),
        Shape::Tables => Err("top-level values must be Go maps or structs"),
    };
    budget::check_size(out.len())?;
    Ok(written.map(|()| out))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Inline,
    Table,
    Tables,
}

fn shape(value: &GoValue) -> Shape {
    let is_table =
        |value: &GoValue| matches!(value, GoValue::Map(_) | GoValue::Struct(_)) && value.ty().marshal.is_none();
    match value {
        GoValue::List(items) if !items.is_empty() && items.iter().all(is_table) => Shape::Tables,
        _ if is_table(value) => Shape::Table,
        _ => Shape::Inline,
    }
}

/// A table's entries without its nulls; those that get a header come last.
fn entries(table: &GoValue) -> Vec<(Str, GoValue)> {
    let mut entries = match table {
        GoValue::Struct(fields) => fields.fields.iter().map(|field| (field.name.into(), field.value.clone())).collect(),
        _ => table.as_map().map(|map| map.snapshot()).unwrap_or_default(),
    };
    entries.retain(|(_, value)| !is_null(value));
    entries.sort_by_cached_key(|(_, value)| shape(value) != Shape::Inline);
    entries
}

fn is_null(value: &GoValue) -> bool {
    match value {
        GoValue::List(list) => list.is_nil(),
        GoValue::Map(map) => map.is_nil(),
        _ => value.is_nil(),
    }
}

fn table(out: &mut String, value: &GoValue, path: &str, depth: usize) -> Written {
    let indent = "  ".repeat(depth);
    for (name, value) in entries(value) {
        let inner = || format!("{path}{}{}", if depth > 0 { "." } else { "" }, key(&name));
        let blank_line = |out: &String| if out.is_empty() { "" } else { "\n" };
        match (shape(&value), &value) {
            _ if out.len() > budget::MAX_TEXT => break,
            (Shape::Tables, GoValue::List(items)) => {
                for item in items.iter() {
                    if out.len() <= budget::MAX_TEXT {
                        _ = writeln!(out, "{}{indent}[[{}]]", blank_line(out), inner());
                        table(out, item, &inner(), depth + 1)?;
                    }
                }
            }
            (Shape::Table, _) => {
                _ = writeln!(out, "{}{indent}[{}]", if depth == 0 { blank_line(out) } else { "" }, inner());
                table(out, &value, &inner(), depth + 1)?;
            }
            _ => {
                _ = write!(out, "{indent}{} = ", key(&name));
                inline(out, &value)?;
                out.push('\n');
            }
        }
    }
    Ok(())
}

fn inline(out: &mut String, value: &GoValue) -> Written {
    match value {
        _ if out.len() > budget::MAX_TEXT => {}
        _ if let Some(marshal) = value.ty().marshal => {
            out.push_str(&if value.ty() == &time::TIME { marshal(value) } else { quoted(&marshal(value)) });
        }
        _ if is_null(value) => return Err("cannot encode array with nil element"),
        GoValue::Float(number) if number.is_finite() => {
            let text = format::general(*number, 6);
            out.extend([text.as_str(), if text.contains(['.', 'e']) { "" } else { ".0" }]);
        }
        GoValue::Float(number) => out.push_str(&number.to_string().to_lowercase()),
        GoValue::String(text) => out.push_str(&quoted(text)),
        GoValue::List(_) | GoValue::Bytes(_) => {
            out.push('[');
            for (index, item) in value.to_list().ok().flatten().iter().flat_map(|items| items.iter()).enumerate() {
                out.push_str(if index > 0 { ", " } else { "" });
                inline(out, item)?;
            }
            out.push(']');
        }
        GoValue::Map(_) | GoValue::Struct(_) => {
            out.push('{');
            for (index, (name, item)) in entries(value).iter().enumerate() {
                _ = write!(out, "{}{} = ", if index > 0 { ", " } else { "" }, key(name));
                inline(out, item)?;
            }
            out.push('}');
        }
        _ => out.push_str(&format::plain(value)),
    }
    Ok(())
}

fn key(name: &str) -> String {
    let is_bare =
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
    if is_bare { name.to_owned() } else { quoted(name) }
}

fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            _ if quoted.len() > budget::MAX_TEXT => break,
            '"' | '\\' => quoted.extend(['\\', c]),
            '\x08'..='\n' | '\x0c' | '\r' => quoted.extend(['\\', b"btnvfr"[c as usize - 8].into()]),
            _ if c.is_ascii_control() => _ = write!(quoted, "\\u{:04x}", c as u32),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
