//! What an apply is doing: a line for each write, and on a terminal live lines beneath them.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use plimsoll_core::object::{ObjectId, Secrets};
use plimsoll_deploy::apply::{Event, ReleaseState};
use plimsoll_deploy::plan::Action;
use plimsoll_deploy::release::ReleaseId;

use super::diff::action_style;
use super::ui::{BOLD, DIM, Printable, Ui};

/// The most running releases that get a live line each, and the most characters of one.
const MOST_LINES: usize = 8;
const LONGEST_LINE: usize = 76;

pub struct ProgressDisplay<'a> {
    ui: &'a Ui,
    is_project: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bar: Option<ProgressBar>,
    releases: BTreeMap<ReleaseId, ReleaseProgress>,
}

#[derive(Default)]
struct ReleaseProgress {
    key: String,
    /// A release with nothing to write gets no lines for its start and its end.
    writes: bool,
    /// Objects whose writes are counted and get no line.
    unnamed: HashSet<ObjectId>,
    state: Option<ReleaseState>,
    phase: String,
    /// Of the writes in this phase.
    done: usize,
    total: usize,
    /// What it last waited for, and whether it still does.
    waiting_for: String,
    is_waiting: bool,
}

impl<'a> ProgressDisplay<'a> {
    /// The lines of a project name their release.
    pub fn new(ui: &'a Ui, is_project: bool) -> Self {
        Self { ui, is_project, state: Mutex::default() }
    }

    pub fn add_release(&self, release: &ReleaseId, key: &str, writes: bool) {
        self.state()
            .releases
            .insert(release.clone(), ReleaseProgress { key: key.into(), writes, ..Default::default() });
    }

    pub fn leave_unnamed(&self, release: &ReleaseId, objects: HashSet<ObjectId>) {
        if let Some(progress) = self.state().releases.get_mut(release) {
            progress.unnamed = objects;
        }
    }

    pub fn show(&self, release: &ReleaseId, event: Event<'_>, secrets: &Secrets) {
        let mut state = self.state();
        let new = || ReleaseProgress { key: release.name.to_string(), ..Default::default() };
        let progress = state.releases.entry(release.clone()).or_insert_with(new);
        let (is_worth_a_line, prefix) = (progress.update(event, secrets), format!("{}: ", progress.key));
        let (waiting_for, palette) = (progress.waiting_for.clone(), self.ui.stderr);
        if matches!(event, Event::State(_)) && !self.is_project {
            return;
        }
        // The lines of the debug log would break up the live lines.
        if state.bar.is_none() && io::stderr().is_terminal() && !crate::log::is_on() {
            state.bar = Some(spinner(self.is_project));
        }
        let bar = state.bar.as_ref().filter(|bar| !bar.is_hidden());
        let line = match event {
            Event::Done { action, id } if is_worth_a_line => {
                let verb = palette.paint(action_style(action), past(action));
                Some(format!("{verb} {}", Printable(&secrets.id(id).to_string())))
            }
            Event::Note(note) => Some(palette.paint(DIM, secrets.redact(note))),
            Event::Waiting(_) if is_worth_a_line && bar.is_none() => {
                Some(palette.paint(DIM, format!("waiting for {waiting_for}")))
            }
            Event::State(new) if is_worth_a_line && bar.is_none() => {
                Some(palette.paint(DIM, format!("{} ({})", state_name(new), state.counts())))
            }
            // A drift takes more than a line, so the caller prints it.
            _ => None,
        };
        let line = line.map(|line| if self.is_project { palette.paint(BOLD, prefix) + &line } else { line });
        match bar {
            Some(bar) => {
                line.into_iter().for_each(|line| bar.println(line));
                bar.set_message(Printable(&self.live_text(&state, release)).to_string());
            }
            None => line.iter().for_each(|line| self.ui.say(line)),
        }
    }

    /// Takes the live lines away, so that something else can be printed.
    pub fn clear(&self) {
        if let Some(bar) = self.state().bar.take() {
            bar.finish_and_clear();
        }
    }

    fn live_text(&self, state: &State, latest: &ReleaseId) -> String {
        if !self.is_project {
            return state.releases.get(latest).map(ReleaseProgress::activity).unwrap_or_default();
        }
        let is_busy = |it: &&ReleaseProgress| it.is_waiting || it.state == Some(ReleaseState::Running);
        let line =
            |it: &ReleaseProgress| format!("\n  {}: {}", it.key, it.activity()).chars().take(LONGEST_LINE).collect();
        let lines = state.releases.values().filter(is_busy).take(MOST_LINES).map(line);
        lines.fold(state.counts(), |text, line: String| text + &line)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// `2 running, 3 waiting, 1 done`.
    fn counts(&self) -> String {
        use ReleaseState::{Done, Failed, Running, Skipped, Waiting};
        let count = |state| (self.releases.values().filter(|it| it.state == Some(state)).count(), state_name(state));
        let counts = [Running, Waiting, Done, Failed, Skipped].map(count).into_iter().filter(|(n, _)| *n > 0);
        Vec::from_iter(counts.map(|(n, name)| format!("{n} {name}"))).join(", ")
    }
}

impl ReleaseProgress {
    /// Returns whether a log without live lines should tell of the event.
    fn update(&mut self, event: Event<'_>, secrets: &Secrets) -> bool {
        self.is_waiting = matches!(event, Event::Waiting(_));
        match event {
            Event::Step { phase, writes } => (self.phase, self.done, self.total) = (phase.to_string(), 0, writes),
            Event::Done { id, .. } => {
                self.done += 1;
                return !self.unnamed.contains(id);
            }
            Event::Waiting(what) => {
                let earlier = std::mem::replace(&mut self.waiting_for, secrets.redact(what));
                return earlier != self.waiting_for;
            }
            Event::State(state) => {
                self.state = Some(state);
                return state == ReleaseState::Failed || (self.writes && state != ReleaseState::Waiting);
            }
            _ => {}
        }
        true
    }

    fn activity(&self) -> String {
        let step = (self.total > 0).then(|| format!("{}/{} {}", self.done, self.total, self.phase));
        let wait = self.is_waiting.then(|| format!("waiting for {}", self.waiting_for));
        Vec::from_iter(step.into_iter().chain(wait)).join(": ")
    }
}

pub fn past(action: Action) -> &'static str {
    match action {
        Action::Create => "created",
        Action::Update => "updated",
        Action::Recreate => "recreated",
        Action::Delete => "deleted",
        Action::Unchanged => "unchanged",
    }
}

pub fn state_name(state: ReleaseState) -> &'static str {
    match state {
        ReleaseState::Waiting => "waiting",
        ReleaseState::Running => "running",
        ReleaseState::Done => "done",
        ReleaseState::Failed => "failed",
        ReleaseState::Skipped => "skipped",
    }
}

fn spinner(has_several_lines: bool) -> ProgressBar {
    let template = if has_several_lines { "{spinner} {elapsed} {msg}" } else { "{spinner} {elapsed} {wide_msg}" };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = ProgressBar::new(0).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(120));
    bar
}
