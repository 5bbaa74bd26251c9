//! Ends the move of objects from one release to another.
//!
//! The new release records an object before it writes it, and the old one lets go of it only after that. So whenever a
//! run stops, some inventory names the object, and the object's annotation says which of the two may delete it.

use plimsoll_core::diagnostic::Result;

use super::{Executor, crd};
use crate::plan::cascade::is_crd;
use crate::release::{Record, ReleaseId};

impl Executor<'_> {
    pub(super) fn hands_anything_over(&self) -> bool {
        self.plan.revision.is_some() && self.plan.change_set.moves.iter().any(|moved| moved.to.is_some())
    }

    /// Takes the objects out of the inventory whose new release `is_done`.
    pub(super) fn hand_over(&self, is_done: impl Fn(&ReleaseId) -> bool) -> Result<()> {
        let (cluster, release) = (self.cluster, &self.plan.release);
        let taken = self.plan.change_set.moves.iter().filter(|moved| moved.to.as_ref().is_some_and(&is_done));
        let taken = Vec::from_iter(taken.map(|moved| &moved.id));
        if taken.is_empty() {
            return Ok(());
        }
        let crds = Vec::from_iter(taken.iter().copied().filter(|id| is_crd(id)));
        cluster
            .try_each(&crds, |id| crd::forget(cluster, &id.name, &release.to_string()).map_err(|it| it.object(*id)))?;
        let mut record = Record::load(cluster, release)?;
        taken.into_iter().for_each(|id| drop(record.inventory.remove(id)));
        record.save(cluster)
    }
}
