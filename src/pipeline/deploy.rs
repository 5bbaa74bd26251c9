//! `diff`, `apply`, `rollback` and `delete`: build, plan, ask, apply.

use plimsoll_core::diagnostic::{Code, Diagnostics, Result};
use plimsoll_core::object::Secrets;
use plimsoll_core::parallel;
use plimsoll_deploy::apply::{Event, ReleaseReport};
use plimsoll_deploy::cluster::CancelToken;
use plimsoll_deploy::plan::{
    ChangeSet, CurrentRelease, DesiredPackage, DesiredState, OnReleaseWait, PlanOptions, ReadAhead,
};
use plimsoll_deploy::release::{ReleaseId, RenderedAs};
use plimsoll_deploy::{Cluster, Desired, Locks, OnDrift, Plan, Preview};

use super::{Built, Destination, LoadedRelease, Provenance, build};
use crate::log;

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub cluster: &'a Cluster,
    pub release: &'a str,
    pub namespace: &'a str,
}

#[derive(Clone, Copy)]
pub enum DeployCommand<'a> {
    Apply(&'a LoadedRelease),
    Rollback(Option<u32>),
    Delete,
}

#[derive(Clone, Debug, Default)]
pub struct DeployOptions {
    pub plan: PlanOptions,
    /// Warnings stop the run before it writes.
    pub strict: bool,
    /// The warnings that `strict` lets pass.
    pub allowed: Vec<Code>,
}

pub trait Observer: Sync {
    /// Whether to go ahead with a plan that writes something. It is asked again if another run has come between.
    fn confirm(&self, changes: &ChangeSet, diagnostics: Diagnostics) -> bool;

    /// Whether [`Observer::confirm`] asks a person, who then approves only the writes that were shown.
    fn asks(&self) -> bool;

    /// What must not be shown from now on. It comes ahead of the plan.
    fn hide(&self, secrets: &Secrets);

    fn event(&self, event: Event<'_>);

    /// While the run holds the lock, an interrupt should cancel this token, so that the run can release the lock.
    fn cancel_on_interrupt(&self, token: Option<CancelToken>);
}

/// A run has failed if its diagnostics hold an error. `changes` then holds as much as could be worked out.
#[derive(Default)]
pub struct DeployResult {
    pub changes: ChangeSet,
    pub diagnostics: Diagnostics,
    /// `None` if no write was begun.
    pub report: Option<ReleaseReport>,
    pub declined: bool,
    /// What must not be shown of the changes and the diagnostics.
    pub secrets: Secrets,
    /// A chart's `NOTES.txt`.
    pub notes: Option<String>,
}

/// What `apply` would do. It writes nothing, and takes no lock.
pub fn diff(target: Target<'_>, release: &LoadedRelease, options: &DeployOptions) -> DeployResult {
    let mut run = Run::new(target, DeployCommand::Apply(release), options);
    let plan = run.plan(None);
    run.finish(plan)
}

pub fn deploy(
    target: Target<'_>,
    command: DeployCommand<'_>,
    options: &DeployOptions,
    observer: &dyn Observer,
) -> DeployResult {
    let (mut run, mut locks) = (Run::new(target, command, options), Locks::default());
    let drift = if observer.asks() { OnDrift::Stop } else { OnDrift::Continue };
    // The first plan is made without the lock. If another run comes between, a second is made under it.
    let plan = loop {
        let plan = run.plan(Some(&|_, what| observer.event(Event::Waiting(what))));
        observer.hide(&run.result.secrets);
        if run.result.diagnostics.has_errors() {
            break plan;
        }
        if plan.writes_anything() {
            let confirm = |changes| observer.confirm(changes, run.blamed(run.result.diagnostics.clone()));
            if !plan.releases.iter().map(|release| &release.change_set).all(confirm) {
                run.result.declined = true;
                break plan;
            }
            observer.cancel_on_interrupt(Some(target.cluster.cancel_token()));
        }
        let report = plimsoll_deploy::apply(&plan, target.cluster, drift, &mut locks, &|_, it| observer.event(it));
        if !report.is_overtaken {
            for outcome in report.releases {
                run.result.report = outcome.report;
                run.result.diagnostics.extend(outcome.diagnostics);
            }
            run.result.diagnostics.extend(report.diagnostics);
            break plan;
        }
    };
    drop(locks);
    observer.cancel_on_interrupt(None);
    run.result.diagnostics.extend(target.cluster.take_warnings());
    run.finish(plan)
}

/// One command on one release.
struct Run<'a> {
    target: Target<'a>,
    command: DeployCommand<'a>,
    options: &'a DeployOptions,
    /// Of the latest build for the next revision, even if that had errors.
    provenance: Option<Provenance<'a>>,
    result: DeployResult,
}

