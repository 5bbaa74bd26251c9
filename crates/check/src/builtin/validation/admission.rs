//! Admission webhooks and policies, and APIServices.

use std::collections::HashSet;

use plimsoll_cel::{ErrorKind, Program};
use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;
use url::Url;

use super::rules::unique;
use super::spelling::{IDENTIFIER, Spelling, spelling};
use super::{Field, selector};

const WEBHOOK_NAME: Spelling = spelling("a DNS name of at least three parts, such as check.example.com", |text| {
    Naming::Subdomain.accepts(text) && text.split('.').count() >= 3
});

const WEBHOOK_URL: Spelling = spelling("an https:// URL without a user, a query or a fragment", |text| {
    let rest = text.split_at_checked(8).filter(|(scheme, _)| scheme.eq_ignore_ascii_case("https://"));
    let has_host = rest.is_some_and(|(_, rest)| !rest.starts_with('/') && !rest.starts_with(' '));
    has_host
        && Url::parse(text).is_ok_and(|url| {
            let is_empty = |part: Option<&str>| part.is_none_or(str::is_empty);
            url.username().is_empty() && is_empty(url.query()) && is_empty(url.fragment())
        })
});

const WEBHOOK_PATH: Spelling =
    spelling("a path that starts with `/`, and whose steps are lower-case DNS names", |text| {
        let steps = text.strip_prefix('/').map(|steps| steps.strip_suffix('/').unwrap_or(steps));
        matches!(text, "" | "/")
            || steps.is_some_and(|steps| steps.split('/').all(|step| Naming::Subdomain.accepts(step)))
    });

pub fn webhooks(object: Field) {
    unique(object.at("webhooks").each(webhook).column("name"));
}

fn webhook(webhook: Field) {
    webhook.at("name").required().spelt(WEBHOOK_NAME);
    webhook.at("sideEffects").required().one_of(&["None", "NoneOnDryRun"]);
    webhook.at("reinvocationPolicy").one_of(&["Never", "IfNeeded"]);
    webhook.at("timeoutSeconds").within(1..=30);
    webhook.at("rules").each(rule);
    selectors(webhook);
    let conditions = webhook.at("matchConditions").gated_until(28);
    match_conditions(conditions);
    let names = ["object", "oldObject", "request", "namespaceObject", "authorizer"];
    conditions.column("expression").for_each(|source| expression(source, &names));

    let versions = webhook.at("admissionReviewVersions").required().unique_items();
    if versions.is_set() && !versions.items().any(|version| version.is_any(&["v1", "v1beta1"])) {
        versions.refuse(Code::Enum, "has no version that the server speaks", "add v1");
    }
    versions.each(|version| version.named(Naming::LetterLabel));

    let client = webhook.at("clientConfig").required().exactly_one_of(&["service", "url"]);
    client.at("url").spelt(WEBHOOK_URL);
    let service = client.at("service").requires(&["name", "namespace"]);
    service.at("port").port();
    service.at("path").spelt(WEBHOOK_PATH);
}

fn selectors(owner: Field) {
    selector::label_selector(owner.at("namespaceSelector"));
    selector::label_selector(owner.at("objectSelector"));
}

fn rule(rule: Field) {
    for key in ["operations", "apiGroups", "apiVersions"] {
        rule.at(key).required().wildcard_alone();
    }
    rule.at("apiVersions").each(Field::required);
    rule.at("scope").one_of(&["*", "Cluster", "Namespaced"]);
    rule.at("resourceNames").unique_items().each(|name| name.named(Naming::PathSegment));

    let resources = rule.at("resources").required().each(Field::required);
    let has = |wildcard| resources.items().any(|resource| resource.is(wildcard));
    // The server looks only at the last entry that names no subresource, and at wildcards that come earlier.
    let last_plain = resources.items().filter(|resource| !resource.text().contains('/')).last();
    let mut overlaps = (has("*/*") && resources.count() > 1) || (has("*") && last_plain.is_some_and(|it| !it.is("*")));
    let mut earlier = HashSet::new();
    for (resource, part) in resources.items().filter_map(|resource| resource.text().split_once('/')) {
        overlaps |= earlier.contains(&(resource, "*")) || earlier.contains(&("*", part));
        earlier.insert((resource, part));
    }
    if overlaps {
        resources.refuse(Code::ConflictingFields, "lists what one of its wildcards covers", "remove the narrower item");
    }
}

