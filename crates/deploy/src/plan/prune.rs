//! Plans what becomes of the objects that leave a release.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::ControlFlow;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Text};
use plimsoll_core::object::{Object, ObjectId, Stage, is_built_in_group};

use super::crd::CrdRemoval;
use super::planner::Position;
use super::snapshot::Snapshot;
use super::task::{Precondition, Removal, Task};
use super::{Action, Change, Kept, Operation, Phase, Plan, PlanContext, Planner, Step, cascade, crd};
use crate::cluster::{Cluster, Preconditions, Resource};
use crate::release;
use crate::release::{InventoryEntry, ReleaseId};

/// An entry of the inventory with no manifest, and where to find its object; `None` if the kind is gone.
pub(super) type Leaver = (InventoryEntry, Option<Resource>);

/// Why `live` must not be deleted although its entry has no manifest.
pub fn reason_to_keep(entry: &InventoryEntry, live: &Object, release: &ReleaseId) -> Option<&'static str> {
    if entry.owns(release, live) {
        return live.reason_to_survive();
    }
    Some(match live.annotation(release::ANNOTATION) {
        Some(owner) if owner != release.to_string() => "it now belongs to another release",
        _ => "it is no longer the object that the release made",
    })
}

/// What the claims that stay cannot do without.
struct Needs<'a> {
    cluster: &'a Cluster,
    /// The volumes that the release's claims name, whether or not they are bound yet.
    volumes: HashSet<Text>,
    /// Whether a namespace may hold a claim.
    has_claims: HashMap<Text, bool>,
}

impl<'a> Needs<'a> {
    fn new(planner: &Planner<'a>, leaving: &[Leaver], snapshot: &Snapshot) -> Self {
        let is_claim = |id: &&ObjectId| id.is("", "PersistentVolumeClaim");
        let left = leaving.iter().map(|(entry, _)| &entry.id).filter(is_claim).filter_map(|id| snapshot.get(id));
        let staying = planner.objects.iter().filter(|it| it.is("", "PersistentVolumeClaim")).cloned();
        let volumes = left.chain(staying).filter_map(|claim| claim.node["spec"]["volumeName"].as_str().map(Text::from));
        Self { cluster: planner.context.cluster, volumes: volumes.collect(), has_claims: HashMap::new() }
    }

    fn reason_to_keep(&mut self, live: &Object) -> Result<Option<&'static str>> {
        if live.is("", "PersistentVolume") && self.volumes.contains(live.name()) {
            return Ok(Some("it belongs to a volume claim"));
        }
        // Nothing says which volume a password opens: the claim may come from a StatefulSet or an operator.
        let is_needed = release::generated::holds_generated_values(live) && self.has_claims(live.namespace())?;
        Ok(is_needed.then_some("the data in a volume claim may need its generated values"))
    }

    fn has_claims(&mut self, namespace: Option<&str>) -> Result<bool> {
        let key = Text::from(namespace.unwrap_or_default());
        if let Some(known) = self.has_claims.get(&key) {
            return Ok(*known);
        }
        let mut found = false;
        let listed = self.cluster.api(&cascade::claims(), namespace).metadata_only().scan(|_| {
            found = true;
            ControlFlow::Break(())
        });
        match listed {
            Err(error) if error.is_forbidden() => found = true,
            listed => _ = listed.map_err(|error| error.during("list the volume claims"))?,
        }
        self.has_claims.insert(key, found);
        Ok(found)
    }
}

