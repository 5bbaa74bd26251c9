//! A stream of changes to the objects of one kind.

use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use plimsoll_core::object::Object;

use super::client::Body;
use super::transport::{MAX_OBJECT_BYTES, Request};
use super::{Preview, Result};

#[derive(Debug)]
pub enum WatchEvent {
    /// An object was added or modified.
    Stored(Object),
    /// Nothing happened in the time given.
    Quiet,
    /// The server or the network ended the watch.
    Closed,
}

pub struct Watch {
    body: Body,
    pending: Vec<u8>,
    cluster: Preview,
}

impl Watch {
    pub(super) fn open(cluster: &Preview, request: &Request) -> Result<Self> {
        let body = cluster.send_with_retries(request, async |body| Ok(body))?;
        Ok(Self { body, pending: Vec::new(), cluster: cluster.clone() })
    }

    /// Waits up to `limit` for the next event.
    pub fn next(&mut self, limit: Duration) -> Result<WatchEvent> {
        let started = Instant::now();
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.pending) {
                let line: Vec<u8> = self.pending.drain(..=end).collect();
                let mut event = self.cluster.parse(&line)?;
                return Ok(match event["type"].as_str() {
                    Some("ADDED" | "MODIFIED") => {
                        WatchEvent::Stored(Object { node: event.remove("object").unwrap_or_default() })
                    }
                    Some("DELETED" | "BOOKMARK") => continue,
                    _ => WatchEvent::Closed,
                });
            }
            let remaining = limit.saturating_sub(started.elapsed());
            let body = &mut self.body;
            match self.cluster.run_within(remaining, Duration::ZERO, async { Ok(body.frame().await) }).transpose()? {
                None => return Ok(WatchEvent::Quiet),
                Some(Some(Ok(frame))) if self.pending.len() < MAX_OBJECT_BYTES => {
                    self.pending.extend(frame.into_data().unwrap_or_default());
                }
                Some(_) => return Ok(WatchEvent::Closed),
            }
        }
    }
}
