//! Renders a Jinja package. An expression is a value, never YAML text.
//!
//! `instrument` adds hooks to each template's source. While it runs, `output` keeps every printed value aside and
//! leaves a placeholder in the text. The text is parsed as YAML, and only then does `assemble` fill the placeholders,
//! so no value can change the shape of a document. `omit` decides what `none` leaves out.

mod assemble;
mod budget;
mod cost;
mod data;
mod error;
mod filters;
mod functions;
mod hooks;
mod instrument;
mod lint;
mod omit;
mod output;
mod passed;
mod render_state;
mod result_size;
pub mod sketch;
#[cfg(test)]
mod tests;
mod unused;
mod variables;
mod view;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use instrument::Templates;
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};
use passed::PassedDown;
use plimsoll_check::schema::builtin::BuiltIn;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Text};
use plimsoll_core::object::{Object, ObjectId, generated};
use plimsoll_core::yaml::Node;
use render_state::{RenderState, Role};
pub use variables::Variables;
use view::Tree;

use super::{RenderContext, Rendered, plain};
use crate::package::dependency::NativeDependency;
use crate::package::{Files, Native};

/// Templates recurse on the native stack; this is ample for the deepest recursion that is allowed.
const STACK_BYTES: usize = 64 << 20;

/// What a template reports when a value is missing or has the wrong type.
const BAD_VALUE_CODES: [Code; 9] = [
    Code::Emptied,
    Code::MissingValue,
    Code::NoneInSelector,
    Code::NoneInText,
    Code::NotText,
    Code::RefusedByPackage,
    Code::TemplateError,
    Code::UndeclaredValue,
    Code::UndefinedName,
];

/// The package's CRDs, then the objects of its templates in the order of their names. It also computes the values
/// of the `enabled` dependencies.
pub fn render(
    package: &Native,
    user: &Node,
    enabled: &[&NativeDependency],
    context: &RenderContext,
    diagnostics: &mut Diagnostics,
) -> (Rendered, PassedDown) {
    let mut passed = PassedDown::default();
    let (mut refusals, mut found) = (Diagnostics::new(), Diagnostics::new());
    if !context.skip_schema {
        package.validate(user, &mut refusals);
    }
    let crds = found.accept(package.files.manifests("crds")).unwrap_or_default();
    let mut objects = plain::render(&crds, &mut found);
    let templates = Templates::load(&package.files, &mut found);
    let render_state = Arc::new(RenderState::new(templates, user));
    let mut templates = Vec::new();
    if !found.has_errors() {
        let run = || run(package, &render_state, user, enabled, context, &mut templates, &mut found);
        let templated;
        (templated, passed) = stacker::maybe_grow(STACK_BYTES, STACK_BYTES, run);
        objects.extend(templated);
    }
    // Templates still run on values that the schema refuses, so that one run finds every mistake. If they fail on those
    // values, though, their errors and objects are dropped, since the schema's errors say the same.
    let is_consequence = |found: &Diagnostic| BAD_VALUE_CODES.contains(&found.code);
    if refusals.has_errors() && found.iter().any(is_consequence) {
        found.retain(|found| !is_consequence(found));
        objects.clear();
    }
    diagnostics.extend(refusals);
    // A mistake inside a loop is one mistake.
    let mut seen = HashSet::new();
    let place = |found: &Diagnostic| found.span.as_ref().map(|span| (span.source().name().to_owned(), span.range()));
    diagnostics.extend(found.into_iter().filter(|found| seen.insert((place(found), found.message.clone()))));
    (Rendered { objects, templates, steps: render_state.steps(), ..Rendered::default() }, passed)
}

