//! FlowSchemas and PriorityLevelConfigurations.

use plimsoll_core::object::Naming;

use super::Field;
use super::spelling::{Spelling, spelling};

const VERBS: [&str; 10] =
    ["*", "get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "proxy"];

const URL_PATH: Spelling =
    spelling("`*`, or a path that starts with `/` and has a `*` only as its last step", |text| {
        let start = if text.ends_with("/*") { text.trim_end_matches('*') } else { text };
        text == "*" || (start.starts_with('/') && !start.contains([' ', '*']) && !start.contains("//"))
    });

pub fn flow_schema(object: Field) {
    let spec = object.at("spec");
    let is_exempt = object.at("metadata.name").is("exempt");
    spec.at("matchingPrecedence").within(if is_exempt { 1 } else { 2 }..=10000);
    spec.at("priorityLevelConfiguration.name").required().named(Naming::Subdomain);
    spec.at("distinguisherMethod").requires(&["type"]).at("type").one_of(&["ByUser", "ByNamespace"]);
    spec.at("rules").each(|rule| {
        rule.at_least_one_of(&["resourceRules", "nonResourceRules"]).at("subjects").required().each(subject);
        rule.at("nonResourceRules").each(|rule| {
            verbs(rule);
            rule.at("nonResourceURLs").required().wildcard_alone().each(|path| path.spelt(URL_PATH));
        });
        rule.at("resourceRules").each(|rule| {
            verbs(rule);
            rule.at("apiGroups").required().wildcard_alone();
            rule.at("resources").required().wildcard_alone();
            let namespaces = rule.at_least_one_of(&["namespaces", "clusterScope"]).at("namespaces").wildcard_alone();
            namespaces.items().filter(|name| !name.is("*")).for_each(|name| _ = name.named(Naming::Label));
        });
    });
}

fn verbs(rule: Field) {
    rule.at("verbs").required().wildcard_alone().each(|verb| verb.one_of(&VERBS));
}

fn subject(subject: Field) {
    let kind = subject.at("kind").required().one_of(&["ServiceAccount", "User", "Group"]);
    for (key, name) in [("serviceAccount", "ServiceAccount"), ("user", "User"), ("group", "Group")] {
        subject.at(key).set_exactly_with(kind, name).requires(&["name"]);
    }
    let account = subject.at("serviceAccount").requires(&["namespace"]);
    account.at("namespace").named(Naming::Label);
    if !account.at("name").is("*") {
        account.at("name").named(Naming::Subdomain);
    }
}

pub fn priority_level(object: Field) {
    let spec = object.at("spec");
    let ty = spec.at("type").required();
    ty.one_of(if object.at("metadata.name").is("exempt") { &["Exempt"] } else { &["Limited"] });
    spec.at("exempt").only_with(ty, &["Exempt"]);
    spec.at("limited").set_exactly_with(ty, "Limited").if_set(|limited| {
        limited.at("nominalConcurrencyShares").at_least(0);
        limited.at("lendablePercent").within(0..=100);
        limited.at("borrowingLimitPercent").at_least(0);
        let response = limited.at("limitResponse.type").required().one_of(&["Queue", "Reject"]);
        let queuing = limited.at("limitResponse.queuing").set_exactly_with(response, "Queue");
        queuing.at("queueLengthLimit").at_least(1);
        let queues = queuing.at("queues").within(1..=10_000_000);
        let hand = queuing.at("handSize").at_least(1).not_above(queues, "`queues`");
        let bits = queues.integer().zip(hand.integer()).map(|(queues, hand)| (queues as f64).log2() * hand as f64);
        hand.needs(queues, bits.is_none_or(|bits| bits <= 60.0), "to be lower: a hand must fit in 60 bits");
    });
}
