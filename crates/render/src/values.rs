//! Layers a package's defaults, the user's files and the `--set` flags. Every node keeps its origin as its span.

mod assign;
mod file;
mod flag;
mod layer;
mod numbers;
mod schema;
mod shape;
mod sops;
#[cfg(test)]
mod tests;
mod unread;
mod upgrade;

use std::sync::Arc;

use assign::Assigner;
pub(crate) use file::merged;
pub use file::read;
use flag::Flag;
pub use layer::{drop_nulls, merge, over_defaults};
use plimsoll_core::diagnostic::{Diagnostics, Path, Result, Source, Span};
use plimsoll_core::object::Secrets;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{Map, Node};
pub use schema::ValuesSchema;
pub use shape::ValueShape;
pub use sops::is_encrypted;
pub use unread::{UnreadReason, UnreadValue};
pub use upgrade::{ChangedDefault, changed_defaults, moved_to};

pub use crate::helm::ValueReads;

/// One entry of a release's `values` in a project.
#[derive(Clone, Debug)]
pub enum ValuesLayer {
    File(String),
    /// A map that was written in the project, or that a template made.
    Inline(Node),
}

/// A project's layers, then the `-f` and `--set` arguments, each kind in the order given.
#[derive(Clone, Debug, Default)]
pub struct ValuesInputs {
    pub layers: Vec<ValuesLayer>,
    pub files: Vec<String>,
    pub set: Vec<String>,
    pub set_string: Vec<String>,
    pub set_json: Vec<String>,
    pub set_file: Vec<String>,
    pub set_literal: Vec<String>,
}

impl ValuesInputs {
    pub fn is_empty(&self) -> bool {
        self.layers.is_empty() && self.files.is_empty() && self.flags().next().is_none()
    }

    /// In Helm's order of precedence, lowest first, whatever the order on the command line.
    fn flags(&self) -> impl Iterator<Item = (Flag, &str)> {
        let kinds = [
            (Flag::Json, &self.set_json),
            (Flag::Typed, &self.set),
            (Flag::String, &self.set_string),
            (Flag::File, &self.set_file),
            (Flag::Literal, &self.set_literal),
        ];
        kinds.into_iter().flat_map(|(flag, arguments)| arguments.iter().map(move |text| (flag, text.as_str())))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValuesDialect {
    /// What the user meant: integers stay exact, keys stay as typed, and input that would be lost is refused.
    Native,
    /// What Helm 4 gives a chart, with a warning where input is lost. Only `--set` makes integers; every other
    /// number is a float.
    Helm,
}

/// The package that values are meant for.
#[derive(Clone, Copy)]
pub struct ValuesTarget<'a> {
    pub dialect: ValuesDialect,
    pub defaults: &'a Node,
    /// Says which unquoted scalars keep their text. A chart's schema changes no value.
    pub schema: Option<&'a ValuesSchema>,
}

/// The user's files and flags, layered, without the package's defaults. Nulls are still in place.
#[derive(Clone)]
pub struct UserValues {
    pub node: Node,
    /// What sops decrypted. The nodes that hold it have spans in a source of the kind `Decrypted`.
    pub secrets: Secrets,
}

/// Gives the plain text of a file that sops encrypted, in one of its formats: `yaml`, `json` or `binary`.
pub type Decrypt<'a> = &'a dyn Fn(&Source, &str) -> Result<Arc<Source>>;

/// Reads every input and reports every mistake; an input with an error adds nothing.
pub fn load(
    vfs: &dyn Vfs,
    decrypt: Decrypt<'_>,
    inputs: &ValuesInputs,
    target: ValuesTarget<'_>,
    diagnostics: &mut Diagnostics,
) -> UserValues {
    let mut user = UserValues { node: Map::new().into(), secrets: Secrets::default() };
    let files = inputs.files.iter().flat_map(|argument| file::names(vfs, argument));
    for layer in inputs.layers.iter().cloned().chain(files.map(|name| ValuesLayer::File(name.into()))) {
        let layer = match layer {
            ValuesLayer::File(name) => file::load(vfs, decrypt, &name, target.dialect, &mut user.secrets, diagnostics),
            ValuesLayer::Inline(node) => Ok(file::inline(node, target.dialect)),
        };
        if let Some(layer) = diagnostics.accept(layer) {
            layer::warn_of_bare_keys(&layer, &[&user.node, target.defaults], diagnostics);
            merge(&mut user.node, layer);
        }
    }
    let mut assigner = Assigner::new(target);
    for (flag, argument) in inputs.flags() {
        let assigned = flag::parse(vfs, flag, argument, target.dialect, diagnostics).and_then(|assignments| {
            assignments.into_iter().try_for_each(|each| assigner.assign(&mut user.node, each, diagnostics))
        });
        diagnostics.accept(assigned);
    }
    keep_text(&mut user.node, target.dialect, target.schema, diagnostics);
    user
}

/// Gives back their text to the unquoted scalars that the schema calls strings, and warns of each other number
/// that would not print as it was typed.
pub fn keep_text(values: &mut Node, dialect: ValuesDialect, schema: Option<&ValuesSchema>, warnings: &mut Diagnostics) {
    let shape = ValueShape::of(schema.filter(|_| dialect == ValuesDialect::Native));
    numbers::check(values, &shape, &mut Path::root(), dialect, warnings);
}

/// Each value that has one origin (a scalar, a list or an empty map), with the place where it was written.
pub fn origins(values: &Node) -> Vec<(Path, &Node, Option<&Span>)> {
    fn collect<'a>(node: &'a Node, path: &Path, found: &mut Vec<(Path, &'a Node, Option<&'a Span>)>) {
        for (key, child) in node.fields() {
            let span = if child.is_container() { node.key_span(key) } else { child.span() };
            match child.fields().next() {
                Some(_) => collect(child, &path.join(key), found),
                None => found.push((path.join(key), child, span.or(child.span()))),
            }
        }
    }
    let mut found = Vec::new();
    collect(values, &Path::root(), &mut found);
    found
}
