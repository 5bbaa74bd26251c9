//! Runs the hooks of one event, one after another, as Helm does.

use std::sync::Arc;

use plimsoll_core::diagnostic::Result;
use plimsoll_core::object::{DeletePolicy, HookEvent, Object};
use plimsoll_core::yaml::Node;

use super::ready::JobWatch;
use super::{Effect, Executor, Failure, Progress};
use crate::cluster::{self, Api, Patch, Preconditions, Resource};
use crate::plan::{Change, ExistingObject, Precondition, ReleasePlan, Task, cascade};

const TTL: &str = "ttlSecondsAfterFinished";

impl Executor<'_> {
    pub(super) fn run_hooks(
        &self,
        event: HookEvent,
        changes: &[&Change],
        progress: &mut Progress<'_>,
    ) -> Result<(), Failure> {
        let (mut ran, mut failure) = (Vec::new(), Failure::new());
        for change in changes {
            let Task::RunHook(hook) = &change.task else { continue };
            let resource = self.retry.resource(&hook.resource, &hook.manifest).map_err(|error| vec![error]);
            let finished = resource.and_then(|resource| {
                let api = self.cluster.api(&resource, hook.manifest.namespace());
                let (created, finished) = self.run_hook(api, &hook.manifest, &progress.waits.jobs)?;
                ran.push((resource, created, finished.is_ok()));
                let is_delete = matches!(event, HookEvent::PreDelete | HookEvent::PostDelete);
                finished
                    .map_err(|error| vec![if is_delete { error.note("--no-hooks deletes without it") } else { error }])
            });
            progress.note(change, finished.is_ok().then_some(Effect::None));
            match finished {
                Ok(()) => self.announce(change),
                Err(errors) => {
                    failure = errors;
                    break;
                }
            }
        }
        self.delete_finished_hooks(&ran, &mut failure);
        if failure.is_empty() { Ok(()) } else { Err(failure) }
    }

    /// Follows the delete policies of the hooks that `ran`, each with whether it succeeded. It comes after the last of
    /// them, since a Job may use the ServiceAccount of an earlier hook.
    pub(super) fn delete_finished_hooks(&self, ran: &[(Arc<Resource>, Object, bool)], failure: &mut Failure) {
        for (resource, created, has_succeeded) in ran.iter().rev() {
            let ending = if *has_succeeded { DeletePolicy::Succeeded } else { DeletePolicy::Failed };
            let is_due = created.hook().is_some_and(|hook| hook.deletes(ending));
            if is_due && ExistingObject::of(created, &self.plan.release) == ExistingObject::Replace {
                let deleted = self.delete_hook(self.cluster.api(resource, created.namespace()), created);
                failure.extend(deleted.err().filter(|_| failure.is_empty()));
            }
        }
    }

    /// The hook as it was created, and how it ended.
    pub(super) fn run_hook(
        &self,
        api: Api<'_>,
        manifest: &Object,
        jobs: &JobWatch<'_>,
    ) -> Result<(Object, Result<()>), Failure> {
        let mut manifest = manifest.clone();
        // Without the right to watch, a Job gets its TTL only once we have seen how it ended.
        let is_unwatched = manifest.is("batch", "Job") && !jobs.start(manifest.namespace().unwrap_or_default());
        let ttl = manifest.node.get_mut("spec").filter(|_| is_unwatched).and_then(|spec| spec.remove(TTL));
        let created = self.start_hook(api, &manifest)?;
        let finished = self.waiting(|waiter| waiter.until_finished(&created, jobs));
        if let Some(ttl) = ttl {
            // If this fails the Job only stays longer, and the hook's next run replaces it.
            api.patch(created.name(), &Patch::Merge(Node::map([("spec", Node::map([(TTL, ttl)]))]))).ok();
        }
        Ok((created, finished))
    }

    /// Clears away what an earlier run left, whatever its delete policy: a rerun must not need a manual step.
    fn start_hook(&self, api: Api<'_>, manifest: &Object) -> Result<Object, Failure> {
        let ReleasePlan { release, options, .. } = self.plan;
        let failed = |error: cluster::Error| vec![error.during("create the hook").at(manifest.span()).object(manifest)];
        let read = || if manifest.name().is_empty() { Ok(None) } else { api.get(manifest.name()) };
        if let Some(live) = read().map_err(failed)? {
            match ExistingObject::of(&live, release) {
                ExistingObject::Keep => return Ok(live),
                ExistingObject::Foreign => {
                    ExistingObject::may_delete(manifest, &options.consent).map_err(|error| vec![error])?
                }
                ExistingObject::Replace => {}
            }
            self.delete_hook(api, &live).map_err(|error| vec![error])?;
        }
        match self.retry.request(manifest, || api.create(manifest)) {
            // The name was free a moment ago, so this is our own create, sent again after a lost reply.
            Err(error) if error.is_conflict() => read().and_then(|created| created.ok_or(error)),
            created => created,
        }
        .map_err(failed)
    }

    fn delete_hook(&self, api: Api<'_>, live: &Object) -> Result<()> {
        let uid = Precondition::of(live).uid;
        if cascade::may_own_claims(&live.id()) {
            self.detach_dependents(&[cascade::ObjectRef { id: live.id(), uid: uid.clone() }], |_| Ok(true))?;
        }
        let delete = || api.delete(live.name(), Preconditions { uid: Some(&uid), resource_version: None });
        match self.retry.request(live, delete).map_err(|error| error.during("delete the hook").object(live))? {
            Some(_) => self.waiting(|waiter| waiter.until_gone(&[(live.id(), uid.clone())])),
            None => Ok(()),
        }
    }
}
