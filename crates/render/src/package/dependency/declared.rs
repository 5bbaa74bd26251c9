//! The entries of `dependencies` in `package.yaml`. Their keys are those of `Chart.yaml`, and `values`.

use std::collections::HashSet;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Span, Text};
use plimsoll_core::go::semver::{Constraint, satisfies};
use plimsoll_core::yaml::{Fields, Node};

use super::DIRECTORY;
use crate::package::{Files, PackageIdentity, native};

const KEYS: [&str; 6] = ["name", "repository", "version", "alias", "condition", "values"];

/// What `repository` says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DependencySource {
    /// There is none: the author has put it into the package.
    Inside,
    /// After `file://`.
    Path(Text),
    /// After `builtin:`.
    BuiltIn(Text),
    Git(Text),
    /// A registry or a chart repository, in which it goes by its name.
    Repository(Text),
}

#[derive(Clone, Debug)]
pub struct DeclaredDependency {
    pub name: Text,
    /// The alias, or else the name. Its values are under this key.
    pub key: Text,
    pub source: DependencySource,
    /// A version or a range.
    pub version: Option<Text>,
    pub condition: Option<Path>,
    /// The template that computes values for it, by its path below `templates/`.
    pub values_template: Option<Text>,
    written: Node,
}

impl DeclaredDependency {
    /// Those that are valid. What else is wrong with `package.yaml` is left for loading to report.
    pub fn all(files: &Files, diagnostics: &mut Diagnostics) -> Vec<Self> {
        let ignored = &mut Diagnostics::new();
        let Ok(manifest) = native::manifest(files, ignored) else { return Vec::new() };
        let Ok(fields) = Fields::of(&manifest, Code::PackageYaml, "package.yaml", &[], ignored) else {
            return Vec::new();
        };
        let mut all = fields.list("dependencies", diagnostics, Self::parse);
        let mut keys = HashSet::new();
        for again in all.extract_if(.., |dependency| !keys.insert(dependency.key.clone())) {
            let error = Diagnostic::error(Code::PackageYaml, format!("two dependencies go by the name {}", again.key));
            diagnostics.push(error.at(again.span("name")).help("give one an alias"));
        }
        all
    }

    fn parse(node: &Node, diagnostics: &mut Diagnostics) -> Result<Self> {
        let fields = Fields::of(node, Code::PackageYaml, "a dependency", &KEYS, diagnostics)?;
        let word = |key: &str, text: Text| {
            let is_word = text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            is_word
                .then_some(text)
                .ok_or_else(|| fields.invalid(key, "must hold only letters, digits, `-`, `_` and `.`"))
        };
        let name = word("name", fields.text("name")?)?;
        let key = fields.optional_text("alias")?.map_or(Ok(name.clone()), |alias| word("alias", alias))?;
        let source = DependencySource::parse(&fields.optional_text("repository")?.unwrap_or_default());
        let source = source.ok_or_else(|| {
            fields
                .invalid("repository", "is not an address")
                .help("write oci://HOST/PATH, https://HOST/PATH, git+URL#REF:DIRECTORY, file://PATH or builtin:NAME")
        })?;
        let version = fields.optional_text("version")?;
        if version.as_ref().is_some_and(|range| range.parse::<Constraint>().is_err()) {
            return Err(fields.invalid("version", "is not a version or a range").help("write 1.2.3, 1.2.x or ^1.2"));
        }
        let helper = |path: Text| {
            let name = path.strip_prefix("templates/").filter(|name| name.split('/').any(|it| it.starts_with('_')));
            name.map(Text::from).ok_or_else(|| not_a_template(&fields, &key))
        };
        let values_template = fields.optional_text("values").map_err(|_| not_a_template(&fields, &key))?;
        let values_template = values_template.map(helper).transpose()?;
        let condition = fields.optional_text("condition")?.map(|path| path.trim().split('.').collect());
        Ok(Self { name, key, source, version, condition, values_template, written: node.clone() })
    }

    /// Where its files are, once they have been brought into the package.
    pub fn directory(&self) -> String {
        format!("{DIRECTORY}/{}", self.key)
    }

    /// Where a key's value is, or else the name.
    pub fn span(&self, key: &str) -> Option<&Span> {
        self.written[key].span().or(self.written["name"].span())
    }

    pub fn accepts(&self, version: &str) -> bool {
        self.version.as_ref().is_none_or(|range| version == range.as_str() || satisfies(version, range))
    }

    /// Refuses files that are another package, or another version of it.
    pub fn verify(&self, files: &Files) -> Result<PackageIdentity> {
        let wrong = |message: String, key| Diagnostic::error(Code::MissingDependency, message).at(self.span(key));
        let root = files.root();
        if crate::package::PackageFormat::of(files).is_none() {
            return Err(wrong(format!("{root} has no package.yaml or Chart.yaml"), "repository"));
        }
        let found = PackageIdentity::read(files)?;
        if found.name != self.name {
            let help = format!("write `name: {}`, and `alias: {}` to keep its values' key", found.name, self.key);
            return Err(wrong(format!("{root} holds {}, not {}", found.name, self.name), "name").help(help));
        }
        if !self.accepts(&found.version) {
            return Err(wrong(format!("{root} holds version {}", found.version), "version")
                .help("change the version here, or use another copy"));
        }
        Ok(found)
    }
}

fn not_a_template(fields: &Fields<'_>, key: &str) -> Diagnostic {
    fields
        .invalid("values", &format!("must name a helper template, such as templates/_{key}.yaml.j2"))
        .help(format!("values that need no template go under `{key}:` in values.yaml"))
}

impl DependencySource {
    fn parse(text: &str) -> Option<Self> {
        Some(match text.split_once(':') {
            _ if text.is_empty() => Self::Inside,
            _ if text.starts_with("git+") => Self::Git(text.into()),
            Some(("builtin", name)) => Self::BuiltIn(name.into()),
            Some(("file", rest)) => Self::Path(rest.strip_prefix("//")?.into()),
            Some(("oci" | "http" | "https", rest)) if rest.starts_with("//") => Self::Repository(text.into()),
            _ => return None,
        })
    }
}
