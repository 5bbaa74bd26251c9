//! The schema of a CRD's or a built-in kind's field, as JSON Schema.

use plimsoll_check::schema::{Additional, Schema};
use plimsoll_core::diagnostic::{Path, PathStep};
use serde_json::{Value, json};

use super::{Keywords, Writer, allowed, first_paragraph, to_json, typed};

impl Writer {
    /// A map with fields becomes a definition, named after its type or else after the last key of `path`.
    pub(super) fn field(&mut self, schema: &Schema, path: &Path) -> Value {
        let address = std::ptr::from_ref(schema).addr();
        if let Some(reference) = self.references.get(&address) {
            return reference.clone();
        }
        let mut keywords = typed(schema.json_types());
        if !schema.allowed.is_empty() {
            keywords.insert("enum".into(), allowed(schema).into());
        }
        for (keyword, bound) in [("minimum", schema.minimum), ("maximum", schema.maximum)] {
            keywords.extend(bound.map(|bound| (keyword.into(), to_json(&bound.value.into()))));
        }
        keywords.extend(schema.items.as_ref().map(|items| ("items".into(), self.field(items, path))));
        let is_closed = !schema.properties.is_empty() && !schema.preserve_unknown_fields && !schema.is_resource;
        match &schema.additional {
            Additional::Schema(values) => {
                drop(keywords.insert("additionalProperties".into(), self.field(values, path)))
            }
            Additional::Unset | Additional::Forbidden if is_closed => {
                drop(keywords.insert("additionalProperties".into(), false.into()))
            }
            _ => {}
        }
        if schema.properties.is_empty() {
            return keywords.into();
        }
        let mut properties = Keywords::new();
        for key in schema.names() {
            let below = Path::from_iter([key]);
            let mut property = schema.within(&below).map_or(json!({}), |field| self.field(field, &below));
            if let Some(description) = schema.describe(&below) {
                property["description"] = first_paragraph(&description).into();
            }
            properties.insert(key.into(), property);
        }
        keywords.insert("properties".into(), properties.into());
        let key = path
            .steps()
            .iter()
            .rev()
            .find_map(|step| if let PathStep::Key(key) = step { Some(key.as_str()) } else { None });
        let name = Some(schema.type_name).filter(|name| !name.is_empty()).or(key).unwrap_or("object");
        let reference = self.define(name, keywords.into());
        self.references.insert(address, reference.clone());
        reference
    }
}
