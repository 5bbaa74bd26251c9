//! The line that ends a diff. It is about the whole plan, whatever is shown of it.

use std::collections::HashSet;

use plimsoll_core::diagnostic::count;
use plimsoll_deploy::plan::{Action, ChangeSet};

use super::item::is_known_hook;
use crate::cli::diff::{Detail, ReleaseChanges};

/// For one release, its [`counts`]; for several, also how many of them change.
pub fn total(releases: &[ReleaseChanges<'_>], detail: Detail) -> String {
    let plans = Vec::from_iter(releases.iter().filter_map(|release| release.changes));
    let changing = plans.iter().filter(|plan| plan.changes_anything()).count();
    let unplanned = releases.len() - plans.len();
    match (releases.len(), counts(&plans, detail)) {
        (1, _) if unplanned > 0 => "It cannot be rendered.".into(),
        (..=1, counts) => counts,
        (all, _) if changing + unplanned == 0 => format!("No changes in {all} releases."),
        (all, _) if changing == 0 => format!("{unplanned} of {all} releases cannot be planned."),
        (all, counts) if unplanned == 0 => format!("In {changing} of {all} releases: {counts}"),
        (all, counts) => format!("In {changing} of {all} releases: {counts} {unplanned} cannot be planned."),
    }
}

/// `1 to create, 2 to update, 1 hook to run, 4 unchanged.`
pub fn counts(plans: &[&ChangeSet], detail: Detail) -> String {
    if !plans.iter().any(|plan| plan.changes_anything()) {
        return "No changes.".into();
    }
    let changes = plans.iter().flat_map(|plan| plan.changes());
    let (hooks, others): (Vec<_>, Vec<_>) = changes.partition(|change| detail != Detail::Full && is_known_hook(change));
    let hooks = HashSet::<_>::from_iter(hooks.iter().map(|hook| &hook.id)).len();
    let of = |action| others.iter().filter(|change| change.action == action).count();
    let writes = [Action::Create, Action::Update, Action::Recreate, Action::Delete]
        .map(|action| (of(action), format!("{} to {action}", of(action))));
    let unchanged = of(Action::Unchanged);
    let rest = [(hooks, format!("{} to run", count(hooks, "hook"))), (unchanged, format!("{unchanged} unchanged"))];
    let parts = writes.into_iter().chain(rest).filter(|(number, _)| *number > 0).map(|(_, part)| part);
    Vec::from_iter(parts).join(", ") + "."
}
