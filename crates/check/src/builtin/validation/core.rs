//! The kinds of the core group, other than Pods.

pub mod data;
pub mod quota;
pub mod service;
pub mod storage;
pub mod volume_sources;

use plimsoll_core::object::Naming;

use super::rules::unique_by;
use super::spelling::{CIDR, Spelling, spelling};
use super::{Field, pod, selector};

/// Most built-in kinds are stricter about this than custom resources are.
pub const FINALIZER: Spelling = spelling("a name with a domain, such as example.com/cleanup", |text| {
    text.contains('/') || matches!(text, "kubernetes" | "orphan" | "foregroundDeletion")
});

pub fn namespace(object: Field) {
    object.at("spec.finalizers").each(|name| name.named(Naming::Qualified).spelt(FINALIZER));
    for (key, label) in object.at("metadata.labels").entries() {
        match key.strip_prefix("pod-security.kubernetes.io/") {
            Some("enforce" | "audit" | "warn") => _ = label.one_of(&["privileged", "baseline", "restricted"]),
            Some("enforce-version" | "audit-version" | "warn-version") => {
                label.spelt(spelling("latest, or a version such as v1.34", |text| {
                    let is_minor = |it: &str| it.parse::<u32>().is_ok_and(|minor| minor.to_string() == it);
                    text == "latest" || text.strip_prefix("v1.").is_some_and(is_minor)
                }));
            }
            _ => {}
        }
    }
}

pub fn replication_controller(object: Field) {
    let (spec, template) = (object.at("spec"), object.at("spec.template"));
    spec.at("replicas").at_least(0);
    spec.at("minReadySeconds").at_least(0);
    selector::has_labels(spec.at("selector").required(), template.at("metadata.labels"));
    pod::template(template);
    pod::runs_forever(template);
}

pub fn node(object: Field) {
    let spec = object.at("spec");
    spec.at("podCIDR").spelt(CIDR);
    let taints = spec.at("taints").each(|taint| {
        taint.requires(&["key", "effect"]).at("key").named(Naming::Qualified);
        taint.at("value").named(Naming::LabelValue);
    });
    unique_by(taints.items().map(|taint| (taint, (taint.at("key").text(), taint.at("effect").text()))));
}
