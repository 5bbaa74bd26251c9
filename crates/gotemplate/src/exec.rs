//! Runs a parsed template.

use std::cell::OnceCell;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Span, Text};

use super::budget::MemoryCharge;
use super::output::{Buffer, NO_VALUE, OutputPiece};
use super::syntax::{At, Binding, Block, Keyword, Operand, Pipeline, PipelineCommand, Statement, Term};
use super::{Call, Engine, File, Function, GoValue, Param, Str, Template, budget, explain, format};

/// Reading the arguments is normally charged after a function returns. With more than this many, it is charged first.
const MANY_ARGUMENTS: usize = 16;

/// A place in a running template.
#[derive(Clone, Copy)]
pub struct CallSite<'a> {
    pub file: &'a File,
    pub at: At,
}

impl CallSite<'_> {
    pub fn span(self) -> Span {
        self.file.source.span(self.at.range())
    }

    pub fn text(&self) -> &str {
        &self.file.source.text()[self.at.range()]
    }

    /// Points an error here, unless it has a position already.
    fn locate_error(self, error: Diagnostic) -> Diagnostic {
        if error.span.is_some() { error } else { error.at(&self.span()) }
    }
}

pub fn run(engine: &Engine, template: &Template, data: GoValue, out: &mut Buffer) -> Result<()> {
    let data = if data.is_nil() { GoValue::Missing } else { data };
    let variables = vec![(Text::new_inline("$"), data.clone())];
    Frame { engine, file: &template.file, variables }.block(&template.body, &data, out).map(drop)
}

/// One running template.
struct Frame<'a> {
    engine: &'a Engine<'a>,
    file: &'a File,
    variables: Vec<(Text, GoValue)>,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

/// What a command passes to its function or method.
struct Arguments<'a> {
    written: &'a [Operand],
    /// The previous command's result, and that command's place.
    piped: Option<(GoValue, At)>,
    at: At,
}

impl Arguments<'_> {
    fn none(at: At) -> Self {
        Self { written: &[], piped: None, at }
    }

    fn len(&self) -> usize {
        self.written.len() + usize::from(self.piped.is_some())
    }
}

