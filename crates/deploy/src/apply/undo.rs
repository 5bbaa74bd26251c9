//! `--atomic`: takes a release back to where it was before a run that failed. The run's lock is still held.
//!
//! The undo is an ordinary rollback, or after a first install an ordinary delete, with two differences. It deletes
//! nothing that was there before the run, and gives back what the run took from others. And it writes everything before
//! it waits, since an object that never becomes ready must not keep the others from going back.
//!
//! A run that Ctrl-C has stopped is undone too, as in Helm. That undo does not wait, and a second Ctrl-C ends it.

use std::collections::HashSet;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity};
use plimsoll_core::object::{Object, ObjectId};
use serde::Serialize;

use super::give_back::{give_back, takes_an_object};
use super::ready::{self, ReadinessCheck};
use super::wait::Wait;
use super::{Event, Executor, ReleaseReport, revision};
use crate::cluster::Cluster;
use crate::plan::{Action, Change, Consent, Desired, DesiredState, PlanOptions, ReleasePlan, Retry, Task};
use crate::release::{Record, ReleaseId, RevisionStatus};

/// The most objects that are named in text.
const MOST_NAMED: usize = 20;
const GIVEN_BACK: &str = "it is back with its earlier owner, and keeps the run's changes";

/// How the undo of a run ended.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Undo {
    pub is_complete: bool,
    /// The revision to return to. `None` after a first install, which is undone by a delete.
    pub to: Option<u32>,
    /// The revision that the undo added.
    pub revision: Option<u32>,
    /// The objects that are not as they were before the run.
    pub left: Vec<NotUndone>,
}

#[derive(Clone, Debug, Serialize)]
pub struct NotUndone {
    /// As it may be shown.
    pub object: ObjectId,
    pub reason: String,
}

impl Undo {
    /// What is left, and then the outcome.
    pub fn lines(&self, release: &ReleaseId) -> Vec<String> {
        let named = self.left.iter().take(MOST_NAMED).map(|it| format!("left: {}: {}", it.object, it.reason));
        let more = self.left.len().checked_sub(MOST_NAMED + 1).map(|more| format!("left: {} more", more + 1));
        let outcome = match (self.is_complete, self.to) {
            (true, Some(to)) => format!("{release} failed, and was rolled back to revision {to}."),
            (true, None) => format!("{release} failed, and was deleted again."),
            (false, _) => format!("{release} failed, and was not fully undone."),
        };
        named.chain(more).chain([outcome]).collect()
    }
}

/// `failed` is the report of the run, which added the revision `number`.
pub(super) fn run(executor: &Executor<'_>, failed: &ReleaseReport, number: u32, diagnostics: &mut Diagnostics) -> Undo {
    let plan = executor.plan;
    let touched: HashSet<_> = failed.done.iter().chain(&failed.failed).map(|(_, id)| id).collect();
    let written = Vec::from_iter(plan.changes().filter(|it| is_lasting(it) && touched.contains(&it.id)));
    let taken = Vec::from_iter(written.iter().copied().filter(|change| takes_an_object(plan, change)));
    let resumed = executor.cluster.despite_interrupt();
    let mut undoing = Undoing {
        executor,
        cluster: resumed.as_ref().unwrap_or(executor.cluster),
        was_interrupted: resumed.is_some(),
        written,
        taken,
        given_back: HashSet::new(),
        undo: Undo::default(),
        found: Diagnostics::new(),
    };
    let has_lost_lock = diagnostics.iter().any(|error| error.code == Code::LockLost);
    let help = match undoing.prepare(number, has_lost_lock) {
        Ok(Some(way_back)) => undoing.carry_out(way_back),
        Ok(None) => undoing.give_up(undoing.command()),
        Err(obstacle) => undoing.give_up(obstacle),
    };
    let Undoing { undo, mut found, .. } = undoing;
    if !undo.is_complete {
        found.push(Diagnostic::error(Code::NotUndone, "--atomic could not undo the run").help(help));
    }
    diagnostics.extend(found);
    undo
}

