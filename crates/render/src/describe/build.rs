//! Gathers a package's defaults, its values schemas and the fields that its values land in, into one tree.

use std::sync::Arc;

use plimsoll_check::Catalog;
use plimsoll_check::schema::builtin::BuiltIn;
use plimsoll_check::schema::{Schema, SchemaType};
use plimsoll_core::diagnostic::{Diagnostics, Path, PathStep, Text};
use plimsoll_core::object::{is_built_in_group, split_api_version};
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::{Sketch, Sketchbook, ValueUse};

use super::comment::Comments;
use super::scan::{self, SketchedObject};
use super::{Entry, Field, Landing, MAX_LANDINGS};
use crate::helm::sketch::ChartUse;
use crate::package::Package;
use crate::package::chart::GLOBAL;
use crate::values::ValuesSchema;
use crate::{helm, jinja};

pub(super) fn top(package: &Package, catalog: &Catalog) -> Entry {
    let mut builder = Builder { top: Entry::default(), subcharts: Vec::new(), catalog };
    let mut book = Sketchbook::default();
    let printed = builder.add_package(package, Path::root(), false, &mut book);
    for path in &book.named {
        builder.places(path).iter().for_each(|place| _ = builder.top.reach(place));
    }
    for object in printed.iter().flat_map(|text| scan::objects(text, &book)) {
        builder.add_landings(&object, &book);
    }
    builder.top
}

struct Builder<'a> {
    top: Entry,
    /// Where the values of each start.
    subcharts: Vec<Path>,
    catalog: &'a Catalog,
}

impl Builder<'_> {
    /// Adds its defaults and schemas at `prefix`, and returns the sketches of its templates.
    fn add_package(
        &mut self,
        package: &Package,
        prefix: Path,
        is_optional: bool,
        book: &mut Sketchbook,
    ) -> Vec<String> {
        match package {
            Package::Plain(_) => Vec::new(),
            Package::Native(native) => {
                let Some(entry) = self.top.reach(&prefix) else { return Vec::new() };
                entry.add_defaults(&native.defaults, &Path::root(), &Comments::of(package.values_file().as_deref()));
                entry.schema = native.schema.clone().map(|schema| (schema, !is_optional));
                let values = Sketch::value(prefix.clone(), true);
                let mut printed =
                    jinja::sketch::sketch(native, &if is_optional { values.doubted() } else { values }, book);
                // Their schemas only suggest, since the package may turn them off and adds keys of its own.
                for dependency in &native.dependencies {
                    printed.extend(self.add_package(
                        &dependency.package,
                        prefix.join(&dependency.declared.key),
                        true,
                        book,
                    ));
                }
                printed
            }
            Package::Chart(chart) => {
                let uses = ChartUse::all(ChartUse { chart, prefix, is_optional });
                uses.iter().for_each(|used| self.add_chart(used));
                self.subcharts.extend(uses.iter().skip(1).map(|used| used.prefix.clone()));
                helm::sketch::sketch(&uses, book)
            }
        }
    }

    fn add_chart(&mut self, ChartUse { chart, prefix, is_optional }: &ChartUse<'_>) {
        let comments = Comments::of(chart.values_file.as_deref());
        let Some(entry) = self.top.reach(prefix) else { return };
        entry.add_defaults(&chart.defaults, &Path::root(), &comments);
        let schema = chart.schema.as_ref().and_then(|source| ValuesSchema::parse(source, &mut Diagnostics::new()).ok());
        entry.schema = schema.map(|schema| (Arc::new(schema), !is_optional));
        for condition in chart.metadata.dependencies().iter().flat_map(|dependency| dependency.conditions()) {
            entry.reach(&condition.split('.').collect());
        }
    }

    /// Where a user can set the value at `path`: a subchart's global is also set at the top.
    fn places(&self, path: &Path) -> Vec<Path> {
        let global = path.steps().iter().position(|step| *step == GLOBAL.into());
        let global = global.filter(|at| self.subcharts.iter().any(|prefix| prefix.steps() == &path.steps()[..*at]));
        [path.clone()].into_iter().chain(global.map(|at| path.steps()[at..].iter().cloned().collect())).collect()
    }

    fn add_landings(&mut self, object: &SketchedObject, book: &Sketchbook) {
        let is_constant = |texts: &[String]| matches!(texts, [only] if !only.contains(Sketchbook::is_marker));
        let is_known = is_constant(&object.kinds) && is_constant(&object.api_versions);
        let is_checked = is_known && !object.is_hook && book.is_complete();
        let versions = Vec::from_iter(object.api_versions.iter().filter_map(|text| self.resolve(text, book)));
        let kinds = Vec::from_iter(object.kinds.iter().filter_map(|text| self.resolve(text, book)));
        for kind in kinds.into_iter().take(MAX_LANDINGS) {
            let Some((api_version, schema)) = self.kind(&versions, &kind) else { continue };
            for (ValueUse { path, is_certain, is_data }, field) in &object.fields {
                let is_changed = book.changed.iter().any(|map| is_related(map, path));
                let places = self.places(path);
                let is_certain = *is_certain && is_checked && !is_changed && places.len() == 1;
                let landing = Landing { api_version: api_version.clone(), kind: kind.clone(), field: field.clone() };
                let field = Field { landing, kind: Arc::clone(&schema), is_certain, is_data: *is_data };
                for place in places.iter().filter(|place| !place.is_root() && field.schema().is_some()) {
                    self.top.reach(place).into_iter().for_each(|entry| entry.add_field(field.clone()));
                }
            }
        }
    }

    /// A text of the sketch. If a value gives it, that value's default.
    fn resolve(&self, text: &str, book: &Sketchbook) -> Option<Text> {
        let text = match book.sole(text) {
            Some(sketch) => {
                let defaults = sketch.values.iter().filter_map(|it| self.top.at(&it.path)?.default.as_ref()?.as_str());
                defaults.chain(sketch.text.as_deref()).find(|text| !text.is_empty())?
            }
            None => text,
        };
        Some(text.trim_matches([' ', '"', '\'', Sketchbook::DOUBT])).filter(|text| text.is_ascii()).map(Text::from)
    }

    /// Charts choose the version of a built-in kind by the server's, so any that is served will do.
    fn kind(&self, versions: &[Text], kind: &str) -> Option<(Text, Arc<Schema>)> {
        let may_be_built_in = versions.iter().all(|version| is_built_in_group(split_api_version(version).0));
        let built_in = BuiltIn::all().iter().rev().filter(|known| may_be_built_in && known.kind == kind);
        let mut built_in = Vec::from_iter(built_in.map(|known| known.api_version));
        built_in.sort_by_key(|version| version.contains("alpha") || version.contains("beta"));
        let mut candidates = versions.iter().map(Text::as_str).chain(built_in);
        candidates.find_map(|version| Some((version.into(), self.catalog.schema(version, kind)?)))
    }
}

