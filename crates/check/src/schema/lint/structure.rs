//! The rules that make a schema structural: every field has one type, and `anyOf` and the like only add limits.

use std::collections::HashSet;

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep, Severity};
use plimsoll_core::go::pattern;
use plimsoll_core::object::KubeVersion;
use plimsoll_core::object::format::Format;
use plimsoll_core::yaml::Node;

use super::keywords::{has_effect, is_keyword, is_set};
use super::{Lint, Presence, brief, described_field};
use crate::schema::{Additional, CrdVersion, ListType, Schema, SchemaType, rules};

const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
const MAP_TYPE: &str = "x-kubernetes-map-type";
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const EMBEDDED: &str = "x-kubernetes-embedded-resource";

/// Formats of OpenAPI that the server does not enforce, but that say something to clients.
const NUMERIC_FORMATS: [&str; 4] = ["int32", "int64", "float", "double"];

/// What a level of the schema inherits from those above it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub is_root: bool,
    /// The server decodes what is under `items` and `additionalProperties` without looking for unknown keywords.
    unknown_keyword: Severity,
    /// Under the `apiVersion`, `kind` or `metadata` of a resource.
    pub in_object_field: bool,
    pub defaults: Defaults,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Defaults {
    Checked,
    Unchecked,
    Forbidden,
}

