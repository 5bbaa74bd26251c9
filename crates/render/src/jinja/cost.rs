//! Charges the budget for reading a value. minijinja counts what a template builds, but little of what it reads.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use super::instrument::MAX_NAME_BYTES;
use super::render_state::RenderState;
use super::view::View;
use super::{budget, error, result_size};

const BYTES_FILTERED_PER_STEP: usize = 8;
const BYTES_COMPARED_PER_STEP: usize = 512;
const BYTES_HASHED_PER_STEP: usize = 32;

/// Charges the budget for a filter that is applied to `input`, or a method that is called on it.
pub fn charge_call(
    render_state: &RenderState,
    state: &State<'_, '_>,
    name: &str,
    input: &Value,
    arguments: &[Value],
) -> Result<(), Error> {
    let times = match (name, input.kind()) {
        ("attr", _) | ("get", ValueKind::Map) => {
            return arguments.first().map_or(Ok(()), |key| charge_key(render_state, state, key));
        }
        ("default" | "d" | "required" | "mandatory" | "ternary" | "length" | "first" | "string", _)
        | ("items" | "keys" | "values", ValueKind::Map)
        | ("last", ValueKind::Seq) => return render_state.check_steps(state),
        ("count", _) if arguments.is_empty() => return render_state.check_steps(state),
        ("dictsort" | "groupby", _) => 8,
        ("replace" | "count", ValueKind::String) => 2,
        _ => 1,
    };
    // These may look an argument up in every item, and some do so for every comparison.
    if matches!(name, "map" | "selectattr" | "rejectattr" | "sort" | "groupby" | "unique") {
        let (key, items) = (result_size::longest_text(arguments), input.len().unwrap_or(budget::MAX_VALUES));
        render_state.spend(state, if key > MAX_NAME_BYTES / 4 { key.saturating_mul(items) / 2 } else { 0 })?;
    }
    let counter =
        CostCounter { render_state, state, bytes_per_step: BYTES_FILTERED_PER_STEP, times, enters_views: false };
    counter.charge(input, 0)?;
    arguments.iter().try_for_each(|argument| counter.charge(argument, 0))
}

/// Charges the budget for comparing a value with any other. A tree of the values counts for itself what is read of it.
pub fn charge_comparison(render_state: &RenderState, state: &State<'_, '_>, value: &Value) -> Result<(), Error> {
    if value.downcast_object_ref::<View>().is_some() {
        return Ok(());
    }
    CostCounter { render_state, state, bytes_per_step: BYTES_COMPARED_PER_STEP, times: 1, enters_views: false }
        .charge(value, 0)
}

/// Charges the budget for hashing a value.
pub fn charge_key(render_state: &RenderState, state: &State<'_, '_>, value: &Value) -> Result<(), Error> {
    CostCounter { render_state, state, bytes_per_step: BYTES_HASHED_PER_STEP, times: 1, enters_views: true }
        .charge(value, 0)
}

/// Charges the budget for copying a map, which hashes its keys anew.
pub fn charge_copy(render_state: &RenderState, state: &State<'_, '_>, map: &Value) -> Result<(), Error> {
    let mut keys = (map.kind() == ValueKind::Map).then(|| map.try_iter().ok()).flatten().into_iter().flatten();
    keys.try_for_each(|key| state.consume_fuel(1).and_then(|()| charge_key(render_state, state, &key)))
}

struct CostCounter<'a, 'template, 'env> {
    render_state: &'a RenderState,
    state: &'a State<'template, 'env>,
    bytes_per_step: usize,
    times: usize,
    enters_views: bool,
}

impl CostCounter<'_, '_, '_> {
    /// Charges during the walk, not after it: a list that holds another twice, a hundred levels deep, is small in
    /// memory but endless to read.
    fn charge(&self, value: &Value, depth: usize) -> Result<(), Error> {
        budget::check_depth(depth).map_err(error::raise)?;
        let view = value.downcast_object_ref::<View>().filter(|_| !self.enters_views);
        let size = value
            .as_str()
            .map_or_else(|| view.and_then(|_| value.len()).unwrap_or(0), |text| text.len() / self.bytes_per_step);
        self.render_state.spend(self.state, (usize::from(depth > 0) + size) * self.times)?;
        let is_map = value.kind() == ValueKind::Map;
        if view.is_some() || !(is_map || matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)) {
            return Ok(());
        }
        value.try_iter().into_iter().flatten().try_for_each(|item| {
            if !is_map {
                return self.charge(&item, depth + 1);
            }
            let bytes_per_step = self.bytes_per_step.min(BYTES_HASHED_PER_STEP);
            CostCounter { bytes_per_step, enters_views: true, ..*self }.charge(&item, depth + 1)?;
            value.get_item(&item).map_or(Ok(()), |held| self.charge(&held, depth + 1))
        })
    }
}
