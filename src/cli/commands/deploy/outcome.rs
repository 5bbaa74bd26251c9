//! The last lines of a run that writes: what became of each release, and of the whole.

use plimsoll_core::diagnostic::{Code, count};
use plimsoll_core::object::ObjectId;
use plimsoll_deploy::apply::{ReleaseOutcome, ReleaseReport, ReleaseState};
use plimsoll_deploy::plan::{Action, ChangeSet, Operation};
use serde_json::{Value, json};

use super::run::Run;
use crate::cli::diff::{self, Disclosure};
use crate::cli::progress::{past, state_name};
use crate::cli::session::Session;
use crate::cli::ui::{BOLD, Printable, Ui};
use crate::pipeline::deploy::DeployResult;

/// The most objects named in a list of what was left undone.
const MOST_NAMED: usize = 20;

impl Run<'_> {
    pub(super) fn conclude(&self, result: &DeployResult, session: &mut Session<'_>) {
        let disclosure = self.disclosure(&result.secrets);
        let has_written = result.outcomes.iter().any(|outcome| outcome.report.is_some());
        let subject = match &result.origin.project {
            Some(name) => {
                let releases = result.outcomes.iter().map(|outcome| self.release_json(result, outcome));
                session.set_json("releases", Vec::from_iter(releases));
                format!("project {name}")
            }
            None => {
                let report = result.outcomes.first().and_then(|outcome| outcome.report.as_ref());
                session.set_json("revision", report.and_then(|report| report.revision));
                report.into_iter().for_each(|report| session.set_json("report", report_json(report, disclosure)));
                result.origin.releases.first().map(|only| only.release.to_string()).unwrap_or_default()
            }
        };
        match (has_written, session.has_failed() || result.declined) {
            (false, true) => session.ui.say("Nothing was written."),
            (false, false) => {
                session.answer("summary", "no changes", &format!("{}: no changes.\n", Printable(&subject)))
            }
            (true, _) if result.origin.project.is_some() => self.conclude_project(&subject, result, session),
            (true, _) => self.conclude_release(result, session),
        }
    }

    fn conclude_release(&self, result: &DeployResult, session: &mut Session<'_>) {
        let (ui, disclosure) = (session.ui, self.disclosure(&result.secrets));
        let reports = result.plan.releases.iter().zip(&result.outcomes);
        for (plan, report) in reports.filter_map(|(plan, outcome)| Some((plan, outcome.report.as_ref()?))) {
            if let Some(undo) = &report.undo {
                session.set_json("undo", json!(undo));
                undo.lines(&report.release).iter().for_each(|line| ui.say(&Printable(line).to_string()));
            } else if session.has_failed() {
                say_what_is_left(report, disclosure, ui);
                ui.say(&format!("{} stopped: {}. {}", report.release, writes([report]), self.how_to_finish(session)));
            } else {
                say_what_stays(&plan.change_set, disclosure, ui);
                session.answer("summary", writes([report]), &(ui.stdout.paint(BOLD, closing_line(report)) + "\n"));
            }
        }
    }

    /// Releases that did not change are only counted.
    fn conclude_project(&self, subject: &str, result: &DeployResult, session: &mut Session<'_>) {
        let (ui, disclosure) = (session.ui, self.disclosure(&result.secrets));
        let mut counts = ["changed", "deleted", "unchanged", "failed", "not started"].map(|word| (0, word));
        for (plan, outcome) in result.plan.releases.iter().zip(&result.outcomes) {
            let release = &outcome.release;
            let word = match (outcome.state, &outcome.report) {
                (ReleaseState::Done, Some(report)) => {
                    say_what_stays(&plan.change_set, disclosure, ui);
                    if !session.is_json() {
                        ui.print(&(closing_line(report) + "\n"));
                    }
                    if plan.operation == Operation::Delete { "deleted" } else { "changed" }
                }
                (ReleaseState::Failed, Some(ReleaseReport { undo: Some(undo), .. })) => {
                    undo.lines(release).iter().for_each(|line| ui.say(&Printable(line).to_string()));
                    "failed"
                }
                (ReleaseState::Failed, report) => {
                    report.iter().for_each(|report| say_what_is_left(report, disclosure, ui));
                    ui.say(&format!("{release} stopped: {}.", writes(report)));
                    "failed"
                }
                _ if !plan.writes_anything() => "unchanged",
                _ => {
                    let reason = outcome.stopped_by.as_ref().map(|failed| format!(", since {failed} failed"));
                    ui.say(&format!("{release} was not started{}.", reason.unwrap_or_default()));
                    "not started"
                }
            };
            counts.iter_mut().filter(|(_, counted)| *counted == word).for_each(|(n, _)| *n += 1);
        }
        let counted = counts.into_iter().filter(|(n, _)| *n > 0).enumerate();
        let releases = counted.map(|(at, (n, word))| match at {
            0 => format!("{} {word}", count(n, "release")),
            _ => format!("{n} {word}"),
        });
        let objects = writes(result.outcomes.iter().filter_map(|outcome| outcome.report.as_ref()));
        let summary = format!("{} ({objects})", Vec::from_iter(releases).join(", "));
        if session.has_failed() {
            return ui.say(&format!("{} stopped: {summary}. {}", Printable(subject), self.how_to_finish(session)));
        }
        session.answer("summary", summary.as_str(), &(ui.stdout.paint(BOLD, format!("{subject}: {summary}.")) + "\n"));
    }

    /// A chart's `NOTES.txt`. Of a project, only those of the releases that changed are printed.
    pub(super) fn show_notes(&self, result: &DeployResult, session: &mut Session<'_>) {
        for outcome in &result.outcomes {
            let Some(notes) = self.notes(result, outcome) else { continue };
            let text = |heading: &str| format!("{}:\n{}\n", Printable(heading), Printable(notes.trim_end()));
            if result.origin.project.is_none() {
                session.answer("notes", notes.as_str(), &format!("\n{}", text("NOTES")));
            } else if outcome.report.is_some() && !session.is_json() {
                session.ui.print(&(text(&format!("NOTES of {}", result.origin.key_of(&outcome.release))) + "\n"));
            }
        }
    }

    fn notes(&self, result: &DeployResult, outcome: &ReleaseOutcome) -> Option<String> {
        let origin = result.origin.releases.iter().find(|origin| origin.release == outcome.release)?;
        let notes = origin.notes.as_ref().filter(|_| self.shows_notes && outcome.state == ReleaseState::Done)?;
        Some(if self.flags.show_secrets { notes.clone() } else { result.secrets.redact(notes) })
    }

    fn release_json(&self, result: &DeployResult, outcome: &ReleaseOutcome) -> Value {
        let (report, disclosure) = (outcome.report.as_ref(), self.disclosure(&result.secrets));
        json!({
            "release": result.origin.key_of(&outcome.release),
            "namespace": outcome.release.namespace,
            "name": outcome.release.name,
            "state": state_name(outcome.state),
            "stoppedBy": outcome.stopped_by.as_ref().map(|failed| result.origin.key_of(failed)),
            "revision": report.and_then(|report| report.revision),
            "report": report.map(|report| report_json(report, disclosure)),
            "undo": report.and_then(|report| report.undo.as_ref()),
            "notes": self.notes(result, outcome),
        })
    }

    fn how_to_finish(&self, session: &Session<'_>) -> String {
        let errors = session.report.diagnostics.iter().filter(|it| it.code == Code::NotReady);
        let needs_a_flag = errors.flat_map(|error| &error.notes).any(|note| note.contains("--recreate"));
        let command = match (self.is_saved, needs_a_flag) {
            (true, true) => "a new plan with that --recreate",
            (true, false) => "a new plan",
            (false, true) => "the command with that --recreate",
            (false, false) => "the same command",
        };
        format!("Once the cause is fixed, {command} finishes the run.")
    }
}

