//! A file of `--rules`: what `package.yaml` can say of a kind, for any package, and the fields to leave to others.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, PathStep, Result, Rewrite, Span, Text};
use plimsoll_core::masking::text_of;
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{Fields, Node};
use serde::{Deserialize, Serialize};

use crate::package_rules::group;
use crate::schema::Schema;
use crate::{Catalog, Readiness, Rule};

/// No update may leave these out.
const ALWAYS_SENT: [&str; 6] = ["", "apiVersion", "kind", "metadata", "metadata.name", "metadata.namespace"];

#[derive(Clone, Debug, Default)]
pub struct RulesFile {
    pub rules: Vec<Rule>,
    pub readiness: Vec<Readiness>,
    pub ignore: Vec<IgnoreRule>,
}

/// A field that is set when its object is created, and then left to others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IgnoreRule {
    pub group: Text,
    pub kind: Text,
    /// `None` is every object of the kind.
    pub name: Option<Text>,
    /// At a list, a step is read by [`ItemSelector::split`].
    pub field: Path,
    #[serde(skip)]
    span: Option<Span>,
}

/// Which items of a list an [`IgnoreRule`] means.
#[derive(Clone, Copy)]
pub enum ItemSelector<'a> {
    All,
    Index(usize),
    /// `[name=app]`.
    Field(&'a str, &'a str),
}

impl RulesFile {
    /// Adds what one document holds.
    pub fn read(&mut self, document: &Node, diagnostics: &mut Diagnostics) {
        let (known, mut found) = (["rules", "readiness", "ignore"], Diagnostics::new());
        let fields = Fields::of(document, Code::RulesFile, "a rules file", &known, &mut found);
        if let Some(fields) = found.accept(fields) {
            self.rules.extend(fields.list("rules", &mut found, Rule::parse));
            self.readiness.extend(fields.list("readiness", &mut found, Readiness::parse));
            self.ignore.extend(fields.list("ignore", &mut found, IgnoreRule::parse));
        }
        found.iter_mut().filter(|it| it.code == Code::PackageYaml).for_each(|it| it.code = Code::RulesFile);
        diagnostics.extend(found);
    }

    /// Warns of each entry whose kind is one of the objects', but written as kubectl takes it: `deployments`.
    pub fn lint_kinds(&self, objects: &[Object]) -> Vec<Diagnostic> {
        let rules = self.rules.iter().map(|it| (&it.kind, &it.span));
        let readiness = self.readiness.iter().map(|it| (&it.kind, &it.span));
        let ignored = self.ignore.iter().map(|it| (&it.kind, &it.span));
        let lint = |(kind, span): (&Text, &Option<Span>)| {
            let written = kind.to_ascii_lowercase();
            let is_meant = |own: &&str| {
                let own = own.to_ascii_lowercase();
                matches!(written.strip_prefix(&own), Some("" | "s" | "es"))
                    || own.strip_suffix('y').is_some_and(|stem| written.strip_prefix(stem) == Some("ies"))
            };
            let mut kinds = objects.iter().map(Object::kind);
            let is_right = kinds.clone().any(|own| *kind == own);
            let meant = kinds.find(is_meant).filter(|_| !is_right)?;
            let message = format!("this rule does nothing, since no object has the kind `{kind}`");
            let warning = Diagnostic::warning(Code::RulesFile, message).at(span.as_ref());
            Some(warning.help(format!("write `kind: {meant}`")).correct([Rewrite::name(kind, meant).guess()]))
        };
        rules.chain(readiness).chain(ignored).filter_map(lint).collect()
    }
}

