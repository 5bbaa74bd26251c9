//! Waits for objects to be ready, finished or gone, and says why they are not.

mod check;
mod jobs;
mod observe;
mod refusal;
mod verdict;

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

pub use check::{ReadinessCheck, age};
pub use jobs::JobWatch;
pub use observe::{each_live, is_missing};
use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Text};
use plimsoll_core::object::{Object, ObjectId, is_built_in_group};
use refusal::{PodCreator, PodRefusals};
pub use verdict::{Verdict, failed_if_terminating};

use crate::cluster::{self, Preview};

/// How many of the objects that hold up a wait are explained.
const EXPLAINED: usize = 5;
/// A workload's Pods are examined once a wait has gone on for this long.
const EXAMINE_PODS_AFTER: Duration = Duration::from_secs(5);
/// Events are read once a wait has gone on for this long.
const READ_EVENTS_AFTER: Duration = Duration::from_secs(1);

/// An object that a wait is still for.
#[derive(Clone, Debug, PartialEq)]
pub struct Pending {
    pub id: ObjectId,
    pub reason: String,
}

impl fmt::Display for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.id, self.reason)
    }
}

/// Each wait ends at the cluster's timeout, or as soon as an object has failed.
#[derive(Clone, Copy)]
pub struct Waiter<'a> {
    pub cluster: &'a Preview,
    /// Whether the run has custom resources, whose operators may yet make what a Pod lacks.
    pub has_operators: &'a (dyn Fn() -> bool + Sync),
    /// Called whenever what is pending has changed, and never with nothing.
    pub progress: &'a (dyn Fn(&[Pending]) + Sync),
}

impl Waiter<'_> {
    /// For a hook that has just been created: a Job or a Pod must run to its end.
    pub fn until_finished(&self, hook: &Object, jobs: &JobWatch<'_>) -> Result<()> {
        let (id, uid) = (hook.id(), hook.metadata()["uid"].as_str().unwrap_or_default());
        let running = [&id].into_iter().filter(|id| id.is("batch", "Job") || id.is("", "Pod"));
        self.until("finished", running.collect(), |id, live, _| {
            jobs.keep_up();
            match live {
                Some(live) if verdict::is_suspended(live) => Verdict::Waiting("it is suspended".into()),
                _ if id.is("batch", "Job") => jobs.verdict(id, uid, live),
                Some(live) => verdict::of_finished(live),
                None => absent(id),
            }
        })
    }

    /// Takes each object's UID, since another of the same name may take its place.
    pub fn until_gone(&self, objects: &[(ObjectId, Text)]) -> Result<()> {
        let uids: HashMap<_, _> = objects.iter().map(|(id, uid)| (id, uid.as_str())).collect();
        self.until("gone", objects.iter().map(|(id, _)| id).collect(), |id, live, _| {
            match live.filter(|live| live.metadata()["uid"].as_str() == uids.get(id).copied()) {
                Some(live) => Verdict::Waiting(verdict::terminating(live).unwrap_or_else(|| "it still exists".into())),
                None => Verdict::Ready,
            }
        })
    }

    /// `check` is also told how long the wait has lasted.
    pub fn until(
        &self,
        goal: &str,
        mut ids: Vec<&ObjectId>,
        check: impl Fn(&ObjectId, Option<&Object>, Duration) -> Verdict + Sync,
    ) -> Result<()> {
        let (mut backoff, mut shown, mut refusals) = (self.cluster.backoff(), Vec::new(), PodRefusals::default());
        loop {
            let (waited, is_last) = (backoff.elapsed(), backoff.remaining().is_zero());
            let verdicts = each_live(self.cluster, &ids, |id, read| match read {
                Ok(live) => {
                    let lasting = live.filter(|live| !live.is_terminating());
                    Ok((check(id, live, waited), lasting.and_then(PodCreator::short_of_pods)))
                }
                Err(error) if error.is_webhook_down() => Ok((Verdict::Waiting(error.to_string()), None)),
                Err(error) => Err(error.during(&format!("see whether it is {goal}")).object(id)),
            })?;
            self.cluster.ensure_not_cancelled()?;
            let (mut remaining, mut pending, mut creators) = (Vec::new(), Vec::new(), HashMap::new());
            for (id, verdict) in ids.into_iter().zip(verdicts) {
                match verdict? {
                    (Verdict::Ready | Verdict::Idle(_), _) => {}
                    (Verdict::Failed(reason), _) => return Err(failed(id, &self.with_trouble(id, &reason))),
                    (Verdict::Waiting(reason), creator) => {
                        remaining.push(id);
                        pending.push(Pending { id: id.clone(), reason });
                        creators.extend(creator.filter(|_| waited > READ_EVENTS_AFTER || is_last).map(|it| (id, it)));
                    }
                }
            }
            ids = remaining;

            let refused = refusals.read(self.cluster, &creators, !creators.is_empty() && (self.has_operators)());
            for Pending { id, reason } in &mut pending {
                let Some(refusal) = refused.get(id) else { continue };
                *reason = format!("it cannot create its Pods: {}", refusal.message);
                if refusal.is_final {
                    return Err(failed(id, reason));
                }
            }
            // The first is the one that is shown.
            pending.sort_by_key(|it| !refused.contains_key(&it.id));
            let Some(first) = pending.first_mut() else { return Ok(()) };
            if refused.is_empty() && (waited > EXAMINE_PODS_AFTER || is_last) {
                first.reason = self.with_trouble(&first.id, &first.reason);
            }
            if pending != shown {
                (self.progress)(&pending);
                shown = pending;
            }
            match backoff.pause() {
                // The time ran out during this look, so one more finds out why.
                Err(cluster::Error::TimedOut { .. }) if !is_last => {}
                paused => paused.map_err(|error| gave_up(error, goal, &shown))?,
            }
        }
    }

    fn with_trouble(&self, id: &ObjectId, reason: &str) -> String {
        let trouble = observe::trouble(self.cluster, id).filter(|trouble| !reason.contains(trouble));
        trouble.map_or_else(|| reason.into(), |trouble| format!("{reason}; {trouble}"))
    }
}

/// The verdict on an object that the run has written or seen, and that is not there.
pub fn absent(id: &ObjectId) -> Verdict {
    // A custom kind may be too new for discovery.
    let verdict = if is_built_in_group(id.group()) { Verdict::Failed } else { Verdict::Waiting };
    verdict("it does not exist".into())
}

fn failed(id: &ObjectId, reason: &str) -> Diagnostic {
    Diagnostic::error(Code::NotReady, format!("it failed: {reason}")).object(id).help(describe(id))
}

fn gave_up(error: cluster::Error, goal: &str, pending: &[Pending]) -> Diagnostic {
    let (cluster::Error::TimedOut { after }, [first, others @ ..]) = (&error, pending) else { return error.into() };
    let message = format!("it is not {goal} after {after:?}: {}", first.reason);
    let mut error = Diagnostic::error(Code::Timeout, message).object(&first.id);
    error.notes.extend(others.iter().take(EXPLAINED).map(|other| format!("nor is {other}")));
    if others.len() > EXPLAINED {
        error.notes.push(format!("nor are {} more", others.len() - EXPLAINED));
    }
    error.help(format!("{}, or raise --timeout", describe(&first.id)))
}

fn describe(id: &ObjectId) -> String {
    let kind = format!("{}.{}", id.kind.to_lowercase(), id.group());
    let namespace = id.namespace.as_ref().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
    format!("see `kubectl describe {} {}{namespace}`", kind.trim_end_matches('.'), id.name)
}
