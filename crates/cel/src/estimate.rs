//! The most that an expression can cost, to the unit as each version of the server estimates it.

mod schema_path;

use plimsoll_core::object::KubeVersion;
use schema_path::{SchemaPath, SchemaPaths, SchemaStep};

use super::cost;
use super::cost::{Bounds, CostFormula, Size};
use super::syntax::{Bind, CallExpr, CallStyle, Expr, FieldAccess, Fold, Kind, Literal, Loop, Select};
use super::types::{CelType, ScalarType, ShapeRef};

pub const LIST_COST: u64 = 10;
pub const MAP_COST: u64 = 30;
/// What the server assumes of a named format when it compares two.
const FORMAT_SIZE: u64 = 64;

pub fn estimate<'e>(expr: &'e Expr, types: &'e [CelType<'e>], shape: Option<ShapeRef<'e>>, server: KubeVersion) -> u64 {
    Estimator { types, paths: SchemaPaths::new(shape, server), scope: Vec::new(), minor: server.minor }.visit(expr).cost
}

/// A cost, and what is known of the value's size.
#[derive(Clone, Copy, Default)]
struct Estimate {
    cost: u64,
    /// The size comes from the first of these that knows it: this field, the schema at `path`, the type, `inherited`.
    size: Option<Size>,
    path: SchemaPath,
    inherited: Option<Size>,
    /// For a list or a map that the expression builds.
    entries: Option<Entries>,
}

#[derive(Clone, Copy)]
struct Entries {
    key: Size,
    value: Size,
}

impl Entries {
    fn either(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        a.zip(b).map(|(a, b)| Self { key: a.key.either(b.key), value: a.value.either(b.value) })
    }
}

#[derive(Clone, Copy)]
enum Variable {
    Known(Estimate),
    /// Up to 1.32, each use of a loop variable extends the path of the range anew.
    Within(SchemaPath, SchemaStep<'static>),
}

struct Estimator<'e> {
    types: &'e [CelType<'e>],
    paths: SchemaPaths<'e>,
    scope: Vec<(&'e str, Variable)>,
    minor: u32,
}

fn total(costs: impl IntoIterator<Item = u64>) -> u64 {
    costs.into_iter().fold(0, u64::saturating_add)
}

impl<'e> Estimator<'e> {
    /// From 1.33, the server looks a size up at once, and carries it through literals, loops and `dyn`.
    fn tracks_sizes(&self) -> bool {
        self.minor >= 33
    }

    fn known_size(&self, expr: &Expr, estimate: &Estimate) -> Option<Size> {
        let is_scalar = || self.is_scalar(&self.types[expr.id]).then_some(Size::exactly(1));
        estimate.size.or_else(|| self.paths.size(estimate.path)).or_else(is_scalar).or(estimate.inherited)
    }

    fn size(&self, expr: &Expr, estimate: &Estimate) -> Size {
        self.known_size(expr, estimate).unwrap_or(Size::UNKNOWN)
    }

    fn is_scalar(&self, ty: &CelType<'_>) -> bool {
        use ScalarType::{Bool, Double, Duration, Int, Timestamp, Uint};
        match ty {
            CelType::Optional(inner) => self.tracks_sizes() && self.is_scalar(inner),
            _ => matches!(ty, CelType::Simple(Bool | Int | Uint | Double | Duration | Timestamp)),
        }
    }

    fn operand(&mut self, expr: &'e Expr) -> Estimate {
        let estimate = self.visit(expr);
        if self.tracks_sizes() { Estimate { size: Some(self.size(expr, &estimate)), ..estimate } } else { estimate }
    }

    fn visit(&mut self, expr: &'e Expr) -> Estimate {
        match &expr.kind {
            Kind::Literal(literal) => {
                let size = match literal {
                    Literal::String(text) if self.minor >= 28 => text.chars().count(),
                    Literal::String(text) => text.len(),
                    Literal::Bytes(bytes) => bytes.len(),
                    _ => 1,
                };
                Estimate { size: Some(Size::exactly(size as u64)), ..Estimate::default() }
            }
            Kind::Name(name) => self.name(name),
            Kind::Select(select) => self.select(select),
            Kind::Call(call) => self.call(expr, call),
            Kind::Logic { terms, .. } => {
                Estimate { cost: total(terms.iter().map(|term| self.visit(term).cost)), ..Estimate::default() }
            }
            Kind::Conditional(parts) => self.conditional(parts),
            Kind::List(items) => self.collection(LIST_COST, items.iter().map(|item| (None, &item.expr))),
            Kind::Map(entries) => {
                self.collection(MAP_COST, entries.iter().map(|(key, value)| (Some(key), &value.expr)))
            }
            Kind::Loop(each) => self.each(each),
            Kind::Bind(bind) => self.bind(bind),
        }
    }

