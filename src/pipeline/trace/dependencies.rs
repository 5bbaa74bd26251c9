//! Does for each chart that a Jinja package depends on what is done for a release's own chart.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics};
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::Host;
use plimsoll_render::package::{Chart, Package};
use plimsoll_render::values::ValueReads;
use plimsoll_render::{RenderContext, UsedDependency, used_dependencies};

use super::baseline::Baseline;
use super::{case, elimination, mismatch, notes, unused};
use crate::pipeline::rerender::Rerender;

/// Reports the values that a chart ignores, whether the user or the package has passed them.
pub fn report_unused(
    package: &Package,
    user: &Node,
    context: &RenderContext,
    host: &dyn Host,
    found: &mut Diagnostics,
) {
    if found.iter().any(Diagnostic::is_limit) {
        return;
    }
    for (chart, dependency) in used_charts(package, user, context) {
        let values = &dependency.values;
        let Some(reads) = ValueReads::of_given(chart, values) else { continue };
        let (unread, miscased) = (reads.unread(chart, values), reads.miscased(values));
        if unread.is_empty() && miscased.is_empty() {
            continue;
        }
        let rerender = Rerender::new(dependency.package, context, host);
        let rendered = rerender.run(values).filter(|(_, errors)| !errors.has_errors()).map(|(rendered, _)| rendered);
        let (baseline, mut own) = (Baseline::new(values, rendered.as_ref(), rerender), Diagnostics::new());
        unused::report(unread, &baseline, &mut own);
        if !baseline.has_failed() {
            case::report(miscased, &baseline, &mut own);
        }
        found.extend(dependency.in_users_terms(own));
    }
}

/// Moves the failure of a chart's template to the value that caused it.
pub fn blame_failures(
    package: &Package,
    user: &Node,
    context: &RenderContext,
    host: &dyn Host,
    found: &mut Diagnostics,
) {
    let is_failure = |it: &Diagnostic| matches!(it.code, Code::Template | Code::YamlSyntax | Code::ChartRefused);
    if !found.iter().any(is_failure) {
        return;
    }
    for (chart, dependency) in used_charts(package, user, context) {
        let mut own: Diagnostics = found.extract_if(.., |it| is_failure(it) && is_in(chart, it)).collect();
        let rerender = Rerender::new(dependency.package, context, host);
        mismatch::blame(chart, &dependency.values, &rerender, &mut own);
        elimination::blame_failure(&dependency.values, &chart.defaults, &rerender, &mut own);
        found.extend(own);
    }
}

/// The package's own warnings stay warnings.
pub fn mark_notes(package: &Package, diagnostics: &mut [Diagnostic]) {
    let charts = package.charts();
    for diagnostic in diagnostics.iter_mut().filter(|it| charts.iter().any(|chart| is_in(chart, it))) {
        notes::mark(std::slice::from_mut(diagnostic), true);
    }
}

fn used_charts<'a>(package: &'a Package, user: &Node, context: &RenderContext) -> Vec<(&'a Chart, UsedDependency<'a>)> {
    let chart = |dependency: UsedDependency<'a>| match dependency.package {
        Package::Chart(chart) => Some((&**chart, dependency)),
        _ => None,
    };
    used_dependencies(package, user, context).into_iter().filter_map(chart).collect()
}

fn is_in(chart: &Chart, diagnostic: &Diagnostic) -> bool {
    diagnostic.span.as_ref().is_some_and(|span| span.written().source().name().starts_with(&chart.files.name("")))
}
