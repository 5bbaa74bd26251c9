//! Two schemas, compared field by field.

use plimsoll_core::diagnostic::{Path, Span, count};
use plimsoll_core::yaml::Node;

use super::{
    Aspect, ChangeKind, CrdChange, Risk, change_kind, is_true, is_unset, past_tense, same, shorten, transition,
};
use crate::schema::OBJECT_FIELDS;

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const EMBEDDED: &str = "x-kubernetes-embedded-resource";
const RULES: &str = "x-kubernetes-validations";
const LOWER_BOUNDS: [&str; 4] = ["minimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 4] = ["maximum", "maxLength", "maxItems", "maxProperties"];
/// Keywords of which any new value may refuse an object.
const RESTRICTIONS: [&str; 6] =
    ["pattern", "format", "multipleOf", "exclusiveMinimum", "exclusiveMaximum", "uniqueItems"];
const COMBINATORS: [&str; 4] = ["allOf", "anyOf", "oneOf", "not"];
const PROSE: [&str; 4] = ["description", "title", "example", "externalDocs"];

pub fn compare(old: &Node, new: &Node) -> Vec<CrdChange> {
    let mut walk = Walk::default();
    walk.schema(old, new);
    if walk.reworded > 0 {
        let detail = format!("{} changed", count(walk.reworded, "description"));
        walk.changes.push(CrdChange::new(Aspect::Other, ChangeKind::Changed, Risk::Safe, detail));
    }
    walk.changes
}

#[derive(Default)]
struct Walk {
    path: Path,
    /// Where the schema at `path` is written.
    span: Option<Span>,
    changes: Vec<CrdChange>,
    reworded: usize,
}

impl Walk {
    fn report(&mut self, at: &Node, aspect: Aspect, effect: ChangeKind, risk: Risk, detail: impl Into<String>) {
        let field = (!self.path.is_root()).then(|| self.path.to_string().replace(".*", "[*]"));
        let span = at.span().filter(|_| !at.is_container()).or(self.span.as_ref()).cloned();
        self.changes.push(CrdChange { field, span, ..CrdChange::new(aspect, effect, risk, detail) });
    }

    fn keyword(&mut self, key: &str, old: &Node, new: &Node, aspect: Aspect, risk: Risk) {
        self.report(&new[key], aspect, ChangeKind::Changed, risk, transition(key, &old[key], &new[key]));
    }

    fn inside(&mut self, step: &str, span: Option<&Span>, visit: impl FnOnce(&mut Self)) {
        let outer = self.span.clone();
        self.span = span.cloned().or(self.span.take());
        self.path.push(step);
        visit(self);
        self.path.pop();
        self.span = outer;
    }

    fn schema(&mut self, old: &Node, new: &Node) {
        if old == new {
            return;
        }
        self.reworded += usize::from(PROSE.iter().any(|key| !same(&old[key], &new[key])));
        let (before, after) = (type_of(old), type_of(new));
        if before != after {
            let widens =
                matches!((before, after), (_, "any") | ("integer", "number") | ("integer" | "string", "int-or-string"));
            let risk = if widens { Risk::Safe } else { Risk::Loses };
            self.report(&new["type"], Aspect::Type, ChangeKind::Changed, risk, format!("type {before} → {after}"));
            if !widens {
                return;
            }
        }
        self.pruning(old, new);
        self.constraints(old, new);
        self.enumeration(old, new);
        self.required(old, new);
        self.merging(old, new);
        self.rules(old, new);
        if old["default"] != new["default"] {
            self.keyword("default", old, new, Aspect::Default, Risk::Behaviour);
        }
        self.properties(old, new);
        self.elements(old, new);
    }

    fn pruning(&mut self, old: &Node, new: &Node) {
        let switches = [
            (PRESERVE, "unknown fields are now kept", "unknown fields are no longer kept"),
            ("nullable", "null is now kept", "null is no longer kept"),
        ];
        for (key, on, off) in switches {
            match (is_true(&old[key]), is_true(&new[key])) {
                (false, true) => self.report(&new[key], Aspect::Type, ChangeKind::Changed, Risk::Safe, on),
                (true, false) => self.report(&new[key], Aspect::Type, ChangeKind::Changed, Risk::Loses, off),
                _ => {}
            }
        }
        // Turning it on prunes unknown metadata, and turning it off prunes all of it.
        if !same(&old[EMBEDDED], &new[EMBEDDED]) {
            self.keyword(EMBEDDED, old, new, Aspect::Type, Risk::Loses);
        }
    }

    fn constraints(&mut self, old: &Node, new: &Node) {
        let risk = |tightens| if tightens { Risk::Invalidates } else { Risk::Safe };
        for key in LOWER_BOUNDS.into_iter().chain(UPPER_BOUNDS).filter(|key| old[key] != new[key]) {
            let tightens = match (old[key].as_f64(), new[key].as_f64()) {
                (Some(before), Some(after)) if LOWER_BOUNDS.contains(&key) => after >= before,
                (Some(before), Some(after)) => after <= before,
                (_, after) => after.is_some(),
            };
            self.keyword(key, old, new, Aspect::Constraint, risk(tightens));
        }
        for key in RESTRICTIONS.into_iter().filter(|key| !same(&old[key], &new[key])) {
            self.keyword(key, old, new, Aspect::Constraint, risk(!is_unset(&new[key])));
        }
        for key in COMBINATORS.into_iter().filter(|key| !same(&old[key], &new[key])) {
            // Generators spell out int-or-string with an anyOf, which adds nothing.
            let spelt_out =
                key == "anyOf" && type_of(new) == "int-or-string" && is_unset(&old[key]) && only_types(&new[key]);
            if !spelt_out {
                let detail = format!("{key} {}", past_tense(change_kind(&old[key], &new[key])));
                self.report(&new[key], Aspect::Constraint, ChangeKind::Changed, risk(!is_unset(&new[key])), detail);
            }
        }
    }

    fn enumeration(&mut self, old: &Node, new: &Node) {
        let (before, after) = (old["enum"].items(), new["enum"].items());
        if before.is_empty() != after.is_empty() {
            let risk = if after.is_empty() { Risk::Safe } else { Risk::Invalidates };
            return self.keyword("enum", old, new, Aspect::Constraint, risk);
        }
        for (values, others, risk, verb) in
            [(before, after, Risk::Invalidates, "no longer"), (after, before, Risk::Safe, "now")]
        {
            let values: Vec<_> = values.iter().filter(|value| !others.contains(value)).map(Node::to_string).collect();
            if !values.is_empty() {
                let detail = format!("{verb} allows {}", shorten(&values.join(", ")));
                self.report(&new["enum"], Aspect::Constraint, ChangeKind::Changed, risk, detail);
            }
        }
    }

    fn required(&mut self, old: &Node, new: &Node) {
        let (before, after) = (old["required"].items(), new["required"].items());
        for name in after.iter().filter(|name| !before.contains(name)) {
            let key = name.as_str().unwrap_or_default();
            let risk = if new["properties"][key]["default"].is_null() { Risk::Invalidates } else { Risk::Safe };
            self.inside(key, None, |walk| {
                walk.report(name, Aspect::Constraint, ChangeKind::Changed, risk, "now required")
            });
        }
        for key in before.iter().filter(|name| !after.contains(name)).filter_map(Node::as_str) {
            // The removal of the field is reported already.
            if new["properties"].get(key).is_some() || old["properties"].get(key).is_none() {
                self.inside(key, new["properties"].key_span(key), |walk| {
                    walk.report(new, Aspect::Constraint, ChangeKind::Changed, Risk::Safe, "no longer required");
                });
            }
        }
    }

    /// How server-side apply merges the field. Sets and keyed lists also refuse duplicates.
    fn merging(&mut self, old: &Node, new: &Node) {
        for (key, implied) in [("x-kubernetes-list-type", "atomic"), ("x-kubernetes-map-type", "granular")] {
            let (before, after) = (old[key].as_str().unwrap_or(implied), new[key].as_str().unwrap_or(implied));
            if before != after {
                let risk = if matches!(after, "set" | "map") { Risk::Invalidates } else { Risk::Behaviour };
                self.report(
                    &new[key],
                    Aspect::Constraint,
                    ChangeKind::Changed,
                    risk,
                    format!("{key} {before} → {after}"),
                );
            }
        }
        let key = "x-kubernetes-list-map-keys";
        if change_kind(&old[key], &new[key]) == ChangeKind::Changed && old[key] != new[key] {
            self.keyword(key, old, new, Aspect::Constraint, Risk::Invalidates);
        }
    }

    fn rules(&mut self, old: &Node, new: &Node) {
        let find = |rules: &'_ Node, rule: &Node| {
            let same_rule = |other: &&Node| {
                other["rule"] == rule["rule"] && same(&other["optionalOldSelf"], &rule["optionalOldSelf"])
            };
            rules.items().iter().find(same_rule).map(|other| other == rule)
        };
        let text = |rule: &Node| shorten(rule["rule"].as_str().unwrap_or_default());
        for rule in old[RULES].items().iter().filter(|rule| find(&new[RULES], rule).is_none()) {
            self.report(
                &new[RULES],
                Aspect::Rule,
                ChangeKind::Removed,
                Risk::Safe,
                format!("rule `{}` removed", text(rule)),
            );
        }
        for rule in new[RULES].items() {
            match find(&old[RULES], rule) {
                Some(identical) => self.reworded += usize::from(!identical),
                None => {
                    let detail = format!("rule `{}` added", text(rule));
                    self.report(&rule["rule"], Aspect::Rule, ChangeKind::Added, Risk::Invalidates, detail);
                }
            }
        }
    }

    fn properties(&mut self, old: &Node, new: &Node) {
        let (before, after) = (&old["properties"], &new["properties"]);
        // The server keeps these whether or not the schema lists them.
        let is_resource = self.path.is_root() || (is_true(&old[EMBEDDED]) && is_true(&new[EMBEDDED]));
        let implicit = |key: &str| is_resource && OBJECT_FIELDS.contains(&key);
        for (key, field) in after.fields() {
            self.inside(key, after.key_span(key), |walk| match before.get(key).or(map_values(old)) {
                Some(earlier) => walk.schema(earlier, field),
                None if implicit(key) => walk.schema(&Node::map([("type", field["type"].clone())]), field),
                None if keeps_any_key(old) => {
                    let detail = format!("declared as {}, where any value was kept", summary(field));
                    walk.report(field, Aspect::Field, ChangeKind::Added, Risk::Loses, detail);
                }
                None => {
                    let risk = if field["default"].is_null() { Risk::Safe } else { Risk::Behaviour };
                    walk.report(field, Aspect::Field, ChangeKind::Added, risk, format!("added ({})", summary(field)));
                }
            });
        }
        for (key, field) in before.fields().filter(|(key, _)| after.get(key).is_none() && !implicit(key)) {
            self.inside(key, None, |walk| match map_values(new) {
                Some(values) => walk.schema(field, values),
                None if is_true(&new[PRESERVE]) && is_unset(&new["additionalProperties"]) => {
                    walk.report(new, Aspect::Field, ChangeKind::Changed, Risk::Safe, "no longer declared, but kept");
                }
                None => walk.report(new, Aspect::Field, ChangeKind::Removed, Risk::Loses, "removed"),
            });
        }
    }

    /// The items of a list and the values of a map.
    fn elements(&mut self, old: &Node, new: &Node) {
        if old["items"].as_map().is_some() && new["items"].as_map().is_some() {
            self.inside("*", new.key_span("items"), |walk| walk.schema(&old["items"], &new["items"]));
        }
        let key = "additionalProperties";
        self.inside("*", new.key_span(key), |walk| match (map_values(old), map_values(new)) {
            (Some(before), Some(after)) => walk.schema(before, after),
            _ if old[key] == new[key] => {}
            _ if new[key].is_null() && is_true(&new[PRESERVE]) => {
                walk.report(new, Aspect::Field, ChangeKind::Changed, Risk::Safe, "no longer declared, but kept");
            }
            _ if is_unset(&new[key]) => {
                walk.report(new, Aspect::Field, ChangeKind::Removed, Risk::Loses, "other keys are no longer kept")
            }
            _ => {
                let risk = if old[key].is_null() && !keeps_any_key(old) { Risk::Safe } else { Risk::Loses };
                walk.report(
                    new,
                    Aspect::Field,
                    ChangeKind::Added,
                    risk,
                    format!("other keys hold {}", summary(&new[key])),
                );
            }
        });
    }
}

fn type_of(schema: &Node) -> &str {
    if is_true(&schema["x-kubernetes-int-or-string"]) {
        "int-or-string"
    } else {
        schema["type"].as_str().filter(|name| !name.is_empty()).unwrap_or("any")
    }
}

fn map_values(schema: &Node) -> Option<&Node> {
    schema.get("additionalProperties").filter(|values| values.as_map().is_some())
}

fn keeps_any_key(schema: &Node) -> bool {
    is_true(&schema[PRESERVE]) || is_true(&schema["additionalProperties"])
}

fn only_types(alternatives: &Node) -> bool {
    alternatives.items().iter().all(|alternative| alternative.fields().all(|(key, _)| key == "type"))
}

/// `integer, default 30`.
fn summary(schema: &Node) -> String {
    match &schema["default"] {
        default if default.is_null() => type_of(schema).into(),
        default => format!("{}, default {}", type_of(schema), shorten(&default.to_string())),
    }
}
