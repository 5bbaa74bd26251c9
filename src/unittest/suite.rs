//! Reads the text of a suite file. It does no I/O.

mod assertion;
mod keys;
mod set;
mod settings;

use std::sync::Arc;

pub use assertion::{Assertion, DocumentSelector, Expectation, ValueTest};
use keys::SuiteKeys;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity, Source, Span, Text};
use plimsoll_core::go::semver::Version;
use plimsoll_core::yaml::{self, Dialect, Node, Value};
use plimsoll_render::cut_documents;
pub use settings::{ClusterObjects, TestSettings};

/// The release of helm-unittest whose format this is, for `skip.minimumVersion`.
const FORMAT_VERSION: &str = "1.1.0";

const SUITE_KEYS: [&str; 7] = ["suite", "templates", "excludeTemplates", "includeCrds", "snapshotId", "skip", "tests"];
const TEST_KEYS: [&str; 7] = ["it", "template", "templates", "documentIndex", "documentSelector", "skip", "asserts"];

#[derive(Default)]
pub struct Suite {
    pub name: Text,
    /// Patterns for the templates to render. None means all.
    pub templates: Vec<Text>,
    pub excluded_templates: Vec<Text>,
    pub includes_crds: bool,
    pub snapshot_id: Option<Text>,
    pub settings: TestSettings,
    pub tests: Vec<TestCase>,
}

#[derive(Default)]
pub struct TestCase {
    pub name: Text,
    pub span: Option<Span>,
    /// The reason, which may be the suite's.
    pub skipped: Option<Text>,
    /// What its assertions are about, unless they name a template themselves.
    pub templates: Vec<Text>,
    pub document_index: Option<usize>,
    pub selector: Option<DocumentSelector>,
    pub settings: TestSettings,
    pub assertions: Vec<Assertion>,
    /// The mistakes in the test and in its suite's own keys. With an error among them, the test fails without running.
    pub mistakes: Diagnostics,
}

/// The suites of a file. One that cannot be read as far as its tests is reported and left out.
pub fn parse(source: &Arc<Source>, diagnostics: &mut Diagnostics) -> Vec<Suite> {
    let documents = read_documents(source, false).or_else(|error| with_literal_backslashes(source, error, diagnostics));
    let Some(documents) = diagnostics.accept(documents) else { return Vec::new() };
    if documents.is_empty() {
        diagnostics.push(invalid("the file holds no suite").at(&source.span(0..0)));
    }
    documents.iter().filter_map(|document| diagnostics.accept(Suite::read(document))).collect()
}

/// helm-unittest takes a pattern such as `"\(a\)"`, which is not YAML, by reading the file again in this way.
fn with_literal_backslashes(source: &Source, error: Diagnostic, notes: &mut Diagnostics) -> Result<Vec<Node>> {
    if !error.message.contains("unknown escape") {
        return Err(error);
    }
    let doubled = Vec::from_iter(source.text().split(r"\\").map(|part| part.replace('\\', r"\\"))).join(r"\\");
    let Ok(documents) = read_documents(&Source::file(source.name(), doubled), false) else { return Err(error) };
    let message = "YAML has no such escape, so each single backslash in the file is doubled";
    let note = Diagnostic::new(Severity::Note, Code::InvalidSuite, message);
    notes.push(note.at(error.span.as_ref()).help("put the text in single quotes"));
    Ok(documents)
}

/// Reads YAML as helm-unittest does. In a template's output, `---` starts a document even if text follows it.
pub fn read_documents(source: &Arc<Source>, is_output: bool) -> Result<Vec<Node>> {
    let parts = if is_output { cut_documents(source)? } else { vec![Arc::clone(source)] };
    let mut documents = Vec::new();
    for part in parts {
        documents.extend(yaml::read(&part, Dialect::Values, &mut Diagnostics::new())?);
    }
    documents.iter_mut().for_each(keep_words);
    Ok(documents)
}

