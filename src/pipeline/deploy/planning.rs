//! From a request to a plan: reads the records, builds the releases, and plans them together.

use std::collections::BTreeMap;

use plimsoll_core::diagnostic::{Code, Diagnostics, Result};
use plimsoll_core::object::Secrets;
use plimsoll_core::{budget, parallel};
use plimsoll_deploy::plan::saved::{Assumption, PlanOrigin, ReleaseOrigin};
use plimsoll_deploy::plan::{CurrentRelease, DesiredPackage, DesiredState, OnReleaseWait, ReadAhead, Unselected};
use plimsoll_deploy::release::{ReleaseId, RenderedAs};
use plimsoll_deploy::{Desired, Preview};

use super::discovery::discover_for;
use super::unlisted::warn_of_helm_releases;
use super::{DeployCommand, DeployRequest, DeployResult, Unlisted, unlisted_releases};
use crate::log;
use crate::pipeline::builds::{BuildInput, build_all};
use crate::pipeline::project::not_lent;
use crate::pipeline::secret_values;
use crate::pipeline::{Built, Destination, LoadedRelease, Provenance};
use crate::project::ProjectRelease;

pub struct Planner<'a> {
    request: &'a DeployRequest<'a>,
    listed: BTreeMap<&'a ReleaseId, &'a ProjectRelease>,
    /// Of each release's latest build for its next revision, even if that had errors.
    provenance: BTreeMap<&'a ReleaseId, Provenance<'a>>,
}

/// What there is to plan.
#[derive(Default)]
struct Inputs<'a> {
    desired: Vec<Desired<'a>>,
    unselected: Vec<Unselected>,
    read_ahead: ReadAhead,
    lookups: Vec<Assumption>,
    secrets: Secrets,
    by_release: BTreeMap<ReleaseId, Diagnostics>,
    of_the_run: Diagnostics,
}

impl<'a> Planner<'a> {
    pub fn new(request: &'a DeployRequest<'a>) -> Self {
        Self { request, listed: request.listed().collect(), provenance: BTreeMap::new() }
    }

    /// Builds and plans. What an earlier attempt found is forgotten.
    pub fn plan(&mut self, on_wait: OnReleaseWait<'_>) -> DeployResult {
        let (cluster, mut inputs) = (self.request.cluster, Inputs::default());
        let gathered = self.gather(&mut inputs);
        let Inputs { mut desired, unselected, read_ahead, lookups, mut secrets, mut by_release, mut of_the_run } =
            inputs;
        of_the_run.accept(gathered);
        // Without one release's CRDs and objects, the checks of the others would raise false alarms.
        if of_the_run.has_errors() || by_release.values().any(Diagnostics::has_errors) {
            for Desired { release, state, .. } in desired.drain(..) {
                if let DesiredState::Package(package) = state {
                    by_release.entry(release).or_default().extend(package.warnings);
                }
            }
        }
        desired.iter().for_each(|desired| log::hide(&desired.secrets()));
        let origin = self.origin(&desired);
        let (mut plan, planned) = plimsoll_deploy::plan(desired, &unselected, read_ahead, cluster, on_wait);
        planned.into_iter().for_each(|(release, found)| by_release.entry(release).or_default().extend(found));
        plan.releases.iter().for_each(|release| secrets.extend(&release.hidden));
        if !by_release.values().any(Diagnostics::has_errors) {
            secret_values::record_in(&mut plan.releases, |plan| self.provenance.get(&plan.release));
        }

        of_the_run.extend(cluster.take_warnings());
        if self.request.project.selected().all(|release| release.run.strict) {
            of_the_run.fail_on_warnings(&self.request.allowed);
        }
        let in_order = origin.releases.iter().filter_map(|it| by_release.remove_entry(&it.release));
        let mut found = Vec::from_iter(in_order);
        found.extend(by_release);
        let blamed = parallel::map(&found, |(release, diagnostics)| {
            let mut diagnostics = diagnostics.clone();
            self.listed
                .get(release)
                .inspect(|it| it.shared_values.drop_false_alarms(&mut diagnostics, &Default::default()));
            if self.listed.get(release).is_some_and(|listed| listed.run.strict) {
                self.provenance.get(release).into_iter().for_each(|it| it.mark_notes(&mut diagnostics));
                diagnostics.fail_on_warnings(&self.request.allowed);
            }
            self.blame(release, &mut diagnostics);
            diagnostics
        });
        of_the_run.accept(budget::check());
        let diagnostics = blamed.into_iter().flatten().chain(of_the_run).collect();
        DeployResult { lookups, diagnostics, secrets, ..DeployResult::new(plan, origin) }
    }

    /// Moves a release's diagnostics to the values that caused them, and names the release in them.
    pub fn blame(&self, release: &ReleaseId, diagnostics: &mut Diagnostics) {
        self.provenance.get(release).into_iter().for_each(|provenance| provenance.blame(diagnostics));
        match self.listed.get(release) {
            Some(listed) => listed.attribute(self.request.project, diagnostics),
            None => diagnostics.set_release(&release.to_string()),
        }
    }

