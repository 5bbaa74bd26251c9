//! What the user asks of a run against a cluster, and what that means for each release.

use std::collections::BTreeMap;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_deploy::Cluster;
use plimsoll_deploy::order::Needed;
use plimsoll_deploy::plan::PlanOptions;
use plimsoll_deploy::release::{ProjectRef, ReleaseId};

use super::Unlisted;
use crate::pipeline::LoadedRelease;
use crate::project::{Project, ProjectRelease};

pub struct DeployRequest<'a> {
    pub cluster: &'a Cluster,
    pub project: &'a Project,
    /// One for each of the project's releases; see [`release_ids`].
    pub releases: Vec<ReleaseId>,
    /// For the releases that name none.
    pub namespace: String,
    pub command: DeployCommand<'a>,
    /// What the command line says for every release.
    pub options: PlanOptions,
    pub unlisted: Unlisted,
    /// The warnings that do not stop a strict release.
    pub allowed: Vec<Code>,
}

#[derive(Clone, Copy)]
pub enum DeployCommand<'a> {
    /// One for each of the project's releases. Only one that is not selected may be `None`.
    Apply(&'a [Option<LoadedRelease>]),
    Rollback(Option<u32>),
    Delete,
}

/// Where each release is in the cluster. `namespace` is for those that name none.
pub fn release_ids(project: &Project, namespace: &str) -> Result<Vec<ReleaseId>> {
    let mut taken = BTreeMap::new();
    let identify = |release: &'_ ProjectRelease| {
        let id = ReleaseId::new(release.spec.namespace.as_deref().unwrap_or(namespace), &release.spec.name);
        let id = id.map_err(|error| error.at(&release.span))?;
        let Some(first) = taken.insert(id.clone(), release.span.clone()) else { return Ok(id) };
        let error = Diagnostic::error(Code::ProjectFile, format!("two releases are both {id} in this cluster"));
        Err(error.at(&release.span).related(&first, "the other one").help("give one another name or namespace"))
    };
    project.releases.iter().map(identify).collect()
}

impl<'a> DeployRequest<'a> {
    /// `namespace` is for the releases that name none.
    pub fn new(
        cluster: &'a Cluster,
        project: &'a Project,
        namespace: &str,
        command: DeployCommand<'a>,
        options: PlanOptions,
    ) -> Result<Self> {
        let (releases, namespace) = (release_ids(project, namespace)?, namespace.into());
        Ok(Self {
            cluster,
            project,
            releases,
            namespace,
            command,
            options,
            unlisted: Unlisted::Keep,
            allowed: Vec::new(),
        })
    }

    /// The command line's options, with those that the project gives this release.
    pub(super) fn options_of(&self, ProjectRelease { spec, run, .. }: &ProjectRelease) -> PlanOptions {
        let (common, is_apply) = (self.options.clone(), matches!(self.command, DeployCommand::Apply(_)));
        let default_namespace = spec.namespace.is_none().then_some(self.namespace.as_str());
        let inputs = self.project.helmfile.as_ref().map(|it| it.recorded(default_namespace)).unwrap_or_default();
        let project = ProjectRef::new(self.project.name.as_deref(), self.project.environment.as_deref());
        PlanOptions {
            create_namespace: spec.create_namespace,
            skip_crds: common.skip_crds || spec.skip_crds,
            no_hooks: common.no_hooks || spec.no_hooks,
            no_check: common.no_check || spec.no_check,
            no_prune: common.no_prune || (run.no_prune && !matches!(self.command, DeployCommand::Delete)),
            wait: common.wait || run.wait,
            atomic: common.atomic || (run.atomic && !matches!(self.command, DeployCommand::Delete)),
            reuse_values: common.reuse_values || (run.reuse_values && is_apply),
            reset_values: common.reset_values || (run.reset_values && is_apply),
            description: common.description.clone().or_else(|| run.description.clone().filter(|_| is_apply)),
            history_max: common.history_max.or(run.history_max.map(|max| u32::try_from(max).unwrap_or(u32::MAX))),
            timeout: run.timeout,
            project: project.map(|project| ProjectRef { inputs, ..project }),
            ..common
        }
    }

    /// For a release that the project no longer lists. Flags about an apply do not concern it.
    pub(super) fn options_to_prune(&self) -> PlanOptions {
        let PlanOptions { consent, skip_crds, no_hooks, wait, dry_run, .. } = self.options.clone();
        PlanOptions { consent, skip_crds, no_hooks, wait, dry_run, ..PlanOptions::default() }
    }

    pub(super) fn needs_of(&self, release: &ProjectRelease) -> Vec<Needed> {
        let known = release.needs.iter().filter_map(|need| Some((self.releases.get(need.release)?, &need.span)));
        known.map(|(release, span)| Needed { release: release.clone(), span: span.clone() }).collect()
    }

    /// The project's releases, selected or not.
    pub(super) fn listed(&self) -> impl Iterator<Item = (&ReleaseId, &ProjectRelease)> {
        self.releases.iter().zip(&self.project.releases)
    }
}
