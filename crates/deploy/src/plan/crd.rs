//! Plans the change of one CRD so that nothing stored under it is lost.

mod data_loss;
mod findings;
mod inspection;
mod manifest;
mod owners;
mod removal;
mod scan;
mod steps;

use std::collections::HashSet;
use std::sync::Arc;

pub use inspection::{Inspection, Inspector};
pub use manifest::{CrdWrite, same_definition};
pub use owners::{RELEASES, releases};
use plimsoll_check as check;
use plimsoll_check::Catalog;
use plimsoll_check::schema::{Aspect, Comparison, Outline, compare};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Severity};
use plimsoll_core::object::{KubeVersion, Object, ObjectId};
pub use removal::{CrdRemoval, plan_removal, protection};
pub use scan::{has_objects, versions_to_read};
use serde::{Deserialize, Serialize};
use steps::Migration;
pub use steps::{CrdPhase, CrdStep};

use super::{Consent, Refusal};
use crate::cluster::{self, Preview, Resource};
use crate::release::{InventoryEntry, ReleaseId};

/// What planning a CRD needs to know of the run.
pub struct CrdContext<'a> {
    /// `NAMESPACE/NAME`.
    pub release: String,
    pub consent: &'a Consent,
    /// Everything that the release applies, with namespaces filled in.
    pub objects: &'a [Object],
    pub peers: CrdPeers<'a>,
    pub server: KubeVersion,
    /// The run is a `delete`, so no later run can be given a consent.
    pub ends_the_release: bool,
}

/// What the other releases of the project mean for one CRD.
#[derive(Clone, Copy, Default)]
pub struct CrdPeers<'a> {
    /// The releases of the run that hold the CRD. One write lists them all as its users.
    pub holders: &'a [String],
    /// The releases of the project. Each holds the very same CRD or none, so no change is a downgrade for them.
    pub releases: Option<&'a HashSet<String>>,
    /// The objects of the CRD's kind that other releases of the run apply.
    pub manifests: &'a [&'a Object],
    /// And those that they no longer render.
    pub pruned: &'a [(&'a ReleaseId, &'a InventoryEntry)],
}

impl CrdContext<'_> {
    pub fn consents(&self, crd: &Object) -> bool {
        Refusal::DataLoss { crd: crd.name() }.is_lifted_by(self.consent)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CrdAction {
    Create,
    Update,
    Unchanged,
    /// A controller manages it.
    LeftAlone,
    Delete,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CrdPlan {
    pub id: ObjectId,
    pub action: CrdAction,
    /// The CRD as it will be served once the steps are done.
    #[serde(with = "crate::plan::format::shared")]
    pub served: Arc<Object>,
    pub comparison: Comparison,
    pub steps: Vec<CrdStep>,
    /// How stored objects were checked, if the change could hurt any.
    pub inspection: Option<Inspection>,
    /// A webhook will convert the objects of this resource, and there were none to save when the plan was made.
    pub save_if_any: Option<Resource>,
}

impl CrdPlan {
    /// The plan of a release that holds the CRD too, and leaves the steps to the release that has this one.
    pub fn for_another_holder(&self) -> Self {
        let action = if self.action == CrdAction::LeftAlone { self.action } else { CrdAction::Unchanged };
        Self::without_steps(Arc::clone(&self.served), action)
    }

    fn without_steps(served: Arc<Object>, action: CrdAction) -> Self {
        Self {
            id: served.id(),
            action,
            served,
            comparison: Comparison::default(),
            steps: Vec::new(),
            inspection: None,
            save_if_any: None,
        }
    }

    /// Whether the server cannot yet check objects as it will after this plan.
    pub fn changes_schema(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step, CrdStep::Write(write) | CrdStep::WriteInterim(write) if write.changes_spec()))
    }

    /// The steps that a reader would not expect: none for a plain write.
    pub fn notable_steps(&self) -> &[CrdStep] {
        if matches!(self.steps[..], [CrdStep::Write(_)]) { &[] } else { &self.steps }
    }

    pub fn steps_in(&self, phase: CrdPhase) -> &[CrdStep] {
        let wait = self.steps.iter().position(|step| matches!(step, CrdStep::AwaitWebhook));
        let (early, late) = self.steps.split_at(wait.unwrap_or(self.steps.len()));
        match (phase, self.action == CrdAction::Delete) {
            (CrdPhase::Crds, false) | (CrdPhase::Prune, true) => early,
            (CrdPhase::Converted, false) => late,
            _ => &[],
        }
    }

    /// The namespace and name of the Service whose workload must run before [`CrdPhase::Converted`].
    pub fn awaits_webhook(&self) -> Option<(&str, &str)> {
        self.steps_in(CrdPhase::Converted).first()?;
        let service = &self.served.node["spec"]["conversion"]["webhook"]["clientConfig"]["service"];
        service["namespace"].as_str().zip(service["name"].as_str())
    }
}

