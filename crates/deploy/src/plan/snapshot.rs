//! Reads the live objects that a plan is about, in few requests and without downloading other people's.

mod listing;
mod read_ahead;
mod secrets;

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use listing::Listing;
use plimsoll_core::diagnostic::{Diagnostic, Result, Text};
use plimsoll_core::object::{Object, ObjectId};
pub use read_ahead::ReadAhead;

use super::PackedNode;
use crate::cluster::{self, Preview, Resource};

/// Objects as they were when read. One that is not here did not exist.
#[derive(Default)]
pub struct Snapshot {
    objects: HashMap<ObjectId, PackedNode>,
    /// Their conversion webhook is down, which this very run may cure.
    unreadable: HashSet<ObjectId>,
}

/// What has been read for all releases of a run. Each object is there in one API version, or is known to be absent.
#[derive(Default)]
pub struct Lists(HashMap<ObjectId, (Text, Option<PackedNode>)>);

type Wanted<'a> = HashMap<&'a ObjectId, &'a Resource>;
type Found<'a> = Vec<(&'a ObjectId, Option<PackedNode>)>;

enum Read<'a> {
    List(Listing<'a>),
    Get(&'a ObjectId, &'a Resource),
}

impl Lists {
    /// Lists what is worth a list, and GETs the rest at the same time. What a list leaves unknown goes into the next
    /// round. A GET that is refused ends the reading, so that [`Snapshot::read`] can report it for the right release.
    pub fn read<'a>(cluster: &Preview, wanted: impl IntoIterator<Item = (&'a ObjectId, &'a Resource)>) -> Result<Self> {
        let (mut unknown, mut tried) = (Wanted::from_iter(wanted), HashSet::new());
        let (mut lists, mut is_refused) = (Self::default(), false);
        while !unknown.is_empty() && !is_refused {
            let (listings, others) = Listing::choose(&unknown, &mut tried);
            let gets = sorted(others).into_iter().map(|(id, resource)| Read::Get(id, resource));
            let reads = Vec::from_iter(listings.into_iter().map(Read::List).chain(gets));
            let results = cluster.each(&reads, |read| match read.send(cluster) {
                found @ Ok(Some(_)) => ControlFlow::Continue(found),
                failed => ControlFlow::Break(failed),
            });
            for found in results {
                let found = found?;
                is_refused |= found.is_none();
                for (id, live) in found.into_iter().flatten() {
                    lists.0.extend(unknown.remove(id).map(|it| (id.clone(), (it.api_version.clone(), live))));
                }
            }
        }
        Ok(lists)
    }
}

impl<'a> Read<'a> {
    /// `None` for a GET that is refused.
    fn send(&self, cluster: &Preview) -> Result<Option<Found<'a>>> {
        match *self {
            Self::List(ref listing) => Ok(Some(listing.read(cluster)?)),
            Self::Get(id, resource) => match get(cluster, id, resource) {
                Err(error) if error.ends_the_run() => Err(unreadable(error, id)),
                live => Ok(live.ok().map(|live| vec![(id, live)])),
            },
        }
    }
}

impl Snapshot {
    /// GETs what `lists` left unknown. An object that cannot be read is an error: forbidden is never taken for absent.
    pub fn read<'a>(
        cluster: &Preview,
        wanted: impl IntoIterator<Item = (&'a ObjectId, &'a Resource)>,
        lists: &Lists,
    ) -> Result<Self> {
        let (mut snapshot, mut unknown) = (Self::default(), Wanted::new());
        for (id, resource) in wanted {
            match lists.0.get(id).filter(|(api_version, _)| *api_version == resource.api_version) {
                Some((_, live)) => snapshot.objects.extend(live.clone().map(|live| (id.clone(), live))),
                None => _ = unknown.insert(id, resource),
            }
        }
        let rest = sorted(unknown);
        let found = cluster.try_each(&rest, |(id, resource)| match get(cluster, id, resource) {
            Ok(live) => Ok(Some(live)),
            Err(error) if error.is_webhook_down() => Ok(None),
            Err(error) => Err(unreadable(error, id)),
        })?;
        for ((id, _), answer) in rest.into_iter().zip(found) {
            match answer {
                Some(live) => snapshot.objects.extend(live.map(|live| (id.clone(), live))),
                None => _ = snapshot.unreadable.insert(id.clone()),
            }
        }
        Ok(snapshot)
    }

    pub fn get(&self, id: &ObjectId) -> Option<Object> {
        self.objects.get(id).map(|packed| Object { node: packed.unpack() })
    }

    pub fn contains(&self, id: &ObjectId) -> bool {
        self.objects.contains_key(id)
    }

    pub fn is_unreadable(&self, id: &ObjectId) -> bool {
        self.unreadable.contains(id)
    }
}

/// So that every run reports the same failure first.
fn sorted(wanted: Wanted<'_>) -> Vec<(&ObjectId, &Resource)> {
    let mut wanted = Vec::from_iter(wanted);
    wanted.sort_by_key(|(id, _)| *id);
    wanted
}

fn get(cluster: &Preview, id: &ObjectId, resource: &Resource) -> cluster::Result<Option<PackedNode>> {
    Ok(cluster.api(resource, id.namespace.as_deref()).get(&id.name)?.map(|live| PackedNode::new(&live.node)))
}

fn unreadable(error: cluster::Error, id: &ObjectId) -> Diagnostic {
    error.during(&format!("read {id}"))
}
