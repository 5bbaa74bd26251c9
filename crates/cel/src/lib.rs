//! The Common Expression Language (CEL) as Kubernetes runs it, with the same types, costs and libraries.
//!
//! Start at [`compile`], which runs `parser` and `checker`. `estimate` gives the worst-case cost of the result, and
//! `eval` runs it. An [`Activation`] runs expressions over other names than `self`. Every function is a row in one of
//! the tables that `library` lists. The only thing read from the machine is a named time zone, as in
//! `getHours('Europe/Berlin')`.

mod activation;
mod checker;
mod cost;
mod cost_tracker;
mod error;
mod escape;
mod estimate;
mod eval;
mod lexer;
mod library;
mod parser;
mod syntax;
#[cfg(test)]
mod tests;
mod types;
mod value;

use std::sync::Arc;

pub use activation::Activation;
pub use cost_tracker::CostUsage;
pub use error::{CompileError, ErrorKind, Failure, RequiredFeature};
pub use escape::escape;
use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::KubeVersion;
use plimsoll_core::yaml::Node;
use syntax::Expr;
use types::CelType;
pub use types::{ListKind, SchemaForm, SchemaShape, ShapeRef};
use value::CelValue;

/// How an expression sees the value before an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OldSelf {
    Undeclared,
    Plain,
    Optional,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultType {
    Bool,
    String,
}

/// What an expression is checked against.
#[derive(Clone, Copy)]
pub struct Environment<'s> {
    /// The schema of `self`. Without one, types are checked only as the expression runs.
    pub shape: Option<ShapeRef<'s>>,
    pub old_self: OldSelf,
    pub output: ResultType,
    pub server: KubeVersion,
}

/// A well-typed expression, with what a linter wants to know about it.
pub struct Checked<'s> {
    pub program: Program,
    /// What it uses that not every server has. Nothing here has been compared with [`Environment::server`].
    pub required_features: Vec<RequiredFeature>,
    shape: Option<ShapeRef<'s>>,
    /// By [`Expr::id`].
    types: Vec<CelType<'s>>,
}

pub fn compile<'s>(source: &str, environment: Environment<'s>) -> Result<Checked<'s>, CompileError> {
    let mut parsed = parser::parse(source)?;
    let findings = checker::check(&mut parsed, environment)?;
    let program = Program {
        expr: Arc::new(parsed.expr),
        old_self: if findings.uses_old_self { environment.old_self } else { OldSelf::Undeclared },
    };
    Ok(Checked {
        program,
        required_features: findings.required_features,
        shape: environment.shape,
        types: findings.types,
    })
}

impl Checked<'_> {
    /// The most that one evaluation can cost, as `server` estimates it.
    pub fn estimated_cost(&self, server: KubeVersion) -> u64 {
        estimate::estimate(&self.program.expr, &self.types, self.shape, server)
    }
}

/// An expression that is ready to run.
#[derive(Clone, Debug)]
pub struct Program {
    expr: Arc<Expr>,
    old_self: OldSelf,
}

/// The values of `self` and `oldSelf`, and how to read them.
#[derive(Clone, Copy)]
pub struct Bindings<'a> {
    pub new: &'a Node,
    pub old: Option<&'a Node>,
    pub shape: Option<ShapeRef<'a>>,
    pub server: KubeVersion,
}

/// The result of an evaluation, and what it took.
pub struct Evaluation<T> {
    pub result: Result<T, Failure>,
    pub usage: CostUsage,
}

impl Program {
    /// Compiles a condition on an object whose schema is not known.
    pub fn dynamic(source: &str) -> Result<Self, CompileError> {
        let environment = Environment {
            shape: None,
            old_self: OldSelf::Undeclared,
            output: ResultType::Bool,
            server: KubeVersion::NEWEST,
        };
        compile(source, environment).map(|checked| checked.program)
    }

    /// Runs a [`Program::dynamic`] condition with `object` as `self`.
    pub fn holds(&self, object: &Node) -> Result<bool, Failure> {
        self.evaluate(object).result
    }

    /// Like [`Program::holds`], for a caller that counts what it takes.
    pub fn evaluate(&self, object: &Node) -> Evaluation<bool> {
        self.condition(Bindings { new: object, old: None, shape: None, server: KubeVersion::NEWEST })
    }

    /// [`OldSelf::Undeclared`] if the expression does not mention it.
    pub fn old_self(&self) -> OldSelf {
        self.old_self
    }

    pub fn condition(&self, input: Bindings<'_>) -> Evaluation<bool> {
        self.run(input, |value| value.as_bool())
    }

    pub fn text(&self, input: Bindings<'_>) -> Evaluation<Text> {
        self.run(input, |value| value.as_text().cloned())
    }

    fn run<T>(&self, input: Bindings<'_>, extract: impl Fn(CelValue<'_>) -> Result<T, Failure>) -> Evaluation<T> {
        let Evaluation { result, usage } = eval::evaluate(self, input);
        Evaluation { result: result.and_then(extract), usage }
    }
}
