//! Describes the keys that a user can write: the values of a package, or the fields of a kind.
//!
//! For values it joins the defaults and their comments, the values schema, and the schema of each field that a value
//! lands in. The templates are not run for that: `scan` reads a sketch of all their branches.

mod build;
mod comment;
mod json_schema;
mod scan;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use plimsoll_check::Catalog;
use plimsoll_check::schema::Schema;
use plimsoll_core::diagnostic::{Path, PathStep, Span, Text};
use plimsoll_core::yaml::{Node, to_yaml};
use plimsoll_gotemplate::Sketch;

use crate::package::Package;
use crate::values::{ValueShape, ValuesDialect, ValuesSchema};

/// A value such as `commonLabels` lands in every object.
const MAX_LANDINGS: usize = 4;
const MAX_DEFAULT_LINES: usize = 12;

/// All that is known of the keys. It depends on no values of the user's, so an editor can keep it.
pub struct KeyOutline {
    top: Entry,
    dialect: ValuesDialect,
}

/// What is known of one key.
#[derive(Clone, Debug, Default)]
pub struct KeyInfo {
    /// By their names in JSON Schema.
    pub types: Vec<&'static str>,
    /// `None` for a map with keys, which have their own.
    pub default: Option<Node>,
    /// The key in the package's `values.yaml`.
    pub default_span: Option<Span>,
    pub comment: Option<String>,
    /// From the values schema.
    pub description: Option<String>,
    /// Of the field that it is, or lands in.
    pub field_description: Option<String>,
    pub allowed: Vec<Node>,
    pub is_required: bool,
    pub landings: Vec<Landing>,
}

/// A field of a kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Landing {
    pub api_version: Text,
    pub kind: Text,
    pub field: Path,
}

/// A key that the package's defaults or templates name.
#[derive(Default)]
struct Entry {
    default: Option<Node>,
    span: Option<Span>,
    comment: Option<String>,
    /// [`Sketch::ANY`] is for every key and every item.
    children: BTreeMap<Text, Entry>,
    /// The values schema that starts here, and whether it is always checked.
    schema: Option<(Arc<ValuesSchema>, bool)>,
    fields: Vec<Field>,
}

#[derive(Clone)]
struct Field {
    landing: Landing,
    /// Of the whole kind.
    kind: Arc<Schema>,
    /// Whether a value that the field refuses is sure to fail the checks.
    is_certain: bool,
    /// If not, the value is printed as text, and its own type is of no account.
    is_data: bool,
}

impl Field {
    fn schema(&self) -> Option<&Schema> {
        self.kind.within(&self.landing.field)
    }

    fn description(&self) -> Option<String> {
        self.kind.describe(&self.landing.field)
    }
}

impl KeyOutline {
    /// `catalog` has the CRDs that the package's objects are checked against.
    pub fn of_values(package: &Package, catalog: &Catalog) -> Self {
        Self { top: build::top(package, catalog), dialect: package.target().dialect }
    }

    pub fn of_kind(catalog: &Catalog, api_version: &str, kind: &str) -> Option<Self> {
        let landing = Landing { api_version: api_version.into(), kind: kind.into(), field: Path::root() };
        let field = Field { landing, kind: catalog.schema(api_version, kind)?, is_certain: true, is_data: true };
        Some(Self { top: Entry { fields: vec![field], ..Entry::default() }, dialect: ValuesDialect::Helm })
    }

    /// `None` if nothing is known of it.
    pub fn at(&self, path: &Path) -> Option<KeyInfo> {
        self.cursor(path).info()
    }

    /// The keys of the map at `path`, sorted.
    pub fn keys(&self, path: &Path) -> Vec<(Text, KeyInfo)> {
        let cursor = self.cursor(path);
        let declared = cursor.entries.iter().flat_map(|entry| entry.children.keys()).map(Text::as_str);
        let described = cursor.shapes.iter().flat_map(ValueShape::keys);
        let fields =
            cursor.fields.iter().filter(|field| field.is_data).filter_map(Field::schema).flat_map(Schema::names);
        let keys = BTreeSet::from_iter(declared.filter(|key| *key != Sketch::ANY).chain(described).chain(fields));
        keys.into_iter().map(|key| (key.into(), cursor.step(&key.into()).info().unwrap_or_default())).collect()
    }

    fn cursor(&self, path: &Path) -> Cursor<'_> {
        let top = Cursor::default().enter(vec![&self.top]);
        path.steps().iter().fold(top, |cursor, step| cursor.step(step))
    }
}

/// All that speaks of one place.
#[derive(Default)]
struct Cursor<'a> {
    entries: Vec<&'a Entry>,
    shapes: Vec<ValueShape<'a>>,
    fields: Vec<Field>,
    is_required: bool,
}

