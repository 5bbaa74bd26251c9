//! Renders a Helm chart: gives each template its objects, runs them in Helm's order, and reads what they print.

mod capabilities;
mod chosen;
mod documents;
mod duplicates;
mod files;
mod ignored;
mod objects;
mod reads;
pub mod sketch;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

pub use chosen::{ChartFailure, ChartSchemas, TemplateChoice, TemplateRunner};
pub use documents::cut as cut_documents;
use documents::{Named, Reader};
pub(crate) use duplicates::drop_duplicates;
use objects::ChartScope;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Severity};
use plimsoll_core::go::semver::satisfies;
use plimsoll_core::object::{HookEvent, Object};
use plimsoll_core::parallel;
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::{Engine, Host, TemplateFile, TemplateOutput};
pub use reads::ValueReads;

use super::{RenderContext, Rendered};
use crate::package::chart::{Chart, Instance};
use crate::values::ValuesSchema;

/// One broken helper tends to break every template.
const MAX_ERRORS: usize = 10;

pub fn render(
    chart: &Chart,
    user: &Node,
    context: &RenderContext,
    host: &dyn Host,
    diagnostics: &mut Diagnostics,
) -> Rendered {
    let resolved = check_usable(chart, context).and_then(|()| chart.resolve(user));
    let Some((root, values)) = diagnostics.accept(resolved) else { return Rendered::default() };
    let (reader, mut found) = (Reader::default(), Diagnostics::new());
    // A chart's schema and its CRDs often take longer to read than its templates take to run.
    let aside = || {
        let (mut found, mut in_crds) = (Diagnostics::new(), Diagnostics::new());
        let crds = reader.crds(&root, &mut in_crds);
        parse_ahead(&root);
        if !context.skip_schema {
            validate(&root, &values, &Path::root(), &mut found);
        }
        found.extend(in_crds);
        (crds, found)
    };
    let ((crds, found_aside), mut rendered) = parallel::beside_if_free(aside, || {
        let mut engine = Engine::new(host);
        let outputs = run_templates(&mut engine, &root, &values, context, &mut found);
        let steps = engine.into_steps();
        Rendered { steps, ..read_outputs(chart, outputs, context, &reader, &mut found) }
    });
    // If the schema refuses the values, the templates' errors would only be noise.
    if found_aside.has_errors() {
        found.clear();
    }
    diagnostics.extend(found_aside.into_iter().chain(found));
    ignored::warn(&root, user, &values, &rendered.objects, diagnostics);
    rendered.untemplated = crds.iter().map(Object::id).collect();
    rendered.objects.splice(..0, crds);
    drop_duplicates(&mut rendered.objects, &context.namespace, diagnostics);
    rendered
}

fn check_usable(chart: &Chart, context: &RenderContext) -> Result<()> {
    let metadata = &chart.metadata;
    if metadata.is_library() {
        return Err(Diagnostic::error(
            Code::InvalidChart,
            format!("{} is a library chart, which renders nothing", metadata.name),
        )
        .at(metadata.span("type"))
        .help("name it as a dependency of another chart"));
    }
    let version = capabilities::plain_version(&context.capabilities);
    if metadata.kube_version.is_empty() || satisfies(version, &metadata.kube_version) {
        return Ok(());
    }
    let message = format!("the chart needs Kubernetes {}, and this is {version}", metadata.kube_version);
    Err(Diagnostic::error(Code::KubeVersion, message).at(metadata.span("kubeVersion")).maybe_help(
        (!context.capabilities.discovered).then(|| "name your cluster's version with --kube-version".into()),
    ))
}

/// The engine starts at the other end of the list.
fn parse_ahead(instance: &Instance) {
    instance.chart.template_files().for_each(|(_, file)| file.parse_ahead());
    instance.children.iter().for_each(parse_ahead);
}

fn validate(instance: &Instance, values: &Node, prefix: &Path, diagnostics: &mut Diagnostics) {
    if let Some(source) = &instance.chart.schema {
        ValuesSchema::check(source, values, prefix, diagnostics);
    }
    for child in &instance.children {
        validate(child, &values[child.name.as_str()], &prefix.join(&child.name), diagnostics);
    }
}

struct Template<'a> {
    /// Such as `parent/charts/child/templates/service.yaml`.
    name: String,
    file: &'a TemplateFile,
    scope: &'a ChartScope<'a>,
}

impl Template<'_> {
    fn path(&self) -> &str {
        self.name.split_once('/').map_or(&self.name, |(_, path)| path)
    }

    fn is_partial(&self) -> bool {
        is_partial(&self.name)
    }
}

fn is_partial(name: &str) -> bool {
    name.rsplit('/').next().is_some_and(|file| file.starts_with('_'))
}

