//! Walks a template as `exec` runs it, but through every branch, and through each loop once.

use plimsoll_core::diagnostic::Text;

use super::ReadAnalysis;
use super::symbol::{GAP, Possible, Symbol, Truth};
use crate::syntax::{At, Binding, Block, GoLiteral, Keyword, Operand, Pipeline, PipelineCommand, Statement, Term};
use crate::{File, Template, format};

/// How often a template is followed into itself.
const MAX_RECURSION: usize = 2;
const MAX_RUNNING: usize = 100;

impl ReadAnalysis<'_> {
    pub(super) fn walk(&mut self, template: &Template, dot: &Symbol) {
        let variables = vec![(Text::new_inline("$"), dot.clone())];
        Walker { analysis: self, file: &template.file, variables, conditional_after: 0 }.block(&template.body, dot);
    }

    /// A name with gaps stands for every template that it fits.
    pub(super) fn include(&mut self, name: &str, dot: &Symbol) {
        let templates = &self.engine.templates;
        if !name.contains(GAP) {
            return match templates.get_key_value(name) {
                Some((name, template)) => self.call_template(name, template, dot),
                None => self.read_whole_but_contexts(dot),
            };
        }
        let (start, end) = (name.split(GAP).next().unwrap_or_default(), name.rsplit(GAP).next().unwrap_or_default());
        let mut fitting = Vec::from_iter(templates.iter().filter(|(it, _)| it.starts_with(start) && it.ends_with(end)));
        fitting.sort_by_key(|(name, _)| *name);
        self.steps += templates.len() / 4;
        fitting.into_iter().for_each(|(name, template)| self.call_template(name, template, dot));
    }

    fn call_template(&mut self, name: &Text, template: &Template, dot: &Symbol) {
        let call = self.fingerprint(name, dot);
        if self.walked.contains(&(call, None)) || self.walked.contains(&(call, self.guard)) {
            return;
        }
        if self.running.len() == MAX_RUNNING || self.running.iter().filter(|it| *it == name).count() == MAX_RECURSION {
            return self.read_whole_but_contexts(dot);
        }
        self.walked.insert((call, self.guard));
        let (first_own, changed_before) =
            (self.collections.len(), std::mem::replace(&mut self.oldest_changed, usize::MAX));
        self.running.push(name.clone());
        self.walk(template, dot);
        self.running.pop();
        // It fills in a map of its caller's, so the next caller needs it to do the same.
        if self.oldest_changed < first_own {
            self.walked.remove(&(call, self.guard));
        }
        self.oldest_changed = self.oldest_changed.min(changed_before);
    }

    /// What follows runs only if the condition is `wanted`. The outermost switch is the one to name.
    fn require(&mut self, condition: Option<Truth>, wanted: bool) {
        self.guard = self.guard.or(condition.filter(|truth| truth.is_true != wanted).map(|truth| truth.switch));
    }
}

struct Walker<'w, 'a> {
    analysis: &'w mut ReadAnalysis<'a>,
    file: &'w File,
    variables: Vec<(Text, Symbol)>,
    /// How many of the variables were declared outside the innermost block that may not run.
    conditional_after: usize,
}

impl Walker<'_, '_> {
    fn block(&mut self, block: &Block, dot: &Symbol) {
        if block.is_empty() || self.analysis.is_skipped() {
            return;
        }
        let engine = self.analysis.engine;
        let walked = engine.budget.nested(|| {
            for statement in block {
                if !self.analysis.is_exhausted() {
                    self.statement(statement, dot);
                }
            }
            Ok(())
        });
        if walked.is_err() {
            self.analysis.steps += super::MAX_STEPS;
        }
    }

    fn statement(&mut self, statement: &Statement, dot: &Symbol) {
        self.analysis.steps += 1;
        match statement {
            Statement::Text(_) | Statement::Break | Statement::Continue => {}
            Statement::Action(pipeline, _) => {
                let value = self.pipeline(pipeline, dot);
                self.bind(pipeline, &value);
                if pipeline.variables.is_empty() {
                    self.analysis.read_whole(&value);
                }
            }
            Statement::Branch { keyword, arms, otherwise } => self.scoped(|walker| {
                for (condition, body) in arms {
                    let value = walker.pipeline(condition, dot);
                    walker.bind(condition, &value);
                    walker.analysis.test(&value);
                    walker.arm(&value, body, if *keyword == Keyword::With { &value } else { dot });
                }
                walker.conditional(otherwise, dot);
            }),
            Statement::Range { over, body, otherwise } => self.scoped(|walker| {
                let value = walker.pipeline(over, dot);
                walker.analysis.test(&value);
                let item = walker.analysis.items(&value);
                let bound = over.variables.iter().rev().zip([item.clone(), Symbol::unknown()]);
                bound.for_each(|(name, symbol)| walker.set(name, over.binding, symbol));
                if walker.analysis.has_items(&value) {
                    return walker.block(body, &item);
                }
                walker.arm(&value, body, &item);
                walker.conditional(otherwise, dot);
            }),
            Statement::Template { name, data, .. } => {
                let data = data.as_ref().map(|data| self.pipeline(data, dot)).unwrap_or_default();
                self.analysis.include(name, &data);
            }
        }
    }

