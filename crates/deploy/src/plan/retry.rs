//! Repeats a request while the server's refusal is one that time cures: a webhook that is starting, a kind that is
//! not served yet, or a cache that lags.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Result};
use plimsoll_core::object::Object;

use super::deferral::Schedule;
use super::diff_object::ObjectDiff;
use super::kinds;
use crate::cluster::{self, Preview, Resource};
use crate::release::ReleaseId;

/// How long the server's caches, and its other replicas, may take to see what an earlier stage wrote.
pub(super) const CACHE_LAG: Duration = Duration::from_secs(5);

/// Told what the run is waiting for. Without it, a webhook that is down is refused at once.
pub type OnWait<'a> = Option<&'a (dyn Fn(&str) + Sync)>;

/// The same for several releases.
pub type OnReleaseWait<'a> = Option<&'a (dyn Fn(&ReleaseId, &str) + Sync)>;

pub struct Retry<'a> {
    cluster: &'a Preview,
    schedule: &'a Schedule,
    on_wait: OnWait<'a>,
    /// When a server first filled in an outdated default.
    lag_noticed: OnceLock<Instant>,
}

impl<'a> Retry<'a> {
    pub fn new(cluster: &'a Preview, schedule: &'a Schedule, on_wait: OnWait<'a>) -> Self {
        Self { cluster, schedule, on_wait, lag_noticed: OnceLock::new() }
    }

    /// Repeats a request about `object`. A webhook's denial is final.
    pub fn request<T>(&self, object: &Object, request: impl Fn() -> cluster::Result<T>) -> cluster::Result<T> {
        let mut backoff = self.cluster.backoff();
        loop {
            match request() {
                Err(refusal) if self.is_temporary(&refusal, object, backoff.elapsed() < CACHE_LAG) => {
                    let paused = backoff.pause();
                    paused.map_err(|error| if let cluster::Error::Cancelled(_) = error { error } else { refusal })?;
                }
                answer => return answer,
            }
        }
    }

    /// Repeats the diff of one object. For `cache_lag`, a refusal may also be put down to the server's caches.
    pub(super) fn diff(
        &self,
        manifest: &Object,
        cache_lag: Duration,
        mut diff: impl FnMut() -> Result<ObjectDiff>,
    ) -> Result<ObjectDiff> {
        let mut backoff = self.cluster.backoff();
        loop {
            let diff = diff()?;
            let is_temporary = |refusal| self.is_temporary(refusal, manifest, backoff.elapsed() < cache_lag);
            if !(diff.refusal.as_ref().is_some_and(is_temporary) || (diff.is_outdated && self.may_still_lag())) {
                return Ok(diff);
            }
            // This ends the run: one more wait for each of a thousand objects would multiply the timeout.
            if let Err(error) = backoff.pause() {
                let refusal = diff.diagnostics.into_iter().find(|diagnostic| diagnostic.is_error());
                let refusal = refusal.filter(|_| matches!(error, cluster::Error::TimedOut { .. }));
                return Err(refusal.map_or_else(|| error.clone().into(), |refusal| refusal.note(error.to_string())));
            }
        }
    }

    /// The `planned` resource, or if that was a placeholder for one that an earlier step brings, the real one.
    pub fn resource(&self, planned: &Arc<Resource>, manifest: &Object) -> Result<Arc<Resource>> {
        if !kinds::is_placeholder(planned) {
            return Ok(Arc::clone(planned));
        }
        let Resource { api_version, kind, .. } = &**planned;
        let mut backoff = self.cluster.backoff();
        loop {
            match self.cluster.resource(api_version, kind) {
                Ok(Some(resource)) => return Ok(Arc::new(resource)),
                Err(error) if error.ends_the_run() => return Err(error.into()),
                _ => _ = self.announce_wait(&format!("the kind {kind} in {api_version}")),
            }
            backoff.pause().map_err(|error| {
                let cluster::Error::TimedOut { after } = error else { return error.into() };
                let message = format!("the server still has no kind {kind} in {api_version} after {after:?}");
                let help =
                    "see why the hook, operator or API service that should bring it does not, or raise --timeout";
                manifest.blame(Path::parse("kind"), Diagnostic::error(Code::UnknownKind, message).help(help))
            })?;
            self.cluster.rediscover(manifest.group());
        }
    }

    /// Whether a server that has filled in an outdated default may yet catch up. All objects share the one wait, since
    /// a mutating webhook may set the same value for good.
    pub fn may_still_lag(&self) -> bool {
        self.lag_noticed.get_or_init(Instant::now).elapsed() < CACHE_LAG.min(self.cluster.timeout() / 2)
    }

    /// Returns false if this run does not wait.
    fn announce_wait(&self, what: &str) -> bool {
        self.on_wait.inspect(|on_wait| on_wait(what)).is_some()
    }

    fn is_temporary(&self, refusal: &cluster::Error, object: &Object, may_lag: bool) -> bool {
        let Some(status) = refusal.status() else { return false };
        if !refusal.is_webhook_down() {
            return may_lag && self.schedule.may_be_cache_lag(status, object);
        }
        match status.unreachable_webhook() {
            Some(name) => self.announce_wait(&format!("the webhook {name}")),
            None => self.announce_wait("the conversion webhook"),
        }
    }
}
