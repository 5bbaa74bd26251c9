//! What the user sees of a run against a cluster: the plan, the question, the progress and the result.

use std::sync::{Mutex, MutexGuard, PoisonError};

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_core::object::{ObjectId, Secrets};
use plimsoll_deploy::apply;
use plimsoll_deploy::apply::Event;
use plimsoll_deploy::cluster::CancelToken;
use plimsoll_deploy::plan::{Action, Plan};
use serde_json::json;

use crate::cli::args::{DryRunMode, RunFlags, WriteFlags};
use crate::cli::diff::{self, Disclosure};
use crate::cli::progress::{Progress, past};
use crate::cli::session::{Exit, Session};
use crate::cli::signals;
use crate::cli::ui::{BOLD, Printable};
use crate::pipeline::Renderer;
use crate::pipeline::deploy::{DeployResult, Observer, Target};

/// The most objects named in a list of what was left undone.
const MOST_NAMED: usize = 20;

/// Moves diagnostics to the values that caused them, and takes secrets out of them.
pub fn explain(renderer: Option<&Renderer<'_>>, plan: &Plan, diagnostics: &mut Diagnostics, session: &mut Session<'_>) {
    if let Some(renderer) = renderer {
        renderer.blame(diagnostics);
        session.report.secrets.extend(&renderer.secrets());
    }
    diff::hide_old_values(plan, &session.report.secrets, diagnostics);
}

pub fn disclosure<'a>(flags: &RunFlags, secrets: &'a Secrets) -> Disclosure<'a> {
    if flags.show_secrets { Disclosure::Show } else { Disclosure::Mask(secrets) }
}

pub fn show_plan(plan: &Plan, flags: &RunFlags, session: &mut Session<'_>) {
    let disclosure = disclosure(flags, &session.report.secrets);
    if session.is_json() {
        let changes = diff::json(plan, disclosure);
        let kept = plan.kept.iter().map(|kept| json!({"object": disclosure.id(&kept.id), "reason": kept.reason}));
        let kept = Vec::from_iter(kept);
        session.set_json("changes", changes);
        session.set_json("kept", kept);
    } else if plan.changes_anything() || !session.has_failed() {
        session.ui.print(&diff::text(plan, disclosure, session.ui.stdout));
    }
}

/// A command that writes: it asks, shows its progress, and says what it did and did not do.
pub struct Run<'a, 'r> {
    pub target: Target<'a>,
    pub write: &'a WriteFlags,
    pub flags: &'a RunFlags,
    pub renderer: Option<&'a Renderer<'r>>,
}

impl Run<'_, '_> {
    pub fn execute(&self, session: &mut Session<'_>, run: impl FnOnce(&dyn Observer) -> DeployResult) -> Exit {
        let watcher = Watcher { run: self, progress: Progress::new(session.ui), session: Mutex::new(&mut *session) };
        let mut outcome = run(&watcher);
        watcher.progress.clear();
        explain(self.renderer, &outcome.plan, &mut outcome.diagnostics, session);
        session.report.diagnostics.append(&mut outcome.diagnostics);

        let is_dry_run = self.write.dry_run != DryRunMode::None;
        if is_dry_run || session.is_json() {
            show_plan(&outcome.plan, self.flags, session);
        }
        session.flush();
        if !is_dry_run {
            self.conclude(&outcome, session);
        }
        session.unless_failed(if outcome.declined && !is_dry_run { Exit::Failed } else { Exit::Done })
    }

    fn conclude(&self, outcome: &DeployResult, session: &mut Session<'_>) {
        let (ui, release) = (session.ui, format!("{}/{}", self.target.namespace, self.target.release));
        session.set_json("revision", outcome.revision);
        let Some(apply::Report { done, failed, not_attempted }) = &outcome.report else {
            return match session.has_failed() || outcome.declined {
                true => ui.say("Nothing was written."),
                false => session.answer("summary", "no changes", &format!("{release}: no changes.\n")),
            };
        };
        let disclosure = disclosure(self.flags, &outcome.secrets);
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
            for (fate, writes) in [("failed", failed), ("not attempted", not_attempted)] {
                for (action, id) in writes.iter().take(MOST_NAMED) {
                    ui.say(&Printable(&format!("{fate}: {action} {}", disclosure.id(id))).to_string());
                }
                if writes.len() > MOST_NAMED {
                    ui.say(&format!("{fate}: {} more", writes.len() - MOST_NAMED));
                }
            }
            return ui.say(&format!(
                "{release} stopped: {done}. Once the cause is fixed, the same command finishes the run."
            ));
        }
        diff::kept(&outcome.plan, disclosure).for_each(|line| ui.say(&Printable(&line).to_string()));
        let revision = outcome.revision.map(|number| format!(", revision {number}")).unwrap_or_default();
        session.answer(
            "summary",
            done.as_str(),
            &(ui.stdout.paint(BOLD, format!("{release}{revision}: {done}.")) + "\n"),
        );
    }
}

struct Watcher<'a, 'r, 'ui> {
    run: &'a Run<'a, 'r>,
    progress: Progress<'ui>,
    session: Mutex<&'a mut Session<'ui>>,
}

impl<'a, 'ui> Watcher<'a, '_, 'ui> {
    fn session(&self) -> MutexGuard<'_, &'a mut Session<'ui>> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Watcher<'_, '_, '_> {
    fn confirm(&self, plan: &Plan, diagnostics: &Diagnostics) -> bool {
        if self.is_dry_run() {
            return false;
        }
        self.progress.clear();
        let asks = self.asks();
        let mut session = self.session();
        let (ui, mut warnings) = (session.ui, diagnostics.clone());
        explain(self.run.renderer, plan, &mut warnings, &mut session);
        if asks {
            ui.say(&diff::text(plan, disclosure(self.run.flags, &session.report.secrets), ui.stderr));
        }
        session.flush();
        session.show(&warnings);
        !asks || ui.confirm(&format!("Go ahead on {}?", self.run.target.cluster.server()))
    }

    fn asks(&self) -> bool {
        self.session().ui.is_interactive() && !self.run.flags.yes
    }

    fn is_dry_run(&self) -> bool {
        self.run.write.dry_run != DryRunMode::None
    }

    fn hide(&self, secrets: &Secrets) {
        self.session().report.secrets.extend(secrets);
    }

    fn cancel_on_interrupt(&self, token: Option<CancelToken>) {
        signals::cancel_on_signal(token);
    }

    fn event(&self, event: Event<'_>) {
        self.progress.show(event, &self.session().report.secrets);
    }
}
