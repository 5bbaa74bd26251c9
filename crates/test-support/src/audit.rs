//! Reads what a user asked of the server from its audit log.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use serde_json::Value;

use super::{ControlPlane, eventually};

#[derive(Clone, Debug)]
pub struct Request {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// The plural, such as `configmaps`; empty for discovery.
    pub resource: String,
    pub name: String,
    pub uri: String,
}

impl Request {
    pub fn is_dry_run(&self) -> bool {
        self.uri.contains("dryRun=")
    }

    /// Access reviews are created, but never stored.
    pub fn is_write(&self) -> bool {
        !matches!(&*self.verb, "get" | "list" | "watch") && !self.is_dry_run() && !self.resource.ends_with("reviews")
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.verb, self.resource, self.name)
    }
}

/// The requests of `user` and of their tenant during `action`, in the order in which they were answered.
pub fn record<T>(plane: &ControlPlane, user: &str, action: impl FnOnce() -> T) -> Vec<Request> {
    let mut log = File::open(plane.dir.join("audit.log")).unwrap();
    log.seek(SeekFrom::End(0)).unwrap();
    catch_up(plane, &mut log);
    action();
    let users = [user.to_owned(), format!("{user}-tenant")];
    catch_up(plane, &mut log)
        .lines()
        .filter(|line| line.contains(user))
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|event| users.iter().any(|user| event["user"]["username"] == **user))
        .filter(|event| event["stage"] == if event["verb"] == "watch" { "ResponseStarted" } else { "ResponseComplete" })
        .map(|event| {
            let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
            Request {
                verb: text("/verb"),
                resource: text("/objectRef/resource"),
                name: text("/objectRef/name"),
                uri: text("/requestURI"),
            }
        })
        .collect()
}

/// The server logs a request after it answers, so this reads on until a later request of its own shows up.
fn catch_up(plane: &ControlPlane, log: &mut File) -> String {
    let marker = format!("/version?marker={}", rand::random::<u64>());
    plane.get(&marker);
    let mut bytes = Vec::new();
    eventually("the audit log catches up", || {
        log.read_to_end(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes).contains(&marker)
    });
    String::from_utf8_lossy(&bytes).into_owned()
}
