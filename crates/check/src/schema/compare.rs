//! What differs between two revisions of a CRD, and what each difference can do to stored objects.

mod fields;
#[cfg(test)]
mod tests;

use std::fmt;

use plimsoll_core::diagnostic::{Span, Text};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use serde::{Deserialize, Serialize};

use super::parse::is_true;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Removed,
    Changed,
}

/// The worst that a change can do, from harmless to fatal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    Safe,
    /// Objects stay valid but may act differently, as after a new default.
    Behaviour,
    /// An object or a client that worked may now be refused.
    Invalidates,
    /// A stored value may be pruned, or become unreadable.
    Loses,
}

/// The part of a CRD that changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Aspect {
    Field,
    Type,
    Constraint,
    Default,
    Rule,
    Version,
    Storage,
    Conversion,
    /// The scope or the kind, which the server never lets change.
    Identity,
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CrdChange {
    /// The version whose schema or settings changed.
    pub version: Option<Text>,
    /// A path in the schema, such as `spec.ports[*].name`.
    pub field: Option<String>,
    pub aspect: Aspect,
    pub effect: ChangeKind,
    pub risk: Risk,
    pub detail: String,
    /// The nearest place in the new CRD.
    #[serde(skip)]
    pub span: Option<Span>,
}

impl CrdChange {
    fn new(aspect: Aspect, effect: ChangeKind, risk: Risk, detail: impl Into<String>) -> Self {
        Self { version: None, field: None, aspect, effect, risk, detail: detail.into(), span: None }
    }

    /// Whether it takes away a field or a version that somebody may rely on.
    pub fn narrows(&self) -> bool {
        matches!(self.aspect, Aspect::Field | Aspect::Version) && self.effect == ChangeKind::Removed
    }
}

/// `v1 spec.size: maximum 10 → 5`.
impl fmt::Display for CrdChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place: Vec<&str> = self.version.as_deref().into_iter().chain(self.field.as_deref()).collect();
        if place.is_empty() { f.write_str(&self.detail) } else { write!(f, "{}: {}", place.join(" "), self.detail) }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Comparison {
    pub changes: Vec<CrdChange>,
}

impl Comparison {
    /// The worst of the changes.
    pub fn risk(&self) -> Risk {
        self.changes.iter().map(|change| change.risk).max().unwrap_or(Risk::Safe)
    }

    fn push(&mut self, version: Option<&str>, at: &Node, change: CrdChange) {
        self.changes.push(CrdChange { version: version.map(Text::from), span: at.span.clone(), ..change });
    }
}

/// A CRD's manifest, read without parsing its schemas.
#[derive(Clone, Copy)]
pub struct Outline<'a>(pub &'a Object);

impl<'a> Outline<'a> {
    pub fn spec(self) -> &'a Node {
        &self.0.node["spec"]
    }

    pub fn versions(self) -> impl Iterator<Item = (&'a str, &'a Node)> {
        self.spec()["versions"].items().iter().filter_map(|version| Some((version["name"].as_str()?, version)))
    }

    pub fn version(self, name: &str) -> Option<&'a Node> {
        self.versions().find(|(found, _)| *found == name).map(|(_, version)| version)
    }

    pub fn schema(self, version: &str) -> Option<&'a Node> {
        self.version(version).map(|version| &version["schema"]["openAPIV3Schema"])
    }

    pub fn serves(self, version: &str) -> bool {
        self.version(version).is_some_and(|version| is_true(&version["served"]))
    }

    /// The version in which the server writes objects.
    pub fn storage(self) -> &'a str {
        self.versions().find(|(_, version)| is_true(&version["storage"])).map_or("", |(name, _)| name)
    }

    /// Every version in which an object may be stored.
    pub fn stored(self) -> Vec<&'a str> {
        let mut stored: Vec<_> =
            self.0.node["status"]["storedVersions"].items().iter().filter_map(Node::as_str).collect();
        if !stored.contains(&self.storage()) {
            stored.push(self.storage());
        }
        stored
    }

    pub fn converts_by_webhook(self) -> bool {
        self.spec()["conversion"]["strategy"].as_str() == Some("Webhook")
    }
}

