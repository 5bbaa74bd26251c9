//! Runs the hooks of one event, one after another, as Helm does.

use super::{Effect, Executor, Failure, Progress};
use crate::cluster::{self, Api, Preconditions};
use crate::diagnostic::Result;
use crate::object::{DeletePolicy, Object};
use crate::plan::{Change, Occupant, Seen, Task};

impl Executor<'_> {
    pub(super) fn run_hooks(&self, changes: &[&Change], progress: &mut Progress<'_>) -> Result<(), Failure> {
        let (mut ran, mut failure) = (Vec::new(), Failure::new());
        for change in changes {
            let Task::RunHook(hook) = &change.task else { continue };
            let resource = self.planner.await_resource(&hook.resource, &hook.manifest).map_err(|error| vec![error]);
            let finished = resource.and_then(|resource| {
                let api = self.cluster().api(&resource, hook.manifest.namespace());
                let created = self.start_hook(api, &hook.manifest)?;
                let finished = self.waiting(|waiter| waiter.until_finished(&[created.id()]));
                let ending = if finished.is_ok() { DeletePolicy::Succeeded } else { DeletePolicy::Failed };
                ran.push((resource, created, ending));
                finished.map_err(|error| vec![error])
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

        // Only now, since a Job may use the ServiceAccount of an earlier hook.
        for (resource, created, ending) in ran.iter().rev() {
            let is_due = created.hook().is_some_and(|hook| hook.deletes(*ending));
            if is_due && Occupant::of(created, self.planner.context.release) == Occupant::Replace {
                let deleted = self.delete_hook(self.cluster().api(resource, created.namespace()), created);
                failure.extend(deleted.err().filter(|_| failure.is_empty()));
            }
        }
        if failure.is_empty() { Ok(()) } else { Err(failure) }
    }

    /// Clears away what an earlier run left, whatever its delete policy: a rerun must not need a manual step.
    fn start_hook(&self, api: Api<'_>, manifest: &Object) -> Result<Object, Failure> {
        let context = self.planner.context;
        let failed = |error: cluster::Error| vec![error.during("create the hook").at(manifest.span()).object(manifest)];
        let read = || if manifest.name().is_empty() { Ok(None) } else { api.get(manifest.name()) };
        if let Some(live) = read().map_err(failed)? {
            match Occupant::of(&live, context.release) {
                Occupant::Keep => return Ok(live),
                Occupant::Foreign => {
                    Occupant::may_evict(manifest, &context.options.consent).map_err(|error| vec![error])?
                }
                Occupant::Replace => {}
            }
            self.delete_hook(api, &live).map_err(|error| vec![error])?;
        }
        match self.planner.until_possible(manifest, || api.create(manifest)) {
            // The name was free a moment ago, so this is our own create, sent again after a lost reply.
            Err(error) if error.is_conflict() => read().and_then(|created| created.ok_or(error)),
            created => created,
        }
        .map_err(failed)
    }

    fn delete_hook(&self, api: Api<'_>, live: &Object) -> Result<()> {
        let uid = Seen::of(live).uid;
        let delete = || api.delete(live.name(), Preconditions { uid: Some(&uid), resource_version: None });
        match self.planner.until_possible(live, delete).map_err(|error| error.during("delete the hook").object(live))? {
            Some(_) => self.waiting(|waiter| waiter.until_gone(&[(live.id(), uid.clone())])),
            None => Ok(()),
        }
    }
}
