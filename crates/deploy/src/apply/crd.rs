//! Carries out the steps of a CRD's plan.

mod backup;
mod data_loss_watch;
mod migrate;
mod serve;

use std::time::{Duration, Instant};

pub use backup::{Backups, save_if_changed};
use data_loss_watch::DataLossWatch;
use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Text};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use serde_json::json;

use super::Failure;
use crate::cluster::{self, Cluster, Patch, Preconditions, Preview, Resource};
use crate::plan::crd::{
    CrdContext, CrdPhase, CrdPlan, CrdStep, CrdWrite, RELEASES, has_objects, refusal, releases, same_definition,
};

/// Finalizers may keep a deleted CRD's objects for ever, now that their operator is gone.
const DELETION_WAIT: Duration = Duration::from_secs(15);

/// Runs the steps of `plan` that belong to `phase`. `progress` gets a line for each step that a user should see.
pub fn run(
    cluster: &Cluster,
    plan: &CrdPlan,
    context: &CrdContext,
    phase: CrdPhase,
    progress: &dyn Fn(&str),
) -> Result<(), Failure> {
    let failed = |error: Diagnostic| vec![error.object(&plan.id)];
    let inspection = plan.inspection.as_ref().filter(|_| phase == CrdPhase::Crds);
    let inspector = inspection.and_then(|inspection| Some((&inspection.live, inspection.inspector(context)?)));
    let start = |(live, inspector)| DataLossWatch::start(cluster, live, inspector, context.consents(live));
    let mut watch = inspector.map(start).transpose()?;

    // Objects may have been stored since the plan was made, and then need the backup that it did without.
    let mut needs_a_backup = watch.as_ref().is_some_and(|it| it.needs_a_backup);
    if let Some(resource) = plan.save_if_any.as_ref().filter(|_| phase == CrdPhase::Crds) {
        needs_a_backup |= has_objects(cluster, resource).map_err(|error| failed(error.during("list its objects")))?;
    }
    let is_unsaved = !plan.steps.iter().any(|step| matches!(step, CrdStep::Save));
    let late_save = (is_unsaved && needs_a_backup).then_some(&CrdStep::Save);
    for step in late_save.into_iter().chain(plan.steps_in(phase)) {
        if !plan.notable_steps().is_empty() && !matches!(step, CrdStep::Save) {
            progress(&step.to_string());
        }
        let done = match step {
            // The executor has saved a CRD that is deleted, with `save_if_changed`.
            CrdStep::Save if phase == CrdPhase::Prune => Ok(()),
            CrdStep::Save => save(cluster, plan.served.name(), progress),
            CrdStep::WriteInterim(crd) | CrdStep::Write(crd) => {
                let watched = crd.expects.as_ref().filter(|_| crd.changes_spec());
                let old_handler = watched.map(|before| serve::OldHandler::watch(cluster, before));
                watch.as_mut().map(DataLossWatch::before_the_write).transpose()?;
                let (written, at) = (write(cluster, crd).map_err(failed)?, Instant::now());
                watch.take().map(|watch| watch.after_the_write(progress)).transpose()?;
                old_handler.map(|handler| handler.await_end(cluster, at)).transpose().map_err(failed)?;
                serve::await_established(cluster, written)
            }
            CrdStep::AwaitWebhook => migrate::await_conversion(cluster, &plan.served),
            CrdStep::Rewrite { .. } => migrate::rewrite(cluster, &plan.served),
            CrdStep::RepairManagedFields { .. } | CrdStep::RepairLateWrites => migrate::repair(cluster, &plan.served),
            CrdStep::TrimStoredVersions { version } => trim(cluster, plan, version),
            CrdStep::Delete { .. } => delete(cluster, &plan.served, progress),
        };
        done.map_err(failed)?;
    }
    Ok(())
}

fn save(cluster: &Cluster, name: &str, progress: &dyn Fn(&str)) -> Result<()> {
    backup::save(cluster, &existing(cluster, name)?)?.iter().for_each(|saved| progress(&saved.to_string()));
    Ok(())
}

