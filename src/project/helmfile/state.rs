//! Reads each helmfile: its documents one after another, its `bases`, and the `helmfiles` below it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity, Source, Span, did_you_mean};
use plimsoll_core::yaml::Node;

use super::environment::{StateValues, ValuesScope};
use super::merge::{self, ListMerge};
use super::template::HelmfileData;
use super::{DEFAULT_ENVIRONMENT, HelmfileReader, files, form, keys, legacy, origin};
use crate::project::{LabelSelector, listed};

/// How deep files may include each other, and how many times files may be read in all.
const MAX_DEPTH: usize = 32;
const MAX_FILES: usize = 5_000;
const SEPARATOR: &str = "\n---\n";

/// One helmfile with its bases, rendered for the environment.
pub struct HelmfileState {
    pub path: PathBuf,
    pub directory: PathBuf,
    pub root: Node,
    pub environment: StateValues,
    /// `.Values`.
    pub values: Node,
    /// Those of the `helmfiles` item that names it. A release must match one, if there are any.
    pub selectors: Vec<LabelSelector>,
}

/// What a file gets from the one that names it.
#[derive(Clone, Copy)]
struct Inclusion<'a> {
    /// Where paths start. A base has that of the helmfile.
    directory: &'a Path,
    /// The values that win over the file's own.
    overrides: &'a StateValues,
    is_base: bool,
    is_legacy: bool,
}

pub struct StateLoader<'a> {
    reader: &'a HelmfileReader<'a>,
    /// Those below a helmfile come before it.
    pub states: Vec<HelmfileState>,
    /// The names that any file declares.
    pub environments: BTreeSet<String>,
    pub found: Diagnostics,
    declared_at: Option<Span>,
    /// The files being read, outermost first, each with its real path.
    open: Vec<(PathBuf, PathBuf)>,
    files_read: usize,
}

impl<'a> StateLoader<'a> {
    pub fn new(reader: &'a HelmfileReader<'a>) -> Self {
        let (states, environments, found, open) = Default::default();
        Self { reader, states, environments, found, declared_at: None, open, files_read: 0 }
    }

    pub fn load(&mut self) -> Result<()> {
        let request = self.reader.request;
        let overrides = self.reader.command_line_values(&mut self.found)?;
        let paths = files::state_files(&files::main_file(request.path, request.vfs), request.vfs)?;
        // It would pass for a project without releases, and `--prune-releases` would then delete them all.
        if let [only] = &paths[..]
            && request.vfs.is_file(only)
            && request.vfs.source(only)?.text().trim().is_empty()
        {
            let error = Diagnostic::error(Code::ProjectFile, format!("{} is empty", only.display()));
            return Err(error.help("restore it, or write `releases: []`"));
        }
        let loaded = paths.iter().try_for_each(|path| self.helmfile(path, &overrides, &[], None));
        // Whatever else went wrong follows from the missing values.
        match self.refuse_environment(loaded.is_ok()) {
            Some(error) => {
                self.found.clear();
                Err(error)
            }
            None => loaded.map_err(|error| match self.environments.first() {
                Some(only) if !self.environments.contains(self.reader.environment) && !self.reader.is_chosen => {
                    error.note(format!("no environment is chosen: `-e {only}` gives the values of that one"))
                }
                _ => error,
            }),
        }
    }

    fn refuse_environment(&self, is_complete: bool) -> Option<Diagnostic> {
        let (wanted, names) = (self.reader.environment, self.environments.iter().map(String::as_str));
        let refused = |message| Diagnostic::error(Code::UnknownEnvironment, message).at(&self.declared_at);
        if self.environments.contains(wanted) {
            None
        } else if !self.reader.is_chosen {
            let error = refused(format!("the helmfile has several environments: {}", listed(names)));
            (self.environments.len() > 1).then(|| error.help("choose one with -e"))
        } else if wanted == DEFAULT_ENVIRONMENT || (self.environments.is_empty() && !is_complete) {
            None
        } else {
            let error = refused(format!("the helmfile has no environment `{wanted}`"));
            Some(match self.environments.is_empty() {
                true => error.help("declare it under `environments`"),
                false => {
                    error.maybe_help(did_you_mean(wanted, names.clone())).note(format!("it has {}", listed(names)))
                }
            })
        }
    }

