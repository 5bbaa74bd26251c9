//! What is sent when a CRD is written.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_check::schema::{Aspect, Outline, compare};
use plimsoll_core::diagnostic::Path;
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::owners::{self, RELEASES};
use crate::cluster::{self, Api, FIELD_MANAGER, Patch, Preview, Resource};
use crate::plan::ONLY_IF_NEW;
use crate::plan::fields::{FieldSet, Manager};

const CA_BUNDLE: &str = "spec.conversion.webhook.clientConfig.caBundle";

/// One write of a CRD.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CrdWrite {
    #[serde(with = "crate::plan::format::shared")]
    pub manifest: Arc<Object>,
    /// The CRD that was checked, and that must still be there.
    #[serde(with = "crate::plan::format::optional_shared")]
    pub expects: Option<Arc<Object>>,
    /// What the server will make of the manifest.
    #[serde(with = "crate::plan::format::shared")]
    pub result: Arc<Object>,
}

impl CrdWrite {
    pub(super) fn new(manifest: Object, expects: Option<Arc<Object>>) -> Self {
        let manifest = Arc::new(manifest);
        Self { result: Arc::clone(&manifest), manifest, expects }
    }

    pub fn changes_spec(&self) -> bool {
        self.expects.as_ref().is_none_or(|before| !same_definition(before, &self.result))
    }

    /// Whether objects will be converted by a webhook. A manifest that is silent leaves that as it is.
    pub(super) fn keeps_a_webhook(&self) -> bool {
        match self.manifest.node["spec"]["conversion"]["strategy"].as_str() {
            Some(strategy) => strategy == "Webhook",
            None => self.expects.as_ref().is_some_and(|before| Outline(before).converts_by_webhook()),
        }
    }

    /// Learns the result from a dry-run.
    pub(super) fn dry_run(&mut self, cluster: &Preview) -> cluster::Result<()> {
        let crds = Resource::crds();
        let api = cluster.api(&crds, None).dry_run();
        let mut result = match self.webhook_removal(None) {
            Some(patch) => api.patch(self.manifest.name(), &patch)?,
            None => api.force().apply(&self.manifest)?,
        };
        copy_positions(&mut result.node, &self.manifest.node);
        self.result = Arc::new(result);
        Ok(())
    }

    /// Makes this the write that comes after `interim`, and derives its result from that one's.
    pub(super) fn follow(&mut self, interim: &Self) {
        let mut result = Object::clone(&interim.result);
        let spec = result.node.slot("spec");
        if let Some(versions) = spec.slot("versions").as_list_mut() {
            versions.retain(|version| {
                Outline(&self.manifest).version(version["name"].as_str().unwrap_or_default()).is_some()
            });
        }
        if !self.keeps_a_webhook() {
            *spec.slot("conversion") = Node::map([("strategy", "None")]);
        }
        self.expects = Some(Arc::clone(&interim.result));
        self.result = Arc::new(result);
    }

    /// Writes over `current`, and fails with a conflict if the CRD is no longer that.
    pub fn send(&self, api: Api<'_>, current: Option<&Object>) -> cluster::Result<Object> {
        let mut version = current.map_or(ONLY_IF_NEW.into(), |current| current.metadata()["resourceVersion"].clone());
        if let Some(patch) = self.webhook_removal(Some(&version)) {
            version = api.patch(self.manifest.name(), &patch)?.metadata()["resourceVersion"].clone();
        }
        let mut manifest = Object::clone(&self.manifest);
        let releases =
            owners::listed(owners::releases(&self.manifest).chain(current.into_iter().flat_map(owners::releases)));
        manifest.set_annotation(RELEASES, &releases);
        *manifest.node.slot("metadata").slot("resourceVersion") = version;
        api.force().apply(&manifest)
    }

    /// An apply cannot remove a webhook of which another manager owns a part, such as the `caBundle`.
    fn webhook_removal(&self, resource_version: Option<&Node>) -> Option<Patch> {
        self.expects.as_ref().filter(|before| Outline(before).converts_by_webhook() && !self.keeps_a_webhook())?;
        let mut patch = Node::map([("spec", self.manifest.node["spec"].clone())]);
        *patch.slot("spec").slot("conversion") = json!({"strategy": "None", "webhook": null}).into();
        match resource_version {
            Some(version) => *patch.slot("metadata").slot("resourceVersion") = version.clone(),
            None => *patch.slot("metadata") = self.manifest.metadata().clone(),
        }
        Some(Patch::Merge(patch))
    }
}

/// Whether two CRDs from the server define the same thing. A certificate may be renewed at any time.
pub fn same_definition(one: &Object, other: &Object) -> bool {
    let (before, after) = (&one.node["spec"], &other.node["spec"]);
    let conversion = |crd: &Object| {
        let mut conversion = crd.node["spec"]["conversion"].clone();
        conversion.remove_at(&Path::parse("webhook.clientConfig.caBundle"));
        conversion
    };
    let mut keys = before.fields().chain(after.fields()).map(|(key, _)| key.as_str());
    keys.all(|key| key == "conversion" || before[key] == after[key]) && conversion(one) == conversion(other)
}

