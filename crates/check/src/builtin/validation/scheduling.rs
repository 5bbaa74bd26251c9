//! The small groups that decide where and when Pods run: disruption budgets, priority and runtime classes, and Leases.

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use super::pod::resources;
use super::pod::scheduling::toleration;
use super::rules::unique_by;
use super::{Field, selector};

pub fn disruption_budget(object: Field) {
    let spec = object.at("spec").at_most_one_of(&["minAvailable", "maxUnavailable"]);
    spec.at("minAvailable").count_or_percentage(100);
    spec.at("maxUnavailable").count_or_percentage(100);
    spec.at("unhealthyPodEvictionPolicy").gated_until(27);
    selector::label_selector(spec.at("selector"));
}

/// The value of a PriorityClass that every cluster has.
pub fn system_priority(class: &str) -> Option<i64> {
    match class {
        "system-cluster-critical" => Some(2_000_000_000),
        "system-node-critical" => Some(2_000_001_000),
        _ => None,
    }
}

pub fn priority_class(object: Field) {
    let (name, value) = (object.at("metadata.name"), object.at("value"));
    match system_priority(name.text()) {
        Some(fixed) => _ = value.required().within(fixed..=fixed),
        None if name.text().starts_with("system-") => {
            name.refuse(Code::InvalidName, "must not start with `system-`", "choose another name");
        }
        None => _ = value.within(i32::MIN.into()..=1_000_000_000),
    }
}

pub fn runtime_class(object: Field) {
    object.at("handler").required().named(Naming::Label);
    let overhead = object.at("overhead.podFixed");
    resources::amounts(overhead);
    resources::huge_pages_need_cpu_or_memory(&[overhead]);
    selector::labels(object.at("scheduling.nodeSelector"));
    let tolerations = object.at("scheduling.tolerations").each(toleration);
    unique_by(tolerations.items().map(|it| (it, ["key", "operator", "value", "effect"].map(|key| it.at(key).text()))));
}

pub fn lease(object: Field) {
    object.at("spec.leaseDurationSeconds").at_least(1);
    object.at("spec.leaseTransitions").at_least(0);
}