/// Compares two CustomResourceDefinitions. What the server fills in by itself is no difference.
pub fn compare(old: &Object, new: &Object) -> Comparison {
    let (old, new) = (Outline(old), Outline(new));
    let mut comparison = Comparison::default();
    compare_names(old, new, &mut comparison);
    compare_conversion(old, new, &mut comparison);
    for (name, after) in new.versions() {
        match old.version(name) {
            Some(before) => compare_version(name, before, after, &mut comparison),
            None => {
                let change = CrdChange::new(Aspect::Version, ChangeKind::Added, Risk::Safe, "version added");
                comparison.push(Some(name), &after["name"], change);
            }
        }
    }
    for (name, before) in old.versions().filter(|(name, _)| new.version(name).is_none()) {
        let (risk, detail) = match (old.stored().contains(&name), is_true(&before["served"])) {
            (true, _) => (Risk::Invalidates, "version removed; objects may be stored in it"),
            (false, true) => (Risk::Invalidates, "version removed"),
            (false, false) => (Risk::Safe, "version removed"),
        };
        let change = CrdChange::new(Aspect::Version, ChangeKind::Removed, risk, detail);
        comparison.push(Some(name), &new.spec()["versions"], change);
    }
    compare_storage(old, new, &mut comparison);
    compare_metadata(old.0, new.0, &mut comparison);
    comparison
}

/// Compares two `openAPIV3Schema`s, which need not be of the same version.
pub fn compare_schemas(old: &Node, new: &Node) -> Comparison {
    Comparison { changes: fields::compare(old, new) }
}

fn compare_names(old: Outline, new: Outline, comparison: &mut Comparison) {
    let (before, after) = (&old.spec()["names"], &new.spec()["names"]);
    let fixed = [("scope", old.spec(), new.spec()), ("kind", before, after)];
    for (key, before, after) in fixed.into_iter().filter(|(key, before, after)| before[key] != after[key]) {
        let detail = transition(key, &before[key], &after[key]);
        comparison.push(None, &after[key], CrdChange::new(Aspect::Identity, ChangeKind::Changed, Risk::Loses, detail));
    }
    for key in ["singular", "listKind", "shortNames", "categories"] {
        let defaulted = matches!(key, "singular" | "listKind") && (before[key].is_null() || after[key].is_null());
        if !defaulted && !same(&before[key], &after[key]) {
            let detail = transition(key, &before[key], &after[key]);
            comparison.push(None, &after[key], CrdChange::new(Aspect::Other, ChangeKind::Changed, Risk::Safe, detail));
        }
    }
}

fn compare_conversion(old: Outline, new: Outline, comparison: &mut Comparison) {
    let endpoint = |crd: Outline| {
        let webhook = &crd.spec()["conversion"]["webhook"];
        let (client, service) = (&webhook["clientConfig"], &webhook["clientConfig"]["service"]);
        let address = [&client["url"], &service["namespace"], &service["name"], &service["path"]].map(Node::clone);
        (address, service["port"].as_i64().unwrap_or(443), webhook["conversionReviewVersions"].clone())
    };
    let bundle = |crd: Outline| crd.spec()["conversion"]["webhook"]["clientConfig"]["caBundle"].clone();
    let (effect, risk, detail) = match (old.converts_by_webhook(), new.converts_by_webhook()) {
        (false, true) => (ChangeKind::Added, Risk::Behaviour, "conversion webhook added"),
        (true, false) => (ChangeKind::Removed, Risk::Behaviour, "conversion webhook removed"),
        (true, true) if endpoint(old) != endpoint(new) => {
            (ChangeKind::Changed, Risk::Behaviour, "conversion webhook changed")
        }
        (true, true) if !bundle(new).is_null() && bundle(old) != bundle(new) => {
            (ChangeKind::Changed, Risk::Safe, "conversion webhook's caBundle changed")
        }
        _ => return,
    };
    comparison.push(None, &new.spec()["conversion"], CrdChange::new(Aspect::Conversion, effect, risk, detail));
}

