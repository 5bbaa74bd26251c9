//! Renders a Jinja package with its dependencies. Each is rendered as if it were the release's package, and the values
//! that its parent passes down were the user's. They keep their positions, so a mistake is still shown where it was made.

use plimsoll_core::budget;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, PathStep, Result, SourceKind};
use plimsoll_core::yaml::{Dialect, Map, Node};
use plimsoll_gotemplate::Host;

use super::package::chart::GLOBAL;
use super::package::dependency::{DIRECTORY, NativeDependency};
use super::package::{Native, Package};
use super::values::{self, ValuesDialect};
use super::{RenderContext, Rendered, helm, jinja};

/// A dependency that is turned on.
pub struct UsedDependency<'a> {
    /// Where its values are in the user's.
    pub path: Path,
    pub package: &'a Package,
    /// From the parent's `values.yaml`, the parent's template and the user, in that order.
    pub values: Node,
    /// The user's keys that a package above it has read.
    read_above: Vec<Path>,
}

/// The objects of the dependencies, then the package's own.
pub(crate) fn render(
    package: &Native,
    user: &Node,
    context: &RenderContext,
    host: &dyn Host,
    diagnostics: &mut Diagnostics,
) -> Rendered {
    let (own, used) = render_own(package, user, context, diagnostics);
    if used.is_empty() {
        return own;
    }
    let (mut all, mut notes) =
        (Rendered { steps: own.steps, templates: own.templates, ..Rendered::default() }, Vec::new());
    for dependency in used {
        let mut found = Diagnostics::new();
        let rendered = super::render(dependency.package, &dependency.values, context, host, &mut found);
        all.objects.extend(rendered.objects);
        all.untemplated.extend(rendered.untemplated);
        let inside = |(path, ids): (String, _)| (format!("{DIRECTORY}/{}/{path}", dependency.path), ids);
        all.templates.extend(rendered.templates.into_iter().map(inside));
        all.tests.extend(rendered.tests);
        all.steps += rendered.steps;
        notes.extend(rendered.notes);
        let is_over_a_limit = found.iter().any(Diagnostic::is_limit);
        diagnostics.extend(dependency.in_users_terms(found));
        if is_over_a_limit {
            break;
        }
    }
    // Two uses of one chart bring the same CRDs.
    helm::drop_duplicates(&mut all.objects, &context.namespace, diagnostics);
    all.objects.extend(own.objects);
    all.notes = (!notes.is_empty()).then(|| notes.join("\n\n"));
    all
}

fn render_own<'a>(
    package: &'a Native,
    user: &Node,
    context: &RenderContext,
    diagnostics: &mut Diagnostics,
) -> (Rendered, Vec<UsedDependency<'a>>) {
    let (mut enabled, before) = (Vec::new(), diagnostics.len());
    for dependency in &package.dependencies {
        let is_on = dependency.declared.values_in(user).and_then(|_| package.is_enabled(dependency, user));
        enabled.extend(diagnostics.accept(is_on).filter(|is_on| *is_on).map(|_| dependency));
    }
    // The templates would only fail for the same reason.
    if diagnostics.len() > before {
        return Default::default();
    }
    let (rendered, mut passed) = jinja::render(package, user, &enabled, context, diagnostics);
    // Go templates and the YAML reader count their own work.
    budget::add_steps(rendered.steps);
    rendered.objects.iter().map(|it| it.node.size()).for_each(|(values, bytes)| budget::add_data(values, bytes));
    let used = enabled.into_iter().filter_map(|dependency| {
        let declared = &dependency.declared;
        let mut values = dependency.given.clone();
        if declared.values_template.is_some() {
            values::merge(&mut values, passed.computed.remove(&declared.key)?);
        }
        values::merge(&mut values, declared.values_in(user).ok()?);
        adapt(&mut values, dependency);
        let (path, read_above) = (Path::root().join(&declared.key), passed.read.clone());
        Some(UsedDependency { path, package: &dependency.package, values, read_above })
    });
    (rendered, used.collect())
}