/// Deepest first, so that a parent's definitions replace those of its subcharts.
fn templates<'a>(scopes: &'a [ChartScope<'a>]) -> Vec<Template<'a>> {
    let mut templates = Vec::new();
    for scope in scopes {
        let own = scope.chart.template_files().map(|(path, file)| Template {
            name: format!("{}/{path}", scope.path),
            file,
            scope,
        });
        templates.extend(own.filter(|template| template.is_partial() || !scope.chart.metadata.is_library()));
    }
    templates.sort_by_cached_key(|template| Reverse((template.name.matches('/').count(), template.name.clone())));
    templates.dedup_by(|a, b| a.name == b.name);
    templates
}

/// What each template prints, by its path from the top chart; nothing if any fails.
fn run_templates(
    engine: &mut Engine,
    root: &Instance,
    values: &Node,
    context: &RenderContext,
    diagnostics: &mut Diagnostics,
) -> BTreeMap<String, TemplateOutput> {
    let capabilities = capabilities::object(&context.capabilities);
    let scopes = objects::scopes(root, values, context, capabilities.clone());
    let templates = templates(&scopes);
    for template in &templates {
        diagnostics.accept(engine.add_file(&template.name, template.file));
    }
    if diagnostics.has_errors() {
        return BTreeMap::new();
    }

    let (mut outputs, mut errors) = (BTreeMap::new(), Vec::new());
    for template in templates.iter().filter(|template| !template.is_partial()) {
        match engine.execute(&template.name, &template.scope.data_for(&template.name)) {
            Ok(output) => drop(outputs.insert(template.path().to_owned(), output)),
            Err(error) => push_new(&mut errors, error),
        }
        let is_local =
            |error: &Diagnostic| matches!(error.code, Code::Template | Code::RequiredValue | Code::ChartRefused);
        if errors.len() == MAX_ERRORS || !errors.iter().all(is_local) {
            break;
        }
    }
    capabilities::note_reads(&capabilities, engine.host());
    if !errors.is_empty() {
        diagnostics.extend(errors);
        return BTreeMap::new();
    }
    outputs
}

fn read_outputs(
    chart: &Chart,
    mut outputs: BTreeMap<String, TemplateOutput>,
    context: &RenderContext,
    reader: &Reader,
    diagnostics: &mut Diagnostics,
) -> Rendered {
    let notes = outputs.get("templates/NOTES.txt").map(|notes| notes.source.text().trim().to_owned());
    let mut rendered = Rendered { notes: notes.filter(|notes| !notes.is_empty()), ..Rendered::default() };
    outputs.retain(|path, _| !path.ends_with("NOTES.txt"));
    let texts =
        outputs.iter().map(|(path, output)| Named { name: chart.files.name(path), source: Arc::clone(&output.source) });
    let mut warned = HashSet::new();
    for ((path, output), mut objects) in outputs.iter().zip(reader.printed(&Vec::from_iter(texts), diagnostics)) {
        rendered.templates.push((path.clone(), objects.iter().map(Object::id).collect()));
        let is_test = |object: &mut Object| object.hook().is_some_and(|hook| hook.runs_on(HookEvent::Test));
        rendered.tests.extend(objects.extract_if(.., is_test));
        objects.retain(|object| is_installed(object, diagnostics));
        if !objects.is_empty() {
            let new = output.volatile.iter().filter(|call| warned.insert(call.span.to_string()));
            let is_kept = output.reads_stored && !context.is_upgrade;
            diagnostics
                .extend(new.map(|call| if is_kept { kept_after_install(call.warning()) } else { call.warning() }));
        }
        rendered.objects.append(&mut objects);
    }
    rendered
}

/// Before the first install there is nothing for `lookup` to find, so a new value is what should happen.
fn kept_after_install(mut warning: Diagnostic) -> Diagnostic {
    warning.severity = Severity::Note;
    warning.note("the chart looks for an earlier value in the cluster, which only `diff` and `apply` can give it")
}

/// Hooks for an event that Helm does not know are not.
fn is_installed(object: &Object, warnings: &mut Diagnostics) -> bool {
    let Some(hook) = object.hook() else { return true };
    if hook.events.is_empty() {
        let warning = Diagnostic::warning(Code::UnknownHook, "it is left out, since Helm knows no such hook")
            .help("the hooks are test, and pre- or post- with install, upgrade, rollback or delete");
        warnings.push(object.blame(Path::from_iter(["metadata", "annotations", "helm.sh/hook"]), warning));
    }
    !hook.events.is_empty()
}

fn push_new(errors: &mut Vec<Diagnostic>, error: Diagnostic) {
    if !errors.iter().any(|earlier| earlier.span == error.span && earlier.message == error.message) {
        errors.push(error);
    }
}
