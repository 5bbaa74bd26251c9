//! Requests and limits, and the names of resources.

use std::collections::HashSet;

use plimsoll_core::diagnostic::{Advice, Code};
use plimsoll_core::object::{Naming, Quantity};

use super::PodFields;
use crate::builtin::validation::Field;
use crate::builtin::validation::rules::{unique, unique_by};

const OF_CONTAINERS: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

/// A resource that a device plugin or an operator provides, such as `example.com/gpu`.
pub fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/") && !name.starts_with("requests.")
}

/// Whether a request may be below the limit.
pub fn can_overcommit(name: &str) -> bool {
    (!name.contains('/') || name.contains("kubernetes.io/")) && !name.starts_with("hugepages-")
}

/// Each key of the list is one of `known`, or is for huge pages, or has a domain.
pub fn names(list: Field, known: &[&str]) {
    for (name, _) in list.node.fields().filter(|(name, _)| !known.contains(&name.as_str())) {
        let is_open = name.contains('/') || name.trim_start_matches("requests.").starts_with("hugepages-");
        if !is_open || !Naming::Qualified.accepts(name) {
            let help = Advice::spelling(name, known.iter().copied()).unwrap_or_else(|| {
                format!(
                    "use {}, or a name with a domain such as example.com/gpu",
                    known[..known.len().min(6)].join(", ")
                )
                .into()
            });
            list.refuse_key(name, "is not the name of a resource", Some(help));
        }
    }
}

pub fn container_names(list: Field) {
    names(list, &OF_CONTAINERS);
    for (name, _) in list.node.fields().filter(|(name, _)| name.starts_with("requests.")) {
        if !name.contains("kubernetes.io/") {
            list.refuse_key(name, "must not start with `requests.`", None);
        }
    }
}

pub fn whole(amount: Field) {
    if amount.quantity().is_some_and(|amount| (amount.as_f64() * 1000.0).round() % 1000.0 != 0.0) {
        amount.refuse(Code::Bounds, "must be a whole number", "this resource cannot be divided");
    }
}

/// The requests or the limits of a container, or the overhead of a Pod.
pub fn amounts(list: Field) {
    container_names(list);
    for (name, amount) in list.entries() {
        amount.not_negative();
        if is_extended(name) {
            whole(amount);
        } else if let Some((size, total)) = name.strip_prefix("hugepages-").zip(amount.quantity()) {
            let size = size.parse::<Quantity>().map_or(0.0, |size| size.as_f64());
            if size < 1.0 || size.fract() != 0.0 || total.as_f64().ceil() % size != 0.0 {
                amount.refuse(Code::Bounds, "must be a multiple of the page size in its name", "ask for whole pages");
            }
        }
    }
}

/// Huge pages cannot be the only resources in these lists.
pub fn huge_pages_need_cpu_or_memory(lists: &[Field]) {
    let entries = || lists.iter().flat_map(|list| list.entries());
    if let Some((_, pages)) = entries().find(|(name, _)| name.starts_with("hugepages-"))
        && !entries().any(|(name, _)| matches!(name, "cpu" | "memory"))
    {
        pages.refuse(Code::ConflictingFields, "needs `cpu` or `memory` beside it", "request or limit one of them");
    }
}

fn requirements(resources: Field) {
    let (limits, requests) = (resources.at("limits"), resources.at("requests"));
    amounts(limits);
    amounts(requests);
    huge_pages_need_cpu_or_memory(&[limits, requests]);
    for (name, request) in requests.entries() {
        let limit = limits.key(name);
        if !can_overcommit(name) && request.quantity() != limit.quantity() && limits.is_readable() {
            let error = request.invalid(Code::ConflictingFields, "must have an equal limit");
            request.report_with(limit, error.help("this resource cannot be overcommitted, so set only its limit"));
        }
        request.not_above(limit, "the limit");
    }
}

pub fn of_container<'a>(pod: &PodFields<'a>, resources: Field<'a>) {
    requirements(resources);
    let claims = resources.at("claims").gated_until(34).each(|claim| {
        claim.at("name").required().refers_to(&pod.resource_claims, "claim", "add it to the Pod's `resourceClaims`");
        claim.at("request").named(Naming::Label);
    });
    // An entry without a request stands for all the requests of its claim.
    let whole = claims.items().filter(|claim| !claim.at("request").is_set()).map(|claim| claim.at("name").text());
    let whole = HashSet::<&str>::from_iter(whole);
    unique_by(claims.items().map(|claim| {
        let name = claim.at("name").text();
        (claim, (name, if whole.contains(name) { "" } else { claim.at("request").text() }))
    }));
}

pub fn of_pod(pod: &PodFields) {
    let overhead = pod.spec.at("overhead");
    amounts(overhead);
    huge_pages_need_cpu_or_memory(&[overhead]);

    let claims = pod.spec.at("resourceClaims").gated_until(34).each(|claim| {
        let source = if claim.since(31) { claim } else { claim.at("source") };
        let keys = ["resourceClaimName", "resourceClaimTemplateName"];
        source.exactly_one_of(&keys);
        keys.into_iter().for_each(|key| _ = source.at(key).named(Naming::Subdomain));
    });
    unique(claims.column("name").map(|name| name.required().named(Naming::Label)));

    pod.spec.at("resources").gated_until(34).if_set(|resources| {
        requirements(resources);
        resources.at("claims").forbidden("for a whole Pod");
        for list in [resources.at("limits"), resources.at("requests")] {
            let is_known = |name: &str| matches!(name, "cpu" | "memory") || name.starts_with("hugepages-");
            for (name, _) in list.entries().filter(|(name, _)| !is_known(name)) {
                list.refuse_key(name, "is not a resource of a whole Pod", Some("set it on a container".into()));
            }
        }
        for container in pod.spec.at("containers").items() {
            for (name, limit) in container.at("resources.limits").entries() {
                limit.gated_until(34).not_above(resources.at("limits").key(name), "the Pod's limit");
            }
        }
        // A Pod's requests default to what its containers request, which must then fit its limits.
        for list in ["requests", "limits"].into_iter().take(if pod.is_pod { 2 } else { 1 }) {
            for (name, own) in resources.at(list).entries() {
                if own.quantity().is_some_and(|own| own < requested(pod, name)) {
                    own.refuse(Code::ConflictingFields, "is below what the containers request together", "raise it");
                }
            }
        }
    });
}

/// The most that a Pod's containers request at one time.
fn requested(pod: &PodFields, name: &str) -> Quantity {
    let zero = || Quantity::from(0);
    let request = |container: Field| container.at("resources.requests").key(name).quantity().unwrap_or_else(zero);
    let (mut sidecars, mut peak) = (zero(), zero());
    for container in pod.spec.at("initContainers").items() {
        let running = sidecars.plus(&request(container));
        if container.at("restartPolicy").is("Always") {
            sidecars = running.clone();
        }
        peak = peak.max(running);
    }
    peak.max(pod.spec.at("containers").items().fold(sidecars, |sum, container| sum.plus(&request(container))))
}