impl Planner<'_> {
    /// A group that cannot be discovered is unknown, not absent: its objects stay in the inventory.
    pub(super) fn leaving(&self, staying: &[ObjectId], diagnostics: &mut Diagnostics) -> Result<Vec<Leaver>> {
        let PlanContext { cluster, options, .. } = self.context;
        let staying: HashSet<_> = staying.iter().collect();
        let entries = self.inventory.iter().filter(|entry| entry.stage != Stage::Crds && !staying.contains(&entry.id));
        let mut leaving: Vec<Leaver> = Vec::new();
        for entry in entries.filter(|_| !options.no_prune) {
            let same_kind =
                |(last, _): &&Leaver| last.id.api_version == entry.id.api_version && last.id.kind == entry.id.kind;
            let known = leaving.last().filter(same_kind).map(|(_, resource)| Ok(resource.clone()));
            match known.unwrap_or_else(|| cluster.resource_at_any_version(&entry.id)) {
                Ok(resource) => leaving.push((entry.clone(), resource)),
                Err(error) if error.ends_the_run() => return Err(error.into()),
                Err(error) => diagnostics.push(unknown_fate(&entry.id, &error.to_string())),
            }
        }
        Ok(leaving)
    }

    /// Custom resources go first, while their operator can still finish their finalizers. The rest go in reverse.
    pub(super) fn plan_prune(
        &mut self,
        leaving: Vec<Leaver>,
        snapshot: &Snapshot,
        plan: &mut Plan,
        diagnostics: &mut Diagnostics,
    ) -> Result<()> {
        let recorded_uid = |change: &Change| change.task.entry()?.uid.clone();
        let staying: HashSet<_> = plan.changes().filter_map(recorded_uid).collect();
        let mut needs = Needs::new(self, &leaving, snapshot);
        let mut doomed = Vec::new();
        for (entry, resource) in leaving {
            if snapshot.is_unreadable(&entry.id) {
                diagnostics.push(unknown_fate(&entry.id, "its conversion webhook does not answer"));
                continue;
            }
            // One object may be served by two groups, and the release may have moved from one to the other.
            let live = snapshot.get(&entry.id).filter(|live| !staying.contains(&Precondition::of(live).uid));
            let mut reason = live.as_ref().map(|live| reason_to_keep(&entry, live, self.context.release));
            if let Some(live) = &live {
                diagnostics.extend(live.misspelt_keep());
                if reason == Some(None) {
                    reason = Some(needs.reason_to_keep(live)?);
                }
            }
            match (reason, resource) {
                (Some(None), Some(resource)) => doomed.push((entry, resource)),
                (reason, _) => {
                    plan.kept.extend(reason.flatten().map(|reason| Kept {
                        id: entry.id.clone(),
                        reason,
                        has_a_warning: false,
                    }));
                    plan.forgotten.push(entry.id);
                }
            }
        }

        self.changing.extend(doomed.iter().map(|(entry, _)| (entry.id.clone(), position(entry))));
        let judged = self.context.cluster.try_each(&doomed, |(entry, resource)| {
            let live = snapshot.get(&entry.id).unwrap_or_else(|| Object::named(&entry.id));
            self.judge_removal(entry, resource, &live)
        })?;

        let mut steps: BTreeMap<_, Vec<Change>> = BTreeMap::new();
        for ((entry, _), (change, refusal)) in doomed.iter().zip(judged) {
            diagnostics.extend(refusal);
            let is_custom = !is_built_in_group(entry.id.group());
            let stage = if is_custom { Stage::CustomResources } else { entry.stage };
            steps.entry(Reverse((is_custom, entry.wave, stage))).or_default().push(change);
        }
        for (Reverse((_, _, stage)), changes) in steps {
            plan.steps.push(Step { phase: Phase::Prune(stage), changes });
        }
        Ok(())
    }

    fn judge_removal(
        &self,
        entry: &InventoryEntry,
        resource: &Resource,
        live: &Object,
    ) -> Result<(Change, Option<Diagnostic>)> {
        let task = Task::Delete(Box::new(Removal {
            entry: entry.clone(),
            seen: Precondition::of(live),
            has_dependents: false,
        }));
        let change = Change::new(Action::Delete, entry.id.clone()).between(Some(live), None);
        let change = Change { task, masked: entry.masked.clone(), ..change };

        let api = self.context.cluster.api(resource, live.namespace()).dry_run();
        let delete = || api.delete(live.name(), Preconditions::default());
        let answer = match delete() {
            Err(error) if self.will_be_lifted(&error, live, resource, position(entry)) => {
                return Ok((Change { predicted: true, ..change }, None));
            }
            Err(error) if error.is_webhook_down() => self.until_possible(live, delete),
            answer => answer,
        };
        match answer {
            Ok(_) => Ok((change, None)),
            Err(error) if error.ends_the_run() || error.is_webhook_down() => {
                Err(error.during("delete it").object(live))
            }
            Err(error) => {
                let help = "it stays in the inventory; put it back in the release, or pass --no-prune";
                Ok((change, Some(error.during("delete it").object(live).help(help))))
            }
        }
    }

    /// A CRD that leaves the release stays in its inventory, so that a later run may still be told to delete it.
    pub(super) fn plan_crd_removals(
        &self,
        staying: &[Object],
        plan: &mut Plan,
        diagnostics: &mut Diagnostics,
    ) -> Result<()> {
        let PlanContext { cluster, options, .. } = self.context;
        let is_leaving = |entry: &&InventoryEntry| {
            entry.stage == Stage::Crds && staying.iter().all(|crd| crd.name() != entry.id.name)
        };
        let leaving: Vec<_> = self.inventory.iter().filter(is_leaving).collect();
        if options.skip_crds || options.no_prune || leaving.is_empty() {
            return Ok(());
        }
        let request = self.crd_request()?;
        let planned = cluster.try_each(&leaving, |entry| {
            let mut found = Diagnostics::new();
            let crd = match cluster.api(&Resource::crds(), None).get(&entry.id.name) {
                Ok(Some(live)) => Some(crd::departure(cluster, &live, &request, &mut found)?),
                Ok(None) => None,
                Err(error) => {
                    return Err(error.during(&format!("read {}", entry.id)).help("--skip-crds leaves CRDs alone"));
                }
            };
            Ok((crd, found))
        })?;

        let mut changes = Vec::new();
        for (entry, (departure, found)) in leaving.into_iter().zip(planned) {
            let mut is_news = true;
            match departure {
                None => plan.forgotten.push(entry.id.clone()),
                Some(CrdRemoval::Deleted(crd)) => changes.push(self.crd_change(crd)),
                Some(CrdRemoval::Kept { reason, lists_the_release }) => {
                    // The warning that it stays is for the run in which it leaves.
                    is_news = lists_the_release || self.operation == Operation::Delete;
                    plan.kept.push(Kept { id: entry.id.clone(), reason, has_a_warning: is_news });
                    plan.crds_left.extend(lists_the_release.then(|| entry.id.clone()));
                }
            }
            diagnostics.extend(found.into_iter().filter(|found| is_news || found.is_error()));
        }
        plan.push(Phase::Prune(Stage::Crds), changes);
        Ok(())
    }
}

/// Prunes follow every write. Among them it only matters what is deleted after the release's webhooks have gone.
fn position(entry: &InventoryEntry) -> Position {
    let outlives_webhooks = entry.stage < Stage::Webhooks && is_built_in_group(entry.id.group());
    (Some(i32::MAX), if outlives_webhooks { Stage::CustomResources } else { Stage::Webhooks })
}

fn unknown_fate(id: &ObjectId, reason: &str) -> Diagnostic {
    Diagnostic::warning(Code::NotPruned, format!("it has left the release, but cannot be read: {reason}"))
        .object(id)
        .help("it stays in the inventory, and a later run prunes it")
}
