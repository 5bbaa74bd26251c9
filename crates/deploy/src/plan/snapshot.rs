//! Reads the live objects that a plan is about, in as few requests as is safe.

use std::collections::{HashMap, HashSet};
use std::ops::{ControlFlow, RangeInclusive};

use plimsoll_core::diagnostic::{Result, Text};
use plimsoll_core::object::{Object, ObjectId};
use plimsoll_core::parallel;

use super::PackedNode;
use crate::cluster::{self, Api, Page, Preview, ReadOnly, Resource};
use crate::release::Inventory;

/// From this many objects of a kind, one list is cheaper than a GET for each.
const WORTH_A_LIST: usize = 4;
/// A list is given up once it has held this many objects for each one wanted, or one page if that is more.
const MOST_READ_PER_WANTED: usize = 20;
/// Within these bounds, a page is as long as the list of objects wanted.
const PAGE_SIZES: RangeInclusive<usize> = 500..=2000;
/// From this many objects, a list takes the server long enough to begin it before the render ends.
const WORTH_READING_AHEAD: usize = 100;

/// Objects as they were when read. One that is not here did not exist.
#[derive(Default)]
pub struct Snapshot {
    objects: HashMap<ObjectId, PackedNode>,
    /// Their conversion webhook is down, which this very run may cure.
    unreadable: HashSet<ObjectId>,
}

/// The objects that lists have settled, for all releases of a run. Each is there in one API version, or is absent.
#[derive(Default)]
pub struct Lists(HashMap<ObjectId, (Text, Option<PackedNode>)>);

/// The first pages of the long lists that a plan is likely to need, by kind and namespace.
#[derive(Default)]
pub struct ReadAhead(HashMap<(Resource, Option<Text>), Page>);

/// The objects of one kind that are wanted from one namespace, or from all.
struct Listing<'a> {
    resource: &'a Resource,
    namespace: Option<&'a str>,
    wanted: HashSet<&'a ObjectId>,
}

type Found<'a> = Vec<(&'a ObjectId, Option<PackedNode>)>;

impl Lists {
    /// Tries lists across namespaces, and then lists in one for what those left unknown.
    pub fn read<'a>(
        cluster: &Preview,
        wanted: impl IntoIterator<Item = (&'a ObjectId, &'a Resource)>,
        ahead: ReadAhead,
    ) -> Result<Self> {
        let mut unknown: HashMap<_, _> = wanted.into_iter().collect();
        let mut lists = Self::default();
        for choose in [across_namespaces, within_namespaces] {
            let listings = choose(&unknown);
            let found = cluster.try_each(&listings, |listing| listing.read(cluster, ahead.0.get(&listing.key())))?;
            for (id, live) in found.into_iter().flatten() {
                lists.0.extend(unknown.remove(id).map(|resource| (id.clone(), (resource.api_version.clone(), live))));
            }
        }
        Ok(lists)
    }
}