impl IgnoreRule {
    pub fn parse(node: &Node, diagnostics: &mut Diagnostics) -> Result<Self> {
        let known = ["group", "kind", "name", "field"];
        let fields = Fields::of(node, Code::RulesFile, "an ignore rule", &known, diagnostics)?;
        let (group, kind, text) = (group(&fields)?, fields.text("kind")?, fields.text("field")?);
        if kind == "CustomResourceDefinition" {
            let error =
                fields.invalid("kind", "cannot be CustomResourceDefinition, since a CRD is compared as a whole");
            return Err(error.help("take the field out with --patch, or leave CRDs to others with --skip-crds"));
        }
        let mut field = match text.strip_prefix('/') {
            Some(pointer) => pointer
                .split('/')
                .map(|it| Text::from(it.replace("~1", "/").replace("~0", "~")))
                .map(PathStep::Key)
                .collect(),
            None => Path::parse(&text),
        };
        if ALWAYS_SENT.iter().any(|path| field == Path::parse(path)) {
            return Err(fields.invalid("field", "must name a field that can change, such as spec.replicas"));
        }
        // The server stores `stringData` as `data`.
        if group.is_empty() && kind == "Secret" && field.starts_with(&Path::parse("stringData")) {
            field = [PathStep::from("data")].into_iter().chain(field.steps()[1..].iter().cloned()).collect();
        }
        Ok(Self { group, kind, name: fields.optional_text("name")?, field, span: node["field"].span.clone() })
    }

    pub fn applies_to(&self, object: &Object) -> bool {
        object.is(&self.group, &self.kind) && self.name.as_ref().is_none_or(|name| name == object.name())
    }

    /// A warning if the rule can never apply to the objects that it seems to be meant for. A rule for a kind that the
    /// release lacks is fine, since releases may share a file.
    pub fn lint(&self, objects: &[Object], catalog: &Catalog) -> Option<Diagnostic> {
        let warning = |message: String| Diagnostic::warning(Code::RulesFile, message).at(self.span.as_ref());
        let Some(object) = objects.iter().find(|object| object.is(&self.group, &self.kind)) else {
            let namesake = objects.iter().find(|object| self.kind == object.kind())?;
            let is_unknown = catalog.namespaced(&format!("{}/v1", self.group), &self.kind).is_none();
            let message = format!("this rule does nothing, since the group `{}` has no {}", self.group, self.kind);
            return is_unknown.then(|| warning(message).help(format!("write `group: \"{}\"`", namesake.group())));
        };
        let schema = catalog.schema(object.api_version(), object.kind())?;
        let (key, parent) = unknown_key(&schema, self.field.steps())?;
        let fields = parent.properties.keys().map(Text::as_str);
        Some(
            warning(format!("this rule does nothing, since {} has no field `{key}` there", self.kind))
                .guess(key, fields),
        )
    }
}

/// The first key that the schema does not have, with the schema that lacks it.
fn unknown_key<'a>(schema: &'a Schema, steps: &'a [PathStep]) -> Option<(&'a Text, &'a Schema)> {
    let (first, rest) = steps.split_first()?;
    if let Some(items) = &schema.items {
        return unknown_key(items, ItemSelector::split(steps).1);
    }
    let PathStep::Key(key) = first else { return None };
    match schema.field(key) {
        _ if schema.is_object_field(key) => None,
        Some(inner) => unknown_key(inner, rest),
        None => (!schema.preserve_unknown_fields && !schema.properties.is_empty()).then_some((key, schema)),
    }
}

impl<'a> ItemSelector<'a> {
    /// Reads the steps that follow a list: which items they pick, and the path in each. `webhooks.failurePolicy` picks
    /// all, as `webhooks[*].failurePolicy` does.
    pub fn split(steps: &'a [PathStep]) -> (Self, &'a [PathStep]) {
        let Some((first, rest)) = steps.split_first() else { return (Self::All, steps) };
        let key = match first {
            PathStep::Index(index) => return (Self::Index(*index), rest),
            PathStep::Key(key) => key.as_str(),
        };
        match (key.parse(), key.split_once('=')) {
            _ if matches!(key, "" | "*") => (Self::All, rest),
            (Ok(index), _) => (Self::Index(index), rest),
            (_, Some((field, value))) => (Self::Field(field, value.trim_matches(['"', '\''])), rest),
            _ => (Self::All, steps),
        }
    }

    pub fn picks(self, index: usize, item: &Node) -> bool {
        match self {
            Self::All => true,
            Self::Index(own) => own == index,
            Self::Field(field, value) => text_of(&item[field]) == value,
        }
    }
}
