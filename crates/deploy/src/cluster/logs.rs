//! Reads what a container has printed.

use super::api::escape;
use super::transport::{MAX_PAGE_BYTES, Request};
use super::{Preview, Result};

const MAX_LINES: usize = 200;
const MAX_BYTES: usize = 1 << 20;

impl Preview {
    /// The end of a container's log.
    pub fn pod_log(&self, namespace: &str, pod: &str, container: &str) -> Result<String> {
        let (namespace, pod, container) = (escape(namespace), escape(pod), escape(container));
        let query = format!("container={container}&tailLines={MAX_LINES}&limitBytes={MAX_BYTES}");
        let request = Request::get(format!("/api/v1/namespaces/{namespace}/pods/{pod}/log?{query}"));
        let log = self.fetch(&Request { accept: "application/json, */*", ..request }, MAX_PAGE_BYTES)?;
        Ok(String::from_utf8_lossy(&log).into_owned())
    }
}