/// Plans `desired` over `live`. A refusal goes to `diagnostics`, and the plan still shows what it can.
pub fn plan(
    cluster: &Preview,
    desired: &Object,
    live: Option<&Arc<Object>>,
    context: &CrdContext,
    diagnostics: &mut Diagnostics,
) -> Result<CrdPlan> {
    if let Some((live, controller)) = live.and_then(|live| Some((live, owners::controller(live, desired)?))) {
        diagnostics.extend(owners::left_alone(live, desired, &controller));
        return Ok(CrdPlan::without_steps(Arc::clone(live), CrdAction::LeftAlone));
    }
    let users = context.peers.holders.iter().chain([&context.release]).map(String::as_str);
    let manifest = manifest::prepare(desired, live.map(Arc::as_ref), &Vec::from_iter(users));
    let Some(live) = live else {
        let mut write = CrdWrite::new(manifest, None);
        dry_run(cluster, &mut write, diagnostics)?;
        let plan = CrdPlan::without_steps(Arc::clone(&write.result), CrdAction::Create);
        return Ok(CrdPlan { steps: vec![CrdStep::Write(write)], ..plan });
    };
    if !live.metadata()["deletionTimestamp"].is_null() {
        let error = Diagnostic::error(Code::CrdTerminating, "it is being deleted, and all of its objects with it");
        diagnostics.push(blame(desired, error.help("wait until it is gone; finalizers on its objects may hold it up")));
    }
    if manifest::is_applied(&manifest, live) {
        return Ok(CrdPlan::without_steps(Arc::clone(live), CrdAction::Unchanged));
    }
    update(cluster, CrdWrite::new(manifest, Some(Arc::clone(live))), live, context, diagnostics)
}

fn update(
    cluster: &Preview,
    mut write: CrdWrite,
    live: &Arc<Object>,
    context: &CrdContext,
    diagnostics: &mut Diagnostics,
) -> Result<CrdPlan> {
    let desired = Arc::clone(&write.manifest);
    let mut plan = CrdPlan::without_steps(Arc::clone(live), CrdAction::Update);
    let fixed: Vec<_> =
        compare(live, &desired).changes.into_iter().filter(|change| change.aspect == Aspect::Identity).collect();
    for change in &fixed {
        let error = Diagnostic::error(Code::CrdIdentity, format!("{change}: the server never lets this change"));
        let help = "give the new CRD another name, or delete this one first with `plimsoll delete --allow-data-loss`";
        diagnostics.push(blame(&desired, error.help(help)).at(change.span.as_ref()));
    }

    // The server refuses the final CRD until the objects have moved, so the interim one is dry-run in its place.
    let mut migration = Migration::needed(live, &write);
    let accepted =
        fixed.is_empty() && dry_run(cluster, migration.as_mut().map_or(&mut write, |it| &mut it.interim), diagnostics)?;
    if let Some(migration) = &migration {
        write.follow(&migration.interim);
    }
    plan.served = Arc::clone(&write.result);
    plan.comparison = compare(live, &plan.served);
    if !accepted {
        return Ok(CrdPlan { comparison: compare(live, &desired), steps: vec![CrdStep::Write(write)], ..plan });
    }
    if migration.is_none() && !write.changes_spec() && plan.comparison.changes.is_empty() {
        return Ok(CrdPlan { action: CrdAction::Unchanged, ..plan });
    }

    let mut losses = Vec::from_iter(owners::downgrade(live, &plan.comparison, context));
    let scanned = scan::stored_objects(cluster, live, &plan.served, migration.as_ref(), context)?;
    (plan.inspection, plan.save_if_any) = (scanned.inspection, scanned.save_if_any);
    losses.extend(scanned.losses);
    diagnostics.extend(scanned.others.into_iter().map(|diagnostic| locate(&desired, diagnostic)));
    let save = scanned.converts_objects || (!losses.is_empty() && context.consents(live));
    diagnostics.extend(losses.into_iter().map(|loss| locate(&desired, unless_consented(loss, live, context))));
    Ok(CrdPlan { steps: steps::order(live, write, migration, save), ..plan })
}

