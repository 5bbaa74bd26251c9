//! Sketches the templates of a Jinja package: it goes through every branch, and through each loop once.

use std::collections::BTreeMap;

use minijinja::machinery;
use minijinja::machinery::ast::{BinOpKind, CallArg, Expr, Stmt};
use plimsoll_core::diagnostic::{Diagnostics, Text};
use plimsoll_gotemplate::{Sketch, Sketchbook};

use super::instrument::Templates;
use crate::package::Native;

const MAX_RUNNING: usize = 8;

type Scope = BTreeMap<Text, Sketch>;

/// What each template of objects prints, given `values`. One with a syntax error is left out.
pub fn sketch(package: &Native, values: &Sketch, book: &mut Sketchbook) -> Vec<String> {
    let templates = Templates::load(&package.files, &mut Diagnostics::new());
    let mut walker = Walker { templates: &templates, book, values, running: 0 };
    let run = || templates.manifests().map(|template| walker.template(&template.name, &mut Scope::new())).collect();
    stacker::maybe_grow(super::STACK_BYTES, super::STACK_BYTES, run)
}

struct Walker<'a> {
    templates: &'a Templates,
    book: &'a mut Sketchbook,
    values: &'a Sketch,
    running: usize,
}

impl Walker<'_> {
    fn template(&mut self, name: &str, scope: &mut Scope) -> String {
        let templates = self.templates;
        let text = templates.named(name).map(|template| template.source.text());
        let text = text.filter(|text| self.running < MAX_RUNNING && self.book.spend(8 * text.len()));
        let Some(Ok(Stmt::Template(parsed))) = text.map(|text| machinery::parse(text, name, super::syntax())) else {
            return String::new();
        };
        self.running += 1;
        let printed = self.block(&parsed.children, scope);
        self.running -= 1;
        printed
    }

    /// What the template that `name` names prints.
    fn named(&mut self, name: &Sketch, scope: &mut Scope) -> String {
        name.constant().map(|name| self.template(name, scope)).unwrap_or_default()
    }

    fn block(&mut self, block: &[Stmt<'_>], scope: &mut Scope) -> String {
        let mut out = String::new();
        for statement in block {
            let printed = self.statement(statement, scope);
            if !self.book.spend(printed.len() + 32 * scope.len()) {
                break;
            }
            out += &printed;
        }
        out
    }

    fn statement(&mut self, statement: &Stmt<'_>, scope: &mut Scope) -> String {
        match statement {
            Stmt::EmitRaw(raw) => return raw.raw.into(),
            Stmt::EmitExpr(emit) => {
                let value = self.expression(&emit.expr, scope);
                return self.book.print(&value);
            }
            Stmt::IfCond(branch) => {
                let condition = self.expression(&branch.expr, scope);
                let arms = [(&branch.true_body, &condition), (&branch.false_body, &Sketch::default())];
                let arms = arms.map(|(body, condition)| self.arm(body, condition, scope));
                return self.book.branches(arms.into());
            }
            Stmt::ForLoop(each) => {
                let (over, mut inner) = (self.expression(&each.iter, scope), scope.clone());
                bind(&each.target, over.get(Sketch::ANY), &mut inner);
                let printed = self.block(&each.body, &mut inner);
                // `items` makes a list of pairs, whose condition is the map.
                let map = over.get("0").get("1").values.pop().and_then(|value| value.path.parent());
                let condition = map.filter(|_| over.is_list).map_or(over, |map| Sketch::value(map, true));
                let is_every_item = each.filter_expr.is_none() && !skips_items(&each.body);
                return self.book.guarded(printed, &if is_every_item { condition } else { Sketch::default() });
            }
            Stmt::WithBlock(with) => {
                let mut inner = scope.clone();
                with.assignments.iter().for_each(|(name, value)| bind(name, self.expression(value, scope), &mut inner));
                return self.block(&with.body, &mut inner);
            }
            Stmt::Include(include) => {
                let name = self.expression(&include.name, scope);
                return self.named(&name, &mut scope.clone());
            }
            Stmt::Set(set) => bind(&set.target, self.expression(&set.expr, scope), scope),
            Stmt::Import(import) => bind(&import.name, self.exports(&import.expr, scope), scope),
            Stmt::FromImport(import) => {
                let exports = self.exports(&import.expr, scope);
                for (name, alias) in &import.names {
                    let value = if let Expr::Var(name) = name { exports.get(name.id) } else { Sketch::default() };
                    bind(alias.as_ref().unwrap_or(name), value, scope);
                }
            }
            _ => {}
        }
        String::new()
    }

    /// What a branch sets outlasts it, if it runs.
    fn arm(&mut self, body: &[Stmt<'_>], condition: &Sketch, scope: &mut Scope) -> String {
        let mut inner = scope.clone();
        let printed = self.block(body, &mut inner);
        inner.retain(|name, value| scope.get(name) != Some(value));
        for (name, value) in inner {
            let before = scope.remove(&name).unwrap_or_default();
            scope.insert(name, Sketch::any_of([before, value]));
        }
        self.book.guarded(printed, condition)
    }

    fn exports(&mut self, name: &Expr<'_>, scope: &Scope) -> Sketch {
        let (name, mut exported) = (self.expression(name, scope), Scope::new());
        self.named(&name, &mut exported);
        Sketch::map(exported)
    }

    fn expression(&mut self, expression: &Expr<'_>, scope: &Scope) -> Sketch {
        let mut of = |expression: &Expr<'_>| self.expression(expression, scope);
        match expression {
            Expr::Var(name) if name.id == "values" && !scope.contains_key("values") => self.values.clone(),
            Expr::Var(name) => scope.get(name.id).cloned().unwrap_or_default(),
            Expr::Const(constant) => Sketch::text(&constant.value.to_string().replace('\n', " ")),
            Expr::GetAttr(get) => {
                let map = of(&get.expr);
                self.book.read(&map, &Sketch::text(get.name))
            }
            Expr::GetItem(get) => {
                let (map, key) = (of(&get.expr), of(&get.subscript_expr));
                self.book.read(&map, &key)
            }
            Expr::BinOp(pair) if matches!(pair.op, BinOpKind::ScOr) => of(&pair.left).or(of(&pair.right)),
            Expr::BinOp(pair) if matches!(pair.op, BinOpKind::Add) => Sketch::any_of([of(&pair.left), of(&pair.right)]),
            Expr::IfExpr(choice) => {
                let other = choice.false_expr.as_ref().map(&mut of).unwrap_or_default();
                Sketch::any_of([of(&choice.true_expr), other])
            }
            Expr::List(list) => Sketch::list(list.items.iter().map(of)),
            Expr::Tuple(tuple) => Sketch::list(tuple.items.iter().map(of)),
            Expr::Map(map) => {
                let entries = map.keys.iter().zip(&map.values);
                Sketch::map(
                    entries.map(|(key, value)| (Text::from(of(key).constant().unwrap_or(Sketch::ANY)), of(value))),
                )
            }
            Expr::Filter(filter) => {
                let input = filter.expr.as_ref().map(of).unwrap_or_default();
                self.call(filter.name, Some(input), &filter.args, scope)
            }
            Expr::Call(call) => match &call.expr {
                Expr::Var(function) => self.call(function.id, None, &call.args, scope),
                Expr::GetAttr(method) => {
                    let receiver = of(&method.expr);
                    self.call(method.name, Some(receiver), &call.args, scope)
                }
                _ => Sketch::default(),
            },
            _ => Sketch::default(),
        }
    }

    /// A filter, a method or a function.
    fn call(&mut self, name: &str, input: Option<Sketch>, arguments: &[CallArg<'_>], scope: &Scope) -> Sketch {
        let (mut given, mut named) = (Vec::from_iter(input), Scope::new());
        for argument in arguments {
            match argument {
                CallArg::Kwarg(name, value) => drop(named.insert((*name).into(), self.expression(value, scope))),
                CallArg::Pos(value) | CallArg::PosSplat(value) | CallArg::KwargSplat(value) => {
                    given.push(self.expression(value, scope));
                }
            }
        }
        match (name, &given[..]) {
            ("default" | "d", [value, fallback, ..]) => value.clone().or(fallback.clone()),
            ("required" | "list", [value, ..]) => value.clone(),
            ("omit" | "pick" | "omit_empty" | "int" | "string" | "unique" | "sort", [value, ..]) => {
                value.clone().doubted()
            }
            ("merge" | "combine" | "dict", _) => Sketch::any_of(given.iter().cloned().chain([Sketch::map(named)])),
            ("items" | "dictsort", [map]) => Sketch::list([Sketch::list([Sketch::default(), map.get(Sketch::ANY)])]),
            ("get", [map, key, ..]) => self.book.read(map, key),
            ("partial", [name, maps @ ..]) => {
                named.extend(maps.iter().flat_map(|map| map.entries.iter()).map(|(key, it)| (key.clone(), it.clone())));
                // It is data, so it has no indentation of its own: the marker keeps its lines together.
                Sketch::map([("<<", Sketch::text(&self.named(name, &mut named)))])
            }
            _ => Sketch::default(),
        }
    }
}

fn bind(target: &Expr<'_>, value: Sketch, scope: &mut Scope) {
    let parts = match target {
        Expr::Var(name) => return drop(scope.insert(name.id.into(), value)),
        Expr::List(list) => &list.items,
        Expr::Tuple(tuple) => &tuple.items,
        _ => return,
    };
    parts
        .iter()
        .enumerate()
        .for_each(|(index, part)| bind(part, value.index(&Sketch::text(&index.to_string())), scope));
}

fn skips_items(body: &[Stmt<'_>]) -> bool {
    body.iter().any(|statement| match statement {
        Stmt::IfCond(branch) => skips_items(&branch.true_body) || skips_items(&branch.false_body),
        other => matches!(other, Stmt::Break(_) | Stmt::Continue(_)),
    })
}
