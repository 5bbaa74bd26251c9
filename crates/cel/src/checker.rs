//! Gives every node of an expression its type, and refuses what the server's compiler refuses.

mod constants;
mod hints;
mod infer;

use infer::{Inference, most_general};
use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::KubeVersion;

use super::escape::{escape, is_reserved, unescape};
use super::parser::Parsed;
use super::syntax::{Access, Bind, Call, Element, Expr, Fold, Kind, Literal, Loop, Select};
use super::types::{self, ShapeRef, Simple, Type};
use super::{Environment, Error, Need, OldSelf, Output};

type Result<T> = std::result::Result<T, Error>;

pub struct Findings<'s> {
    /// By [`Expr::id`].
    pub types: Vec<Type<'s>>,
    pub needs: Vec<Need>,
    pub uses_old_self: bool,
}

pub fn check<'s>(parsed: &mut Parsed, environment: Environment<'s>) -> Result<Findings<'s>> {
    let expr = &mut parsed.expr;
    let this = environment.shape.map_or(Some(Type::Dyn), Type::of).ok_or_else(|| hints::untyped_self(expr))?;
    let old = match environment.old_self {
        OldSelf::Undeclared => None,
        OldSelf::Plain => Some(this.clone()),
        OldSelf::Optional => Some(this.clone().optional()),
    };
    let mut checker = Checker {
        inference: Inference::default(),
        scope: [("self".into(), this)].into_iter().chain(old.map(|old| ("oldSelf".into(), old))).collect(),
        findings: Findings {
            types: vec![Type::Dyn; parsed.node_count],
            needs: std::mem::take(&mut parsed.needs),
            uses_old_self: false,
        },
    };
    checker.check(expr)?;

    let Checker { inference, mut findings, .. } = checker;
    for ty in &mut findings.types {
        *ty = inference.finish(ty);
        inference.settle();
    }
    let (found, wanted) =
        (&findings.types[expr.id], if environment.output == Output::Bool { Type::BOOL } else { Type::STRING });
    if *found != wanted && (environment.shape.is_some() || *found != Type::Dyn) {
        return Err(hints::wrong_output(expr, found, &wanted));
    }
    constants::check(expr, &findings.types, environment.server)?;
    Ok(findings)
}

struct Checker<'s> {
    inference: Inference<'s>,
    /// The variables, innermost last.
    scope: Vec<(Text, Type<'s>)>,
    findings: Findings<'s>,
}

