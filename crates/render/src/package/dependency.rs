//! The packages and charts that a Jinja package depends on.
//!
//! Wherever one comes from, `plimsoll_source` has put its files under `dependencies/KEY/` by now, and an archive holds
//! them there.

mod declared;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

pub use declared::{DeclaredDependency, DependencySource};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Span};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{Map, Node};

use super::{Chart, Native, Package, PackageBudget, PackageFormat};
use crate::values::{self, ValuesDialect};

pub const DIRECTORY: &str = "dependencies";

/// Whether a path in a package is that directory, or below it.
pub fn holds(path: &str) -> bool {
    path.split('/').next() == Some(DIRECTORY)
}

pub struct NativeDependency {
    pub declared: DeclaredDependency,
    pub package: Package,
    /// What the parent's `values.yaml` has under its key. It is always a map.
    pub given: Node,
}

impl fmt::Debug for NativeDependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.declared.fmt(f)
    }
}

impl Native {
    /// Loads the dependencies, and adds their defaults, rules and schemas to the package's own.
    pub(super) fn with_dependencies(
        mut self,
        budget: &mut PackageBudget,
        diagnostics: &mut Diagnostics,
    ) -> Option<Self> {
        let mut found = Diagnostics::new();
        for declared in DeclaredDependency::all(&self.files, &mut found) {
            let package = self.load_dependency(&declared, budget, &mut found);
            let Some(package) = found.accept(package).flatten() else { continue };
            let given = declared.values_in(&self.defaults);
            self.dependencies.extend(found.accept(given).map(|given| NativeDependency { declared, package, given }));
        }
        self.inherit_defaults();
        self.inherit_rules();
        if !found.has_errors() {
            found.extend(self.dependencies.iter().filter_map(|it| self.check_references(&it.declared).err()));
        }
        let is_loaded = !found.has_errors();
        diagnostics.extend(found);
        keep_text(&self.dependencies, &mut self.defaults, diagnostics);
        is_loaded.then_some(self)
    }