struct Undoing<'a> {
    executor: &'a Executor<'a>,
    /// In place of the executor's, which an interrupt may have cancelled.
    cluster: &'a Cluster,
    was_interrupted: bool,
    /// The changes that the run made, or may have made.
    written: Vec<&'a Change>,
    /// Those that took an object from outside the release, which has yet to be given back.
    taken: Vec<&'a Change>,
    given_back: HashSet<&'a ObjectId>,
    undo: Undo,
    found: Diagnostics,
}

impl Undoing<'_> {
    /// The plan that undoes the run. `None` comes with errors in `found`, and `Err` is the advice where there are none.
    fn prepare(&mut self, number: u32, has_lost_lock: bool) -> Result<Option<ReleasePlan>, String> {
        let (cluster, Executor { plan, on_event, .. }) = (self.cluster, self.executor);
        let earlier = |record: &Record| {
            let deployed = record.revisions().iter().filter(|it| it.outcome == RevisionStatus::Deployed);
            deployed.map(|revision| revision.number).rfind(|deployed| *deployed < number)
        };
        self.undo.to = earlier(&plan.record);
        if has_lost_lock {
            return Err(format!("another run may be at work; see `{}`", self.command_line("status")));
        }
        if cluster.ensure_not_cancelled().is_err() {
            return Err(self.command());
        }
        // Only the record as it is now has the revisions that this run took over from Helm.
        let Some(record) = self.found.accept(Record::load(cluster, &plan.release)) else { return Ok(None) };
        self.undo.to = earlier(&record);
        let options = PlanOptions {
            consent: Consent { allow_data_loss: Vec::new(), ..plan.options.consent.clone() },
            skip_crds: plan.options.skip_crds,
            no_hooks: plan.options.no_hooks,
            no_check: true,
            description: Some(format!("--atomic undid revision {number}")),
            ..PlanOptions::default()
        };
        let (note, desired) = match self.undo.to {
            Some(to) => (
                format!("rolling back to revision {to}"),
                Desired::rollback(cluster, plan.release.clone(), options, Some(to)),
            ),
            None if self.is_first_install() => {
                ("deleting what the run created".into(), Desired::delete(cluster, plan.release.clone(), options))
            }
            None => {
                on_event(Event::Note("the run failed, and there is no deployed revision to go back to"));
                self.give_back();
                return Err(self.command());
            }
        };
        on_event(Event::Note(&match self.was_interrupted {
            true => format!("the run was interrupted; --atomic is {note}, unless you press Ctrl-C again"),
            false => format!("the run failed; --atomic is {note}"),
        }));
        let Some(mut desired) = self.found.accept(desired) else { return Ok(None) };
        if let DesiredState::Revision(_, stored) = &mut desired.state {
            self.keep_claims(&mut stored.objects);
            self.taken.retain(|change| !stored.objects.iter().any(|object| is_manifest_of(plan, object, &change.id)));
        }
        self.give_back();

        let mut hidden = desired.secrets();
        let on_wait = |_: &ReleaseId, what: &str| on_event(Event::Waiting(what));
        let (mut planned, found) = crate::plan::plan(vec![desired], &[], Default::default(), cluster, Some(&on_wait));
        let (way_back, found) = (planned.releases.pop(), Diagnostics::from_iter(found.into_values().flatten()));
        way_back.iter().for_each(|plan| hidden.extend(&plan.hidden));
        self.found.extend(found.iter().filter(|it| it.is_error()).map(|error| hidden.hide_in(error)));
        Ok(way_back.filter(|_| !found.has_errors()))
    }

    /// It comes first, so that the command which finishes a failed undo cannot delete these objects either.
    fn give_back(&mut self) {
        let (cluster, plan) = (self.cluster, self.executor.plan);
        for change in std::mem::take(&mut self.taken) {
            match give_back(cluster, plan, change) {
                Ok(()) => self.given_back.extend([&change.id]),
                Err(error) => {
                    self.found.push(plan.hidden.hide_in(&error.during("give it back").object(&change.id)));
                    self.taken.push(change);
                }
            }
        }
    }

    /// Returns the advice for the case that it fails.
    fn carry_out(&mut self, mut way_back: ReleasePlan) -> String {
        let (cluster, on_event) = (self.cluster, self.executor.on_event);
        let spared = self.spare_older_objects(&mut way_back);
        // The caller masks only what the failed plan hides.
        let on_event = |event: Event<'_>| match event {
            Event::Drift { .. } => {}
            Event::Waiting(what) => on_event(Event::Waiting(&way_back.hidden.redact(what))),
            other => on_event(other),
        };
        let on_wait = |what: &str| on_event(Event::Waiting(what));
        let retry = Retry::new(cluster, &way_back.schedule, Some(&on_wait));
        let executor = Executor::alone(cluster, &way_back, retry, &on_event);
        let mut found = Diagnostics::new();
        let report = revision::attempt(&executor, |_, _| Wait::No, &mut found);
        self.undo.is_complete = !found.has_errors() && self.taken.is_empty();
        if self.undo.is_complete && !self.was_interrupted {
            found.extend(await_ready(&executor).err());
        }
        self.found.extend(found.iter().map(|diagnostic| way_back.hidden.hide_in(diagnostic)));

        self.undo.revision = report.as_ref().and_then(|report| report.revision);
        for change in self.written.clone() {
            let kept = way_back.change_set.kept.iter().find(|kept| kept.id == change.id);
            match kept {
                _ if change.crd.is_some() => self.leave(&change.id, "CRDs are never rolled back"),
                _ if self.given_back.contains(&change.id) => self.leave(&change.id, GIVEN_BACK),
                _ if spared.contains(&change.id) => {
                    self.leave(&change.id, "it was there before the run, which changed it")
                }
                Some(kept) => self.leave(&change.id, &kept.reason),
                None if is_claim(&change.id) && change.action == Action::Update => {
                    self.leave(&change.id, "claims are never rolled back")
                }
                None => {}
            }
        }
        let done: HashSet<_> = report.iter().flat_map(|report| &report.done).map(|(_, id)| id).collect();
        let is_pending = |change: &&Change| is_lasting(change) && !done.contains(&change.id);
        for change in way_back.changes().filter(|_| found.has_errors()).filter(is_pending) {
            self.leave(&change.id, &format!("the undo has yet to {} it", change.action));
        }
        self.undo.left.iter_mut().for_each(|left| left.object = way_back.hidden.id(&left.object));
        self.command()
    }

    /// The undo could not be planned, so all that is known is what the run did.
    fn give_up(&mut self, advice: String) -> String {
        for change in self.written.clone() {
            match self.given_back.contains(&change.id) {
                true => self.leave(&change.id, GIVEN_BACK),
                false => self.leave(&change.id, &format!("the run set out to {} it", change.action)),
            }
        }
        advice
    }

    fn leave(&mut self, id: &ObjectId, reason: &str) {
        self.undo.left.push(NotUndone { object: self.executor.plan.hidden.id(id), reason: reason.into() });
    }

    /// Objects that an earlier attempt created may have been in use ever since.
    fn is_first_install(&self) -> bool {
        let plan = self.executor.plan;
        plan.record.revisions().is_empty() && plan.helm.is_none()
    }

    /// A volume cannot shrink, so a claim keeps the manifest that the run gave it.
    fn keep_claims(&self, objects: &mut [Object]) {
        let plan = self.executor.plan;
        for change in self.written.iter().filter(|change| is_claim(&change.id)) {
            let Task::Write(write) = &change.task else { continue };
            let is_same = |object: &&mut Object| is_manifest_of(plan, object, &change.id);
            objects.iter_mut().filter(is_same).for_each(|object| object.clone_from(&plan.objects[write.index]));
        }
    }

    /// Takes out of `way_back` the deletes of objects that the run adopted, or that `--no-prune` had left.
    fn spare_older_objects(&self, way_back: &mut ReleasePlan) -> HashSet<ObjectId> {
        let plan = self.executor.plan;
        let created = plan.changes().filter(|it| it.action == Action::Create && is_lasting(it)).map(|it| &it.id);
        let created: HashSet<_> = created.collect();
        // What an earlier failed run created goes too, as in any rollback.
        let prunes_earlier = !plan.record.is_settled() && !plan.options.no_prune;
        let may_go =
            |id: &ObjectId| created.contains(id) || (prunes_earlier && plan.record.inventory.get(id).is_some());
        let taken: HashSet<_> = self.taken.iter().map(|change| &change.id).collect();
        let mut spared = HashSet::new();
        for step in &mut way_back.change_set.steps {
            step.changes.retain(|change| {
                let stays = change.action == Action::Delete && (taken.contains(&change.id) || !may_go(&change.id));
                spared.extend(stays.then(|| change.id.clone()));
                !stays
            });
        }
        for id in spared.iter().filter(|id| self.undo.to.is_none() || taken.contains(*id)) {
            way_back.record.inventory.remove(id);
        }
        spared
    }

    /// What finishes the undo.
    fn command(&self) -> String {
        let plan = self.executor.plan;
        match self.undo.to {
            _ if !self.taken.is_empty() => {
                "apply again once the cause is fixed; a rollback or a delete may remove what the run took over".into()
            }
            Some(to) => {
                let consent = &plan.options.consent;
                let flags = [(consent.adopt, " --adopt"), (consent.force_conflicts, " --force-conflicts")];
                let flags = flags.into_iter().filter(|(is_given, _)| *is_given).map(|(_, flag)| flag.to_owned());
                let flags =
                    String::from_iter(flags.chain(consent.recreate.iter().map(|it| format!(" --recreate {it}"))));
                let ReleaseId { namespace, name } = &plan.release;
                format!("once the cause is fixed, run `plimsoll rollback {name} {to} -n {namespace}{flags}`")
            }
            None if self.is_first_install() => {
                format!("once the cause is fixed, run `{}`", self.command_line("delete"))
            }
            None => {
                format!("apply again once the cause is fixed; `{}` lists the revisions", self.command_line("history"))
            }
        }
    }

    fn command_line(&self, command: &str) -> String {
        let ReleaseId { namespace, name } = &self.executor.plan.release;
        format!("plimsoll {command} {name} -n {namespace}")
    }
}

