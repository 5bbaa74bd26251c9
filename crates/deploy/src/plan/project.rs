//! Plans all the releases of a run together. Each stage is done for every release before the next begins, so that the
//! later stages can see the whole run.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, Result};
use plimsoll_core::object::Object;

use super::cascade::OwnerReads;
use super::early_dry_runs::EarlyDryRuns;
use super::kinds::may_install_crds;
use super::operation::{DiffContext, DraftPlan, RunState};
use super::order::{self, Member, ReleaseOrder};
use super::peers::Peers;
use super::project_crds::{self, ProjectCrds};
use super::snapshot::{Lists, ReadAhead};
use super::{Desired, DesiredState, OnReleaseWait, OnWait, Plan, ReleasePlan, Unselected, consent, ends_the_run};
use crate::cluster::Preview;
use crate::release::ReleaseId;

/// Plans the releases. It takes their manifests, which become part of the plan without being copied.
///
/// If the diagnostics hold an error, the plan holds as much as could be worked out, and cannot be applied.
pub fn plan(
    mut desired: Vec<Desired<'_>>,
    unselected: &[Unselected],
    read_ahead: ReadAhead,
    cluster: &Preview,
    on_wait: OnReleaseWait<'_>,
) -> (Plan, BTreeMap<ReleaseId, Diagnostics>) {
    let is_deleted = |desired: &Desired<'_>| matches!(desired.state, DesiredState::Absent(_));
    desired.sort_by_key(is_deleted);
    let staying = desired.iter().filter(|desired| !is_deleted(desired)).count();
    let (mut drafts, rendered): (Vec<_>, Vec<_>) = desired.into_iter().map(|it| DraftPlan::new(cluster, it)).unzip();
    let applied = Vec::from_iter(drafts.iter().zip(&rendered).map(|(draft, crds)| draft.applied(crds)));

    let mut crds = ProjectCrds::new(&applied, unselected, &plans_of(&drafts));
    let installers = drafts.iter().filter(|it| it.plan.objects.iter().chain(&it.plan.hooks).any(may_install_crds));
    let installers = HashSet::<ReleaseId>::from_iter(installers.map(|draft| draft.plan.release.clone()));
    run_stage(cluster, &mut drafts, |at, draft, cluster| {
        draft.kinds.follows_an_installer = draft.needs.iter().any(|needed| installers.contains(&needed.release));
        draft.prepare(cluster, &rendered[at], &crds)
    });

    let members = members(&drafts[..staying], &applied, unselected);
    let peers = Peers::new(&plans_of(&drafts), &members, staying);
    let mut refusals = held_twice(&members, staying);
    let (order, steps) = match sequence(members, staying, &drafts[staying..]) {
        Ok(sequence) => sequence,
        Err((release, cycle)) => {
            refusals.push((release, cycle));
            let found = drafts.into_iter().map(|draft| (draft.plan.release, draft.diagnostics)).collect();
            return conclude(cluster, Plan::new(cluster.server()), found, refusals);
        }
    };

    drafts.iter_mut().for_each(|draft| draft.refuse_emptying(&peers));
    let plans = Vec::from_iter(drafts.iter().map(|draft| (!draft.is_abandoned).then_some(&draft.plan)));
    for (at, planned) in project_crds::plan_all(cluster, &plans, &applied, &order.crd_writers, &peers) {
        match planned {
            Ok(planned) => _ = crds.planned.insert(planned.plan.id.name.clone(), planned),
            Err(error) => drafts[at].abandon(error),
        }
    }
    run_stage(cluster, &mut drafts, |at, draft, cluster| draft.add_crds(cluster, &rendered[at], &crds, &[]));

    let lists = read_objects(cluster, &mut drafts, read_ahead);

    for step in &steps {
        drafts[step.release].plan.after = step.after.iter().map(|at| drafts[*at].plan.release.clone()).collect();
        drafts[step.release].plan.goes_ahead = step.release < staying && order.goes_ahead[step.release];
    }
    let run = RunState { crds: &crds, peers: &peers, lists: &lists, owners: &OwnerReads::default() };
    let (plan, found) = diff_in_order(cluster, on_wait, drafts, &rendered, &steps, run);
    conclude(cluster, plan, found, refusals)
}

/// A release's place in the run. Releases are named by their position among the drafts.
struct Place {
    release: usize,
    after: Vec<usize>,
}

