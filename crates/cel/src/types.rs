//! The types of expressions, and the view of a schema from which they come.

use std::fmt;
use std::sync::Arc;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::KubeVersion;

/// What CEL needs to know of a schema. It is asked only about the fields that a rule mentions.
pub trait SchemaShape: Sync {
    fn form(&self) -> SchemaForm<'_>;
    fn property(&self, name: &str) -> Option<ShapeRef<'_>>;
    fn property_names(&self) -> Vec<&str>;
    /// The most items, entries or bytes that `server` assumes in a value.
    fn max_size(&self, server: KubeVersion) -> u64;
}

pub type ShapeRef<'s> = &'s (dyn SchemaShape + 'static);

#[derive(Clone, Copy)]
pub enum SchemaForm<'s> {
    /// Has no type, so that rules cannot name it.
    Unknown,
    IntOrString,
    Bool,
    Int,
    Double,
    String,
    Bytes,
    Duration,
    Date,
    DateTime,
    List(ShapeRef<'s>, ListKind<'s>),
    Map(ShapeRef<'s>),
    Object,
}

/// Decides what `==` and `+` mean for a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind<'s> {
    Ordered,
    Set,
    Keyed(&'s [Text]),
}

impl dyn SchemaShape {
    /// Whether rules can name values of this shape.
    pub fn is_typed(&self) -> bool {
        match self.form() {
            SchemaForm::Unknown => false,
            SchemaForm::List(inner, _) | SchemaForm::Map(inner) => inner.is_typed(),
            _ => true,
        }
    }
}

/// Two objects have the same type only if they are the same place in the schema.
#[derive(Clone, Copy)]
pub struct ObjectType<'s>(pub ShapeRef<'s>);

impl PartialEq for ObjectType<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self.0, other.0)
    }
}

#[derive(Clone, PartialEq)]
pub enum CelType<'s> {
    Dyn,
    Simple(ScalarType),
    List(Arc<Self>),
    Map(Arc<Self>, Arc<Self>),
    Optional(Arc<Self>),
    Object(ObjectType<'s>),
    /// Not inferred yet.
    Variable(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarType {
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    Type,
    Url,
    Quantity,
    Ip,
    Cidr,
    Format,
    Semver,
}

const SIMPLE_NAMES: [(ScalarType, &str); 16] = [
    (ScalarType::Null, "null"),
    (ScalarType::Bool, "bool"),
    (ScalarType::Int, "int"),
    (ScalarType::Uint, "uint"),
    (ScalarType::Double, "double"),
    (ScalarType::String, "string"),
    (ScalarType::Bytes, "bytes"),
    (ScalarType::Duration, "duration"),
    (ScalarType::Timestamp, "timestamp"),
    (ScalarType::Type, "type"),
    (ScalarType::Url, "URL"),
    (ScalarType::Quantity, "Quantity"),
    (ScalarType::Ip, "IP"),
    (ScalarType::Cidr, "CIDR"),
    (ScalarType::Format, "Format"),
    (ScalarType::Semver, "Semver"),
];

impl ScalarType {
    pub fn parse(name: &str) -> Option<Self> {
        SIMPLE_NAMES.iter().find(|(_, known)| *known == name).map(|(simple, _)| *simple)
    }

    pub fn name(self) -> &'static str {
        SIMPLE_NAMES.iter().find(|(simple, _)| *simple == self).map_or("", |(_, name)| name)
    }
}

/// The type that an identifier stands for, in the words of `Value::type_name`.
pub fn named(identifier: &str) -> Option<&'static str> {
    match identifier {
        "null_type" => Some("null"),
        "optional_type" => Some("optional"),
        "google.protobuf.Duration" => Some("duration"),
        "google.protobuf.Timestamp" => Some("timestamp"),
        "net.IP" => Some("IP"),
        "net.CIDR" => Some("CIDR"),
        _ => ["bool", "int", "uint", "double", "string", "bytes", "list", "map", "type"]
            .into_iter()
            .find(|name| *name == identifier),
    }
}

impl<'s> CelType<'s> {
    pub const BOOL: Self = Self::Simple(ScalarType::Bool);
    pub const INT: Self = Self::Simple(ScalarType::Int);
    pub const STRING: Self = Self::Simple(ScalarType::String);

    pub fn of(shape: ShapeRef<'s>) -> Option<Self> {
        Some(match shape.form() {
            SchemaForm::Unknown => return None,
            SchemaForm::IntOrString => Self::Dyn,
            SchemaForm::Bool => Self::BOOL,
            SchemaForm::Int => Self::INT,
            SchemaForm::Double => Self::Simple(ScalarType::Double),
            SchemaForm::String => Self::STRING,
            SchemaForm::Bytes => Self::Simple(ScalarType::Bytes),
            SchemaForm::Duration => Self::Simple(ScalarType::Duration),
            SchemaForm::Date | SchemaForm::DateTime => Self::Simple(ScalarType::Timestamp),
            SchemaForm::List(items, _) => Self::of(items)?.list(),
            SchemaForm::Map(values) => Self::map(Self::STRING, Self::of(values)?),
            SchemaForm::Object => Self::Object(ObjectType(shape)),
        })
    }

    pub fn list(self) -> Self {
        Self::List(self.into())
    }

    pub fn optional(self) -> Self {
        Self::Optional(self.into())
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(key.into(), value.into())
    }

    /// The same type, with each of its parameters changed.
    pub fn with_parameters(&self, mut change: impl FnMut(&Self) -> Self) -> Self {
        match self {
            Self::List(item) => change(item).list(),
            Self::Optional(inner) => change(inner).optional(),
            Self::Map(key, value) => Self::map(change(key), change(value)),
            other => other.clone(),
        }
    }
}

impl fmt::Display for CelType<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dyn | Self::Variable(_) => f.write_str("dyn"),
            Self::Simple(simple) => f.write_str(simple.name()),
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Optional(inner) => write!(f, "optional<{inner}>"),
            Self::Object(_) => f.write_str("object"),
        }
    }
}
