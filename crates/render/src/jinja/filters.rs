//! Every filter, with what it does about a value that is not set.

mod structure;
mod text;

use std::sync::{Arc, LazyLock};

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, State, Value, filters as builtin, tests};
use plimsoll_core::diagnostic::{Code, Diagnostic};
use plimsoll_core::go::pattern;

use super::render_state::RenderState;
use super::{budget, cost, data, error, result_size};

/// What a filter takes. A typo is an error for all but the last.
#[derive(Clone, Copy)]
enum FilterInput {
    /// A scalar, as text; `none` passes through.
    Text,
    /// Anything; `none` passes through.
    Any,
    /// `none` is an empty list.
    List,
    /// `none` is an empty map.
    Map,
    /// A list whose items become text.
    Texts,
    /// A text, and arguments that are joined into it.
    Format,
    /// Anything, `none` included.
    AnyOrNone,
    /// Even what is undefined.
    Missing,
}

struct Filter {
    name: &'static str,
    input_kind: FilterInput,
    function: Value,
}

macro_rules! filters {
    ($($input_kind:ident: $($($name:literal)|+ => $function:expr),+;)+) => {
        vec![$($($(Filter { name: $name, input_kind: FilterInput::$input_kind, function: Value::from_function($function) },)+)+)+]
    };
}

static FILTERS: LazyLock<Vec<Filter>> = LazyLock::new(|| {
    filters! {
        Text: "lower" => builtin::lower, "upper" => builtin::upper, "title" => builtin::title,
            "capitalize" => builtin::capitalize, "trim" => builtin::trim,
            "split" => builtin::split, "lines" => builtin::lines, "string" | "safe" => builtin::string,
            "escape" | "e" => builtin::escape, "indent" => text::indent,
            "trim_prefix" => text::trim_prefix, "trim_suffix" => text::trim_suffix, "shell_quote" => text::shell_quote,
            "b64encode" => text::b64encode, "b64decode" => text::b64decode,
            "sha256" => text::sha256, "hash" => text::hash, "semver" => text::semver,
            "regex_replace" => text::regex_replace, "regex_search" => text::regex_search,
            "regex_findall" => text::regex_findall, "regex_escape" => pattern::quote,
            "from_yaml" | "from_json" => structure::from_yaml;
        Any: "int" => builtin::int, "float" => builtin::float, "bool" => boolean, "abs" => builtin::abs,
            "round" => builtin::round, "first" => builtin::first, "last" => builtin::last, "min" => builtin::min,
            "max" => builtin::max, "attr" => builtin::attr, "urlencode" => builtin::urlencode,
            "to_yaml" | "to_nice_yaml" => structure::to_yaml, "to_json" | "tojson" => structure::to_json,
            "to_nice_json" => structure::to_nice_json, "omit_empty" => structure::omit_empty;
        List: "length" | "count" => builtin::length, "list" => builtin::list, "reverse" => builtin::reverse,
            "sort" => builtin::sort, "unique" => builtin::unique, "sum" => builtin::sum, "batch" => builtin::batch,
            "slice" => builtin::slice, "select" => builtin::select, "reject" => builtin::reject,
            "selectattr" => builtin::selectattr, "rejectattr" => builtin::rejectattr, "map" => builtin::map,
            "groupby" => builtin::groupby, "chain" => builtin::chain, "zip" => builtin::zip,
            "flatten" => structure::flatten, "items2dict" => structure::items2dict;
        Map: "items" => builtin::items, "dictsort" => builtin::dictsort, "dict2items" => structure::dict2items,
            "merge" => structure::merge, "combine" => structure::combine,
            "pick" => structure::pick, "omit" => structure::omit;
        Texts: "join" => builtin::join;
        Format: "format" => builtin::format, "replace" => builtin::replace;
        AnyOrNone: "ternary" => ternary;
        Missing: "default" | "d" => default, "required" | "mandatory" => required;
    }
});

pub fn names() -> impl Iterator<Item = &'static str> {
    FILTERS.iter().map(|filter| filter.name)
}

pub fn register(environment: &mut Environment<'_>, render_state: &Arc<RenderState>) {
    for filter in FILTERS.iter() {
        let render_state = Arc::clone(render_state);
        environment.add_filter(filter.name, move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
            state.get_or_insert_extension_with(|| Arc::clone(&render_state));
            filter.apply(&render_state, state, arguments.into_values())
        });
    }
    for (names, test) in reading_tests() {
        for &name in names {
            let (render_state, test) = (Arc::clone(render_state), test.clone());
            environment.add_test(name, move |state: &mut State, arguments: Rest<Value>| {
                for (index, argument) in arguments.iter().enumerate() {
                    match (name, index, argument.kind()) {
                        ("in", 1, ValueKind::Map) => {}
                        ("in", 0, _) => cost::charge_key(&render_state, state, argument)?,
                        ("lower" | "upper" | "startingwith" | "endingwith", ..) => {
                            cost::charge_call(&render_state, state, name, argument, &[])?;
                        }
                        _ => cost::charge_comparison(&render_state, state, argument)?,
                    }
                }
                test.call(state, &arguments)
            });
        }
    }
    for (name, [before, after]) in [("match", ["^(?:", ")"]), ("search", ["", ""])] {
        let render_state = Arc::clone(render_state);
        environment.add_test(name, move |state: &State, value: &Value, pattern: &str| {
            text::is_found(&render_state, state, value, &[before, pattern, after].concat())
        });
    }
}

