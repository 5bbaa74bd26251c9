//! `status --wait`.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_deploy::cluster::{self, Preview};
use plimsoll_deploy::release::ReleaseId;

use super::{Health, Inspected, ObjectStatus, ReleaseStatus, State};

/// Looks at the release until it is ready, cannot become so, or the timeout has passed. Returns what it saw last, and
/// adds an error unless that is ready.
pub fn await_status(
    cluster: &Preview,
    namespace: &str,
    name: &str,
    on_wait: &dyn Fn(&str),
    diagnostics: &mut Diagnostics,
) -> Result<ReleaseStatus> {
    let release = ReleaseId::new(namespace, name)?;
    let (mut inspected, mut backoff) = (Inspected::load(cluster, &release)?, cluster.backoff());
    loop {
        let status = inspected.status(cluster)?;
        // A run that ended during this look has changed what to look for.
        if !inspected.record.is_current(cluster)? && !backoff.remaining().is_zero() {
            inspected = Inspected::load(cluster, &release)?;
            continue;
        }
        let (subject, reason) = if status.overview.status == State::Running {
            (None, format!("revision {} is still being applied", status.overview.revision))
        } else if let Err(error) = inspected.record.settled_revision() {
            diagnostics.push(error);
            return Ok(status);
        } else if let Some(object) = status.inventory.iter().find(|object| cannot_become_ready(object)) {
            let error = Diagnostic::error(Code::NotReady, describe(object)).object(&object.object);
            diagnostics.push(error.help("waiting does not mend that; fix the cause, and apply the release again"));
            return Ok(status);
        } else if let Some(object) = status.inventory.iter().find(|object| !is_ready(object)) {
            (Some(object.object.clone()), object.reason.clone())
        } else {
            return Ok(status);
        };
        on_wait(&subject.as_ref().map_or_else(|| reason.clone(), |id| format!("{id}: {reason}")));
        match backoff.pause() {
            Err(cluster::Error::TimedOut { after }) => {
                let what = if subject.is_some() { "it" } else { "the release" };
                let mut error =
                    Diagnostic::error(Code::Timeout, format!("{what} is not ready after {after:?}: {reason}"));
                error.object = subject.as_ref().map(Into::into);
                diagnostics.push(error.help("raise --timeout to wait longer"));
                return Ok(status);
            }
            paused => paused?,
        }
    }
}

fn cannot_become_ready(object: &ObjectStatus) -> bool {
    matches!(object.health, Health::Failed | Health::Missing | Health::Foreign)
}

/// As for `apply --wait`, a Job whose TTL removed it before anybody saw its end has had its run.
fn is_ready(object: &ObjectStatus) -> bool {
    object.health == Health::Ready || object.reason == super::END_NOT_SEEN
}

fn describe(object: &ObjectStatus) -> String {
    match object.health {
        Health::Missing => "it does not exist".into(),
        Health::Foreign => format!("it was {}", object.reason),
        _ => format!("it failed: {}", object.reason),
    }
}
