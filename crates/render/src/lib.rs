//! Turns a package that is in memory, and the user's values, into objects. It does no I/O.
//!
//! Start at [`render`], which passes a Helm chart to `helm` and a Jinja package to `jinja`. [`package`] reads the
//! formats, and [`values`] layers values files and `--set` flags. [`patch`] changes the objects afterwards.
//! [`describe`] says which values a package takes.

mod dependencies;
pub mod describe;
mod helm;
mod jinja;
pub mod package;
pub mod patch;
pub mod plain;
mod select;
pub mod values;

use std::collections::BTreeSet;

pub use dependencies::{UsedDependency, computed_values, used_dependencies};
pub use helm::{ChartFailure, ChartSchemas, TemplateChoice, TemplateRunner, cut_documents};
pub use jinja::Variables;
use plimsoll_core::budget;
use plimsoll_core::diagnostic::{Code, Diagnostics, Text};
use plimsoll_core::object::{KubeVersion, Object, ObjectId};
use plimsoll_core::yaml::{Map, Node};
use plimsoll_gotemplate::{CachedHost, Host};
pub use select::show_only;

use crate::package::Package;

/// What templates may know of the release and its cluster.
#[derive(Clone, Debug)]
pub struct RenderContext {
    pub release: Text,
    pub namespace: Text,
    pub capabilities: Capabilities,
    pub is_upgrade: bool,
    pub revision: u64,
    /// Leaves `values.schema.json` unchecked.
    pub skip_schema: bool,
}

impl RenderContext {
    /// For a command that has no release, with the names that `helm template` assumes.
    pub fn placeholder() -> Self {
        Self {
            release: "release-name".into(),
            namespace: "default".into(),
            capabilities: Capabilities::default(),
            is_upgrade: false,
            revision: 1,
            skip_schema: false,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Capabilities {
    /// As the server reports it or the user typed it, such as `v1.31.4-eks-2d5f260`; `None` if neither did.
    pub version: Option<Text>,
    /// Entries such as `apps/v1` and `apps/v1/Deployment`: `--api-versions`, or all that a cluster serves.
    pub api_versions: BTreeSet<Text>,
    /// Whether `api_versions` came from a cluster. If not, they add to those that Kubernetes has built in.
    pub discovered: bool,
}

impl Capabilities {
    pub fn kube_version(&self) -> KubeVersion {
        self.version.as_ref().and_then(|text| text.parse().ok()).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Rendered {
    /// In the order written, CRDs and hooks included.
    pub objects: Vec<Object>,
    /// Those from a chart's `crds/`.
    pub untemplated: BTreeSet<ObjectId>,
    /// Each template, by its path, with the objects that it gave.
    pub templates: Vec<(String, Vec<ObjectId>)>,
    /// A chart's test hooks, which are not among the objects.
    pub tests: Vec<Object>,
    /// A chart's `NOTES.txt`.
    pub notes: Option<String>,
    /// The work that the templates did, less what the host remembered from an earlier render.
    pub steps: u64,
}

/// Renders as much as it can; the result is whole only if no error was added. `values` are the user's alone,
/// with their nulls: each kind of package lays them over its own defaults.
pub fn render(
    package: &Package,
    values: &Node,
    context: &RenderContext,
    host: &dyn Host,
    diagnostics: &mut Diagnostics,
) -> Rendered {
    if diagnostics.accept(budget::check()).is_none() {
        return Rendered::default();
    }
    match package {
        Package::Native(native) => dependencies::render(native, values, context, host, diagnostics),
        Package::Chart(chart) => helm::render(chart, values, context, host, diagnostics),
        Package::Plain(files) => Rendered { objects: plain::render(files, diagnostics), ..Rendered::default() },
    }
}

/// The errors that no values could mend: a template or a values schema that does not parse.
pub fn syntax_errors(package: &Package) -> Diagnostics {
    let mut found = Diagnostics::new();
    render(package, &Map::new().into(), &RenderContext::placeholder(), &CachedHost::offline(), &mut found);
    found.retain(|found| found.is_error() && matches!(found.code, Code::TemplateSyntax | Code::ValuesSchema));
    found
}
