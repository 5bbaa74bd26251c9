//! Reads an object as the server reads a built-in kind: into Go types, for which a null is a zero.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use plimsoll_core::diagnostic::Path;
use plimsoll_core::object::{Quantity, format};
use plimsoll_core::yaml::{Node, Value};

use crate::schema::Schema;
use crate::schema::fault::{Fault, Problem};
use crate::schema::parse::integer;

/// The faults of `node`, which is at `path` in its object.
pub fn decode<'a>(schema: &'a Schema, node: &Node, path: &Path) -> Vec<Fault<'a>> {
    let mut faults = Vec::new();
    descend(schema, node, &mut path.clone(), &mut faults);
    faults
}

fn descend<'a>(schema: &'a Schema, node: &Node, path: &mut Path, faults: &mut Vec<Fault<'a>>) {
    if node.is_null() || schema.preserve_unknown_fields {
        return;
    }
    if let Some(problem) = problem(schema, node) {
        return faults.push(Fault { path: path.clone(), schema, problem });
    }
    for name in schema.required.iter().filter(|name| node[name].is_null()) {
        faults.push(Fault { path: path.join(name), schema, problem: Problem::Required });
    }
    for (key, child) in node.fields() {
        path.push(key);
        match schema.field(key) {
            Some(field) => descend(field, child, path, faults),
            None => faults.push(Fault { path: path.clone(), schema, problem: Problem::Unknown }),
        }
        path.pop();
    }
    if let Some(items) = &schema.items {
        for (index, item) in node.items().iter().enumerate() {
            path.push(index);
            descend(items, item, path, faults);
            path.pop();
        }
    }
}

fn problem(schema: &Schema, node: &Node) -> Option<Problem<'static>> {
    if !schema.admits_type_of(node) {
        return Some(Problem::Type);
    }
    let fits_int32 = || integer(node).is_none_or(|value| i32::try_from(value).is_ok());
    let well_formed = match (schema.format.as_deref(), &node.value) {
        (Some("quantity"), Value::String(text)) => text.trim().parse::<Quantity>().is_ok(),
        (Some("quantity"), _) => node.as_f64().is_some(),
        (Some("bytes"), Value::String(text)) => decode_base64(text).is_some(),
        (Some("time"), Value::String(text)) => format::is_date_time(text),
        (Some("int32"), _) => fits_int32(),
        _ if schema.int_or_string && !fits_int32() => return Some(Problem::Overflow),
        _ => true,
    };
    // An empty string is Go's zero, which the server replaces with the default.
    let allowed = schema.allowed.is_empty() || node.as_str() == Some("") || schema.allowed.contains(node);
    (!well_formed).then_some(Problem::Format).or((!allowed).then_some(Problem::Enum))
}

/// Go skips line breaks, and does not mind stray bits in the last character.
pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
    const LIKE_GO: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    LIKE_GO.decode(text.replace(['\r', '\n'], "")).ok()
}
