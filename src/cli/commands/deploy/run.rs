//! What the user sees of a run against a cluster: the plan, the question and the progress.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::object::Secrets;
use plimsoll_deploy::Cluster;
use plimsoll_deploy::apply::Event;
use plimsoll_deploy::cluster::CancelToken;
use plimsoll_deploy::plan::saved::SavedPlan;
use plimsoll_deploy::release::ReleaseId;

use crate::cli::args::{DryRunMode, RunFlags, WriteFlags};
use crate::cli::diff::{self, DiffView, Disclosure, ReleaseChanges};
use crate::cli::hooks::RunHooks;
use crate::cli::progress::ProgressDisplay;
use crate::cli::session::{Exit, Session};
use crate::cli::signals;
use crate::cli::ui::BOLD;
use crate::pipeline::deploy::{self, DeployRequest, DeployResult, Observer};

/// The planned releases in the order of the apply, and then those that errors kept from being planned.
pub fn changes_of<'a>(result: &'a DeployResult, session: &Session<'_>) -> Vec<ReleaseChanges<'a>> {
    let has_failed = session.has_failed();
    let mut origins = BTreeMap::from_iter(result.origin.releases.iter().map(|it| (&it.release, it.key.as_str())));
    let mut releases = Vec::new();
    for plan in result.plan.releases.iter().filter(|plan| !has_failed || !plan.change_set.steps.is_empty()) {
        let name = origins.remove(&plan.release).unwrap_or(&plan.release.name);
        releases.push(ReleaseChanges {
            name,
            namespace: Some(&plan.release.namespace),
            changes: Some(&plan.change_set),
        });
    }
    let unplanned = origins.into_iter().filter(|_| has_failed);
    releases.extend(unplanned.map(|(id, name)| ReleaseChanges { name, namespace: Some(&id.namespace), changes: None }));
    releases
}

/// Hands the run's diagnostics and secrets to the session.
pub fn take_diagnostics(result: &mut DeployResult, session: &mut Session<'_>) {
    session.report.secrets.extend(&result.secrets);
    let mut diagnostics = std::mem::take(&mut result.diagnostics);
    hide_old_values(result, &session.report.secrets, &mut diagnostics);
    session.report.diagnostics.extend(diagnostics);
}

fn hide_old_values(result: &DeployResult, secrets: &Secrets, diagnostics: &mut Diagnostics) {
    diff::hide_old_values(result.plan.releases.iter().flat_map(|plan| plan.change_set.changes()), secrets, diagnostics);
}

/// A command that writes: it asks, shows its progress, and says what it did and did not do.
pub struct Run<'a> {
    pub cluster: &'a Cluster,
    pub write: &'a WriteFlags,
    pub flags: &'a RunFlags,
    /// Its plan comes from a file, and was approved before.
    pub is_saved: bool,
    pub shows_notes: bool,
}

impl<'a> Run<'a> {
    pub fn new(cluster: &'a Cluster, write: &'a WriteFlags, flags: &'a RunFlags) -> Self {
        Self { cluster, write, flags, is_saved: false, shows_notes: false }
    }

    /// Runs the command, with the question and the progress.
    pub fn deploy(&self, mut request: DeployRequest<'_>, session: &mut Session<'_>) -> DeployResult {
        request.options.dry_run = self.is_dry_run();
        let hooks = RunHooks::new(&request.project.hooks);
        self.observed(!request.project.is_single(), &hooks, session, |terminal| deploy::deploy(&request, terminal))
    }

    pub fn deploy_saved(&self, mut saved: SavedPlan, session: &mut Session<'_>) -> DeployResult {
        saved.plan.releases.iter_mut().for_each(|release| release.options.dry_run = self.is_dry_run());
        self.observed(saved.origin.project.is_some(), &RunHooks::default(), session, |it| {
            deploy::deploy_saved(self.cluster, saved, it)
        })
    }

