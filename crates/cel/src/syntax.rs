//! The tree of an expression.

use std::ops::Range;

use plimsoll_core::diagnostic::Text;

use super::library::CelFunction;

#[derive(Debug)]
pub struct Expr {
    /// Numbers the nodes of one tree from 0.
    pub id: usize,
    pub range: Range<usize>,
    /// The server works it out once, when it compiles the rule, and charges nothing for it.
    pub constant: bool,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Literal(Literal),
    /// A variable or a type.
    Name(Text),
    Select(Box<Select>),
    /// A function, a method, or an operator that needs all its operands.
    Call(Box<CallExpr>),
    /// A chain of `&&` or of `||`, with the value that decides it.
    Logic {
        decisive: bool,
        terms: Vec<Expr>,
    },
    Conditional(Box<[Expr; 3]>),
    List(Vec<CollectionItem>),
    Map(Vec<(Expr, CollectionItem)>),
    Loop(Box<Loop>),
    Bind(Box<Bind>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text),
    Bytes(Vec<u8>),
}

#[derive(Debug)]
pub struct Select {
    pub operand: Expr,
    pub field: Text,
    pub field_range: Range<usize>,
    pub access: FieldAccess,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldAccess {
    /// `a.b`
    Value,
    /// `a.?b`
    Optional,
    /// `has(a.b)`
    Presence,
}

#[derive(Debug)]
pub struct CallExpr {
    pub function: &'static CelFunction,
    pub name_range: Range<usize>,
    pub style: CallStyle,
    /// A method's receiver comes first.
    pub arguments: Vec<Expr>,
    /// The overloads that fit the arguments' types, by position in the function. The checker fills it in.
    pub candidates: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallStyle {
    Function,
    Method,
}

/// An item of a list or a value of a map. With `?` it is an optional, and is left out if empty.
#[derive(Debug)]
pub struct CollectionItem {
    pub optional: bool,
    pub expr: Expr,
}

/// `range.all(x, body)` and the like.
#[derive(Debug)]
pub struct Loop {
    pub fold: Fold,
    pub range: Expr,
    /// An item or a key; with a second variable, an index or a key.
    pub variable: Text,
    pub value_variable: Option<Text>,
    pub filter: Option<Expr>,
    pub body: Expr,
}

/// What a loop makes of the values of its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    All,
    Exists,
    ExistsOne,
    List,
    /// A map from the loop's keys to the values.
    Map,
    /// The values are maps, and are merged.
    Entries,
}

/// `optional.optMap(x, body)`, or `optFlatMap` where the body is itself an optional.
#[derive(Debug)]
pub struct Bind {
    pub optional: Expr,
    pub variable: Text,
    pub body: Expr,
    pub flat: bool,
}

impl Expr {
    pub fn as_string_literal(&self) -> Option<&str> {
        if let Kind::Literal(Literal::String(text)) = &self.kind { Some(text) } else { None }
    }

    /// `a.b.c`, if the expression is no more than that.
    pub fn dotted_name(&self) -> Option<String> {
        match &self.kind {
            Kind::Name(name) => Some(name.to_string()),
            Kind::Select(select) if select.access == FieldAccess::Value => {
                Some(select.operand.dotted_name()? + "." + &select.field)
            }
            _ => None,
        }
    }
}

impl Kind {
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Literal(_) | Self::Name(_) => Vec::new(),
            Self::Select(select) => vec![&select.operand],
            Self::Call(call) => call.arguments.iter().collect(),
            Self::Logic { terms, .. } => terms.iter().collect(),
            Self::Conditional(parts) => parts.iter().collect(),
            Self::List(items) => items.iter().map(|item| &item.expr).collect(),
            Self::Map(entries) => entries.iter().flat_map(|(key, value)| [key, &value.expr]).collect(),
            Self::Loop(each) => [&each.range, &each.body].into_iter().chain(&each.filter).collect(),
            Self::Bind(bind) => vec![&bind.optional, &bind.body],
        }
    }
}