    fn name(&mut self, name: &str) -> Estimate {
        let path = match self.scope.iter().rfind(|(known, _)| *known == name).map(|(_, variable)| *variable) {
            Some(Variable::Known(estimate)) => return Estimate { cost: 1, ..estimate },
            Some(Variable::Within(range, step)) => self.paths.extend(range, step),
            None => self.paths.start(),
        };
        Estimate { cost: 1, path, ..Estimate::default() }
    }

    fn select(&mut self, select: &'e Select) -> Estimate {
        let operand = self.visit(&select.operand);
        let (cost, path) = match select.access {
            FieldAccess::Presence => (if self.minor >= 28 { operand.cost } else { 0 }, SchemaPath::default()),
            FieldAccess::Optional => (operand.cost.saturating_add(1), SchemaPath::default()),
            FieldAccess::Value => {
                let is_charged = matches!(self.types[select.operand.id], CelType::Map(..) | CelType::Object(_));
                let path = self.paths.extend(operand.path, SchemaStep::Field(&select.field));
                (operand.cost.saturating_add(is_charged.into()), path)
            }
        };
        Estimate { cost, path, ..Estimate::default() }
    }

    fn conditional(&mut self, parts: &'e [Expr; 3]) -> Estimate {
        let [condition, then, otherwise] = parts.each_ref().map(|part| self.operand(part));
        Estimate {
            cost: condition.cost.saturating_add(then.cost.max(otherwise.cost)),
            size: Some(self.size(&parts[1], &then).either(self.size(&parts[2], &otherwise))),
            entries: Entries::either(then.entries, otherwise.entries),
            ..Estimate::default()
        }
    }

    fn collection(
        &mut self,
        base: u64,
        entries: impl ExactSizeIterator<Item = (Option<&'e Expr>, &'e Expr)>,
    ) -> Estimate {
        let size = Some(Size::exactly(entries.len() as u64));
        let (mut cost, mut all) = (base, None);
        for (key, value) in entries {
            let [key, value] = [key, Some(value)].map(|part| {
                let estimate = part.map(|part| self.operand(part)).unwrap_or_default();
                cost = cost.saturating_add(estimate.cost);
                estimate.size.unwrap_or(Size::exactly(1))
            });
            all = Entries::either(all.or(Some(Entries { key, value })), Some(Entries { key, value }));
        }
        let all = all.unwrap_or(Entries { key: Size::exactly(0), value: Size::exactly(0) });
        Estimate { cost, size, entries: self.tracks_sizes().then_some(all), ..Estimate::default() }
    }

    fn call(&mut self, expr: &Expr, call: &'e CallExpr) -> Estimate {
        // The receiver is visited last, which matters to paths.
        let receivers = usize::from(call.style == CallStyle::Method);
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for argument in call.arguments[receivers..].iter().chain(&call.arguments[..receivers]) {
            arguments.push(self.operand(argument));
        }
        arguments.rotate_right(receivers);
        let mut estimate = self.costliest_overload(expr, call, &arguments);
        estimate.cost = total(arguments.iter().map(|argument| argument.cost).chain([estimate.cost]));
        estimate
    }

    fn costliest_overload(&mut self, expr: &Expr, call: &CallExpr, arguments: &[Estimate]) -> Estimate {
        let first = arguments.first().copied().unwrap_or_default();
        let mut bounds = self.bounds(call, arguments);
        let mut result = Estimate::default();
        for overload in call.candidates.iter().map(|position| &call.function.overloads[*position]) {
            bounds.parses_second = overload.parameters.get(1) == Some(&CelType::STRING);
            let (mut cost, mut size) = overload.formula.estimate(&bounds);
            match overload.formula {
                CostFormula::Equal if self.minor >= 32 => cost = self.library_equality(call, arguments).unwrap_or(cost),
                CostFormula::Identity if self.tracks_sizes() => (size, result.entries) = (first.size, first.entries),
                CostFormula::JoinLists => result.entries = Entries::either(first.entries, arguments[1].entries),
                CostFormula::IndexList | CostFormula::IndexMap => {
                    result.path = self.paths.extend(first.path, SchemaStep::Element);
                    size = first.entries.map(|entries| entries.value);
                }
                CostFormula::ParseUrl if self.minor < 32 => size = None,
                // In those versions only quantities were charged this way, and 1.29 had no formula for them.
                CostFormula::Read if self.minor < 30 => cost = 1,
                CostFormula::JoinTexts => {}
                _ if self.minor < 26 => size = None,
                _ => {}
            }
            result.cost = result.cost.max(cost);
            result.size = result.size.zip(size).map(|(a, b)| a.either(b)).or(result.size).or(size);
            if self.tracks_sizes() {
                result.size = self.known_size(expr, &result);
            }
        }
        result
    }

