//! The kinds of `resource.k8s.io` that people write: device classes, claims and their templates.

use std::collections::HashMap;

use plimsoll_core::object::Naming;

use super::Field;
use super::admission::expression;
use super::rules::unique;
use super::spelling::DRIVER_NAME;

const MOST_ITEMS: usize = 32;

pub fn device_class(object: Field) {
    selectors(object.at("spec"));
    object.at("spec.config").max_items(MOST_ITEMS).each(configuration);
}

/// `devices` is the `spec.devices` of a claim.
pub fn claim(devices: Field) {
    let requests = devices.at("requests").max_items(MOST_ITEMS).each(|request| {
        request.exactly_one_of(&["exactly", "firstAvailable"]).at("exactly").if_set(device_request);
        names(request.at("firstAvailable").max_items(8).each(device_request));
    });
    names(requests);

    let known = HashMap::<_, _>::from_iter(requests.column("name").map(|name| (name.text(), ())));
    let [constraints, config] = ["constraints", "config"].map(|key| devices.at(key).max_items(MOST_ITEMS));
    constraints.each(|constraint| constraint.exactly_one_of(&["matchAttribute", "distinctAttribute"]));
    config.each(configuration);
    for list in constraints.column("requests").chain(config.column("requests")) {
        for name in list.unique_items().items().filter(|name| !name.text().contains('/')) {
            name.refers_to(&known, "request", "name one of the claim's `requests`");
        }
    }
}

fn names(requests: Field) {
    unique(requests.column("name").map(|name| name.required().named(Naming::Label)));
}

fn device_request(request: Field) {
    request.at("deviceClassName").required().named(Naming::Subdomain);
    let mode = request.at("allocationMode").one_of(&["ExactCount", "All"]);
    request.at("count").at_least(1).only_with(mode, &["ExactCount"]);
    request.at("tolerations").gated_until(36);
    selectors(request);
}

fn selectors(owner: Field) {
    let selectors = owner.at("selectors").max_items(MOST_ITEMS);
    selectors.column("cel.expression").for_each(|source| expression(source.required().max_length(10 << 10)));
}

fn configuration(configuration: Field) {
    configuration.at("opaque").required().requires(&["driver", "parameters"]).at("driver").spelt(DRIVER_NAME);
}
