//! The tree of a parsed template. Its lists are boxed slices, since spare capacity would double its size.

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

pub type Block = Box<[Statement]>;

pub enum Statement {
    Text(At),
    Action(Pipeline, At),
    /// An `if` or a `with`, and the `else if` or `else with` arms that follow it.
    Branch {
        keyword: Keyword,
        arms: Box<[(Pipeline, Block)]>,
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
    pub variables: Box<[Text]>,
    pub binding: Binding,
    pub commands: Box<[PipelineCommand]>,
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
    pub arguments: Box<[Operand]>,
    pub at: At,
}

/// A term and the fields read from it: `.a.b` is the dot with two fields.
pub struct Operand {
    pub term: Term,
    pub fields: Box<[(Text, At)]>,
    pub at: At,
}

/// Unlike a [`GoValue`], it can be shared between threads.
pub enum GoLiteral {
    Bool(bool),
    Int(i64),
    Float(f64),
    String(Text),
    /// A string whose escapes are not UTF-8.
    Bytes(Box<[u8]>),
}

impl GoLiteral {
    pub fn value(&self) -> GoValue {
        match self {
            Self::Bool(value) => GoValue::Bool(*value),
            Self::Int(value) => GoValue::int(*value),
            Self::Float(value) => GoValue::Float(*value),
            Self::String(text) => GoValue::String(text.clone().into()),
            Self::Bytes(bytes) => GoValue::String(bytes[..].into()),
        }
    }
}

impl From<Vec<u8>> for GoLiteral {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes)
            .map_or_else(|error| Self::Bytes(error.into_bytes().into()), |it| Self::String(it.into()))
    }
}

pub enum Term {
    Dot,
    Nil,
    Constant(GoLiteral),
    Variable(Text),
    Function(&'static Function),
    Group(Box<Pipeline>),
}
