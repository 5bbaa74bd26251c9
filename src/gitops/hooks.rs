//! When a controller runs a chart's hook. Neither tells an install from an upgrade.

use plimsoll_core::object::{HookEvent, Object};
use plimsoll_deploy::plan;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HookTiming {
    Before,
    After,
    /// Only on deletion, rollback or test.
    Never,
}

impl HookTiming {
    /// `None` for what `apply` treats as an ordinary object.
    pub fn of(object: &Object) -> Option<Self> {
        let hook = object.hook().filter(|_| plan::is_hook(object))?;
        let is_before = hook.runs_on(HookEvent::PreInstall) || hook.runs_on(HookEvent::PreUpgrade);
        Some(match (is_before, runs_after(object)) {
            (true, _) => Self::Before,
            (_, true) => Self::After,
            _ => Self::Never,
        })
    }
}

/// A hook may run both before and after.
pub fn runs_after(object: &Object) -> bool {
    object.hook().is_some_and(|hook| hook.runs_on(HookEvent::PostInstall) || hook.runs_on(HookEvent::PostUpgrade))
}
