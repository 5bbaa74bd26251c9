//! Checks stored objects against the incoming CRD: when it is planned, and again when it is written.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use plimsoll_check::schema::{Crd, Outline, Schema};
use plimsoll_core::diagnostic::{Diagnostic, Text};
use plimsoll_core::object::{KubeVersion, Object, ObjectId};
use serde::{Deserialize, Serialize};

use super::findings::{DataLoss, Findings};
use super::{CrdContext, CrdPeers, data_loss, reachable_version};
use crate::cluster::{self, Preview, Resource};
use crate::plan::merge::merge;
use crate::plan::{adopt, reason_to_keep};
use crate::release::{self, InventoryEntry, ReleaseId};

/// An object may be over a megabyte, and a whole page is held at once.
const PAGE_SIZE: usize = 100;

/// The objects as one version of the live CRD shows them, and the versions of the new one that could hurt them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Pass {
    pub view: Text,
    pub targets: Vec<Text>,
}

/// What to look for in stored objects.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inspection {
    pub live: Object,
    #[serde(with = "crate::plan::format::shared")]
    incoming: Arc<Object>,
    /// Each with the resource by which its objects are read.
    passes: Vec<(Pass, Resource)>,
    /// What the other releases of the run apply of this kind, and what they no longer render.
    manifests: Vec<Object>,
    pruned: Vec<(ReleaseId, InventoryEntry)>,
}

/// An [`Inspection`] that knows which objects the run itself applies.
pub struct Inspector<'a> {
    inspection: &'a Inspection,
    old: Crd,
    new: Crd,
    context: &'a CrdContext<'a>,
    manifests: HashMap<ObjectId, &'a Object>,
    pruned: HashMap<&'a ObjectId, &'a (ReleaseId, InventoryEntry)>,
}

/// A list that has been read, and from whose version a watch can go on.
pub type Listed<'a> = (&'a Resource, String);

impl Inspection {
    /// `None` if there is nothing to look for.
    pub(super) fn new(live: &Object, incoming: &Arc<Object>, passes: Vec<Pass>, peers: CrdPeers<'_>) -> Option<Self> {
        passes.first()?;
        let with_resource = |pass: Pass| {
            let served = if Outline(live).serves(&pass.view) { &pass.view } else { reachable_version(Outline(live)) };
            let resource = Resource::defined_by(live, served);
            (pass, resource)
        };
        Some(Self {
            live: live.clone(),
            incoming: Arc::clone(incoming),
            passes: passes.into_iter().map(with_resource).collect(),
            manifests: peers.manifests.iter().copied().cloned().collect(),
            pruned: peers.pruned.iter().map(|&(release, entry)| (release.clone(), entry.clone())).collect(),
        })
    }

    /// `None` if either CRD cannot be read, which the lint reports.
    pub fn inspector<'a>(&'a self, context: &'a CrdContext<'a>) -> Option<Inspector<'a>> {
        let (old, new) = (Crd::parse(&self.live).ok()?, Crd::parse(&self.incoming).ok()?);
        let ours = context.objects.iter().filter(|object| object.is(&old.group, &old.kind));
        let manifests = ours.chain(&self.manifests).map(|object| (object.id(), object)).collect();
        let pruned = self.pruned.iter().map(|pruned| (&pruned.1.id, pruned)).collect();
        Some(Inspector { inspection: self, old, new, context, manifests, pruned })
    }
}

