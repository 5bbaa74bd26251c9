//! Warns of text such as `"false"` or `flase` for a boolean, which a template takes as true.

use plimsoll_core::diagnostic::{Code, Correction, Diagnostic, Diagnostics, Path, PathStep, Rewrite, is_slip};
use plimsoll_core::yaml::{Node, scalar};
use plimsoll_render::package::Package;
use plimsoll_render::package::chart::Declared;

use super::baseline::Baseline;

/// Each takes two renders.
const MAX_TEXTS: usize = 8;
const MEANS_TRUE: [&str; 6] = ["true", "yes", "on", "y", "1", "enabled"];

/// Some packages give such text a meaning, or print it as it is. So it has to render as `true` does, and not as `false`.
pub fn report(package: &Package, baseline: &Baseline<'_>, diagnostics: &mut Diagnostics) {
    let mut paths = Vec::new();
    baseline.user.walk(&mut |path, given| {
        if paths.len() < MAX_TEXTS && given.as_str().is_some_and(is_doubtful) && is_boolean(package, path) {
            paths.push(path.clone());
        }
    });
    for path in paths {
        let acts_as = |flag: bool| {
            baseline.is_same_with(|values| values.at_mut(&path).into_iter().for_each(|text| *text = flag.into()))
        };
        if acts_as(true) == Some(true) && acts_as(false) == Some(false) {
            let message = format!("{path} is text, which the templates take as true");
            let warning = Diagnostic::warning(Code::TextForBoolean, message).at(baseline.user.locate(&path));
            let warning = warning.label("expected a boolean").help("write `false` or `true`, without quotes");
            let corrections = baseline.user.at(&path).map(corrections).unwrap_or_default();
            diagnostics.push(warning.correct(corrections).field(path));
        }
    }
}

fn corrections(given: &Node) -> Vec<Correction> {
    let text = given.as_str().unwrap_or_default();
    let meant = match Node::from(scalar::resolve(text)).as_bool() {
        Some(flag) => Some(flag),
        None => [false, true].into_iter().find(|flag| is_slip(text, &flag.to_string())),
    };
    let flags = meant.map_or(vec![false, true], |flag| vec![flag]);
    flags.into_iter().map(|flag| Rewrite::value(given, flag).sure()).collect()
}

fn is_doubtful(text: &str) -> bool {
    !text.is_empty() && !text.contains("{{") && !MEANS_TRUE.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// By its default, or without one by its name.
fn is_boolean(package: &Package, path: &Path) -> bool {
    let default = match package {
        Package::Chart(chart) => {
            let declared = path.steps().iter().try_fold(Declared::of(chart), |declared, step| match step {
                PathStep::Key(key) => declared.get(key),
                PathStep::Index(_) => None,
            });
            declared.and_then(|declared| declared.value())
        }
        _ => package.target().defaults.at(path).filter(|default| !default.is_null()),
    };
    default.map_or(path.steps().last() == Some(&"enabled".into()), |default: &Node| default.as_bool().is_some())
}
