//! Which requests a policy's `matchConstraints`, or a binding's `matchResources`, select.

use plimsoll_core::yaml::Node;

use super::request::AdmissionRequest;
use super::text;

pub struct ResourceMatch<'a> {
    /// The version in which the policy is to see the object.
    pub version: &'a str,
    /// The namespace's labels are not known, and the selector matches because it was taken to have none.
    pub assumes_labels: bool,
}

pub fn matches<'a>(resources: &Node, request: &'a AdmissionRequest<'_>) -> Option<ResourceMatch<'a>> {
    let versions =
        if text(&resources["matchPolicy"]) == "Exact" { &request.versions[..1] } else { &request.versions[..] };
    let version_in = |rules: &Node| {
        versions.iter().find(|version| rules.items().iter().any(|rule| rule_matches(rule, version, request)))
    };
    if version_in(&resources["excludeResourceRules"]).is_some() {
        return None;
    }
    let rules = &resources["resourceRules"];
    let version = if rules.items().is_empty() { versions.first() } else { version_in(rules) }?;

    let mut labels = [Some(request.manifest), request.old].into_iter().flatten().map(|it| &it.metadata()["labels"]);
    if !labels.any(|labels| selects(&resources["objectSelector"], labels)) {
        return None;
    }
    let selector = &resources["namespaceSelector"];
    if request.namespace_labels().is_some_and(|labels| !selects(selector, labels)) {
        return None;
    }
    let is_by_name = |expression: &Node| text(&expression["key"]) == "kubernetes.io/metadata.name";
    let assumes_labels = request.assumes_namespace && !selector["matchExpressions"].items().iter().all(is_by_name);
    Some(ResourceMatch { version: version.as_str(), assumes_labels })
}

fn rule_matches(rule: &Node, version: &str, request: &AdmissionRequest<'_>) -> bool {
    let has = |list: &str, wanted: &str| rule[list].items().iter().any(|item| [wanted, "*"].contains(&text(item)));
    let is_resource = |item: &Node| {
        let (resource, subresource) = text(item).split_once('/').unwrap_or((text(item), ""));
        [request.plural.as_str(), "*"].contains(&resource) && matches!(subresource, "" | "*")
    };
    let is_in_scope = match text(&rule["scope"]) {
        "Cluster" => request.namespace.is_none(),
        "Namespaced" => request.namespace.is_some(),
        _ => true,
    };
    let names = rule["resourceNames"].items();
    is_in_scope
        && has("operations", request.operation())
        && has("apiGroups", request.manifest.group())
        && has("apiVersions", version)
        && rule["resources"].items().iter().any(is_resource)
        && (names.is_empty() || names.iter().any(|name| text(name) == request.manifest.name()))
}

/// Whether a label selector matches. One that is missing or empty matches everything.
pub fn selects(selector: &Node, labels: &Node) -> bool {
    let holds = |expression: &Node| {
        let value = labels.get(text(&expression["key"]));
        let is_listed = value.is_some_and(|value| expression["values"].items().contains(value));
        match text(&expression["operator"]) {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => value.is_some(),
            _ => value.is_none(),
        }
    };
    selector["matchLabels"].fields().all(|(key, wanted)| labels.get(key) == Some(wanted))
        && selector["matchExpressions"].items().iter().all(holds)
}