    /// Walks the block that runs if `condition` is true, and leaves the guard as it is for what runs otherwise.
    fn arm(&mut self, condition: &Symbol, body: &Block, dot: &Symbol) {
        self.scoped(|walker| {
            walker.analysis.require(condition.truth, true);
            walker.conditional(body, dot);
        });
        self.analysis.require(condition.truth, false);
    }

    fn conditional(&mut self, block: &Block, dot: &Symbol) {
        let outer = std::mem::replace(&mut self.conditional_after, self.variables.len());
        self.block(block, dot);
        self.conditional_after = outer;
    }

    /// Walks something whose variables and switches end with it.
    fn scoped<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let (declared, guard) = (self.variables.len(), self.analysis.guard);
        let result = walk(self);
        self.variables.truncate(declared);
        self.analysis.guard = guard;
        result
    }

    fn bind(&mut self, pipeline: &Pipeline, value: &Symbol) {
        pipeline.variables.iter().for_each(|name| self.set(name, pipeline.binding, value.clone()));
    }

    /// After an assignment that may not run, the variable can still be what it was before.
    fn set(&mut self, name: &Text, binding: Binding, value: Symbol) {
        match self.position(name).filter(|_| binding == Binding::Assign) {
            Some(position) if position >= self.conditional_after => self.variables[position].1 = value,
            Some(position) => self.analysis.widen(&mut self.variables[position].1, &value),
            None => self.variables.push((name.clone(), value)),
        }
    }

    fn position(&mut self, name: &str) -> Option<usize> {
        self.analysis.steps += self.variables.len() / 32;
        self.variables.iter().rposition(|(declared, _)| declared == name)
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &Symbol) -> Symbol {
        let last = pipeline.commands.iter().fold(None, |piped, command| Some(self.command(command, piped, dot)));
        last.unwrap_or_default()
    }

    fn command(&mut self, command: &PipelineCommand, piped: Option<Symbol>, dot: &Symbol) -> Symbol {
        let PipelineCommand { head, arguments, at } = command;
        if arguments.is_empty() && piped.is_none() {
            return self.operand(head, dot);
        }
        let function = if let Term::Function(function) = &head.term { function.name } else { "" };
        let mut values: Vec<Symbol> = self.scoped(|walker| {
            let evaluate = |argument: &Operand| {
                let value = walker.operand(argument, dot);
                // These stop at the first argument that decides the result.
                if matches!(function, "and" | "or") {
                    walker.analysis.test(&value);
                    walker.analysis.require(value.truth, function == "and");
                }
                value
            };
            arguments.iter().map(evaluate).collect()
        });
        if function.is_empty() && head.fields.is_empty() {
            // This fails if it runs, as `("value" .a "context" $)` does for want of a `dict`.
            values.iter().chain(&piped).for_each(|value| self.analysis.read_whole_but_contexts(value));
            return Symbol::unknown();
        }
        if function.is_empty() {
            // A method, which may read all of its receiver.
            let receiver = self.fields(head, head.fields.len().saturating_sub(1), dot);
            values.push(receiver);
        }
        if matches!(function, "and" | "or") {
            piped.iter().for_each(|piped| self.analysis.test(piped));
        }
        values.extend(piped);
        let result = self.analysis.call(function, &values);
        if matches!(function, "index" | "get" | "dig") {
            self.name(&result, *at);
        }
        result
    }

    fn operand(&mut self, operand: &Operand, dot: &Symbol) -> Symbol {
        self.fields(operand, operand.fields.len(), dot)
    }

    /// An operand with the first `count` of its fields.
    fn fields(&mut self, operand: &Operand, count: usize, dot: &Symbol) -> Symbol {
        let mut value = self.term(&operand.term, dot);
        self.analysis.steps += 1 + value.possible.len();
        for (key, at) in operand.fields.iter().take(count) {
            value = self.analysis.get(&value, key);
            self.name(&value, *at);
            self.analysis.steps += value.possible.len();
        }
        value
    }

    fn term(&mut self, term: &Term, dot: &Symbol) -> Symbol {
        match term {
            Term::Dot => dot.clone(),
            Term::Nil => Symbol::default(),
            Term::Constant(GoLiteral::String(text)) => {
                if text.contains("{{") {
                    self.analysis.tpl_literals.insert(text.clone());
                }
                Symbol::text(text)
            }
            Term::Constant(constant) => Symbol::text(&format::plain(&constant.value())),
            Term::Variable(name) => self.position(name).map(|at| self.variables[at].1.clone()).unwrap_or_default(),
            Term::Function(function) => self.analysis.call(function.name, &[]),
            Term::Group(pipeline) => {
                let value = self.pipeline(pipeline, dot);
                self.bind(pipeline, &value);
                value
            }
        }
    }

    fn name(&mut self, value: &Symbol, at: At) {
        for possible in &value.possible {
            if let Possible::Place(place) = *possible {
                self.analysis.tree.name(place, self.file.index, at);
            }
        }
    }
}
