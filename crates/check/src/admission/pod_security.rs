//! Pod Security admission: the level that a Namespace's labels ask for, and what that means for an object in it.

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Severity};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use super::controls::{self, SecurityLevel, SecurityStandard};
use super::text;
use crate::Catalog;

const PREFIX: &str = "pod-security.kubernetes.io";

pub fn check(object: &Object, old: Option<&Object>, catalog: &Catalog, namespace: &str) -> Vec<Diagnostic> {
    let namespace = catalog.admission().namespaces.get(object.namespace().unwrap_or(namespace));
    let Some((namespace, template)) = namespace.zip(template_path(object)) else { return Vec::new() };
    let Some(pod) = object.node.at(&template).filter(|pod| pod["spec"].as_map().is_some()) else { return Vec::new() };
    // The server looks at a Pod again only if an image changes.
    let is_created = object.is("", "Pod") && old.is_none_or(|old| images(&old.node) != images(pod));
    let mut found: Vec<Diagnostic> = Vec::new();
    for mode in ["enforce", "warn"] {
        let label = |suffix: &str| text(&namespace.metadata()["labels"][&format!("{PREFIX}/{mode}{suffix}")]);
        let (name, server) = (label(""), catalog.version().minor);
        let level = match name {
            "baseline" => SecurityLevel::Baseline,
            "restricted" => SecurityLevel::Restricted,
            _ => continue,
        };
        let pinned = label("-version").strip_prefix("v1.").and_then(|minor| minor.parse().ok());
        let standard = SecurityStandard { level, minor: pinned.unwrap_or(server).min(server), server };
        let (severity, verdict) = match mode {
            "enforce" if is_created => (Severity::Error, "refuses it"),
            "enforce" if object.is("", "Pod") => (Severity::Warning, "would refuse a new Pod"),
            "enforce" => (Severity::Warning, "will refuse its Pods"),
            _ => (Severity::Warning, "warns of it"),
        };
        let enforced = Vec::from_iter(found.iter().map(|it| it.field.clone()));
        for violation in controls::violations(pod, standard) {
            let field = template.concat(&violation.field);
            if !enforced.contains(&Some(field.clone())) {
                let message = format!("Pod Security {verdict}: {field} {}", violation.requirement);
                let note = format!("namespace {} has the label {PREFIX}/{mode}={name}", namespace.name());
                let diagnostic = Diagnostic::new(severity, Code::PodSecurity, message).note(note);
                found.push(diagnostic.field(field).maybe_help(violation.help));
            }
        }
    }
    found
}

/// Where the object has a Pod's `metadata` and `spec`.
fn template_path(object: &Object) -> Option<Path> {
    Some(Path::parse(match (object.group(), object.kind()) {
        ("", "Pod") => "",
        ("", "PodTemplate") => "template",
        ("", "ReplicationController") | ("batch", "Job") => "spec.template",
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet") => "spec.template",
        ("batch", "CronJob") => "spec.jobTemplate.spec.template",
        _ => return None,
    }))
}

fn images(pod: &Node) -> Vec<&Node> {
    let containers = ["initContainers", "containers"].into_iter().flat_map(|list| pod["spec"][list].items());
    containers.map(|container| &container["image"]).collect()
}