/// The manifest as the releases `users` apply it.
pub(super) fn prepare(desired: &Object, live: Option<&Object>, users: &[&str]) -> Object {
    let mut manifest = desired.clone();
    manifest.drop_server_fields();
    if let Some(metadata) = manifest.node.slot("metadata").as_map_mut() {
        metadata.retain(|key, value| key != "namespace" && !value.is_null());
    }
    manifest.set_annotation(
        RELEASES,
        &owners::listed(live.into_iter().flat_map(owners::releases).chain(users.iter().copied())),
    );
    keep_ca_bundle(&mut manifest, live);

    // A webhook that an operator adds while it runs is not ours to remove. One from an earlier manifest is.
    let is_silent = manifest.node["spec"]["conversion"]["strategy"].is_null();
    let installed = |live: &Object| {
        let managers = Manager::of(live, &Path::parse("spec.conversion.strategy"));
        Outline(live).converts_by_webhook()
            && managers.iter().all(|it| it.name() == FIELD_MANAGER || it.is_a_predecessor())
    };
    if is_silent && live.is_some_and(installed) {
        *manifest.node.slot("spec").slot("conversion").slot("strategy") = "None".into();
    }
    manifest
}

/// Manifests often carry an empty `caBundle`, or a placeholder, where an injector is to put the real one.
fn keep_ca_bundle(manifest: &mut Object, live: Option<&Object>) {
    let path = Path::parse(CA_BUNDLE);
    let given = manifest.node.at(&path).and_then(Node::as_str).unwrap_or_default();
    let Ok(given) = BASE64_STANDARD.decode(given).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()) else {
        return;
    };
    let stored = live.and_then(|live| Some((live, live.node.at(&path)?)));
    if given.contains("-----BEGIN") || (stored.is_none() && !given.trim().is_empty()) {
        return;
    }
    manifest.node.remove_at(&path);
    let only_ours = stored.filter(|(live, _)| Manager::of(live, &path).iter().map(Manager::name).eq([FIELD_MANAGER]));
    if let Some(((_, bundle), client)) = only_ours.zip(path.parent().and_then(|parent| manifest.node.at_mut(&parent))) {
        *client.slot("caBundle") = bundle.clone();
    }
}

/// Whether it is plain, without asking the server, that applying `manifest` would change nothing.
pub(super) fn is_applied(manifest: &Object, live: &Object) -> bool {
    fn covers(whole: &Node, part: &Node) -> bool {
        match part.as_map() {
            Some(map) => map.iter().all(|(key, child)| covers(&whole[key], child)),
            None => whole == part || (whole.is_null() && part.as_bool() == Some(false)),
        }
    }
    fn still_sets(manifest: &Node, owned: &Node) -> bool {
        let mut fields = owned.fields().filter_map(|(key, inside)| Some((key.strip_prefix("f:")?, inside)));
        fields.all(|(key, inside)| manifest.get(key).is_some_and(|child| still_sets(child, inside)))
    }
    let same_versions = || {
        compare(live, manifest)
            .changes
            .iter()
            .all(|change| change.version.is_none() && change.aspect != Aspect::Storage)
    };
    let spec_is_there = manifest.node["spec"]
        .fields()
        .all(|(key, part)| covers(&live.node["spec"][key], part) || (key == "versions" && same_versions()));
    spec_is_there
        && covers(live.metadata(), manifest.metadata())
        && still_sets(&manifest.node, &FieldSet::ours(live).to_fields_v1())
}

/// Gives the server's answer the positions of the manifest that it came from.
fn copy_positions(answer: &mut Node, manifest: &Node) {
    answer.span.clone_from(&manifest.span);
    for (item, written) in answer.as_list_mut().into_iter().flatten().zip(manifest.items()) {
        copy_positions(item, written);
    }
    if let Some((map, written)) = answer.as_map_mut().zip(manifest.as_map()) {
        let placed = std::mem::take(map).into_iter().map(|mut entry| {
            if let Some(source) = written.entry(&entry.key) {
                entry.key_span.clone_from(&source.key_span);
                copy_positions(&mut entry.node, &source.node);
            }
            entry
        });
        *map = placed.collect();
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    const PEM: &str = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t";

    fn crd(bundle: &str, manager: &str) -> Object {
        let owned = "{f:spec: {f:conversion: {f:strategy: {}, f:webhook: {f:clientConfig: {f:caBundle: {}}}}}}";
        let node = parse(&format!(
            "{{metadata: {{managedFields: [{{manager: {manager}, fieldsV1: {owned}}}]}},
              spec: {{conversion: {{strategy: Webhook, webhook: {{clientConfig: {{caBundle: '{bundle}'}}}}}}}}}}"
        ));
        Object { node }
    }

    #[test]
    fn a_placeholder_never_replaces_a_stored_ca_bundle() {
        let sent = |bundle, manager| {
            let manifest = prepare(&crd(bundle, "none"), Some(&crd("c3RvcmVk", manager)), &["a/b"]);
            manifest.node.at(&Path::parse(CA_BUNDLE)).and_then(Node::as_str).map(String::from)
        };
        assert_eq!(sent("Cg==", "cainjector"), None);
        assert_eq!(sent("", "plimsoll").as_deref(), Some("c3RvcmVk"));
        assert_eq!(sent(PEM, "plimsoll").as_deref(), Some(PEM));
    }

    #[test]
    fn a_silent_manifest_removes_only_a_webhook_that_a_manifest_brought() {
        let keeps = |manager| {
            let live = crd(PEM, manager);
            CrdWrite::new(prepare(&Object { node: parse("spec: {}") }, Some(&live), &["a/b"]), Some(Arc::new(live)))
                .keeps_a_webhook()
        };
        assert!(keeps("widget-operator"));
        assert!(!keeps("helm") && !keeps("helm3") && !keeps("plimsoll") && !keeps("kubectl-client-side-apply"));
    }
}
