//! Runs chosen templates of a chart, again and again with other values, as test suites do.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, Path, Source, Text};
use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::{Engine, Host, ParsedTemplates};

use super::{Template, capabilities, objects, templates};
use crate::RenderContext;
use crate::package::chart::{Chart, Instance};
use crate::values::ValuesSchema;

const SCHEMA_HEADING: &str = "values don't meet the specifications of the schema(s) in the following chart(s):\n";

/// The compiled values schemas of a chart and its subcharts, by the names of their files.
#[derive(Default)]
pub struct ChartSchemas(HashMap<String, ValuesSchema>);

impl ChartSchemas {
    pub fn compile(chart: &Chart, diagnostics: &mut Diagnostics) -> Self {
        let own = chart.schema.as_ref().and_then(|source| {
            let schema = ValuesSchema::parse(source, diagnostics);
            Some((source.name().to_owned(), diagnostics.accept(schema)?))
        });
        Self(chart.subcharts.iter().flat_map(|subchart| Self::compile(subchart, diagnostics).0).chain(own).collect())
    }

    fn validate(&self, instance: &Instance, values: &Node, prefix: &Path, failure: &mut ChartFailure) {
        if let Some(schema) = instance.chart.schema.as_ref().and_then(|source| self.0.get(source.name())) {
            let before = failure.errors.len();
            schema.validate(values, prefix, &mut failure.errors);
            if failure.errors[before..].iter().any(|error| !error.is_limit()) {
                failure.message += &format!("{}:\n{}", instance.name, schema.faults_as_helm_words_them(values));
            }
        }
        for child in &instance.children {
            self.validate(child, &values[child.name.as_str()], &prefix.join(&child.name), failure);
        }
    }
}

pub struct TemplateChoice<'a> {
    /// Takes a path from the top chart, such as `charts/db/templates/service.yaml`. Partials are always read.
    pub is_chosen: &'a dyn Fn(&str) -> bool,
    /// These replace what the chart and its direct subcharts say of themselves.
    pub version: Option<&'a Text>,
    pub app_version: Option<&'a Text>,
    /// As in Helm 3, which helm-unittest is built on. It shows wherever a chart prints or hashes a whole map.
    pub keeps_null_defaults: bool,
}

/// Why a render stopped.
pub struct ChartFailure {
    pub errors: Diagnostics,
    /// The end of Helm's message where we know it, or else ours.
    pub message: String,
    /// The path of the template that was running.
    pub template: Option<String>,
}

impl From<Diagnostic> for ChartFailure {
    fn from(error: Diagnostic) -> Self {
        Self { message: error.message.clone(), errors: Diagnostics::from_iter([error]), template: None }
    }
}

/// It keeps the parsed templates from one run to the next, so it stays on one thread.
#[derive(Default)]
pub struct TemplateRunner {
    parsed: Option<(Vec<String>, ParsedTemplates)>,
}

impl TemplateRunner {
    /// What each chosen template prints, by its path. Every call must give the same `chart`.
    pub fn run(
        &mut self,
        (chart, schemas): (&Chart, &ChartSchemas),
        choice: &TemplateChoice<'_>,
        user: &Node,
        context: &RenderContext,
        host: &dyn Host,
    ) -> Result<BTreeMap<String, Arc<Source>>, ChartFailure> {
        let (root, values) =
            if choice.keeps_null_defaults { chart.resolve_as_helm_3(user)? } else { chart.resolve(user)? };
        if !context.skip_schema {
            let mut failure =
                ChartFailure { errors: Diagnostics::new(), message: SCHEMA_HEADING.into(), template: None };
            schemas.validate(&root, &values, &Path::root(), &mut failure);
            if failure.errors.has_errors() {
                return Err(failure);
            }
        }
        let scopes = objects::scopes(&root, &values, context, capabilities::object(&context.capabilities));
        for scope in scopes.iter().filter(|scope| scope.path.matches('/').count() <= 2) {
            choice.version.inspect(|version| scope.set_metadata("Version", version));
            choice.app_version.inspect(|version| scope.set_metadata("AppVersion", version));
        }
        let mut templates = templates(&scopes);
        templates.retain(|template| template.is_partial() || (choice.is_chosen)(template.path()));
        let engine = self.engine(&templates, host)?;
        let run = |template: &Template| match engine.execute(&template.name, &template.scope.data_for(&template.name)) {
            Ok(output) => Ok((template.path().to_owned(), output.source)),
            Err(error) => {
                let failure = ChartFailure::from(error);
                let message = engine.take_go_wording().unwrap_or(failure.message);
                Err(ChartFailure { errors: failure.errors, message, template: Some(template.path().to_owned()) })
            }
        };
        templates.iter().filter(|template| !template.is_partial()).map(run).collect()
    }

    fn engine<'h>(&mut self, templates: &[Template], host: &'h dyn Host) -> Result<Engine<'h>, Diagnostic> {
        let names = || templates.iter().map(|template| &template.name);
        if let Some((_, parsed)) = self.parsed.as_ref().filter(|(earlier, _)| earlier.iter().eq(names())) {
            return Ok(Engine::with_parsed(host, parsed.clone()));
        }
        self.parsed = None;
        let mut engine = Engine::new(host);
        templates.iter().try_for_each(|template| engine.add_file(&template.name, template.file))?;
        self.parsed = Some((names().cloned().collect(), engine.parsed()));
        Ok(engine)
    }
}
