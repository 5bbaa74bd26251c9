//! A Pod, and the Pod template of any workload.

mod annotations;
mod container;
pub mod downward_api;
mod env;
mod handlers;
pub mod resources;
pub mod scheduling;
mod security;
mod volumes;
mod windows;

use std::collections::HashMap;

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use super::rules::{unique, unique_by};
use super::spelling::{IP, TRIMMED, spelling};
use super::{Field, selector};

/// What the rules for one part of a Pod need to know about the rest.
pub struct PodFields<'a> {
    metadata: Field<'a>,
    spec: Field<'a>,
    /// Whether it is a Pod itself, and not a template.
    is_pod: bool,
    /// By name, each volume and each of a StatefulSet's claim templates.
    volumes: HashMap<&'a str, Field<'a>>,
    claim_templates: Option<Field<'a>>,
    resource_claims: HashMap<&'a str, Field<'a>>,
}

pub fn pod(object: Field) {
    let pod = PodFields { is_pod: true, ..PodFields::new(object, None) };
    pod.check();
    pod.containers().for_each(|container| _ = container.at("image").spelt(TRIMMED));
    let class = pod.spec.at("runtimeClassName");
    pod.spec.at("overhead").needs(class, class.is_set(), "to be set, since the RuntimeClass decides the overhead");
    pod.spec.at("schedulingGates").gated_until(27).excludes(pod.spec.at("nodeName"));
    priority(pod.spec);
}

/// The Priority plugin works the number out from the class, and refuses a Pod that states another.
fn priority(spec: Field) {
    let (priority, class) = (spec.at("priority"), spec.at("priorityClassName"));
    let (priority, expected) = match super::scheduling::system_priority(class.text()) {
        Some(expected) => (priority, expected),
        None if class.is_set() => return,
        None => (priority.doubted("the server refuses this unless its default PriorityClass has this value"), 0),
    };
    if priority.integer().is_some_and(|given| given != expected) {
        let help = "remove it, and choose the priority with `priorityClassName`";
        priority.refuse(Code::ConflictingFields, "is not the value of the Pod's PriorityClass", help);
    }
}

pub fn template(template: Field) {
    PodFields::new(template, None).check();
}

pub fn stateful_template<'a>(template: Field<'a>, claim_templates: Field<'a>) {
    PodFields::new(template, Some(claim_templates)).check();
}

/// The template of a workload that keeps its Pods running.
pub fn runs_forever(template: Field) {
    template.at("spec.restartPolicy").one_of(&["Always"]);
    template.at("spec.activeDeadlineSeconds").forbidden("in a workload that keeps its Pods running");
}

impl<'a> PodFields<'a> {
    fn new(template: Field<'a>, claim_templates: Option<Field<'a>>) -> Self {
        let spec = template.at("spec");
        let by_name = |list: Field<'a>, key: &'static str| list.items().map(move |item| (item.at(key).text(), item));
        let claims = claim_templates.into_iter().flat_map(|templates| by_name(templates, "metadata.name"));
        Self {
            metadata: template.at("metadata"),
            spec,
            is_pod: false,
            volumes: by_name(spec.at("volumes"), "name").chain(claims).collect(),
            claim_templates,
            resource_claims: by_name(spec.at("resourceClaims"), "name").collect(),
        }
    }

    fn containers(&self) -> impl Iterator<Item = Field<'a>> + use<'a> {
        self.spec.at("containers").items().chain(self.spec.at("initContainers").items())
    }

    fn check(&self) {
        let spec = self.spec;
        spec.at("containers").required().each(|container| container::check(self, container, false));
        spec.at("initContainers").each(|container| container::check(self, container, true));
        spec.at("ephemeralContainers").forbidden("in a manifest; `kubectl debug` adds them to a running Pod");
        unique(self.containers().map(|container| container.at("name")));

        for key in ["serviceAccountName", "nodeName", "priorityClassName", "runtimeClassName"] {
            spec.at(key).named(Naming::Subdomain);
        }
        // A StatefulSet overwrites both.
        if self.claim_templates.is_none() {
            spec.at("hostname").named(Naming::Label);
            spec.at("subdomain").named(Naming::Label);
        }
        spec.at("hostnameOverride").gated_until(35).named(Naming::Subdomain).max_length(64);
        spec.at("activeDeadlineSeconds").within(1..=i32::MAX.into());
        selector::labels(spec.at("nodeSelector"));
        spec.at("readinessGates").column("conditionType").for_each(|ty| _ = ty.required().named(Naming::Qualified));
        let gates = spec.at("schedulingGates").gated_until(27);
        unique(gates.column("name").map(|name| name.required().named(Naming::Qualified)));
        spec.at("hostAliases").each(|alias| {
            alias.at("ip").required().spelt(IP);
            alias.at("hostnames").each(|name| name.named(Naming::Subdomain));
        });

        self.host_ports();
        self.dns();
        annotations::check(self);
        resources::of_pod(self);
        scheduling::check(self);
        security::of_pod(self);
        volumes::check(self);
        windows::check(self);
    }

    fn host_ports(&self) {
        let ports = |container: Field<'a>| container.at("ports").items().filter(|port| port.at("hostPort").is_set());
        let keyed = |port: Field<'a>| {
            let number = port.at("hostPort");
            (number, (number.integer(), port.at("protocol").text(), port.at("hostIP").text()))
        };
        let all = self.spec.at("containers").items().flat_map(ports);
        unique_by(all.clone().map(keyed));
        // Init containers run one at a time.
        self.spec.at("initContainers").each(|container| unique_by(ports(container).map(keyed)));
        for port in all.filter(|_| self.spec.at("hostNetwork").is_true()) {
            let (host, own) = (port.at("hostPort"), port.at("containerPort"));
            host.needs(own, host.node == own.node, "to be the same, since the Pod has `hostNetwork`");
        }
    }

    fn dns(&self) {
        let (policy, config) = (self.spec.at("dnsPolicy"), self.spec.at("dnsConfig"));
        let servers = config.at("nameservers").max_items(3).each(|server| server.spelt(IP));
        if policy.is("None") {
            policy.needs(servers, servers.is_set(), "in `dnsConfig` when it is None");
        }
        config.at("options").column("name").for_each(|name| _ = name.required());
        let searches = config.at("searches").max_items(32).each(|search| {
            let name = search.text().strip_suffix('.').unwrap_or(search.text());
            let is_relaxed = |text: &str| {
                let labels = text.strip_suffix('.').unwrap_or(text).split('.');
                let plain = labels.map(|label| label.strip_prefix('_').unwrap_or(label).replace('_', "-"));
                text == "." || (text.len() <= 254 && Naming::Subdomain.accepts(&Vec::from_iter(plain).join(".")))
            };
            search.spelt(spelling("a lower-case DNS name", is_relaxed));
            if !search.since(33) {
                search.relaxed_since(32).named_in_part(Naming::Subdomain, name);
            }
        });
        if searches.items().map(|search| search.text().len() + 1).sum::<usize>() > 2049 {
            searches.refuse(Code::Bounds, "must take at most 2048 characters in all", "search fewer domains");
        }
    }
}
