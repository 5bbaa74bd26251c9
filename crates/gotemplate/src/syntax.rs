//! The tree of a parsed template.

use std::ops::Range;

use plimsoll_core::diagnostic::Text;

use super::{Function, GoValue};

/// A range of bytes in a template's source.
#[derive(Clone, Copy, Default)]
pub struct At {
    pub start: u32,
    pub end: u32,
}

impl At {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

pub type Block = Vec<Statement>;

pub enum Statement {
    Text(At),
    Action(Pipeline, At),
    /// An `if` or a `with`, and the `else if` or `else with` arms that follow it.
    Branch {
        keyword: Keyword,
        arms: Vec<(Pipeline, Block)>,
        otherwise: Block,
    },
    Range {
        over: Pipeline,
        body: Block,
        otherwise: Block,
    },
    Template {
        name: Text,
        data: Option<Pipeline>,
        at: At,
    },
    Break,
    Continue,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keyword {
    If,
    With,
}

pub struct Pipeline {
    pub variables: Vec<Text>,
    pub binding: Binding,
    pub commands: Vec<PipelineCommand>,
    pub at: At,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    /// `:=`
    Declare,
    /// `=`
    Assign,
}

pub struct PipelineCommand {
    pub head: Operand,
    pub arguments: Vec<Operand>,
    pub at: At,
}

/// A term and the fields read from it: `.a.b` is the dot with two fields.
pub struct Operand {
    pub term: Term,
    pub fields: Vec<(Text, At)>,
    pub at: At,
}

pub enum Term {
    Dot,
    Nil,
    Constant(GoValue),
    Variable(Text),
    Function(&'static Function),
    Group(Box<Pipeline>),
}
