//! The rights that a change to a role or a binding adds.

use std::collections::HashSet;

use plimsoll_core::yaml::Node;

use super::first_few;

const MOST_NAMED: usize = 4;
/// A rule is a product of three lists. Beyond this many comparisons, any change to a role is taken to add rights.
const MOST_COMPARISONS: usize = 1_000_000;

/// `before` is null for a new object.
pub fn growth(before: &Node, after: &Node) -> Vec<String> {
    let mut found = Vec::from_iter(new_rules(before["rules"].items(), after["rules"].items()));
    if !after["aggregationRule"].is_null() && before["aggregationRule"] != after["aggregationRule"] {
        found.push("gains the rules of other roles".into());
    }
    for (key, value) in after["metadata"]["labels"].fields() {
        let role = key.rsplit_once("aggregate-to-").filter(|_| before["metadata"]["labels"].get(key) != Some(value));
        found.extend(role.map(|(_, role)| format!("adds its rules to the role {role}")));
    }
    let role = named(&after["roleRef"], "");
    let earlier: HashSet<_> = subjects(before).filter(|_| named(&before["roleRef"], "") == role).collect();
    let subjects = Vec::from_iter(subjects(after).filter(|it| !earlier.contains(it)));
    found.extend((!subjects.is_empty()).then(|| format!("gives {role} to {}", first_few(&subjects, MOST_NAMED))));
    found
}

fn subjects(binding: &Node) -> impl Iterator<Item = String> {
    let namespace = binding["metadata"]["namespace"].as_str().unwrap_or_default();
    binding["subjects"].items().iter().map(move |subject| named(subject, namespace))
}

/// `ServiceAccount namespace/name`. An account without a namespace is in that of its binding.
fn named(reference: &Node, of_binding: &str) -> String {
    let [kind, namespace, name] = ["kind", "namespace", "name"].map(|key| reference[key].as_str().unwrap_or_default());
    let namespace = if namespace.is_empty() && kind == "ServiceAccount" { of_binding } else { namespace };
    format!("{kind} {namespace}{}{name}", if namespace.is_empty() { "" } else { "/" })
}

fn new_rules(old: &[Node], new: &[Node]) -> Option<String> {
    let new = Vec::from_iter(new.iter().filter(|rule| !old.contains(rule)));
    let length = |rule: &Node, key: &str| rule[key].items().len();
    let targets = |rule: &Node| length(rule, "apiGroups") * length(rule, "resources") + length(rule, "nonResourceURLs");
    let requests: usize = new.iter().map(|rule| targets(rule) * length(rule, "verbs")).sum();
    if requests.saturating_mul(old.len().max(1)) > MOST_COMPARISONS {
        return Some("may grant more rights".into());
    }
    let mut grants = Vec::new();
    for rule in new {
        let mut grant = |target: String, covers: &dyn Fn(&Node) -> bool| {
            let is_new = |verb: &&str| !old.iter().any(|earlier| has(earlier, "verbs", verb) && covers(earlier));
            let verbs = Vec::from_iter(texts(rule, "verbs").filter(is_new));
            if !verbs.is_empty() {
                grants.push(format!("{} on {target}", verbs.join("/")));
            }
        };
        for group in texts(rule, "apiGroups") {
            for resource in texts(rule, "resources") {
                let target = if group.is_empty() { resource.into() } else { format!("{resource}.{group}") };
                grant(target, &|earlier| {
                    has(earlier, "apiGroups", group) && has(earlier, "resources", resource) && has_names(earlier, rule)
                });
            }
        }
        for url in texts(rule, "nonResourceURLs") {
            grant(url.into(), &|earlier| has(earlier, "nonResourceURLs", url));
        }
    }
    // What leads to further rights is the last to be left out.
    let is_powerful =
        |grant: &str| ["*", "secrets", "escalate", "bind", "impersonate"].iter().any(|it| grant.contains(it));
    grants.sort_by_key(|grant| !is_powerful(grant));
    (!grants.is_empty()).then(|| format!("grants {}", first_few(&grants, MOST_NAMED)))
}

fn texts<'a>(rule: &'a Node, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    rule[key].items().iter().filter_map(Node::as_str)
}

fn has(rule: &Node, key: &str, wanted: &str) -> bool {
    texts(rule, key).any(|listed| listed == wanted || listed == "*")
}

/// A rule that lists no names is for all of them.
fn has_names(earlier: &Node, rule: &Node) -> bool {
    let [old, new] = [earlier, rule].map(|rule| rule["resourceNames"].items());
    old.is_empty() || (!new.is_empty() && new.iter().all(|name| old.contains(name)))
}
