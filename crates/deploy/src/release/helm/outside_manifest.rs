//! The objects that Helm made for a release and left out of its manifest: hooks, and the files of `crds/`.

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_core::object::Object;
use serde_json::Value;

use super::stored::{json_in, objects_in};
use super::{HelmRelease, label};
use crate::cluster::Preview;

/// They only make a diff easier to read, so a record that cannot be read counts as having none.
impl HelmRelease {
    pub fn deployed_hooks(&self, cluster: &Preview) -> Vec<Object> {
        let record = self.deployed_record(cluster).unwrap_or_default();
        let hooks = record["hooks"].as_array().into_iter().flatten();
        hooks.filter_map(|hook| hook["manifest"].as_str()).filter_map(objects_in).flatten().collect()
    }

    /// Helm does not record the files of subcharts, so their CRDs are not among these.
    pub fn deployed_crds(&self, cluster: &Preview) -> Vec<Object> {
        let record = self.deployed_record(cluster).unwrap_or_default();
        let files = record["chart"]["files"].as_array().into_iter().flatten();
        let files = files.filter(|file| file["name"].as_str().is_some_and(|name| name.starts_with("crds/")));
        let texts =
            files.filter_map(|file| String::from_utf8(BASE64_STANDARD.decode(file["data"].as_str()?).ok()?).ok());
        texts.filter_map(|text| objects_in(&text)).flatten().filter(Object::is_crd).collect()
    }

    fn deployed_record(&self, cluster: &Preview) -> Option<Value> {
        let deployed = self.revisions.iter().rfind(|secret| label(secret, "status") == "deployed")?;
        serde_json::from_slice(&json_in(&self.fetch(cluster, deployed).ok()??)?).ok()
    }
}
