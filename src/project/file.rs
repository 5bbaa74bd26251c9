//! Reads `plimsoll.yaml`.
//!
//! [`ProjectFile::read`] checks the form of the whole file, for every environment. [`ProjectFile::resolve`] then layers
//! each release for one of them.

mod draft;
pub(super) mod form;
mod resolve;
mod templates;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use draft::ReleaseDraft;
pub use draft::known_keys as release_keys;
use form::{invalid, text};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity, Span};
use plimsoll_core::object::Naming;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{self, Fields, Node};

use super::listed;

pub const FILE_NAME: &str = "plimsoll.yaml";
pub const API_VERSION: &str = "plimsoll/v1";
pub const KIND: &str = "Project";
pub const PROJECT_KEYS: [&str; 7] = ["apiVersion", "kind", "name", "vars", "defaults", "environments", "releases"];
pub const ENVIRONMENT_KEYS: [&str; 2] = ["context", "vars"];

const MAX_RELEASES: usize = 10_000;
const MAX_ENVIRONMENTS: usize = 1_000;

/// The advice for a directory whose only project file ends in `.yml`.
pub fn advice_on_name(directory: &Path, vfs: &dyn Vfs) -> Option<String> {
    let path = form::join(directory, "plimsoll.yml");
    let is_only = !vfs.may_exist(&directory.join(FILE_NAME)) && vfs.is_file(&path);
    let is_project = is_only && vfs.source(&path).is_ok_and(|file| file.text().contains(API_VERSION));
    is_project.then(|| format!("rename {0} to {FILE_NAME}, or pass `-p {0}`", path.display()))
}

/// A project file whose form is valid.
pub struct ProjectFile {
    path: PathBuf,
    name: String,
    root: Node,
}

impl ProjectFile {
    /// `path` is the file or its directory. `None` comes with at least one error.
    pub fn read(path: &Path, vfs: &dyn Vfs, diagnostics: &mut Diagnostics) -> Option<Self> {
        let mut found = Diagnostics::new();
        let file = match vfs.is_directory(path) {
            true => Self::parse(form::join(path, FILE_NAME), vfs, &mut found)
                .map_err(|error| error.maybe_help(advice_on_name(path, vfs))),
            false => Self::parse(path.to_owned(), vfs, &mut found),
        };
        let file = found.accept(file).filter(|_| !found.has_errors());
        diagnostics.extend(found);
        file
    }

    /// The project of one release that was written elsewhere. Its paths start from the directory of `path`.
    pub fn of_release(path: &Path, key: &str, release: Node, diagnostics: &mut Diagnostics) -> Self {
        let root = Node::map([("releases", Node::map([(key, release)]))]);
        let file = Self { path: path.to_owned(), name: key.into(), root };
        file.check_releases(diagnostics);
        file
    }

    pub fn environments(&self) -> impl Iterator<Item = &str> + Clone {
        self.root["environments"].fields().map(|(name, _)| name.as_str())
    }

    /// The environment that `-e` means. Among several, none is guessed.
    pub fn choose<'a>(&'a self, wanted: Option<&'a str>) -> Result<Option<&'a str>> {
        match (wanted, self.environments().nth(1)) {
            (Some(name), _) => self.require_environment(name, None).map(|()| wanted),
            (None, None) => Ok(self.environments().next()),
            (None, Some(_)) => {
                let message = format!("the project has several environments: {}", listed(self.environments()));
                let error = Diagnostic::error(Code::UnknownEnvironment, message);
                Err(error.at(self.root.key_span("environments")).help("choose one with -e"))
            }
        }
    }

    fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn parse(path: PathBuf, vfs: &dyn Vfs, found: &mut Diagnostics) -> Result<Self> {
        let root = document(&path, vfs, found)?;
        let fields = Fields::of(&root, Code::ProjectFile, "the project", &PROJECT_KEYS, found)?;
        for (key, expected) in [("apiVersion", API_VERSION), ("kind", KIND)] {
            if root[key].as_str() != Some(expected) {
                // Whatever else is wrong follows from its being some other file.
                found.clear();
                let help = format!("a project starts with `apiVersion: {API_VERSION}` and `kind: {KIND}`");
                return Err(fields.invalid(key, &format!("must be {expected}")).help(help));
            }
        }
        let name = found.accept(fields.text("name").and_then(|name| plain_name(&name, "name", root["name"].span())));
        for (key, most) in [("releases", MAX_RELEASES), ("environments", MAX_ENVIRONMENTS)] {
            if root[key].fields().nth(most).is_some() {
                let error = Diagnostic::error(Code::Limit, format!("the project has more than {most} {key}"));
                return Err(error.at(root.key_span(key)).help("split it into several projects"));
            }
        }
        let file = Self { path, name: name.unwrap_or_default(), root };
        file.check_environments(found);
        file.check_releases(found);
        found.extend(templates::warn_of_unrendered(&file.root));
        found.sort_by_key(|diagnostic| diagnostic.span.as_ref().map(|span| span.range().start));
        Ok(file)
    }