    fn gather(&mut self, inputs: &mut Inputs<'a>) -> Result<()> {
        let request = self.request;
        let (cluster, project) = (request.cluster, request.project);
        cluster.expect_concurrent_requests();
        let find_unlisted = || unlisted_releases(cluster, project, &request.releases, &request.namespace);
        let selected = Vec::from_iter(request.listed().filter(|(_, listed)| listed.is_selected));
        let unlisted = match request.command {
            DeployCommand::Apply(loaded) => {
                let (unlisted, built) = parallel::beside(find_unlisted, || self.build(loaded, inputs));
                built.and(unlisted)?
            }
            DeployCommand::Rollback(number) => {
                for (release, listed) in selected {
                    inputs.desired.push(Desired::rollback(
                        cluster,
                        release.clone(),
                        request.options_of(listed),
                        number,
                    )?);
                }
                Default::default()
            }
            DeployCommand::Delete => {
                let existing = cluster.try_each(&selected, |(release, listed)| {
                    match Desired::delete(cluster, (*release).clone(), request.options_of(listed)) {
                        // An interrupted delete of a project must be able to finish.
                        Err(error) if error.code == Code::UnknownRelease && !project.is_single() => Ok(None),
                        desired => desired.map(|desired| Some(Desired { needs: request.needs_of(listed), ..desired })),
                    }
                })?;
                inputs.desired.extend(existing.into_iter().flatten());
                find_unlisted()?
            }
        };
        inputs.of_the_run.extend(warn_of_helm_releases(cluster, project));
        if request.unlisted != Unlisted::Prune {
            inputs.of_the_run.extend(unlisted.own.iter().map(|release| request.unlisted.warning(project, release)));
            return Ok(());
        }
        let delete = |release: &ReleaseId| Desired::delete(cluster, release.clone(), request.options_to_prune());
        inputs.desired.extend(cluster.try_each(&unlisted.own, delete)?);
        inputs.of_the_run.extend(unlisted.notes());
        Ok(())
    }

    fn build(&mut self, loaded: &'a [Option<LoadedRelease>], inputs: &mut Inputs<'a>) -> Result<()> {
        let request = self.request;
        let cluster: &Preview = request.cluster;
        let releases = request.listed().zip(loaded).filter_map(|((id, listed), it)| Some((id, listed, it.as_ref()?)));
        let releases = Vec::from_iter(releases);
        let read_records = || {
            cluster.try_each(&releases, |(release, listed, _)| {
                listed
                    .is_selected
                    .then(|| CurrentRelease::read(cluster, release, &request.options_of(listed)))
                    .transpose()
            })
        };
        let (currents, ()) = cluster.try_both(read_records, || discover_for(cluster, loaded.iter().flatten()))?;
        currents.iter().flatten().for_each(|current| log::hide(&current.record.secret_names()));
        inputs.read_ahead = ReadAhead::start(cluster, currents.iter().flatten().map(|it| &it.record.inventory));

        let first = RenderedAs { revision: 1, is_upgrade: false };
        let to_build = Vec::from_iter(releases.iter().zip(&currents).map(|(&(release, listed, loaded), current)| {
            let RenderedAs { revision, is_upgrade } = current.as_ref().map_or(first, CurrentRelease::next_revision);
            let destination = Destination::Cluster { cluster, namespace: &release.namespace, revision, is_upgrade };
            BuildInput { loaded, destination, is_seen: listed.is_selected }
        }));
        let builds = build_all(Some(cluster), &to_build)?;

        for ((((release, listed, _), input), build), current) in
            releases.into_iter().zip(to_build).zip(builds).zip(currents)
        {
            inputs.lookups.extend(build.lookups().filter(|_| listed.is_selected));
            let (build_as, needs, warnings) = (build.build_as(input), request.needs_of(listed), build.diagnostics);
            let Built { manifests, provenance, .. } = build.built;
            inputs.secrets.extend(&provenance.secrets);
            self.provenance.insert(release, provenance);
            let release = release.clone();
            match current {
                None if warnings.has_errors() => inputs.of_the_run.extend(not_lent(listed, &warnings)),
                None => {
                    let mut objects = manifests.objects;
                    objects.retain(|object| !(listed.spec.skip_crds && object.is_crd()));
                    inputs.unselected.push(Unselected { release, needs, objects });
                }
                Some(_) if warnings.has_errors() => _ = inputs.by_release.insert(release, warnings),
                Some(current) => {
                    let state = DesiredState::Package(DesiredPackage { manifests, warnings, build_as });
                    inputs.desired.push(Desired {
                        release,
                        options: request.options_of(listed),
                        current,
                        state,
                        needs,
                    });
                }
            }
        }
        Ok(())
    }

    /// The selected releases as they are written, and then those that are pruned.
    fn origin(&self, desired: &[Desired<'_>]) -> PlanOrigin {
        let selected = self.request.listed().filter(|(_, listed)| listed.is_selected).map(|(release, listed)| {
            let notes = self.provenance.get(release).and_then(|provenance| provenance.notes.clone());
            ReleaseOrigin { release: release.clone(), key: listed.key.clone(), notes }
        });
        let pruned = desired.iter().map(|it| &it.release).filter(|release| !self.listed.contains_key(release));
        let pruned = pruned.map(|it| ReleaseOrigin { release: it.clone(), key: it.to_string(), notes: None });
        let project = self.request.project;
        PlanOrigin {
            project: project.name.clone(),
            environment: project.environment.clone(),
            context: project.context.clone(),
            releases: selected.chain(pruned).collect(),
        }
    }
}
