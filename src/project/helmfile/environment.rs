//! The values that a helmfile's templates see, from the environment and the command line.

use std::path::Path;

use plimsoll_core::diagnostic::{Diagnostics, Result, Severity};
use plimsoll_core::parallel;
use plimsoll_core::yaml::{Map, Node};
use plimsoll_render::values::{self, ValuesDialect, ValuesInputs, ValuesLayer, ValuesTarget};
use plimsoll_source::sops;

use super::installation::STATE_VALUES;
use super::template::HelmfileData;
use super::{HelmfileReader, files, form, keys, merge, origin};

/// Its layers, lowest first.
#[derive(Clone, Default)]
pub struct StateValues {
    /// From the file's own `values`.
    defaults: Node,
    pub values: Node,
    /// From `--state-values-set`.
    flags: Node,
    /// The environment's `kubeContext`.
    pub context: String,
}

impl StateValues {
    pub fn of(values: Node) -> Self {
        Self { values, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_null() && self.flags.is_null()
    }

    pub fn under(mut self, above: &Self) -> Self {
        merge::layers(&mut self.defaults, &above.defaults, false);
        merge::layers(&mut self.values, &above.values, false);
        merge::layers(&mut self.flags, &above.flags, true);
        if !above.context.is_empty() {
            self.context.clone_from(&above.context);
        }
        self
    }

    /// `.Values`.
    pub fn merged(&self) -> Node {
        self.over(&self.defaults)
    }

    /// `.Environment.Values`, if that is not the same.
    pub fn without_defaults(&self) -> Option<Node> {
        (!self.defaults.is_null()).then(|| self.over(&Node::NULL))
    }

    fn over(&self, defaults: &Node) -> Node {
        let mut merged = Node::from(Map::new());
        for (layer, by_index) in [(defaults, false), (&self.values, false), (&self.flags, true)] {
            merge::layers(&mut merged, layer, by_index);
        }
        merged
    }
}

/// What the entries of one list of values have in common.
#[derive(Clone, Copy)]
pub struct ValuesScope<'a> {
    pub directory: &'a Path,
    pub is_legacy: bool,
    /// What a `.gotmpl` file among them sees.
    pub known: &'a StateValues,
    /// The `missingFileHandler`.
    pub handler: &'a Node,
}

