//! What it costs to go through a value. minijinja counts what is built, and little of what is read.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use super::session::Session;
use super::view::View;
use super::{budget, error};

const BYTES_FILTERED_PER_STEP: usize = 8;
const BYTES_COMPARED_PER_STEP: usize = 512;

/// Pays for a filter that is applied to `input`, or a method that is called on it.
pub fn of_call(
    session: &Session,
    state: &State<'_, '_>,
    name: &str,
    input: &Value,
    arguments: &[Value],
) -> Result<(), Error> {
    let times = match (name, input.kind()) {
        ("default" | "d" | "required" | "mandatory" | "ternary" | "length" | "first" | "attr" | "string", _)
        | ("get" | "items" | "keys" | "values", ValueKind::Map)
        | ("last", ValueKind::Seq) => return session.check_steps(state),
        ("count", _) if arguments.is_empty() => return session.check_steps(state),
        ("dictsort" | "groupby", _) => 8,
        ("replace" | "count", ValueKind::String) => 2,
        _ => 1,
    };
    let scale = Scale { session, state, bytes_per_step: BYTES_FILTERED_PER_STEP, times };
    scale.weigh(input, 0)?;
    arguments.iter().try_for_each(|argument| scale.weigh(argument, 0))
}

/// Pays for comparing a value with any other. A tree of the values counts for itself what is read of it.
pub fn of_comparison(session: &Session, state: &State<'_, '_>, value: &Value) -> Result<(), Error> {
    if value.downcast_object_ref::<View>().is_some() {
        return Ok(());
    }
    Scale { session, state, bytes_per_step: BYTES_COMPARED_PER_STEP, times: 1 }.weigh(value, 0)
}

struct Scale<'a, 'template, 'env> {
    session: &'a Session,
    state: &'a State<'template, 'env>,
    bytes_per_step: usize,
    times: usize,
}

impl Scale<'_, '_, '_> {
    /// Pays as it goes: a list that holds another twice, a hundred times over, is small until it is read.
    fn weigh(&self, value: &Value, depth: usize) -> Result<(), Error> {
        budget::check_depth(depth).map_err(error::raise)?;
        let view = value.downcast_object_ref::<View>();
        let size = value
            .as_str()
            .map_or_else(|| view.and_then(|_| value.len()).unwrap_or(0), |text| text.len() / self.bytes_per_step);
        self.session.spend(self.state, (usize::from(depth > 0) + size) * self.times)?;
        let is_map = value.kind() == ValueKind::Map;
        if view.is_some() || !(is_map || matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)) {
            return Ok(());
        }
        value.try_iter().into_iter().flatten().try_for_each(|item| {
            let held = is_map.then(|| value.get_item(&item).ok()).flatten();
            held.iter().chain([&item]).try_for_each(|part| self.weigh(part, depth + 1))
        })
    }
}
