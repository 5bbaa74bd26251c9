//! Watches for values that are stored after a CRD's change was planned, and that the change would lose or make invalid.
//!
//! No precondition can tie a CRD's write to its objects. So they are read again just before it, and watched from then
//! until the server drops the old schema. Such a watch still shows a field that every other reader has lost.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use plimsoll_core::diagnostic::{Diagnostic, Result, Text};
use plimsoll_core::object::{Object, ObjectId};

use super::backup;
use super::serve::{LATEST_CLOSE, OPENING_LIMIT};
use crate::apply::Failure;
use crate::cluster::{Preview, Watch, WatchEvent};
use crate::plan::crd::Inspector;

/// A watch that is silent for this long has caught up.
const QUIET: Duration = Duration::from_millis(50);
/// A busy operator never lets it fall silent.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(2);

pub struct DataLossWatch<'a> {
    cluster: &'a Preview,
    crd: &'a Object,
    inspector: Inspector<'a>,
    has_consent: bool,
    /// None without the right to watch.
    watches: Vec<Watch>,
    /// By version, each as it was last seen with a value at stake. A later write may be the one that erases it.
    at_risk: BTreeMap<Text, BTreeMap<ObjectId, Object>>,
    /// The second scan found a loss, which the user has consented to.
    pub needs_a_backup: bool,
}

impl<'a> DataLossWatch<'a> {
    /// Checks the objects of the live `crd` again, and watches them from then on.
    pub fn start(
        cluster: &'a Preview,
        crd: &'a Object,
        inspector: Inspector<'a>,
        has_consent: bool,
    ) -> Result<Self, Failure> {
        let scanned = inspector.scan_again(cluster);
        let (errors, lists) = scanned.map_err(|error| vec![error.during("check its objects again").object(crd)])?;
        let needs_a_backup = !errors.is_empty();
        if !has_consent {
            refuse(errors)?;
        }
        let brief = cluster.within(OPENING_LIMIT);
        let watches =
            lists.iter().flat_map(|(resource, version)| brief.api(resource, None).watch(Some(version))).collect();
        Ok(Self { cluster, crd, inspector, has_consent, watches, at_risk: BTreeMap::new(), needs_a_backup })
    }

    /// Call right before the write, which must not be made if this fails.
    pub fn before_the_write(&mut self) -> Result<(), Failure> {
        self.observe(QUIET, LONGEST_CATCH_UP).map_err(|error| vec![error])?;
        refuse(self.errors())
    }

    /// Call right after the write. It is too late to refuse, so what is at stake is saved.
    pub fn after_the_write(mut self, progress: &dyn Fn(&str)) -> Result<(), Failure> {
        let observed = self.observe(LATEST_CLOSE, LATEST_CLOSE);
        let mut failure = self.errors();
        for error in &mut failure {
            error.notes.push("it was stored while the CRD was being written, too late to stop that".into());
            error.help = Some(
                "restore the earlier CRD and the value from the saved file, or run the command again to go on".into(),
            );
        }
        for (version, objects) in self.at_risk {
            match backup::save_these(self.crd, &version, objects.into_values()) {
                Ok(saved) => progress(&saved.to_string()),
                Err(error) => failure.push(error.object(self.crd)),
            }
        }
        failure.extend(observed.err());
        if failure.is_empty() { Ok(()) } else { Err(failure) }
    }

    /// Reads each watch until it ends or has been `quiet`, and for no longer than `limit`.
    fn observe(&mut self, quiet: Duration, limit: Duration) -> Result<()> {
        for watch in &mut self.watches {
            let deadline = Instant::now() + limit.min(self.cluster.timeout());
            while let Some(remaining) = deadline.checked_duration_since(Instant::now())
                && let WatchEvent::Stored(object) = watch.next(quiet.min(remaining))?
            {
                if self.inspector.loses_data_of(&object) {
                    self.at_risk.entry(object.version().into()).or_default().insert(object.id(), object);
                }
            }
        }
        Ok(())
    }

    fn errors(&self) -> Vec<Diagnostic> {
        self.inspector.errors_for(self.at_risk.values().flat_map(BTreeMap::values).filter(|_| !self.has_consent))
    }
}

fn refuse(errors: Vec<Diagnostic>) -> Result<(), Failure> {
    let explain = |error: Diagnostic| error.note("it was stored after the plan was made; the CRD has not been changed");
    if errors.is_empty() { Ok(()) } else { Err(errors.into_iter().map(explain).collect()) }
}
