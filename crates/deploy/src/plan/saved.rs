//! A plan that `diff --save` writes and `apply --plan` carries out, perhaps much later and on another machine.

mod assumptions;
mod encryption;
mod file;

pub use assumptions::Assumption;
pub use encryption::PlanKey;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Text};
use plimsoll_core::masking::{secret_values, url_passwords};
use plimsoll_core::yaml::Node;
use serde::{Deserialize, Serialize};

use super::{Change, PackedNode, Plan, Precondition, ReleasePlan};
use crate::cluster::{Preview, Resource};
use crate::release::{ReleaseId, helm};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedPlan {
    /// It stays the same when the server is reached by another URL. `None` if the user may not read it.
    cluster_uid: Option<Text>,
    pub origin: PlanOrigin,
    assumptions: Vec<Assumption>,
    pub plan: Plan,
}

/// What a plan was made from, as far as the output of its apply needs that.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PlanOrigin {
    /// `None` for one release on the command line.
    pub project: Option<String>,
    pub environment: Option<String>,
    /// The kubeconfig context that the project's environment names.
    pub context: Option<String>,
    pub releases: Vec<ReleaseOrigin>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ReleaseOrigin {
    pub release: ReleaseId,
    /// What the project calls it.
    pub key: String,
    /// A chart's `NOTES.txt`.
    pub notes: Option<String>,
}

impl PlanOrigin {
    pub fn key_of(&self, release: &ReleaseId) -> String {
        self.releases.iter().find(|it| it.release == *release).map_or_else(|| release.to_string(), |it| it.key.clone())
    }
}

impl SavedPlan {
    /// `lookups` are what the templates read from the cluster.
    pub fn new(cluster: &Preview, plan: Plan, origin: PlanOrigin, lookups: Vec<Assumption>) -> Result<Self> {
        let assumptions = [assumptions::of(cluster, &plan)?, lookups].concat();
        Ok(Self { cluster_uid: cluster_uid(cluster)?, origin, assumptions, plan })
    }

    /// Adds an error for each reason why the plan no longer holds for `cluster`. It only reads.
    pub fn verify(&mut self, cluster: &Preview, diagnostics: &mut Diagnostics) -> Result<()> {
        self.check_cluster(cluster)?;
        self.plan.server = cluster.server().into();
        self.plan.check_applies_to(cluster.server())?;

        // Another run explains every changed object of its release, so those are not listed as well.
        let changed = cluster.try_each(&self.plan.releases, |plan| refuse_if_record_changed(cluster, plan))?;
        let mut reasons = Vec::from_iter(changed.into_iter().flatten());
        if reasons.is_empty() {
            reasons = assumptions::broken(cluster, &self.assumptions)?;
        }
        if reasons.is_empty() {
            reasons = self.new_data_loss(cluster)?;
        }
        diagnostics.extend(reasons.into_iter().map(|error| error.help("make a new plan with `plimsoll diff --save`")));
        Ok(())
    }

    fn check_cluster(&self, cluster: &Preview) -> Result<()> {
        let (planned, here) = (self.plan.server.as_str(), cluster.server());
        let is_same = match (&self.cluster_uid, cluster_uid(cluster)?) {
            (Some(planned), Some(here)) => *planned == here,
            _ => planned == here,
        };
        let message = match planned == here {
            _ if is_same => return Ok(()),
            true => format!("the plan was made for another cluster, which was also at {here}"),
            false => format!("the plan was made for the cluster at {planned}, not for the one at {here}"),
        };
        Err(Diagnostic::error(Code::PlanFile, message).help("choose its cluster with --context, or make a new plan"))
    }

    /// What others have stored since, and a change of a CRD would lose.
    fn new_data_loss(&self, cluster: &Preview) -> Result<Vec<Diagnostic>> {
        let mut losses = Vec::new();
        for plan in &self.plan.releases {
            let context = plan.crd_context();
            let inspections = plan.changes().filter_map(|change| change.crd.as_ref()?.inspection.as_ref());
            for inspection in inspections.filter(|inspection| !context.consents(&inspection.live)) {
                let Some(inspector) = inspection.inspector(&context) else { continue };
                let failed = |error: crate::cluster::Error| error.during("check its objects").object(&inspection.live);
                let (errors, _) = inspector.scan_again(cluster).map_err(failed)?;
                losses.extend(errors.into_iter().map(|error| error.note("it was stored after the plan was made")));
            }
        }
        Ok(losses)
    }

    /// Whether it holds a value that a diff would mask.
    fn holds_a_secret(&self) -> bool {
        let is_secret = |node: &Node| {
            let mut has_password = false;
            node.walk(&mut |_, node| has_password |= node.as_str().is_some_and(|it| !url_passwords(it).is_empty()));
            has_password || !secret_values(node).is_empty()
        };
        let replaces_one = |change: &Change| {
            !change.masked.is_empty() || change.before.iter().map(PackedNode::unpack).any(|live| is_secret(&live))
        };
        self.plan.releases.iter().any(|plan| {
            let details = plan.revision.as_ref().and_then(|revision| revision.details.as_ref());
            let tests = details.into_iter().flat_map(|details| &details.tests);
            !plan.hidden.is_empty()
                || plan.objects.iter().chain(&plan.hooks).chain(tests).any(|object| is_secret(&object.node))
                || details.is_some_and(|details| details.values.node().is_ok_and(|values| is_secret(&values)))
                || plan.changes().any(replaces_one)
        })
    }
}

/// Kubernetes has no identifier for a cluster. By convention, the UID of `kube-system` serves as one.
fn cluster_uid(cluster: &Preview) -> Result<Option<Text>> {
    match cluster.api(&Resource::namespaces(), None).metadata_only().get("kube-system") {
        Err(error) if error.is_forbidden() => Ok(None),
        found => Ok(found?.map(|namespace| Precondition::of(&namespace).uid)),
    }
}

/// An error if plimsoll or Helm has worked on the release since it was planned.
fn refuse_if_record_changed(cluster: &Preview, plan: &ReleasePlan) -> Result<Option<Diagnostic>> {
    let is_current =
        plan.record.is_current(cluster)? && (plan.helm.is_none() || helm::find(cluster, &plan.release)? == plan.helm);
    let message = || format!("the record of release {} has changed since the plan was made", plan.release);
    let note = "a plan can be applied once, and only if no other run has come between";
    Ok((!is_current).then(|| Diagnostic::error(Code::PlanOutdated, message()).note(note)))
}