impl<'s> Checker<'s> {
    fn check(&mut self, expr: &mut Expr) -> Result<Type<'s>> {
        let ty = match &mut expr.kind {
            Kind::Literal(literal) => Ok(literal_type(literal)),
            Kind::Name(name) => self.name(name).ok_or_else(|| hints::undeclared(name, &expr.range, &self.scope)),
            Kind::Select(select) => self.select(select),
            Kind::Call(call) => self.call(call),
            Kind::Logic { terms, .. } => {
                terms.iter_mut().try_for_each(|term| self.condition(term)).map(|()| Type::BOOL)
            }
            Kind::Conditional(parts) => self.conditional(parts),
            Kind::List(items) => self.list(items),
            Kind::Map(entries) => self.map(entries),
            Kind::Loop(each) => self.each(each),
            Kind::Bind(bind) => self.bind(bind),
        };
        self.record(expr, ty)
    }

    fn record(&mut self, expr: &Expr, ty: Result<Type<'s>>) -> Result<Type<'s>> {
        let resolved = ty.as_ref().map(|ty| self.inference.resolve(ty)).ok();
        if !self.inference.settle() {
            return Err(Error::limit(expr.range.clone(), "the type of this expression is too complex".into()));
        }
        self.findings.types[expr.id] = resolved.unwrap_or(Type::Dyn);
        ty
    }

    fn resolved(&mut self, expr: &mut Expr) -> Result<Type<'s>> {
        self.check(expr).map(|_| self.findings.types[expr.id].clone())
    }

    fn expect(&mut self, expr: &mut Expr, wanted: &Type<'s>) -> Result<()> {
        let found = self.check(expr)?;
        if self.inference.unify(&found, wanted) {
            return Ok(());
        }
        Err(hints::mismatch(expr, &self.inference.finish(&found), &self.inference.finish(wanted)))
    }

    fn condition(&mut self, expr: &mut Expr) -> Result<()> {
        self.expect(expr, &Type::BOOL)
    }

    fn name(&mut self, name: &str) -> Option<Type<'s>> {
        self.findings.uses_old_self |= name == "oldSelf";
        let variable = self.scope.iter().rfind(|(known, _)| known == name).map(|(_, ty)| ty.clone());
        variable.or_else(|| types::named(name).map(|_| Type::Simple(Simple::Type)))
    }

    fn select(&mut self, select: &mut Select) -> Result<Type<'s>> {
        let operand = self.resolved(&mut select.operand)?;
        let (container, chained) =
            if let Type::Optional(inner) = &operand { (&**inner, true) } else { (&operand, false) };
        let field = match container {
            Type::Map(_, value) => (**value).clone(),
            Type::Object(object) => self.field(object.0, select)?,
            Type::Dyn | Type::Variable(_) => {
                self.inference.unify(&Type::Dyn, container);
                Type::Dyn
            }
            other => return Err(hints::no_fields(select, other)),
        };
        Ok(match select.access {
            Access::Presence => Type::BOOL,
            Access::Value if !chained => field,
            Access::Value | Access::Optional => field.optional(),
        })
    }

    fn field(&mut self, object: ShapeRef<'s>, select: &Select) -> Result<Type<'s>> {
        let (identifier, property) = (&select.field, unescape(&select.field));
        let well_spelt = !identifier.contains("__") || escape(&property).as_deref() == Some(identifier);
        let ty = object.property(&property).filter(|_| well_spelt).and_then(Type::of);
        if ty.is_some() && is_reserved(identifier) {
            let feature = format!("the reserved word `{identifier}` as a field name");
            let fix = Some(format!("write `__{identifier}__`, which every version accepts"));
            self.findings.needs.push(Need { fix, ..Need::new(32, feature, select.field_range.clone()) });
        }
        ty.ok_or_else(|| hints::undefined_field(select, object))
    }

    fn call(&mut self, call: &mut Call) -> Result<Type<'s>> {
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for argument in &mut call.arguments {
            arguments.push(self.check(argument)?);
        }
        self.choose_overloads(call, &arguments)
    }

    fn choose_overloads(&mut self, call: &mut Call, arguments: &[Type<'s>]) -> Result<Type<'s>> {
        let (mut result, mut since) = (None, u32::MAX);
        for (position, overload) in call.function.overloads.iter().enumerate() {
            if overload.style != call.style
                || overload.parameters.len() != arguments.len()
                || arguments.iter().zip(&overload.parameters).any(plainly_differ)
            {
                continue;
            }
            let mut fresh = [None, None];
            let parameters: Vec<_> = overload.parameters.iter().map(|ty| self.instantiate(ty, &mut fresh)).collect();
            if self.inference.unify_all(arguments.iter().zip(&parameters)) {
                let returned = self.instantiate(&overload.result, &mut fresh);
                let returned = self.inference.resolve(&returned);
                result = Some(if result.is_none_or(|earlier| earlier == returned) { returned } else { Type::Dyn });
                since = since.min(overload.since);
                call.candidates.push(position);
            }
        }
        let known = || arguments.iter().map(|ty| self.inference.finish(ty)).collect::<Vec<_>>();
        let result = result.ok_or_else(|| hints::no_overload(call, &known()))?;
        if since > KubeVersion::OLDEST.minor {
            self.findings.needs.push(hints::newer_overload(call, &known(), since));
        }
        Ok(result)
    }

    /// A type from a signature, with new variables in place of its `A` and `B`.
    fn instantiate(&mut self, ty: &Type<'s>, fresh: &mut [Option<Type<'s>>; 2]) -> Type<'s> {
        match ty {
            Type::Variable(id) => fresh[*id].get_or_insert_with(|| self.inference.variable()).clone(),
            _ => ty.with_parameters(|parameter| self.instantiate(parameter, fresh)),
        }
    }

    fn conditional(&mut self, [condition, then, otherwise]: &mut [Expr; 3]) -> Result<Type<'s>> {
        self.condition(condition)?;
        let (first, second) = (self.check(then)?, self.check(otherwise)?);
        let common = self.inference.variable();
        if !self.inference.unify_all([(&first, &common), (&second, &common)]) {
            return Err(hints::mismatch(otherwise, &self.inference.finish(&second), &self.inference.finish(&first)));
        }
        Ok(self.inference.resolve(&common))
    }

    fn list(&mut self, items: &mut [Element]) -> Result<Type<'s>> {
        let mut common = None;
        for item in items {
            let ty = self.element(item)?;
            common = Some(self.join(common, ty));
        }
        Ok(common.unwrap_or_else(|| self.inference.variable()).list())
    }

    fn map(&mut self, entries: &mut [(Expr, Element)]) -> Result<Type<'s>> {
        let (mut keys, mut values) = (None, None);
        for (key, value) in entries {
            let (key, value) = (self.check(key)?, self.element(value)?);
            (keys, values) = (Some(self.join(keys, key)), Some(self.join(values, value)));
        }
        let [keys, values] = [keys, values].map(|ty| ty.unwrap_or_else(|| self.inference.variable()));
        Ok(Type::map(keys, values))
    }

    fn element(&mut self, element: &mut Element) -> Result<Type<'s>> {
        if element.optional { self.contents(&mut element.expr) } else { self.check(&mut element.expr) }
    }

    /// The type of what is inside `expr`, which must be an optional.
    fn contents(&mut self, expr: &mut Expr) -> Result<Type<'s>> {
        let inner = self.inference.variable();
        self.expect(expr, &inner.clone().optional())?;
        Ok(self.inference.resolve(&inner))
    }

    fn join(&mut self, earlier: Option<Type<'s>>, next: Type<'s>) -> Type<'s> {
        match earlier {
            None => next,
            Some(earlier) if self.inference.unify(&earlier, &next) => most_general(&earlier, &next).clone(),
            Some(_) => Type::Dyn,
        }
    }

    fn each(&mut self, each: &mut Loop) -> Result<Type<'s>> {
        let (key, value) = match self.resolved(&mut each.range)? {
            Type::List(item) if each.value_variable.is_none() => ((*item).clone(), Type::Dyn),
            Type::List(item) => (Type::INT, (*item).clone()),
            Type::Map(key, value) => ((*key).clone(), (*value).clone()),
            open @ (Type::Dyn | Type::Variable(_)) => {
                self.inference.unify(&Type::Dyn, &open);
                (Type::Dyn, Type::Dyn)
            }
            other => return Err(hints::not_iterable(&each.range, &other)),
        };
        let outer = self.scope.len();
        self.scope.push((each.variable.clone(), key.clone()));
        self.scope.extend(each.value_variable.clone().map(|name| (name, value)));
        each.filter.iter_mut().try_for_each(|filter| self.condition(filter))?;
        let result = match each.fold {
            Fold::All | Fold::Exists | Fold::ExistsOne => self.condition(&mut each.body).map(|()| Type::BOOL),
            Fold::List => self.resolved(&mut each.body).map(Type::list),
            Fold::Map => self.resolved(&mut each.body).map(|value| Type::map(key, value)),
            Fold::Entries => {
                let map = Type::map(self.inference.variable(), self.inference.variable());
                self.expect(&mut each.body, &map).map(|()| self.inference.resolve(&map))
            }
        };
        self.scope.truncate(outer);
        result
    }

    fn bind(&mut self, bind: &mut Bind) -> Result<Type<'s>> {
        let inner = self.contents(&mut bind.optional)?;
        self.scope.push((bind.variable.clone(), inner));
        let result = if bind.flat { self.contents(&mut bind.body) } else { self.resolved(&mut bind.body) };
        self.scope.pop();
        result.map(Type::optional)
    }
}

/// Rules most overloads out before any inference.
fn plainly_differ((argument, parameter): (&Type<'_>, &Type<'_>)) -> bool {
    matches!((argument, parameter), (Type::Simple(a), Type::Simple(b)) if a != b && *a != Simple::Null)
}

fn literal_type(literal: &Literal) -> Type<'static> {
    Type::Simple(match literal {
        Literal::Null => Simple::Null,
        Literal::Bool(_) => Simple::Bool,
        Literal::Int(_) => Simple::Int,
        Literal::Uint(_) => Simple::Uint,
        Literal::Double(_) => Simple::Double,
        Literal::String(_) => Simple::String,
        Literal::Bytes(_) => Simple::Bytes,
    })
}
