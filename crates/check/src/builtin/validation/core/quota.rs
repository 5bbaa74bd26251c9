//! ResourceQuotas and LimitRanges.

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use crate::builtin::validation::pod::resources;
use crate::builtin::validation::rules::unique;
use crate::builtin::validation::{Field, selector};

const COMPUTE: [&str; 6] = ["requests.cpu", "requests.memory", "limits.cpu", "limits.memory", "cpu", "memory"];

const STORAGE: [&str; 4] =
    ["requests.storage", "ephemeral-storage", "requests.ephemeral-storage", "limits.ephemeral-storage"];

const COUNTS: [&str; 9] = [
    "pods",
    "services",
    "services.nodeports",
    "services.loadbalancers",
    "configmaps",
    "secrets",
    "persistentvolumeclaims",
    "replicationcontrollers",
    "resourcequotas",
];

pub fn resource_quota(object: Field) {
    let (spec, hard) = (object.at("spec"), object.at("spec.hard"));
    resources::names(hard, &[&COMPUTE[..], &STORAGE[..], &COUNTS[..]].concat());
    for (name, amount) in hard.entries() {
        amount.not_negative();
        if COUNTS.contains(&name) || resources::is_extended(name) {
            resources::whole(amount);
        }
    }
    let requirements = spec.at("scopeSelector.matchExpressions").each(|requirement| {
        selector::set_requirement(requirement, "scopeName");
        if !requirement.at("scopeName").is_any(&["PriorityClass", "VolumeAttributesClass"]) {
            requirement.at("operator").one_of(&["Exists"]);
        }
    });
    scopes(hard, &Vec::from_iter(spec.at("scopes").items()));
    scopes(hard, &Vec::from_iter(requirements.column("scopeName")));
}

fn scopes<'a>(hard: Field<'a>, scopes: &[Field<'a>]) {
    let find = |name: &str| scopes.iter().copied().find(|scope| scope.is(name));
    for (one, opposite) in [("BestEffort", "NotBestEffort"), ("Terminating", "NotTerminating")] {
        find(opposite).zip(find(one)).into_iter().for_each(|(opposite, one)| _ = opposite.excludes(one));
    }
    let for_pods = [&COMPUTE[..], &["pods"][..]].concat();
    let names = ["BestEffort", "NotBestEffort", "Terminating", "NotTerminating", "PriorityClass"];
    for scope in names.into_iter().chain(["CrossNamespacePodAffinity", "VolumeAttributesClass"]).filter_map(find) {
        let covered = match scope.text() {
            "BestEffort" => &["pods"][..],
            "VolumeAttributesClass" => &["persistentvolumeclaims", "requests.storage"],
            _ => &for_pods,
        };
        for (_, amount) in hard.entries().filter(|(name, _)| !name.contains('/') && !covered.contains(name)) {
            let error = amount.error(Code::ConflictingFields, format_args!("cannot have the scope {}", scope.text()));
            amount.report_with(scope, error.help("move it to a ResourceQuota without that scope"));
        }
    }
}

pub fn limit_range(object: Field) {
    unique(object.at("spec.limits").each(limit).column("type"));
}

fn limit(limit: Field) {
    let ty = limit.at("type").required().named(Naming::Qualified);
    if !ty.text().contains('/') {
        ty.one_of(&["Container", "Pod", "PersistentVolumeClaim"]);
    }
    let keys = ["min", "max", "default", "defaultRequest", "maxLimitRequestRatio"];
    let lists = keys.map(|key| limit.at(key));
    for list in lists {
        match ty.text() {
            "Container" | "Pod" => resources::container_names(list),
            _ => resources::names(list, &[&["storage"][..], &COMPUTE[..], &STORAGE[..], &COUNTS[..]].concat()),
        }
    }
    let [min, max, default, request, ratio] = lists;
    for list in [default, request] {
        list.needs(ty, !ty.is("Pod"), "not to be Pod");
    }
    let needs_storage = ty.is("PersistentVolumeClaim") && !min.at("storage").is_set();
    max.at("storage").required_when(needs_storage, "for claims, unless `min` has it");

    let ascending = [(min, ""), (request, "the default request"), (default, "the default limit"), (max, "the maximum")];
    for (index, (lower, _)) in ascending.into_iter().enumerate() {
        for (name, amount) in lower.entries() {
            ascending[index + 1..].iter().rev().for_each(|(upper, what)| _ = amount.not_above(upper.key(name), what));
        }
    }
    for (name, amount) in request.entries().filter(|(name, _)| !resources::can_overcommit(name)) {
        let limit = default.key(name);
        amount.needs(limit, !limit.is_set() || limit.quantity() == amount.quantity(), "in `default` to be the same");
    }
    for (name, amount) in ratio.entries() {
        let [own, least, most] = [amount, min.key(name), max.key(name)].map(|it| it.quantity().map(|it| it.as_f64()));
        if own.is_some_and(|own| own < 1.0 || least.zip(most).is_some_and(|(least, most)| own > most / least)) {
            amount.report(amount.invalid(Code::Bounds, "must be at least 1, and at most `max` divided by `min`"));
        }
    }
}
