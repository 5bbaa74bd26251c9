//! Deployments, StatefulSets, DaemonSets and ReplicaSets.

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use super::core::storage;
use super::{Field, GATE_OFF, pod, selector};

/// What all four have. Returns the spec.
fn workload(object: Field) -> Field {
    let (spec, template) = (object.at("spec"), object.at("spec.template"));
    spec.at("replicas").at_least(0);
    spec.at("minReadySeconds").at_least(0);
    let labels = spec.at("selector").required().at_least_one_of(&["matchLabels", "matchExpressions"]);
    selector::label_selector(labels);
    selector::selects_template(labels, template);
    pod::runs_forever(template);
    spec
}

pub fn replica_set(object: Field) {
    pod::template(workload(object).at("template"));
}

pub fn deployment(object: Field) {
    let spec = workload(object);
    pod::template(spec.at("template"));
    spec.at("revisionHistoryLimit").at_least(0);
    let (deadline, ready) = (spec.at("progressDeadlineSeconds"), spec.at("minReadySeconds"));
    if deadline.at_least(1).integer().zip(ready.integer()).is_some_and(|(deadline, ready)| deadline <= ready) {
        ready.needs(deadline, false, format_args!("to be above it, and that is {}", deadline.shown()));
    }
    let rolling = rolling_update(spec.at("strategy"));
    let unavailable = rolling.at("maxUnavailable").count_or_percentage(100);
    if (unavailable, rolling.at("maxSurge").count_or_percentage(u64::MAX)) == (Some(0), Some(0)) {
        both_zero(rolling);
    }
}

pub fn daemon_set(object: Field) {
    let spec = workload(object);
    pod::template(spec.at("template"));
    spec.at("revisionHistoryLimit").at_least(0);
    // With OnDelete, the server does not look at `rollingUpdate`.
    if spec.at("updateStrategy.type").is("RollingUpdate") {
        let rolling = spec.at("updateStrategy.rollingUpdate");
        let (unavailable, surge) = (rolling.at("maxUnavailable"), rolling.at("maxSurge"));
        match (unavailable.count_or_percentage(100), surge.count_or_percentage(100)) {
            (Some(0), Some(0)) => both_zero(rolling),
            (Some(1..), Some(1..)) => _ = surge.needs(unavailable, false, "to be 0, and its default is 1"),
            _ => {}
        }
    }
}

pub fn stateful_set(object: Field) {
    let spec = workload(object);
    // The name goes into each Pod's host name.
    object.at("metadata.name").checked_since(27).named(Naming::Label);
    let checked_since = |field, minor| match object.since(minor) {
        true => field,
        false => Field::doubted(field, "the server takes the StatefulSet, but refuses its Pods or their claims"),
    };
    checked_since(spec.at("serviceName"), 33).named(Naming::Label);
    let claims = checked_since(spec.at("volumeClaimTemplates"), TEMPLATES_CHECKED_SINCE);
    claims.column("spec").for_each(storage::claim_spec);
    for status in
        spec.at("volumeClaimTemplates").column("status").filter(|it| it.is_set() && it.node.as_map().is_none())
    {
        status.refuse(Code::Type, "must be a map", "remove it");
    }
    pod::stateful_template(checked_since(spec.at("template"), TEMPLATES_CHECKED_SINCE), claims);

    spec.at("ordinals.start").gated_until(27).at_least(0);
    for (_, policy) in spec.at("persistentVolumeClaimRetentionPolicy").gated_until(27).entries() {
        policy.one_of(&["Retain", "Delete"]);
    }
    if spec.at("updateStrategy.type").is("Recreate") {
        spec.at("updateStrategy.type").relaxed_since(37);
    }
    let rolling = rolling_update(spec.at("updateStrategy"));
    rolling.at("partition").at_least(0);
    let unavailable = rolling.at("maxUnavailable").gated_until(GATE_OFF);
    if unavailable.count_or_percentage(100) == Some(0) {
        unavailable.refuse(Code::Bounds, "must not be 0", "let at least one Pod be unavailable");
    }
}

/// The first version that validates the templates of a StatefulSet's Pods and claims.
const TEMPLATES_CHECKED_SINCE: u32 = 34;

fn rolling_update(strategy: Field) -> Field {
    let ty = strategy.at("type");
    strategy.at("rollingUpdate").needs(ty, !ty.is_any(&["Recreate", "OnDelete"]), "to be RollingUpdate")
}

fn both_zero(rolling: Field) {
    let (unavailable, surge) = (rolling.at("maxUnavailable"), rolling.at("maxSurge"));
    let error = unavailable.error(Code::ConflictingFields, "and `maxSurge` are both 0, so no Pod could be replaced");
    unavailable.report_with(surge, error.help("raise one of them"));
}
