//! Makes one mistake in a valid object of a built-in kind. It knows the schemas, and nothing of our rules.

use std::collections::HashMap;

use plimsoll_core::diagnostic::{Path, PathStep, Text};
use plimsoll_core::object::Object;
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Map, Node, Value};
use plimsoll_test_support::repository;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};

use crate::Catalog;
use crate::schema::{Schema, SchemaType};

pub struct Mistakes {
    pub rng: StdRng,
    /// The lists `strings`, `keys`, `integers`, `quantities` and `anything`.
    values: Node,
    /// What the seeds have in each field, by its Go type and its name.
    seen: HashMap<(&'static str, Text), Vec<Node>>,
}

impl Mistakes {
    pub fn new(seed: u64, seeds: &[Object], catalog: &Catalog) -> Self {
        let mut seen = HashMap::<_, Vec<_>>::new();
        for object in seeds {
            catalog.schema(object.api_version(), object.kind()).unwrap().walk(&object.node, &mut |_, level, node| {
                for (key, value) in node.fields().filter(|_| !level.type_name.is_empty()) {
                    seen.entry((level.type_name, key.clone())).or_default().push(value.clone());
                }
            });
        }
        let values = std::fs::read_to_string(repository("crates/check/src/tests/mistakes.yaml")).unwrap();
        Self { rng: StdRng::seed_from_u64(seed), values: yaml::parse(&values), seen }
    }

    /// Changes one field, and says how. The result may well be valid.
    pub fn make(&mut self, schema: &Schema, object: &mut Node) -> String {
        let mut places = Vec::new();
        schema.walk(object, &mut |path, level, _| places.extend(is_open(path).then(|| (path.clone(), level))));
        loop {
            let (path, level) = places.choose(&mut self.rng).unwrap();
            let mut changed = object.clone();
            if let Some(description) = self.change(schema, level, path, &mut changed).filter(|_| changed != *object) {
                *object = changed;
                return description.chars().take(330).collect();
            }
        }
    }

    fn change(&mut self, root: &Schema, level: &Schema, path: &Path, object: &mut Node) -> Option<String> {
        let old = object.at(path)?.clone();
        let value = match self.rng.random_range(0..100) {
            _ if path.is_root() => return self.add_field(level, path, object),
            0..12 => return object.remove_at(path).map(|_| format!("{path} removed")),
            12..14 => Node::NULL,
            14..16 => self.pick("anything"),
            16..22 => empty(&old),
            22..26 => return self.rename_key(root, path, object),
            26..36 => {
                let Some(PathStep::Key(key)) = path.steps().last() else { return None };
                self.seen_in_seeds(root.at(&path.parent()?)?, key)?
            }
            _ if old.as_map().is_some() => return self.add_field(level, path, object),
            36..70 if old.as_list().is_some() => [old.items(), old.items().get(..1)?].concat().into(),
            _ if old.as_list().is_some() => [old.items(), &[self.value(level.items.as_ref()?, 2)][..]].concat().into(),
            36..44 => self.other_value(&old, object)?,
            44..66 => self.edited(&old)?,
            _ => self.value(level, 2),
        };
        let description = format!("{path} = {value}");
        *object.at_mut(path)? = value;
        Some(description)
    }

    fn pick(&mut self, list: &str) -> Node {
        self.values[list].items().choose(&mut self.rng).unwrap().clone()
    }

    fn seen_in_seeds(&mut self, parent: &Schema, key: &Text) -> Option<Node> {
        self.seen.get(&(parent.type_name, key.clone()))?.choose(&mut self.rng).cloned()
    }

    /// Another value of the same type in the same object, which often makes a duplicate.
    fn other_value(&mut self, old: &Node, object: &Node) -> Option<Node> {
        let mut others = Vec::new();
        object.walk(&mut |_, node| others.extend((node.type_name() == old.type_name()).then_some(node)));
        others.choose(&mut self.rng).map(|node| (*node).clone())
    }