/// Makes the values what they would be if they had been read for the dependency.
fn adapt(values: &mut Node, dependency: &NativeDependency) {
    let (target, declared) = (dependency.package.target(), &dependency.declared);
    // `operator.enabled` is the parent's key, and the dependency's schema may refuse it.
    if let Some([PathStep::Key(first), rest @ ..]) = declared.condition.as_ref().map(Path::steps) {
        let inner = Path::from_iter(rest.iter().cloned());
        if *first == declared.key && target.defaults.at(&inner).is_none() {
            values.remove_at(&inner);
        }
    }
    // Helm gives every subchart this map, and some charts rely on it. A schema that does not name it may refuse it.
    if let Package::Chart(chart) = &dependency.package
        && values.get(GLOBAL).or(chart.defaults.get(GLOBAL)).is_none()
        && chart.schema.as_ref().is_none_or(|schema| schema.text().contains("\"global\""))
    {
        *values.slot(GLOBAL) = Map::new().into();
    }
    match target.dialect {
        ValuesDialect::Native => values::keep_text(values, target.dialect, target.schema, &mut Diagnostics::new()),
        ValuesDialect::Helm => values.walk_mut(&mut |node| {
            if node.span().is_none_or(|span| span.source().kind() != SourceKind::Flag) {
                node.value = Dialect::HelmValues.number(std::mem::take(&mut node.value));
            }
        }),
    }
}

/// The dependencies that these values turn on, at any depth, each before its own. It runs no chart's templates.
pub fn used_dependencies<'a>(package: &'a Package, user: &Node, context: &RenderContext) -> Vec<UsedDependency<'a>> {
    let Some(native) = package.native().filter(|native| !native.dependencies.is_empty()) else { return Vec::new() };
    let mut all = Vec::new();
    for direct in render_own(native, user, context, &mut Diagnostics::new()).1 {
        let mut below = used_dependencies(direct.package, &direct.values, context);
        for inner in &mut below {
            inner.path = direct.path.concat(&inner.path);
            inner.read_above.iter_mut().for_each(|path| *path = direct.path.concat(path));
            inner.read_above.extend(direct.read_above.iter().cloned());
        }
        all.push(direct);
        all.append(&mut below);
    }
    all
}

/// [`Package::values`], with what the package computes for its dependencies.
pub fn computed_values(package: &Package, user: &Node, context: &RenderContext) -> Result<Node> {
    let mut values = package.values(user)?;
    for dependency in used_dependencies(package, user, context) {
        let seen = dependency.package.values(&dependency.values)?;
        if let Some(place) = values.at_mut(&dependency.path) {
            values::merge(place, seen);
        }
    }
    Ok(values)
}

impl UsedDependency<'_> {
    /// Names each value by its whole path, and takes back the warnings of keys that a package above has a use for.
    pub fn in_users_terms(&self, mut found: Diagnostics) -> Diagnostics {
        for diagnostic in found.iter_mut().filter(|diagnostic| diagnostic.object.is_none()) {
            let Some(field) = diagnostic.field.take() else { continue };
            let whole = self.path.concat(&field);
            let (old, new) = (field.to_string(), whole.to_string());
            if let Some(rest) = diagnostic.message.strip_prefix(&format!("{old} ")) {
                diagnostic.message = format!("{new} {rest}");
            }
            diagnostic.help = diagnostic.help.take().map(|it| it.replace(&format!(" {old}="), &format!(" {new}=")));
            diagnostic.field = Some(whole);
        }
        found.retain(|diagnostic| {
            !matches!(diagnostic.code, Code::UnusedValue | Code::InactiveValue)
                || diagnostic.field.as_ref().is_none_or(|field| !self.read_above.contains(field))
        });
        found
    }
}
