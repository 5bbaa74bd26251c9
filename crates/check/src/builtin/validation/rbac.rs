//! Roles and their bindings.

use plimsoll_core::object::Naming;

use super::{Field, selector};

const GROUP: &str = "rbac.authorization.k8s.io";

pub fn role(object: Field) {
    object.at("rules").each(|rule| {
        let urls = rule.requires(&["verbs"]).at("nonResourceURLs");
        if !urls.is_set() {
            rule.requires(&["apiGroups", "resources"]);
        } else if object.at("kind").is("Role") {
            urls.forbidden("in a Role, only in a ClusterRole");
        }
        ["apiGroups", "resources", "resourceNames"].into_iter().for_each(|key| _ = urls.excludes(rule.at(key)));
    });
    let aggregation = object.at("aggregationRule").requires(&["clusterRoleSelectors"]);
    aggregation.at("clusterRoleSelectors").each(selector::label_selector);
}

pub fn binding(object: Field) {
    let is_namespaced = object.at("kind").is("RoleBinding");
    let role = object.at("roleRef").required().requires(&["kind", "name"]);
    role.at("apiGroup").one_of(&[GROUP]);
    role.at("kind").one_of(if is_namespaced { &["Role", "ClusterRole"][..] } else { &["ClusterRole"] });
    role.at("name").named(Naming::PathSegment);
    object.at("subjects").each(|subject| {
        let kind = subject.requires(&["kind", "name"]).at("kind").one_of(&["ServiceAccount", "User", "Group"]);
        if kind.is("ServiceAccount") {
            subject.at("name").named(Naming::Subdomain);
            subject.at("apiGroup").forbidden("for a ServiceAccount");
            subject.at("namespace").required_when(!is_namespaced, "for a ServiceAccount in a ClusterRoleBinding");
        } else {
            subject.at("apiGroup").one_of(&[GROUP]);
        }
    });
}
