//! Renders Helmfile's templates, and holds what they see as `.`.

use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, Result, Source, Span};
use plimsoll_core::yaml::{Node, Value};
use plimsoll_gotemplate::{
    Engine, GoMap, GoStruct, GoType, GoValue, Integers, TemplateExtension, TemplateOutput, types,
};

use super::environment::StateValues;
use super::functions::{FUNCTIONS, FunctionScope};
use super::state::HelmfileState;
use super::{HelmfileReader, files, form};

static DATA: GoType = GoType::named("helmfile.Data");

pub type DataField = (&'static str, GoValue);

pub fn record(fields: impl IntoIterator<Item = DataField>) -> GoValue {
    GoStruct::new(&DATA, fields.into_iter().map(|(name, value)| (name, "", value))).into()
}

/// What every template of one environment sees. It is built when first needed, since most texts are no templates.
pub struct HelmfileData<'a> {
    reader: &'a HelmfileReader<'a>,
    environment: &'a StateValues,
    fields: OnceCell<Vec<DataField>>,
}

impl<'a> HelmfileData<'a> {
    pub fn new(reader: &'a HelmfileReader<'a>, environment: &'a StateValues) -> Self {
        Self { reader, environment, fields: OnceCell::new() }
    }

    /// `more` replaces the fields of the same name.
    pub fn with(&self, more: impl IntoIterator<Item = DataField>) -> GoValue {
        let fields = self.fields.get_or_init(|| {
            let convert = |node: &Node| GoValue::from_node(node, Integers::Int);
            let values = convert(&self.environment.merged());
            let own = self.environment.without_defaults().map_or_else(|| values.clone(), |own| convert(&own));
            let environment = record([
                ("Name", self.reader.environment.into()),
                ("KubeContext", self.environment.context.as_str().into()),
                ("Values", own),
            ]);
            let namespace = self.reader.request.namespace.unwrap_or_default().into();
            vec![
                ("Environment", environment),
                ("Namespace", namespace),
                ("StateValues", values.clone()),
                ("Values", values),
            ]
        });
        record(more.into_iter().chain(fields.iter().cloned()))
    }

    pub fn for_release(&self, release: &Node, state: &HelmfileState, more: Vec<DataField>) -> GoValue {
        let text = |node: &Node| GoValue::from(form::scalar_text("", node).unwrap_or_default());
        let namespace = |node: &Node| match text(node) {
            own if own.is_true() => own,
            _ => self.reader.request.namespace.unwrap_or_default().into(),
        };
        let labels = release["labels"].fields().map(|(key, value)| (key.clone(), text(value)));
        let release = record([
            ("Name", text(&release["name"])),
            ("Namespace", namespace(&release["namespace"])),
            ("Labels", GoMap::typed(&types::STRING_MAP, labels).into()),
            ("Chart", text(&release["chart"])),
            ("ChartVersion", text(&release["version"])),
            ("Version", text(&release["version"])),
            ("KubeContext", text(&release["kubeContext"])),
        ]);
        self.with(more.into_iter().chain([
            ("Release", release),
            ("KubeContext", text(&state.root["kubeContext"])),
            ("Namespace", namespace(&state.root["namespace"])),
            ("Chart", text(&state.root["chart"])),
        ]))
    }
}

impl HelmfileReader<'_> {
    /// Renders a file or a part of one. Paths in it start from `directory`.
    pub fn render(
        &self,
        part: &Span,
        directory: &Path,
        data: &GoValue,
        found: &mut Diagnostics,
    ) -> Result<Arc<Source>> {
        let output = self.execute(template_of(part.text(), Some(part)), directory, data, true)?;
        let help = "each run would apply another value; write a fixed one, or keep it in a file of secrets";
        found.extend(output.volatile.iter().map(|call| call.warning().help(help)));
        Ok(output.source)
    }

    /// Renders as far as it can without the values, and runs no program.
    pub fn render_leniently(&self, part: &Span, directory: &Path, data: &GoValue) -> Result<Arc<Source>> {
        Ok(self.execute(template_of(part.text(), Some(part)), directory, data, false)?.source)
    }

    /// Renders a node in place, if it is a text that holds a template. It keeps its position.
    pub fn render_text(&self, node: &mut Node, directory: &Path, data: &dyn Fn() -> GoValue) -> Result<()> {
        if let Some(text) = node.as_str().filter(|text| text.contains("{{")) {
            let output = self.execute(template_of(text, node.span()), directory, &data(), true)?;
            node.value = Value::String(output.source.text().into());
        }
        Ok(())
    }

    fn execute(
        &self,
        source: Arc<Source>,
        directory: &Path,
        data: &GoValue,
        is_strict: bool,
    ) -> Result<TemplateOutput> {
        const MAIN: &str = "helmfile template";
        let scope = FunctionScope { tools: self.tools.clone(), directory: directory.into(), is_first_pass: !is_strict };
        let extension = TemplateExtension { functions: FUNCTIONS, state: Some(Rc::new(scope)), is_strict };
        let mut engine = Engine::extended(&self.host, extension);
        let uses_helpers = ["include", "template", "tpl"].iter().any(|word| source.text().contains(word));
        for path in if uses_helpers { files::glob(self.tools.vfs, directory, "_*.tpl")? } else { Vec::new() } {
            engine.add(&path.to_string_lossy(), self.tools.vfs.source(&path)?)?;
        }
        engine.add(MAIN, source).map_err(as_written)?;
        engine.execute(MAIN, data).map_err(as_written)
    }
}

/// A text of its own, whose positions lead back to `place`.
fn template_of(text: &str, place: Option<&Span>) -> Arc<Source> {
    match place {
        Some(place) if place.source().text() == text => Arc::clone(place.source()),
        Some(place) => Source::generated(place.source().name(), text.into(), vec![(0, place.clone())]),
        None => Source::generated("helmfile", text.into(), Vec::new()),
    }
}

fn as_written(mut error: Diagnostic) -> Diagnostic {
    error.span = error.span.as_ref().map(Span::written);
    error
}
