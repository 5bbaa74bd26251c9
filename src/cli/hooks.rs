//! Runs a project's hooks around the writes of a run, and at the end of the command.

use std::sync::atomic::{AtomicBool, Ordering};

use plimsoll_deploy::apply::ReleaseState;
use plimsoll_deploy::plan::{Operation, ReleasePlan};

use super::session::Session;
use super::ui::Printable;
use crate::pipeline::deploy::DeployResult;
use crate::project::ProjectHook;

/// The hooks of the releases that a run writes to.
#[derive(Default)]
pub struct RunHooks<'a> {
    hooks: &'a [ProjectHook],
    has_begun: AtomicBool,
}

impl<'a> RunHooks<'a> {
    pub fn new(hooks: &'a [ProjectHook]) -> Self {
        Self { hooks, has_begun: AtomicBool::new(false) }
    }

    /// Once the plan is approved. False if one failed, and then nothing may be written.
    pub fn before(&self, planned: &DeployResult, session: &mut Session<'_>) -> bool {
        let is_repeated = self.has_begun.swap(true, Ordering::Relaxed);
        let mut plans = planned.plan.releases.iter().filter(|plan| !is_repeated && plan.writes_anything());
        plans.all(|plan| self.run(plan, &["preapply", "presync"], "preuninstall", session))
    }

    /// For the releases that succeeded.
    pub fn after(&self, result: &DeployResult, session: &mut Session<'_>) {
        for plan in result.plan.releases.iter().filter(|plan| plan.writes_anything()) {
            if result.outcomes.iter().any(|it| it.release == plan.release && it.state == ReleaseState::Done) {
                self.run(plan, &["postsync"], "postuninstall", session);
            }
        }
    }

    fn run(&self, plan: &ReleasePlan, of_apply: &[&str], of_delete: &str, session: &mut Session<'_>) -> bool {
        let events = if plan.operation == Operation::Delete { &[of_delete][..] } else { of_apply };
        let of_event = |event: &&str| {
            Vec::from_iter(self.hooks.iter().filter(|hook| hook.event == *event && hook.is_for(&plan.release)))
        };
        events.iter().flat_map(of_event).all(|hook| run(hook, session))
    }
}

/// Whether it succeeded.
pub fn run(hook: &ProjectHook, session: &mut Session<'_>) -> bool {
    let output = session.report.diagnostics.accept(hook.run());
    output.iter().flatten().for_each(|output| show(output, session));
    output.is_some()
}

pub fn show(output: &str, session: &Session<'_>) {
    for line in session.report.secrets.redact(output).lines() {
        session.ui.say(&format!("hook: {}", Printable(line)));
    }
}