    fn helmfile(
        &mut self,
        path: &Path,
        overrides: &StateValues,
        selectors: &[LabelSelector],
        named_at: Option<&Span>,
    ) -> Result<()> {
        let directory = files::directory_of(path);
        let inclusion = Inclusion { directory: &directory, overrides, is_base: false, is_legacy: false };
        self.inside(path, named_at, |loader, source| {
            let (mut root, environment) = loader.documents(source, inclusion, StateValues::default())?;
            let has_no_values = root["environments"].fields().next().is_none() && overrides.is_empty();
            let is_bare = has_no_values && merge::is_unset(&root["helmfiles"]);
            if loader.lacks_environment(&root) || (is_bare && loader.reader.environment != DEFAULT_ENVIRONMENT) {
                let (name, wanted) = (path.display(), loader.reader.environment);
                let message = format!("as in Helmfile, {name} is left out, since it has no environment `{wanted}`");
                loader.found.push(Diagnostic::new(Severity::Note, Code::UnknownEnvironment, message).at(named_at));
                return Ok(());
            }
            if let Some(defaults) = root.get_mut("helmDefaults") {
                loader.reader.read_arguments(defaults, &mut loader.found)?;
            }
            let (values, selectors) = (environment.merged(), selectors.to_vec());
            let state =
                HelmfileState { path: path.into(), directory: directory.clone(), root, environment, values, selectors };
            form::list("helmfiles", &state.root["helmfiles"])?
                .iter()
                .try_for_each(|item| loader.nested(item, &state))?;
            loader.states.push(state);
            Ok(())
        })
    }

    fn lacks_environment(&self, root: &Node) -> bool {
        let (declared, wanted) = (&root["environments"], self.reader.environment);
        wanted != DEFAULT_ENVIRONMENT && declared.fields().next().is_some() && declared.get(wanted).is_none()
    }

    /// One item of `helmfiles`.
    fn nested(&mut self, item: &Node, parent: &HelmfileState) -> Result<()> {
        let (reader, mut path) = (self.reader, item);
        if item.as_map().is_some() {
            keys::NESTED.check(item, &mut self.found)?;
            path = item.get("path").ok_or_else(|| form::invalid("an item of helmfiles has no path", item))?;
        }
        let selector = |text: &String| {
            text.parse::<LabelSelector>().map_err(|expected| form::invalid(expected, &item["selectors"]))
        };
        let selectors = match item["selectors"].is_null() || form::switch(item, "selectorsInherited")? == Some(true) {
            true => parent.selectors.clone(),
            false => form::texts(item, "selectors")?.iter().map(selector).collect::<Result<_>>()?,
        };
        let (directory, known) = (parent.directory.as_path(), &StateValues::default());
        let scope = ValuesScope { directory, is_legacy: false, known, handler: &Node::NULL };
        let mut entries = form::list("values", &item["values"])?.to_vec();
        entries.iter_mut().filter(|it| it.is_container()).for_each(|it| origin::retrace(it, &parent.values));
        let overrides = StateValues::of(reader.load_values(&entries, scope, false, &mut self.found)?);
        let handler = &parent.root["missingFileHandler"];
        for named in files::named(reader.tools.vfs, directory, path, handler, &mut self.found)? {
            for file in files::state_files(&named, reader.tools.vfs).map_err(|error| error.at(path.span()))? {
                self.helmfile(&file, &overrides, &selectors, path.span())?;
            }
        }
        Ok(())
    }

    /// Does `work` on a file, unless that is being read already or a limit is reached.
    fn inside<T>(
        &mut self,
        path: &Path,
        named_at: Option<&Span>,
        work: impl FnOnce(&mut Self, &Arc<Source>) -> Result<T>,
    ) -> Result<T> {
        let vfs = self.reader.tools.vfs;
        let real = vfs.canonicalize(path).map_err(|error| Diagnostic::io("read", path, &error).at(named_at))?;
        if let Some(start) = self.open.iter().position(|(_, open)| *open == real) {
            let cycle = self.open[start..].iter().map(|(shown, _)| shown.as_path()).chain([path]);
            let cycle = Vec::from_iter(cycle.map(|path| path.display().to_string())).join(" -> ");
            let error =
                Diagnostic::error(Code::ProjectFile, format!("helmfiles include each other in a cycle: {cycle}"));
            return Err(error.at(named_at).help("remove one of them from `bases` or `helmfiles`"));
        }
        self.files_read += 1;
        let too_much = |what: String| Diagnostic::error(Code::Limit, format!("helmfiles {what}")).at(named_at);
        if self.open.len() > MAX_DEPTH {
            return Err(too_much(format!("include each other more than {MAX_DEPTH} deep")));
        } else if self.files_read > MAX_FILES {
            return Err(too_much(format!("are included more than {MAX_FILES} times")));
        }
        let source = vfs.source(path).map_err(|error| error.or_at(named_at))?;
        self.open.push((path.into(), real));
        let result = work(self, &source);
        self.open.pop();
        result
    }

