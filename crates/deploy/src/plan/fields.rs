//! Who owns which field: `metadata.managedFields` and its `fieldsV1` sets.

use std::collections::BTreeMap;

use plimsoll_core::diagnostic::{Path, PathStep, Text};
use plimsoll_core::object::Object;
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;

use crate::cluster::FIELD_MANAGER;

/// One entry of `managedFields`.
#[derive(Clone, Debug)]
pub struct Manager<'a> {
    pub entry: &'a Node,
    pub fields: FieldSet,
}

impl<'a> Manager<'a> {
    pub fn all(live: &'a Object) -> Vec<Self> {
        live.managed_fields().iter().map(|entry| Self { entry, fields: FieldSet::parse(&entry["fieldsV1"]) }).collect()
    }

    /// Those that own the field at `path`, or a part of it.
    pub fn of(live: &'a Object, path: &Path) -> Vec<Self> {
        Self::all(live).into_iter().filter(|manager| manager.fields.touches(&live.node, path)).collect()
    }

    pub fn name(&self) -> &'a str {
        self.entry["manager"].as_str().unwrap_or_default()
    }

    /// Whether this is the entry of our applies. A patch under our name has an entry of its own.
    pub fn is_ours(&self) -> bool {
        is_ours(self.entry)
    }

    /// Whether this is the entry of our patches and creates.
    pub fn is_our_update(&self) -> bool {
        self.name() == FIELD_MANAGER && self.entry["operation"].as_str() == Some("Update")
    }

    /// Whether another tool wrote whole manifests, as we do. `kubectl edit`, `scale` and controllers do not.
    pub fn is_a_predecessor(&self) -> bool {
        const WHOLE_MANIFESTS: [&str; 6] = [
            "before-first-apply",
            "kubectl",
            "kubectl-client-side-apply",
            "kubectl-create",
            "kubectl-last-applied",
            "kubectl-replace",
        ];
        // Helm goes by its file's name: helm, helm3, helm-v3.19.0, helm.exe.
        let name = self.name().trim_end_matches(".exe");
        let is_version = |suffix: &str| suffix.chars().all(|c| c.is_ascii_digit() || "v.-_".contains(c));
        let is_helm = name.strip_prefix("helm").is_some_and(is_version) || name.starts_with("terraform-provider-helm");
        self.entry["subresource"].as_str().is_none_or(str::is_empty) && (is_helm || WHOLE_MANIFESTS.contains(&name))
    }
}

fn is_ours(entry: &Node) -> bool {
    entry["manager"].as_str() == Some(FIELD_MANAGER)
        && entry["operation"].as_str() == Some("Apply")
        && entry["subresource"].as_str().is_none_or(str::is_empty)
}

/// A set of fields, as a tree shaped like the object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldSet {
    member: bool,
    children: BTreeMap<Text, FieldSet>,
}

/// How a set names a child of a map or a list.
#[derive(Clone, Debug, PartialEq)]
pub enum PathElement<'a> {
    Field(&'a str),
    /// The item of a `map` list that has these key fields.
    Keyed(Node),
    /// An item of a `set` list.
    Value(Node),
    Index(usize),
}

impl<'a> PathElement<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        match name.split_once(':')? {
            ("f", field) => Some(Self::Field(field)),
            ("k", key) => yaml::from_json(key.as_bytes()).ok().map(Self::Keyed),
            ("v", value) => yaml::from_json(value.as_bytes()).ok().map(Self::Value),
            ("i", index) => index.parse().ok().map(Self::Index),
            _ => None,
        }
    }

    /// Where this element is in `parent`.
    pub fn step_in(&self, parent: &Node) -> Option<PathStep> {
        if let Self::Field(field) = self {
            return parent.get(field).map(|_| PathStep::from(*field));
        }
        parent.items().iter().enumerate().position(|(index, item)| self.names_item(index, item)).map(PathStep::Index)
    }

    pub fn find_in<'n>(&self, parent: &'n Node) -> Option<&'n Node> {
        parent.step(&self.step_in(parent)?)
    }

    fn names_item(&self, index: usize, item: &Node) -> bool {
        match self {
            Self::Field(_) => false,
            Self::Keyed(key) => key.fields().all(|(field, value)| item[field] == *value),
            Self::Value(value) => item == value,
            Self::Index(own) => index == *own,
        }
    }
}

impl FieldSet {
    pub fn parse(fields_v1: &Node) -> Self {
        let child = |node: &Node| {
            let set = Self::parse(node);
            Self { member: set.member || set.children.is_empty(), ..set }
        };
        let children = fields_v1.fields().filter(|(name, _)| *name != ".");
        Self {
            member: fields_v1.get(".").is_some(),
            children: children.map(|(name, node)| (name.clone(), child(node))).collect(),
        }
    }

    /// The fields that our applies own in `live`.
    pub fn ours(live: &Object) -> Self {
        live.managed_fields()
            .iter()
            .find(|entry| is_ours(entry))
            .map(|entry| Self::parse(&entry["fieldsV1"]))
            .unwrap_or_default()
    }

