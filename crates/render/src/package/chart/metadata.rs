//! `Chart.yaml`, and the list of dependencies that `Chart.lock` and `requirements.yaml` share with it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source, Span, Text};
use plimsoll_core::go::semver::Version;
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Dialect, Node, Value};

use super::{MAX_SUBCHARTS, too_many_subcharts};
use crate::package::Files;

/// A field that the chart leaves out is empty, as templates expect.
pub struct Metadata {
    pub api_version: Text,
    pub name: Text,
    pub version: Text,
    pub app_version: Text,
    pub kube_version: Text,
    pub kind: Text,
    pub description: Text,
    pub home: Text,
    pub icon: Text,
    pub condition: Text,
    pub tags: Text,
    pub deprecated: bool,
    pub sources: Vec<Text>,
    pub keywords: Vec<Text>,
    pub maintainers: Vec<Maintainer>,
    pub annotations: Option<BTreeMap<Text, Text>>,
    /// Helm evaluates no condition below a chart that has no such list.
    pub declared_dependencies: Option<Vec<Dependency>>,
    pub document: Node,
}

pub struct Maintainer {
    pub name: Text,
    pub email: Text,
    pub url: Text,
}

#[derive(Clone, Debug)]
pub struct Dependency {
    pub name: Text,
    pub version: Text,
    pub repository: Text,
    pub condition: Text,
    pub alias: Text,
    pub tags: Vec<Text>,
    pub imports: Vec<Import>,
    pub span: Option<Span>,
    pub written: Node,
}

/// Dotted paths in the subchart's and the parent's values; `.` is the parent's top.
#[derive(Clone, Debug)]
pub struct Import {
    pub child: Text,
    pub parent: Text,
}

impl Metadata {
    pub fn read(files: &Files) -> Result<Self> {
        let source = files.source("Chart.yaml")?.ok_or_else(|| {
            invalid(format!("{} has no Chart.yaml", files.root()))
                .help("each directory in charts/ must be a chart, unless its name starts with `_` or `.`")
        })?;
        let document = document(&source)?;
        let requirements = files.source("requirements.yaml")?.map(|source| Dependency::read(&source)).transpose()?;
        let maintainer =
            |node| Ok(Maintainer { name: line(node, "name")?, email: line(node, "email")?, url: line(node, "url")? });
        let annotations = Some(field(&document, "annotations")).filter(|node| !node.is_null());
        let annotation = |(key, node): (&Text, &Node)| Ok((key.clone(), text(node, key)?));
        let metadata = Self {
            api_version: Some(line(&document, "apiVersion")?).filter(|text| !text.is_empty()).unwrap_or("v1".into()),
            name: line(&document, "name")?,
            version: line(&document, "version")?,
            app_version: line(&document, "appVersion")?,
            kube_version: line(&document, "kubeVersion")?,
            kind: line(&document, "type")?,
            description: line(&document, "description")?,
            home: line(&document, "home")?,
            icon: line(&document, "icon")?,
            condition: line(&document, "condition")?,
            tags: line(&document, "tags")?,
            deprecated: field(&document, "deprecated").as_bool().unwrap_or_default(),
            sources: lines(&document, "sources")?,
            keywords: lines(&document, "keywords")?,
            maintainers: list(&document, "maintainers")?.iter().map(maintainer).collect::<Result<_>>()?,
            annotations: annotations.map(|node| node.fields().map(annotation).collect::<Result<_>>()).transpose()?,
            declared_dependencies: requirements.flatten().or(Dependency::list(&document)?),
            document,
        };
        metadata.validate()?;
        Ok(metadata)
    }

    fn validate(&self) -> Result<()> {
        Dependency::check_distinct(self.dependencies())?;
        let (key, help) = if !matches!(self.api_version.as_str(), "v1" | "v2") {
            ("apiVersion", "write `apiVersion: v2`")
        } else if !is_file_name(&self.name) {
            ("name", "write a name with no `/`, as in `name: my-chart`")
        } else if self.version.parse::<Version>().is_err() {
            ("version", "write a semantic version, as in `version: 1.2.3`")
        } else if !matches!(self.kind.as_str(), "" | "application" | "library") {
            ("type", "write `application` or `library`")
        } else {
            return Ok(());
        };
        Err(invalid(format!("the chart has no valid {key}")).at(self.span(key)).help(help))
    }

    pub fn dependencies(&self) -> &[Dependency] {
        self.declared_dependencies.as_deref().unwrap_or_default()
    }

    pub fn is_library(&self) -> bool {
        self.kind == "library"
    }

    /// Where a key's value is, or else the file.
    pub fn span(&self, key: &str) -> Option<&Span> {
        field(&self.document, key).span().or(self.document.span())
    }
}

impl Dependency {
    /// Dotted paths in the values of the chart that has the dependency.
    pub fn conditions(&self) -> impl Iterator<Item = &str> {
        self.condition.trim().split(',').filter(|path| !path.is_empty())
    }

    /// Whether values can turn it off.
    pub fn is_optional(&self) -> bool {
        self.conditions().next().is_some() || !self.tags.is_empty()
    }