fn write(cluster: &Cluster, write: &CrdWrite) -> Result<Object> {
    let crds = Resource::crds();
    retry_on_conflict(cluster, write.manifest.name(), |current| {
        let is_as_checked = match (&write.expects, current) {
            (_, Some(current)) if same_definition(current, &write.result) => true,
            (Some(checked), Some(current)) => {
                same_definition(current, checked)
                    && releases(current).all(|one| releases(&write.manifest).any(|other| one == other))
            }
            (checked, current) => checked.is_none() && current.is_none(),
        };
        if !is_as_checked {
            return Err(changed_meanwhile());
        }
        match write.send(cluster.api(&crds, None), current) {
            Err(error) if error.status().is_some() && !error.is_conflict() => {
                Err(refusal(&write.manifest, error.clone()).into_iter().next().unwrap_or_else(|| error.into()))
            }
            answer => Ok(answer),
        }
    })
}

/// Trimming while an object is still stored in another version would make it unreadable, so the CRD must be
/// the very one under which the objects were rewritten.
fn trim(cluster: &Cluster, plan: &CrdPlan, version: &Text) -> Result<()> {
    let interim =
        plan.steps.iter().find_map(|step| if let CrdStep::Write(last) = step { last.expects.as_ref() } else { None });
    let (crds, name) = (Resource::crds(), plan.served.name());
    retry_on_conflict(cluster, name, |current| {
        let current = current.filter(|current| interim.is_some_and(|interim| same_definition(current, interim)));
        let patch =
            guarded(current.ok_or_else(changed_meanwhile)?, json!({"status": {"storedVersions": [version]}}).into());
        Ok(cluster.api(&crds, None).subresource("status").metadata_only().patch(name, &patch).map(drop))
    })
}

/// Takes `release` off the list of the CRD's users.
pub fn forget(cluster: &Cluster, name: &str, release: &str) -> Result<()> {
    let crds = Resource::crds();
    retry_on_conflict(cluster, name, |current| {
        let Some(current) = current else { return Ok(Ok(())) };
        let others = releases(current).filter(|other| *other != release).collect::<Vec<_>>().join(",");
        let patch = json!({"metadata": {"annotations": {RELEASES: (!others.is_empty()).then_some(others)}}});
        Ok(cluster.api(&crds, None).metadata_only().patch(name, &guarded(current, patch.into())).map(drop))
    })
}

fn delete(cluster: &Cluster, crd: &Object, progress: &dyn Fn(&str)) -> Result<()> {
    let (crds, uid) = (Resource::crds(), crd.metadata()["uid"].as_str());
    let api = cluster.api(&crds, None).metadata_only();
    api.delete(crd.name(), Preconditions { uid, resource_version: None }).map_err(|error| error.during("delete it"))?;
    let mut backoff = cluster.backoff();
    while api.get(crd.name())?.is_some() {
        if backoff.elapsed() > DELETION_WAIT || backoff.remaining().is_zero() {
            progress("still terminating: some of its objects have finalizers");
            break;
        }
        backoff.pause()?;
    }
    Ok(())
}

/// Reads the CRD and makes an attempt on it, again for as long as the server answers with a conflict.
/// Its status changes often, and a write whose reply was lost conflicts with itself.
fn retry_on_conflict<T>(
    cluster: &Cluster,
    name: &str,
    mut attempt: impl FnMut(Option<&Object>) -> Result<cluster::Result<T>>,
) -> Result<T> {
    let mut backoff = cluster.backoff();
    loop {
        match attempt(cluster.api(&Resource::crds(), None).get(name)?.as_ref())? {
            Err(error) if error.is_conflict() => backoff.pause()?,
            answer => return Ok(answer?),
        }
    }
}

fn existing(cluster: &Preview, name: &str) -> Result<Object> {
    cluster.api(&Resource::crds(), None).get(name)?.ok_or_else(changed_meanwhile)
}

/// A merge patch that fails if the object is no longer `current`.
fn guarded(current: &Object, mut patch: Node) -> Patch {
    *patch.slot("metadata").slot("resourceVersion") = current.metadata()["resourceVersion"].clone();
    Patch::Merge(patch)
}

fn changed_meanwhile() -> Diagnostic {
    Diagnostic::error(Code::CrdChanged, "somebody changed it after it was checked")
        .help("run the command again, to check it as it is now")
}