/// The objects are back either way, so one that does not become ready is only a warning.
fn await_ready(executor: &Executor<'_>) -> Result<()> {
    let check = ReadinessCheck::new(executor.cluster, &executor.plan.readiness, HashSet::new());
    let written = executor.plan.changes().filter(|change| matches!(change.task, Task::Write(_))).map(|it| &it.id);
    let ids = written.filter(|id| check.takes_time(id) && !id.is("batch", "Job")).collect();
    let waited = executor.waiting(|waiter| {
        waiter.until("ready", ids, |id, live, waited| {
            live.map_or_else(|| ready::absent(id), |it| check.verdict(it, waited))
        })
    });
    waited.map_err(|mut error| {
        error.severity = Severity::Warning;
        error.note("this is after the rollback, which has put its manifest back")
    })
}

/// Hooks are not undone, and a namespace from `--create-namespace` belongs to no release.
fn is_lasting(change: &Change) -> bool {
    change.is_write() && !matches!(change.task, Task::RunHook(_) | Task::CreateNamespace)
}

/// A manifest that Helm stored may lack its namespace.
fn is_manifest_of(plan: &ReleasePlan, object: &Object, id: &ObjectId) -> bool {
    let namespace = id.namespace.as_ref().map(|_| object.namespace().unwrap_or(&plan.release.namespace).into());
    ObjectId { namespace, ..object.id() } == *id
}

fn is_claim(id: &ObjectId) -> bool {
    id.is("", "PersistentVolumeClaim")
}
