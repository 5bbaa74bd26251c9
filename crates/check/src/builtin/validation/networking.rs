//! Ingresses, their classes, NetworkPolicies and EndpointSlices.

use std::net::IpAddr;

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use super::rules::{unique, unique_by};
use super::spelling::{CIDR, DOMAIN_PATH, PORT_NAME, ROUTABLE_IP, Spelling, cidr, ip, spelling};
use super::{Field, selector};

const URL_PATH: Spelling = spelling("a path that starts with `/`, without `//`, `/./`, `/../` or `%2F`", |text| {
    let is_clean = !["//", "/./", "/../", "%2f", "%2F"].iter().any(|part| text.contains(part));
    text.starts_with('/') && is_clean && !text.ends_with("/.") && !text.ends_with("/..")
});

pub fn ingress(object: Field) {
    let spec = object.at("spec").required().at_least_one_of(&["rules", "defaultBackend"]);
    let class = spec.at("ingressClassName").named(Naming::Subdomain);
    let annotation = object.at("metadata.annotations").key("kubernetes.io/ingress.class");
    class.needs(annotation, !annotation.is_set() || annotation.node == class.node, "to be the same, or absent");
    spec.at("defaultBackend").if_set(backend);
    spec.at("tls").each(|tls| {
        tls.at("hosts").each(host);
        tls.at("secretName").named(Naming::Subdomain);
    });
    spec.at("rules").each(|rule| {
        rule.at("host").if_set(host).spelt(spelling("a DNS name, not an IP address", |text| ip(text).is_none()));
        rule.at("http").requires(&["paths"]).at("paths").each(|route| {
            let path = route.at("path");
            match route.at("pathType").required().text() {
                "Exact" | "Prefix" => path.required().spelt(URL_PATH),
                _ => path.spelt(spelling("a path that starts with `/`", |text| text.starts_with('/'))),
            };
            route.at("backend").required().if_set(backend);
        });
    });
}

fn host(host: Field) {
    let name = host.text().strip_prefix("*.").unwrap_or(host.text());
    if !Naming::Subdomain.accepts(name) || host.text().len() > 253 {
        let help = "write only the name, such as app.example.com or *.example.com, with no scheme, port or path";
        host.refuse(Code::InvalidName, "must be a lower-case DNS name", help);
    }
}

fn backend(backend: Field) {
    backend.exactly_one_of(&["service", "resource"]).at("resource").if_set(typed_reference);
    backend.at("service").if_set(|service| {
        let name = service.at("name").required().named(Naming::Label);
        if !name.since(36) {
            name.relaxed_since(34).named(Naming::LetterLabel);
        }
        let port = service.at("port").required().exactly_one_of(&["number", "name"]);
        port.at("number").port();
        port.at("name").spelt(PORT_NAME);
    });
}

fn typed_reference(reference: Field) {
    reference.at("apiGroup").named(Naming::Subdomain);
    reference.at("kind").required().named(Naming::PathSegment);
    reference.at("name").required().named(Naming::PathSegment);
}

pub fn ingress_class(object: Field) {
    object.at("spec.controller").required().spelt(DOMAIN_PATH).max_length(250);
    object.at("spec.parameters").if_set(|parameters| {
        typed_reference(parameters);
        let scope = parameters.at("scope").one_of(&["Cluster", "Namespace"]);
        parameters.at("namespace").set_exactly_with(scope, "Namespace").named(Naming::Label);
    });
}

pub fn network_policy(object: Field) {
    let spec = object.at("spec");
    selector::label_selector(spec.at("podSelector"));
    spec.at("policyTypes").max_items(2);
    for (direction, peers) in [("ingress", "from"), ("egress", "to")] {
        spec.at(direction).each(|rule| {
            rule.at(peers).each(peer);
            rule.at("ports").each(|range| {
                let (first, last) = (range.at("port").port_or_name(), range.at("endPort").port());
                last.needs(first, first.integer().is_some(), "to be a number");
                first.not_above(last, "`endPort`");
            });
        });
    }
}

fn peer(peer: Field) {
    let block = peer.at_least_one_of(&["podSelector", "namespaceSelector", "ipBlock"]).at("ipBlock");
    for labels in [peer.at("podSelector"), peer.at("namespaceSelector")] {
        selector::label_selector(labels.excludes(block));
    }
    let whole = block.requires(&["cidr"]).at("cidr").spelt(CIDR);
    block.at("except").each(|part| {
        let networks = cidr(whole.text()).zip(cidr(part.spelt(CIDR).text()));
        part.needs(whole, networks.is_none_or(|(whole, part)| is_inside(part, whole)), "to be a network around it");
    });
}

fn is_inside((part, longer): (IpAddr, u32), (whole, prefix): (IpAddr, u32)) -> bool {
    let bits = |address| match address {
        IpAddr::V4(address) => u128::from(address.to_bits()) << 96,
        IpAddr::V6(address) => address.to_bits(),
    };
    longer > prefix && part.is_ipv4() == whole.is_ipv4() && (bits(part) ^ bits(whole)).leading_zeros() >= prefix
}

pub fn endpoint_slice(object: Field) {
    let form = match object.at("addressType").required().text() {
        "IPv4" => spelling("an IPv4 address", |text| ip(text).is_some_and(|ip| ip.is_ipv4())),
        "IPv6" => spelling("an IPv6 address", |text| ip(text).is_some_and(|ip| ip.is_ipv6())),
        _ => spelling("a DNS name with a dot in it", |text| {
            let name = text.strip_suffix('.').unwrap_or(text);
            name.contains('.') && name.len() <= 253 && name.split('.').all(|label| Naming::Label.accepts(label))
        }),
    };
    object.at("endpoints").max_items(1000).each(|endpoint| {
        for address in endpoint.at("addresses").required().max_items(100).items() {
            if ip(address.spelt(form).text()).is_some() && !object.at("addressType").is("FQDN") {
                address.spelt(ROUTABLE_IP);
            }
        }
        endpoint.at("hostname").named(Naming::Label);
        endpoint.at("nodeName").named(Naming::Subdomain);
        let zones = endpoint.at("hints.forZones").max_items(8).column("name");
        unique_by(zones.map(|name| (name.named(Naming::LabelValue), name.text())));
        let nodes = endpoint.at("hints.forNodes").gated_until(34).max_items(8).column("name");
        unique(nodes.map(|name| name.required().named(Naming::Subdomain)));
    });
    let ports = object.at("ports").each(|port| port.at("appProtocol").named(Naming::Qualified));
    unique_by(ports.column("name").map(|name| (name.named(Naming::Label), name.text())));
}
