//! Gives every node of an expression its type, and refuses what the server's compiler refuses.

mod constants;
mod hints;
mod infer;

use infer::{Inference, most_general};
use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::KubeVersion;

use super::escape::{escape, is_reserved, unescape};
use super::parser::Parsed;
use super::syntax::{Bind, CallExpr, CollectionItem, Expr, FieldAccess, Fold, Kind, Literal, Loop, Select};
use super::types::{CelType, ScalarType, ShapeRef};
use super::{CompileError, Environment, OldSelf, RequiredFeature, ResultType, types};

type Result<T> = std::result::Result<T, CompileError>;

pub struct CheckResult<'s> {
    /// By [`Expr::id`].
    pub types: Vec<CelType<'s>>,
    pub required_features: Vec<RequiredFeature>,
    pub uses_old_self: bool,
}

pub fn check<'s>(parsed: &mut Parsed, environment: Environment<'s>) -> Result<CheckResult<'s>> {
    let expr = &parsed.expr;
    let this = environment.shape.map_or(Some(CelType::Dyn), CelType::of).ok_or_else(|| hints::untyped_self(expr))?;
    let old = match environment.old_self {
        OldSelf::Undeclared => None,
        OldSelf::Plain => Some(this.clone()),
        OldSelf::Optional => Some(this.clone().optional()),
    };
    let scope = [("self".into(), this)].into_iter().chain(old.map(|old| ("oldSelf".into(), old))).collect();
    let checked = infer_types(parsed, scope)?;
    let expr = &parsed.expr;
    let (found, wanted) =
        (&checked.types[expr.id], if environment.output == ResultType::Bool { CelType::BOOL } else { CelType::STRING });
    if *found != wanted && (environment.shape.is_some() || *found != CelType::Dyn) {
        return Err(hints::wrong_output(expr, found, &wanted));
    }
    constants::check(expr, &checked.types, environment.server)?;
    Ok(checked)
}

/// Checks an expression of any type, over names whose types are not known.
pub fn check_untyped<'n>(parsed: &mut Parsed, names: impl Iterator<Item = &'n str>) -> Result<()> {
    let checked = infer_types(parsed, names.map(|name| (name.into(), CelType::Dyn)).collect())?;
    // The server knows the types of some, so a literal may mix them with others, as it could on the oldest servers.
    constants::check(&parsed.expr, &checked.types, KubeVersion::OLDEST)
}

fn infer_types<'s>(parsed: &mut Parsed, scope: Vec<(Text, CelType<'s>)>) -> Result<CheckResult<'s>> {
    let mut checker = Checker {
        inference: Inference::default(),
        scope,
        checked: CheckResult {
            types: vec![CelType::Dyn; parsed.node_count],
            required_features: std::mem::take(&mut parsed.required_features),
            uses_old_self: false,
        },
    };
    checker.check(&mut parsed.expr)?;

    let Checker { inference, mut checked, .. } = checker;
    for ty in &mut checked.types {
        *ty = inference.finish(ty);
        inference.finish_node();
    }
    Ok(checked)
}

struct Checker<'s> {
    inference: Inference<'s>,
    /// The variables, innermost last.
    scope: Vec<(Text, CelType<'s>)>,
    checked: CheckResult<'s>,
}

