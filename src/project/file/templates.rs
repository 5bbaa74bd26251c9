//! Renders the `.j2` files among a project's values, and warns of the `vars` that none of them reads.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, PathStep, Result, Source};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{Map, Node};
use plimsoll_render::Variables;
use plimsoll_render::values::{self, ValuesLayer};

use super::{ProjectFile, form};
use crate::project::ProjectRelease;

/// Finding a suggestion takes time, and a longer list helps nobody.
const MAX_WARNINGS: usize = 100;

pub struct ValuesTemplates<'a> {
    variables: Variables,
    environment: Option<&'a str>,
    vfs: &'a dyn Vfs,
    /// Each file is read once, however many releases use it.
    sources: HashMap<String, Result<Arc<Source>>>,
}

impl<'a> ValuesTemplates<'a> {
    /// The environment's variables are merged over the project's, as values are.
    pub fn new(common: &Node, own: &Node, environment: Option<&'a str>, vfs: &'a dyn Vfs) -> Self {
        let mut vars = Node::from(Map::new());
        [common, own].into_iter().filter(|it| !it.is_null()).for_each(|it| values::merge(&mut vars, it.clone()));
        Self { variables: Variables::new(vars), environment, vfs, sources: HashMap::new() }
    }

    /// Replaces each of the release's templates by the map that it renders.
    pub fn render(&mut self, release: &mut ProjectRelease, diagnostics: &mut Diagnostics) {
        let ProjectRelease { spec, written, .. } = release;
        for layer in &mut spec.values.layers {
            let ValuesLayer::File(path) = &*layer else { continue };
            if !is_template(path) {
                continue;
            }
            let place = written.files.iter().find(|(file, _)| file == Path::new(path)).map(|(_, span)| span);
            let source = self.source(path).map_err(|error| error.or_at(place));
            let Some(source) = diagnostics.accept(source) else { continue };
            let namespace = spec.namespace.as_deref().map(|namespace| ("namespace", namespace));
            let others = [
                ("release", Node::map([("name", spec.name.as_str())].into_iter().chain(namespace))),
                ("environment", Node::map(self.environment.map(|name| ("name", name)))),
            ];
            let Some(values) = self.variables.render(&source, &others, diagnostics) else { continue };
            if values::is_encrypted(&values) {
                let error = Diagnostic::error(Code::Sops, format!("{path} is encrypted, so it cannot be a template"));
                diagnostics.push(error.at(place).help("move the secrets to a file whose name does not end in .j2"));
            }
            *layer = ValuesLayer::Inline(values);
        }
    }

    fn source(&mut self, path: &str) -> Result<Arc<Source>> {
        self.sources.entry(path.into()).or_insert_with(|| self.vfs.source(Path::new(path))).clone()
    }

    /// A variable that any template of the project names counts as used, since another environment may take the
    /// branch that reads it.
    pub fn warn_of_unused(&mut self, file: &ProjectFile, diagnostics: &mut Diagnostics) {
        let unread = self.variables.unread();
        if unread.is_empty() {
            return;
        }
        let sources: Vec<_> = templates_of(file).iter().filter_map(|path| self.source(path).ok()).collect();
        let named: HashSet<&str> = sources.iter().flat_map(|source| looked_up(source.text())).collect();
        let unused = unread.iter().filter_map(|path| match path.steps().last()? {
            PathStep::Key(key) if !named.contains(key.as_str()) => {
                Some((path, key, self.variables.node().at(&path.parent()?)?))
            }
            _ => None,
        });
        for (path, key, parent) in unused.take(MAX_WARNINGS) {
            let used = parent.fields().map(|(key, _)| key.as_str()).filter(|key| named.contains(key));
            let help = format!("remove it, or write {{{{ vars.{path} }}}} in a .j2 values file");
            let warning = Diagnostic::warning(Code::UnusedVariable, format!("no values file reads vars.{path}"));
            diagnostics.push(warning.at(parent.key_span(key)).help(help).guess(key, used));
        }
    }
}

/// The project file is no template, so a variable in one of its texts would reach the cluster as it is written.
pub fn warn_of_unrendered(root: &Node) -> Vec<Diagnostic> {
    let owners = root["environments"].fields().map(|(_, environment)| environment).chain([root]);
    let declared: HashSet<&str> = owners.flat_map(|it| it["vars"].fields()).map(|(name, _)| name.as_str()).collect();
    let mut warnings = Vec::new();
    root.walk(&mut |_, node| {
        let tags = node.as_str().unwrap_or_default().split("{{").skip(1);
        let mut names = tags.filter_map(|tag| first_word(tag.trim_start().strip_prefix("vars.")?));
        if let Some(name) = names.find(|name| declared.contains(name)).filter(|_| warnings.len() < MAX_WARNINGS) {
            let message = format!("vars.{name} is not filled in here, since the project file is not a template");
            let help = "write the text itself, or move the value to a values file whose name ends in .j2";
            warnings.push(Diagnostic::warning(Code::ProjectFile, message).at(node.span()).help(help));
        }
    });
    warnings
}

fn is_template(path: &str) -> bool {
    path.ends_with(".j2")
}

/// The templates of every release in every environment.
fn templates_of(file: &ProjectFile) -> BTreeSet<String> {
    let entries = file.root["releases"].fields().map(|(_, entry)| entry).chain([&file.root["defaults"]]);
    let layers = entries.flat_map(|entry| entry["environments"].fields().map(|(_, layer)| layer).chain([entry]));
    let items = layers.flat_map(|layer| layer["values"].items().iter().chain(layer["optionalValues"].items()));
    let paths = items.filter_map(Node::as_str).filter(|path| is_template(path));
    paths.map(|path| form::join(file.directory(), path).display().to_string()).collect()
}

/// The words that follow a dot or a quote inside a template's tags: `b` in `{{ a.b }}` and in `{{ a["b"] }}`.
fn looked_up(template: &str) -> impl Iterator<Item = &str> {
    let tags = template.split("{{").flat_map(|text| text.split("{%")).skip(1);
    let code = tags.filter_map(|tag| tag.split("}}").next()?.split("%}").next());
    let words = code.flat_map(|code| code.split(['.', '"', '\'']).skip(1));
    words.filter_map(first_word)
}

fn first_word(text: &str) -> Option<&str> {
    text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-')).next()
}