    fn check_environments(&self, found: &mut Diagnostics) {
        let environments = &self.root["environments"];
        found.accept(form::map("vars", &self.root["vars"]));
        found.accept(form::map("environments", environments).map_err(|error| error.help("write `NAME: {}` for each")));
        for (name, environment) in environments.fields() {
            found.accept(plain_name(name, "an environment's name", environments.key_span(name)));
            if !environment.is_null() {
                let fields = Fields::of(environment, Code::ProjectFile, "an environment", &ENVIRONMENT_KEYS, found);
                found.accept(fields.and_then(|_| form::optional("context", &environment["context"], text)));
                found.accept(form::map("vars", &environment["vars"]));
            }
        }
    }

    fn check_releases(&self, found: &mut Diagnostics) {
        let releases = &self.root["releases"];
        let help = "write each release under its name: `releases: {shop: {package: ./shop}}`";
        if self.root.get("releases").is_none() {
            found.push(invalid("the project has no `releases`", &self.root).help(help));
        }
        found.accept(form::map("releases", releases).map_err(|error| error.help(help)));
        for release in releases.fields().map(|(_, release)| release).chain([&self.root["defaults"]]) {
            let mut draft = ReleaseDraft::new(self.directory());
            draft.add(release, found);
            for (name, span) in draft.only.iter().flatten() {
                found.accept(self.require_environment(name, span.as_ref()));
            }
            let overrides = &release["environments"];
            for (name, layer) in overrides.fields() {
                found.accept(self.require_environment(name, overrides.key_span(name)));
                draft.add(layer, found);
                for key in ["only", "environments"].into_iter().filter(|key| layer.get(key).is_some()) {
                    let error = invalid(format!("`{key}` cannot depend on the environment"), layer);
                    found.push(error.at(layer.key_span(key)).help("move it up, to the release itself"));
                }
            }
        }
    }

    fn require_environment(&self, name: &str, span: Option<&Span>) -> Result<()> {
        if self.root["environments"].get(name).is_some() {
            return Ok(());
        }
        let error = Diagnostic::error(Code::UnknownEnvironment, format!("the project has no environment `{name}`"));
        let error = error.at(span).suggest(name, self.environments());
        Err(match self.environments().next() {
            Some(_) => error.note(format!("its environments are {}", listed(self.environments()))),
            None => error.help(format!("declare it under `environments` in {}", self.path.display())),
        })
    }
}

fn document(path: &Path, vfs: &dyn Vfs, found: &mut Diagnostics) -> Result<Node> {
    let mut documents = yaml::read_file(&vfs.source(path)?, yaml::Dialect::Values, found)?.into_iter();
    // The later of two releases with one key would hide the earlier, which could then be pruned.
    found.iter_mut().filter(|it| it.code == Code::DuplicateKey).for_each(|it| it.severity = Severity::Error);
    let refuse = |problem: &str| Diagnostic::error(Code::ProjectFile, format!("{} {problem}", path.display()));
    match (documents.next(), documents.next()) {
        (Some(root), None) => Ok(root),
        (_, Some(second)) => Err(refuse("holds more than one document").at(second.span()).help("join them")),
        (None, None) => Err(refuse("is empty").help("remove it, and run `plimsoll init --project`")),
    }
}

/// These names go into labels and into the names of directories.
fn plain_name(name: &str, what: &str, span: Option<&Span>) -> Result<String> {
    if name.is_empty() {
        return Err(Diagnostic::error(Code::ProjectFile, format!("{what} is empty")).at(span));
    }
    Naming::LabelValue.refuse(what, name).map_or(Ok(name.into()), |error| Err(error.at(span)))
}