/// helm-unittest reads YAML 1.2, where `yes`, `no`, `on` and `off` are text.
pub fn keep_words(tree: &mut Node) {
    tree.walk_mut(&mut |node| {
        let word = node.span().filter(|_| node.as_bool().is_some()).map(Span::text);
        let is_word = |word: &&str| ["y", "n", "yes", "no", "on", "off"].iter().any(|it| word.eq_ignore_ascii_case(it));
        if let Some(word) = word.filter(is_word).map(Text::from) {
            node.value = Value::String(word);
        }
    });
}

fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::InvalidSuite, message)
}

impl Suite {
    fn read(node: &Node) -> Result<Self> {
        if node["tests"].items().is_empty() {
            return Err(invalid("the suite has no tests").at(node.span()).help("list them under `tests:`"));
        }
        let (mut suite, mut mistakes) = (Self::default(), Diagnostics::new());
        let skipped = suite.read_own_keys(node, &mut mistakes);
        let skipped = mistakes.accept(skipped).flatten();
        for node in node["tests"].items() {
            let mut test = TestCase { span: node["it"].span().or(node.span()).cloned(), ..TestCase::default() };
            // Each test gets only the first few, so that the cost stays linear.
            let mut found = Diagnostics::from_iter(mistakes.iter().filter(|it| it.is_error()).take(5).cloned());
            let read = test.read(node, &mut found);
            found.accept(read);
            suite.tests.push(TestCase { mistakes: found, skipped: skipped.clone().or(test.skipped.take()), ..test });
        }
        if let Some(first) = suite.tests.first_mut() {
            first.mistakes.extend(mistakes.into_iter().filter(|it| !it.is_error()));
        }
        Ok(suite)
    }

    /// Returns the reason to skip the suite, if there is one.
    fn read_own_keys(&mut self, node: &Node, found: &mut Diagnostics) -> Result<Option<Text>> {
        let keys = SuiteKeys::of(node, "a suite", &[&SUITE_KEYS[..], &settings::KEYS].concat(), found)?;
        self.name = keys.text("suite")?.unwrap_or_default();
        self.templates = keys.texts("templates")?;
        self.excluded_templates = keys.texts("excludeTemplates")?;
        self.includes_crds = keys.flag("includeCrds")?;
        self.snapshot_id = keys.text("snapshotId")?;
        if self.snapshot_id.as_ref().is_some_and(|id| id.contains(['/', '\\'])) {
            self.snapshot_id = None;
            return Err(keys.invalid("snapshotId", "is part of a file's name, so it cannot hold a slash"));
        }
        self.settings = TestSettings::read(&keys, found)?;
        let skip = keys.map("skip", &["reason", "minimumVersion"], found)?;
        if let Some(wanted) = skip.text("minimumVersion")? {
            let version = wanted.parse::<Version>().map_err(|_| skip.invalid("minimumVersion", "must be a version"))?;
            if FORMAT_VERSION.parse::<Version>().is_ok_and(|ours| ours < version) {
                return Ok(Some(format!("it needs the format of helm-unittest {wanted}, not {FORMAT_VERSION}").into()));
            }
        }
        skip.text("reason")
    }
}

impl TestCase {
    fn read(&mut self, node: &Node, found: &mut Diagnostics) -> Result<()> {
        let keys = SuiteKeys::of(node, "a test", &[&TEST_KEYS[..], &settings::KEYS].concat(), found)?;
        self.name = keys.text("it")?.unwrap_or_default();
        self.skipped = keys.map("skip", &["reason"], found)?.text("reason")?;
        self.templates = keys.texts("templates")?;
        if self.templates.is_empty() {
            self.templates.extend(keys.text("template")?);
        }
        self.document_index = keys.document_index()?;
        self.selector = DocumentSelector::read(&keys, found)?;
        self.settings = TestSettings::read(&keys, found)?;
        let assertions = Vec::from_iter(keys.list("asserts")?.iter().filter(|node| !node.is_null()));
        if assertions.is_empty() {
            return Err(invalid("the test has no assertions")
                .at(self.span.as_ref())
                .help("list them under `asserts:`"));
        }
        for node in assertions {
            let assertion = Assertion::read(node, found);
            self.assertions.extend(found.accept(assertion));
        }
        Ok(())
    }
}