/// `shop/web, revision 2: 1 updated.`
fn closing_line(report: &ReleaseReport) -> String {
    let revision = report.revision.map(|number| format!(", revision {number}")).unwrap_or_default();
    format!("{}{revision}: {}.", report.release, writes([report]))
}

/// `2 created, 1 deleted`.
fn writes<'a>(reports: impl IntoIterator<Item = &'a ReleaseReport>) -> String {
    let done = Vec::from_iter(reports.into_iter().flat_map(|report| &report.done).map(|(action, _)| *action));
    let counts = [Action::Create, Action::Update, Action::Recreate, Action::Delete]
        .map(|action| (done.iter().filter(|done| **done == action).count(), past(action)));
    let counts: Vec<_> = counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
    if counts.is_empty() { "no object changed".into() } else { counts.join(", ") }
}

fn say_what_stays(changes: &ChangeSet, disclosure: Disclosure<'_>, ui: &Ui) {
    diff::kept(changes, disclosure).for_each(|line| ui.say(&Printable(&line).to_string()));
}

fn say_what_is_left(report: &ReleaseReport, disclosure: Disclosure<'_>, ui: &Ui) {
    for (label, writes) in [("failed", &report.failed), ("not attempted", &report.not_attempted)] {
        for (action, id) in writes.iter().take(MOST_NAMED) {
            ui.say(&Printable(&format!("{label}: {action} {}", disclosure.id(id))).to_string());
        }
        if writes.len() > MOST_NAMED {
            ui.say(&format!("{label}: {} more", writes.len() - MOST_NAMED));
        }
    }
}

fn report_json(report: &ReleaseReport, disclosure: Disclosure<'_>) -> Value {
    let objects = |writes: &[(Action, ObjectId)]| Vec::from_iter(writes.iter().map(|(_, id)| disclosure.id(id)));
    json!({"done": objects(&report.done), "failed": objects(&report.failed), "notAttempted": objects(&report.not_attempted)})
}
