//! Finds and loads a package, from any source.

mod archive;
mod builtin;
mod cache;
pub mod chart;
mod credentials;
mod directory;
mod files;
mod find;
mod git;
pub mod glob;
mod http;
mod ignore;
mod native;
mod oci;
mod remote;
mod repository;
pub mod scaffold;
pub mod semver;
mod vendor;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;

pub use chart::Chart;
pub use files::Files;
pub use native::{Native, Readiness, Rule};
pub use vendor::vendor;

use crate::diagnostic::{Diagnostic, Diagnostics, Result, Source};
use crate::values::{Dialect, Target};
use crate::yaml::Node;
use directory::Links;
use files::Budget;
use find::{Found, find};

pub enum Package {
    Native(Box<Native>),
    Chart(Box<Chart>),
    /// Manifests that are taken as they are.
    Plain(Vec<Arc<Source>>),
}

/// How to reach a remote package.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A version or a range of them.
    pub version: Option<String>,
    pub repo: Option<String>,
    pub plain_http: bool,
    pub username: Option<String>,
    pub password: Option<SecretString>,
    /// Sends the password to whatever host the repository's index leads to.
    pub pass_credentials: bool,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub insecure_skip_tls_verify: bool,
    /// For each download.
    pub timeout: Option<Duration>,
}

impl Options {
    fn timeout(&self) -> Duration {
        self.timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(Duration::from_secs(300))
    }
}

/// Loads the package that the user named. `None` comes with at least one error.
pub fn load(reference: &str, options: &Options, diagnostics: &mut Diagnostics) -> Option<Package> {
    let mut budget = Budget::default();
    let found = find(reference, options, &mut budget, diagnostics);
    match diagnostics.accept(found)? {
        Found::Manifest(source) => Some(Package::Plain(vec![source])),
        Found::Files(files) => Package::from_files(files, &mut budget, diagnostics),
    }
}

/// A package's files as they are, for copying it.
pub fn files(reference: &str, options: &Options) -> Result<Files> {
    match find(reference, options, &mut Budget::default(), &mut Diagnostics::new())? {
        Found::Files(files) => Ok(files),
        Found::Manifest(source) => {
            Err(Diagnostic::error("package-not-found", format!("{} is a manifest, not a package", source.name())))
        }
    }
}

/// The manifests at a path of the user's: a file, `-`, or every YAML and JSON file below a directory.
pub fn manifests(path: &Path) -> Result<Vec<Arc<Source>>> {
    if !path.is_dir() {
        return Ok(vec![Source::read(path)?]);
    }
    directory::manifests(path, &path.to_string_lossy(), Links::Anywhere, &mut Budget::default())?.manifests("")
}

impl Package {
    pub fn from_files(files: Files, budget: &mut Budget, diagnostics: &mut Diagnostics) -> Option<Self> {
        if files.get("package.yaml").is_some() {
            Native::load(files, diagnostics).map(|native| Self::Native(Box::new(native)))
        } else if files.get("Chart.yaml").is_some() {
            let chart = Chart::load(files, budget, diagnostics);
            diagnostics.accept(chart).map(|chart| Self::Chart(Box::new(chart)))
        } else {
            diagnostics.accept(plain(&files)).map(Self::Plain)
        }
    }

    /// How the user's values are to be read.
    pub fn target(&self) -> Target<'_> {
        match self {
            Self::Native(native) => native.target(),
            Self::Chart(chart) => chart.target(),
            Self::Plain(_) => Target { dialect: Dialect::Native, defaults: &Node::NULL, schema: None },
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

    pub fn native(&self) -> Option<&Native> {
        if let Self::Native(native) = self { Some(native) } else { None }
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
    let not_found = |message: String| Diagnostic::error("package-not-found", message);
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