fn match_conditions(conditions: Field) {
    conditions.max_items(64).column("expression").for_each(|source| _ = source.required());
    unique(conditions.column("name").map(|name| name.required().named(Naming::Qualified)));
}

/// A CEL expression over `names`. The server has functions for admission that we lack, and `cel.bind` declares names.
pub fn expression(source: Field, names: &[&str]) {
    if let Some(error) = source.node.as_str().and_then(|text| Program::over(text, names).err())
        && (error.kind == ErrorKind::Syntax || (error.kind == ErrorKind::Type && !source.text().contains("cel.bind")))
    {
        source.report(error.diagnostic(source.node));
    }
}

fn match_resources(resources: Field) {
    selectors(resources);
    resources.at("resourceRules").each(rule);
    resources.at("excludeResourceRules").each(rule);
}

/// Its expressions are compiled with the rest of admission.
pub fn policy(object: Field) {
    let spec = object.at("spec").required().at_least_one_of(&["validations", "auditAnnotations"]);
    match_resources(spec.at("matchConstraints").required().requires(&["resourceRules"]));
    match_conditions(spec.at("matchConditions"));
    let parameters = spec.at("paramKind").requires(&["apiVersion", "kind"]);
    parameters.at("kind").named(Naming::Kind);
    parameters.at("apiVersion").spelt(spelling("a version, perhaps after a group: example.com/v1", |text| {
        let (group, version) = text.split_once('/').unwrap_or(("", text));
        (group.is_empty() || Naming::Subdomain.accepts(group)) && Naming::LetterLabel.accepts(version)
    }));
    spec.at("variables").each(|variable| {
        variable.at("name").required().spelt(IDENTIFIER);
        variable.at("expression").required();
    });
    spec.at("validations").each(|validation| {
        validation.at("expression").required();
        validation.at("reason").one_of(&["Unauthorized", "Forbidden", "Invalid", "RequestEntityTooLarge"]);
        let is_one_line = |text: &str| !text.trim().is_empty() && !text.trim().contains(['\n', '\r']);
        validation.at("message").spelt(spelling("one line of text", is_one_line));
    });
    let annotations = spec.at("auditAnnotations").max_items(20).each(|annotation| {
        annotation.at("key").required().named(Naming::LabelValue);
        annotation.at("valueExpression").required().max_length(5 << 10);
    });
    unique(annotations.column("key"));
}

pub fn policy_binding(object: Field) {
    let spec = object.at("spec");
    spec.at("policyName").required().named(Naming::Subdomain);
    match_resources(spec.at("matchResources"));
    let actions = spec.at("validationActions").required().unique_items();
    if ["Deny", "Warn"].into_iter().all(|name| actions.items().any(|action| action.is(name))) {
        actions.refuse(Code::ConflictingFields, "has both Deny and Warn", "keep one of them");
    }
    let parameters = spec.at("paramRef").exactly_one_of(&["name", "selector"]).requires(&["parameterNotFoundAction"]);
    parameters.at("name").named(Naming::PathSegment);
    parameters.at("parameterNotFoundAction").one_of(&["Allow", "Deny"]);
    selector::label_selector(parameters.at("selector"));
}

pub fn api_service(object: Field) {
    let spec = object.at("spec");
    let (group, version) = (spec.at("group"), spec.at("version").required().named(Naming::LetterLabel));
    group.required_when(!version.is("v1"), "").named(Naming::Subdomain);
    for name in [object.at("metadata.name"), object.at("metadata.generateName")] {
        if name.is_set() && !name.is(&format!("{}.{}", version.text(), group.text())) && spec.is_readable() {
            name.report_with(group, name.invalid(Code::InvalidName, "must be the version, a dot and the group"));
        }
    }
    spec.at("groupPriorityMinimum").required().within(1..=20000);
    spec.at("versionPriority").required().within(1..=1000);
    let service = spec.at("service").requires(&["name", "namespace"]);
    service.at("port").port();
    let bundle = spec.at("caBundle").needs(service, service.is_set(), "to be set");
    if spec.at("insecureSkipTLSVerify").is_true() {
        spec.at("insecureSkipTLSVerify").needs(service, service.is_set(), "to be set").excludes(bundle);
    }
}
