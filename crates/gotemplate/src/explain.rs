//! The error messages for common mistakes in templates, each with its fix.

use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, count};

use super::exec::CallSite;
use super::{Function, GoValue, Param};

const BUILT_IN: [&str; 7] = ["Values", "Release", "Chart", "Capabilities", "Files", "Template", "Subcharts"];

fn error(message: String) -> Diagnostic {
    Diagnostic::error(Code::Template, message)
}

/// `receiver`, which `path` read from `owner`, has no field `name`.
pub fn no_field(path: CallSite, name: &str, owner: &GoValue, receiver: &GoValue) -> Diagnostic {
    let path = if path.text().is_empty() { "." } else { path.text() };
    let last = path.rsplit('.').next().unwrap_or_default();
    let built_in =
        if receiver.is_nil() && path != "." { path.strip_prefix('.') } else { (path == ".").then_some(name) };
    let help = match (built_in.filter(|name| BUILT_IN.contains(name)), receiver) {
        (Some(name), _) => {
            Some(format!("`.` is not the top of the chart here; inside `range` or `with`, write `$.{name}`").into())
        }
        (None, GoValue::Nil) => similar_key(last, owner).or_else(|| {
            Some(format!("set it in the values; a chart allows it to be unset with `({path}).{name}`").into())
        }),
        (None, GoValue::List(_)) => Some("read a list's items with `range` or `index`".into()),
        (None, _) => similar_key(name, receiver),
    };
    let state = if receiver.is_nil() { "not set".into() } else { receiver.described() };
    error(format!("`{path}` is {state}, so it has no field `{name}`")).advise(help)
}

/// Like [`no_field`], where even a key that a map lacks is an error.
pub fn no_key(path: CallSite, name: &str, receiver: &GoValue) -> Diagnostic {
    let path = if path.text().is_empty() { "." } else { path.text() };
    let message = match receiver {
        GoValue::Map(_) => format!("`{path}` has no key `{name}`"),
        GoValue::Struct(_) => format!("`{path}` has no field `{name}`"),
        GoValue::Nil | GoValue::Missing => format!("`{path}` is not set, so it has no key `{name}`"),
        _ => format!("`{path}` is {}, so it has no key `{name}`", receiver.described()),
    };
    let optional = || format!("set it, or allow it to be unset with `{path} | get \"{name}\" DEFAULT`");
    error(message).maybe_help(receiver.as_map().map(|_| optional())).advise(similar_key(name, receiver))
}

fn similar_key(typed: &str, value: &GoValue) -> Option<Advice> {
    let methods = value.ty().methods.iter().map(|method| method.name);
    match value {
        GoValue::Map(map) => Advice::spelling(typed, map.entries().keys().map(|key| &**key)),
        GoValue::Struct(fields) => Advice::spelling(typed, fields.fields.iter().map(|field| field.name).chain(methods)),
        _ => Advice::spelling(typed, methods),
    }
}

pub fn wrong_type(function: &Function, param: Param, value: &GoValue, site: CallSite) -> Diagnostic {
    let help = match (param, value) {
        (Param::Str, GoValue::Nil | GoValue::Missing) => {
            Some("set it in the values; a chart allows it to be unset with `| default \"\"`")
        }
        (Param::Map, GoValue::Nil) => Some("set it in the values; a chart allows it to be unset with `| default dict`"),
        (_, GoValue::Nil | GoValue::Missing) => {
            Some("set it in the values; a chart allows it to be unset with `default`")
        }
        (Param::Str, GoValue::Int(..) | GoValue::Float(_) | GoValue::Bool(_)) => {
            Some("put the value in quotes, or pass it with `--set-string`; a chart converts it with `toString`")
        }
        (Param::Str, GoValue::Map(_) | GoValue::List(_)) => {
            Some("give the value as text; a chart converts it with `toYaml`")
        }
        (Param::Str, GoValue::Bytes(_)) => Some("convert it with `toString`"),
        (Param::Int, GoValue::Int(..) | GoValue::Float(_) | GoValue::String(_)) => Some("convert it with `int`"),
        (Param::Bool, GoValue::String(_)) => Some("write `true` or `false` without quotes"),
        (Param::List, GoValue::List(_)) => Some("convert it with `concat`"),
        _ => None,
    };
    error(format!("`{}` needs {} here, and got {}", function.name, param.described(), value.described()))
        .at(&site.span())
        .label(format!("expected {}", param.described()))
        .maybe_help(help.map(str::to_owned))
}

pub fn no_field_in_go(name: &str, receiver: &GoValue) -> String {
    match receiver.is_nil() {
        true => format!("nil pointer evaluating interface {{}}.{name}"),
        false => format!("can't evaluate field {name} in type interface {{}}"),
    }
}

pub fn wrong_type_in_go(param: Param, value: &GoValue) -> String {
    let wanted = match param {
        Param::Any => "interface {}",
        Param::Bool => "bool",
        Param::Int => "int",
        Param::Float => "float64",
        Param::Str => "string",
        Param::List => "[]interface {}",
        Param::Map => "map[string]interface {}",
        Param::Integer(ty) | Param::Struct(ty) => ty.name,
    };
    match value {
        GoValue::Missing => format!("invalid value; expected {wanted}"),
        GoValue::Nil => format!("wrong type for value; expected {wanted}; got interface {{}}"),
        _ => format!("wrong type for value; expected {wanted}; got {}", value.ty().name),
    }
}

pub fn wrong_count(function: &Function, given: usize) -> Diagnostic {
    let least = if function.rest.is_some() { "at least " } else { "" };
    let wanted: Vec<_> = function.params.iter().map(|param| param.described()).collect();
    let help = match wanted.len() {
        wanted if given > wanted => "put a call that is an argument in parentheses; `|` adds one more argument".into(),
        _ => format!("pass {}", wanted.join(", then ")),
    };
    error(format!("`{}` takes {least}{}, and got {given}", function.name, count(wanted.len(), "argument"))).help(help)
}

pub fn not_a_function(site: CallSite) -> Diagnostic {
    error("this is not a function, but it is given arguments".into())
        .at(&site.span())
        .help("a function comes first, as in `eq .a .b`, and only a function can follow `|`")
}

pub fn cannot_range(value: &GoValue) -> Diagnostic {
    let help = match value {
        GoValue::Float(_) => "count up to a number with `range until (int N)`",
        GoValue::Int(..) => "a range over a number sets one variable",
        _ => "give the value as a list or a map",
    };
    error(format!("`range` cannot go through {}", value.described())).help(help)
}

pub fn undeclared(name: &str) -> Diagnostic {
    error(format!("`{name}` is not declared here")).help(format!("declare it first with `{name} := …`"))
}

pub fn no_template<'a>(name: &str, defined: impl Iterator<Item = &'a str>) -> Diagnostic {
    let mut defined: Vec<_> = defined.collect();
    defined.sort_unstable();
    let help = "if a dependency defines it, run `plimsoll vendor` and check that it is enabled";
    error(format!("no template is named `{name}`")).help(help).guess(name, defined)
}
