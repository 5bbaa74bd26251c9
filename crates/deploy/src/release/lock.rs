//! The Lease that lets one run at a time change a release.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Text};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use serde_json::json;

use super::chunks::NAME_LABEL;
use super::{ReleaseId, holder, needs_rights};
use crate::cluster::{self, Api, Cancellation, Cluster, Error, Preconditions, Preview, Resource};

/// Others may take the lock this long after its last renewal.
const LAPSES_AFTER: Duration = Duration::from_secs(20);
/// The holder stops this long after its last renewal, and so before anyone else can start.
const GIVES_UP_AFTER: Duration = Duration::from_secs(15);
const RENEWS_EVERY: Duration = Duration::from_secs(3);
/// For each so many locks of one run, the three times above are taken once, so that renewals keep one rate.
const LOCKS_AT_FULL_RATE: usize = 50;
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

const PROCESS_ANNOTATION: &str = "plimsoll/process";

/// Held until it is dropped. If it is lost before that, the cluster handle is cancelled.
pub struct Lock {
    lease: Lease,
    /// Dropping the sender stops the thread, which returns the `resourceVersion` that it last gave the Lease.
    renewer: Option<(mpsc::Sender<()>, JoinHandle<Text>)>,
}

#[derive(Clone)]
struct Lease {
    cluster: Cluster,
    resource: Resource,
    release: ReleaseId,
    /// Ours, and no other run's.
    identity: String,
    /// By how much its times are stretched.
    stretch: u32,
}

struct Holder {
    name: String,
    /// In seconds. It depends on how many locks the holder's run has.
    lapses_after: i64,
}

enum Claim {
    /// With the Lease's `resourceVersion`.
    Won(Text),
    HeldBy(Holder),
    /// Someone wrote the Lease at the same moment.
    Raced,
}

impl Lock {
    /// Waits for the lock until the timeout, and calls `on_wait` with each holder that it has to wait for.
    pub fn acquire(cluster: &Cluster, release: &ReleaseId, on_wait: &dyn Fn(&str)) -> Result<Self> {
        Self::acquire_among(cluster, release, 1, on_wait)
    }

    /// For a run that takes so many `locks` in all.
    pub fn acquire_among(cluster: &Cluster, release: &ReleaseId, locks: usize, on_wait: &dyn Fn(&str)) -> Result<Self> {
        let stretch = u32::try_from(locks.div_ceil(LOCKS_AT_FULL_RATE)).unwrap_or(u32::MAX).max(1);
        let identity = format!("{} (pid {}, run {:08x})", holder::person(), std::process::id(), rand::random::<u32>());
        let lease = Lease {
            cluster: cluster.clone(),
            resource: Resource::leases(),
            release: release.clone(),
            identity,
            stretch,
        };
        // From here on a drop releases the Lease, even if we are interrupted before we hear that it is ours.
        let mut lock = Self { lease: lease.clone(), renewer: None };
        let (mut backoff, mut holder) = (cluster.backoff(), None::<Holder>);
        let mut is_first = true;
        let (won_at, version) = loop {
            let asked_at = Instant::now();
            let claim = if std::mem::take(&mut is_first) { lease.claim_as_free() } else { lease.claim() };
            match claim.map_err(|error| needs_rights(error, "lock the release"))? {
                Claim::Won(version) => break (asked_at, version),
                Claim::HeldBy(other) if holder.as_ref().is_none_or(|known| known.name != other.name) => {
                    on_wait(&holder.insert(other).name)
                }
                Claim::HeldBy(_) | Claim::Raced => {}
            }
            backoff.pause().map_err(|error| lease.gave_up(error, holder.as_ref()))?;
        };

        let (stop, stopped) = mpsc::channel();
        let renewer = thread::Builder::new().spawn(move || lease.keep_renewed(won_at, version, &stopped));
        let renewer =
            renewer.map_err(|error| Diagnostic::error(Code::Io, format!("cannot start a thread: {error}")))?;
        lock.renewer = Some((stop, renewer));
        Ok(lock)
    }