/// minijinja's tests that go through their values.
fn reading_tests() -> [(&'static [&'static str], Value); 12] {
    [
        (&["eq", "equalto", "=="], Value::from_function(tests::is_eq)),
        (&["ne", "!="], Value::from_function(tests::is_ne)),
        (&["lt", "lessthan", "<"], Value::from_function(tests::is_lt)),
        (&["le", "<="], Value::from_function(tests::is_le)),
        (&["gt", "greaterthan", ">"], Value::from_function(tests::is_gt)),
        (&["ge", ">="], Value::from_function(tests::is_ge)),
        (&["in"], Value::from_function(tests::is_in)),
        (&["sameas"], Value::from_function(tests::is_sameas)),
        (&["lower"], Value::from_function(tests::is_lower)),
        (&["upper"], Value::from_function(tests::is_upper)),
        (&["startingwith"], Value::from_function(tests::is_startingwith)),
        (&["endingwith"], Value::from_function(tests::is_endingwith)),
    ]
}

impl Filter {
    fn apply(
        &self,
        render_state: &RenderState,
        state: &mut State<'_, '_>,
        mut arguments: Vec<Value>,
    ) -> Result<Value, Error> {
        let has_options = arguments.last().is_some_and(Value::is_kwargs);
        let Some((input, rest)) = arguments.split_first_mut() else { return self.function.call(state, &[]) };
        // `default(values.a)` may fall back on something that a later `default` replaces.
        if !matches!(self.input_kind, FilterInput::Missing) {
            for argument in rest.iter_mut().chain([&mut *input]) {
                *argument = data::known(state, argument)?;
            }
        }
        budget::check_values(input.len().filter(|_| input.as_str().is_none()).unwrap_or(0)).map_err(error::raise)?;
        cost::charge_call(render_state, state, self.name, input, rest)?;
        match self.input_kind {
            FilterInput::Text | FilterInput::Any | FilterInput::Format if input.is_none() => return Ok(input.clone()),
            FilterInput::List | FilterInput::Texts if input.is_none() => *input = Value::from(Vec::<Value>::new()),
            FilterInput::Map if input.is_none() => *input = data::empty_map(),
            FilterInput::Text => *input = builtin::string(state, &data::joinable(input)?)?,
            FilterInput::Texts if !has_options => *input = data::joinable_items(state, input)?,
            FilterInput::Format => {
                *input = builtin::string(state, &data::joinable(input)?)?;
                for argument in rest.iter_mut().filter(|argument| !argument.is_kwargs()) {
                    *argument = data::joinable(argument)?;
                }
            }
            _ => {}
        }
        result_size::check(self.name, input, rest).map_err(error::raise)?;
        let result = self.function.call(state, &arguments)?;
        budget::check_text(result.as_str().map_or(0, str::len)).map_err(error::raise)?;
        Ok(result)
    }
}

/// `values.tag | default("latest")`; with `true` after it, also for `""`, `0`, `false` and what is empty.
fn default(value: &Value, arguments: Rest<Value>) -> Value {
    let replaces_false = arguments.get(1).is_some_and(Value::is_true);
    if value.is_undefined() || data::is_none(value) || (replaces_false && !value.is_true()) {
        return arguments.first().cloned().unwrap_or(Value::from(""));
    }
    value.clone()
}

/// `values.host | required("set host to the database's address")`
fn required(value: &Value, message: Option<&str>) -> Result<Value, Error> {
    if value.is_undefined() || data::is_none(value) || value.as_str() == Some("") {
        return Err(error::raise(Diagnostic::error(Code::MissingValue, message.unwrap_or("this value is required"))));
    }
    Ok(value.clone())
}

/// `values.tls | ternary("https", "http")`
fn ternary(condition: &Value, yes: &Value, no: &Value) -> Value {
    if condition.is_true() { yes.clone() } else { no.clone() }
}

/// `"false" | bool` is false, as in Ansible; text that is neither true nor false is an error.
fn boolean(value: &Value) -> Result<bool, Error> {
    match value.as_str().map(str::to_lowercase).as_deref() {
        None => Ok(value.is_true()),
        Some("true" | "yes" | "y" | "on" | "1") => Ok(true),
        Some("false" | "no" | "n" | "off" | "0" | "") => Ok(false),
        Some(_) => Err(error::failure("this text is neither true nor false")),
    }
}
