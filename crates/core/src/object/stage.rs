//! The order in which objects are applied.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Object, Path};
use crate::diagnostic::{Code, Diagnostic, Result, Text};

const WAVE: &str = "plimsoll/wave";

/// Release records hold these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Crds,
    Namespaces,
    /// Also RBAC, Services, and the custom resources of other operators.
    Configuration,
    Workloads,
    /// Also admission policies and API services.
    Webhooks,
    CustomResources,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Crds => "CRDs",
            Self::Namespaces => "namespaces",
            Self::Configuration => "configuration",
            Self::Workloads => "workloads",
            Self::Webhooks => "webhooks",
            Self::CustomResources => "custom resources",
        })
    }
}

/// Knows which custom kinds belong to the release's own operator, and so gives each object its place.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    own_groups: BTreeSet<Text>,
}

impl Order {
    /// Takes the release's objects before `--skip-crds` removes any. A group is the release's own if it ships
    /// a CRD or an API service for it, or if one of its roles may write that group's status, as an operator does.
    pub fn new<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut own_groups = BTreeSet::new();
        for object in objects {
            if object.is_crd() || object.is("apiregistration.k8s.io", "APIService") {
                own_groups.extend(object.node["spec"]["group"].as_str().map(Text::from));
            } else if object.group() == "rbac.authorization.k8s.io" {
                let manages = |resource: &str| resource == "*" || resource.ends_with("/status");
                for rule in object.node["rules"].items() {
                    if rule["resources"].items().iter().filter_map(|item| item.as_str()).any(manages) {
                        own_groups
                            .extend(rule["apiGroups"].items().iter().filter_map(|item| item.as_str()).map(Text::from));
                    }
                }
            }
        }
        Self { own_groups }
    }

    pub fn stage(&self, group: &str, kind: &str) -> Stage {
        match (group, kind) {
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Stage::Crds,
            ("", "Namespace") => Stage::Namespaces,
            ("apps" | "batch" | "autoscaling", _) | ("", "Pod" | "ReplicationController") => Stage::Workloads,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Stage::Webhooks,
            _ if !is_built_in_group(group) && self.own_groups.contains(group) => Stage::CustomResources,
            _ => Stage::Configuration,
        }
    }

    /// The wave and the stage. CRDs and namespaces come before every wave, so theirs is `None`.
    pub fn position(&self, object: &Object) -> (Option<i32>, Stage) {
        let stage = self.stage(object.group(), object.kind());
        ((stage > Stage::Namespaces).then(|| object.wave().unwrap_or_default()), stage)
    }

    /// Sorts into apply order. Within a stage, objects stay as written, except that roles precede their bindings.
    pub fn sort(&self, objects: &mut [Object]) {
        objects.sort_by_cached_key(|object| (self.position(object), object.kind().ends_with("Binding")));
    }
}

/// Whether Kubernetes itself serves the group.
pub fn is_built_in_group(group: &str) -> bool {
    const PREFIXES: [&str; 19] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "internal.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "settings",
        "storage",
        "storagemigration",
    ];
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|prefix| PREFIXES.contains(&prefix))
}

impl Object {
    pub fn wave(&self) -> Result<i32> {
        self.annotation(WAVE).map_or(Ok(0), |text| text.trim().parse()).map_err(|_| {
            let error = Diagnostic::error(Code::InvalidWave, format!("{WAVE} must be a whole number"));
            self.blame(
                Path::from_iter(["metadata", "annotations", WAVE]),
                error.help("write it in quotes, as in \"-1\" or \"2\""),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml;

    #[test]
    fn an_operator_comes_between_its_crds_and_its_resources() {
        let mut objects = [
            "{apiVersion: v1, kind: Service, metadata: {annotations: {plimsoll/wave: '1'}}}",
            "{apiVersion: own.io/v1, kind: Widget}",
            "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration}",
            "{apiVersion: apps/v1, kind: Deployment}",
            "{apiVersion: other.io/v1, kind: Certificate}",
            "{apiVersion: v1, kind: Secret, metadata: {annotations: {plimsoll/wave: '-1'}}}",
            "{apiVersion: v1, kind: Namespace, metadata: {annotations: {plimsoll/wave: '5'}}}",
            "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: own.io}}",
        ]
        .map(|text| Object::new(yaml::parse(text)).unwrap());
        Order::new(&objects).sort(&mut objects);
        assert_eq!(
            objects.iter().map(Object::kind).collect::<Vec<_>>().join(" "),
            "CustomResourceDefinition Namespace Secret Certificate Deployment ValidatingWebhookConfiguration Widget Service"
        );
    }
}
