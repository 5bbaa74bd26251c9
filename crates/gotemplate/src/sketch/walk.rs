//! Sketches a Go template: it goes through every branch, and through each loop once.

use std::collections::HashMap;

use plimsoll_core::diagnostic::Text;

use super::{Sketch, Sketchbook};
use crate::syntax::{Binding, Block, GoLiteral, Keyword, Operand, Pipeline, PipelineCommand, Statement, Term};
use crate::{Engine, format};

const MAX_RUNNING: usize = 32;

pub struct GoSketcher<'a> {
    engine: &'a Engine<'a>,
    pub(super) book: &'a mut Sketchbook,
    /// By template and argument.
    printed: HashMap<(Text, Sketch), Sketch>,
    running: Vec<Text>,
}

impl<'a> GoSketcher<'a> {
    pub fn new(engine: &'a Engine<'a>, book: &'a mut Sketchbook) -> Self {
        Self { engine, book, printed: HashMap::new(), running: Vec::new() }
    }

    /// What a template prints, as the text of the result. A template is not followed into itself.
    pub fn include(&mut self, name: &str, dot: &Sketch) -> Sketch {
        let may_run = self.running.len() < MAX_RUNNING && self.running.iter().all(|running| running != name);
        let Some(template) = self.engine.templates.get(name).filter(|_| may_run) else { return Sketch::default() };
        let call = (Text::from(name), dot.clone());
        if let Some(known) = self.printed.get(&call) {
            return known.clone();
        }
        self.running.push(call.0.clone());
        let (source, variables) = (template.file.source.text(), vec![("$".into(), dot.clone())]);
        let mut walker = Walker { sketcher: self, source, variables, outer_variables: 0, skips_items: false };
        let printed = Sketch::text(&walker.block(&template.body, dot));
        self.running.pop();
        self.printed.insert(call, printed.clone());
        printed
    }
}

struct Walker<'w, 'a> {
    sketcher: &'w mut GoSketcher<'a>,
    source: &'w str,
    variables: Vec<(Text, Sketch)>,
    /// How many were declared outside the innermost block that may not run.
    outer_variables: usize,
    /// Whether a `break` or a `continue` has been seen.
    skips_items: bool,
}

impl Walker<'_, '_> {
    fn block(&mut self, block: &Block, dot: &Sketch) -> String {
        let (engine, mut out) = (self.sketcher.engine, String::new());
        let walked = engine.budget.nested(|| {
            for statement in block {
                let printed = self.statement(statement, dot);
                if !self.sketcher.book.spend(printed.len() + self.variables.len()) {
                    break;
                }
                out += &printed;
            }
            Ok(())
        });
        if walked.is_err() {
            self.sketcher.book.spend(usize::MAX);
        }
        out
    }

    fn statement(&mut self, statement: &Statement, dot: &Sketch) -> String {
        let declared = self.variables.len();
        let arms = match statement {
            Statement::Text(at) => return self.source[at.range()].into(),
            Statement::Break | Statement::Continue => {
                self.skips_items = true;
                return String::new();
            }
            Statement::Action(pipeline, _) => {
                let value = self.bound(pipeline, dot);
                return if pipeline.variables.is_empty() { self.sketcher.book.print(&value) } else { String::new() };
            }
            Statement::Template { name, data, .. } => {
                let data = data.as_ref().map(|data| self.pipeline(data, dot)).unwrap_or_default();
                let printed = self.sketcher.include(name, &data);
                return self.sketcher.book.print(&printed);
            }
            Statement::Branch { keyword, arms, otherwise } => {
                let mut printed = Vec::new();
                for (condition, body) in arms {
                    let value = self.bound(condition, dot);
                    let guard = if printed.is_empty() { value.clone() } else { Sketch::default() };
                    printed.push(self.arm(body, if *keyword == Keyword::With { &value } else { dot }, &guard));
                }
                printed.push(self.arm(otherwise, dot, &Sketch::default()));
                printed
            }
            Statement::Range { over, body, otherwise } => {
                let value = self.pipeline(over, dot);
                let item = value.get(Sketch::ANY);
                let bound = over.variables.iter().rev().cloned().zip([item.clone(), Sketch::default()]);
                self.variables.extend(bound);
                vec![self.arm(body, &item, &value), self.arm(otherwise, dot, &Sketch::default())]
            }
        };
        self.variables.truncate(declared);
        self.sketcher.book.branches(arms)
    }

    fn arm(&mut self, block: &Block, dot: &Sketch, condition: &Sketch) -> String {
        let declared = self.variables.len();
        let outer = std::mem::replace(&mut self.outer_variables, declared);
        let printed = self.block(block, dot);
        self.variables.truncate(declared);
        self.outer_variables = outer;
        let unknown = Sketch::default();
        self.sketcher.book.guarded(printed, if self.skips_items { &unknown } else { condition })
    }

    /// Also gives the result to the pipeline's variables.
    fn bound(&mut self, pipeline: &Pipeline, dot: &Sketch) -> Sketch {
        let value = self.pipeline(pipeline, dot);
        for name in &pipeline.variables {
            match pipeline.binding {
                Binding::Assign => self.assign(name, value.clone()),
                Binding::Declare => self.variables.push((name.clone(), value.clone())),
            }
        }
        value
    }

    /// After an assignment that may not run, the variable can still be what it was before.
    fn assign(&mut self, name: &str, value: Sketch) {
        let Some(position) = self.variables.iter().rposition(|(declared, _)| declared == name) else { return };
        let slot = &mut self.variables[position].1;
        *slot = if position < self.outer_variables { Sketch::any_of([std::mem::take(slot), value]) } else { value };
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &Sketch) -> Sketch {
        let last = pipeline.commands.iter().fold(None, |piped, command| Some(self.command(command, piped, dot)));
        last.unwrap_or_default()
    }

    fn command(&mut self, command: &PipelineCommand, piped: Option<Sketch>, dot: &Sketch) -> Sketch {
        if command.arguments.is_empty() && piped.is_none() {
            return self.operand(&command.head, dot);
        }
        let arguments = Vec::from_iter(command.arguments.iter().map(|it| self.operand(it, dot)).chain(piped));
        let Term::Function(function) = &command.head.term else { return Sketch::default() };
        let result = self.sketcher.call(function.name, &arguments);
        if let Some(Operand { term: Term::Variable(name), fields, .. }) = command.arguments.first()
            && function.name == "set"
            && fields.is_empty()
        {
            self.assign(name, result.clone());
        }
        result
    }

    fn operand(&mut self, operand: &Operand, dot: &Sketch) -> Sketch {
        let start = match &operand.term {
            Term::Dot => dot.clone(),
            Term::Nil | Term::Function(_) => Sketch::default(),
            Term::Constant(GoLiteral::String(text)) => Sketch::text(text),
            Term::Constant(constant) => Sketch::text(&format::plain(&constant.value())),
            Term::Variable(name) => {
                self.variables.iter().rfind(|(declared, _)| declared == name).map(|it| it.1.clone()).unwrap_or_default()
            }
            Term::Group(pipeline) => self.bound(pipeline, dot),
        };
        operand.fields.iter().fold(start, |value, (key, _)| self.sketcher.book.read(&value, &Sketch::text(key)))
    }
}
