//! What a package's templates have to do with the values of its dependencies.

use std::collections::HashMap;

use minijinja::{Environment, Value};
use plimsoll_core::diagnostic::{Diagnostics, Path, Text};
use plimsoll_core::object::generated;
use plimsoll_core::yaml::Node;

use super::render_state::{RenderState, Role};
use super::view::{Read, Tree};
use super::{data, error};
use crate::package::dependency::NativeDependency;
use crate::values;

#[derive(Default)]
pub struct PassedDown {
    /// By each dependency's key. There is none for a template that failed.
    pub computed: HashMap<Text, Node>,
    /// The keys of the dependencies that the package's own templates have read.
    pub read: Vec<Path>,
}

impl PassedDown {
    /// Runs the dependency's template of values, if it has one.
    pub(super) fn compute(
        &mut self,
        dependency: &NativeDependency,
        environment: &Environment<'_>,
        state: &RenderState,
        diagnostics: &mut Diagnostics,
    ) {
        let Some(template) = &dependency.declared.values_template else { return };
        let documents = state.run(environment, template, Value::from(()), Role::Manifest);
        let mut found = state.take_diagnostics();
        let computed = found.accept(documents.map_err(|error| error::explain(&error, state)).and_then(values::merged));
        if let Some(computed) = computed {
            computed.walk(&mut |_, node| {
                found.extend(generated::length(node).map(|_| data::misplaced_secret().at(node.span())));
            });
            self.computed.extend((!found.has_errors()).then(|| (dependency.declared.key.clone(), computed)));
        }
        diagnostics.extend(found);
    }

    pub(super) fn note_reads(&mut self, values: &Tree, node: &Node, path: &Path) {
        match values.read(node) {
            None => {}
            Some(Read::Whole) => node.walk(&mut |below, _| self.read.push(path.concat(below))),
            Some(Read::Reached) => {
                self.read.push(path.clone());
                node.fields().for_each(|(key, child)| self.note_reads(values, child, &path.join(key)));
            }
        }
    }
}
