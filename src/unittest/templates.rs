//! Which files of a package a suite can name, whatever the values.

use plimsoll_render::package::Package;
use plimsoll_render::package::dependency;

/// The paths of a package's templates, partials included. Those of a chart's subcharts are left out.
pub fn paths(package: &Package) -> Vec<&str> {
    match package {
        Package::Chart(chart) => chart.templates.iter().map(|(path, _)| path.as_str()).collect(),
        Package::Native(native) => native.files.paths().filter(|path| directory(path) == "templates").collect(),
        Package::Plain(_) => Vec::new(),
    }
}

/// Whether a template prints objects, and belongs to a dependency.
pub fn is_manifest_of_dependency(path: &str) -> bool {
    let file = path.rsplit('/').next().unwrap_or(path).trim_end_matches(".j2");
    dependency::holds(path) && !file.starts_with('_') && (file.ends_with(".yaml") || file.ends_with(".yml"))
}

/// The directory, such as `crds`, that a path lies in within its own package, dependency or subchart.
pub fn directory(path: &str) -> &str {
    path.split('/').step_by(2).find(|part| ![dependency::DIRECTORY, "charts"].contains(part)).unwrap_or_default()
}
