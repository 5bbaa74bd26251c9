//! Finds the fields that a schema's rules need, although `required` does not list them.

use plimsoll_cel::Program;
use plimsoll_check::schema::{Schema, SchemaType};
use plimsoll_core::yaml::Node;

/// The rules, here and further out, that an object with only its required fields would break.
#[derive(Default)]
pub struct UnmetRules<'a>(Vec<&'a str>);

impl<'a> UnmetRules<'a> {
    pub fn within(&self, schema: &'a Schema) -> Self {
        let mut probe = smallest(schema);
        schema.normalize(&mut probe);
        let is_broken = |rule: &&str| {
            !rule.contains("oldSelf") && Program::dynamic(rule).is_ok_and(|rule| !rule.holds(&probe).unwrap_or(false))
        };
        let broken = schema.rules.iter().map(|rule| rule.text("rule")).filter(is_broken);
        Self(self.0.iter().copied().chain(broken).collect())
    }

    pub fn mention(&self, field: &str) -> bool {
        let ends_there = |rest: &str| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_');
        self.0.iter().any(|rule| rule.split(&format!(".{field}")).skip(1).any(ends_there))
    }
}

pub fn is_required(parent: &Schema, name: &str) -> bool {
    parent.required.iter().any(|required| required == name)
        && parent.field(name).is_none_or(|field| field.default.is_none())
}

fn smallest(schema: &Schema) -> Node {
    match (schema.allowed.first(), schema.ty) {
        (Some(first), _) => first.clone(),
        (_, Some(SchemaType::Object)) => {
            let is_rendered = |name: &str| is_required(schema, name) || (schema.is_resource && name == "spec");
            let fields = schema.properties.iter().filter(|(name, _)| is_rendered(name));
            Node::map(fields.map(|(name, field)| (name.clone(), smallest(field))))
        }
        (_, Some(SchemaType::Array)) => Vec::from_iter(schema.items.as_deref().map(smallest)).into(),
        (_, Some(SchemaType::Integer | SchemaType::Number)) => 1.into(),
        (_, Some(SchemaType::Boolean)) => true.into(),
        _ => "a".into(),
    }
}
