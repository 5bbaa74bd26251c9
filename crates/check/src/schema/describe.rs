//! Says in words what a field is for.
//!
//! A CRD has its own descriptions. The table of built-in kinds has none, so `descriptions.txt` has a sentence for the
//! fields that people set most, and any other is described by its type.

use std::collections::HashMap;
use std::sync::LazyLock;

use plimsoll_core::diagnostic::{Path, PathStep};

use super::fault::expected_type;
use super::{Schema, SchemaType};

/// By `Type.field`, or by `*.field` for a field that means the same in every type.
static SENTENCES: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| include_str!("descriptions.txt").lines().filter_map(|line| line.split_once(' ')).collect());

impl Schema {
    /// The description of the field at `path`. An item without one has that of its list.
    pub fn describe(&self, path: &Path) -> Option<String> {
        self.describe_for(path, self.within(path)?)
    }

    /// `asked` is the field itself or an item of it, whose own type is what the reader needs.
    fn describe_for(&self, path: &Path, asked: &Schema) -> Option<String> {
        let (field, parent) = (self.within(path)?, path.parent().unwrap_or_default());
        let owner = self.within(&parent)?;
        match (&field.description, path.steps().last()) {
            (Some(description), _) => Some(description.trim().into()),
            (None, Some(PathStep::Key(key))) if owner.properties.contains_key(key) => {
                let sentence = |owner| SENTENCES.get(format!("{owner}.{key}").as_str()).map(ToString::to_string);
                let is_built_in = !owner.type_name.is_empty();
                is_built_in
                    .then(|| sentence(owner.type_name).or_else(|| sentence("*")).unwrap_or_else(|| asked.by_type()))
            }
            (None, Some(_)) => self.describe_for(&parent, asked),
            (None, None) => None,
        }
    }

    fn by_type(&self) -> String {
        let what = match (self.items.as_deref(), self.values()) {
            (Some(item), _) if !item.type_name.is_empty() => format!("a list of {}", item.type_name),
            (Some(item), _) => format!("a list, in which each item is {}", expected_type(item)),
            (_, Some(value)) => format!("a map, in which each value is {}", expected_type(value)),
            _ if !self.type_name.is_empty() => format!("a map of the type {}", self.type_name),
            _ => expected_type(self).into(),
        };
        let default = self.default.as_ref().map(|default| format!(" The default is {default}.")).unwrap_or_default();
        format!("It takes {what}.{default}")
    }

    /// The types that it takes, by their names in JSON Schema. None if it takes any.
    pub fn json_types(&self) -> Vec<&'static str> {
        match self.ty {
            _ if self.int_or_string => vec!["integer", "string"],
            None if self.format.as_deref() == Some("quantity") => vec!["string", "number"],
            ty => ty.map(SchemaType::name).into_iter().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use plimsoll_core::object::KubeVersion;

    use super::*;
    use crate::schema::builtin::BuiltIn;

    #[test]
    fn each_sentence_is_about_a_field_that_exists() {
        fn collect(schema: &Schema, names: &mut HashSet<String>) {
            for (key, field) in &schema.properties {
                names.insert(format!("*.{key}"));
                if names.insert(format!("{}.{key}", schema.type_name)) {
                    collect(field.items.as_deref().unwrap_or(field), names);
                }
            }
        }
        let mut names = HashSet::new();
        BuiltIn::all().iter().for_each(|kind| collect(&kind.schema(KubeVersion::NEWEST), &mut names));
        assert_eq!(Vec::from_iter(SENTENCES.keys().filter(|name| !names.contains(**name))), [&""; 0]);
    }
}