fn plans_of<'a>(drafts: &'a [DraftPlan<'_>]) -> Vec<&'a ReleasePlan> {
    drafts.iter().map(|draft| &draft.plan).collect()
}

/// The selected releases that stay, and then the unselected ones.
fn members<'a>(staying: &'a [DraftPlan<'_>], crds: &[&'a [Object]], unselected: &'a [Unselected]) -> Vec<Member<'a>> {
    let selected = staying.iter().zip(crds).map(|(DraftPlan { plan, needs, is_abandoned, .. }, crds)| {
        let objects = crds.iter().chain(&plan.objects).chain(&plan.hooks);
        Member { has_namespaces: !is_abandoned, ..Member::new(&plan.release, needs, objects) }
    });
    selected.chain(unselected.iter().map(|it| Member::new(&it.release, &it.needs, &it.objects))).collect()
}

/// What two unselected releases have in common is no concern of this run.
fn held_twice(members: &[Member<'_>], selected: usize) -> Vec<(ReleaseId, Diagnostic)> {
    let mut members = members.to_vec();
    members.rotate_left(selected);
    let errors = order::held_twice(&members).into_iter().filter(|(at, _)| *at >= members.len() - selected);
    errors.map(|(at, error)| (members[at].release.clone(), error)).collect()
}

/// The releases that stay, and then those that are deleted, users first.
fn sequence(
    mut members: Vec<Member<'_>>,
    selected: usize,
    deleted: &[DraftPlan<'_>],
) -> Result<(ReleaseOrder, Vec<Place>), (ReleaseId, Diagnostic)> {
    let order = |members: &[Member<'_>]| order::order(members).map_err(|(at, it)| (members[at].release.clone(), it));
    // An unselected release brings nothing, and only passes its `needs` on.
    members[selected..].iter_mut().for_each(|member| member.objects.clear());
    let staying = order(&members)?;
    let (mut places, mut passed_on) = (Vec::new(), vec![BTreeSet::new(); members.len()]);
    for &release in &staying.sequence {
        let after: BTreeSet<_> = staying.after[release].iter().flat_map(|it| &passed_on[it.on]).copied().collect();
        if release < selected {
            places.push(Place { release, after: Vec::from_iter(after) });
            passed_on[release].insert(release);
        } else {
            passed_on[release] = after;
        }
    }

    let recorded =
        |draft: &DraftPlan<'_>| Vec::from_iter(draft.plan.record.inventory.iter().map(|it| Object::named(&it.id)));
    let objects = Vec::from_iter(deleted.iter().map(recorded));
    let leaving = deleted.iter().zip(&objects).map(|(DraftPlan { plan, needs, .. }, objects)| Member {
        has_namespaces: true,
        ..Member::new(&plan.release, needs, objects)
    });
    let leaving = order(&Vec::from_iter(leaving))?;
    let mut users = vec![Vec::new(); deleted.len()];
    for (user, after) in leaving.after.iter().enumerate() {
        after.iter().for_each(|provider| users[provider.on].push(selected + user));
    }
    let place = |at: &usize| Place { release: selected + at, after: users[*at].clone() };
    places.extend(leaving.sequence.iter().rev().map(place));
    Ok((staying, places))
}

/// Runs one stage for several releases at a time. An error ends the planning of its release.
fn run_stage<'a>(
    cluster: &Preview,
    drafts: &mut [DraftPlan<'a>],
    stage: impl Fn(usize, &mut DraftPlan<'a>, &Preview) -> Result<()> + Sync,
) {
    let has_ended = AtomicBool::new(drafts.iter().any(|draft| draft.diagnostics.iter().any(ends_the_run)));
    let drafts = Vec::from_iter(drafts.iter_mut().map(Mutex::new).enumerate());
    cluster.each(&drafts, |(at, draft)| {
        let mut draft = draft.lock().unwrap_or_else(PoisonError::into_inner);
        attempt(cluster, &mut draft, &has_ended, |draft, cluster| stage(*at, draft, cluster));
        ControlFlow::Continue(())
    });
}

/// Once the cluster is out of reach, no other release waits out its own timeout.
fn attempt<'a>(
    cluster: &Preview,
    draft: &mut DraftPlan<'a>,
    has_ended: &AtomicBool,
    stage: impl FnOnce(&mut DraftPlan<'a>, &Preview) -> Result<()>,
) {
    draft.is_abandoned |= has_ended.load(Ordering::Relaxed);
    let cluster = cluster.for_release(&draft.plan.release, draft.plan.options.timeout);
    if !draft.is_abandoned
        && let Err(error) = stage(draft, &cluster)
    {
        has_ended.fetch_or(ends_the_run(&error), Ordering::Relaxed);
        draft.abandon(error);
    }
}

/// Reads the live objects of all releases, and meanwhile lets each ask what does not depend on those.
fn read_objects(cluster: &Preview, drafts: &mut [DraftPlan<'_>], read_ahead: ReadAhead) -> Lists {
    let open = Vec::from_iter(drafts.iter().filter(|draft| !draft.is_abandoned));
    if open.is_empty() {
        return Lists::default();
    }
    // The dry-runs of several releases would mostly wait for each other, or for a namespace that one of them brings.
    let mut changing = open.iter().map(|draft| &draft.plan).filter(|plan| EarlyDryRuns::are_worth_sending(plan));
    let only_changing = changing.next().filter(|_| changing.next().is_none()).map(|plan| &plan.release);
    let ask = |draft: &&DraftPlan<'_>| {
        let ReleasePlan { release, options, .. } = &draft.plan;
        match draft.ask_early(&cluster.for_release(release, options.timeout), only_changing == Some(release)) {
            Err(error) if ends_the_run(&error) => ControlFlow::Break(Err(error)),
            answers => ControlFlow::Continue(answers),
        }
    };
    let wanted = Vec::from_iter(open.iter().map(|draft| draft.objects_to_read()));
    let wanted_by_all = wanted.iter().flatten().map(|(id, resource)| (id, *resource));
    let (answers, lists) = cluster.both(|| cluster.each(&open, ask), || read_ahead.finish(cluster, wanted_by_all));

    let mut answers = answers.into_iter();
    let mut last_error = None;
    for draft in drafts.iter_mut().filter(|draft| !draft.is_abandoned) {
        // A release that was not asked shares the error that ended the asking.
        match (answers.next().or_else(|| last_error.clone().map(Err)), &lists) {
            (Some(Err(error)), _) => {
                // What Helm's release has made would be refused piece by piece, for the same reason.
                draft.diagnostics.retain(|found| !found.is_error() || ends_the_run(&error));
                draft.abandon(last_error.insert(error).clone());
            }
            (_, Err(error)) => draft.abandon(error.clone()),
            (dry_runs, Ok(_)) => draft.plan.early_dry_runs = dry_runs.and_then(Result::ok).unwrap_or_default(),
        }
    }
    lists.unwrap_or_default()
}

/// The last stage. A release follows its predecessors, since what they write may lift a refusal of the server.
fn diff_in_order(
    cluster: &Preview,
    on_wait: OnReleaseWait<'_>,
    drafts: Vec<DraftPlan<'_>>,
    crds: &[Vec<Object>],
    places: &[Place],
    run: RunState<'_>,
) -> (Plan, BTreeMap<ReleaseId, Diagnostics>) {
    let mut after = vec![Vec::new(); drafts.len()];
    places.iter().for_each(|place| after[place.release].clone_from(&place.after));
    let has_ended = AtomicBool::new(false);
    let mut done = Vec::from_iter(drafts.iter().map(|_| OnceLock::<DraftPlan<'_>>::new()));
    let waiting = Vec::from_iter(drafts.into_iter().map(|draft| Mutex::new(Some(draft))));
    cluster.each_after(&after, |at| {
        let Some(mut draft) = waiting[at].lock().unwrap_or_else(PoisonError::into_inner).take() else { return };
        let earlier = Vec::from_iter(after[at].iter().filter_map(|at| Some(&done[*at].get()?.plan)));
        let release = draft.plan.release.clone();
        let tell = |what: &str| on_wait.iter().for_each(|on_wait| on_wait(&release, what));
        let on_wait: OnWait<'_> = if on_wait.is_some() { Some(&tell) } else { None };
        attempt(cluster, &mut draft, &has_ended, |draft, cluster| {
            draft.finish(DiffContext { cluster, on_wait, run, earlier: &earlier }, &crds[at])
        });
        done[at].get_or_init(|| draft);
    });

    let (mut plan, mut found) = (Plan::new(cluster.server()), BTreeMap::new());
    for draft in places.iter().filter_map(|place| done[place.release].take()) {
        found.insert(draft.plan.release.clone(), draft.diagnostics);
        plan.is_refused |= draft.is_abandoned;
        plan.releases.extend((!draft.is_abandoned).then_some(draft.plan));
    }
    (plan, found)
}

/// Adds what can be told only of the run as a whole.
fn conclude(
    cluster: &Preview,
    mut plan: Plan,
    mut found: BTreeMap<ReleaseId, Diagnostics>,
    mut refusals: Vec<(ReleaseId, Diagnostic)>,
) -> (Plan, BTreeMap<ReleaseId, Diagnostics>) {
    if plan.releases.len() == found.len() {
        refusals.extend(consent::check_names(&plan.releases));
    }
    for (release, diagnostic) in refusals {
        found.entry(release).or_default().push(diagnostic);
    }
    found.iter_mut().for_each(|(release, found)| found.extend(cluster.take_warnings_of(release)));
    plan.is_refused |= found.values().any(Diagnostics::has_errors);
    (plan, found)
}
