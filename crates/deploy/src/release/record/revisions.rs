//! Picks revisions out of a record, and adds those that Helm made.

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};

use super::{Record, unwritable};
use crate::cluster::Cluster;
use crate::release::chunks::{Chunks, Store};
use crate::release::history::kept_revisions;
use crate::release::{ReleaseId, Revision, RevisionStatus};

impl Record {
    /// The revision asked for, or the latest.
    pub fn revision(&self, number: Option<u32>) -> Result<&Revision> {
        let latest = self.revisions().last().map_or(1, |latest| latest.number);
        self.rollback_target(Some(number.unwrap_or(latest)))
    }

    /// The last deployed revision, or failing that the latest.
    pub fn current_revision(&self) -> Option<&Revision> {
        self.head.revisions.last_deployed().or(self.revisions().last())
    }

    /// The latest revision, if its run did all that it set out to do.
    pub fn settled_revision(&self) -> Result<&Revision> {
        let (latest, ReleaseId { namespace, name }) = (self.revision(None)?, &self.release);
        let (message, help) = match latest.outcome {
            _ if self.head.deleting => {
                (format!("release {} is being deleted", self.release), "run that delete again to finish it".into())
            }
            RevisionStatus::Deployed => return Ok(latest),
            RevisionStatus::Failed | RevisionStatus::Unfinished => (
                format!("revision {} of release {} did not finish", latest.number, self.release),
                format!("run its command again, or go back with `plimsoll rollback {name} -n {namespace}`"),
            ),
        };
        Err(Diagnostic::error(Code::UnfinishedRevision, message).help(help))
    }

    /// The error for asking a revision of the first version for its values, its notes or its tests.
    pub fn not_recorded(&self, revision: &Revision, what: &str) -> Diagnostic {
        let message = format!("revision {} of release {} did not record its {what}", revision.number, self.release);
        Diagnostic::error(Code::NotRecorded, message)
            .note("an earlier version of plimsoll made it, and stored only the manifests")
            .help(
                "apply it once with all of its values and --reset-values, which records them even if no object changes",
            )
    }

    pub fn history_max(&self) -> Option<u32> {
        self.head.history_max
    }

    /// Takes effect with the next revision. `None` keeps the limit that was last given.
    pub fn limit_history(&mut self, history_max: Option<u32>) {
        self.head.history_max = history_max.or(self.head.history_max);
    }

    pub(in crate::release) fn kept_revisions(&self) -> usize {
        kept_revisions(self.head.history_max)
    }

    pub(in crate::release) fn store_manifests(&self, cluster: &Cluster, packed: &[u8]) -> Result<Chunks> {
        Store::new(cluster, &self.release).write(packed, &Chunks::default()).map_err(unwritable)
    }

    /// Appends revisions that have their numbers and their chunks. They are stored by the next call that writes.
    pub(in crate::release) fn extend_history(&mut self, revisions: impl IntoIterator<Item = Revision>) {
        self.head.revisions.0.extend(revisions);
    }
}
