//! The functions that templates can call.

use std::sync::Arc;

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, State, Value, functions as builtin};
use plimsoll_core::diagnostic::{Code, Diagnostic, did_you_mean};
use plimsoll_core::object::generated;

use super::data::{self, GeneratedSecret, Nothing};
use super::render_state::{RenderState, Role};
use super::view::Tree;
use super::{cost, error};
use crate::package::Files;
use crate::package::glob::Glob;

pub const NAMES: [&str; 9] =
    ["partial", "file", "files", "fail", "warn", "generated_secret", "range", "dict", "namespace"];

const DEFAULT_SECRET_LENGTH: usize = 32;
const STEPS_PER_PARTIAL: usize = 20;

pub fn register(environment: &mut Environment<'_>, render_state: &Arc<RenderState>, files: &Files) {
    let shared = Arc::clone(render_state);
    environment.add_function("partial", move |state: &State, name: &str, maps: Rest<ValueOrKwargs>| {
        partial(&shared, state, name, &maps.into_values())
    });
    let shared = Arc::clone(render_state);
    environment.add_function("fail", move |message: &str, bad_value: Option<Value>| -> Result<Value, Error> {
        Err(error::raise(point_at_value(&shared, Diagnostic::error(Code::RefusedByPackage, message), bad_value)))
    });
    let shared = Arc::clone(render_state);
    environment.add_function("warn", move |state: &State, message: &str, bad_value: Option<Value>| {
        shared.report(point_at_value(&shared, Diagnostic::warning(Code::PackageWarning, message), bad_value));
        // A diagnostic takes memory.
        shared.spend(state, 40 + message.len() / 2).map(|()| Value::from_object(Nothing))
    });
    let shared = Arc::clone(render_state);
    environment.add_function("generated_secret", move |arguments: Rest<ValueOrKwargs>| {
        shared.note_generated_secret();
        generated_secret(&arguments.into_values())
    });
    let package = files.clone();
    environment.add_function("file", move |path: &str| file(&package, path));
    let package = files.clone();
    environment.add_function("files", move |state: &State, pattern: &str| glob(&package, state, pattern));
    for (name, copy) in
        [("dict", Value::from_function(builtin::dict)), ("namespace", Value::from_function(builtin::namespace))]
    {
        let shared = Arc::clone(render_state);
        environment.add_function(name, move |state: &mut State, maps: Rest<ValueOrKwargs>| {
            let maps = maps.into_values();
            maps.iter().try_for_each(|map| cost::charge_copy(&shared, state, map))?;
            copy.call(state, &maps)
        });
    }
    // It would print secrets.
    environment.remove_global("debug");
}

/// `partial("_labels.yaml.j2", component="db")` is the data of that file's document, or a list of its documents.
fn partial(render_state: &RenderState, state: &State, name: &str, maps: &[Value]) -> Result<Value, Error> {
    render_state.spend(state, STEPS_PER_PARTIAL)?;
    let mut variables = Vec::new();
    for map in maps {
        if data::known(state, map)?.kind() != ValueKind::Map && !data::is_none(map) {
            return Err(error::failure(
                "a partial takes its variables by name or as a map: partial(\"file\", name=value)",
            ));
        }
        cost::charge_copy(render_state, state, map)?;
        for name in map.try_iter()? {
            let value = map.get_item(&name)?;
            variables.push((name, if value.is_undefined() { data::known(state, &value)? } else { value }));
        }
    }
    let mut documents = render_state.run(state.env(), name, Value::from_pairs(variables), Role::Partial)?;
    let node = if documents.len() > 1 { documents.into() } else { documents.pop().unwrap_or_default() };
    Ok(Tree::show(node, &render_state.tracker))
}

/// `fail("unknown strategy", strategy.name)` points at the line where the user wrote that value.
fn point_at_value(render_state: &RenderState, diagnostic: Diagnostic, bad_value: Option<Value>) -> Diagnostic {
    diagnostic.at(bad_value.and_then(|value| render_state.tracker.origin(&value)).as_ref())
}

/// `generated_secret()`, `generated_secret(64)` or `generated_secret(length=64)`.
fn generated_secret(arguments: &[Value]) -> Result<Value, Error> {
    let length = match arguments {
        [] => Some(DEFAULT_SECRET_LENGTH),
        [options] if options.is_kwargs() => options.get_attr("length")?.as_usize(),
        [length] => length.as_usize(),
        _ => None,
    };
    let length = length.filter(|length| (1..=generated::MAX_LENGTH).contains(length));
    let invalid = || error::failure(format!("generated_secret takes a length from 1 to {}", generated::MAX_LENGTH));
    length.map(|length| Value::from_object(GeneratedSecret(length))).ok_or_else(invalid)
}

/// `file("templates/_nginx.conf")` is a file of the package, as text.
fn file(package: &Files, path: &str) -> Result<Value, Error> {
    let path = path.trim_start_matches("./");
    let source = package.source(path).map_err(error::raise)?.ok_or_else(|| {
        let help = did_you_mean(path, package.paths()).unwrap_or(
            "a path starts at the package's top, and stays inside it; one that is wholly computed starts with files/"
                .into(),
        );
        error::raise(Diagnostic::error(Code::TemplateError, format!("the package has no file {path}")).help(help))
    })?;
    Ok(Value::from(source.text()))
}

/// `files("templates/_dashboards/*.json")` maps the name of each file, without its directory, to its text.
fn glob(package: &Files, state: &State, pattern: &str) -> Result<Value, Error> {
    let glob = Glob::extended(pattern).ok_or_else(|| error::failure(format!("{pattern} is not a valid pattern")))?;
    state.consume_fuel((pattern.len() + package.paths().count().saturating_mul(glob.size()) / 4) as u64)?;
    let mut texts = std::collections::BTreeMap::new();
    for (path, bytes) in package.iter().filter(|(path, _)| glob.matches(path)) {
        state.consume_fuel(1 + bytes.len() as u64 / 64)?;
        let name = path.rsplit('/').next().unwrap_or(path);
        if texts.insert(name, file(package, path)?).is_some() {
            return Err(error::failure(format!("{pattern} matches two files named {name}")));
        }
    }
    Ok(Value::from_pairs(texts))
}