    fn add_field(&mut self, level: &Schema, path: &Path, object: &mut Node) -> Option<String> {
        let node = object.at_mut(path).filter(|node| node.as_map().is_some())?;
        let (key, value): (Text, _) = match level.values() {
            Some(values) => (self.pick("keys").as_str()?.into(), self.value(values, 1)),
            None => {
                let absent = level.properties.iter().filter(|(key, _)| node.get(key).is_none());
                let (key, field) = absent.filter(|(key, _)| is_open(&path.join(*key))).choose(&mut self.rng)?;
                let known = self.seen_in_seeds(level, key).filter(|_| self.rng.random_bool(0.6));
                (key.clone(), known.unwrap_or_else(|| self.value(field, 2)))
            }
        };
        let description = format!("{} added: {value}", path.join(&key));
        *node.slot(&key) = value;
        Some(description)
    }

    fn rename_key(&mut self, root: &Schema, path: &Path, object: &mut Node) -> Option<String> {
        let (parent, Some(PathStep::Key(key))) = (path.parent()?, path.steps().last()) else { return None };
        // A misspelt field is too easy to find, so most of these are keys of maps.
        (root.at(&parent)?.values().is_some() || self.rng.random_bool(0.2)).then_some(())?;
        let (renamed, value) = (self.edited(&key.clone().into())?, object.remove_at(path)?);
        *object.at_mut(&parent)?.slot(renamed.as_str()?) = value;
        Some(format!("{path} renamed to {renamed}"))
    }

    fn edited(&mut self, old: &Node) -> Option<Node> {
        let mark = *["_", " ", "-", ".", "/", ":", "*", "%", "..", "1", "X", "s", "é"].choose(&mut self.rng)?;
        Some(match &old.value {
            Value::Bool(value) => (!value).into(),
            Value::Int(value) => {
                let near = [value + 1, value - 1, -value, value.saturating_mul(10), value.saturating_mul(1000)];
                (*near.choose(&mut self.rng)?).into()
            }
            Value::String(text) => Node::from(match self.rng.random_range(0..9) {
                0 => text.to_uppercase(),
                1 => text.to_lowercase(),
                2 => text.chars().skip(1).collect(),
                3 | 4 => format!("{text}{mark}"),
                5 => format!("{mark}{text}"),
                6 => format!("{text}{mark}a"),
                _ => format!("{text:a<width$}", width = *[16, 53, 63, 64, 254].choose(&mut self.rng)?),
            }),
            _ => return None,
        })
    }

    /// Any value of the right type.
    fn value(&mut self, schema: &Schema, depth: usize) -> Node {
        if let Some(allowed) = schema.allowed.choose(&mut self.rng).filter(|_| self.rng.random_bool(0.7)) {
            return allowed.clone();
        }
        match schema.ty {
            Some(SchemaType::Boolean) => self.rng.random_bool(0.5).into(),
            Some(SchemaType::Integer) => self.pick("integers"),
            Some(SchemaType::Array) => vec![self.value(schema.items.as_ref().unwrap(), depth)].into(),
            Some(SchemaType::Object) => {
                let mut map = Map::new();
                let chance = (2.0 / schema.properties.len() as f64).min(0.7);
                for (key, field) in schema.properties.iter().filter(|_| depth > 0) {
                    if self.rng.random_bool(if schema.required.contains(key) { 0.9 } else { chance }) {
                        let known = self.seen_in_seeds(schema, key).filter(|_| self.rng.random_bool(0.8));
                        map.insert(key, known.unwrap_or_else(|| self.value(field, depth - 1)));
                    }
                }
                if let Some(values) = schema.values() {
                    map.insert(self.pick("keys").as_str().unwrap(), self.value(values, 0));
                }
                map.into()
            }
            None if schema.format.is_some() => self.pick("quantities"),
            None if self.rng.random_bool(0.5) => self.pick("integers"),
            _ => self.pick("strings"),
        }
    }
}

/// Not what the request's URL must agree with, nor what only the server writes.
fn is_open(path: &Path) -> bool {
    let keys = Vec::from_iter(path.steps().iter().take(2).map(|step| Path::from_iter([step.clone()]).to_string()));
    match Vec::from_iter(keys.iter().map(String::as_str))[..] {
        ["apiVersion" | "kind" | "status", ..] => false,
        ["metadata", key] => matches!(key, "name" | "generateName" | "labels" | "annotations" | "finalizers"),
        _ => true,
    }
}

fn empty(old: &Node) -> Node {
    match old.value {
        Value::Map(_) => Map::new().into(),
        Value::List(_) => Vec::<Node>::new().into(),
        Value::Int(_) => 0_i64.into(),
        _ => "".into(),
    }
}
