//! What an apply is doing: a line for each write, and on a terminal a live line beneath them.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use plimsoll_core::object::Secrets;
use plimsoll_deploy::apply::Event;
use plimsoll_deploy::plan::Action;

use super::diff::action_style;
use super::ui::{DIM, Printable, Ui};

pub struct ProgressDisplay<'a> {
    ui: &'a Ui,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bar: Option<ProgressBar>,
    phase: String,
    waiting_for: String,
}

impl<'a> ProgressDisplay<'a> {
    pub fn new(ui: &'a Ui) -> Self {
        Self { ui, state: Mutex::default() }
    }

    pub fn show(&self, event: Event<'_>, secrets: &Secrets) {
        if let Event::State(_) = event {
            return;
        }
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        // The lines of the debug log would break up the live line.
        if state.bar.is_none() && io::stderr().is_terminal() && !crate::log::is_on() {
            state.bar = Some(spinner());
        }
        let State { bar, phase, waiting_for } = &mut *state;
        let bar = bar.as_ref();
        let say = |line: String| match bar {
            Some(bar) if !bar.is_hidden() => bar.println(line),
            _ => self.ui.say(&line),
        };
        match event {
            Event::Step { phase: next, writes } => {
                *phase = next.to_string();
                if let Some(bar) = bar {
                    bar.set_position(0);
                    bar.set_length(writes as u64);
                }
            }
            Event::Done { action, id } => {
                say(format!(
                    "{} {}",
                    self.ui.stderr.paint(action_style(action), past(action)),
                    Printable(&secrets.id(id).to_string())
                ));
                bar.iter().for_each(|bar| bar.inc(1));
            }
            Event::Waiting(what) => {
                let what = secrets.redact(what);
                if bar.is_none_or(ProgressBar::is_hidden) && what != *waiting_for {
                    say(self.ui.stderr.paint(DIM, format!("waiting for {what}")));
                }
                *waiting_for = what;
            }
            // It takes more than a line, so the caller prints it.
            Event::Drift { .. } | Event::State(_) => {}
            Event::Note(note) => say(self.ui.stderr.paint(DIM, secrets.redact(note))),
        }
        if let Some(bar) = bar {
            let waiting = if let Event::Waiting(_) = event {
                format!(": waiting for {}", Printable(waiting_for))
            } else {
                String::new()
            };
            bar.set_message(format!("{phase}{waiting}"));
        }
    }

    /// Takes the live line away, so that something else can be printed.
    pub fn clear(&self) {
        if let Some(bar) = self.state.lock().unwrap_or_else(PoisonError::into_inner).bar.take() {
            bar.finish_and_clear();
        }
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

fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed} {pos}/{len} {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = ProgressBar::new(0).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(120));
    bar
}