/// Whether one may be inside the other.
fn is_related(one: &Path, other: &Path) -> bool {
    let any = PathStep::from(Sketch::ANY);
    one.steps().iter().zip(other.steps()).all(|(a, b)| a == b || *a == any || *b == any)
}

impl Entry {
    fn at(&self, path: &Path) -> Option<&Self> {
        path.steps().iter().try_fold(self, |entry, step| entry.children.get(key_of(step)))
    }

    /// Adds what is missing on the way. `None` below a default that has no keys, such as a text.
    fn reach(&mut self, path: &Path) -> Option<&mut Self> {
        path.steps().iter().map(key_of).try_fold(self, |entry, key| {
            let has_keys =
                |it: &Node| it.is_null() || it.as_map().is_some() || (it.is_container() && key == Sketch::ANY);
            entry.default.as_ref().is_none_or(has_keys).then(|| entry.children.entry(key.into()).or_default())
        })
    }

    /// Those that were added before win.
    fn add_defaults(&mut self, defaults: &Node, path: &Path, comments: &Comments) {
        for (key, default) in defaults.fields().filter(|(key, _)| *key != Sketch::ANY) {
            let (entry, path) = (self.children.entry(key.clone()).or_default(), path.join(key));
            let span = defaults.key_span(key);
            entry.comment = entry.comment.take().or_else(|| comments.on(&path, span?));
            if entry.span.is_none() {
                entry.span = span.cloned();
                entry.default = default.fields().next().is_none().then(|| default.clone());
            }
            entry.add_defaults(default, &path, comments);
        }
    }

    fn add_field(&mut self, mut field: Field) {
        let Some(schema) = field.schema() else { return };
        let is_list = schema.ty == Some(SchemaType::Array);
        let is_container = is_list || schema.ty == Some(SchemaType::Object);
        let fits = match self.default.as_ref().filter(|default| default.is_container()) {
            _ if is_container && !field.is_data => false,
            // An empty default of the wrong kind is common, and says little.
            Some(default) if default.items().is_empty() && field.is_certain => true,
            Some(default) => is_list == default.as_list().is_some() && (is_container || schema.ty.is_none()),
            None => !is_list || self.children.keys().all(|key| key == Sketch::ANY),
        };
        // A package works with its own defaults, so if the field refuses them, something changes them on the way.
        field.is_certain = field.is_certain && self.is_accepted_by(schema, field.is_data);
        if fits && self.fields.iter().all(|own| own.landing != field.landing) {
            let position = self.fields.iter().position(|own| field.is_certain && !own.is_certain);
            self.fields.insert(position.unwrap_or(self.fields.len()), field);
            self.fields.truncate(MAX_LANDINGS);
        }
    }

    fn is_accepted_by(&self, schema: &Schema, is_data: bool) -> bool {
        let is_empty =
            |it: &&Node| it.is_null() || it.as_str() == Some("") || (it.is_container() && it.items().is_empty());
        let own = self.default.iter().filter(|default| !is_empty(default)).all(|default| {
            let mut is_accepted = true;
            default.walk(&mut |path, node| {
                is_accepted &= schema.within(path).is_some_and(|field| {
                    let has_type = !is_data || node.is_null() || field.admits_type_of(node);
                    has_type && (field.allowed.is_empty() || field.allowed.contains(node))
                });
            });
            is_accepted
        });
        let mut declared = self.children.iter().filter(|(_, child)| child.span.is_some());
        own && declared.all(|(key, child)| schema.field(key).is_some_and(|field| child.is_accepted_by(field, is_data)))
    }
}

fn key_of(step: &PathStep) -> &str {
    if let PathStep::Key(key) = step { key } else { Sketch::ANY }
}
