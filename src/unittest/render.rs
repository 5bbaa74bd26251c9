//! Renders a package for one test.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Text};
use plimsoll_core::object::{Naming, Secrets};
use plimsoll_core::vfs::{Vfs, join_lexically};
use plimsoll_core::yaml::{self, Dialect, Node};
use plimsoll_gotemplate::CachedHost;
use plimsoll_render::package::{Chart, Native, Package};
use plimsoll_render::values::{self, UserValues, ValuesInputs, ValuesLayer};
use plimsoll_render::{Capabilities, ChartFailure, ChartSchemas, RenderContext, TemplateChoice, TemplateRunner};
use plimsoll_source::SourceOptions;

use super::case::Case;
use super::check::Catalogs;
use super::lookup::lookup;
use super::select::TemplateFilter;
use super::suite::{self, TestSettings};
use super::{UnittestOptions, discover, post_render, templates};

/// The minor version of Kubernetes that helm-unittest tells a chart.
const DEFAULT_MINOR_VERSION: &str = "20";
const LONGEST_RELEASE_NAME: usize = 53;

/// The documents of each template, by its path from the top of the package.
pub type TemplateDocuments = BTreeMap<String, Vec<Node>>;

/// The package, with all that its tests share.
pub struct TestedPackage<'a> {
    pub package: Package,
    pub options: &'a UnittestOptions,
    pub vfs: &'a dyn Vfs,
    /// Those of the command line, as files and merged.
    values_files: Vec<String>,
    pub common_values: Node,
    pub catalogs: Catalogs,
    schemas: ChartSchemas,
    /// Private keys are slow to make, so every test gets the same ones.
    host: CachedHost<'static>,
}

pub enum TestOutput {
    Documents(TemplateDocuments),
    /// The package refused, which a test may expect.
    Failure(ChartFailure),
}

/// What stands in for the release's name and the cluster's version where a test does not give them, and with that,
/// whose treatment of null defaults a chart gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Placeholders {
    HelmUnittest,
    /// Names and a version that a server accepts.
    Valid,
}

impl<'a> TestedPackage<'a> {
    pub fn load(
        directory: &Path,
        options: &'a UnittestOptions,
        vfs: &'a dyn Vfs,
        diagnostics: &mut Diagnostics,
    ) -> Option<Self> {
        if !["Chart.yaml", "package.yaml"].iter().any(|name| vfs.is_file(&directory.join(name))) {
            let message = format!("{} is not a directory with a Chart.yaml or a package.yaml", directory.display());
            diagnostics.push(Diagnostic::error(Code::PackageNotFound, message));
            return None;
        }
        let source = SourceOptions { may_lack_optional_subcharts: true, ..options.source.clone() };
        let package = plimsoll_source::load(vfs, &directory.to_string_lossy(), &source, diagnostics)?;
        let schemas = match &package {
            Package::Chart(chart) if !options.skip_schema => ChartSchemas::compile(chart, diagnostics),
            _ => ChartSchemas::default(),
        };
        let expand = |pattern: &String| match discover::matching(vfs, Path::new(""), pattern) {
            found if found.is_empty() => vec![pattern.clone()],
            found => found.iter().map(|path| path.display().to_string()).collect(),
        };
        let values_files = Vec::from_iter(options.values.iter().flat_map(expand));
        let layers = values_files.iter().cloned().map(ValuesLayer::File).collect();
        let common_values = diagnostics.accept(load_values(&package, vfs, layers))?.node;
        let (catalogs, host) =
            (Catalogs::new(&options.schemas, vfs, &options.source, diagnostics), CachedHost::offline());
        let loaded = Self { package, options, vfs, values_files, common_values, catalogs, schemas, host };
        (!diagnostics.has_errors()).then_some(loaded)
    }
}

fn load_values(package: &Package, vfs: &dyn Vfs, layers: Vec<ValuesLayer>) -> Result<UserValues> {
    let (inputs, mut found) = (ValuesInputs { layers, ..Default::default() }, Diagnostics::new());
    let mut user = values::load(vfs, &plimsoll_source::sops::decrypt, &inputs, package.target(), &mut found);
    if matches!(package, Package::Chart(_)) {
        suite::keep_words(&mut user.node);
    }
    found.into_iter().find(Diagnostic::is_error).map_or(Ok(user), Err)
}