    fn load_dependency(
        &self,
        declared: &DeclaredDependency,
        budget: &mut PackageBudget,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Package>> {
        let files = self.files.subtree(&declared.directory());
        if files.paths().next().is_none() {
            let message = format!("the dependency {} is not in {}", declared.name, files.root());
            return Err(Diagnostic::error(Code::MissingDependency, message)
                .at(declared.span("name"))
                .help("`plimsoll package` makes an archive that holds its dependencies"));
        }
        declared.verify(&files)?;
        // As in Helm, an alias is the name that the templates see.
        if PackageFormat::of(&files) == Some(PackageFormat::Chart) {
            let mut chart = Chart::load(files, budget, diagnostics)?;
            chart.metadata.name = declared.key.clone();
            return Ok(Some(Package::Chart(Arc::new(chart))));
        }
        let native = Self::load(files, diagnostics).and_then(|native| native.with_dependencies(budget, diagnostics));
        Ok(native.map(|native| Package::Native(Arc::new(Self { name: declared.key.clone(), ..native }))))
    }

    /// So that the package's templates can read `values.KEY.port`, whoever set it.
    fn inherit_defaults(&mut self) {
        for NativeDependency { declared, package, given } in &self.dependencies {
            let mut inherited = package.target().defaults.clone();
            if matches!(package, Package::Chart(_)) {
                inherited.restore_integers();
            }
            values::merge(&mut inherited, given.clone());
            *self.defaults.slot(&declared.key) = inherited;
        }
    }

    /// The package's own readiness for a kind replaces that of a dependency.
    fn inherit_rules(&mut self) {
        let mut seen = HashSet::new();
        let distinct = self.dependencies.iter().filter(|it| seen.insert((&it.declared.name, it.package.version())));
        for other in distinct.filter_map(|dependency| dependency.package.native()) {
            self.rules.extend(other.rules.iter().cloned());
            self.ignore.extend(other.ignore.iter().cloned());
            self.schemas.splice(..0, other.schemas.iter().cloned());
            let mut readiness = other.readiness.clone();
            readiness.retain(|it| self.readiness.iter().all(|own| (&own.group, &own.kind) != (&it.group, &it.kind)));
            self.readiness.extend(readiness);
        }
    }

    fn check_references(&self, declared: &DeclaredDependency) -> Result<()> {
        let invalid = |key: &str, message| Diagnostic::error(Code::PackageYaml, message).at(declared.span(key));
        if let Some(path) = &declared.condition
            && self.defaults.at(path).and_then(Node::as_bool).is_none()
        {
            return Err(invalid("condition", format!("{path} has no default of true or false"))
                .help("a condition is the path of one value; give it a default in values.yaml"));
        }
        let template = declared.values_template.as_ref().map(|name| format!("templates/{name}"));
        match template.filter(|path| self.files.get(path).is_none()) {
            Some(path) => Err(invalid("values", format!("there is no {}", self.files.name(&path)))),
            None => Ok(()),
        }
    }

    /// Whether its condition holds. A null leaves the default in force, since turning it off deletes its objects.
    pub fn is_enabled(&self, dependency: &NativeDependency, user: &Node) -> Result<bool> {
        let Some(path) = &dependency.declared.condition else { return Ok(true) };
        let value = user.at(path).filter(|value| !value.is_null()).or(self.defaults.at(path));
        value.and_then(Node::as_bool).ok_or_else(|| {
            Diagnostic::error(Code::InvalidValue, format!("{path} must be true or false"))
                .at(user.locate(path))
                .related(dependency.declared.span("condition"), "it turns this dependency on")
                .field(path.clone())
        })
    }

    /// What is in `crds/` of the dependencies that are off. Something else installs those, and they still check objects.
    pub fn crds_of_disabled(&self, user: &Node) -> Vec<Object> {
        let disabled = self.dependencies.iter().filter(|it| self.is_enabled(it, user).is_ok_and(|is_on| !is_on));
        let files = disabled.filter_map(|dependency| match &dependency.package {
            Package::Native(native) => native.files.manifests("crds").ok(),
            Package::Chart(chart) => chart.files.manifests("crds").ok(),
            Package::Plain(_) => None,
        });
        let mut crds = Object::read(&Vec::from_iter(files.flatten()), &mut Diagnostics::new());
        crds.retain(Object::is_crd);
        crds
    }
}

/// Gives back its text to each scalar such as `1.10` that a dependency's schema calls a string, and takes back the
/// warning that the parent's values got for it.
pub fn keep_text(dependencies: &[NativeDependency], values: &mut Node, warnings: &mut Diagnostics) {
    for dependency in dependencies {
        let Some(native) = dependency.package.native() else { continue };
        let Some(inner) = values.get_mut(&dependency.declared.key) else { continue };
        values::keep_text(inner, ValuesDialect::Native, native.schema.as_deref(), &mut Diagnostics::new());
        keep_text(&native.dependencies, inner, warnings);
        if warnings.iter().any(|warning| warning.code == Code::ChangedNumber) {
            let (mut texts, place) = (HashSet::new(), |span: &Span| (Arc::as_ptr(span.source()), span.range()));
            inner.walk(&mut |_, node| texts.extend(node.as_str().and(node.span()).map(place)));
            let is_text = |warning: &Diagnostic| warning.span.as_ref().is_some_and(|it| texts.contains(&place(it)));
            warnings.retain(|warning| warning.code != Code::ChangedNumber || !is_text(warning));
        }
    }
}

impl DeclaredDependency {
    /// What the parent's values have under its key, which is always a map.
    pub fn values_in(&self, parent: &Node) -> Result<Node> {
        let (path, values) = (Path::root().join(&self.key), &parent[self.key.as_str()]);
        if values.is_null() || values.as_map().is_some() {
            return Ok(if values.is_null() { Map::new().into() } else { values.clone() });
        }
        Err(Diagnostic::error(Code::InvalidValue, format!("{path} must be a map, of the values for that dependency"))
            .at(parent.locate(&path))
            .maybe_help(self.condition.as_ref().map(|condition| format!("{condition} turns it on and off")))
            .field(path))
    }
}