    fn bounds(&self, call: &CallExpr, arguments: &[Estimate]) -> Bounds {
        let size = |position: usize| Some(self.size(call.arguments.get(position)?, arguments.get(position)?));
        let item = call.arguments.first().zip(arguments.first()).and_then(|(list, estimate)| {
            let CelType::List(item) = &self.types[list.id] else { return None };
            let is_text = matches!(**item, CelType::Simple(ScalarType::String | ScalarType::Bytes));
            Some((self.paths.item_size(estimate.path).unwrap_or(Size::UNKNOWN), is_text))
        });
        let limit = match call.arguments.get(2).map(|third| &third.kind) {
            Some(Kind::Literal(Literal::Int(limit))) => Some(*limit),
            _ => None,
        };
        Bounds { sizes: [0, 1, 2].map(size), item, limit, parses_second: false }
    }

    /// The cost of `==` on two values of one of Kubernetes' own types.
    fn library_equality(&self, call: &CallExpr, arguments: &[Estimate]) -> Option<u64> {
        let ([left, right], [_, second]) = (call.arguments.as_slice(), arguments) else { return None };
        match &self.types[left.id] {
            ty if *ty != self.types[right.id] => None,
            CelType::Simple(ScalarType::Ip | ScalarType::Cidr | ScalarType::Quantity | ScalarType::Semver) => Some(1),
            CelType::Simple(ScalarType::Format) => Some(cost::read(FORMAT_SIZE)),
            CelType::Simple(ScalarType::Url) => {
                Some(cost::read(second.size.filter(|size| *size != Size::UNKNOWN).map_or(1, |size| size.max)))
            }
            _ => None,
        }
    }

    fn each(&mut self, each: &'e Loop) -> Estimate {
        let range = self.visit(&each.range);
        let outer = self.scope.len();
        self.declare_loop_variables(each, &range);
        let filter = each.filter.as_ref().map_or(0, |filter| self.visit(filter).cost);
        let body = self.operand(&each.body);
        self.scope.truncate(outer);

        // The server expands a loop into operations on an accumulator, and these are their costs.
        let (once, per_item) = match each.fold {
            Fold::All => (1, 3),
            Fold::Exists => (1, 4),
            Fold::ExistsOne => (2, 2),
            Fold::List => (LIST_COST + 1, LIST_COST + 2),
            Fold::Map => (MAP_COST + 1, 3),
            Fold::Entries => (MAP_COST + 1, 2),
        };
        let count = self.size(&each.range, &range);
        let is_test = matches!(each.fold, Fold::All | Fold::Exists | Fold::ExistsOne);
        let items = body.size.filter(|_| each.fold == Fold::List && self.tracks_sizes());
        Estimate {
            cost: total([range.cost, once, count.max.saturating_mul(total([per_item, filter, body.cost]))]),
            size: (self.minor >= 30).then_some(if is_test && self.tracks_sizes() { Size::exactly(1) } else { count }),
            entries: items.map(|item| Entries { key: Size::exactly(1), value: Size::up_to(item.max) }),
            ..Estimate::default()
        }
    }

    fn declare_loop_variables(&mut self, each: &'e Loop, range: &Estimate) {
        let ty = &self.types[each.range.id];
        let first = match (ty, &each.value_variable) {
            (CelType::List(_), None) => SchemaStep::Element,
            (CelType::List(_), Some(_)) => SchemaStep::Index,
            _ => SchemaStep::Key,
        };
        let second = each.value_variable.iter().map(|name| (name, SchemaStep::Element));
        for (name, step) in [(&each.variable, first)].into_iter().chain(second) {
            let variable = if self.tracks_sizes() {
                let inherited =
                    range.entries.map(|all| if let SchemaStep::Element = step { all.value } else { all.key });
                Variable::Known(Estimate {
                    path: self.paths.extend(range.path, step),
                    inherited,
                    ..Estimate::default()
                })
            } else if *ty == CelType::Dyn {
                Variable::Known(Estimate::default())
            } else {
                Variable::Within(range.path, step)
            };
            self.scope.push((name, variable));
        }
    }

    /// The server expands this to a test of the optional, and then a loop over `[]` that binds its value.
    fn bind(&mut self, bind: &'e Bind) -> Estimate {
        let optional = self.visit(&bind.optional).cost;
        let path = if self.tracks_sizes() { SchemaPath::default() } else { self.paths.start() };
        self.scope.push((&bind.variable, Variable::Known(Estimate { path, ..Estimate::default() })));
        let body = self.visit(&bind.body).cost;
        self.scope.pop();
        Estimate { cost: total([optional, optional, LIST_COST + 2, body, (!bind.flat).into()]), ..Estimate::default() }
    }
}
