//! HorizontalPodAutoscalers.

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use super::Field;
use super::pod::resources;
use super::spelling::spelling;

/// Each type of metric, and the field that describes it.
const METRICS: [(&str, &str); 5] = [
    ("Resource", "resource"),
    ("ContainerResource", "containerResource"),
    ("Pods", "pods"),
    ("Object", "object"),
    ("External", "external"),
];

pub fn autoscaler(object: Field) {
    let spec = object.at("spec");
    let target = spec.at("scaleTargetRef");
    reference(target);
    let version = target.at("apiVersion");
    let is_valid = match version.text().split_once('/') {
        Some((group, _)) if !group.is_empty() => true,
        _ => target.at("kind").is("ReplicationController"),
    };
    if version.since(34) && !is_valid {
        version.refuse(Code::Format, "must name the target's API group", "write its `apiVersion`, such as apps/v1");
    }

    let (least, most) = (spec.at("minReplicas"), spec.at("maxReplicas").required().at_least(1));
    let can_wake = spec.at("metrics").column("type").any(|ty| ty.is_any(&["Object", "External"]));
    least.at_least(i64::from(!can_wake)).not_above(most, "`maxReplicas`");
    if !least.since(37) {
        least.relaxed_since(16).at_least(1);
    }
    spec.at("targetCPUUtilizationPercentage").at_least(1);
    spec.at("metrics").each(metric);
    for rules in [spec.at("behavior.scaleUp"), spec.at("behavior.scaleDown")] {
        rules.at("stabilizationWindowSeconds").within(0..=3600);
        rules.at("selectPolicy").one_of(&["Max", "Min", "Disabled"]);
        rules.at("tolerance").gated_until(35).not_negative();
        if rules.at("policies").node.as_list().is_some_and(<[_]>::is_empty) {
            rules.at("policies").refuse(Code::Required, "must not be empty", "add a policy, or leave the list out");
        }
        rules.at("policies").each(|policy| {
            policy.at("type").required().one_of(&["Pods", "Percent"]);
            policy.at("value").required().at_least(1);
            policy.at("periodSeconds").required().within(1..=1800);
        });
    }
}

fn reference(reference: Field) {
    let is_version = |text: &str| text.matches('/').count() < 2;
    reference.at("apiVersion").checked_since(34).spelt(spelling("a group and a version, such as apps/v1", is_version));
    reference.at("kind").required().named(Naming::PathSegment);
    reference.at("name").required().named(Naming::PathSegment);
}

fn metric(metric: Field) {
    let ty = metric.at("type").required().one_of(&METRICS.map(|(ty, _)| ty));
    for (name, key) in METRICS.into_iter().filter(|_| ty.is_any(&METRICS.map(|(ty, _)| ty))) {
        metric.at(key).set_exactly_with(ty, name).if_set(|source| {
            let target = source.at("target").required();
            target.requires(&["type"]).at("type").one_of(&["Utilization", "AverageValue", "Value"]);
            for amount in ["value", "averageValue", "averageUtilization"] {
                target.at(amount).positive();
            }
            match name {
                "Resource" | "ContainerResource" => {
                    source.at("name").required();
                    target.exactly_one_of(&["averageUtilization", "averageValue"])
                }
                "Pods" => target.requires(&["averageValue"]),
                "Object" => target.at_least_one_of(&["value", "averageValue"]),
                _ => target.exactly_one_of(&["value", "averageValue"]),
            };
            match name {
                "Resource" => {}
                "ContainerResource" => {
                    source.at("container").required().named(Naming::Label);
                    let name = source.at("name");
                    if !resources::is_extended(name.text()) && !name.text().starts_with("hugepages-") {
                        name.one_of(&["cpu", "memory", "ephemeral-storage"]);
                    }
                }
                _ => _ = source.at("metric.name").required().named(Naming::PathSegment),
            }
            if name == "Object" {
                reference(source.at("describedObject"));
            }
        });
    }
}
