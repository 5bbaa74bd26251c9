//! Builds a release for a run, and keeps the provenance of its latest revision.

use std::sync::{Mutex, MutexGuard, PoisonError};

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::object::Secrets;

use super::deploy::{Desired, Situation, Target};
use super::{Built, Destination, LoadedRelease, Provenance, build};

pub struct Renderer<'a> {
    release: &'a LoadedRelease,
    target: Target<'a>,
    latest: Mutex<Option<(u32, Provenance<'a>)>>,
}

impl<'a> Renderer<'a> {
    pub fn new(release: &'a LoadedRelease, target: &Target<'a>) -> Self {
        Self { release, target: *target, latest: Mutex::default() }
    }

    /// `None` comes with at least one error.
    pub fn render(&self, situation: &Situation, diagnostics: &mut Diagnostics) -> Option<Desired> {
        let (Target { cluster, namespace, .. }, &Situation { revision, is_upgrade }) = (self.target, situation);
        let built = build(self.release, Destination::Cluster { cluster, namespace, revision, is_upgrade }, diagnostics);
        let Built { desired, provenance, .. } = diagnostics.accept(built)?;
        // A past revision is rendered only to see whether anything has changed.
        if self.latest().as_ref().is_none_or(|(latest, _)| *latest <= revision) {
            *self.latest() = Some((revision, provenance));
        }
        Some(desired).filter(|_| !diagnostics.has_errors())
    }

    pub fn blame(&self, diagnostics: &mut Diagnostics) {
        self.latest().iter().for_each(|(_, provenance)| provenance.blame(diagnostics));
    }

    pub fn secrets(&self) -> Secrets {
        self.latest().as_ref().map(|(_, provenance)| provenance.secrets.clone()).unwrap_or_default()
    }

    pub fn notes(&self) -> Option<String> {
        self.latest().as_ref()?.1.notes.clone()
    }

    fn latest(&self) -> MutexGuard<'_, Option<(u32, Provenance<'a>)>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