    /// The fields that anyone else owns in `live`.
    pub fn others(live: &Object) -> Self {
        let mut others = Self::default();
        Manager::all(live)
            .iter()
            .filter(|manager| !manager.is_ours())
            .for_each(|manager| others.union(&manager.fields));
        others
    }

    pub fn to_fields_v1(&self) -> Node {
        let itself = (self.member && !self.children.is_empty()).then(|| (".".into(), yaml::Map::new().into()));
        Node::map(
            itself.into_iter().chain(self.children.iter().map(|(name, child)| (name.clone(), child.to_fields_v1()))),
        )
    }

    pub fn is_empty(&self) -> bool {
        !self.member && self.children.is_empty()
    }

    /// Names the node itself, and not only something below it.
    pub fn is_member(&self) -> bool {
        self.member
    }

    /// Names nothing below itself: a scalar, an atomic value, or a container that was written empty.
    pub fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }

    pub fn union(&mut self, other: &Self) {
        self.member |= other.member;
        for (name, child) in &other.children {
            self.children.entry(name.clone()).or_default().union(child);
        }
    }

    pub fn children(&self) -> impl Iterator<Item = (PathElement<'_>, &Self)> {
        self.children.iter().filter_map(|(name, child)| Some((PathElement::parse(name)?, child)))
    }

    /// Where the set's values are in `root`. Owning a map as such counts for nothing, and comes and goes.
    pub fn values(&self, root: &Node) -> Vec<Path> {
        let below = |(element, subset): (PathElement<'_>, &Self)| {
            let step = element.step_in(root)?;
            let child = root.step(&step)?;
            let inner =
                if subset.is_leaf() && child.as_map().is_none() { vec![Path::root()] } else { subset.values(child) };
            let here = Path::from_iter([step]);
            Some(Vec::from_iter(inner.iter().map(|path| here.concat(path))))
        };
        self.children().filter_map(below).flatten().collect()
    }

    /// The part of the set for what is at `step` in `parent`.
    pub fn child(&self, parent: &Node, step: &PathStep) -> Option<&Self> {
        self.children.get(&self.name_of(parent, step)?)
    }

    /// Whether the set has the field at `path` of `root`, something below it, or a whole value that holds it.
    pub fn touches(&self, root: &Node, path: &Path) -> bool {
        let (mut set, mut node) = (self, root);
        for step in path.steps() {
            let Some(child) = node.step(step) else { return false };
            let Some(subset) = set.child(node, step) else { return set.member && set.is_leaf() };
            (set, node) = (subset, child);
        }
        !set.is_empty()
    }

    /// Whether the set has the field at `path`, or something below it, even if the object lacks it. No item is found.
    pub fn names(&self, path: &Path) -> bool {
        path.steps().iter().try_fold(self, |set, step| set.child(&Node::NULL, step)).is_some()
    }

    /// Whether `root` has every field of the set.
    pub fn is_all_in(&self, root: &Node) -> bool {
        self.children().all(|(element, subset)| element.find_in(root).is_some_and(|child| subset.is_all_in(child)))
    }

    /// The part of the set that names values of `manifest`. An apply of it removes nothing of that part.
    pub fn within(&self, manifest: &Node) -> Self {
        let part = |(name, subset): (&Text, &Self)| {
            let written = PathElement::parse(name)?.find_in(manifest)?;
            let inside = subset.within(written);
            let is_value = subset.is_leaf() && written.as_map().is_none() && written.as_list() != Some(&[]);
            (is_value || !inside.is_leaf()).then(|| (name.clone(), inside))
        };
        Self { member: self.member, children: self.children.iter().filter_map(part).collect() }
    }

    fn name_of(&self, parent: &Node, step: &PathStep) -> Option<Text> {
        match step {
            PathStep::Key(key) => Some(smol_str::format_smolstr!("f:{key}")),
            PathStep::Index(index) => {
                let item = parent.step(step)?;
                let names_it = |name: &&Text| PathElement::parse(name).is_some_and(|own| own.names_item(*index, item));
                self.children.keys().find(names_it).cloned()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    const SET: &str = r#"{"f:ports": {'k:{"port":80}': {".": {}, "f:port": {}}}, "f:args": {}}"#;
    const OBJECT: &str = "{ports: [{port: 1}, {port: 80, protocol: TCP}], args: [a], other: 1}";

    #[test]
    fn writes_what_it_read() {
        assert_eq!(FieldSet::parse(&parse(SET)).to_fields_v1(), parse(SET));
    }

    #[test]
    fn items_are_found_by_key() {
        let (set, object) = (FieldSet::parse(&parse(SET)), parse(OBJECT));
        let touches = |path| set.touches(&object, &Path::parse(path));
        assert!(["ports", "ports[1]", "ports[1].port", "args[0]"].into_iter().all(touches));
        assert!(!["ports[0]", "ports[1].protocol", "other"].into_iter().any(touches));
    }

    #[test]
    fn a_set_is_narrowed_to_what_a_manifest_sets() {
        let within = |manifest| FieldSet::parse(&parse(SET)).within(&parse(manifest)).to_fields_v1();
        assert_eq!(within(OBJECT), parse(SET));
        assert_eq!(within("{ports: [{port: 1}], args: []}"), parse("{}"));
    }
}
