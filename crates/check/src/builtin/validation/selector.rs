//! Labels, and the selectors of Pods and nodes.

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use super::Field;
use crate::schema::metadata;

const SET_OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];

pub fn labels(labels: Field) {
    for (key, value) in labels.entries() {
        if !Naming::Qualified.accepts(key) {
            let refusal = Naming::Qualified.refuse(format_args!("the key `{key}` in {}", labels.path()), key);
            refusal.into_iter().for_each(|refusal| value.report(refusal.at(labels.node.key_span(key))));
        }
        value.named(Naming::LabelValue);
    }
}

/// The metadata in the template of a claim.
pub fn template_metadata(own: Field) {
    metadata::check_labels(own.object().node, &own.path()).into_iter().for_each(|found| own.report(found));
    for (_, field) in own.entries().filter(|(key, _)| !matches!(*key, "labels" | "annotations")) {
        field.forbidden("here, where only labels and annotations are");
    }
}

pub fn label_selector(selector: Field) {
    labels(selector.at("matchLabels"));
    selector.at("matchExpressions").each(|requirement| {
        requirement.at("operator").one_of(&SET_OPERATORS);
        set_requirement(requirement, "key");
        requirement.at("key").named(Naming::Qualified);
        requirement.at("values").each(|value| value.checked_since(27).named(Naming::LabelValue));
    });
}

/// A subject, an operator, and as many values as the operator takes.
pub fn set_requirement(requirement: Field, subject: &str) {
    let (operator, values) = (requirement.requires(&[subject, "operator"]).at("operator"), requirement.at("values"));
    values.required_when(operator.is_any(&["In", "NotIn", "Gt", "Lt"]), "for this operator");
    if operator.is_any(&["Exists", "DoesNotExist"]) {
        values.only_with(operator, &["In", "NotIn"]);
    } else if operator.is_any(&["Gt", "Lt"]) {
        values.max_items(1);
    }
}

pub fn node_selector(selector: Field) {
    selector.requires(&["nodeSelectorTerms"]).at("nodeSelectorTerms").each(|term| {
        node_selector_term(term);
        for values in term.at("matchExpressions").column("values") {
            values.each(|value| value.checked_since(33).named(Naming::LabelValue));
        }
    });
}

pub fn node_selector_term(term: Field) {
    term.at("matchExpressions").each(|requirement| {
        set_requirement(requirement, "key");
        requirement.at("key").named(Naming::Qualified);
    });
    term.at("matchFields").each(|requirement| {
        requirement.at("key").required().one_of(&["metadata.name"]);
        requirement.at("operator").required().one_of(&["In", "NotIn"]);
        requirement.at("values").required().max_items(1).each(|name| name.named(Naming::Subdomain));
    });
}

/// A workload's selector must select the Pods that its template makes.
pub fn selects_template(selector: Field, template: Field) {
    let labels = template.at("metadata.labels");
    has_labels(selector.at("matchLabels"), labels);
    for requirement in selector.at("matchExpressions").items().filter(|it| it.is_readable() && labels.is_readable()) {
        let label = labels.key(requirement.at("key").text());
        let is_listed = requirement.at("values").items().any(|value| value.node == label.node);
        let holds = match requirement.at("operator").text() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => label.is_set(),
            "DoesNotExist" => !label.is_set(),
            _ => true,
        };
        if !holds {
            let error = requirement.error(Code::SelectorMismatch, "does not hold for the labels of the Pod template");
            requirement.report_with(label, error.help(MATCH_THE_SELECTOR));
        }
    }
}

pub fn has_labels(wanted: Field, labels: Field) {
    for (key, value) in wanted.entries().filter(|(key, value)| labels.node[*key] != *value.node) {
        let label = labels.key(key);
        if !value.is_readable() || !labels.is_readable() {
            continue;
        }
        let error = match label.is_set() {
            true => {
                label.invalid(Code::SelectorMismatch, format_args!("must be {}, as in the selector", value.shown()))
            }
            false => label.error(Code::SelectorMismatch, "is missing, but the selector asks for it"),
        };
        label.report_with(value, error.help(MATCH_THE_SELECTOR));
    }
}

const MATCH_THE_SELECTOR: &str = "give the Pods the labels that the selector names; a selector cannot be changed later";
