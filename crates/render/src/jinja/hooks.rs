//! The calls that `instrument` adds to templates, and the hooks that minijinja offers itself.

use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{Environment, Error, State, Value};

use super::data::{self, Nothing};
use super::render_state::{RenderState, RetainedBy};
use super::view::View;
use super::{budget, cost, error, result_size};

/// A namespace has few keys, so texts this short cannot add up in it.
const LONGEST_FREE_TEXT: usize = 256;

pub fn register(environment: &mut Environment<'_>, render_state: &Arc<RenderState>) {
    let shared = Arc::clone(render_state);
    environment.set_formatter(move |out, state, value| match value.downcast_object_ref::<Nothing>() {
        Some(Nothing) => Ok(()),
        None => shared.print(out, state, value),
    });
    let shared = Arc::clone(render_state);
    environment.add_filter("__print", move |value: &Value, site: u32, parent: &Value| {
        let key = shared.templates.site(site as usize).and_then(|site| site.key.as_ref());
        let origin = parent.downcast_object_ref::<View>().zip(key).and_then(|(map, key)| map.origin_of(key, value));
        shared.set_next_print(site, origin);
        value.clone()
    });
    let shared = Arc::clone(render_state);
    environment.add_filter("__step", move |state: &State, _: &Value| shared.check_steps(state).map(|()| false));
    let shared = Arc::clone(render_state);
    environment.add_filter("__iteration", move |state: &State, is_first: bool, id: usize| {
        shared.check_steps(state).map(|()| shared.begin_iteration(id, is_first))
    });
    let shared = Arc::clone(render_state);
    environment.add_filter("__stored", move |state: &State, value: &Value| {
        if value.as_object().is_some() || value.as_str().is_some_and(|text| text.len() > LONGEST_FREE_TEXT) {
            shared.mark_retained(RetainedBy::Namespace);
        }
        shared.check_steps(state)
    });
    let shared = Arc::clone(render_state);
    environment.add_filter("__enclosed", move |_: &Value| shared.mark_retained(RetainedBy::Macro));
    let shared = Arc::clone(render_state);
    environment.add_filter("__key", move |state: &State, value: &Value| {
        cost::charge_key(&shared, state, value).map(|()| value.clone())
    });
    let shared = Arc::clone(render_state);
    environment.add_filter("__indexed", move |state: &State, value: &Value| {
        shared.check_steps(state).map(|()| Indexed::of(value))
    });
    let shared = Arc::clone(render_state);
    environment.add_filter("__text", move |state: &State, value: &Value| {
        shared.check_steps(state).and_then(|()| data::joinable(value))
    });
    environment.add_filter("__known", |state: &State, value: &Value| data::known(state, value));
    environment.add_filter("__maybe", |value: &Value, key: &str| value.get_attr(key).unwrap_or(Value::UNDEFINED));
    let shared = Arc::clone(render_state);
    environment
        .add_filter("__term", move |state: &State, value: &Value| shared.check_steps(state).and_then(|()| term(value)));
    let shared = Arc::clone(render_state);
    environment.add_filter("__compared", move |state: &State, value: &Value| {
        cost::charge_comparison(&shared, state, value).map(|()| value.clone())
    });
    let shared = Arc::clone(render_state);
    environment.add_filter("__members", move |state: &State, value: &Value| {
        if matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable) {
            cost::charge_comparison(&shared, state, value)?;
        }
        Ok::<_, Error>(members(value))
    });
    let shared = Arc::clone(render_state);
    environment.set_unknown_method_callback(move |state, value, name, arguments| {
        method(&shared, state, value, name, arguments)
    });
}

/// minijinja charges for the size of what a filter returns. That suits a text, which it goes through to find a
/// character, but not a list or a map; this hides their size.
#[derive(Debug)]
struct Indexed(Value);

impl Indexed {
    const LARGEST_SHOWN: usize = 16;

    fn of(value: &Value) -> Value {
        let is_charged = matches!(value.kind(), ValueKind::Seq | ValueKind::Map)
            && value.downcast_object_ref::<View>().is_none()
            && value.len().is_some_and(|length| length > Self::LARGEST_SHOWN);
        if is_charged { Value::from_object(Self(value.clone())) } else { value.clone() }
    }
}

impl Object for Indexed {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        self.0.as_object().map_or(ObjectRepr::Plain, |object| object.repr())
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.as_object()?.get_value(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.0.as_object().map_or(Enumerator::NonEnumerable, |object| object.enumerate())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        self.0.len()
    }
}

/// minijinja adds lists lazily, so a sum can double for free until it is far too large to build.
fn term(value: &Value) -> Result<Value, Error> {
    let items = if value.as_str().is_some() { None } else { value.len() };
    budget::check_values(items.unwrap_or(0)).map(|()| value.clone()).map_err(error::raise)
}

fn members(value: &Value) -> Value {
    match value.downcast_object_ref::<View>() {
        Some(view) => view.without_declarations(),
        None if value.is_none() => Value::from(Vec::<Value>::new()),
        None => value.clone(),
    }
}

/// Python's methods of strings, lists and maps. An unset map has those of an empty one.
fn method(
    render_state: &RenderState,
    state: &mut State<'_, '_>,
    value: &Value,
    name: &str,
    arguments: &[Value],
) -> Result<Value, Error> {
    let receiver = match data::known(state, value)? {
        none if none.is_none() && matches!(name, "items" | "keys" | "values" | "get") => data::empty_map(),
        receiver => receiver,
    };
    let arguments = arguments.iter().map(|argument| match (name, data::known(state, argument)?) {
        ("format", argument) if !argument.is_kwargs() => data::joinable(&argument),
        ("join", items) => data::joinable_items(state, &items),
        (_, argument) => Ok(argument),
    });
    let arguments: Vec<Value> = arguments.collect::<Result<_, _>>()?;
    cost::charge_call(render_state, state, name, &receiver, &arguments)?;
    result_size::check(name, &receiver, &arguments).map_err(error::raise)?;
    let result = minijinja_contrib::pycompat::unknown_method_callback(state, &receiver, name, &arguments)?;
    Ok(match arguments.as_slice() {
        [_, fallback] if name == "get" && receiver.kind() == ValueKind::Map && data::is_none(&result) => {
            fallback.clone()
        }
        _ => result,
    })
}
