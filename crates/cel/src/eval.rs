//! Evaluates an expression, and counts its cost as the server does.

use std::collections::HashMap;

use plimsoll_core::object::KubeVersion;

use super::activation::FieldReads;
use super::cost::CostFormula;
use super::cost_tracker::CostTracker;
use super::estimate::{LIST_COST, MAP_COST};
use super::library::Arguments;
use super::syntax::{Bind, CallExpr, CollectionItem, Expr, FieldAccess, Fold, Kind, Loop, Select};
use super::value::{CelValue, EvalResult, MapBuilder};
use super::{Bindings, Evaluation, Failure, OldSelf, Program, types};

pub fn evaluate<'a>(program: &'a Program, input: Bindings<'a>) -> Evaluation<CelValue<'a>> {
    let mut evaluator = Evaluator::new(input.server);
    evaluator.scope.push(("self", CelValue::of(input.new, input.shape)));
    let old = || input.old.map(|old| CelValue::of(old, input.shape));
    let old = match program.old_self {
        OldSelf::Undeclared => None,
        OldSelf::Plain => old(),
        OldSelf::Optional => Some(old().transpose().map(CelValue::optional)),
    };
    evaluator.scope.extend(old.map(|old| ("oldSelf", old)));
    let result = evaluator.eval(&program.expr);
    Evaluation { result, usage: evaluator.tracker.usage() }
}

/// Evaluates over these names, and notes which fields the expression asks for.
pub fn evaluate_in<'a>(
    program: &'a Program,
    scope: Vec<(&'a str, EvalResult<'a>)>,
    server: KubeVersion,
) -> (Evaluation<CelValue<'a>>, FieldReads) {
    let mut evaluator = Evaluator { scope, reads: Some(FieldReads::default()), ..Evaluator::new(server) };
    let result = evaluator.eval(&program.expr);
    (Evaluation { result, usage: evaluator.tracker.usage() }, evaluator.reads.unwrap_or_default())
}

/// Whether an expression that has no variables gives a value.
pub fn constant(expr: &Expr) -> Result<(), Failure> {
    Evaluator::new(KubeVersion::NEWEST).eval(expr).map(drop)
}

struct Evaluator<'a> {
    /// The variables, innermost last. One that cannot be read fails only where it is used.
    scope: Vec<(&'a str, EvalResult<'a>)>,
    constants: HashMap<usize, EvalResult<'a>>,
    tracker: CostTracker,
    reads: Option<FieldReads>,
    server: KubeVersion,
}

/// Collects the terms of `&&` or `||`. An error counts only if no term decides the result.
struct Logic {
    decisive: bool,
    result: Result<bool, Failure>,
}

impl Logic {
    fn new(decisive: bool) -> Self {
        Self { decisive, result: Ok(!decisive) }
    }

    fn is_decided(&self) -> bool {
        self.result.as_ref().map_or_else(Failure::is_limit, |result| *result == self.decisive)
    }

    fn add(&mut self, term: EvalResult<'_>) {
        match term.and_then(|value| value.as_bool()) {
            Ok(value) if value != self.decisive => {}
            Err(failure) if self.result.is_err() && !failure.is_limit() => {}
            result => self.result = result,
        }
    }
}

type Variables<'a, 'r> = Box<dyn Iterator<Item = (EvalResult<'a>, EvalResult<'a>)> + 'r>;

impl<'a> Evaluator<'a> {
    fn new(server: KubeVersion) -> Self {
        Self { scope: Vec::new(), constants: HashMap::new(), tracker: CostTracker::default(), reads: None, server }
    }

