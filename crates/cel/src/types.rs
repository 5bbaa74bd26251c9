//! The types of expressions, and the view of a schema from which they come.

use std::fmt;
use std::sync::Arc;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::KubeVersion;

/// What CEL needs to know of a schema. It is asked only about the fields that a rule mentions.
pub trait Shape: Sync {
    fn form(&self) -> Form<'_>;
    fn property(&self, name: &str) -> Option<ShapeRef<'_>>;
    fn property_names(&self) -> Vec<&str>;
    /// The most items, entries or bytes that `server` assumes in a value.
    fn max_size(&self, server: KubeVersion) -> u64;
}

pub type ShapeRef<'s> = &'s (dyn Shape + 'static);

#[derive(Clone, Copy)]
pub enum Form<'s> {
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

impl dyn Shape {
    /// Whether rules can name values of this shape.
    pub fn is_typed(&self) -> bool {
        match self.form() {
            Form::Unknown => false,
            Form::List(inner, _) | Form::Map(inner) => inner.is_typed(),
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
pub enum Type<'s> {
    Dyn,
    Simple(Simple),
    List(Arc<Self>),
    Map(Arc<Self>, Arc<Self>),
    Optional(Arc<Self>),
    Object(ObjectType<'s>),
    /// Not inferred yet.
    Variable(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Simple {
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

const SIMPLE_NAMES: [(Simple, &str); 16] = [
    (Simple::Null, "null"),
    (Simple::Bool, "bool"),
    (Simple::Int, "int"),
    (Simple::Uint, "uint"),
    (Simple::Double, "double"),
    (Simple::String, "string"),
    (Simple::Bytes, "bytes"),
    (Simple::Duration, "duration"),
    (Simple::Timestamp, "timestamp"),
    (Simple::Type, "type"),
    (Simple::Url, "URL"),
    (Simple::Quantity, "Quantity"),
    (Simple::Ip, "IP"),
    (Simple::Cidr, "CIDR"),
    (Simple::Format, "Format"),
    (Simple::Semver, "Semver"),
];

impl Simple {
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

impl<'s> Type<'s> {
    pub const BOOL: Self = Self::Simple(Simple::Bool);
    pub const INT: Self = Self::Simple(Simple::Int);
    pub const STRING: Self = Self::Simple(Simple::String);

    pub fn of(shape: ShapeRef<'s>) -> Option<Self> {
        Some(match shape.form() {
            Form::Unknown => return None,
            Form::IntOrString => Self::Dyn,
            Form::Bool => Self::BOOL,
            Form::Int => Self::INT,
            Form::Double => Self::Simple(Simple::Double),
            Form::String => Self::STRING,
            Form::Bytes => Self::Simple(Simple::Bytes),
            Form::Duration => Self::Simple(Simple::Duration),
            Form::Date | Form::DateTime => Self::Simple(Simple::Timestamp),
            Form::List(items, _) => Self::of(items)?.list(),
            Form::Map(values) => Self::map(Self::STRING, Self::of(values)?),
            Form::Object => Self::Object(ObjectType(shape)),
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

impl fmt::Display for Type<'_> {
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
