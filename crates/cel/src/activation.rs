//! Runs expressions over names that the caller declares, as an admission policy does with `object` and `params`.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Path, Text};
use plimsoll_core::object::KubeVersion;
use plimsoll_core::yaml::{Map, Node};

use super::value::{CelMap, CelValue, EvalResult};
use super::{CompileError, CostUsage, Evaluation, Failure, OldSelf, Program, checker, eval, parser};

/// The name under which expressions see the results of [`Activation::define`].
const VARIABLES: &str = "variables";

impl Program {
    /// Compiles an expression of any type, over `variables` and these names. Their types are known only as it runs.
    pub fn over(source: &str, names: &[&str]) -> Result<Self, CompileError> {
        let mut parsed = parser::parse(source)?;
        checker::check_untyped(&mut parsed, names.iter().copied().chain([VARIABLES]))?;
        Ok(Self { expr: Arc::new(parsed.expr), old_self: OldSelf::Undeclared })
    }
}

/// The values of the names that [`Program::over`] was given. All its evaluations share one object's budget.
pub struct Activation<'a> {
    inputs: Vec<(&'a str, EvalResult<'a>)>,
    variables: Vec<(Text, EvalResult<'a>)>,
    server: KubeVersion,
    usage: CostUsage,
    reads: FieldReads,
}

/// For each map of the inputs, by its address: the key that was last asked of it, and when.
#[derive(Default)]
pub struct FieldReads {
    last: HashMap<usize, (usize, Text)>,
    count: usize,
}

impl FieldReads {
    pub fn add(&mut self, container: &CelValue<'_>, key: &CelValue<'_>) {
        let container = if let CelValue::Optional(Some(inner)) = container { &**inner } else { container };
        if let (CelValue::Map(map), CelValue::String(key)) = (container, key)
            && let CelMap::Data(fields, _) = **map
        {
            self.count += 1;
            self.last.insert(address(fields), (self.count, key.clone()));
        }
    }
}

fn address(map: &Map) -> usize {
    std::ptr::from_ref(map).addr()
}

impl<'a> Activation<'a> {
    pub fn new(inputs: impl IntoIterator<Item = (&'a str, &'a Node)>, server: KubeVersion) -> Self {
        let inputs = inputs.into_iter().map(|(name, node)| (name, CelValue::of(node, None))).collect();
        Self { inputs, variables: Vec::new(), server, usage: CostUsage::default(), reads: FieldReads::default() }
    }

    /// Makes the program's result `variables.NAME`. If it fails, so does only an expression that reads it.
    pub fn define(&mut self, name: &str, program: &'a Program) {
        // The server evaluates a variable when it is first read, and charges nothing for one that is not.
        let cost = self.usage.cost;
        let result = self.run(program);
        self.usage.cost = cost;
        self.variables.push((name.into(), result));
    }

    pub fn condition(&mut self, program: &'a Program) -> Result<bool, Failure> {
        self.run(program)?.as_bool()
    }

    /// `None` if the result is not a string.
    pub fn text(&mut self, program: &'a Program) -> Result<Option<Text>, Failure> {
        Ok(self.run(program)?.as_text().ok().cloned())
    }

    /// The field of `input` that the latest expression asked for last. It may be missing. Since `&&` and `all` stop at
    /// the first operand that is false, this is usually what made a condition false.
    pub fn last_read_in(&self, input: &Node) -> Option<Path> {
        let mut latest: Option<(usize, Path)> = None;
        input.walk(&mut |path, node| {
            let read = node.as_map().and_then(|map| self.reads.last.get(&address(map)));
            if let Some((time, key)) = read.filter(|(time, _)| latest.as_ref().is_none_or(|(best, _)| time > best)) {
                latest = Some((*time, path.join(key)));
            }
        });
        latest.map(|(_, path)| path)
    }

    fn run(&mut self, program: &'a Program) -> EvalResult<'a> {
        self.usage.add_evaluation(Evaluation { result: Ok(()), usage: CostUsage::of_work(self.variables.len()) })?;
        let variables = CelValue::Map(Rc::new(CelMap::Results(self.variables.clone())));
        let scope = self.inputs.iter().cloned().chain([(VARIABLES, Ok(variables))]).collect();
        let (evaluation, reads) = eval::evaluate_in(program, scope, self.server);
        self.reads = reads;
        self.usage.add_evaluation(evaluation)
    }
}