const SAVED_FIRST: &str = "the objects are saved to a local file first";

/// A loss is an error, unless the user has consented to it.
fn unless_consented(mut loss: Diagnostic, live: &Object, context: &CrdContext) -> Diagnostic {
    if context.consents(live) {
        loss.severity = Severity::Warning;
        loss.help = None;
        return loss.note(format!("allowed by --allow-data-loss; {SAVED_FIRST}"));
    }
    with_consent_help(loss, live)
}

fn with_consent_help(mut loss: Diagnostic, live: &Object) -> Diagnostic {
    let remedy = loss.help.take().map(|remedy| format!("{remedy}, or ")).unwrap_or_default();
    let flag = Refusal::DataLoss { crd: live.name() }.flag();
    loss.help(format!("{remedy}pass {flag} to save the objects to a file and go ahead"))
}

/// Asks the server what `write` would make of the CRD. Returns whether it would take it.
fn dry_run(cluster: &Preview, write: &mut CrdWrite, diagnostics: &mut Diagnostics) -> Result<bool> {
    match write.dry_run(cluster) {
        Ok(()) => return Ok(true),
        Err(error) if error.ends_the_run() => return Err(error.into()),
        Err(error) => diagnostics.extend(refusal(&write.manifest, error)),
    }
    Ok(false)
}

/// The server's refusal of a CRD, at the lines that it names.
pub fn refusal(manifest: &Object, error: cluster::Error) -> Vec<Diagnostic> {
    if error.is_forbidden() {
        let help = "CRDs need cluster-wide rights; if somebody else installs them, pass --skip-crds";
        return vec![blame(manifest, Diagnostic::from(error).help(help))];
    }
    match error.status() {
        Some(status) => check::explain(manifest, &status.body, &Catalog::new(None)),
        None => vec![blame(manifest, error.into())],
    }
}

/// Where to read and write the CRD's objects.
pub fn reachable(crd: &Object) -> Resource {
    Resource::defined_by(crd, reachable_version(Outline(crd)))
}

/// The group and the kind. Either is empty if the manifest lacks it.
pub fn kind_defined_by(crd: &Object) -> (&str, &str) {
    let spec = &crd.node["spec"];
    (spec["group"].as_str().unwrap_or_default(), spec["names"]["kind"].as_str().unwrap_or_default())
}

/// Its kind in each version that the CRD serves.
pub fn served_by(crd: &Object) -> impl Iterator<Item = Resource> {
    let served = Outline(crd).versions().filter(|(version, _)| Outline(crd).serves(version));
    served.map(|(version, _)| Resource::defined_by(crd, version))
}

/// The storage version, or if that is not served, one that is.
fn reachable_version(crd: Outline<'_>) -> &str {
    let mut candidates = [crd.storage()].into_iter().chain(crd.versions().map(|(name, _)| name));
    candidates.find(|name| crd.serves(name)).unwrap_or(crd.storage())
}

fn blame(crd: &Object, diagnostic: Diagnostic) -> Diagnostic {
    diagnostic.at(crd.node.locate(&Path::parse("metadata.name"))).object(crd)
}

/// Points at the CRD's name, unless a better place is known.
fn locate(crd: &Object, diagnostic: Diagnostic) -> Diagnostic {
    let span = diagnostic.span.clone();
    blame(crd, diagnostic).at(span.as_ref())
}