fn compare_version(name: &str, old: &Node, new: &Node, comparison: &mut Comparison) {
    let mut push = |at: &Node, aspect, effect, risk, detail: &str| {
        comparison.push(Some(name), at, CrdChange::new(aspect, effect, risk, detail));
    };
    match (is_true(&old["served"]), is_true(&new["served"])) {
        (true, false) => {
            push(&new["served"], Aspect::Version, ChangeKind::Removed, Risk::Invalidates, "no longer served")
        }
        (false, true) => push(&new["served"], Aspect::Version, ChangeKind::Added, Risk::Safe, "now served"),
        _ => {}
    }
    for subresource in ["status", "scale"] {
        let (before, after) = (&old["subresources"][subresource], &new["subresources"][subresource]);
        if before != after {
            let effect = change_kind(before, after);
            let detail = format!("{subresource} subresource {}", past_tense(effect));
            push(&new["name"], Aspect::Other, effect, Risk::Behaviour, &detail);
        }
    }
    for key in ["deprecated", "deprecationWarning"].into_iter().filter(|key| !same(&old[key], &new[key])) {
        push(&new[key], Aspect::Other, ChangeKind::Changed, Risk::Safe, &transition(key, &old[key], &new[key]));
    }
    for key in ["additionalPrinterColumns", "selectableFields"].into_iter().filter(|key| !same(&old[key], &new[key])) {
        push(&new[key], Aspect::Other, ChangeKind::Changed, Risk::Safe, &format!("{key} changed"));
    }
    let changes = fields::compare(&old["schema"]["openAPIV3Schema"], &new["schema"]["openAPIV3Schema"]);
    comparison.changes.extend(changes.into_iter().map(|change| CrdChange { version: Some(name.into()), ..change }));
}

/// Without a webhook, an object moves to the new storage version as it is, and loses what that version lacks.
fn compare_storage(old: Outline, new: Outline, comparison: &mut Comparison) {
    let (from, to) = (old.storage(), new.storage());
    let (Some(before), Some(after), Some(version)) = (old.schema(from), new.schema(to), new.version(to)) else {
        return;
    };
    if from == to {
        return;
    }
    let detail = format!("storage version {from} → {to}");
    comparison.push(
        None,
        &version["storage"],
        CrdChange::new(Aspect::Storage, ChangeKind::Changed, Risk::Behaviour, detail),
    );
    if new.converts_by_webhook() || (old.converts_by_webhook() && old.version(to).is_some()) {
        return;
    }
    for change in fields::compare(before, after).into_iter().filter(|change| change.risk >= Risk::Invalidates) {
        let version = Some(format!("{from} → {to}").into());
        comparison.changes.push(CrdChange { version, aspect: Aspect::Storage, ..change });
    }
}

fn compare_metadata(old: &Object, new: &Object, comparison: &mut Comparison) {
    for (section, noun) in [("labels", "label"), ("annotations", "annotation")] {
        let (before, after) = (&old.metadata()[section], &new.metadata()[section]);
        let keys = after.fields().chain(before.fields().filter(|(key, _)| after.get(key).is_none()));
        for key in keys.map(|(key, _)| key.as_str()).filter(|key| before[key] != after[key]) {
            let detail = transition(&format!("{noun} {key}"), &before[key], &after[key]);
            let effect = change_kind(&before[key], &after[key]);
            comparison.push(None, &after[key], CrdChange::new(Aspect::Other, effect, Risk::Safe, detail));
        }
    }
}

/// The server drops `false`, `""` and `[]` from a CRD, so they equal an absent key.
fn is_unset(node: &Node) -> bool {
    node.is_null() || node.as_bool() == Some(false) || node.as_str() == Some("") || node.as_list() == Some(&[])
}

fn same(old: &Node, new: &Node) -> bool {
    old == new || (is_unset(old) && is_unset(new))
}

fn change_kind(old: &Node, new: &Node) -> ChangeKind {
    match (old.is_null(), new.is_null()) {
        (true, _) => ChangeKind::Added,
        (_, true) => ChangeKind::Removed,
        _ => ChangeKind::Changed,
    }
}

fn past_tense(effect: ChangeKind) -> &'static str {
    match effect {
        ChangeKind::Added => "added",
        ChangeKind::Removed => "removed",
        ChangeKind::Changed => "changed",
    }
}

/// `maximum 10 → 5`, `maximum 5 added` or `maximum 10 removed`.
fn transition(what: &str, old: &Node, new: &Node) -> String {
    let (before, after) = (shorten(&old.to_string()), shorten(&new.to_string()));
    match change_kind(old, new) {
        ChangeKind::Added => format!("{what} {after} added"),
        ChangeKind::Removed => format!("{what} {before} removed"),
        ChangeKind::Changed => format!("{what} {before} → {after}"),
    }
}

/// One line of at most 100 characters.
fn shorten(text: &str) -> String {
    let line = text.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(100) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
