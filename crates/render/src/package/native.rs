//! A Jinja package: `package.yaml`, its default values and their schema, its CRDs and its templates.

use std::sync::Arc;

use plimsoll_check::{IgnoreRule, Readiness, Rule};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Span, Text};
use plimsoll_core::object::Object;
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Fields, Map, Node};

use super::Files;
use super::dependency::NativeDependency;
use crate::package::Digest;
use crate::values;
use crate::values::{ValueShape, ValuesDialect, ValuesSchema, ValuesTarget};

const API_VERSION: &str = "plimsoll/v1";

#[derive(Debug)]
pub struct Native {
    pub name: Text,
    pub version: Text,
    pub description: Option<Text>,
    pub pins: Vec<Pin>,
    pub dependencies: Vec<NativeDependency>,
    pub rules: Vec<Rule>,
    pub readiness: Vec<Readiness>,
    pub ignore: Vec<IgnoreRule>,
    /// `values.yaml`, with its nulls: they declare keys. Each dependency's defaults are under its key.
    pub defaults: Node,
    pub schema: Option<Arc<ValuesSchema>>,
    /// CRDs that something else installs. The package's own are part of what it renders.
    pub schemas: Vec<Object>,
    pub files: Files,
}

/// A file of CRDs that `vendor` brings into the package.
#[derive(Clone, Debug)]
pub struct Pin {
    /// `crds` or `schemas`.
    pub directory: &'static str,
    pub url: Text,
    pub sha256: Digest,
    pub span: Option<Span>,
}

impl Native {
    /// Without its dependencies. `None` comes with at least one error.
    pub fn load(files: Files, diagnostics: &mut Diagnostics) -> Option<Self> {
        let mut found = Diagnostics::new();
        let native = Self::read(files, &mut found);
        let native = found.accept(native).filter(|_| !found.has_errors());
        diagnostics.extend(found);
        native
    }

    pub fn target(&self) -> ValuesTarget<'_> {
        ValuesTarget { dialect: ValuesDialect::Native, defaults: &self.defaults, schema: self.schema.as_deref() }
    }

    /// The user's values over the defaults.
    pub fn values(&self, user: &Node) -> Node {
        values::over_defaults(&self.defaults, user)
    }

    /// Checks the values against the schema. It sees a dependency's key only if it names it, and then without the
    /// dependency's own defaults.
    pub fn validate(&self, user: &Node, diagnostics: &mut Diagnostics) {
        let Some(schema) = self.schema.as_deref() else { return };
        let mut values = self.values(user);
        for NativeDependency { declared, given, .. } in &self.dependencies {
            match declared.values_in(user).ok().filter(|_| ValueShape::of(Some(schema)).names(&declared.key)) {
                Some(of_user) => *values.slot(&declared.key) = values::over_defaults(given, &of_user),
                None => drop(values.remove(&declared.key)),
            }
        }
        schema.validate_without_nulls(&values, diagnostics);
    }

    fn read(files: Files, diagnostics: &mut Diagnostics) -> Result<Self> {
        let manifest = manifest(&files, diagnostics)?;
        let known = [
            "apiVersion",
            "name",
            "version",
            "description",
            "crds",
            "schemas",
            "rules",
            "readiness",
            "ignore",
            "dependencies",
        ];
        let fields = Fields::of(&manifest, Code::PackageYaml, "package.yaml", &known, diagnostics)?;
        if fields.text("apiVersion")? != API_VERSION {
            return Err(fields.invalid("apiVersion", &format!("must be {API_VERSION}")));
        }
        let schema =
            files.source("values.schema.json")?.map(|source| ValuesSchema::parse(&source, diagnostics)).transpose()?;
        let mut defaults = match files.source("values.yaml")? {
            Some(source) => values::read(&source, ValuesDialect::Native, diagnostics)?,
            None => Map::new().into(),
        };
        values::keep_text(&mut defaults, ValuesDialect::Native, schema.as_ref(), diagnostics);
        let mut pins = fields.list("crds", diagnostics, |node, found| Pin::parse(node, "crds", found));
        pins.extend(fields.list("schemas", diagnostics, |node, found| Pin::parse(node, "schemas", found)));
        let mut schemas = Object::read(&files.manifests("schemas")?, diagnostics);
        schemas.retain(Object::is_crd);
        Ok(Self {
            name: diagnostics.accept(fields.text("name")).unwrap_or_default(),
            version: diagnostics.accept(fields.text("version")).unwrap_or_default(),
            description: fields.optional_text("description")?,
            pins,
            dependencies: Vec::new(),
            rules: fields.list("rules", diagnostics, Rule::parse),
            readiness: fields.list("readiness", diagnostics, Readiness::parse),
            ignore: fields.list("ignore", diagnostics, IgnoreRule::parse),
            defaults,
            schema: schema.map(Arc::new),
            schemas,
            files,
        })
    }
}

pub(super) fn manifest(files: &Files, diagnostics: &mut Diagnostics) -> Result<Node> {
    let invalid = |problem: &str| {
        Diagnostic::error(Code::PackageYaml, format!("{} {problem}", files.name("package.yaml")))
            .help(format!("it holds `apiVersion: {API_VERSION}`, a name and a version"))
    };
    let source = files.source("package.yaml")?.ok_or_else(|| invalid("is missing"))?;
    let mut documents = yaml::read_file(&source, yaml::Dialect::Values, diagnostics)?.into_iter();
    match (documents.next(), documents.next()) {
        (Some(manifest), None) => Ok(manifest),
        (_, Some(second)) => Err(invalid("holds more than one document").at(second.span())),
        (None, None) => Err(invalid("is empty")),
    }
}

impl Pin {
    fn parse(node: &Node, directory: &'static str, diagnostics: &mut Diagnostics) -> Result<Self> {
        let fields = Fields::of(node, Code::PackageYaml, "a pinned file", &["url", "sha256"], diagnostics)?;
        let sha256 = Digest::parse(&fields.text("sha256")?).ok_or_else(|| {
            fields.invalid("sha256", "must be 64 hexadecimal digits").help("`sha256sum FILE` prints them")
        })?;
        Ok(Self { directory, url: fields.text("url")?, sha256, span: node["url"].span.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(rest: &str) -> (Option<Native>, Vec<String>) {
        let mut diagnostics = Diagnostics::new();
        let manifest = format!("apiVersion: plimsoll/v1\nname: app\n{rest}");
        let native = Native::load(Files::of(&[("package.yaml", &manifest)]), &mut diagnostics);
        let line = |error: &Diagnostic| format!("{}: {error}", error.span.as_ref().unwrap().line());
        (native, diagnostics.iter().map(line).collect())
    }

    #[test]
    fn a_version_keeps_its_text() {
        assert_eq!(load("version: 1.10").0.unwrap().version, "1.10");
    }

    #[test]
    fn every_mistake_is_reported_at_its_line() {
        let (native, errors) = load(
            "verison: 1\ncrds: [{url: x, sha256: abc}]\nrules:\n- {group: a, kind: B, rule: 'true', message: m, severity: fatal}\n",
        );
        assert!(native.is_none());
        assert_eq!(
            errors,
            [
                "3: `verison` is not a key of package.yaml",
                "4: sha256 must be 64 hexadecimal digits",
                "1: package.yaml has no version",
                "6: severity must be error or warning"
            ]
        );
    }
}
