//! Equality and order of values.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use plimsoll_core::yaml;

use super::{CelList, CelMap, CelValue, Key};
use crate::Failure;
use crate::cost_tracker::CostTracker;
use crate::types::{ListKind, SchemaForm, ShapeRef};

type CompareResult = Result<bool, Failure>;

impl<'a> CelValue<'a> {
    /// Numbers of different types compare by amount. `None` if the two have no order.
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Int(a), Self::Int(b)) | (Self::Duration(a), Self::Duration(b)) => Some(a.cmp(b)),
            (Self::Uint(a), Self::Uint(b)) => Some(a.cmp(b)),
            (Self::Double(a), Self::Double(b)) => a.partial_cmp(b),
            (Self::Int(a), Self::Uint(b)) => Some(i128::from(*a).cmp(&i128::from(*b))),
            (Self::Int(a), Self::Double(b)) => (*a as f64).partial_cmp(b),
            (Self::Uint(a), Self::Double(b)) => (*a as f64).partial_cmp(b),
            (Self::Uint(_), Self::Int(_)) | (Self::Double(_), Self::Int(_) | Self::Uint(_)) => {
                other.order(self).map(Ordering::reverse)
            }
            (Self::String(a), Self::String(b)) => Some(a.cmp(b)),
            (Self::Bytes(a), Self::Bytes(b)) => Some(a.cmp(b)),
            (Self::Timestamp(a), Self::Timestamp(b)) => Some(a.unix_nanoseconds().cmp(&b.unix_nanoseconds())),
            (Self::Quantity(a), Self::Quantity(b)) => Some(a.cmp(b)),
            (Self::Semver(a), Self::Semver(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }

    pub fn equals(&self, other: &Self, tracker: &CostTracker) -> CompareResult {
        tracker.read(self.bytes())?;
        Ok(match (self, other) {
            (Self::List(a), Self::List(b)) => a.len() == b.len() && a.equals(b, tracker)?,
            (Self::Map(a), Self::Map(b)) => a.len() == b.len() && a.equals(b, tracker)?,
            (Self::Optional(Some(a)), Self::Optional(Some(b))) => a.equals(b, tracker)?,
            (Self::Null, Self::Null) | (Self::Optional(None), Self::Optional(None)) => true,
            (Self::String(a), Self::String(b)) => a == b,
            (Self::Type(a), Self::Type(b)) => a == b,
            (Self::Url(a), Self::Url(b)) => a == b,
            (Self::Ip(a), Self::Ip(b)) => a == b,
            (Self::Cidr(a), Self::Cidr(b)) => a == b,
            (Self::Format(a), Self::Format(b)) => a.name == b.name,
            (Self::Unknown(a), Self::Unknown(b)) => a == b,
            (_, Self::Null) => false,
            _ if self.is_typed_data() => return Err(other.unexpected(self.type_name())),
            _ => self.order(other) == Some(Ordering::Equal),
        })
    }
}

fn all(verdicts: impl IntoIterator<Item = CompareResult>) -> CompareResult {
    verdicts.into_iter().find(|verdict| *verdict != Ok(true)).unwrap_or(Ok(true))
}

impl<'a> CelList<'a> {
    pub fn contains(&self, wanted: &CelValue<'a>, tracker: &CostTracker) -> CompareResult {
        all(self.iter().map(|item| Ok(!item?.equals(wanted, tracker)?))).map(|none| !none)
    }

    /// The left list decides whether order matters.
    fn equals(&self, other: &Self, tracker: &CostTracker) -> CompareResult {
        if self.kind == ListKind::Ordered {
            return all(self.iter().zip(other.iter()).map(|(a, b)| a?.equals(&b?, tracker)));
        }
        tracker.reserve::<CelValue<'_>>(self.len())?;
        let mut by_identity = BTreeMap::new();
        // The server indexes a set by its items as written, so it never finds a duration or a whole `number`.
        for (item, written) in self.iter().zip(self.as_written()) {
            let (item, written) = (item?, written?);
            tracker.read(written.bytes())?;
            let key = self.identity(&written).ok_or_else(|| written.unexpected("a scalar in a set"))?;
            if item.simple_type() == written.simple_type() {
                by_identity.insert(key, item);
            }
        }
        all(other.iter().map(|item| {
            let item = item?;
            let matching = self.identity(&item).and_then(|key| by_identity.get(&key));
            matching.map_or(Ok(false), |matching| matching.equals(&item, tracker))
        }))
    }
}

impl<'a> CelMap<'a> {
    fn equals(&self, other: &Self, tracker: &CostTracker) -> CompareResult {
        if let (Self::Data(a, Some(shape)), Self::Data(b, other_shape)) = (self, other)
            && let SchemaForm::Object = shape.form()
        {
            return objects_equal((a, *shape), (b, *other_shape), tracker);
        }
        all(self.entries().map(|(key, value)| match Key::of(&key).and_then(|key| other.get(&key)) {
            Some(matching) => value?.equals(&matching?, tracker),
            None => Ok(false),
        }))
    }
}

/// The server ignores an undeclared field that only the left object has.
fn objects_equal<'a>(
    (left, shape): (&'a yaml::Map, ShapeRef<'a>),
    (right, right_shape): (&'a yaml::Map, Option<ShapeRef<'a>>),
    tracker: &CostTracker,
) -> CompareResult {
    all(left.iter().map(|(name, a)| match (shape.property(name), right.get(name)) {
        (Some(property), Some(b)) => {
            let matching = right_shape.and_then(|shape| shape.property(name));
            CelValue::of(a, Some(property))?.equals(&CelValue::of(b, matching)?, tracker)
        }
        (Some(_), None) => Ok(a.is_null()),
        (None, b) => b.map_or(Ok(true), |b| CelValue::Unknown(a).equals(&CelValue::Unknown(b), tracker)),
    }))
}
