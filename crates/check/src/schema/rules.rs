//! `x-kubernetes-validations`: the CEL rules of a schema.

mod budget;
mod field_path;
mod lint;
mod shape;
#[cfg(test)]
mod tests;
mod validate;

use std::sync::OnceLock;

pub use lint::lint;
use plimsoll_cel as cel;
use plimsoll_cel::{Checked, Environment, OldSelf, Program, ResultType, ShapeRef};
use plimsoll_core::object::KubeVersion;
use plimsoll_core::yaml::Node;
pub use validate::validate;

#[derive(Debug)]
pub struct ValidationRule {
    /// The rule as written, with its positions.
    pub node: Node,
    /// Each is compiled when an object first needs it. If one does not compile, `lint` reports that.
    condition: OnceLock<Option<Program>>,
    message: OnceLock<Option<Program>>,
}

/// The two expressions that a rule can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    Condition,
    Message,
}

impl Part {
    fn key(self) -> &'static str {
        match self {
            Self::Condition => "rule",
            Self::Message => "messageExpression",
        }
    }
}

impl ValidationRule {
    pub fn parse(node: &Node) -> Self {
        Self { node: node.clone(), condition: OnceLock::new(), message: OnceLock::new() }
    }

    /// Empty if the key is not set.
    pub fn text(&self, key: &str) -> &str {
        self.node[key].as_str().unwrap_or_default()
    }

    /// `None` if the rule has no such part.
    fn compile<'s>(
        &self,
        part: Part,
        shape: ShapeRef<'s>,
        server: KubeVersion,
    ) -> Option<Result<Checked<'s>, cel::CompileError>> {
        let is_optional = self.node["optionalOldSelf"].as_bool() == Some(true);
        let environment = Environment {
            shape: Some(shape),
            old_self: if is_optional { OldSelf::Optional } else { OldSelf::Plain },
            output: if part == Part::Condition { ResultType::Bool } else { ResultType::String },
            server,
        };
        let source = self.text(part.key());
        (!source.trim().is_empty()).then(|| cel::compile(source, environment))
    }

    fn program(&self, part: Part, shape: ShapeRef<'_>, server: KubeVersion) -> Option<&Program> {
        let cell = if part == Part::Condition { &self.condition } else { &self.message };
        cell.get_or_init(|| Some(self.compile(part, shape, server)?.ok()?.program)).as_ref()
    }
}
