//! Waits until the server really serves what a CRD says.
//!
//! After an update `Established` stays true while the old schema is still in use. The one sure sign of the switch
//! is that the server, a second after it has dropped the old schema's handler, closes that handler's watches.

use std::time::{Duration, Instant};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::object::Object;

use crate::cluster::{Preview, Watch, WatchEvent};
use crate::plan::crd::{reachable, served_by};

/// A watch cannot be opened while a conversion webhook is down.
pub const OPENING_LIMIT: Duration = Duration::from_secs(5);
/// A watch that closes sooner than this after the write was closed by something else.
const EARLIEST_CLOSE: Duration = Duration::from_millis(500);
pub const LATEST_CLOSE: Duration = Duration::from_secs(30);
/// The wait when there is no watch to go by.
const BLIND_WAIT: Duration = Duration::from_secs(3);

/// The server's handler for the CRD as it was before a write.
pub struct OldHandler(Option<Watch>);

impl OldHandler {
    /// Call before the write. The watch selects no object, so it carries no data.
    pub fn watch(cluster: &Preview, crd: &Object) -> Self {
        let cluster = cluster.within(OPENING_LIMIT);
        Self(cluster.api(&reachable(crd), None).fields("metadata.name=-").watch(Some("0")).ok())
    }

    /// `written` is when the write was answered.
    pub fn await_end(self, cluster: &Preview, written: Instant) -> Result<()> {
        if let Some(mut watch) = self.0 {
            let limit = LATEST_CLOSE.min(cluster.timeout());
            while written.elapsed() < limit
                && !matches!(watch.next(limit.saturating_sub(written.elapsed()))?, WatchEvent::Closed)
            {}
        }
        if written.elapsed() < EARLIEST_CLOSE {
            cluster.sleep(BLIND_WAIT)?;
        }
        Ok(())
    }
}

/// Waits until the CRD's names are accepted and discovery lists its kind in every served version.
pub fn await_established(cluster: &Preview, mut crd: Object) -> Result<()> {
    let mut backoff = cluster.backoff();
    loop {
        let conditions = crd.node["status"]["conditions"].items();
        let condition = |name, status| {
            conditions.iter().find(|it| it["type"].as_str() == Some(name) && it["status"].as_str() == Some(status))
        };
        if condition("Established", "True").is_some() && is_discoverable(cluster, &crd)? {
            return Ok(());
        }
        if let Some(refused) = condition("NamesAccepted", "False") {
            let message = format!("the server does not serve it: {}", refused["message"].as_str().unwrap_or_default());
            return Err(Diagnostic::error(Code::CrdNames, message)
                .help("another CRD of the group has that name; change one of them"));
        }
        backoff.pause().map_err(|error| error.during("see the CRD served"))?;
        crd = super::existing(cluster, crd.name())?;
    }
}

fn is_discoverable(cluster: &Preview, crd: &Object) -> Result<bool> {
    cluster.rediscover(reachable(crd).group());
    for resource in served_by(crd) {
        match cluster.resource(&resource.api_version, &resource.kind) {
            Ok(Some(_)) => {}
            Err(error) if error.ends_the_run() => return Err(error.into()),
            _ => return Ok(false),
        }
    }
    Ok(true)
}
