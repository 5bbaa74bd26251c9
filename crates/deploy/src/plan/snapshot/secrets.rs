//! Lists a release's Secrets without reading any part of another Secret but its name and its type.
//!
//! Even a Secret's metadata may hold its data, in the annotation that `kubectl apply` leaves. So the first list is a
//! bare table. The second excludes every Secret that is not wanted, and is of the same moment, so no new one slips in.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;

use plimsoll_core::yaml::Node;

use super::Found;
use super::listing::{Listing, MOST_OBJECTS_PER_WANTED};
use crate::cluster::{self, Api, ReadOnly};

/// Room for about 500 names. A proxy that refuses so long a URL only makes us fall back to GETs.
const LONGEST_SELECTOR: usize = 20 << 10;
const ROWS_PER_PAGE: usize = 2000;

/// A Secret's name and type.
type Row = (String, String);

pub(super) fn collect<'a>(listing: &Listing<'a>, api: Api<'_, ReadOnly>, found: &mut Found<'a>) -> cluster::Result<()> {
    let Some((rows, version)) = rows(api, listing.wanted.len() * MOST_OBJECTS_PER_WANTED)? else { return Ok(()) };
    let wanted = HashSet::<_>::from_iter(listing.wanted.iter().map(|id| id.name.as_str()));
    let (ours, others): (Vec<_>, Vec<_>) = rows.iter().partition(|(name, _)| wanted.contains(name.as_str()));
    let present = HashSet::<_>::from_iter(ours.iter().map(|(name, _)| name.as_str()));
    found.extend(listing.wanted.iter().filter(|id| !present.contains(id.name.as_str())).map(|id| (*id, None)));

    let selector = excluding(&others, &ours);
    if ours.is_empty() || selector.len() > LONGEST_SELECTOR {
        return Ok(());
    }
    let listed = api.fields(&selector).at_version(&version).scan_pages(|page| {
        found.extend(listing.wanted_in(page, api)?);
        Ok(ControlFlow::Continue(()))
    });
    listed.map(drop)
}

/// All Secrets of the namespace, and the list's `resourceVersion`. `None` if there are far more than `most`.
fn rows(api: Api<'_, ReadOnly>, most: usize) -> cluster::Result<Option<(Vec<Row>, String)>> {
    let (mut rows, mut is_complete) = (Vec::new(), false);
    let version = api.as_table().page_size(ROWS_PER_PAGE).scan_pages(|page| {
        for row in page.items() {
            let cells = api.cells(row)?;
            let mut texts = cells.items().iter().map_while(Node::as_str);
            let Some((name, kind)) = texts.next().zip(texts.next()) else {
                return Ok(ControlFlow::Break(()));
            };
            rows.push((name.to_owned(), kind.to_owned()));
        }
        is_complete = page.is_last();
        Ok(if rows.len() > most { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok((is_complete && !version.is_empty()).then_some((rows, version)))
}

/// A field selector. One term excludes a whole type, such as Helm's records, unless one of ours has it.
fn excluding(others: &[&Row], ours: &[&Row]) -> String {
    let our_types = HashSet::<_>::from_iter(ours.iter().map(|(_, kind)| kind));
    let term = |(name, kind): &&Row| match our_types.contains(kind) {
        true => format!("metadata.name!={name}"),
        false => format!("type!={}", kind.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=")),
    };
    Vec::from_iter(BTreeSet::from_iter(others.iter().map(term))).join(",")
}
