//! Makes objects from a schema, and small changes to objects and CRDs, all from a seed.

use plimsoll_core::diagnostic::{Path, PathStep};
use plimsoll_core::go::pattern;
use plimsoll_core::object::format::Format;
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Map, Node, Value};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};

use crate::schema::builtin::object_meta;
use crate::schema::{Schema, SchemaType};

const WORDS: &str = "a b web db main Ready True * /api v1 1 10 0.5 50% 5m 1h30m 300s 100Mi 1.2.3 example.com *.example.com \
    example.com/a a@example.com https://example.com/a?b#c http://u:p@[::1]:80/a oci://example.com/a s3://a/b 192.0.2.1 \
    192.0.2.0/24 2001:db8::1 2001:db8::/32 00:1a:2b:3c:4d:5e 2025-03-04 2025-03-04T05:06:07Z aGVsbG8= \
    123e4567-e89b-42d3-a456-426614174000";
const ANY_VALUE: &str =
    "[null, true, 0, -1, 7, 1.5, 3000000000, '', a, '1', é, [], [a], [1, 1], [null], [{}], {}, {a: 1}, {a: null}]";
const CHARACTERS: &str = "aZ09 -_./:@%[]<>\"é\n";

/// Changes to one level of a CRD's schema, good and bad.
const KEYWORDS: &str = "[
  {type: string}, {type: object}, {type: array}, {type: integer}, {type: ''}, {nullable: true}, {description: a}, {title: a},
  {default: a}, {default: 1}, {default: true}, {default: 1.5}, {default: {}}, {default: []}, {default: {a: 1}}, {default: [{port: 0}]}, {default: {kind: A, apiVersion: v1}},
  {enum: [a]}, {format: date}, {pattern: '('}, {pattern: ^b}, {maxLength: 1}, {minimum: 2}, {required: [a]}, {maxProperties: 0},
  {items: {type: string}}, {items: {}}, {items: [{}]}, {items: {type: string, maxlength: 1}}, {uniqueItems: true}, {const: 1},
  {properties: {a: {type: string}}}, {properties: {kind: {type: integer}}}, {properties: {}}, {$schema: a}, {example: 1},
  {properties: {metadata: {type: object, properties: {name: {type: string, default: a/b}}}}},
  {properties: {metadata: {type: object, properties: {labels: {type: object, default: {a: b}, additionalProperties: {type: string}}}}}},
  {additionalProperties: true}, {additionalProperties: false}, {additionalProperties: {type: string, default: 1}},
  {anyOf: [{type: integer}, {type: string}]}, {allOf: [{anyOf: [{type: integer}, {type: string}]}, {maxLength: 1}]},
  {oneOf: [{required: [a]}]}, {not: {properties: {a: {}}}}, {anyOf: [{items: {}}]},
  {x-kubernetes-int-or-string: true}, {x-kubernetes-preserve-unknown-fields: true}, {x-kubernetes-preserve-unknown-fields: false},
  {x-kubernetes-embedded-resource: true}, {x-kubernetes-map-type: atomic}, {x-kubernetes-list-type: set},
  {x-kubernetes-list-type: map}, {x-kubernetes-list-type: atomic}, {x-kubernetes-list-map-keys: [name]},
  {x-kubernetes-validations: [{rule: 'self == oldSelf'}]}, {x-kubernetes-validations: [{rule: 'self.size() > 0'}]}]";

pub struct Mutator {
    pub rng: StdRng,
    any_values: Node,
    keywords: Node,
}

impl Mutator {
    pub fn new(seed: u64) -> Self {
        Self { rng: StdRng::seed_from_u64(seed), any_values: yaml::parse(ANY_VALUE), keywords: yaml::parse(KEYWORDS) }
    }

    fn any_value(&mut self) -> Node {
        self.any_values.items().choose(&mut self.rng).unwrap().clone()
    }

    /// A value that the schema's keywords probably accept, with about `spread` optional fields in each map.
    pub fn value(&mut self, schema: &Schema, spread: f64) -> Node {
        if let Some(allowed) = schema.allowed.choose(&mut self.rng) {
            return allowed.clone();
        }
        match schema.ty {
            _ if schema.int_or_string && self.rng.random_bool(0.5) => self.number(schema),
            _ if schema.int_or_string => self.text(schema),
            Some(SchemaType::Boolean) => self.rng.random_bool(0.5).into(),
            Some(SchemaType::Number) if self.rng.random_bool(0.5) => {
                (self.rng.random_range(0..300) as f64 / 100.0).into()
            }
            Some(SchemaType::Integer | SchemaType::Number) => self.number(schema),
            Some(SchemaType::String) => self.text(schema),
            Some(SchemaType::Array) => {
                let length = self.rng.random_range(0..3).max(schema.min_items.unwrap_or(0).min(5));
                let items = (0..length).filter_map(|_| Some(self.value(schema.items.as_ref()?, spread)));
                items.collect::<Vec<_>>().into()
            }
            Some(SchemaType::Object) => self.map(schema, spread),
            None => self.any_value(),
        }
    }

    fn number(&mut self, schema: &Schema) -> Node {
        let least = schema.minimum.map_or(0, |bound| bound.value as i64);
        least
            .saturating_add(self.rng.random_range(0..4))
            .min(schema.maximum.map_or(i64::MAX, |bound| bound.value as i64))
            .into()
    }

