//! Services and their Endpoints.

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use crate::builtin::validation::rules::{unique, unique_by};
use crate::builtin::validation::spelling::{CIDR, IP, ROUTABLE_IP, Spelling, cidr, ip, spelling};
use crate::builtin::validation::{CLUSTER_DECIDES, Field, selector};

const PADDED_CIDR: Spelling = spelling(CIDR.expected, |text| cidr(text.trim()).is_some());

const CIDR_LIST: Spelling = spelling("networks such as 192.0.2.0/24, with commas between them", |text| {
    text.trim().is_empty() || text.split(',').all(PADDED_CIDR.accepts)
});

pub fn service(object: Field) {
    let (spec, ty) = (object.at("spec"), object.at("spec.type"));
    let name = [object.at("metadata.name"), object.at("metadata.generateName")];
    for name in name.into_iter().filter(|name| name.text().starts_with(|c: char| c.is_ascii_digit())) {
        if !name.since(36) {
            name.relaxed_since(34).refuse(Code::InvalidName, "must start with a letter", "put a letter first");
        }
    }
    selector::labels(spec.at("selector"));
    spec.at("externalIPs").each(|address| address.spelt(ROUTABLE_IP));
    spec.at("sessionAffinityConfig.clientIP.timeoutSeconds").within(1..=86400);
    ports(spec);
    addresses(spec);

    let annotations = object.at("metadata.annotations");
    let hints = annotations.key("service.kubernetes.io/topology-aware-hints");
    let mode = annotations.key("service.kubernetes.io/topology-mode").checked_since(27);
    mode.needs(hints, !hints.is_set() || hints.node == mode.node, "to be the same");
    let distribution = spec.at("trafficDistribution").gated_until(31);
    if !distribution.one_of(&["PreferClose", "PreferSameZone", "PreferSameNode"]).since(34) {
        distribution.relaxed_since(33).one_of(&["PreferClose"]);
    }

    // A type that is misspelt has been reported, and these would only repeat that.
    if !ty.is_any(&["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"]) {
        return;
    }
    let ranges = match spec.at("loadBalancerSourceRanges") {
        ranges if ranges.is_set() => ranges.each(|range| range.spelt(PADDED_CIDR)),
        _ => annotations.key("service.beta.kubernetes.io/load-balancer-source-ranges").spelt(CIDR_LIST),
    };
    let (class, health_port) = (spec.at("loadBalancerClass").named(Naming::Qualified), spec.at("healthCheckNodePort"));
    for field in [ranges, class, health_port, spec.at("allocateLoadBalancerNodePorts")] {
        field.only_with(ty, &["LoadBalancer"]);
    }
    let policy = spec.at("externalTrafficPolicy");
    node_port(health_port.port().only_with(policy, &["Local"]));
    if !(ty.is("ClusterIP") && spec.at("externalIPs").is_set()) {
        policy.only_with(ty, &["NodePort", "LoadBalancer"]);
    }
}

fn ports(spec: Field) {
    let (ty, ports) = (spec.at("type"), spec.at("ports"));
    let is_portless = ty.is("ExternalName") || spec.at("clusterIP").is("None");
    ports.required_when(!is_portless, "unless the Service is headless or an ExternalName");
    named_ports(ports);
    ports.each(|port| {
        port.at("targetPort").port_or_name();
        if port.at("port").integer() == Some(10250) && !port.since(33) {
            port.at("port").needs(ty, !ty.is("LoadBalancer"), "not to be LoadBalancer, since it is the kubelet's port");
        }
        node_port(port.at("nodePort").needs(ty, !ty.is("ClusterIP"), "to be NodePort or LoadBalancer"));
    });
    for key in ["port", "nodePort"] {
        let numbers = ports.items().map(|port| (port.at(key), port.at("protocol").text()));
        unique_by(numbers.filter_map(|(number, protocol)| Some((number, (number.integer()?, protocol)))));
    }
    unique(ports.column("name"));
}

fn node_port(port: Field) {
    // The default of --service-node-port-range.
    port.doubted(CLUSTER_DECIDES).within(30000..=32767);
}

fn named_ports(ports: Field) {
    ports.each(|port| {
        port.at("name").required_when(ports.count() > 1, "when there are several ports").named(Naming::Label);
        port.at("port").required().port();
        port.at("appProtocol").named(Naming::Qualified);
    });
}

fn addresses(spec: Field) {
    let keys = ["type", "clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"];
    let [ty, first, all, families, policy] = keys.map(|key| spec.at(key));
    if ty.is("ExternalName") {
        let name = spec.at("externalName").set_exactly_with(ty, "ExternalName");
        name.if_set(|_| name.named_in_part(Naming::Subdomain, name.text().strip_suffix('.').unwrap_or(name.text())));
        [first, all, families, policy]
            .into_iter()
            .for_each(|field| _ = field.needs(ty, false, "not to be ExternalName"));
        return;
    }
    if first.is("None") {
        first.needs(ty, !ty.is_any(&["NodePort", "LoadBalancer"]), "to be ClusterIP when it is None");
        all.max_items(1);
    } else {
        first.spelt(IP);
        all.max_items(2).each(|address| address.spelt(IP));
        unique_by(all.items().filter_map(|address| Some((address, ip(address.text())?.is_ipv4()))));
    }
    all.needs(first, all.node.items().first() == Some(first.node), "to be its first item");

    families.unique_items();
    // A headless Service without a selector has both families by default.
    let is_single = policy.is("SingleStack") || !policy.is_set() && (spec.at("selector").is_set() || !first.is("None"));
    for list in [all, families].into_iter().filter(|list| list.count() > 1) {
        list.needs(policy, !is_single, "to be PreferDualStack or RequireDualStack for two items");
    }
    for (address, family) in [first].into_iter().chain(all.items().skip(1)).zip(families.items()) {
        if let Some(own) = ip(address.text()).map(|ip| if ip.is_ipv4() { "IPv4" } else { "IPv6" }) {
            address.only_with(family, &[own]);
        }
    }
}

pub fn endpoints(object: Field) {
    object.at("subsets").each(|subset| {
        named_ports(subset.at_least_one_of(&["addresses", "notReadyAddresses"]).at("ports"));
        for address in subset.at("addresses").items().chain(subset.at("notReadyAddresses").items()) {
            address.at("ip").required().spelt(ROUTABLE_IP);
            address.at("hostname").named(Naming::Label);
            address.at("nodeName").named(Naming::Subdomain);
        }
    });
}
