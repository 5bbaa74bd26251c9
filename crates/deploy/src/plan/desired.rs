//! What a plan is asked for: the state that each release should be in.

use std::time::Duration;

use plimsoll_check::{IgnoreRule, Readiness, Rule};
use plimsoll_core::diagnostic::{Code, Diagnostics, Result};
use plimsoll_core::object::{Object, Secrets};
use serde::{Deserialize, Serialize};

use super::Consent;
use super::order::Needed;
use crate::cluster::Preview;
use crate::release::helm::{self, HelmRelease};
use crate::release::{ProjectRef, Record, ReleaseId, RenderedAs, Revision, RevisionDetails, StoredManifests};

pub struct Desired<'a> {
    pub release: ReleaseId,
    pub options: PlanOptions,
    pub current: CurrentRelease,
    pub state: DesiredState<'a>,
    /// It is applied after these releases, and deleted before them.
    pub needs: Vec<Needed>,
}

/// A release of the project that the run leaves as it is. It lends its CRDs to the checks, and holds its objects.
pub struct Unselected {
    pub release: ReleaseId,
    pub needs: Vec<Needed>,
    /// All that it would apply, as rendered.
    pub objects: Vec<Object>,
}

pub enum DesiredState<'a> {
    /// `diff` and `apply`.
    Package(DesiredPackage<'a>),
    /// `rollback`: an earlier revision, and what it applied.
    Revision(Revision, StoredManifests),
    /// `delete`. The last revision's manifests are for their hooks.
    Absent(Option<StoredManifests>),
}

impl Desired<'_> {
    /// The revision `number`, or the last good one before the latest.
    ///
    /// CRDs stay as they are, since stored objects may need their newer fields.
    pub fn rollback(cluster: &Preview, release: ReleaseId, options: PlanOptions, number: Option<u32>) -> Result<Self> {
        let record = Record::load_existing(cluster, &release)?;
        let target = record.rollback_target(number)?;
        let state = DesiredState::Revision(target.clone(), record.manifests(cluster, target)?);
        let options = PlanOptions { skip_crds: true, ..options };
        // An adoption that failed has copied Helm's history, and has yet to retire it.
        let is_adopting = !record.is_settled() && record.revisions().iter().any(|revision| revision.from_helm);
        let helm = if is_adopting { helm::find(cluster, &release)? } else { None };
        Ok(Self { release, options, current: CurrentRelease { record, helm }, state, needs: Vec::new() })
    }

    pub fn delete(cluster: &Preview, release: ReleaseId, options: PlanOptions) -> Result<Self> {
        let record = Record::load_existing(cluster, &release)?;
        let last = record.revisions().last().filter(|_| !options.no_hooks);
        let stored = last.map(|last| record.manifests(cluster, last)).transpose();
        let state = DesiredState::Absent(stored.map_err(|error| match error.code {
            Code::PlanOutdated => error,
            _ => error.help("--no-hooks deletes without it"),
        })?);
        Ok(Self { release, options, current: CurrentRelease { record, helm: None }, state, needs: Vec::new() })
    }

    /// What must not be shown of it.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = self.current.record.secret_names();
        match &self.state {
            DesiredState::Package(package) => secrets.extend(&package.manifests.secrets),
            DesiredState::Revision(_, stored) | DesiredState::Absent(Some(stored)) => secrets.extend(&stored.secrets),
            DesiredState::Absent(None) => {}
        }
        secrets
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlanOptions {
    pub consent: Consent,
    pub create_namespace: bool,
    pub skip_crds: bool,
    pub no_prune: bool,
    pub no_hooks: bool,
    pub no_check: bool,
    pub wait: bool,
    /// `None` is that of the connection.
    pub timeout: Option<Duration>,
    /// A run that fails after its first write is undone. It implies `wait`.
    pub atomic: bool,
    /// How many revisions to keep; 0 is as many as fit. `None` keeps the limit that the release was last given.
    pub history_max: Option<u32>,
    pub description: Option<String>,
    pub reuse_values: bool,
    /// The values of this run are meant to be all of them, even if there are none. It overrides `reuse_values`.
    pub reset_values: bool,
    /// The apply must write nothing, not even to the record. If nothing changes, it still waits.
    pub dry_run: bool,
    /// What the record is to remember. `None` leaves that as it is.
    pub project: Option<ProjectRef>,
}

impl PlanOptions {
    /// Otherwise a release of Helm's only gets the run refused, and the build need not wait to hear of it.
    pub(super) fn builds_on_helm(&self) -> bool {
        self.consent.adopt || self.reuse_values
    }
}

/// A package that was built for the next revision of a release.
pub struct DesiredPackage<'a> {
    pub manifests: Manifests,
    /// The warnings of that build.
    pub warnings: Diagnostics,
    /// Builds the package as an earlier revision. What differs only by the revision's number is no change.
    pub build_as: Box<BuildAs<'a>>,
}

/// `None` comes with at least one error.
pub type BuildAs<'a> = dyn Fn(RenderedAs, &mut Diagnostics) -> Option<Manifests> + Send + Sync + 'a;

/// What building a package gives.
#[derive(Default)]
pub struct Manifests {
    /// CRDs and hooks too, as rendered.
    pub objects: Vec<Object>,
    /// CRDs that are only checked against.
    pub schemas: Vec<Object>,
    pub rules: Vec<Rule>,
    pub readiness: Vec<Readiness>,
    pub ignore: Vec<IgnoreRule>,
    pub secrets: Secrets,
    /// The package's name and version, for the history.
    pub package: String,
    /// Its templates can see the revision's number, and whether it is an upgrade.
    pub sees_revision: bool,
    /// `None` without a cluster, where nothing is recorded.
    pub details: Option<RevisionDetails>,
    /// With `--reuse-values`, the [`CurrentRelease::values_revision`] that they were read from.
    pub reused_revision: Option<u32>,
}

/// What the cluster has recorded of a release. It is read before the build, which needs the revision's number.
pub struct CurrentRelease {
    pub record: Record,
    /// Helm's release of the same name, if the run may build on it.
    pub helm: Option<HelmRelease>,
}

impl CurrentRelease {
    pub fn read(cluster: &Preview, release: &ReleaseId, options: &PlanOptions) -> Result<Self> {
        // The version's error comes first, so that a cluster which cannot be reached is reported as that.
        let (_, record) = cluster.try_both(|| Ok(cluster.version()?), || Record::load(cluster, release))?;
        let asks_helm = options.consent.adopt || (options.builds_on_helm() && !record.is_settled());
        let helm = if asks_helm { helm::find(cluster, release)? } else { None };
        Ok(Self { record, helm })
    }

    pub fn next_revision(&self) -> RenderedAs {
        let is_upgrade = self.record.was_deployed() || self.helm.is_some();
        let after_helm = self.helm.as_ref().map_or(0, |helm| helm.last_number().saturating_add(1));
        RenderedAs { revision: self.record.next_revision().max(after_helm), is_upgrade }
    }
}
