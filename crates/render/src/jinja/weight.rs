//! What it costs to go through a value. minijinja counts what is built, and little of what is read.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use super::instrument::MAX_NAME_BYTES;
use super::session::RenderState;
use super::view::View;
use super::{budget, error, growth};

const BYTES_FILTERED_PER_STEP: usize = 8;
const BYTES_COMPARED_PER_STEP: usize = 512;
const BYTES_HASHED_PER_STEP: usize = 32;

/// Pays for a filter that is applied to `input`, or a method that is called on it.
pub fn of_call(
    session: &RenderState,
    state: &State<'_, '_>,
    name: &str,
    input: &Value,
    arguments: &[Value],
) -> Result<(), Error> {
    let times = match (name, input.kind()) {
        ("attr", _) | ("get", ValueKind::Map) => {
            return arguments.first().map_or(Ok(()), |key| of_key(session, state, key));
        }
        ("default" | "d" | "required" | "mandatory" | "ternary" | "length" | "first" | "string", _)
        | ("items" | "keys" | "values", ValueKind::Map)
        | ("last", ValueKind::Seq) => return session.check_steps(state),
        ("count", _) if arguments.is_empty() => return session.check_steps(state),
        ("dictsort" | "groupby", _) => 8,
        ("replace" | "count", ValueKind::String) => 2,
        _ => 1,
    };
    // These may look an argument up in every item, and some do so for every comparison.
    if matches!(name, "map" | "selectattr" | "rejectattr" | "sort" | "groupby" | "unique") {
        let (key, items) = (growth::longest_text(arguments), input.len().unwrap_or(budget::MAX_VALUES));
        session.spend(state, if key > MAX_NAME_BYTES / 4 { key.saturating_mul(items) / 2 } else { 0 })?;
    }
    let scale = Scale { session, state, bytes_per_step: BYTES_FILTERED_PER_STEP, times, enters_views: false };
    scale.weigh(input, 0)?;
    arguments.iter().try_for_each(|argument| scale.weigh(argument, 0))
}

/// Pays for comparing a value with any other. A tree of the values counts for itself what is read of it.
pub fn of_comparison(session: &RenderState, state: &State<'_, '_>, value: &Value) -> Result<(), Error> {
    if value.downcast_object_ref::<View>().is_some() {
        return Ok(());
    }
    Scale { session, state, bytes_per_step: BYTES_COMPARED_PER_STEP, times: 1, enters_views: false }.weigh(value, 0)
}

/// Pays for hashing a value.
pub fn of_key(session: &RenderState, state: &State<'_, '_>, value: &Value) -> Result<(), Error> {
    Scale { session, state, bytes_per_step: BYTES_HASHED_PER_STEP, times: 1, enters_views: true }.weigh(value, 0)
}

/// Pays for copying a map, which hashes its keys anew.
pub fn of_copy(session: &RenderState, state: &State<'_, '_>, map: &Value) -> Result<(), Error> {
    let mut keys = (map.kind() == ValueKind::Map).then(|| map.try_iter().ok()).flatten().into_iter().flatten();
    keys.try_for_each(|key| state.consume_fuel(1).and_then(|()| of_key(session, state, &key)))
}

struct Scale<'a, 'template, 'env> {
    session: &'a RenderState,
    state: &'a State<'template, 'env>,
    bytes_per_step: usize,
    times: usize,
    enters_views: bool,
}

impl Scale<'_, '_, '_> {
    /// Pays as it goes: a list that holds another twice, a hundred times over, is small until it is read.
    fn weigh(&self, value: &Value, depth: usize) -> Result<(), Error> {
        budget::check_depth(depth).map_err(error::raise)?;
        let view = value.downcast_object_ref::<View>().filter(|_| !self.enters_views);
        let size = value
            .as_str()
            .map_or_else(|| view.and_then(|_| value.len()).unwrap_or(0), |text| text.len() / self.bytes_per_step);
        self.session.spend(self.state, (usize::from(depth > 0) + size) * self.times)?;
        let is_map = value.kind() == ValueKind::Map;
        if view.is_some() || !(is_map || matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)) {
            return Ok(());
        }
        value.try_iter().into_iter().flatten().try_for_each(|item| {
            if !is_map {
                return self.weigh(&item, depth + 1);
            }
            let bytes_per_step = self.bytes_per_step.min(BYTES_HASHED_PER_STEP);
            Scale { bytes_per_step, enters_views: true, ..*self }.weigh(&item, depth + 1)?;
            value.get_item(&item).map_or(Ok(()), |held| self.weigh(&held, depth + 1))
        })
    }
}