impl HelmfileReader<'_> {
    /// `--state-values-file` and `--state-values-set`.
    pub fn command_line_values(&self, found: &mut Diagnostics) -> Result<StateValues> {
        let (request, known) = (self.request, StateValues::default());
        let directory = files::directory_of(&files::main_file(request.path, request.vfs));
        // Helmfile looks beside the helmfile, and a shell completes from the working directory.
        let is_here = request.state_files.iter().all(|path| request.vfs.exists(Path::new(path)));
        let directory = if is_here { Path::new(".") } else { &directory };
        let scope = ValuesScope { directory, is_legacy: false, known: &known, handler: &Node::NULL };
        let entries = Vec::from_iter(request.state_files.iter().map(|path| Node::from(path.as_str())));
        let mut given = StateValues::of(self.load_values(&entries, scope, false, found)?);
        let (set, set_string) = (request.state_set.to_vec(), request.state_set_string.to_vec());
        let inputs = ValuesInputs { set, set_string, ..ValuesInputs::default() };
        if !inputs.is_empty() {
            given.flags = self.load_inputs(&inputs, ValuesDialect::Helm, found);
        }
        if !given.is_empty() {
            self.tools.installation().add(STATE_VALUES, &given.merged().to_string());
        }
        Ok(given)
    }

    /// What is known once a document is read: `scope.known`, under the document's own values.
    pub fn load_environment(
        &self,
        document: &Node,
        scope: ValuesScope<'_>,
        found: &mut Diagnostics,
    ) -> Result<StateValues> {
        let declared = &document["environments"][self.environment];
        keys::ENVIRONMENT.check(declared, found)?;
        let earlier_wins = match form::text(declared, "mergeStrategy")?.as_deref() {
            None | Some("override") => false,
            Some("fallback") => true,
            _ => return Err(form::invalid("mergeStrategy must be override or fallback", &declared["mergeStrategy"])),
        };
        let handler = declared.get("missingFileHandler").unwrap_or(&document["missingFileHandler"]);
        let own = ValuesScope { handler, ..scope };
        let mut loaded = self.load_values(form::list("values", &declared["values"])?, own, earlier_wins, found)?;
        for entry in form::list("secrets", &declared["secrets"])? {
            for path in files::named(self.tools.vfs, scope.directory, entry, handler, found)? {
                let layers = vec![ValuesLayer::File(path.display().to_string())];
                let mut problems = Diagnostics::new();
                let inputs = ValuesInputs { layers, ..ValuesInputs::default() };
                values::merge(&mut loaded, self.load_inputs(&inputs, ValuesDialect::Native, &mut problems));
                if let Some(error) = problems.into_iter().next() {
                    return Err(error.or_at(entry.span()));
                }
            }
        }
        Ok(scope.known.clone().under(&StateValues {
            defaults: self.load_values(form::list("values", &document["values"])?, scope, false, found)?,
            context: form::text(declared, "kubeContext")?.unwrap_or_default(),
            ..StateValues::of(loaded)
        }))
    }

    /// Merges files and inline maps. It is null if there are none.
    pub fn load_values(
        &self,
        entries: &[Node],
        scope: ValuesScope<'_>,
        earlier_wins: bool,
        found: &mut Diagnostics,
    ) -> Result<Node> {
        let mut merged = Node::NULL;
        if entries.is_empty() {
            return Ok(merged);
        }
        let add = |merged: &mut Node, mut layer: Node| match earlier_wins {
            true => {
                merge::layers(&mut layer, merged, false);
                *merged = layer;
            }
            false => values::merge(merged, layer),
        };
        let known = scope.known.merged();
        for entry in entries {
            if entry.as_map().is_some() {
                let mut layer = entry.clone();
                origin::retrace(&mut layer, &known);
                add(&mut merged, layer);
                continue;
            }
            let paths = files::named(self.tools.vfs, scope.directory, entry, scope.handler, found)?;
            // Files are rendered side by side, unless one may see the values or the programs of another.
            let is_ordered = earlier_wins || self.request.allows_exec;
            for batch in paths.chunks(if is_ordered { 1 } else { paths.len().max(1) }) {
                let earlier = earlier_wins.then(|| StateValues::of(merged.clone()).under(scope.known));
                let scope = ValuesScope { known: earlier.as_ref().unwrap_or(scope.known), ..scope };
                let read = parallel::map(batch, |path| {
                    let mut found = Diagnostics::new();
                    (self.values_file(path, entry, scope, &mut found), found)
                });
                for (layer, problems) in read {
                    found.extend(problems);
                    if let Some(mut layer) = layer? {
                        origin::retrace(&mut layer, &known);
                        add(&mut merged, layer);
                    }
                }
            }
        }
        Ok(merged)
    }

    /// The file's first document, which is all that Helmfile reads.
    fn values_file(
        &self,
        path: &Path,
        entry: &Node,
        scope: ValuesScope<'_>,
        found: &mut Diagnostics,
    ) -> Result<Option<Node>> {
        let extension = path.extension().unwrap_or_default();
        if extension == "hcl" {
            return Err(keys::not_read(Severity::Error, "a file of HCL", entry.span()).help("write its values as YAML"));
        }
        let mut source = self.tools.vfs.source(path)?;
        if extension == "gotmpl" {
            let data = HelmfileData::new(self, scope.known).with([]);
            source = self.render(&form::whole(&source), &files::directory_of(path), &data, found)?;
        }
        let first = form::documents(&form::whole(&source), scope.is_legacy, found)?.into_iter().next();
        first.iter().try_for_each(|layer| form::map("a file of values", layer))?;
        Ok(first)
    }

    /// Reads as for a release, decrypting what sops wrote. Only errors are reported, since no chart is at hand.
    fn load_inputs(&self, inputs: &ValuesInputs, dialect: ValuesDialect, found: &mut Diagnostics) -> Node {
        let (target, mut problems) =
            (ValuesTarget { dialect, defaults: &Node::NULL, schema: None }, Diagnostics::new());
        let loaded = values::load(self.tools.vfs, &sops::decrypt, inputs, target, &mut problems);
        self.tools.lock_secrets().extend(&loaded.secrets);
        found.extend(problems.into_iter().filter(|it| it.is_error()));
        loaded.node
    }
}