impl Lint<'_> {
    pub(super) fn root_schema(&mut self, version: &CrdVersion, mut path: Path) {
        let Some(node) = self.get(&path) else {
            let help = "for one that takes anything, write {type: object, x-kubernetes-preserve-unknown-fields: true}";
            return self
                .report(path.clone(), Diagnostic::error(Code::Required, format!("{path} is required")).help(help));
        };
        let schema = &version.schema;
        let place = Place {
            is_root: true,
            unknown_keyword: Severity::Error,
            in_object_field: false,
            defaults: Defaults::Checked,
        };
        self.level(node, schema, &mut path, place);
        self.root_keywords(node, version, &path);
        self.root_metadata(&node["properties"]["metadata"], path.join("properties").join("metadata"));
        self.declared_outside(schema, schema, &path);
        for mut diagnostic in rules::lint(schema, self.version) {
            let below = diagnostic.field.take().unwrap_or_default();
            self.report(path.concat(&below), diagnostic);
        }
    }

    fn root_keywords(&mut self, node: &Node, version: &CrdVersion, path: &Path) {
        if version.schema.ty.is_some_and(|ty| ty != SchemaType::Object) {
            self.refuse(path.join("type"), "must be object", "");
        }
        for (keyword, _) in node.fields().filter(|(keyword, value)| is_set(keyword, value)) {
            match keyword.as_str() {
                "nullable" | "additionalProperties" => self.refuse(path.join(keyword), "is not allowed", "remove it"),
                "allOf"
                | "anyOf"
                | "oneOf"
                | "not"
                | "enum"
                | "default"
                | "minProperties"
                | "maxProperties"
                | EMBEDDED
                | MAP_TYPE
                | "x-kubernetes-int-or-string"
                    if version.status_subresource =>
                {
                    let help = "move it under `spec`, or use a CEL rule";
                    self.refuse(path.join(keyword), "is not allowed with the status subresource", help);
                }
                _ => {}
            }
        }
    }

    fn root_metadata(&mut self, metadata: &Node, path: Path) {
        let is_limit = |keyword: &str| !matches!(keyword, "type" | "properties" | "default");
        let keywords = metadata.fields().filter(|(key, value)| is_limit(key) && has_effect(key, value));
        let fields =
            metadata["properties"].fields().filter(|(name, _)| !matches!(name.as_str(), "name" | "generateName"));
        if let Some((extra, _)) = keywords.chain(fields).next() {
            let help = format!("remove `{extra}`: the server supplies the rest of metadata");
            self.refuse(path, "may describe only name and generateName", &help);
        }
    }

    fn level(&mut self, node: &Node, schema: &Schema, path: &mut Path, place: Place) {
        if node.as_map().is_none() && !node.is_null() {
            return self.refuse(path.clone(), "must be a map of keywords", "write, for example, {type: string}");
        }
        self.keywords(node, path, place.unknown_keyword);
        self.types(node, schema, path);
        if node.fields().any(|(keyword, _)| keyword.starts_with("x-")) {
            self.extensions(node, schema, path, place);
            self.list_type(node, schema, path);
        }
        self.limits(node, schema, path, place.unknown_keyword);
        self.default(schema, path, place);

        let below = Place { is_root: false, in_object_field: place.in_object_field && !schema.is_resource, ..place };
        for (name, child) in node["properties"].fields() {
            let Some(property) = schema.properties.get(name) else { continue };
            let mut place_below = below;
            if schema.is_object_field(name) {
                self.object_field(name, property, path);
                place_below.in_object_field = true;
                place_below.defaults = if place.is_root { Defaults::Forbidden } else { place.defaults };
            }
            path.push("properties");
            self.descend(name.into(), child, property, path, place_below);
            path.pop();
        }
        let lax = Place { unknown_keyword: Severity::Warning, ..below };
        if let Some(items) = &schema.items {
            self.descend("items".into(), &node["items"], items, path, lax);
        }
        if let Some(values) = schema.values() {
            let defaults = if place.in_object_field { Defaults::Forbidden } else { Defaults::Unchecked };
            self.descend(
                "additionalProperties".into(),
                &node["additionalProperties"],
                values,
                path,
                Place { defaults, ..lax },
            );
        }
    }

    fn descend(&mut self, step: PathStep, node: &Node, schema: &Schema, path: &mut Path, place: Place) {
        path.push(step);
        self.level(node, schema, path, place);
        path.pop();
    }

    fn object_field(&mut self, name: &str, schema: &Schema, parent: &Path) {
        let expected = if name == "metadata" { SchemaType::Object } else { SchemaType::String };
        if schema.ty != Some(expected) {
            self.refuse(parent.join("properties").join(name).join("type"), format_args!("must be {expected}"), "");
        }
    }

    fn types(&mut self, node: &Node, schema: &Schema, path: &Path) {
        match schema.ty {
            None if is_set("type", &node["type"]) => {
                self.choice(&path.join("type"), &SchemaType::ALL.map(SchemaType::name), Presence::Optional)
            }
            None if !schema.int_or_string && !schema.preserve_unknown_fields => {
                let help = format!("add one, or `{PRESERVE}: true` for a field that takes anything");
                self.refuse(path.join("type"), "is required", &help);
            }
            _ => {}
        }
        if !node["items"].items().is_empty() {
            self.refuse(path.join("items"), "must be one schema, not a list", "remove the `- ` before it");
        } else if schema.ty == Some(SchemaType::Array) && schema.items.is_none() {
            self.refuse(path.join("items"), "is required for an array", "add, for example, `items: {type: string}`");
        }
        if !schema.properties.is_empty() && matches!(schema.additional, Additional::Forbidden | Additional::Schema(_)) {
            let help = "remove it: fields that `properties` does not name are refused anyway";
            self.refuse(path.join("additionalProperties"), "cannot go with properties", help);
        }
    }

    fn extensions(&mut self, node: &Node, schema: &Schema, path: &Path, place: Place) {
        if node[PRESERVE].as_bool() == Some(false) {
            self.refuse(path.join(PRESERVE), "must be true or absent", "remove it");
        }
        if schema.int_or_string && schema.preserve_unknown_fields {
            self.refuse(path.join(PRESERVE), "cannot go with x-kubernetes-int-or-string", "remove it");
        }
        if !node[MAP_TYPE].is_null() {
            self.choice(&path.join(MAP_TYPE), &["atomic", "granular"], Presence::Required);
            self.needs_type(schema, path, SchemaType::Object, MAP_TYPE);
        }
        if node[EMBEDDED].as_bool() != Some(true) {
            return;
        }
        self.needs_type(schema, path, SchemaType::Object, EMBEDDED);
        if schema.int_or_string || place.in_object_field {
            self.refuse(path.join(EMBEDDED), "cannot be used on an integer or a string, or inside metadata", "");
        }
        if !matches!(schema.additional, Additional::Unset) {
            self.refuse(path.join("additionalProperties"), format_args!("cannot go with {EMBEDDED}"), "");
        }
        if schema.properties.is_empty() && !schema.preserve_unknown_fields {
            let help = format!("describe the resource, or add `{PRESERVE}: true`");
            self.refuse(path.join("properties"), format_args!("is required with {EMBEDDED}"), &help);
        }
    }

    fn needs_type(&mut self, schema: &Schema, path: &Path, ty: SchemaType, because_of: &str) {
        if schema.ty != Some(ty) {
            self.refuse(path.join("type"), format_args!("must be {ty}, because of {because_of}"), "");
        }
    }

    fn list_type(&mut self, node: &Node, schema: &Schema, path: &Path) {
        if !node[LIST_KEYS].items().is_empty() && !matches!(schema.list_type, ListType::Map(_)) {
            self.refuse(path.join(LIST_TYPE), format_args!("must be map, because of {LIST_KEYS}"), "");
        }
        if node[LIST_TYPE].is_null() {
            return;
        }
        self.choice(&path.join(LIST_TYPE), &["atomic", "map", "set"], Presence::Required);
        self.needs_type(schema, path, SchemaType::Array, LIST_TYPE);
        let Some(items) = schema.items.as_deref().filter(|_| schema.list_type != ListType::Atomic) else { return };
        let item = path.join("items");
        if items.nullable {
            self.refuse(item.join("nullable"), "cannot be true in a set or map list", "remove it");
        }
        let ListType::Map(keys) = &schema.list_type else {
            if items.ty == Some(SchemaType::Object) && !items.atomic_map {
                self.refuse(item.join(MAP_TYPE), "must be atomic in a set", "or make it a map list, with keys");
            } else if items.ty == Some(SchemaType::Array) && items.list_type != ListType::Atomic {
                self.refuse(item.join(LIST_TYPE), "must be atomic in a set", "");
            }
            return;
        };
        if keys.is_empty() {
            self.refuse(path.join(LIST_KEYS), "is required for a map list", "name the fields that identify an item");
        }
        if items.ty != Some(SchemaType::Object) {
            return self.refuse(item.join("type"), "must be object in a map list", "for scalars, use a set");
        }
        let mut seen = HashSet::new();
        for key in keys {
            let field = item.join("properties").join(key);
            match items.properties.get(key) {
                _ if !seen.insert(key) => self.refuse(path.join(LIST_KEYS), format_args!("has `{key}` twice"), ""),
                None => self.refuse(
                    path.join(LIST_KEYS),
                    format_args!("has `{key}`, which is not a property of the items"),
                    "",
                ),
                Some(property) if matches!(property.ty, Some(SchemaType::Array | SchemaType::Object)) => {
                    self.refuse(field.join("type"), "must be a scalar type for a list's key", "");
                }
                Some(property) if property.nullable => {
                    self.refuse(field.join("nullable"), "cannot be true for a list's key", "")
                }
                Some(property) if property.default.is_none() && !items.required.contains(key) => {
                    let help = format!("add a default, or add `{key}` to `required`");
                    self.refuse(field.join("default"), "is needed for a list's key that is not required", &help);
                }
                Some(_) => {}
            }
        }
    }

    /// The keywords that limit values, which may also stand inside `anyOf` and the like.
    fn limits(&mut self, node: &Node, schema: &Schema, path: &Path, unknown: Severity) {
        if let Some(source) = &schema.pattern
            && self.patterns.insert(source.clone())
            && let Err(error) = pattern::validate(source)
        {
            self.patterns.remove(source);
            let message = format!("{} is not one of Go's regular expressions: {error}", brief(&path.join("pattern")));
            let help = error.help().map(String::from);
            self.report(path.join("pattern"), Diagnostic::error(Code::InvalidCrd, message).maybe_help(help));
        }
        let is_known = |format: &str| NUMERIC_FORMATS.contains(&format) || Format::named(format).is_some();
        if let Some(format) =
            schema.format.as_deref().filter(|format| schema.ty == Some(SchemaType::String) && !is_known(format))
        {
            let message = format!("{} is `{format}`, which the server does not check", brief(&path.join("format")));
            self.report(path.join("format"), Diagnostic::warning(Code::UnknownFormat, message));
        }
        for (keyword, branches) in [("allOf", &schema.all_of), ("anyOf", &schema.any_of), ("oneOf", &schema.one_of)] {
            if branches.is_empty() {
                continue;
            }
            let is_idiom = keyword == "anyOf" && is_int_or_string_idiom(&node[keyword]) && may_hold_idiom(path);
            for (index, (child, branch)) in node[keyword].items().iter().zip(branches).enumerate() {
                let path = path.join(keyword).join(index);
                if is_idiom { self.keywords(child, &path, unknown) } else { self.branch(child, branch, &path, unknown) }
            }
        }
        if let Some(not) = &schema.not {
            self.branch(&node["not"], not, &path.join("not"), unknown);
        }
    }

    fn branch(&mut self, node: &Node, schema: &Schema, path: &Path, unknown: Severity) {
        self.keywords(node, path, unknown);
        self.limits(node, schema, path, unknown);
        for (keyword, value) in node.fields().filter(|(keyword, _)| is_keyword(keyword)) {
            let is_structure = match keyword.as_str() {
                "additionalProperties" if value.as_bool() == Some(false) => {
                    self.version < KubeVersion::minor(31) || !schema.properties.is_empty()
                }
                "type" | "description" | "title" | "default" | "nullable" | "additionalProperties" => true,
                extension => extension.starts_with("x-kubernetes-"),
            };
            if is_structure && (is_set(keyword, value) || (keyword == PRESERVE && !value.is_null())) {
                let help = match keyword.as_str() {
                    "type" => {
                        format!("give the field one type, or `x-kubernetes-int-or-string: true`, or `{PRESERVE}: true`")
                    }
                    _ => "move it out, to the field itself".into(),
                };
                self.refuse(path.join(keyword), "cannot stand inside allOf, anyOf, oneOf or not", &help);
            }
        }
        for (name, property) in &schema.properties {
            let path = path.join("properties").join(name);
            if name == "metadata" {
                self.refuse(path.clone(), "cannot stand inside allOf, anyOf, oneOf or not", "");
            }
            self.branch(&node["properties"][name], property, &path, unknown);
        }
        if let Some(items) = &schema.items {
            self.branch(&node["items"], items, &path.join("items"), Severity::Warning);
        } else if !node["items"].items().is_empty() {
            self.refuse(path.join("items"), "must be one schema, not a list", "remove the `- ` before it");
        }
    }

    /// What the root's alternatives mention must be declared outside them. The server checks this at the root only.
    fn declared_outside(&mut self, limits: &Schema, declared: &Schema, path: &Path) {
        let branches = limits.all_of.iter().chain(&limits.any_of).chain(&limits.one_of).chain(limits.not.as_deref());
        for branch in branches {
            self.branch_is_declared(branch, Some(declared), path.clone());
        }
    }

    fn branch_is_declared(&mut self, branch: &Schema, declared: Option<&Schema>, path: Path) {
        let Some(declared) = declared else {
            return self.refuse(
                path,
                "is required, because allOf, anyOf, oneOf or not mentions it",
                "declare the field",
            );
        };
        self.declared_outside(branch, declared, &path);
        if let Some(items) = &branch.items {
            self.branch_is_declared(items, declared.items.as_deref(), path.join("items"));
        }
        for (name, property) in &branch.properties {
            let own = declared.properties.get(name).map(AsRef::as_ref);
            self.branch_is_declared(property, own, path.join("properties").join(name));
        }
    }
}

/// `[{type: integer}, {type: string}]`, the one place where an alternative may have a type.
fn is_int_or_string_idiom(any_of: &Node) -> bool {
    let is_only = |branch: &Node, ty| {
        let set = branch.fields().filter(|(keyword, value)| has_effect(keyword, value));
        // Inside an alternative, the server drops `additionalProperties: false`.
        let dropped = usize::from(branch["additionalProperties"].as_bool() == Some(false));
        branch["type"].as_str() == Some(ty) && set.count() == 1 + dropped && branch["properties"].is_null()
    };
    matches!(any_of.items(), [first, second] if is_only(first, "integer") && is_only(second, "string"))
}

/// Whether a level of a schema is a field's own, or the first branch of its `allOf`.
fn may_hold_idiom(path: &Path) -> bool {
    let (_, below) = described_field(path).unwrap_or_default();
    below.is_empty() || below == ["allOf".into(), PathStep::Index(0)]
}
