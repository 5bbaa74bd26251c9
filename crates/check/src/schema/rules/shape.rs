//! A schema as CEL sees it: which fields have types, and how large their values can be.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use plimsoll_cel::{ListKind, SchemaForm, SchemaShape, ShapeRef};
use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::KubeVersion;

use crate::schema::{ListType, OBJECT_FIELDS, Schema, SchemaType};

/// Nothing in an object is larger than the largest request.
const REQUEST_BYTES: u64 = 3 << 20;
const BYTES_PER_CHARACTER: u64 = 4;
const METADATA_FIELDS: [&str; 2] = ["name", "generateName"];

/// What rules see of every resource, whatever its schema says.
static RESOURCE: LazyLock<Schema> = LazyLock::new(|| {
    let string = |name: &str| (name.into(), Arc::new(Schema { ty: Some(SchemaType::String), ..Schema::default() }));
    let object = |properties| Schema { ty: Some(SchemaType::Object), properties, ..Schema::default() };
    let metadata = Arc::new(object(METADATA_FIELDS.map(string).into()));
    object(BTreeMap::from([string("apiVersion"), string("kind"), ("metadata".into(), metadata)]))
});

impl SchemaShape for Schema {
    fn form(&self) -> SchemaForm<'_> {
        let kind = || match &self.list_type {
            ListType::Atomic => ListKind::Ordered,
            ListType::Set => ListKind::Set,
            ListType::Map(keys) => ListKind::Keyed(keys),
        };
        match self.ty {
            _ if self.int_or_string => SchemaForm::IntOrString,
            None => SchemaForm::Unknown,
            Some(SchemaType::Array) => {
                self.items.as_deref().map_or(SchemaForm::Unknown, |items| SchemaForm::List(items, kind()))
            }
            Some(SchemaType::Object) => self.values().map_or(SchemaForm::Object, |values| SchemaForm::Map(values)),
            Some(SchemaType::Boolean) => SchemaForm::Bool,
            Some(SchemaType::Integer) => SchemaForm::Int,
            Some(SchemaType::Number) => SchemaForm::Double,
            Some(SchemaType::String) => match self.format.as_deref() {
                Some("byte") => SchemaForm::Bytes,
                Some("duration") => SchemaForm::Duration,
                Some("date") => SchemaForm::Date,
                Some("date-time") => SchemaForm::DateTime,
                _ => SchemaForm::String,
            },
        }
    }

    fn property(&self, name: &str) -> Option<ShapeRef<'_>> {
        self.visible_property(name).map(|property| property as ShapeRef<'_>)
    }

    fn property_names(&self) -> Vec<&str> {
        let implied = OBJECT_FIELDS.into_iter().filter(|name| self.is_resource && !self.properties.contains_key(*name));
        self.properties.keys().map(|name| name.as_str()).chain(implied).collect()
    }

    fn max_size(&self, server: KubeVersion) -> u64 {
        // Less a pair of quotes or brackets.
        let room = REQUEST_BYTES - 2;
        let bytes = bound(self.max_length).map(|length| length.saturating_mul(BYTES_PER_CHARACTER));
        let longest_allowed = || {
            let lengths = self.allowed.iter().map(|value| value.as_str().map_or(0, str::len) as u64);
            lengths.max().filter(|_| server.minor >= 29)
        };
        let fitting = |inner: Option<&Self>, overhead| room / (inner.map_or(0, Self::min_json_size) + overhead);
        match self.form() {
            SchemaForm::String => bytes.or_else(longest_allowed).unwrap_or(room),
            SchemaForm::IntOrString => bytes.filter(|_| server.minor >= 34).unwrap_or(room),
            SchemaForm::Bytes => bound(self.max_length).unwrap_or(room),
            SchemaForm::Duration | SchemaForm::DateTime => 32,
            SchemaForm::Date => 12,
            SchemaForm::List(..) => bound(self.max_items).unwrap_or_else(|| fitting(self.items.as_deref(), 1)),
            SchemaForm::Map(_) => bound(self.max_properties).unwrap_or_else(|| fitting(self.values(), 6)),
            SchemaForm::Unknown | SchemaForm::Bool | SchemaForm::Int | SchemaForm::Double | SchemaForm::Object => 0,
        }
    }
}

pub fn bound(limit: Option<i64>) -> Option<u64> {
    limit.map(|limit| limit.max(0).unsigned_abs())
}

impl Schema {
    /// A resource's own schemas for its kind and metadata count only if they declare all that rules can see.
    pub(super) fn visible_property(&self, name: &str) -> Option<&Self> {
        let declares = |path: &[&str], ty| {
            path.iter()
                .try_fold(self, |schema, name| schema.properties.get(*name).map(Arc::as_ref))
                .is_some_and(|found| found.ty == Some(ty))
        };
        let declares_all = || {
            declares(&["apiVersion"], SchemaType::String)
                && declares(&["kind"], SchemaType::String)
                && declares(&["metadata"], SchemaType::Object)
                && METADATA_FIELDS.into_iter().all(|field| declares(&["metadata", field], SchemaType::String))
        };
        let owner = if self.is_object_field(name) && !declares_all() { &RESOURCE } else { self };
        owner.properties.get(name).map(Arc::as_ref)
    }

    /// The fewest bytes that a value takes in JSON.
    fn min_json_size(&self) -> u64 {
        match self.form() {
            SchemaForm::Unknown | SchemaForm::IntOrString | SchemaForm::Int | SchemaForm::Double => 1,
            SchemaForm::String | SchemaForm::Bytes | SchemaForm::List(..) | SchemaForm::Map(_) => 2,
            SchemaForm::Duration => 3,
            SchemaForm::Bool => 4,
            SchemaForm::Date => 12,
            SchemaForm::DateTime => 21,
            SchemaForm::Object => {
                let names: BTreeSet<_> = self.required.iter().collect();
                let size = |name: &Text| {
                    let field = self.visible_property(name).filter(|field| field.default.is_none())?;
                    (field as ShapeRef<'_>).is_typed().then(|| name.len() as u64 + field.min_json_size() + 4)
                };
                2 + names.into_iter().filter_map(size).sum::<u64>()
            }
        }
    }

    /// How many values of this schema fit in a request.
    pub(super) fn max_occurrences(&self) -> u64 {
        REQUEST_BYTES / (self.min_json_size() + 1)
    }
}
