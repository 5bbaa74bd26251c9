//! Diffs an object again just before its write, and tells whether that write is still the one that was shown.

use std::collections::HashSet;

use plimsoll_core::diagnostic::{Path, PathStep, Result};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use super::diff_object::{ObjectDiff, diff_object};
use super::dry_run::Validator;
use super::fields::FieldSet;
use super::retry::CACHE_LAG;
use super::snapshot::{Lists, Snapshot};
use super::{Action, Change, PackedNode, ReleasePlan, Retry, Task, Write, adopt, content};
use crate::cluster::Preview;

pub struct SecondDiff {
    pub diff: ObjectDiff,
    /// Why the write would now do something that the plan did not show.
    pub drift: Option<&'static str>,
}

/// Dry-runs those of the plan's `changes` that `is_wanted` picks, against the cluster as it is now.
pub fn diff_again(
    cluster: &Preview,
    plan: &ReleasePlan,
    retry: &Retry<'_>,
    changes: &[&Change],
    is_wanted: impl Fn(&Change) -> bool,
) -> Result<Vec<Option<SecondDiff>>> {
    let mut wanted = Vec::new();
    for change in changes {
        wanted.push(match &change.task {
            Task::Write(write) if is_wanted(change) => {
                Some((*change, write, retry.resource(&write.resource, &plan.objects[write.index])?))
            }
            _ => None,
        });
    }
    let ids = wanted.iter().flatten().map(|(change, _, resource)| (&change.id, &**resource));
    let snapshot = Snapshot::read(cluster, ids.clone(), &Lists::read(cluster, ids)?)?;
    cluster.try_each(&wanted, |wanted| {
        let Some((shown, write, resource)) = wanted else { return Ok(None) };
        let (id, manifest) = (&shown.id, &plan.objects[write.index]);
        let read = || cluster.api(resource, manifest.namespace()).get(manifest.name());
        let mut live = match snapshot.is_unreadable(id) {
            true => retry.request(manifest, read).map_err(|error| error.during(&format!("read {id}")))?,
            false => snapshot.get(id),
        };
        let moves_from = write.moves_from.as_deref();
        let diff = || diff_object(cluster, plan, write.index, resource, &mut live, moves_from, Validator::Server);
        let diff = retry.diff(manifest, CACHE_LAG, diff)?;
        Ok(Some(SecondDiff { drift: drift(plan, shown, &diff.change, live.as_ref()), diff }))
    })
}

/// Only what we would do counts, and only if it is more than was shown. The two results are not compared, since they
/// also differ by the server's defaults, a webhook's additions, and whatever others have done to their own fields.
fn drift(plan: &ReleasePlan, shown: &Change, now: &Change, live: Option<&Object>) -> Option<&'static str> {
    let (Task::Write(planned), Task::Write(write)) = (&shown.task, &now.task) else { return None };
    match (shown.action, now.action) {
        (Action::Update, Action::Create) => Some("it has been deleted, and would be created again"),
        (Action::Create | Action::Update, Action::Recreate) => Some("it would be deleted and created anew"),
        _ if write.adopts && !planned.adopts => Some("it now belongs to someone else, and would be adopted"),
        _ if write.force && !planned.force => Some("a field would be taken from another manager"),
        _ if write.leftovers.iter().any(|path| !planned.leftovers.contains(path)) => {
            Some("a leftover value would be removed")
        }
        _ if write.precondition == planned.precondition => None,
        _ => undone_edit(plan, shown, now, write, live?),
    }
}

/// Whether the write would undo what somebody has done to `live` since the plan was made.
fn undone_edit(plan: &ReleasePlan, shown: &Change, now: &Change, write: &Write, live: &Object) -> Option<&'static str> {
    // Two versions of a kind may hold the same values in different fields.
    let mut earlier = shown.before.as_ref()?.unpack();
    if earlier["apiVersion"] != live.node["apiVersion"] {
        return None;
    }
    // The server reads the object with the defaults of the CRD as this run has left it.
    plan.checks.schema(live).iter().for_each(|schema| schema.apply_defaults(&mut earlier));
    let (current, after) = (content(live), now.after.as_ref().map(PackedNode::unpack)?);
    let [earlier, after, sent] = [&earlier, &after, &write.payload.unpack()].map(values);

    let taken = adopt::take_over(live, write.adopts);
    let (ours, others) = (FieldSet::ours(taken.as_ref().unwrap_or(live)), FieldSet::others(live));
    let sent_fields: HashSet<_> = sent.iter().map(|(field, _)| field).collect();
    let mut overwrites = false;
    current.walk(&mut |path, node| {
        let Some(value) = value(path, node).filter(|it| !earlier.contains(it) && !after.contains(it)) else { return };
        // A value that nobody owns is a default.
        overwrites |=
            ours.touches(&live.node, path) || (sent_fields.contains(&value.0) && others.touches(&live.node, path));
    });
    if overwrites {
        return Some("a value that was set since would be replaced");
    }
    // A changed CRD may itself have taken a default away.
    let current = values(&current);
    let is_restored = |value| earlier.contains(value) && after.contains(value) && !current.contains(value);
    let restores = !plan.schedule.redefined.contains(live) && sent.iter().any(is_restored);
    restores.then_some("a value that was removed since would be put back")
}

/// A scalar with its path. The path has no positions in it, since another manager may add items to a list.
type FieldValue = (Path, String);

fn value(path: &Path, node: &Node) -> Option<FieldValue> {
    let keys = path.steps().iter().filter(|step| matches!(step, PathStep::Key(_)));
    (!node.is_container()).then(|| (keys.cloned().collect(), node.to_string()))
}

fn values(root: &Node) -> HashSet<FieldValue> {
    let mut values = HashSet::new();
    root.walk(&mut |path, node| values.extend(value(path, node)));
    values
}
