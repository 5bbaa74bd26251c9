//! The annotations of a Pod that the server reads.

use std::collections::HashMap;

use plimsoll_core::diagnostic::Code;
use plimsoll_core::yaml;

use super::PodFields;
use crate::builtin::validation::Field;
use crate::builtin::validation::spelling::{Spelling, is_relative_path, spelling};

const SECCOMP: Spelling = spelling("runtime/default, unconfined or localhost/PATH", |text| {
    matches!(text, "runtime/default" | "docker/default" | "unconfined")
        || text.strip_prefix("localhost/").is_some_and(is_relative_path)
});

const APP_ARMOR: Spelling = spelling("runtime/default, unconfined or localhost/NAME", |text| {
    matches!(text, "" | "runtime/default" | "unconfined") || text.starts_with("localhost/")
});

const DELETION_COST: Spelling = spelling("a whole number that fits in 32 bits", |text| {
    text.parse::<i32>().is_ok() && (text == "0" || !text.starts_with(['+', '0']))
});

const JSON_LIST: Spelling = spelling("a list in JSON", |text| {
    text.is_empty() || yaml::from_json(text.as_bytes()).is_ok_and(|node| node.is_null() || node.as_list().is_some())
});

pub fn check(pod: &PodFields) {
    let annotations = pod.metadata.at("annotations");
    if !annotations.is_set() {
        return;
    }
    let containers = HashMap::<_, _>::from_iter(pod.containers().map(|it| (it.at("name").text(), it)));
    for (key, value) in annotations.entries() {
        match key.split_once('/').unwrap_or_default() {
            ("controller.kubernetes.io", "pod-deletion-cost") => _ = value.spelt(DELETION_COST),
            ("scheduler.alpha.kubernetes.io", "tolerations") => _ = value.spelt(JSON_LIST),
            ("kubernetes.io", "config.mirror") => {
                value.needs(pod.spec.at("nodeName"), pod.spec.at("nodeName").is_set(), "to be set");
            }
            ("seccomp.security.alpha.kubernetes.io", "pod") => {
                agrees(value.spelt(SECCOMP), pod.spec.at("securityContext.seccompProfile"));
            }
            ("container.seccomp.security.alpha.kubernetes.io", name) => {
                value.spelt(SECCOMP);
                containers.get(name).iter().for_each(|it| agrees(value, it.at("securityContext.seccompProfile")));
            }
            ("container.apparmor.security.beta.kubernetes.io", name) => {
                value.spelt(APP_ARMOR);
                let Some(container) = containers.get(name) else {
                    if pod.spec.at("containers").is_readable() {
                        let help = "end the key with the name of one of the Pod's containers";
                        annotations.refuse_key(key, "names a container that does not exist", Some(help.into()));
                    }
                    continue;
                };
                // A Pod's annotation is copied to its container, where it overrides the Pod's own profile.
                let owners = [*container, pod.spec].into_iter().take(if pod.is_pod { 1 } else { 2 });
                let profile = owners.map(|it| it.at("securityContext.appArmorProfile")).find(|it| it.is_set());
                profile.into_iter().for_each(|profile| agrees(value, profile));
            }
            _ => {}
        }
    }
}

/// An annotation must name the same profile as the field that replaced it.
fn agrees<'a>(annotation: Field<'a>, profile: Field<'a>) {
    let is_same = match profile.at("type").text() {
        "Unconfined" => annotation.is("unconfined"),
        "RuntimeDefault" => annotation.is_any(&["runtime/default", "docker/default"]),
        "Localhost" => annotation.text().strip_prefix("localhost/") == Some(profile.at("localhostProfile").text()),
        _ => true,
    };
    if !is_same {
        let error = annotation.error(Code::ConflictingFields, format_args!("differs from `{}`", profile.name()));
        annotation.report_with(profile, error.help("remove the annotation, which the field has replaced"));
    }
}
