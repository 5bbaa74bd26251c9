//! The values that a release has now: what `--reuse-values` starts from, and what a run without values drops.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};

use super::{CurrentRelease, Manifests, PlanOptions};
use crate::cluster::Preview;
use crate::release::helm::HelmRelease;
use crate::release::{ReleaseId, StoredValues};

pub struct EarlierValues {
    pub values: StoredValues,
    /// They were given to a chart, so their numbers may be floats that were written as integers.
    pub is_of_chart: bool,
}

impl CurrentRelease {
    /// As in Helm, the last deployed revision, or failing that the latest. 0 if there is none.
    pub fn values_revision(&self) -> u32 {
        let own = || self.record.current_revision().map_or(0, |revision| revision.number);
        self.newer_in_helm().map_or_else(own, HelmRelease::current_number)
    }

    /// `None` for a new release. It fails for a revision that stored no values.
    pub fn earlier_values(&self, cluster: &Preview) -> Result<Option<EarlierValues>> {
        if let Some(helm) = self.newer_in_helm() {
            return Ok(Some(EarlierValues { values: helm.current_values(cluster)?, is_of_chart: true }));
        }
        let Some(revision) = self.record.current_revision() else { return Ok(None) };
        let details = self.record.manifests(cluster, revision)?.details;
        let values = details.ok_or_else(|| self.record.not_recorded(revision, "values"))?.values;
        Ok(Some(EarlierValues { values, is_of_chart: revision.rendered_as.is_some() }))
    }

    fn newer_in_helm(&self) -> Option<&HelmRelease> {
        self.helm.as_ref().filter(|helm| helm.current_number() >= self.record.next_revision())
    }
}

/// Refuses values that were reused from a revision which another run has since replaced, and warns of dropped ones.
pub(super) fn check(
    cluster: &Preview,
    release: &ReleaseId,
    options: &PlanOptions,
    current: &CurrentRelease,
    manifests: &Manifests,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let number = current.values_revision();
    if manifests.reused_revision.is_some_and(|reused| reused != number) {
        let message = format!("another run has changed release {release} since its values were read");
        return Err(Diagnostic::error(Code::PlanOutdated, message).help("run the command again"));
    }
    super::stopped_values::explain(cluster, current, manifests, diagnostics);
    let passes_none = manifests.details.as_ref().is_some_and(|it| it.takes_values() && it.values.is_empty());
    if !passes_none || options.reset_values {
        return Ok(());
    }
    let (had_values, whose) = match current.newer_in_helm() {
        Some(helm) => (options.consent.adopt && !helm.current_values(cluster)?.is_empty(), "Helm's "),
        None => (current.record.current_revision().is_some_and(|revision| revision.has_values), ""),
    };
    if had_values {
        let message = format!("no values are passed, so those of {whose}revision {number} are dropped");
        let help = "pass --reuse-values to keep them, or --reset-values if the package's defaults are what you want";
        diagnostics.push(Diagnostic::warning(Code::ValuesDropped, message).help(help));
    }
    Ok(())
}