impl<'a> Frame<'a> {
    fn site(&self, at: At) -> CallSite<'a> {
        CallSite { file: self.file, at }
    }

    fn block(&mut self, block: &Block, dot: &GoValue, out: &mut Buffer) -> Result<Flow> {
        self.engine.budget.nested(|| {
            for statement in block {
                let flow = self.statement(statement, dot, out)?;
                if flow != Flow::Next {
                    return Ok(flow);
                }
            }
            Ok(Flow::Next)
        })
    }

    fn statement(&mut self, statement: &Statement, dot: &GoValue, out: &mut Buffer) -> Result<Flow> {
        match statement {
            Statement::Text(at) => {
                let site = self.site(*at);
                let origin = OutputPiece { offset: 0, file: self.file.index, at: *at, is_copy: true };
                out.write(site.text().as_bytes(), origin, &[]).map_err(|error| site.locate_error(error))?;
            }
            Statement::Action(pipeline, at) => {
                let value = self.pipeline(pipeline, dot)?;
                if pipeline.variables.is_empty() {
                    self.print(&value, *at, out).map_err(|error| self.site(*at).locate_error(error))?;
                }
            }
            Statement::Branch { keyword, arms, otherwise } => {
                return self.scoped(|frame| frame.branch(*keyword, arms, otherwise, dot, out));
            }
            Statement::Range { over, body, otherwise } => {
                let result = self.scoped(|frame| frame.range(over, body, otherwise, dot, out));
                return result.map_err(|error| self.site(over.at).locate_error(error));
            }
            Statement::Template { name, data, at } => {
                let data = data.as_ref().map_or(Ok(GoValue::Missing), |data| self.pipeline(data, dot))?;
                let site = self.site(*at);
                self.engine.include(name, data, site, out).map_err(|error| site.locate_error(error))?;
            }
            Statement::Break => return Ok(Flow::Break),
            Statement::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn print(&self, value: &GoValue, at: At, out: &mut Buffer) -> Result<()> {
        let origin = OutputPiece { offset: 0, file: self.file.index, at, is_copy: false };
        match value {
            GoValue::Nil | GoValue::Missing => out.write(NO_VALUE.as_bytes(), origin, &[]),
            GoValue::String(text) => {
                text.volatile().into_iter().for_each(|volatile| out.note_volatile(volatile));
                out.write(text.bytes(), origin, text.pieces())
            }
            _ => {
                value.measure(&self.engine.budget)?.volatile.iter().for_each(|volatile| out.note_volatile(volatile));
                out.write(format::plain(value).bytes(), origin, &[])
            }
        }
    }

    /// Runs something whose variables end with it.
    fn scoped(&mut self, run: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<Flow> {
        let declared = self.variables.len();
        let flow = run(self);
        self.variables.truncate(declared);
        flow
    }

    fn branch(
        &mut self,
        keyword: Keyword,
        arms: &[(Pipeline, Block)],
        otherwise: &Block,
        dot: &GoValue,
        out: &mut Buffer,
    ) -> Result<Flow> {
        for (condition, body) in arms {
            let value = self.pipeline(condition, dot)?;
            if value.is_true() {
                return self.block(body, if keyword == Keyword::With { &value } else { dot }, out);
            }
        }
        self.block(otherwise, dot, out)
    }

    fn range(
        &mut self,
        over: &Pipeline,
        body: &Block,
        otherwise: &Block,
        dot: &GoValue,
        out: &mut Buffer,
    ) -> Result<Flow> {
        let value = self.pipeline(over, dot)?;
        let numbered = |(index, item)| (GoValue::int(index as i64), item);
        let _memory;
        let iterations: &mut dyn Iterator<Item = (GoValue, GoValue)> = match &value {
            GoValue::List(list) => &mut list.iter().cloned().enumerate().map(numbered),
            GoValue::Bytes(bytes) => &mut bytes.bytes().iter().copied().map(GoValue::byte).enumerate().map(numbered),
            GoValue::Map(map) => {
                _memory = MemoryCharge::new(map.len() * size_of::<(Str, GoValue)>());
                &mut map.snapshot().into_iter().map(|(key, item)| (key.into(), item))
            }
            GoValue::Int(count, ty) if over.variables.len() < 2 => {
                &mut (0..*count).map(|iteration| (GoValue::Nil, GoValue::Int(iteration, ty)))
            }
            GoValue::Nil | GoValue::Missing => &mut std::iter::empty(),
            _ => return Err(explain::cannot_range(&value)),
        };
        let mut iterations = iterations.peekable();
        if iterations.peek().is_none() {
            // Go lets a `break` here end this loop, and not the one around it.
            return self.block(otherwise, dot, out).map(|flow| if flow == Flow::Break { Flow::Next } else { flow });
        }
        for (key, item) in iterations {
            self.engine.budget.spend(1)?;
            for (name, value) in over.variables.iter().rev().zip([&item, &key]) {
                *self.variable(name, over.at)? = value.clone();
            }
            if self.scoped(|frame| frame.block(body, &item, out))? == Flow::Break {
                break;
            }
        }
        Ok(Flow::Next)
    }

    fn variable(&mut self, name: &str, at: At) -> Result<&mut GoValue> {
        let (site, budget) = (self.site(at), &self.engine.budget);
        let found = self.variables.iter_mut().rev().enumerate().find(|(_, (declared, _))| declared == name);
        let (passed, (_, value)) = found.ok_or_else(|| site.locate_error(explain::undeclared(name)))?;
        budget.record((passed + 1) * (name.len() + 16) / 256);
        Ok(value)
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &GoValue) -> Result<GoValue> {
        let mut piped = None;
        for PipelineCommand { head, arguments, at } in &pipeline.commands {
            let value = self
                .engine
                .budget
                .spend(1 + arguments.len() + head.fields.len())
                .and_then(|()| self.operand(head, dot, Arguments { written: arguments, piped: piped.take(), at: *at }))
                .map_err(|error| self.site(*at).locate_error(error))?;
            piped = Some((if value.is_nil() { GoValue::Missing } else { value }, *at));
        }
        let (value, _) = piped.unwrap_or_default();
        for name in &pipeline.variables {
            match pipeline.binding {
                Binding::Declare => self.variables.push((name.clone(), value.clone())),
                Binding::Assign => *self.variable(name, pipeline.at)? = value.clone(),
            }
        }
        Ok(value)
    }

    fn operand(&mut self, operand: &Operand, dot: &GoValue, arguments: Arguments) -> Result<GoValue> {
        let Some((last, leading)) = operand.fields.split_last() else {
            return self.term(operand, dot, arguments);
        };
        let mut value = self.term(operand, dot, Arguments::none(operand.at))?;
        let mut owner = GoValue::Missing;
        for field in leading {
            let next = self.field(&value, field, dot, Arguments::none(operand.at));
            let next = next.map_err(|error| self.explain_field(error, operand, field, &owner, &value))?;
            owner = std::mem::replace(&mut value, next);
        }
        self.field(&value, last, dot, arguments)
            .map_err(|error| self.explain_field(error, operand, last, &owner, &value))
    }

    fn term(&mut self, operand: &Operand, dot: &GoValue, arguments: Arguments) -> Result<GoValue> {
        match &operand.term {
            Term::Function(function) if matches!(function.name, "and" | "or") => {
                self.short_circuit(function, dot, arguments)
            }
            Term::Function(function) => self.call(function, &GoValue::Nil, dot, arguments),
            _ if arguments.len() > 0 => Err(explain::not_a_function(self.site(operand.at))),
            Term::Nil => Err(Diagnostic::error(Code::Template, "`nil` can only be an argument")),
            Term::Dot => Ok(dot.clone()),
            Term::Constant(literal) => Ok(literal.value()),
            Term::Variable(name) => self.variable(name, operand.at).cloned(),
            Term::Group(pipeline) => self.engine.budget.nested(|| self.pipeline(pipeline, dot)),
        }
    }

    /// `None` as the error means that the receiver has no such field.
    fn field(
        &mut self,
        receiver: &GoValue,
        (name, at): &(Text, At),
        dot: &GoValue,
        arguments: Arguments,
    ) -> Result<GoValue, Option<Diagnostic>> {
        if let Some(method) = receiver.ty().method(name) {
            return Ok(self.call(method, receiver, dot, arguments)?);
        }
        self.engine.budget.record(name.len() / 256);
        let value = match receiver {
            GoValue::Missing if self.engine.extension.is_strict => return Err(None),
            GoValue::Missing => return Ok(GoValue::Missing),
            GoValue::Map(map) if self.engine.extension.is_strict => map.get(name.as_bytes()).ok_or(None)?,
            GoValue::Map(map) => map.get(name.as_bytes()).unwrap_or_else(map.ty().zero),
            GoValue::Struct(fields) => fields.get(name).ok_or(None)?.clone(),
            _ => return Err(None),
        };
        if arguments.len() > 0 { Err(Some(explain::not_a_function(self.site(*at)))) } else { Ok(value) }
    }

    fn explain_field(
        &self,
        error: Option<Diagnostic>,
        operand: &Operand,
        (name, at): &(Text, At),
        owner: &GoValue,
        receiver: &GoValue,
    ) -> Diagnostic {
        error.unwrap_or_else(|| {
            let path = self.site(At { start: operand.at.start, end: at.start });
            self.engine.go_wording.set(Some(explain::no_field_in_go(name, receiver)));
            let error = match self.engine.extension.is_strict {
                true => explain::no_key(path, name, receiver),
                false => explain::no_field(path, name, owner, receiver),
            };
            error.at(&self.site(At { end: at.end, ..operand.at }).span())
        })
    }

    fn argument(&mut self, operand: &Operand, dot: &GoValue) -> Result<GoValue> {
        self.engine.budget.record(operand.fields.len());
        match operand.term {
            Term::Nil => Ok(GoValue::Missing),
            _ => self.operand(operand, dot, Arguments::none(operand.at)),
        }
    }

    fn short_circuit(&mut self, function: &Function, dot: &GoValue, arguments: Arguments) -> Result<GoValue> {
        if arguments.len() == 0 {
            return Err(explain::wrong_count(function, 0));
        }
        let mut value = GoValue::Missing;
        for operand in arguments.written {
            value = self.argument(operand, dot)?;
            if value.is_true() == (function.name == "or") {
                return Ok(value);
            }
        }
        Ok(arguments.piped.map_or(value, |(piped, _)| piped))
    }

    fn call(
        &mut self,
        function: &'static Function,
        receiver: &GoValue,
        dot: &GoValue,
        arguments: Arguments,
    ) -> Result<GoValue> {
        let count = arguments.len();
        if count < function.params.len() || count > function.params.len() && function.rest.is_none() {
            return Err(explain::wrong_count(function, count));
        }
        let param = |index: usize| function.params.get(index).copied().or(function.rest).unwrap_or(Param::Any);
        let wrong_type = |frame: &Self, param: Param, value: GoValue, at: At| {
            frame.engine.go_wording.set(Some(explain::wrong_type_in_go(param, &value)));
            explain::wrong_type(function, param, &value, frame.site(at))
        };
        let mut values = Vec::with_capacity(count);
        for operand in arguments.written {
            let param = param(values.len());
            let accepted = match &operand.term {
                Term::Constant(literal) => param.accept_constant(&literal.value()).ok_or_else(|| literal.value()),
                _ => param.accept(self.argument(operand, dot)?),
            };
            values.push(accepted.map_err(|value| wrong_type(self, param, value, operand.at))?);
        }
        if let Some((value, at)) = arguments.piped {
            let param = param(values.len());
            values.push(param.accept(value).map_err(|value| wrong_type(self, param, value, at))?);
        }

        let site = self.site(arguments.at);
        if count > MANY_ARGUMENTS {
            let bytes = values.iter().filter_map(GoValue::as_str).map(|text| text.len()).sum();
            self.engine.budget.record_read(bytes);
            self.engine.budget.spend(0).map_err(|error| site.locate_error(error))?;
        }
        let call =
            Call { engine: self.engine, function, site, receiver, arguments: &values, volatile: OnceCell::new() };
        call.depend_on(receiver.volatile());
        let mut result = (function.run)(&call).map_err(|error| site.locate_error(error))?;
        match (call.volatile.get(), &result) {
            (None, _) => {}
            // Only strings can be marked as volatile, so a volatile number is assumed to reach the output.
            (Some(volatile), GoValue::Int(..) | GoValue::Float(_)) => self.engine.assume_printed(volatile),
            (Some(volatile), _) => result.mark_volatile(volatile),
        }
        let size = result.as_str().map_or(0, |text| text.len());
        budget::check_size(size)
            .and_then(|()| self.engine.budget.spend(1))
            .map_err(|error| site.locate_error(error))?;
        Ok(result)
    }
}