    /// The `dependencies` of a file, if it has that key.
    pub fn read(source: &Arc<Source>) -> Result<Option<Vec<Self>>> {
        Self::list(&document(source)?)
    }

    fn list(document: &Node) -> Result<Option<Vec<Self>>> {
        let written = list(document, "dependencies")?;
        if let Some(excess) = written.get(MAX_SUBCHARTS) {
            return Err(too_many_subcharts().at(excess.span()));
        }
        let dependencies = written.iter().map(Self::parse).collect::<Result<Vec<_>>>()?;
        Ok(Some(dependencies).filter(|_| !field(document, "dependencies").is_null()))
    }

    fn parse(node: &Node) -> Result<Self> {
        let import = |node: &Node| match node.as_str() {
            Some(name) => Ok(Import { child: format!("exports.{name}").into(), parent: ".".into() }),
            None => Ok(Import { child: line(node, "child")?, parent: line(node, "parent")? }),
        };
        let dependency = Self {
            name: line(node, "name")?,
            version: line(node, "version")?,
            repository: line(node, "repository")?,
            condition: line(node, "condition")?,
            alias: line(node, "alias")?,
            tags: lines(node, "tags")?,
            imports: list(node, "import-values")?.iter().map(import).collect::<Result<_>>()?,
            span: field(node, "name").span().or(node.span()).cloned(),
            written: node.clone(),
        };
        if !is_file_name(&dependency.name) {
            return Err(invalid("a dependency needs a name, with no `/` in it").at(dependency.span.as_ref()));
        }
        if !dependency.alias.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
            return Err(invalid("an alias holds only letters, digits, `-` and `_`").at(field(node, "alias").span()));
        }
        Ok(dependency)
    }

    /// The key of the subchart's values in its parent's.
    pub fn key(&self) -> &Text {
        if self.alias.is_empty() { &self.name } else { &self.alias }
    }

    fn check_distinct(dependencies: &[Self]) -> Result<()> {
        let mut seen = HashSet::new();
        dependencies.iter().find(|dependency| !seen.insert(dependency.key())).map_or(Ok(()), |again| {
            let message = format!("two dependencies go by the name {}", again.key());
            Err(invalid(message).at(again.span.as_ref()).help("give one an alias"))
        })
    }
}

fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::InvalidChart, message)
}

fn is_file_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\\'])
}

fn document(source: &Arc<Source>) -> Result<Node> {
    let first = yaml::read(source, Dialect::Manifest, &mut Diagnostics::new())?.into_iter().next();
    Ok(first.unwrap_or_else(|| Node::new(Value::Null, Some(source.span(0..0)))))
}

/// Helm takes a key in any case.
fn field<'a>(map: &'a Node, key: &str) -> &'a Node {
    let any_case = || map.fields().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, node)| node);
    map.get(key).or_else(any_case).unwrap_or(&map[key])
}

/// As in Helm, a number becomes text only after it is read: `1.10` is `1.1`.
fn text(node: &Node, key: &str) -> Result<Text> {
    match &node.value {
        Value::Null => Ok(Text::default()),
        Value::String(text) => Ok(text.clone()),
        Value::Float(number) => Ok((*number as f32).to_string().into()),
        Value::Bool(_) | Value::Int(_) => Ok(node.to_string().into()),
        Value::List(_) | Value::Map(_) => Err(invalid(format!("{key} must be text")).at(node.span())),
    }
}

fn one_line(text: Text) -> Text {
    text.chars().map(|c| if c.is_whitespace() { ' ' } else { c }).filter(|c| !c.is_control()).collect()
}

fn line(map: &Node, key: &str) -> Result<Text> {
    text(field(map, key), key).map(one_line)
}

fn lines(map: &Node, key: &str) -> Result<Vec<Text>> {
    list(map, key)?.iter().map(|item| text(item, key).map(one_line)).collect()
}

fn list<'a>(map: &'a Node, key: &str) -> Result<&'a [Node]> {
    let node = field(map, key);
    if node.is_null() || node.as_list().is_some() {
        return Ok(node.items());
    }
    Err(invalid(format!("{key} must be a list")).at(node.span()).help("start each item with `- `"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Metadata> {
        Metadata::read(&Files::of(&[("Chart.yaml", text)]))
    }

    #[test]
    fn reads_what_helm_tolerates() {
        let metadata = read("Name: a\nversion: 1.0\nappVersion: 1.10\ndescription: |\n  b\n  c\nunknown: 1\n").unwrap();
        let fields =
            [metadata.api_version, metadata.name, metadata.version, metadata.app_version, metadata.description];
        assert_eq!(fields, ["v1", "a", "1", "1.1", "b c "]);
    }

    #[test]
    fn faults_are_located() {
        for (text, line) in [
            ("name: a\nversion: latest\n", 2),
            ("version: 1.0.0\nname: ../a\n", 2),
            ("name: a\nversion: 1.0.0\ndependencies:\n  - name: b\n    alias: c.d\n", 5),
            ("name: a\nversion: 1.0.0\nkeywords: x\n", 3),
            ("", 1),
        ] {
            let error = read(text).err().unwrap();
            assert_eq!((error.code.name(), error.span.as_ref().unwrap().line()), ("invalid-chart", line), "{text}");
        }
    }
}