impl<'a> Run<'a> {
    fn new(target: Target<'a>, command: DeployCommand<'a>, options: &'a DeployOptions) -> Self {
        Self { target, command, options, provenance: None, result: DeployResult::default() }
    }

    /// Builds and plans. What an earlier attempt found is forgotten.
    fn plan(&mut self, on_wait: OnReleaseWait<'_>) -> Plan {
        let cluster: &Preview = self.target.cluster;
        let mut diagnostics = Diagnostics::new();
        let desired = self.desired(&mut diagnostics);
        let desired = Vec::from_iter(diagnostics.accept(desired).flatten());
        desired.iter().for_each(|desired| log::hide(&desired.secrets()));
        let (plan, found) = plimsoll_deploy::plan(desired, &[], cluster, on_wait);
        diagnostics.extend(found.into_values().flatten());

        diagnostics.extend(cluster.take_warnings());
        if self.options.strict {
            self.provenance.iter().for_each(|provenance| provenance.mark_notes(&mut diagnostics));
            diagnostics.fail_on_warnings(&self.options.allowed);
        }
        self.result.diagnostics = diagnostics;
        let built = self.provenance.iter().map(|provenance| &provenance.secrets);
        built.chain(plan.releases.iter().map(|it| &it.hidden)).for_each(|it| self.result.secrets.extend(it));
        plan
    }

    /// `None` if the build has added errors to `diagnostics`.
    fn desired(&mut self, diagnostics: &mut Diagnostics) -> Result<Option<Desired<'a>>> {
        let (target, options) = (self.target, self.options.plan.clone());
        let (cluster, release) = (target.cluster, ReleaseId::new(target.namespace, target.release)?);
        let loaded = match self.command {
            DeployCommand::Apply(loaded) => loaded,
            DeployCommand::Rollback(number) => return Desired::rollback(cluster, release, options, number).map(Some),
            DeployCommand::Delete => return Desired::delete(cluster, release, options).map(Some),
        };
        let current = CurrentRelease::read(cluster, &release, &options.consent)?;
        log::hide(&current.record.secret_names());

        let mut warnings = Diagnostics::new();
        let (read_ahead, built) = parallel::beside(
            || ReadAhead::fetch(cluster, &current.record.inventory),
            || build(loaded, target.destination(current.next_revision()), &mut warnings),
        );
        let Built { manifests, provenance, .. } = built?;
        self.provenance = Some(provenance);
        if warnings.has_errors() {
            diagnostics.extend(warnings);
            return Ok(None);
        }
        let build_as = Box::new(move |revision, found: &mut Diagnostics| {
            let built = build(loaded, target.destination(revision), found);
            found.accept(built).map(|built| built.manifests).filter(|_| !found.has_errors())
        });
        let state = DesiredState::Package(DesiredPackage { manifests, warnings, read_ahead, build_as });
        Ok(Some(Desired { release, options, current, state, needs: Vec::new() }))
    }

    /// The diagnostics, moved to the values that caused them.
    fn blamed(&self, mut diagnostics: Diagnostics) -> Diagnostics {
        self.provenance.iter().for_each(|provenance| provenance.blame(&mut diagnostics));
        diagnostics
    }

    fn finish(mut self, plan: Plan) -> DeployResult {
        let changes = plan.releases.into_iter().next().map(|release| release.change_set).unwrap_or_default();
        let diagnostics = std::mem::take(&mut self.result.diagnostics);
        let diagnostics = self.blamed(diagnostics);
        DeployResult { changes, diagnostics, notes: self.provenance.and_then(|it| it.notes), ..self.result }
    }
}

impl<'a> Target<'a> {
    fn destination(self, RenderedAs { revision, is_upgrade }: RenderedAs) -> Destination<'a> {
        Destination::Cluster { cluster: self.cluster, namespace: self.namespace, revision, is_upgrade }
    }
}