fn run(
    package: &Native,
    render_state: &Arc<RenderState>,
    user: &Node,
    enabled: &[&NativeDependency],
    context: &RenderContext,
    templates: &mut Vec<(String, Vec<ObjectId>)>,
    found: &mut Diagnostics,
) -> (Vec<Object>, PassedDown) {
    let values = Tree::of_values(package, user, &render_state.tracker);
    let Some(mut environment) = found.accept(environment(render_state, &package.files)) else {
        return Default::default();
    };
    environment.add_global("values", values.root());
    for (name, node) in built_in_variables(package, context) {
        environment.add_global(name, Tree::named(name, node, &render_state.tracker).root());
    }
    let (mut objects, mut passed) = (Vec::new(), PassedDown::default());
    enabled.iter().for_each(|dependency| passed.compute(dependency, &environment, render_state, found));
    for template in render_state.templates.manifests() {
        let documents = render_state.run(&environment, &template.name, Value::from(()), Role::Manifest);
        found.extend(render_state.take_diagnostics());
        let documents = documents.map_err(|error| error::explain(&error, render_state));
        let is_over_a_limit = documents.as_ref().is_err_and(|error| error.code == Code::Limit);
        let documents = found.accept(documents).unwrap_or_default();
        let own = Object::from_documents(manifests(documents, found), found);
        templates.push((format!("templates/{}", template.name), own.iter().map(Object::id).collect()));
        objects.extend(own);
        if is_over_a_limit {
            break;
        }
    }
    if render_state.generates_secrets() {
        objects.iter().for_each(|object| refuse_stray_markers(object, found));
    }
    // Each dependency reports the keys that it has no use for.
    let mut own = Cow::Borrowed(user);
    for key in package.dependencies.iter().map(|dependency| &dependency.declared.key) {
        own.to_mut().remove(key);
        passed.note_reads(&values, &values.node()[key.as_str()], &Path::root().join(key));
    }
    unused::warn(&values, &own, found);
    (objects, passed)
}

fn syntax() -> SyntaxConfig {
    SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default()
}

fn environment<'s>(render_state: &'s Arc<RenderState>, files: &Files) -> Result<Environment<'s>> {
    let mut environment = Environment::new();
    environment.set_syntax(syntax());
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(budget::MAX_STEPS));
    // An undefined value then remembers the expression that it came from.
    environment.set_debug(true);
    filters::register(&mut environment, render_state);
    functions::register(&mut environment, render_state, files);
    hooks::register(&mut environment, render_state);
    for template in render_state.templates.iter() {
        environment
            .add_template(&template.name, &template.code)
            .map_err(|error| error::explain(&error, render_state))?;
    }
    Ok(environment)
}

/// What templates see beside the values.
fn built_in_variables(package: &Native, context: &RenderContext) -> [(&'static str, Node); 3] {
    let version = context.capabilities.kube_version();
    let assumed =
        BuiltIn::all().iter().filter(|kind| !context.capabilities.discovered && kind.served.contains(&version.minor));
    let assumed =
        assumed.flat_map(|kind| [kind.api_version.into(), format!("{}/{}", kind.api_version, kind.kind).into()]);
    let api_versions: BTreeSet<Text> = assumed.chain(context.capabilities.api_versions.iter().cloned()).collect();
    let variables = [
        ("release", serde_json::json!({"name": context.release, "namespace": context.namespace})),
        (
            "package",
            serde_json::json!({"name": package.name, "version": package.version, "description": package.description}),
        ),
        (
            "capabilities",
            serde_json::json!({
                "kube_version": format!("1.{}.{}", version.minor, version.patch),
                "api_versions": api_versions,
            }),
        ),
    ];
    variables.map(|(name, json)| (name, json.into()))
}

/// A document may be a list of objects, which is how a value such as `extraObjects` is printed.
fn manifests(documents: Vec<Node>, diagnostics: &mut Diagnostics) -> Vec<Node> {
    let mut manifests = Vec::with_capacity(documents.len());
    for mut document in documents {
        if let Some(items) = document.as_list_mut() {
            manifests.append(items);
        } else if document.as_str().is_some_and(|text| text.contains(':')) {
            let error = Diagnostic::error(Code::NotAnObject, "this is text, and text is never read as YAML");
            diagnostics.push(error.at(document.span()).help("a macro returns text; for objects use partial(\"file\")"));
        } else {
            manifests.push(document);
        }
    }
    manifests
}

fn refuse_stray_markers(object: &Object, diagnostics: &mut Diagnostics) {
    object.node.walk(&mut |path, node| {
        let is_in_place = || object.is_secret() && path.parent() == Some(Path::from_iter(["stringData"]));
        if generated::length(node).is_some() && !is_in_place() {
            diagnostics.push(object.blame(path.clone(), data::misplaced_secret()));
        }
    });
}
