//! What the user sees of a run against a cluster: the plan, the question, the progress and the result.

use std::sync::{Mutex, MutexGuard, PoisonError};

use plimsoll_core::diagnostic::{Code, Diagnostics};
use plimsoll_core::object::{ObjectId, Secrets};
use plimsoll_deploy::apply::{Event, ReleaseReport};
use plimsoll_deploy::cluster::CancelToken;
use plimsoll_deploy::plan::{Action, ChangeSet};
use serde_json::json;

use crate::cli::args::{DryRunMode, RunFlags, WriteFlags};
use crate::cli::diff::{self, DiffView, Disclosure, ReleaseChanges};
use crate::cli::progress::{ProgressDisplay, past};
use crate::cli::session::{Exit, Session};
use crate::cli::signals;
use crate::cli::ui::{BOLD, Printable};
use crate::pipeline::deploy::{DeployCommand, DeployOptions, DeployResult, Observer, Target, deploy};

/// The most objects named in a list of what was left undone.
const MOST_NAMED: usize = 20;

fn disclosure<'a>(flags: &RunFlags, secrets: &'a Secrets) -> Disclosure<'a> {
    DiffView::new(flags, secrets).disclosure
}

/// A command that writes: it asks, shows its progress, and says what it did and did not do.
pub struct Run<'a> {
    pub target: Target<'a>,
    pub write: &'a WriteFlags,
    pub flags: &'a RunFlags,
}

impl Run<'_> {
    /// Runs the command, with the question and the progress.
    pub fn deploy(
        &self,
        command: DeployCommand<'_>,
        mut options: DeployOptions,
        session: &mut Session<'_>,
    ) -> DeployResult {
        options.plan.dry_run = self.is_dry_run();
        let terminal = Terminal { run: self, progress: ProgressDisplay::new(session.ui), session: Mutex::new(session) };
        let result = deploy(self.target, command, &options, &terminal);
        terminal.progress.clear();
        result
    }

    /// Says how the run ended.
    pub fn report(&self, mut result: DeployResult, session: &mut Session<'_>) -> Exit {
        diff::hide_old_values(&result.changes, &session.report.secrets, &mut result.diagnostics);
        session.report.diagnostics.append(&mut result.diagnostics);

        let is_dry_run = self.is_dry_run();
        if is_dry_run || session.is_json() {
            diff::show(&[self.changes(&result.changes)], self.flags, &[], session);
        }
        session.flush();
        if !is_dry_run {
            self.conclude(&result, session);
        }
        session.unless_failed(if result.declined && !is_dry_run { Exit::Failed } else { Exit::Done })
    }

    fn changes<'a>(&'a self, plan: &'a ChangeSet) -> ReleaseChanges<'a> {
        ReleaseChanges { name: self.target.release, namespace: Some(self.target.namespace), changes: Some(plan) }
    }

    fn is_dry_run(&self) -> bool {
        self.write.dry_run != DryRunMode::None
    }

    fn conclude(&self, result: &DeployResult, session: &mut Session<'_>) {
        let (ui, release) = (session.ui, format!("{}/{}", self.target.namespace, self.target.release));
        let revision = result.report.as_ref().and_then(|report| report.revision);
        session.set_json("revision", revision);
        let Some(ReleaseReport { done, failed, not_attempted, .. }) = &result.report else {
            return match session.has_failed() || result.declined {
                true => ui.say("Nothing was written."),
                false => session.answer("summary", "no changes", &format!("{release}: no changes.\n")),
            };
        };
        let disclosure = disclosure(self.flags, &result.secrets);
        let objects =
            |writes: &[(Action, ObjectId)]| json!(Vec::from_iter(writes.iter().map(|(_, id)| disclosure.id(id))));
        session.set_json(
            "report",
            json!({"done": objects(done), "failed": objects(failed), "notAttempted": objects(not_attempted)}),
        );
        let counts = [Action::Create, Action::Update, Action::Recreate, Action::Delete]
            .map(|action| (done.iter().filter(|(done, _)| *done == action).count(), past(action)));
        let counts: Vec<_> = counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
        let done = if counts.is_empty() { "no object changed".into() } else { counts.join(", ") };

        if session.has_failed() {
            for (label, writes) in [("failed", failed), ("not attempted", not_attempted)] {
                for (action, id) in writes.iter().take(MOST_NAMED) {
                    ui.say(&Printable(&format!("{label}: {action} {}", disclosure.id(id))).to_string());
                }
                if writes.len() > MOST_NAMED {
                    ui.say(&format!("{label}: {} more", writes.len() - MOST_NAMED));
                }
            }
            let errors = session.report.diagnostics.iter().filter(|it| it.code == Code::NotReady);
            let needs_a_flag = errors.flat_map(|error| &error.notes).any(|note| note.contains("--recreate"));
            let command = if needs_a_flag { "the command with that --recreate" } else { "the same command" };
            return ui.say(&format!("{release} stopped: {done}. Once the cause is fixed, {command} finishes the run."));
        }
        diff::kept(&result.changes, disclosure).for_each(|line| ui.say(&Printable(&line).to_string()));
        let revision = revision.map(|number| format!(", revision {number}")).unwrap_or_default();
        session.answer(
            "summary",
            done.as_str(),
            &(ui.stdout.paint(BOLD, format!("{release}{revision}: {done}.")) + "\n"),
        );
    }
}

struct Terminal<'a, 'ui> {
    run: &'a Run<'a>,
    progress: ProgressDisplay<'ui>,
    session: Mutex<&'a mut Session<'ui>>,
}

impl<'a, 'ui> Terminal<'a, 'ui> {
    fn session(&self) -> MutexGuard<'_, &'a mut Session<'ui>> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Terminal<'_, '_> {
    fn confirm(&self, plan: &ChangeSet, mut warnings: Diagnostics) -> bool {
        if self.run.is_dry_run() {
            return false;
        }
        self.progress.clear();
        let asks = self.asks();
        let mut session = self.session();
        let ui = session.ui;
        diff::hide_old_values(plan, &session.report.secrets, &mut warnings);
        if asks {
            let view = DiffView::new(self.run.flags, &session.report.secrets);
            ui.say(&diff::text(&[self.run.changes(plan)], view, ui.stderr));
        }
        session.flush();
        session.show(&warnings);
        !asks || ui.confirm(&format!("Go ahead on {}?", self.run.target.cluster.server()))
    }

    fn asks(&self) -> bool {
        self.session().ui.is_interactive() && !self.run.flags.yes
    }

    fn hide(&self, secrets: &Secrets) {
        self.session().report.secrets.extend(secrets);
    }

    fn cancel_on_interrupt(&self, token: Option<CancelToken>) {
        signals::cancel_on_signal(token);
    }

    fn event(&self, event: Event<'_>) {
        let mut session = self.session();
        let Event::Drift { change, reason, secrets } = event else {
            return self.progress.show(event, &session.report.secrets);
        };
        self.progress.clear();
        session.report.secrets.extend(secrets);
        let (ui, disclosure) = (session.ui, disclosure(self.run.flags, &session.report.secrets));
        let heading = format!("{} differs from the plan: {reason}.", disclosure.id(&change.id));
        ui.say(&(ui.stderr.paint(BOLD, heading) + "\n" + &diff::change_text(change, disclosure, ui.stderr)));
    }
}