    /// Whatever takes the value may read all of it, even where the server charges one unit or none.
    fn eval(&mut self, expr: &'a Expr) -> EvalResult<'a> {
        let value = self.folded(expr);
        self.tracker.read(value.as_ref().map_or(0, CelValue::bytes)).and(value)
    }

    fn folded(&mut self, expr: &'a Expr) -> EvalResult<'a> {
        if !expr.constant || matches!(expr.kind, Kind::Literal(_)) {
            return self.compute(expr);
        }
        if let Some(known) = self.constants.get(&expr.id) {
            return known.clone();
        }
        let cost = self.tracker.cost.replace(0);
        let value = self.compute(expr);
        self.tracker.cost.set(cost);
        self.constants.insert(expr.id, value.clone());
        value
    }

    fn compute(&mut self, expr: &'a Expr) -> EvalResult<'a> {
        match &expr.kind {
            Kind::Literal(literal) => Ok(literal.into()),
            Kind::Name(name) => self.name(name),
            Kind::Select(select) => self.select(select),
            Kind::Call(call) => self.call(call),
            Kind::Logic { decisive, terms } => self.logic(*decisive, terms),
            Kind::Conditional(parts) => self.conditional(parts),
            Kind::List(items) => self.list(items),
            Kind::Map(entries) => self.map(entries),
            Kind::Loop(each) => self.each(each),
            Kind::Bind(bind) => self.bind(bind),
        }
    }

    fn name(&self, name: &str) -> EvalResult<'a> {
        match self.scope.iter().rfind(|(known, _)| *known == name) {
            Some((_, value)) => self.tracker.charge(1).and_then(|()| value.clone()),
            None => {
                types::named(name).map(CelValue::Type).ok_or_else(|| Failure::new(format!("`{name}` has no value")))
            }
        }
    }

    /// Evaluates the operand of a field access or an index. A chain of them costs one unit at its start, unless it
    /// starts with a variable, which was charged that unit already.
    fn container(&mut self, expr: &'a Expr) -> EvalResult<'a> {
        self.tracker.charge((!is_access(expr)).into())?;
        self.eval(expr)
    }

    fn select(&mut self, select: &'a Select) -> EvalResult<'a> {
        let (operand, field) = (self.container(&select.operand)?, CelValue::String(select.field.clone()));
        self.reads.iter_mut().for_each(|reads| reads.add(&operand, &field));
        match select.access {
            FieldAccess::Value => self.charge_access(operand.required_member(&field)),
            FieldAccess::Optional => self.charge_access(operand.optional_member(&field)),
            FieldAccess::Presence => Ok(operand.optional_member(&field)?.as_optional()?.is_some().into()),
        }
    }

    /// An optional field or index that is absent costs nothing.
    fn charge_access(&self, member: EvalResult<'a>) -> EvalResult<'a> {
        self.tracker.charge((!matches!(member, Ok(CelValue::Optional(None)))).into()).and(member)
    }

    fn logic(&mut self, decisive: bool, terms: &'a [Expr]) -> EvalResult<'a> {
        let mut logic = Logic::new(decisive);
        for term in terms {
            logic.add(self.eval(term));
            if logic.is_decided() {
                break;
            }
        }
        logic.result.map(CelValue::Bool)
    }

    fn conditional(&mut self, [condition, then, otherwise]: &'a [Expr; 3]) -> EvalResult<'a> {
        let branch = if self.eval(condition)?.as_bool()? { then } else { otherwise };
        let value = self.eval(branch);
        self.discount_access(branch);
        value
    }

    /// As a branch or an index, a variable with its fields costs one unit less.
    fn discount_access(&self, expr: &Expr) {
        if is_access(expr) && !matches!(expr.kind, Kind::Conditional(_)) {
            self.tracker.cost.set(self.tracker.cost.get().saturating_sub(1));
        }
    }

    fn element(&mut self, element: &'a CollectionItem) -> Result<Option<CelValue<'a>>, Failure> {
        self.tracker.reserve::<CelValue<'_>>(1)?;
        let value = self.eval(&element.expr)?;
        if element.optional { value.as_optional().map(|inner| inner.cloned()) } else { Ok(Some(value)) }
    }

    fn list(&mut self, items: &'a [CollectionItem]) -> EvalResult<'a> {
        self.tracker.charge(LIST_COST)?;
        items.iter().filter_map(|item| self.element(item).transpose()).collect()
    }

    fn map(&mut self, entries: &'a [(Expr, CollectionItem)]) -> EvalResult<'a> {
        self.tracker.charge(MAP_COST)?;
        let mut map = MapBuilder::default();
        for (key, value) in entries {
            if let (key, Some(value)) = (self.eval(key)?, self.element(value)?) {
                map.insert(key, value)?;
            }
        }
        Ok(map.finish())
    }

    fn call(&mut self, call: &'a CallExpr) -> EvalResult<'a> {
        let mut values = Vec::with_capacity(call.arguments.len());
        for argument in &call.arguments {
            let value = match (call.function.is_index(), values.as_slice()) {
                (true, []) => self.container(argument),
                (true, _) => self.eval(argument).inspect(|_| self.discount_access(argument)),
                // The result will not depend on it.
                (_, [CelValue::Optional(Some(_))]) if call.function.is_fallback() => Ok(CelValue::Optional(None)),
                _ => self.eval(argument),
            };
            values.push(value?);
        }
        if let (Some(reads), [container, key]) = (self.reads.as_mut().filter(|_| call.function.is_index()), &values[..])
        {
            reads.add(container, key);
        }
        self.apply(call, &values)
    }

    fn apply(&self, call: &CallExpr, values: &[CelValue<'a>]) -> EvalResult<'a> {
        let overload = call.function.dispatch(call, values)?;
        let arguments = Arguments { values, tracker: &self.tracker, server: self.server };
        let run = || (overload.run)(&arguments);
        match overload.formula {
            _ if call.function.is_index() => self.charge_access(run()),
            // The server turns a constant list into a set, and charges nothing for a look-up.
            CostFormula::Membership if call.arguments.last().is_some_and(|list| list.constant) => run(),
            // It has no formula for a call whose overload is chosen as it runs.
            CostFormula::Compare
            | CostFormula::JoinTexts
            | CostFormula::Membership
            | CostFormula::Encode
            | CostFormula::Decode
                if call.candidates.len() > 1 =>
            {
                self.tracker.charge(1).and_then(|()| run())
            }
            // This one is charged by its result.
            CostFormula::Join => {
                let joined = run()?;
                self.tracker
                    .charge(CostFormula::Join.actual(std::slice::from_ref(&joined), &self.tracker)?)
                    .map(|()| joined)
            }
            // Charging first keeps a call that is over the limit from running at all.
            formula => self.tracker.charge(formula.actual(values, &self.tracker)?).and_then(|()| run()),
        }
    }

    fn each(&mut self, each: &'a Loop) -> EvalResult<'a> {
        let range = self.eval(&each.range)?;
        let variables: Variables<'a, '_> = match &range {
            CelValue::List(list) if each.value_variable.is_none() => {
                Box::new(list.iter().map(|item| (item, Ok(CelValue::Null))))
            }
            CelValue::List(list) => Box::new((0..).map(|index| Ok(CelValue::Int(index))).zip(list.iter())),
            CelValue::Map(map) => Box::new(map.entries().map(|(key, value)| (Ok(key), value))),
            other => return Err(other.unexpected("a list or a map")),
        };
        let result = match each.fold {
            Fold::All | Fold::Exists => self.quantify(each, variables),
            Fold::ExistsOne | Fold::List | Fold::Map | Fold::Entries => self.gather(each, variables),
        };
        self.tracker.charge(1).and(result)
    }

    /// The body's value for one item, unless the filter drops it.
    fn iteration(&mut self, each: &'a Loop, (key, value): (EvalResult<'a>, EvalResult<'a>)) -> Option<EvalResult<'a>> {
        let outer = self.scope.len();
        self.scope.push((&each.variable, key));
        self.scope.extend(each.value_variable.as_deref().map(|name| (name, value)));
        let kept = self
            .tracker
            .work(1)
            .and_then(|()| each.filter.as_ref().map_or(Ok(true), |filter| self.eval(filter)?.as_bool()));
        let result = kept.and_then(|kept| kept.then(|| self.eval(&each.body)).transpose()).transpose();
        self.scope.truncate(outer);
        result
    }

    fn quantify(&mut self, each: &'a Loop, variables: Variables<'a, '_>) -> EvalResult<'a> {
        let mut logic = Logic::new(each.fold == Fold::Exists);
        for item in variables {
            self.tracker.charge(if logic.decisive { 3 } else { 2 })?;
            if logic.is_decided() {
                break;
            }
            self.tracker.charge(1)?;
            self.iteration(each, item).into_iter().for_each(|term| logic.add(term));
        }
        logic.result.map(CelValue::Bool)
    }

    fn gather(&mut self, each: &'a Loop, variables: Variables<'a, '_>) -> EvalResult<'a> {
        let (mut matches, mut list, mut map) = (0, Vec::new(), MapBuilder::default());
        let mut insert = |key, value| {
            if map.insert(key, value)? { Ok(()) } else { Err(Failure::new("the loop gives the same key twice")) }
        };
        for (key, value) in variables {
            let Some(result) = self.iteration(each, (key.clone(), value)).transpose()? else { continue };
            let cost = match (each.fold, result) {
                (Fold::List, item) => {
                    list.push(item);
                    if each.body.constant { 2 } else { LIST_COST + 2 }
                }
                (Fold::Map, value) => insert(key?, value).map(|()| 3)?,
                (Fold::Entries, CelValue::Map(entries)) => {
                    self.tracker.reserve::<[CelValue<'_>; 3]>(entries.len())?;
                    entries.entries().try_for_each(|(key, value)| insert(key, value?)).map(|()| 2)?
                }
                (Fold::Entries, other) => return Err(other.unexpected("a map")),
                (_, verdict) => {
                    let found = u64::from(verdict.as_bool()?);
                    matches += found;
                    2 * found
                }
            };
            self.tracker.charge(cost)?;
        }
        match each.fold {
            Fold::List => Ok(list.into_iter().collect()),
            Fold::Map | Fold::Entries => Ok(map.finish()),
            _ => self.tracker.charge(1).map(|()| (matches == 1).into()),
        }
    }

    /// The server evaluates the optional twice: once to test it, and once for its value.
    fn bind(&mut self, bind: &'a Bind) -> EvalResult<'a> {
        let before = self.tracker.cost.get();
        let optional = self.eval(&bind.optional)?;
        let again = self.tracker.cost.get().saturating_sub(before);
        self.tracker.charge(2)?;
        let Some(inner) = optional.as_optional()? else { return Ok(optional) };
        self.tracker.charge(again + u64::from(!bind.flat))?;
        self.scope.push((&bind.variable, Ok(inner.clone())));
        let result = self.eval(&bind.body);
        self.scope.pop();
        if bind.flat { result } else { result.map(|value| CelValue::optional(Some(value))) }
    }
}

/// Whether the server treats the expression as a variable with fields and indexes applied to it.
fn is_access(expr: &Expr) -> bool {
    match &expr.kind {
        Kind::Name(_) | Kind::Conditional(_) => true,
        Kind::Select(select) => select.access != FieldAccess::Presence,
        Kind::Call(call) => call.function.is_index(),
        _ => false,
    }
}
