//! The values that an expression works on. Lists and maps of an object are read in place.

mod collections;
mod compare;

use std::net::IpAddr;
use std::rc::Rc;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
pub use collections::{CelList, CelMap, Key, MapBuilder};
use plimsoll_core::diagnostic::Text;
use plimsoll_core::go::duration;
use plimsoll_core::object::Quantity;
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;

use super::Failure;
use super::library::{Cidr, NamedFormat, Semver, Timestamp, Url};
use super::syntax::Literal;
use super::types::{ListKind, ScalarType, SchemaForm, ShapeRef};

pub type EvalResult<'a> = Result<CelValue<'a>, Failure>;

/// The server checks `format: byte` with the standard alphabet, but decodes it for rules with this one.
const BYTES: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::URL_SAFE, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

#[derive(Clone)]
pub enum CelValue<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text),
    Bytes(Rc<[u8]>),
    /// In nanoseconds.
    Duration(i64),
    Timestamp(Timestamp),
    Type(&'static str),
    List(Rc<CelList<'a>>),
    Map(Rc<CelMap<'a>>),
    Optional(Option<Rc<Self>>),
    Url(Rc<Url>),
    Quantity(Rc<Quantity>),
    Ip(IpAddr),
    Cidr(Cidr),
    Format(&'static NamedFormat),
    Semver(Rc<Semver>),
    /// A field with no type. It can only be compared, as part of its object.
    Unknown(&'a Node),
}

impl<'a> CelValue<'a> {
    /// Reads a node as its schema says, or as it is written if there is none.
    pub fn of(node: &'a Node, shape: Option<ShapeRef<'a>>) -> EvalResult<'a> {
        let invalid = || Failure::new(format!("a value of type {} does not fit its schema", node.type_name()));
        Ok(match (&node.value, shape.map(|shape| shape.form())) {
            (yaml::Value::Null, _) => Self::Null,
            (_, Some(SchemaForm::Unknown)) => Self::Unknown(node),
            (yaml::Value::Bool(value), None | Some(SchemaForm::Bool)) => Self::Bool(*value),
            (yaml::Value::Int(value), None | Some(SchemaForm::Int | SchemaForm::IntOrString)) => Self::Int(*value),
            (yaml::Value::Int(value), Some(SchemaForm::Double)) => Self::Double(*value as f64),
            (yaml::Value::Float(value), None | Some(SchemaForm::Double)) => Self::Double(*value),
            (yaml::Value::String(text), None | Some(SchemaForm::String | SchemaForm::IntOrString)) => {
                Self::String(text.clone())
            }
            (yaml::Value::String(text), Some(form)) => Self::formatted(text, form).ok_or_else(invalid)?,
            (yaml::Value::List(items), None) => CelList::of(items, None, ListKind::Ordered),
            (yaml::Value::List(items), Some(SchemaForm::List(item, kind))) => CelList::of(items, Some(item), kind),
            (yaml::Value::Map(map), None | Some(SchemaForm::Map(_) | SchemaForm::Object)) => {
                Self::Map(CelMap::Data(map, shape).into())
            }
            _ => return Err(invalid()),
        })
    }

    fn formatted(text: &str, form: SchemaForm<'_>) -> Option<Self> {
        match form {
            SchemaForm::Bytes => {
                BYTES.decode(text.replace(['\r', '\n'], "")).ok().map(|bytes| Self::Bytes(bytes.into()))
            }
            SchemaForm::Duration => duration::parse_loose(text).map(Self::Duration),
            SchemaForm::Date => Timestamp::parse(&format!("{text}T00:00:00Z")).map(Self::Timestamp),
            SchemaForm::DateTime => Timestamp::parse(text).map(Self::Timestamp),
            _ => None,
        }
    }

    pub fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Rc::new))
    }

    pub fn simple_type(&self) -> Option<ScalarType> {
        Some(match self {
            Self::Null => ScalarType::Null,
            Self::Bool(_) => ScalarType::Bool,
            Self::Int(_) => ScalarType::Int,
            Self::Uint(_) => ScalarType::Uint,
            Self::Double(_) => ScalarType::Double,
            Self::String(_) => ScalarType::String,
            Self::Bytes(_) => ScalarType::Bytes,
            Self::Duration(_) => ScalarType::Duration,
            Self::Timestamp(_) => ScalarType::Timestamp,
            Self::Type(_) => ScalarType::Type,
            Self::Url(_) => ScalarType::Url,
            Self::Quantity(_) => ScalarType::Quantity,
            Self::Ip(_) => ScalarType::Ip,
            Self::Cidr(_) => ScalarType::Cidr,
            Self::Format(_) => ScalarType::Format,
            Self::Semver(_) => ScalarType::Semver,
            Self::List(_) | Self::Map(_) | Self::Optional(_) | Self::Unknown(_) => return None,
        })
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional",
            _ => self.simple_type().map_or("unknown", ScalarType::name),
        }
    }

    /// What `size()` gives.
    pub fn size(&self) -> Option<usize> {
        match self {
            Self::String(text) => Some(text.chars().count()),
            Self::Bytes(bytes) => Some(bytes.len()),
            Self::List(list) => Some(list.len()),
            Self::Map(map) => Some(map.len()),
            _ => None,
        }
    }

    /// How much there is to read, not counting the items of a list or a map.
    pub fn bytes(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Optional(Some(inner)) => inner.bytes(),
            Self::Url(url) => url.bytes(),
            Self::Semver(version) => version.bytes(),
            Self::Unknown(node) => {
                let (values, bytes) = node.size();
                values * size_of::<Node>() + bytes
            }
            _ => 0,
        }
    }

    /// The size by which a call is charged.
    pub fn charged_size(&self) -> u64 {
        match self {
            Self::Optional(Some(inner)) => inner.charged_size(),
            Self::Ip(address) => {
                if address.is_ipv4() {
                    4
                } else {
                    16
                }
            }
            Self::Cidr(network) => network.prefix_length.div_ceil(8).into(),
            _ => self.size().map_or(1, |size| size as u64),
        }
    }

    pub fn unexpected(&self, wanted: &str) -> Failure {
        Failure::new(format!("expected {wanted}, found {}", self.type_name()))
    }

    pub fn as_bool(&self) -> Result<bool, Failure> {
        if let Self::Bool(value) = self { Ok(*value) } else { Err(self.unexpected("bool")) }
    }

    pub fn as_text(&self) -> Result<&Text, Failure> {
        if let Self::String(text) = self { Ok(text) } else { Err(self.unexpected("string")) }
    }

    pub fn as_optional(&self) -> Result<Option<&Self>, Failure> {
        if let Self::Optional(inner) = self { Ok(inner.as_deref()) } else { Err(self.unexpected("optional")) }
    }

    /// An item of a list or a value of a map. Nothing else has members.
    pub fn member(&self, key: &Self) -> Option<EvalResult<'a>> {
        match (self, Key::of(key)?) {
            (Self::List(list), Key::Integer(index)) => list.get(index.try_into().ok()?),
            (Self::Map(map), key) => map.get(&key),
            _ => None,
        }
    }

    /// `self[key]` and `self.key`. On an optional they give an optional.
    pub fn required_member(&self, key: &Self) -> EvalResult<'a> {
        if let Self::Optional(_) = self {
            return self.optional_member(key);
        }
        self.member(key).unwrap_or_else(|| {
            Err(match (self, key) {
                (Self::List(list), Self::Int(index)) => {
                    Failure::new(format!("index {index} is outside a list of {}", list.len()))
                }
                (_, Self::String(key)) => Failure::NoSuchKey(key.to_string()),
                _ => Failure::new("no such key"),
            })
        })
    }

    /// `self[?key]` and `self.?key`.
    pub fn optional_member(&self, key: &Self) -> EvalResult<'a> {
        let container = self.as_optional().unwrap_or(Some(self));
        container.and_then(|container| container.member(key)).transpose().map(Self::optional)
    }
}

impl From<&Literal> for CelValue<'_> {
    fn from(literal: &Literal) -> Self {
        match literal {
            Literal::Null => Self::Null,
            Literal::Bool(value) => Self::Bool(*value),
            Literal::Int(value) => Self::Int(*value),
            Literal::Uint(value) => Self::Uint(*value),
            Literal::Double(value) => Self::Double(*value),
            Literal::String(text) => Self::String(text.clone()),
            Literal::Bytes(bytes) => Self::Bytes(bytes.as_slice().into()),
        }
    }
}

macro_rules! value_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for CelValue<'_> {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(bool => Bool, i64 => Int, f64 => Double, &str => String, String => String, Quantity => Quantity);

impl<'a> FromIterator<CelValue<'a>> for CelValue<'a> {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        CelList::built(items.into_iter().collect(), ListKind::Ordered)
    }
}
