//! What a values schema declares at one place in the values.

use plimsoll_core::diagnostic::{Path, PathStep};
use plimsoll_core::yaml::Node;

use super::ValuesSchema;

/// The most schemas that are followed for one place, however they refer to each other.
const MAX_SCHEMAS: usize = 64;

/// Every schema that may describe one value, with references and combinations followed.
#[derive(Clone, Default)]
pub struct ValueShape<'a> {
    root: Option<&'a ValuesSchema>,
    schemas: Vec<&'a Node>,
}

impl<'a> ValueShape<'a> {
    pub fn of(schema: Option<&'a ValuesSchema>) -> Self {
        Self::expand(schema, schema.map(ValuesSchema::document).into_iter().collect())
    }

    fn expand(root: Option<&'a ValuesSchema>, mut schemas: Vec<&'a Node>) -> Self {
        let mut done = 0;
        while let Some(&schema) = schemas.get(done).filter(|_| schemas.len() < MAX_SCHEMAS) {
            let referred = root.zip(schema["$ref"].as_str()).and_then(|(root, to)| root.follow(to));
            let combined = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|keyword| schema[keyword].items());
            let conditional = ["then", "else"].into_iter().filter_map(|keyword| schema.get(keyword));
            schemas.extend(referred.into_iter().chain(combined).chain(conditional));
            done += 1;
        }
        Self { root, schemas }
    }

    pub fn step(&self, step: &PathStep) -> Self {
        let children = self.schemas.iter().filter_map(|schema| match step {
            PathStep::Key(key) => schema["properties"]
                .get(key)
                .or_else(|| self.root?.matching(&schema["patternProperties"], key).next())
                .or_else(|| schema.get("additionalProperties").filter(|other| other.as_map().is_some())),
            PathStep::Index(index) => {
                let listed = ["prefixItems", "items"].into_iter().find_map(|tuple| schema[tuple].items().get(*index));
                listed.or_else(|| schema.get("items"))
            }
        });
        Self::expand(self.root, children.collect())
    }

    pub fn at(self, path: &Path) -> Self {
        path.steps().iter().fold(self, |shape, step| shape.step(step))
    }

    /// The keys that are declared by name.
    pub fn keys(&self) -> impl Iterator<Item = &'a str> + '_ {
        self.schemas.iter().flat_map(|schema| schema["properties"].fields()).map(|(key, _)| key.as_str())
    }

    pub fn names(&self, key: &str) -> bool {
        self.schemas.iter().any(|schema| schema["properties"].get(key).is_some())
    }

    /// Whether any schema speaks of this value, by name or as one of a map's entries.
    pub fn is_described(&self) -> bool {
        !self.schemas.is_empty()
    }

    /// The first paragraph of the description.
    pub fn summary(&self) -> Option<&'a str> {
        self.text("description")?.trim().split("\n\n").next()
    }

    /// An annotation such as `description`.
    pub fn text(&self, keyword: &str) -> Option<&'a str> {
        self.schemas.iter().find_map(|schema| schema[keyword].as_str())
    }

    /// The items of a keyword such as `enum`, from every schema.
    pub fn items_of(&self, keyword: &'static str) -> impl Iterator<Item = &'a Node> + '_ {
        self.schemas.iter().flat_map(move |schema| schema[keyword].items())
    }

    /// The types that are allowed by name, other than null.
    pub fn types(&self) -> impl Iterator<Item = &'static str> + '_ {
        ["object", "array", "string", "integer", "number", "boolean"].into_iter().filter(|name| self.allows(name))
    }

    /// Whether a string is allowed here and the type of `scalar` is not.
    pub fn wants_text_for(&self, scalar: &Node) -> bool {
        self.allows("string")
            && !self.allows(scalar.type_name())
            && !(scalar.as_f64().is_some() && self.allows("number"))
    }

    fn allows(&self, name: &str) -> bool {
        self.schemas.iter().any(|schema| {
            let mut types = schema["type"].items().iter().chain(schema.get("type"));
            let mut listed = schema["enum"].items().iter().chain(schema.get("const"));
            types.any(|allowed| allowed.as_str() == Some(name)) || listed.any(|value| value.type_name() == name)
        })
    }
}