    /// A file's documents, merged. Each is rendered with the values of those before it.
    fn documents(
        &mut self,
        source: &Arc<Source>,
        from: Inclusion<'_>,
        known: StateValues,
    ) -> Result<(Node, StateValues)> {
        let (reader, parts, is_named_template) = (self.reader, parts(source), source.name().ends_with(".gotmpl"));
        let is_legacy = !is_named_template && (from.is_legacy || legacy::is_template(&parts));
        let from = Inclusion { is_legacy, ..from };
        let (mut root, mut known) = (Node::NULL, known.under(from.overrides));
        for (index, mut part) in parts.iter().cloned().enumerate() {
            if (is_named_template || is_legacy) && part.text().contains("{{") {
                let early = is_legacy.then(|| self.first_pass(&part, from, &known)).flatten();
                let data = HelmfileData::new(reader, early.iter().flatten().next().unwrap_or(&known)).with([]);
                let rendered = reader.render(&part, from.directory, &data, &mut self.found);
                part = form::whole(&rendered.map_err(|error| match early {
                    Some(Err(cause)) if error.message.contains("has no key") => cause,
                    _ => too_early(error, &part, is_legacy),
                })?);
            }
            let document = self.document(&part, from, &known)?;
            // The file that names a base reads the base's environment again.
            if !from.is_base || index + 1 < parts.len() {
                known = self.environment(&document, from, &known)?;
            }
            if !merge::is_unset(&root["releases"]) && !merge::is_unset(&document["releases"]) {
                let message = "as in Helmfile, these releases replace those of an earlier document";
                let warning = Diagnostic::warning(Code::LostValue, message).at(document.key_span("releases"));
                self.found.push(warning.related(root.key_span("releases"), "left out").help("join the two lists"));
            }
            merge::documents(&mut root, document, ListMerge::Replace);
            if !from.is_base && self.lacks_environment(&root) {
                break;
            }
        }
        Ok((root, known))
    }

    /// A rendered document, over its bases.
    fn document(&mut self, part: &Span, from: Inclusion<'_>, known: &StateValues) -> Result<Node> {
        let (mut own, mut merged) = (Node::NULL, Node::NULL);
        for document in form::documents(part, from.is_legacy, &mut self.found)? {
            keys::FILE.check(&document, &mut self.found)?;
            keys::DEFAULTS.check(&document["helmDefaults"], &mut self.found)?;
            ["environments", "templates", "commonLabels"].iter().try_for_each(|key| form::map(key, &document[*key]))?;
            self.environments.extend(document["environments"].fields().map(|(name, _)| name.to_string()));
            self.declared_at = self.declared_at.take().or_else(|| document.key_span("environments").cloned());
            merge::documents(&mut own, document, ListMerge::Append);
        }
        let bases = own.remove("bases").unwrap_or_default();
        for entry in form::list("bases", &bases)? {
            for path in files::named(self.reader.tools.vfs, from.directory, entry, &Node::NULL, &mut self.found)? {
                let from = Inclusion { is_base: true, ..from };
                let read = self.inside(&path, entry.span(), |loader, it| loader.documents(it, from, known.clone()));
                merge::documents(&mut merged, read?.0, ListMerge::Append);
            }
        }
        merge::documents(&mut merged, own, ListMerge::Append);
        Ok(merged)
    }

    fn environment(&mut self, document: &Node, from: Inclusion<'_>, known: &StateValues) -> Result<StateValues> {
        let scope = ValuesScope { directory: from.directory, is_legacy: from.is_legacy, known, handler: &Node::NULL };
        Ok(self.reader.load_environment(document, scope, &mut self.found)?.under(from.overrides))
    }

    /// Before 1.0, a document could use the values that it declares itself. The `Err` says why those cannot be had.
    fn first_pass(&mut self, part: &Span, from: Inclusion<'_>, known: &StateValues) -> Option<Result<StateValues>> {
        let (reader, reported) = (self.reader, self.found.len());
        let (data, mut early) = (HelmfileData::new(reader, known), None::<Result<StateValues>>);
        for stretch in legacy::first_passes(part) {
            let rendered = reader.render_leniently(&stretch, from.directory, &data.with([]));
            let Ok(document) = rendered.and_then(|it| self.document(&form::whole(&it), from, known)) else { continue };
            if early.insert(self.environment(&document, from, known)).is_ok() {
                break;
            }
        }
        self.found.truncate(reported);
        early
    }
}

/// Explains the two things that a document's templates often use before they are known.
fn too_early(error: Diagnostic, part: &Span, is_legacy: bool) -> Diagnostic {
    let declares_values = !is_legacy && !legacy::first_passes(part).is_empty();
    if error.message.contains("no field `Release`") {
        error.help("no release is known yet, so keep the action for later: '{{`{{ .Release.Name }}`}}'")
    } else if error.message.contains("has no key") && declares_values {
        error.note("a document does not see the values that it declares itself: end it with a line of only `---` first")
    } else {
        error
    }
}

/// The stretches between the lines `---`.
fn parts(source: &Arc<Source>) -> Vec<Span> {
    let mut start = 0;
    let part = |text: &str| {
        let span = source.span(start..start + text.len());
        start += text.len() + SEPARATOR.len();
        span
    };
    source.text().split(SEPARATOR).map(part).collect()
}
