//! Why a reviewer should look at a change first.

use std::collections::BTreeSet;

use plimsoll_check::schema::{Aspect, CrdChange, Risk};
use plimsoll_core::diagnostic::count;
use plimsoll_core::yaml::Node;
use plimsoll_deploy::plan::{Action, Change};

use super::object::risk_name;
use super::rbac;

/// The most serious comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Delete,
    Recreate,
    Restart,
    Crd,
    Rbac,
    Image,
}

/// With what the change does, unless its heading says that.
pub type Risks = Vec<(Concern, Option<String>)>;

/// `sides` are masked, and the first is null for a new object.
pub fn of_object(change: &Change, sides: &[Node; 2]) -> Risks {
    let [before, after] = sides;
    let mut risks = Risks::new();
    if !change.also_deleted.is_empty() {
        risks.push((Concern::Delete, Some(format!("deletes {}", count(change.also_deleted.len(), "other object")))));
    }
    // A hook is recreated whenever it runs, and then has no `before` unless it replaces someone else's object.
    if change.action == Action::Recreate && change.before.is_some() {
        risks.push((Concern::Recreate, None));
    }
    if change.action == Action::Update && change.id.group() == "apps" {
        risks.extend(effect_on_pods(&before["spec"], &after["spec"]).map(|it| (Concern::Restart, Some(it.into()))));
    }
    if change.id.group() == "rbac.authorization.k8s.io" {
        risks.extend(rbac::growth(before, after).into_iter().map(|growth| (Concern::Rbac, Some(growth))));
    }
    let (old, new) = (images(before), images(after));
    let added = Vec::from_iter(new.difference(&old).map(String::as_str));
    if !added.is_empty() {
        let noun = if added.len() == 1 { "image" } else { "images" };
        risks.push((Concern::Image, Some(format!("new {noun} {}", added.join(", ")))));
    }
    risks
}

/// A change to the labels, annotations or descriptions of a CRD is no risk.
pub fn of_crd(change: &Change, changes: &[CrdChange]) -> Risks {
    let changes = Vec::from_iter(changes.iter().filter(|it| it.aspect != Aspect::Other || it.risk != Risk::Safe));
    if change.action != Action::Update || changes.is_empty() {
        return Risks::new();
    }
    let tally = [Risk::Loses, Risk::Invalidates, Risk::Behaviour].into_iter().filter_map(|risk| {
        let (number, name) = (changes.iter().filter(|it| it.risk == risk).count(), risk_name(risk)?);
        let name = if number == 1 { name.into() } else { name.replace("changes", "change") };
        (number > 0).then(|| format!(", {number} {name}"))
    });
    vec![(Concern::Crd, Some(count(changes.len(), "change") + &tally.collect::<String>()))]
}

fn effect_on_pods(before: &Node, after: &Node) -> Option<&'static str> {
    let [had_none, has_none] = [before, after].map(|spec| spec["replicas"].as_i64() == Some(0));
    if had_none || has_none {
        return (!had_none).then_some("stops all its Pods");
    }
    if without_nulls(&before["template"]) == without_nulls(&after["template"]) {
        return None;
    }
    let waits = after["updateStrategy"]["type"].as_str() == Some("OnDelete") || after["paused"].as_bool() == Some(true);
    Some(if waits { "changes its Pods once they are replaced" } else { "restarts its Pods" })
}

/// The server drops a null, so in a render it is no difference.
fn without_nulls(node: &Node) -> Node {
    let mut node = node.clone();
    node.walk_mut(&mut |node| node.as_map_mut().into_iter().for_each(|map| map.retain(|_, value| !value.is_null())));
    node
}

/// Operators name images in their own kinds too, as text or as a repository and a tag.
fn images(object: &Node) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    object["spec"].walk(&mut |path, node| {
        if !matches!(path.last_key(), Some("image" | "imageName")) {
            return;
        }
        match (node.as_str(), node["repository"].as_str(), node["tag"].as_str()) {
            (Some(image), ..) | (_, Some(image), None) if !image.is_empty() => found.insert(image.to_owned()),
            (_, Some(repository), Some(tag)) => found.insert(format!("{repository}:{tag}")),
            _ => false,
        };
    });
    found
}
