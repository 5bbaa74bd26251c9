//! Takes the locks of a run in the order of their names, so that two runs cannot each wait for the other.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use plimsoll_core::diagnostic::Diagnostic;
use plimsoll_core::parallel;

use super::{Event, Executor};
use crate::cluster::{ConnectOptions, Preview};
use crate::release::{Lock, ReleaseId};

/// The locks that a run has taken. That of a release which has not succeeded is held until this is dropped, so that a
/// caller whose plan was [outdated](super::Report::is_plan_outdated) can make the next one with no other run between.
#[derive(Default)]
pub struct Locks(Mutex<BTreeMap<ReleaseId, Lock>>);

/// Whether the plans still hold, now that their releases are locked.
pub(super) enum Locked<'a> {
    Current,
    /// Another run has come between.
    Outdated(&'a ReleaseId),
    /// The only record was checked while its lock was taken, and not afterwards. If another run has come between even
    /// so, the first write of the record finds out, which comes before that of any object.
    AlmostSurelyCurrent(&'a ReleaseId),
}

impl Locks {
    pub(super) fn take<'a>(
        &self,
        cluster: &Preview,
        mut executors: Vec<&Executor<'a>>,
    ) -> Result<Locked<'a>, (&'a ReleaseId, Diagnostic)> {
        executors.sort_by_key(|executor| &executor.plan.release);
        let mut held = self.held();
        // The plans of these were made under their locks. A later lock is given up, to be taken again in order.
        let (_, missing) =
            executors.split_at(executors.iter().take_while(|it| held.contains_key(&it.plan.release)).count());
        let Some(first) = missing.first() else { return Ok(Locked::Current) };
        drop(held.split_off(&first.plan.release));

        let changed = || {
            let changed = cluster.try_each(missing, |executor| {
                let (release, is_current) = (&executor.plan.release, executor.plan.record.is_current(executor.cluster));
                is_current.map(|is_current| (!is_current).then_some(release)).map_err(|error| (release, error))
            });
            changed.map(|changed| changed.into_iter().flatten().next())
        };
        let mut waited_for = || {
            let mut waited_for = None;
            for Executor { cluster, plan, on_event, .. } in missing {
                let (release, has_waited): (&'a ReleaseId, _) = (&plan.release, Cell::new(false));
                let lock = Lock::acquire_among(cluster, release, executors.len(), &|holder| {
                    has_waited.set(true);
                    on_event(Event::Waiting(&format!("the lock, held by {holder}")));
                });
                held.insert(release.clone(), lock.map_err(|error| (release, error))?);
                waited_for = waited_for.or(has_waited.get().then_some(release));
            }
            Ok(waited_for)
        };
        if executors.len() == 1 && !first.plan.goes_ahead {
            let (changed, waited_for) = cluster.try_both(changed, waited_for)?;
            return Ok(waited_for
                .or(changed)
                .map_or(Locked::AlmostSurelyCurrent(&first.plan.release), Locked::Outdated));
        }
        let outdated = waited_for()?.map_or_else(changed, |release| Ok(Some(release)))?;
        Ok(outdated.map_or(Locked::Current, Locked::Outdated))
    }

    /// Each lock has to be renewed for as long as it is held.
    pub(super) fn give_back(&self, release: &ReleaseId) {
        let lock = self.held().remove(release);
        drop(lock);
    }

    fn held(&self) -> MutexGuard<'_, BTreeMap<ReleaseId, Lock>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        let releases = Vec::from_iter(self.held().keys().cloned());
        parallel::each(&releases, ConnectOptions::DEFAULT_CONCURRENCY, |release| {
            self.give_back(release);
            ControlFlow::Continue(())
        });
    }
}
