//! A Helm chart with its subcharts, sorted into the parts that Helm gives a meaning.

mod coalesce;
mod declared;
mod metadata;
mod resolve;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use declared::Declared;
pub use metadata::{Dependency, Import, Metadata};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity, Source};
use plimsoll_core::yaml::{Map, Node};
use plimsoll_gotemplate::TemplateFile;
pub use resolve::Instance;

use super::archive;
use super::files::{Files, PackageBudget};
use crate::values;

/// The deepest nesting of subcharts.
const MAX_DEPTH: usize = 16;
/// The most subcharts in a release, counting each alias: aliases of charts that have aliases multiply.
pub(crate) const MAX_SUBCHARTS: usize = 1000;
/// The key of the values that every subchart sees.
pub(crate) const GLOBAL: &str = "global";

pub struct Chart {
    pub metadata: Metadata,
    pub defaults: Node,
    pub values_file: Option<Arc<Source>>,
    pub schema: Option<Arc<Source>>,
    /// Each with its path, such as `templates/service.yaml`.
    pub templates: Vec<(String, Arc<Source>)>,
    /// One for each of `templates`.
    parsed: Vec<TemplateFile>,
    /// What templates see as `.Files`, `crds/` included.
    pub files: Files,
    pub subcharts: Vec<Chart>,
}

impl Chart {
    pub(super) fn load(files: Files, budget: &mut PackageBudget, diagnostics: &mut Diagnostics) -> Result<Self> {
        Self::load_without(files, |_| false, budget, diagnostics)
    }

    /// A dependency that `may_lack` accepts is only a warning if it is not in `charts/`.
    pub fn load_without(
        files: Files,
        may_lack: fn(&Dependency) -> bool,
        budget: &mut PackageBudget,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self> {
        let chart = Self::load_at(&files, 0, budget)?;
        let is_present =
            |dependency: &&Dependency| chart.subcharts.iter().any(|sub| sub.metadata.name == dependency.name);
        for missing in chart.metadata.dependencies().iter().filter(|dependency| !is_present(dependency)) {
            let message = format!("the dependency {} is not in {}", missing.name, files.name("charts"));
            let problem = Diagnostic::error(Code::MissingDependency, message)
                .at(missing.span.as_ref())
                .help(format!("run `plimsoll vendor {}`", files.root()));
            if !may_lack(missing) {
                return Err(problem);
            }
            let mut warning = problem.note("the chart is rendered without it");
            warning.severity = Severity::Warning;
            diagnostics.push(warning);
        }
        if chart.metadata.deprecated {
            let message = format!("its publisher has deprecated the chart {}", chart.metadata.name);
            let note = Diagnostic::new(Severity::Note, Code::DeprecatedChart, message);
            diagnostics.push(note.at(chart.metadata.span("deprecated")));
        }
        Ok(chart)
    }

    /// The templates with their paths, each parsed only once for all renders.
    pub(crate) fn template_files(&self) -> impl Iterator<Item = (&str, &TemplateFile)> {
        self.templates.iter().map(|(path, _)| path.as_str()).zip(&self.parsed)
    }

    /// What the user's values are read for.
    pub fn target(&self) -> values::ValuesTarget<'_> {
        values::ValuesTarget { dialect: values::ValuesDialect::Helm, defaults: &self.defaults, schema: None }
    }

    fn load_at(all: &Files, depth: usize, budget: &mut PackageBudget) -> Result<Self> {
        if depth > MAX_DEPTH {
            return Err(Diagnostic::error(Code::Limit, format!("subcharts are nested more than {MAX_DEPTH} deep")));
        }
        let metadata = Metadata::read(all)?;
        let dependencies = metadata.dependencies().iter().map(|dependency| &dependency.written);
        dependencies.chain([&metadata.document]).try_for_each(|tree| budget.charge_values(all.root(), tree))?;
        let (mut files, mut templates, mut subchart_names) = (Files::new(all.root()), Vec::new(), BTreeSet::new());
        for (path, bytes) in all.iter() {
            match path.split_once('/') {
                Some(("templates", _)) => templates.extend(all.source(path)?.map(|source| (path.to_owned(), source))),
                Some(("charts", rest)) if !rest.ends_with(".prov") => subchart_names.extend(rest.split('/').next()),
                None if matches!(path, "Chart.yaml" | "Chart.lock" | "values.yaml" | "values.schema.json") => {}
                None if matches!(path, "requirements.yaml" | "requirements.lock") && metadata.api_version != "v1" => {}
                _ => files.insert(path, bytes.strip_prefix("\u{feff}".as_bytes()).map_or(bytes.clone(), Into::into)),
            }
        }
        let keep = |(_, source): &(String, Arc<Source>)| {
            TemplateFile::new(Arc::clone(source), budget.may_keep_parsed(source.text().len()))
        };
        let parsed = templates.iter().map(keep).collect();
        let mut subcharts = Vec::new();
        for name in subchart_names.into_iter().filter(|name| !name.starts_with(['_', '.'])) {
            let path = format!("charts/{name}");
            let files = match all.get(&path) {
                Some(bytes) if name.ends_with(".tgz") => archive::unpack(bytes, &all.name(&path), budget)?,
                Some(_) => continue,
                None => all.subtree(&path),
            };
            subcharts.push(Self::load_at(&files, depth + 1, budget)?);
        }
        // Warnings about the chart's own files are dropped, since the user cannot fix them.
        let read = |source| values::read(&source, values::ValuesDialect::Helm, &mut Diagnostics::new());
        let values_file = all.source("values.yaml")?;
        let defaults = values_file.clone().map_or(Ok(Map::new().into()), read)?;
        budget.charge_values(all.root(), &defaults)?;
        let schema = all.source("values.schema.json")?;
        Ok(Self { metadata, defaults, values_file, schema, templates, parsed, files, subcharts })
    }
}

fn too_many_subcharts() -> Diagnostic {
    Diagnostic::error(Code::Limit, format!("the chart uses more than {MAX_SUBCHARTS} subcharts"))
}