    /// Who holds the lock, for display. It only reads, so it has to trust this machine's clock.
    pub fn holder(cluster: &Preview, release: &ReleaseId) -> cluster::Result<Option<String>> {
        let lease = cluster.api(&Resource::leases(), Some(&release.namespace)).get(&release.object_name())?;
        let held = lease.filter(|lease| !is_abandoned(lease) && !has_lapsed(lease, Timestamp::now()));
        Ok(held.map(|lease| holder_of(&lease).to_owned()))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let version = self.renewer.take().and_then(|(stop, renewer)| {
            drop(stop);
            renewer.join().ok()
        });
        // If this fails, the Lease lapses.
        self.lease.within(RELEASE_TIMEOUT).give_back(version.as_deref()).ok();
    }
}

impl Lease {
    fn api(&self) -> Api<'_> {
        self.cluster.api(&self.resource, Some(&self.release.namespace))
    }

    /// With requests that have their own deadline, and that go on after Ctrl-C.
    fn within(&self, timeout: Duration) -> Self {
        Self { cluster: self.cluster.for_cleanup(timeout), ..self.clone() }
    }

    fn read(&self) -> cluster::Result<Option<Object>> {
        self.api().get(&self.release.object_name())
    }

    fn manifest(&self) -> Object {
        let annotations = holder::process().map(|process| json!({PROCESS_ANNOTATION: process}));
        let labels = json!({NAME_LABEL: self.release.name});
        let lease = json!({
            "apiVersion": self.resource.api_version,
            "kind": self.resource.kind,
            "metadata": {"name": self.release.object_name(), "labels": labels, "annotations": annotations},
            "spec": {
                "holderIdentity": self.identity,
                "leaseDurationSeconds": (LAPSES_AFTER * self.stretch).as_secs(),
                "acquireTime": micro_time(),
                "renewTime": micro_time(),
            },
        });
        Object { node: lease.into() }
    }

    /// The lock is nearly always free, and then needs no read.
    fn claim_as_free(&self) -> cluster::Result<Claim> {
        match self.api().create(&self.manifest()) {
            Ok(lease) => Ok(Claim::Won(version_of(&lease))),
            Err(error) if error.ends_the_run() => Err(error),
            Err(_) => self.claim(),
        }
    }

    fn claim(&self) -> cluster::Result<Claim> {
        let mut manifest = self.manifest();
        let written = match self.read()? {
            None => self.api().create(&manifest),
            // A Lease that is already ours is one whose reply was lost.
            Some(held)
                if holder_of(&held) == self.identity
                    || is_abandoned(&held)
                    || has_lapsed(&held, self.server_time()?) =>
            {
                *manifest.node.slot("metadata").slot("resourceVersion") = held.metadata()["resourceVersion"].clone();
                self.api().replace(&manifest)
            }
            Some(held) => {
                return Ok(Claim::HeldBy(Holder { name: holder_of(&held).into(), lapses_after: duration_of(&held) }));
            }
        };
        match written {
            Err(error) if error.is_conflict() => Ok(Claim::Raced),
            written => written.map(|lease| Claim::Won(version_of(&lease))),
        }
    }

    /// The server dates a dry run, so no client's clock decides whether a lock has lapsed.
    fn server_time(&self) -> cluster::Result<Timestamp> {
        let mut probe = self.manifest();
        *probe.node.slot("metadata").slot("name") = "plimsoll.clock".into();
        let created = self.api().dry_run().create(&probe)?;
        Ok(time(&created.metadata()["creationTimestamp"]).unwrap_or_else(Timestamp::now))
    }

    fn keep_renewed(&self, mut renewed_at: Instant, mut version: Text, stopped: &mpsc::Receiver<()>) -> Text {
        let (renews_every, gives_up_after) = (RENEWS_EVERY * self.stretch, GIVES_UP_AFTER * self.stretch);
        let remaining = |renewed_at: Instant| gives_up_after.saturating_sub(renewed_at.elapsed());
        while stopped.recv_timeout(renews_every.min(remaining(renewed_at))) == Err(RecvTimeoutError::Timeout) {
            let asked_at = Instant::now();
            // Two requests, each with its own timeout.
            match self.within(remaining(renewed_at) / 2).renew() {
                Ok(Some(renewed)) => (renewed_at, version) = (asked_at, renewed),
                Err(_) if !remaining(renewed_at).is_zero() => {}
                Ok(None) | Err(_) => {
                    self.cluster.cancel(Cancellation::LockLost);
                    break;
                }
            }
        }
        version
    }

    /// Returns the new `resourceVersion`, if the Lease was still ours.
    fn renew(&self) -> cluster::Result<Option<Text>> {
        let Some(mut lease) = self.read()?.filter(|lease| holder_of(lease) == self.identity) else { return Ok(None) };
        *lease.node.slot("spec").slot("renewTime") = micro_time().into();
        self.api().replace(&lease).map(|lease| Some(version_of(&lease)))
    }

    /// The Lease is read only if it has been written since `version`, as by a renewal whose reply was lost.
    fn give_back(&self, version: Option<&str>) -> cluster::Result<()> {
        if version.is_some() {
            match self.api().delete(&self.release.object_name(), Preconditions { resource_version: version, uid: None })
            {
                Err(error) if error.is_conflict() => {}
                deleted => return deleted.map(drop),
            }
        }
        if let Some(lease) = self.read()?.filter(|lease| holder_of(lease) == self.identity) {
            let unchanged = Preconditions { resource_version: lease.metadata()["resourceVersion"].as_str(), uid: None };
            self.api().delete(lease.name(), unchanged)?;
        }
        Ok(())
    }

    fn gave_up(&self, error: Error, holder: Option<&Holder>) -> Diagnostic {
        let (Error::TimedOut { after }, Some(Holder { name, lapses_after })) = (&error, holder) else {
            return error.into();
        };
        let message = format!("release {} is still locked by {name} after {after:?}", self.release);
        Diagnostic::error(Code::Locked, message).help(format!(
            "wait for that run, or raise --timeout; the lock of a run that died lapses in {lapses_after} s"
        ))
    }
}

