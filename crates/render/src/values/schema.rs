//! Reads `values.schema.json`, and validates values against it.

mod cost;
mod helm_wording;
mod quick;
mod remote;
mod report;

use std::collections::HashMap;
use std::error::Error;
use std::fmt;
use std::sync::Arc;

use boon::{CompileError, Compiler, SchemaIndex, Schemas, UrlLoader};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Source, Text};
use plimsoll_core::go::pattern;
use plimsoll_core::go::pattern::Pattern;
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;
use report::ErrorLocator;
pub use report::names_a_secret;

use super::layer;

const LOCATION: &str = "file:///values.schema.json";
/// A longer text could hold more values than the YAML reader allows.
const MOST_READ_QUICKLY: usize = 4 << 20;

pub struct ValuesSchema {
    document: Node,
    compiled: Schemas,
    index: SchemaIndex,
    key_patterns: HashMap<Text, Arc<Pattern>>,
    /// Where each `$id` and anchor is, the anchors with a `#` in front.
    names: HashMap<String, Path>,
}

impl ValuesSchema {
    /// Rendering never touches the network, so a `$ref` to another document allows anything, with a warning.
    pub fn parse(source: &Arc<Source>, warnings: &mut Diagnostics) -> Result<Self> {
        // Reading with positions is five times slower, and they matter only if there is something to report.
        let mut found = Diagnostics::new();
        let quick = Some(source.text()).filter(|text| text.len() <= MOST_READ_QUICKLY);
        if let Some(document) = quick.and_then(|text| yaml::from_json(text.as_bytes()).ok())
            && let Ok(schema) = Self::new(document, source, &mut found)
            && found.is_empty()
        {
            return Ok(schema);
        }
        let document = yaml::read(source, yaml::Dialect::Values, &mut Diagnostics::new())?.pop();
        Self::new(document.unwrap_or(true.into()), source, warnings)
    }

    /// Like [`Self::parse`] and [`Self::validate`], for a schema that is used once.
    pub fn check(source: &Arc<Source>, values: &Node, prefix: &Path, diagnostics: &mut Diagnostics) {
        if !quick::accepts(source, values) {
            let schema = Self::parse(source, diagnostics);
            diagnostics.accept(schema).inspect(|schema| schema.validate(values, prefix, diagnostics));
        }
    }

    fn new(mut document: Node, source: &Arc<Source>, warnings: &mut Diagnostics) -> Result<Self> {
        document.span.get_or_insert(source.span(0..0));
        cost::bound_compiling(&document)?;
        let (mut local, mut key_patterns, names) = (document.clone(), HashMap::new(), names(&document));
        remote::remove_remote_references(&mut local, warnings);
        local.walk_mut(&mut |schema| {
            if schema["$schema"].as_str().is_some_and(|url| boon::Draft::from_url(url).is_none()) {
                schema.remove("$schema");
            }
            let patterns = schema["patternProperties"].fields();
            key_patterns
                .extend(patterns.filter_map(|(pattern, _)| Some((pattern.clone(), pattern::compile(pattern).ok()?))));
        });
        let (compiled, index) = compile(&local)
            .or_else(|error| {
                local.walk_mut(&mut respell_pattern);
                compile(&local).map_err(|_| error)
            })
            .map_err(|error| unusable(&error, &document, source))?;
        Ok(Self { document, compiled, index, key_patterns, names })
    }

    pub(crate) fn document(&self) -> &Node {
        &self.document
    }

