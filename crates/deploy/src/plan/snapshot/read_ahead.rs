//! Reads the objects that releases have now while their packages render, since a release keeps most of its objects.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::thread::JoinHandle;

use plimsoll_core::diagnostic::Result;
use plimsoll_core::object::{ObjectId, Stage};
use plimsoll_core::parallel;

use super::Lists;
use crate::cluster::{Preview, Resource};
use crate::release::Inventory;

/// If it is dropped, as after a failed render, nobody waits for its requests.
#[derive(Default)]
pub struct ReadAhead {
    ids: Arc<HashSet<ObjectId>>,
    reader: Option<JoinHandle<Result<Lists>>>,
}

impl ReadAhead {
    pub fn start<'a>(cluster: &Preview, inventories: impl IntoIterator<Item = &'a Inventory>) -> Self {
        let entries = inventories.into_iter().flat_map(Inventory::iter).filter(|entry| entry.stage != Stage::Crds);
        let ids = Arc::new(HashSet::from_iter(entries.map(|entry| entry.id.clone())));
        let (cluster, shared) = (cluster.clone(), Arc::clone(&ids));
        let reader = parallel::spawn(move || read(&cluster, &shared));
        reader.map(|reader| Self { ids, reader: Some(reader) }).unwrap_or_default()
    }

    /// Reads those of `wanted` that were not foreseen, and adds the others once they have come.
    pub(in crate::plan) fn finish<'a>(
        self,
        cluster: &Preview,
        wanted: impl Iterator<Item = (&'a ObjectId, &'a Resource)>,
    ) -> Result<Lists> {
        let is_foreseen = |id: &ObjectId, resource: &Resource| {
            self.ids.get(id).is_some_and(|it| it.api_version == resource.api_version)
        };
        let unforeseen = Lists::read(cluster, wanted.filter(|(id, resource)| !is_foreseen(id, resource)))?;
        let Some(reader) = self.reader else { return Ok(unforeseen) };
        let mut lists = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        lists.0.extend(unforeseen.0);
        Ok(lists)
    }
}

/// A kind that the server cannot describe is passed over. The plan reports that if it matters.
fn read(cluster: &Preview, ids: &HashSet<ObjectId>) -> Result<Lists> {
    let kinds = Vec::from_iter(BTreeSet::from_iter(ids.iter().map(|id| (&id.api_version, &id.kind))));
    let resources = cluster.try_each(&kinds, |(api_version, kind)| match cluster.resource(api_version, kind) {
        Err(error) if error.ends_the_run() => Err(error),
        resource => Ok(resource.ok().flatten()),
    })?;
    let resources = HashMap::<_, _>::from_iter(kinds.into_iter().zip(&resources));
    Lists::read(cluster, ids.iter().filter_map(|id| Some((id, resources.get(&(&id.api_version, &id.kind))?.as_ref()?))))
}