    fn text(&mut self, schema: &Schema) -> Node {
        let pattern = schema.pattern.as_deref().and_then(|source| pattern::compile(source).ok());
        let format = schema.format.as_deref().and_then(Format::named);
        let fitting = WORDS.split(' ').filter(|word| {
            pattern.as_ref().is_none_or(|pattern| pattern.is_match(word))
                && format.is_none_or(|format| (format.accepts)(word))
                && (schema.min_length.unwrap_or(0)..=schema.max_length.unwrap_or(99)).contains(&(word.len() as i64))
        });
        fitting.choose(&mut self.rng).unwrap_or("a").into()
    }

    fn map(&mut self, schema: &Schema, spread: f64) -> Node {
        let mut map = Map::new();
        let chance = (spread / schema.properties.len().max(1) as f64).min(0.7);
        for (name, property) in &schema.properties {
            if schema.required.contains(name) || (name == "spec" && spread > 0.0) || self.rng.random_bool(chance) {
                map.insert(name, self.value(property, spread * 0.7));
            }
        }
        if let Some(values) = schema.values() {
            for key in ["a", "example.com/b"].into_iter().take(self.rng.random_range(0..3)) {
                map.insert(key, self.value(values, spread * 0.7));
            }
        }
        if schema.is_resource {
            map.insert("apiVersion", "v1");
            map.insert("kind", "Pod");
            map.insert("metadata", yaml::parse("{name: a, labels: {app: web}}"));
        }
        map.into()
    }

    /// Changes one thing in an object, but never what the request's URL must agree with.
    pub fn change_object(&mut self, schema: &Schema, object: &mut Node) {
        let is_open = |path: &Path| match path.steps() {
            [PathStep::Key(key), rest @ ..] if schema.is_object_field(key) => rest.first() == Some(&"labels".into()),
            _ => true,
        };
        let path = self.pick(object, is_open);
        let level = schema.within(&path);
        let node = object.at_mut(&path).unwrap();
        match (self.rng.random_range(0..10), level) {
            (0, _) if !path.is_root() => _ = object.remove_at(&path),
            (1, _) if !path.is_root() => *node = self.any_value(),
            (2..=4, Some(level)) if !path.is_root() => *node = self.value(level, 2.0),
            _ => self.change_slightly(node, level.unwrap_or(object_meta())),
        }
    }

    fn pick(&mut self, root: &Node, wanted: impl Fn(&Path) -> bool) -> Path {
        let mut paths = Vec::new();
        root.walk(&mut |path, _| paths.extend(wanted(path).then(|| path.clone())));
        paths.choose(&mut self.rng).unwrap().clone()
    }

    fn change_slightly(&mut self, node: &mut Node, schema: &Schema) {
        match &mut node.value {
            Value::Null => *node = self.any_value(),
            Value::Bool(value) => *value = !*value,
            Value::Int(_) | Value::Float(_) => {
                let bound = [schema.minimum, schema.maximum].choose(&mut self.rng).unwrap().map(|bound| bound.value);
                *node =
                    (bound.or(node.as_f64()).unwrap() + [-1.0, -0.1, 0.0, 1.0].choose(&mut self.rng).unwrap()).into();
            }
            Value::String(text) => {
                let mut characters: Vec<_> = text.chars().collect();
                let at = self.rng.random_range(0..=characters.len());
                match self.rng.random_range(0..6) {
                    0 | 1 if at < characters.len() => _ = characters.remove(at),
                    2 => characters.resize(schema.max_length.unwrap_or(63).min(5000) as usize + at % 2, 'a'),
                    _ => characters.insert(at, CHARACTERS.chars().choose(&mut self.rng).unwrap()),
                }
                *text = characters.into_iter().collect();
            }
            Value::List(items) => match (self.rng.random_range(0..4), &schema.items) {
                (0, _) => items.extend(items.first().cloned()),
                (1, _) | (_, None) => items.reverse(),
                (_, Some(item)) => items.push(self.value(item, 2.0)),
            },
            Value::Map(map) => {
                let absent = schema.properties.iter().filter(|(name, _)| !map.contains_key(name));
                match absent.choose(&mut self.rng).filter(|_| self.rng.random_bool(0.9)) {
                    Some((name, property)) => map.insert(name, self.value(property, 2.0)),
                    None => map.insert("other", self.any_value()),
                }
            }
        }
    }

    /// Changes one thing in a CRD: mostly a keyword of its schema, sometimes any value.
    pub fn change_crd(&mut self, crd: &mut Node) {
        let is_level = |path: &Path| match path.steps() {
            [.., PathStep::Key(above), PathStep::Key(_)] if above == "properties" => true,
            [.., PathStep::Key(above), PathStep::Index(_)] => above.ends_with("Of"),
            [.., PathStep::Key(last)] => matches!(last.as_str(), "openAPIV3Schema" | "items" | "not"),
            _ => false,
        };
        if self.rng.random_bool(0.7) {
            let path = self.pick(crd, |path| path.is_root() || is_level(path));
            let (keyword, value) = self.keywords.items().choose(&mut self.rng).unwrap().fields().next().unwrap();
            *crd.at_mut(&path).unwrap().slot(keyword) = value.clone();
            return;
        }
        let path = self.pick(crd, |path| matches!(path.steps(), [PathStep::Key(key), _, ..] if key == "spec"));
        match self.rng.random_range(0..3) {
            0 => _ = crd.remove_at(&path),
            1 => *crd.at_mut(&path).unwrap() = self.any_value(),
            _ => self.change_slightly(crd.at_mut(&path).unwrap(), &Schema::default()),
        }
    }
}
