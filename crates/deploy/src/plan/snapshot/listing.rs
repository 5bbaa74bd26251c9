//! Decides which kinds to list, and gives a list up once it costs more than GETs would.

use std::collections::{HashMap, HashSet};
use std::ops::{ControlFlow, RangeInclusive};

use plimsoll_core::object::{Object, ObjectId};
use plimsoll_core::parallel;

use super::{Found, Wanted, secrets};
use crate::cluster::{self, Api, ConnectOptions, Page, Preview, ReadOnly, Resource};
use crate::plan::PackedNode;

/// So many GETs are sent at once, and so take no longer than one list.
const ONE_ROUND: usize = ConnectOptions::DEFAULT_CONCURRENCY.get();
/// From this many objects of a kind, one list is cheaper than a GET for each.
const WORTH_A_LIST: usize = 4;
/// A list is given up once it has held this many objects for each one wanted,
pub(super) const MOST_OBJECTS_PER_WANTED: usize = 20;
/// or this many bytes, even in the middle of a page.
const MOST_BYTES_PER_WANTED: usize = 32 << 10;
/// Within these bounds, a page has room for twice the objects wanted.
const PAGE_SIZES: RangeInclusive<usize> = 100..=2000;

/// A kind, in one namespace or in all.
type Scope<'a> = (&'a Resource, Option<&'a str>);

pub(super) struct Listing<'a> {
    pub resource: &'a Resource,
    pub namespace: Option<&'a str>,
    pub wanted: HashSet<&'a ObjectId>,
}

impl<'a> Listing<'a> {
    /// The lists that are worth trying and have not been `tried`, and the objects that none of them has.
    pub fn choose(unknown: &Wanted<'a>, tried: &mut HashSet<Scope<'a>>) -> (Vec<Self>, Wanted<'a>) {
        let (mut chosen, mut others) = (Vec::new(), unknown.clone());
        if unknown.len() <= ONE_ROUND {
            return (chosen, others);
        }
        for everywhere in [true, false] {
            let mut groups: HashMap<Scope<'a>, HashSet<_>> = HashMap::new();
            for (&id, &resource) in &others {
                groups.entry((resource, id.namespace.as_deref().filter(|_| !everywhere))).or_default().insert(id);
            }
            for ((resource, namespace), wanted) in groups {
                let listing = Self { resource, namespace, wanted };
                if listing.is_worth_it(everywhere) && tried.insert((resource, namespace)) {
                    listing.wanted.iter().for_each(|id| _ = others.remove(id));
                    chosen.push(listing);
                }
            }
        }
        (chosen, others)
    }

    fn is_worth_it(&self, everywhere: bool) -> bool {
        match self.resource {
            // Other people's CRDs can come to tens of megabytes.
            resource if *resource == Resource::crds() => false,
            resource if *resource == Resource::secrets() => !everywhere && self.wanted.len() > ONE_ROUND,
            _ if everywhere => {
                HashSet::<_>::from_iter(self.wanted.iter().map(|id| &id.namespace)).len() >= WORTH_A_LIST
            }
            _ => self.wanted.len() >= WORTH_A_LIST,
        }
    }

    /// The wanted objects that the list has settled: all of them, unless it was refused or given up.
    pub fn read(&self, cluster: &Preview) -> cluster::Result<Found<'a>> {
        let mut found = Found::new();
        let page_size = (self.wanted.len() * 2).clamp(*PAGE_SIZES.start(), *PAGE_SIZES.end());
        let api = cluster.api(self.resource, self.namespace).page_size(page_size);
        let read = match *self.resource == Resource::secrets() {
            true => secrets::collect(self, api, &mut found),
            false => self.collect(api, &mut found),
        };
        match read {
            Err(error) if error.ends_the_run() => Err(error),
            _ => Ok(found),
        }
    }

    fn collect(&self, api: Api<'_, ReadOnly>, found: &mut Found<'a>) -> cluster::Result<()> {
        let mut missing = self.wanted.clone();
        let (mut objects, mut bytes) = (missing.len() * MOST_OBJECTS_PER_WANTED, missing.len() * MOST_BYTES_PER_WANTED);
        api.most_bytes(bytes).scan_pages(|page| {
            found.extend(self.wanted_in(page, api)?.into_iter().filter(|(id, _)| missing.remove(id)));
            objects = objects.saturating_sub(page.items().len());
            bytes = bytes.saturating_sub(page.items().iter().map(|item| item.get().len()).sum());
            if page.is_last() {
                found.extend(missing.drain().map(|id| (id, None)));
            }
            let is_done = missing.is_empty() || objects == 0 || bytes == 0;
            Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(())
    }

    pub fn wanted_in(&self, page: &Page, api: Api<'_, ReadOnly>) -> cluster::Result<Found<'a>> {
        let keep = |live: Object| Some((*self.wanted.get(&live.id())?, Some(PackedNode::new(&live.node))));
        parallel::map(page.items(), |item| api.object(item).map(keep))
            .into_iter()
            .filter_map(Result::transpose)
            .collect()
    }
}