    fn observed(
        &self,
        is_project: bool,
        hooks: &RunHooks<'_>,
        session: &mut Session<'_>,
        run: impl FnOnce(&dyn Observer) -> DeployResult,
    ) -> DeployResult {
        let progress = ProgressDisplay::new(session.ui, is_project);
        let terminal = Terminal { run: self, hooks, progress, session: Mutex::new(session) };
        let result = run(&terminal);
        terminal.progress.clear();
        hooks.after(&result, &mut terminal.session());
        result
    }

    /// Says how the run ended.
    pub fn report(&self, result: &mut DeployResult, session: &mut Session<'_>) -> Exit {
        take_diagnostics(result, session);
        let is_dry_run = self.is_dry_run();
        if is_dry_run || session.is_json() {
            diff::show(&changes_of(result, session), self.flags, &[], session);
        }
        session.flush();
        match result.origin.project {
            _ if is_dry_run => {}
            // The notes of many charts would push the summary off the screen.
            Some(_) => {
                self.show_notes(result, session);
                self.conclude(result, session);
            }
            None => {
                self.conclude(result, session);
                self.show_notes(result, session);
            }
        }
        session.unless_failed(if result.declined && !is_dry_run { Exit::Failed } else { Exit::Done })
    }

    pub fn is_dry_run(&self) -> bool {
        self.write.dry_run != DryRunMode::None
    }

    pub fn disclosure<'s>(&self, secrets: &'s Secrets) -> Disclosure<'s> {
        DiffView::new(self.flags, secrets).disclosure
    }
}

struct Terminal<'a, 'ui> {
    run: &'a Run<'a>,
    hooks: &'a RunHooks<'a>,
    progress: ProgressDisplay<'ui>,
    session: Mutex<&'a mut Session<'ui>>,
}

impl<'a, 'ui> Terminal<'a, 'ui> {
    fn session(&self) -> MutexGuard<'_, &'a mut Session<'ui>> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Terminal<'_, '_> {
    fn confirm(&self, planned: &DeployResult) -> bool {
        if self.run.is_dry_run() {
            return false;
        }
        self.progress.clear();
        let asks = self.asks();
        let mut session = self.session();
        let (ui, mut warnings) = (session.ui, planned.diagnostics.clone());
        hide_old_values(planned, &session.report.secrets, &mut warnings);
        if asks {
            let view = DiffView::new(self.run.flags, &session.report.secrets);
            ui.say(&diff::text(&changes_of(planned, &session), view, ui.stderr));
        }
        session.flush();
        session.show(&warnings);
        let is_approved = !asks || ui.confirm(&format!("Go ahead on {}?", self.run.cluster.server()));
        is_approved && self.hooks.before(planned, &mut session)
    }

    fn asks(&self) -> bool {
        self.session().ui.is_interactive() && !self.run.flags.yes && !self.run.is_saved
    }

    fn planned(&self, planned: &DeployResult) {
        self.session().report.secrets.extend(&planned.secrets);
        for plan in &planned.plan.releases {
            self.progress.add_release(&plan.release, &planned.origin.key_of(&plan.release), plan.writes_anything());
            if !self.run.flags.full {
                self.progress.leave_unnamed(&plan.release, diff::many_adopted_as_they_are(&plan.change_set));
            }
        }
    }

    fn cancel_on_interrupt(&self, token: Option<CancelToken>) {
        signals::cancel_on_signal(token);
    }

    fn event(&self, release: &ReleaseId, event: Event<'_>) {
        let mut session = self.session();
        let Event::Drift { change, reason, secrets } = event else {
            return self.progress.show(release, event, &session.report.secrets);
        };
        self.progress.clear();
        session.report.secrets.extend(secrets);
        let (ui, disclosure) = (session.ui, self.run.disclosure(&session.report.secrets));
        let heading = format!("{} differs from the plan: {reason}.", disclosure.id(&change.id));
        ui.say(&(ui.stderr.paint(BOLD, heading) + "\n" + &diff::change_text(change, disclosure, ui.stderr)));
    }
}
