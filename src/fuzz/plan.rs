//! Saved plans. The input is the file's `content`, since no mutation would get past the checksum around that.

use plimsoll_deploy::plan::PackedNode;
use plimsoll_deploy::plan::saved::SavedPlan;
use serde_json::Value;

use super::Reached;

/// A plan that is accepted can answer what `apply` asks of it, and is the same after it is saved again.
pub fn plan(text: &str) -> Reached {
    let saved: SavedPlan = serde_json::from_str(text).ok()?;
    saved.plan.check_applies_to(&saved.plan.server).ok()?;
    for release in &saved.plan.releases {
        release.writes_anything();
        release.change_set.write_ahead(&mut release.record.inventory.clone());
        for change in release.changes() {
            release.workloads_admitting(change);
            release.comes_last_in_its_stage(change);
            change.before.iter().chain(&change.after).map(PackedNode::unpack).for_each(drop);
        }
    }
    let written = serde_json::to_string(&saved).unwrap_or_default();
    let again = serde_json::from_str::<SavedPlan>(&written).and_then(|again| serde_json::to_string(&again));
    assert!(again.is_ok(), "{again:?}");
    assert_eq!(unordered(&again.unwrap_or_default()), unordered(&written));
    saved.plan.writes_anything().then_some(())
}

/// A set is written as a list in any order.
fn unordered(json: &str) -> Option<Value> {
    fn sort(value: &mut Value) {
        match value {
            Value::Array(items) => {
                items.iter_mut().for_each(sort);
                items.sort_by_cached_key(Value::to_string);
            }
            Value::Object(fields) => {
                fields.values_mut().for_each(sort);
                fields.sort_keys();
            }
            _ => {}
        }
    }
    let mut value = serde_json::from_str(json).ok()?;
    sort(&mut value);
    Some(value)
}
