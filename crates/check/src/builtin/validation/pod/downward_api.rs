//! The fields and resources that a Pod can read about itself.

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use crate::builtin::validation::Field;

const FOR_ENV: [&str; 9] = [
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];

const FOR_FILES: [&str; 5] =
    ["metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels", "metadata.annotations"];

const RESOURCES: [&str; 6] = [
    "limits.cpu",
    "limits.memory",
    "limits.ephemeral-storage",
    "requests.cpu",
    "requests.memory",
    "requests.ephemeral-storage",
];

const BYTE_UNITS: [&str; 13] = ["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"];

pub fn field_for_env(reference: Field) {
    let path = reference.at("fieldPath");
    if path.is("status.hostIPs") && !path.since(29) {
        path.relaxed_since(28).refuse(Code::Enum, "needs Kubernetes 1.29 or later", "use status.hostIP");
    }
    // An old name of spec.nodeName.
    field(reference, if path.is("spec.host") { &["spec.host"][..] } else { &FOR_ENV[..] });
}

pub fn field_for_file(reference: Field) {
    field(reference, &FOR_FILES);
}

fn field(reference: Field, allowed: &[&str]) {
    reference.at("apiVersion").one_of(&["v1"]);
    let path = reference.at("fieldPath").required();
    match path.text().strip_suffix("']").and_then(|start| start.split_once("['")) {
        Some(("metadata.labels", key)) => path.named_in_part(Naming::Qualified, key),
        Some(("metadata.annotations", key)) => path.named_in_part(Naming::AnnotationKey, key),
        _ => _ = path.one_of(allowed),
    }
}

pub fn resource(reference: Field) {
    let resource = reference.at("resource").required();
    if !["limits.hugepages-", "requests.hugepages-"].iter().any(|start| resource.text().starts_with(start)) {
        resource.one_of(&RESOURCES);
    }
    let divisor = reference.at("divisor");
    if divisor.quantity().is_some_and(|amount| amount.signum() != 0) {
        divisor.one_of(if resource.text().ends_with(".cpu") { &["1", "1m"][..] } else { &BYTE_UNITS[..] });
    }
}
