//! The release's webhooks and admission policies: what they intercept, and what must run for them to answer.

use std::collections::BTreeSet;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{Object, ObjectId, split_api_version};
use plimsoll_core::yaml::Node;
use serde::{Deserialize, Serialize};

use super::Action;
use crate::cluster::{Resource, Status};

const GROUP: &str = "admissionregistration.k8s.io";
const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    Update,
    Delete,
}

impl From<Action> for Verb {
    fn from(action: Action) -> Self {
        match action {
            Action::Create | Action::Recreate => Self::Create,
            Action::Update | Action::Unchanged => Self::Update,
            Action::Delete => Self::Delete,
        }
    }
}

/// One webhook, or one policy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdmissionHook {
    /// What the server calls it in a refusal.
    pub name: Text,
    /// False for one that an earlier release of the run changes.
    pub is_own: bool,
    pub mutates: bool,
    /// The configuration or policy that defines it.
    defined_by: ObjectId,
    /// The release's workloads that serve it.
    pub workloads: Vec<ObjectId>,
    /// A policy's bindings and parameters.
    settings: Vec<ObjectId>,
    /// `rules` or `resourceRules`, with the selectors beside them.
    matcher: Node,
}

impl AdmissionHook {
    /// The hooks that `objects` define.
    pub fn all<'a>(objects: impl Iterator<Item = &'a Object> + Clone) -> Vec<Self> {
        let mut hooks = Vec::new();
        for object in objects.clone().filter(|object| object.group() == GROUP) {
            let hook = |name: &str, matcher: &Node| Self {
                name: name.into(),
                is_own: true,
                mutates: object.kind().starts_with("Mutating"),
                defined_by: object.id(),
                workloads: Vec::new(),
                settings: Vec::new(),
                matcher: matcher.clone(),
            };
            if object.kind().ends_with("Policy") {
                let settings = policy_settings(object, objects.clone());
                hooks.push(Self { settings, ..hook(object.name(), &object.node["spec"]["matchConstraints"]) });
            }
            for webhook in object.node["webhooks"].items() {
                let service = |key| webhook["clientConfig"]["service"][key].as_str().unwrap_or_default();
                let workloads = workloads_behind(service("namespace"), service("name"), objects.clone());
                hooks.push(Self { workloads, ..hook(webhook["name"].as_str().unwrap_or_default(), webhook) });
            }
        }
        hooks
    }

    /// The objects whose change may change the hook's answer.
    pub fn parts(&self) -> impl Iterator<Item = &ObjectId> {
        [&self.defined_by].into_iter().chain(&self.workloads).chain(&self.settings)
    }

    pub fn is_policy(&self) -> bool {
        self.defined_by.kind.ends_with("Policy")
    }

    /// Whether a refusal is this hook's denial, or the failure to call it.
    pub fn is_named_in(&self, status: &Status) -> bool {
        let name = &self.name;
        [format!("webhook \"{name}\""), format!("Policy '{name}'"), format!("policy '{name}'")]
            .iter()
            .any(|phrase| status.message.contains(phrase))
    }

    /// Each group and resource that its rules name, either of which may be `*`.
    pub fn targets(&self) -> BTreeSet<(&str, &str)> {
        let mut targets = BTreeSet::new();
        for rule in self.rules() {
            for group in rule["apiGroups"].items().iter().filter_map(Node::as_str) {
                let resources = rule["resources"].items().iter().filter_map(Node::as_str);
                targets.extend(resources.map(|resource| (group, if resource == "*/*" { "*" } else { resource })));
            }
        }
        targets
    }

    fn rules(&self) -> impl Iterator<Item = &Node> {
        self.matcher["rules"].items().iter().chain(self.matcher["resourceRules"].items())
    }

    /// Whether the hook may see the request. What cannot be told from the manifests counts as a match.
    pub fn intercepts(&self, verb: Verb, resource: &Resource, object: &Object) -> bool {
        let has = |list: &Node, wanted: &str| {
            list.items().iter().filter_map(Node::as_str).any(|item| item == wanted || item == "*" || item == "*/*")
        };
        let verb = match verb {
            Verb::Create => "CREATE",
            Verb::Update => "UPDATE",
            Verb::Delete => "DELETE",
        };
        let by_rule = self.rules().any(|rule| {
            has(&rule["operations"], verb)
                && has(&rule["apiGroups"], split_api_version(&resource.api_version).0)
                && has(&rule["resources"], &resource.plural)
        });
        let labels = &object.metadata()["labels"];
        by_rule
            && may_select(&self.matcher["objectSelector"], |key| Some(labels[key].as_str()))
            && may_select(&self.matcher["namespaceSelector"], |key| {
                object.namespace().filter(|_| key == NAMESPACE_NAME_LABEL).map(Some)
            })
    }
}