impl Case<'_> {
    /// The test's own, or else the suite's.
    fn setting<T>(&self, of: impl Fn(&TestSettings) -> &Option<T>) -> Option<&T> {
        of(&self.test.settings).as_ref().or(of(&self.suite.settings).as_ref())
    }

    /// Also adds what was decrypted to `secrets`.
    pub fn values(&self, secrets: &mut Secrets) -> Result<Node> {
        let (suite, test) = (&self.suite.settings, &self.test.settings);
        let path = |name: &Text| join_lexically(self.file.directory(), name.as_str()).display().to_string();
        let common = self.package.values_files.iter().cloned();
        let files = suite.values_files.iter().map(path).chain(common).chain(test.values_files.iter().map(path));
        let layers = files.map(ValuesLayer::File).chain([suite, test].map(|it| ValuesLayer::Inline(it.set.clone())));
        let user = load_values(&self.package.package, self.package.vfs, layers.collect())?;
        secrets.extend(&user.secrets);
        // A subchart's suite speaks of that subchart's values.
        let under = |inner: Node, name: &Text| {
            let global = inner.get("global").map(|global| (Text::from("global"), global.clone()));
            Node::map(global.into_iter().chain([(name.clone(), inner)]))
        };
        Ok(self.file.route.iter().rev().fold(user.node, under))
    }

    pub fn context(&self, placeholders: Placeholders) -> RenderContext {
        let (suite, test) = (&self.suite.settings, &self.test.settings);
        let (release, namespace) = match placeholders {
            Placeholders::HelmUnittest => ("RELEASE-NAME", "NAMESPACE"),
            Placeholders::Valid => ("release-name", "default"),
        };
        let imitates = placeholders == Placeholders::HelmUnittest && self.package.package.native().is_none();
        let minor =
            self.setting(|it| &it.minor_version).map(Text::as_str).or(imitates.then_some(DEFAULT_MINOR_VERSION));
        let major = self.setting(|it| &it.major_version).map_or("1", Text::as_str);
        let inherited = suite.api_versions.iter().filter(|_| !test.drops_api_versions);
        RenderContext {
            release: self.setting(|it| &it.release).cloned().unwrap_or(release.into()),
            namespace: self.setting(|it| &it.namespace).cloned().unwrap_or(namespace.into()),
            capabilities: Capabilities {
                version: minor.map(|minor| format!("v{major}.{minor}.0").into()),
                api_versions: inherited.chain(&test.api_versions).cloned().collect(),
                discovered: imitates,
            },
            is_upgrade: suite.is_upgrade || test.is_upgrade,
            revision: self.setting(|it| &it.revision).map_or(0, |revision| *revision as u64),
            skip_schema: self.package.options.skip_schema,
        }
    }

    /// An error is one that no test can expect, such as output that is not YAML.
    pub fn render(&self, values: &Node, placeholders: Placeholders, runner: &mut TemplateRunner) -> Result<TestOutput> {
        if let Some(name) = self.setting(|it| &it.release)
            && (name.len() > LONGEST_RELEASE_NAME || !Naming::Subdomain.accepts(name))
        {
            let error = Diagnostic::error(Code::InvalidReleaseName, format!("invalid release name `{name}`"));
            let help = format!("use up to {LONGEST_RELEASE_NAME} lower-case letters, digits, `-` and `.`");
            return Ok(TestOutput::Failure(error.help(help).into()));
        }
        let filter = TemplateFilter::of(self);
        let mut output = match &self.package.package {
            Package::Chart(chart) => self.render_chart(chart, &filter, values, placeholders, runner)?,
            Package::Native(native) => self.render_native(native, &filter, values, &self.context(placeholders))?,
            Package::Plain(_) => TestOutput::Documents(TemplateDocuments::new()),
        };
        if let (TestOutput::Documents(documents), Some((program, span))) =
            (&mut output, self.setting(|it| &it.post_renderer))
        {
            if !self.file.route.is_empty() && !self.package.options.allow_exec {
                let error = Diagnostic::error(Code::NeedsExec, "the suite of a subchart would run a program");
                return Err(error.at(span.as_ref()).help("if you trust the subchart, pass --allow-exec"));
            }
            let name = self.package.package.name().unwrap_or_default();
            post_render::run(program, name, documents).map_err(|error| error.at(span.as_ref()))?;
        }
        Ok(output)
    }

    fn host(&self) -> CachedHost<'_> {
        let clusters = [&self.test.settings.cluster, &self.suite.settings.cluster];
        self.package.host.in_cluster(move |query| Ok(lookup(clusters, query)))
    }

    fn render_chart(
        &self,
        chart: &Chart,
        filter: &TemplateFilter,
        values: &Node,
        placeholders: Placeholders,
        runner: &mut TemplateRunner,
    ) -> Result<TestOutput> {
        let context = &self.context(placeholders);
        let choice = TemplateChoice {
            is_chosen: &|path| filter.accepts(path),
            version: self.setting(|it| &it.version),
            app_version: self.setting(|it| &it.app_version),
            keeps_null_defaults: placeholders == Placeholders::HelmUnittest,
        };
        let outputs = match runner.run((chart, &self.package.schemas), &choice, values, context, &self.host()) {
            Ok(outputs) => outputs,
            Err(failure) => return Ok(TestOutput::Failure(failure)),
        };
        let mut documents = TemplateDocuments::new();
        for (path, source) in outputs {
            let own = match path.rsplit('.').next() {
                Some("yaml" | "yml" | "tpl") => manifests(suite::read_documents(&source, true)?)?,
                Some("txt") => vec![Node::map([("raw", source.text())])],
                _ => suite::read_documents(&source, true).and_then(manifests).unwrap_or_default(),
            };
            documents.insert(path, own);
        }
        if self.suite.includes_crds {
            add_crds(chart, "", &mut documents)?;
        }
        Ok(TestOutput::Documents(documents))
    }

    fn render_native(
        &self,
        native: &Native,
        filter: &TemplateFilter,
        values: &Node,
        context: &RenderContext,
    ) -> Result<TestOutput> {
        let mut found = Diagnostics::new();
        let renamed = self.setting(|it| &it.version).map(|version| with_version(native, version)).transpose()?;
        let package = renamed.as_ref().unwrap_or(&self.package.package);
        let rendered = plimsoll_render::render(package, values, context, &self.host(), &mut found);
        found.retain(Diagnostic::is_error);
        if !found.is_empty() {
            let message = Vec::from_iter(found.iter().map(|error| error.message.as_str())).join("\n");
            return Ok(TestOutput::Failure(ChartFailure { errors: found, message, template: None }));
        }
        // A dependency that is turned off runs no templates, and a test may want to see that they give nothing.
        let inherited = templates::paths(package).into_iter().filter(|path| templates::is_manifest_of_dependency(path));
        let paths = rendered.templates.iter().map(|(path, _)| path.as_str()).chain(inherited);
        let mut documents = TemplateDocuments::from_iter(paths.map(|path| (path.to_owned(), Vec::new())));
        let origins: HashMap<_, _> =
            rendered.templates.iter().flat_map(|(path, ids)| ids.iter().map(move |id| (id, path))).collect();
        for object in rendered.objects.into_iter().chain(rendered.tests) {
            let file = object.node.span().map_or("", |span| span.source().name());
            let path = origins.get(&object.id()).map(|path| path.to_string()).or_else(|| package.path_of(file));
            documents.entry(path.unwrap_or(file.into())).or_default().push(object.node);
        }
        documents.retain(|path, _| match templates::directory(path) {
            "crds" => self.suite.includes_crds,
            _ => filter.accepts(path),
        });
        Ok(TestOutput::Documents(documents))
    }
}

