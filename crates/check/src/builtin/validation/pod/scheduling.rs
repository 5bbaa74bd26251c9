//! Affinities, tolerations and topology spread.

use std::collections::HashMap;

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use super::PodFields;
use crate::builtin::validation::rules::{unique, unique_by};
use crate::builtin::validation::{Field, selector};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub fn check<'a>(pod: &PodFields<'a>) {
    pod.spec.at("tolerations").each(toleration);
    pod.spec.at("affinity").if_set(|affinity| {
        let nodes = affinity.at("nodeAffinity");
        selector::node_selector(nodes.at(REQUIRED));
        nodes.at(PREFERRED).each(|term| selector::node_selector_term(weighted(term).at("preference")));
        for pods in [affinity.at("podAffinity"), affinity.at("podAntiAffinity")] {
            pods.at(REQUIRED).each(|term| affinity_term(pod, term));
            pods.at(PREFERRED).each(|term| affinity_term(pod, weighted(term).at("podAffinityTerm")));
        }
    });

    let constraints = pod.spec.at("topologySpreadConstraints").each(|constraint| {
        constraint.requires(&["maxSkew", "topologyKey", "whenUnsatisfiable"]).at("maxSkew").at_least(1);
        let domains = constraint.at("minDomains").gated_until(27).at_least(1);
        domains.only_with(constraint.at("whenUnsatisfiable"), &["DoNotSchedule"]);
        for key in ["nodeAffinityPolicy", "nodeTaintsPolicy"] {
            constraint.at(key).gated_until(26);
        }
        let labels = constraint.at("labelSelector");
        selector::label_selector(labels.checked_since(27));
        let keys = label_keys(constraint.at("matchLabelKeys").gated_until(27), labels);
        not_in_selector(keys, labels, |key| !key.since(34) || has_label(pod, key));
    });
    let keys = |item: Field<'a>| (item.at("topologyKey").text(), item.at("whenUnsatisfiable").text());
    unique_by(constraints.items().map(|constraint| (constraint.at("topologyKey"), keys(constraint))));
}

pub fn toleration(toleration: Field) {
    let (key, operator, value) = (toleration.at("key"), toleration.at("operator"), toleration.at("value"));
    if !key.named(Naming::Qualified).is_set() && !operator.is("Exists") && toleration.is_readable() {
        let error = key.error(Code::Required, "is required unless `operator` is Exists");
        key.report_with(operator, error.help("name the taint, or write `operator: Exists` to tolerate all taints"));
    }
    match operator.text() {
        "Exists" => value.only_with(operator, &["Equal"]),
        "Gt" | "Lt" => operator.relaxed_since(35).one_of(&["Equal", "Exists"]),
        _ => value.named(Naming::LabelValue),
    };
    toleration.at("tolerationSeconds").only_with(toleration.at("effect"), &["NoExecute"]);
}

fn weighted(term: Field) -> Field {
    term.at("weight").required().within(1..=100);
    term
}

fn affinity_term<'a>(pod: &PodFields<'a>, term: Field<'a>) {
    let labels = term.at("labelSelector");
    selector::label_selector(labels);
    selector::label_selector(term.at("namespaceSelector"));
    term.at("namespaces").each(|namespace| namespace.named(Naming::Label));
    term.at("topologyKey").required().named(Naming::Qualified);
    let [matching, differing] =
        ["matchLabelKeys", "mismatchLabelKeys"].map(|key| label_keys(term.at(key).gated_until(31), labels));
    not_in_selector(matching, labels, |key| has_label(pod, key));
    let differing = HashMap::<_, _>::from_iter(differing.items().map(|key| (key.text(), key)));
    matching.each(|key| differing.get(key.text()).map(|other| key.excludes(*other)));
}

fn label_keys<'a>(keys: Field<'a>, labels: Field<'a>) -> Field<'a> {
    keys.needs(labels, labels.is_set(), "to be set").each(|key| key.named(Naming::Qualified))
}

/// The server adds a Pod's own value of each key to the selector, and so finds a clash only if the Pod has one.
fn has_label(pod: &PodFields, key: Field) -> bool {
    pod.is_pod && pod.metadata.at("labels").key(key.text()).is_set()
}

fn not_in_selector<'a>(keys: Field<'a>, labels: Field<'a>, clashes_once: impl Fn(Field<'a>) -> bool) {
    keys.if_set(|_| {
        let mut uses = HashMap::<&str, usize>::new();
        let expressions = labels.at("matchExpressions").column("key").map(Field::text);
        for key in labels.at("matchLabels").entries().map(|(key, _)| key).chain(expressions) {
            *uses.entry(key).or_default() += 1;
        }
        unique(keys.items().filter(|key| clashes_once(*key) && key.since(34)));
        for key in keys.items() {
            if uses.get(key.text()).is_some_and(|uses| *uses > 1 || clashes_once(key)) {
                key.refuse(Code::ConflictingFields, "is also in `labelSelector`", "remove it from one of them");
            }
        }
    });
}
