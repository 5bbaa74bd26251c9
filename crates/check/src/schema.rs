//! A CRD's schema: validate, default, lint, and compare two versions.

pub mod abridged;
pub mod builtin;
mod compare;
mod crd;
mod describe;
pub mod embedded;
mod fault;
mod fix;
mod lint;
mod lists;
pub mod metadata;
mod normalize;
mod parse;
pub mod rules;
mod unknown;
mod validate;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use compare::{Aspect, ChangeKind, Comparison, CrdChange, Outline, Risk, compare, compare_schemas};
pub use crd::{Conversion, Crd, CrdVersion, Scale, Scope};
pub use fault::{Fault, Problem, QuoteValues};
pub(crate) use fix::PrintableValue;
pub use lint::lint;
pub use normalize::MAX_VALUES;
use plimsoll_core::diagnostic::{Path, PathStep, Text};
use plimsoll_core::yaml::Node;
pub use validate::RATCHETING_SINCE;

/// The fields that every object has, whatever its schema says.
pub const OBJECT_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];

/// One level of a structural schema. The default value declares nothing.
#[derive(Debug, Default)]
pub struct Schema {
    pub ty: Option<SchemaType>,
    /// The Go type of a structure in a built-in kind, such as `Probe`. Otherwise empty.
    pub type_name: &'static str,
    pub format: Option<Text>,
    pub description: Option<Text>,
    pub nullable: bool,
    /// Never null: the server reads `default: null` as no default.
    pub default: Option<Node>,
    /// `enum`.
    pub allowed: Vec<Node>,

    pub minimum: Option<Bound>,
    pub maximum: Option<Bound>,
    pub multiple_of: Option<f64>,

    pub min_length: Option<i64>,
    pub max_length: Option<i64>,
    pub pattern: Option<Text>,

    pub items: Option<Arc<Schema>>,
    pub min_items: Option<i64>,
    pub max_items: Option<i64>,
    pub list_type: ListType,

    pub properties: BTreeMap<Text, Arc<Schema>>,
    pub additional: Additional,
    pub required: Vec<Text>,
    pub min_properties: Option<i64>,
    pub max_properties: Option<i64>,
    /// `x-kubernetes-map-type: atomic`: an apply replaces the map instead of merging it.
    pub atomic_map: bool,

    pub all_of: Vec<Schema>,
    pub any_of: Vec<Schema>,
    pub one_of: Vec<Schema>,
    pub not: Option<Box<Schema>>,

    pub preserve_unknown_fields: bool,
    pub int_or_string: bool,
    /// Has the [`OBJECT_FIELDS`]: the root of a CRD's schema, or `x-kubernetes-embedded-resource`.
    pub is_resource: bool,
    /// `x-kubernetes-validations`.
    pub rules: Vec<rules::ValidationRule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaType {
    Array,
    Boolean,
    Integer,
    Number,
    Object,
    String,
}

impl SchemaType {
    pub const ALL: [Self; 6] = [Self::Array, Self::Boolean, Self::Integer, Self::Number, Self::Object, Self::String];

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|ty| ty.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Array => "array",
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Object => "object",
            Self::String => "string",
        }
    }
}

impl fmt::Display for SchemaType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    pub value: f64,
    pub exclusive: bool,
}

/// `x-kubernetes-list-type`, with `x-kubernetes-list-map-keys`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ListType {
    #[default]
    Atomic,
    Set,
    Map(Vec<Text>),
}

/// `additionalProperties`.
#[derive(Clone, Debug, Default)]
pub enum Additional {
    #[default]
    Unset,
    Allowed,
    Forbidden,
    Schema(Arc<Schema>),
}

impl Schema {
    /// The schema of a map's values, if it has one.
    pub fn values(&self) -> Option<&Schema> {
        if let Additional::Schema(values) = &self.additional { Some(values) } else { None }
    }

    /// The schema of what is under `key`: the property's, or else that of the map's values.
    pub fn field(&self, key: &str) -> Option<&Schema> {
        self.properties.get(key).map(Arc::as_ref).or_else(|| self.values())
    }

    pub fn step(&self, step: &PathStep) -> Option<&Schema> {
        match step {
            PathStep::Key(key) => self.field(key),
            PathStep::Index(_) => self.items.as_deref(),
        }
    }

    pub fn at(&self, path: &Path) -> Option<&Schema> {
        path.steps().iter().try_fold(self, Self::step)
    }

    /// Calls `visit` on `node` and on every value below it that has a schema, parents first.
    pub fn walk<'s, 'n>(&'s self, node: &'n Node, visit: &mut impl FnMut(&Path, &'s Schema, &'n Node)) {
        self.walk_from(&mut Path::root(), node, visit);
    }

    fn walk_from<'s, 'n>(
        &'s self,
        path: &mut Path,
        node: &'n Node,
        visit: &mut impl FnMut(&Path, &'s Schema, &'n Node),
    ) {
        visit(path, self, node);
        let items = node.items().iter().enumerate().map(|(index, item)| (PathStep::Index(index), item));
        for (step, child) in items.chain(node.fields().map(|(key, child)| (key.into(), child))) {
            if let Some(schema) = self.step(&step) {
                path.push(step);
                schema.walk_from(path, child, visit);
                path.pop();
            }
        }
    }

    /// Whether `key` is one of the [`OBJECT_FIELDS`] here.
    pub fn is_object_field(&self, key: &str) -> bool {
        self.is_resource && OBJECT_FIELDS.contains(&key)
    }

    /// What identifies an item of this `map` list: its key fields, with their defaults where they are left out.
    /// Empty for other lists.
    pub fn key_of<'a>(&'a self, item: &'a Node) -> impl Iterator<Item = (&'a Text, Option<&'a Node>)> {
        let keys = if let ListType::Map(keys) = &self.list_type { keys.as_slice() } else { &[] };
        let default = |key: &str| self.items.as_ref()?.properties.get(key)?.default.as_ref();
        keys.iter().map(move |key| (key, item.get(key).or_else(|| default(key))))
    }
}
