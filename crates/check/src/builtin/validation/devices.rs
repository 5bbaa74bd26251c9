//! The kinds of `resource.k8s.io` that people write: device classes, claims and their templates.

use std::collections::HashMap;

use plimsoll_core::object::Naming;

use super::admission::expression;
use super::rules::unique;
use super::spelling::{DRIVER_NAME, IDENTIFIER, Spelling, spelling};
use super::{Field, selector};

const MOST_ITEMS: usize = 32;

const ATTRIBUTE: Spelling = spelling("a domain and an identifier, such as example.com/model", |text| {
    text.split_once('/')
        .is_some_and(|(domain, name)| (DRIVER_NAME.accepts)(domain) && name.len() <= 32 && (IDENTIFIER.accepts)(name))
});

pub fn device_class(object: Field) {
    selectors(object.at("spec"));
    object.at("spec.config").max_items(MOST_ITEMS).each(configuration);
}

pub fn claim_template(object: Field) {
    selector::template_metadata(object.at("spec.metadata"));
    claim(object.at("spec"));
}

pub fn claim(object: Field) {
    let devices = object.at("spec.devices");
    let requests = devices.at("requests").max_items(MOST_ITEMS).each(|request| {
        request.exactly_one_of(&["exactly", "firstAvailable"]).at("exactly").if_set(device_request);
        names(request.at("firstAvailable").max_items(8).each(device_request));
    });
    names(requests);

    let mut all = Vec::new();
    for request in requests.items() {
        let name = request.at("name").text();
        all.extend(request.at("firstAvailable").column("name").map(|part| format!("{name}/{}", part.text())));
        all.push(name.to_owned());
    }
    let known = HashMap::<_, _>::from_iter(all.iter().map(|name| (name.as_str(), ())));
    let [constraints, config] = ["constraints", "config"].map(|key| devices.at(key).max_items(MOST_ITEMS));
    constraints.each(|constraint| {
        constraint.at_least_one_of(&["matchAttribute", "distinctAttribute"]).at("matchAttribute").spelt(ATTRIBUTE)
    });
    config.each(configuration);
    for list in constraints.column("requests").chain(config.column("requests")) {
        list.unique_items().each(|name| name.refers_to(&known, "request", "name one of the claim's `requests`"));
    }
}

fn names(requests: Field) {
    unique(requests.column("name").map(|name| name.required().named(Naming::Label)));
}

fn device_request(request: Field) {
    request.at("deviceClassName").required().named(Naming::Subdomain);
    let mode = request.at("allocationMode").one_of(&["ExactCount", "All"]);
    request.at("count").at_least(1).only_with(mode, &["ExactCount"]);
    request.at("tolerations").each(|toleration| {
        toleration.at("key").named(Naming::Qualified);
        toleration.at("value").named(Naming::LabelValue).only_with(toleration.at("operator"), &["Equal"]);
    });
    selectors(request);
}

fn selectors(owner: Field) {
    let selectors = owner.at("selectors").max_items(MOST_ITEMS);
    selectors
        .column("cel.expression")
        .for_each(|source| expression(source.required().max_length(10 << 10), &["device"]));
}

fn configuration(configuration: Field) {
    configuration.at("opaque").required().requires(&["driver", "parameters"]).at("driver").spelt(DRIVER_NAME);
}
