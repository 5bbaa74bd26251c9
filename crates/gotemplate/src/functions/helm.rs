//! Helm's functions that reach outside the running template.

use plimsoll_core::diagnostic::{Code, Diagnostic};

use super::Param::{Any, Str};
use super::{Call, Function, GoMap, GoValue};
use crate::output::Buffer;
use crate::{Integers, Lookup};

/// A lookup may be a request to the cluster.
const LOOKUP_STEPS: usize = 200;

pub static FUNCTIONS: &[Function] = &[
    Function::new("include", &[Str, Any], |call| {
        let mut out = Buffer::default();
        call.engine.include(call.text(0), call.value(1).clone(), call.site, &mut out)?;
        Ok(out.into_string().into())
    }),
    Function::new("tpl", &[Str, Any], |call| {
        Ok(call.engine.tpl(&call.string(0), call.value(1).clone(), call.site)?.into())
    }),
    Function::new("required", &[Str, Any], |call| match call.value(1) {
        value if value.is_nil() || value.as_str().is_some_and(|text| text.is_empty()) => {
            Err(chart_failure(call, Code::RequiredValue, "a required value is missing")
                .help("set it in a values file, or with `--set`"))
        }
        value => Ok(value.clone()),
    }),
    Function::new("fail", &[Str], |call| {
        Err(chart_failure(call, Code::ChartRefused, "the chart refuses these values"))
    }),
    Function::new("lookup", &[Str, Str, Str, Str], |call| {
        // The host caches the query, which takes memory.
        call.spend(LOOKUP_STEPS + (0..4).map(|index| call.text(index).len()).sum::<usize>())?;
        let [api_version, kind, namespace, name] = [0, 1, 2, 3].map(|index| call.text(index).into());
        call.engine.reads_stored.update(|before| before || matches!(call.text(1), "Secret" | "ConfigMap"));
        let found = call.engine.host.lookup(&Lookup { api_version, kind, namespace, name })?;
        Ok(found.map_or_else(|| GoMap::new().into(), |object| GoValue::from_node(&object, Integers::Int64)))
    }),
    // As in Helm without `--enable-dns`.
    Function::new("getHostByName", &[Str], |_| Ok("".into())),
    Function::new("hello", &[], |_| Ok("Hello!".into())),
];

/// The error for a chart's `fail` or `required`. The first line of its text is the message, and the rest is a note.
fn chart_failure(call: &Call, code: Code, fallback: &str) -> Diagnostic {
    const LONGEST: usize = 16 << 10;
    fn first_line(text: &str) -> (&str, &str) {
        text.trim().split_once('\n').unwrap_or((text.trim(), ""))
    }
    let words = call.text(0);
    call.engine.go_wording.set(Some(words.to_owned()));
    let (first, mut rest) = first_line(&words[..words.floor_char_boundary(LONGEST)]);
    let mut message = if first.is_empty() { fallback } else { first.trim_end() }.to_owned();
    // A heading such as `VALUES VALIDATION:` says nothing alone.
    if message.ends_with(':') && !rest.is_empty() {
        let second;
        (second, rest) = first_line(rest);
        message = format!("{message} {}", second.trim_end());
    }
    let start = call.site.at.range().start;
    let error =
        Diagnostic::error(code, message).at(&call.site.file.source.span(start..start + call.function.name.len()));
    if rest.is_empty() { error } else { error.note(rest.trim()) }
}
