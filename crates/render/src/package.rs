//! The formats of a package, read from files that are already in memory.

pub mod archive;
pub mod chart;
pub mod dependency;
mod digest;
pub mod files;
pub mod glob;
mod identity;
pub mod native;

use std::sync::Arc;

pub use chart::Chart;
pub use digest::Digest;
pub use files::{Files, PackageBudget};
pub use identity::{PackageFormat, PackageIdentity};
pub use native::Native;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source};
use plimsoll_core::yaml::Node;

use crate::values::{ValuesDialect, ValuesTarget};

/// A clone shares the files, so that many releases can use one package.
#[derive(Clone)]
pub enum Package {
    Native(Arc<Native>),
    Chart(Arc<Chart>),
    /// Manifests that are taken as they are.
    Plain(Vec<Arc<Source>>),
}

impl Package {
    pub fn from_files(files: Files, budget: &mut PackageBudget, diagnostics: &mut Diagnostics) -> Option<Self> {
        if files.get("package.yaml").is_some() {
            let native = Native::load(files, diagnostics)?.with_dependencies(budget, diagnostics)?;
            Some(Self::Native(Arc::new(native)))
        } else if files.get("Chart.yaml").is_some() {
            let chart = Chart::load(files, budget, diagnostics);
            diagnostics.accept(chart).map(|chart| Self::Chart(Arc::new(chart)))
        } else {
            diagnostics.accept(plain(&files)).map(Self::Plain)
        }
    }

    /// How the user's values are to be read.
    pub fn target(&self) -> ValuesTarget<'_> {
        match self {
            Self::Native(native) => native.target(),
            Self::Chart(chart) => chart.target(),
            Self::Plain(_) => ValuesTarget { dialect: ValuesDialect::Native, defaults: &Node::NULL, schema: None },
        }
    }

    /// The values that the templates see.
    pub fn values(&self, user: &Node) -> Result<Node> {
        match self {
            Self::Native(native) => Ok(native.values(user)),
            Self::Chart(chart) => chart.resolve(user).map(|(_, values)| values),
            Self::Plain(_) => Ok(user.clone()),
        }
    }

    /// `values.yaml` as it was written.
    pub fn values_file(&self) -> Option<Arc<Source>> {
        match self {
            Self::Native(native) => native.files.source("values.yaml").ok()?,
            Self::Chart(chart) => chart.values_file.clone(),
            Self::Plain(_) => None,
        }
    }

    pub fn native(&self) -> Option<&Native> {
        if let Self::Native(native) = self { Some(native) } else { None }
    }

    /// Itself if it is a chart, or else the charts that it depends on at any depth. Subcharts are not listed.
    pub fn charts(&self) -> Vec<&Chart> {
        match self {
            Self::Native(native) => native.dependencies.iter().flat_map(|it| it.package.charts()).collect(),
            Self::Chart(chart) => vec![chart],
            Self::Plain(_) => Vec::new(),
        }
    }

    /// Whether rendering it may run Go templates.
    pub fn has_chart(&self) -> bool {
        !self.charts().is_empty()
    }

    /// Plain manifests have no name.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Native(native) => Some(&native.name),
            Self::Chart(chart) => Some(&chart.metadata.name),
            Self::Plain(_) => None,
        }
    }

    /// What the names of the package's files start with, such as `./chart/`.
    pub fn top(&self) -> String {
        match self {
            Self::Native(native) => native.files.name(""),
            Self::Chart(chart) => chart.files.name(""),
            Self::Plain(_) => String::new(),
        }
    }

    /// The path in the package of the file that diagnostics know as `name`, wherever a dependency was read from.
    pub fn path_of(&self, name: &str) -> Option<String> {
        let mut dependencies = self.native().into_iter().flat_map(|native| &native.dependencies);
        let inside =
            dependencies.find_map(|it| Some(format!("{}/{}", it.declared.directory(), it.package.path_of(name)?)));
        inside.or_else(|| name.strip_prefix(&self.top()).map(String::from))
    }

    pub fn version(&self) -> Option<&str> {
        match self {
            Self::Native(native) => Some(&native.version),
            Self::Chart(chart) => Some(&chart.metadata.version),
            Self::Plain(_) => None,
        }
    }
}

/// Refuses a directory that was surely meant as something else, since applying it would prune the whole release.
fn plain(files: &Files) -> Result<Vec<Arc<Source>>> {
    let not_found = |message: String| Diagnostic::error(Code::PackageNotFound, message);
    let root = files.root();
    for path in files.paths() {
        let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
        let meant = match name.to_lowercase().as_str() {
            "chart.yaml" | "chart.yml" => "Chart.yaml",
            "package.yaml" | "package.yml" => "package.yaml",
            _ => continue,
        };
        let is_manifest = |source: Arc<Source>| source.text().lines().any(|line| line.starts_with("kind:"));
        if !files.source(path)?.is_some_and(is_manifest) {
            return Err(not_found(format!("{root} has no package.yaml or Chart.yaml")).help(match directory {
                "" => format!("rename {name} to {meant}"),
                _ => format!("did you mean {}?", files.name(directory)),
            }));
        }
    }
    Some(files.manifests("")?).filter(|sources| !sources.is_empty()).ok_or_else(|| {
        not_found(format!("{root} has no package.yaml, Chart.yaml or manifests"))
            .help("`plimsoll init DIR` starts a package")
    })
}