impl Snapshot {
    /// GETs what `lists` left unknown. An object that cannot be read is an error: forbidden is never taken for absent.
    pub fn read<'a>(
        cluster: &Preview,
        wanted: impl IntoIterator<Item = (&'a ObjectId, &'a Resource)>,
        lists: &Lists,
    ) -> Result<Self> {
        let (mut snapshot, mut unknown) = (Self::default(), HashMap::new());
        for (id, resource) in wanted {
            match lists.0.get(id).filter(|(api_version, _)| *api_version == resource.api_version) {
                Some((_, live)) => snapshot.objects.extend(live.clone().map(|live| (id.clone(), live))),
                None => _ = unknown.insert(id, resource),
            }
        }
        let mut rest = Vec::from_iter(unknown);
        rest.sort_by_key(|(id, _)| *id);
        let found = cluster.try_each(&rest, |(id, resource)| {
            match cluster.api(resource, id.namespace.as_deref()).get(&id.name) {
                Ok(live) => Ok(Some(live.map(|live| PackedNode::new(&live.node)))),
                Err(error) if error.is_webhook_down() => Ok(None),
                Err(error) => Err(error.during(&format!("read {id}"))),
            }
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

impl ReadAhead {
    /// Guesses that the release will keep the objects that it has. What fails here is asked again if it is needed.
    pub fn fetch(cluster: &Preview, inventory: &Inventory) -> Self {
        let mut kinds: HashMap<_, Vec<_>> = HashMap::new();
        for id in inventory.iter().map(|entry| &entry.id) {
            kinds.entry((&id.api_version, &id.kind)).or_default().push(id);
        }
        let large = Vec::from_iter(kinds.into_iter().filter(|(_, ids)| ids.len() >= WORTH_READING_AHEAD));
        let pages = cluster.try_each(&large, |((api_version, kind), ids)| -> cluster::Result<Vec<_>> {
            let Some(resource) = cluster.resource(api_version, kind)? else { return Ok(Vec::new()) };
            let wanted = ids.iter().map(|id| (*id, &resource)).collect();
            let everywhere = across_namespaces(&wanted);
            let listings = if everywhere.is_empty() { within_namespaces(&wanted) } else { everywhere };
            listings.iter().map(|listing| Ok((listing.key(), listing.api(cluster).first_page()?))).collect()
        });
        Self(pages.into_iter().flatten().flatten().collect())
    }

    pub(super) fn add(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

fn across_namespaces<'a>(unknown: &HashMap<&'a ObjectId, &'a Resource>) -> Vec<Listing<'a>> {
    let namespaces =
        |listing: &Listing<'a>| listing.wanted.iter().map(|id| &id.namespace).collect::<HashSet<_>>().len();
    listings(unknown, |_| None).filter(|listing| namespaces(listing) >= WORTH_A_LIST).collect()
}

fn within_namespaces<'a>(unknown: &HashMap<&'a ObjectId, &'a Resource>) -> Vec<Listing<'a>> {
    listings(unknown, |id| id.namespace.as_deref()).filter(|listing| listing.wanted.len() >= WORTH_A_LIST).collect()
}

fn listings<'a>(
    unknown: &HashMap<&'a ObjectId, &'a Resource>,
    scope: fn(&'a ObjectId) -> Option<&'a str>,
) -> impl Iterator<Item = Listing<'a>> {
    // Other people's Secrets are none of our business, and their CRDs can come to tens of megabytes.
    let never_listed = [Resource::secrets(), Resource::crds()];
    let mut groups: HashMap<_, HashSet<_>> = HashMap::new();
    for (&id, &resource) in unknown.iter().filter(|(_, resource)| !never_listed.contains(resource)) {
        groups.entry((resource, scope(id))).or_default().insert(id);
    }
    groups.into_iter().map(|((resource, namespace), wanted)| Listing { resource, namespace, wanted })
}

impl<'a> Listing<'a> {
    fn key(&self) -> (Resource, Option<Text>) {
        (self.resource.clone(), self.namespace.map(Text::from))
    }

    fn api(&self, cluster: &'a Preview) -> Api<'a, ReadOnly> {
        let page_size = self.wanted.len().clamp(*PAGE_SIZES.start(), *PAGE_SIZES.end());
        cluster.api(self.resource, self.namespace).page_size(page_size)
    }

    /// The wanted objects that the list has settled: all of them, unless it was refused or given up.
    fn read(&self, cluster: &'a Preview, first: Option<&Page>) -> cluster::Result<Found<'a>> {
        let mut found = Found::new();
        match self.collect(self.api(cluster), first, &mut found) {
            Err(error) if error.ends_the_run() => Err(error),
            _ => Ok(found),
        }
    }

    fn collect(&self, api: Api<'_, ReadOnly>, first: Option<&Page>, found: &mut Found<'a>) -> cluster::Result<()> {
        let (mut missing, mut budget) = (self.wanted.clone(), self.wanted.len() * MOST_READ_PER_WANTED);
        api.scan_pages(first, |page| {
            let keep = |live: Object| Some((*self.wanted.get(&live.id())?, Some(PackedNode::new(&live.node))));
            for kept in parallel::map(page.items(), |item| api.object(item).map(keep)) {
                found.extend(kept?.filter(|(id, _)| missing.remove(id)));
            }
            budget = budget.saturating_sub(page.items().len());
            if page.is_last() {
                found.extend(missing.drain().map(|id| (id, None)));
            }
            Ok(if missing.is_empty() || budget == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(())
    }
}