impl<'a> Cursor<'a> {
    fn enter(mut self, entries: Vec<&'a Entry>) -> Self {
        self.shapes.extend(entries.iter().filter_map(|entry| Some(ValueShape::of(Some(&entry.schema.as_ref()?.0)))));
        self.fields.splice(..0, entries.iter().flat_map(|entry| entry.fields.iter().cloned()));
        Self { entries, ..self }
    }

    fn step(&self, step: &PathStep) -> Self {
        let key = if let PathStep::Key(key) = step { Some(key.as_str()) } else { None };
        let names = key.into_iter().chain([Sketch::ANY]);
        let entries = names.flat_map(|name| self.entries.iter().filter_map(move |entry| entry.children.get(name)));
        let below = |field: &Field| {
            let landing = Landing { field: field.landing.field.join(step.clone()), ..field.landing.clone() };
            Some(Field { landing, ..field.clone() }).filter(|field| field.is_data && field.schema().is_some())
        };
        let requires = |key: &str| {
            self.fields.iter().filter_map(Field::schema).any(|schema| schema.required.iter().any(|it| it == key))
                || self.shapes.iter().any(|shape| shape.items_of("required").any(|it| it.as_str() == Some(key)))
        };
        let cursor = Self {
            entries: Vec::new(),
            shapes: self.shapes.iter().map(|shape| shape.step(step)).filter(ValueShape::is_described).collect(),
            fields: self.fields.iter().filter_map(below).collect(),
            is_required: key.is_some_and(requires),
        };
        cursor.enter(entries.collect())
    }

    fn info(&self) -> Option<KeyInfo> {
        if self.entries.is_empty() && self.shapes.is_empty() && self.fields.is_empty() {
            return None;
        }
        let (entry, schemas) = (self.entries.first(), self.fields.iter().filter_map(Field::schema));
        let default = entry.and_then(|entry| entry.default.clone());
        let has_keys = self.entries.iter().any(|entry| entry.children.keys().any(|key| key != Sketch::ANY));
        let types = [
            self.shapes.iter().flat_map(ValueShape::types).collect(),
            self.fields
                .iter()
                .find(|it| it.is_data)
                .and_then(Field::schema)
                .map(Schema::json_types)
                .unwrap_or_default(),
            default.iter().filter(|default| !default.is_null()).map(Node::type_name).collect(),
            if has_keys { vec!["object"] } else { schemas.clone().next().map(Schema::json_types).unwrap_or_default() },
        ];
        let listed = self.shapes.iter().map(|shape| Vec::from_iter(shape.items_of("enum").cloned()));
        let mut allowed = listed.chain(schemas.clone().map(|schema| schema.allowed.clone()));
        Some(KeyInfo {
            types: types.into_iter().find(|types| !types.is_empty()).unwrap_or_default(),
            is_required: self.is_required && default.as_ref().is_none_or(Node::is_null) && !has_keys,
            default: default.or_else(|| schemas.clone().find_map(|it| it.default.clone()).filter(|_| entry.is_none())),
            default_span: entry.and_then(|entry| entry.span.clone()),
            comment: entry.and_then(|entry| entry.comment.clone()),
            description: self.shapes.iter().find_map(|shape| shape.text("description")).map(|it| it.trim().into()),
            field_description: self.fields.iter().find_map(Field::description),
            allowed: allowed.find(|allowed| !allowed.is_empty()).unwrap_or_default(),
            landings: self.fields.iter().take(MAX_LANDINGS).map(|field| field.landing.clone()).collect(),
        })
    }
}

impl KeyInfo {
    /// For a hover.
    pub fn markdown(&self) -> String {
        let kind = self.types.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" or ");
        let mut parts = vec![if self.is_required { format!("{kind} (required)") } else { kind }];
        parts.extend(self.description.clone());
        let is_repeated = |comment: &&String| {
            self.description.as_ref().is_some_and(|it| it.split_whitespace().eq(comment.split_whitespace()))
        };
        parts.extend(self.comment.iter().filter(|it| !is_repeated(it)).map(|comment| comment.replace('\n', "  \n")));
        if !self.allowed.is_empty() {
            let words = self.allowed.iter().map(|value| format!("`{}`", to_yaml(value).trim_end()));
            parts.push(format!("One of {}.", words.collect::<Vec<_>>().join(", ")));
        }
        parts.extend(self.default.as_ref().map(to_yaml).map(|text| match Vec::from_iter(text.lines())[..] {
            [line] => format!("Default: `{line}`"),
            ref lines => {
                let more = if lines.len() > MAX_DEFAULT_LINES { "\n# …" } else { "" };
                format!("Default:\n```yaml\n{}{more}\n```", lines[..lines.len().min(MAX_DEFAULT_LINES)].join("\n"))
            }
        }));
        let landings = self.landings.iter().map(|it| format!("{} `{}`", it.kind, it.field));
        parts.push(landings.collect::<Vec<_>>().join("  \n"));
        parts.extend(self.field_description.clone());
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }
}

impl fmt::Display for Landing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.field)
    }
}