impl<'a> Inspector<'a> {
    /// Reads every object, a page at a time.
    pub(super) fn scan(&self, cluster: &Preview, findings: &mut Findings) -> cluster::Result<Vec<Listed<'a>>> {
        let mut lists = Vec::new();
        for (pass, resource) in &self.inspection.passes {
            let version = cluster.api(resource, None).page_size(PAGE_SIZE).scan(|stored| {
                self.check_object(pass, &stored, findings);
                ControlFlow::Continue(())
            })?;
            findings.end_pass();
            lists.push((resource, version));
        }
        Ok(lists)
    }

    /// Reads every object once more, and returns an error for each loss that takes consent.
    pub fn scan_again(&self, cluster: &Preview) -> cluster::Result<(Vec<Diagnostic>, Vec<Listed<'a>>)> {
        let mut findings = Findings::default();
        let lists = self.scan(cluster, &mut findings)?;
        Ok((self.errors(findings), lists))
    }

    /// Whether the change does something to `stored` that takes consent.
    pub fn loses_data_of(&self, stored: &Object) -> bool {
        self.examine([stored]).needs_consent(self.context.server)
    }

    /// An error for each thing that the change does to `objects` and that takes consent.
    pub fn errors_for<'o>(&self, objects: impl IntoIterator<Item = &'o Object>) -> Vec<Diagnostic> {
        self.errors(self.examine(objects))
    }

    fn examine<'o>(&self, objects: impl IntoIterator<Item = &'o Object>) -> Findings {
        let mut findings = Findings::default();
        for stored in objects {
            let passes = self.inspection.passes.iter().filter(|(_, it)| it.api_version == stored.api_version());
            passes.for_each(|(pass, _)| self.check_object(pass, stored, &mut findings));
        }
        findings
    }

    fn errors(&self, findings: Findings) -> Vec<Diagnostic> {
        let (Inspection { live, incoming, .. }, server) = (self.inspection, self.context.server);
        let losses = findings.report(incoming, server).filter(|(loss, _)| loss.needs_consent(server));
        losses.map(|(_, error)| super::locate(incoming, super::with_consent_help(error, live))).collect()
    }

    fn check_object(&self, pass: &Pass, stored: &Object, findings: &mut Findings) {
        let Self { old, new, .. } = self;
        let is_deleted =
            |(release, entry): &(ReleaseId, InventoryEntry)| reason_to_keep(entry, stored, release).is_none();
        if self.pruned.get(&stored.id()).copied().is_some_and(is_deleted) {
            return;
        }
        let Some(before) = schema_of(old, stored.version()) else { return };
        for version in &pass.targets {
            let Some(after) = schema_of(new, version) else { continue };
            let check = SchemaCheck {
                before,
                after,
                also_before: schema_of(old, version),
                version,
                server: self.context.server,
            };
            check.run(stored, self.manifests.get(&stored.id()).copied(), findings);
        }
    }
}

fn schema_of<'a>(crd: &'a Crd, version: &str) -> Option<&'a Schema> {
    crd.version(version).map(|version| &*version.schema)
}

/// One new schema against objects that were read under an old one.
struct SchemaCheck<'a> {
    before: &'a Schema,
    after: &'a Schema,
    /// The live schema of the version that `after` belongs to.
    also_before: Option<&'a Schema>,
    version: &'a str,
    server: KubeVersion,
}

impl SchemaCheck<'_> {
    /// Only what this change does is its fault: an object may have been invalid all along.
    fn run(&self, stored: &Object, manifest: Option<&Object>, findings: &mut Findings) {
        let rewritten = manifest.map(|manifest| {
            // Without `--adopt` such a run is refused anyway.
            let taken = adopt::take_over(stored, stored.annotation(release::ANNOTATION).is_none());
            merge(taken.as_ref().unwrap_or(stored), manifest, Some(self.before))
        });
        let object = rewritten.as_ref().unwrap_or(stored);
        let mut losses = data_loss::losses(&object.node, self.after);
        if !losses.is_empty() {
            let earlier = data_loss::losses(&object.node, self.before);
            // A wrong value that only the manifest has is a mistake in it, which the checks report at its line.
            let is_stored =
                |field| stored.node.at(field).is_some() || manifest.is_none_or(|it| it.node.at(field).is_none());
            losses = losses.iter().filter(|loss| !earlier.contains(loss) && is_stored(&loss.0)).cloned().collect();
        }
        for (field, loss) in &losses {
            findings.add(DataLoss::Lost(*loss), self.version, field, stored, String::new);
        }
        // The run's own objects are checked as updates, at the lines that the user wrote.
        if manifest.is_some() {
            return;
        }
        let faults = data_loss::faults(&stored.node, self.after, self.server);
        if faults.is_empty() {
            return;
        }
        let earlier = [Some(self.before), self.also_before].into_iter().flatten();
        let earlier: Vec<_> = earlier.flat_map(|schema| data_loss::faults(&stored.node, schema, self.server)).collect();
        for fault in faults {
            let field = fault.field.clone().unwrap_or_default();
            let is_known = earlier.iter().any(|other| other.field == fault.field && other.message == fault.message);
            if !is_known && !losses.iter().any(|(lost, _)| field.starts_with(lost)) {
                findings.add(DataLoss::Invalid, self.version, &field, stored, || fault.message.clone());
            }
        }
    }
}
