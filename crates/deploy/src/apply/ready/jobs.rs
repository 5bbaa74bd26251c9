//! Sees how Jobs end. A TTL can remove one between two looks at it, so they are watched from before they are created.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{Object, ObjectId};

use super::verdict::{self, Verdict};
use crate::cluster::{Preview, Resource, Watch, WatchEvent};
use crate::release::JobOutcome;

/// A proxy may hold back the answer to a watch.
const OPENING_LIMIT: Duration = Duration::from_secs(5);
/// A watch that is silent for this long has nothing more to tell.
const QUIET: Duration = Duration::from_millis(10);
/// The server closes a watch that nobody reads.
const READ_EVERY: Duration = Duration::from_secs(1);
/// How far a watch, or an event, may lag behind the removal of its Job.
const LAG: Duration = Duration::from_secs(10);

pub struct JobWatch<'a> {
    cluster: &'a Preview,
    state: Mutex<Streams>,
}

#[derive(Default)]
struct Streams {
    by_namespace: HashMap<Text, Stream>,
    /// By UID, the Jobs that were seen to end.
    ended: HashMap<Text, (JobOutcome, Verdict)>,
    last_read: Option<Instant>,
}

#[derive(Default)]
struct Stream {
    watch: Option<Watch>,
    /// The `resourceVersion` of the last event.
    resume_at: Option<Text>,
}

impl<'a> JobWatch<'a> {
    pub fn new(cluster: &'a Preview) -> Self {
        Self { cluster, state: Mutex::default() }
    }

    /// Watches the Jobs of a namespace from now on. False if the server does not allow that.
    pub fn start(&self, namespace: &str) -> bool {
        let mut state = self.state();
        let stream = state.by_namespace.entry(namespace.into());
        stream.or_insert_with(|| Stream { watch: self.open(namespace, None), resume_at: None }).watch.is_some()
    }

    /// Call often during any wait.
    pub fn keep_up(&self) {
        let mut state = self.state();
        if state.last_read.is_none_or(|read| read.elapsed() > READ_EVERY) {
            self.read(&mut state);
        }
    }

    /// `None` unless the Job was seen to end.
    pub fn outcome(&self, uid: &str) -> Option<JobOutcome> {
        self.state().ended.get(uid).map(|(outcome, _)| *outcome)
    }

    /// The verdict on the Job with this UID, whether or not `live` still is that one.
    pub fn verdict(&self, id: &ObjectId, uid: &str, live: Option<&Object>) -> Verdict {
        if let Some(live) = live.filter(|live| live.metadata()["uid"].as_str() == Some(uid)) {
            note_end(&mut self.state().ended, live);
            return verdict::of_finished(live);
        }
        let brief = self.cluster.within(LAG);
        let mut backoff = brief.backoff();
        loop {
            if self.outcome(uid).is_none() {
                self.read(&mut self.state());
            }
            if let Some((_, verdict)) = self.state().ended.get(uid) {
                return verdict.clone();
            }
            if let Some(outcome) = JobOutcome::in_events(self.cluster, id, uid) {
                let failed = Verdict::Failed("so say its events, and it has been removed since".into());
                let verdict = if outcome == JobOutcome::Completed { Verdict::Ready } else { failed };
                self.state().ended.insert(uid.into(), (outcome, verdict));
            } else if backoff.pause().is_err() {
                let advice = "to see the end of a Job with a short TTL, plimsoll needs the right to watch Jobs";
                return Verdict::Failed(match self.start(id.namespace.as_deref().unwrap_or_default()) {
                    true => "it was deleted before it finished".into(),
                    false => format!("it is gone, and was not seen to finish; {advice}"),
                });
            }
        }
    }

    fn read(&self, Streams { by_namespace, ended, last_read }: &mut Streams) {
        for (namespace, stream) in by_namespace {
            let started = Instant::now();
            while let Some(watch) = stream.watch.as_mut().filter(|_| started.elapsed() < READ_EVERY) {
                match watch.next(QUIET) {
                    Ok(WatchEvent::Stored(job)) => {
                        stream.resume_at = job.metadata()["resourceVersion"].as_str().map(Text::from);
                        note_end(ended, &job);
                    }
                    // If that version is too old, this watch closes too, and the next begins at the present.
                    Ok(WatchEvent::Closed) => {
                        stream.watch = self.open(namespace, stream.resume_at.take().as_deref());
                        break;
                    }
                    Ok(WatchEvent::Quiet) | Err(_) => break,
                }
            }
        }
        *last_read = Some(Instant::now());
    }

    fn open(&self, namespace: &str, version: Option<&str>) -> Option<Watch> {
        let jobs = Resource::namespaced("batch/v1", "Job", "jobs");
        self.cluster.within(OPENING_LIMIT).api(&jobs, Some(namespace)).watch(version).ok()
    }

    fn state(&self) -> MutexGuard<'_, Streams> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn note_end(ended: &mut HashMap<Text, (JobOutcome, Verdict)>, job: &Object) {
    let outcome = JobOutcome::of(job);
    if let Some(uid) = job.metadata()["uid"].as_str().filter(|_| outcome != JobOutcome::Unknown) {
        ended.insert(uid.into(), (outcome, verdict::of_finished(job)));
    }
}