    /// The schemas of a `patternProperties` that apply to a key.
    pub(super) fn matching<'a>(&self, patterns: &'a Node, key: &str) -> impl Iterator<Item = &'a Node> {
        let matches = move |pattern: &Text| self.key_patterns.get(pattern).is_some_and(|regex| regex.is_match(key));
        patterns.fields().filter(move |(pattern, _)| matches(pattern)).map(|(_, schema)| schema)
    }

    /// Follows a reference inside the document: `#/$defs/port`, `#anchor`, or either after an `$id`.
    pub(crate) fn follow(&self, reference: &str) -> Option<&Node> {
        let (id, fragment) = reference.split_at(reference.find('#').unwrap_or(reference.len()));
        let named = |name: &str| self.document.at(self.names.get(name)?);
        if let Some(anchored) = named(fragment) {
            return Some(anchored);
        }
        let top = named(id).or(id.is_empty().then_some(&self.document))?;
        let pointer = percent_encoding::percent_decode_str(fragment).decode_utf8_lossy();
        pointer.split('/').skip(1).try_fold(top, |node, token| {
            let key = token.replace("~1", "/").replace("~0", "~");
            node.get(&key).or_else(|| node.items().get(key.parse::<usize>().ok()?))
        })
    }

    /// Checks layered values as Helm does. `prefix` is where they sit in the user's file: a subchart's name.
    pub fn validate(&self, values: &Node, prefix: &Path, diagnostics: &mut Diagnostics) {
        let Some(()) = diagnostics.accept(cost::bound_validating(self, values)) else { return };
        let Ok(json) = serde_json::to_value(values) else { return };
        if let Err(error) = self.compiled.validate(&json, self.index) {
            ErrorLocator { schema: self, values, prefix, diagnostics }.explain(&error);
        }
    }

    /// Checks the values of a Jinja package, to which a null is a key that is not set.
    pub fn validate_without_nulls(&self, values: &Node, diagnostics: &mut Diagnostics) {
        let mut values = values.clone();
        layer::drop_nulls(&mut values);
        self.validate(&values, &Path::root(), diagnostics);
    }
}

impl fmt::Debug for ValuesSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.document.fmt(f)
    }
}

fn names(document: &Node) -> HashMap<String, Path> {
    let mut names = HashMap::new();
    document.walk(&mut |path, schema| {
        let id = schema["$id"].as_str().map(|id| id.trim_end_matches('#').to_owned());
        let anchors = ["$anchor", "$dynamicAnchor"].map(|keyword| Some(format!("#{}", schema[keyword].as_str()?)));
        let own = anchors.into_iter().chain([id]).flatten().filter(|name| !name.is_empty());
        names.extend(own.map(|name| (name, path.clone())));
    });
    names
}

fn compile(schema: &Node) -> Result<(Schemas, SchemaIndex), Box<CompileError>> {
    let (mut compiler, mut compiled) = (Compiler::new(), Schemas::new());
    compiler.use_loader(Box::new(Offline));
    compiler.add_resource(LOCATION, serde_json::to_value(schema).unwrap_or_default())?;
    let index = compiler.compile(LOCATION, &mut compiled)?;
    Ok((compiled, index))
}

fn unusable(error: &CompileError, document: &Node, source: &Arc<Source>) -> Diagnostic {
    let unusable = Diagnostic::error(Code::ValuesSchema, format!("{} is not a usable JSON Schema", source.name()));
    let reason = format!("{error:#}").replace(LOCATION, source.name());
    let CompileError::ValidationError { src, .. } = error else {
        // The reason quotes the reference or the pattern that is at fault.
        let mut place = source.span(0..0);
        document.walk(&mut |_, schema| {
            let quoted = |text: &Node| text.as_str().is_some_and(|text| text.len() > 1 && reason.contains(text));
            if let Some(span) = [&schema["$ref"], &schema["pattern"]].into_iter().find(|text| quoted(text)) {
                place = span.span().unwrap_or(&place).clone();
            }
        });
        return unusable.at(&place).note(reason);
    };
    let first = std::iter::successors(Some(src), |error| error.causes.first()).last().unwrap_or(src);
    let path = report::location(first);
    unusable.at(document.locate(&path)).note(format!("{path} {}", report::requirement(&first.kind)))
}

/// Helm takes patterns in Go's syntax, such as `[\w-.]`, that the validator knows only in another spelling.
fn respell_pattern(schema: &mut Node) {
    let foreign = schema["pattern"].as_str().filter(|text| regex::Regex::new(text).is_err());
    if let Some(pattern) = foreign.and_then(|text| pattern::respell(text).ok()) {
        *schema.slot("pattern") = pattern.into();
    }
}

struct Offline;

impl UrlLoader for Offline {
    fn load(&self, _url: &str) -> Result<serde_json::Value, Box<dyn Error>> {
        Err("a values schema must be one file".into())
    }
}
