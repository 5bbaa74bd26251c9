//! The checks on literals that follow type checking: mixed lists, patterns, conversions and format strings.

use plimsoll_core::go::pattern;
use plimsoll_core::object::KubeVersion;

use crate::library::printf;
use crate::library::printf::FormatPiece;
use crate::syntax::{CallExpr, CollectionItem, Expr, Kind};
use crate::types::CelType;
use crate::{CompileError, eval};

type Result = std::result::Result<(), CompileError>;

pub fn check(expr: &Expr, types: &[CelType<'_>], server: KubeVersion) -> Result {
    Constants { types, server }.visit(expr, false)
}

struct Constants<'t, 's> {
    types: &'t [CelType<'s>],
    server: KubeVersion,
}

impl<'s> Constants<'_, 's> {
    /// Anywhere inside a call of `format`, a literal may mix types.
    fn visit(&self, expr: &Expr, in_format: bool) -> Result {
        let in_format = in_format || matches!(&expr.kind, Kind::Call(call) if call.function.name == "format");
        expr.kind.children().into_iter().try_for_each(|child| self.visit(child, in_format))?;
        match &expr.kind {
            Kind::List(items) if !in_format => self.require_same_type(items.iter().map(|item| self.element(item))),
            Kind::Map(entries) if !in_format => {
                self.require_same_type(entries.iter().map(|(key, _)| (key, &self.types[key.id])))?;
                self.require_same_type(entries.iter().map(|(_, value)| self.element(value)))
            }
            Kind::Call(_) if expr.constant => eval::constant(expr).map_err(|failure| {
                CompileError::typing(&expr.range, format!("this conversion always fails: {failure}"))
            }),
            Kind::Call(call) => self.call(call),
            _ => Ok(()),
        }
    }

    fn element<'e>(&self, element: &'e CollectionItem) -> (&'e Expr, &CelType<'s>) {
        match &self.types[element.expr.id] {
            CelType::Optional(inner) if element.optional => (&element.expr, inner),
            ty => (&element.expr, ty),
        }
    }

    fn require_same_type<'e>(&'e self, mut items: impl Iterator<Item = (&'e Expr, &'e CelType<'s>)>) -> Result {
        let Some((_, first)) = items.next() else { return Ok(()) };
        let lenient = |ty: &CelType<'s>| self.server.minor < 29 && (*ty == CelType::Dyn || *first == CelType::Dyn);
        items.find(|(_, ty)| *ty != first && !lenient(ty)).map_or(Ok(()), |(item, ty)| {
            Err(CompileError::typing(&item.range, format!("a literal cannot mix {first} with another type, here {ty}"))
                .help("convert the items to one type, or wrap each in `dyn(…)`".to_owned()))
        })
    }

    fn call(&self, call: &CallExpr) -> Result {
        match (call.function.name, call.arguments.as_slice()) {
            ("matches" | "find" | "findAll", [_, regex, ..]) => {
                regex.as_string_literal().map_or(Ok(()), pattern::validate).map_err(|error| {
                    CompileError::typing(&regex.range, format!("invalid regular expression: {error}"))
                        .help(error.help().map(str::to_owned))
                })
            }
            ("format", [template, Expr { kind: Kind::List(values), .. }]) => self.format(template, values),
            _ => Ok(()),
        }
    }

    fn format(&self, template: &Expr, values: &[CollectionItem]) -> Result {
        let Some(text) = template.as_string_literal() else { return Ok(()) };
        let pieces =
            printf::parse(text).map_err(|failure| CompileError::typing(&template.range, failure.to_string()))?;
        let verbs: Vec<_> = pieces
            .iter()
            .filter_map(|piece| if let FormatPiece::Clause(verb, _) = piece { Some(*verb) } else { None })
            .collect();
        if verbs.len() != values.len() {
            let message = format!("the format takes {} values, but is given {}", verbs.len(), values.len());
            return Err(CompileError::typing(&template.range, message));
        }
        verbs.into_iter().zip(values).try_for_each(|(verb, value)| self.printable(verb, &value.expr))
    }

    fn printable(&self, verb: char, value: &Expr) -> Result {
        let ty = &self.types[value.id];
        if !printf::accepts(verb, ty) {
            return Err(CompileError::typing(&value.range, format!("`%{verb}` cannot print {ty}")));
        }
        match value.kind {
            Kind::List(_) | Kind::Map(_) => {
                value.kind.children().into_iter().try_for_each(|item| self.printable(verb, item))
            }
            _ => Ok(()),
        }
    }
}