impl<'s> Checker<'s> {
    fn check(&mut self, expr: &mut Expr) -> Result<CelType<'s>> {
        let ty = match &mut expr.kind {
            Kind::Literal(literal) => Ok(literal_type(literal)),
            Kind::Name(name) => self.name(name).ok_or_else(|| hints::undeclared(name, &expr.range, &self.scope)),
            Kind::Select(select) => self.select(select),
            Kind::Call(call) => self.call(call),
            Kind::Logic { terms, .. } => {
                terms.iter_mut().try_for_each(|term| self.condition(term)).map(|()| CelType::BOOL)
            }
            Kind::Conditional(parts) => self.conditional(parts),
            Kind::List(items) => self.list(items),
            Kind::Map(entries) => self.map(entries),
            Kind::Loop(each) => self.each(each),
            Kind::Bind(bind) => self.bind(bind),
        };
        self.record(expr, ty)
    }

    fn record(&mut self, expr: &Expr, ty: Result<CelType<'s>>) -> Result<CelType<'s>> {
        let resolved = ty.as_ref().map(|ty| self.inference.resolve(ty)).ok();
        if !self.inference.finish_node() {
            return Err(CompileError::limit(expr.range.clone(), "the type of this expression is too complex".into()));
        }
        self.checked.types[expr.id] = resolved.unwrap_or(CelType::Dyn);
        ty
    }

    fn resolved(&mut self, expr: &mut Expr) -> Result<CelType<'s>> {
        self.check(expr).map(|_| self.checked.types[expr.id].clone())
    }

    fn expect(&mut self, expr: &mut Expr, wanted: &CelType<'s>) -> Result<()> {
        let found = self.check(expr)?;
        if self.inference.unify(&found, wanted) {
            return Ok(());
        }
        Err(hints::mismatch(expr, &self.inference.finish(&found), &self.inference.finish(wanted)))
    }

    fn condition(&mut self, expr: &mut Expr) -> Result<()> {
        self.expect(expr, &CelType::BOOL)
    }

    fn name(&mut self, name: &str) -> Option<CelType<'s>> {
        self.checked.uses_old_self |= name == "oldSelf";
        let variable = self.scope.iter().rfind(|(known, _)| known == name).map(|(_, ty)| ty.clone());
        variable.or_else(|| types::named(name).map(|_| CelType::Simple(ScalarType::Type)))
    }

    fn select(&mut self, select: &mut Select) -> Result<CelType<'s>> {
        let operand = self.resolved(&mut select.operand)?;
        let (container, chained) =
            if let CelType::Optional(inner) = &operand { (&**inner, true) } else { (&operand, false) };
        let field = match container {
            CelType::Map(_, value) => (**value).clone(),
            CelType::Object(object) => self.field(object.0, select)?,
            CelType::Dyn | CelType::Variable(_) => {
                self.inference.unify(&CelType::Dyn, container);
                CelType::Dyn
            }
            other => return Err(hints::no_fields(select, other)),
        };
        Ok(match select.access {
            FieldAccess::Presence => CelType::BOOL,
            FieldAccess::Value if !chained => field,
            FieldAccess::Value | FieldAccess::Optional => field.optional(),
        })
    }

    fn field(&mut self, object: ShapeRef<'s>, select: &Select) -> Result<CelType<'s>> {
        let (identifier, property) = (&select.field, unescape(&select.field));
        let well_spelt = !identifier.contains("__") || escape(&property).as_deref() == Some(identifier);
        let ty = object.property(&property).filter(|_| well_spelt).and_then(CelType::of);
        if ty.is_some() && is_reserved(identifier) {
            let feature = format!("the reserved word `{identifier}` as a field name");
            let fix = Some(format!("write `__{identifier}__`, which every version accepts"));
            self.checked
                .required_features
                .push(RequiredFeature { fix, ..RequiredFeature::new(32, feature, select.field_range.clone()) });
        }
        ty.ok_or_else(|| hints::undefined_field(select, object))
    }

    fn call(&mut self, call: &mut CallExpr) -> Result<CelType<'s>> {
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for argument in &mut call.arguments {
            arguments.push(self.check(argument)?);
        }
        self.choose_overloads(call, &arguments)
    }

    fn choose_overloads(&mut self, call: &mut CallExpr, arguments: &[CelType<'s>]) -> Result<CelType<'s>> {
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
                result = Some(if result.is_none_or(|earlier| earlier == returned) { returned } else { CelType::Dyn });
                since = since.min(overload.since);
                call.candidates.push(position);
            }
        }
        let known = || arguments.iter().map(|ty| self.inference.finish(ty)).collect::<Vec<_>>();
        let result = result.ok_or_else(|| hints::no_overload(call, &known()))?;
        if since > KubeVersion::OLDEST.minor {
            self.checked.required_features.push(hints::newer_overload(call, &known(), since));
        }
        Ok(result)
    }

    /// A type from a signature, with new variables in place of its `A` and `B`.
    fn instantiate(&mut self, ty: &CelType<'s>, fresh: &mut [Option<CelType<'s>>; 2]) -> CelType<'s> {
        match ty {
            CelType::Variable(id) => fresh[*id].get_or_insert_with(|| self.inference.variable()).clone(),
            _ => ty.with_parameters(|parameter| self.instantiate(parameter, fresh)),
        }
    }

    fn conditional(&mut self, [condition, then, otherwise]: &mut [Expr; 3]) -> Result<CelType<'s>> {
        self.condition(condition)?;
        let (first, second) = (self.check(then)?, self.check(otherwise)?);
        let common = self.inference.variable();
        if !self.inference.unify_all([(&first, &common), (&second, &common)]) {
            return Err(hints::mismatch(otherwise, &self.inference.finish(&second), &self.inference.finish(&first)));
        }
        Ok(self.inference.resolve(&common))
    }

    fn list(&mut self, items: &mut [CollectionItem]) -> Result<CelType<'s>> {
        let mut common = None;
        for item in items {
            let ty = self.element(item)?;
            common = Some(self.join(common, ty));
        }
        Ok(common.unwrap_or_else(|| self.inference.variable()).list())
    }

    fn map(&mut self, entries: &mut [(Expr, CollectionItem)]) -> Result<CelType<'s>> {
        let (mut keys, mut values) = (None, None);
        for (key, value) in entries {
            let (key, value) = (self.check(key)?, self.element(value)?);
            (keys, values) = (Some(self.join(keys, key)), Some(self.join(values, value)));
        }
        let [keys, values] = [keys, values].map(|ty| ty.unwrap_or_else(|| self.inference.variable()));
        Ok(CelType::map(keys, values))
    }

    fn element(&mut self, element: &mut CollectionItem) -> Result<CelType<'s>> {
        if element.optional { self.contents(&mut element.expr) } else { self.check(&mut element.expr) }
    }

    /// The type of what is inside `expr`, which must be an optional.
    fn contents(&mut self, expr: &mut Expr) -> Result<CelType<'s>> {
        let inner = self.inference.variable();
        self.expect(expr, &inner.clone().optional())?;
        Ok(self.inference.resolve(&inner))
    }

    fn join(&mut self, earlier: Option<CelType<'s>>, next: CelType<'s>) -> CelType<'s> {
        match earlier {
            None => next,
            Some(earlier) if self.inference.unify(&earlier, &next) => most_general(&earlier, &next).clone(),
            Some(_) => CelType::Dyn,
        }
    }

    fn each(&mut self, each: &mut Loop) -> Result<CelType<'s>> {
        let (key, value) = match self.resolved(&mut each.range)? {
            CelType::List(item) if each.value_variable.is_none() => ((*item).clone(), CelType::Dyn),
            CelType::List(item) => (CelType::INT, (*item).clone()),
            CelType::Map(key, value) => ((*key).clone(), (*value).clone()),
            open @ (CelType::Dyn | CelType::Variable(_)) => {
                self.inference.unify(&CelType::Dyn, &open);
                (CelType::Dyn, CelType::Dyn)
            }
            other => return Err(hints::not_iterable(&each.range, &other)),
        };
        let outer = self.scope.len();
        self.scope.push((each.variable.clone(), key.clone()));
        self.scope.extend(each.value_variable.clone().map(|name| (name, value)));
        each.filter.iter_mut().try_for_each(|filter| self.condition(filter))?;
        let result = match each.fold {
            Fold::All | Fold::Exists | Fold::ExistsOne => self.condition(&mut each.body).map(|()| CelType::BOOL),
            Fold::List => self.resolved(&mut each.body).map(CelType::list),
            Fold::Map => self.resolved(&mut each.body).map(|value| CelType::map(key, value)),
            Fold::Entries => {
                let map = CelType::map(self.inference.variable(), self.inference.variable());
                self.expect(&mut each.body, &map).map(|()| self.inference.resolve(&map))
            }
        };
        self.scope.truncate(outer);
        result
    }

    fn bind(&mut self, bind: &mut Bind) -> Result<CelType<'s>> {
        let inner = self.contents(&mut bind.optional)?;
        self.scope.push((bind.variable.clone(), inner));
        let result = if bind.flat { self.contents(&mut bind.body) } else { self.resolved(&mut bind.body) };
        self.scope.pop();
        result.map(CelType::optional)
    }
}

/// Rules most overloads out before any inference.
fn plainly_differ((argument, parameter): (&CelType<'_>, &CelType<'_>)) -> bool {
    matches!((argument, parameter), (CelType::Simple(a), CelType::Simple(b)) if a != b && *a != ScalarType::Null)
}

fn literal_type(literal: &Literal) -> CelType<'static> {
    CelType::Simple(match literal {
        Literal::Null => ScalarType::Null,
        Literal::Bool(_) => ScalarType::Bool,
        Literal::Int(_) => ScalarType::Int,
        Literal::Uint(_) => ScalarType::Uint,
        Literal::Double(_) => ScalarType::Double,
        Literal::String(_) => ScalarType::String,
        Literal::Bytes(_) => ScalarType::Bytes,
    })
}