/// Leaves out the documents that are empty.
pub fn manifests(mut documents: Vec<Node>) -> Result<Vec<Node>> {
    if let Some(other) = documents.iter().find(|document| document.as_map().is_none()) {
        let message = format!("a document must be a map, and this is of type {}", other.type_name());
        return Err(Diagnostic::error(Code::NotAnObject, message).at(other.span()));
    }
    documents.retain(|document| document.fields().next().is_some());
    Ok(documents)
}

fn add_crds(chart: &Chart, prefix: &str, documents: &mut TemplateDocuments) -> Result<()> {
    for source in chart.files.manifests("crds")? {
        let path = source.name().replacen(&chart.files.name(""), prefix, 1);
        documents.insert(path, manifests(suite::read_documents(&source, true)?)?);
    }
    let below = |subchart: &Chart| format!("{prefix}charts/{}/", subchart.metadata.name);
    chart.subcharts.iter().try_for_each(|subchart| add_crds(subchart, &below(subchart), documents))
}

/// The same package, as if `package.yaml` had another version.
fn with_version(native: &Native, version: &Text) -> Result<Package> {
    let (mut files, mut found) = (native.files.clone(), Diagnostics::new());
    let documents = files.source("package.yaml")?.map(|source| yaml::read(&source, Dialect::Values, &mut found));
    let mut manifest = documents.transpose()?.and_then(|mut all| all.pop()).unwrap_or_default();
    *manifest.slot("version") = version.clone().into();
    files.insert("package.yaml", yaml::to_yaml(&manifest).into_bytes());
    let package = Package::from_files(files, &mut Default::default(), &mut found);
    let refusal = || Diagnostic::error(Code::InvalidSuite, format!("the package cannot have the version {version}"));
    package.ok_or_else(|| found.into_iter().find(Diagnostic::is_error).unwrap_or_else(refusal))
}