fn holder_of(lease: &Object) -> &str {
    lease.node["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

fn version_of(lease: &Object) -> Text {
    lease.metadata()["resourceVersion"].as_str().unwrap_or_default().into()
}

fn is_abandoned(lease: &Object) -> bool {
    holder_of(lease).is_empty() || lease.annotation(PROCESS_ANNOTATION).is_some_and(holder::has_ended)
}

/// Goes by the time at which the server saw the last renewal, since `renewTime` is by the holder's clock.
fn has_lapsed(lease: &Object, now: Timestamp) -> bool {
    let spec = &lease.node["spec"];
    let writes = lease.managed_fields().iter();
    let renewals = writes.filter(|entry| entry["fieldsV1"]["f:spec"].get("f:renewTime").is_some());
    let renewed = renewals.filter_map(|entry| time(&entry["time"])).max().or_else(|| time(&spec["renewTime"]));
    renewed.is_none_or(|renewed| now.duration_since(renewed).as_secs() > duration_of(lease))
}

fn duration_of(lease: &Object) -> i64 {
    lease.node["spec"]["leaseDurationSeconds"].as_i64().unwrap_or_default()
}

fn time(node: &Node) -> Option<Timestamp> {
    node.as_str()?.parse().ok()
}

/// The server takes exactly six decimals.
fn micro_time() -> String {
    format!("{:.6}", Timestamp::now())
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml;

    use super::*;

    #[test]
    fn a_holders_wrong_clock_neither_frees_nor_prolongs_its_lock() {
        for holders_clock in ["2001-01-01T00:00:00.000000Z", "2099-01-01T00:00:00.000000Z"] {
            let node = yaml::parse(&format!(
                "{{metadata: {{managedFields: [{{time: '2030-01-01T00:00:00Z', fieldsV1: {{'f:spec': {{'f:renewTime': {{}}}}}}}}]}},
                  spec: {{leaseDurationSeconds: 20, renewTime: '{holders_clock}'}}}}"
            ));
            let lease = Object { node };
            assert!(!has_lapsed(&lease, "2030-01-01T00:00:20Z".parse().unwrap()));
            assert!(has_lapsed(&lease, "2030-01-01T00:00:21Z".parse().unwrap()));
        }
    }
}
