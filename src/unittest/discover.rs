//! Finds the suites of a package and of the subcharts that it uses.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Severity, Source, Text, count};
use plimsoll_core::vfs::{Vfs, join_lexically};
use plimsoll_core::yaml::{Map, Node};
use plimsoll_gotemplate::CachedHost;
use plimsoll_render::package::Package;
use plimsoll_render::package::chart::Instance;
use plimsoll_render::package::glob::Glob;
use plimsoll_render::{ChartSchemas, RenderContext, TemplateChoice, TemplateRunner};

use super::render::TestedPackage;
use super::suite::Suite;

const DEFAULT_PATTERN: &str = "tests/*_test.yaml";
/// Where charts also keep their suites.
const USUAL_PATTERNS: [&str; 2] = ["tests/**/*_test.yaml", "unittests/**/*_test.yaml"];

pub struct SuiteFile {
    pub path: PathBuf,
    pub source: Arc<Source>,
    /// The names of the subcharts on the way to the one that the file belongs to.
    pub route: Vec<Text>,
    /// Whether a template printed it. Each of its suites then has a snapshot file of its own.
    is_printed: bool,
}

impl SuiteFile {
    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn snapshot_path(&self, suite: &Suite, index: usize) -> PathBuf {
        let id = suite.snapshot_id.as_ref().map(Text::to_string).or(self.is_printed.then(|| index.to_string()));
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let suffix = id.map(|id| format!("_{id}")).unwrap_or_default();
        self.directory().join("__snapshot__").join(format!("{name}{suffix}.snap"))
    }
}

pub fn suites(directory: &Path, package: &TestedPackage<'_>, diagnostics: &mut Diagnostics) -> Vec<SuiteFile> {
    let (options, vfs) = (package.options, package.vfs);
    let mut charts = vec![(directory.to_owned(), Vec::new())];
    if let (Package::Chart(chart), true) = (&package.package, options.with_subcharts)
        && let Ok((root, _)) = chart.resolve(&package.common_values)
    {
        add_subcharts(&root, directory, &[], &mut charts);
    }

    let default = [DEFAULT_PATTERN.to_owned()];
    let patterns = if options.files.is_empty() { &default[..] } else { &options.files };
    let (mut files, mut seen, before) = (Vec::new(), HashSet::new(), diagnostics.len());
    let mut unmatched = BTreeSet::from_iter(&options.files);
    for (place, route) in charts {
        // The shell completes a path from the working directory, not from the package's.
        let from = |pattern: &str| match Path::new(pattern).strip_prefix(directory) {
            Ok(rest) if route.is_empty() => matching(vfs, directory, &rest.to_string_lossy()),
            _ => matching(vfs, &place, pattern),
        };
        for (pattern, path) in patterns.iter().flat_map(|it| from(it).into_iter().map(move |path| (it, path))) {
            unmatched.remove(pattern);
            if seen.insert(path.clone()) {
                let source = diagnostics.accept(vfs.source(&path));
                files.extend(source.map(|source| SuiteFile { path, source, route: route.clone(), is_printed: false }));
            }
        }
        let chart = options.suites_chart.as_ref().map(|path| place.join(path)).filter(|path| vfs.exists(path));
        files.extend(chart.and_then(|chart| printed(vfs, &chart, &route, diagnostics)).unwrap_or_default());
    }

    let left_out = USUAL_PATTERNS.into_iter().find_map(|pattern| {
        let others = matching(vfs, directory, pattern).into_iter().filter(|path| !seen.contains(path)).count();
        (others > 0).then(|| (others, format!("pass -f '{pattern}'")))
    });
    if files.is_empty() && diagnostics.len() == before {
        let message = format!("no file of {} matches {}", directory.display(), patterns.join(" or "));
        let help = left_out.map_or("write a suite there, or name the suites with -f".into(), |(_, help)| help);
        diagnostics.push(Diagnostic::error(Code::NoSuites, message).help(help));
    } else if let Some((others, help)) = left_out.filter(|_| options.files.is_empty() && options.suites_chart.is_none())
    {
        let message =
            format!("{DEFAULT_PATTERN} leaves out {} of {}", count(others, "suite file"), directory.display());
        diagnostics.push(Diagnostic::new(Severity::Note, Code::NoSuites, message).help(help));
    } else {
        let messages = unmatched.iter().map(|pattern| format!("no file of {} matches {pattern}", directory.display()));
        diagnostics.extend(messages.map(|message| Diagnostic::new(Severity::Note, Code::NoSuites, message)));
    }
    files
}

fn add_subcharts(parent: &Instance<'_>, directory: &Path, route: &[Text], found: &mut Vec<(PathBuf, Vec<Text>)>) {
    for child in &parent.children {
        let place = directory.join("charts").join(child.chart.metadata.name.as_str());
        let route = Vec::from_iter(route.iter().chain([&child.name]).cloned());
        found.push((place.clone(), route.clone()));
        add_subcharts(child, &place, &route, found);
    }
}

/// The files that a pattern names. `**/` stands for any directories, or none.
pub fn matching(vfs: &dyn Vfs, directory: &Path, pattern: &str) -> BTreeSet<PathBuf> {
    let fixed =
        pattern.find(['*', '?', '[', '{']).map_or(pattern.len(), |at| pattern[..at].rfind('/').map_or(0, |at| at + 1));
    let (top, rest) = (join_lexically(directory, &pattern[..fixed]), &pattern[fixed..]);
    let mut found = BTreeSet::new();
    if rest.is_empty() {
        found.extend(vfs.is_file(&top).then_some(top));
    } else if let Some(glob) = Glob::extended(&rest.replace("**/", "{**/,}")) {
        let deepest = if rest.contains("**") { usize::MAX } else { rest.matches('/').count() };
        let mut open = vec![(String::new(), 0)];
        while let Some((prefix, depth)) = open.pop() {
            for entry in vfs.read_dir(&Path::new(".").join(&top).join(&prefix)).unwrap_or_default() {
                let path = format!("{prefix}{}", entry.name.to_string_lossy());
                if !entry.is_directory && glob.matches(&path) {
                    found.insert(top.join(path));
                } else if entry.is_directory && !entry.is_link && depth < deepest {
                    open.push((path + "/", depth + 1));
                }
            }
        }
    }
    found
}

/// The suites that the templates of the chart in `directory` print.
fn printed(vfs: &dyn Vfs, directory: &Path, route: &[Text], diagnostics: &mut Diagnostics) -> Option<Vec<SuiteFile>> {
    let package = plimsoll_source::load(vfs, &directory.to_string_lossy(), &Default::default(), diagnostics)?;
    let Package::Chart(chart) = package else {
        diagnostics.push(Diagnostic::error(Code::NoSuites, format!("{} has no Chart.yaml", directory.display())));
        return None;
    };
    let context = RenderContext {
        release: "TEST-SUITE-RELEASE".into(),
        namespace: "NAMESPACE".into(),
        ..RenderContext::placeholder()
    };
    let choice = TemplateChoice {
        is_chosen: &|path| !path.contains("/__snapshot__/"),
        version: None,
        app_version: None,
        keeps_null_defaults: true,
    };
    let (schemas, values) = (ChartSchemas::default(), Node::from(Map::new()));
    let outputs =
        TemplateRunner::default().run((&*chart, &schemas), &choice, &values, &context, &CachedHost::offline());
    let file =
        |(path, source)| SuiteFile { path: directory.join(path), source, route: route.to_vec(), is_printed: true };
    Some(outputs.map_err(|failure| diagnostics.extend(failure.errors)).ok()?.into_iter().map(file).collect())
}
