//! Finds the workloads that cannot become ready until a later step has run, so that waiting for them would never end.

use std::collections::HashSet;
use std::sync::OnceLock;

use plimsoll_core::object::{Object, ObjectId, is_built_in_group};

use super::ready;
use crate::cluster::Preview;
use crate::plan::{Action, Change, Phase, Step, Task};

/// The steps on either side of a wait.
pub(super) struct LaterSteps<'a> {
    done: &'a [Step],
    /// They end at the first prune, since nothing is pruned until its replacement is ready.
    steps: &'a [Step],
    /// Those of `steps` that are of the wave that is being applied.
    rest_of_wave: &'a [Step],
    written: OnceLock<HashSet<&'a ObjectId>>,
}

impl<'a> LaterSteps<'a> {
    /// For a wait just before `all[next]`.
    pub fn new(all: &'a [Step], next: usize) -> Self {
        let (done, later) = all.split_at(next.min(all.len()));
        let steps = &later[..later.iter().take_while(|step| !matches!(step.phase, Phase::Prune(_))).count()];
        let current = done.last().and_then(wave);
        let rest_of_wave = &steps[..steps.iter().take_while(|step| current.is_some() && wave(step) == current).count()];
        Self { done, steps, rest_of_wave, written: OnceLock::new() }
    }

    /// Whether `live`, which is not ready, should be awaited later. A wait `is_stalled` once it has gone on for long.
    pub fn holds_up(&self, cluster: &Preview, live: &Object, is_stalled: bool) -> bool {
        // What the last run of a hook left behind serves until the hook runs again.
        let is_new = |change: &&Change| change.action == Action::Create || !matches!(change.task, Task::RunHook(_));
        let written = self.written.get_or_init(|| writes(self.steps).filter(is_new).map(|it| &it.id).collect());
        if writes(self.steps).next().is_none() {
            return false;
        }
        // No manifest shows that an operator needs its own webhook configuration, or an application its database.
        if is_stalled && writes(self.rest_of_wave).any(|change| change.action == Action::Create) {
            return true;
        }
        // The user asked for the order of waves, so it gives way only to a likely source of what is missing.
        let may_come = |needed: &ObjectId| {
            let has_source = |steps| writes(steps).any(|change| may_produce(change, needed));
            writes(self.rest_of_wave).next().is_some()
                || (has_source(self.steps) && (is_stalled || !has_source(self.done)))
        };
        let comes_later =
            |needed: &ObjectId| written.contains(needed) || (ready::is_missing(cluster, needed) && may_come(needed));
        live.pod_dependencies().iter().any(comes_later)
    }
}

fn wave(step: &Step) -> Option<i32> {
    if let Phase::Apply { wave, .. } = step.phase { wave } else { None }
}

fn writes(steps: &[Step]) -> impl Iterator<Item = &Change> {
    steps.iter().flat_map(|step| &step.changes).filter(|change| change.is_write())
}

/// A custom resource or a Job names what it makes, or makes things that are named after itself.
fn may_produce(change: &Change, needed: &ObjectId) -> bool {
    let is_producer = !is_built_in_group(change.id.group()) || change.id.is("batch", "Job");
    let Some(after) = change.after.as_ref().filter(|_| is_producer) else { return false };
    let producer = Object { node: after.unpack() };
    let mut is_related = !change.id.name.is_empty() && needed.name.contains(&*change.id.name);
    producer.node.walk(&mut |_, node| {
        let mut words = node.as_str().unwrap_or_default().split(|c: char| !c.is_alphanumeric() && !"-.".contains(c));
        is_related |= words.any(|word| word == needed.name);
    });
    is_related && !producer.pod_dependencies().contains(needed)
}
