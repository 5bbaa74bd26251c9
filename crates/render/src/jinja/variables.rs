//! Renders a project's `.j2` values files. As in a package, an expression is a value and keeps its position, so a
//! wrong value is blamed on the entry of `vars` that it came from.

use std::sync::Arc;

use minijinja::Value;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Rewrite, Source, Text, suggest};
use plimsoll_core::yaml::Node;

use super::instrument::Templates;
use super::render_state::{RenderState, Role};
use super::view::{Read, Tracker, Tree};
use super::{STACK_BYTES, environment, error};
use crate::package::Files;
use crate::values;

/// These need a package's files, or a Secret to fill.
const PACKAGE_FUNCTIONS: [&str; 4] = ["partial", "file", "files", "generated_secret"];

/// A project's `vars`, and what its templates have read of them.
pub struct Variables {
    tree: Arc<Tree>,
    tracker: Arc<Tracker>,
}

impl Variables {
    pub fn new(vars: Node) -> Self {
        let tracker = Arc::<Tracker>::default();
        Self { tree: Tree::watched("vars", vars, &tracker), tracker }
    }

    pub fn node(&self) -> &Node {
        self.tree.node()
    }

    /// The map of values that `file` renders, with `others` in sight beside `vars`. `None` comes with an error.
    ///
    /// Strings are traced by the address of their source, so the caller keeps `file` for as long as `self`.
    pub fn render(
        &self,
        file: &Arc<Source>,
        others: &[(&'static str, Node)],
        diagnostics: &mut Diagnostics,
    ) -> Option<Node> {
        diagnostics.accept(plimsoll_core::budget::check())?;
        let mut found = Diagnostics::new();
        let mut state = RenderState::new(Templates::single(file, &mut found), &Node::NULL);
        state.tracker = Arc::clone(&self.tracker);
        let state = Arc::new(state);
        let run = || {
            let mut environment = environment(&state, &Files::default())?;
            PACKAGE_FUNCTIONS.into_iter().for_each(|name| environment.remove_global(name));
            environment.add_global("vars", self.tree.root());
            for (name, node) in others {
                environment.add_global(*name, Tree::named(name, node.clone(), &self.tracker).root());
            }
            let documents = state.run(&environment, file.name(), Value::from(()), Role::Manifest);
            values::merged(documents.map_err(|error| self.advise(error::explain(&error, &state)))?)
        };
        let values = (!found.has_errors()).then(|| stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, run));
        found.extend(state.take_diagnostics());
        let values = values.and_then(|values| found.accept(values)).filter(|_| !found.has_errors());
        diagnostics.extend(found);
        let (nodes, bytes) = values.as_ref().map(Node::size).unwrap_or_default();
        plimsoll_core::budget::add_data(nodes, bytes);
        plimsoll_core::budget::add_steps(state.steps());
        values
    }

    /// The entries that no template has read. Those below an unread one are not listed.
    pub fn unread(&self) -> Vec<Path> {
        let mut found = Vec::new();
        self.find_unread(self.node(), &Path::root(), &mut found);
        found
    }

    fn find_unread(&self, map: &Node, path: &Path, found: &mut Vec<Path>) {
        if self.tree.read(map) == Some(Read::Whole) {
            return;
        }
        for (key, child) in map.fields() {
            match self.tree.read(child) {
                Some(_) => self.find_unread(child, &path.join(key), found),
                None => found.push(path.join(key)),
            }
        }
    }

    /// The engine's own advice is about a package's variables.
    fn advise(&self, error: Diagnostic) -> Diagnostic {
        let name = error.message.split('`').nth(1).unwrap_or_default();
        if !matches!(error.code, Code::UndefinedName | Code::UndeclaredValue) || name.starts_with("vars.") {
            return error;
        }
        let first = name.split('.').next().unwrap_or_default();
        let mut keys = self.node().fields().map(|(key, _)| Text::as_str(key));
        let meant = keys.clone().find(|key| *key == first).or_else(|| suggest(first, &mut keys));
        let correction = meant.map(|key| Rewrite::name(first, &format!("vars.{key}")).sure_if(key == first));
        let help = match meant {
            Some(key) => format!("did you mean `vars.{key}`?"),
            None => "a values file sees `vars`, `release.name`, `release.namespace` and `environment.name`".into(),
        };
        Diagnostic::error(Code::UndefinedName, format!("`{name}` is not defined"))
            .at(error.span.as_ref())
            .help(help)
            .correct(correction)
    }
}
