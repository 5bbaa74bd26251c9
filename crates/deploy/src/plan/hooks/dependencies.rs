//! Refuses a hook whose Pod needs an object that the release makes only after it, or has already lost.

use std::collections::{HashMap, HashSet};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Severity};
use plimsoll_core::object::{HookEvent, Object, ObjectId, Order};

use super::{is_hook, run_order};
use crate::plan::{Action, ChangeSet, Phase, Task};

/// Why an object will not be there.
#[derive(Clone, Copy)]
enum Absence {
    NotYetCreated,
    NotYetRun,
    Deleted,
    Lost,
}

/// It goes by the plan alone. What is not the release's may come from anywhere, and is left to the wait.
pub(super) fn check(change_set: &ChangeSet, diagnostics: &mut Diagnostics) {
    let kept: HashSet<_> = change_set.kept.iter().map(|kept| &kept.id).collect();
    let mut absent: HashMap<_, _> =
        change_set.forgotten.iter().filter(|id| !kept.contains(id)).map(|id| (id, Absence::Lost)).collect();
    for change in change_set.changes().filter(|change| change.action == Action::Create) {
        let is_run = matches!(change.task, Task::RunHook(_));
        absent.insert(&change.id, if is_run { Absence::NotYetRun } else { Absence::NotYetCreated });
    }
    for step in &change_set.steps {
        for change in &step.changes {
            if let (Phase::Hooks(event), Task::RunHook(hook)) = (step.phase, &change.task)
                && is_waited_for(&hook.manifest)
            {
                let needed = hook.manifest.pod_dependencies();
                // Short of a delete, an operator or a Job may now make what has left the release.
                let is_sure = |absence: &&Absence| {
                    matches!(absence, Absence::NotYetCreated | Absence::NotYetRun)
                        || matches!(event, HookEvent::PreDelete | HookEvent::PostDelete)
                };
                let refuse = |id| Some(refusal(&hook.manifest, event, id, *absent.get(id).filter(is_sure)?));
                diagnostics.extend(needed.iter().filter_map(refuse));
            }
            match change.action {
                Action::Delete => absent.insert(&change.id, Absence::Deleted),
                _ => absent.remove(&change.id),
            };
        }
    }
}

/// The same for a first install, from the objects alone. These are warnings, since the release may exist already.
pub fn hook_dependencies(objects: &[Object], namespace: &str) -> Vec<Diagnostic> {
    if !objects.iter().any(|object| is_hook(object) && is_waited_for(object)) {
        return Vec::new();
    }
    let order = Order::new(objects);
    let hooks_on = |event| {
        let runs = |object: &&Object| is_hook(object) && object.hook().is_some_and(|hook| hook.runs_on(event));
        let mut hooks = Vec::from_iter(objects.iter().filter(runs));
        hooks.sort_by_cached_key(|hook| run_order(hook, &order));
        hooks.into_iter().map(move |hook| (hook, Some(event)))
    };
    let applied = objects.iter().filter(|object| !is_hook(object)).map(|object| (object, None));
    let steps = Vec::from_iter(hooks_on(HookEvent::PreInstall).chain(applied).chain(hooks_on(HookEvent::PostInstall)));
    let placed = |id: ObjectId| ObjectId { namespace: id.namespace.clone().or(Some(namespace.into())), ..id };
    let absence = |event: &Option<_>| if event.is_some() { Absence::NotYetRun } else { Absence::NotYetCreated };
    let mut absent: HashMap<_, _> = steps.iter().rev().map(|(it, event)| (placed(it.id()), absence(event))).collect();
    let mut found = Vec::new();
    for (object, event) in steps {
        if let Some(event) = event.filter(|_| is_waited_for(object)) {
            let refuse = |id: &ObjectId| Some(refusal(object, event, id, *absent.get(&placed(id.clone()))?));
            found.extend(object.pod_dependencies().iter().filter_map(refuse));
        }
        absent.remove(&placed(object.id()));
    }
    found.iter_mut().for_each(|warning| warning.severity = Severity::Warning);
    found
}

fn is_waited_for(hook: &Object) -> bool {
    (hook.is("batch", "Job") || hook.is("", "Pod")) && hook.node["spec"]["suspend"].as_bool() != Some(true)
}

fn refusal(hook: &Object, event: HookEvent, needed: &ObjectId, absence: Absence) -> Diagnostic {
    let event_name = event.name();
    let reason = match absence {
        Absence::NotYetCreated => "is created only after the hooks",
        Absence::NotYetRun => "is a hook that runs later",
        Absence::Deleted => "is deleted before the hook runs",
        Absence::Lost => "does not exist",
    };
    let help = match event {
        // These come from the record, so no edit of the package reaches them.
        HookEvent::PreDelete | HookEvent::PostDelete | HookEvent::PreRollback | HookEvent::PostRollback => {
            "pass --no-hooks to go on without the hooks".into()
        }
        _ => format!("make the {} a {event_name} hook with a lower helm.sh/hook-weight", needed.kind),
    };
    let message = format!("this {event_name} hook could never start: it needs {needed}, which {reason}");
    Diagnostic::error(Code::HookDependency, message).at(hook.span()).object(hook).help(help)
}
