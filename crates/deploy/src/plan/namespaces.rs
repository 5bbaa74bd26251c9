//! The namespaces that a run needs and that do not exist yet.

use std::collections::{BTreeMap, HashSet};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Text};
use plimsoll_core::object::{Object, ObjectId, Stage};

use super::peers::Peers;
use super::task::Task;
use super::{Action, Change, Phase, ReleasePlan, Step};
use crate::cluster::{Preview, Resource};

const PHASE: Phase = Phase::Apply { wave: None, stage: Stage::Namespaces };

fn bare_namespace(name: &str) -> Object {
    Object::named(&ObjectId::new("v1", "Namespace", None, name))
}

/// Looks for the namespaces of `new_objects`, and for the release's own, which holds its record.
/// One that is neither in the cluster nor in a release of the run is refused without `--create-namespace`.
pub(super) fn find_missing(
    cluster: &Preview,
    plan: &ReleasePlan,
    peers: &Peers,
    new_objects: &[&Object],
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Text>> {
    let ReleasePlan { release, options, .. } = plan;
    let mut users: BTreeMap<&str, Option<&Object>> = BTreeMap::new();
    for object in new_objects {
        object.namespace().map(|namespace| users.entry(namespace).or_insert(Some(object)));
    }
    if plan.record.inventory.is_empty() {
        users.entry(&release.namespace).or_default();
    }
    users.retain(|name, _| {
        !plan.schedule.missing_namespaces.contains(*name) && !plan.early_dry_runs.show_that_it_exists(name)
    });

    let users = Vec::from_iter(users);
    let absent = cluster.try_each(&users, |(name, _)| {
        match cluster.api(&Resource::namespaces(), None).metadata_only().get(name) {
            // Whoever has rights in a namespace need not have the right to read it. The dry-run will tell.
            Err(error) if error.is_forbidden() => Ok(false),
            found => {
                found.map(|found| found.is_none()).map_err(|error| error.during(&format!("read Namespace {name}")))
            }
        }
    })?;
    let missing: Vec<_> = users.into_iter().zip(absent).filter_map(|(user, absent)| absent.then_some(user)).collect();
    let is_brought = is_brought(plan, peers);
    for (name, user) in missing.iter().filter(|(name, _)| !is_brought(name)) {
        if options.create_namespace {
            diagnostics.accept(dry_run_create(cluster, name));
            continue;
        }
        let error = Diagnostic::error(Code::MissingNamespace, format!("the namespace {name} does not exist"))
            .help("pass --create-namespace, or add the Namespace to the release");
        diagnostics.push(match user {
            Some(object) => object.blame(Path::parse("metadata.namespace"), error),
            None => error,
        });
    }
    Ok(missing.into_iter().map(|(name, _)| name.into()).collect())
}

/// Plans those of `missing` that `--create-namespace` is to make, right after the CRDs.
pub(super) fn plan_creation(plan: &mut ReleasePlan, peers: &Peers, missing: Vec<Text>) {
    let is_brought = is_brought(plan, peers);
    let implied = missing.iter().filter(|name| plan.options.create_namespace && !is_brought(name));
    let create = |name: &Text| {
        let namespace = bare_namespace(name);
        let change = Change::new(Action::Create, namespace.id()).between(None, Some(&namespace));
        Change { task: Task::CreateNamespace, ..change }
    };
    let changes: Vec<_> = implied.map(create).collect();
    drop(is_brought);
    plan.schedule.missing_namespaces.extend(missing);
    let change_set = &mut plan.change_set;
    match change_set.steps.iter_mut().find(|step| step.phase == PHASE) {
        _ if changes.is_empty() => {}
        Some(step) => step.changes.extend(changes),
        None => change_set.steps.insert(change_set.steps_before_waves(), Step { phase: PHASE, changes }),
    }
}

fn dry_run_create(cluster: &Preview, name: &str) -> Result<()> {
    match cluster.api(&Resource::namespaces(), None).dry_run().create(&bare_namespace(name)) {
        Err(error) if !error.is_conflict() => Err(error.during(&format!("create Namespace {name}"))),
        _ => Ok(()),
    }
}

/// Tells whether the release declares a namespace, or another one sees to it.
fn is_brought<'a>(plan: &'a ReleasePlan, peers: &'a Peers) -> impl Fn(&str) -> bool + 'a {
    let declared: HashSet<_> = plan.objects.iter().filter(|it| it.is("", "Namespace")).map(Object::name).collect();
    move |name| declared.contains(name) || peers.bring_namespace(name, &plan.release)
}
