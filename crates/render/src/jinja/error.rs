//! Carries diagnostics through minijinja, and turns its own errors into diagnostics.

use std::sync::Arc;

use minijinja::{Error, ErrorKind};
use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Source, Span};

use super::render_state::RenderState;
use super::{budget, functions, lint};

const VARIABLES: [&str; 4] = ["values", "release", "package", "capabilities"];

/// Stops the template. A diagnostic with no position is given that of the expression.
pub fn raise(diagnostic: Diagnostic) -> Error {
    Error::from(ErrorKind::InvalidOperation).with_source(diagnostic)
}

pub fn failure(message: impl Into<String>) -> Error {
    raise(Diagnostic::error(Code::TemplateError, message))
}

pub fn syntax(error: &Error, source: &Arc<Source>) -> Diagnostic {
    let span = source.span(error.range().unwrap_or_default());
    let line = span.whole_line();
    let words = || line.text().split(|c: char| c.is_whitespace() || "{}-(|".contains(c));
    let is_go = line.text().contains("{{") && words().any(|word| word.starts_with(['.', '$']) || word == "end");
    let help = match is_go {
        true => "this is Jinja: write {{ values.name }} for {{ .Values.name }}, and {% if … %} … {% endif %}",
        false => "text that is not meant for Jinja goes between {% raw %} and {% endraw %}",
    };
    Diagnostic::error(Code::TemplateSyntax, error.detail().unwrap_or("invalid syntax")).at(&span).help(help)
}

pub fn explain(error: &Error, render_state: &RenderState) -> Diagnostic {
    let causes = || std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let errors: Vec<&Error> = causes().filter_map(|cause| cause.downcast_ref()).collect();
    let place = errors.iter().rev().find_map(|error| span(error, render_state));
    let carried = causes().find_map(|cause| match cause.downcast_ref::<std::io::Error>() {
        Some(write) => write.get_ref()?.downcast_ref::<Diagnostic>(),
        None => cause.downcast_ref(),
    });
    match carried.cloned().unwrap_or_else(|| translate(errors.last().unwrap_or(&error), render_state)) {
        diagnostic if diagnostic.span.is_none() => diagnostic.at(place.as_ref()),
        diagnostic => diagnostic.related(place.as_ref(), "called here"),
    }
}

fn span(error: &Error, render_state: &RenderState) -> Option<Span> {
    let template = render_state.templates.named(error.name()?)?;
    if let Some(range) = error.range() {
        return Some(template.span(range));
    }
    let start = template.source.text().split_inclusive('\n').take(error.line()?.checked_sub(1)?).map(str::len).sum();
    Some(template.source.span(start..start).whole_line())
}

fn translate(error: &Error, render_state: &RenderState) -> Diagnostic {
    let detail = error.detail().unwrap_or_default();
    let general = |message: String| Diagnostic::error(Code::TemplateError, message);
    match error.kind() {
        ErrorKind::UndefinedError => undefined(detail, render_state),
        _ if detail.contains("` is undefined") => undefined(detail, render_state),
        ErrorKind::OutOfFuel => budget::out_of_steps(),
        _ if detail.contains("recursion limit") => {
            Diagnostic::error(Code::Limit, "macros or includes call each other too deeply")
        }
        _ if detail.contains("too many elements") || detail.contains("too large") => {
            Diagnostic::error(Code::Limit, detail)
        }
        ErrorKind::UnknownFunction => {
            let name = detail.split(' ').next().unwrap_or_default();
            let help = lint::advice(name).map(Advice::from).or_else(|| Advice::spelling(name, functions::NAMES));
            general(format!("there is no function or macro `{name}`")).advise(help)
        }
        ErrorKind::TemplateNotFound => {
            let name = detail.split(['"', '\'']).nth(1).unwrap_or_default();
            let names = || render_state.templates.iter().map(|template| template.name.as_str());
            let stem = name.rsplit('/').next().unwrap_or_default();
            let near = names()
                .find(|known| !stem.is_empty() && known.contains(stem))
                .map(|known| format!("did you mean `{known}`?"));
            let help = near.unwrap_or("names are paths below templates/".into());
            general(format!("there is no template `{name}`")).help(help).suggest(name, names())
        }
        ErrorKind::UnknownMethod if ["append", "extend", "update", "pop"].iter().any(|name| detail.ends_with(name)) => {
            general("maps and lists cannot be changed in place".into())
                .help("keep it in a namespace(), and write {% set ns.items = ns.items + [x] %}, or use merge")
        }
        kind if detail.is_empty() => general(kind.to_string()),
        ErrorKind::InvalidOperation => general(detail.to_owned()),
        kind => general(format!("{kind}: {detail}")),
    }
}

/// minijinja's detail quotes the expression; the tracker knows the map in which its last key was missed.
fn undefined(detail: &str, render_state: &RenderState) -> Diagnostic {
    let expression = detail.split('`').nth(1).unwrap_or("this");
    let (key, is_subscript) = match expression.strip_suffix(']').and_then(|open| open.rsplit_once('[')) {
        Some((_, index)) => (Some(index.trim_matches(['"', '\''])).filter(|key| *key != index), true),
        None => (expression.rsplit_once('.').map(|(_, key)| key), false),
    };
    let is_computed = is_subscript && !expression.ends_with(|c: char| c.is_ascii_digit()) && key.is_none();
    let miss = key
        .and_then(|key| render_state.tracker.miss(Some(key)))
        .or_else(|| render_state.tracker.miss(None).filter(|_| is_computed));
    let Some((map, key)) = miss else {
        if expression.starts_with("values.") && !is_subscript {
            return undeclared(expression, None);
        }
        let help = Advice::spelling(expression, VARIABLES).unwrap_or("if it may be missing, add `| default(…)`".into());
        // minijinja misquotes what comes before a subscript that is not a constant.
        let name = match key {
            _ if !expression.contains("...") => format!("`{expression}`"),
            Some(key) => format!("`{key}`"),
            None => "this key or item".into(),
        };
        return Diagnostic::error(Code::UndefinedName, format!("{name} is not defined")).advise(help);
    };
    let (name, help) = (map.name_of(&key), Advice::spelling(&key, map.known_keys()));
    if !map.is_of_values() {
        let keys = format!("the keys there are {}", map.known_keys().join(", "));
        return Diagnostic::error(Code::UndefinedName, format!("`{name}` is not defined")).help(keys).advise(help);
    }
    undeclared(&name, help)
}

fn undeclared(name: &str, help: Option<Advice>) -> Diagnostic {
    Diagnostic::error(Code::UndeclaredValue, format!("`{name}` is not set, and the package does not declare it"))
        .help("declare it in values.yaml (null will do) or in the schema, or add `| default(…)`")
        .advise(help)
}