/// The workloads among `objects` whose Pods a Service among them selects.
pub fn workloads_behind<'a>(
    namespace: &str,
    service: &str,
    objects: impl Iterator<Item = &'a Object> + Clone,
) -> Vec<ObjectId> {
    let neighbours = objects.filter(|object| object.namespace() == Some(namespace));
    let service = neighbours.clone().find(|object| object.is("", "Service") && object.name() == service);
    let Some(selector) = service.map(|service| &service.node["spec"]["selector"]) else { return Vec::new() };
    let is_selected = |object: &&Object| {
        let labels = match (object.group(), object.kind()) {
            ("apps", _) => &object.node["spec"]["template"]["metadata"]["labels"],
            ("", "Pod") => &object.metadata()["labels"],
            _ => return false,
        };
        selector.fields().next().is_some() && selector.fields().all(|(key, value)| labels[key] == *value)
    };
    neighbours.filter(is_selected).map(Object::id).collect()
}

fn policy_settings<'a>(policy: &Object, objects: impl Iterator<Item = &'a Object> + Clone) -> Vec<ObjectId> {
    let is_binding =
        |object: &&Object| object.group() == GROUP && object.node["spec"]["policyName"].as_str() == Some(policy.name());
    let bindings: Vec<_> = objects.clone().filter(is_binding).collect();
    let is_parameter = |object: &&Object| {
        let names_it = |binding: &&Object| {
            binding.node["spec"]["paramRef"]["name"].as_str().is_none_or(|name| name == object.name())
        };
        policy.node["spec"]["paramKind"]["kind"].as_str() == Some(object.kind()) && bindings.iter().any(names_it)
    };
    bindings.iter().copied().chain(objects.filter(is_parameter)).map(Object::id).collect()
}

/// False only if a label selector surely fails. `label` gives `None` for a label of which nothing is known.
fn may_select<'a>(selector: &Node, label: impl Fn(&str) -> Option<Option<&'a str>>) -> bool {
    let holds = |expression: &Node| {
        let Some(value) = label(expression["key"].as_str().unwrap_or_default()) else { return true };
        let listed = value.is_some() && expression["values"].items().iter().any(|item| item.as_str() == value);
        match expression["operator"].as_str() {
            Some("In") => listed,
            Some("NotIn") => !listed,
            Some("Exists") => value.is_some(),
            _ => value.is_none(),
        }
    };
    selector["matchLabels"].fields().all(|(key, wanted)| label(key).is_none_or(|value| value == wanted.as_str()))
        && selector["matchExpressions"].items().iter().all(holds)
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    fn object(text: &str) -> Object {
        Object::new(parse(text)).unwrap()
    }

    fn hooks() -> Vec<AdmissionHook> {
        let deployment = |name: &str| {
            object(&format!(
                "{{apiVersion: apps/v1, kind: Deployment, metadata: {{namespace: ops, name: {name}}},
                   spec: {{template: {{metadata: {{labels: {{app: {name}, extra: x}}}}}}}}}}"
            ))
        };
        let objects = [
            deployment("operator"),
            deployment("unrelated"),
            object("{apiVersion: v1, kind: Service, metadata: {namespace: ops, name: hook}, spec: {selector: {app: operator}}}"),
            object(
                "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: c},
                  webhooks: [{name: widgets.a.io, clientConfig: {service: {namespace: ops, name: hook}},
                    rules: [{operations: [CREATE], apiGroups: [a.io], resources: [widgets]}],
                    objectSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]},
                    namespaceSelector: {matchLabels: {unknown: x},
                      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [exempt]}]}}]}",
            ),
        ];
        AdmissionHook::all(objects.iter())
    }

    #[test]
    fn a_webhook_is_served_by_what_its_service_selects() {
        assert_eq!(hooks()[0].workloads, [ObjectId::new("apps/v1", "Deployment", Some("ops"), "operator")]);
    }

    #[test]
    fn rules_and_selectors_narrow_a_webhook() {
        let sees = |verb, plural, metadata: &str| {
            let widget = object(&format!("{{apiVersion: a.io/v1, kind: Widget, metadata: {metadata}}}"));
            hooks()[0].intercepts(verb, &Resource::namespaced("a.io/v1", "Widget", plural), &widget)
        };
        assert!(sees(Verb::Create, "widgets", "{namespace: prod}"));
        assert!(!sees(Verb::Update, "widgets", "{namespace: prod}"));
        assert!(!sees(Verb::Create, "gadgets", "{namespace: prod}"));
        assert!(!sees(Verb::Create, "widgets", "{namespace: exempt}"));
        assert!(!sees(Verb::Create, "widgets", "{namespace: prod, labels: {skip: x}}"));
    }
}
