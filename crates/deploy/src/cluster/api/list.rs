//! Reads a list of any length, a page at a time.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Api, METADATA_LIST};
use crate::cluster::transport::{MAX_PAGE_BYTES, Request};
use crate::cluster::{Error, Result};

const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";
/// This many objects fit in a page, however large they are.
const SMALL_PAGE: usize = 15;
/// As a page's size, it asks for the whole list.
const UNLIMITED: usize = 0;

/// One answer to a list.
#[derive(Deserialize)]
pub struct Page {
    #[serde(default)]
    metadata: Node,
    /// Parsed one at a time, since a tree is ten times the size of its text.
    #[serde(default, alias = "rows")]
    items: Option<Vec<Box<RawValue>>>,
}

impl Page {
    /// For [`Api::object`].
    pub fn items(&self) -> &[Box<RawValue>] {
        self.items.as_deref().unwrap_or_default()
    }

    pub fn is_last(&self) -> bool {
        self.continuation().is_none()
    }

    fn continuation(&self) -> Option<&str> {
        self.metadata["continue"].as_str().filter(|token| !token.is_empty())
    }
}

impl<Access: Copy> Api<'_, Access> {
    fn page(&self, continuation: Option<&str>) -> Result<Page> {
        let limit = (self.page_size != UNLIMITED).then(|| self.page_size.to_string());
        // The token of a later page has the version in it.
        let version = self.version.filter(|_| continuation.is_none());
        let url = self.list_url(&[
            ("includeObject", self.as_table.then_some("None")),
            ("resourceVersion", version),
            ("resourceVersionMatch", version.map(|_| "Exact")),
            ("limit", limit.as_deref()),
            ("continue", continuation),
        ]);
        let accept = if self.as_table { TABLE } else { self.accept(METADATA_LIST) };
        let body = self.cluster.fetch(&Request { accept, ..Request::get(url) }, self.page_bytes)?;
        serde_json::from_slice(&body).map_err(|error| self.cluster.malformed(&error))
    }

    /// Parses an item of a page.
    pub fn object(&self, item: &RawValue) -> Result<Object> {
        Ok(self.resource.typed(self.cluster.parse(item.get().as_bytes())?))
    }

    /// Parses a row of a table.
    pub fn cells(&self, row: &RawValue) -> Result<Node> {
        Ok(self.cluster.parse(row.get().as_bytes())?.remove("cells").unwrap_or_default())
    }

    /// Visits the pages, and returns the list's `resourceVersion`. If the `continue` token expires, the list starts
    /// again, so an object may come twice. If it expires a second time, the whole list is asked for at once.
    pub fn scan_pages(&self, mut visit: impl FnMut(&Page) -> Result<ControlFlow<()>>) -> Result<String> {
        let (mut api, mut continuation) = (*self, None::<String>);
        let mut restarts = [self.page_size, UNLIMITED].into_iter();
        loop {
            let page = match api.page(continuation.as_deref()) {
                Ok(page) => page,
                Err(Error::TooLarge { limit: MAX_PAGE_BYTES, .. }) if api.page_size > SMALL_PAGE => {
                    api.page_size = SMALL_PAGE;
                    continue;
                }
                Err(error) if continuation.is_some() && error.status().is_some_and(|it| it.code == 410) => {
                    (api.page_size, continuation) = (restarts.next().ok_or(error)?.min(api.page_size), None);
                    continue;
                }
                Err(error) => return Err(error),
            };
            if visit(&page)?.is_break() || page.is_last() {
                return Ok(page.metadata["resourceVersion"].as_str().unwrap_or_default().into());
            }
            continuation = page.continuation().map(String::from);
        }
    }

    /// Visits the objects, holding one page at a time, and returns the list's `resourceVersion`. An object is visited
    /// twice only if the list had to start again and the object had changed, so no state up to that version is missed.
    pub fn scan(&self, mut visit: impl FnMut(Object) -> ControlFlow<()>) -> Result<String> {
        let mut visited = HashSet::new();
        self.scan_pages(|page| {
            for item in page.items() {
                let object = self.object(item)?;
                let version = object.metadata()["resourceVersion"].as_str().map(Text::from);
                let state = (object.namespace().map(Text::from), Text::from(object.name()), version);
                let is_new = if page.is_last() { !visited.contains(&state) } else { visited.insert(state) };
                if is_new && visit(object).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// All the objects at once, each as it was last seen. Use [`Self::scan`] where there may be many.
    pub fn list(&self) -> Result<Vec<Object>> {
        let (mut objects, mut indexes) = (Vec::new(), HashMap::new());
        self.scan(|object| {
            let index = *indexes.entry(object.id()).or_insert(objects.len());
            match objects.get_mut(index) {
                Some(earlier) => *earlier = object,
                None => objects.push(object),
            }
            ControlFlow::Continue(())
        })?;
        Ok(objects)
    }
}
